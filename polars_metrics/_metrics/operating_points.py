"""What a classifier achieves at one threshold: within a limit, or at a price."""

import math
from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.class_scores import order_scores, read_forecast
from polars_metrics._blocks.labels.costs import Costs, WithCosts, check_costs
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_pairs import binary_pair
from polars_metrics._blocks.orderings.ordering import Cut
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import PredictedLabel, Probability, Score, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import Stat, nonzero

# A rate that is exactly on its limit can miss it by rounding.
_SLACK = 1 + 1e-12


def _recall(cut: Cut) -> pl.Expr:
    return cut.tp / cut.positives


def _precision(cut: Cut) -> pl.Expr:
    return cut.tp / (cut.tp + cut.fp)


def _fpr(cut: Cut) -> pl.Expr:
    return cut.fp / nonzero(cut.negatives)


def _highest(
    rate: Callable[[Cut], pl.Expr],
    allowed: Callable[[Cut], pl.Expr],
    given: LabelOptions,
    *,
    needs_negatives: bool = False,
) -> Formula:
    """A threshold that adds only negatives improves nothing, so only positives are tried."""

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        best = ordering.over_positives(
            lambda cut: pl.when(allowed(cut)).then(rate(cut)).otherwise(0.0).max()
        )
        sides = [ordering.positive, *([ordering.negative] if needs_negatives else [])]
        rarer = pl.min_horizontal(rows.count(side).expr for side in sides)
        return Stat(rows.scope.bind(best), support=lambda: rarer).null_if(rarer == 0)

    return formula


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="resampling")
def recall_at_fpr(
    y_true: Truth,
    y_pred: Score,
    *,
    fpr: float,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Highest recall of any threshold whose false positive rate is at most `fpr`.

    Nothing is interpolated, so it is 0 if even the highest threshold flags too many negatives. Null
    with one class. For all rates up to the limit, prefer `roc_auc` with `max_fpr`.

    Parameters
    ----------
    fpr
        The largest share of the negatives that may be flagged, from 0 to 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.recall_at_fpr("y", "p", fpr=0.1)).item()
    0.5
    """
    most = options.real("recall_at_fpr", "fpr", fpr, 0, 1, "[]") * _SLACK
    given = label_options("recall_at_fpr", pos_label)
    return _highest(
        _recall, lambda cut: cut.fp <= most * cut.negatives, given, needs_negatives=True
    )


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="resampling")
def recall_at_precision(
    y_true: Truth,
    y_pred: Score,
    *,
    precision: float,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Highest recall of any threshold whose precision is at least `precision`.

    It is 0 where no threshold is that precise, and null with no positives. Precision moves with
    the share of positives, so prefer `recall_at_fpr` to compare segments where that differs.

    Parameters
    ----------
    precision
        The least share of the flagged rows that must be positive, from 0 to 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.recall_at_precision("y", "p", precision=0.9)).item()
    0.5
    """
    least = options.real("recall_at_precision", "precision", precision, 0, 1, "[]") / _SLACK
    given = label_options("recall_at_precision", pos_label)
    return _highest(_recall, lambda cut: _precision(cut) >= least, given)


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="resampling")
def precision_at_recall(
    y_true: Truth,
    y_pred: Score,
    *,
    recall: float,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Highest precision of any threshold whose recall is at least `recall`.

    Null with no positives. For every recall at once, prefer `average_precision`.

    Parameters
    ----------
    recall
        The least share of the positives that must be found, from 0 to 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.precision_at_recall("y", "p", recall=0.9)).item()
    0.667
    """
    least = options.real("precision_at_recall", "recall", recall, 0, 1, "[]") / _SLACK
    given = label_options("precision_at_recall", pos_label)
    return _highest(_precision, lambda cut: _recall(cut) >= least, given)


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="resampling")
def specificity_at_recall(
    y_true: Truth,
    y_pred: Score,
    *,
    recall: float,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Highest specificity of any threshold whose recall is at least `recall`.

    Null with one class. For the threshold itself, use `operating_point`.

    Parameters
    ----------
    recall
        The least share of the positives that must be found, above 0 and up to 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.specificity_at_recall("y", "p", recall=0.9)).item()
    0.5
    """
    least = options.real("specificity_at_recall", "recall", recall, 0, 1, "(]") / _SLACK
    given = label_options("specificity_at_recall", pos_label)
    return _highest(
        lambda cut: 1 - _fpr(cut), lambda cut: _recall(cut) >= least, given, needs_negatives=True
    )


@metric("scores", better="lower", bounds=(0, 1), streams=False, variance="resampling")
def equal_error_rate(
    y_true: Truth, y_pred: Score, *, pos_label: Label | None = None, weights: Input | None = None
) -> Formula:
    """The false positive rate at which it equals the false negative rate.

    The ROC curve's points are joined by straight lines. Null with one class. Where the two errors
    differ in cost, prefer `recall_at_fpr`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.equal_error_rate("y", "p")).item()
    0.5
    """
    given = label_options("equal_error_rate", pos_label)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        points = ordering.at_each_score(lambda cut: record(fpr=cut.fpr, both=cut.fpr + cut.tpr))
        fpr, both = item("fpr"), item("both")
        last_fpr, last_both = fpr.shift(fill_value=0.0), both.shift(fill_value=0.0)
        crossing = last_fpr + (fpr - last_fpr) * (1 - last_both) / (both - last_both)
        value = rows.scope.bind(points.list.agg(crossing.filter(both >= 1).first()))
        rarer = pl.min_horizontal(
            rows.count(x).expr for x in (ordering.positive, ordering.negative)
        )
        return Stat(value, support=lambda: rarer).null_if(rarer == 0)

    return formula


@metric(
    "scores",
    better=None,
    bounds=(None, None),
    streams=False,
    shape="record",
    nan_record=pl.struct(threshold=math.nan, precision=math.nan, recall=math.nan, fpr=math.nan),
)
def operating_point(
    y_true: Truth,
    y_pred: Score,
    *,
    fpr: float | None = None,
    recall: float | None = None,
    precision: float | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """The threshold that meets one target: Struct {threshold, precision, recall, fpr}.

    It is the one that `recall_at_fpr`, `precision_at_recall` or `recall_at_precision` finds, and a
    row at or above it is flagged. Null with one class, or where no threshold that finds a positive
    meets the target. It was tuned on these rows, so check it on others.

    Parameters
    ----------
    fpr
        Find the most positives at no more than this false positive rate.
    recall
        Be most precise at no less than this recall. Of equals, it takes the highest recall.
    precision
        Find the most positives at no less than this precision.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.operating_point("y", "p", fpr=0.1)).item()
    {'threshold': 0.8, 'precision': 1.0, 'recall': 0.5, 'fpr': 0.0}
    """
    asked = {"fpr": fpr, "recall": recall, "precision": precision}
    if len(targets := [(k, x) for k, x in asked.items() if x is not None]) != 1:
        raise ValueError(
            "operating_point: one threshold meets one target. Pass just one of `fpr`, `recall` "
            "and `precision`."
        )
    [(name, value)], given = targets, label_options("operating_point", pos_label)
    target = options.real("operating_point", name, value, 0, 1, "[]")
    is_met = item(name) <= target * _SLACK if name == "fpr" else item(name) >= target / _SLACK
    if name == "recall":
        is_met &= item("precision") * _SLACK >= item("precision").filter(is_met).max()

    def point(cut: Cut) -> pl.Expr:
        rates = {"precision": _precision(cut), "recall": _recall(cut), "fpr": _fpr(cut)}
        return record(threshold=cut.score, **rates)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        points = ordering.at_each_of(ordering.pos, point)
        best = Stat(rows.scope.bind(points.list.agg(pl.element().filter(is_met).last())))
        return best.null_if(~rows.any(ordering.positive) | ~rows.any(ordering.negative))

    return formula


@metric("probabilities", better="higher", bounds=(None, 1), streams=True)
def net_benefit(
    y_true: Truth,
    y_pred: Probability,
    *,
    threshold: Input,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """A point of the decision curve: (TP - FP * threshold / (1 - threshold)) / n.

    Acting on no row gives 0, and a prediction of 1 gives the benefit of acting on all. Null with no
    rows. Where the costs are known, prefer `expected_cost`.

    Parameters
    ----------
    threshold
        The risk from which it is worth acting, from 0 to below 1: a number or a column.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.net_benefit("y", "p", threshold=0.2)).item()
    0.4375
    """
    if not isinstance(threshold, str | pl.Expr):
        options.real("net_benefit", "threshold", threshold, 0, 1, "[)")
    given = label_options("net_benefit", pos_label, None, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        read_forecast(inputs, given)  # It refuses what is no probability.
        pair, risk = binary_pair(inputs, given), inputs.bounded("threshold")
        is_odd = (risk < 0) | ((risk >= 1) & risk.is_not_nan())
        inputs.reject(is_odd, "threshold", "must be from 0 to below 1. For 20%, pass 0.2.")
        odds = (risk / (1 - risk)).alias("odds")
        hit = pair.actual.alias("actual=1") & pair.predicted.alias("predicted=1")
        harm = pl.when(pair.predicted & ~pair.actual).then(odds).otherwise(0.0).alias("harm")
        benefit = rows.count(hit) / rows.total - rows.mean(harm)
        return benefit.with_losses().with_evidence(
            step=lambda row_weight: rows.max(odds).clip(1) * row_weight / rows.total.expr
        )

    return formula


@metric("labels", better="lower", bounds=(0, None), streams=True)
def expected_cost(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    cost_fp: Input,
    cost_fn: Input,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    weights: Input | None = None,
) -> Formula:
    """Mean cost of a row: (cost_fp * FP + cost_fn * FN) / n.

    Null with no rows. Where the costs are unknown, prefer `f1` or `mcc`. To find the cheapest
    threshold, use `best_threshold` with metric="cost".

    Parameters
    ----------
    cost_fp
        What it costs to flag a negative: a number or a column, at least 0. It may be null in a
        positive's row.
    cost_fn
        What it costs to miss a positive, in the same way.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.expected_cost("y", "p", threshold=0.4, cost_fp=1, cost_fn=5)).item()
    1.5
    """
    check_costs("expected_cost", cost_fp=cost_fp, cost_fn=cost_fn)
    given = label_options("expected_cost", pos_label, None, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        pair, costs = binary_pair(inputs, given), Costs.read(inputs)

        def step(row_weight: pl.Expr) -> pl.Expr:
            # One more error of the dearer kind, which a small sample may well lack.
            # Costs that vary are weighed by their size, as the large ones decide the sum.
            sizes = (rows.sum(cost * cost) / rows.sum(cost) for cost in (costs.fp, costs.fn))
            return (
                pl.max_horizontal(size.or_zero().expr for size in sizes)
                * row_weight
                / rows.total.expr
            )

        return rows.mean(costs.incurred(pair.actual, pair.predicted).alias("loss")).with_evidence(
            step=step
        )

    return WithCosts(formula, given)
