"""Scales from history, in the same frame or joined on."""

from datetime import date, datetime

import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same, value

import polars_metrics as pm

SERIES = {"rising": [1, 3, 5, 7, 9], "flat": [4, 4, 4, 5, 6], "short": [None, None, 2, 3, 4]}
BACKTEST = pl.LazyFrame(
    [
        {
            "id": name,
            "t": t,
            "y": y,
            "m_a": y - 1 if t > 2 else None,
            "m_b": y + 4 if t > 2 else None,
        }
        for name, values in SERIES.items()
        for t, y in enumerate(values)
    ]
).sort(pl.struct("id", "t").hash())
HISTORY = pl.col("t") <= 2


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(("metric", "naive"), [(pm.mase, pm.naive_mae), (pm.rmsse, pm.naive_mse)])
def test_history_in_the_same_frame_or_another(metric, naive, engine):
    models = cs.starts_with("m_")
    scales = BACKTEST.filter(HISTORY).group_by("id").agg(scale=naive("y", order_by="t"))
    in_frame = naive("y", order_by="t", where=HISTORY)
    for frame, scale in [
        (BACKTEST, in_frame),
        (BACKTEST, in_frame * 1),
        (BACKTEST.with_columns(scale=in_frame.over("id")), "scale"),
        (BACKTEST.remove(HISTORY).join(scales, on="id"), "scale"),
    ]:
        got = frame.group_by("id").agg(metric("y", models, scale=scale)).sort("id")
        want = [("flat", None, None), ("rising", 0.5, 2.0), ("short", None, None)]
        assert_same(got.collect(engine=engine).rows(), want)


def test_a_null_in_a_series_keeps_its_time_step():
    frame = pl.DataFrame({"t": [1, 2, 3, 4, None], "y": [1, None, 10, 12, 99]})
    assert value(frame, pm.naive_mae("y", order_by="t")) == 2
    assert value(frame, pm.naive_mae("y", order_by="t", season=2)) == 9
    assert value(frame, pm.naive_mae("y", order_by="t", season=10**12)) is None


def _scale(times, season, order_by="t", **options):
    frame = pl.LazyFrame({"t": times}).with_row_index("y").with_columns(g=0)
    scale = pm.naive_mae("y", order_by=order_by, season=season, **options)
    return frame.group_by("g").agg(scale).collect()["naive_mae"].item()


def test_text_that_does_not_sort_as_time_is_refused():
    days = ["30/01/2024", "31/01/2024", "01/02/2024"]
    with pytest.raises(pl.exceptions.InvalidOperationError, match="does not sort as time"):
        _scale(days, 1)
    assert _scale(days, 1, pl.col("t").str.to_date("%d/%m/%Y")) == 1
    assert _scale(["2024-01-31", "2024-02-01", "2024-02-02"], 1) == 1


DAYS = pl.date_range(date(2024, 1, 1), date(2024, 2, 29), eager=True)
GAPPED = DAYS.filter(date(2024, 1, 20) != DAYS)


def test_dates_with_gaps_are_refused_under_a_season():
    for times in (GAPPED, GAPPED.cast(pl.Datetime)):
        with pytest.raises(pl.exceptions.InvalidOperationError, match="`order_by` has gaps"):
            _scale(times, 7)
    assert _scale(GAPPED, 7, pl.col("t").dt.epoch()) == 7
    filled = pl.DataFrame({"t": GAPPED}).with_columns(y=pl.col("t").dt.ordinal_day())
    assert value(filled.upsample("t", every="1d"), pm.naive_mae("y", order_by="t", season=7)) == 7


def test_calendars_that_are_uneven_by_nature_are_no_gaps():
    months = pl.date_range(date(2019, 1, 1), date(2024, 1, 1), "1mo", eager=True)
    ends = datetime(2024, 3, 1), datetime(2024, 5, 1)
    local = pl.datetime_range(*ends, "1d", time_zone="Europe/Oslo", eager=True)
    weekdays = DAYS.filter(DAYS.dt.weekday() <= 5)
    for times, season in [(months, 12), (months, 2), (local, 7), (weekdays, 5), (GAPPED, 1)]:
        assert _scale(times, season) == season
    assert _scale(GAPPED, 7, where=pl.col("t") < date(2024, 1, 20)) == 7
    assert _scale(DAYS[:3], 7) is None


def test_leading_zeros():
    frame = pl.DataFrame({"t": range(5), "y": [0, 0, 4, 0, 2]})
    assert value(frame, pm.naive_mae("y", order_by="t")) == 2.5
    assert value(frame, pm.naive_mae("y", order_by="t", skip_leading_zeros=True)) == 3


def test_samples_in_every_form():
    frame = pl.DataFrame({"y": [2, 0], "a": [3, 1], "b": [1, 1]})
    for samples in (pl.struct("a", "b"), pl.concat_list("a", "b"), pl.concat_arr("a", "b")):
        assert value(frame, pm.crps("y", samples)) == 0.75
    ragged = pl.DataFrame({"y": [2, 0, 5, 5], "samples": [[3, 1], [1], [], None]})
    assert value(ragged, pm.crps("y", "samples")) == 0.75
