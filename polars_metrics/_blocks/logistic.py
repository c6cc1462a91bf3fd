"""A logistic fit of an outcome on the logit of its probability, by Newton's method.

A query cannot loop, so the rounds are written out. A group that has converged gives the later
rounds empty lists, and one that never does is null.
"""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope, record, through
from polars_metrics._core.stat import ONE, ZERO, Stat

# Four runs of four rounds. Polars plans that in half the time of one run of sixteen.
_RUNS = _ROUNDS_IN_RUN = 4
# The error that is left after a step is about its square.
_LAST_STEP = 1e-6
_EACH = pl.element()


def _round(lists: Collection[str], *, fits_slope: bool) -> list[pl.Expr]:
    """Find the next step, or go half way back if the last went too far.

    The state is a Struct. It has the rows' Lists, the fit (a, b), the step (da, db) that led
    there, and the `promise` of that step: how fast the likelihood rose at its start.
    """
    f = pl.field
    x, a, b, da, db = map(f, ("x", "a", "b", "da", "db"))
    # The likelihood's gradient and curvature in a and b.
    g, gx, h, hx, hxx = map(f, ("g", "gx", "h", "hx", "hxx"))
    residual, curvature, reach = f("residual"), f("curvature"), f("reach")
    terms = {"curvature": _variance(residual)}
    if "weight" in lists:
        terms = {"residual": residual * f("weight"), "curvature": terms["curvature"] * f("weight")}
    sums, steps, rise = {"g": residual, "h": curvature}, {"step_a": g / h, "step_b": ZERO}, g * da
    if fits_slope:
        sums |= {"gx": residual * x, "hx": curvature * x, "hxx": curvature * x * x}
        steps = {"step_a": g * hxx - gx * hx, "step_b": gx * h - g * hx}
        steps = {name: top / (h * hxx - hx * hx) for name, top in steps.items()}
        rise += gx * db
    if_good = pl.when(f("is_good"))
    stages = [
        {"residual": _residual(x * b if fits_slope else x, a, f("sign"))},
        terms,
        {name: each.list.sum() for name, each in sums.items()},
        steps,
        {"reach": f("step_a").abs() + f("step_b").abs()},
        {
            # A step went too far if the likelihood now falls about as fast as it first rose.
            "is_good": (rise >= -0.9 * f("promise")) & reach.is_finite(),
            # A step from where the curve is flat is far too long.
            "share": ((3 + a.abs() + b.abs()) / reach).clip(upper_bound=1.0),
        },
        {
            "da": if_good.then(f("step_a") * f("share")).otherwise(da / 2),
            "db": if_good.then(f("step_b") * f("share")).otherwise(db / 2),
            # A fit that is done has no rows left, and stays where it is.
            "way": if_good.then(1.0).otherwise(x.list.len().sign() * -1.0),
            "size": x.list.len() * ~(f("is_good") & (reach <= _LAST_STEP)),
        },
        {
            "a": a + da * f("way"),
            "b": b + db * f("way"),
            "promise": if_good.then(rise).otherwise(f("promise") / 2),
            **{name: f(name).list.head(f("size")) for name in lists},
        },
    ]
    # It plans fastest with two stages to a `list.eval`, and with few fields.
    of_rows, of_sums, judged, moved = (
        _EACH.struct.with_fields(**first).struct.with_fields(**second)
        for first, second in zip(stages[::2], stages[1::2], strict=True)
    )
    spent = {"residual", "curvature", *sums} - {"g", "gx"}
    scratch = {name for stage in stages[:-1] for name in stage} - {"da", "db", *spent}
    return [of_rows, of_sums.struct.drop(sorted(spent)), judged, moved.struct.drop(sorted(scratch))]


@dataclass(frozen=True, eq=False)
class _Design:
    """Lists with an entry for each counted row. The log odds of the outcome are a + b x."""

    scope: Scope
    # 1 for a positive, -1 for a negative, and 0 for a row that is left out.
    sign: pl.Expr
    x: pl.Expr
    weight: pl.Expr
    is_weighted: bool
    fits_slope: bool

    def solve(self, start: dict[str, pl.Expr], has_answer: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """The coefficients, from the numbers of a first state."""
        bind, size = self.scope.bind, self.x.list.len() * has_answer.fill_null(False)
        names = ("x", "sign", "weight") if self.is_weighted else ("x", "sign")
        lists = {name: getattr(self, name).list.head(size) for name in names}
        row_weight = through(_EACH, _round(lists, fits_slope=self.fits_slope))
        run = through(_EACH, [row_weight] * _ROUNDS_IN_RUN)
        last = bind(through(bind(record(**lists, **start)), [run] * _RUNS)).struct.field
        is_done = pl.when(has_answer & (last("x").list.len() == 0))
        return is_done.then(last("a")), is_done.then(last("b"))

    def influence(self, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        """How far each row moves the last coefficient, if the weights add up to 1."""
        bind = self.scope.bind
        residual = bind(_residual(self.x * b if self.fits_slope else self.x, a, self.sign))
        curvature = bind(_variance(residual) * self.weight)
        if not self.fits_slope:
            return residual / curvature.list.sum()
        gap = bind(self.x - (curvature * self.x).list.sum() / curvature.list.sum())
        return residual * gap / (curvature * gap * gap).list.sum()


def _residual(term: pl.Expr, intercept: pl.Expr, sign: pl.Expr) -> pl.Expr:
    """The outcome less its fitted probability, with all its digits however small it is."""
    return sign / ((term + intercept) * sign).list.eval(1 + _EACH.exp())


def _variance(residual: pl.Expr) -> pl.Expr:
    return residual.list.eval(_EACH.abs() - _EACH * _EACH)


def _discriminant(positives: pl.Expr, negatives: pl.Expr, cov: pl.Expr) -> dict[str, pl.Expr]:
    """A first step from the flat fit, to the fit that is right if x is normal in each class.

    It takes the shares of the classes, and the outcome's covariance with a standardised x.
    """
    variance = positives * negatives
    b = (cov / (variance - cov * cov).abs()).clip(-3, 3)
    da = b * cov * (positives - negatives) / (2 * variance)
    return {"a": (positives / negatives).log() + da, "b": b, "da": da, "db": b, "promise": cov * b}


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
    weight, unit = bind(weight / total), ONE
    if fits_slope:
        # Where a threshold parts the classes, a steeper curve always fits better.
        lows, highs = ([end(pl.when(s).then(p)) for s in sides] for end in (rows.min, rows.max))
        has_answer &= (lows[0] < highs[1]) & (lows[1] < highs[0])
        centred = bind(x - (x * weight).list.sum())
        unit = bind((centred * centred * weight).list.sum().sqrt())
        x = bind(centred / unit)
        cov = bind((centred * sign * weight).list.sum() / 2) / unit
        start = _discriminant(bind(positives / total), bind(negatives / total), cov)
    else:
        expected, rest = (rows.sum(pl.when(is_open).then(q)).expr for q in (p, 1 - p))
        start = dict.fromkeys(("b", "da", "db", "promise"), ZERO)
        start["a"] = (positives / negatives).log() - (expected / rest).log()

    design = _Design(rows.scope, sign, x, weight, rows.weight is not None, fits_slope)
    a, b = design.solve(start, bind(has_answer))
    rarer = pl.min_horizontal(positives, negatives)
    fitted = Stat(b / unit if fits_slope else a, support=lambda: rarer).with_evidence(
        influence=lambda _: [(rows.counted, design.influence(a, b) / unit / total)]
    )
    if not fits_slope:
        return fitted
    # A few rows of the rarer class often lack the outlier that would flatten the fit. The
    # constant was chosen in a simulation.
    fitted = fitted.with_evidence(step=lambda row_weight: 0.5 * row_weight / rarer / unit)
    return fitted.null_if(rows.any(~is_open) & (b <= _LAST_STEP))
