"""All that a table may ask about one metric of one model in a segment."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.labels.call_labels import positive_rows
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope
from polars_metrics._core.stat import ZERO
from polars_metrics._engine.arguments import Entry
from polars_metrics._engine.observations import Observations, Whose, how_many
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.methods import interval_of
from polars_metrics._stats.proxy import LABEL, Assisted
from polars_metrics._stats.sample import Sample


class Summary:
    """References into a scope. Nothing is built that no field asks for."""

    def __init__(
        self,
        entry: Entry,
        observations: Observations,
        scope: Scope,
        fields: Collection[str],
        centre: float | None,
    ) -> None:
        self.entry, self.observations, self._settings = entry, observations, observations.settings
        self.has_interval = any(FIELDS[name].needs_interval for name in fields)
        only = {} if observations.common is None else {"common": observations.common}
        calls = [call.with_inputs({**call.inputs, **only}) for call in entry.calls]
        self.estimate = (
            Assisted(calls, scope, self._settings, observations.dependence)
            if LABEL in calls[0].inputs
            else Estimate(calls, scope, for_interval=self.has_interval)
        )
        self.sample = Sample(self.estimate, self._settings, observations.dependence, centre)

    @functools.cached_property
    def interval(self) -> Interval:
        return interval_of(self.sample, self._settings)

    @functools.cached_property
    def bounds(self) -> dict[str, pl.Expr]:
        return self.interval.bounds()

    @functools.cached_property
    def test(self) -> dict[str, pl.Expr]:
        return self.interval.test()

    @functools.cached_property
    def one_sided(self) -> dict[str, pl.Expr]:
        return self.interval.one_sided_bounds()

    def rows_of(self, whose: Whose) -> pl.Expr:
        return self.observations.rows_of(whose, self.entry, self.estimate)

    def variance_of(self, side: int) -> pl.Expr:
        alone = Sample(self.estimate.of_side(side), self._settings, self.observations.dependence)
        return interval_of(alone, self._settings).variance().fill_nan(None)

    def variance_if_independent(self) -> pl.Expr:
        plain = replace(self._settings, dependence=None, depends_by="cluster")
        return interval_of(Sample(self.estimate, plain), plain).variance().fill_nan(None)

    def positives(self) -> pl.Expr:
        rows = self.sample.rows if self.sample.has_repeats else self.sample.rows.unweighted
        if (found := positive_rows(self.estimate.calls[0], rows)) is None:
            return pl.lit(None)
        positive, is_binary = found
        return pl.when(is_binary).then(rows.count(positive).expr.round())


@dataclass(frozen=True)
class Field:
    of: Callable[[Summary], pl.Expr]
    dtype: type[pl.DataType] = pl.Float64
    needs_interval: bool = False


def _of_interval(of: Callable[[Summary], pl.Expr]) -> Field:
    return Field(of, needs_interval=True)


# For a pair of models, all but `value` and `baseline` are about their difference.
FIELDS: dict[str, Field] = {
    "value": Field(lambda x: x.sample.values[0]),
    "baseline": Field(lambda x: x.sample.values[1]),
    "difference": Field(lambda x: x.sample.value),
    "n": Field(lambda x: x.observations.n(x.estimate), pl.Int64),
    "n_missing": Field(lambda x: x.observations.n_missing(x.estimate), pl.Int64),
    # The rows with no null for the model, for its baseline, and for all that are compared.
    "n_of_model": Field(lambda x: x.rows_of("model")),
    "n_of_baseline": Field(lambda x: x.rows_of("baseline")),
    "n_shared": Field(lambda x: x.rows_of("shared")),
    # The observations, the missing ones, the independent ones, and those that bear on the metric.
    "size": Field(lambda x: x.sample.size),
    "size_missing": Field(
        lambda x: how_many(~x.estimate.complete, x.estimate, x.observations.settings)
    ),
    "units": Field(lambda x: x.sample.units),
    "relevant": _of_interval(lambda x: x.interval.relevant()),
    # The weight of the rows that bear on the metric, and of all rows.
    "weight": Field(lambda x: x.sample.relevant_weight),
    "total_weight": Field(lambda x: x.sample.rows.total.expr),
    "lower": _of_interval(lambda x: x.bounds["lower"]),
    "upper": _of_interval(lambda x: x.bounds["upper"]),
    "variance": _of_interval(lambda x: x.interval.variance().fill_nan(None)),
    # Bounds that each hold by themselves, at half of the level's error rate.
    "floor": _of_interval(lambda x: x.one_sided["lower"]),
    "ceiling": _of_interval(lambda x: x.one_sided["upper"]),
    "variance_of_model": _of_interval(lambda x: x.variance_of(0)),
    "variance_of_baseline": _of_interval(lambda x: x.variance_of(1)),
    "variance_if_independent": _of_interval(Summary.variance_if_independent),
    "inflation": _of_interval(lambda x: x.interval.inflation()),
    "t": _of_interval(lambda x: x.test["t"]),
    "df": _of_interval(lambda x: x.interval.df()),
    "df_of_signs": _of_interval(lambda x: x.test["df_of_signs"]),
    "least_p": _of_interval(lambda x: x.test["least_p"]),
    "least_p_of_classes": _of_interval(lambda x: x.interval.least_p_of_classes()),
    "method": Field(lambda x: x.interval.method() if x.has_interval else pl.lit(None), pl.String),
    "n_units": Field(lambda x: x.sample.units.round(), pl.Int64),
    "imbalance": Field(
        lambda x: x.estimate.imbalance if isinstance(x.estimate, Assisted) else ZERO
    ),
    "error_bound": Field(lambda x: x.observations.error_bound(x.entry, x.estimate)),
    "n_positive": Field(Summary.positives, pl.Int64),
}
