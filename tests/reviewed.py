"""A year of a model that fails in one month and one region, and whose input drifts in another."""

from datetime import date

import numpy as np
import polars as pl

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*7}}"
LAUNCH = pl.col("day") < date(2025, 4, 1)


def year(n=12_000, seed=0):
    rng = np.random.default_rng(seed)
    days = pl.date_range(date(2025, 1, 1), date(2025, 12, 31), eager=True)
    day, region = days.gather(rng.integers(0, 365, n)), rng.choice(["north", "south", HOSTILE], n)
    noise = 1 + (day.dt.month() == 9).to_numpy() + 0.5 * (region == HOSTILE)
    amount, p = rng.normal(10, 3, n), rng.beta(0.3, 10, n)
    kinds = np.array(["ash", "elm", "oak", "yew", HOSTILE])
    kind = rng.integers(0, 5, n)
    return pl.DataFrame(
        {
            "day": day,
            "region": region,
            "age": rng.normal(size=n) + (day.dt.month() == 11).to_numpy(),
            "height": rng.normal(size=n),
            "amount": amount,
            "new": amount + rng.normal(0, noise),
            "old": amount + rng.normal(0, 3, n),
            "fraud": rng.random(n) < p,
            "risk": p,
            "kind": kinds[kind],
            "guess": kinds[np.where(rng.random(n) < 0.7, kind, rng.integers(0, 5, n))],
        }
    )
