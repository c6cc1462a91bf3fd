"""Score and monitor the flights on a Dask cluster of two processes. Needs the `dask` extra."""

import tempfile

import dask.dataframe as dd
import polars as pl
from distributed import Client
from flights import read_flights

import polars_metrics as pm

if __name__ == "__main__":
    pl.Config(tbl_cols=11, tbl_width_chars=140, float_precision=3)
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as folder, Client(**local):
        for (month,), flights in read_flights().group_by("month"):
            flights.write_parquet(f"{folder}/{month}.parquet")
        frame = dd.read_parquet(folder, dtype_backend="pyarrow")

        # The delay at departure serves as a forecast of the delay on arrival.
        delays, late = ("arr_delay", "dep_delay"), (pl.col("arr_delay") >= 15, "dep_delay")
        by_origin = {"by": "origin", "total": True, "ci": 0.95}
        tables = {
            "Merged sums": pm.evaluate(frame, *delays, ["mae", "r2"], **by_origin),
            "Merged counts": pm.evaluate(frame, *late, "roc_auc", approximate=True, **by_origin),
            "Exact, by a shuffle": pm.evaluate(frame, *late, "roc_auc", by="origin"),
        }
        for title, table in tables.items():
            print(title, pl.from_pandas(table.compute()))

        weekly = {"time": pl.date("year", "month", "day"), "every": "1w", "reference": 12}
        weeks = pl.from_pandas(pm.monitor(frame, *delays, "mae", **weekly).compute())
        shown = weeks.select("period", "value", "expected", "lower", "upper", "status")
        print("The three worst weeks, against the first twelve", shown.top_k(3, by="value"))
