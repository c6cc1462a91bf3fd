"""How the cost of a table grows with its models, on so few rows that planning is all of it."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

METRICS = [
    "mae",
    "mse",
    "rmse",
    "mean_error",
    "max_error",
    "huber",
    "log_cosh",
    "r2",
    "explained_variance",
    "msle",
    "rmsle",
    "mpe",
    "mape",
    "smape",
    "wape",
    "pinball",
    "poisson_deviance",
    "gamma_deviance",
    "d2_tweedie",
    "median_absolute_error",
]


def run(options: Namespace) -> None:
    rng, sizes = np.random.default_rng(0), (2, 20) if options.quick else (10, 100)
    y = rng.uniform(5, 9, 2000)
    names = [f"m{i}" for i in range(sizes[1])]
    predictions = {name: y + rng.uniform(-1, 1, len(y)) for name in [*names, "old"]}
    frame = pl.DataFrame({"g": rng.integers(0, 10, len(y)), "y": y, **predictions})

    def evaluate(models: list[str]) -> pl.DataFrame:
        return pm.evaluate(frame, "y", models, METRICS, by="g")

    def compare(models: list[str]) -> pl.DataFrame:
        return pm.compare(frame, "y", models, "old", "mae", by="g")

    def plain(models: list[str]) -> pl.DataFrame:
        exprs = [getattr(pm, name)("y", pl.col(*models)) for name in METRICS]
        return frame.lazy().group_by("g").agg(exprs).collect()

    want = plain(names[:2]).sort("g").select(f"{m}_{x}" for m in names[:2] for x in METRICS)
    np.testing.assert_allclose(evaluate(names[:2])["value"], want.to_numpy().ravel())

    queries = {"compare, mae": compare, "evaluate, 20 metrics": evaluate, "agg, 20 metrics": plain}
    table = []
    for name, query in queries.items():
        progress(f"many models: {name}")
        few, many = race({str(n): partial(query, names[:n]) for n in sizes}, 3).values()
        times = {
            f"{n} models, ms": figure(1000 * t) for n, t in zip(sizes, (few, many), strict=True)
        }
        table.append({"query": name, **times, "growth": f"{figure(many / few)}x"})
    print("2,000 rows in 10 groups\n")
    show(table)
    _leaderboard(rng, sizes[1])


def _leaderboard(rng: np.random.Generator, count: int) -> None:
    progress("many models: leaderboard")
    names = [f"m{i}" for i in range(count)]
    wide = pl.DataFrame({name: rng.random(10_000) < 0.5 + i / 1000 for i, name in enumerate(names)})
    long = wide.with_row_index("item").unpivot(index="item", variable_name="model")
    named = {"model_column": "model", "per": "item"}
    layouts = {
        "a column for each model": (
            partial(pm.leaderboard, wide, None, names, "mean_score"),
            partial(pm.compare, wide, None, names[:-1], names[-1], "mean_score"),
        ),
        "long rows": (
            partial(pm.leaderboard, long, None, "value", "mean_score", **named),
            partial(pm.compare, long, None, "value", names[-1], "mean_score", **named),
        ),
    }
    table = []
    for layout, (leaderboard, compare) in layouts.items():
        values = dict(leaderboard().select("model", "value").iter_rows())
        compared = compare()
        np.testing.assert_allclose(compared["value"], [values[name] for name in compared["model"]])
        ranking, comparing = race({"leaderboard": leaderboard, "compare": compare}, 3).values()
        times = {"leaderboard, ms": figure(1000 * ranking), "compare, ms": figure(1000 * comparing)}
        table.append({"layout": layout, **times, "ratio": f"{figure(ranking / comparing)}x"})
    print(f"{count} models by 10,000 items\n")
    show(table)
