"""How often the intervals of clustering and rater scores hold the truth, and their false alarms."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

# The number of classes, and the chance that a label is copied from the truth and not drawn anew.
POPULATIONS = [(3, 0.6), (3, 0.95), (10, 0.6), (3, 0.0)]
CLUSTERING = ["rand_index", "adjusted_rand_index", "fowlkes_mallows"]
INFORMATION = ["mutual_information", "v_measure", "homogeneity", "adjusted_mutual_information"]
CASES = {
    **{name: ("y", "a", "b", name) for name in CLUSTERING + INFORMATION},
    "homogeneity, against twice the clusters": ("y", "a", "halved", "homogeneity"),
    "fleiss_kappa": (None, "panel", "other_panel", "fleiss_kappa"),
    **{
        f"alpha, {x}": (None, "panel", "other_panel", partial(pm.krippendorff_alpha, level=x))
        for x in ("nominal", "interval")
    },
}


def run(options: Namespace) -> None:
    rng, trials, table = np.random.default_rng(1), 100 if options.quick else 1000, []
    for classes, copied in POPULATIONS:
        progress(f"agreement coverage: {classes} classes, {copied} copied")
        population = _draw(rng, 400_000, classes, copied)
        samples = {n: _draw(rng, trials * n, classes, copied) for n in (30, 300)}
        for name, (y, model, equal, metric) in CASES.items():
            is_zero = copied == 0 and metric in INFORMATION
            truth = 0.0 if is_zero else pm.evaluate(population, y, model, metric)["value"][0]
            row = {"classes": classes, "copied": copied, "metric": name}
            bounds = pm.confidence_interval(y, model, metric).alias("bounds")
            p = pm.difference(y, model, equal, metric).struct.field("p_value")
            for n, rows in samples.items():
                found = rows.group_by(pl.int_range(pl.len()) // n).agg(bounds, p).unnest("bounds")
                covered = (found["lower"] <= truth) & (truth <= found["upper"])
                row[f"covered, {n} rows"] = f"{covered.mean():.1%}"
                row[f"false alarms, {n} rows"] = f"{(found['p_value'] < 0.05).mean():.1%}"
            table.append(row)
    print(f"{trials:,} samples each, with 95% intervals and tests at 5%.\n")
    show(table)


def _draw(rng: np.random.Generator, n: int, classes: int, copied: float) -> pl.DataFrame:
    y = rng.integers(0, classes, n)
    noisy = {x: np.where(rng.random(n) < copied, y, rng.integers(0, classes, n)) for x in "abcd"}
    return pl.DataFrame({"y": y, **noisy}).with_columns(
        panel=pl.struct("y", "a", "c"),
        other_panel=pl.struct("y", "b", "d"),
        # Splitting each cluster at random leaves the population's homogeneity as it is.
        halved=2 * pl.col("b") + pl.Series(rng.integers(0, 2, n)),
    )
