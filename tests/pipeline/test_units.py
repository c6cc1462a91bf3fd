"""`per=`, `model_column=`, scores that are already computed, and the leaderboard."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import FIRST, assert_same, make_frame, value
from polars.testing import assert_frame_equal
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from test_intervals import as_metric
from test_tables import unread
from utilsforecast import evaluation, losses

import polars_metrics as pm

FRAME = make_frame(2, n=400, holes=0.03).with_columns(
    pl.col("real").replace(0, 1), unit=pl.int_range(400) % 20, kind=pl.int_range(400) % 2
)
SCORED = [c for c in FIRST if c.metric.shape in ("number", "count") and c.metric.predictions]


@pytest.mark.filterwarnings("ignore:.*null relevance")
@pytest.mark.parametrize("call", SCORED, ids=str)
def test_the_value_is_the_mean_over_the_units_of_each_segment(call):
    inputs = call.inputs[:2] if call.metric.truth else (None, call.inputs[0])
    table = pm.evaluate(FRAME, *inputs, as_metric(call), by="g", per="unit", total=True)
    summary = (
        pl.col("x").mean().alias("value"),
        pl.col("x").count().alias("n"),
        pl.col("x").null_count().alias("n_missing"),
    )
    each = FRAME.group_by("g", "unit").agg(x=call.expr()).group_by("g").agg(summary).sort("g")
    whole = FRAME.group_by("unit").agg(x=call.expr()).select(summary)
    assert_same(
        table.select("value", "n", "n_missing").rows(), each.drop("g").rows() + whole.rows()
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": pl.col("unit") // 3},
        {"order_by": "unit"},
        {"method": "bootstrap", "n_resamples": 20},
        {"per_weights": pl.col("unit") + 1},
    ],
    ids=lambda options: "-".join(options),
)
def test_intervals_and_tests_are_over_the_units(options):
    rows = FRAME.drop_nulls(["real_hat", "other_hat"])
    each = rows.group_by("unit").agg(
        pm.rmse("real", x, weights="w").alias(x) for x in ("real_hat", "other_hat")
    )
    plain = {"weights" if k == "per_weights" else k: v for k, v in options.items()}
    plain |= {"weight_kind": "sampling", "details": True}
    given = {"per": "unit", "weights": "w", "details": True, **options}
    for got, want in [
        (
            pm.evaluate(rows, "real", "real_hat", "rmse", ci=0.9, **given),
            pm.evaluate(each, 0, "real_hat", "mae", ci=0.9, **plain),
        ),
        (
            pm.compare(FRAME, "real", "real_hat", "other_hat", "rmse", **given),
            pm.compare(each, 0, "real_hat", "other_hat", "mae", **plain),
        ),
    ]:
        assert_frame_equal(got.drop("metric"), want.drop("metric"))


def test_an_aggregate_input_is_taken_in_each_unit():
    scale = pm.naive_mae("real", order_by="time")
    table = pm.evaluate(FRAME, "real", "real_hat", partial(pm.mase, scale=scale), per="unit")
    want = FRAME.group_by("unit").agg(pm.mase("real", "real_hat", scale=scale))["mase"].mean()
    assert_same(table["value"].item(), want)


def test_a_backtest_equals_utilsforecast():
    rng, steps = np.random.default_rng(0), np.tile(np.arange(40), 6)
    history = pl.DataFrame(
        {"unique_id": np.repeat(np.arange(6), 40), "ds": steps, "y": rng.gamma(3, 4, 240)}
    )
    folds = history.join(pl.DataFrame({"cutoff": [29, 34]}), how="cross")
    cv = folds.filter((pl.col("ds") - pl.col("cutoff")).is_between(1, 5)).sort(
        "unique_id", "cutoff", "ds"
    )
    cv = cv.with_columns(m=pl.col("y") + rng.normal(0, 3, 60)).with_columns(
        **{"m-lo-80": pl.col("m") - 3, "m-hi-80": pl.col("m") + 4}
    )
    naive = {"order_by": "ds", "season": 7, "where": pl.col("ds") <= pl.col("cutoff")}
    scales = folds.group_by("unique_id", "cutoff").agg(
        pm.naive_mae("y", **naive), pm.naive_mse("y", **naive)
    )
    model = pm.Model(
        "m", lower="m-lo-80", upper="m-hi-80", quantiles={0.1: "m-lo-80", 0.9: "m-hi-80"}
    )
    metrics = [
        partial(pm.mase, scale="naive_mae"),
        partial(pm.rmsse, scale="naive_mse"),
        "coverage",
        "quantile_score",
    ]
    got = pm.evaluate(
        cv.join(scales, on=["unique_id", "cutoff"]),
        "y",
        model,
        metrics,
        per=["unique_id", "cutoff"],
    )
    theirs = [
        partial(losses.mase, seasonality=7),
        partial(losses.rmsse, seasonality=7),
        losses.coverage,
        losses.mqloss,
    ]
    want = (
        evaluation.evaluate(cv, theirs, ["m"], history, level=[80])
        .group_by("metric", maintain_order=True)
        .agg(pl.mean("m"))
    )
    assert_same(got["value"].to_list(), (want["m"] * pl.Series([1, 1, 1, 2])).to_list())


def _evaluations():
    rng = np.random.default_rng(3)
    skills = pl.DataFrame({"model": ["weak", "good", "best"], "skill": [-1.5, 0.4, 0.5]})
    questions = pl.DataFrame(
        {
            "benchmark": ["code", "maths"] * 60,
            "question": range(120),
            "ease": rng.normal(0, 1.5, 120),
        }
    )
    rows = skills.join(questions, how="cross").join(pl.DataFrame({"sample": range(5)}), how="cross")
    return rows.with_columns(passed=pl.col("skill") + pl.col("ease") > rng.logistic(size=len(rows)))


LONG = _evaluations()
WIDE = LONG.pivot("model", index=["benchmark", "question", "sample"], values="passed")
MODELS, NAMED = ["best", "good", "weak"], {"model_column": "model"}
BY_QUESTION = {"by": "benchmark", "per": "question"}


def test_long_rows_equal_a_column_for_each_model():
    metrics, options = ["mean_score", "pass_at_k"], {**BY_QUESTION, "k": 2, "total": True}
    pairs = [
        (
            partial(pm.evaluate, y_pred=y_pred, metrics=metrics, ci=0.95, **options)
            for y_pred in ("passed", MODELS)
        ),
        (
            partial(pm.evaluate, y_pred=y_pred, metrics="mean_score", total=True)
            for y_pred in ("passed", MODELS)
        ),
        (
            partial(pm.compare, y_pred=y_pred, baseline="weak", metrics=metrics, **options)
            for y_pred in ("passed", MODELS[:2])
        ),
        (
            partial(pm.leaderboard, y_pred=y_pred, metric="mean_score", **BY_QUESTION)
            for y_pred in ("passed", MODELS)
        ),
    ]
    for of_long, of_wide in pairs:
        want = of_wide(WIDE, None)
        assert of_long(unread(LONG), None, **NAMED).collect_schema() == want.schema
        assert of_wide(WIDE.clear(), None).schema == want.schema
        for engine in ("streaming", "in-memory"):
            assert_frame_equal(of_long(LONG.lazy(), None, **NAMED).collect(engine=engine), want)


def test_a_mean_of_booleans_is_a_proportion_and_of_shares_stays_in_range():
    frame = pl.DataFrame({"passed": [True] * 19 + [False]}).with_columns(
        share=pl.col("passed") * 1.0
    )
    found = value(frame, pm.confidence_interval(None, "passed", "mean_score"))
    assert_same([found["lower"], found["upper"]], proportion_confint(19, 20, method="wilson"))
    for rows in (frame, frame[:19]):
        found = value(rows, pm.confidence_interval(None, "share", "mean_score"))
        assert 0.7 < found["lower"] < 0.9 and found["upper"] <= 1
    assert (
        value(frame, pm.confidence_interval(None, pl.col("share") * 100, "mean_score"))["upper"]
        > 100
    )


def test_a_score_is_better_higher_unless_told():
    frame = pl.DataFrame({"new": [0.9, 0.8, 0.95, 0.85] * 3, "old": [0.1, 0.2, 0.15, 0.1] * 3})
    compare = partial(pm.compare, frame, None, "new", "old", "mean_score")
    assert (compare()["verdict"].item(), compare(better="lower")["verdict"].item()) == (
        "better",
        "worse",
    )


def test_pass_at_k_does_not_overflow():
    frame = pl.DataFrame({"passed": np.arange(5000) < 3})
    assert_same(
        value(frame, pm.pass_at_k("passed", k=2000)),
        1 - math.comb(4997, 2000) / math.comb(5000, 2000),
    )
    assert value(frame, pm.pass_at_k("passed", k=5001)) is None


def _race(n=80):
    rng = np.random.default_rng(4)
    errors = {name: rng.normal(0, size, 2 * n) for name, size in [("far", 3), ("a", 1), ("b", 1.1)]}
    frame = pl.DataFrame({"g": np.repeat([0, None], n).tolist(), "y": 0.0, **errors})
    return frame.with_columns(
        pl.col("b") * pl.when(g=0).then(1.2).otherwise(0.5),
        far=pl.when(pl.col("a") < 1).then("far"),
    )


def test_each_model_is_tested_against_its_segments_leader_on_the_common_rows():
    frame = _race()
    table = pm.leaderboard(frame, "y", ["far", "a", "b"], "mae", by="g")
    assert table.columns == [
        "g",
        "rank",
        "model",
        "value",
        "lower",
        "upper",
        "p_adjusted",
        "could_be_best",
        "n",
    ]
    assert table.select("g", "rank", "model").rows() == [
        (0, 1, "a"),
        (0, 2, "b"),
        (0, 3, "far"),
        (None, 1, "b"),
        (None, 2, "a"),
        (None, 3, "far"),
    ]
    for row in table.iter_rows(named=True):
        rows = frame.filter(pl.col("g").eq_missing(row["g"])).drop_nulls("far")
        own, leader = rows[row["model"]].abs(), rows["a" if row["g"] == 0 else "b"].abs()
        p = (
            1
            if row["rank"] == 1
            else 2 * stats.ttest_rel(own, leader, alternative="greater").pvalue
        )
        assert_same(row["p_adjusted"], p, 1e-3)
        assert (row["n"], row["could_be_best"]) == (len(rows), p >= 0.05)
        assert_same(
            {k: row[k] for k in ("value", "lower", "upper")},
            value(rows, pm.confidence_interval("y", row["model"], "mae")),
        )


def test_ties_nans_directions_and_models_with_their_own_inputs():
    frame = _race().with_columns(copy="a", broken=math.nan)
    table = pm.leaderboard(frame.filter(g=0), "y", ["broken", "a", "copy"], "mae")
    assert table.select("rank", "model", "p_adjusted").rows() == [
        (1, "a", 1),
        (1, "copy", 1),
        (None, "broken", None),
    ]
    biased = {"high": pl.col("a") + 1, "near": "a", "low": pl.col("a") - 2}
    assert pm.leaderboard(frame, "y", biased, "mean_error")["model"].to_list() == [
        "near",
        "high",
        "low",
    ]
    cuts = {str(cut): pm.Model("a", threshold=cut) for cut in (1, 0, -0.05)}
    table = pm.leaderboard(frame, pl.col("a") > 0, cuts, "accuracy", details=True)
    assert table.select("model", "could_be_best", "method").rows() == [
        ("0", True, "wilson"),
        ("-0.05", True, "wilson"),
        ("1", False, "wilson"),
    ]


def test_a_unit_that_one_model_lacks_counts_for_none():
    rows = LONG.remove(pl.col("model") == "weak", pl.col("question") < 20)
    table = pm.leaderboard(rows, None, "passed", "mean_score", **BY_QUESTION, **NAMED)
    common = LONG.filter(pl.col("question") >= 20)
    assert_frame_equal(
        table, pm.leaderboard(common, None, "passed", "mean_score", **BY_QUESTION, **NAMED)
    )
    spec = pm.plot.leaderboard(table).to_dict()
    [marks] = spec["datasets"].values() if "datasets" in spec else [spec["data"]["values"]]
    assert [mark["standing"] for mark in marks[:3]] == ["could be best"] * 2 + ["behind the leader"]


def test_the_best_of_equal_models_is_seldom_ruled_out():
    rng, models = np.random.default_rng(0), list("abcdefhi")
    frame = pl.DataFrame(
        {"g": np.arange(50_000) // 50, **{x: rng.normal(size=50_000) for x in models}}
    )
    table = pm.leaderboard(frame, None, models, "mean_score", by="g")
    assert 0.95 <= table.filter(model="a")["could_be_best"].mean() < 0.99


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (
            partial(pm.evaluate, metrics="mean_score", per="question", per_weights="sample"),
            pl.exceptions.InvalidOperationError,
            "`per_weights` varies within a unit",
        ),
        (
            partial(pm.evaluate, metrics="mean_score", per="question", cluster="sample", ci=0.9),
            pl.exceptions.InvalidOperationError,
            "`cluster` varies within a unit",
        ),
        (
            partial(pm.compare, baseline="Weak", metrics="mean_score", per="question", **NAMED),
            pl.exceptions.InvalidOperationError,
            "no row .* names the `baseline`, 'Weak'",
        ),
        (
            partial(pm.worst_segments, metric="mean_score", by="sample", per="question"),
            pl.exceptions.InvalidOperationError,
            "lies in several slices",
        ),
        (
            partial(pm.compare, baseline="weak", metrics="mean_score", **NAMED),
            ValueError,
            "pass per=",
        ),
        (partial(pm.leaderboard, metric="mean_score", **NAMED), ValueError, "pass per="),
        (
            partial(pm.evaluate, metrics="mean_score", per_weights="sample"),
            ValueError,
            "needs `per`",
        ),
        (partial(pm.evaluate, metrics="mae"), ValueError, "needs `y_true`"),
        (partial(pm.evaluate, metrics="pass_at_k", per="question"), ValueError, "Pass k="),
        (
            partial(pm.evaluate, metrics="pass_at_k", by="question", k=1, ci=0.9),
            ValueError,
            "per='task'",
        ),
    ],
)
def test_bad_input(table, error, message):
    with pytest.raises(error, match=f"^{table.func.__name__}: .*{message}"):
        table(LONG, None, "passed")
