"""Distances between the reference rows of a group and its other rows.

Each is written once, and scored in two layouts: a group's rows, and the summaries of `pm.drift`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._blocks.orderings.bins import rounded_edges
from polars_metrics._blocks.orderings.quantiles import linear_quantiles, sorted_rows
from polars_metrics._blocks.tally import tally
from polars_metrics._core.inputs import Inputs, all_of, is_number
from polars_metrics._core.metric import Selective
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import Stat

INFINITE = "holds an infinite value, which is at no finite distance. Replace it with null."
# A sum of weights this close to a bin's share fills it.
_ROUNDING = 1e-9


def common_values(values: pl.Expr, weights: pl.Expr, n_bins: int) -> pl.Expr:
    """Of sorted values, those that repeat and fill a bin's share. Each gets a bin to itself."""
    # As for the quantiles, the lightest row counts as one where weights are below 1.
    running = (weights / weights.min().clip(upper_bound=1)).cum_sum()
    is_last = values.ne_missing(values.shift(-1))
    ends = running.filter(is_last)
    repeats = ends - ends.shift(fill_value=0.0)
    least = (running.last() / n_bins).clip(2) * (1 - _ROUNDING)
    return values.filter(is_last).filter(repeats >= least)


def is_categorical(dtype: pl.DataType) -> bool:
    return is_text(dtype) or dtype == pl.Boolean


@dataclass(frozen=True, eq=False)
class OfBins(Selective):
    """A distance between two samples' shares of some bins. Missing values are a bin too."""

    # From the shares of the other rows and of the reference, to an aggregate over the bins.
    distance: Callable[[pl.Expr, pl.Expr], pl.Expr]
    n_bins: int
    # The user's own cuts between the bins of numbers.
    edges: tuple[float, ...] | None = None

    def complete(self, inputs: Inputs) -> pl.Expr:
        present = {name: given.expr.is_not_null() for name, given in inputs.columns.items()}
        # `| True` rather than no condition, which would stand for one row and not for each.
        return all_of(x | True if name == "values" else x for name, x in present.items())

    def condition(self, inputs: Inputs) -> None:
        return None

    def of_counts(self, now: pl.Expr, then: pl.Expr) -> pl.Expr:
        return self.distance(now / now.sum(), then / then.sum())

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        is_reference, dtype = _is_reference(inputs), inputs.dtype("values")
        value, weight, is_old = item("value"), item("weight"), item("is_reference")
        if is_categorical(dtype):
            records = rows.gather(value=inputs.columns["values"].expr, is_reference=is_reference)
            # One bin for all that the reference lacks.
            is_new = value.is_not_null() & ~is_old.any().over(value)
            bins = record(bin=pl.when(~is_new).then(value), is_new=is_new, **_weights())
            counts = tally(records.list.eval(bins), ["bin", "is_new"], ["now", "then"])
        elif is_number(dtype) and self.edges is not None:
            records = rows.gather(value=inputs.nan_as_null("values"), is_reference=is_reference)
            place = pl.sum_horizontal(value > x for x in rounded_edges(self.edges, dtype))
            bins = record(bin=pl.when(value.is_not_null()).then(place), **_weights())
            counts = tally(records.list.eval(bins), ["bin"], ["now", "then"])
        elif is_number(dtype):
            records = sorted_rows(rows, inputs.nan_as_null("values"), is_reference=is_reference)
            known = is_old & value.is_not_null()
            steps = pl.int_range(1, self.n_bins).cast(pl.Float64)
            copies = weight.filter(known) / rows.one_copy(weight.filter(known).min())
            edges = linear_quantiles(value.filter(known), copies, steps, self.n_bins)
            edges = edges.fill_null(math.inf)  # A reference with no numbers gives one bin.
            common = common_values(value.filter(known), copies, self.n_bins)
            # A common value is an edge on both of its sides. NaN, which sorts last, is on neither.
            common = common.append(math.nan)
            place = edges.search_sorted(value, "left")
            place += common.search_sorted(value, "left") + common.search_sorted(value, "right")
            bins = record(bin=pl.when(value.is_not_null()).then(place), **_weights())
            counts = tally(records.list.eval(bins), ["bin"], ["now", "then"])
        else:
            raise inputs.type_error("values", "must be numbers, text or Booleans. Cast it first.")
        distance = rows.scope.hold(counts).list.agg(self.of_counts(item("now"), item("then")))
        return _if_both(distance, rows, is_reference)


@dataclass(frozen=True, eq=False)
class OfGaps(Selective):
    """The area between two samples' distribution functions, or the widest gap between them."""

    measure: Literal["area", "widest"]

    def complete(self, inputs: Inputs) -> pl.Expr:
        return inputs.complete & inputs.bounded("values").is_not_nan().fill_null(False)

    def condition(self, inputs: Inputs) -> None:
        return None

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        is_reference, values = _is_reference(inputs), inputs.bounded("values")
        now, then = (x.cum_sum() / x.sum() for x in _weights().values())
        gap, value = (now - then).abs(), item("value")
        if self.measure == "area":
            inputs.reject(inputs.number("values").is_infinite(), "values", INFINITE)
            distance = (gap * (value.shift(-1) - value)).sum()
        else:  # Inside a tie the gap depends on the order of the rows, so only its end counts.
            distance = (gap * value.ne_missing(value.shift(-1))).max().clip(upper_bound=1.0)
        records = rows.scope.hold(sorted_rows(rows, values, is_reference=is_reference))
        return _if_both(records.list.agg(distance), rows, is_reference)


def _is_reference(inputs: Inputs) -> pl.Expr:
    cure = "Give a condition, such as pl.col('split') == 'train'."
    if not is_number(inputs.dtype("is_reference")):
        raise inputs.type_error("is_reference", f"must be Boolean or 0/1. {cure}")
    flag = inputs.bounded("is_reference")
    is_other = (flag != 0) & (flag != 1) & flag.is_not_nan()
    inputs.reject(is_other, "is_reference", f"holds a value other than 0 and 1. {cure}")
    return flag == 1


def _weights() -> dict[str, pl.Expr]:
    weight, is_reference = item("weight"), item("is_reference")
    return {"now": weight * ~is_reference, "then": weight * is_reference}


def _if_both(distance: pl.Expr, rows: Rows, is_reference: pl.Expr) -> Stat:
    lacks_one = ~rows.any(is_reference) | ~rows.any(~is_reference)
    return Stat(rows.scope.bind(distance)).null_if(lacks_one)
