"""Planted causes are found and listed once, and noise gives nothing."""

import math
import re
from datetime import date, datetime
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same, value
from polars.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.multitest import multipletests

import polars_metrics as pm
from polars_metrics._tables.slices import summaries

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


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_pairs_of_keys_from_the_sums_of_three_are_those_of_the_rows(metric, monkeypatch):
    frame = planted(times(2, IOS & FREE), n=20_000)
    search = partial(pm.worst_segments, frame, "y", "p", metric, by=[*BY, "w"], ranges="y")
    search = partial(search, weights="w", weight_kind="sampling")
    shared = search()
    monkeypatch.setattr(summaries, "_MOST_CELLS", 0)
    assert_frame_equal(shared, search(), rel_tol=1e-7, abs_tol=0)
    assert "os=ios & plan=free" in shared["segment"]


@pytest.mark.parametrize("seed", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in (1, 2))])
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


@pytest.mark.costly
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
    [row] = pm.worst_segments(frame.cast({"city": str}), "y", "p", "mae", by="city").to_dicts()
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
    named = frame.cast({"city": str})
    assert search(named)["segment"].to_list() == ["city=11", "city=10", "city=9"]
    assert_frame_equal(search(named.reverse(), top=2), search(named).head(2))
    assert search(frame, min_rows=700)["segment"].to_list() == ["city > 9"]
    with pytest.warns(UserWarning, match="no slice of 'city'"):
        assert search(named, min_rows=700).is_empty()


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


def test_a_small_slice_is_not_listed_for_the_noise_in_its_calibration_error():
    rng = np.random.default_rng(0)
    p, g = rng.beta(2, 5, 4000), rng.choice(6, 4000, p=[0.7, 0.24, 0.02, 0.02, 0.01, 0.01])
    frame = pl.DataFrame({"y": rng.random(4000) < p, "p": p, "g": g})
    assert pm.worst_segments(frame, "y", "p", "ece", by="g").is_empty()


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


X, Z = pl.col("x"), pl.col("z")


def with_numbers(factor, seed=0, n=6000):
    """`x` and `z` are spread evenly from 0 to 100, so their deciles are near 10, 20 and so on."""
    rng = np.random.default_rng([seed, 1])
    numbers = {name: (rng.permutation(n) + 0.5) * 100 / n for name in "xz"}
    frame = planted(1, seed, n).with_columns(**numbers)
    return frame.with_columns(p=pl.col("y") + pl.col("noise") * factor)


@pytest.mark.costly
@pytest.mark.parametrize("seed", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in (1, 2))])
@pytest.mark.parametrize(
    ("factor", "want"),
    [
        (1, []),
        (times(2, X > 80), ["x > 80"]),
        (times(2, X <= 10), ["x <= 10"]),
        (times(2, X.is_between(20, 50)), ["20 < x <= 50"]),
        (times(2, IOS), ["os=ios"]),
        (times(3, (X > 70) & (Z <= 40)), ["x > 70 & z <= 40"]),
        (times(3, IOS & X.is_between(30, 60)), ["os=ios & 30 < x <= 60"]),
        (times(3, X <= 10) * times(2, X > 80), ["x <= 10", "x > 80"]),
        (pl.max_horizontal(times(3, X > 80), times(2, IOS)), ["x > 80", "os=ios"]),
        (times(2, X > 60) * times(3, (X > 60) & IOS), ["os=ios & x > 60", "x > 60"]),
    ],
)
def test_one_row_for_each_bad_range(factor, want, seed):
    found = pm.worst_segments(with_numbers(factor, seed), "y", "p", "mae", by=["os", "x", "z"])
    assert found["segment"].to_list() == want


@pytest.mark.parametrize("factor", [times(5, X > 75), 1 + X / 20, (X / 30).exp()])
def test_a_cause_that_ends_at_no_decile_gives_one_row(factor):
    frame = with_numbers(factor, n=30_000)
    [segment] = pm.worst_segments(frame, "y", "p", "mae", by=["os", "x", "z"])["segment"]
    assert re.fullmatch(r"x > [4-8]0", segment)


@pytest.mark.parametrize(
    ("truth", "metric", "options"),
    [
        ("y", "r2", {}),
        ("y", "rmse", {"weights": "w", "weight_kind": "sampling"}),
        ("y", "mae", {"cluster": pl.int_range(pl.len()) // 3}),
        ("y", "median_absolute_error", {"n_resamples": 30}),
        ("label", "roc_auc", {}),
        ("label", partial(pm.recall, threshold=0), {}),
    ],
)
def test_a_range_is_shown_with_the_value_of_its_own_rows(truth, metric, options):
    frame = with_numbers(times(6, X > 70))
    [row] = pm.worst_segments(frame, truth, "p", metric, by=["x", "z"], **options).to_dicts()
    scores = pm.evaluate(frame, truth, "p", metric, by=X > 70, weights=options.get("weights"))
    assert (row["segment"], row["n"]) == ("x > 70", 1800)
    assert_same([row["rest"], row["value"]], scores["value"].to_list())


def test_the_correction_counts_the_ranges():
    frame = with_numbers(times(1.25, X > 80)).with_columns(loss=pm.absolute_error("y", "p"))
    own, rest = frame.filter(X > 80)["loss"], frame.remove(X > 80)["loss"]
    t = min(stats.ttest_ind(own, rest, equal_var=e).statistic for e in (True, False))
    [row] = pm.worst_segments(frame, "y", "p", "mae", by="x").to_dicts()
    # Ten bins have 55 runs, of which one is the whole.
    assert_same(row["p_adjusted"] / stats.t.sf(t, len(own) - 1), 54, rel=1e-5)


@pytest.mark.costly
@pytest.mark.parametrize(
    ("key", "text"),
    [
        (X * 650, "k > 52000"),
        ((X / 100).cast(pl.Float32), "k > 0.8"),
        (X.cast(pl.Decimal(6, 3)), "k > 80.000"),
        (-X, "k <= -80"),
        ((X * 100).ceil().cast(pl.UInt16), "k > 8000"),
        (pl.when(X > 99).then(math.inf).otherwise(X), "k > 80"),
        (pl.when(X <= 80).then(X), "k=null"),
        (pl.when(X > 80).then(X), "k >= 80.00833333333334"),
        (pl.when(X <= 80).then(X).otherwise(math.nan), "k=nan"),
        (pl.when(X <= 80).then(X).otherwise(-999), "k=-999.0"),
        (pl.when(X <= 80).then(X).otherwise(999), "k=999.0"),
        (date(2024, 1, 1) + pl.duration(days=(X * 3).cast(int)), "k > 2024-08-27"),
        (datetime(2024, 1, 1) + pl.duration(seconds=X * 86_400), "k > 2024-03-21 00:00:00"),
        ((X - 80).cast(pl.Decimal(6, 3)), "k > 0.000"),
    ],
)
def test_the_name_of_a_range_is_readable_and_true(key, text):
    frame = with_numbers(times(3, X > 80)).with_columns(k=key)
    found = pm.worst_segments(frame, "y", "p", "mae", by="k")
    assert found["segment", "n"].rows() == [(text, 1200)]


def test_ranges_of_a_key_with_few_values_are_asked_for():
    frame = planted(times(2, pl.col("city") > 8)).filter(pl.col("city") > 1)
    search = partial(pm.worst_segments, frame, "y", "p", "mae")
    assert sorted(search(by="city")["segment"]) == ["city=10", "city=11", "city=9"]
    for by in (None, "city", "os"):
        assert search(by=by, ranges="city")["segment"].to_list() == ["city > 8"]
    with pytest.raises(TypeError, match="`ranges` takes numbers and dates, but 'os' is String"):
        search(ranges="os")
    with pytest.raises(TypeError, match="choose the edges yourself"):
        search(ranges={"city": [3, 8]})
    with pytest.raises(ValueError, match="names no column"):
        search()


def test_frequency_weights_are_repeated_rows_in_ranges():
    frame = with_numbers(times(2, X > 80)).with_columns(w=pl.col("w") * (1 + (X > 50)))
    repeated = frame[np.repeat(np.arange(len(frame)), frame["w"])]
    search = partial(pm.worst_segments, y_true="y", y_pred="p", metric="mae", by="x")
    weighted = search(frame, weights="w", weight_kind="frequency")
    assert len(weighted) == 1
    assert_frame_equal(weighted.drop("n"), search(repeated).drop("n"))


def test_a_narrow_range_is_not_blamed_for_its_lower_auc():
    frame = with_numbers(1, n=20_000).with_columns(p=X / 50 + pl.col("y") / 3)
    frame = frame.with_columns(label=pl.col("p") + pl.col("noise") > 1)
    assert pm.worst_segments(frame, "label", "p", "roc_auc", by="x").is_empty()


def test_what_was_not_tested_is_warned_of_once():
    frame = planted(1).with_columns(
        pl.col("label") & ~IOS,
        p=pl.when(~FREE).then("p"),
        customer=pl.int_range(pl.len()).cast(str),
        planet=pl.lit("earth"),
    )
    with pytest.warns(UserWarning) as caught:
        by = ["customer", "os", "plan", "planet"]
        pm.worst_segments(frame, "label", "p", "roc_auc", by=by, depth=1)
    [said] = (str(x.message) for x in caught)
    assert "no slice of 'customer', 'planet' was tested" in said
    assert "2 of 7 slices could not be tested, such as 'os=ios', 'plan=free'." in said


def test_a_number_that_is_mostly_zero_is_searched_by_ranges():
    frame = with_numbers(times(2, X > 80)).with_columns(debt=(X - 60).clip(0))
    search = partial(pm.worst_segments, frame, "y", "p", "mae")
    assert search(by="debt")["segment"].to_list() == ["debt > 20"]
    assert search(ranges=["debt", "debt"])["segment"].to_list() == ["debt > 20"]


def test_too_many_ranges_are_refused():
    frame = with_numbers(1, n=500).with_columns((X + i).alias(f"k{i}") for i in range(25))
    with pytest.raises(ValueError, match="limit of 20,000,000"):
        pm.worst_segments(frame, "y", "p", "mae", by=pl.col("^k.*$"), depth=3)


def test_slices_of_time_under_order_by_are_warned_of(recwarn):
    row, rng = pl.int_range(3600), np.random.default_rng(0)
    frame = pl.select(day=row // 10, p=pl.Series(rng.normal(size=3600))).with_columns(
        month=(row // 300).cast(pl.String),
        region=(row % 3).cast(pl.String),
    )
    search = partial(pm.worst_segments, frame, 0, "p", "mae")
    for keys in ({"by": ["month", "region"]}, {"ranges": "day"}):
        with pytest.warns(pm.MetricsWarning, match="slice of '(month|day)' holds only a few"):
            search(**keys, order_by="day")
    search(by="region", order_by="day")
    search(by="month")
    assert not recwarn.list


def claims(spoiled=1.0, n=20_000):
    """The true mean grows with `x`, and `brief` policies run for a fifth of the time."""
    rng = np.random.default_rng(0)
    x, region, brief = rng.normal(size=n), rng.integers(10, size=n), rng.random(n) < 0.3
    p, years = np.exp(0.7 * x), np.where(brief, 0.2, 1.0)
    mean = p * np.where(region == 0, spoiled, 1)
    columns = {"x": x, "region": region, "brief": brief, "p": p, "years": years}
    outcomes = {"count": rng.poisson(mean), "rate": rng.poisson(mean * years) / years}
    outcomes["any"] = rng.random(n) < mean / (mean + 10)
    return pl.DataFrame(columns | outcomes).with_columns(chance=p / (p + 10))


@pytest.mark.costly
@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (("count", "p", "mae"), {}),
        (("count", "p", "rmse"), {"cluster": pl.int_range(pl.len()) // 2}),
        (("any", "chance", "log_loss"), {}),
        (("rate", "p", "poisson_deviance"), {"weights": "years", "weight_kind": "sampling"}),
    ],
)
def test_a_true_model_has_hard_slices_and_a_spoiled_one_a_fault(inputs, options):
    search = partial(pm.worst_segments, by=["region", "brief"], ranges="x", depth=1, **options)
    assert set(search(claims(), *inputs)["cause"]) == {"hard"}
    first, *others = search(claims(2), *inputs)["segment", "cause"].rows()
    assert first == ("region=0", "model") and {cause for _, cause in others} == {"hard"}


def test_a_fault_is_listed_though_its_value_is_better_than_the_rest():
    frame = claims(1.6).remove((pl.col("region") == 0) & (X > -0.3))
    [row] = (
        pm.worst_segments(frame, "count", "p", "mse", by="region").filter(cause="model").to_dicts()
    )
    own = pm.evaluate(frame.filter(region=0), "count", "p", "mse", ci=0.95).row(0, named=True)
    assert row["segment"] == "region=0" and row["value"] < row["rest"]
    assert_same(*([x[k] for k in ("n", "value", "lower", "upper")] for x in (row, own)))


def test_a_slice_with_too_low_a_loss_gets_no_other_blamed():
    key = (pl.col("region") == 0).alias("is_cheap")
    assert "model" not in pm.worst_segments(claims(0.3), "any", "chance", "brier", by=key)["cause"]


def test_labels_cannot_tell_a_cause():
    found = pm.worst_segments(claims(), "any", pl.col("chance") > 0.5, "accuracy", by="x")
    assert set(found["cause"]) == {"untested"}


def test_copies_of_a_cluster_are_no_evidence_of_a_fault():
    frame = claims(n=400).with_row_index()[np.repeat(np.arange(400), 30)]
    search = partial(pm.worst_segments, frame, "count", "p", "mae", by="region")
    assert "model" in search()["cause"] and "model" not in search(cluster="index")["cause"]
