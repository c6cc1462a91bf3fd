"""Failing a lazy query on bad data."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._core.estimate import passes


def checked(frame: pl.LazyFrame, messages: Sequence[str]) -> pl.LazyFrame:
    """The frame without these columns, which fail the query where one holds a message."""
    return frame.filter(passes(pl.coalesce(messages))).drop(messages) if messages else frame


def refuse(frame: pl.LazyFrame, is_bad: pl.Expr, message: str) -> pl.LazyFrame:
    return frame.filter(passes(pl.when(is_bad).then(pl.lit(message))))
