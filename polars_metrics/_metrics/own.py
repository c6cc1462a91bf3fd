"""Metrics that users write."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias, cast

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.evidence import Terms
from polars_metrics._core.inputs import Inputs, all_of, any_of, is_number
from polars_metrics._core.metric import Better, Bounds, Formula, Metric, Way
from polars_metrics._core.parameters import documented
from polars_metrics._core.registry import as_function
from polars_metrics._core.roles import Prediction, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item
from polars_metrics._core.stat import Stat
from polars_metrics._core.traits import traits_of
from polars_metrics._core.vectors import with_inner

TermsFunction: TypeAlias = Callable[..., pl.Expr | Mapping[str, pl.Expr]]
Key: TypeAlias = str | None

_SIDES = ("y_true", "y_pred")
# A term that is not finite for inputs above this has overflowed, which is an error.
_HUGE = 1e100
_LONG = (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128)


@documented
def define(
    name: str,
    terms: TermsFunction,
    combine: Callable[..., Any] | None = None,
    *,
    better: Better | None = None,
    bounds: Bounds = (None, None),
) -> Callable[..., pl.Expr]:
    """Make a metric of your own from the means of row-wise terms.

    The result is a function like `pm.mae`. It takes weights and selectors, follows the rules on
    nulls and NaN, streams, and has an interval without resampling. Pass it to a table as it is:
    nothing is registered.

    Parameters
    ----------
    name
        The name of the output column, and of the metric in a table.
    terms
        A function of the expressions `(y_true, y_pred)`, in which numbers are Float64, also
        inside a Struct or List. It gives one element-wise expression, whose mean is the metric, or
        a mapping of them. A mean skips a null term. It must read no other column: to give it more
        inputs, pass them as the fields of a Struct. A function of one expression makes a metric
        with no truth, like `mean_score`.
    combine
        If `terms` gives a mapping, this function gets each term's mean as a keyword argument, and
        gives the metric. It may use arithmetic, `abs`, `.sqrt()`, `.log()` and `.exp()`. Dividing
        by zero gives null.
    better
        "lower", "higher", "zero" or the best value. Tables that give a verdict need it.
    bounds
        The lowest and the highest value that the metric can take, or None for no limit.

    Examples
    --------
    >>> waste = pm.define("waste", lambda y, p: (p - y).clip(0), better="lower", bounds=(0, None))
    >>> df = pl.DataFrame({"sold": [1, 2, 4], "stocked": [4, 2, 2]})
    >>> df.select(waste("sold", "stocked")).item()
    1.0
    """
    if not isinstance(name, str) or not name:
        raise options.invalid("define", "name", name, "text")
    if not callable(terms):
        raise options.invalid("define", "terms", terms, "a function of (y_true, y_pred)")
    if combine is not None and not callable(combine):
        raise options.invalid("define", "combine", combine, "a function of the terms' means")
    better = options.better("define", better)
    limits = _checked_bounds(bounds)
    sides = _SIDES[1:] if _takes_one(terms) else _SIDES

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        means = {}
        sizes = (inputs.bounded(side).abs() for side in sides if inputs.dtype(side).is_float())
        is_ordinary = pl.all_horizontal(True, *(size < _HUGE for size in sizes))
        found, losses, are_conditions = _terms(name, terms, inputs, sides)
        names = {key: "term" if key is None else f"term {key!r}" for key in found}
        for key, term in found.items():
            # Such a term, as from dividing by 0, has no mean.
            inputs.undefined_where(is_ordinary & ~term.is_finite())
            means[key] = _mean(rows, term, names[key])
        result = _combined(name, means, combine).with_losses(*(means[key] for key in losses))
        values = list(found.values())

        def are_counts() -> pl.Expr:
            if are_conditions:
                return pl.lit(True)
            are_binary = ~rows.any(any_of(map(_is_not_binary, values)).alias("has_other_term"))
            if len(values) == 1:
                return are_binary
            if all(is_number(inputs.dtype(side)) for side in sides):  # As in `y_true + y_pred`.
                is_other = any_of(_is_not_binary(inputs.bounded(x)) for x in sides)
                are_binary |= ~rows.any(is_other.alias("has_other_input"))
            return are_binary & rows.any(any_of(term != 0 for term in values).alias("is_nonzero"))

        # A mean loss that has been 0 or 1 so far may be anything in the next row.
        may_count = are_conditions or len(values) > 1 or limits == (0, 1)
        step = functools.partial(_step_within, limits, result)
        return result.with_evidence(
            step=None,
            terms=Terms([*names.values()], values, are_counts if may_count else None, step),
        )

    def own(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
        """A metric made with `pm.define`."""
        return formula

    def of_one(y_pred: Prediction, *, weights: Input | None = None) -> Formula:
        """A metric made with `pm.define`."""
        return formula

    made: Callable[..., Formula] = own if sides == _SIDES else of_one
    made.__name__ = made.__qualname__ = name
    way, best_at = (None, better) if isinstance(better, float) else (cast(Way | None, better), None)
    declared = Metric(name, made, "own", way, limits, streams=True, best_at=best_at)
    return as_function(replace(declared, has_users_terms=True))


def from_function(function: Callable[..., pl.Expr], given: Mapping[str, Any]) -> Metric:
    """Any function of expressions as a metric. It sees only the counted rows."""
    # An option that is an expression is an input too, so that it lines up with those rows.
    more = {key: value for key, value in given.items() if isinstance(value, pl.Expr)}
    more.pop("weights", None)
    declared = inspect.signature(function).parameters.values()
    takes_weights = any(p.name == "weights" or p.kind == p.VAR_KEYWORD for p in declared)

    def own(*_: object, **keywords: object) -> Formula:
        rest = {k: v for k, v in keywords.items() if k not in (*_SIDES, *more, "weights")}

        def formula(inputs: Inputs, rows: Rows) -> Stat:
            names = [*_SIDES, *more]
            fields = {f"input{i}": inputs.columns[name].expr for i, name in enumerate(names)}
            truth, prediction, *columns = map(item, fields)
            weight = None if rows.weight is None else item("weight")
            others: dict[str, pl.Expr | None] = dict(zip(more, columns, strict=True))
            others |= {"weights": weight} if takes_weights else {}
            value = function(truth, prediction, **others, **rest)
            result = rows.scope.hold(rows.gather(**fields)).list.agg(value.cast(pl.Float64))
            return Stat(rows.scope.bind(result))

        return formula

    def parameter(name: str, annotation: object = inspect.Parameter.empty) -> inspect.Parameter:
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, kind, default=None, annotation=annotation)

    taken = [p.name for p in declared if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)][2:]
    parameters = {"y_true": parameter("y_true", Truth), "y_pred": parameter("y_pred", Prediction)}
    parameters |= {name: parameter(name) for name in [*taken, *given] if name not in _SIDES}
    parameters |= {name: parameter(name, Input) for name in [*more, *["weights"] * takes_weights]}
    vars(own)["__signature__"] = inspect.Signature(list(parameters.values()))
    name = getattr(function, "__name__", type(function).__name__)
    return Metric(name, own, "own", None, (None, None), streams=False, variance="unknown")


def _mean(rows: Rows, term: pl.Expr, name: str) -> Stat:
    """With the step that it has if the term counts rows, which the formula then carries."""
    count, filled = (
        rows.count(term.is_not_null().alias(f"has {name}")),
        term.fill_null(0.0).alias(name),
    )

    def step(row_weight: pl.Expr) -> pl.Expr:
        return rows.scope.bind(rows.max(filled.abs()).replace(0, 1) * row_weight / count.expr)

    return (rows.sum(filled) / count).with_evidence(step=step)


def _is_not_binary(values: pl.Expr) -> pl.Expr:
    return (values != 0) & (values != 1)


def _step_within(limits: Bounds, result: Stat, row_weight: pl.Expr) -> pl.Expr:
    """Where the formula has no slope, as a root has none at 0, a row may move it anywhere."""
    assert result.evidence.step is not None
    step, (low, high) = result.evidence.step(row_weight), limits
    step = pl.when(step.is_finite() & (step > 0)).then(step)
    if low is None or high is None:
        return step.fill_null(0.0)
    return step.fill_null(high - low).clip(upper_bound=high - low)


def _takes_one(terms: TermsFunction) -> bool:
    try:
        inspect.signature(terms).bind(*_SIDES)
    except TypeError:
        return True
    except ValueError:  # A built-in function may have no signature.
        return False
    return False


def _checked_bounds(bounds: object) -> Bounds:
    if isinstance(bounds, tuple | list) and len(bounds) == 2:
        low = -math.inf if bounds[0] is None else bounds[0]
        high = math.inf if bounds[1] is None else bounds[1]
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            lowest, highest = (float(x) if math.isfinite(x) else None for x in (low, high))
            return lowest, highest
    raise options.invalid("define", "bounds", bounds, "(lowest, highest), with None for no limit")


def _terms(
    name: str, terms: TermsFunction, inputs: Inputs, sides: Sequence[str]
) -> tuple[dict[Key, pl.Expr], list[Key], bool]:
    """The terms as Float64, the keys of the losses, and whether all the terms were Boolean.

    A single term has the key None.
    """
    given = {side: inputs.dtype(side) for side in sides}
    floats = {x: pl.Float64() if is_number(t) else with_inner(t, _float) for x, t in given.items()}
    whole = {x: with_inner(t, _whole) if t.is_nested() else floats[x] for x, t in given.items()}
    booleans = {side: dtype for side, dtype in given.items() if dtype == pl.Boolean}
    # Terms such as `y_true & ~y_pred` need their Booleans, and a place in a List its integer.
    *preferred, last = floats, floats | booleans, whole, whole | booleans
    dtypes = next((each for each in preferred if _fits(name, terms, each)), last)
    tried = _try_out(name, terms, dtypes)

    def read(side: str, dtype: pl.DataType) -> pl.Expr:
        expr = inputs.columns[side].expr
        if dtype == pl.Float64:
            return inputs.number(side)
        return expr if dtype == given[side] else expr.cast(dtype)

    def terms_in(dtypes: Mapping[str, pl.DataType]) -> dict[Key, pl.Expr]:
        found = _by_key(name, terms(*(read(side, dtypes[side]) for side in sides)))
        return {key: term.cast(pl.Float64) for key, term in found.items()}

    found = terms_in(dtypes)
    # Float64 would make two long ids in a List equal, so a row that has one keeps its integers.
    long = [x for x in sides if dtypes[x] != whole[x] and _holds_long_integers(given[x])]
    exact = dtypes | {side: whole[side] for side in long}
    if long and _fits(name, terms, exact):
        is_exact = all_of(
            read(x, dtypes[x]).cast(whole[x], strict=False).eq_missing(read(x, whole[x]))
            for x in long
        )
        of_integers = terms_in(exact)
        found = {k: pl.when(is_exact).then(x).otherwise(of_integers[k]) for k, x in found.items()}
    losses = [key for key, term in tried.items() if "y_pred" in term.meta.root_names()]
    blank = pl.DataFrame(schema=dtypes)
    are_conditions = all(blank.select(term).dtypes == [pl.Boolean] for term in tried.values())
    return found, losses or list(found), are_conditions


def _float(dtype: pl.DataType) -> pl.DataType:
    return pl.Float64() if dtype.is_numeric() else dtype


def _whole(dtype: pl.DataType) -> pl.DataType:
    return dtype if dtype in _LONG else pl.Int64() if dtype.is_integer() else _float(dtype)


def _holds_long_integers(dtype: pl.DataType) -> bool:
    return (
        dtype.is_nested() and with_inner(dtype, lambda x: pl.Null() if x in _LONG else x) != dtype
    )


def _fits(name: str, terms: TermsFunction, dtypes: Mapping[str, pl.DataType]) -> bool:
    try:
        _try_out(name, terms, dtypes)
    except pl.exceptions.PolarsError:
        return False
    return True


def _try_out(
    name: str, terms: TermsFunction, dtypes: Mapping[str, pl.DataType]
) -> dict[Key, pl.Expr]:
    """The terms of a frame of the inputs alone, once they have been checked on it."""
    found = _by_key(name, terms(*map(pl.col, dtypes)))
    for term in found.values():
        if others := set(term.meta.root_names()) - set(dtypes):
            raise ValueError(
                f"{name}: `terms` reads the column {min(others)!r}, which is not an input. "
                "Pass it as a field of the truth or the prediction, with pl.struct."
            )
        if traits_of(term):
            raise ValueError(
                f"{name}: `terms` must be element-wise and native, with no mean, rank, shift or "
                "Python function. Give a mapping of terms, and work on their means in `combine`."
            )
        dtype = pl.DataFrame(schema=dtypes).select(term).dtypes[0]
        if not is_number(dtype):
            raise TypeError(f"{name}: `terms` must give numbers or Booleans, not {dtype}.")
    return found


def _by_key(name: str, found: object) -> dict[Key, pl.Expr]:
    terms: dict[Key, Any] = dict(found) if isinstance(found, Mapping) else {None: found}
    if not terms or not all(isinstance(term, pl.Expr) for term in terms.values()):
        raise TypeError(f"{name}: `terms` must give an expression, or a mapping of expressions.")
    return terms


def _combined(name: str, means: Mapping[Key, Stat], combine: Callable[..., Any] | None) -> Stat:
    named = {key: mean for key, mean in means.items() if key is not None}
    if combine is None:
        if len(means) > 1:
            raise ValueError(f"{name}: `terms` gives several terms, so `combine` is needed.")
        return next(iter(means.values()))
    try:
        result = combine(**named) if named else combine(means[None])
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"{name}: `combine` gets the means of {list(named) or 'the term'}, and may use "
            f"arithmetic, abs, .sqrt(), .log() and .exp() on them: {error}"
        ) from error
    if not isinstance(result, Stat):
        raise TypeError(f"{name}: `combine` must give a value made from the means.")
    # Finite means outside the domain of a root or a logarithm leave the metric undefined.
    are_finite = pl.all_horizontal(mean.expr.is_finite() for mean in means.values())
    result = replace(result.null_if(are_finite & ~result.expr.is_finite()), square=None)
    if result.gradient is None:
        return result
    parts = pl.sum_horizontal(0.0, *((x.value * x.sum).abs() for x in result.gradient()))
    return result.with_evidence(magnitude=parts.fill_nan(0.0).replace(math.inf, 0.0))
