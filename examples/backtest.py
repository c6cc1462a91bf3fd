"""Backtest forecasts of daily flights on each route, over rolling cutoffs, in lazy queries."""

from datetime import date, timedelta

import polars as pl
from flights import read_flights

import polars_metrics as pm

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

# The routes with about five flights a day or more, and a 0 for a day without one.
departed = read_flights().lazy().drop_nulls("dep_time")
departed = departed.select(unique_id=pl.format("{}-{}", "origin", "dest"), ds="date")
departed = departed.filter(pl.len().over("unique_id") >= 1800)
days = departed.select("unique_id").unique().join(departed.select("ds").unique(), how="cross")
counts = departed.group_by("unique_id", "ds").agg(y=pl.len().cast(pl.Float64))
history = days.join(counts, ["unique_id", "ds"], how="left").fill_null(0).collect().lazy()

# Each model forecasts a week ahead, from the same weekday of earlier weeks. The columns are named
# as statsforecast's are. A new value lies between the ends of nine others four times in five.
weeks = [pl.col("y").shift(7 * back).over("unique_id", order_by="ds") for back in range(1, 10)]
forecasts = {
    "last_week": weeks[0],
    "mean_of_4": pl.mean_horizontal(weeks[:4]),
    "median": pl.concat_list(weeks).list.median(),
    "median-lo-80": pl.min_horizontal(weeks),
    "median-hi-80": pl.max_horizontal(weeks),
}
cutoffs = pl.LazyFrame({"cutoff": [date(2013, 9, 1) + timedelta(weeks=2 * i) for i in range(8)]})
horizon = (pl.col("ds") - pl.col("cutoff")).dt.total_days()
cv = history.with_columns(**forecasts).join(cutoffs, how="cross").filter(horizon.is_between(1, 7))

# The scoring. A model's skill is the share of last week's error that it saves on a typical route.
cv = pm.with_scales(cv, history, "y", per="unique_id", order_by="ds", cutoff="cutoff", season=7)
models, routes = pm.forecast_models(cv), {"per": "unique_id"}
print(pm.evaluate(cv, "y", models, ["mase", "rmsse"], ci=0.95, **routes).collect())
print(pm.evaluate(cv, "y", models["median"], ["coverage", "interval_score"], **routes).collect())
board = pm.leaderboard(cv, "y", models, "rmsse", baseline="last_week", **routes)
print(board.select("model", "win_rate", "could_be_best", "n", skill=1 - pl.col("value")).collect())
