"""`per=` and `model_column=`."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from answers import BY_QUESTION, LONG, MODELS, NAMED, WIDE
from calls import FIRST, as_metric, assert_same, make_frame, unread
from polars.testing import assert_frame_equal
from scipy import stats
from utilsforecast import evaluation, losses

import polars_metrics as pm

FRAME = make_frame(2, n=400, holes=0.03).with_columns(
    pl.col("real").replace(0, 1), unit=pl.int_range(400) % 20, kind=pl.int_range(400) % 2
)
SCORED = [c for c in FIRST if c.metric.shape in ("number", "count") and c.metric.predictions]


@pytest.mark.costly
@pytest.mark.filterwarnings("ignore:.*null relevance")
@pytest.mark.parametrize("call", SCORED, ids=str)
def test_the_value_is_the_mean_over_the_units_of_each_segment(call):
    inputs = call.inputs[:2] if call.metric.truth else (None, call.inputs[0])
    table = pm.evaluate(FRAME, *inputs, as_metric(call), by="g", per="unit", total=True)
    x = pl.col("x")
    summary = (
        (x.log().mean().exp() if call.metric.kind == "ratio" else x.mean()).alias("value"),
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
            "Name the task with per=",
        ),
    ],
)
def test_bad_input(table, error, message):
    with pytest.raises(error, match=f"^{table.func.__name__}: .*{message}"):
        table(LONG, None, "passed")


def test_the_range_of_a_mean_holds_for_every_model():
    frame = pl.DataFrame({"unit": range(20), "flag": [True, False] * 10, "grade": [3, 5] * 10})
    table = pm.evaluate(frame, None, ["flag", "grade"], "mean_score", per="unit", ci=0.95)
    half = stats.t.ppf(0.975, 19) * stats.sem(frame["grade"])
    assert table["upper"][0] < 1
    assert_same(table["lower", "upper"].row(1), (4 - half, 4 + half), 1e-6)
