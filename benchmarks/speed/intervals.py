"""What an interval costs over its metric, and the bootstrap beside polarbearings'."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import polarbearings as pb
import polars as pl

import polars_metrics as pm
from benchmarks.measure import Worker, figure, peak_mb, progress, race, seconds, show
from benchmarks.speed.data import aggregate, key, predictions
from polars_metrics._core import reuse

METRICS = {
    "mae": ("y", "y_hat", pm.mae),
    "mape": ("y", "y_hat", pm.mape),
    "r2": ("y", "y_hat", pm.r2),
    "f1": ("label", "p", partial(pm.f1, threshold=0.5)),
    "mcc": ("label", "p", partial(pm.mcc, threshold=0.5)),
    "qwk": ("grade", "grade_hat", pm.qwk),
    "macro f1": ("grade", "grade_hat", partial(pm.f1, average="macro", labels=range(5))),
    "mcc, undeclared": ("grade", "grade_hat", pm.mcc),
    "macro f1, undeclared": ("grade", "grade_hat", partial(pm.f1, average="macro")),
    "linear kappa, undeclared": ("grade", "grade_hat", partial(pm.cohen_kappa, weighting="linear")),
    "median_absolute_error": ("y", "y_hat", pm.median_absolute_error),
    "accuracy": ("grade", "grade_hat", pm.accuracy),
    "log_loss": ("label", "p", pm.log_loss),
    "average_precision": ("label", "p", pm.average_precision),
    "brier": ("label", "p", pm.brier),
    "ece": ("label", "p", pm.ece),
    "roc_auc": ("label", "p", pm.roc_auc),
}


def run(options: Namespace) -> None:
    sizes = [(100_000, 100)] + [(2_000_000, 100), (2_000_000, 10_000)] * (not options.quick)
    frames = {rows: predictions(rows) for rows, _ in sizes}
    table = []
    for name, (y, p, metric) in METRICS.items():
        progress(f"intervals: {name}")
        exprs = {"metric": metric(y, p), "interval": pm.confidence_interval(y, p, metric)}
        table.append({"metric": name})
        for rows, groups in sizes:
            work = {k: partial(_afresh, frames[rows], key(groups), e) for k, e in exprs.items()}
            best = race(work, 15 if rows == 100_000 else 2)
            ratio = f"{figure(best['interval'] / best['metric'])}x"
            table[-1][f"{rows:,} rows, {groups:,} groups"] = f"{ratio} ({best['interval']:.3f} s)"
    print("The time of an interval over that of its metric\n")
    show(table)
    _many_classes(frames[100_000].head(1000))
    _many_resamples((1000, 3000) if options.quick else (1000, 10_000, 100_000))
    _bootstraps(resamples=100 if options.quick else 1000, turns=1 if options.quick else 5)


def _afresh(frame: pl.DataFrame, by: str | None, expr: pl.Expr) -> None:
    """A metric keeps its built expression and an interval does not, so here neither may."""
    reuse._built.cache_clear()
    aggregate(frame, by, expr)


def _many_classes(frame: pl.DataFrame) -> None:
    metrics = {
        "mcc of 32 classes": partial(pm.mcc, labels=range(32)),
        "linear kappa of 16": partial(pm.cohen_kappa, weighting="linear", labels=range(16)),
    }
    work = {
        name: partial(
            aggregate, frame, "g100", pm.difference("grade", "grade_hat", "label", metric)
        )
        for name, metric in metrics.items()
    }
    print("A paired test of declared classes on 1,000 rows, which is nearly all planning\n")
    show([{"metric": name, "ms": figure(1000 * best)} for name, best in race(work, 3).items()])


def _many_resamples(counts: tuple[int, ...]) -> None:
    table = []
    for count in counts:
        progress(f"intervals: {count:,} resamples")
        with Worker(_resample_few_rows, count, bare=True) as worker:
            took, mb = worker.next()
        table.append({"resamples": f"{count:,}", "seconds": figure(took), "peak MB": figure(mb)})
    print("A bootstrap of 20 rows\n")
    show(table)


def _resample_few_rows(count: int) -> Iterator[tuple[float, float]]:
    ci = pm.confidence_interval("y", "y_hat", "mae", method="bootstrap", n_resamples=count)
    yield seconds(partial(aggregate, predictions(20), None, ci)), peak_mb()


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
