"""What the twins share: arrays of the counted rows, and NaN for an undefined result."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

P = ParamSpec("P")
T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Table: TypeAlias = list[dict[str, Any]]
Weights: TypeAlias = ArrayLike | None


class Undefined(ArithmeticError):
    """Raised for NaN in the input. Like a division by zero, it ends the twin."""


def _or_else(fallback: Any, twin: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(twin)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            with np.errstate(all="ignore"):
                return twin(*args, **kwargs)
        except ArithmeticError:
            return fallback

    return guarded


def nan_if_undefined(twin: Callable[P, float]) -> Callable[P, float]:
    return _or_else(math.nan, twin)


def none_if_undefined(twin: Callable[P, T]) -> Callable[P, T | None]:
    return _or_else(None, twin)


def counted(weights: Weights, *inputs: ArrayLike) -> list[Array]:
    """The inputs and then the weights, without the rows of weight 0. A number fills its rows."""
    n = len(np.asarray(inputs[0]))
    w = np.broadcast_to(np.asarray(1.0 if weights is None else weights, dtype=float), n)
    arrays = [np.full(n, x) if np.ndim(x) == 0 else np.asarray(x) for x in inputs]
    arrays = [array[w != 0] for array in (*arrays, w)]
    if any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays):
        raise Undefined
    return arrays


def numbers(weights: Weights, *inputs: ArrayLike) -> list[Array]:
    arrays = counted(weights, *(np.asarray(x, dtype=float) for x in inputs))
    require(len(arrays[0]) > 0)
    return arrays


def require(defined: object) -> None:
    if not defined:
        raise Undefined


def total(values: Array) -> float:
    """A Python float, so that dividing by zero raises."""
    return float(np.sum(values))


def mean(values: Array, w: Array) -> float:
    return total(w * values) / total(w)


def positives(y: Array, pos_label: object) -> Array:
    return np.asarray(y == (1 if pos_label is None else pos_label))


def one_hot(y: Array, scores: Array, labels: Sequence[Any] | None) -> Array:
    """Which column of class scores is each row's true class."""
    return np.asarray(y if y.ndim == 2 else y[:, None] == classes_of(y, scores, labels), dtype=bool)


def classes_of(y: Array, scores: Array, labels: Sequence[Any] | None) -> Array:
    """Without `labels`, the sorted classes of the truth, or else 0, 1, 2 and so on."""
    seen = np.unique([label for label in y if label is not None])
    default = seen if len(seen) == scores.shape[1] else np.arange(scores.shape[1])
    return default if labels is None else np.asarray(labels)


def of_positive(
    y: Array, p: Array, pos_label: object, labels: Sequence[Any] | None = None
) -> Array:
    """The positive class's column of class scores, or a single score as it is."""
    return p if p.ndim == 1 else p[:, positives(classes_of(y, p, labels), pos_label).argmax()]


def scaled_numbers(weights: Weights, scale: ArrayLike | None, *inputs: ArrayLike) -> list[Array]:
    """The inputs, the scales and the weights. With no scale, each is 1."""
    *found, scales, w = numbers(weights, *inputs, 1.0 if scale is None else scale)
    require(np.all(scales != 0))
    return [*found, scales, w]
