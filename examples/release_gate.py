"""May the boosted model replace the logistic one, for every airport and carrier?"""

from functools import partial

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

pl.Config(tbl_rows=16, tbl_cols=12, tbl_width_chars=140, float_precision=4, fmt_str_lengths=60)

flights, margin = scored_flights(), {"brier": 0.005, "roc_auc": 0.01}
pair = flights, "late", "boosted", "logistic", list(margin)

# Flights of one day share its weather, so a day is one observation.
gate = partial(pm.gate, *pair, margin=margin, cluster="date")
airports = gate(by="origin", total=True)
print(airports.select("origin", "metric", "difference", "bound", "margin", "status"))
pm.testing.assert_passed(airports)

# Small carriers have too few flights to tell. That is no pass, and the error says which they are.
carriers = gate(by="carrier", total=True)
try:
    pm.testing.assert_passed(carriers)
except AssertionError as error:
    print(error)

# How many flights would a later test need, to find a change of a fifth of the margin?
difference = {metric: amount / 5 for metric, amount in margin.items()}
print(pm.sample_size(*pair, difference=difference, by="origin", cluster="date"))

pm.plot.gate(carriers, baseline="logistic").save("gate.html")
print("The chart is in gate.html.")
