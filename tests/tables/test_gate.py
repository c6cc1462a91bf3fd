"""`gate`, against SciPy and against populations whose true difference is known."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import FIRST, SCORED, as_metric, assert_same, make_frame
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 200
HALF = RNG.normal(size=N // 2)
# The differences are symmetric, so the bound is that of the paired t test.
NOISE = np.r_[HALF, -HALF]
ROWS = pl.DataFrame({"y": 0.0, "old": 10.0, "new": 10.1 + NOISE, "user": np.arange(N) // 2})
ERROR, T = stats.sem(NOISE), stats.t.ppf(0.95, N - 1)
gate = partial(pm.gate, y_true="y", y_pred="new", baseline="old", metrics="mae")


def segments(**harms):
    parts = [ROWS.with_columns(g=pl.lit(k), new=pl.col("new") - 0.1 + x) for k, x in harms.items()]
    return pl.concat(parts)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_bound_is_one_sided_and_decides_the_pass(level):
    bound = 0.1 + stats.t.ppf(level, N - 1) * ERROR
    row = gate(ROWS, margin=1.001 * bound, level=level).row(0, named=True)
    assert_same(
        row,
        {"model": "new", "metric": "mae", "value": 10.1, "baseline": 10, "difference": 0.1}
        | {"bound": bound, "margin": 1.001 * bound, "status": "pass", "reason": None}
        | {"n": N, "n_needed": None},
        1e-6,
    )
    assert gate(ROWS, margin=0.999 * bound, level=level)["status"].item() == "unclear"
    higher = pm.gate(ROWS, None, "new", "old", "mean_score", margin=0.1, level=level)
    assert_same(higher["bound", "status"].row(0), (0.2 - bound, "pass"), 1e-6)


@pytest.mark.parametrize(("factor", "want"), [(1.01, "fail"), (0.99, "unclear")])
def test_a_failure_needs_holms_correction_and_a_pass_does_not(factor, want):
    # The excess at which t^2 = excess^2 / (ERROR^2 + 2.5 excess ERROR / sqrt(N)).
    t = stats.t.ppf(1 - 0.05 / 3, N - 1)
    excess = factor * max(np.roots([1, -2.5 * t**2 / math.sqrt(N), -(t**2)])) * ERROR
    table = gate(segments(a=0.5 + excess, b=0.5, c=0.5 - 1.01 * T * ERROR), margin=0.5, by="g")
    assert table["status"].to_list() == [want, "unclear", "pass"]
    assert table["reason"].is_null().to_list() == [False, False, True]


def test_the_observations_that_an_unclear_row_needs():
    z = stats.norm.ppf([0.95, 0.8])
    want = math.ceil((z.sum() * NOISE.std(ddof=1) / 0.1) ** 2 + z[0] ** 2 / 2)
    assert gate(ROWS, margin=0.1)["status", "n_needed"].row(0) == ("unclear", want)
    assert gate(ROWS, margin=0)["n_needed"].item() is None


def test_a_relative_margin_counts_the_noise_of_the_baseline():
    frame = ROWS.with_columns(old=10 + 3 * RNG.permutation(NOISE)).with_columns(
        new=pl.col("old") + 0.1 * NOISE
    )
    row = gate(frame, margin=0.1, relative=True).row(0, named=True)
    assert_same(row["margin"], 1)
    assert_same(row["bound"], T * stats.sem(frame["new"] - 1.1 * frame["old"]), 1e-6)


@pytest.mark.parametrize(("better", "harm"), [("lower", 1), ("higher", -1)])
@pytest.mark.parametrize("mean", [10, -10])
def test_a_relative_margin_in_each_direction_and_of_a_negative_baseline(better, harm, mean):
    old = mean + 3 * NOISE[np.random.default_rng(1).permutation(N)]
    new = old + 0.1 * NOISE
    table = pm.gate(
        *(pl.DataFrame({"new": new, "old": old}), None, "new", "old", "mean_score"),
        margin=0.1,
        relative=True,
        better=better,
    )
    # The worst that may pass is a tenth of the baseline's size away from it, on the bad side.
    worst = old * (mean + harm) / mean
    want = 1, harm * T * stats.sem(new - worst), "pass"
    assert_same(table["margin", "bound", "status"].row(0), want, 1e-6)


def test_a_target_takes_the_place_of_the_baseline():
    frame = pl.DataFrame({"y": True, "new": np.arange(200) < 180})
    bound = stats.binomtest(180, 200).proportion_ci(0.9, "wilson").low
    held = partial(gate, frame, baseline=None, metrics="accuracy")
    row = held(target=0.85).row(0, named=True)
    assert_same([row[x] for x in ("baseline", "difference", "bound")], [0.85, 0.05, bound - 0.85])
    statuses = [held(target=x)["status"].item() for x in (bound - 1e-4, bound + 1e-4, 0.95)]
    assert statuses == ["pass", "unclear", "fail"]
    assert held(target=0.88)["n_needed"].item() > 1000
    assert held(target={"accuracy": 0.88}, margin=0.03)["status"].item() == "pass"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bias_is_held_to_a_target_on_both_sides(sign):
    frame = ROWS.with_columns(new=sign * (0.1 + NOISE))
    held = partial(gate, frame, baseline=None, metrics="mean_error")
    assert_same(held(target=0.5)["bound"].item(), 0.1 + T * ERROR - 0.5, 1e-6)
    assert [held(target=x)["status"].item() for x in (0.5, 0.15)] == ["pass", "unclear"]


LONG = {"y_pred": "value", "model_column": "variable"}


def long(frame):
    return frame.with_row_index().unpivot(["new", "old"], index=["g", "y", "user", "index"])


@pytest.mark.parametrize("standard", [{"margin": 5}, {"baseline": None, "target": 20}])
@pytest.mark.parametrize("layout", ["rows", "units", "long rows", "long units"])
def test_rows_that_the_model_left_unscored(layout, standard):
    place = pl.int_range(pl.len()).over("g")
    lacks = (pl.col("g") == "none") | ((pl.col("g") == "some") & (place % 20 == 0))
    frame = segments(all=0, none=0, some=0).with_columns(new=pl.when(~lacks).then("new"))
    options = {"rows": {}, "units": {"per": "user"}, "long rows": {**LONG, "per": "index"}}
    options = {**options.get(layout, {**LONG, "per": "user"}), **standard, "by": "g"}
    frame = long(frame).drop_nulls() if "long" in layout else frame
    table = gate(frame.lazy(), **options).collect().filter(model="new")
    assert table["status"].to_list() == ["pass", "untested", "untested"]
    assert table["reason"][1:].to_list() == [
        f"the model leaves {count} of 200 rows unscored, past max_missing" for count in (200, 10)
    ]
    lenient = gate(frame, **options, max_missing=0.05).filter(model="new")
    assert lenient["status"].to_list() == ["pass", "untested", "pass"]


def test_a_model_with_no_long_rows_in_a_segment_still_has_a_row():
    frame = long(segments(a=0, b=0)).remove(g="b", variable="new")
    table = gate(frame, **LONG, baseline=None, target=20, by="g")
    assert table["g", "model", "status", "n"].row(2) == ("b", "new", "untested", 0)


@pytest.mark.parametrize(
    ("frame", "options", "reason"),
    [
        (ROWS.with_columns(y=None), {}, "no rows to score"),
        (ROWS.with_columns(new=math.nan), {}, "a NaN"),
        (ROWS, {"metrics": "r2"}, "undefined"),
        (ROWS, {"cluster": "y"}, "too few clusters"),
        (ROWS.head(3).with_columns(new=10.3 + 1e-7 * NOISE[:3]), {}, "too few observations"),
        (ROWS.head(1), {}, "too few observations"),
        (ROWS.head(3), {"y_pred": "old"}, "no variance"),
        (
            ROWS.with_columns(y=pl.col("user") == 0, old=2 * pl.col("new")),
            {"metrics": "roc_auc"},
            "one class",
        ),
    ],
)
def test_too_little_to_go_by_is_untested(frame, options, reason):
    row = gate(frame, margin=0.9, **options).row(0, named=True)
    assert (row["status"], row["bound"]) == ("untested", None) and reason in row["reason"]


def test_weights_clusters_totals_and_lazy_frames():
    options = {"margin": 0.3, "by": "g", "total": True}
    frame = segments(a=0, b=0.3).with_columns(w=pl.col("user") % 3 + 1).with_row_index()
    copies = frame.with_columns(copy=pl.int_ranges("w")).explode("copy")
    counted = gate(frame.lazy(), weights="w", weight_kind="frequency", **options).collect()
    assert_frame_equal(counted.drop("n"), gate(copies, **options).drop("n"))
    clustered = gate(pl.concat([frame] * 3), cluster="index", **options)
    assert_same(clustered["bound"].to_list(), gate(frame, **options)["bound"].to_list(), 1e-6)
    assert counted["is_total"].to_list() == [False, False, True]


@pytest.mark.parametrize(
    "call",
    [c for c in FIRST if c in SCORED and c.metric.shape == "number" and c.metric.kind != "extreme"],
    ids=str,
)
@pytest.mark.costly
def test_a_model_never_fails_against_itself(call):
    frame = make_frame(4, n=300).with_columns(pl.col("real").replace(0, 1))
    y, p = call.inputs[:2]
    if call.metric.takes("upper"):
        p = pm.Model(lower=p)
    table = pm.gate(
        frame, y, p, p, as_metric(call), margin=0.9, relative=True, better="lower", n_resamples=20
    )
    assert table["status"].item() in ("pass", "unclear") and table["difference"].item() == 0
    assert table["bound"].item() >= 0


@pytest.mark.parametrize(("wins", "margin"), [(0, 0.02), (0, 0.05), (0.1, 0.05)])
def test_a_rate_at_the_margin_seldom_passes(wins, margin):
    u = np.random.default_rng(1).random(200_000)
    frame = pl.DataFrame(
        {
            "g": np.arange(len(u)) // 100,
            "old": u >= wins,
            "new": (u < wins) | (u >= 2 * wins + margin),
        }
    )
    table = gate(frame, y_true=True, metrics="accuracy", margin=margin, by="g")
    assert (table["status"] == "pass").mean() <= 0.06


def test_a_skewed_loss_at_the_margin_seldom_passes():
    old = np.random.default_rng(1).normal(size=400_000)
    frame = pl.DataFrame({"g": np.arange(len(old)) // 100, "y": 0, "old": old, "new": 1.1 * old})
    assert (
        0.02 < (gate(frame, metrics="mse", margin=0.21, by="g")["status"] == "pass").mean() < 0.065
    )


def test_a_baseline_with_a_long_tail_seldom_fails_the_model():
    z = np.random.default_rng(1).normal(size=(2, 400_000))
    losses = {"old": np.exp(z[0] - 1 / 2), "new": 1.2 * np.exp(z[1] / 2 - 1 / 8)}
    frame = pl.DataFrame({"g": np.arange(400_000) // 100, "y": 0, **losses})
    gates = (gate(part, margin=0.2, by="g") for part in frame.iter_slices(20_000))
    assert sum("fail" in table["status"] for table in gates) <= 2


def test_a_bias_beside_an_unbiased_baseline_seldom_passes_at_the_margin():
    old = np.random.default_rng(1).normal(size=200_000)
    frame = pl.DataFrame({"g": np.arange(len(old)) // 100, "y": 0, "old": old})
    biased = partial(gate, frame, metrics="mean_error", margin=0.1, by="g")
    assert (biased(y_pred=pl.col("old") + 0.101)["status"] == "pass").mean() < 0.065
    # Only the 8% of samples in which the two biases differ in sign are left unclear.
    assert (biased(y_pred=pl.col("old") + 0.02)["status"] == "pass").mean() > 0.9


def test_rows_that_the_baseline_left_unscored():
    is_scored = (pl.col("g") == "all") | ((pl.col("g") == "some") & (pl.col("user") < 50))
    frame = segments(all=0, none=0, some=0).with_columns(old=pl.when(is_scored).then("old"))
    table = gate(frame, margin=5, by="g")
    assert table["status"].to_list() == ["pass", "untested", "untested"]
    assert table["reason"][1] == "the baseline scores none of these rows"
    assert table["reason"][2].startswith("the baseline leaves")
    assert gate(frame, margin=5, by="g", max_missing=1)["status"][2] == "pass"


def test_a_query_with_nothing_relevant_is_not_left_unscored():
    run = pl.DataFrame({"q": np.arange(N) // 2, "doc": np.arange(N) % 2, "new": NOISE})
    judgments = run.select("q", "doc", y=pl.col("doc") * (pl.col("q") > 4))
    options = {"judgments": judgments, "per": "q", "item": "doc", "target": 0.5}
    assert gate(run, baseline=None, metrics="ndcg", **options)["status", "n"].row(0) == ("pass", 95)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "roc_auc", "margin": 1}, "no percentage"),
        ({"metrics": "brier", "margin": 1}, "no percentage"),
        ({"margin": 5, "relative": True}, "no percentage"),
        ({"metrics": "brier", "baseline": None, "target": 10}, "outside the range"),
        ({"metrics": "calibration_slope", "baseline": None, "target": 1}, "exactly its `target`"),
        ({"metrics": ["brier", "roc_auc"], "baseline": None, "target": 0.8}, "a mapping"),
    ],
)
def test_a_standard_that_no_data_could_bear_on_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gate(ROWS.lazy(), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "pass a `margin`"),
        ({"baseline": None, "margin": 1}, "`target`"),
        ({"target": 1}, "baseline=None"),
        ({"margin": -0.1}, r"`margin` must be a number in \[0"),
        ({"margin": {"mae": 1}, "metrics": ["mae", "rmse"]}, "no number for 'rmse'"),
        ({"margin": {"mea": 1}}, "names 'mea'"),
        ({"margin": 1, "metrics": "selection_rate"}, "no direction"),
        ({"margin": 1, "level": 0.5}, "`level`"),
        ({"margin": 1, "max_missing": 5}, "`max_missing`"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=f"^gate: .*{message}"):
        gate(ROWS, **options)


def test_assert_passed_prints_the_rows_that_did_not_pass():
    table = partial(gate, margin=0.5, by="g")
    pm.testing.assert_passed(table(segments(north=0).lazy()))
    with pytest.raises(AssertionError, match="2 of 3 checks did not pass") as caught:
        pm.testing.assert_passed(table(segments(north=0, south=0.5, west=2)))
    assert [x in str(caught.value) for x in ("north", "south", "west")] == [False, True, True]
    with pytest.raises(AssertionError, match="empty"):
        pm.testing.assert_passed(table(segments(north=0).clear()))
    with pytest.raises(ValueError, match=r"result of pm\.gate"):
        pm.testing.assert_passed(ROWS)


def test_a_few_clusters_do_not_size_a_study():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"new": rng.normal(size=600), "old": rng.normal(size=600)})
    frame = frame.with_columns(city=pl.int_range(600) // 300, row=pl.int_range(600))
    courier = pl.col("row") % pl.when(city=0).then(4).otherwise(30)
    given = frame, 0, "new", "old", "mae"
    checks = pm.gate(*given, margin=0.001, by="city", cluster=courier.alias("courier"))
    assert checks["status"].to_list() == ["unclear"] * 2
    assert checks["n_needed"].is_null().to_list() == [True, False]
    sizes = pm.sample_size(*given, difference=0.1, by="city", cluster=courier.alias("courier"))
    assert sizes["reason"].to_list() == ["too few clusters", None]
    assert sizes["n_needed"].is_null().to_list() == [True, False]


def test_what_a_model_leaves_unscored_is_seen_through_weights_units_and_long_rows():
    rng, row = np.random.default_rng(0), pl.int_range(400)
    y, new, old = rng.normal(size=(3, 400))
    frame = pl.DataFrame({"y": 5 * y, "new": 5 * y + new, "old": 5 * y + old})
    frame = frame.with_columns(u=row % 20, w=pl.when(row < 4).then(100).otherwise(1))

    def reason(rows, *given, **options):
        return pm.gate(rows.lazy(), "y", *given, **options).collect()["reason"].item()

    heavy = frame.with_columns(pl.when(row >= 4).then("new"))
    counted = {"weights": "w", "weight_kind": "frequency", "max_missing": 0.05}
    assert "400 of 796 rows" in reason(heavy, "new", "old", "mae", margin=1, **counted)
    flat = frame.with_columns(pl.col("new") * (pl.col("u") < 5))
    assert "300 of 400 rows" in reason(flat, "new", None, "pearson", target=0.5, per="u")
    apart = frame.select("y", "u", pl.when(row >= 100).then("new"), pl.when(row < 300).then("old"))
    long = {"per": "u", "model_column": "variable", "margin": 1}
    assert "100 of 300 rows" in reason(
        apart.unpivot(index=["y", "u"]), "value", "old", "mae", **long
    )
