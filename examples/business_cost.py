"""Score a cost of one's own for each carrier, streamed from Parquet, with intervals."""

import tempfile
from pathlib import Path

import polars as pl
from flights import read_flights

import polars_metrics as pm

pl.Config(tbl_rows=16, tbl_cols=12, tbl_width_chars=120, float_precision=1)


def dollars(delay: pl.Expr, announced: pl.Expr) -> pl.Expr:
    """A crew that waits for a late aircraft costs $3 a minute, and an unmet aircraft $8."""
    return 3 * (delay - announced).clip(0) + 8 * (announced - delay).clip(0)


cost = pm.define("cost_per_flight", dollars, better="lower", bounds=(0, None))
as_it_left, cautious = pl.col("dep_delay"), pl.col("dep_delay") - 15

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "flights.parquet"
    read_flights().write_parquet(path)
    flights = pl.scan_parquet(path)

    models = {"as it left": as_it_left, "15 minutes less": cautious}
    costs = pm.evaluate(flights, "arr_delay", models, cost, by="carrier", ci=0.95)
    print(costs.collect(engine="streaming"))

    verdicts = pm.compare(flights, "arr_delay", cautious, as_it_left, cost, by="carrier")
    print(verdicts.select("carrier", "difference", "lower", "upper", "verdict", "n").collect())
