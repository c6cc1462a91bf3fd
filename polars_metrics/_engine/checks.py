"""Failing a lazy query on bad data, with one plain sentence.

Polars has no native way to, so the few rows that hold a query's findings pass through a function.
"""

from collections.abc import Callable
from typing import TypeAlias

import polars as pl

# From the rows that are suspect to what is wrong, if anything.
Judge: TypeAlias = Callable[[pl.DataFrame], str | None]
MESSAGE = "message of a failed check"


def refuse(frame: pl.LazyFrame, is_bad: pl.Expr, message: str) -> pl.LazyFrame:
    return failing(frame, pl.when(is_bad).then(pl.lit(message)))


def failing(frame: pl.LazyFrame, message: pl.Expr, judge: Judge | None = None) -> pl.LazyFrame:
    """The same frame, which raises when it is collected if some row has a message.

    A filter on its columns may still reach the scan. `judge` may reword the rows' MESSAGE.
    """

    def guard(rows: pl.DataFrame) -> pl.DataFrame:
        if rows[MESSAGE].count():
            failed = rows.drop_nulls(MESSAGE).sort(MESSAGE)
            raise_if(failed[MESSAGE][0] if judge is None else judge(failed))
        return rows

    flagged = frame.with_columns(message.alias(MESSAGE))
    # A judge sees all the rows at once, so that it always picks the same one to report.
    guarded = flagged.map_batches(guard, streamable=judge is None, predicate_pushdown=True)
    return guarded.drop(MESSAGE)


def checked_whole(frame: pl.LazyFrame, judge: Judge) -> pl.LazyFrame:
    """The same frame, which `judge` sees whole, whatever is asked of it later."""

    def guard(rows: pl.DataFrame) -> pl.DataFrame:
        raise_if(judge(rows))
        return rows

    return frame.map_batches(guard)


def raise_if(problem: str | None) -> None:
    if problem is not None:
        raise pl.exceptions.InvalidOperationError(problem)
