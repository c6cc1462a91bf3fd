"""Drift of a Dask DataFrame: counts of bins are merged, and other metrics shuffle the rows."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._engine.dask import check_keys
from polars_metrics._engine.partitions import Parts, Query
from polars_metrics._frames.dask import columns_of, read
from polars_metrics._tables.drifts.before import Ask
from polars_metrics._tables.drifts.distances import Counting


def split(
    caller: str,
    frame: object,
    schema: pl.Schema,
    keys: Mapping[str, Column],
    columns: Mapping[str, Column],
    of_rows: Sequence[str],
    flag: Column | None,
) -> Parts:
    """The columns that are read. `of_rows` names the metrics that need a whole segment."""
    check_keys(caller, keys)
    if flag is not None and flag.traits:
        raise ValueError(
            f"{caller}: on a Dask DataFrame, `reference` must depend on its own row alone. Make it "
            "a column first."
        )
    for name, given in columns.items():
        if given.traits:
            raise ValueError(
                f"{caller}: on a Dask DataFrame, {name!r} in `columns` must be a plain value that "
                "depends on its own row alone. Make it a column first."
            )
    if of_rows and not keys:
        raise ValueError(
            f"{caller}: on a Dask DataFrame, `{of_rows[0]}` needs `by`, since one worker would "
            "have to hold every row. Pass by=, or use 'psi' or 'jensen_shannon', which need none."
        )
    used = [*keys.values(), *columns.values(), *([] if flag is None else [flag])]
    names = (name for x in used for name in x.expr.meta.root_names())
    needed = pl.Schema({name: schema[name] for name in names})
    return Parts(columns_of(caller, frame, needed), needed)


def divided(rows: Parts, flag: pl.Expr) -> tuple[Parts, pl.LazyFrame]:
    """The rows to test, and those of the reference, which are fetched now."""
    fetched = rows.each(lambda part: part.filter(flag)).frame.compute()
    return rows.each(lambda part: part.filter(~flag)), read(fetched, rows.schema).lazy()


def asking(rows: Parts) -> Ask:
    return lambda query: len(rows.each(query).frame.compute()) > 0


def measure(
    rows: Parts, keys: Mapping[str, Column], countings: Sequence[Counting], others: Sequence[Query]
) -> Parts:
    """All the distances, in one partition."""
    merged = [rows.each(x.count).merged(x.merge).each(x.measure) for x in countings]
    first, *rest = merged + [rows.shuffled(list(keys.values())).each(x) for x in others]
    return first.gathered(*rest)
