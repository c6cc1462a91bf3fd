"""The error rates of `gate` and the power that `sample_size` promises, and what a gate costs."""

import math
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy import stats

import polars_metrics as pm
from benchmarks.measure import progress, show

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


def _skewed(spreads: tuple[float, float], rng: np.random.Generator, n: int, harm: float) -> Columns:
    """Log-normal losses, with these spreads for the old model and the new."""
    shared, *own = rng.normal(size=(3, n)) / math.sqrt(2)
    old, new = (np.exp(s * (shared + z) - s**2 / 2) for s, z in zip(spreads, own, strict=True))
    return {"y": np.zeros(n), "old": old, "new": new * (1 + harm)}


def _biases(rng: np.random.Generator, n: int, harm: float) -> Columns:
    """The old model has no bias, so it sits on the kink of the absolute value."""
    old, own = rng.normal(size=(2, n))
    return {"y": np.zeros(n), "old": old, "new": old + 0.1 * own + harm}


def _blunders(rng: np.random.Generator, n: int, harm: float) -> Columns:
    """The new model is the old one, but for a large error in one row of fifty."""
    old = rng.exponential(size=n)
    new = old * rng.uniform(0.9, 1.1, n) + (rng.random(n) < 0.02) * harm / 0.02
    return {"y": np.zeros(n), "old": old, "new": new}


def _cured(rng: np.random.Generator, n: int, harm: float) -> Columns:
    """The old model has the blunders, and the new one is a little worse in every other row."""
    columns = _blunders(rng, n, 0.1)
    return {**columns, "old": columns["new"], "new": columns["old"] + 0.1 + harm}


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
    "MAE, log-normal": Population("mae", 0.2, partial(_skewed, (1, 1))),
    "accuracy, 20% disagree": Population("accuracy", 0.05, partial(_answers, 0.1)),
    "accuracy, 4% disagree": Population("accuracy", 0.02, partial(_answers, 0.02)),
    "AUC, unlike models": Population("roc_auc", 0.05, partial(_scores, 0.3, 0.5)),
    "AUC, like models": Population("roc_auc", 0.02, partial(_scores, 0.3, 0.95)),
    "AUC, 10% positive": Population("roc_auc", 0.05, partial(_scores, 0.1, 0.8)),
}
LOPSIDED = {
    "accuracy, never better": Population("accuracy", 0.03, partial(_answers, 0)),
    "bias, baseline unbiased": Population("mean_error", 0.1, _biases),
    "MAE, new tail heavier": Population("mae", 0.2, partial(_skewed, (0.5, 1))),
    "MAE, old tail heavier": Population("mae", 0.2, partial(_skewed, (1, 0.5))),
    "MAE, new model blunders": Population("mae", 0.1, _blunders),
    "MAE, old model blunders": Population("mae", 0.1, _cured),
}
# The population, and the true value of its old model.
TARGETS = {
    "MAE": ("MAE, like models", 1),
    "MSE": ("MSE, like models", 1),
    "MAE, log-normal": ("MAE, log-normal", 1),
    "accuracy of 0.9": ("accuracy, 20% disagree", 0.9),
    "accuracy of 0.98": ("accuracy, 4% disagree", 0.98),
    "AUC": ("AUC, like models", 0.85),
    "AUC, 10% positive": ("AUC, 10% positive", 0.85),
}


def gated(population: Population, samples: pl.LazyFrame, **options: object) -> pl.DataFrame:
    options = {"margin": population.margin, "by": "run", **options}
    return pm.gate(samples, "y", "new", "old", population.metric, **options).collect()


def false_passes(population: Population, runs: int, rows: int) -> float:
    """The percentage that pass, where the new model is worse by just the margin."""
    table = gated(population, population.samples(runs, rows, population.margin))
    return 100 * (table["status"] == "pass").mean()


def false_failures(population: Population, batches: int) -> dict[str, float]:
    """The percentage of gates with a failure, where each check has 100 rows at the margin.

    By Holm's rule a gate has one if its least p-value is below 0.05 over its number of checks.
    Reading the p-values lets one query stand for thousands of gates.
    """
    gate = import_module("polars_metrics._tables.gate")
    with patch.object(gate, "_COLUMNS", (*gate._COLUMNS, "p_value")):
        samples = (
            population.samples(20_000, 100, population.margin, i) for i in range(5, 5 + batches)
        )
        p = pl.concat(gated(population, x) for x in samples)["p_value"].fill_null(1).to_numpy()
    return {
        f"false failure in {m:,}": 100 * (p.reshape(-1, m).min(axis=1) < 0.05 / m).mean()
        for m in (1, 10, 100, 1000)
    }


def at_target(population: Population, truth: float, runs: int, rows: int) -> float:
    """The percentage that pass, where the old model's true value is just the target."""
    samples = population.samples(runs, rows, 0)
    table = pm.gate(samples, "y", "old", None, population.metric, target=truth, by="run")
    return 100 * (table.collect()["status"] == "pass").mean()


def _nearest_centroid(train: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    return abs(test - train[y].mean()) < abs(test - train[~y].mean())


def _nearest_neighbour(train: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    return y[abs(test[:, None] - train).argmin(axis=1)]


def fold_alarms(learner: Callable[..., np.ndarray], runs: int) -> dict[str, str]:
    """Two models are fitted to 200 rows, each on one of two equally good features."""
    rng, parts = np.random.default_rng(0), []
    for run in range(runs):
        y = rng.random(200) < 0.5
        features = rng.normal(size=(2, 200)) + y
        for repeat in range(10):
            for fold, is_test in enumerate(rng.permutation(200) % 10 == np.arange(10)[:, None]):
                guesses = (learner(x[~is_test], y[~is_test], x[is_test]) for x in features)
                parts.append((run, repeat, fold, *((x == y[is_test]).mean() for x in guesses)))
    scores = pl.DataFrame(parts, ["run", "repeat", "fold", "a", "b"], orient="row")
    row = {"learner": learner.__name__.strip("_").replace("_", " ")}
    for name, frame in {"10 folds": scores.filter(repeat=0), "10 x 10": scores}.items():
        for option in ("folds", "per"):
            options = {"by": "run", "adjust": None, option: ["repeat", "fold"]}
            verdicts = pm.compare(frame, None, "a", "b", "mean_score", **options)["verdict"]
            row[f"{name}, {option}="] = f"{100 * verdicts.is_in(['better', 'worse']).mean():.1f}"
    return row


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
    for name, population in (POPULATIONS | LOPSIDED).items():
        progress(f"gates: {name}")
        row = {f"false pass, {n} rows": false_passes(population, runs, n) for n in (100, 1000)}
        row |= false_failures(population, 1 if options.quick else 15)
        if name in POPULATIONS:
            row["power of compare"], row["power of gate"] = powers(population, runs // 4)
        table.append({"population": name} | {k: f"{x:.1f}" for k, x in row.items()})
    show(table)
    show(
        [
            {"target for": name}
            | {f"{n} rows": f"{at_target(POPULATIONS[x], truth, runs, n):.1f}" for n in (100, 1000)}
            for name, (x, truth) in TARGETS.items()
        ]
    )
    show([fold_alarms(x, runs // 4) for x in (_nearest_centroid, _nearest_neighbour)])
