"""`worst_segments` by ranges of numbers: its false alarms and its power."""

from argparse import Namespace

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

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
    _verdicts(2 if options.quick else 100)


def draw(n: int, seed: int, factor: pl.Expr | float = 1.0) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({name: rng.random(n) for name in COLUMNS})
    frame = frame.with_columns(y=rng.normal(size=n), noise=rng.normal(size=n))
    return frame.with_columns(p=pl.col("y") + pl.col("noise") * factor, label=pl.col("y") > 0.5)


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
