"""Whether the parts of `explain_change` add up, and how often the bounds of `within` hold."""

from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

# Of each segment, before and after. The fourth segment goes, and the fifth comes.
_SHARES = np.array([[0.45, 0.3, 0.15, 0.1, 0], [0.25, 0.3, 0.35, 0, 0.1]])
_NOISE = np.array([0.5, 1, 1.5, 1, 2])
_EARLY = pl.col("period") == 0
_ROWS_OF_A_USER = 5


@dataclass(frozen=True)
class Case:
    metric: str
    # How many times larger the errors of the first segment become.
    harm: float = 1.5
    has_long_tails: bool = False
    has_rare_positives: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def draw(self, runs: int, rows: int, seed: int) -> pl.LazyFrame:
        """`rows` in each period of each run. A user is in both periods, and in any segment."""
        rng, n = np.random.default_rng(seed), runs * rows * 2
        period, user = np.arange(n) % 2, np.arange(n) // (2 * _ROWS_OF_A_USER)
        segment = (rng.random((n, 1)) > _SHARES.cumsum(axis=1)[period, :-1]).sum(axis=1)
        error = rng.lognormal(size=n) if self.has_long_tails else rng.normal(size=n)
        if "cluster" in self.options:
            error = 0.6 * error + 0.8 * rng.normal(size=n)[2 * user + period]
        y = rng.normal(size=n) * 2 + segment / 4 - 4 * self.has_rare_positives
        p = y + error * _NOISE[segment] * np.where((segment == 0) & (period == 1), self.harm, 1)
        truth = y if self.metric in ("mae", "rmse", "r2") else y > 0
        columns = {"period": period, "segment": segment, "user": user, "w": rng.exponential(size=n)}
        return pl.LazyFrame(
            {
                **columns,
                "run": np.arange(n) // (2 * rows),
                "y": truth,
                "p": p if truth is y else p > 0,
            }
        )

    def explained(self, frame: pl.LazyFrame) -> pl.DataFrame:
        """Each run is a model in long rows, so one query explains them all."""
        options = {"reference": _EARLY, "total": True, "model_column": "run", **self.options}
        return pm.explain_change(frame, "y", "p", self.metric, by="segment", **options).collect()


CASES = {
    "mae": Case("mae"),
    "mae, no true change": Case("mae", harm=1),
    "mae, sampling weights": Case("mae", options={"weights": "w", "weight_kind": "sampling"}),
    "mae, clusters of 10": Case("mae", options={"cluster": "user"}),
    "rmse": Case("rmse"),
    "rmse, errors ten times as large": Case("rmse", harm=10),
    "rmse, log-normal errors": Case("rmse", has_long_tails=True),
    "r2": Case("r2"),
    "accuracy": Case("accuracy"),
    "f1": Case("f1"),
    "mcc": Case("mcc"),
    "recall, 4% positive": Case("recall", has_rare_positives=True),
}


def _coverage(table: pl.DataFrame, truth: pl.DataFrame) -> str:
    held = table.join(truth.select("segment", true="within"), on="segment", nulls_equal=True)
    holds = pl.col("true").is_between("lower", "upper")
    of_each = held.group_by("segment").agg(holds.mean()).sort("segment")["true"]
    return f"{of_each[0]:.1%}, {of_each[1:].drop_nulls().min():.1%}"


def _largest_gap(table: pl.DataFrame) -> float:
    change = (pl.col("value") - pl.col("value_before")).filter("is_total").first()
    parts = (pl.col("mix") + pl.col("within")).filter(~pl.col("is_total")).sum()
    gaps = table.group_by("model").agg(gap=(parts - change).abs())
    return float(gaps.select(pl.col("gap").max()).item())


def _within_of_pure_mix(case: Case) -> float:
    """The later period is the earlier one, with one segment five times over."""
    before = case.draw(1, 2000, seed=2).filter(_EARLY)
    after = pl.concat([before, *[before.filter(segment=2)] * 4]).with_columns(period=pl.lit(1))
    table = case.explained(pl.concat([before, after], how="vertical_relaxed"))
    return float(table["within"].abs().sum())


def run(options: Namespace) -> None:
    runs, found = 50 if options.quick else 1000, []
    for name, case in CASES.items():
        progress(f"changes: {name}")
        truth = case.explained(case.draw(1, 50_000 if options.quick else 1_000_000, seed=1))
        tables = {n: case.explained(case.draw(runs, n, seed=0)) for n in (200, 2000)}
        row = {f"{n:,} rows": _coverage(table, truth) for n, table in tables.items()}
        row["largest gap"] = f"{max(map(_largest_gap, tables.values())):.0e}"
        found.append(
            {"metric": name, **row, "within of a pure mix": f"{_within_of_pure_mix(case):g}"}
        )
    print(f"{runs:,} runs. Coverage of the total `within`, and of the worst segment's.\n")
    show(found)
