"""What is summarised: a frame whose rows are observations, and the calls that read it."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate, complete_rows
from polars_metrics._core.inputs import Inputs
from polars_metrics._engine.arguments import Entry
from polars_metrics._stats.settings import Settings

# In a frame that pairs each segment with one model, the MODEL of that one.
RIVAL = "rival_id"
Whose: TypeAlias = Literal["model", "baseline", "shared"]


@dataclass(frozen=True, eq=False)
class Observations(abc.ABC):
    frame: pl.LazyFrame
    keys: Sequence[str]
    # The observations with no segments, if the table has a total.
    whole: pl.LazyFrame | None
    entries: Sequence[Entry]
    # Whether MODEL is a column of the frame. If not, each model has entries of its own.
    is_stacked: bool
    # From MODEL to a model's name.
    model_name: pl.Expr
    settings: Settings
    dependence: Column | None
    # Null in an observation that does not count, because some model lacks it.
    common: Column | None
    # Whether each row of the frame holds the sums of some observations, which are yet to be merged.
    are_sums: bool

    @abc.abstractmethod
    def shared_by_all(self) -> Self:
        """Only what every model scores counts. A model with nothing in a segment has no say."""

    @abc.abstractmethod
    def against(self, rivals: pl.LazyFrame) -> Sequence[Self]:
        """Each model paired with its segment's RIVAL. Between them, the parts hold every pair."""

    def n(self, estimate: Estimate) -> pl.Expr:
        return estimate.rows.size

    def n_missing(self, estimate: Estimate) -> pl.Expr:
        return estimate.missing

    def error_bound(self, entry: Entry, estimate: Estimate) -> pl.Expr:
        """The most by which rounding can have moved the value."""
        return pl.lit(0.0)

    def rows_of(self, whose: Whose, entry: Entry, estimate: Estimate) -> pl.Expr:
        """How many rows the model scores, or the baseline, or all that are compared.

        With no baseline, its rows are those that lack nothing but the prediction.
        """
        return rows_scored(whose, entry, estimate, self.settings)

    def in_segment(self, aggregate: pl.Expr, *more: str) -> pl.Expr:
        return aggregate.over(*self.keys, *more) if self.keys or more else aggregate

    def with_rivals(self, rivals: pl.LazyFrame) -> pl.LazyFrame:
        if self.keys:
            return self.frame.join(rivals, on=self.keys, nulls_equal=True)
        return self.frame.join(rivals, how="cross")


def how_many(condition: pl.Expr, estimate: Estimate, settings: Settings) -> pl.Expr:
    """The rows that meet a condition, where a frequency weight stands for that many."""
    rows = estimate.rows
    if rows.weight is None or settings.weight_kind != "frequency":
        return rows.how_many(condition)
    return rows.scope.reduce(pl.when(condition).then(rows.weight.fill_null(1)).sum())


def rows_scored(whose: Whose, entry: Entry, estimate: Estimate, settings: Settings) -> pl.Expr:
    if whose == "shared":
        return how_many(estimate.complete, estimate, settings)
    call = entry.calls[0 if whose == "model" else -1]
    complete = complete_rows(call.formula, Inputs(call.metric.name, call.inputs))
    if whose == "baseline" and len(entry.calls) == 1:
        others = (x for name, x in call.inputs.items() if name not in call.metric.predictions)
        complete |= pl.all_horizontal(
            True, *(x.expr.is_not_null() for x in others if not x.may_be_null)
        )
    return how_many(complete, estimate, settings)


COMMON = Column("y_pred", pl.col("common"), pl.Boolean())
