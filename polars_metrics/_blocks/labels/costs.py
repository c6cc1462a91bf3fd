"""What a false positive and a false negative cost."""

import math
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import polars as pl

from polars_metrics._blocks.labels.declared import LabelOptions, is_positive
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula, Selective
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

_COSTS = ("cost_fp", "cost_fn")
_CURE = "Count a gain as the cost of missing it, on the other kind of error."


def check_costs(caller: str, **costs: object) -> None:
    """Refuse a bad number at the call. A column is checked when it is read."""
    for name, cost in costs.items():
        if cost is None:
            raise ValueError(f"{caller}: `{name}` is needed. Pass a number or a column.")
        if isinstance(cost, Real | Decimal) and not 0 <= float(cost) < math.inf:
            raise ValueError(
                f"{caller}: `{name}` must be finite and at least 0, not {cost!r}. {_CURE}"
            )


@dataclass(frozen=True, eq=False)
class Costs:
    fp: pl.Expr
    fn: pl.Expr

    @staticmethod
    def read(inputs: Inputs) -> "Costs":
        costs = {name: inputs.number(name) for name in _COSTS}
        for name, cost in costs.items():
            problem = f"holds a negative or infinite cost. {_CURE}"
            inputs.reject((cost < 0) | cost.is_infinite(), name, problem)
        return Costs(*costs.values())

    def if_wrong(self, actual: pl.Expr) -> pl.Expr:
        return pl.when(actual).then(self.fn).otherwise(self.fp)

    def incurred(self, actual: pl.Expr, predicted: pl.Expr) -> pl.Expr:
        return pl.when(actual != predicted).then(self.if_wrong(actual)).otherwise(0.0)


@dataclass(frozen=True, eq=False)
class WithCosts(Selective):
    """A formula whose rows need only the cost of the one error that their class allows."""

    formula: Formula
    given: LabelOptions

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        return self.formula(inputs, rows)

    def complete(self, inputs: Inputs) -> pl.Expr:
        fp, fn = (inputs.columns[name] for name in _COSTS)
        if fp.is_literal and fn.is_literal:
            return inputs.complete
        others = Inputs(inputs.metric, {k: x for k, x in inputs.columns.items() if k not in _COSTS})
        has_cost = Costs(fp.expr.is_not_null(), fn.expr.is_not_null())
        return others.complete & has_cost.if_wrong(is_positive(others, "y_true", self.given))

    def condition(self, inputs: Inputs) -> None:
        return None
