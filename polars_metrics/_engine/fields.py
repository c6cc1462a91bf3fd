"""All that a table may ask about one metric of one model in a segment."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.labels.call_labels import positive_rows
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope
from polars_metrics._engine.observations import Observations, Whose, how_many
from polars_metrics._engine.request import Entry
from polars_metrics._stats.design import Independent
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
        has_interval: bool,
        centre: float | None,
    ) -> None:
        self.entry, self.observations, self.has_interval = entry, observations, has_interval
        self._settings, design = observations.request.settings, observations.design
        if has_interval:
            design.check_weights(self._settings.caller, entry.calls[0])
        self.estimate = (
            Assisted(entry.calls, scope, design, self._settings.caller)
            if LABEL in entry.calls[0].inputs
            else Estimate(
                entry.calls, scope, for_interval=has_interval, has_copies=design.has_copies
            )
        )
        self.sample = Sample(self.estimate, design, centre)

    @property
    def failures(self) -> list[pl.Expr]:
        own = [] if self.estimate.failure is None else [self.estimate.failure]
        refusals = self.sample.refusals(self._settings.caller)
        return [*own, *(pl.when(x.condition).then(pl.lit(x.message)) for x in refusals)]

    @functools.cached_property
    def interval(self) -> Interval:
        return interval_of(self.sample, self._settings)

    @property
    def units(self) -> pl.Expr:
        """The interval's own, since the bootstrap takes longer stretches of time."""
        return (self.interval.sample if self.has_interval else self.sample).units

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
        alone = Sample(self.estimate.of_side(side), self.sample.design)
        return interval_of(alone, self._settings).variance().fill_nan(None)

    def variance_if_independent(self) -> pl.Expr:
        plain = Sample(self.estimate, replace(self.sample.design, dependence=Independent()))
        return interval_of(plain, self._settings).variance().fill_nan(None)

    def imbalance(self) -> pl.Expr:
        assert isinstance(self.estimate, Assisted)
        return self.estimate.imbalance

    def positives(self) -> pl.Expr:
        rows = self.sample.rows if self.sample.has_repeats else self.sample.rows.unweighted
        if (found := positive_rows(self.estimate.calls[0], rows)) is None:
            return pl.lit(None)
        positive, is_binary = found
        return pl.when(is_binary).then(rows.count(positive).expr.round())


FIELDS: dict[str, "Field"] = {}


@dataclass
class Field:
    """A column of the summaries. To read it from `Columns` is to have it computed."""

    of: Callable[[Summary], pl.Expr]
    dtype: type[pl.DataType] = pl.Float64
    needs_interval: bool = False
    counts_rows: bool = False
    is_of_pair: bool = False
    # Whether `summarize` keeps the sums that it reads.
    is_stored: bool = True
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, FIELDS[name] = name, self

    def __get__(self, columns: "Columns", owner: type) -> pl.Expr:
        columns.read[self.name] = None
        return pl.col(self.name)


def _of_interval(of: Callable[[Summary], pl.Expr]) -> Field:
    return Field(of, needs_interval=True)


def _of_test(of: Callable[[Summary], pl.Expr]) -> Field:
    return Field(of, needs_interval=True, is_of_pair=True)


class Columns:
    """The summaries' columns. For a pair, all but the two values are about their difference."""

    def __init__(self) -> None:
        # The names of those that have been read, in order.
        self.read: dict[str, None] = {}

    value = Field(lambda x: x.sample.values[0])
    baseline = Field(lambda x: x.sample.values[1], is_of_pair=True)
    difference = Field(lambda x: x.sample.value)
    n = Field(lambda x: x.observations.n(x.estimate), pl.Int64)
    n_missing = Field(lambda x: x.observations.n_missing(x.estimate), pl.Int64)
    # The rows with no null for the model, for its baseline, and for all that are compared.
    n_of_model = Field(lambda x: x.rows_of("model"), counts_rows=True)
    n_of_baseline = Field(lambda x: x.rows_of("baseline"), counts_rows=True)
    n_shared = Field(lambda x: x.rows_of("shared"), counts_rows=True)
    n_forfeited = Field(lambda x: x.observations.n_forfeited(0, x.entry, x.estimate), pl.Int64)
    n_forfeited_by_baseline = Field(
        lambda x: x.observations.n_forfeited(1, x.entry, x.estimate), pl.Int64
    )
    is_present = Field(lambda x: x.observations.is_present(x.estimate), pl.Boolean)
    # The observations, the missing ones, the independent ones, and those that bear on the metric.
    size = Field(lambda x: x.sample.size)
    size_missing = Field(lambda x: how_many(~x.estimate.complete, x.estimate, x.sample.design))
    units = Field(lambda x: x.units)
    relevant = _of_interval(lambda x: x.interval.relevant())
    # The weight of the rows that bear on the metric.
    weight = Field(lambda x: x.sample.relevant_weight)

    lower = _of_interval(lambda x: x.bounds["lower"])
    upper = _of_interval(lambda x: x.bounds["upper"])
    # Bounds that each hold by themselves, at half of the level's error rate.
    floor = _of_interval(lambda x: x.one_sided["lower"])
    ceiling = _of_interval(lambda x: x.one_sided["upper"])
    variance = _of_interval(lambda x: x.interval.variance().fill_nan(None))
    variance_of_model = _of_test(lambda x: x.variance_of(0))
    variance_of_baseline = _of_test(lambda x: x.variance_of(1))
    variance_if_independent = _of_interval(Summary.variance_if_independent)
    step = _of_interval(lambda x: x.interval.step())
    inflation = _of_interval(lambda x: x.interval.inflation())
    t = _of_test(lambda x: x.test["t"])
    df = _of_interval(lambda x: x.interval.df())
    df_of_signs = _of_test(lambda x: x.test["df_of_signs"])
    least_p = _of_test(lambda x: x.test["least_p"])
    least_p_of_classes = _of_test(lambda x: x.interval.least_p_of_classes())

    method = Field(lambda x: x.interval.method() if x.has_interval else pl.lit(None), pl.String)
    n_units = Field(lambda x: x.units.round(), pl.Int64)
    n_positive = Field(Summary.positives, pl.Int64)
    # With a proxy, how far the labelled rows lie from the others, in standard errors.
    imbalance = Field(Summary.imbalance, is_stored=False)
    error_bound = Field(lambda x: x.observations.error_bound(x.entry, x.estimate))
    cleared = Field(
        lambda x: x.observations.cleared(x.entry, x.estimate), pl.Int64, is_stored=False
    )
