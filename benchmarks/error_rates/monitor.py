"""The false alarms of `monitor`, and how soon it catches a change."""

from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import signal

import polars_metrics as pm
from benchmarks.measure import progress, show

LATER = 30


@dataclass(frozen=True)
class Series:
    """Periods whose mean score varies by sampling, and by `ratio` times a 100-row period's."""

    ratio: float = 1
    is_unequal: bool = False
    reference: int = 30
    correlation: float = 0
    has_heavy_tails: bool = False

    def periods(self, runs: int) -> tuple[np.ndarray, np.ndarray]:
        """The size of each, and its own effect in standard deviations of a row."""
        rng, shape = np.random.default_rng(0), (runs, self.reference + LATER)
        sizes = np.round(
            100 * 10 ** rng.uniform(-1, 1, shape) if self.is_unequal else np.full(shape, 100)
        )
        shocks = (
            rng.standard_t(3, shape) / 3**0.5 if self.has_heavy_tails else rng.normal(size=shape)
        )
        shocks[:, 1:] *= (1 - self.correlation**2) ** 0.5
        effects = signal.lfilter([1], [1, -self.correlation], shocks)
        return sizes.astype(int), effects * (self.ratio / 100) ** 0.5

    def statuses(self, runs: int, metric: str = "mae", shift: float = 0) -> np.ndarray:
        """Of the later periods, which are worse by `shift` standard deviations of a period."""
        sizes, effects = self.periods(runs)
        effects[:, self.reference :] += shift * ((1 + self.ratio) / 100) ** 0.5
        place = np.repeat(np.arange(sizes.size), sizes.ravel())
        run, time = np.divmod(place, sizes.shape[1])
        rows = pl.LazyFrame({"run": run, "time": time, **DRAWS[metric](effects.ravel()[place])})
        table = pm.monitor(rows, "y", "p", metric, time="time", reference=self.reference, by="run")
        return table.collect()["status"].to_numpy().reshape(sizes.shape)[:, self.reference :]

    def false_alarms(self, runs: int, metric: str = "mae") -> str:
        found = self.statuses(runs, metric)
        return f"{100 * np.isin(found[found != 'untested'], ['worse', 'better']).mean():.1f}"

    def caught(self, runs: int, shift: float, within: int) -> str:
        is_worse = self.statuses(runs, shift=shift)[:, :within] == "worse"
        return f"{100 * is_worse.any(axis=1).mean():.0f}"


def _errors(effect: np.ndarray) -> dict[str, np.ndarray]:
    """Skewed, with a standard deviation of 1."""
    errors = np.random.default_rng(1).gamma(4, 0.5, len(effect))
    return {"y": np.zeros(len(effect)), "p": 3 + errors + effect}


def _answers(effect: np.ndarray) -> dict[str, np.ndarray]:
    is_right = np.random.default_rng(1).random(len(effect)) < 0.8 - 0.4 * effect
    return {"y": np.ones(len(effect), bool), "p": is_right}


def _scores(effect: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(1)
    y = rng.random(len(effect)) < 0.4
    return {"y": y, "p": rng.normal(size=len(y)) + y * (1.2 - 2.2 * effect)}


DRAWS = {"mae": _errors, "accuracy": _answers, "roc_auc": _scores}


def run(options: Namespace) -> None:
    runs, alarms, power = 30 if options.quick else 300, [], []
    for ratio in (0, 1, 3, 10):
        progress(f"monitor: ratio {ratio}")
        equal, unequal = Series(ratio), Series(ratio, is_unequal=True)
        alarms.append(
            {"ratio": ratio}
            | {
                metric: f"{equal.false_alarms(runs, metric)}, {unequal.false_alarms(runs, metric)}"
                for metric in ("mae", "accuracy", "roc_auc")
            }
        )
        power.append(
            {
                "ratio": ratio,
                "5 sd, at once": equal.caught(2 * runs, 5, 1),
                "1.7 sd, within 15": equal.caught(2 * runs, 1.7, 15),
            }
        )
    print("Percent of periods with a false alarm: equal periods, and then unequal ones\n")
    show(alarms)
    print("Percent of changes that are caught\n")
    show(power)
    hard = {
        "5 reference periods": Series(3, reference=5),
        "10 reference periods": Series(3, reference=10),
        "autocorrelation 0.5": Series(10, correlation=0.5),
        "autocorrelation 0.9": Series(10, correlation=0.9),
        "periods with heavy tails": Series(10, has_heavy_tails=True),
    }
    table = [
        {"case": name, "false alarms": x.false_alarms(runs), "5 sd, at once": x.caught(runs, 5, 1)}
        for name, x in hard.items()
    ]
    show(table)
