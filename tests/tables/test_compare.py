"""`compare`."""

import math
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same, by_group, make_frame
from polars.testing import assert_frame_equal
from statsmodels.stats.multitest import multipletests

import polars_metrics as pm

FRAME = make_frame(5, n=200, holes=0.05).with_columns(
    m_a="real_hat", m_b="other_hat", os=pl.Series(["web", None, "ios", "ios"] * 50)
)


def _rivals():
    rng = np.random.default_rng(0)
    spread = np.repeat([0.3, 1.0, 3.0, 1.0], [200, 200, 200, 1])
    y = rng.normal(0, 5, 601)
    return pl.DataFrame(
        {
            "g": np.repeat(list("abcd"), [200, 200, 200, 1]),
            "y": y,
            "m_new": y + rng.normal(0, spread),
            "m_old": y + rng.normal(0, 1, 601),
        }
    )


def test_verdicts_follow_each_metrics_direction():
    table = pm.compare(_rivals(), "y", cs.starts_with("m_"), "m_old", ["mae", "r2"], by="g")
    assert table.columns == [
        *("g", "model", "metric", "value", "baseline", "difference", "lower", "upper"),
        *("p_value", "p_adjusted", "verdict", "n", "reason"),
    ]
    assert (
        table["verdict"].to_list()
        == np.repeat(["better", "unclear", "worse", "untested"], 2).tolist()
    )
    want = by_group(_rivals(), pm.difference("y", "m_new", "m_old", "r2"))
    fields = pl.struct(value="difference", lower="lower", upper="upper", p_value="p_value")
    assert_same(dict(table.filter(metric="r2").select("g", fields).iter_rows()), want)
    assert_same(table["difference"].to_list(), (table["value"] - table["baseline"]).to_list())


def test_holm_is_over_the_rows_that_have_a_p_value():
    frame = FRAME.with_columns(m_c=pl.when(pl.col("g") == 0).then(math.nan).otherwise("m_b"))
    compare = partial(
        pm.compare, frame, "real", ["m_b", "m_c"], "m_a", ["mae", "mse"], by="g", max_missing=1
    )
    tested = compare().filter(pl.col("p_value").is_not_nan())
    assert_same(
        tested["p_adjusted"].to_list(), list(multipletests(tested["p_value"], method="holm")[1])
    )
    assert set(compare().filter(pl.col("p_value").is_nan())["verdict"]) == {"untested"}
    plain = compare(adjust=None)
    assert plain["p_adjusted"].equals(plain["p_value"])


def test_best_at_zero_compares_absolute_values():
    frame = _rivals().with_columns(m_new=pl.col("m_old") + 3, m_old=pl.col("m_old") - 1)
    row = pm.compare(frame, "y", "m_new", "m_old", "mean_error").row(0, named=True)
    assert row["value"] < 0 < row["baseline"]
    assert_same(row["difference"], -row["value"] - row["baseline"])
    assert row["lower"] < row["difference"] < row["upper"]
    assert row["verdict"] == "worse"


def test_a_direction_is_needed_where_the_catalogue_has_none():
    def closeness(y_true, y_pred, *, weights):
        return -(y_true - y_pred).abs().mean()

    rows = _rivals().filter(g="a")
    compare = partial(pm.compare, rows, "y", "m_new", "m_old", ["mae", closeness], n_resamples=50)
    with pytest.raises(ValueError, match="`closeness` has no direction"):
        compare()
    assert compare(better="higher")["verdict"].to_list() == ["better", "better"]
    flipped = compare(better={"mae": "higher", "closeness": "lower"})
    assert flipped["verdict"].to_list() == ["worse", "worse"]


def test_the_verdict_is_read_from_the_adjusted_p_value():
    noise = np.tile([1.0, -1.0], 200)
    frame = pl.DataFrame({"g": np.arange(400) // 40, "y": 0, "old": 5.0, "new": 5 + noise})
    frame = frame.with_columns(pl.col("new") - 0.38 * (pl.col("g") == 0) - 0.9 * (pl.col("g") == 1))
    compare = partial(pm.compare, frame, "y", "new", "old", "mae", by="g")
    first = compare().row(0, named=True)
    assert first["p_value"] < 0.05 < first["p_adjusted"]
    assert compare()["verdict"][:2].to_list() == ["unclear", "better"]
    assert compare(adjust=None)["verdict"][0] == "better"
    assert compare(adjust=None, level=0.99)["verdict"][0] == "unclear"


def test_holm_counts_the_total_row():
    compare = partial(pm.compare, _rivals(), "y", "m_new", "m_old", "mae")
    table = compare(by="g", total=True)
    assert table["is_total"].to_list() == [False] * 4 + [True]
    assert_frame_equal(table[-1].drop("g", "is_total", "p_adjusted"), compare().drop("p_adjusted"))
    tested = table.drop_nulls("p_value")
    assert_same(
        tested["p_adjusted"].to_list(), list(multipletests(tested["p_value"], method="holm")[1])
    )


def test_a_null_segment_of_long_rows_keeps_its_baseline():
    wide = pl.DataFrame({"g": ["a", None, None], "u": [1, 2, 3], "new": 1, "old": [2, 4, 6]})
    long = wide.unpivot(["new", "old"], index=["g", "u"]).lazy()
    table = pm.compare(long, 0, "value", "old", "mae", by="g", per="u", model_column="variable")
    assert table.collect()["g", "baseline", "n"].rows() == [("a", 2, 1), (None, 5, 2)]
