"""Backtests of many series beside utilsforecast, and a leaderboard of many models."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from utilsforecast import evaluation, losses

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, seconds, show

MODELS, HISTORY, HORIZON, FOLDS, SEASON = ["a", "b", "c"], 200, 7, 10, 7


def run(options: Namespace) -> None:
    count = 1000 if options.quick else 10_000
    history, cv = backtest(count)
    progress("backtest: four metrics")
    ours, theirs = tables(history, cv)
    # Its one run takes many seconds, so that run is also the check of the values.
    found = []
    slow = seconds(lambda: found.append(theirs()))
    want = found[0].group_by("metric", maintain_order=True).mean().select(MODELS).to_numpy()
    # Its quantile loss is half of the quantile score.
    np.testing.assert_allclose(ours()["value"], (want.T * [1, 1, 1, 2]).ravel())
    fast = seconds(ours)
    print(f"{count:,} series in {FOLDS} folds of {HORIZON} steps, scales included\n")
    row = {"metrics": "MASE, RMSSE, coverage and quantile score", "ours, ms": figure(1000 * fast)}
    show([{**row, "utilsforecast": f"{figure(slow / fast)}x"}])

    rng = np.random.default_rng(0)
    scores = pl.select(model=pl.int_range(12_000) // 100, task=pl.int_range(12_000) % 100)
    call = scores.with_columns(score=rng.lognormal(size=12_000)), None, "score"
    layout = {"per": "task", "model_column": "model", "better": "lower", "baseline": 0}
    best = race(
        {
            "board": partial(pm.leaderboard, *call, "mean_score", **layout),
            "compare": partial(pm.compare, *call, metrics="mean_score", **layout),
        },
        5,
    )
    ratio = figure(best["board"] / best["compare"])
    print(f"\nA leaderboard of 120 models on 100 tasks takes {ratio} times as long as compare.")


def tables(history: pl.DataFrame, cv: pl.DataFrame) -> tuple[Callable, Callable]:
    """Each model's mean of four metrics over the series and folds, ours and theirs."""
    metrics = ["mase", "rmsse", "coverage", "quantile_score"]
    scaled = [partial(loss, seasonality=SEASON) for loss in (losses.mase, losses.rmsse)]
    chosen = [*scaled, losses.coverage, losses.mqloss]

    def ours() -> pl.DataFrame:
        layout = {"per": "unique_id", "order_by": "ds", "cutoff": "cutoff", "season": SEASON}
        rows = pm.with_scales(cv.lazy(), history, "y", **layout)
        models = pm.forecast_models(rows)
        return pm.evaluate(rows, "y", models, metrics, per=["unique_id", "cutoff"]).collect()

    def theirs() -> pl.DataFrame:
        return evaluation.evaluate(cv, chosen, MODELS, history, level=[80], agg_fn="mean")

    return ours, theirs


def backtest(count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """In the layout of statsforecast, and sorted by series and time as utilsforecast needs."""
    rng, length = np.random.default_rng(0), HISTORY + FOLDS * HORIZON
    y = rng.poisson(np.repeat(rng.uniform(1, 50, count), length)).astype(float)
    times = {
        "unique_id": np.repeat(np.arange(count), length),
        "ds": np.tile(np.arange(length), count),
    }
    history = pl.DataFrame({**times, "y": y})
    cv = history.filter(pl.col("ds") >= HISTORY)
    cv = cv.with_columns(cutoff=pl.col("ds") - 1 - (pl.col("ds") - HISTORY) % HORIZON)
    for model in MODELS:
        point = cv["y"] + rng.normal(0, 3, len(cv))
        cv = cv.with_columns(
            **{model: point, f"{model}-lo-80": point - 4, f"{model}-hi-80": point + 4}
        )
    return history, cv
