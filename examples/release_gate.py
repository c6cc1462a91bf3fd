"""May the boosted model replace the logistic one? The exit code is 1 unless every check passes.

It checks each airport. To check by another column, name it: `python release_gate.py carrier`
fails, since the small carriers have too few flights to tell.
"""

import sys
import tempfile

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

pl.Config(tbl_rows=16, tbl_cols=12, tbl_width_chars=140, float_precision=4, fmt_str_lengths=60)

keys, margin = sys.argv[1:] or ["origin"], {"brier": 0.005, "roc_auc": 0.01}
models = "late", "boosted", "logistic", list(margin)

with tempfile.TemporaryDirectory() as folder:
    # This stands in for the files that a scoring job writes, with a folder for each month.
    scored_flights().write_parquet(folder, partition_by="month")
    flights = pl.scan_parquet(folder, hive_partitioning=True)

    # Flights of one day share its weather, so a day is one observation.
    checks = pm.gate(flights, *models, margin=margin, by=keys, total=True, cluster="date").collect()

    # How many flights would a later test need, to find a change of a fifth of the margin?
    difference = {metric: amount / 5 for metric, amount in margin.items()}
    sizes = pm.sample_size(flights, *models, difference=difference, by=keys, cluster="date")
    print(sizes.collect())

print(checks.select(*keys, "metric", "difference", "bound", "margin", "status"))
pm.plot.gate(checks, baseline="logistic").save("gate.html")
print("The chart is in gate.html.")

# Nothing catches its error, which lists the rows that did not pass, so a pipeline stops here.
pm.testing.assert_passed(checks)
print("Every check passed.")
