"""Scores as ratios to a baseline: `leaderboard(baseline=)` and `compare(relative=True)`."""

import math

import numpy as np
import polars as pl
import pytest
from calls import assert_same
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

MODELS = ["a", "b", "naive"]
_RNG = np.random.default_rng(0)
SCORES = _RNG.lognormal(0, 3, (60, 1)) * _RNG.lognormal([-0.3, -0.2, 0], 0.3, (60, 3))
SCORES[0, 1], SCORES[1] = 1e3 * SCORES[0, 2], 5.0
WIDE = pl.DataFrame(SCORES, MODELS).with_row_index("task")


def board(frame, is_long=False, models=MODELS, **options):
    options = {"per": "task", "baseline": "naive", "better": "lower", **options}
    if is_long:
        frame = frame.unpivot(MODELS, index=frame.drop(MODELS).columns).drop_nulls("value")
        models, options = "value", {"model_column": "variable", **options}
    return (
        pm.leaderboard(frame.lazy(), None, models, "mean_score", **options).collect().sort("model")
    )


def win_rates(scores, weights=None):
    own, other = scores[:, :, None], scores[:, None, :]
    wins = np.average((own < other) + (own == other) / 2, axis=0, weights=weights)
    return (wins.sum(axis=1) - 0.5) / (scores.shape[1] - 1)


@pytest.mark.parametrize("is_long", [False, True])
def test_the_value_is_the_geometric_mean_of_clipped_ratios(is_long):
    ratios = np.clip(SCORES / SCORES[:, 2:], 0.01, 100)
    table, logs = board(WIDE, is_long, method="normal"), np.log(ratios)
    np.testing.assert_allclose(table["value"], stats.gmean(ratios))
    np.testing.assert_allclose(table["win_rate"], win_rates(ratios))
    half = stats.t.ppf(0.975, 59) * stats.sem(logs)
    np.testing.assert_allclose(table["upper"], np.exp(logs.mean(axis=0) + half), 1e-6)
    test = stats.ttest_rel(logs[:, 1], logs[:, 0], alternative="greater")
    assert_same(table["p_adjusted"][1], 2 * test.pvalue, 1e-3)
    assert board(WIDE, is_long)["reason"].to_list() == [None] * 3


def test_a_baseline_that_is_a_column_joins_the_models():
    assert_frame_equal(board(WIDE, models=["a", "b"]), board(WIDE))


def test_win_rates_follow_the_direction_and_the_units_weights():
    weights = np.arange(60) % 4
    table = board(WIDE.with_columns(w=weights), baseline=None, better="higher", per_weights="w")
    np.testing.assert_allclose(table["win_rate"], win_rates(-SCORES, weights))


@pytest.mark.parametrize("is_long", [False, True])
def test_missing_results_are_counted_or_take_the_baselines(is_long):
    def lacking(name, count):
        return WIDE.with_columns(pl.when(pl.col("task") < 60 - count).then(name))

    assert board(lacking("a", 2), is_long)["n", "n_missing"].rows() == [(58, 2)] * 3
    assert board(lacking("a", 20), is_long)["rank"].to_list() == [None, 1, 2]
    filled = WIDE.with_columns(a=pl.when(pl.col("task") < 40).then("a").otherwise("naive"))
    assert_frame_equal(board(lacking("a", 20), is_long, missing="baseline"), board(filled))
    reasons = board(lacking("naive", 20), is_long)["reason"]
    assert reasons[0] == "the baseline leaves 20 of 60 rows unscored, past max_missing"


@pytest.mark.parametrize("is_long", [False, True])
def test_a_result_on_part_of_a_unit_is_a_missing_one(is_long):
    frame = pl.DataFrame(
        {"task": [0, 0, 1, 1], "a": [1, None, 1, 1], "b": 2, "naive": [1, 9, 4, 4]}
    )
    assert_same(board(frame, is_long, missing="baseline")["value"][0], math.sqrt(1 * 1 / 4))


def test_a_score_of_zero_has_a_reason_and_a_nan_spoils_only_its_model():
    frame = WIDE.with_columns(
        pl.when(task=5).then(x).otherwise(k).alias(k) for k, x in [("a", 0), ("b", math.nan)]
    )
    assert board(frame)["reason"].to_list() == [
        "a score of 0 leaves 1 of 60 units with no true ratio",
        "a NaN or an infinite value",
        None,
    ]


def test_a_segment_without_the_baseline_says_so():
    frame = WIDE.with_columns(pl.when(pl.col("task") < 30).then("naive"), late=pl.col("task") >= 30)
    table = board(frame, is_long=True, by="late")
    assert (
        table.filter("late")["reason"].to_list() == ["the baseline scores none of these rows"] * 2
    )
    assert table.remove("late")["reason"].to_list() == [None] * 3


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (WIDE, {"baseline": "Naive"}, "'Naive', is no model"),
        (WIDE, {"baseline": "Naive", "is_long": True}, "names the `baseline`"),
        (WIDE, {"baseline": pl.col("naive")}, "a model's name"),
        (WIDE, {"per": None}, "needs `per`"),
        (WIDE, {"better": "zero"}, "best at some"),
        (WIDE, {"baseline": None, "missing": "baseline"}, "needs `baseline`"),
        (WIDE.with_columns(pl.col("a") - 1), {}, "below 0"),
    ],
)
def test_bad_input(frame, options, message):
    with pytest.raises((ValueError, TypeError, pl.exceptions.InvalidOperationError), match=message):
        board(frame, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_relative_difference_has_fiellers_bounds(sign):
    rng = np.random.default_rng(1)
    old = sign * rng.gamma(2, size=40)
    new = 0.7 * old + rng.normal(0, 0.5, 40)
    call = pl.DataFrame({"new": new, "old": old}), None, "new", "old", "mean_score"
    plain, table = (pm.compare(*call, method="normal", relative=x) for x in (False, True))
    shares = ["difference", "lower", "upper"]
    assert_frame_equal(table.drop(shares), plain.drop(shares))
    share, lower, upper = table[shares].row(0)
    assert_same(share, (new - old).mean() / abs(old.mean()))
    assert lower < share < upper
    for bound in (lower, upper):
        assert_same(stats.ttest_1samp(new - old - bound * sign * old, 0).pvalue, 0.05, 1e-4)


def test_a_baseline_that_is_or_may_be_zero_bounds_no_share():
    frame = pl.DataFrame({"new": [3, 4] * 10, "zero": 0, "near": [-1.0, 1.1] * 10})
    zero, near = (
        pm.compare(frame, None, "new", x, "mean_score", relative=True) for x in ("zero", "near")
    )
    assert zero["difference", "lower", "verdict", "reason"].row(0) == (
        None,
        None,
        "untested",
        "the baseline's value is 0",
    )
    assert near["lower", "upper", "verdict"].row(0) == (-math.inf, math.inf, "better")
