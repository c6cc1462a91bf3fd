"""What a classifier achieves at one threshold: within a limit, or at a price."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.class_scores import order_scores
from polars_metrics._blocks.labels.costs import Costs, WithCosts, check_costs
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_pairs import binary_pair
from polars_metrics._blocks.orderings.ordering import Cut
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import PredictedLabel, Score, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

# A rate that is exactly on its limit can miss it by rounding.
_SLACK = 1 + 1e-12


def _recall(cut: Cut) -> pl.Expr:
    return cut.tp / cut.positives


def _precision(cut: Cut) -> pl.Expr:
    return cut.tp / (cut.tp + cut.fp)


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
