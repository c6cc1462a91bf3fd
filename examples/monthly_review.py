"""The monthly review of a model in production, as one file to send."""

from datetime import date

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

flights = scored_flights()

review = pm.report(
    flights,
    "late",
    "boosted",
    by=["origin", "carrier"],
    time="date",
    baseline="logistic",
    reference=pl.col("date") < date(2013, 4, 1),
    features=["dep_delay", "air_time", "distance", "hour", "carrier", "dest"],
    cluster="date",  # Flights of one day share its weather.
    title="Late arrivals: the 2013 review",
)
review.save("review.html")
print(review.to_markdown())
print("The whole report is in review.html.")

# The same questions, as tables to act on.
pl.Config(tbl_rows=12, tbl_cols=12, tbl_width_chars=120, float_precision=3)
print(review.tables["drift by date"].filter("drifted"))
audit = pm.compare_groups(
    flights,
    "late",
    "boosted",
    ["recall", "false_positive_rate"],
    by="origin",
    threshold=0.5,
    cluster="date",
)
print(audit.select("origin", "metric", "value", "reference", "ratio", "verdict"))
