"""Twins of the ranking metrics: the expected value at each rank, under shuffled ties."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Weights,
    mean,
    nan_if_undefined,
    numbers,
    require,
    total,
)

# From the relevances of the retrieved items, in blocks of equal score from the highest down, and
# the relevances of all the items.
OfQuery = Callable[[list[Array], Array], float]


def _score(
    of_query: OfQuery,
    y_true: Any,
    y_pred: Any,
    nulls: str,
    weights: Weights,
    lowest: float | None = None,
) -> float:
    """One query, or the mean over rows of ids. With nulls="keep", NaN stands for null."""
    if any(map(np.ndim, y_pred)):
        rows = [i for i, ids in enumerate(y_true) if ids is not None and np.size(ids)]
        rows = [i for i in rows if nulls == "keep" or y_pred[i] is not None]
        values = [_of_ids(of_query, set(np.atleast_1d(y_true[i])), y_pred[i]) for i in rows]
        w = np.broadcast_to(np.asarray(1.0 if weights is None else weights), len(y_true))
        return mean(np.array(values), w[rows])
    if nulls == "keep":
        y, s = np.asarray(y_true, dtype=float), np.asarray(y_pred, dtype=float)
        require(not np.isnan(y).all())
        y = np.where(np.isnan(y), 0.0, y)
    else:
        y, s, _ = numbers(None, y_true, y_pred)
    y = y if lowest is None else (y >= lowest).astype(float)
    return of_query([y[s == score] for score in np.unique(s[~np.isnan(s)])[::-1]], y)


def _of_ids(of_query: OfQuery, relevant: set[Any], given: Any) -> float:
    ranked = [] if given is None else list(given)
    hits = [item in relevant and item not in ranked[:i] for i, item in enumerate(ranked)]
    return of_query([np.array([float(hit)]) for hit in hits], np.ones(len(relevant)))


def _expected(blocks: list[Array]) -> Array:
    return np.array([np.mean(block) for block in blocks for _ in block])


def _hits(blocks: list[Array]) -> Array:
    """The chance that the item at each rank is relevant."""
    return _expected([block > 0 for block in blocks])


def _first_hit(blocks: list[Array]) -> Array:
    """The chance that the first relevant item is at each rank."""
    chances: list[float] = []
    for block in blocks:
        n, r = len(block), int(np.sum(block > 0))
        if r:
            return np.array(
                chances + [math.comb(n - i, r - 1) / math.comb(n, r) for i in range(1, n + 1)]
            )
        chances += [0.0] * n
    return np.array(chances)


def _dcg(blocks: list[Array], k: int | None, gain: str, top: float | None = None) -> float:
    """With `top`, the gains are scaled so that this relevance is worth about 1, and not inf."""
    if gain == "linear":
        gains = _expected([b / (top or 1) for b in blocks])[:k]
    else:
        gains = _expected([2 ** (b - (top or 0)) * (1 - 2**-b) for b in blocks])[:k]
    return total(gains / np.log2(np.arange(len(gains)) + 2))


@nan_if_undefined
def dcg(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    gain: str = "linear",
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Discounted cumulative gain."""

    def of_query(blocks: list[Array], y: Array) -> float:
        return _dcg(blocks, k, gain)

    return _score(of_query, y_true, y_pred, nulls, weights)


@nan_if_undefined
def ndcg(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    gain: str = "linear",
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """DCG over that of the best order."""

    def of_query(blocks: list[Array], y: Array) -> float:
        best = list(np.sort(y)[::-1, None])
        return _dcg(blocks, k, gain, y.max()) / _dcg(best, k, gain, y.max())

    return _score(of_query, y_true, y_pred, nulls, weights)


@nan_if_undefined
def precision_at_k(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Relevant items in the top k, over k."""

    def of_query(blocks: list[Array], y: Array) -> float:
        return total(_hits(blocks)[:k]) / (k or len(_hits(blocks)) or 1)

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def recall_at_k(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Share of the relevant items in the top k."""

    def of_query(blocks: list[Array], y: Array) -> float:
        return total(_hits(blocks)[:k]) / total(y > 0)

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def r_precision(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Precision at the number of relevant items."""

    def of_query(blocks: list[Array], y: Array) -> float:
        return total(_hits(blocks)[: int(total(y > 0))]) / total(y > 0)

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def hit_at_k(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Chance of a relevant item in the top k."""

    def of_query(blocks: list[Array], y: Array) -> float:
        return total(_first_hit(blocks)[:k])

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def reciprocal_rank(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Expected 1 / rank of the first relevant item."""

    def of_query(blocks: list[Array], y: Array) -> float:
        require(np.any(y > 0))
        chances = _first_hit(blocks)
        return total((chances / np.arange(1, len(chances) + 1))[:k])

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def average_precision_at_k(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int | None = None,
    denominator: str = "min",
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Sum of the precision at each relevant rank, over the relevant items or at most k."""

    def of_query(blocks: list[Array], y: Array) -> float:
        terms: list[float] = []
        found, relevant = 0, total(y > 0)
        for block in blocks:
            n, r = len(block), int(np.sum(block > 0))
            for before in range(n):
                # If this rank is relevant, each earlier one of the tie is so with this chance.
                hits = found + 1 + before * (r - 1) / max(n - 1, 1)
                terms.append(r / n * hits / (len(terms) + 1))
            found += r
        return sum(terms[:k]) / (min(relevant, k) if k and denominator == "min" else relevant)

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def rank_biased_precision(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    persistence: float = 0.8,
    min_relevance: float | None = None,
    nulls: str = "keep",
    weights: Weights = None,
) -> float:
    """Relevant items, each weighted by the chance that a reader stops at it."""

    def of_query(blocks: list[Array], y: Array) -> float:
        hits = _hits(blocks)
        return (1 - persistence) * total(hits * persistence ** np.arange(len(hits)))

    return _score(of_query, y_true, y_pred, nulls, weights, min_relevance)


@nan_if_undefined
def bpref(y_true: ArrayLike, y_pred: ArrayLike, *, min_relevance: float | None = None) -> float:
    """Binary preference, among the judged items."""

    def of_query(blocks: list[Array], y: Array) -> float:
        relevant, earned, ahead = total(y > 0), 0.0, 0
        most = min(relevant, total(y == 0))
        for block in blocks:
            tied = int(np.sum(block == 0))
            lost = np.minimum(ahead + np.arange(tied + 1), most) / (most or 1)
            earned += total(block > 0) * (1 - float(lost.mean()))
            ahead += tied
        return earned / relevant

    y, s = np.asarray(y_true, dtype=float), np.asarray(y_pred, dtype=float)
    return _score(of_query, y[~np.isnan(y)], s[~np.isnan(y)], "keep", None, min_relevance)


@nan_if_undefined
def judged_at_k(y_true: ArrayLike, y_pred: ArrayLike, *, k: int | None = None) -> float:
    """Share of the top k whose relevance is not NaN."""

    def of_query(blocks: list[Array], y: Array) -> float:
        top = _hits(blocks)[:k]
        return total(top) / (len(top) or 1)

    judged = np.where(np.isnan(np.asarray(y_true, dtype=float)), np.nan, 1.0)
    return _score(of_query, judged, y_pred, "keep", None)
