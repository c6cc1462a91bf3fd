"""How unequally a classifier treats groups of people."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels.declared import Label, LabelOptions, is_text, label_options
from polars_metrics._blocks.labels.label_pairs import binary_pair
from polars_metrics._blocks.tally import tally
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import PredictedLabel, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import Stat, nonzero
from polars_metrics._core.vectors import inner_dtypes

# From the lowest and the highest of each rate among the groups, to the metric.
Disparity = Callable[[Sequence[tuple[pl.Expr, pl.Expr]]], pl.Expr]

_SELECTION = [(item("tp") + item("fp"), item("positives") + item("negatives"))]
_ODDS = [(item("tp"), item("positives")), (item("fp"), item("negatives"))]


def _difference(rates: Sequence[tuple[pl.Expr, pl.Expr]]) -> pl.Expr:
    return pl.max_horizontal(highest - lowest for lowest, highest in rates)


def _ratio(rates: Sequence[tuple[pl.Expr, pl.Expr]]) -> pl.Expr:
    """No false positives anywhere is no disparity. With no true ones, there is nothing to tell."""
    ratios = [lowest / nonzero(highest) for lowest, highest in rates]
    return pl.when(ratios[0].is_not_null()).then(pl.min_horizontal(ratios))


@dataclass(frozen=True, eq=False)
class _Parity:
    disparity: Disparity
    # The hits and the trials of each rate, from a group's counts.
    rates: Sequence[tuple[pl.Expr, pl.Expr]]
    given: LabelOptions

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        pair, weight, bind = binary_pair(inputs, self.given), item("weight"), rows.scope.bind
        # A row with no truth is counted only in a selection rate, to which its class is nothing.
        actual = pair.actual.fill_null(False)
        records = rows.gather(group=_group(inputs), actual=actual, predicted=pair.predicted)
        positive, negative = weight * item("actual"), weight * ~item("actual")
        counts = {"positives": positive, "negatives": negative}
        counts |= {"tp": positive * item("predicted"), "fp": negative * item("predicted")}
        by_row = records.list.eval(record(group=item("group"), **counts))
        table = rows.scope.hold(tally(by_row, ["group"], list(counts)))
        shares = [bind(table.list.eval(hits / trials)) for hits, trials in self.rates]
        trials = [bind(table.list.eval(trials)) for _, trials in self.rates]

        def enclosure(row_weight: pl.Expr, z: float) -> tuple[pl.Expr, pl.Expr]:
            """The least and the most disparity, if every rate lies in its own Wilson interval."""
            # Bonferroni's correction asks for no more than this.
            squared = z * z + 2 * (table.list.len() * len(shares)).log(math.e)
            least, most = [], []
            for share, size in zip(shares, trials, strict=True):
                pull = bind(squared * row_weight / size)
                half = (pull * share * (1 - share) + pull * pull / 4).list.eval(pl.element().sqrt())
                lower, upper = (bind((share + pull / 2 + x * half) / (1 + pull)) for x in (-1, 1))
                least.append((upper.list.min(), lower.list.max().clip(upper.list.min())))
                most.append((lower.list.min(), upper.list.max()))
            ends = [bind(self.disparity(x)) for x in (least, most)]
            return pl.min_horizontal(ends), pl.max_horizontal(ends)

        value = self.disparity([(share.list.min(), share.list.max()) for share in shares])
        lacks_a_rate = pl.any_horizontal(size.list.min() == 0 for size in trials)
        return (
            Stat(value)
            .null_if(lacks_a_rate | (table.list.len() < 2))
            .bound_in(rows.scope)
            .with_evidence(enclosure=enclosure)
        )


def _group(inputs: Inputs) -> pl.Expr:
    group, dtype = inputs.columns["group"].expr, inputs.dtype("group")
    kinds = inner_dtypes(dtype) if isinstance(dtype, pl.Struct) else [dtype]
    if not all(is_text(kind) or is_number(kind) for kind in kinds):
        raise inputs.type_error(
            "group", "must be text, a number or a Boolean, or a Struct of several such columns."
        )
    parts = [group.struct[i] for i in range(len(kinds))] if dtype == pl.Struct else [group]
    for part, kind in zip(parts, kinds, strict=True):
        if kind.is_float() or kind.is_decimal():
            number = part.cast(pl.Float64) if kind == pl.Float16 else part  # It has no `floor`.
            inputs.reject(
                number != number.floor(),
                "group",
                "holds a value that is not a whole number, so nearly every row may be a group of "
                "its own. Put a measure in bands, as with pl.col('age') // 10. If the values are "
                "codes, cast them to String.",
            )
    return group.cast(pl.Int8) if dtype == pl.Null else group


@metric(
    "parity", better="lower", bounds=(0, 1), streams=False, variance="extremes", needs_truth=False
)
def demographic_parity_difference(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    group: Input,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    weights: Input | None = None,
) -> Formula:
    """The highest selection rate of any group, less the lowest.

    Null with under two groups. Noise alone makes it positive, the more so with small groups:
    prefer `pm.compare_groups` to learn which group is treated worse.

    Parameters
    ----------
    y_true
        The truth, which only tells what the classes are. A row counts even where it is null.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0] * 2, "yhat": [1, 1, 1, 1, 0, 1], "sex": [*"fffmmm"]})
    >>> df.select(pm.demographic_parity_difference("y", "yhat", group="sex")).item()
    0.333
    """
    given = label_options("demographic_parity_difference", pos_label, None, threshold)
    return _Parity(_difference, _SELECTION, given)


@metric(
    "parity", better="higher", bounds=(0, 1), streams=False, variance="extremes", needs_truth=False
)
def demographic_parity_ratio(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    group: Input,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    weights: Input | None = None,
) -> Formula:
    """The lowest selection rate of any group, over the highest.

    The four-fifths rule asks for 0.8 or more. Null if nobody is selected. Noise alone lowers it:
    prefer `pm.compare_groups` to learn which group is treated worse.

    Parameters
    ----------
    y_true
        The truth, which only tells what the classes are. A row counts even where it is null.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0] * 2, "yhat": [1, 1, 1, 1, 0, 1], "sex": [*"fffmmm"]})
    >>> df.select(pm.demographic_parity_ratio("y", "yhat", group="sex")).item()
    0.667
    """
    given = label_options("demographic_parity_ratio", pos_label, None, threshold)
    return _Parity(_ratio, _SELECTION, given)


@metric("parity", better="lower", bounds=(0, 1), streams=False, variance="extremes")
def equalized_odds_difference(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    group: Input,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    weights: Input | None = None,
) -> Formula:
    """The larger of two gaps among the groups: in true positive rate, and in false positive rate.

    Null if a group lacks positives or negatives. Noise alone makes it positive: prefer
    `pm.compare_groups` to learn which group is treated worse.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0] * 2, "yhat": [1, 1, 1, 1, 0, 1], "sex": [*"fffmmm"]})
    >>> df.select(pm.equalized_odds_difference("y", "yhat", group="sex")).item()
    0.5
    """
    given = label_options("equalized_odds_difference", pos_label, None, threshold)
    return _Parity(_difference, _ODDS, given)


@metric("parity", better="higher", bounds=(0, 1), streams=False, variance="extremes")
def equalized_odds_ratio(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    group: Input,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    weights: Input | None = None,
) -> Formula:
    """The smaller of two ratios, lowest group to highest: of true and of false positive rates.

    Null if a group lacks positives or negatives, or if no positive is found. Noise alone lowers
    it: prefer `pm.compare_groups` to learn which group is treated worse.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0] * 2, "yhat": [1, 1, 1, 1, 0, 1], "sex": [*"fffmmm"]})
    >>> df.select(pm.equalized_odds_ratio("y", "yhat", group="sex")).item()
    0.5
    """
    given = label_options("equalized_odds_ratio", pos_label, None, threshold)
    return _Parity(_ratio, _ODDS, given)
