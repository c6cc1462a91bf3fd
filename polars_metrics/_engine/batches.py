"""Sums of very many groups, in memory that does not grow with the rows.

Past some 50,000 groups, a query of Polars holds on to the rows whose keys do not fit its table.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

Query: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]

# Fewer rows take under 600 MB even if all of them are held.
LARGE_SCAN = 20_000_000
FEW_GROUPS = 50_000
BATCH = 500_000
# Each share of half a million groups fits Polars' table.
_SHARES, _SHARE = 16, "share of the groups"
# A merge costs as much as summing this many rows for each group, so rows wait until then.
_ROWS_FOR_A_MERGE = 12


def is_large_scan(rows: pl.LazyFrame) -> bool:
    """Whether many rows come straight from files, so that a look at the first few is cheap.

    Polars tells that only in the text of a plan. It decides how sums are taken, never their value.
    """
    plan = rows.explain(optimized=False)
    if re.search(r"AGGREGATE|SORT BY|UNIQUE|JOIN|CACHE|\.over\(", plan):
        return False
    sizes = re.findall(r"^ *ESTIMATED ROWS: (\d+)$", plan, re.MULTILINE)
    return sum(map(int, sizes)) > LARGE_SCAN


def bounded(
    rows: pl.LazyFrame,
    keys: Sequence[str],
    group: pl.Expr,
    at_once: Query,
    sums_of: Query,
    merge: Query,
) -> pl.LazyFrame:
    """Like `at_once(rows)`, but from the sums of batches where the first rows call for that.

    `group` is a hash of each row's group, and `keys` are the columns that keep their meaning.
    """
    schema = at_once(rows).collect_schema()

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        kept = pl.lit(True) if predicate is None else predicate
        # So that a filter on a key still reaches the scan.
        own = rows.filter(kept) if set(kept.meta.root_names()) <= set(keys) else rows
        if _has_many_that_recur(own, group):
            found = summed(own, sums_of, merge, group % _SHARES).lazy()
        else:
            found = at_once(own)
        found = found.select(pl.col(name).cast(dtype) for name, dtype in schema.items())
        yield found.filter(kept).select(columns or schema.names()).slice(0, n_rows).collect()

    return register_io_source(source, schema=schema, is_pure=True)


def _has_many_that_recur(rows: pl.LazyFrame, group: pl.Expr) -> bool:
    """Batches gain nothing where each group's rows lie together, or where it has only a few."""
    hashes, each = rows.select(group), pl.first()
    if hashes.head(4 * FEW_GROUPS).select(each.n_unique()).collect().item() <= FEW_GROUPS:
        return False
    first = hashes.head(8 * BATCH).collect().to_series()
    earlier, later = first.head(len(first) // 2), first.tail(len(first) // 2)
    return bool(later.gather_every(16).is_in(earlier.implode()).sum() > len(later) / 16 / 2)


def summed(
    rows: pl.LazyFrame, sums_of: Query, merge: Query, share: pl.Expr | None = None
) -> pl.DataFrame:
    """The merged sums of the batches. The groups of each `share` are merged apart."""
    nothing = merge(sums_of(rows.clear())).collect()
    sums: dict[object, pl.DataFrame] = defaultdict(lambda: nothing)
    waiting: dict[object, list[pl.DataFrame]] = defaultdict(list)

    def add(which: object) -> None:
        new = sums_of(pl.concat(waiting.pop(which)).lazy())
        sums[which] = merge(pl.concat([sums[which].lazy(), new], how="vertical_relaxed")).collect()

    shared = rows if share is None else rows.with_columns(share.alias(_SHARE))
    for batch in shared.collect_batches(chunk_size=BATCH):
        parts = {(): batch} if share is None else batch.partition_by(_SHARE, as_dict=True)
        for which, part in parts.items():
            waiting[which].append(part)
            if sum(map(len, waiting[which])) > _ROWS_FOR_A_MERGE * len(sums[which]):
                add(which)
    while waiting:
        add(next(iter(waiting)))
    return pl.concat([nothing, *sums.values()], how="vertical_relaxed")
