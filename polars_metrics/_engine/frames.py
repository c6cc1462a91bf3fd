"""The frame that a table is given, and the frame, error or warning that it gives back."""

import contextlib
import inspect
import re
import warnings
from collections.abc import Iterator
from itertools import takewhile
from typing import TypeVar, cast

import polars as pl

from polars_metrics._engine.mentions import mentioned, only_in_formulas, selected
from polars_metrics._engine.stored.layout import holds_sums
from polars_metrics._frames.dask import dask_schema, is_dask
from polars_metrics._frames.foreign import ForeignFrame, is_foreign

T = TypeVar("T")
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_READERS_OF_SUMS = (
    *("evaluate", "compare", "gate", "sample_size"),
    *("compare_groups", "monitor", "explain_change", "summarize"),
)
# How Polars quotes the message in the failed cast that stands for bad data.
_QUOTED = re.compile(r'conversion from `str` to `f64` failed[^\n]*?: \["([^\n]*?: [^\n]*?\.)"[,\]]')
_NAMED = re.compile(r"conversion from `str` to `f64` failed in column '([^\n]*?: [^\n]*?\.)' for ")


class MetricsWarning(UserWarning):
    """The class of every warning from this library, such as of an option that goes unused.

    Examples
    --------
    >>> import warnings
    >>> df = pl.DataFrame({"y": [1]})
    >>> with warnings.catch_warnings(action="error", category=pm.MetricsWarning):
    ...     pm.evaluate(df, "y", 0, "mae", cluster="usr")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    polars_metrics...MetricsWarning: evaluate: `cluster` names 'usr', which is no column...
    """


def converted(
    caller: str, frame: T, *reads: object, argument: str = "frame"
) -> tuple[T, pl.Schema]:
    """A frame, and the schema to resolve `reads` against: a call's arguments, nested in any way.

    A pandas or PyArrow frame becomes a Polars DataFrame of only the columns that they name or
    select. Its schema still lists all, for the sake of messages and of selectors by position.
    """
    frame, schema = _converted(caller, frame, reads, argument)
    if holds_sums(schema) and caller not in _READERS_OF_SUMS:
        raise TypeError(
            f"{caller}: `{argument}` holds stored sums, but this needs the rows. Sums can be "
            f"read by {', '.join(_READERS_OF_SUMS)}."
        )
    return frame, schema


def _converted(caller: str, frame: T, reads: object, argument: str) -> tuple[T, pl.Schema]:
    if is_dask(frame):
        return frame, dask_schema(frame, mentioned(reads))
    if not is_foreign(frame):
        return frame, lazy(caller, frame, argument).collect_schema()
    foreign, wanted = ForeignFrame(caller, frame), mentioned(reads)
    if wanted is None:
        schema = foreign.schema()
        wanted = selected(schema, reads)
    else:
        schema = pl.Schema(dict.fromkeys(foreign.names, pl.Null()), check_dtypes=False)
    wanted = set(foreign.names) if holds_sums(schema) else wanted
    rows = foreign.select([x for x in foreign.names if x in wanted], only_in_formulas(reads))
    schema.update(rows.schema)
    return cast(T, rows), schema


def lazy(caller: str, frame: object, argument: str = "frame") -> pl.LazyFrame:
    if is_foreign(frame):
        foreign = ForeignFrame(caller, frame)
        return foreign.select(foreign.names, or_objects=foreign.names).lazy()
    if is_dask(frame):
        raise TypeError(
            f"{caller}: `{argument}` cannot be a Dask DataFrame, which only the `frame` of "
            "evaluate, compare, compare_groups, gate, sample_size, monitor, drift and summarize "
            "can. Read its files with pl.scan_parquet."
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
        if (quoted := _NAMED.search(str(error)) or _QUOTED.search(str(error))) is None:
            raise
        raise pl.exceptions.InvalidOperationError(quoted[1]) from None


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in this package the cause is found."""
    callers = (frame.frame.f_globals.get("__name__", "") for frame in inspect.stack(0))
    own = takewhile(lambda module: module.startswith("polars_metrics."), callers)
    warnings.warn(message, MetricsWarning, stacklevel=len(list(own)) + 1)
