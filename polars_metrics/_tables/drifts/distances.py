"""Each segment's distance from a reference column, and the test of whether that is noise.

Both layouts give the keys, `column` and `metric` (as places), `value`, `unit` (what `tolerance`
is a multiple of), `p_value`, `least_p` (the lowest that so many rows could give), `n` and
`n_reference`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from polars_metrics._blocks.pairs.two_samples import INFINITE, OfBins, OfGaps
from polars_metrics._engine.checks import failing, refuse
from polars_metrics._engine.partitions import Query
from polars_metrics._tables.drifts.before import MAX_CATEGORIES, Reference, too_many_categories
from polars_metrics._tables.drifts.g_test import g_test, goes_by_reference
from polars_metrics._tables.drifts.tails import kolmogorov_tail

_NOW, _THEN, _BIN, _COLUMN = map(pl.col, ("now", "then", "bin", "column"))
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


def of_bins(
    caller: str,
    keys: Mapping[str, pl.Expr],
    columns: Sequence[Reference],
    metrics: Mapping[int, OfBins],
) -> Counting:
    """For metrics that share their bins. The rows stream into a count for each bin."""
    n_bins, groups = next(iter(metrics.values())).n_bins, [*keys, "column"]
    bins, theirs = zip(*(column.bins(n_bins) for column in columns), strict=True)
    as_text = _BIN.cast(pl.String)
    reference = pl.concat(x.with_columns(as_text, column=i) for i, x in enumerate(theirs))
    messages = pl.lit([too_many_categories(caller, x.name, "a segment") for x in columns])

    def count(rows: pl.LazyFrame) -> pl.LazyFrame:
        return pl.concat(
            rows.select(**keys, bin=x)
            .group_by(*keys, "bin")
            .agg(now=pl.len().cast(pl.Int64))
            .with_columns(as_text, column=i)
            for i, x in enumerate(bins)
        )

    def merge(counts: pl.LazyFrame) -> pl.LazyFrame:
        is_id = _BIN.count().over(groups) > MAX_CATEGORIES
        summed = counts.group_by(*groups, "bin").agg(_NOW.sum())
        return failing(summed, pl.when(is_id).then(messages.list.get(_COLUMN)))

    are_text = [x.is_categorical for x in columns]
    measure = partial(_of_counts, list(keys), reference.filter(_THEN > 0), are_text, metrics)
    return Counting(count, merge, measure)


def _of_counts(
    keys: Sequence[str],
    reference: pl.DataFrame,
    are_text: list[bool],
    metrics: Mapping[int, OfBins],
    counts: pl.LazyFrame,
) -> pl.LazyFrame:
    """Only the pairs of a segment and a bin that occur are listed, since all may be too many."""
    groups, m = [*keys, "column"], reference["then"].sum() // len(are_text)
    counts = counts.cache()
    segments = counts.group_by(groups).agg(n=_NOW.sum())
    if not keys:  # A frame with no rows is still a segment.
        every = reference.lazy().select(_COLUMN.unique())
        segments = every.join(segments, on="column", how="left").fill_null(0)
    ways = [goes_by_reference(reference.filter(column=i), x) for i, x in enumerate(are_text)]
    segments = segments.with_columns(
        n_reference=pl.lit(m, pl.Int64), goes_by_reference=pl.lit(ways).list.get(_COLUMN)
    ).cache()
    pairs = (
        counts.join(reference.lazy(), on=["column", "bin"], how="left", nulls_equal=True)
        .with_columns(_THEN.fill_null(0))
        .join(segments, on=groups, nulls_equal=True)
        .cache()
    )

    # The categories that the reference lacks are one bin in the distance, though not in the test.
    is_new = (_THEN == 0) & _BIN.is_not_null() & pl.lit(are_text).list.get(_COLUMN)
    sides = pairs.group_by(*groups, is_new=is_new, bin=pl.when(~is_new).then(_BIN))
    # So are the bins that the segment lacks, at first. Jensen-Shannon is the same either way. PSI
    # is a sum over bins, so what it loses by that is what it loses for a segment with no rows.
    absent = pairs.group_by(groups).agg(then=m - _THEN.sum()).filter(_THEN > 0).with_columns(now=0)
    merged = pl.concat([sides.agg(_NOW.sum(), _THEN.sum()), absent], how="diagonal_relaxed")
    now, then = _NOW / _NOW.sum(), _THEN / _THEN.sum()
    values, of_no_rows = [], {}
    for place, formula in metrics.items():
        of_no_rows[f"whole{place}"] = formula.distance(then * 0, then)
        lost = pl.col(f"whole{place}").first() - of_no_rows[f"whole{place}"]
        values.append((formula.distance(now, then) + lost * (_NOW == 0).any()).clip(0))
    distances = (
        merged.join(reference.group_by("column").agg(**of_no_rows).lazy(), on="column")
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
        _gaps(rows, keys, metrics, *each).with_columns(column=i).pipe(_measured, list(keys))
        for i, each in enumerate(sides)
    )


def _gaps(
    rows: pl.LazyFrame,
    keys: Mapping[str, pl.Expr],
    metrics: Mapping[int, OfGaps],
    column: pl.Expr,
    reference: pl.Series,
    called: str,
) -> pl.LazyFrame:
    """Each of a segment's values is looked up in the sorted reference. Both take the KS test."""
    needs_area = any(formula.measure == "area" for formula in metrics.values())
    m, x, groups = len(reference), pl.col("x"), [*keys, "all"]
    values = rows.select(**keys, x=column.fill_nan(None), all=True)
    if needs_area:
        values = refuse(values, x.is_infinite(), f"{called} {INFINITE}")
    n, rank = x.count().cast(pl.Float64), pl.when(x.is_not_null()).then(pl.int_range(pl.len()))
    # The value stands for its sample's quantiles from `start` to `end`.
    start, end, below, up_to = map(pl.col, ("start", "end", "below", "up_to"))
    placed = values.sort("x", nulls_last=True).with_columns(
        start=(rank / n).over(groups),
        end=((rank + 1) / n).over(groups),
        below=pl.lit(reference).search_sorted(x, "left") / m,
        up_to=pl.lit(reference).search_sorted(x, "right") / m,
    )
    terms = {"widest": pl.max_horizontal(end - up_to, below - start)}
    if needs_area:
        terms["area"] = _area(reference, x, start, up_to.clip(start, end), end) if m else x * 0
    placed = placed.with_columns(**terms)
    totals = [pl.col("widest").max(), *[pl.col("area").sum()] * needs_area, n.alias("n")]
    measured = placed.group_by(*keys).agg(totals) if keys else placed.select(totals)
    units = {"widest": 1.0, "area": reference.std() or 0.0}
    return measured.select(
        *keys,
        "n",
        n_reference=pl.lit(float(m)),
        p_value=kolmogorov_tail(pl.col("widest"), pl.col("n"), pl.lit(float(m))),
        least_p=kolmogorov_tail(pl.lit(1.0), pl.col("n"), pl.lit(float(m))),
        metric=pl.lit(list(metrics)),
        value=pl.concat_list(formula.measure for formula in metrics.values()),
        unit=pl.lit([units[formula.measure] for formula in metrics.values()]),
    ).explode("metric", "value", "unit")


def _area(
    reference: pl.Series, x: pl.Expr, start: pl.Expr, crossing: pl.Expr, end: pl.Expr
) -> pl.Expr:
    """Between a value and the reference's quantiles, which pass it at the share `crossing`."""
    m, centre = len(reference), reference[len(reference) // 2]
    centred = reference - centre
    before = centred.cum_sum().shift(fill_value=0.0)

    def integral(share: pl.Expr) -> pl.Expr:
        row = (share * m).floor().cast(pl.Int64).clip(upper_bound=m - 1)
        return (pl.lit(before).gather(row) + pl.lit(centred).gather(row) * (share * m - row)) / m

    of_value: pl.Expr = (x - centre) * ((crossing - start) - (end - crossing))
    return (of_value + integral(start) + integral(end) - 2 * integral(crossing)).clip(0)
