"""The means agree with model-diagnostics, and only a real gap earns a verdict."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import unread
from model_diagnostics.calibration import compute_bias
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 6000
CAR, YEARS = RNG.choice(["cab", "suv", "van"], N), RNG.uniform(0.1, 1, N)
TRUE = RNG.integers(1, 9, N) / 20
POLICIES = pl.DataFrame(
    {"car": CAR, "age": RNG.permutation(N) / 100, "years": YEARS, "true": TRUE}
    | {"rate": RNG.poisson(TRUE * YEARS) / YEARS}
    | {"off": TRUE * np.select([CAR == "cab", CAR == "van"], [2, 0.5], 1)}
)
EXPOSURE = {"weights": "years", "weight_kind": "sampling"}
table = partial(pm.actual_vs_expected, y_true="rate", y_pred="off", by="car")


def test_the_sums_agree_with_model_diagnostics():
    ours = table(POLICIES, **EXPOSURE)
    theirs = compute_bias(*POLICIES["rate", "off", "car", "years"]).sort("car")
    assert ours["segment", "n"].rows() == theirs["car", "bias_count"].rows()
    np.testing.assert_allclose(ours["expected"] - ours["actual"], theirs["bias_mean"])
    np.testing.assert_allclose(ours["weight"], theirs["bias_weights"])


@pytest.mark.parametrize("design", [{}, {"cluster": pl.col("age") // 0.03}, {"order_by": "age"}])
def test_the_verdict_is_said_of_the_prediction(design):
    found = table(POLICIES, y_pred=["off", "true"], **EXPOSURE, **design)
    assert found.filter(model="off")["verdict"].to_list() == ["too high", "unclear", "too low"]
    assert set(found.filter(model="true")["verdict"]) == {"unclear"}


def test_a_large_sample_of_any_numbers_gets_students_test():
    frame = POLICIES.with_columns(rate=pl.Series(RNG.normal(0.05, 1, N)), off=0.0, car=pl.lit("a"))
    want, [row] = stats.ttest_1samp(frame["rate"], 0), table(frame).to_dicts()
    assert row["p_adjusted"] == pytest.approx(want.pvalue, rel=0.02)
    assert (row["lower"], row["upper"]) == pytest.approx(
        tuple(want.confidence_interval()), abs=1e-4
    )


@pytest.mark.parametrize(("n", "verdict"), [(100, "unclear"), (2000, "too high")])
def test_no_claims_are_evidence_only_where_many_were_expected(n, verdict):
    frame = pl.DataFrame({"rate": [False] * n, "off": 0.01, "car": "cab"})
    [row] = table(frame).to_dicts()
    assert row["verdict"] == verdict and (row["upper"] < 0.01) == (verdict == "too high")


def test_ranges_hold_equal_weight_and_their_names_are_true():
    heavy = (1 + 2 * (pl.col("age") > 30)).alias("w")
    found = table(POLICIES, by=None, ranges="age", n_bins=4, weights=heavy, weight_kind="frequency")
    assert found["segment"].to_list() == [
        "age <= 30",
        "30 < age <= 40",
        "40 < age <= 50",
        "age > 50",
    ]
    assert found["weight"].to_list() == [3001, 3000, 3000, 2997]


def test_frequency_weights_are_repeated_rows():
    frame = POLICIES.with_columns(w=(pl.col("years") * 3).cast(int))
    repeated = table(frame[np.repeat(np.arange(N), frame["w"])])
    weighted = table(frame, weights="w", weight_kind="frequency")
    assert_frame_equal(weighted.drop("n"), repeated.drop("n"))


def test_a_bin_that_cannot_be_judged_says_why():
    odd = {"car": ["bus", "jeep", None], "rate": [None, 1.0, math.nan], "off": [0.1] * 3}
    frame = pl.concat([POLICIES, pl.DataFrame(odd)], how="diagonal")
    found = table(frame.lazy()).collect()
    assert found.filter(verdict="untested")["segment", "reason"].rows() == [
        ("bus", "no rows to score"),
        ("jeep", "too few observations"),
        ("null", "a NaN or an infinite value"),
    ]
    assert table(unread(frame)).collect_schema() == found.schema


def test_a_named_class_is_a_boolean():
    frame = POLICIES.with_columns(rate=pl.col("rate") > 0)
    assert_frame_equal(table(frame.cast({"rate": str}), pos_label="true"), table(frame))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "age"}, "limit of 1,000 values"),
        ({"by": None}, "names no feature"),
        ({"ranges": "car"}, "takes numbers and dates"),
        ({"weights": "years"}, "`weight_kind` must be"),
        ({"weights": -pl.col("years"), "weight_kind": "sampling"}, "holds a negative"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises((ValueError, TypeError, pl.exceptions.PolarsError), match=message):
        table(POLICIES, **options)


def test_the_chart_draws_the_tables_numbers():
    found = table(POLICIES, ranges="age", n_bins=2, **EXPOSURE)
    spec = pm.plot.actual_vs_expected(found).to_dict()
    marks = pl.DataFrame(
        next(iter(spec["datasets"].values())) if "datasets" in spec else spec["data"]["values"]
    )
    drawn = [layer["encoding"]["y"]["field"] for layer in spec["spec"]["layer"]]
    assert drawn == ["bar", "lower", "actual", "expected", "expected"]
    assert marks["actual", "expected", "lower"].equals(found["actual", "expected", "lower"])
