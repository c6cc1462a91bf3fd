"""Planted causes are found and listed once, and noise gives nothing."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same, value
from polars.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.multitest import multipletests

import polars_metrics as pm

BY = ["os", "plan", "city"]
IOS, FREE = pl.col("os").eq_missing("ios"), pl.col("plan") == "free"


def planted(factor, seed=0, n=6000):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "os": pl.Series(["ios", "web", "android", None]).gather(rng.integers(0, 4, n)),
            "plan": rng.choice(["free", "pro", "team"], n),
            "city": rng.integers(0, 12, n),
            "y": rng.normal(0, 3, n),
            "noise": rng.normal(size=n),
            "w": rng.integers(1, 4, n),
        }
    )
    return frame.with_columns(p=pl.col("y") + pl.col("noise") * factor, label=pl.col("y") > 0)


def times(factor, where):
    return pl.when(where).then(factor).otherwise(1.0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("factor", "want"),
    [
        (1, []),
        (times(2, IOS), ["os=ios"]),
        (times(2, IOS & FREE), ["os=ios & plan=free"]),
        (times(30, IOS & FREE), ["os=ios & plan=free"]),
        (times(2, pl.col("os").is_null()), ["os=null"]),
        (times(2, IOS) * times(3, IOS & FREE), ["os=ios & plan=free", "os=ios"]),
        (times(3, IOS) * times(1.5, IOS & FREE), ["os=ios & plan=free", "os=ios"]),
        (pl.max_horizontal(times(2, IOS), times(3, pl.col("city") == 4)), ["city=4", "os=ios"]),
    ],
)
def test_one_row_for_each_cause(factor, want, seed):
    found = pm.worst_segments(planted(factor, seed), "y", "p", "mae", by=BY)
    assert found["segment"].to_list() == want


@pytest.mark.parametrize(
    ("truth", "metric", "options"),
    [
        ("y", "r2", {}),
        ("y", "rmse", {"weights": "w", "weight_kind": "sampling"}),
        ("y", "mae", {"weights": "w", "weight_kind": "frequency"}),
        ("y", "mae", {"cluster": pl.int_range(pl.len()) // 3}),
        ("y", "median_absolute_error", {"n_resamples": 30}),
        ("label", "roc_auc", {}),
        ("label", partial(pm.f1, threshold=0), {}),
        ("label", partial(pm.recall, threshold=0), {}),
    ],
)
def test_every_method(truth, metric, options):
    frame = planted(times(6, IOS & FREE))
    [row] = pm.worst_segments(frame, truth, "p", metric, by=BY, **options).to_dicts()
    score = partial(
        pm.evaluate, y_true=truth, y_pred="p", metrics=metric, weights=options.get("weights")
    )
    assert row["segment"] == "os=ios & plan=free"
    assert row["n"] == len(frame.filter(IOS & FREE))
    assert_same(row["value"], score(frame.filter(IOS & FREE))["value"][0])
    assert_same(row["rest"], score(frame.remove(IOS & FREE))["value"][0])


def test_the_p_value_is_holm_over_the_larger_standard_error():
    frame = planted(times(1.25, pl.col("city") == 4)).with_columns(loss=pm.absolute_error("y", "p"))
    p_values = []
    for city in range(12):
        own, rest = (part["loss"] for part in (frame.filter(city=city), frame.remove(city=city)))
        t = min((stats.ttest_ind(own, rest, equal_var=e).statistic for e in (True, False)), key=abs)
        p_values.append(stats.t.sf(t, len(own) - 1))
    [row] = pm.worst_segments(frame, "y", "p", "mae", by="city").to_dicts()
    assert_same(row["p_adjusted"], multipletests(p_values, method="holm")[1][4], rel=1e-6)


def test_two_names_for_the_same_rows_give_one():
    frame = planted(times(2, IOS)).with_columns(vendor=pl.col("os").replace("ios", "apple"))
    found = pm.worst_segments(frame, "y", "p", "mae", by=["os", "vendor", "plan"])
    assert found["segment"].to_list() == ["os=ios"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        (IOS, "true"),
        (pl.col("os").cast(pl.Categorical), "ios"),
        (pl.col("os").cast(pl.Enum(["web", "ios", "android"])), "ios"),
        (times(math.nan, IOS), "nan"),
        (pl.when(IOS).then(pl.date(2024, 5, 1)), "2024-05-01"),
    ],
)
def test_keys_of_any_dtype(key, text):
    found = pm.worst_segments(planted(times(2, IOS)), "y", "p", "mae", by=key.alias("segment"))
    assert found["segment"].to_list() == [f"segment={text}"]


def test_top_min_rows_depth_and_row_order():
    frame = planted(1 + (pl.col("city") - 8).clip(0) * 2)
    search = partial(pm.worst_segments, y_true="y", y_pred="p", metric="mae", by=BY, depth=1)
    assert search(frame)["segment"].to_list() == ["city=11", "city=10", "city=9"]
    assert_frame_equal(search(frame.reverse(), top=2), search(frame).head(2))
    assert search(frame, min_rows=700).is_empty()


def test_a_bias_in_either_direction():
    frame = planted(1).with_columns(pl.col("p") + times(3, IOS) - 1)
    found = pm.worst_segments(frame, "y", "p", "mean_error", by=BY)
    assert found["segment"].to_list() == ["os=ios"]
    assert_same(found["value"][0], value(frame.filter(IOS), pm.mean_error("y", "p")))


def test_what_cannot_be_searched_is_refused():
    wide = pl.LazyFrame({"y": [1.0], **{f"k{i}": [0] for i in range(40)}})
    with pytest.raises(ValueError, match="limit of 5,000"):
        pm.worst_segments(wide, "y", 0, "mae", by=pl.exclude("y"), depth=4)
    with pytest.raises(ValueError, match="grows with the size"):
        pm.worst_segments(wide, "y", 0, "false_negatives", by="k0")
    with pytest.raises(ValueError, match=r"fill_nan\(None\)"):
        pm.worst_segments(planted(times(math.nan, IOS)), "y", "p", "mae", by=BY)
    with pytest.warns(UserWarning, match="small slices"):
        pm.worst_segments(wide, "y", 0, "ece", by="k0")


def test_an_undefined_whole_is_no_all_clear():
    frame = planted(times(3, IOS)).with_columns(pl.col("y").shift(1, fill_value=0))
    with pytest.raises(ValueError, match="whole frame is undefined"):
        pm.worst_segments(frame, "y", "p", "mape", by=BY)


@pytest.mark.parametrize(("truth", "metric"), [("label", "roc_auc"), ("y", "r2")])
def test_pooling_unlike_slices_makes_none_of_them_bad(truth, metric):
    rng, g = np.random.default_rng(0), np.repeat(range(4), 5000)
    signal, noise = g + 0.7 * rng.normal(size=len(g)), rng.logistic(size=len(g))
    frame = pl.DataFrame({"g": g, "p": signal, "y": signal + noise, "label": signal + noise > 3})
    assert pm.worst_segments(frame, truth, "p", metric, by="g").is_empty()
    spoiled = frame.with_columns(pl.col("p") + (g == 2) * rng.normal(0, 1.5, len(g)))
    [row] = pm.worst_segments(spoiled, truth, "p", metric, by="g").to_dicts()
    assert row["segment"] == "g=2"
    assert_same(row["rest"], value(frame.remove(g=2), getattr(pm, metric)(truth, "p")))
