"""Has the data moved, in which columns, and in which segments?"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, cast

import polars as pl

from polars_metrics._blocks.orderings.bins import MAX_BINS, checked_edges
from polars_metrics._blocks.pairs.two_samples import OfBins, OfGaps
from polars_metrics._core import options as check
from polars_metrics._core.columns import Column, column
from polars_metrics._core.parameters import documented
from polars_metrics._core.roles import Role
from polars_metrics._engine.arguments import Arguments, Keys, Metrics, as_list, named_choices
from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.frames import converted, lazy, like
from polars_metrics._engine.partitions import Query
from polars_metrics._frames.dask import AnyFrame, is_dask
from polars_metrics._stats.holm import holm
from polars_metrics._tables.drifts import on_dask
from polars_metrics._tables.drifts.before import Reference, asking
from polars_metrics._tables.drifts.distances import Counting, of_bins, of_gaps
from polars_metrics._tables.drifts.pasts import Pasts, pasts_of

Edges: TypeAlias = Sequence[float] | Mapping[str, Sequence[float]]

_OUTPUTS = (
    *("column", "metric", "value", "p_value", "p_adjusted", "drifted"),
    *("n", "n_reference", "reason"),
)
NO_ROWS = "no rows to score"
NO_REFERENCE = "no rows in the reference"
NOT_FINITE = "a NaN or an infinite value"
TOO_FEW = "too few observations"


@documented
def drift(
    frame: AnyFrame,
    reference: pl.DataFrame | pl.LazyFrame | pl.Expr | str,
    columns: Keys,
    metrics: Metrics = "psi",
    *,
    by: Keys | None = None,
    within: Keys | None = None,
    n_bins: int = 10,
    edges: Edges | None = None,
    tolerance: float = 0.1,
    level: float = 0.95,
) -> AnyFrame:
    """Test each column of each segment for drift from its own rows in a reference.

    The table has `*by`, `column`, `metric`, `value`, `p_value`, `p_adjusted`, `drifted`, `n`,
    `n_reference` and `reason`. A column has drifted where `p_adjusted < 1 - level`, after Holm's
    correction over all rows, and its value is `tolerance` or more. Where it could not be tested,
    `drifted` is null and `reason` says why. PSI and Jensen-Shannon stream over `frame`.
    A Dask `frame` gives a lazy Dask DataFrame, and needs `by` for Wasserstein and KS.

    Parameters
    ----------
    reference
        The frame to compare with, such as the training data. Or a Boolean expression that marks
        such rows of `frame`, whose other rows are then tested. It is summarised at the call.
    columns
        The columns to check, as names, selectors or expressions. Both frames must hold them, as
        numbers, text or Booleans. A selector skips the keys in `by`, and what `reference` reads.
        Text may have at most 10,000 categories.
    metrics
        "psi", "jensen_shannon", "wasserstein" or "ks_distance", as a name, a function or a partial.
        For several, pass a list, or a mapping from output names.
    within
        The keys of `by` that find a segment's own rows in the reference. By default they are all
        that a reference frame has, or that a reference expression does not read. A value that the
        reference lacks is passed over, so a store's later month is held to that store, and a new
        store to the whole reference. `[]` holds every segment to the whole.
    n_bins
        The number of bins for numbers in PSI and Jensen-Shannon, at most 10,000.
    edges
        Your own cuts between the bins of numbers, in place of `n_bins`: a list of up to 99 rising
        numbers, or a mapping from columns to such lists. A value on a cut is in the lower bin.
    tolerance
        The least value that counts as drift, since a large sample makes even a slight change
        significant. For Wasserstein, it is in the reference's standard deviations.

    Examples
    --------
    >>> launch = pl.DataFrame({"age": range(100), "os": ["ios", "web"] * 50})
    >>> today = launch.with_columns(pl.col("age") + 50)
    >>> pm.drift(today, launch, ["age", "os"]).select("column", "drifted").rows()
    [('age', True), ('os', False)]
    """
    caller = "drift"
    n_bins = check.whole(caller, "n_bins", n_bins, 2, MAX_BINS)
    tolerance = check.real(caller, "tolerance", tolerance, 0, ends="[)")
    level = check.real(caller, "level", level, 0, 1)
    formulas = {name: _formula(x, n_bins) for name, x in named_choices(caller, metrics).items()}
    exact = [name for name, x in formulas.items() if isinstance(x, OfGaps)]
    frame, rows, keys, pasts, references = sides(
        caller, frame, reference, columns, by, within, edges, _OUTPUTS, exact
    )
    chosen = [x.name for x in references]
    countings, others = _steps(keys, pasts, references, formulas)
    decide = partial(_decide, chosen, list(formulas), tolerance, level, list(keys))
    if is_dask(frame):
        return cast(AnyFrame, on_dask.measure(rows, keys, countings, others).each(decide).frame)
    measured = [x.measure(x.merge(x.count(rows))) for x in countings] + [x(rows) for x in others]
    return like(frame, decide(pl.concat(measured)))


def sides(
    caller: str,
    frame: Any,
    reference: Any,
    columns: Keys,
    by: Keys | None,
    within: Keys | None,
    edges: Edges | None,
    outputs: Sequence[str],
    exact: Sequence[str] = (),
) -> tuple[Any, Any, dict[str, Column], Pasts, list[Reference]]:
    """The frame, its rows to test, its keys, their pasts, and each column of the reference."""
    columns, by = (cast(Keys, as_list(x)) for x in (columns, by))
    is_marked = isinstance(reference, pl.Expr | str)
    frame, schema = converted(caller, frame, columns, by, reference if is_marked else None)
    ours = Arguments(caller, schema)
    keys, flag = ours.keys(by, outputs), _flag(caller, ours, reference) if is_marked else None
    marks = [] if flag is None else flag.expr.meta.root_names()
    chosen = ours.columns("columns", columns, unless=[*keys, *marks])
    cuts = _edges_of(caller, edges, list(chosen))
    if is_dask(frame):
        parts = on_dask.split(caller, frame, schema, keys, chosen, exact, flag)
    else:
        new = lazy(caller, frame)
    if flag is None:
        reference, held = converted(caller, reference, chosen, keys, argument="reference")
        old, theirs = lazy(caller, reference, "reference"), Arguments(caller, held, "`reference`")
    elif is_dask(frame):
        (parts, old), theirs = on_dask.divided(parts, flag.expr), ours
    else:
        new, old, theirs = new.filter(~flag.expr), new.filter(flag.expr), ours

    def in_reference(argument: str, name: str, given: Column) -> Column:
        if not theirs.has(given.expr):
            names = theirs.schema.names()[:30]
            raise ValueError(f"{caller}: `reference` lacks the column {name!r}. It has {names}.")
        return theirs.one(argument, given.expr)

    own = {name: in_reference("columns", name, x) for name, x in chosen.items()}
    shared = _shared_keys(caller, keys, within, ours, theirs, marks)
    matched = {
        f"key{i}": (name, in_reference("within", name, key), key)
        for i, (name, key) in enumerate(keys.items())
        if name in shared
    }
    if matched:  # Its rows are then read once, so that each column meets them in one order.
        used = [*own.values(), *(key for _, key, _ in matched.values())]
        names = dict.fromkeys(name for x in used for name in x.expr.meta.root_names())
        old = old.select(map(column, names)).collect().lazy()
    pasts, of_rows = pasts_of(old, matched)
    ask = on_dask.asking(parts) if is_dask(frame) else asking(new)
    references = [
        Reference(caller, name, old, own[name], ask, given, of_rows, pasts.count, cuts[name])
        for name, given in chosen.items()
    ]
    if isinstance(edges, Mapping):
        for x in references:
            if x.is_categorical and x.name in edges:
                raise TypeError(f"{caller}: `edges` cut numbers, unlike {x.name!r}. Leave it out.")
    return frame, parts if is_dask(frame) else new, keys, pasts, references


def _edges_of(
    caller: str, edges: Edges | None, columns: list[str]
) -> dict[str, tuple[float, ...] | None]:
    given = edges if isinstance(edges, Mapping) else dict.fromkeys(columns, edges)
    if unknown := [name for name in given if name not in columns]:
        raise ValueError(
            f"{caller}: `edges` names {unknown[0]!r}, which is not in `columns`. Add it there."
        )
    return {name: checked_edges(caller, given.get(name)) for name in columns}


def _flag(caller: str, arguments: Arguments, reference: object) -> Column:
    flag = arguments.one("reference", reference)
    if flag.dtype != pl.Boolean:
        raise TypeError(
            f"{caller}: `reference` must be a frame or a Boolean expression, not {flag.dtype}. "
            "Give a condition, such as pl.col('month') <= 6."
        )
    return flag


def _shared_keys(
    caller: str,
    keys: Mapping[str, Column],
    within: Keys | None,
    ours: Arguments,
    theirs: Arguments,
    marks: Sequence[str],
) -> list[str]:
    """The keys that find a segment's own rows. `marks` are the columns that `reference` reads."""
    if within is None:
        return [
            name
            for name, key in keys.items()
            if theirs.has(key.expr) and set(marks).isdisjoint(key.expr.meta.root_names())
        ]
    names = [
        name
        for x in as_list(within)
        for name in ([x] if isinstance(x, str) else ours.keys(x, argument="within"))
    ]
    if others := [name for name in names if name not in keys]:
        raise ValueError(
            f"{caller}: `within` names {others[0]!r}, which is none of the keys {list(keys)}. Add "
            "it to `by`."
        )
    return names


def _formula(choice: MetricChoice, n_bins: int) -> OfBins | OfGaps:
    metric = choice.metric
    if Role.VALUES not in metric.roles.values() or metric.roles.keys() & choice.options.keys():
        raise ValueError(
            f"drift: `{metric.name}` is no distance between two frames. Use 'psi', "
            "'jensen_shannon', 'wasserstein' or 'ks_distance', with no inputs or weights."
        )
    formula = metric.define(
        0, 0, **{**choice.with_defaults({"n_bins": n_bins}).defaults, **choice.options}
    )
    assert isinstance(formula, OfBins | OfGaps)
    return formula


def _steps(
    keys: Mapping[str, Column],
    pasts: Pasts,
    columns: Sequence[Reference],
    formulas: Mapping[str, OfBins | OfGaps],
) -> tuple[list[Counting], list[Query]]:
    """For the metrics of counts, and for those of rows. The keys become key0, key1 and so on."""
    stored = {f"key{i}": key.expr for i, key in enumerate(keys.values())}
    names, by_bins, exact = list(formulas), dict[object, dict[int, OfBins]](), {}
    for place, formula in enumerate(formulas.values()):
        if isinstance(formula, OfBins):
            by_bins.setdefault((formula.n_bins, formula.edges), {})[place] = formula
        else:
            exact[place] = formula
    countings = [of_bins("drift", stored, pasts, columns, binned) for binned in by_bins.values()]
    return countings, [
        of_gaps("drift", stored, pasts, columns, exact, names[min(exact)])
    ] if exact else []


def _decide(
    columns: list[str],
    metrics: list[str],
    tolerance: float,
    level: float,
    keys: Sequence[str],
    measured: pl.LazyFrame,
) -> pl.LazyFrame:
    stored = {f"key{i}": name for i, name in enumerate(keys)}
    has_both = (pl.col("n") > 0) & (pl.col("n_reference") > 0)
    value, reason = pl.col("value"), pl.col("reason")
    is_large = value >= tolerance * pl.col("unit")
    why_untested = (
        pl.when(pl.col("n") == 0)
        .then(pl.lit(NO_ROWS))
        .when(pl.col("n_reference") == 0)
        .then(pl.lit(NO_REFERENCE))
        .when(~(value + pl.col("p_value")).is_finite().fill_null(False))
        .then(pl.lit(NOT_FINITE))
        # A value within the tolerance is no drift, whatever a test could have said.
        .when(is_large & (value > 0) & (pl.col("least_p") >= 1 - level))
        .then(pl.lit(TOO_FEW))
    )
    is_drift = pl.when(reason.is_null()).then((pl.col("p_adjusted") < 1 - level) & is_large)
    return (
        measured.sort(*stored, "column", "metric", nulls_last=True)
        .with_columns(reason=why_untested)
        .with_columns(
            value=pl.when(has_both).then(value),
            p_value=pl.when(reason.is_null()).then("p_value"),
            column=pl.lit(columns).list.get(pl.col("column")),
            metric=pl.lit(metrics).list.get(pl.col("metric")),
        )
        .with_columns(p_adjusted=holm(pl.col("p_value")))
        .with_columns(drifted=is_drift)
        .select(*(pl.col(key).alias(name) for key, name in stored.items()), *_OUTPUTS)
    )
