"""A simulation: how often intervals hold the true value, and how often tests cry wolf."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

ACCURACY, F1 = partial(pm.accuracy, threshold=0.5), partial(pm.f1, threshold=0.5)
INTERVALS = {
    "MAE": ("y", "a", "mae"),
    "MAPE": ("y", "a", "mape"),
    "accuracy": ("label", "p_a", ACCURACY),
    "F1": ("label", "p_a", F1),
    "QWK": ("grade", "grade_hat", "qwk"),
    "Brier": ("label", "p_a", "brier"),
    "AUC": ("label", "p_a", "roc_auc"),
    "R²": ("y", "a", "r2"),
    "median absolute error (bootstrap)": ("y", "a", "median_absolute_error"),
    "average precision (bootstrap)": ("label", "p_a", "average_precision"),
    "MAE of skewed errors": ("y", "skewed_a", "mae"),
    "RMSE of heavy-tailed errors": ("y", "heavy", "rmse"),
    "AUC with 3% positives": ("rare", "p_rare", "roc_auc"),
    "ECE": ("label", "p_a", "ece"),
}
TESTS = {
    "MAE": ("y", "a", "b", "mae"),
    "MAE of skewed errors": ("y", "skewed_a", "skewed_b", "mae"),
    "RMSE of skewed errors": ("y", "skewed_a", "skewed_b", "rmse"),
    "accuracy": ("label", "p_a", "p_b", ACCURACY),
    "F1": ("label", "p_a", "p_b", F1),
    "AUC": ("label", "p_a", "p_b", "roc_auc"),
}


def draw(rng: np.random.Generator, groups: int, size: int) -> pl.DataFrame:
    """Groups from one population, in which models a and b are equally good."""
    n = groups * size
    y, signal, grade = 10 + rng.gamma(4, 5, n), rng.normal(-0.5, 1.5, n), rng.integers(0, 5, n)
    rare = rng.random(n) < 0.03
    columns = {
        "g": np.repeat(np.arange(groups), size),
        "y": y,
        "heavy": y + rng.standard_t(4, n),
        "label": rng.random(n) < 1 / (1 + np.exp(-signal)),
        "rare": rare,
        "p_rare": 2 * rare + rng.normal(size=n),
        "grade": grade,
        "grade_hat": (grade + rng.normal(0, 1, n).round().astype(int)).clip(0, 4),
    }
    for model in "ab":
        columns[model] = y + rng.normal(0, 3, n)
        columns[f"skewed_{model}"] = y + rng.lognormal(0, 1, n)
        columns[f"p_{model}"] = 1 / (1 + np.exp(-signal - rng.normal(0, 0.7, n)))
    return pl.DataFrame(columns)


def run(options: Namespace) -> None:
    rng = np.random.default_rng(0)
    _coverage(rng, groups=100 if options.quick else 4000, resamples=50 if options.quick else 400)
    _false_alarms(rng, runs=100 if options.quick else 4000, searches=5 if options.quick else 400)


def _coverage(rng: np.random.Generator, groups: int, resamples: int) -> None:
    population = draw(rng, 1, 1000 * groups)
    samples = {size: draw(rng, groups, size) for size in (30, 300)}
    table = []
    for name, (y, p, metric) in INTERVALS.items():
        progress(f"coverage: {name}")
        truth = pm.evaluate(population, y, p, metric)["value"].item()
        holds = (pl.col("lower") <= truth) & (pl.col("upper") >= truth)
        table.append({"95% interval of": name})
        for size, frame in samples.items():
            found = pm.evaluate(frame, y, p, metric, by="g", ci=0.95, n_resamples=resamples)
            table[-1][f"{size} rows"] = f"{found.select(holds.mean()).item():.1%}"
    print(f"Coverage over {groups:,} groups, of those that have bounds\n")
    show(table)


def _false_alarms(rng: np.random.Generator, runs: int, searches: int) -> None:
    table = []
    for name, (y, a, b, metric) in TESTS.items():
        progress(f"false alarms: {name}")
        table.append({"metric": name})
        for size in (30, 300):
            frame = draw(rng, 10 * runs, size)
            found = pm.compare(frame, y, a, b, metric, by="g", adjust=None)
            # Holm's method raises some alarm exactly when Bonferroni's does.
            p = pl.col("p_value")
            alarms = found.group_by(pl.col("g") // 10).agg(alarm=p.min() * p.count() < 0.05)
            table[-1][f"compare, {size} rows"] = f"{alarms['alarm'].fill_null(False).mean():.1%}"
        search = partial(pm.worst_segments, y_true=y, y_pred=a, metric=metric, by=["row", "column"])
        keys = {"row": pl.col("g") // 5, "column": pl.col("g") % 5}
        alarms = sum(
            len(search(draw(rng, 30, 30).with_columns(**keys))) > 0 for _ in range(searches)
        )
        table[-1]["worst_segments, 30 rows"] = f"{alarms / searches:.1%}"
    print(f"Runs with a false alarm: {runs:,} of compare over 10 segments, and {searches:,} of")
    print("worst_segments over 30 cells and their 11 margins\n")
    show(table)
