"""Each input has one source, keeps its dtype, and is read under a name of ours."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import polars_metrics as pm

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame({"k": [0, 1] * 30, **{x: RNG.normal(size=60) for x in "yab"}})
OURS = ["key0", "input0", "input1", "source0", "model_id", "rival_id", "common", "sum0", "v0", "_"]


@pytest.mark.parametrize("name", OURS)
def test_a_column_that_is_read_may_have_one_of_our_names(name):
    def board(frame, column):
        models = {"centred": pl.col(column) - pl.col(column).mean(), "plain": column, "b": "b"}
        return pm.leaderboard(frame, "y", models, "mae", by="k")

    table = board(ROWS.rename({"a": name}), name)
    assert_frame_equal(table, board(ROWS, "a"))
    y, a = ROWS.filter(k=1).select("y", "a")
    centred = table.filter(k=1, model="centred")["value"].item()
    assert centred == pytest.approx((y - a + a.mean()).abs().mean())


def test_a_partial_keeps_its_own_inputs():
    frame = pl.DataFrame({"y": [1.0, 2], "other": 5.0, "p": 3.0, "low": 0.0, "high": 9.0})
    metrics = [partial(pm.coverage, lower="low", upper="high"), partial(pm.mae, y_true="other")]
    for model in ("p", pm.Model("p")):
        assert pm.evaluate(frame, "y", model, metrics)["value"].to_list() == [1, 2]


def test_a_leader_keeps_its_dtype():
    frame = pl.DataFrame({"y": [1, 0] * 20, "a": [0.7, 0.1] * 20, "b": 0.1}).cast({"a": pl.Float32})
    table = pm.leaderboard(frame, "y", ["a", "b"], "accuracy", threshold=0.7)
    assert table["value", "could_be_best"].rows() == [(1, True), (0.5, False)]
    grades = pl.DataFrame({"y": ["lo", "hi"] * 20, "a": ["lo", "hi"] * 20, "b": "lo"})
    grades = grades.cast({"a": pl.Enum(["lo", "hi"]), "b": pl.Enum(["lo"])})
    assert_frame_equal(pm.leaderboard(grades, "y", ["a", "b"], "accuracy"), table)


def test_a_reports_reference_keeps_its_dtype():
    now = pl.DataFrame({"y": [1, 0] * 50, "p": [0.7, 0.1] * 50})
    before = now.cast({"p": pl.Float32})
    tables = pm.report(now, "y", "p", "accuracy", reference=before, threshold=0.7).tables
    assert tables["changes"]["value", "reference"].rows() == [(1, 1)]


def test_only_the_columns_that_are_read_are_converted():
    table = pd.DataFrame([[1.0, 3.0, 2**70, 1, 1]], columns=["y", "p", "id", "x", "x"])
    odd = pa.table(
        {"y": [1.0], "p": [3.0], "span": pa.array([(1, 2, 3)], pa.month_day_nano_interval())}
    )
    for frame in (table, odd):
        assert pm.evaluate(frame, "y", pl.col("p") + 0, "mae")["value"].item() == 2


def test_constants_alone_count_every_row():
    for frame in (ROWS, ROWS.to_pandas()):
        assert pm.evaluate(frame, 1, 3, "mae")["value", "n"].rows() == [(2, 60)]
