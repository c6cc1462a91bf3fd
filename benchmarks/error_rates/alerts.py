"""A simulation: how often `compare_groups` and `drift` cry wolf, and how often they are right."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.error_rates.populations import BINARY, ERRORS
from benchmarks.error_rates.verdicts import CASES, autoregressive
from benchmarks.measure import progress, show

SEGMENTS, MONTHS = 50, 12
_MORE = {"r2": (ERRORS[0], "r2", None), "ece": (BINARY[0], "ece", None)}
# Each column is drawn by a function of a generator and a number of rows.
COLUMNS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_t(2, n),
    "counts": lambda rng, n: rng.poisson(0.5, n),
    "rarely missing": lambda rng, n: np.where(rng.random(n) < 0.002, np.nan, rng.random(n)),
    "5 categories": lambda rng, n: rng.integers(0, 5, n),
    "rare categories": lambda rng, n: rng.zipf(1.3, n) % 2000,
}
_NUMBERS = [name for name in COLUMNS if "categories" not in name]


def run(options: Namespace) -> None:
    rng, runs = np.random.default_rng(1), 4 if options.quick else 200
    _groups(rng, runs)
    _in_time(rng, 5 * runs)
    _drift(rng, runs, 10_000 if options.quick else 1_000_000)


def _any_alarm(table: pl.DataFrame) -> str:
    """Holm's method raises some alarm exactly when Bonferroni's does."""
    p = pl.col("p_value")
    alarms = table.group_by("run").agg(alarm=(p.min() * p.count() < 0.05).fill_null(False))
    return f"{alarms['alarm'].mean():.1%}"


def _groups(rng: np.random.Generator, runs: int) -> None:
    keys = {"run": pl.col("g") // SEGMENTS, "segment": pl.col("g") % SEGMENTS}
    options = {"by": list(keys), "within": "run", "adjust": None}
    is_first, table = pl.col("segment") < 3, []
    for name, (population, metric, _) in (CASES | _MORE).items():
        progress(f"alerts: {name}")
        row = {"metric": name}
        for size in (40, 300):
            frame = population.frame(rng, SEGMENTS * runs, size).with_columns(**keys)
            found = [
                pm.compare_groups(frame, "y", "a", metric, reference=x, **options)
                for x in (None, is_first)
            ]
            row[f"alarms, {size} rows"] = ", ".join(map(_any_alarm, found))
        is_spoiled = pl.Series(rng.random(len(frame)) < 0.2) & ~is_first
        worse = frame.with_columns(a=pl.when(is_spoiled).then(pl.col("a").reverse()).otherwise("a"))
        verdicts = pm.compare_groups(worse, "y", "a", metric, reference=is_first, **options)
        table.append(row | {"power, 300 rows": f"{(verdicts['verdict'] == 'worse').mean():.0%}"})
    print(f"Alarms: the share of {runs} runs over {SEGMENTS} alike segments with any verdict after")
    print("Holm, against all the others and against the first three. Power: the share of segments")
    print(
        "that are called worse than the first three, with a fifth of their predictions spoiled.\n"
    )
    show(table)


def _in_time(rng: np.random.Generator, runs: int) -> None:
    row = np.arange(runs * MONTHS * 200)
    errors = autoregressive(rng, runs, MONTHS * 200, 0.8) + 1
    frame = pl.DataFrame({"run": row // (MONTHS * 200), "t": row % (MONTHS * 200), "p": errors})
    frame = frame.with_columns(month=pl.col("t") // 200)
    options = {"by": ["run", "month"], "within": "run", "reference": pl.col("month") < 3}
    found = {
        name: _any_alarm(pm.compare_groups(frame, 0, "p", "mae", order_by=time, **options))
        for name, time in {"with order_by": "t", "without": None}.items()
    }
    print(f"Alarms in {runs:,} years of AR(0.8) errors, with 200 rows in a month\n")
    show([found])


def _drift(rng: np.random.Generator, runs: int, million: int) -> None:
    def draw(n: int) -> pl.DataFrame:
        frame = pl.DataFrame({name: column(rng, n) for name, column in COLUMNS.items()})
        return frame.with_columns(pl.exclude(_NUMBERS).cast(pl.String))

    table = []
    for size, known, segments in [(200, 200, 12), (200, 20_000, 12), (million, million, 1)]:
        progress(f"alerts: drift of {size:,} rows against {known:,}")
        outcomes = []
        for _ in range(runs if size == 200 else max(runs // 4, 1)):
            old, new = draw(known), draw(size * segments)
            by = (pl.int_range(pl.len()) // size).alias("month")
            new, moved = new.with_columns(by), pl.col("normal") + 0.5
            found = {
                "psi": pm.drift(new, old, list(COLUMNS), by="month"),
                "wasserstein": pm.drift(new, old, _NUMBERS, "wasserstein", by="month"),
            }
            outcome = {f"{k} drifted": x["drifted"].any() for k, x in found.items()}
            outcome |= {f"{k} significant": x["p_adjusted"].min() < 0.05 for k, x in found.items()}
            real = pm.drift(new.with_columns(moved), old, list(COLUMNS), by="month")
            outcomes.append(outcome | {"psi power": real.filter(column="normal")["drifted"].mean()})
        shares = pl.DataFrame(outcomes).mean().row(0, named=True)
        sizes = {"rows": f"{size:,}", "reference": f"{known:,}", "runs": len(outcomes)}
        table.append(sizes | {name: f"{share:.1%}" for name, share in shares.items()})
    print(
        "The share of runs with no drift in which any column of any segment is flagged. Power: of"
    )
    print("segments whose normal column has moved by half its standard deviation.\n")
    show(table)
