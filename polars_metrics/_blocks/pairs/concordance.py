"""Counts of the pairs of rows that two orders agree on, in n log n and exact under ties."""

import polars as pl

from polars_metrics._blocks.orderings.ranks import Ranks, floats
from polars_metrics._core.scope import Scope

# Two whole numbers below this fit in one UInt64.
_ROWS = 2**32
# Polars runs a window of fixed length for many groups at once, but reserves room for all of it.
_SHORT = 2**14
# A window with about this many distinct values stays in the processor's cache.
_BAND = 1024
# An Int128 can stand for a set of whole numbers below this, with a bit for each.
_BITS = 127


class Pairs:
    """For each row, the rows that are lower in `first`, and how many are lower in `second` too.

    Both are Lists of UInt64 below 2^32, such as `Ranks.below`. A tie in `second` counts half.
    """

    def __init__(self, scope: Scope, first: pl.Expr, second: pl.Expr) -> None:
        self._scope = scope
        # Within a tie in `first`, `second` falls, so that no row of the tie is lower than a later.
        base, last = pl.lit(_ROWS, pl.UInt64), pl.lit(_ROWS - 1, pl.UInt64)
        self._keys = scope.bind(first * base + (last - second))
        self._sorted = scope.bind(self._keys.list.sort())

    @property
    def agreeing(self) -> pl.Expr:
        """The count for each row, in rising order of `first`."""
        bind, key, place = self._scope.bind, pl.element(), pl.int_range(pl.element().len())
        second = bind(self._sorted.list.eval((_ROWS - 1) - key % _ROWS))
        few = pl.when(second.list.max() < _BITS).then(second)
        is_set = bind((few.list.n_unique() == second.list.len()).fill_null(False))
        keys, others = (pl.when(~is_set).then(x) for x in (self._sorted, second))
        # The earlier rows that tie in both orders are no pairs, but each adds a half to the rank.
        twins = keys.list.eval((place - _start_of_run(key)) / 2)
        # As floats, since Polars gives the ranks of no rows the dtype of the rows.
        ranked = _rank_among_earlier(self._scope, bind(floats(others))) - 1 - twins
        return bind(pl.coalesce(_lower_among_earlier(pl.when(is_set).then(second)), ranked))

    @property
    def agreeing_by_row(self) -> pl.Expr:
        """The same, in the order of the rows."""
        return self._scope.bind(self.agreeing.list.gather(Ranks(self._scope, self._keys).below))

    @property
    def first(self) -> pl.Expr:
        """The values of `first`, which line up with `agreeing`."""
        return self._scope.bind(self._sorted.list.eval(pl.element() // _ROWS))

    @property
    def passed(self) -> pl.Expr:
        """How many rows are lower in `first`, which lines up with `agreeing`."""
        return self._scope.bind(floats(self.first.list.eval(_start_of_run(pl.element()))))


def _lower_among_earlier(values: pl.Expr) -> pl.Expr:
    """How many earlier entries are lower than each, for distinct whole numbers below `_BITS`.

    A running sum of their bits is the set of those seen so far. It is five times as fast as a rank.
    """
    bits = pl.lit([2**place for place in range(_BITS)], pl.List(pl.Int128)).list.gather(values)
    seen, lower = pl.element().cum_sum(), pl.element() - 1
    return bits.list.eval((seen & lower).bitwise_count_ones().cast(pl.Float64))


def _rank_among_earlier(scope: Scope, values: pl.Expr) -> pl.Expr:
    """Each whole number's rank among the entries up to it. Ties share their mean."""
    each, is_short = pl.element(), values.list.len() <= _SHORT
    short, long = (pl.when(x).then(values) for x in (is_short, ~is_short))
    # A long List is ranked in two steps: its entries in lower bands, and those in its own.
    band, place, window = (each / _BAND).floor(), pl.int_range(each.len()), f"{_ROWS}i"
    lower = band.rolling_rank_by(place, window, method="min").cast(pl.Float64) - 1
    within = each.rolling_rank_by(place, window, method="average").over(band)
    return pl.coalesce(
        short.list.eval(each.rolling_rank(_SHORT, method="average", min_samples=1)),
        scope.bind(long.list.eval(lower)) + scope.bind(long.list.eval(within)),
    )


def _start_of_run(values: pl.Expr) -> pl.Expr:
    """In sorted values, the place of the first that equals each."""
    return ((values != values.shift()).fill_null(True) * pl.int_range(values.len())).cum_max()


def net_agreement(scope: Scope, first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """For each row, the concordant less the discordant among the `first` rows that it passes."""
    return scope.bind(2 * Pairs(scope, first, second).agreeing_by_row - floats(first))
