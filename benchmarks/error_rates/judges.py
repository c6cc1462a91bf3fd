"""How often the intervals of `proxy=` hold the truth, and their width beside the labels' own."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

JUDGES, ROWS = ("good", "biased", "useless"), 2000
CASES = {
    "accuracy of 80%": "accuracy",
    "accuracy of 97%": "accuracy",
    "F1": "f1",
    "MAE": "mae",
    "a grade from 1 to 5": "mean_score",
    "a pass mark of 0 or 1": "mean_score",
    "a difference of pass marks": "mean_score",
    "a difference of accuracies": "accuracy",
}


def draw(case: str, judge: str, n: int, rng: np.random.Generator) -> pl.DataFrame:
    """`y` is the true label or score, and `judge` the judge's. Those of a second score end in 2."""

    def flipped(flags: np.ndarray, share: float) -> np.ndarray:
        return flags ^ (rng.random(n) < share)

    def judged(flags: np.ndarray) -> np.ndarray:
        if judge == "useless":
            return rng.permutation(flags)
        return flipped(flags, 0.03) | (rng.random(n) < 0.3 * (judge == "biased"))

    def graded(values: np.ndarray) -> np.ndarray:
        noise = rng.normal(0.7 * (judge == "biased"), 0.4, n)
        return rng.permutation(values) if judge == "useless" else values + noise

    if case == "MAE":
        y = rng.normal(size=n) * rng.exponential(size=n) ** 0.5 * 2
        return pl.DataFrame({"y": y, "judge": graded(y), "p": 0.0})
    if case.startswith("a grade"):
        y = rng.choice([1, 2, 3, 4, 5], n, p=[0.05, 0.1, 0.15, 0.3, 0.4])
        return pl.DataFrame({"y": y, "judge": graded(y).round().clip(1, 5)})
    if "mark" in case:
        y = rng.random(n) < 0.85
        other = flipped(y, 0.15)
        return pl.DataFrame(
            {"y": y, "judge": judged(y), "y2": other, "judge2": judged(other)}
        ).cast(pl.Int64)
    y = rng.random(n) < 0.3
    p = flipped(y, 0.03 if "97" in case else 0.2)
    return pl.DataFrame({"y": y, "judge": judged(y), "p": p, "p2": flipped(p, 0.15)})


def scored(case: str, rows: pl.DataFrame, *, has_judge: bool) -> pl.DataFrame:
    """The `value`, `lower` and `upper` of each run."""
    metric, lazy = CASES[case], rows.lazy()
    is_score = metric == "mean_score"
    truth, columns = (None, ("y", "y2")) if is_score else ("y", ("p", "p2"))
    judges = ("judge", "judge2" if is_score else "judge")
    new, old = (
        pm.Model(x, proxy=by if has_judge else None) for x, by in zip(columns, judges, strict=True)
    )
    if "difference" in case:
        table = pm.compare(lazy, truth, new, old, metric, by="run").with_columns(value="difference")
    else:
        table = pm.evaluate(lazy, truth, new, metric, by="run", ci=0.95)
    return table.select("value", "lower", "upper").collect()


def coverage_and_width(case: str, judge: str, labels: int, runs: int) -> tuple[float, float]:
    rows = draw(case, judge, runs * ROWS, np.random.default_rng(0))
    truth = scored(case, rows.with_columns(run=0), has_judge=False)["value"].item()
    place = pl.int_range(pl.len())
    hidden = pl.when(place % ROWS < labels).then(pl.col("^y2?$"))
    rows = rows.with_columns(hidden, run=place // ROWS)
    ours, alone = (scored(case, rows, has_judge=x) for x in (True, False))
    holds = (ours["lower"] <= truth) & (truth <= ours["upper"])
    widths = [(x["upper"] - x["lower"]).mean() for x in (ours, alone)]
    return 100 * holds.fill_null(False).mean(), widths[0] / widths[1]


def _rows(runs: int) -> Iterator[dict[str, object]]:
    for case in CASES:
        progress(f"judges: {case}")
        for labels in (100, 500):
            found = {judge: coverage_and_width(case, judge, labels, runs) for judge in JUDGES}
            cells = {judge: f"{a:.1f}, {b:.2f}" for judge, (a, b) in found.items()}
            yield {"metric": case, "labels": labels, **cells}


def run(options: Namespace) -> None:
    print(f"Coverage in percent, and the width over that of the labels alone. {ROWS:,} rows.\n")
    show(list(_rows(100 if options.quick else 2000)))
