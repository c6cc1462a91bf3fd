"""DeLong's test, from all pairs of a positive and a negative row."""

import math

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import Array, positives


def delong(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    baseline: ArrayLike | None = None,
    *,
    pos_label: object = None,
) -> tuple[float, float]:
    """An AUC, or its difference from a baseline's, and the standard error of that."""
    positive = positives(np.asarray(y_true), pos_label)
    wins = _wins(positive, y_pred) - (0 if baseline is None else _wins(positive, baseline))
    m, n = wins.shape
    if min(m, n) < 2:
        return (float(wins.mean()) if wins.size else math.nan), math.nan
    variance = wins.mean(axis=1).var(ddof=1) / m + wins.mean(axis=0).var(ddof=1) / n
    return float(wins.mean()), math.sqrt(variance)


def _wins(positive: Array, scores: ArrayLike) -> Array:
    """For each positive (rows) and negative (columns): 1 if it is ahead, and 1/2 for a tie."""
    score = np.asarray(scores, dtype=float)
    ahead, behind = score[positive][:, None], score[~positive][None, :]
    return np.asarray((ahead > behind) + (ahead == behind) / 2)
