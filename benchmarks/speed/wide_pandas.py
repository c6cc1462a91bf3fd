"""A table on a pandas frame of 200 columns, beside one on just the columns that it reads."""

from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd
import polars.selectors as cs
from polars.testing import assert_frame_equal

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

WIDTH = 200
MODELS = {"names": ["model_a", "model_b"], "a selector": cs.starts_with("model_")}


def run(options: Namespace) -> None:
    rng, table = np.random.default_rng(0), []
    for rows in [1000] if options.quick else [10_000, 300_000]:
        progress(f"pandas: {rows:,} rows")
        text = rng.choice(np.array([f"segment {i}" for i in range(100)], dtype=object), rows)
        read = {"segment": text} | {x: rng.random(rows) for x in ("y", *MODELS["names"])}
        # A quarter of the others are text, which costs most to convert.
        others = {f"x{i}": rng.random(rows) if i % 4 else text for i in range(WIDTH - len(read))}
        frames = {"narrow": pd.DataFrame(read), "wide": pd.DataFrame(others | read)}
        for name, models in MODELS.items():
            work = {
                width: partial(pm.evaluate, frame, "y", models, ["mae", "r2"], by="segment")
                for width, frame in frames.items()
            }
            assert_frame_equal(work["wide"](), work["narrow"]())
            best = race(work, 3 if options.quick else 40)
            table.append(
                {
                    "rows": f"{rows:,}",
                    "models given by": name,
                    "4 columns, ms": figure(1000 * best["narrow"]),
                    f"cost of {WIDTH}": f"{figure(best['wide'] / best['narrow'])}x",
                }
            )
    show(table)
