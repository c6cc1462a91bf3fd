"""What a table's observations are: the frame's rows, or its units. From the arguments as given."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import polars as pl

from polars_metrics._core.columns import Column, Input, to_expr
from polars_metrics._pipeline.arguments import Arguments, Entry, Keys, Models, as_list
from polars_metrics._pipeline.frames import lazy, like, warn
from polars_metrics._tables import units
from polars_metrics._tables.input_checks import check_labels, check_unretrieved
from polars_metrics._tables.judged import Judged
from polars_metrics._tables.source import Source
from polars_metrics._tables.tidy import TidyTable
from polars_metrics._uncertainty.scorers import Scorer
from polars_metrics._uncertainty.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Request:
    """What the tables' arguments have in common."""

    settings: Settings
    y_true: Input | None
    y_pred: Models
    scorers: Mapping[str, Scorer]
    by: Keys | None
    options: Mapping[str, Any]
    # The table's own columns, which no key may be named after.
    outputs: Collection[str] = ()
    baseline: object = None
    has_interval: bool = True
    # Whether each model is scored only on the rows that all of them score.
    on_common_rows: bool = False
    # Whether a row may be in many segments.
    overlapping: bool = False
    # Whether the frame is one partition of many, and so may lack the baseline's rows.
    is_partial: bool = False


@dataclass(frozen=True, eq=False)
class Layout:
    source: Source
    # The stored name of each key, by the name that the table gives it.
    keys: Mapping[str, str]
    # These read the observations.
    entries: Sequence[Entry]
    dependence: Column | None
    settings: Settings
    # From the prepared frame and some of the keys, to the observations in such segments.
    observations: Callable[[pl.LazyFrame, Sequence[str]], pl.LazyFrame]
    # Where the model is a key of the observations: that key, and how to get the name from it.
    model_keys: Sequence[str] = ()
    model_name: pl.Expr | None = None
    # The stored names of `per`.
    per: Sequence[str] = ()

    def tabulate(self, tidy: TidyTable, prepared: pl.LazyFrame, *, total: bool) -> pl.LazyFrame:
        """The rows in order: by key, with the total last, and then by model and metric."""
        keys, parts = list(self.keys.values()), []
        for by in [keys, []] if total and keys else [keys]:
            groups = [*by, *self.model_keys]
            rows = tidy.grouped(self.observations(prepared, by), groups)
            parts.append(
                rows.sort(*groups, "place", nulls_last=True).with_columns(is_total=total and not by)
            )
        place, names = pl.col("place"), pl.lit([entry.metric for entry in self.entries])
        return pl.concat(parts, how="diagonal").with_columns(metric=names.list.get(place))

    def named(self, table: pl.LazyFrame, outputs: Sequence[str]) -> pl.LazyFrame:
        """The keys under their own names, and then the outputs."""
        by_place = pl.lit([entry.model for entry in self.entries]).list.get(pl.col("place"))
        table = table.with_columns(model=by_place if self.model_name is None else self.model_name)
        return table.select(*(pl.col(x).alias(name) for name, x in self.keys.items()), *outputs)

    def run(self, frame: T, table: Callable[[pl.LazyFrame], pl.LazyFrame]) -> T:
        """`table` of the prepared frame: collected, with its inputs checked, if that is eager."""
        caller, source = self.settings.caller, self.source
        prepared = source.prepare(lazy(caller, frame))
        if not isinstance(frame, pl.DataFrame):
            return like(frame, table(prepared))
        if source.is_costly:
            prepared = prepared.collect().lazy()
        result = like(frame, table(prepared))
        self.check_inputs(prepared)
        return result

    def check_inputs(self, prepared: pl.LazyFrame) -> None:
        rows = self.source.in_segments(prepared, [*self.source.keys.values(), *self.per])
        check_labels(self.settings.caller, rows, self.source.entries)
        check_unretrieved(self.settings.caller, rows, self.source.entries)


def lay_out(request: Request, schema: pl.Schema) -> Layout:
    settings, options = request.settings, request.options
    caller, arguments = settings.caller, Arguments(settings.caller, schema)
    _check_together(request)
    others = {}
    if (model_column := options.get("model_column")) is not None:
        others["model"] = arguments.one("model_column", model_column)
    per = arguments.keys(options["per"], argument="per")
    others |= {f"per{i}": key for i, key in enumerate(per.values())}
    attributes = {"per_weights": options["per_weights"]}
    if request.has_interval or options["details"]:
        attributes[settings.depends_by] = settings.dependence
    attributes = {name: value for name, value in attributes.items() if value is not None}
    if options["judgments"] is not None:
        return _of_judged(request, arguments, others, attributes)

    keys = arguments.keys(request.by, request.outputs)
    entries = _entries(request, arguments, request.y_true, [*keys, *per])
    of_rows = {name: arguments.one(name, value) for name, value in attributes.items()}
    if not per:
        _check_units_are_rows(request, entries, bool(keys))
        source = Source(
            schema,
            keys,
            entries,
            of_rows.get(settings.depends_by),
            others,
            request.overlapping,
            request.on_common_rows,
        )
        models = [source.others["model"]] if model_column is not None else []
        return Layout(
            source,
            source.keys,
            source.entries,
            source.dependence,
            settings,
            lambda prepared, by: source.in_segments(prepared, [*by, *models]),
            models,
            pl.col(models[0]).cast(pl.String) if models else None,
        )

    source = Source(schema, keys, entries, None, others | of_rows, False, request.on_common_rows)
    aggregate = units.unit_aggregate(source.entries)
    stored = {name: source.others[name] for name in of_rows}

    def of_units(prepared: pl.LazyFrame, by: Sequence[str]) -> pl.LazyFrame:
        unit = [*by, *(source.others[name] for name in others)]
        return units.score_units(
            caller, source.in_segments(prepared, unit), unit, aggregate, stored
        )

    return _of_units(request, source, source.keys, of_rows, of_units)


def _of_judged(
    request: Request,
    arguments: Arguments,
    others: Mapping[str, Column],
    attributes: Mapping[str, object],
) -> Layout:
    caller, options = request.settings.caller, request.options
    judgments = lazy(caller, options["judgments"], "judgments")
    theirs = Arguments(caller, judgments.collect_schema(), "`judgments`")

    def in_either(argument: str, value: object) -> list[dict[str, Column]]:
        """As columns of the frame, and of the judgments. One that is in neither raises."""
        is_theirs = theirs.has(to_expr(caller, argument, value))
        is_ours = arguments.has(to_expr(caller, argument, value)) or not is_theirs
        sides = (arguments, is_ours), (theirs, is_theirs)
        return [
            side.keys([value], request.outputs if argument == "by" else (), argument) if has else {}
            for side, has in sides
        ]

    keys = [in_either("by", key) for key in as_list(request.by)]
    found = {
        name: [[*side.values()] for side in in_either(name, x)] for name, x in attributes.items()
    }
    of_run = {name: ours[0] for name, (ours, _) in found.items() if ours}
    own_keys = {name: key for ours, _ in keys for name, key in ours.items()}
    entries = _entries(request, arguments, 0, list(own_keys))
    for call in (call for entry in entries for call in entry.calls):
        if call.unit() != "query" or "weights" in call.inputs:
            raise ValueError(
                f"{caller}: `judgments` are for ranking metrics of a row for each item, without "
                f"`weights`, unlike `{call.metric.name}` here. To weigh queries, use per_weights=."
            )
    item = arguments.one("item", options["item"])
    source = Source(arguments.schema, own_keys, entries, None, {**others, **of_run, "item": item})
    names = [name for sides in keys for side in sides for name in side]
    stored = {name: source.keys.get(name, f"by: {name}") for name in names}

    per = [name for name in others if name != "model"]
    ids = zip(
        [*per, "item"],
        [*(others[name] for name in per), item],
        [
            *theirs.keys(options["per"], argument="per").values(),
            theirs.one("item", options["item"]),
        ],
        strict=True,
    )
    of_judgments = {name: side[0] for name, (_, side) in found.items() if side}
    judged = Judged(
        caller,
        judgments,
        theirs.one("y_true", request.y_true),
        {source.others[name]: (ours, own) for name, ours, own in ids},
        of_judgments | {stored[name]: key for _, side in keys for name, key in side.items()},
    )
    model_key = source.others.get("model")

    def of_units(prepared: pl.LazyFrame, by: Sequence[str]) -> pl.LazyFrame:
        own = [key for key in by if key in source.keys.values()]
        run = source.in_segments(prepared, [*own, *(source.others[name] for name in others)])
        return judged.units(
            run, own, model_key, source.entries, {x: source.others[x] for x in of_run}
        )

    return _of_units(request, source, stored, of_judgments | of_run, of_units)


def _of_units(
    request: Request,
    source: Source,
    keys: Mapping[str, str],
    attributes: Mapping[str, Column],
    of_units: Callable[[pl.LazyFrame, Sequence[str]], pl.LazyFrame],
) -> Layout:
    settings, baseline = request.settings, request.baseline
    of_models = units.by_model(source.entries)
    per = [stored for name, stored in source.others.items() if name.removeprefix("per").isdigit()]
    is_long = "model" in source.others
    model = source.others["model"] if is_long else "model"
    names = pl.lit([entries[0].model for entries in of_models]).list.get(pl.col(model))
    name = pl.col(model).cast(pl.String) if is_long else names
    weights = attributes.get("per_weights")
    entries = units.mean_entries(of_models[0], is_paired=baseline is not None, weights=weights)

    def observations(prepared: pl.LazyFrame, by: Sequence[str]) -> pl.LazyFrame:
        found = of_units(prepared, by)
        if not is_long or baseline is None:
            return found
        is_baseline = name.eq_missing(str(baseline))
        if not request.is_partial:
            found = units.refuse(found, ~is_baseline.any(), no_baseline(request))
        found = found.cache()
        return units.against(found, is_baseline, [*by, *per], len(entries)).remove(is_baseline)

    dependence = attributes.get(settings.depends_by)
    return Layout(
        source,
        keys,
        entries,
        None if dependence is None else dependence.read_from(pl.col(settings.depends_by)),
        replace(settings, weight_kind="sampling"),
        observations,
        [model],
        name,
        per,
    )


def no_baseline(request: Request) -> str:
    problem = f"no row of `model_column` names the `baseline`, {request.baseline!r}."
    return f"{request.settings.caller}: {problem}"


def _entries(
    request: Request, arguments: Arguments, y_true: Input | None, keys: Sequence[str]
) -> list[Entry]:
    is_long = request.options.get("model_column") is not None
    rival, passed_over = None, list(keys)
    if request.baseline is not None and not is_long:
        rival = arguments.model("baseline", request.baseline)
        point = rival if isinstance(rival, Column) else arguments.optional("baseline", rival.y_pred)
        passed_over += point.expr.meta.root_names() if point and point.expr.meta.is_column() else []
    models = arguments.models(request.y_pred, unless=passed_over)
    if len(models) > 1 and (is_long or request.overlapping):
        reason = "`model_column` names the models" if is_long else "the search is of one model"
        raise ValueError(
            f"{request.settings.caller}: {reason}, so `y_pred` must be one column, "
            f"not {list(models)}."
        )
    return arguments.entries(y_true, models, request.scorers, request.options["weights"], rival)


def _check_together(request: Request) -> None:
    caller, options = request.settings.caller, request.options
    given = {
        name
        for name in ("per", "per_weights", "judgments", "item", "model_column")
        if options.get(name) is not None
    }
    given -= set() if as_list(options["per"]) else {"per"}
    needs = [
        ("per_weights", "per"),
        ("judgments", "per"),
        ("judgments", "item"),
        ("item", "judgments"),
    ]
    for option, other in needs:
        if option in given and other not in given:
            raise ValueError(f"{caller}: `{option}` needs `{other}` too.")
    if "model_column" in given:
        if "per" not in given and (request.baseline is not None or request.on_common_rows):
            raise ValueError(
                f"{caller}: with `model_column`, pass per= to say which rows of the models belong "
                "together, such as per='question'."
            )
        if not isinstance(request.baseline, str | int | None):
            raise TypeError(f"{caller}: with `model_column`, `baseline` must be a model's name.")


def _check_units_are_rows(request: Request, entries: Sequence[Entry], has_keys: bool) -> None:
    caller = request.settings.caller
    for name, unit in {x.metric: x.calls[0].unit() for x in entries}.items():
        problem = (
            f"would score all the rows as one {unit}. Name it with per=, for the mean over them."
        )
        if unit != "row" and has_keys and "is_total" in request.outputs:
            raise ValueError(f"{caller}: the `total` of `{name}` {problem}")
        if unit != "row" and not has_keys and not request.has_interval:
            warn(f"{caller}: with neither `by` nor `per`, `{name}` {problem}")
