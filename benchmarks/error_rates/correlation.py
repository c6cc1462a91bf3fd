"""How often the intervals of the correlations and of concordance hold the truth."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

METRICS = {
    "pearson": pm.pearson,
    "spearman": pm.spearman,
    "kendall_tau": pm.kendall_tau,
    "concordance_index": partial(pm.concordance_index, event="event"),
}
CORRELATED = [
    "normal, 0",
    "normal, 0.6",
    "normal, 0.95",
    "t5, 0.6",
    "log-normal, 0.6",
    "5% wild, 0.9",
    "binary, 0.95",
    "grades, 0.6",
]
CENSORED = ["30% censored, 0", "30% censored, 0.6", "30% censored, 0.95", "80% censored, 0.6"]


def run(options: Namespace) -> None:
    samples, table = 200 if options.quick else 2000, []
    for name, metric in METRICS.items():
        for population in CENSORED if name == "concordance_index" else CORRELATED:
            progress(f"correlation coverage: {name}, {population}")
            truth = _draw(population, 1, 200 * samples).select(metric("y", "a")).item()
            row = {"metric": name, "population": population}
            for size in (30, 300):
                frame = _draw(population, samples, size)
                found = frame.group_by("sample").agg(
                    interval=pm.confidence_interval("y", "a", metric),
                    p=pm.difference("y", "a", "b", metric).struct["p_value"],
                )
                holds = pl.lit(truth).is_between("lower", "upper")
                shares = found.unnest("interval").select(holds.mean(), (pl.col("p") < 0.05).mean())
                for title, share in zip(("covered", "false alarms"), shares.row(0), strict=True):
                    row[f"{title}, {size} rows"] = f"{100 * share:.1f}"
            table.append(row)
    print("Percent, at a level of 95. The number in a name is the normal variables' correlation.\n")
    show(table)


def _draw(population: str, samples: int, size: int) -> pl.DataFrame:
    """A truth `y`, and two models `a` and `b` that are equally good."""
    (shape, strength), n = population.split(", "), samples * size
    rng, r = np.random.default_rng(size), float(strength)
    y, shared, lost, *own = rng.normal(size=(5, n))
    values = np.array([y, *(r * y + np.sqrt((1 - r * r) / 2) * (shared + x) for x in own)])
    event = np.ones(n, dtype=bool)
    if shape == "t5":
        values /= np.sqrt(rng.chisquare(5, n) / 5)
    elif shape == "log-normal":
        values = np.exp(values / 2)
    elif shape == "5% wild":
        values[1:] = np.where(rng.random((2, n)) < 0.05, rng.normal(size=(2, n)), values[1:])
    elif shape == "binary":
        values = (values > 0.8).astype(float)
    elif shape == "grades":
        values = values.round().clip(-1, 2)
    elif shape.endswith("censored"):
        lost += np.quantile(-y - lost, 1 - float(shape[:2]) / 100)
        event, values[0] = -y <= lost, np.exp(np.minimum(-y, lost))
    columns = dict(zip("yab", values, strict=True))
    return pl.DataFrame({"sample": np.arange(n) // size, "event": event, **columns})
