"""Score simple delay and air-time predictions for each carrier, streaming from Parquet."""

import tempfile
from pathlib import Path

import polars as pl
from flights import read_flights

import polars_metrics as pm

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

delay, air_time = pl.col("arr_delay"), pl.col("air_time")
air_time_guess = 18 + pl.col("distance") / 8

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "flights.parquet"
    read_flights().write_parquet(path)

    # The delay model: a flight arrives as late as it left.
    scores = (
        pl.scan_parquet(path)
        .group_by("carrier")
        .agg(
            flights=pl.len(),
            no_arrival=delay.null_count(),
            delay_mae=delay.metrics.mae("dep_delay"),
            delay_r2=delay.metrics.r2("dep_delay"),
            delay_mape=delay.metrics.mape("dep_delay"),
            skipping_zeros=delay.metrics.mape("dep_delay", zeros="skip"),
            late_mcc=pm.mcc(delay >= 15, "dep_delay", threshold=15),
            air_rmse=air_time.metrics.rmse(air_time_guess),
            air_mape=air_time.metrics.mape(air_time_guess),
        )
        .sort("flights", descending=True)
        .collect(engine="streaming")
    )

print(scores)
print("A flight with no arrival is left out of every metric.")
print("A delay of exactly 0 has no percentage error, so delay_mape is null unless it is skipped.")
