"""A simulation: how often tests cry wolf, and how often they find a real difference."""

import itertools
from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.error_rates.populations import BINARY, ERRORS, GRADES
from benchmarks.measure import progress, show

# Each case has a population, a metric, and the textbook method that it is compared with.
CASES = {
    "mae": (ERRORS[0], "mae", "normal"),
    "rmse, log-normal errors": (ERRORS[1], "rmse", "normal"),
    "median_absolute_error": (ERRORS[0], "median_absolute_error", None),
    "accuracy": (BINARY[0], partial(pm.accuracy, threshold="cut"), "normal"),
    "f1": (BINARY[0], partial(pm.f1, threshold="cut"), "normal"),
    "kappa, 5% positive": (BINARY[6], partial(pm.cohen_kappa, threshold="cut"), "normal"),
    "recall, 10% positive": (BINARY[2], partial(pm.recall, threshold="cut"), "normal"),
    "macro f1": (GRADES[3], partial(pm.f1, average="macro"), "normal"),
    "brier, 5% positive": (BINARY[6], "brier", "normal"),
    "roc_auc": (BINARY[0], "roc_auc", "delong"),
    "roc_auc, 5% positive": (BINARY[6], "roc_auc", "delong"),
    "average_precision, 10% positive": (BINARY[2], "average_precision", None),
}
SEGMENTS = 100
_SHIFT = 2.8


def run(options: Namespace) -> None:
    rng, runs = np.random.default_rng(1), 5 if options.quick else 200
    _independent(rng, runs)
    _in_time(rng, 20 * runs)
    _slices(rng, runs // 2)


def _independent(rng: np.random.Generator, runs: int) -> None:
    table = []
    for name, (population, metric, textbook) in CASES.items():
        progress(f"verdicts: {name}")
        table.append({"metric": name})
        for size in (40, 300):
            frame = population.frame(rng, SEGMENTS * runs, size)
            # A fifth of the baseline's predictions are taken from another row.
            is_spoiled = pl.Series(rng.random(min(len(frame), 1000 * size)) < 0.2)
            worse = frame.head(len(is_spoiled)).with_columns(
                b=pl.when(is_spoiled).then(pl.col("b").reverse()).otherwise("b")
            )
            cells = {"alarms": [], "power": []}
            for method in ["auto"] + [textbook] * bool(textbook):
                test = partial(pm.compare, y_true="y", y_pred="a", baseline="b", metrics=metric)
                test = partial(test, by="g", adjust=None, method=method)
                # Holm's method raises some alarm exactly when Bonferroni's does.
                p = pl.col("p_value")
                alarms = test(frame).group_by(pl.col("g") // SEGMENTS).agg(a=p.min() * p.count())
                cells["alarms"].append(f"{(alarms['a'] < 0.05).sum() / runs:.1%}")
                cells["power"].append(f"{(test(worse)['verdict'] == 'better').mean():.0%}")
            for kind, (auto, *other) in cells.items():
                table[-1][f"{kind}, {size} rows"] = auto + "".join(f" ({x})" for x in other)
    print(f"Alarms: the share of {runs} runs over {SEGMENTS} segments with any verdict after Holm.")
    print("Power: the share of segments with a verdict, against a baseline with a fifth of its")
    print("predictions spoiled. The textbook method is in brackets.\n")
    show(table)


def _in_time(rng: np.random.Generator, runs: int) -> None:
    table = []
    for memory, size in itertools.product((0.0, 0.5, 0.8), (28, 60, 200)):
        progress(f"verdicts: AR({memory}), {size} times")
        a, b = (autoregressive(rng, runs, size, memory) for _ in range(2))
        row = np.arange(runs * size)
        frame = pl.DataFrame({"g": row // size, "t": row % size, "y": 0, "a": a + 1, "b": b + 1})
        # The shift is so many standard errors of the difference, so that power is alike in all.
        gaps = frame.group_by("g").agg(gap=(pl.col("a").abs() - pl.col("b").abs()).mean())
        worse = frame.with_columns(pl.col("b").abs() + _SHIFT * gaps["gap"].std())

        def verdicts(frame: pl.DataFrame, *kinds: str, **given: str) -> str:
            found = pm.compare(frame, "y", "a", "b", "mae", by="g", adjust=None, **given)
            return f"{found['verdict'].is_in(kinds).mean():.1%}"

        groups = pm.compare_groups(frame, "y", "a", "mae", by="g", order_by="t", adjust=None)
        table.append(
            {
                "errors": f"AR({memory})",
                "times": size,
                "alarms": verdicts(frame, "better", "worse", order_by="t"),
                "without order_by": verdicts(frame, "better", "worse"),
                "power": verdicts(worse, "better", order_by="t"),
                "alarms of compare_groups": f"{(groups['p_value'] < 0.05).mean():.1%}",
            }
        )
    print(f"MAE of biased forecasts over {runs:,} series, with order_by.")
    print(f"Power is against a baseline that is worse by {_SHIFT} standard errors.\n")
    show(table)


def autoregressive(rng: np.random.Generator, runs: int, size: int, memory: float) -> np.ndarray:
    errors = rng.normal(size=(size, runs))
    for t in range(1, size):
        errors[t] = memory * errors[t - 1] + np.sqrt(1 - memory**2) * errors[t]
    return errors.T.ravel()


def _slices(rng: np.random.Generator, runs: int) -> None:
    keys = {"row": pl.col("g") // 5, "column": pl.col("g") % 5}

    def alike(name: str) -> tuple:
        population, metric, _ = CASES[name]
        return lambda: population.frame(rng, 30, 40).with_columns(**keys), metric

    def unlike_rates() -> pl.DataFrame:
        g = np.repeat(np.arange(30), 300)
        rate = 0.05 + 0.1 * (g // 5)
        y = rng.random(len(g)) < rate
        # These are the true log odds, but for a constant, so no slice is the model's fault.
        score = rng.normal(y + np.log(rate / (1 - rate)))
        return pl.DataFrame({"g": g, "y": y, "a": score}).with_columns(**keys)

    def unlike_means() -> pl.DataFrame:
        frame = ERRORS[0].frame(rng, 30, 300).with_columns(**keys)
        return frame.with_columns(pl.col("y", "a") + 20 * pl.col("row"))

    cases = {name: alike(name) for name in ("mae", "f1", "macro f1", "roc_auc, 5% positive")}
    cases["roc_auc, unlike base rates"] = unlike_rates, "roc_auc"
    cases["r2, unlike means"] = unlike_means, "r2"
    table = []
    for name, (draw, metric) in cases.items():
        progress(f"verdicts: worst_segments, {name}")
        search = partial(pm.worst_segments, y_true="y", y_pred="a", metric=metric, by=list(keys))
        alarms = sum(len(search(draw())) > 0 for _ in range(runs))
        table.append({"metric": name, "alarms": f"{alarms / runs:.1%}"})
    print(f"The share of {runs} runs of worst_segments that list any of 30 cells or 11 margins\n")
    show(table)
