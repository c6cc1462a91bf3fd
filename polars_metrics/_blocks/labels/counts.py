"""The two-by-two table of one class against the rest, as sums that stream."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.labels.declared import Label, equals
from polars_metrics._blocks.labels.label_pairs import LabelPair
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


@dataclass(frozen=True)
class Counts:
    """The two-by-two table of one class against the rest. Only the cells used are computed."""

    # The weight of the rows where (the truth is the class, the prediction is the class).
    cell: Callable[[bool, bool], Stat]

    @property
    def tp(self) -> Stat:
        return self.cell(True, True)

    @property
    def fp(self) -> Stat:
        return self.cell(False, True)

    @property
    def fn(self) -> Stat:
        return self.cell(True, False)

    @property
    def tn(self) -> Stat:
        return self.cell(False, False)

    @property
    def in_truth(self) -> Stat:
        """1 if the class occurs in the group's truth, else 0."""
        return _is_nonzero(self.tp + self.fn)

    @property
    def seen(self) -> Stat:
        """1 if the class occurs in the group's truth or prediction, else 0."""
        return _is_nonzero(self.tp + self.fn + self.fp)


def count_class(rows: Rows, pair: LabelPair, label: Label) -> Counts:
    # True, 1 and 1.0 are one class.
    name = repr(label) if isinstance(label, str) else f"{label:.17g}"
    actual = equals(pair.actual, label, pair.is_boolean).alias(f"actual={name}")
    predicted = equals(pair.predicted, label, pair.is_boolean).alias(f"predicted={name}")
    in_truth: dict[object, object] = {pair.actual.meta: label}
    in_prediction: dict[object, object] = {pair.predicted.meta: label}

    @functools.cache
    def cell(a: bool, p: bool) -> Stat:
        within = (in_truth if a else {}) | (in_prediction if p else {})
        if rows.weight is not None or (a and p):
            inside = (actual if a else ~actual) & (predicted if p else ~predicted)
            return rows.count(inside, within)
        # Whole numbers subtract exactly, and a margin is cheaper to count than a cell.
        if a or p:
            return rows.count(actual if a else predicted, within) - cell(True, True)
        return rows.total - rows.count(actual, in_truth) - cell(False, True)

    return Counts(cell)


def count_positives(rows: Rows, pair: LabelPair) -> Counts:
    """The counts of a binary pair's positive class."""
    counts = count_class(rows, pair, True)

    def support() -> pl.Expr:
        return (counts.tp + counts.fp + counts.fn).expr

    return Counts(
        lambda actual, predicted: replace(counts.cell(actual, predicted), support=support)
    )


def _is_nonzero(count: Stat) -> Stat:
    return Stat.constant((count.expr != 0).cast(pl.Float64))
