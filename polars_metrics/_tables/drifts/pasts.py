"""Which rows of the reference each segment is held to.

A *past* is the reference's rows that share the values of some keys. Past 0 is the whole reference,
and the others are numbered from the largest to the smallest. A segment takes the smallest that it
fits. So a store's later month, which the reference lacks, is held to that store.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.keys import common_dtype

PAST = pl.col("past")
# Each choice of keys summarises the reference once more, so not all choices are tried.
_MOST_KEYS_DROPPED = 2


@dataclass(frozen=True, eq=False)
class Pasts:
    """It holds none of the reference's rows."""

    # The dtype in which each stored key is matched.
    dtypes: Mapping[str, pl.DataType]
    # For each choice of keys, their values and `past`.
    tables: Sequence[pl.DataFrame]

    @property
    def count(self) -> int:
        return 1 + sum(map(len, self.tables))

    def matched(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Rows that have the stored keys, with their `past`."""
        found = [f"past{i}" for i in range(len(self.tables))]
        for name, table in zip(found, self.tables, strict=True):
            keys = table.drop("past").columns
            cast = {f"{x} matched": pl.col(x).cast(self.dtypes[x]) for x in keys}
            known = table.lazy().rename({"past": name} | dict(zip(keys, cast, strict=True)))
            rows = (
                rows.with_columns(**cast)
                .join(known, on=list(cast), how="left", nulls_equal=True, build_side="force_right")
                .drop(cast)
            )
        return rows.with_columns(past=pl.max_horizontal(pl.lit(0, pl.Int64), *found)).drop(found)


def pasts_of(
    reference: pl.LazyFrame, keys: Mapping[str, tuple[str, Column, Column]]
) -> tuple[Pasts, list[pl.Series]]:
    """With the past of each of the reference's rows, for each choice of keys.

    `keys` has, by its stored name, each key's own name and its column in the reference and frame.
    """
    if not keys:
        return Pasts({}, []), []
    dtypes = {
        stored: common_dtype("drift", f"`by` column {name!r}", old.dtype, new.dtype)
        for stored, (name, old, new) in keys.items()
    }
    rows = reference.select(**{x: old.expr.cast(dtypes[x]) for x, (_, old, _) in keys.items()})
    values = rows.collect()
    sizes = range(max(1, len(keys) - _MOST_KEYS_DROPPED), len(keys) + 1)
    choices = [list(x) for size in sizes for x in combinations(keys, size)]
    tables = [values.group_by(choice).len("past") for choice in choices]
    numbers = pl.concat(x["past"] for x in tables).rank("ordinal", descending=True).cast(pl.Int64)
    of_rows, done = [], 0
    for i, choice in enumerate(choices):
        tables[i] = tables[i].with_columns(numbers.slice(done, len(tables[i])))
        done += len(tables[i])
        joined = values.join(tables[i], on=choice, nulls_equal=True, maintain_order="left")
        of_rows.append(joined["past"])
    return Pasts(dtypes, tables), of_rows
