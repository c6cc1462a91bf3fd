"""Gaps between groups in how a classifier treats them."""

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Weights,
    counted,
    mean,
    nan_if_undefined,
    positives,
    require,
)


@nan_if_undefined
def demographic_parity_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    group: ArrayLike,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """The highest selection rate of a group, less the lowest."""
    [rates] = _rates(y_true, y_pred, group, pos_label, threshold, weights, [None])
    return max(rates) - min(rates)


@nan_if_undefined
def demographic_parity_ratio(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    group: ArrayLike,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """The lowest selection rate of a group, over the highest."""
    [rates] = _rates(y_true, y_pred, group, pos_label, threshold, weights, [None])
    return min(rates) / max(rates)


@nan_if_undefined
def equalized_odds_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    group: ArrayLike,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """The larger of the groups' gaps in true and in false positive rate."""
    tpr, fpr = _rates(y_true, y_pred, group, pos_label, threshold, weights, [True, False])
    return max(max(tpr) - min(tpr), max(fpr) - min(fpr))


@nan_if_undefined
def equalized_odds_ratio(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    group: ArrayLike,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """The smaller of the groups' ratios of true and of false positive rates."""
    tpr, fpr = _rates(y_true, y_pred, group, pos_label, threshold, weights, [True, False])
    return min(min(tpr) / max(tpr), min(fpr) / max(fpr) if max(fpr) else 1)


def _rates(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    group: ArrayLike,
    pos_label: object,
    threshold: ArrayLike | None,
    weights: Weights,
    among: list[bool | None],
) -> list[list[float]]:
    """Each group's share of flagged rows among its positives, its negatives, or (None) all."""
    y, p, groups, cut, w = counted(
        weights, y_true, y_pred, group, 0 if threshold is None else threshold
    )
    if groups.dtype.kind == "f" and (groups != np.floor(groups)).any():
        raise ValueError("`group` holds a value that is not a whole number. Put it in bands.")
    require(len(np.unique(groups)) > 1)
    actual = positives(y, pos_label)
    flagged = positives(p, pos_label) if threshold is None else p >= cut
    return [
        [mean(flagged, w * (groups == g) * (x is None or actual == x)) for g in np.unique(groups)]
        for x in among
    ]
