"""The tables and the report on 1,000 rows, where most of the time goes to building the query."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import figure, race, show


def run(options: Namespace) -> None:
    with warnings.catch_warnings(action="ignore"):
        best = race(dict(_tables()), 2 if options.quick else 9) | race({"report": _report()}, 2)
    show([{"job, on 1,000 rows": name, "ms": figure(1000 * x)} for name, x in best.items()])


def _tables() -> Iterator[tuple[str, Callable[[], object]]]:
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({x: rng.random(1000) for x in ("y", "new", "old")})
    rows = rows.with_columns(label=pl.col("y") > 0.6, segment=pl.int_range(1000) % 5)
    tasks = {
        "a classifier": ("label", ["brier", "log_loss", "roc_auc", "f1"], {"threshold": 0.5}),
        "a regression": ("y", ["mae", "rmse", "r2", "mean_error"], {}),
    }
    for task, (y, metrics, more) in tasks.items():
        given = {"frame": rows, "y_true": y, "y_pred": "new", "metrics": metrics, "by": "segment"}
        yield f"evaluate {task}", partial(pm.evaluate, **given, **more, ci=0.95)
        yield f"compare {task}", partial(pm.compare, **given, **more, baseline="old")


def _report() -> Callable[[], object]:
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({x: rng.random(1000) for x in ("new", "old", "age")})
    place = pl.int_range(1000)
    rows = rows.with_columns(y=pl.col("new") > rng.random(1000), shop=place % 5, month=place // 84)
    given = {"by": "shop", "time": "month", "baseline": "old", "features": "age"}
    return partial(pm.report, rows, "y", "new", **given, reference=pl.col("month") < 6)
