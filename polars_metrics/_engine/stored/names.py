"""The stored name of a reduction, such as `sum(error^2*weights)`.

It says what is summed, and not how that was written. An `alias` names a term, and a product, a
power, a negation or an absolute value is named by its parts.
"""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import ColumnScope
from polars_metrics._core.stat import ONE
from polars_metrics._engine.request import Entry

# The number of counted rows, and the worst Effect among them.
COUNT, FLAW = "sum(1)", "max(flaw)"
_OF_BASELINE = "baseline."
# Terms that are of both sides of a pair.
_OF_PAIR = ("pair.", "flaw", "refused_text")
_NULL = pl.lit(None, pl.Boolean)
_HIGHEST_POWER = 3


def with_named_inputs(entry: Entry) -> Entry:
    """Each input is named for its parameter, and marked if only the baseline reads it."""
    own = entry.calls[0].inputs

    def named(call: Call[Column]) -> Call[Column]:
        inputs = {}
        for name, given in call.inputs.items():
            is_shared = name in own and given.expr.meta.eq(own[name].expr)
            alias = name if is_shared else _OF_BASELINE + name
            inputs[name] = replace(given, expr=given.expr.alias(alias))
        return call.with_inputs(inputs)

    return replace(entry, calls=list(map(named, entry.calls)))


class Names:
    """Of the reductions of one entry `with_named_inputs`."""

    def __init__(self, entry: Entry) -> None:
        estimate = Estimate(entry.calls, ColumnScope())
        self._metric = entry.metric
        self._known: dict[object, list[str]] = {
            ONE.meta: [],
            estimate.complete.meta: ["complete"],
            (~estimate.complete).meta: ["missing"],
        }
        self._known[estimate.rows.counted.meta] = []

    def of(self, reduction: pl.Expr) -> str:
        operands, is_same = reduction.meta.pop(), reduction.meta.eq
        x, y = operands[-1], operands[0]
        if is_same(x.count()):
            counted = (part for part in x.meta.pop() if x.meta.eq(part | _NULL))
            return next((f"sum({self._term(part)})" for part in counted), COUNT)
        for way in ("sum", "mean", "min", "max"):
            if is_same(getattr(x, way)()):
                return f"{way}({self._term(x)})"
        return f"cov({', '.join(sorted([self._term(x), self._term(y)]))})"

    def _term(self, term: pl.Expr) -> str:
        powers = sorted(Counter(self._factors(term)).items())
        return "*".join(name if k == 1 else f"{name}^{k}" for name, k in powers) or "1"

    def _factors(self, term: pl.Expr) -> list[str]:
        if term.meta not in self._known:
            self._known[term.meta] = self._taken_apart(term)
        return self._known[term.meta]

    def _taken_apart(self, term: pl.Expr) -> list[str]:
        """Polars does not say what an expression does, so each guess is built and compared."""
        parts, is_same = term.meta.pop(), term.meta.eq
        match parts:
            case [x] if is_same(x.alias(name := term.meta.output_name())):
                is_theirs = f'.alias("{_OF_BASELINE}' in str(x) and not name.startswith(_OF_PAIR)
                return [_OF_BASELINE * is_theirs + name]
            case [x] if is_same(x.cast(pl.Float64)):
                return self._factors(x)
            case [x] if is_same(~x):
                return [f"not({self._term(x)})"]
            case [x] if is_same(x.abs()):
                return [f"abs({self._term(x)})"]
        for order in permutations(parts):
            match order:
                case [x, y] if is_same(x * y) or is_same(x & y):
                    return self._factors(x) + self._factors(y)
                case [x, y] if is_same(x + y):
                    return [f"({'+'.join(sorted([self._term(x), self._term(y)]))})"]
                case [x, _]:
                    for power in range(_HIGHEST_POWER + 1):
                        if is_same(x**power):
                            return self._factors(x) * power
                case [x, y, _] if any(
                    is_same(pl.when(x).then(y).otherwise(z)) for z in (None, 0.0)
                ):
                    return self._factors(x) + self._factors(y)
        raise NotImplementedError(f"`{self._metric}` sums a term that has no alias: {term}")
