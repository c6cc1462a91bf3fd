"""Rows that were summed and stored twice, as when a night's job is run again.

Several runs may rightly share their keys, and small counts may then agree by chance. So it takes
a fraction that agrees in many rows, or counts that agree nearly everywhere. Less will do where
most keys have one run, and all the runs that share a key agree.
"""

import polars as pl

from polars_metrics._engine.stored.layout import ROWS, SUMS

STORED_TWICE = (
    "some rows were summarized twice: their sums are there again, under the same keys. Keep one "
    'copy, with .unique([*keys, "pm_call"]). If they are other rows that only score alike, add a '
    "key that tells the runs apart."
)
_MANY_ROWS, _FEW_ROWS, _FEWEST_CELLS, _NEARLY_ALL = 30, 5, 3, 0.95
_DIGEST, _IS_SHARED = "pm_digest", "pm_is_shared"


def with_digests(sums: pl.LazyFrame, cell: list[pl.Expr]) -> pl.LazyFrame:
    """A `cell` is one call under one set of keys. Two runs differ in the last digits of a sum."""
    terms = pl.element().arcsinh().fill_nan(0.0) * pl.int_range(2, pl.len() + 2).sqrt()
    digest = pl.when(_IS_SHARED).then(SUMS).list.eval(terms).list.sum() + pl.col(ROWS)
    shared = sums.with_columns((pl.len().over(cell) > 1).alias(_IS_SHARED))
    return shared.with_columns(digest.round_sig_figs(11).alias(_DIGEST))


def is_stored_twice(cell: list[pl.Expr], call: pl.Expr) -> pl.Expr:
    digest, rows = pl.col(_DIGEST), pl.col(ROWS)
    numbers = pl.when(_IS_SHARED).then(SUMS)
    has_fraction = numbers.list.eval((pl.element() % 1).fill_nan(0.0) != 0).list.any()
    is_proof = has_fraction & (rows >= _MANY_ROWS) & (pl.len().over(*cell, digest) > 1)
    is_same = pl.col(_IS_SHARED) & (digest.min().over(cell) == digest.max().over(cell))
    is_tried = pl.col(_IS_SHARED) & (rows >= _FEW_ROWS)
    shared, stored = pl.col(_IS_SHARED).sum().over(call), pl.len().over(call)
    is_rerun = (is_same.sum().over(call) == shared) & (2 * shared <= stored)
    # Two batches of a fixed size may well have the same counts.
    has_own_size = (rows >= _MANY_ROWS) & (2 * pl.len().over(call, rows) <= stored)
    is_proof |= is_rerun & is_tried & (has_fraction | has_own_size)
    agree = (is_tried & is_same).sum().over(call)
    return is_proof | (agree >= (_NEARLY_ALL * is_tried.sum().over(call)).clip(2 * _FEWEST_CELLS))
