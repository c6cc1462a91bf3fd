"""Three models over many series, beside utilsforecast: single metrics, and a whole table."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal
from utilsforecast import evaluation, losses

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

MODELS, HISTORY, HORIZON, SEASON = ["a", "b", "c"], 200, 28, 7


def run(options: Namespace) -> None:
    count = 1000 if options.quick else 10_000
    train, test = series(count)
    models = pl.col(MODELS)
    exprs = {
        "mae": pm.mae("y", models),
        "smape": pm.smape("y", models),
        "mase": pm.mase("y", models, scale="scale"),
    }
    theirs = {
        "mae": losses.mae,
        "smape": losses.smape,
        "mase": partial(losses.mase, seasonality=SEASON),
    }

    def ours(*names: str) -> pl.DataFrame:
        rows = test.lazy()
        if "mase" in names:
            scale = pm.naive_mae("y", order_by="ds", season=SEASON)
            rows = rows.join(train.lazy().group_by("unique_id").agg(scale=scale), on="unique_id")
        return rows.group_by("unique_id").agg(exprs[name] for name in names).collect()

    def peer(name: str) -> pl.DataFrame:
        return theirs[name](test, MODELS, **({"train_df": train} if name == "mase" else {}))

    contests = {name: (partial(ours, name), partial(peer, name)) for name in exprs}
    for name, (mine, other) in contests.items():
        # Its sMAPE runs from 0 to 1.
        want = other().with_columns(models * (2 if name == "smape" else 1))
        got = mine().rename({f"{model}_{name}": model for model in MODELS})
        assert_frame_equal(got, want, check_row_order=False)
    whole = partial(evaluation.evaluate, test, list(theirs.values()), MODELS, train)
    contests["all three"] = partial(ours, *exprs), whole
    with_scales, from_scales, their_table = tables(train, test)
    contests["a table of four, with its scales"] = with_scales, their_table
    contests["the same, from scales at hand"] = from_scales, their_table

    table = []
    for name, (mine, other) in contests.items():
        progress(f"backtest: {name}")
        best = race({"ours": mine, "theirs": other}, 3 if options.quick else 15)
        ratio = f"{figure(best['theirs'] / best['ours'])}x"
        table.append(
            {"metric": name, "ours, ms": figure(1000 * best["ours"]), "utilsforecast": ratio}
        )
    print(f"{count:,} series, {HISTORY} steps of history and {HORIZON} of forecast\n")
    show(table)


def tables(train: pl.DataFrame, test: pl.DataFrame) -> tuple[Callable, ...]:
    """Each model's mean MASE, RMSSE, coverage and quantile score over the series and folds."""
    # Two folds, in the layout of statsforecast's cross-validation.
    train = pl.concat([train, test.drop(MODELS)]).sort("unique_id", "ds")
    cutoff = HISTORY - 1 + (pl.col("ds") - HISTORY) // (HORIZON // 2) * (HORIZON // 2)
    test = test.with_columns(
        cutoff.alias("cutoff"),
        *((pl.col(m) - 4).alias(f"{m}-lo-80") for m in MODELS),
        *((pl.col(m) + 4).alias(f"{m}-hi-80") for m in MODELS),
    )
    models = {
        m: pm.Model(
            m,
            lower=(low := f"{m}-lo-80"),
            upper=(high := f"{m}-hi-80"),
            quantiles={0.1: low, 0.9: high},
        )
        for m in MODELS
    }
    metrics = [
        partial(pm.mase, scale="naive_mae"),
        partial(pm.rmsse, scale="naive_mse"),
        "coverage",
        "quantile_score",
    ]

    history, unit = {"order_by": "ds", "season": SEASON}, ["unique_id", "cutoff"]
    # The recipe of docs/forecasting.md.
    numbered = test.lazy().select(unit).unique().with_row_index("fold")
    known = numbered.join(train.lazy(), on="unique_id", maintain_order="left").filter(
        pl.col("ds") <= pl.col("cutoff")
    )
    naive = [pm.naive_mae("y", **history), pm.naive_mse("y", **history)]
    scales = known.group_by("fold").agg(pl.first(*unit), *naive)

    def ours(scales: pl.LazyFrame = scales) -> pl.DataFrame:
        folds = test.lazy().join(scales, on=unit, how="left").collect()
        return pm.evaluate(folds, "y", models, metrics, per=unit)

    def theirs() -> pl.DataFrame:
        scaled = [partial(loss, seasonality=SEASON) for loss in (losses.mase, losses.rmsse)]
        chosen = [*scaled, losses.coverage, losses.mqloss]
        return evaluation.evaluate(test, chosen, MODELS, train, level=[80], agg_fn="mean")

    # Its quantile loss is half of the quantile score.
    want = theirs().group_by("metric", maintain_order=True).mean().select(
        MODELS
    ).to_numpy() * np.array([[1], [1], [1], [2]])
    np.testing.assert_allclose(ours()["value"], want.T.ravel())
    return ours, partial(ours, scales.collect().lazy()), theirs


def series(count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Sorted by series and time, as utilsforecast needs."""
    rng, length = np.random.default_rng(0), HISTORY + HORIZON
    y = rng.poisson(np.repeat(rng.uniform(1, 50, count), length)).astype(float)
    frame = pl.DataFrame(
        {
            "unique_id": np.repeat(np.arange(count), length),
            "ds": np.tile(np.arange(length), count),
            "y": y,
            **{model: y + rng.normal(0, 3, len(y)) for model in MODELS},
        }
    )
    is_history = pl.col("ds") < HISTORY
    return frame.filter(is_history).drop(MODELS), frame.remove(is_history)
