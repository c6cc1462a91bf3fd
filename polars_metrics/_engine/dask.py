"""A request of a Dask DataFrame: sums are merged where they can be, and else rows are shuffled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.roles import Role
from polars_metrics._core.traits import Trait, stays_within
from polars_metrics._engine.bind import refuse_bare
from polars_metrics._engine.blame import WholeFrame
from polars_metrics._engine.checks import raise_if
from polars_metrics._engine.observe import rows_of
from polars_metrics._engine.partitions import Parts
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.routes import Route
from polars_metrics._frames.dask import columns_of, write
from polars_metrics._stats.design import Folds


def table(
    request: Request,
    routes: Callable[[Request], Sequence[Route]],
    decide: Callable[[pl.LazyFrame], pl.LazyFrame],
) -> Any:
    """A lazy Dask DataFrame of what `decide` makes of all the summaries."""
    _refuse_what_cannot_be_split(request)
    request = _with_floats(request)
    schema = pl.Schema({name: request.schema[name] for name in request.binding.columns_read})
    rows = Parts(columns_of(request.caller, request.frame, schema), schema)
    request = request.without_frame()
    first, *others = (_summaries(rows, route) for route in routes(request))
    summaries = first.gathered(*others)
    if not WholeFrame(request):
        return summaries.each(decide).frame

    # A worker cannot go back to the partitions, so the evidence is gathered in any case.
    def evidence_of(part: pl.LazyFrame) -> pl.LazyFrame:
        return WholeFrame(request).evidence(rows_of(request, request.binding.bind(part)).frame)

    def checked(found: pl.LazyFrame, evidence: pl.LazyFrame) -> pl.LazyFrame:
        raise_if(WholeFrame(request).problem(found.collect(), evidence))
        return decide(found)

    return summaries.each(checked, rows.each(evidence_of).merged(pl.LazyFrame.unique)).frame


def of_table(table: pl.DataFrame) -> Any:
    import dask.dataframe as dd

    rows = write(table)
    return dd.from_map(lambda _: rows, [0], meta=rows.head(0))


def _summaries(rows: Parts, route: Route) -> Parts:
    request, merging = route.request, route.merging()
    binding, keys = request.binding, request.stored_keys
    has_windows = any(Trait.WINDOW in x.traits for x in binding.of_frame.values())
    if merging is not None and not (binding.of_segment or has_windows):
        sums_of, merge = merging
        parts = rows.each(lambda part: sums_of(binding.bind(part)))
        # The units of all the segments may be too many for one worker, even as sums.
        if request.units is None or request.has_total or not keys:
            return parts.merged(merge).each(route.of_sums)
        by = [Column("by", pl.col(key), parts.schema[key]) for key in keys]
        return parts.shuffled(by).each(route.of_sums, *_models(request, rows))
    if request.has_total or not keys:
        cause = route.why_no_merge() if merging is None else _OF_OTHER_ROWS
        raise ValueError(
            f"{request.caller}: on a Dask DataFrame, `by` is needed and `total` is not possible "
            f"here, since one worker would have to hold every row. {cause}"
        )

    def of_rows(part: pl.LazyFrame, *models: pl.LazyFrame) -> pl.LazyFrame:
        return route.of_rows(binding.bind(part), *models)

    return rows.shuffled([binding.of_frame[key] for key in keys]).each(
        of_rows, *_models(request, rows)
    )


_OF_OTHER_ROWS = "An input depends on other rows, as a mean does. Make it a column first."


def _models(request: Request, rows: Parts) -> list[Parts]:
    """A partition may lack one of long rows' models, which is then missing there and not absent."""
    if not request.is_long:
        return []
    model = request.binding.of_frame[MODEL].expr
    named = rows.each(lambda part: part.select(model.unique().alias(MODEL)))
    return [named.merged(lambda part: part.unique())]


def _with_floats(request: Request) -> Request:
    """Dask may say that a column holds integers, where a step such as `clip` has left fractions.

    So a column that only takes part in arithmetic is read as floats, which changes no result.
    """
    binding, arithmetic = request.binding, dict[str, bool]()
    for call in (call for entry in request.entries for call in entry.calls):
        role = call.metric.roles[call.metric.predictions[0]]
        for name, given in call.inputs.items():
            is_number = name == "weights" or role in (Role.NUMBER, Role.PROBABILITY)
            for stored in given.expr.meta.root_names():
                arithmetic[stored] = arithmetic.get(stored, True) and is_number
    sources = binding.of_frame | binding.of_segment
    plain = {k for k, x in sources.items() if x.expr.meta.is_column() and x.dtype.is_integer()}
    roots = {stored: x.expr.meta.root_names() for stored, x in sources.items()}
    exact = {
        x for k, names in roots.items() if not (k in plain and arithmetic.get(k)) for x in names
    }
    widened = {stored: roots[stored][0] for stored in plain if roots[stored][0] not in exact}

    def read(given: Column) -> Column:
        is_widened = widened.keys() & given.expr.meta.root_names()
        return replace(given, dtype=pl.Float64()) if is_widened else given

    schema = pl.Schema({**request.schema, **dict.fromkeys(widened.values(), pl.Float64())})
    return replace(
        request.with_inputs(lambda call: {k: read(x) for k, x in call.inputs.items()}),
        schema=schema,
    )


def _refuse_what_cannot_be_split(request: Request) -> None:
    caller, binding = request.caller, request.binding
    is_folded = isinstance(request.design.dependence, Folds)
    if is_folded and request.units is not None and request.units.test_share is None:
        raise ValueError(
            f"{caller}: a worker cannot count the `folds` of a Dask DataFrame. Pass test_share= "
            "too, which for k folds is 1 / k."
        )
    keys = {name: binding.of_frame[stored] for name, stored in request.keys.items()}
    check_keys(caller, keys)
    check_inputs(caller, keys, [*binding.of_frame.values(), *binding.of_segment.values()])


def check_keys(caller: str, keys: Mapping[str, Column]) -> None:
    for name, key in keys.items():
        if key.traits or key.dtype.is_nested():
            raise ValueError(
                f"{caller}: on a Dask DataFrame, `by` key {name!r} must be a plain value that "
                "depends on its own row alone. Make it a column first."
            )


def check_inputs(caller: str, keys: Mapping[str, Column], inputs: Sequence[Column]) -> None:
    refuse_bare(caller, inputs, "Dask splits the rows", Trait.ROW_ORDER)
    key_columns = [name for key in keys.values() for name in key.expr.meta.root_names()]
    for given in inputs:
        if not stays_within(given.expr, key_columns):
            raise ValueError(
                f"{caller}: on a Dask DataFrame, a window in `{given.argument}` must be over all "
                "the columns of `by`, with `order_by` if the order matters, since Dask splits and "
                "shuffles the rows. Or make it a column first."
            )
