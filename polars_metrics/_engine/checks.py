"""Failing a lazy query on bad data, with one plain sentence."""

from collections.abc import Sequence

import polars as pl

_MESSAGE = "message of a failed check"


def checked(frame: pl.LazyFrame, messages: Sequence[str]) -> pl.LazyFrame:
    return failing(frame, pl.coalesce(messages)).drop(messages) if messages else frame


def refuse(frame: pl.LazyFrame, is_bad: pl.Expr, message: str) -> pl.LazyFrame:
    return failing(frame, pl.when(is_bad).then(pl.lit(message)))


def failing(frame: pl.LazyFrame, message: pl.Expr) -> pl.LazyFrame:
    """The same frame, which raises when it is collected if some row has a message."""
    flagged = frame.with_columns(message.alias(_MESSAGE))
    return flagged.map_batches(_raise_any, streamable=True, predicate_pushdown=True).drop(_MESSAGE)


def _raise_any(rows: pl.DataFrame) -> pl.DataFrame:
    if (message := rows[_MESSAGE].min()) is not None:
        raise pl.exceptions.InvalidOperationError(message)
    return rows
