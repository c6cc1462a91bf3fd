"""The delta method: the variance of any smooth function of sums, from its gradient."""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import polars as pl

from polars_metrics._core.staged import Staged
from polars_metrics._core.stat import ONE, ZERO, Slope, add_up, nonzero
from polars_metrics._stats.sample import Sample, small_sample_factor

# Streaming takes a covariance for each pair of sums. Past this many sums, the rows are held.
MAX_STREAMING_SUMS = 24
_ROUNDING = 64 * sys.float_info.epsilon


def delta_variance(sample: Sample, gradient: list[Slope]) -> tuple[pl.Expr, pl.Expr]:
    """The variance, and an estimate of its rounding error."""
    if sample.cluster is None and not sample.has_sampling_weights:
        gradient = [slope for slope in gradient if slope.term is not ONE]  # It does not vary.
    values = sample.rows.scope.bind_all(slope.value for slope in gradient)
    slopes = [replace(s, value=v) for s, v in zip(gradient, values, strict=True)]
    is_tallied = any(slope.to_rows is not None for slope in slopes)
    # A staged formula has a fixed number of sums, 36 at most in a pair, and always streams.
    is_staged = isinstance(sample.estimate.calls[0].formula, Staged)
    is_wide = len(slopes) > MAX_STREAMING_SUMS and not is_staged
    if sample.cluster is not None and not is_tallied:
        return _from_cells(sample, slopes)
    if is_tallied or is_wide:
        return _from_rows(sample, slopes)
    if sample.has_repeats or all(_is_count(sample, slope) for slope in slopes):
        return _from_products(sample, slopes)
    return _from_covariances(sample, slopes)


def _from_products(sample: Sample, slopes: list[Slope]) -> tuple[pl.Expr, pl.Expr]:
    """From the plain sums of products, less one correction for the means: a small query."""
    squares, magnitudes = [], []
    for place, a in enumerate(slopes):
        later = [b.value * _product(sample, a, b) for b in slopes[place + 1 :] if not a.excludes(b)]
        own = _product(sample, a, a)
        squares.append(a.value * (a.value * own + 2 * add_up([ZERO, *later])))
        magnitudes.append(a.value.abs() * own.sqrt())
    centre = add_up([s.value * s.sum for s in slopes]) ** 2 / nonzero(sample.size)
    variance = (add_up(squares) - centre) * small_sample_factor(sample.size)
    return variance, _ROUNDING * add_up(magnitudes) ** 2


def _from_covariances(sample: Sample, slopes: list[Slope]) -> tuple[pl.Expr, pl.Expr]:
    spreads = sample.rows.scope.bind_all(_co_sum(sample, s, s) for s in slopes)
    own = list(zip(slopes, spreads, strict=True))
    squares = [s.value * s.value * spread for s, spread in own]
    products = [2 * a.value * b.value * _co_sum(sample, a, b) for a, b in combinations(slopes, 2)]
    variance = add_up(squares + products) * small_sample_factor(sample.size)

    centred = add_up([s.value.abs() * spread.abs().sqrt() for s, spread in own])
    raw = centred + add_up([(s.value * s.sum).abs() for s in slopes]) / sample.size.sqrt()
    return variance, _ROUNDING * raw * centred


def sum_of_products(sample: Sample, a: Slope, b: Slope) -> pl.Expr:
    """Of two terms, over the observations: a sampling weight is in each, and a frequency once."""
    if not sample.has_sampling_weights and (a.term is ONE or b.term is ONE):
        return b.sum if a.term is ONE else a.sum
    if a.excludes(b):
        return ZERO
    if sample.has_repeats:
        return _product(sample, a, b)
    return _co_sum(sample, a, b) + a.sum * b.sum / nonzero(sample.size)


def _product(sample: Sample, a: Slope, b: Slope) -> pl.Expr:
    """The sum of the products of two terms."""
    if _is_count(sample, a) and _is_count(sample, b):
        if a.implies(b):
            return a.sum
        return b.sum if b.implies(a) else sample.rows.count(a.term & b.term).expr
    return sample.rows.sum(_number(a) * _number(b)).expr


def _co_sum(sample: Sample, a: Slope, b: Slope) -> pl.Expr:
    """The sum of the products of two terms about their means."""
    rows = sample.rows
    if a.excludes(b):
        products = ZERO
    elif _is_count(sample, a) and _is_count(sample, b):
        products = _product(sample, a, b)
    else:
        x, y = rows.weighted(_number(a)), rows.weighted(_number(b))
        return rows.size * rows.scope.reduce(x.var(ddof=0) if a is b else pl.cov(x, y, ddof=0))
    return products - a.sum * b.sum / nonzero(sample.size)


def _from_rows(sample: Sample, slopes: list[Slope]) -> tuple[pl.Expr, pl.Expr]:
    rows = sample.rows
    terms, by_class = [], defaultdict(list)
    for slope in slopes:
        if slope.to_rows is None:
            terms.append(rows.column(_number(slope)) * slope.value)
        else:
            by_class[slope.to_rows].append(slope.term * slope.value)
    terms += [to_rows(rows.scope.bind(add_up(parts))) for to_rows, parts in by_class.items()]
    influence = rows.scope.bind(add_up(terms))
    return sample.variance_of_total((rows.counted, influence)), _noise_of_sums(sample, slopes)


def _from_cells(sample: Sample, slopes: list[Slope]) -> tuple[pl.Expr, pl.Expr]:
    """A cluster's influence is that of its sums, so its rows need not be held."""
    parts = [sample.rows.cell_sums(_number(slope)) * slope.value for slope in slopes]
    influence = sample.rows.scope.bind(add_up(parts))
    return sample.variance_of_cells(influence), _noise_of_sums(sample, slopes)


def _noise_of_sums(sample: Sample, slopes: list[Slope]) -> pl.Expr:
    magnitude = add_up([(s.value * s.sum).abs() for s in slopes])
    return (_ROUNDING * magnitude) ** 2 / sample.units


def _is_count(sample: Sample, slope: Slope) -> bool:
    return slope.is_condition and not sample.has_sampling_weights


def _number(slope: Slope) -> pl.Expr:
    return slope.term.cast(pl.Float64) if slope.is_condition else slope.term
