"""Many labels in a row: a 2-D array holds indicators, and a list of lists or sets holds labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polars_metrics.reference._common import Array, Weights, counted, require


def is_multilabel(y_true: Any) -> bool:
    if isinstance(y_true, np.ndarray) and y_true.dtype != object:
        return y_true.ndim == 2
    return any(isinstance(row, list | tuple | set | np.ndarray) for row in y_true)


def indicators(
    y_true: Any, y_pred: Any, threshold: Any, labels: Sequence[Any] | None, weights: Weights
) -> tuple[list[Any], Array, Array, Array]:
    """The labels, a Boolean column for each in the truth and the prediction, and the weights."""
    if isinstance(y_true, np.ndarray) and y_true.ndim == 2:
        y, p, cut, w = counted(weights, y_true, y_pred, 1 if threshold is None else threshold)
        require(len(y))
        return list(labels or range(y.shape[1])), y == 1, p >= cut[:, None], w
    rows, w = counted(weights, np.arange(len(y_true)))
    require(len(rows))
    names = list(labels or sorted({x for side in (y_true, y_pred) for i in rows for x in side[i]}))
    y, p = (
        np.array([[x in side[i] for x in names] for i in rows], dtype=bool)
        for side in (y_true, y_pred)
    )
    return names, y, p, w
