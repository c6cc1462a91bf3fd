"""`worst_segments` by ranges of numbers: its time beside labels, its false alarms and its power."""

import time
from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import figure, progress, show

COLUMNS = [f"x{i}" for i in range(10)]
X, Z = pl.col("x0"), pl.col("x1")
# The factor on the errors, and the keys that the one row should name.
CAUSES = {
    "none": (1.0, None),
    "a tail": (1 + 0.5 * (X > 0.75), {"x0"}),
    "a band": (1 + 0.5 * X.is_between(0.33, 0.55), {"x0"}),
    "a slope": (1 + X, {"x0"}),
    "a corner": (1 + 1.0 * ((X > 0.7) & (Z < 0.35)), {"x0", "x1"}),
}


def run(options: Namespace) -> None:
    _speed(50_000 if options.quick else 1_000_000)
    _verdicts(2 if options.quick else 100)


def draw(n: int, seed: int, factor: pl.Expr | float = 1.0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({name: rng.random(n) for name in COLUMNS})
    frame = frame.with_columns(y=rng.normal(size=n), noise=rng.normal(size=n))
    return frame.with_columns(p=pl.col("y") + pl.col("noise") * factor, label=pl.col("y") > 0.5)


def _speed(n: int) -> None:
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


def _verdicts(runs: int) -> None:
    cases = [("y", "mae", cause) for cause in CAUSES]
    cases += [("y", "rmse", "none"), ("y", "r2", "none"), ("label", "roc_auc", "none")]
    rows = []
    for truth, metric, cause in cases:
        progress(f"ranges: {metric}, with {cause}")
        factor, keys = CAUSES[cause]
        found = [
            pm.worst_segments(draw(5000, seed, factor), truth, "p", metric, by=COLUMNS[:3])
            for seed in range(runs)
        ]
        named = [[set(x) for x in table["segment"].str.extract_all(r"x\d")] for table in found]
        rows.append(
            {
                "metric": metric,
                "cause": cause,
                "any row": f"{np.mean([bool(x) for x in named]):.0%}",
                "one row, of the right keys": keys
                and f"{np.mean([x == [keys] for x in named]):.0%}",
            }
        )
    print(f"The share of {runs} searches of three numbers in 5,000 rows that list\n")
    show(rows)
