"""Scores as integers, which sort faster than floats and rows do."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.stat import divide


@dataclass(frozen=True, eq=False)
class SortKey:
    """Integers that rise as the score falls, and are equal where the scores are."""

    score: pl.Expr
    from_score: Callable[[pl.Expr], pl.Expr]
    to_score: Callable[[pl.Expr], pl.Expr]
    is_of_float: bool

    @property
    def expr(self) -> pl.Expr:
        return self.from_score(self.score)

    @staticmethod
    def of_float(score: pl.Expr) -> "SortKey":
        """A float's bits, read as an integer, rise with its size. 0 and -0 get one key."""

        def from_score(scores: pl.Expr) -> pl.Expr:
            bits = scores.reinterpret(dtype=pl.Int64)
            return pl.when(scores > 0).then(-bits).otherwise(bits & (2**63 - 1))

        def to_score(keys: pl.Expr) -> pl.Expr:
            size = keys.abs().reinterpret(dtype=pl.Float64)
            return pl.when(keys > 0).then(-size).otherwise(size)

        return SortKey(score, from_score, to_score, is_of_float=True)

    @staticmethod
    def of_exact(score: pl.Expr, dtype: pl.DataType) -> "SortKey":
        """For integers and Decimals, which can have more digits than a float."""
        unit = 10.0**dtype.scale if isinstance(dtype, pl.Decimal) else 1.0
        whole = score.to_physical().cast(pl.Int64 if dtype == pl.Int64 else pl.Int128)

        def to_score(keys: pl.Expr) -> pl.Expr:
            return divide((-1 - keys).cast(pl.Float64), unit)

        return SortKey(whole, lambda scores: -1 - scores, to_score, is_of_float=False)
