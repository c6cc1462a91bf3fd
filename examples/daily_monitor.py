"""Watch a model day by day: catch a broken feed, date a slow decline, explain a season."""

from datetime import date

import polars as pl
from flights import read_flights
from sklearn.linear_model import LogisticRegression

import polars_metrics as pm

pl.Config(tbl_rows=12, tbl_cols=12, tbl_width_chars=120, float_precision=3)
day = pl.col("date")
flights = read_flights().drop_nulls("arr_delay").with_columns(late=pl.col("arr_delay") >= 15)
january = flights.filter(month=1)
model = LogisticRegression().fit(january.select("dep_delay").to_numpy(), january["late"])

# From 15 October, Newark's feed says that every flight left on time.
is_broken = (day >= date(2013, 10, 15)) & (pl.col("origin") == "EWR")
# From 1 July, LaGuardia's loses one delay in three. That hides in the noise of most days.
is_lost = (
    (day >= date(2013, 7, 1)) & (pl.col("origin") == "LGA") & (pl.int_range(pl.len()) % 3 == 0)
)
reported = flights.select(pl.when(is_broken | is_lost).then(0).otherwise("dep_delay")).to_numpy()
live = flights.with_columns(p=model.predict_proba(reported)[:, 1]).filter(pl.col("month") > 1)

watched = pm.monitor(
    live,
    "late",
    "p",
    ["roc_auc", "brier"],
    time="date",
    every="1d",
    reference=day < date(2013, 4, 1),
    by="origin",
)
alerts = watched.filter(status="worse")
print("Days with an alert, of 275:")
print(alerts.group_by("origin", "metric").len().sort("origin", "metric"))
shown = "origin", "period", "value", "expected", "lower", "reason", "since"
for origin, planted in {"EWR": date(2013, 10, 15), "LGA": date(2013, 7, 1)}.items():
    after = alerts.filter(pl.col("period") >= planted, origin=origin, metric="roc_auc")
    first = after.row(0, named=True)
    print(f"{origin} broke on {planted}. First alert: {first['period']}, since {first['since']}.")
    print(after.select(shown).head(3))

pm.plot.monitor(watched).save("monitor.html")
print("The control chart is in monitor.html.")

# The Brier score fell after the summer. Did the model get better, or the traffic easier?
left = pl.col("dep_delay")
departure = (
    pl.when(left <= 0)
    .then(pl.lit("on time"))
    .when(left <= 40)
    .then(pl.lit("up to 40 minutes late"))
    .otherwise(pl.lit("later"))
)
seasons = live.filter(pl.col("month").is_in([7, 9])).with_columns(departure=departure)
change = pm.explain_change(
    seasons, "late", "p", "brier", by="departure", reference=pl.col("month") == 7, total=True
)
print("From July to September. The last row is the total:")
print(change.select("departure", "share_before", "share", "value_before", "value", "mix", "within"))
