"""Running a tidy table on the user's frame, whichever kind it is."""

from collections.abc import Callable
from typing import TypeVar

import polars as pl

from polars_metrics._tables.frames import lazy, like
from polars_metrics._tables.label_checks import check_labels
from polars_metrics._tables.source import Source

T = TypeVar("T")


def score(
    caller: str, frame: T, source: Source, table: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> T:
    """`table` of the prepared frame: collected, with its labels checked, if the frame is eager."""
    prepared = source.prepare(lazy(caller, frame))
    if not isinstance(frame, pl.DataFrame):
        return like(frame, table(prepared))
    if source.is_costly:
        prepared = prepared.collect().lazy()
    result = like(frame, table(prepared))
    check_labels(caller, source.in_segments(prepared, list(source.keys.values())), source.entries)
    return result
