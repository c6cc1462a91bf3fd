"""The error rates of `gate` and the power that `sample_size` promises, and what a gate costs."""

import math
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Population:
    metric: str
    margin: float
    # From a generator, a number of rows and how much worse the new model truly is.
    draw: Callable[[np.random.Generator, int, float], Columns]

    def samples(self, runs: int, rows: int, harm: float, seed: int = 0) -> pl.LazyFrame:
        columns = self.draw(np.random.default_rng(seed), runs * rows, harm)
        return pl.LazyFrame({"run": np.arange(runs * rows) // rows, **columns})


def _errors(likeness: float, power: int, rng: np.random.Generator, n: int, harm: float) -> Columns:
    """Normal errors, whose mean absolute or squared size is 1 for the old model."""
    old, own = rng.normal(size=(2, n)) * (math.sqrt(math.pi / 2) if power == 1 else 1)
    new = likeness * old + math.sqrt(1 - likeness**2) * own
    return {"y": np.zeros(n), "old": old, "new": new * (1 + harm) ** (1 / power)}


def _blunders(rng: np.random.Generator, n: int, harm: float) -> Columns:
    """The new model is the old one, but for a large error in one row of fifty."""
    old = rng.exponential(size=n)
    new = old * rng.uniform(0.9, 1.1, n) + (rng.random(n) < 0.02) * harm / 0.02
    return {"y": np.zeros(n), "old": old, "new": new}


def _answers(wins: float, rng: np.random.Generator, n: int, harm: float) -> Columns:
    """The new model alone is right in a share `wins` of the rows, and wrong in `harm` more."""
    u = rng.random(n)
    return {"y": np.ones(n, bool), "old": u >= wins, "new": (u < wins) | (u >= 2 * wins + harm)}


def _scores(
    share: float, likeness: float, rng: np.random.Generator, n: int, harm: float
) -> Columns:
    """The old model's AUC is 0.85."""
    y, (old, own) = rng.random(n) < share, rng.normal(size=(2, n))
    gaps = math.sqrt(2) * stats.norm.ppf([0.85, 0.85 - harm])
    new = likeness * old + math.sqrt(1 - likeness**2) * own
    return {"y": y, "old": old + y * gaps[0], "new": new + y * gaps[1]}


POPULATIONS = {
    "MAE, unlike models": Population("mae", 0.2, partial(_errors, 0.3, 1)),
    "MAE, like models": Population("mae", 0.1, partial(_errors, 0.95, 1)),
    "MSE, like models": Population("mse", 0.2, partial(_errors, 0.95, 2)),
    "accuracy, 20% disagree": Population("accuracy", 0.05, partial(_answers, 0.1)),
    "accuracy, 4% disagree": Population("accuracy", 0.02, partial(_answers, 0.02)),
    "AUC, unlike models": Population("roc_auc", 0.05, partial(_scores, 0.3, 0.5)),
    "AUC, like models": Population("roc_auc", 0.02, partial(_scores, 0.3, 0.95)),
    "AUC, 10% positive": Population("roc_auc", 0.05, partial(_scores, 0.1, 0.8)),
}
ONE_SIDED = {
    "accuracy, never better": Population("accuracy", 0.03, partial(_answers, 0)),
    "MAE, rare blunders": Population("mae", 0.1, _blunders),
}


def gated(population: Population, samples: pl.LazyFrame, **options: object) -> pl.DataFrame:
    options = {"margin": population.margin, "by": "run", **options}
    return pm.gate(samples, "y", "new", "old", population.metric, **options).collect()


def false_passes(population: Population, runs: int, rows: int) -> float:
    """The percentage that pass, where the new model is worse by just the margin."""
    table = gated(population, population.samples(runs, rows, population.margin))
    return 100 * (table["status"] == "pass").mean()


def false_failures(population: Population, runs: int, checks: int) -> float:
    """The percentage of gates with a failure, where each check has 100 rows at the margin."""
    samples = population.samples(runs * checks, 100, population.margin, seed=1).collect()
    gates = (gated(population, part.lazy()) for part in samples.iter_slices(100 * checks))
    return 100 * np.mean([(table["status"] == "fail").any() for table in gates])


def powers(population: Population, runs: int) -> tuple[float, float]:
    """Each pilot of 500 rows sizes one study. The percentages that find the margin, and pass."""
    margin, pair = population.margin / 2, ("y", "new", "old", population.metric)
    pilots = population.samples(runs, 500, margin, seed=2)
    needed = pm.sample_size(pilots, *pair, difference=margin, by="run").collect()["n_needed"]
    found = pm.compare(_studies(population, needed, margin), *pair, by="run", adjust=None)
    # With half the margin, nearly every pilot of equal models is unclear.
    unclear = gated(population, population.samples(runs, 500, 0, seed=3), margin=margin / 2)
    studies = _studies(population, unclear["n_needed"].drop_nulls().head(runs // 2), 0)
    passed = gated(population, studies, margin=margin / 2)["status"] == "pass"
    return 100 * (found.collect()["verdict"] == "worse").mean(), 100 * passed.mean()


def _studies(population: Population, sizes: pl.Series, harm: float) -> pl.LazyFrame:
    columns = population.draw(np.random.default_rng(4), sizes.sum(), harm)
    return pl.LazyFrame({"run": np.repeat(np.arange(len(sizes)), sizes), **columns})


def run(options: Namespace) -> None:
    runs, table = 200 if options.quick else 4000, []
    for name, population in (POPULATIONS | ONE_SIDED).items():
        progress(f"gates: {name}")
        row = {f"false pass, {n} rows": false_passes(population, runs, n) for n in (100, 1000)}
        row |= {
            f"false failure, {checks} checks": false_failures(population, runs // 4, checks)
            for checks in (10, 100)
        }
        if name in POPULATIONS:
            row["power of compare"], row["power of gate"] = powers(population, runs // 4)
        table.append({"population": name} | {k: f"{x:.1f}" for k, x in row.items()})
    show(table)
    show([_cost(rows) for rows in (1000, 100_000 if options.quick else 2_000_000)])


def _cost(rows: int) -> dict[str, object]:
    frame = POPULATIONS["AUC, like models"].samples(10, rows // 10, 0)
    frame = frame.with_columns((1 + (-pl.col("new", "old")).exp()) ** -1)
    pair = frame.collect(), "y", "new", "old", ["brier", "log_loss", "roc_auc", "f1"]
    work = {
        "gate": partial(pm.gate, *pair, margin=0.01, by="run", threshold=0.5),
        "compare": partial(pm.compare, *pair, by="run", threshold=0.5),
    }
    np.testing.assert_allclose(*(each()["difference"] for each in work.values()))
    best = race(work, 9)
    ratio = f"{best['gate'] / best['compare']:.2f}"
    return {"rows": f"{rows:,}", "gate, ms": figure(1000 * best["gate"]), "over compare": ratio}
