"""Backtest forecasts of daily flights on each route, over rolling cutoffs, in lazy queries."""

from datetime import date, timedelta
from functools import partial

import polars as pl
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
    last_week=weeks[0],
    mean_of_4=pl.mean_horizontal(weeks[:4]),
    median_of_8=pl.concat_list(weeks).list.median(),
    low=pl.min_horizontal(weeks),
    high=pl.max_horizontal(weeks),
)

# Each route's scales and volume are those that were known at the cutoff.
cutoffs = pl.LazyFrame({"cutoff": [date(2013, 9, 1) + timedelta(weeks=4 * i) for i in range(4)]})
horizon = (pl.col("date") - pl.col("cutoff")).dt.total_days().alias("horizon")
rows, unit = forecasts.join(cutoffs, how="cross"), ["origin", "dest", "cutoff"]
naive = {"order_by": "date", "season": 7, "skip_leading_zeros": True}
history = rows.filter(horizon <= 0).group_by(unit)
known = history.agg(pm.naive_mae("y", **naive), pm.naive_mse("y", **naive), volume=pl.sum("y"))
folds = rows.filter(horizon.is_between(1, 7)).join(known, on=unit).collect()

# A route with a flat history has no scale, and is counted in n_missing.
models = ["last_week", "mean_of_4", "median_of_8"]
mase, rmsse = partial(pm.mase, scale="naive_mae"), partial(pm.rmsse, scale="naive_mse")
table = pm.evaluate(folds, "y", models, mase, by=horizon, per=unit)
print(table.pivot("model", index=["horizon", "n", "n_missing"], values="value"))
print(pm.evaluate(folds, "y", pm.Model(lower="low", upper="high"), "coverage", by="cutoff"))

route = ["origin", "dest"]
print(pm.leaderboard(folds, "y", models, rmsse, per=unit, per_weights="volume", cluster=route))
