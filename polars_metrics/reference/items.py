"""Twins of the metrics of items that are already scored."""

import math

from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Weights,
    mean,
    nan_if_undefined,
    numbers,
    require,
    total,
)


@nan_if_undefined
def mean_score(score: ArrayLike, *, weights: Weights = None) -> float:
    """The mean."""
    return mean(*numbers(weights, score))


@nan_if_undefined
def pass_at_k(passed: ArrayLike, *, k: int, weights: Weights = None) -> float:
    """1 - C(n - c, k) / C(n, k), by the gamma function so that weights may be fractional."""
    outcome, w = numbers(weights, passed)
    n, failed = total(w), total(w * (outcome == 0))
    require(n >= k)
    if failed <= k - 1:
        return 1.0

    def log_ways(count: float) -> float:
        return math.lgamma(count + 1) - math.lgamma(count - k + 1)

    return -math.expm1(log_ways(failed) - log_ways(n))
