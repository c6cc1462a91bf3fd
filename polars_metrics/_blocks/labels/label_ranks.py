"""Where a row's true labels stand among its scores. Tied labels all take their last rank."""

from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from polars_metrics._blocks.labels.label_sets import read_indicators
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import record, through
from polars_metrics._core.stat import add_up
from polars_metrics._core.vectors import is_vector

# Arithmetic on a true label's rank among all the labels, and its rank among the true ones.
Term: TypeAlias = Callable[[pl.Expr, pl.Expr], pl.Expr]
# Up to this many labels are compared pair by pair. That is several times as fast as ranking each
# row, but the query grows with their square.
_MOST_PAIRED = 12


class LabelRanks:
    def __init__(self, inputs: Inputs) -> None:
        if not isinstance(inputs.dtype("y_true"), pl.Struct | pl.Array):
            raise inputs.type_error(
                "y_true",
                "must be a Struct or Array with an indicator for each label. Cast a List of 0s "
                "and 1s to an Array. For one label in each row, use top_k_accuracy.",
            )
        if not is_vector(inputs.dtype("y_pred")):
            raise inputs.type_error("y_pred", "must be a Struct or Array of the labels' scores.")
        self._truth, self._scores, self.width = read_indicators(inputs)

    def has_other_than(self, indicator: int) -> pl.Expr:
        return self._truth.any(lambda x: x != indicator)

    @property
    def n_false(self) -> pl.Expr:
        return self.width - self._truth.sum(lambda x: x)

    @property
    def deepest(self) -> pl.Expr:
        """The rank of the last true label, or 0."""
        if self.width <= _MOST_PAIRED:
            scores, of_true = self._fields()
            return self._across(
                {"lowest": pl.min_horizontal(of_true)}, _reaching(scores, pl.field("lowest"))
            )
        # Between equal infinite values the lead is NaN, which Polars takes as above 0.
        leads = self._scores.to_list() - self._true_scores().list.min()
        return leads.list.eval(pl.element() >= 0).list.sum().cast(pl.Float64)

    def mean(self, term: Term) -> pl.Expr:
        """Over a row's true labels, or null if it has none."""
        if self.width > _MOST_PAIRED:
            return term(_ranks(self._scores.to_list()), _ranks(self._true_scores())).list.mean()
        scores, of_true = self._fields()
        terms = (
            pl.when(own.is_not_null()).then(term(_reaching(scores, own), _reaching(of_true, own)))
            for own in of_true
        )
        return self._across({}, pl.mean_horizontal(terms))

    def _true_scores(self) -> pl.Expr:
        """A List of the scores, with null for a false label."""
        if_true = self._truth.to_list().list.eval(pl.when(pl.element() == 1).then(0.0))
        return self._scores.to_list() + if_true

    def _fields(self) -> list[list[pl.Expr]]:
        """For `_across`: the scores, and the same with null for a false label."""
        return [[pl.field(f"{kind}{i}") for i in range(self.width)] for kind in ("score", "true")]

    def _across(self, first: dict[str, pl.Expr], result: pl.Expr) -> pl.Expr:
        scores, of_true = {}, {}
        for i in range(self.width):
            scores[f"score{i}"] = self._scores.entry(i).cast(pl.Float64)
            scores[f"is{i}"] = self._truth.entry(i).cast(pl.Float64) == 1
            of_true[f"true{i}"] = pl.when(pl.field(f"is{i}")).then(pl.field(f"score{i}"))
        fields = pl.element()
        for stage in (of_true, first, {"result": result}):
            fields = fields.struct.with_fields(**stage) if stage else fields
        return through(record(**scores), [fields.struct.field("result")])


def _reaching(scores: list[pl.Expr], own: pl.Expr) -> pl.Expr:
    """How many of the scores are at least as high as one."""
    reached = [(score >= own).fill_null(False).cast(pl.UInt8) for score in scores]
    return add_up(reached).cast(pl.Float64)


def _ranks(scores: pl.Expr) -> pl.Expr:
    return scores.list.eval(pl.element().rank("max", descending=True)).cast(pl.List(pl.Float64))
