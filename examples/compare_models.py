"""Is the boosted model better than the logistic one, and where does it still fail?"""

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

pl.Config(tbl_rows=16, tbl_cols=12, tbl_width_chars=120, float_precision=4)

flights, metrics = scored_flights(), ["brier", "roc_auc"]

# Flights of one day share its weather, so a day is one observation.
models = ["boosted", "logistic"]
print(pm.evaluate(flights, "late", models, metrics, by="month", ci=0.95, cluster="date"))

verdicts = pm.compare(flights, "late", "boosted", "logistic", metrics, by="carrier", cluster="date")
print(verdicts.select("carrier", "metric", "difference", "p_adjusted", "verdict", "n"))

print(pm.worst_segments(flights, "late", "boosted", "brier", by=["carrier", "month"]))

large = verdicts.filter(pl.col("n") > 1000)
pm.plot.differences(large).properties(title="Boosted minus logistic").save("comparison.html")
print("The chart is in comparison.html.")
