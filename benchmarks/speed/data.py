"""Seeded predictions, with the groups in no order."""

import numpy as np
import polars as pl

GROUPS = (100, 10_000, 200_000)


def predictions(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    y, logit = 1 + rng.gamma(2, 10, rows), rng.normal(-1, 1.5, rows)
    p, grade = 1 / (1 + np.exp(-logit)), rng.integers(0, 5, rows)
    return pl.DataFrame(
        {
            "y": y,
            "y_hat": y + rng.normal(0, 3, rows),
            "label": (rng.random(rows) < p).astype(np.int64),
            "p": p,
            "grade": grade,
            "grade_hat": (grade + rng.integers(-1, 2, rows)).clip(0, 4),
            "w": rng.uniform(0.5, 2, rows),
            **{key(groups): rng.integers(0, groups, rows) for groups in GROUPS},
        }
    )


def key(groups: int) -> str | None:
    return f"g{groups}" if groups > 1 else None


def aggregate(frame: pl.DataFrame | pl.LazyFrame, by: str | None, *exprs: pl.Expr) -> pl.DataFrame:
    query = frame.lazy().select(exprs) if by is None else frame.lazy().group_by(by).agg(exprs)
    return query.collect()
