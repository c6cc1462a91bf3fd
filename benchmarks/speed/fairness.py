"""Four rates by group with intervals and tests, beside fairlearn's bootstrap."""

from argparse import Namespace

import fairlearn.metrics as fair
import numpy as np
import polars as pl
from sklearn import metrics as sk

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, seconds, show

METRICS = {
    "accuracy": sk.accuracy_score,
    "selection_rate": fair.selection_rate,
    "recall": fair.true_positive_rate,
    "false_positive_rate": fair.false_positive_rate,
}


def run(options: Namespace) -> None:
    show([_audit(5_000, 3) if options.quick else _audit(100_000, 100)])


def people(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    y, group = rng.random(rows) < 0.3, rng.choice([*"abcdef"], rows)
    return pl.DataFrame({"y": y, "p": y ^ (rng.random(rows) < 0.2), "group": group}).cast(
        {"y": int, "p": int}
    )


def _audit(rows: int, resamples: int) -> dict[str, object]:
    progress(f"fairness: {rows:,} rows")
    frame = people(rows)
    table, found = frame.to_pandas(), []

    def theirs() -> None:
        inputs = {"y_true": table["y"], "y_pred": table["p"], "sensitive_features": table["group"]}
        intervals = {"n_boot": resamples, "ci_quantiles": [0.025, 0.975], "random_state": 0}
        found.append(fair.MetricFrame(metrics=METRICS, **inputs, **intervals).by_group)

    work = {
        "evaluate": lambda: pm.evaluate(frame, "y", "p", list(METRICS), by="group", ci=0.95),
        "compare_groups": lambda: pm.compare_groups(
            frame, "y", "p", list(METRICS), by="group", better="higher"
        ),
    }
    took = seconds(theirs)
    for ours in work.values():
        np.testing.assert_allclose(ours()["value"], found[0].to_numpy().ravel())
    row: dict[str, object] = {"rows": f"{rows:,}", "fairlearn, s": figure(took)}
    for name, best in race(work, 7).items():
        row[name] = f"{figure(1000 * best)} ms, {figure(took / best)}x"
    return row
