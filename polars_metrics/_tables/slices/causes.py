"""From all the slices that do badly to one slice for each cause."""

from collections.abc import Sequence
from itertools import groupby

import polars as pl

from polars_metrics._tables.slices.keys import Slice, slices_of
from polars_metrics._tables.slices.slice_tests import SliceTests


class Causes:
    def __init__(self, tests: SliceTests, frame: pl.DataFrame, cutoff: float) -> None:
        self._tests, self._frame, self._cutoff = tests, frame, cutoff

    def among(self, bad: Sequence[Slice]) -> list[Slice]:
        """The slices whose badness no other listed slice explains.

        `bad` is strongest first, and its slices of the same keys share no rows.
        """
        listed, lies_in = self._peel(self._frame, list(bad)), self._lies_in
        for parent in listed:  # Grows as it goes, since a part may have a worse part of its own.
            parts = [s for s in bad if lies_in(s, parent) and s not in listed]
            if parts:
                rows = self._without([s for s in listed if s != parent and not lies_in(parent, s)])
                rows = rows.filter(parent.rows)
                listed += self._peel(rows, self._still_bad(rows, parts))
        # A slice may also be explained by one that was taken after it.
        listed = [where for where in listed if self._is_worse_than_its_parents(where, listed)]
        for keys in sorted({where.keys for where in listed}, key=lambda keys: (len(keys), keys)):
            outer = [s for s in listed if s.keys == keys and not any(lies_in(s, x) for x in listed)]
            others = self._without([s for s in listed if s.keys != keys])
            explained = set(outer) - set(self._still_bad(others, outer))
            listed = [where for where in listed if where not in explained]
        return listed

    def _peel(self, rows: pl.DataFrame, bad: list[Slice]) -> list[Slice]:
        """Take the strongest slice, drop its rows, and test the others again."""
        listed: list[Slice] = []
        while bad:
            # Slices of one grouping share no rows, so none of them explains another.
            taken = list(next(groupby(bad, key=lambda where: where.keys))[1])
            listed += taken
            rows = self._without(taken, rows)
            bad = self._still_bad(rows, bad[len(taken) :])
        return listed

    def _is_worse_than_its_parents(self, where: Slice, listed: list[Slice]) -> bool:
        parents = [s for s in listed if self._lies_in(where, s)]
        others = [s for s in listed if s != where and s not in parents]
        return all(self._still_bad(self._without(others).filter(x.rows), [where]) for x in parents)

    def _still_bad(self, rows: pl.DataFrame, slices: Sequence[Slice]) -> list[Slice]:
        if not slices:
            return []
        return slices_of(self._tests.run(rows, slices).filter(pl.col("p") < self._cutoff))

    def _without(self, slices: Sequence[Slice], rows: pl.DataFrame | None = None) -> pl.DataFrame:
        is_held = pl.any_horizontal(False, *(self._blurred(where).rows for where in slices))
        return (self._frame if rows is None else rows).remove(is_held)

    def _lies_in(self, part: Slice, whole: Slice) -> bool:
        own = {condition.key: condition for condition in part.conditions}
        return set(whole.keys) < own.keys() and all(
            first <= own[key].first and own[key].last <= last
            for key, first, last in self._blurred(whole).conditions
        )

    def _blurred(self, where: Slice) -> Slice:
        return Slice(tuple(self._tests.keys[x.key].blurred(x) for x in where.conditions))
