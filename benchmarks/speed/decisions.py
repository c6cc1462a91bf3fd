"""The CPU time of the tables that decide: `worst_segments`, `compare` and `gate`."""

import time
from argparse import Namespace
from functools import partial
from timeit import timeit

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.error_rates.gates import POPULATIONS
from benchmarks.error_rates.ranges import CAUSES, COLUMNS, draw
from benchmarks.measure import figure, progress, show


def run(options: Namespace) -> None:
    _search(50_000 if options.quick else 1_000_000)
    show([_cost(rows) for rows in (1000, 100_000 if options.quick else 2_000_000)])


def _search(n: int) -> None:
    rows = []
    for truth, metric, cause in [
        ("y", "mae", "none"),
        ("y", "mae", "a tail"),
        ("label", "roc_auc", "a tail"),
    ]:
        progress(f"ranges: the time of {metric}, with {cause}")
        numbers = draw(n, 0, CAUSES[cause][0])
        labels = numbers.with_columns((pl.col(COLUMNS) * 10).cast(pl.Int64))
        search = partial(pm.worst_segments, y_true=truth, y_pred="p", metric=metric, by=COLUMNS)
        best = {}
        for name, frame in {"labels": labels, "numbers": numbers}.items():
            start = time.process_time()
            found = search(frame)
            best[name] = time.process_time() - start
            assert found["segment"].str.contains("x0").any() == (cause != "none")
        times = {f"{name}, CPU s": figure(took) for name, took in best.items()}
        ratio = figure(best["numbers"] / best["labels"])
        rows.append({"metric": metric, "cause": cause, **times, "numbers / labels": ratio})
    print(f"Ten keys at depth 2, on {n:,} rows\n")
    show(rows)


def _cost(rows: int) -> dict[str, object]:
    frame = POPULATIONS["AUC, like models"].samples(10, rows // 10, 0)
    frame = frame.with_columns(((-pl.col("new", "old")).exp() + 1) ** -1)
    pair = frame.collect(), "y", "new", "old", ["brier", "log_loss", "roc_auc", "f1"]
    work = {
        "gate": partial(pm.gate, *pair, margin=0.01, by="run", threshold=0.5),
        "compare": partial(pm.compare, *pair, by="run", threshold=0.5),
    }
    np.testing.assert_allclose(*(each()["difference"] for each in work.values()))
    # CPU times, in turns: the two are too close for the clock of a busy machine.
    turns = [
        {k: timeit(x, timer=time.process_time, number=1) for k, x in work.items()} for _ in range(9)
    ]
    best = {name: min(turn[name] for turn in turns) for name in work}
    ratio = f"{best['gate'] / best['compare']:.2f}"
    return {"rows": f"{rows:,}", "gate, CPU ms": figure(1000 * best["gate"]), "over compare": ratio}
