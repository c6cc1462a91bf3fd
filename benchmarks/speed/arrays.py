"""`pm.compute` of NumPy arrays, beside scikit-learn. On few rows, a call's fixed cost decides."""

from argparse import Namespace
from functools import partial

import numpy as np
from sklearn.metrics import mean_absolute_error, roc_auc_score

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

PEERS = {"roc_auc": roc_auc_score, "mae": mean_absolute_error}
# Rows, and how often each side is timed.
SIZES = {1000: 200, 100_000: 20}


def run(options: Namespace) -> None:
    rng, table = np.random.default_rng(0), []
    for rows, rounds in SIZES.items():
        progress(f"arrays: {rows:,} rows")
        p = rng.random(rows)
        y = (rng.random(rows) < p).astype(int)
        for name, peer in PEERS.items():
            ours, theirs = partial(pm.compute, name, y, p), partial(peer, y, p)
            np.testing.assert_allclose(ours(), theirs(), rtol=1e-12)
            best = race({"ours": ours, "theirs": theirs}, 3 if options.quick else rounds)
            table.append(
                {
                    "metric": name,
                    "rows": f"{rows:,}",
                    "ours, ms": figure(1000 * best["ours"]),
                    "scikit-learn": f"{figure(best['theirs'] / best['ours'])}x",
                }
            )
    show(table)
