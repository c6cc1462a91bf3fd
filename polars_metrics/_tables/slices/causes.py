"""From all the slices that do badly to one slice for each cause."""

from collections.abc import Sequence
from itertools import groupby

import polars as pl

from polars_metrics._tables.slices.slice_tests import Finding, Slice, SliceTests


class Causes:
    def __init__(self, tests: SliceTests, frame: pl.DataFrame, cutoff: float) -> None:
        self._tests, self._frame, self._cutoff = tests, frame, cutoff

    def among(self, bad: Sequence[Finding]) -> list[Slice]:
        """The slices whose badness no other listed slice explains. `bad` is strongest first."""
        listed = self._peel(self._frame, list(bad))
        for parent in listed:  # Grows as it goes, since a part may have a worse part of its own.
            parts = [f.slice for f in bad if f.slice.lies_in(parent) and f.slice not in listed]
            rows = self._without([s for s in listed if not (s == parent or parent.lies_in(s))])
            rows = rows.filter(parent.rows)
            listed += self._peel(rows, self._still_bad(rows, parts))
        # A slice may also be explained by one that was taken after it.
        listed = [where for where in listed if self._is_worse_than_its_parents(where, listed)]
        for keys in sorted({where.keys for where in listed}, key=lambda keys: (len(keys), keys)):
            outer = [s for s in listed if s.keys == keys and not any(map(s.lies_in, listed))]
            others = self._without([s for s in listed if s.keys != keys])
            explained = set(outer) - {found.slice for found in self._still_bad(others, outer)}
            listed = [where for where in listed if where not in explained]
        return listed

    def _peel(self, rows: pl.DataFrame, bad: list[Finding]) -> list[Slice]:
        """Take the strongest slice, drop its rows, and test the others again."""
        listed: list[Slice] = []
        while bad:
            # Slices of one grouping share no rows, so none of them explains another.
            _, leading = next(groupby((f.slice for f in bad), key=lambda where: where.keys))
            taken = list(leading)
            listed += taken
            rows = rows.remove(pl.any_horizontal(where.rows for where in taken))
            bad = self._still_bad(rows, [f.slice for f in bad[len(taken) :]])
        return listed

    def _is_worse_than_its_parents(self, where: Slice, listed: list[Slice]) -> bool:
        for parent in filter(where.lies_in, listed):
            others = [s for s in listed if s != where and not where.lies_in(s)]
            if not self._still_bad(self._without(others).filter(parent.rows), [where]):
                return False
        return True

    def _still_bad(self, rows: pl.DataFrame, slices: Sequence[Slice]) -> list[Finding]:
        return [finding for finding in self._tests.run(rows, slices) if finding.p < self._cutoff]

    def _without(self, slices: Sequence[Slice]) -> pl.DataFrame:
        return self._frame.remove(pl.any_horizontal(False, *(where.rows for where in slices)))
