"""Is the boosted model better than the logistic one, and where does it still fail?"""

from functools import partial

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

pl.Config(tbl_rows=16, tbl_cols=12, tbl_width_chars=120, float_precision=4, fmt_str_lengths=60)

flights, metrics = scored_flights(), ["brier", "roc_auc"]

# Flights of one day share its weather, so a day is one observation.
models = ["boosted", "logistic"]
print(pm.evaluate(flights, "late", models, metrics, by="month", ci=0.95, cluster="date"))

compare = partial(pm.compare, flights, "late", "boosted", "logistic", metrics, details=True)
shown = ["metric", "difference", "lower", "upper", "verdict", "n", "n_units"]
verdicts = compare(by="carrier", cluster="date", total=True)
print(verdicts.select("carrier", *shown))

# If a storm lasts for days, whole stretches of time must stay together. That is a sterner test.
print(compare(order_by="date").select(shown))

# Numbers are searched by ranges. A flight that left a little late is the hardest to call.
worst = partial(pm.worst_segments, flights, "late", "boosted", "brier", cluster="date")
print(worst(by=["carrier", "origin"], ranges=["dep_delay", "distance"]))

large = verdicts.filter(pl.col("n") > 1000)
pm.plot.differences(large, baseline="logistic").save("comparison.html")
print("The chart is in comparison.html.")
