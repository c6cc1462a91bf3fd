"""The interval of a mean loss from three to twenty clusters: how often it holds, and its reach."""

from argparse import Namespace

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import show

# The spread of the clusters' log means, the shape of a row's gamma loss, and whether sizes differ.
POPULATIONS = {
    "like clusters": (0.2, 1.0, False),
    "unlike clusters": (0.5, 1.0, False),
    "unlike clusters of unlike sizes": (0.5, 1.0, True),
    "very unlike clusters": (1.0, 1.0, False),
    "rare large losses": (0.3, 0.15, False),
}


def run(options: Namespace) -> None:
    runs = 200 if options.quick else 4000
    print("Coverage in percent, and the median upper bound over the value.\n")
    show(
        [
            {"population": name} | {f"{k} clusters": _cell(runs, k, *x) for k in (3, 5, 8, 20)}
            for name, x in POPULATIONS.items()
        ]
    )


def _cell(runs: int, clusters: int, spread: float, shape: float, are_unequal: bool) -> str:
    """The true mean loss is 1."""
    rng, count = np.random.default_rng(0), runs * clusters
    sizes = rng.geometric(1 / 30, count) if are_unequal else 30
    cluster = np.repeat(np.arange(count), sizes)
    means = rng.lognormal(-(spread**2) / 2, spread, count)[cluster]
    rows = pl.LazyFrame({"cluster": cluster, "loss": rng.gamma(shape, means / shape)})
    given = {"by": (pl.col("cluster") // clusters).alias("run"), "cluster": "cluster", "ci": 0.95}
    table = pm.evaluate(rows, 0, "loss", "mae", **given).collect()
    holds = ((table["lower"] <= 1) & (table["upper"] >= 1)).mean()
    return f"{100 * holds:.1f}, {(table['upper'] / table['value']).median():.1f}"
