"""A metric in one group, or its difference between two predictions on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.inputs import Column
from polars_metrics._core.registry import Formula
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope
from polars_metrics._core.stat import Stat
from polars_metrics._uncertainty.scorers import Scorer

# The input that a prediction is compared with. Some metrics have a `baseline` of their own.
RIVAL = "rival"


@dataclass(frozen=True, eq=False)
class Question:
    """What to measure, whichever rows it is asked of."""

    scorer: Scorer
    formula: Formula
    # Whether a difference is between absolute values, for a metric that is best at zero.
    absolute: bool = False

    @property
    def prediction(self) -> str:
        """The name of the metric's second input."""
        return list(self.formula.inputs)[1]


class Measurement:
    def __init__(self, question: Question, columns: Mapping[str, Column], scope: Scope) -> None:
        self.question = question
        self.rows = Rows(question.scorer.metric.name, columns, scope)
        if "cluster" in columns:
            self.rows.allow_nulls("cluster")
        # The rows as each prediction sees them: y_pred, then its rival if there is one.
        self.views = [self.rows]
        if RIVAL in columns:
            self.views.append(self.rows.swap(question.prediction, RIVAL))
        self._stats = [question.formula.compute(view) for view in self.views]
        sides = [abs(stat) if question.absolute else stat for stat in self._stats]
        self.estimate = sides[0] - sides[1] if self.is_paired else self._stats[0]

    @property
    def is_paired(self) -> bool:
        return len(self.views) == 2

    def difference_of_squares(self) -> Stat | None:
        """For a pair of roots such as RMSE, the difference of what they are the roots of."""
        own, rival = (stat.square for stat in self._stats)
        return None if own is None or rival is None else own - rival

    def values(self) -> list[pl.Expr]:
        """The metric of each prediction, under all the rules."""
        if_nan = self.question.scorer.metric.if_nan
        checked = (self.rows.checked(stat.expr, if_nan) for stat in self._stats)
        return self.rows.scope.bind_all(checked)
