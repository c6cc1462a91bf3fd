"""Work on Lists that Polars does for all groups at once.

Most calls inside `list.eval` run one group at a time, at about a microsecond each. Arithmetic,
`filter`, `list.sort`, `list.gather` and `int_ranges` do not, so these are made of them.
"""

import polars as pl

from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.traits import surely


def collected(term: pl.Expr, mask: pl.Expr) -> pl.Expr:
    """An aggregate: the List of a term in some rows, in their order."""
    is_constant = surely(term.meta.is_scalar, True)  # `filter` would not repeat it.
    return (pl.when(mask).then(term) if is_constant else term).filter(mask).implode()


def zipped(**lists: pl.Expr) -> pl.Expr:
    """Lists of one length as a List of Struct."""
    return pl.list(record(**lists)).list.eval(record(**{name: listed(name) for name in lists}))


def where(values: pl.Expr, is_kept: pl.Expr) -> pl.Expr:
    """The entries of a List at which a List of Booleans is true."""
    return zipped(value=values, is_kept=is_kept).list.eval(item("value").filter(item("is_kept")))


def for_each(value: pl.Expr, entries: pl.Expr) -> pl.Expr:
    """A List that repeats one value for each entry of another."""
    return value.repeat_by(entries.list.len())


def running_sums(values: pl.Expr) -> pl.Expr:
    return values.list.eval(pl.element().cum_sum())


def ends_a_run(keys: pl.Expr) -> pl.Expr:
    """For each of a List of sorted integers, whether the next one differs."""
    size = keys.list.len().cast(pl.Int64)
    # A difference that wraps is still not 0.
    steps = keys.list.slice(1) - keys.list.head((size - 1).clip(0))
    return pl.concat_list(steps.list.eval(pl.element() != 0), True).list.head(size)
