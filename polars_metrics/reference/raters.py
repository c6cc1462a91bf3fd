"""Twins of the metrics of raters. The ratings have a row for each unit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Weights,
    counted,
    mean,
    nan_if_undefined,
    require,
    total,
)


def _counts(ratings: Any, weights: Weights) -> tuple[Array, Array, Array]:
    """Units by values, the sorted values and the weights, for the units with a pair of ratings."""
    units = [[x for x in unit if x is not None] for unit in ratings]
    places, w = counted(weights, np.arange(len(units)))
    paired = [len(units[place]) > 1 for place in places]
    units = [units[place] for place in places[paired]]
    values, _ = counted(None, np.unique([x for unit in units for x in unit]))
    require(len(values) > 1)
    return np.array([[unit.count(x) for x in values] for unit in units]), values, w[paired]


@nan_if_undefined
def krippendorff_alpha(
    ratings: ArrayLike, *, level: str = "nominal", weights: Weights = None
) -> float:
    """From the matrix of coincidences. A missing rating is None, and NaN gives NaN."""
    counts, values, w = _counts(ratings, weights)
    sizes, margins = counts.sum(axis=1), w @ counts
    # The diagonal is too large by each rating's pair with itself, but its distance is 0.
    coincidences = (counts.T * (w / (sizes - 1))) @ counts
    if level == "nominal":
        distance = 1 - np.eye(len(values))
    else:
        places = np.cumsum(margins) - margins / 2 if level == "ordinal" else values.astype(float)
        distance = (places[:, None] - places) ** 2
    n = total(margins)
    pairs = n * n - total(sizes * w * np.minimum(w, 1))
    by_chance = total(np.outer(margins, margins) * distance) / pairs
    return 1 - total(coincidences * distance) / n / by_chance


@nan_if_undefined
def fleiss_kappa(ratings: ArrayLike, *, weights: Weights = None) -> float:
    """(P - Pe) / (1 - Pe)."""
    counts, _, w = _counts(ratings, weights)
    raters = counts.sum(axis=1)
    agreement = mean((counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1)), w)
    by_chance = total((w @ counts / total(w * raters)) ** 2)
    return (agreement - by_chance) / (1 - by_chance)
