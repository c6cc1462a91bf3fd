"""Score each carrier on a Dask cluster, here two local processes. Needs the `dask` extra."""

import tempfile

import dask.dataframe as dd
import polars as pl
from distributed import Client
from flights import read_flights

import polars_metrics as pm

if __name__ == "__main__":
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as folder, Client(**local):
        for (month,), flights in read_flights().group_by("month"):
            flights.write_parquet(f"{folder}/{month}.parquet")

        frame = dd.read_parquet(folder, dtype_backend="pyarrow")
        late = pl.col("arr_delay") >= 15
        scores = pm.evaluate(frame, late, "dep_delay", ["roc_auc", "ks"], by="carrier")
        print(pl.from_pandas(scores.compute()))
