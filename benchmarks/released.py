"""The tables beside those of an earlier release, in one process and in turns."""

import functools
import importlib
import io
import subprocess
import sys
import tarfile
import tempfile
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import polars_metrics
from benchmarks import backtest, drift, fairness, search, segments
from benchmarks.measure import figure, progress, race, show

RELEASE, ROOT = "12c3e32", Path(__file__).parents[1]
Job = Callable[[ModuleType], pl.DataFrame]


@functools.cache
def released() -> ModuleType:
    """The release from git's history, under another name so that both can be imported."""
    folder = Path(tempfile.mkdtemp())
    archive = subprocess.check_output(["git", "archive", f"{RELEASE}:polars_metrics"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "released", filter="data")
    for path in folder.rglob("*.py"):
        text = path.read_text(encoding="utf-8").replace("polars_metrics", "released")
        path.write_text(text.replace('namespace("metrics")', 'namespace("released")'), "utf-8")
    sys.path.append(str(folder))
    return importlib.import_module("released")


def run(options: Namespace) -> None:
    table = []
    for name, job in [
        *_small_jobs(),
        *_reports(has_flights=not options.quick),
        *([] if options.quick else _whole_jobs()),
    ]:
        progress(f"released: {name}")
        work = {"now": partial(job, polars_metrics), "then": partial(job, released())}
        with warnings.catch_warnings(action="ignore"):
            assert_frame_equal(*(each().select("value") for each in work.values()))
            best = race(work, 2 if name.startswith("report") else 9)
        ratio = f"{figure(best['then'] / best['now'])}x"
        table.append({"job": name, "ours, ms": figure(1000 * best["now"]), RELEASE: ratio})
    show(table)


def _small_jobs() -> Iterator[tuple[str, Job]]:
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({x: rng.random(1000) for x in ("y", "new", "old")})
    rows = rows.with_columns(label=pl.col("y") > 0.6, segment=pl.int_range(1000) % 5)
    tasks = {
        "a classifier": ("label", ["brier", "log_loss", "roc_auc", "f1"], {"threshold": 0.5}),
        "a regression": ("y", ["mae", "rmse", "r2", "mean_error"], {}),
    }
    for task, (y, metrics, more) in tasks.items():
        given = {"frame": rows, "y_true": y, "y_pred": "new", "metrics": metrics, "by": "segment"}
        given |= more
        yield f"evaluate {task}, 1,000 rows", lambda pm, x=given: pm.evaluate(**x, ci=0.95)
        yield f"compare {task}, 1,000 rows", lambda pm, x=given: pm.compare(**x, baseline="old")


def _reports(*, has_flights: bool) -> Iterator[tuple[str, Job]]:
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({x: rng.random(1000) for x in ("new", "old", "age")})
    place = pl.int_range(1000)
    rows = rows.with_columns(y=pl.col("new") > rng.random(1000), shop=place % 5, month=place // 84)
    given = {"by": "shop", "time": "month", "baseline": "old", "features": "age"}
    given["reference"] = pl.col("month") < 6
    yield "report, 1,000 rows", lambda pm: pm.report(rows, "y", "new", **given).tables["overall"]
    if has_flights:
        flights = segments.scored_flights()
        yield "report, flights", lambda pm: segments.report(flights, pm).tables["overall"]


def _whole_jobs() -> Iterator[tuple[str, Job]]:
    """Those of docs/performance.md."""
    flights = segments.flights_of_both_classes(segments.scored_flights())
    scored = flights, "late", segments.MODELS, list(segments.METRICS)
    by_route = {"by": segments.KEYS, "threshold": 0.5}
    yield "flights by segment", lambda pm: pm.evaluate(*scored, **by_route)
    yield "the same, with intervals", lambda pm: pm.evaluate(*scored, **by_route, ci=0.95)

    series, tables = backtest.series(10_000), {}
    for pm in (polars_metrics, released()):
        with patch.object(backtest, "pm", pm):
            tables[pm] = backtest.tables(*series)

    def of_backtest(place: int, pm: ModuleType) -> pl.DataFrame:
        with patch.object(backtest, "pm", pm):
            return tables[pm][place]()

    yield "backtest", partial(of_backtest, 0)
    yield "backtest, scales at hand", partial(of_backtest, 1)

    for size in search.SIZES:
        ranked, judgments = search.run_and_judgments(*size)
        yield f"search, {size[0]:,} queries", partial(search.ours, ranked, judgments)

    audit = fairness.people(100_000), "y", "p", list(fairness.METRICS)
    yield "rates by group", lambda pm: pm.evaluate(*audit, by="group", ci=0.95)
    yield "the same, tested", lambda pm: pm.compare_groups(*audit, by="group", better="higher")

    old, new = drift.draw(1_000_008, seed=0, shift=0), drift.draw(1_000_008, seed=1, shift=0.03)
    yield "drift", lambda pm: pm.drift(new, old, drift.COLUMNS, by="month")
