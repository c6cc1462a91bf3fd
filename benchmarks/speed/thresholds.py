"""Operating points, costs, calibration and cut points, beside scikit-learn and SciPy."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from scipy import optimize, special
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, seconds, show

GRADES = [0, 1, 2, 3, 4]
# The peers are timed on this many groups, and Nelder-Mead on fewer still.
LOOPED, LOOPED_SEARCHES = 200, 5


def _recall_at_fpr(y: np.ndarray, p: np.ndarray) -> float:
    fpr, tpr, _ = metrics.roc_curve(y, p, drop_intermediate=False)
    return tpr[fpr <= 0.1].max()


def _precision_at_recall(y: np.ndarray, p: np.ndarray) -> float:
    precision, recall, _ = metrics.precision_recall_curve(y, p)
    return precision[recall >= 0.8].max()


def _expected_cost(y: np.ndarray, p: np.ndarray) -> float:
    _, fp, fn, _ = metrics.confusion_matrix(y, p >= 0.3).ravel()
    return (fp + 4 * fn) / len(y)


def _lowest_cost(y: np.ndarray, p: np.ndarray) -> float:
    fpr, tpr, _ = metrics.roc_curve(y, p, drop_intermediate=False)
    return (fpr * (1 - y.mean()) + 4 * (1 - tpr) * y.mean()).min()


def _true_positives(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    return metrics.confusion_matrix_at_thresholds(y, p)[3]


def _slope(y: np.ndarray, p: np.ndarray) -> float:
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
    return model.fit(special.logit(p)[:, None], y).coef_[0, 0]


COSTS = {"cost_fp": 1, "cost_fn": 4}
CASES = {
    "recall_at_fpr": (pm.recall_at_fpr("y", "p", fpr=0.1), _recall_at_fpr),
    "precision_at_recall": (pm.precision_at_recall("y", "p", recall=0.8), _precision_at_recall),
    "expected_cost": (pm.expected_cost("y", "p", threshold=0.3, **COSTS), _expected_cost),
    "best_threshold by cost": (
        pm.best_threshold("y", "p", metric="cost", **COSTS).struct.field("value"),
        _lowest_cost,
    ),
    "threshold_table": (
        pm.threshold_table("y", "p").list.eval(pl.element().struct.field("tp")),
        _true_positives,
    ),
    "calibration_slope": (pm.calibration_slope("y", "p"), _slope),
}


def run(options: Namespace) -> None:
    frame = _frame(100_000 if options.quick else 1_000_000)
    groups = frame["g"].n_unique()
    show([_against_peer(name, *case, frame) for name, case in CASES.items()])
    print(f"{len(frame):,} rows, alone and in {groups:,} groups. The loop over scikit-learn is")
    print(f"timed on {LOOPED} groups that are split beforehand, and scaled up to all.\n")
    show([_against_nelder_mead(frame)])
    print(f"Nelder-Mead starts half way between the grades, and is timed on {LOOPED_SEARCHES}")
    print("groups and scaled up to all.\n")


def _against_peer(name: str, expr: pl.Expr, peer: Callable, frame: pl.DataFrame) -> dict:
    progress(f"thresholds: {name}")
    parts = [_arrays(x, "y", "p") for x in _first_groups(frame, LOOPED)]
    whole, tenth = _arrays(frame, "y", "p"), frame.head(len(frame) // 10)
    work = {
        "grouped": lambda: frame.lazy().group_by("g").agg(expr).collect(),
        "loop": lambda: [peer(*part) for part in parts],
        "ours": lambda: frame.lazy().select(expr).collect(),
        "theirs": partial(peer, *whole),
        "tenth": lambda: tenth.lazy().select(expr).collect(),
    }
    for got, want in zip(work["grouped"]().sort("g")[:, 1], work["loop"](), strict=False):
        np.testing.assert_allclose(got, want, rtol=1e-5)
    np.testing.assert_allclose(work["ours"]().item(), work["theirs"](), rtol=1e-5)
    best = race(work, 5)
    in_loop = best["loop"] * frame["g"].n_unique() / LOOPED
    return {
        "metric": name,
        "in groups, ms": figure(1000 * best["grouped"]),
        "scikit-learn in a loop": f"{figure(in_loop / best['grouped'])}x",
        "no groups, ms": figure(1000 * best["ours"]),
        "scikit-learn": f"{figure(best['theirs'] / best['ours'])}x",
        "growth for 10x the rows": f"{figure(best['ours'] / best['tenth'])}x",
    }


def _nelder_mead(y: np.ndarray, score: np.ndarray) -> float:
    return -optimize.minimize(
        lambda cuts: -_kappa(y, score, cuts), np.add(GRADES[:-1], 0.5), method="Nelder-Mead"
    ).fun


def _kappa(y: np.ndarray, score: np.ndarray, cuts: np.ndarray) -> float:
    graded = np.digitize(score, np.sort(cuts))
    return metrics.cohen_kappa_score(y, graded, labels=GRADES, weights="quadratic")


def _against_nelder_mead(frame: pl.DataFrame) -> dict:
    progress("thresholds: best_cut_points")
    expr, tenth = pm.best_cut_points("grade", "score", labels=GRADES), frame.head(len(frame) // 10)
    work = {
        "grouped": lambda: frame.lazy().group_by("g").agg(expr).collect(),
        "whole": lambda: frame.lazy().select(expr).collect(),
        "tenth": lambda: tenth.lazy().select(expr).collect(),
    }
    found = [work["tenth"]().item(), *work["grouped"]().sort("g")[:LOOPED_SEARCHES, 1]]
    times, searched = [], []
    for part, ours in zip([tenth, *_first_groups(frame, LOOPED_SEARCHES)], found, strict=True):
        y, score = _arrays(part, "grade", "score")
        np.testing.assert_allclose(ours["value"], _kappa(y, score, ours["cut_points"]))
        times.append(seconds(lambda y=y, score=score: searched.append(_nelder_mead(y, score))))
        assert ours["value"] >= searched[-1] - 1e-12
    best = race(work, 2)
    in_loop = np.mean(times[1:]) * frame["g"].n_unique()
    leads = [ours["value"] - theirs for ours, theirs in zip(found, searched, strict=True)]
    return {
        f"best_cut_points of {len(tenth):,} rows, ms": figure(1000 * best["tenth"]),
        "Nelder-Mead": f"{figure(times[0] / best['tenth'])}x",
        "lead in QWK": f"{leads[0]:.5f}",
        "in groups, ms": figure(1000 * best["grouped"]),
        "Nelder-Mead in a loop": f"{figure(in_loop / best['grouped'])}x",
        "mean lead in a group": f"{np.mean(leads[1:]):.5f}",
        "growth for 10x the rows": f"{figure(best['whole'] / best['tenth'])}x",
    }


def _frame(n: int) -> pl.DataFrame:
    """Groups of 100 rows, with probabilities that are a little too bold."""
    rng = np.random.default_rng(0)
    logit, grade = rng.normal(-1, 1.5, n), rng.choice(GRADES, n, p=[0.4, 0.1, 0.3, 0.1, 0.1])
    return pl.DataFrame(
        {
            "g": rng.permutation(n) // 100,
            "y": rng.random(n) < special.expit(0.8 * logit),
            "p": special.expit(logit),
            "grade": grade,
            "score": 0.6 + 0.6 * grade + rng.normal(0, 0.6, n),
        }
    )


def _first_groups(frame: pl.DataFrame, count: int) -> list[pl.DataFrame]:
    return frame.filter(pl.col("g") < count).sort("g").partition_by("g")


def _arrays(frame: pl.DataFrame, *names: str) -> list[np.ndarray]:
    return [frame[name].to_numpy() for name in names]
