"""Arithmetic on a group's reductions.

A Stat is one number for each group. It divides by zero into null, and it knows its derivative
with respect to each sum that it was made from, which is all the delta method needs.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.evidence import Evidence
from polars_metrics._core.scope import Scope
from polars_metrics._core.traits import reads_other_rows

ZERO, ONE = pl.lit(0.0, pl.Float64), pl.lit(1.0, pl.Float64)


@dataclass(frozen=True, eq=False)
class Slope:
    """The derivative of a Stat with respect to the weighted sum of a row-wise term."""

    term: pl.Expr
    sum: pl.Expr
    value: pl.Expr
    # Whether the term is Boolean, and so can be counted rather than summed.
    is_condition: bool = False
    # The rows outside which the term is 0, such as {bin: 3}. No row is in two bins, so the product
    # of two terms from different bins is 0 and need not be summed.
    within: Mapping[object, object] = field(default_factory=dict)
    # For a term that is a List by class, the function that turns it into a List by counted row.
    to_rows: Callable[[pl.Expr], pl.Expr] | None = None

    def excludes(self, other: Slope) -> bool:
        return any(other.within.get(name, value) != value for name, value in self.within.items())

    def implies(self, other: Slope) -> bool:
        """Whether this condition is written as the other, or as the other and one more."""
        own, wider = self.term.meta, other.term
        return own.eq(wider) or any(own.eq(x & wider) or own.eq(wider & x) for x in own.pop())


Gradient: TypeAlias = Callable[[], list[Slope]]
Operand: TypeAlias = "Stat | float"


@dataclass(frozen=True, eq=False)
class Refusal:
    """Fails the query with a message, if a condition on a group's reductions holds."""

    condition: pl.Expr
    message: str
    # Some text of the group's that shows what is wrong.
    quote: pl.Expr | None = None

    @property
    def sentence(self) -> pl.Expr:
        if self.quote is None:
            return pl.lit(self.message)
        return pl.lit(f"{self.message} One row has ") + self.quote + "."


@dataclass(frozen=True, eq=False)
class Stat:
    expr: pl.Expr
    # Built on demand, as most queries ask for no interval. None: not a smooth function of sums.
    gradient: Gradient | None = None
    # For a proportion, the weight of the rows that it is a share of.
    trials: Stat | None = None
    # The same, for any rate: for F1, the rows that are not true negatives.
    denominator: Stat | None = None
    # For a square root, what it is the root of.
    square: Stat | None = None
    # The weight of the rows that bear on the result, where a rare class makes it small.
    support: Callable[[], pl.Expr] | None = None
    evidence: Evidence = field(default_factory=Evidence)
    refusals: tuple[Refusal, ...] = ()
    # True where an input holds a NaN, for a Stat that can tell without looking at the rows again.
    saw_nan: pl.Expr | None = None

    @staticmethod
    def constant(value: pl.Expr | float) -> Stat:
        return Stat(value if isinstance(value, pl.Expr) else pl.lit(float(value)), list)

    @staticmethod
    def of_sum(
        term: pl.Expr,
        value: pl.Expr,
        *,
        is_condition: bool = False,
        within: Mapping[object, object] | None = None,
    ) -> Stat:
        return Stat.of_term(
            term, value, lambda: [Slope(term, value, ONE, is_condition, within or {})]
        )

    @staticmethod
    def of_term(term: pl.Expr, value: pl.Expr, gradient: Gradient) -> Stat:
        """A term such as a rank changes with the other rows, so the gradient would be wrong."""
        return Stat(value, None if reads_other_rows(term) else gradient)

    @staticmethod
    def of_table(records: pl.Expr) -> Stat:
        """A reference to a List of Struct, as a result: null if it is empty."""
        return Stat(records).null_if(records.list.len() == 0)

    def __add__(self, other: Operand) -> Stat:
        return total([self, _stat(other)])

    def __neg__(self) -> Stat:
        return _chain(-self.expr, (self, lambda d: -d))

    def __sub__(self, other: Operand) -> Stat:
        that = _stat(other)
        return _chain(self.expr - that.expr, (self, lambda d: d), (that, lambda d: -d))

    def __rsub__(self, other: float) -> Stat:
        return _stat(other) - self

    def __mul__(self, other: Operand) -> Stat:
        a, b = self, _stat(other)
        return _chain(a.expr * b.expr, (a, lambda d: d * b.expr), (b, lambda d: d * a.expr))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Stat:
        that = _stat(other)
        divisor = _as_divisor(that.expr) if isinstance(other, Stat) else that.expr
        ratio = self.expr / divisor
        return _chain(ratio, (self, lambda d: d / divisor), (that, lambda d: -d * ratio / divisor))

    def __rtruediv__(self, other: float) -> Stat:
        return _stat(other) / self

    def __bool__(self) -> bool:
        raise TypeError("a mean has no truth value until the query runs")

    def __pow__(self, power: float) -> Stat:
        return _chain(self.expr**power, (self, lambda d: d * power * self.expr ** (power - 1)))

    def __abs__(self) -> Stat:
        return _chain(self.expr.abs(), (self, lambda d: d * side_of(self.expr)))

    abs = __abs__

    def sqrt(self) -> Stat:
        root = self.expr.sqrt()
        stat = _chain(root, (self, lambda d: pl.when(root != 0).then(d / (2 * root)).otherwise(0)))
        return replace(stat, square=self)

    def log(self) -> Stat:
        return _chain(self.expr.log(), (self, lambda d: d / self.expr))

    def exp(self) -> Stat:
        power = self.expr.exp()
        return _chain(power, (self, lambda d: d * power))

    def log1p(self) -> Stat:
        return _chain(self.expr.log1p(), (self, lambda d: d / (1 + self.expr)))

    def share_of(self, trials: Stat) -> Stat:
        """This many successes as a proportion."""
        return (self / trials).out_of(trials).as_proportion(trials)

    def as_proportion(self, trials: Stat | None) -> Stat:
        return replace(self, trials=trials)

    def out_of(self, trials: Stat) -> Stat:
        """A Stat from 0 to 1 that one observation moves as it would a share of these trials."""
        return replace(self, denominator=trials).with_evidence(
            step=lambda row_weight: row_weight / trials.expr.clip(row_weight)
        )

    def with_evidence(self, **evidence: Any) -> Stat:
        """With more Evidence for the interval methods."""
        return replace(self, evidence=replace(self.evidence, **evidence))

    def with_losses(self, *losses: Stat) -> Stat:
        """For a formula of several means: those that measure the error, unlike a scale."""
        slopes = [loss.gradient for loss in losses if loss.gradient is not None]
        return self.with_evidence(
            losses=lambda: [slope.term for of_loss in slopes for slope in of_loss()]
        )

    def null_if(self, condition: pl.Expr) -> Stat:
        """Undefined where a condition on the group's reductions holds."""
        undefined = pl.when(condition).then(None).otherwise(self.expr)
        return replace(self, expr=undefined)

    def bound_in(self, scope: Scope) -> Stat:
        """The same Stat, computed once however often it is used."""
        return replace(self, expr=scope.bind(self.expr))

    def refused_if(self, condition: pl.Expr, message: str) -> Stat:
        return replace(self, refusals=(*self.refusals, Refusal(condition, message)))

    def or_zero(self) -> Stat:
        """Zero where undefined."""
        defined = self.expr.is_not_null()
        return _chain(
            self.expr.fill_null(0.0), (self, lambda d: pl.when(defined).then(d).otherwise(0.0))
        )


def choose(condition: pl.Expr, then: Stat, otherwise: Stat) -> Stat:
    return _chain(
        pl.when(condition).then(then.expr).otherwise(otherwise.expr),
        (then, lambda d: pl.when(condition).then(d).otherwise(0.0)),
        (otherwise, lambda d: pl.when(condition).then(0.0).otherwise(d)),
    )


def total(stats: Iterable[Stat]) -> Stat:
    parts = list(stats)
    return _chain(add_up([part.expr for part in parts]), *((part, lambda d: d) for part in parts))


def add_up(exprs: list[pl.Expr]) -> pl.Expr:
    """The sum as a balanced tree, which stays shallow and keeps nulls."""
    half = len(exprs) // 2
    return add_up(exprs[:half]) + add_up(exprs[half:]) if half else exprs[0]


def side_of(gap: pl.Expr) -> pl.Expr:
    """The sign, with 0 taken as above, since a value that is just 0 still has its noise."""
    return pl.when(gap < 0).then(-1.0).otherwise(1.0)


def nonzero(expr: pl.Expr) -> pl.Expr:
    """Null in place of zero."""
    return expr.replace(0, None)


def divide(values: pl.Expr, by: float) -> pl.Expr:
    """Exactly. Polars divides by a constant through its reciprocal, which puts 3 / 10 above 0.3."""
    return values / (values * 0 + by)


def _as_divisor(expr: pl.Expr) -> pl.Expr:
    # Dividing by a sum that has overflowed would give a plausible 0.
    return expr.replace([0.0, math.inf], [None, math.nan])


def _stat(value: Operand) -> Stat:
    return value if isinstance(value, Stat) else Stat.constant(value)


def _chain(value: pl.Expr, *parents: tuple[Stat, Callable[[pl.Expr], pl.Expr]]) -> Stat:
    """A Stat made from others, each with the map from its derivative to the new one's."""
    links = [(parent.gradient, rule) for parent, rule in parents if parent.gradient is not None]

    @functools.cache
    def gradient() -> list[Slope]:
        by_term: dict[object, list[Slope]] = {}
        for slopes, rule in links:
            for slope in slopes():
                by_term.setdefault(slope.term.meta, []).append(
                    replace(slope, value=rule(slope.value))
                )
        return [replace(s[0], value=add_up([x.value for x in s])) for s in by_term.values()]

    steps = [(x.evidence.step, rule) for x, rule in parents if x.evidence.step is not None]
    is_shared = any(x.evidence.step_is_shared for x, _ in parents)

    def step(row_weight: pl.Expr) -> pl.Expr:
        # The parts are not added up, as they may cancel: a hit is in both sides of a recall.
        return pl.max_horizontal(rule(of_part(row_weight)).abs() for of_part, rule in steps)

    return Stat(
        value,
        gradient if len(links) == len(parents) else None,
        evidence=Evidence(step if steps else None, is_shared),
        support=next((parent.support for parent, _ in parents if parent.support), None),
        saw_nan=next((x.saw_nan for x, _ in parents if x.saw_nan is not None), None),
        refusals=tuple(dict.fromkeys(x for parent, _ in parents for x in parent.refusals)),
    )
