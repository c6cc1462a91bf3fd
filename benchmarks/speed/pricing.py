"""`actual_vs_expected` and `decompose`, beside model-diagnostics."""

from argparse import Namespace

import numpy as np
import polars as pl
from model_diagnostics.calibration import compute_bias
from model_diagnostics.scoring import PoissonDeviance, decompose

import polars_metrics as pm
from benchmarks.measure import figure, race, show

FEATURES = [f"x{i}" for i in range(10)]


def run(options: Namespace) -> None:
    rng, size = np.random.default_rng(0), 50_000 if options.quick else 1_000_000
    frame = pl.DataFrame({name: rng.normal(size=size) for name in FEATURES})
    p = np.exp(0.3 * frame["x0"].to_numpy())
    frame = frame.with_columns(p=p, y=rng.poisson(p) * 1.0, g=rng.integers(size // 1000, size=size))

    def theirs(rows: pl.DataFrame) -> pl.DataFrame:
        # It refuses a fit of 0, so the lowest prediction of each part has a claim.
        y = rows["y"].to_numpy(writable=True)
        y[rows["p"].arg_min()] = 1
        return decompose(y, rows["p"].to_numpy(), scoring_function=PoissonDeviance())

    cases = {
        "actual_vs_expected of ten features": (
            lambda: pm.actual_vs_expected(frame, "y", "p", ranges=FEATURES),
            lambda: [
                compute_bias(frame["y"], frame["p"], frame[x], bin_method="quantile")
                for x in FEATURES
            ],
        ),
        "decompose": (
            lambda: pm.decompose(frame, "y", "p", "poisson_deviance"),
            lambda: theirs(frame),
        ),
        f"decompose in {size // 1000:,} groups": (
            lambda: pm.decompose(frame, "y", "p", "poisson_deviance", by="g"),
            lambda: [theirs(x) for x in frame["y", "p", "g"].partition_by("g")],
        ),
    }
    table = []
    for name, (ours, peer) in cases.items():
        best = race({"ours": ours, "peer": peer}, 2)
        ratio = f"{figure(best['peer'] / best['ours'])}x"
        table.append(
            {"task": name, "ours, ms": figure(1000 * best["ours"]), "model-diagnostics": ratio}
        )
    print(f"{size:,} rows.\n")
    show(table)
