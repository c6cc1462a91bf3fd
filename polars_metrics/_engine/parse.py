"""From a table's arguments to a Request. No later stage reads the options that the tables share."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from polars_metrics._core import options as check
from polars_metrics._core.columns import Column, Input
from polars_metrics._engine.arguments import (
    Arguments,
    Keys,
    Metrics,
    Models,
    as_list,
    choices_by_name,
    plain_name,
)
from polars_metrics._engine.bind import Binding
from polars_metrics._engine.choices import MetricChoice, check_pair
from polars_metrics._engine.frames import converted, warn
from polars_metrics._engine.judgments.arguments import JudgedArguments
from polars_metrics._engine.mentions import mentioned
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse_folds import overlap_of, with_folds_as_units
from polars_metrics._engine.parse_proxy import check_proxies, proxy_of, with_proxy
from polars_metrics._engine.request import DETAILS, MODEL, Calls, Request, Unit
from polars_metrics._frames.dask import is_dask
from polars_metrics._stats.settings import Settings
from polars_metrics._tables.monitoring.periods import Periods

_NEEDS = [
    ("per_weights", "per"),
    ("judgments", "per"),
    ("judgments", "item"),
    ("item", "judgments"),
    ("test_share", "folds"),
]


def parse(
    caller: str,
    frame: object,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics,
    options: Mapping[str, Any],
    *,
    level: float | None,
    by: Keys | None = None,
    period: tuple[object, str | None] | None = None,
    baseline: object = None,
    total: bool = False,
    approximate: bool = False,
    outputs: Collection[str] = (),
) -> Request:
    """`level` is None for a table with no interval or test. No key may be named as an output.

    `period` is a table's `time` and `every`, which make the last key.
    """
    check.flag(caller, "total", total)
    check.flag(caller, "approximate", approximate)
    settings = Settings.of(caller, 0.95 if level is None else level, options)
    choices = choices_by_name(caller, metrics, options)
    options = with_folds_as_units(caller, options)
    # As lists, since an iterator can be read only once.
    options, segments = {**options, "per": as_list(options["per"]) or None}, as_list(by)
    predictions = y_pred if isinstance(y_pred, Mapping) else as_list(y_pred)
    is_long, has_details = options.get("model_column") is not None, options.get("details", False)
    _check_together(caller, options, baseline)
    if outputs:
        outputs = [*outputs, *[*DETAILS] * has_details, *["is_total"] * total]
        outputs += ["error_bound"] * approximate

    # A label may happen to be a column's name too.
    settled = [options, *(choice.options for choice in choices.values())]
    others = [x for each in settled for k, x in each.items() if k not in ("pos_label", "labels")]
    reads = (y_true, predictions, baseline, segments, period, others)
    frame, schema = converted(caller, frame, reads)
    arguments, binding = Arguments(caller, schema), Binding()
    periods = None if period is None else Periods.of(caller, arguments, *period)
    segments += [] if periods is None else [periods.key]
    if is_long:
        binding.key(MODEL, arguments.one("model_column", options["model_column"]))
    per = arguments.keys(options["per"], argument="per")
    unit_keys = [f"per{i}" for i in range(len(per))]
    for name, key in zip(unit_keys, per.values(), strict=True):
        binding.key(name, key)

    # With a proxy, even the value depends on the variances.
    given_models = predictions.values() if isinstance(predictions, Mapping) else predictions
    has_proxy = any(proxy_of(model, options) is not None for model in given_models)
    dependence = settings.dependence if level is not None or has_details or has_proxy else None
    attributes = {"per_weights": options["per_weights"], settings.depends_by: dependence}
    attributes = {name: value for name, value in attributes.items() if value is not None}
    judged = None
    if options.get("judgments") is not None:
        if is_dask(frame):
            raise ValueError(
                f"{caller}: a Dask DataFrame takes no `judgments`. Make a full join with them, and "
                "give the metrics nulls='keep'."
            )
        judged = JudgedArguments(caller, arguments, binding, options, y_true, unit_keys, reads)
        keys, y_true = judged.keys(segments, outputs), 0
        bound = {name: judged.attribute(name, value) for name, value in attributes.items()}
    else:
        given = arguments.keys(segments, outputs)
        keys = {name: f"key{i}" for i, name in enumerate(given)}
        for name, key in given.items():
            binding.key(keys[name], key)
        found = {name: arguments.one(name, value) for name, value in attributes.items()}
        bound = {
            name: binding.key(name, x) if per else binding.input(x) for name, x in found.items()
        }
    if settings.depends_by == "folds":
        overlap = overlap_of(caller, per, options["test_share"])
        bound["folds"] = binding.key("folds", overlap)
    unit = Unit(unit_keys, bound.get("per_weights"), {x: x for x in bound if x in binding.of_frame})

    skipped = [*keys, *per, *([] if periods is None else [periods.name])]
    skipped += mentioned(options.get("proxy"), options.get("label_probability")) or ()
    models, rival = _models(arguments, predictions, None if is_long else baseline, skipped, y_true)
    if is_long and len(models) > 1:
        raise ValueError(
            f"{caller}: `model_column` names the models, so `y_pred` must be one column, "
            f"not {list(models)}."
        )
    check_proxies(caller, y_true, [*models.values(), *[rival] * bool(rival)], options)
    _warn_of_shared_inputs(caller, choices, [*models.values(), rival])

    def calls(model: Column | Model, name: str | None) -> Calls:
        found = {
            k: arguments.call(x, y_true, model, options["weights"], name)
            for k, x in choices.items()
        }
        found = {k: with_proxy(call, model, arguments, options) for k, call in found.items()}
        return {metric: binding.call(call) for metric, call in found.items()}

    request = Request(
        caller=caller,
        frame=frame,
        schema=schema,
        binding=binding,
        keys=keys,
        choices=choices,
        baseline=calls(rival, None) if rival else None if baseline is None else str(baseline),
        models={name: calls(model, name) for name, model in models.items()},
        is_long=is_long,
        unit=replace(unit, judgments=judged.judgments() if judged else None) if per else None,
        settings=settings,
        dependence=bound.get(settings.depends_by),
        has_total=total,
        has_details=has_details,
        is_approximate=approximate,
    )
    _check_calls(request, has_interval=level is not None)
    named = {name: options[name] for name in ("cluster", "order_by", "threshold")}
    named |= {"y_pred": [x for x in models.values() if isinstance(x, Model)]}
    named |= {"baseline": rival if isinstance(rival, Model) else None}
    _warn_of_unknown_columns(caller, named, [*schema, *(judged.names if judged else ())])
    return request


def _models(
    arguments: Arguments, y_pred: object, baseline: object, keys: list[str], y_true: object
) -> tuple[dict[str, Column | Model], Column | Model | None]:
    """The models and their baseline. A selector skips the keys, the truth and the baseline."""
    if baseline is None:
        return arguments.models(y_pred, keys, y_true), None
    rival = arguments.model("baseline", baseline)
    point = rival if isinstance(rival, Column) else arguments.optional("baseline", rival.y_pred)
    skipped = plain_name(point and point.expr)
    return arguments.models(y_pred, [*keys, *skipped], y_true), rival


def _check_together(caller: str, options: Mapping[str, Any], baseline: object) -> None:
    for option, other in _NEEDS:
        if options.get(option) is not None and options.get(other) is None:
            raise ValueError(f"{caller}: `{option}` needs `{other}` too.")
    if options.get("model_column") is not None and not isinstance(baseline, str | int | None):
        raise TypeError(f"{caller}: with `model_column`, `baseline` must be a model's name.")


def _check_calls(request: Request, *, has_interval: bool) -> None:
    caller = request.caller
    for entry in request.entries:
        check_pair(caller, entry.calls[0], entry.calls[-1])
    if request.unit is not None:
        return
    for name, unit in {x.metric: x.calls[0].unit() for x in request.entries}.items():
        problem = (
            f"would score all the rows as one {unit}. Name it with per=, for the mean over them."
        )
        if unit != "row" and request.keys and request.has_total:
            raise ValueError(f"{caller}: the `total` of `{name}` {problem}")
        if unit != "row" and not request.keys and not has_interval:
            warn(f"{caller}: with neither `by` nor `per`, `{name}` {problem}")


def _warn_of_shared_inputs(
    caller: str, choices: Mapping[str, MetricChoice], models: list[Column | Model | None]
) -> None:
    for metric, choice in choices.items():
        shared = choice.options.keys() & set(choice.metric.predictions)
        if shared and sum(isinstance(model, Column) for model in models) > 1:
            warn(
                f"{caller}: `{metric}` reads the same `{min(shared)}` for every model. "
                "Give each its own, with pm.Model(lower=..., upper=...)."
            )


def _warn_of_unknown_columns(caller: str, options: Mapping[str, object], known: list[str]) -> None:
    """An option that is used has raised already. One that is not would hide its slip."""
    for option, value in options.items():
        if unknown := (mentioned(value) or set()) - set(known):
            warn(
                f"{caller}: `{option}` names {min(unknown)!r}, which is no column. This call has "
                "no use for it, but one with an interval or another metric would fail."
            )
