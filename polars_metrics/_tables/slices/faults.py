"""Where is the model at fault, and not merely faced with hard rows?

The slice whose excess loss stands out most is tested and set aside. The excess is then fitted again
without it, since a spoiled slice drags the fit and so would get others blamed.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_metrics._tables.slices.excess import Array, Excess
from polars_metrics._tables.slices.keys import Condition, Labels, Slice
from polars_metrics._tables.slices.screen import runs_of
from polars_metrics._tables.slices.slice_tests import SliceTests

# What each further condition must add to a slice's squared t, since chance favours some part of it.
_PRICE_OF_A_CONDITION = 14
# A listed slice with this share of the strongest one's t is taken to be the same finding.
_NEARLY = 0.8
# An excess below this share of the mean loss may be the fit's own error.
_LEAST_EXCESS = 1e-3
# A slice with this share of its rows in slices that are at fault is at fault too.
_INSIDE = 0.9
_MOST_TRIED, _MOST_UNLISTED = 5, 20


class _Candidate(NamedTuple):
    where: Slice
    # The pooled t of its excess against the rest's. It is negative where the loss is low.
    t: float
    is_minority: bool

    @property
    def strength(self) -> float:
        """A slice and its complement tie, and the smaller is then the odd one."""
        price = _PRICE_OF_A_CONDITION * (len(self.where.keys) - 1)
        return self.t**2 * (1 + 1e-6 * self.is_minority) - price


class Faults:
    def __init__(self, tests: SliceTests, frame: pl.DataFrame, excess: Excess) -> None:
        self._frame, self._excess, self._keys = frame, excess, tests.keys
        self._tests = replace(
            tests, summaries=tests.summaries.of_mean("excess"), better="lower", is_resampled=False
        )
        self._codes = {name: key.codes.to_numpy() for name, key in tests.keys.items()}
        # Each key's codes that occur, and each row's place among them.
        self._places = {name: _places(codes) for name, codes in self._codes.items()}
        self._fit(np.ones(len(frame), dtype=bool))

    def among(
        self,
        groupings: Sequence[Mapping[str, Labels]],
        listed: Sequence[Slice],
        alpha: float,
        most: int,
    ) -> dict[Slice, float]:
        """The slices at fault, with their adjusted p-values. Those `listed` are preferred."""
        scans = [self._scan(keys) for keys in groupings]
        # Both tails count, since a slice with too low a loss is set aside as well.
        count = 2 * max(sum(x.n_slices for x in scans), 1)
        cutoff = -NormalDist().inv_cdf(alpha / count)
        faults, blamed, unlisted = dict[Slice, float](), list[Slice](), 0
        while len(faults) < most:
            signs = (1, -1) if unlisted < _MOST_UNLISTED else (1,)
            found = [(scan, x) for scan in scans for x in scan.strongest(cutoff, signs)]
            ranked = sorted((x for _, x in found), key=lambda x: -x.strength)
            trials = self._trials(ranked[:_MOST_TRIED], [x for x in listed if x not in faults])
            tested = ((x, 0.0 if x.t < 0 else count * self._p(x.where)) for x in trials)
            if (taken := next((x for x in tested if x[1] < alpha), None)) is None:
                break
            (where, t, _), p = taken
            if t > 0 and (where in listed or not any(self._adjoins(where, x) for x in blamed)):
                faults[where] = p
            else:
                unlisted += 1
            blamed += [where] if t > 0 else []
            self._fit((self._sizes > 0) & ~self._rows(self._blurred(where)))
            if not self._sizes.any():
                break
            live = {id(scan) for scan, _ in found}
            scans = [self._scan(x.keys) for x in scans if id(x) in live or len(x.keys) == 1]
        return {**dict.fromkeys(self._inside(listed, list(faults)), 0.0), **faults}

    def _trials(self, ranked: list[_Candidate], listed: list[Slice]) -> Iterator[_Candidate]:
        if not ranked:
            return
        own = []
        for where in listed:
            rows = self._rows(where)
            t, _ = self._t([np.array([x @ rows]) for x in self._terms])
            own.append(_Candidate(where, t[0], True))
        near = (x for x in own if x.t >= _NEARLY * abs(ranked[0].t))
        yield from sorted(near, key=lambda x: -x.t)
        yield from ranked

    def _fit(self, is_left: Array) -> None:
        self._sizes, weights = self._excess.sizes * is_left, self._excess.weights * is_left
        self._values = self._excess.among(self._sizes)
        total = weights * self._values
        squares = total * total / np.where(self._sizes > 0, self._sizes, 1)
        self._terms = [self._sizes, total, squares]
        self._terms += [weights] * (self._excess.sizes is not self._excess.weights)
        self._totals = [x.sum() for x in self._terms]

    def _t(self, sums: Sequence[Array]) -> tuple[Array, Array]:
        """From slices' sums of the terms: the pooled t, and a cautious one. Both 0 if untested."""
        rests = [whole - own for whole, own in zip(self._totals, sums, strict=True)]
        is_large = np.minimum(sums[0], rests[0]) >= self._tests.min_rows
        gap, apart, inverse = np.zeros((3, *sums[0].shape))
        with np.errstate(all="ignore"):
            for sign, (size, total, squares, *weights) in ((1, sums), (-1, rests)):
                weight = weights[0] if weights else size
                gap += sign * total / weight
                apart += (squares - total**2 / size) / weight**2
                inverse += 1 / weight
            pooled = inverse * self._totals[2] / self._totals[3 if weights else 0]
            is_tested = is_large & (np.abs(gap) > _LEAST_EXCESS * self._excess.typical)
            t, cautious = (gap / np.sqrt(x) for x in (pooled, np.maximum(pooled, apart)))
        return np.where(is_tested, t, 0), np.where(is_tested, cautious, 0)

    def _scan(self, keys: Mapping[str, Labels]) -> "_Scan":
        """All slices of some keys, with an axis for the labels and one for each ranged key."""
        runs = runs_of(keys)
        labels = np.zeros(1, dtype=np.intp)
        for name in keys.keys() - runs.keys():
            known, places = self._places[name]
            labels = labels * len(known) + places
            if labels.max() > len(labels):
                labels = np.unique(labels, return_inverse=True)[1]
        cells, shape, spans = labels, [labels.max() + 1], []
        for name, ranges in runs.items():
            known, places = self._places[name]
            cells, shape = cells * len(known) + places, [*shape, len(known)]
            spans.append(np.array([(a <= known) & (known <= b) for a, b in ranges], dtype=float))
        sums = [np.bincount(cells, x, math.prod(shape)).reshape(shape) for x in self._terms]
        for span in spans:
            sums = [np.tensordot(x, span, (1, 1)) for x in sums]
        t, cautious = self._t(sums)
        is_minority = sums[0] <= self._totals[0] / 2
        # Only a slice that stands out can be asked for, so the others need not be kept.
        kept = np.argwhere(np.abs(cautious) > 1)
        at = tuple(kept.T)
        rows = np.zeros(shape[0], dtype=np.intp)
        rows[labels] = np.arange(len(labels))
        codes = {name: self._codes[name][rows] for name in keys.keys() - runs.keys()}
        is_large = np.minimum(sums[0], self._totals[0] - sums[0]) >= self._tests.min_rows
        return _Scan(keys, codes, int(is_large.sum()), kept, t[at], cautious[at], is_minority[at])

    def _p(self, where: Slice) -> float:
        """The test that allows for clusters, times and small samples."""
        inside, is_left = self._rows(where), self._sizes > 0
        if self._excess.is_made_by_others(inside & is_left, ~inside & is_left):
            return 1.0
        rows = self._frame.with_columns(
            excess=pl.Series(self._values).set(pl.Series(self._sizes == 0), None)
        )
        p = self._tests.run(rows, [where], exact=True)["p"].drop_nulls()
        return p[0] if len(p) else 1.0

    def _rows(self, where: Slice) -> Array:
        met = [(self._codes[k] >= a) & (self._codes[k] <= b) for k, a, b in where.conditions]
        return np.asarray(np.logical_and.reduce(met))

    def _blurred(self, where: Slice) -> Slice:
        return Slice(tuple(self._keys[x.key].blurred(x) for x in where.conditions))

    def _adjoins(self, where: Slice, other: Slice) -> bool:
        """Whether it only continues another slice of the same columns, as on a slope."""
        own, theirs = ({self._keys[key].name for key in x.keys} for x in (where, other))
        wider = (
            Condition(key, a - 1, b + 1)
            if runs_of({key: self._keys[key]})
            else Condition(key, a, b)
            for key, a, b in where.conditions
        )
        shared = self._rows(Slice(tuple(wider))) & self._rows(self._blurred(other))
        return own == theirs and bool(shared.any())

    def _inside(self, listed: Sequence[Slice], faults: Sequence[Slice]) -> list[Slice]:
        if not faults:
            return []
        is_blamed = np.logical_or.reduce([self._rows(x) for x in faults])
        return [x for x in listed if is_blamed[self._rows(x)].mean() >= _INSIDE]


class _Scan(NamedTuple):
    keys: Mapping[str, Labels]
    # For each key of labels, its code at each place on the first axis.
    codes: Mapping[str, Array]
    n_slices: int
    places: Array
    t: Array
    cautious: Array
    is_minority: Array

    def strongest(self, cutoff: float, signs: Sequence[int]) -> Iterator[_Candidate]:
        runs = runs_of(self.keys)
        for sign in signs:
            if not (is_clear := sign * self.cautious > cutoff).any():
                continue
            best = (is_clear * sign * self.t).argmax()
            label, *places = self.places[best]
            ends = {name: (int(x[label]), int(x[label])) for name, x in self.codes.items()}
            ends |= {name: runs[name][place] for name, place in zip(runs, places, strict=True)}
            where = Slice(tuple(Condition(name, *ends[name]) for name in self.keys))
            yield _Candidate(where, self.t[best], self.is_minority[best])


def _places(codes: Array) -> tuple[Array, Array]:
    known = pl.Series(codes).unique().sort().to_numpy()
    # Only the code of the pooled rare labels lies far from the others.
    last = int(known[-2]) + 1 if len(known) > 1 else 0
    table = np.zeros(last + 1, dtype=np.intp)
    table[known.clip(max=last)] = np.arange(len(known))
    return known, table[codes.clip(max=last)].astype(np.min_scalar_type(len(known)))
