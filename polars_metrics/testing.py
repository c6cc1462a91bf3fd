"""Checks for a test suite or a pipeline."""

from collections.abc import Callable
from typing import Any

import polars as pl

from polars_metrics._core.columns import column
from polars_metrics._engine.frames import lazy, plain_errors
from polars_metrics._frames.dask import is_dask
from polars_metrics._tables.outputs import keys_of

__all__ = ["assert_passed"]

_MOST_SHOWN = 30


def assert_passed(table: Any) -> None:
    """Raise an AssertionError that prints the rows of a table that did not pass.

    Every row of a gate must have the status "pass". A monitor must have no "worse" row, and no
    "untested" one after its reference. In a table of drift, every row must have been tested and not
    have drifted. A table that is empty, or that holds only a monitor's reference, does not pass.

    Parameters
    ----------
    table
        The result of `pm.gate`, `pm.monitor` or `pm.drift`. A lazy one is collected.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "new": [1, 2, 4, 2] * 25, "old": [2, 1, 3, 3] * 25})
    >>> pm.testing.assert_passed(pm.gate(df, "y", "new", "old", "mae", margin=0.2))
    """
    __tracebackhide__ = True
    query = lazy("assert_passed", table.compute() if is_dask(table) else table, "table")
    names = set(query.collect_schema())
    checks = next((x for needs, x in _CHECKS.items() if names.issuperset(needs)), None)
    if checks is None:
        raise ValueError(
            "assert_passed: the table is not the result of pm.gate, pm.monitor or pm.drift, or it "
            "lacks some of its columns. To hold a model to a baseline or a target, use pm.gate."
        )
    with plain_errors():
        rows = query.collect()
    if rows.is_empty():
        raise AssertionError("The table is empty, so nothing passed. Check the frame's filters.")
    passed = checks(rows)
    if not passed.all():
        others, count = rows.filter(~passed), passed.count()
        with pl.Config(tbl_rows=_MOST_SHOWN, tbl_cols=-1, fmt_str_lengths=80, tbl_width_chars=-1):
            raise AssertionError(f"{len(others):,} of {count:,} checks did not pass.\n{others}")
    if passed.count() == 0:
        raise AssertionError("The table holds only the reference, so nothing was tested.")


def _of_monitor(rows: pl.DataFrame) -> pl.Series:
    """Null for the periods up to the end of the reference, which are no checks."""
    status, period = pl.col("status"), pl.col("period")
    series = [*map(column, keys_of(rows, "monitor")), "model", "metric"]
    # Only a period after the reference has an expected value.
    first_later = period.filter(pl.col("expected").is_not_null()).min().over(series)
    last_reference = period.filter(status == "reference").max().over(series)
    is_early = ((period < first_later) | (period <= last_reference)).fill_null(False)
    is_check = (status != "reference") & ~((status == "untested") & is_early)
    return rows.select(pl.when(is_check).then(status.is_in(["ok", "better"]))).to_series()


# Whether each row passed, by the columns that tell the tables apart.
_CHECKS: dict[tuple[str, ...], Callable[[pl.DataFrame], pl.Series]] = {
    ("status", "period", "expected", "model", "metric"): _of_monitor,
    ("status", "bound"): lambda rows: rows["status"].eq_missing("pass"),
    ("drifted", "column"): lambda rows: rows["drifted"].eq_missing(False),
}
