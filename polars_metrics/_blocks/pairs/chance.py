"""The mutual information that two clusterings of given sizes have by chance.

Under a shuffle, a class of a rows and a cluster of b share k of the n rows, where k is
hypergeometric with mean m = a b / n. The pair adds the mean of k log(k / m) / n.
"""

import polars as pl

from polars_metrics._blocks.lists import for_each, running_sums, zipped
from polars_metrics._blocks.pairs.contingency import Contingency
from polars_metrics._core.scope import item, record

# From this mean up, a series in the moments of k is within about 1 / m^2 of the sum.
_LARGE_MEAN = 1e4
# Further than so many deviations and rows from its mean, k has a chance below 1e-13.
_DEVIATIONS, _ROWS = 8, 20
_MOST_TERMS = 2 * (_DEVIATIONS * _LARGE_MEAN**0.5 + _ROWS + 1)
_A, _B, _N, _MEAN, _VARIANCE = map(pl.field, ("a", "b", "n", "mean", "variance"))


def expected_information(table: Contingency) -> pl.Expr:
    """In nats. Parts of equal size are worked out once, so many small clusters cost little."""
    scope, total = table.rows.scope, table.rows.total.expr
    a, b = (
        scope.bind(side.parts.list.eval(item("weight").value_counts()))
        for side in (table.classes, table.clusters)
    )
    across = b.list.len().cast(pl.Int64)
    places = scope.bind(pl.int_ranges(a.list.len().cast(pl.Int64) * across))
    crossed = zipped(
        a=a.list.gather(places // across),
        b=b.list.gather(places % across),
        n=for_each(total, places),
    )
    size, count = (
        [item(side).struct.field(field).cast(pl.Float64) for side in "ab"]
        for field in ("weight", "count")
    )
    pairs = crossed.list.eval(record(a=size[0], b=size[1], n=item("n"), times=count[0] * count[1]))
    for fields in _steps():
        pairs = pairs.list.eval(pl.element().struct.with_fields(**fields))
    return scope.bind(pairs.list.eval(item("times") * item("nats")).list.sum() / total)


def _steps() -> list[dict[str, pl.Expr]]:
    """The fields that lead from a, b and n to `nats`, the mean of k log(k / m)."""
    k, logs, odds, first = map(pl.field, ("k", "logs", "odds", "first"))
    reach = _DEVIATIONS * _VARIANCE.sqrt() + _ROWS
    last = pl.min_horizontal(_A, _B, (_MEAN + reach).ceil())
    # Bad weights are refused later, and must not size a List before then.
    further = pl.when(_MEAN < _LARGE_MEAN).then((last - first).clip(0, _MOST_TERMS)).fill_nan(None)
    # P(k) / P(k - 1). That of the first k is arbitrary, and cancels.
    ratio = _from_one(_A + 1 - k) / _from_one(k) * (_B + 1 - k) / _from_one(k + (_N - _A - _B))
    summed = (odds * k * _log(_from_one(k) / _MEAN)).list.sum() / odds.list.sum()
    skew, spread = (1 - 2 * _A / _N) * (1 - 2 * _B / _N), _VARIANCE / _MEAN
    series = spread * (1 / 2 - skew / (6 * _MEAN) + spread / (4 * _MEAN))
    return [
        {"mean": _A * (_B / _N)},
        {"variance": _MEAN * ((_N - _A) / _N) * ((_N - _B) / (_N - 1).clip(1))},
        {"first": pl.max_horizontal(0, _A + _B - _N, (_MEAN - reach).floor())},
        {"k": pl.int_ranges(further.fill_null(0).cast(pl.Int64) + 1) + first},
        {"logs": running_sums(_log(ratio))},
        {"odds": (logs - logs.list.max()).list.eval(pl.element().exp())},
        {"nats": pl.when(_MEAN < _LARGE_MEAN).then(summed).otherwise(series)},
    ]


def _from_one(values: pl.Expr) -> pl.Expr:
    return values.list.eval(pl.element().clip(1))


def _log(values: pl.Expr) -> pl.Expr:
    return values.list.eval(pl.element().log())
