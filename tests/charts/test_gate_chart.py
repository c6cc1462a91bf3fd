"""The chart of a gate puts the margin on the side that is worse."""

import numpy as np
import polars as pl
import pytest
import vl_convert

import polars_metrics as pm

NOISE = np.random.default_rng(0).normal(size=(2, 400))
ROWS = pl.DataFrame(
    {"g": np.arange(400) % 2, "y": 3 * NOISE[0], "old": 3 * NOISE[0] + NOISE[1]}
).with_columns(new=pl.col("old") + 0.1, dead=pl.when(pl.col("g") == 0).then("old"))


def marks(chart):
    return pl.DataFrame(max(chart.to_dict()["datasets"].values(), key=len))


@pytest.mark.parametrize("relative", [False, True])
def test_each_line_ends_at_its_bound_and_faces_its_margin(relative):
    options = {"margin": 0.05, "relative": relative, "by": "g", "total": True}
    table = pm.gate(ROWS, "y", "new", "old", ["mae", "r2"], **options)
    shown = marks(pm.plot.gate(table.lazy()))
    assert shown["limit"].to_list() == (table["margin"] * np.array([1, -1] * 3)).to_list()
    assert shown["upper"][::2].to_list() == table["bound"][::2].to_list()
    assert shown["lower"][1::2].to_list() == table["bound"][1::2].to_list()


def test_an_untested_row_shows_its_reason_and_no_dot():
    table = pm.gate(ROWS, "y", ["new", "dead"], None, "mae", target=1, by="g", total=True)
    chart = pm.plot.gate(table, baseline="target")
    svg = vl_convert.vegalite_to_svg(chart.to_dict())
    reason = "the model leaves 200 of 400 rows unscored, past max_missing"
    for text in (reason, "(total), dead", "minus target"):
        assert f"{text}</text>" in svg
    assert marks(chart)["difference"].is_null().to_list() == [False] * 3 + [True, False, True]


def test_a_line_that_is_cut_short_still_crosses_the_margin():
    table = pm.gate(ROWS, "y", "new", "old", "mae", margin=5, by="g", total=True)
    table = table.with_columns(bound=pl.when(pl.col("g") == 0).then(1e3).otherwise("bound"))
    assert 5 < marks(pm.plot.gate(table))["to"][0] < 10


def test_another_table_is_refused():
    with pytest.raises(ValueError, match=r"result of pm\.gate"):
        pm.plot.gate(pm.evaluate(ROWS, "y", "new", "mae"))
