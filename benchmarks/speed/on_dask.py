"""Tables of a Dask DataFrame, beside Dask's own grouped mean of the same loss."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext

import dask.dataframe as dd
import numpy as np
import polars as pl
from distributed import Client

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show
from benchmarks.speed.data import predictions

CLUSTER = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


def run(options: Namespace) -> None:
    rows, table = 1_000_000 if options.quick else 20_000_000, []
    data = predictions(rows).select("label", "p", g=pl.col("g10000") % 1000)
    with tempfile.TemporaryDirectory() as folder:
        for place, part in enumerate(data.iter_slices(rows // 20)):
            part.write_parquet(f"{folder}/{place}.parquet")
        for name in ("threads", "two processes"):
            progress(f"dask: {name}")
            with nullcontext() if name == "threads" else Client(**CLUSTER):
                table += [{"on": name} | row for row in _jobs(dd.read_parquet(folder))]
    print(f"{rows:,} Parquet rows in 20 files and 1,000 groups\n")
    show(table)


def _jobs(frame: dd.DataFrame) -> Iterator[dict[str, object]]:
    def theirs() -> np.ndarray:
        losses = frame.assign(loss=(frame["label"] - frame["p"]) ** 2)
        return losses.groupby("g")["loss"].mean().compute().sort_index().to_numpy()

    def ours(metric: str, **options: object) -> np.ndarray:
        return pm.evaluate(frame, "label", "p", metric, **options).compute()["value"].to_numpy()

    np.testing.assert_allclose(ours("brier", by="g").astype(float), theirs())
    work = {
        "Dask's own mean": theirs,
        "Brier": lambda: ours("brier", by="g"),
        "Brier, with intervals and a total": lambda: ours("brier", by="g", ci=0.95, total=True),
        "approximate AUC of the whole": lambda: ours("roc_auc", approximate=True),
        "exact AUC, by a shuffle": lambda: ours("roc_auc", by="g"),
    }
    best = race(work, 3)
    for job, took in best.items():
        yield {"job": job, "s": figure(took), "ratio": figure(best["Dask's own mean"] / took)}
