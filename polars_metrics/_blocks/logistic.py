"""A logistic fit of an outcome on the logit of its probability, by Newton's method.

A query cannot loop, so the rounds are written out. A group that has converged gives the later
rounds empty lists, and one that never does is null.
"""

import math
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope, record
from polars_metrics._core.stat import ONE, ZERO, Stat

_ROUNDS = 16
# The error that is left after a step is about its square.
_LAST_STEP = 1e-6
_EACH = pl.element()


@dataclass(frozen=True, eq=False)
class _Design:
    """Lists with an entry for each counted row. The log odds of the outcome are a + b x."""

    scope: Scope
    # 1 for a positive, and -1 for a negative.
    sign: pl.Expr
    x: pl.Expr
    weight: pl.Expr
    fits_slope: bool

    def odds(self, a: pl.Expr, b: pl.Expr, size: pl.Expr | None = None) -> pl.Expr:
        """The fitted odds of each row's own outcome."""
        x, sign = (v if size is None else v.list.head(size) for v in (self.x, self.sign))
        log_odds = (x * b if self.fits_slope else x) + a
        return self.scope.bind((log_odds * sign).list.eval(_EACH.exp()))

    def solve(self, a: pl.Expr, b: pl.Expr, has_answer: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The coefficients, from a first guess."""
        bind, length = self.scope.bind, self.x.list.len()
        # The best fit so far, its loss, and the step from it that is tried next.
        a, b, loss = bind(a), bind(b), pl.lit(math.inf)
        da, db, size = ZERO, ZERO, bind(length * has_answer.fill_null(False))
        for _ in range(_ROUNDS):
            new_loss, step_a, step_b = self._newton(self.odds(a + da, b + db, size), size)
            reach = step_a.abs() + step_b.abs()
            # A step from where the curve is flat is far too long.
            shrink = bind(((3 + a.abs() + b.abs()) / reach).clip(upper_bound=1.0))
            is_better = bind((size > 0) & (new_loss <= loss * (1 + 1e-9)) & reach.is_finite())
            back = pl.when(size > 0).then(0.25).otherwise(1.0)
            a, b, loss, da, db, size = self.scope.bind_all(
                pl.when(is_better).then(then).otherwise(otherwise)
                for then, otherwise in [
                    (a + da, a),
                    (b + db, b),
                    (new_loss, loss),
                    (step_a * shrink, da * back),
                    (step_b * shrink, db * back),
                    (size * (reach > _LAST_STEP), size),
                ]
            )
        is_done = has_answer & (size == 0)
        return bind(pl.when(is_done).then(a + da)), bind(pl.when(is_done).then(b + db))

    def _newton(self, odds: pl.Expr, size: pl.Expr) -> list[pl.Expr]:
        """The loss at a fit, and Newton's step from it in each coefficient."""
        bind = self.scope.bind
        x, sign, weight = (v.list.head(size) for v in (self.x, self.sign, self.weight))
        loss = bind((odds.list.eval((1 / _EACH).log1p()) * weight).list.sum())
        residual, curvature = bind(_miss(odds) * sign * weight), bind(_variance(odds) * weight)
        pull, total = residual.list.sum(), curvature.list.sum()
        if not self.fits_slope:
            return [loss, bind(pull / total), ZERO]
        sums = bind(
            record(
                pull=pull,
                pull_x=(residual * x).list.sum(),
                total=total,
                total_x=(curvature * x).list.sum(),
                total_xx=(curvature * x * x).list.sum(),
            )
        )
        g, gx, h, hx, hxx = map(
            sums.struct.field, ("pull", "pull_x", "total", "total_x", "total_xx")
        )
        determinant = h * hxx - hx * hx
        return [loss, (g * hxx - gx * hx) / determinant, (gx * h - g * hx) / determinant]

    def influence(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """How far each row moves the last coefficient, if the weights add up to 1."""
        bind, odds = self.scope.bind, self.odds(a, b)
        residual, curvature = _miss(odds) * self.sign, bind(_variance(odds) * self.weight)
        if not self.fits_slope:
            return residual / curvature.list.sum()
        gap = bind(self.x - (curvature * self.x).list.sum() / curvature.list.sum())
        return residual * gap / (curvature * gap * gap).list.sum()


def _miss(odds: pl.Expr) -> pl.Expr:
    return odds.list.eval(1 / (1 + _EACH))


def _variance(odds: pl.Expr) -> pl.Expr:
    return odds.list.eval(1 / (2 + _EACH + 1 / _EACH))


def recalibrated(rows: Rows, positive: pl.Expr, p: pl.Expr, *, fits_slope: bool) -> Stat:
    """The slope of the fit, or else its intercept with the slope held at 1."""
    bind = rows.scope.bind
    # A probability of 0 or 1 that comes true is fitted exactly, by any slope above 0.
    is_open = (p > 0) & (p < 1)
    is_ruled_out = rows.any(~is_open & (positive != (p == 1)))
    sides = is_open & positive, is_open & ~positive
    positives, negatives = (rows.count(side).expr for side in sides)
    has_answer = (positives > 0) & (negatives > 0) & ~is_ruled_out

    inside = pl.when(is_open).then(p).otherwise(0.5)
    x = bind(rows.column(inside).list.eval((_EACH / (1 - _EACH)).log()))
    sign = rows.column(pl.when(is_open).then(positive.cast(pl.Float64) * 2 - 1).otherwise(0.0))
    total = positives + negatives
    weight = rows.column(is_open.cast(pl.Float64) * (ONE if rows.weight is None else rows.weight))
    weight, unit, a = bind(weight / total), ONE, (positives / negatives).log()
    if fits_slope:
        # Where a threshold parts the classes, a steeper curve always fits better.
        lows, highs = ([end(pl.when(s).then(p)) for s in sides] for end in (rows.min, rows.max))
        has_answer &= (lows[0] < highs[1]) & (lows[1] < highs[0])
        centred = bind(x - (x * weight).list.sum())
        unit = bind((centred * centred * weight).list.sum().sqrt())
        x = bind(centred / unit)
    else:
        expected, rest = (rows.sum(pl.when(is_open).then(q)).expr for q in (p, 1 - p))
        a -= (expected / rest).log()

    design = _Design(rows.scope, sign, x, weight, fits_slope)
    a, b = design.solve(a, ZERO, bind(has_answer))
    fitted = Stat(bind(b / unit) if fits_slope else a)
    if fits_slope:
        fitted = fitted.null_if(rows.any(~is_open) & (b <= _LAST_STEP))
    return Stat(fitted.expr, support=lambda: pl.min_horizontal(positives, negatives)).told(
        influence=lambda _: [(rows.counted, design.influence(a, b) / unit / total)]
    )
