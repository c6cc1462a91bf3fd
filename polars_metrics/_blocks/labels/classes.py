"""The one place where classes are counted.

A formula is written once, over the `Counts` of one class against the rest. A few known classes
become plain sums, which stream. Any others are tallied from the data, in one table for each
group, so the query is the same size for three classes as for a thousand.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import polars as pl

from polars_metrics._blocks.labels.counts import Counts, count_class, count_positives
from polars_metrics._blocks.labels.declared import Label
from polars_metrics._blocks.labels.label_pairs import LabelPair
from polars_metrics._blocks.labels.tallied import TalliedClasses
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, total

_MOST_OF_SCORES = 4


class ByClass(Protocol):
    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        """A term added up over the classes."""

    def each(self, term: Callable[[Counts], Stat]) -> pl.Expr:
        """A List of a term for each class."""


class Classes(ByClass, Protocol):
    def disagreement(self) -> Stat:
        """The distance between a true and a predicted class, added up over all pairs of rows."""


def count_classes(rows: Rows, pair: LabelPair) -> Classes:
    most = min(rows.most_streamed_classes, _MOST_OF_SCORES if pair.is_of_scores else math.inf)
    if pair.classes is not None and len(pair.classes) <= most:
        return _KnownClasses(rows, pair, pair.classes)
    return TalliedClasses(rows, pair)


class _KnownClasses:
    def __init__(self, rows: Rows, pair: LabelPair, classes: Sequence[Label]) -> None:
        self._scope = rows.scope
        if pair.is_boolean:
            positive = count_positives(rows, pair)
            self._counts = [Counts(lambda a, p: positive.cell(not a, not p)), positive]
        else:
            self._counts = [count_class(rows, pair, label) for label in classes]

    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        summed = total(map(term, self._counts))
        return summed.bound_in(self._scope)

    def each(self, term: Callable[[Counts], Stat]) -> pl.Expr:
        return pl.list([term(counts).expr for counts in self._counts])

    def disagreement(self) -> Stat:
        actual = [c.tp + c.fn for c in self._counts]
        predicted = [c.tp + c.fp for c in self._counts]
        # The distance of a pair is the number of cuts between neighbouring classes that part it.
        steps = [
            total(actual[:cut]) * total(predicted[cut:])
            + total(predicted[:cut]) * total(actual[cut:])
            for cut in range(1, len(actual))
        ]
        summed = total([Stat.constant(0), *steps])
        return summed.bound_in(self._scope)
