"""Twins of the ranking metrics: the expected value at each rank, under shuffled ties."""

import math

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    nan_if_undefined,
    numbers,
    require,
    total,
)


def _ties(y_true: ArrayLike, y_pred: ArrayLike) -> list[Array]:
    """The relevances, in blocks of equal score from the highest down."""
    y, s, _ = numbers(None, y_true, y_pred)
    return [y[s == score] for score in np.unique(s)[::-1]]


def _expected(blocks: list[Array]) -> Array:
    return np.concatenate([np.full(len(block), np.mean(block)) for block in blocks])


def _hits(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """The chance that the row at each rank is relevant."""
    return _expected([block > 0 for block in _ties(y_true, y_pred)])


def _first_hit(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """The chance that the first relevant row is at each rank."""
    chances: list[float] = []
    for block in _ties(y_true, y_pred):
        n, r = len(block), int(np.sum(block > 0))
        if r:
            return np.array(
                chances + [math.comb(n - i, r - 1) / math.comb(n, r) for i in range(1, n + 1)]
            )
        chances += [0.0] * n
    return np.array(chances)


@nan_if_undefined
def dcg(
    y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None, gain: str = "linear"
) -> float:
    """Discounted cumulative gain."""
    gains = _expected([b if gain == "linear" else 2**b - 1 for b in _ties(y_true, y_pred)])[:k]
    return total(gains / np.log2(np.arange(len(gains)) + 2))


@nan_if_undefined
def ndcg(
    y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None, gain: str = "linear"
) -> float:
    """DCG over that of the best order."""
    return dcg(y_true, y_pred, k=k, gain=gain) / dcg(y_true, y_true, k=k, gain=gain)


@nan_if_undefined
def precision_at_k(y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None) -> float:
    """Relevant rows in the top k, over k."""
    hits = _hits(y_true, y_pred)
    return total(hits[:k]) / (k or len(hits))


@nan_if_undefined
def recall_at_k(y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None) -> float:
    """Share of the relevant rows in the top k."""
    hits = _hits(y_true, y_pred)
    return total(hits[:k]) / total(hits)


@nan_if_undefined
def hit_at_k(y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None) -> float:
    """Chance of a relevant row in the top k."""
    return total(_first_hit(y_true, y_pred)[:k])


@nan_if_undefined
def reciprocal_rank(y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None) -> float:
    """Expected 1 / rank of the first relevant row."""
    chances = _first_hit(y_true, y_pred)
    require(chances.any())
    return total((chances / np.arange(1, len(chances) + 1))[:k])


@nan_if_undefined
def average_precision_at_k(y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None) -> float:
    """Sum of the precision at each relevant rank, over min(k, relevant)."""
    terms: list[float] = []
    found = 0
    for block in _ties(y_true, y_pred):
        n, r = len(block), int(np.sum(block > 0))
        for before in range(n):
            # Given that this rank is relevant, each earlier one of the tie is so with this chance.
            hits = found + 1 + before * (r - 1) / max(n - 1, 1)
            terms.append(r / n * hits / (len(terms) + 1))
        found += r
    return sum(terms[:k]) / min(found, k or found)
