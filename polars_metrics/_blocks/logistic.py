"""A logistic fit of an outcome on the logit of its probability, by Newton's method.

A query cannot loop, so the rounds are written out. A group that has converged gives the later
rounds empty lists, and one that never does is null.
"""

import math
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope, item, record
from polars_metrics._core.stat import ONE, ZERO, Stat

_ROUNDS = 16
# The error that is left after a step is about its square.
_LAST_STEP = 1e-6
_EACH = pl.element()
_LISTS = ("x", "sign", "weight")


def _round(state: pl.Expr, *, fits_slope: bool) -> pl.Expr:
    """Try a step. Take it and find the next if the loss does not rise, and else shorten it.

    The state is a Struct. It has the best fit so far (a, b) with its loss, the step (da, db), and
    the rows' Lists, of which `size` entries are still to be fitted.
    """
    f = pl.field
    a, b, x, sign, weight = f("a") + f("da"), f("b") + f("db"), f("x"), f("sign"), f("weight")
    sums = {
        "new_loss": f("odds").list.eval((1 / _EACH).log1p()) * weight,
        "g": f("residual"),
        "h": f("curvature"),
    }
    step = {"step_a": f("g") / f("h"), "step_b": ZERO}
    if fits_slope:
        sums |= {"gx": f("residual") * x, "hx": f("curvature") * x, "hxx": f("curvature") * x * x}
        determinant = f("h") * f("hxx") - f("hx") * f("hx")
        step = {
            "step_a": (f("g") * f("hxx") - f("gx") * f("hx")) / determinant,
            "step_b": (f("gx") * f("h") - f("g") * f("hx")) / determinant,
        }
    reach = f("step_a").abs() + f("step_b").abs()
    outcomes = {
        "a": (a, f("a")),
        "b": (b, f("b")),
        "loss": (f("new_loss"), f("loss")),
        "da": (f("step_a") * f("share"), f("da") * f("back")),
        "db": (f("step_b") * f("share"), f("db") * f("back")),
        "size": (f("size") * f("goes_on"), f("size")),
    }
    stages = [
        {name: f(name).list.head(f("size")) for name in _LISTS},
        {"odds": _odds(x * b if fits_slope else x, a, sign)},
        {"residual": _miss(f("odds")) * sign * weight, "curvature": _variance(f("odds")) * weight},
        {name: terms.list.sum() for name, terms in sums.items()},
        step,
        {
            "is_better": (f("new_loss") <= f("loss") * (1 + 1e-9)) & reach.is_finite(),
            "goes_on": reach > _LAST_STEP,
            # A step from where the curve is flat is far too long.
            "share": ((3 + a.abs() + b.abs()) / reach).clip(upper_bound=1.0),
            "back": pl.when(f("size") > 0).then(0.25).otherwise(1.0),
        },
        {name: pl.when(f("is_better")).then(p).otherwise(q) for name, (p, q) in outcomes.items()},
    ]
    # Each stage has a `list.eval` of its own. Nested as a Scope would, they plan far slower.
    states = pl.list(state)
    for stage in stages:
        states = states.list.eval(_EACH.struct.with_fields(**stage))
    return states.list.eval(pl.struct(map(item, [*_LISTS, *outcomes]))).list.first()


@dataclass(frozen=True, eq=False)
class _Design:
    """Lists with an entry for each counted row. The log odds of the outcome are a + b x."""

    scope: Scope
    # 1 for a positive, and -1 for a negative.
    sign: pl.Expr
    x: pl.Expr
    weight: pl.Expr
    fits_slope: bool

    def solve(self, a: pl.Expr, has_answer: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The coefficients, from a first guess at the intercept."""
        bind, size = self.scope.bind, self.x.list.len() * has_answer.fill_null(False)
        lists = {name: getattr(self, name) for name in _LISTS}
        zero = size * ZERO
        state = record(**lists, size=size, a=a, b=zero, da=zero, db=zero, loss=zero + math.inf)
        for _ in range(_ROUNDS):
            state = bind(_round(state, fits_slope=self.fits_slope))
        last = state.struct.field
        is_done = pl.when(has_answer & (last("size") == 0))
        return bind(is_done.then(last("a") + last("da"))), bind(
            is_done.then(last("b") + last("db"))
        )

    def influence(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """How far each row moves the last coefficient, if the weights add up to 1."""
        bind = self.scope.bind
        odds = bind(_odds(self.x * b if self.fits_slope else self.x, a, self.sign))
        residual, curvature = _miss(odds) * self.sign, bind(_variance(odds) * self.weight)
        if not self.fits_slope:
            return residual / curvature.list.sum()
        gap = bind(self.x - (curvature * self.x).list.sum() / curvature.list.sum())
        return residual * gap / (curvature * gap * gap).list.sum()


def _odds(term: pl.Expr, intercept: pl.Expr, sign: pl.Expr) -> pl.Expr:
    """The fitted odds of each row's own outcome."""
    return ((term + intercept) * sign).list.eval(_EACH.exp())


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
    a, b = design.solve(a, bind(has_answer))
    rarer = pl.min_horizontal(positives, negatives)
    fitted = Stat(bind(b / unit) if fits_slope else a, support=lambda: rarer).told(
        influence=lambda _: [(rows.counted, design.influence(a, b) / unit / total)]
    )
    if not fits_slope:
        return fitted
    # A few rows of the rarer class often lack the outlier that would flatten the fit. The
    # constant was chosen in a simulation.
    fitted = fitted.told(step=lambda one: 0.5 * one / rarer / unit)
    return fitted.null_if(rows.any(~is_open) & (b <= _LAST_STEP))
