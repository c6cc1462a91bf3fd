"""Sums by a key inside one group, for keys that are not known up front."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._core.scope import item


def tally(
    records: pl.Expr, keys: Sequence[str], amounts: Sequence[str], carry: Sequence[str] = ()
) -> pl.Expr:
    """From a List of Struct, one record for each distinct key, with its amounts summed.

    Each sum is taken by itself. Differences of a running sum would lose the light rows.
    """
    key = item(keys[0]) if len(keys) == 1 else pl.struct(map(item, keys))
    sums = (item(name).sum().over(key) for name in amounts)
    summed = pl.struct(*map(item, [*keys, *carry]), *sums)
    return records.list.eval(summed.filter(key.is_first_distinct()))
