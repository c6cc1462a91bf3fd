"""Two whole jobs on the flights data: two models scored by route, and the report."""

import importlib
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import metrics as sk

import polars_metrics as pm
from benchmarks.measure import figure, race, seconds, show

MODELS, KEYS = ["boosted", "logistic"], ["origin", "dest", "month"]
METRICS = {
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "log_loss": sk.log_loss,
    "f1": lambda y, p: sk.f1_score(y, p >= 0.5),
}


def scored_flights() -> pl.DataFrame:
    sys.path.append(str(Path(__file__).parents[2] / "examples"))
    return importlib.import_module("late_arrivals").scored_flights()


def flights_of_both_classes(flights: pl.DataFrame) -> pl.DataFrame:
    """scikit-learn refuses a segment with one class."""
    return flights.filter(pl.col("late").n_unique().over(KEYS) == 2)


def run(options: Namespace) -> None:
    flights = scored_flights()
    mixed = flights_of_both_classes(flights)
    mixed = mixed.filter(month=1) if options.quick else mixed
    ours = partial(pm.evaluate, mixed, "late", MODELS, list(METRICS), by=KEYS, threshold=0.5)
    table, found = mixed.select(*KEYS, "late", *MODELS).to_pandas(), []
    took = seconds(lambda: found.append(table.groupby(KEYS)[["late", *MODELS]].apply(_scores)))
    np.testing.assert_allclose(ours()["value"], found[0].to_numpy().ravel())
    best = race({"plain": ours, "intervals": partial(ours, ci=0.95)}, 5)
    row = {
        "rows": f"{len(mixed):,}",
        "segments": f"{len(found[0]):,}",
        "scikit-learn, s": figure(took),
    }
    show([row | {k: f"{figure(1000 * x)} ms, {figure(took / x)}x" for k, x in best.items()}])
    if not options.quick:
        print(
            f"The report, on {len(flights):,} rows: {figure(seconds(partial(report, flights)))} s"
        )


def _scores(rows: pd.DataFrame) -> pd.Series:
    y = rows["late"].to_numpy()
    return pd.Series([score(y, rows[x].to_numpy()) for x in MODELS for score in METRICS.values()])


def report(flights: pl.DataFrame) -> object:
    """As examples/monthly_review.py makes it."""
    return pm.report(
        flights,
        "late",
        "boosted",
        by=["origin", "carrier"],
        time="date",
        baseline="logistic",
        reference=pl.col("month") < 4,
        features=["dep_delay", "air_time", "distance", "hour", "carrier", "dest"],
        cluster="date",
    )
