"""What is summarised: a source whose rows are observations, and the calls that read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate, complete_rows
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._engine import blame
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.request import Entry, Request
from polars_metrics._stats.design import Design

Whose: TypeAlias = Literal["model", "baseline", "shared"]


@dataclass(frozen=True, eq=False)
class Observations:
    """The frame's own rows, which stay wide and stream. Units and rounded scores are subclasses."""

    request: Request
    source: Source
    entries: Sequence[Entry]
    design: Design

    @property
    def is_stacked(self) -> bool:
        """Whether MODEL is a column of the source. If not, each model has entries of its own."""
        return self.request.is_long

    @property
    def cell(self) -> pl.Expr | None:
        """What to sum the rows by, within a segment, so that they need not be held."""
        return None if self.design.key is None else self.design.key.expr

    def n(self, estimate: Estimate) -> pl.Expr:
        return estimate.rows.size

    def n_missing(self, estimate: Estimate) -> pl.Expr:
        return estimate.missing

    def error_bound(self, entry: Entry, estimate: Estimate) -> pl.Expr:
        """The most by which rounding can have moved the value."""
        return pl.lit(0.0)

    def is_present(self, estimate: Estimate) -> pl.Expr:
        """Whether the model has rows in the segment at all, as one of long rows may not."""
        return pl.lit(True)

    def cleared(self, entry: Entry, estimate: Estimate) -> pl.Expr:
        return blame.cleared(entry, estimate)

    def rows_of(self, whose: Whose, entry: Entry, estimate: Estimate) -> pl.Expr:
        """How many rows the model scores, or the baseline, or all that are compared.

        With no baseline, its rows are those that have a truth.
        """
        return rows_scored(whose, entry, estimate, self.design)

    def n_forfeited(self, side: int, entry: Entry, estimate: Estimate) -> pl.Expr:
        """The units that the model, or with `side` 1 the baseline, left with no value."""
        return pl.lit(0)


def how_many(condition: pl.Expr, estimate: Estimate, design: Design) -> pl.Expr:
    """The rows that meet a condition, where a frequency weight stands for that many."""
    rows = estimate.rows
    if rows.weight is None or design.weight_kind != "frequency":
        return rows.how_many(condition)
    return rows.scope.reduce(
        pl.when(condition).then(rows.weight.fill_null(1).alias("copies")).sum()
    )


def rows_scored(whose: Whose, entry: Entry, estimate: Estimate, design: Design) -> pl.Expr:
    if whose == "shared":
        return how_many(estimate.complete, estimate, design)
    call = entry.calls[0 if whose == "model" else -1]
    counts = is_scored(call).alias("scored")
    if whose == "baseline" and len(entry.calls) == 1:
        # A null weight leaves a row out on purpose.
        needed = (x for name, x in call.inputs.items() if name in (call.metric.truth, "weights"))
        has_truth = (x.expr.is_not_null() for x in needed if not x.may_be_null)
        counts = (counts | pl.all_horizontal(True, *has_truth)).alias("due")
    return how_many(counts, estimate, design)


def is_scored(call: Call[Column]) -> pl.Expr:
    return complete_rows(call.formula, Inputs(call.metric.name, call.inputs))
