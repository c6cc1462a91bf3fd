"""Scales from history, in the same frame or joined on."""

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
