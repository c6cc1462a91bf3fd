"""Populations for the simulation. Each has a truth `y`, and equally good models `a` and `b`.

A binary one has a threshold too, `cut`.

The constants of the intervals were chosen on the populations marked `tuned` alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator


@dataclass(frozen=True)
class Population:
    name: str
    # From a generator, a number of rows, and what each row's cluster adds to its difficulty.
    draw: Callable[[Generator, int, np.ndarray | float], dict[str, np.ndarray]]
    tuned: bool
    # With no rare class and no heavy tail.
    ordinary: bool

    def frame(self, rng: Generator, groups: int, size: int, per_cluster: int = 1) -> pl.DataFrame:
        """With `per_cluster`, clusters of about that many rows are easy or hard together."""
        n, row = groups * size, np.arange(groups * size)
        cluster = np.cumsum((rng.random(n) < 1 / per_cluster) | (row % size == 0))
        hardness = rng.normal(0, 0.4, n + 1)[cluster] if per_cluster > 1 else 0.0
        columns = {"g": row // size, "cluster": cluster, "w": rng.lognormal(0, 0.8, n)}
        return pl.DataFrame(columns | self.draw(rng, n, hardness))


def _errors(name: str, noise: Callable[[Generator, int], np.ndarray], **kind: bool) -> Population:
    def draw(rng: Generator, n: int, hardness: np.ndarray | float) -> dict[str, np.ndarray]:
        y = 10 + rng.gamma(4, 5, n)
        return {"y": y, **{model: y + noise(rng, n) * np.exp(hardness) for model in "ab"}}

    return Population(name, draw, **kind)


def _logistic(rng: Generator, n: int, hardness: np.ndarray | float) -> dict[str, np.ndarray]:
    signal = rng.normal(-0.5, 1.5, n)
    y = rng.random(n) < _expit(signal * np.exp(-2 * hardness))
    return {
        "y": y,
        "cut": np.full(n, 0.5),
        **{model: _expit(signal + rng.normal(0, 0.7, n)) for model in "ab"},
    }


def _binormal(
    name: str, rate: float, gap: float, spread: float = 1.0, step: float = 0.0, **kind: bool
) -> Population:
    """Positives score `gap` higher, with their own `spread`. Scores are rounded to `step`."""

    def draw(rng: Generator, n: int, hardness: np.ndarray | float) -> dict[str, np.ndarray]:
        y, shared = rng.random(n) < rate, rng.normal(size=n)
        columns = {"y": y, "cut": np.full(n, max(rate, 0.3))}
        for model in "ab":
            noise = 0.8 * shared + 0.6 * rng.normal(size=n)
            score = np.where(y, gap + spread * noise, noise) - 2 * hardness * (y - 0.5)
            score = step * np.round(score / step) if step else score
            columns[model] = _expit(gap * (score - gap / 2) + np.log(rate / (1 - rate)))
        return columns

    return Population(name, draw, **kind)


def _grades(name: str, shares: list[float], noise: float, **kind: bool) -> Population:
    def draw(rng: Generator, n: int, hardness: np.ndarray | float) -> dict[str, np.ndarray]:
        y = rng.choice(len(shares), n, p=shares)
        slips = {model: rng.normal(0, noise, n) * np.exp(hardness) for model in "ab"}
        guesses = {model: y + slip.round().astype(int) for model, slip in slips.items()}
        return {"y": y, **{k: guess.clip(0, len(shares) - 1) for k, guess in guesses.items()}}

    return Population(name, draw, **kind)


def _expit(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


ERRORS = [
    _errors("normal", lambda rng, n: rng.normal(0, 3, n), tuned=True, ordinary=True),
    _errors("log-normal", lambda rng, n: rng.lognormal(0, 1, n), tuned=True, ordinary=False),
    _errors("t with 4 df", lambda rng, n: rng.standard_t(4, n), tuned=True, ordinary=False),
    _errors("uniform", lambda rng, n: rng.uniform(-4, 6, n), tuned=False, ordinary=True),
    _errors("logistic", lambda rng, n: rng.logistic(0, 2, n), tuned=False, ordinary=True),
    _errors(
        "5% outliers",
        lambda rng, n: rng.normal(0, np.where(rng.random(n) < 0.05, 5, 1)),
        tuned=False,
        ordinary=False,
    ),
]
BINARY = [
    Population("logistic, 41% positive", _logistic, tuned=True, ordinary=True),
    _binormal("50% positive, AUC 0.7", 0.5, 0.74, tuned=True, ordinary=True),
    _binormal("10% positive, AUC 0.85", 0.1, 1.47, tuned=True, ordinary=False),
    _binormal("3% positive, AUC 0.92", 0.03, 2.0, tuned=True, ordinary=False),
    _binormal("35% positive, tied scores", 0.35, 1.2, step=1.0, tuned=False, ordinary=True),
    _binormal("60% positive, unequal spread", 0.6, 1.6, spread=1.6, tuned=True, ordinary=True),
    _binormal("5% positive, AUC 0.76", 0.05, 1.0, tuned=True, ordinary=False),
    _binormal("30% positive, narrow spread", 0.3, 1.0, spread=0.7, tuned=False, ordinary=True),
    _binormal("8% positive, wide spread", 0.08, 1.2, spread=1.4, tuned=False, ordinary=False),
]
GRADES = [
    _grades("5 even grades", [0.2] * 5, 1.0, tuned=True, ordinary=True),
    _grades("4 grades, one of 4%", [0.5, 0.3, 0.16, 0.04], 0.5, tuned=True, ordinary=False),
    _grades("3 grades", [0.3, 0.45, 0.25], 0.6, tuned=False, ordinary=True),
    _grades(
        "6 grades, two of 5%", [0.05, 0.2, 0.3, 0.25, 0.15, 0.05], 0.7, tuned=False, ordinary=False
    ),
]
