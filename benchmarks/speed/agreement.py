"""Clustering scores and agreement among raters, beside the libraries that their users trust."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import krippendorff
import numpy as np
import polars as pl
from sklearn import metrics
from statsmodels.stats import inter_rater

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

ROWS_IN_GROUP, PEER_GROUPS = 100, 200
CLUSTERS, RATERS = ("y", "cluster"), ("a", "b", "c")


def _alpha(level: str) -> tuple[pl.Expr, tuple[str, ...], Callable[..., float]]:
    def peer(*raters: np.ndarray) -> float:
        return krippendorff.alpha(np.array(raters), level_of_measurement=level)

    return pm.krippendorff_alpha(pl.struct(RATERS), level=level), RATERS, peer


def _fleiss(*raters: np.ndarray) -> float:
    return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(np.column_stack(raters))[0])


# The other clustering scores do the same work as one of the first three.
CASES = {
    "adjusted_rand_index": (
        pm.adjusted_rand_index(*CLUSTERS),
        CLUSTERS,
        metrics.adjusted_rand_score,
    ),
    "v_measure": (pm.v_measure(*CLUSTERS), CLUSTERS, metrics.v_measure_score),
    "adjusted_mutual_information": (
        pm.adjusted_mutual_information(*CLUSTERS),
        CLUSTERS,
        metrics.adjusted_mutual_info_score,
    ),
    **{f"alpha, {level}": _alpha(level) for level in ("nominal", "ordinal", "interval")},
    "fleiss_kappa": (pm.fleiss_kappa(pl.struct(RATERS)), RATERS, _fleiss),
}


def run(options: Namespace) -> None:
    frame, table = _frame(100_000 if options.quick else 1_000_000), []
    groups, tenth = frame["g"].n_unique(), frame.head(frame.height // 10)
    some = frame.filter(pl.col("g") < PEER_GROUPS).sort("g").partition_by("g")
    for name, (expr, columns, peer) in CASES.items():
        progress(f"agreement: {name}")
        work = {
            "grouped": frame.lazy().group_by("g").agg(expr).collect,
            "loop": partial(_each, peer, [_arrays(group, columns) for group in some]),
            "whole": frame.lazy().select(expr).collect,
            "peer": partial(peer, *_arrays(frame, columns)),
            "tenth": tenth.lazy().select(expr).collect,
        }
        ours = work["grouped"]().sort("g")[:PEER_GROUPS, 1]
        np.testing.assert_allclose(ours, work["loop"]())
        np.testing.assert_allclose(work["whole"]().item(), work["peer"]())
        best = race(work, 1 if options.quick else 5)
        loop = best["loop"] * groups / PEER_GROUPS
        table.append(
            {
                "metric": name,
                f"{groups:,} groups, ms": figure(1000 * best["grouped"]),
                "peer in a loop": f"{figure(loop / best['grouped'])}x",
                "no groups, ms": figure(1000 * best["whole"]),
                "peer": f"{figure(best['peer'] / best['whole'])}x",
                "ten times the rows": f"{figure(best['whole'] / best['tenth'])}x",
            }
        )
    print(f"{frame.height:,} rows, with 10 clusters on each side, or 3 raters of 5 grades.")
    print("The peers are scikit-learn, krippendorff and statsmodels, and their times are multiples")
    print(f"of ours. A loop is timed on {PEER_GROUPS} groups, split beforehand, and scaled up.\n")
    show(table)


def _arrays(frame: pl.DataFrame, columns: tuple[str, ...]) -> list[np.ndarray]:
    return [frame[name].to_numpy() for name in columns]


def _each(peer: Callable[..., float], groups: list[list[np.ndarray]]) -> list[float]:
    return [peer(*arrays) for arrays in groups]


def _frame(n: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)

    def noisy(truth: np.ndarray, classes: int) -> np.ndarray:
        return np.where(rng.random(n) < 0.7, truth, rng.integers(0, classes, n))

    y, grade = rng.integers(0, 10, n), rng.integers(0, 5, n)
    ratings = {rater: noisy(grade, 5) for rater in RATERS}
    keys = rng.permutation(n) // ROWS_IN_GROUP
    return pl.DataFrame({"g": keys, "y": y, "cluster": noisy(y, 10), **ratings})
