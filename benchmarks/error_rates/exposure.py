"""How often intervals hold the truth for claim rates, weighted by their exposure."""

from argparse import Namespace

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

METRICS = ["mean_error", "mae", "poisson_deviance"]
# The bootstrap is slow, so the widths are compared on this many of the samples.
_RESAMPLED = 20


def run(options: Namespace) -> None:
    rng = np.random.default_rng(1)
    measure(_policies(rng, 1_000_000), rng, 40 if options.quick else 1000)


def _policies(rng: np.random.Generator, size: int) -> pl.DataFrame:
    """Most run for part of a year, and some for days. A claim may end one early."""
    exposure = rng.uniform(-0.02, 1.2, size).clip(1 / 365, 1)
    risk = 0.15 * rng.lognormal(0, 0.4, size)
    claims = rng.poisson(risk * (exposure + 0.05) * rng.gamma(2, 1 / 2, size))
    return pl.DataFrame({"rate": claims / exposure, "predicted": risk, "exposure": exposure})


def measure(policies: pl.DataFrame, rng: np.random.Generator, samples: int) -> None:
    """On samples of any frame with the columns `rate`, `predicted` and `exposure`."""
    scored = {"y_true": "rate", "y_pred": "predicted", "metrics": METRICS, "weights": "exposure"}
    truth = pm.evaluate(policies, **scored).select("metric", truth="value")
    scored |= {"by": "sample", "weight_kind": "sampling", "ci": 0.95}
    width, table = pl.col("upper") - pl.col("lower"), []
    for size in (500, 1000, 3000):
        progress(f"exposure: {size} policies")
        frame = policies[rng.integers(len(policies), size=samples * size)]
        frame = frame.with_columns(sample=pl.int_range(pl.len()) // size)
        resampled = pm.evaluate(frame.head(_RESAMPLED * size), **scored, method="bootstrap").select(
            "sample", "metric", resampled=width
        )
        found = pm.evaluate(frame, **scored).join(truth, on="metric")
        found = found.join(resampled, on=["sample", "metric"], how="left")
        summary = found.group_by("metric").agg(
            covered=pl.col("truth").is_between("lower", "upper").mean(),
            ratio=(width / pl.col("resampled")).mean(),
        )
        table += [
            {"metric": name, "policies": size, "covered": f"{share:.1%}", "width": f"{ratio:.2f}"}
            for name, share, ratio in summary.sort("metric").rows()
        ]
    print(f"{samples:,} samples, at a level of 95%. The width is in units of the bootstrap's.\n")
    show(table)
