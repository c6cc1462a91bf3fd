"""The columns of stored sums, and the number that shows whether a row has been changed."""

import zlib
from collections.abc import Container

import polars as pl

LATEST_FORMAT = 1
FORMAT, CALL, ROWS, SUMS, CHECK = "pm_format", "pm_call", "pm_rows", "pm_sums", "pm_check"
NEEDED = (FORMAT, CALL, ROWS, SUMS, CHECK)
# These two are for people, who may filter by them. No table reads them.
MODEL_NAME, METRIC_NAME = "pm_model", "pm_metric"
COLUMNS = (FORMAT, MODEL_NAME, METRIC_NAME, CALL, ROWS, SUMS, CHECK)

_PRIME = 2**31 - 1


def holds_sums(columns: Container[str]) -> bool:
    return any(name in columns for name in NEEDED)


def seed_of(call: str) -> int:
    return zlib.crc32(call.encode())


def check_number(seed: pl.Expr) -> pl.Expr:
    """From the `seed_of` a row's call, its count of rows, and the bits and places of its sums."""
    number = pl.element()
    # A file may lose the sign of a zero, and pandas the difference between NaN and null.
    plain = pl.when(number.is_nan() | number.is_null()).then(-1.5).when(number == 0).then(0.0)
    bits = plain.otherwise(number).reinterpret(dtype=pl.UInt64) % _PRIME
    placed = (bits.cast(pl.Int64) + 1) * pl.int_range(1, pl.len() + 1) % _PRIME
    return (seed + pl.col(ROWS) + pl.col(SUMS).list.eval(placed).list.sum()) % _PRIME
