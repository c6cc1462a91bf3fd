"""Backtest forecasts of daily flights on each route, over rolling cutoffs, in lazy queries."""

from datetime import date, timedelta

import polars as pl
import polars.selectors as cs
from flights import read_flights

import polars_metrics as pm

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

departed = read_flights().lazy().drop_nulls("dep_time")
days = departed.select("date").unique()
routes = departed.select("origin", "dest").unique()
counts = departed.group_by("origin", "dest", "date").agg(y=pl.len().cast(pl.Float64))
daily = routes.join(days, how="cross").join(counts, ["origin", "dest", "date"], how="left")

# Each model forecasts a week ahead, from the same weekday of earlier weeks.
y = pl.col("y").fill_null(0)
weeks = [y.shift(7 * back).over("origin", "dest", order_by="date") for back in range(1, 9)]
forecasts = daily.with_columns(
    y,
    model_last_week=weeks[0],
    model_mean_of_4=pl.mean_horizontal(weeks[:4]),
    model_median_of_8=pl.concat_list(weeks).list.median(),
    low=pl.min_horizontal(weeks),
    high=pl.max_horizontal(weeks),
)

# History and forecasts share the frame. A forecast is null wherever it is not to be scored.
cutoffs = pl.LazyFrame({"cutoff": [date(2013, 9, 1) + timedelta(weeks=4 * i) for i in range(4)]})
is_history = pl.col("date") <= pl.col("cutoff")
models = cs.starts_with("model_")
folds = (
    forecasts.join(cutoffs, how="cross")
    .filter(pl.col("date") <= pl.col("cutoff") + timedelta(weeks=1))
    .with_columns(pl.when(~is_history).then(models | cs.by_name("low", "high")))
)

history = {"order_by": "date", "where": is_history, "skip_leading_zeros": True}
per_route = folds.group_by("cutoff", "origin", "dest").agg(
    pm.mase("y", models, scale=pm.naive_mae("y", season=7, **history))
)
# A route with a flat history has no scale. Its MASE is null, which the mean leaves out.
mean_mase = per_route.group_by("cutoff").agg(models.mean())
pooled = folds.group_by("cutoff").agg(pm.wape("y", models), pm.coverage("y", "low", "high"))
table = mean_mase.join(pooled, on="cutoff").sort("cutoff")
print(table.rename(lambda name: name.removeprefix("model_")).collect())


def weighted_rmsse(level: list[str]) -> pl.LazyFrame:
    """RMSSE of each series at a level of the hierarchy, weighted by its last four weeks."""
    series = folds.group_by("cutoff", "date", *level).agg(
        pl.col("y").sum(), pl.when(models.count() > 0).then(models.sum())
    )
    recent = is_history & (pl.col("date") > pl.col("cutoff") - timedelta(weeks=4))
    scores = series.group_by("cutoff", *level).agg(
        pm.rmsse("y", models, scale=pm.naive_mse("y", **history)),
        volume=pl.col("y").filter(recent).sum(),
    )
    volume = pl.col("volume") * models.is_not_null()
    weighted = (models * pl.col("volume")).sum() / volume.sum()
    return scores.select(pl.lit(" and ".join(level) or "all").alias("level"), weighted)


levels = pl.concat(map(weighted_rmsse, [[], ["origin"], ["origin", "dest"]]))
overall = levels.select(pl.lit("mean of levels").alias("level"), models.mean())
print(pl.concat([levels, overall]).collect())
