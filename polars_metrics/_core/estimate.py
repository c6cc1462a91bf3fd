"""A metric in one group, under all the rules: for one model, or for several on the same rows."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import Effect, Inputs, all_of, any_of
from polars_metrics._core.metric import Call, Formula, Selective
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope
from polars_metrics._core.stat import Refusal, Stat

_BAD_WEIGHT = (
    "holds a negative or non-finite value, or one above 1e290, whose sum overflows Float64. "
    "Use 0 or null to leave a row out."
)
_MOST_WITH_VARIANCE = 8
_MOST_QUOTED = 100
_ROUNDING = 1e-13


class Estimate:
    """References into a scope. The first call is the model's, and a second its baseline's."""

    def __init__(
        self,
        calls: Sequence[Call[Column]],
        scope: Scope,
        *,
        for_interval: bool = False,
        has_copies: bool = True,
    ) -> None:
        self.calls = calls
        self.metric = calls[0].metric
        self._inputs = [Inputs(self.metric.name, call.inputs) for call in calls]
        sides = list(zip((call.formula for call in calls), self._inputs, strict=True))
        self.complete = all_of(complete_rows(formula, inputs) for formula, inputs in sides)
        if all(x.is_literal or x.is_of_group for call in calls for x in call.inputs.values()):
            self.complete &= pl.repeat(True, pl.len())
        weight = self._inputs[0].bounded("weights") if "weights" in calls[0].inputs else None
        conditions = (f.condition(inputs) for f, inputs in sides if isinstance(f, Selective))
        kept = [condition for condition in conditions if condition is not None]
        kept += [] if weight is None else [weight != 0]
        self.rows = Rows(scope, all_of([self.complete, *kept]), weight, has_copies=has_copies)
        if for_interval:  # A variance takes a product for each pair of sums.
            most = _MOST_WITH_VARIANCE // len(calls)
            self.rows = replace(self.rows, most_streamed_classes=most, is_paired=len(calls) > 1)
        # Before the rules, which `values` adds.
        self.stats = [formula(inputs, self.rows) for formula, inputs in sides]

    @property
    def missing(self) -> pl.Expr:
        """The number of rows with a null in some input."""
        return self.rows.how_many(~self.complete)

    @functools.cached_property
    def values(self) -> list[pl.Expr]:
        """The result of each call. NaN beats undefined."""
        return self.rows.scope.bind_all(map(self._checked, self.stats))

    @functools.cached_property
    def failure(self) -> pl.Expr | None:
        """The message of a group with bad data, or null. None if the metric refuses nothing."""
        messages = [pl.when(x.condition).then(x.sentence) for x in self._refusals_in_order]
        return pl.coalesce(messages) if messages else None

    @functools.cached_property
    def _refusals_in_order(self) -> list[Refusal]:
        refusals = []
        if self.rows.weight is not None:
            message = self._inputs[0].message("weights", _BAD_WEIGHT)
            refusals.append(Refusal(self.rows.total.expr.is_nan(), message))
        codes = enumerate(self._bad_rows, Effect.REFUSED)
        refusals += [Refusal(self.worst == code, message) for code, message in codes]
        for rule in (rule for inputs in self._inputs for rule in inputs.rules):
            if rule.quote is not None:
                found = self.rows.min(rule.quote.alias("refused_text"))
                is_bad = found.str.contains(rule.pattern) if rule.pattern else found.is_not_null()
                refusals.append(Refusal(is_bad, rule.message, _quoted(found)))
        refusals += [refusal for stat in self.stats for refusal in stat.refusals]
        if self._can_overflow:
            too_large = any_of(~stat.expr.is_finite() for stat in self.stats)
            refusals.append(Refusal(too_large & (self.worst == 0), overflow(self.metric.name)))
        return refusals

    def of_side(self, side: int) -> "Estimate":
        """One of the calls alone, on the rows that all of them count."""
        alone = copy.copy(self)
        alone.calls, alone.stats = [self.calls[side]], [self.stats[side]]
        alone.values = [self.values[side]]
        return alone

    def close(self, result: pl.Expr, *more: Refusal) -> pl.Expr:
        """The aggregate that gives `result`, or fails on bad data."""
        return self.rows.scope.close(self.guarded(result, *more))

    def guarded(self, result: pl.Expr, *more: Refusal) -> pl.Expr:
        """`result`, or a failure with the first refusal that holds."""
        checks, is_sound = [], pl.lit(True)
        for each in (*self._refusals_in_order, *more):
            checks.append(_asserted(is_sound & each.condition, each))
            is_sound &= ~each.condition.fill_null(False)
        return pl.when(all_of(checks)).then(result) if checks else result

    def _checked(self, stat: Stat) -> pl.Expr:
        value = self.rows.as_count(stat.expr) if self.metric.shape == "count" else stat.expr
        if self.metric.shape == "number":
            value = self._in_range(stat)
        if Effect.UNDEFINED in self._conditions:
            value = pl.when(self.worst != Effect.UNDEFINED.value).then(value)
        if Effect.NAN in self._conditions:
            is_nan = self.worst == Effect.NAN.value
            value = pl.when(is_nan).then(self.metric.if_nan).otherwise(value)
        if self._saw_nan is not None:
            value = pl.when(self._saw_nan).then(self.metric.if_nan).otherwise(value)
        return value

    def _in_range(self, stat: Stat) -> pl.Expr:
        """On the range's limit, if rounding took it just past. A wrong range changes nothing."""
        (low, high), magnitude = self.metric.bounds, stat.evidence.magnitude
        size = max(abs(low or 0), abs(high or 0))
        if (low is None and high is None) or (not size and magnitude is None):
            return stat.expr  # A mean of losses cannot round to below 0.
        slack = _ROUNDING * (size if magnitude is None else size + magnitude)
        value = self.rows.scope.bind(stat.expr)
        inside = value.clip(low, high)
        return pl.when((value - inside).abs() <= slack).then(inside).otherwise(value)

    @functools.cached_property
    def _saw_nan(self) -> pl.Expr | None:
        flags = [stat.saw_nan for stat in self.stats if stat.saw_nan is not None]
        return any_of(flags) if len(flags) == len(self.stats) else None

    @property
    def _can_overflow(self) -> bool:
        """A mean loss aside, which overflows to inf, as a second pass would slow it by a third."""
        if self.metric.shape not in ("number", "count") or self._saw_nan is not None:
            return False
        return Effect.INFINITE in self._conditions or self.rows.weight is not None

    @functools.cached_property
    def _bad_rows(self) -> dict[str, list[pl.Expr]]:
        """The conditions of each refusal. The last is reported first."""
        by_message: dict[str, list[pl.Expr]] = {}
        for rule in (rule for inputs in self._inputs for rule in inputs.rules):
            if rule.effect == Effect.REFUSED and rule.quote is None:
                by_message.setdefault(rule.message, []).append(rule.condition)
        return dict(reversed(by_message.items()))

    @functools.cached_property
    def _conditions(self) -> dict[int, list[pl.Expr]]:
        """The rules by their codes: an Effect, or from REFUSED up, one for each message."""
        by_code = dict(enumerate(self._bad_rows.values(), Effect.REFUSED))
        for rule in (rule for inputs in self._inputs for rule in inputs.rules):
            if rule.effect != Effect.REFUSED:
                by_code.setdefault(rule.effect.value, []).append(rule.condition)
        if self._saw_nan is not None:
            return {k: v for k, v in by_code.items() if k not in (Effect.INFINITE, Effect.NAN)}
        return by_code

    @functools.cached_property
    def worst(self) -> pl.Expr:
        """The highest code that a counted row meets, or 0. One reduction serves all the rules."""
        met = {
            code: self.rows.counted & any_of({each.meta: each for each in conditions}.values())
            for code, conditions in sorted(self._conditions.items())
        }
        if not met:
            return pl.lit(0)
        if len(met) == 1:
            [(code, condition)] = met.items()
            return self.rows.scope.bind(
                (self.rows.how_many(condition.alias(f"flaw={code}")) > 0) * code
            )
        worst = pl.lit(None, pl.UInt8)
        for code, condition in met.items():
            worst = pl.when(condition).then(pl.lit(code, pl.UInt8)).otherwise(worst)
        return self.rows.scope.bind(self.rows.scope.reduce(worst.alias("flaw").max()).fill_null(0))


def complete_rows(formula: Formula, inputs: Inputs) -> pl.Expr:
    return formula.complete(inputs) if isinstance(formula, Selective) else inputs.complete


def _quoted(text: pl.Expr) -> pl.Expr:
    """Short, and on one line."""
    shown = text.str.head(_MOST_QUOTED).str.replace_many(["\n", "\r", "\t"], [r"\n", r"\r", r"\t"])
    return "'" + shown + "'"


def _asserted(is_bad: pl.Expr, refusal: Refusal) -> pl.Expr:
    """Polars has no assert, but a failed cast quotes its column's name, whatever the settings."""
    message, value = refusal.message, pl.lit("") if refusal.quote is None else refusal.quote
    named = pl.struct(pl.when(is_bad).then(value).alias(message)).struct.field(message)
    return named.cast(pl.Float64).is_null()


def overflow(metric: str) -> str:
    return f"{metric}: the inputs are so large that the result overflows Float64. Rescale them."
