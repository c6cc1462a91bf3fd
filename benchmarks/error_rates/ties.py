"""Verdicts on ties, near a best value and past an absurd loss, and sample sizes for labels."""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

SIZES = (5, 20, 50, 100, 300)
# The chance of each grade from 1 to 5, for the baseline.
GRADES = {"spread": [0.05, 0.1, 0.25, 0.35, 0.25], "mostly 5": [0, 0, 0.02, 0.08, 0.9]}
# The share of the rows on which the new model loses, and by how many grades.
LOSSES = [(0.05, 1), (0.1, 1), (0.05, 2), (0.1, 2)]


def run(options: argparse.Namespace) -> None:
    rng, runs = np.random.default_rng(0), 200 if options.quick else 4000
    for section in (_grades, _biases, _absurd, _sizes):
        progress(f"ties: {section.__name__}")
        section(rng, runs)


def _samples(runs: int, size: int, **columns: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"g": np.arange(runs * size) // size, **columns})


def _grades(rng: np.random.Generator, runs: int) -> None:
    table = []
    for (name, chances), (share, step) in product(GRADES.items(), LOSSES):
        table.append({"grades": name, "the new model loses": f"{step} on {share:.0%}"})
        for size in SIZES:
            old = rng.choice(5, runs * size, p=chances) + 1.0
            rows = _samples(runs, size, old=old, new=old - step * (rng.random(len(old)) < share))
            checks = pm.gate(rows, None, "new", "old", "mean_score", margin=share * step, by="g")
            table[-1][f"{size} rows"] = f"{100 * (checks['status'] == 'pass').mean():.1f}"
    print(f"False passes at the margin, in percent of {runs:,} samples\n")
    show(table)


def _biases(rng: np.random.Generator, runs: int) -> None:
    """The gaps from the best value are in standard errors, and the first model's is the smaller."""
    size, table = 200, []

    def of_bias(a: float, b: float, own: float) -> tuple[pl.DataFrame, str]:
        y, first, second = rng.normal(size=(3, runs * size))
        a, b = (x / size**0.5 for x in (a, b))
        return _samples(runs, size, y=y, a=own * first - a, b=own * second - b), "mean_error"

    def of_slope(a: float, b: float, own: float) -> tuple[pl.DataFrame, str]:
        x = rng.normal(0, 1.5, runs * size // 4)
        y = rng.random(len(x)) < 1 / (1 + np.exp(-x))
        a, b = (1 / (1 + np.exp(-x / (1 + 0.06 * gap))) for gap in (a, b))
        return _samples(runs // 4, size, y=y, a=a, b=b), "calibration_slope"

    cases: dict[str, tuple[Callable, float]] = {
        "biases of like models": (of_bias, 0.02),
        "biases of unlike models": (of_bias, 1),
        "calibration slopes": (of_slope, 0),
    }
    for name, (draw, own) in cases.items():
        table.append({"metric": name})
        for a, b in [(0, 0.5), (0, 1), (0.5, -0.51), (1, 1.01), (1, -1.5), (3, -3.01), (0, 6)]:
            rows, metric = draw(a, b, own)
            found = pm.compare(rows, "y", "a", "b", metric, by="g", adjust=None)["verdict"]
            shares = (100 * (found == x).mean() for x in ("worse", "better"))
            table[-1][f"{a} and {b}"] = "{:.1f} / {:.0f}".format(*shares)
    print("How often the better model is called worse / better, in percent\n")
    show(table)


def _absurd(rng: np.random.Generator, runs: int) -> None:
    draws = {
        "exponential": lambda n: rng.exponential(size=n),
        "log-normal": lambda n: rng.lognormal(0, 1.5, n),
        "Pareto, of shape 1.5": lambda n: rng.pareto(1.5, n),
    }
    table = []
    for (name, draw), size in product(draws.items(), (10, 50, 300)):
        scale, a, b = (draw(runs * size) for _ in range(3))
        equal = _samples(runs, size, a=scale * a, b=scale * b)
        is_absurd = np.arange(runs * size) % size < 2
        behind = _samples(
            runs, size, a=scale, b=scale * np.where(is_absurd, 1e9, 1 + rng.random(len(a)))
        )
        alarms, power = (
            pm.compare(x, 0, "a", "b", "mae", by="g", adjust=None)["verdict"]
            .is_in(["better", "worse"])
            .mean()
            for x in (equal, behind)
        )
        table.append(
            {
                "losses": name,
                "tasks": size,
                "alarms": f"{100 * alarms:.1f}",
                "power": f"{100 * power:.0f}",
            }
        )
    print("Alarms on equal models, and power against one that always loses, twice absurdly\n")
    show(table)


def _sizes(rng: np.random.Generator, runs: int) -> None:
    """A study has the difference that was sought. Its pilot has that one too, or none."""

    def draw(count: int, size: int, discordant: float, gap: float) -> pl.DataFrame:
        chances = [discordant / 2 + gap, discordant / 2, 1 - discordant - gap]
        kind = rng.choice(3, count * size, p=chances)
        return _samples(count, size, y=np.ones(len(kind), bool), a=kind != 1, b=kind != 0)

    table = []
    for discordant, has_gap in product((0.04, 0.2), (False, True)):
        table.append(
            {
                "rows that differ anyway": f"{discordant:.0%}",
                "pilot": "has the gap" if has_gap else "equal",
            }
        )
        for gap in (0.02, 0.05, 0.1, 0.2, 0.5):
            pilot = draw(1, 20_000, discordant, gap * has_gap)
            size = pm.sample_size(pilot, "y", "a", "b", "accuracy", difference=gap)[
                "n_needed"
            ].item()
            studies = draw(runs // 4, size, discordant, gap)
            found = pm.compare(studies, "y", "a", "b", "accuracy", by="g", adjust=None)
            table[-1][f"{gap}"] = f"{100 * (found['verdict'] == 'better').mean():.0f} ({size:,})"
    print("The power of the size that sample_size gives for a gap in accuracy, and that size\n")
    show(table)
