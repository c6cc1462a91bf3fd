"""One sample that the tests of intervals share, and short ways to ask for an interval."""

import numpy as np
import polars as pl
from calls import as_metric, value

import polars_metrics as pm

RNG = np.random.default_rng(5)
N = 400
FRAME = pl.DataFrame(
    {
        "y": RNG.gamma(2, 3, N),
        "label": RNG.integers(0, 2, N),
        "grade": RNG.integers(0, 4, N),
        "w": RNG.uniform(0.2, 3, N),
        "repeats": RNG.integers(0, 5, N),
        "user": RNG.integers(0, 25, N),
    }
).with_columns(
    new=pl.col("y") + RNG.normal(0, 2, N),
    old=pl.col("y") + RNG.normal(0, 2.2, N),
    score=(pl.col("label") + RNG.normal(0, 1, N)).round(1),
    old_score=(pl.col("label") + RNG.normal(0, 1.5, N)).round(1),
    grade_hat=(pl.col("grade") + RNG.integers(-1, 2, N)).clip(0, 3),
)
LOSS = (FRAME["y"] - FRAME["new"]).abs().to_numpy()
OLD_LOSS = (FRAME["y"] - FRAME["old"]).abs().to_numpy()


def interval(call, **options):
    return pm.confidence_interval(*call.inputs[:2], as_metric(call), n_resamples=10, **options)


def bounds(expr, frame=FRAME):
    found = value(frame, expr)
    return [found["lower"], found["upper"]]
