"""Kitagawa's split of a change in the mean score: what the shares did, and what the segments did.

Columns that end in 0 are of the reference period, and those that end in 1 of the later one.
"""

import sys
from collections.abc import Sequence

import polars as pl

from polars_metrics._core.stat import add_up
from polars_metrics._engine.request import MODEL
from polars_metrics._stats.student import t_quantile
from polars_metrics._tables.changes.periods import CLUSTER, IS_BEFORE

_SIDES = (0, 1)
_SUMS = ("weight", "score", "magnitude", "count", "square0", "square1", "square2")
# The rounding error of a score, as a share of its terms, and of a long sum, as one of the metric.
_ROUNDING, _LONG_SUM = 32 * sys.float_info.epsilon, 1e-10
# Parts whose rounding error is above this share of the metric are not shown.
_MOST_NOISE = 0.01
# A split is rough where the line misses this share of the parts.
_MOST_MISSED = 0.1
_IS_ALONE = pl.col(CLUSTER).is_null()


def split(
    cells: pl.LazyFrame,
    segments: pl.LazyFrame,
    wholes: pl.LazyFrame,
    keys: Sequence[str],
    level: float,
) -> pl.LazyFrame:
    """The segments and then the wholes, with their shares, `mix`, `within` and its bounds."""
    segment, wholes = [MODEL, *keys], wholes.cache()
    sides = (pl.col(IS_BEFORE), ~pl.col(IS_BEFORE))
    sums = {f"{x}{i}": pl.when(sides[i]).then(x).sum() for x in _SUMS for i in _SIDES}
    cells = cells.group_by(*segment, CLUSTER).agg(pl.col("growth").first(), **sums).cache()
    summed = cells.group_by(segment).agg(
        pl.col(f"{x}{i}" for x in ("weight", "score", "magnitude") for i in _SIDES).sum(),
        pl.col("growth").first(),
        **_units(),
    )
    change = wholes.select(MODEL, before="value_before", after="value")
    parts = _parts(_joined(summed, change, [MODEL])).cache()
    of_segments, of_wholes = _variances(cells, parts, segment)
    parts = _joined(parts, of_segments, segment).cache()

    is_thin = pl.min_horizontal("units0", "units1").is_between(0, 1, closed="right")
    totals = parts.group_by(MODEL).agg(
        pl.col("share0", "share1").sum().round(),
        pl.col("mix", "within", "noise").sum(),
        pl.col("is_lost", "is_rough").first(),
        # One observation shows no variance. The square of its segment's part errs on the safe side.
        unseen=(pl.col("within") ** 2).filter(is_thin).sum(),
    )
    totals = _joined(totals, of_wholes, [MODEL]).with_columns(pl.col("variance") + pl.col("unseen"))
    rows = [
        _joined(segments, parts.drop("before", "after"), segment).with_columns(is_total=False),
        _joined(wholes, totals, [MODEL]).with_columns(is_total=True),
    ]
    return _with_bounds(_joined(pl.concat(rows, how="diagonal"), change, [MODEL]), level)


def _parts(segments: pl.LazyFrame) -> pl.LazyFrame:
    def whole(x: pl.Expr) -> pl.Expr:
        return x.sum().over(MODEL)

    weight, score, share, mean = (_both(x) for x in ("weight", "score", "share", "mean"))
    mix, within, gap, typical, rest, gross = map(
        pl.col, ("mix", "within", "gap", "typical", "rest", "gross")
    )
    # A segment of one period alone takes its mean for the other too, so that it is all mix.
    own = [pl.when(weight[i] > 0).then(score[i] / weight[i]) for i in _SIDES]
    magnitude = add_up(_both("magnitude")) / add_up(weight)
    value = pl.max_horizontal(pl.col("before").abs(), pl.col("after").abs())
    noise = _ROUNDING * magnitude + _LONG_SUM * value
    overall = add_up([whole(score[i]) / whole(weight[i]) for i in _SIDES]) / 2
    scale = pl.max_horizontal(gross, value)
    return (
        segments.with_columns(
            **{f"share{i}": weight[i] / whole(weight[i]) for i in _SIDES},
            **{f"mean{i}": pl.coalesce(own[i], own[1 - i]) for i in _SIDES},
        )
        .with_columns(
            typical=(share[0] + share[1]) / 2,
            gap=pl.when((mean[1] - mean[0]).abs() > noise).then(mean[1] - mean[0]).otherwise(0.0),
        )
        .with_columns(
            mix=(share[1] - share[0]) * ((mean[0] + mean[1]) / 2 - overall)
            + typical * pl.col("growth"),
            within=typical * gap,
            noise=typical * noise,
        )
        .with_columns(
            rest=pl.col("after") - pl.col("before") - whole(mix + within),
            gross=whole(mix.abs() + within.abs()),
        )
        # What the quadrature missed is shared out by size, so that a part of 0 stays 0.
        .with_columns(
            mix=mix + rest * pl.when(gross > 0).then(mix.abs() / gross).otherwise(typical),
            within=within + pl.when(gross > 0).then(rest * within.abs() / gross).otherwise(0.0),
            is_lost=(whole(pl.col("noise")) > _MOST_NOISE * scale) & (scale > 0),
            is_rough=rest.abs() > _MOST_MISSED * gross + _MOST_NOISE * scale,
        )
    )


def _variances(
    cells: pl.LazyFrame, parts: pl.LazyFrame, segment: Sequence[str]
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """Of each segment's `within`, and of their total.

    A row moves its own segment's part by `weight * (slope * score + base)`. It also lowers each
    segment's share, which takes `weight * dilution` from that one's part. Clusters add up first.
    """
    terms = {}
    for i, sign in enumerate((-1, 1)):
        weight, units, half = pl.col(f"weight{i}"), pl.col(f"units{i}"), pl.col("gap") / 2
        # Scores lie closer to their own mean than to the true one.
        slope = sign * pl.col("typical") / weight * (units / (units - 1)).sqrt()
        has_spread = (units > 1) & (pl.col(f"weight{1 - i}") > 0)
        slope, total = pl.when(has_spread).then(slope).otherwise(0.0), weight.sum().over(MODEL)
        terms[f"slope{i}"] = slope
        terms[f"base{i}"] = half / total - slope * pl.col(f"mean{i}")
        terms[f"dilution{i}"] = half / total * pl.col(f"share{i}")
    parts = parts.select(*segment, **terms).cache()

    # For the rows that stand alone: the sums of their moves' squares, and of move times weight.
    move, squares, crossed = pl.lit(0.0), pl.lit(0.0), {}
    for i in _SIDES:
        a, b = pl.col(f"slope{i}"), pl.col(f"base{i}")
        q0, q1, q2 = (pl.col(f"square{power}{i}") for power in range(3))
        move += a * pl.col(f"score{i}") + b * pl.col(f"weight{i}")
        squares += a * a * q2 + 2 * a * b * q1 + b * b * q0
        crossed[f"crossed{i}"] = a * q1 + b * q0
    moves = _joined(cells, parts, segment).with_columns(move=move, squares=squares, **crossed)
    moves = moves.cache()
    added = ["move", "squares", *crossed, *(f"{x}{i}" for x in _SUMS for i in _SIDES)]
    clusters = moves.group_by(MODEL, CLUSTER).agg(pl.col(added).sum()).cache()

    size = _both("size")
    sizes = clusters.select(
        MODEL, CLUSTER, "square00", "square01", size0="weight0", size1="weight1"
    )
    products = sizes.group_by(MODEL).agg(
        **{f"sizes{i}": _either(pl.col(f"square0{i}"), size[i] ** 2).sum() for i in _SIDES},
        both_sizes=_either(pl.lit(0.0), size[0] * size[1]).sum(),
    )
    move, dilution = pl.col("move"), _both("dilution")
    sums = {f"crossed{i}": _either(pl.col(f"crossed{i}"), move * size[i]).sum() for i in _SIDES}
    sums["squares"] = _either(pl.col("squares"), move * move).sum()
    variance = pl.col("squares") + 2 * dilution[0] * dilution[1] * pl.col("both_sizes")
    for i in _SIDES:
        variance += dilution[i] * (dilution[i] * pl.col(f"sizes{i}") - 2 * pl.col(f"crossed{i}"))

    def of(moved: pl.LazyFrame, keys: Sequence[str], *kept: str) -> pl.LazyFrame:
        sized = _joined(moved, sizes.drop("square00", "square01"), [MODEL, CLUSTER])
        diluted = parts.group_by(keys).agg(x.sum() for x in dilution)
        found = _joined(sized.group_by(keys).agg(**sums, **_units()), diluted, keys)
        return _joined(found, products, [MODEL]).select(*keys, *kept, variance=variance)

    return of(moves, segment), of(clusters, [MODEL], "units0", "units1")


def _with_bounds(table: pl.LazyFrame, level: float) -> pl.LazyFrame:
    change, within, units = pl.col("after") - pl.col("before"), pl.col("within"), pl.col("units")
    error = pl.col("variance").clip(0).sqrt()
    reach = t_quantile(level, (units.round() - 1).clip(1)) * error
    # Rows that all agree may do so by chance, so no spread gives no bounds.
    reach = pl.when(within.is_nan() | ((units > 1) & (error > pl.col("noise")))).then(reach)
    is_sound = ~pl.col("is_lost").any().over(MODEL)
    is_nan = ~pl.col("before").is_finite() | ~pl.col("after").is_finite()
    parts = {
        name: pl.when(is_nan)
        .then(float("nan"))
        .when(change.is_not_null() & is_sound)
        .then(pl.col(name).fill_null(0.0) + 0.0)
        for name in ("mix", "within")
    }
    shares = {
        name: pl.when(pl.col(n).sum().over(MODEL) > 0).then(pl.col(share).fill_null(0.0))
        for name, share, n in (("share_before", "share0", "n_before"), ("share", "share1", "n"))
    }
    return table.with_columns(
        **parts, **shares, change=change, units=pl.min_horizontal("units0", "units1")
    ).with_columns(lower=within - reach, upper=within + reach)


def _units() -> dict[str, pl.Expr]:
    counts = enumerate(_both("count"))
    return {f"units{i}": _either(x, (x > 0).cast(pl.Float64)).sum() for i, x in counts}


def _either(of_lone_rows: pl.Expr, of_cluster: pl.Expr) -> pl.Expr:
    return pl.when(_IS_ALONE).then(of_lone_rows).otherwise(of_cluster)


def _both(name: str) -> list[pl.Expr]:
    return [pl.col(f"{name}{i}") for i in _SIDES]


def _joined(left: pl.LazyFrame, right: pl.LazyFrame, on: Sequence[str]) -> pl.LazyFrame:
    return left.join(right, on=on, how="left", nulls_equal=True)
