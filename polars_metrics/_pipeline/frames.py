"""The frame that a table is given, and the frame, error or warning that it gives back."""

import contextlib
import inspect
import re
import warnings
from collections.abc import Iterator
from itertools import takewhile
from typing import TypeVar, cast

import polars as pl

from polars_metrics._pipeline.foreign import as_polars, is_a

T = TypeVar("T")
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

# How Polars quotes the message in the failed cast that stands for bad data.
_QUOTED = re.compile(r'conversion from `str` to `f64` failed[^\n]*?: \["([^\n]*?: [^\n]*?\.)"[,\]]')


class MetricsWarning(UserWarning):
    """The class of every warning from this library, such as that a segment could not be tested.

    Examples
    --------
    >>> import warnings
    >>> df = pl.DataFrame({"y": [1]})
    >>> with warnings.catch_warnings(action="error", category=pm.MetricsWarning):
    ...     pm.evaluate(df, "y", 0, "mae", cluster="usr")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    polars_metrics...MetricsWarning: evaluate: `cluster` names 'usr', which is no column...
    """


def lazy(caller: str, frame: object, argument: str = "frame") -> pl.LazyFrame:
    frame = as_polars(frame)
    if is_a(frame, "dask.dataframe", "DataFrame"):
        raise TypeError(
            f"{caller}: `{argument}` cannot be a Dask DataFrame, which only the `frame` of "
            "evaluate, compare, compare_groups, gate, sample_size, monitor and drift can. Read its "
            "files with pl.scan_parquet."
        )
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise TypeError(
            f"{caller}: `{argument}` must be a Polars DataFrame or LazyFrame, a pandas DataFrame "
            f"or a PyArrow Table, not {type(frame).__name__}."
        )
    return frame.lazy()


def like(frame: T, result: pl.LazyFrame) -> T:
    """The result, collected if the frame was eager."""
    if not isinstance(frame, pl.DataFrame):
        return cast(T, result)
    with plain_errors():
        return cast(T, result.collect())


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Raise bad data as its sentence alone, without the cast and the query around it."""
    try:
        yield
    except pl.exceptions.InvalidOperationError as error:
        if (quoted := _QUOTED.search(str(error))) is None:
            raise
        raise pl.exceptions.InvalidOperationError(quoted[1]) from None


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in this package the cause is found."""
    callers = (frame.frame.f_globals.get("__name__", "") for frame in inspect.stack(0))
    own = takewhile(lambda module: module.startswith("polars_metrics."), callers)
    warnings.warn(message, MetricsWarning, stacklevel=len(list(own)) + 1)
