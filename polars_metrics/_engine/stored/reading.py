"""The summaries of a request whose frame is stored sums."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Better, Call
from polars_metrics._engine import approximate
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.fields import FIELDS
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import Request
from polars_metrics._engine.stored.frame import LACKS
from polars_metrics._engine.stored.layout import ROWS
from polars_metrics._engine.stored.names import with_named_inputs
from polars_metrics._engine.stored.parts import cells_of, is_counted, parts_of, variants_of
from polars_metrics._engine.summarise import Summariser, summarise
from polars_metrics._engine.sums import reduce
from polars_metrics._stats.design import Clusters

_LONE_ROWS = (
    "`cluster` is null for some rows. Each would be a cluster by itself, but stored sums cannot "
    "tell them apart. Filter them out, or make them one cluster with fill_null."
)


def each_entry(request: Request) -> list[Request]:
    """Entries are read apart, since each may be lacking in other files."""
    return [request.narrowed(request.keys, [x.metric], [x.model]) for x in request.entries]


def summaries_of(
    request: Request,
    bound: pl.LazyFrame,
    fields: Sequence[str],
    best: Mapping[str, Better],
    keys: Sequence[str] | None = None,
) -> pl.LazyFrame:
    """Of a request of one entry, with LACKS. Where that is true, no estimate is given."""
    [entry], keys = request.entries, request.stored_keys if keys is None else keys
    variants, has_total = variants_of(request, entry), request.has_total and bool(keys)
    if is_counted(request, entry):
        has_interval = any(FIELDS[name].needs_interval for name in fields)
        approximate.check_can_count(request, entry.calls[0], has_interval)
        parts = cells_of(bound, variants).cache()
        counts = approximate.merge(parts, [*keys, *request.grouping])
        found = summarise(approximate.observe_cells(of_positives(request), counts), fields, best)
    else:
        named = with_named_inputs(entry)
        observed = Observations(request, Source(bound), [named], request.design)
        summariser = Summariser(observed, fields, best)
        query, *others = summariser.queries
        if others or query.sums is None:
            raise ValueError(
                f"{request.caller}: the interval or test of `{entry.metric}` needs each row here, "
                "as the bootstrap does, and stored sums have none. Ask for its value alone, or use "
                "the rows."
            )
        parts = parts_of(request, named, bound, query, variants).cache()
        if isinstance(ties := request.design.dependence, Clusters):
            is_many = ties.key.expr.is_null() & (pl.col(ROWS) > 1)
            parts = refuse(parts, is_many, f"{request.caller}: {_LONE_ROWS}")
        sums = query.sums.of_parts(parts, [*keys, *request.grouping])
        whole = query.sums.of_parts(parts, request.grouping) if has_total else None
        found = summariser.summaries(Source(sums, are_sums=True, whole=whole), keys, has_total)

    groupings = [[*keys, *request.grouping], *[request.grouping] * has_total]
    flags = (
        reduce(parts, each, {LACKS: pl.col(LACKS).any()}).with_columns(is_total=bool(place))
        for place, each in enumerate(groupings)
    )
    on = ["is_total", *groupings[0]]
    found = found.join(pl.concat(flags, how="diagonal"), on=on, how="left", nulls_equal=True)
    estimates = (name for name in fields if FIELDS[name].dtype == pl.Float64)
    return found.with_columns(pl.when(~pl.col(LACKS)).then(x).alias(x) for x in estimates)


def of_positives(request: Request) -> Request:
    """The same request of a truth that is 1 or 0, as it is in stored cells."""

    def call_of(call: Call[Column]) -> Call[Column]:
        options = {k: x for k, x in call.options.items() if k not in ("pos_label", "labels")}
        inputs = {**call.inputs, "y_true": replace(call.inputs["y_true"], dtype=pl.Float64())}
        return call.metric.call(**inputs, **options).with_inputs(inputs)

    models = {k: {name: call_of(x) for name, x in y.items()} for k, y in request.models.items()}
    return replace(request, models=models)
