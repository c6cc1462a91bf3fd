"""Each segment's distance from a reference column, and the test of whether that is noise.

Both layouts give the keys, `column` and `metric` (as places), `value`, `unit` (what `tolerance`
is a multiple of), `p_value`, `least_p` (the lowest that so many rows could give), `n` and
`n_reference`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import polars as pl

from polars_metrics._blocks.pairs.two_samples import INFINITE, OfBins, OfGaps
from polars_metrics._engine.checks import failing, refuse
from polars_metrics._engine.partitions import Query
from polars_metrics._tables.drifts.before import MAX_CATEGORIES, Reference, too_many_categories
from polars_metrics._tables.drifts.g_test import g_test, goes_by_reference
from polars_metrics._tables.drifts.ordered import Ordered, of_past
from polars_metrics._tables.drifts.pasts import PAST, Pasts
from polars_metrics._tables.drifts.tails import kolmogorov_tail

_NOW, _THEN, _BIN, _COLUMN = map(pl.col, ("now", "then", "bin", "column"))
Counts = TypeVar("Counts", pl.DataFrame, pl.LazyFrame)
_MEASURED = pl.Schema(
    dict.fromkeys(("column", "metric", "n", "n_reference"), pl.Int64)
    | dict.fromkeys(("value", "unit", "p_value", "least_p"), pl.Float64)
)


@dataclass(frozen=True)
class Counting:
    """The steps from rows to distances. They hold none of the reference's rows."""

    count: Query
    # Adds up the counts of several parts of a frame.
    merge: Query
    measure: Query
    # {column, past, bin, then}: the reference's counts.
    reference: pl.DataFrame


def of_bins(
    caller: str,
    keys: Mapping[str, pl.Expr],
    pasts: Pasts,
    columns: Sequence[Reference],
    metrics: Mapping[int, OfBins],
) -> Counting:
    """For metrics that share their bins. The rows stream into a count for each bin."""
    first, groups = next(iter(metrics.values())), [*keys, "column", "past"]
    bins, theirs = zip(
        *(column.bins(pl.col("x"), first.n_bins, first.edges) for column in columns), strict=True
    )
    values, n_pasts = [x.of_frame for x in columns], pasts.count

    def of_column(counts: Counts, i: int) -> Counts:
        """From here on, no two columns' pasts share a number."""
        return counts.with_columns(_BIN.cast(pl.String), PAST + i * n_pasts, column=i)

    reference = pl.concat(of_column(x, i) for i, x in enumerate(theirs))
    messages = pl.lit([too_many_categories(caller, x.name, "a segment") for x in columns])

    def count(rows: pl.LazyFrame) -> pl.LazyFrame:
        return pl.concat(
            pasts.matched(rows.select(**keys, x=x))
            .select(*keys, "past", bin=bins[i])
            .group_by(*keys, "past", "bin")
            .agg(now=pl.len().cast(pl.Int64))
            .pipe(of_column, i)
            for i, x in enumerate(values)
        )

    def merge(counts: pl.LazyFrame) -> pl.LazyFrame:
        is_id = _BIN.count().over(groups) > MAX_CATEGORIES
        summed = counts.group_by(*groups, "bin").agg(_NOW.sum())
        return failing(summed, pl.when(is_id).then(messages.list.get(_COLUMN)))

    are_text = [x.is_categorical for x in columns]
    measure = partial(_of_counts, list(keys), reference.filter(_THEN > 0), are_text, metrics)
    return Counting(count, merge, measure, reference)


def _of_counts(
    keys: Sequence[str],
    reference: pl.DataFrame,
    are_text: list[bool],
    metrics: Mapping[int, OfBins],
    counts: pl.LazyFrame,
) -> pl.LazyFrame:
    """Only the pairs of a segment and a bin that occur are listed, since all may be too many."""
    groups, is_text = [*keys, "column", "past"], pl.lit(are_text).list.get(_COLUMN)
    now, then = _NOW / _NOW.sum(), _THEN / _THEN.sum()
    of_no_rows = {f"whole{place}": x.distance(then * 0, then) for place, x in metrics.items()}
    pasts = (
        reference.with_columns(is_text=is_text)
        .group_by("column", "past")
        .agg(
            n_reference=_THEN.sum(),
            goes_by_reference=goes_by_reference(pl.col("is_text")),
            **of_no_rows,
        )
        .lazy()
    )
    counts = counts.cache()
    # With no keys, a frame with no rows is still a segment.
    segments = (
        counts.group_by(groups)
        .agg(n=_NOW.sum())
        .join(pasts.drop(of_no_rows), on=["column", "past"], how="inner" if keys else "right")
        .with_columns(pl.col("n").fill_null(0))
        .cache()
    )
    pairs = (
        counts.join(
            reference.lazy().drop("column"), on=["past", "bin"], how="left", nulls_equal=True
        )
        .with_columns(_THEN.fill_null(0))
        .join(segments, on=groups, nulls_equal=True)
        .cache()
    )

    # The categories that the reference lacks are one bin in the distance, though not in the test.
    is_new = (_THEN == 0) & _BIN.is_not_null() & is_text
    sides = pairs.group_by(*groups, is_new=is_new, bin=pl.when(~is_new).then(_BIN))
    # So are the bins that the segment lacks, at first. Jensen-Shannon is the same either way. PSI
    # is a sum over bins, so what it loses by that is what it loses for a segment with no rows.
    m = pl.col("n_reference").first()
    absent = pairs.group_by(groups).agg(then=m - _THEN.sum()).filter(_THEN > 0).with_columns(now=0)
    merged = pl.concat([sides.agg(_NOW.sum(), _THEN.sum()), absent], how="diagonal_relaxed")
    values = []
    for place, formula in metrics.items():
        lost = pl.col(f"whole{place}").first() - of_no_rows[f"whole{place}"]
        values.append((formula.distance(now, then) + lost * (_NOW == 0).any()).clip(0))
    distances = (
        merged.join(pasts.select("past", *of_no_rows), on="past")
        .group_by(groups)
        .agg(value=pl.concat_list(values))
    )
    return (
        segments.join(g_test(pairs, segments, reference, groups), on=groups, nulls_equal=True)
        .join(distances, on=groups, how="left", nulls_equal=True)
        .with_columns(pl.col("value").fill_null([0.0] * len(metrics)))
        .with_columns(metric=pl.lit(list(metrics)), unit=1.0)
        .explode("metric", "value")
        .pipe(_measured, keys)
    )


def _measured(table: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    return table.select(*keys, *(pl.col(name).cast(dtype) for name, dtype in _MEASURED.items()))


def of_gaps(
    caller: str,
    keys: Mapping[str, pl.Expr],
    pasts: Pasts,
    columns: Sequence[Reference],
    metrics: Mapping[int, OfGaps],
    metric_name: str,
) -> Query:
    """The distances, from a frame that holds all the rows of its segments."""
    needs_area = any(formula.measure == "area" for formula in metrics.values())
    sides = [
        (x.of_frame, x.sorted_values(metric_name, finite=needs_area), f"{caller}: {x.name!r}")
        for x in columns
    ]
    return lambda rows: pl.concat(
        _gaps(rows, keys, pasts, metrics, *each).with_columns(column=i).pipe(_measured, list(keys))
        for i, each in enumerate(sides)
    )


def _gaps(
    rows: pl.LazyFrame,
    keys: Mapping[str, pl.Expr],
    pasts: Pasts,
    metrics: Mapping[int, OfGaps],
    column: pl.Expr,
    reference: Ordered,
    called: str,
) -> pl.LazyFrame:
    """Each of a segment's values is looked up in its sorted past. Both take the KS test."""
    needs_area = any(formula.measure == "area" for formula in metrics.values())
    m, x, groups = of_past(reference.sizes), pl.col("x"), [*keys, "all"]
    values = pasts.matched(rows.select(**keys, x=column.fill_nan(None), all=True))
    if needs_area:
        values = refuse(values, x.is_infinite(), f"{called} {INFINITE}")
    n, rank = x.count().cast(pl.Float64), pl.when(x.is_not_null()).then(pl.int_range(pl.len()))
    # The value stands for its sample's quantiles from `start` to `end`.
    start, end, below, up_to = map(pl.col, ("start", "end", "below", "up_to"))
    placed = values.sort("x", nulls_last=True).with_columns(
        start=(rank / n).over(groups),
        end=((rank + 1) / n).over(groups),
        below=reference.rank(x, "left") / m,
        up_to=reference.rank(x, "right") / m,
    )
    terms = {"widest": pl.max_horizontal(end - up_to, below - start)}
    if needs_area:
        terms["area"] = _area(reference, x, start, up_to.fill_nan(0).clip(start, end), end)
    placed = placed.with_columns(**terms)
    totals = [pl.col("widest").max(), *[pl.col("area").sum()] * needs_area, n.alias("n")]
    totals.append(PAST.first().fill_null(0))
    measured = placed.group_by(*keys).agg(totals) if keys else placed.select(totals)
    units = {"widest": pl.lit(1.0), "area": of_past(reference.spreads) if needs_area else pl.lit(0)}
    return measured.select(
        *keys,
        "n",
        n_reference=m.cast(pl.Float64),
        p_value=kolmogorov_tail(pl.col("widest"), pl.col("n"), m.cast(pl.Float64)),
        least_p=kolmogorov_tail(pl.lit(1.0), pl.col("n"), m.cast(pl.Float64)),
        metric=pl.lit(list(metrics)),
        value=pl.concat_list(formula.measure for formula in metrics.values()),
        unit=pl.concat_list(units[formula.measure] + PAST * 0 for formula in metrics.values()),
    ).explode("metric", "value", "unit")


def _area(
    reference: Ordered, x: pl.Expr, start: pl.Expr, crossing: pl.Expr, end: pl.Expr
) -> pl.Expr:
    """Between a value and the reference's quantiles, which pass it at the share `crossing`."""
    if reference.values.is_empty():
        return x * 0
    m, first = of_past(reference.sizes), of_past(reference.starts)
    last = len(reference.values) - 1
    centres = reference.values.gather((reference.starts + reference.sizes // 2).clip(0, last))
    centre, centred = of_past(centres), reference.values - centres.gather(reference.pasts)
    running = pl.col("x").cum_sum().shift(fill_value=0.0).over("past")
    before = pl.DataFrame({"x": centred, "past": reference.pasts}).select(running).to_series()

    def integral(share: pl.Expr) -> pl.Expr:
        row = (share * m).floor().cast(pl.Int64).clip(upper_bound=m - 1)
        at = (first + row).clip(0, last)
        return (pl.lit(before).gather(at) + pl.lit(centred).gather(at) * (share * m - row)) / m

    of_value: pl.Expr = (x - centre) * ((crossing - start) - (end - crossing))
    return (of_value + integral(start) + integral(end) - 2 * integral(crossing)).clip(0)
