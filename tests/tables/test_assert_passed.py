"""`assert_passed` of a monitor and of drift."""

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm
from polars_metrics.testing import assert_passed

DAY = pl.col("day")
ROWS = pl.DataFrame(
    {"day": np.arange(2000) // 100, "y": np.random.default_rng(0).normal(size=2000)}
)


def watched(prediction):
    return pm.monitor(ROWS.with_columns(p=prediction), "y", "p", "mae", time="day", reference=15)


def test_a_monitor_passes_only_if_its_later_periods_were_tested_and_are_no_worse():
    healthy = watched(0.0)
    assert_passed(healthy.lazy())
    assert_passed(healthy.tail(1))
    with pytest.raises(AssertionError, match="nothing was tested"):
        assert_passed(healthy.head(15))
    with pytest.raises(AssertionError, match=r"(?s)1 of 5 checks.*worse"):
        assert_passed(watched(5.0 * (DAY == 19)))
    with pytest.raises(AssertionError, match=r"(?s)1 of 5 checks.*untested"):
        assert_passed(watched(pl.when(DAY != 15).then(0.0)))


def test_an_untested_period_of_the_reference_fails_nothing():
    table = watched(pl.when(~DAY.is_in([3, 14])).then(0.0))
    assert table.filter(status="untested")["period"].to_list() == [3, 14]
    assert_passed(table.reverse())


def test_drift_passes_only_if_every_row_was_tested_and_stood_still():
    assert_passed(pm.drift(ROWS, ROWS, "y"))
    for now in (ROWS + 1, ROWS.clear()):
        with pytest.raises(AssertionError, match="1 of 1 checks"):
            assert_passed(pm.drift(now, ROWS, "y"))


def test_a_key_named_status_does_not_make_a_gate():
    with pytest.raises(ValueError, match=r"pm\.gate, pm\.monitor or pm\.drift"):
        assert_passed(pm.evaluate(ROWS, "y", 0, "mae", by=pl.lit("pass").alias("status")))


def test_a_day_with_no_rows_just_after_the_reference_does_not_pass():
    rows = ROWS.filter(DAY != 15).with_columns(date=DAY.cast(pl.Date))
    with pytest.raises(AssertionError, match=r"(?s)1 of 5 checks.*untested"):
        assert_passed(pm.monitor(rows, "y", 0, "mae", time="date", every="1d", reference=15))
