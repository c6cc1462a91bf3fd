"""What the checks of labels cost: of their spelling, and of the whole frame."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import figure, progress, show

NAMES = ["yes", "no", "maybe"]
# How each kind of label is made from the numbers 0 to 2, and its positive class.
KINDS: dict[str, tuple[pl.Series, int | str]] = {
    "integers": (pl.Series([0, 1, 2]), 0),
    "Enum": (pl.Series(NAMES, dtype=pl.Enum(NAMES)), "yes"),
    "String": (pl.Series(NAMES), "yes"),
    "String, one prefix": (pl.Series([f"class_{i}" for i in range(3)]), "class_0"),
}


def run(options: Namespace) -> None:
    size, rng = 100_000 if options.quick else 2_000_000, np.random.default_rng(0)
    truth, score = rng.integers(0, 3, size), rng.random(size)
    guess = np.where(rng.random(size) < 0.8, truth, rng.integers(0, 3, size))
    table = []
    for kind, (labels, positive) in KINDS.items():
        progress(f"labels: {kind}")
        frame = pl.LazyFrame({"y": labels[truth], "p": labels[guess], "score": score})
        for name, metric, prediction in [
            ("accuracy", partial(pm.accuracy), "p"),
            ("f1", partial(pm.f1, pos_label=positive), "p"),
            ("roc_auc", partial(pm.roc_auc, pos_label=positive), "score"),
        ]:
            queries = {
                "expression, ms": frame.select(metric("y", prediction)),
                "table, ms": pm.evaluate(frame, "y", prediction, metric),
            }
            times = {title: figure(_cpu_ms(query.collect)) for title, query in queries.items()}
            table.append({"labels": kind, "metric": name, **times})
    print(f"CPU time on {size:,} rows. Only String labels have their spelling checked, and only a")
    print("table checks the whole frame.\n")
    show(table)


def _cpu_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times)
