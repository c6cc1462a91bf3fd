"""Each segment's distance from a reference column, and the test of whether that is noise.

Both layouts give the keys, `column` and `metric` (as places), `value`, `unit` (what `tolerance`
is a multiple of), `p_value`, `n` and `n_reference`.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._blocks.pairs.two_samples import INFINITE, OfBins, OfGaps
from polars_metrics._core.estimate import passes
from polars_metrics._pipeline.guards import refuse
from polars_metrics._tables.drifts.before import MAX_CATEGORIES, Reference, too_many_categories
from polars_metrics._uncertainty.tails import chi_square_tail, kolmogorov_tail

# The chi-square distribution needs about this many expected rows in a bin, on each side.
_ENOUGH = 5.0
_NOW, _THEN = pl.col("now"), pl.col("then")


def of_bins(
    caller: str,
    rows: pl.LazyFrame,
    keys: Mapping[str, pl.Expr],
    columns: Sequence[Reference],
    metrics: Mapping[int, OfBins],
) -> pl.LazyFrame:
    """For metrics that share their bins. The rows stream into a count for each bin."""
    n_bins, groups = next(iter(metrics.values())).n_bins, [*keys, "column"]
    bins, theirs = zip(*(column.bins(n_bins) for column in columns), strict=True)
    as_text = pl.col("bin").cast(pl.String)
    reference = pl.concat(x.with_columns(as_text, column=i) for i, x in enumerate(theirs)).lazy()
    own = pl.concat(
        rows.select(**keys, bin=x)
        .group_by(*keys, "bin")
        .agg(now=pl.len())
        .with_columns(as_text, column=i)
        for i, x in enumerate(bins)
    ).cache()
    messages = pl.lit([too_many_categories(caller, x.name, "a segment") for x in columns])
    is_id = pl.col("bin").count().over(groups) > MAX_CATEGORIES
    own = own.filter(passes(pl.when(is_id).then(messages.list.get(pl.col("column")))))
    segments = own.select(*keys).unique() if keys else None
    expected = reference if segments is None else segments.join(reference, how="cross")
    counts = (
        own.join(expected, on=[*groups, "bin"], how="full", coalesce=True, nulls_equal=True)
        .with_columns(pl.col("now", "then").fill_null(0).cast(pl.Float64))
        .cache()
    )

    # The categories that the reference lacks are one bin in the distance, though not in the test.
    is_new = (_THEN == 0) & pl.col("bin").is_not_null()
    is_new &= pl.lit([x.is_categorical for x in columns]).list.get(pl.col("column"))
    merged = counts.group_by(*groups, is_new=is_new, bin=pl.when(~is_new).then("bin")).agg(
        _NOW.sum(), _THEN.sum()
    )
    distances = merged.group_by(groups).agg(
        value=pl.concat_list(formula.of_counts(_NOW, _THEN) for formula in metrics.values()),
        n=_NOW.sum(),
        n_reference=_THEN.sum(),
    )
    return (
        distances.join(_g_test(counts, groups), on=groups, nulls_equal=True)
        .with_columns(metric=pl.lit(list(metrics)), unit=1.0)
        .explode("metric", "value")
    )


def _g_test(counts: pl.LazyFrame, groups: Sequence[str]) -> pl.LazyFrame:
    """The likelihood-ratio test of two samples' counts, with sparse bins pooled."""
    both, n, m = _NOW + _THEN, _NOW.sum(), _THEN.sum()
    expected = both * pl.min_horizontal(n, m) / (n + m)
    # Which bins pool must not depend on how they are split between the samples.
    filled = (expected.clip(upper_bound=_ENOUGH) / _ENOUGH).cum_sum()
    is_full = expected >= _ENOUGH
    pool = pl.when(is_full).then(pl.int_range(pl.len())).otherwise(filled.ceil().cast(pl.Int64) - 1)
    pooled = (
        counts.filter(both > 0)
        .sort(both, "bin", descending=True)
        .group_by(*groups, pool=pool.over(groups))
        .agg(n, m)
    )
    deviance = 2 * pl.sum_horizontal(
        pl.when(x > 0).then(x * (x / (both * x.sum() / (n + m))).log()) for x in (_NOW, _THEN)
    )
    # Williams' correction, for each bin by itself.
    inflation = 1 + pl.sum_horizontal(1 / (6 * (both * x / (n + m)).clip(1)) for x in (n, m))
    p = chi_square_tail((deviance / inflation).sum(), pl.len().cast(pl.Int64) - 1)
    return pooled.group_by(groups).agg(p_value=p)


def of_gaps(
    caller: str,
    rows: pl.LazyFrame,
    keys: Mapping[str, pl.Expr],
    column: Reference,
    metrics: Mapping[int, OfGaps],
    metric_name: str,
) -> pl.LazyFrame:
    """Each of a segment's values is looked up in the sorted reference. Both take the KS test."""
    needs_area = any(formula.measure == "area" for formula in metrics.values())
    reference = column.sorted_values(metric_name, finite=needs_area)
    m, x, groups = len(reference), pl.col("x"), [*keys, "all"]
    values = rows.select(**keys, x=column.of_frame.fill_nan(None), all=True)
    if needs_area:
        values = refuse(values, x.is_infinite(), f"{caller}: {column.name!r} {INFINITE}")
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
