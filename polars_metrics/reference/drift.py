"""Distances between a reference and the other rows. A NaN or None is a missing value."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import Array, Weights


def psi(
    values: ArrayLike,
    is_reference: ArrayLike,
    *,
    n_bins: int = 10,
    edges: Sequence[float] | None = None,
    floor: float = 1e-4,
    weights: Weights = None,
) -> float:
    """The sum over bins of (share - reference) ln(share / reference)."""
    now, then = (
        np.maximum(x, floor) for x in _shares(values, is_reference, n_bins, edges, weights)
    )
    return float(np.sum((now - then) * np.log(now / then)))


def jensen_shannon(
    values: ArrayLike,
    is_reference: ArrayLike,
    *,
    n_bins: int = 10,
    edges: Sequence[float] | None = None,
    weights: Weights = None,
) -> float:
    """The Jensen-Shannon distance of the bins' shares, in base 2."""
    sides = _shares(values, is_reference, n_bins, edges, weights)
    middle = (sides[0] + sides[1]) / 2
    bits = sum(np.sum(x[x != 0] * np.log2(x[x != 0] / middle[x != 0])) for x in sides) / 2
    return float(np.sqrt(np.maximum(bits, 0)))


def wasserstein(values: ArrayLike, is_reference: ArrayLike, *, weights: Weights = None) -> float:
    """The area between the two distribution functions."""
    points, gaps = _gaps(values, is_reference, weights)
    return float(np.sum(gaps * np.diff(points, append=points[-1])))


def ks_distance(values: ArrayLike, is_reference: ArrayLike, *, weights: Weights = None) -> float:
    """The widest gap between the two distribution functions."""
    return float(_gaps(values, is_reference, weights)[1].max())


def _weights(is_reference: ArrayLike, weights: Weights) -> list[Array]:
    """Each row's weight among the other rows, and in the reference."""
    is_old = np.asarray(is_reference, dtype=bool)
    weight = np.ones(len(is_old)) if weights is None else np.asarray(weights, dtype=float)
    return [weight * ~is_old, weight * is_old]


def _gaps(values: ArrayLike, is_reference: ArrayLike, weights: Weights) -> tuple[Array, Array]:
    x = np.asarray(values, dtype=float)
    sides = [side * ~np.isnan(x) for side in _weights(is_reference, weights)]
    if not all(side.any() for side in sides):
        return np.zeros(1), np.full(1, math.nan)
    points = np.unique(x[sides[0] + sides[1] > 0])
    now, then = (np.array([side[x <= at].sum() / side.sum() for at in points]) for side in sides)
    return points, np.abs(now - then)


def _shares(
    values: ArrayLike,
    is_reference: ArrayLike,
    n_bins: int,
    cuts: Sequence[float] | None,
    weights: Weights,
) -> list[Array]:
    sides, given = _weights(is_reference, weights), np.asarray(values).tolist()
    if not all(side.any() for side in sides):
        return [np.full(1, math.nan)] * 2
    rows = [None if x is None or x != x else x for x in given]
    old = [(x, w) for x, w in zip(rows, sides[1], strict=True) if x is not None and w > 0]
    if any(isinstance(x, str | bool) for x in rows):
        known = {x for x, _ in old} | {None}
        bins: list[object] = [x if x in known else ("new",) for x in rows]
    else:
        edges = _quantiles(sorted(old), n_bins) if old else []
        common = _common(old, n_bins) if old else []
        if cuts is not None:
            edges, common = list(cuts), []
        bins = [
            None if x is None else (sum(x > edge for edge in [*edges, *common]), x in common)
            for x in rows
        ]
    totals = [dict.fromkeys(bins, 0.0) for _ in sides]
    for side, total in zip(sides, totals, strict=True):
        for key, weight in zip(bins, side, strict=True):
            total[key] += weight
    return [np.array(list(total.values())) / sum(total.values()) for total in totals]


def _common(rows: list[tuple[float, float]], n_bins: int) -> list[float]:
    """The values that repeat and fill a bin's share, each of which has a bin to itself."""
    values, weights = (np.array(x, dtype=float) for x in zip(*rows, strict=True))
    distinct, place = np.unique(values, return_inverse=True)
    repeats = np.bincount(place, weights / min(weights.min(), 1))
    return list(distinct[repeats >= max(repeats.sum() / n_bins, 2) * (1 - 1e-9)])


def _quantiles(rows: list[tuple[float, float]], n_bins: int) -> list[float]:
    """As if each row were repeated by its weight, with the lightest at least once."""
    values, weights = (np.array(x, dtype=float) for x in zip(*rows, strict=True))
    running = np.cumsum(weights / min(weights.min(), 1))
    edges = []
    for i in range(1, n_bins):
        place = i * Fraction(running[-1] - 1) / n_bins
        ranks = np.searchsorted(running, [math.floor(place), math.floor(place) + 1], "right")
        below, above = (Fraction(x) for x in values[np.minimum(ranks, len(values) - 1)])
        edges.append(float(below + (above - below) * (place % 1)))
    return edges
