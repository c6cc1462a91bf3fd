"""Checks for a test suite or a pipeline."""

from typing import Any

import polars as pl

from polars_metrics._engine.frames import lazy, plain_errors
from polars_metrics._frames.dask import is_dask

__all__ = ["assert_passed"]

_MOST_SHOWN = 30


def assert_passed(table: Any) -> None:
    """Raise an AssertionError that prints the rows of a gate that did not pass.

    An unclear or untested row does not pass, and nor does an empty table.

    Parameters
    ----------
    table
        The result of `pm.gate`. A lazy one is collected.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "new": [1, 2, 4, 2] * 25, "old": [2, 1, 3, 3] * 25})
    >>> pm.testing.assert_passed(pm.gate(df, "y", "new", "old", "mae", margin=0.2))
    """
    __tracebackhide__ = True
    query = lazy("assert_passed", table.compute() if is_dask(table) else table, "table")
    if "status" not in query.collect_schema():
        raise ValueError("assert_passed: the table has no `status`. Pass the result of pm.gate.")
    with plain_errors():
        rows = query.collect()
    if rows.is_empty():
        raise AssertionError("The gate is empty, so nothing passed. Check the frame's filters.")
    others = rows.filter(pl.col("status").ne_missing("pass"))
    if not others.is_empty():
        with pl.Config(tbl_rows=_MOST_SHOWN, tbl_cols=-1, fmt_str_lengths=80, tbl_width_chars=-1):
            raise AssertionError(f"{len(others):,} of {len(rows):,} checks did not pass.\n{others}")
