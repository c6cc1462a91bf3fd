"""The reductions of a whole group, from those of its parts."""

from collections.abc import Callable

import polars as pl


def merged(
    reduction: pl.Expr, column_of: Callable[[pl.Expr], str], times: pl.Expr | None = None
) -> pl.Expr | None:
    """An aggregate over the parts, or None if the reduction cannot be merged.

    `column_of` names the column that holds a reduction of each part, and may add it. With `times`,
    each part's rows count that many times, which is above 0 and need not be whole.
    """

    def repeated(amount: pl.Expr) -> pl.Expr:
        return amount if times is None else amount * times

    own, is_same = pl.col(column_of(reduction)), reduction.meta.eq
    if is_same(pl.len()):
        return repeated(own.cast(pl.Int64)).sum()
    operands = reduction.meta.pop()
    x, y = operands[-1], operands[0]
    if is_same(x.count()):
        return repeated(own.cast(pl.Int64)).sum()
    if is_same(x.sum()):
        return repeated(own).sum()
    for way in (pl.Expr.min, pl.Expr.max, pl.Expr.first):
        if is_same(way(x)):
            return way(own)
    is_mean = is_same(x.mean())
    if not (is_mean or is_same(x.var(ddof=0)) or is_same(pl.cov(x, y, ddof=0))):
        return None
    count = repeated(pl.col(column_of(x.count())).cast(pl.Float64))

    def mean(of_parts: pl.Expr) -> pl.Expr:
        return pl.when(count > 0).then(of_parts * count).sum() / count.sum().replace(0, None)

    if is_mean:
        return mean(own)
    # Taken about the mean of the whole, so that a large offset costs no digits.
    a, b = (pl.col(column_of(operand.mean())) for operand in (x, y))
    return mean(own + (a - mean(a)) * (b - mean(b)))
