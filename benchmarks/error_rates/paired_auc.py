"""A simulation of the paired test of two AUCs, beside DeLong's and the test with a fixed prior."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

# Sampling weights of 1 change no value, and select the fixed prior that weighted rows get.
TESTS = {
    "auto": {},
    "DeLong": {"method": "delong"},
    "fixed prior": {"weights": 1.0, "weight_kind": "sampling"},
}
POSITIVES, NEGATIVES_EACH, SHIFT = (6, 10, 20, 50, 100), 9, 1.2
Models = Callable[[np.random.Generator, np.ndarray], tuple[np.ndarray, np.ndarray]]


def correlated(rng, y, correlation, lead=0.0):
    a, other = rng.normal(size=(2, len(y)))
    b = correlation * a + np.sqrt(1 - correlation**2) * other
    return a + (SHIFT + lead) * y, b + SHIFT * y


def unequal_spreads(rng, y):
    """The AUC depends only on the shift over the root of the two classes' summed variances."""
    a, b = correlated(rng, y, 0.8)
    return a, np.where(y, 2 * (b - SHIFT) + SHIFT * np.sqrt(5 / 2), b)


def binary_scores(rng, y):
    return tuple((x > SHIFT).astype(float) for x in correlated(rng, y, 0.8))


def rare_failures(rng, y):
    """One model is sharper, but guesses in 5% of the rows. SHARPER makes the two AUCs equal."""
    a, b = correlated(rng, y, 0.99)
    a, b = a + (SHARPER - SHIFT) * y, b + (SHARP - SHIFT) * y
    return np.where(rng.random(len(y)) < 0.05, rng.permutation(a), a), b


# A guess is another row's score. The guesses shrink the AUC's lead over a half by 5%.
SHARP, _NORMAL = 2.3, NormalDist(0, np.sqrt(2))
SHARPER = _NORMAL.inv_cdf(0.5 + (_NORMAL.cdf(SHARP) - 0.5) / 0.95)
EQUALLY_GOOD: dict[str, Models] = {
    "correlation 0.5": partial(correlated, correlation=0.5),
    "correlation 0.99": partial(correlated, correlation=0.99),
    "unequal spreads": unequal_spreads,
    "binary scores": binary_scores,
    "one guesses in 5% of rows": rare_failures,
}


def run(options: Namespace) -> None:
    rng, runs = np.random.default_rng(1), 50 if options.quick else 2000
    alarms, power = [], []
    for name, models in EQUALLY_GOOD.items():
        progress(f"paired AUC: {name}")
        cells = {f"m = {m}": _verdicts(rng, models, m, runs) for m in POSITIVES}
        alarms.append({"alarms": name, **cells})
    for correlation in (0.5, 0.9, 0.99):
        progress(f"paired AUC: power, correlation {correlation}")
        power.append({"power": f"correlation {correlation}"})
        for m in POSITIVES:
            lead = 4.5 * np.sqrt((1 - correlation) / m)  # DeLong's test finds about three in four.
            models = partial(correlated, correlation=correlation, lead=lead)
            power[-1][f"m = {m}"] = _verdicts(rng, models, m, runs)
    print(f"The percentage of {runs:,} samples with m positives in which p < 0.05.")
    print(f"Each cell is {' / '.join(TESTS)}.\n")
    show(alarms)
    show(power)


def _verdicts(rng: np.random.Generator, models: Models, positives: int, runs: int) -> str:
    size = positives * (1 + NEGATIVES_EACH)
    row = np.arange(runs * size)
    y = row % size < positives
    a, b = models(rng, y)
    samples = pl.DataFrame({"g": row // size, "y": y, "a": a, "b": b}).group_by("g")
    tests = {
        name: pm.difference("y", "a", "b", "roc_auc", **given).struct.field("p_value")
        for name, given in TESTS.items()
    }
    shares = samples.agg(**tests).select((pl.exclude("g") < 0.05).mean()).row(0)
    return " / ".join(f"{100 * share:.1f}" for share in shares)
