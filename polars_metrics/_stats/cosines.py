"""The variance of a total over time, from its slowest waves.

This is the equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018). Slow waves
vary as the total does, and hardly depend on each other, so each gives a degree of freedom.
"""

import math

import polars as pl

from polars_metrics._core.scope import Scope

# Chosen in the simulation. The authors' 0.4 leaves four weeks only three waves.
_SHARE = 0.475
# More waves would add little power. These are so slow that neighbouring times can be summed first.
_MOST_WAVES, _MOST_BINS = 32, 128


def place_in_time(keys: pl.Expr) -> pl.Expr:
    """From 1, among the distinct times. Null is the first time."""
    return keys.rank("dense").fill_null(1).cast(pl.Int64)


def wave_count(times: pl.Expr) -> pl.Expr:
    return (_SHARE * times ** (2 / 3)).cast(pl.Int64).clip(1, _MOST_WAVES)


def variance_in_time(scope: Scope, values: pl.Expr, keys: pl.Expr) -> pl.Expr:
    """Of the sum of a List, given a List of each entry's time. Null for a single time."""
    bind = scope.bind
    places = bind(keys.list.eval(place_in_time(pl.element())))
    times = bind(places.list.max().fill_null(1))
    bins, waves = bind(times.clip(upper_bound=_MOST_BINS)), bind(wave_count(times))
    # One long List holds the first wave's height in each bin, then the second's, and so on.
    steps = bind(pl.int_ranges(0, bins * waves))
    bin_of = bind(steps % bins)
    angles = (bin_of + 0.5) * (steps // bins + 1) * (math.pi / bins)
    heights = bind(angles.list.eval(pl.element().cos()))

    totals = _centred_totals(scope, values, places)
    products = bind(pl.when(times > 1).then(totals).list.gather(bin_of) * heights)
    sizes = bind(_sums_up_to(products, pl.int_ranges(bins - 1, bins * waves, bins)))
    return 2 * (sizes * sizes).list.mean()


def _centred_totals(scope: Scope, values: pl.Expr, places: pl.Expr) -> pl.Expr:
    """Each bin's total in order of time, less that of as many average times."""
    bind, place = scope.bind, pl.element()
    order = bind(places.list.eval(place.arg_sort()))
    in_order = bind(places.list.gather(order))
    bin_of = (place - 1) * _MOST_BINS // place.max()
    ends = bind(in_order.list.eval(bin_of.is_last_distinct().arg_true()))
    shares = bind(in_order.list.gather(ends).list.eval(_rises(place) / place.max()))
    totals = bind(_sums_up_to(values.list.gather(order), ends))
    return bind(totals - shares * totals.list.sum())


def _sums_up_to(values: pl.Expr, ends: pl.Expr) -> pl.Expr:
    """The sum of each run of a List's entries, given the place of each run's last."""
    running = values.list.eval(pl.element().fill_null(0.0).cum_sum())
    return running.list.gather(ends).list.eval(_rises(pl.element()))


def _rises(running: pl.Expr) -> pl.Expr:
    return running - running.shift(fill_value=0)
