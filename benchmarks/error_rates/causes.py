"""How often a true model is blamed, by `worst_segments` and by `actual_vs_expected`."""

from argparse import Namespace

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

# Each kind of outcome, with the metric that is searched.
KINDS = {"chance": "log_loss", "count": "mae", "amount": "mae", "rate": "poisson_deviance"}
FEATURES = {"by": "region", "ranges": ["x", "z"], "depth": 1}
OF_RATES = {"weights": "exposure", "weight_kind": "sampling"}


def sample(kind: str, size: int, seed: int, spoiled: float = 1) -> pl.DataFrame:
    """The mean grows with `x`. In region 0, a tenth of the rows, it is `spoiled` times `p`."""
    rng = np.random.default_rng([seed, size])
    x, z, region = rng.normal(size=size), rng.normal(size=size), rng.integers(10, size=size)
    p = np.exp(0.7 * x) * {"chance": 0.1, "rate": 0.2}.get(kind, 2)
    mean, exposure = p * np.where(region == 0, spoiled, 1), np.where(z > 0.5, 0.3, 1.0)
    exposure *= rng.uniform(0.1, 1, size)
    if kind == "chance":
        p, y = p / (1 + p), rng.random(size) < mean / (1 + mean)
    elif kind == "amount":
        y = mean * rng.lognormal(-0.5, 1, size)
    else:
        y = rng.poisson(mean * exposure) / exposure if kind == "rate" else rng.poisson(mean)
    columns = {"x": x, "z": z, "region": region.astype(str), "exposure": exposure}
    return pl.DataFrame({**columns, "y": y, "p": p})


def blamed(kind: str, frame: pl.DataFrame) -> list[str]:
    options = FEATURES | (OF_RATES if kind == "rate" else {})
    found = pm.worst_segments(frame, "y", "p", KINDS[kind], **options)
    return found.filter(cause="model")["segment"].to_list()


def has_verdict(kind: str, frame: pl.DataFrame) -> bool:
    options = OF_RATES if kind == "rate" else {}
    table = pm.actual_vs_expected(frame, "y", "p", by="region", ranges=["x", "z"], **options)
    return table["verdict"].str.starts_with("too").any()


def run(options: Namespace) -> None:
    searches, tables = (2, 4) if options.quick else (5, 50)
    rows = []
    for kind in KINDS:
        progress(f"causes: {kind}")
        row: dict[str, object] = {"outcome": kind}
        for size in (500, 5000):
            wrong = sum(has_verdict(kind, sample(kind, size, seed)) for seed in range(tables))
            row[f"a verdict, {size:,} rows"] = f"{wrong} of {tables}"
        true = [blamed(kind, sample(kind, 5000, seed)) for seed in range(searches)]
        spoiled = [blamed(kind, sample(kind, 20_000, seed, 2)) for seed in range(searches)]
        counts = {
            "true model blamed": sum(map(bool, true)),
            "spoiled tenth found": sum("region=0" in x for x in spoiled),
            "another blamed too": sum(bool(set(x) - {"region=0"}) for x in spoiled),
        }
        rows.append(row | {name: f"{count} of {searches}" for name, count in counts.items()})
    show(rows)
