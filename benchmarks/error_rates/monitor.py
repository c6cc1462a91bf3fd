"""The false alarms of `monitor`, and how soon it catches a change."""

from argparse import Namespace
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import signal

import polars_metrics as pm
from benchmarks.measure import progress, show
from examples.flights import read_flights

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

    def later(self, runs: int, case: str = "mae", shift: float = 0, delay: int = 0) -> pl.DataFrame:
        """The later periods, which after `delay` are worse by `shift` standard deviations."""
        sizes, effects = self.periods(runs)
        effects[:, self.reference + delay :] += shift * ((1 + self.ratio) / 100) ** 0.5
        place = np.repeat(np.arange(sizes.size), sizes.ravel())
        run, time = np.divmod(place, sizes.shape[1])
        rows = pl.LazyFrame({"run": run, "time": time, **DRAWS[case](effects.ravel()[place])})
        metric = case.split()[0]
        table = pm.monitor(rows, "y", "p", metric, time="time", reference=self.reference, by="run")
        return table.filter(pl.col("period") >= self.reference).collect()

    def statuses(self, runs: int, case: str = "mae", shift: float = 0) -> np.ndarray:
        return self.later(runs, case, shift)["status"].to_numpy().reshape(runs, LATER)

    def dated(self, runs: int, shift: float, delay: int = 10) -> dict[str, str]:
        """How often the first alert after a shift, and its `since`, lie within two periods."""
        start = self.reference + delay
        alerts = self.later(runs, shift=shift, delay=delay).filter(
            pl.col("period") >= start, status="worse"
        )
        first = alerts.unique("run", keep="first")
        return {
            x: f"{100 * ((first[x] - start).abs() <= 2).mean():.0f}" for x in ("since", "period")
        }

    def false_alarms(self, runs: int, metric: str = "mae") -> str:
        found = self.statuses(runs, metric)
        return f"{100 * np.isin(found[found != 'untested'], ['worse', 'better']).mean():.1f}"

    def caught(self, runs: int, shift: float, within: int, case: str = "mae") -> str:
        is_worse = self.statuses(runs, case, shift)[:, :within] == "worse"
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


def _rare(rate: float, effect: np.ndarray) -> dict[str, np.ndarray]:
    """A period's effect multiplies the rarer of the right and the wrong answers."""
    is_rare = np.random.default_rng(1).random(len(effect)) < min(rate, 1 - rate) * np.exp(
        2 * effect
    )
    return {"y": np.ones(len(effect), bool), "p": is_rare ^ (rate > 0.5)}


def _separated(distance: float, share: float, effect: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(1)
    y = rng.random(len(effect)) < share
    return {"y": y, "p": rng.normal(size=len(y)) + y * (distance - 2.2 * effect)}


# Each name starts with its metric.
NEAR_AN_END = {
    **{f"accuracy of {x}": partial(_rare, x) for x in (0.01, 0.95, 0.99, 0.999, 0.9999)},
    "roc_auc of 0.98": partial(_separated, 2.9, 0.4),
    "roc_auc of 0.998": partial(_separated, 4.1, 0.4),
    "roc_auc of 0.92, 5% positive": partial(_separated, 2, 0.05),
}
DRAWS = {"mae": _errors, "accuracy": _answers, "roc_auc": _scores, **NEAR_AN_END}


def on_flights(runs: int, reference: int = 60) -> list[dict[str, str]]:
    """Real days in random orders. The delay at departure predicts the delay at arrival."""
    flights = (
        read_flights()
        .drop_nulls("arr_delay")
        .select(
            day=pl.col("date").dt.ordinal_day() - 1,
            y=pl.col("arr_delay").cast(pl.Float64),
            p=pl.col("dep_delay") - 5.0,
        )
    )
    rng, time, p = np.random.default_rng(0), pl.col("time"), pl.col("p")

    def worse(metric: str, y: pl.Expr, p: pl.Expr, later: int) -> np.ndarray:
        size = reference + later
        days = np.concatenate([rng.permutation(365)[:size] for _ in range(runs)])
        run, times = np.divmod(np.arange(len(days)), size)
        orders = pl.LazyFrame({"run": run, "time": times, "day": days})
        rows = flights.lazy().with_row_index().join(orders.cast({"day": pl.Int16}), on="day")
        rows = rows.select("run", "time", y=y, p=p)
        table = pm.monitor(rows, "y", "p", metric, time="time", reference=reference, by="run")
        return (table.collect()["status"] == "worse").to_numpy().reshape(runs, size)[:, reference:]

    y, chance = pl.col("y"), 1 / (1 + (-(p - 17) / 9).exp())
    healthy = {"mae": (y, p), "mse": (y, p), "brier": (y >= 15, chance)}
    found = {f"false alarms, {x}": worse(x, *pair, 60).mean() for x, pair in healthy.items()}
    breaks = {
        "9999 in 1 of 500": pl.when(pl.col("index") % 500 == 0).then(9999).otherwise(p),
        "errors half as large again": y + 1.5 * (p - y),
    }
    for name, broken in breaks.items():
        alerts = worse("mae", y, pl.when(time >= reference).then(broken).otherwise(p), 7)
        found[f"{name}, that day"] = alerts[:, 0].mean()
        found[f"{name}, that week"] = alerts.any(axis=1).mean()
    return [{"flights": name, "percent": f"{100 * x:.1f}"} for name, x in found.items()]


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
                **{f"{x} within 2": y for x, y in equal.dated(2 * runs, 1.7).items()},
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
    print("Percent of periods with a false alarm near an end: equal periods, and unequal ones\n")
    show(
        [
            {"case": case}
            | {
                f"ratio {x}": ", ".join(
                    Series(x, y).false_alarms(runs // 3, case) for y in (False, True)
                )
                for x in (0, 3)
            }
            for case in NEAR_AN_END
        ]
    )
    show(
        [
            {
                "metric": x,
                "5 sd, at once": Series().caught(runs, 5, 1, x),
                "1.7 sd, within 15": Series().caught(runs, 1.7, 15, x),
            }
            for x in ("accuracy", "roc_auc")
        ]
    )
    show(on_flights(runs // 3))
