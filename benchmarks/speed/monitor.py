"""What `monitor` costs: beside `evaluate` and NannyML, as the periods grow, and over Parquet."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from datetime import date
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import Worker, figure, peak_mb, progress, race, seconds, show
from benchmarks.speed.drift import run_peer

DAILY = {"time": "day", "every": "1d", "reference": 30}


def draw(segments: int, days: int, rows: int) -> pl.DataFrame:
    """In order of the day, as a log is, with this many rows in each segment and day."""
    rng, place = np.random.default_rng(0), np.arange(segments * days * rows)
    p = rng.random(len(place))
    columns = {"segment": place % segments, "day": place // (segments * rows)}
    frame = pl.DataFrame({**columns, "y": (rng.random(len(p)) < p).astype(np.int8), "p": p})
    return frame.with_columns(day=pl.lit(date(2020, 1, 1)) + pl.duration(days="day"))


def run(options: Namespace) -> None:
    segments = 20 if options.quick else 1000
    show([_beside_evaluate(segments, 365, metric) for metric in ("brier", "roc_auc")])
    show([_beside_evaluate(segments // 10, days, "brier") for days in (365, 3650)])
    with tempfile.TemporaryDirectory() as folder:
        if not options.quick:
            show([_beside_nannyml(options, folder)])
        files, day = 1 if options.quick else 10, pl.col("day")
        part = draw(100, 37, 27 if options.quick else 2703)
        for i in range(files):
            part.with_columns(day + pl.duration(days=37 * i)).write_parquet(f"{folder}/log{i}.pq")
        progress("monitor: Parquet")
        with Worker(_scan, f"{folder}/log*.pq", bare=True) as worker:
            took, mb = worker.next()
    show([{"Parquet rows": f"{files * len(part):,}", "seconds": took, "peak MB": mb}])


def _beside_evaluate(segments: int, days: int, metric: str) -> dict[str, object]:
    progress(f"monitor: {metric}, {segments} segments by {days} days")
    given = draw(segments, days, 20), "y", "p", metric
    work = {
        "monitor": partial(pm.monitor, *given, by="segment", **DAILY),
        "evaluate": partial(pm.evaluate, *given, by=["segment", "day"], ci=0.99),
    }
    np.testing.assert_allclose(*(each()["value"] for each in work.values()))
    best = race(work, 3)
    return {
        "segments by days": f"{segments:,} by {days:,}",
        "metric": metric,
        "monitor, ms": figure(1000 * best["monitor"]),
        "over evaluate": f"{best['monitor'] / best['evaluate']:.2f}",
    }


def _beside_nannyml(options: Namespace, folder: str) -> dict[str, object]:
    progress("monitor: NannyML")
    rows = draw(1, 365, 2740).with_columns(guess=(pl.col("p") >= 0.5).cast(pl.Int8))
    rows.write_parquet(f"{folder}/scored.parquet")
    row: dict[str, object] = {"rows": f"{len(rows):,}"}
    theirs = run_peer("monitor_peer.py", "nannyml", options.peers, folder)
    for names, peer in theirs.items():
        ours = partial(pm.monitor, rows, "y", "p", names.split(), threshold=0.5, **DAILY)
        np.testing.assert_allclose(ours()["value"], peer["values"])
        took = race({"ours": ours}, 5)["ours"]
        row[names] = f"{figure(1000 * took)} ms, {figure(peer['seconds'] / took)}x"
    return row


def _scan(files: str) -> Iterator[tuple[str, str]]:
    query = pm.monitor(
        pl.scan_parquet(files), "y", "p", ["brier", "log_loss"], by="segment", **DAILY
    )
    yield figure(seconds(query.collect)), figure(peak_mb())
