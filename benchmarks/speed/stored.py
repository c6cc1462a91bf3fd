"""Stored sums: the cost of making them, their size, and a nightly job beside a scan of the rows."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import polars_metrics as pm
from benchmarks.measure import Worker, figure, peak_mb, progress, race, seconds, show

SEGMENTS, DISTINCT_DAYS = 100, 7


def run(options: Namespace) -> None:
    size, days = (20_000, 35) if options.quick else (1_000_000, 365)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dates = _write_days(folder, size, days)
        rows = pl.scan_parquet(folder / "rows", hive_partitioning=True)
        _show_cost(rows.filter(pl.col("date") < dates[20]), folder)
        _show_nightly(rows, folder, dates)
        with Worker(_memory, folder, dates[min(100, days - 1)], bare=True) as worker:
            show([worker.next()])


def _write_days(folder: Path, size: int, days: int) -> list[date]:
    """A week of files, linked again for each later week."""
    rng, dates = np.random.default_rng(0), [date(2025, 1, 1) + timedelta(i) for i in range(days)]
    for day in range(DISTINCT_DAYS):
        y, segment = rng.normal(10, 3, size), rng.integers(0, SEGMENTS, size)
        rows = pl.DataFrame({"segment": segment, "y": y, "p": y + rng.normal(size=size)})
        rows.write_parquet(folder / f"{day}.parquet")
    for day, each in enumerate(dates):
        (own := folder / "rows" / f"date={each}").mkdir(parents=True)
        (own / "0.parquet").symlink_to(folder / f"{day % DISTINCT_DAYS}.parquet")
    return dates


def _show_cost(rows: pl.LazyFrame, folder: Path) -> None:
    table, keys, path = [], ["date", "segment"], folder / "one day.parquet"
    for metrics in ["rmse"], ["mape"], ["r2"], ["rmse", "mape", "r2"]:
        progress(f"stored sums: {metrics}")
        work = {
            "summarize": lambda x=metrics: pm.summarize(rows, "y", "p", x, by=keys).collect(),
            "evaluate": lambda x=metrics: pm.evaluate(
                rows, "y", "p", x, by=keys, ci=0.95
            ).collect(),
        }
        sums = work["summarize"]()
        assert_frame_equal(
            pm.evaluate(sums, "y", "p", metrics, by=keys, ci=0.95), work["evaluate"]()
        )
        times = race(work, 3)
        sums.filter(pl.col("date") == pl.col("date").min()).write_parquet(path)
        table.append(
            {
                "metrics": ", ".join(metrics),
                "summarize over evaluate": figure(times["summarize"] / times["evaluate"]),
                "bytes for a segment and metric": path.stat().st_size // SEGMENTS // len(metrics),
            }
        )
    show(table)


def _show_nightly(rows: pl.LazyFrame, folder: Path, dates: list[date]) -> None:
    (stored := folder / "sums").mkdir()

    def store(day: date) -> None:
        today = pl.scan_parquet(folder / "rows" / f"date={day}", hive_partitioning=False)
        sums = pm.summarize(today.with_columns(date=day), "y", "p", "rmse", by=["date", "segment"])
        sums.sink_parquet(stored / f"{day}.parquet")

    def watch(frame: pl.LazyFrame) -> pl.DataFrame:
        return pm.monitor(
            frame, "y", "p", "rmse", time="date", by="segment", reference=28
        ).collect()

    def nightly() -> pl.DataFrame:
        store(dates[-1])
        return watch(pl.scan_parquet(stored))

    for place, day in enumerate(dates):
        if place < DISTINCT_DAYS:
            store(day)
        else:
            earlier = pl.read_parquet(stored / f"{dates[place % DISTINCT_DAYS]}.parquet")
            earlier.with_columns(date=day).write_parquet(stored / f"{day}.parquet")
    progress("stored sums: monitoring the rows")
    found = []
    of_rows = seconds(lambda: found.append(watch(rows)))
    assert_frame_equal(nightly(), found[0])
    of_sums = race({"sums": nightly}, 3)["sums"]
    figures = {"rows, seconds": of_rows, "sums, seconds": of_sums, "ratio": of_rows / of_sums}
    show([{"job": f"monitor {len(dates)} days"} | {k: figure(x) for k, x in figures.items()}])


def _memory(folder: Path, end: date) -> Iterator[dict[str, object]]:
    rows = pl.scan_parquet(folder / "rows", hive_partitioning=True).filter(pl.col("date") < end)
    sums = pm.summarize(rows, "y", "p", "rmse", by=["date", "segment"]).collect()
    yield {"rows summarized": f"{sums['pm_rows'].sum():,}", "peak MB": figure(peak_mb())}
