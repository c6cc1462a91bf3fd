"""Score each day's flights once and store the sums. Then report from those files alone."""

from datetime import date
from pathlib import Path

import polars as pl
from flights import read_flights

import polars_metrics as pm

pl.Config(tbl_rows=12, tbl_cols=12, tbl_width_chars=120, float_precision=3)
day, folder = pl.col("date"), Path("sums")
folder.mkdir(exist_ok=True)

# Two guesses of the arrival delay. From 10 March, the new one gets no delays from Newark.
is_broken = (day >= date(2013, 3, 10)) & (pl.col("origin") == "EWR")
flights = read_flights().filter(day <= date(2013, 3, 15))
flights = flights.with_columns(
    old=pl.col("dep_delay") * 0.5,
    new=pl.when(is_broken).then(0).otherwise("dep_delay") * 1.0 - 4,
)

# The nightly job. It sees one day's rows, which may then be deleted.
for (today,), rows in flights.group_by("date"):
    sums = pm.summarize(
        rows, "arr_delay", "new", ["mae", "r2"], by=["date", "origin"], baseline="old"
    )
    sums.write_parquet(folder / f"{today}.parquet")
del flights

stored = pl.scan_parquet(folder)
march = stored.filter(day.dt.month() == 3)
figures = pm.evaluate(march, "arr_delay", "new", "r2", by="origin", total=True, ci=0.95)
print("The month to date. The last row is the total:")
print(figures.select("origin", "value", "lower", "upper", "n").collect())

# A day's flights share its weather, so the days are the observations.
february = stored.filter(day.dt.month() == 2)
checks = pm.gate(
    february, "arr_delay", "new", "old", "mae", margin=0.02, by="origin", cluster="date"
)
print("Was the new model fit to replace the old one in February?")
print(checks.select("origin", "value", "baseline", "status").collect())

watched = pm.monitor(
    stored, "arr_delay", "new", "r2", time="date", by="origin", reference=day < date(2013, 3, 1)
)
print("The alerts since February:")
print(watched.filter(status="worse").select("origin", "period", "value", "since").collect())
