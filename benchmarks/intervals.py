"""What an interval costs over its metric, and the bootstrap beside polarbearings'."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import polarbearings as pb
import polars as pl

import polars_metrics as pm
from benchmarks.data import aggregate, key, predictions
from benchmarks.measure import Worker, figure, peak_mb, progress, race, show

METRICS = {
    "mae": ("y", "y_hat", pm.mae),
    "mape": ("y", "y_hat", pm.mape),
    "r2": ("y", "y_hat", pm.r2),
    "f1": ("label", "p", partial(pm.f1, threshold=0.5)),
    "mcc": ("label", "p", partial(pm.mcc, threshold=0.5)),
    "qwk": ("grade", "grade_hat", pm.qwk),
    "macro f1": ("grade", "grade_hat", partial(pm.f1, average="macro", labels=range(5))),
    "brier": ("label", "p", pm.brier),
    "ece": ("label", "p", pm.ece),
    "roc_auc": ("label", "p", pm.roc_auc),
}


def run(options: Namespace) -> None:
    frame = predictions(200_000 if options.quick else 2_000_000)
    table = []
    for name, (y, p, metric) in METRICS.items():
        progress(f"intervals: {name}")
        exprs = {"metric": metric(y, p), "interval": pm.confidence_interval(y, p, metric)}
        table.append({"metric": name})
        for groups in (100,) if options.quick else (1, 100, 10_000):
            work = {kind: partial(aggregate, frame, key(groups), e) for kind, e in exprs.items()}
            best = race(work, 2 if options.quick else 5)
            table[-1][f"{groups:,} groups"] = f"{figure(best['interval'] / best['metric'])}x"
    print(f"The time of an interval over that of its metric, {len(frame):,} rows\n")
    show(table)
    _bootstraps(resamples=100 if options.quick else 1000, turns=1 if options.quick else 5)


def _bootstraps(resamples: int, turns: int) -> None:
    runs: dict[str, list[tuple[float, float, float]]] = {"polars_metrics": [], "polarbearings": []}
    for library in [*runs] * turns:
        progress(f"intervals: bootstrap, {library}")
        with Worker(_bootstrap, library, resamples, bare=True) as worker:
            runs[library].append(worker.next())
    table, widths = [], []
    for library, results in runs.items():
        took, mb, width = zip(*results, strict=True)
        widths.append(width[0])
        table.append({"library": library, "seconds": figure(min(took)), "peak MB": figure(max(mb))})
    # The draws differ, so the two can agree only roughly.
    assert abs(widths[0] / widths[1] - 1) < 0.1, widths
    print(f"A bootstrap of MAE: {resamples:,} resamples of 100,000 rows in 100 groups\n")
    show(table)


def _bootstrap(library: str, resamples: int) -> Iterator[tuple[float, float, float]]:
    frame, start = predictions(100_000), time.perf_counter()
    if library == "polars_metrics":
        ci = pm.confidence_interval("y", "y_hat", "mae", method="bootstrap", n_resamples=resamples)
        width = aggregate(frame, "g100", ci).unnest("mae").select(pl.col("upper") - pl.col("lower"))
    else:
        found = pb.bootstrap_ci(frame, pb.mae, "y", "y_hat", n_resamples=resamples, by="g100")
        width = found.select(pl.col("high") - pl.col("low"))
    yield time.perf_counter() - start, peak_mb(), width.mean().item()
