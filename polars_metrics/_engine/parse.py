"""From a table's arguments to a Request. No later stage reads the options that the tables share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Column, Input
from polars_metrics._core.metric import Call
from polars_metrics._engine.arguments import (
    Arguments,
    Keys,
    Metrics,
    Models,
    TableOptions,
    as_list,
    choices_by_name,
    plain_name,
)
from polars_metrics._engine.bind import Binding
from polars_metrics._engine.choices import MetricChoice, check_pair
from polars_metrics._engine.folds import OVERLAP, checked_share, with_folds_as_units
from polars_metrics._engine.frames import converted, warn
from polars_metrics._engine.judgments.arguments import JudgedArguments
from polars_metrics._engine.mentions import mentioned
from polars_metrics._engine.models import Model
from polars_metrics._engine.request import ITEM, MODEL, Calls, Request, Units
from polars_metrics._engine.stored.frame import Stored, check_keys
from polars_metrics._engine.stored.layout import holds_sums
from polars_metrics._frames.dask import is_dask
from polars_metrics._stats.design import Design, dependence_option
from polars_metrics._stats.proxy import CHANCE, LABEL, label_input
from polars_metrics._stats.settings import DEFAULTS, Settings

# The shared options, for a table that takes only some of them.
NO_OPTIONS: dict[str, Any] = dict.fromkeys(TableOptions.__annotations__) | DEFAULTS
_NEEDS = [
    ("per_weights", "per"),
    ("judgments", "per"),
    ("judgments", "item"),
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
    baseline: object = None,
    total: bool = False,
    approximate: bool = False,
    no_models: Collection[str] = (),
) -> Request:
    """`level` is None for a table with no interval or test. A selector skips `no_models`."""
    check.flag(caller, "total", total)
    check.flag(caller, "approximate", approximate)
    settings = Settings.of(caller, 0.95 if level is None else level, options)
    dependence, choices = (
        dependence_option(caller, options),
        choices_by_name(caller, metrics, options),
    )
    options, segments = _checked_options(caller, options, baseline), as_list(by)
    predictions = y_pred if isinstance(y_pred, Mapping) else as_list(y_pred)
    reads = y_true, predictions, baseline, segments, _inputs_among(options, choices)
    frame, schema = converted(caller, frame, reads)
    stored = None
    if holds_sums(schema):
        _check_fits_sums(caller, options)
        ties = (options.get(name) for name in ("cluster", "order_by", "model_column"))
        check_keys(caller, schema, segments, *ties)
        stored = Stored.opened(caller, frame)
        inputs = [options[name] for name in ("weights", "threshold")]
        inputs += [x for c in choices.values() for k, x in c.options.items() if k in c.metric.roles]
        schema = stored.schema([y_true, predictions, baseline, inputs])
    parser = _Parser(caller, Arguments(caller, schema), options)

    if options.get("judgments") is not None:
        parser.join_judgments(frame, y_true, reads)
        y_true = 0
    elif options.get("item") is not None:
        parser.pair_items(frame)
    keys = parser.keys(segments)
    models, rival = parser.models(predictions, baseline, [*keys, *no_models], y_true)
    # With a proxy, even the value depends on the variances.
    has_proxy = parser.check_proxies(y_true, [*models.values(), *[rival] * bool(rival)])
    has_variance = level is not None or options.get("details") or has_proxy
    attributes = parser.attributes(dependence if has_variance else {})
    _check_own_inputs(caller, choices, [*models.values(), rival])
    parser.warn_of_unknown_columns(list(models.values()), rival)

    named = None if baseline is None else str(baseline)
    request = Request(
        caller=caller,
        frame=frame,
        schema=schema,
        binding=parser.binding,
        keys=keys,
        choices=choices,
        baseline=parser.calls(choices, y_true, rival, None) if rival else named,
        models={name: parser.calls(choices, y_true, x, name) for name, x in models.items()},
        is_long=parser.is_long,
        units=parser.units(attributes, keys),
        design=Design.of(options["weight_kind"], attributes),
        settings=settings,
        has_total=total,
        has_details=options.get("details", False),
        is_approximate=approximate,
        stored=stored,
    )
    _check_calls(request)
    return request


class _Parser:
    """Each step resolves some arguments, and adds their columns to the binding."""

    def __init__(self, caller: str, arguments: Arguments, options: Mapping[str, Any]) -> None:
        self._caller, self._arguments, self._options = caller, arguments, options
        self.binding, self.is_long = Binding(), options.get("model_column") is not None
        self._judged: JudgedArguments | None = None
        if self.is_long:
            self.binding.key(MODEL, arguments.one("model_column", options["model_column"]))
        self._per = arguments.keys(options["per"], argument="per")
        self._unit_keys = [f"per{i}" for i in range(len(self._per))]
        for name, key in zip(self._unit_keys, self._per.values(), strict=True):
            self.binding.key(name, key)

    def join_judgments(self, frame: object, y_true: object, reads: object) -> None:
        if is_dask(frame):
            raise ValueError(
                f"{self._caller}: a Dask DataFrame takes no `judgments`. Make a full join with "
                "them first."
            )
        given = self._arguments, self.binding, self._options, y_true, self._unit_keys, reads
        self._judged = JudgedArguments(self._caller, *given)

    def pair_items(self, frame: object) -> None:
        if not self.is_long or self._per:
            raise ValueError(
                f"{self._caller}: `item` needs `judgments` too, or `model_column` and no `per`."
            )
        if is_dask(frame):
            raise ValueError(f"{self._caller}: on Dask, pair the rows with per=, or pivot them.")
        keys = self._arguments.keys(self._options["item"], argument="item").values()
        fields = [key.expr.alias(f"key{i}") for i, key in enumerate(keys)]
        self.binding.key(ITEM, self._arguments.one("item", pl.struct(fields)))

    def keys(self, by: Sequence[object]) -> dict[str, str]:
        if self._judged is not None:
            return self._judged.keys(by)
        given = self._arguments.keys(by)
        keys = {name: f"key{i}" for i, name in enumerate(given)}
        for name, key in given.items():
            self.binding.key(keys[name], key)
        return keys

    def attributes(self, dependence: Mapping[str, object]) -> dict[str, Column]:
        """The columns that describe an observation, by the names of their options."""
        given = {"per_weights": self._options["per_weights"], **dependence}
        bound = {name: self._attribute(name, x) for name, x in given.items() if x is not None}
        return bound if self._options.get("folds") is None else bound | {"folds": OVERLAP}

    def _attribute(self, option: str, value: object) -> Column:
        if self._judged is not None:
            return self._judged.attribute(option, value)
        found = self._arguments.one(option, value)
        return self.binding.key(option, found) if self._per else self.binding.input(found)

    def units(self, attributes: Mapping[str, Column], by: Mapping[str, str]) -> Units | None:
        if not self._per:
            return None
        of_frame = {name: name for name in attributes if name in self.binding.of_frame}
        judgments = None if self._judged is None else self._judged.judgments()
        # A key that is in `by` too may be null, as a segment's may, if another names the unit.
        own = [x for x, name in zip(self._unit_keys, self._per, strict=True) if name not in by]
        is_named = pl.all_horizontal(pl.col(own or self._unit_keys).is_not_null())
        share = None
        if "folds" in attributes:
            share = checked_share(self._caller, list(self._per), self._options["test_share"])
        return Units(
            self._unit_keys, attributes.get("per_weights"), of_frame, is_named, judgments, share
        )

    def models(
        self, y_pred: object, baseline: object, keys: list[str], y_true: object
    ) -> tuple[dict[str, Column | Model], Column | Model | None]:
        """The models and their baseline. A selector skips the keys, the truth and the baseline."""
        arguments, options, rival = self._arguments, self._options, None
        skipped = [*keys, *self._per, *(mentioned(options.get("proxy"), options.get(CHANCE)) or ())]
        if baseline is not None and not self.is_long:
            rival = arguments.model("baseline", baseline)
            point = (
                rival if isinstance(rival, Column) else arguments.optional("baseline", rival.y_pred)
            )
            skipped += plain_name(point and point.expr)
        models = arguments.models(y_pred, skipped, y_true)
        if self.is_long and len(models) > 1:
            raise ValueError(
                f"{self._caller}: `model_column` names the models, so `y_pred` must be one column, "
                f"not {list(models)}."
            )
        return models, rival

    def calls(
        self, choices: Mapping[str, MetricChoice], y_true: object, model: object, name: str | None
    ) -> Calls:
        weights = self._options["weights"]
        calls = {
            k: self._arguments.call(x, y_true, model, weights, name) for k, x in choices.items()
        }
        return {k: self.binding.call(self._with_proxy(x, model)) for k, x in calls.items()}

    def _proxy_of(self, model: object) -> object:
        own = model.proxy if isinstance(model, Model) else None
        return self._options.get("proxy") if own is None else own

    def _with_proxy(self, call: Call[Column], model: object) -> Call[Column]:
        """A call that reads the judge's label, and has the true one beside it."""
        if (proxy := self._proxy_of(model)) is None:
            return call
        name, chance = label_input(call), self._arguments.optional(CHANCE, self._options[CHANCE])
        aside = {LABEL: call.inputs[name], **({CHANCE: chance} if chance else {})}
        aside = {key: replace(given, may_be_null=True) for key, given in aside.items()}
        return call.with_inputs({**call.inputs, name: self._arguments.one("proxy", proxy), **aside})

    def check_proxies(self, y_true: object, models: Sequence[object]) -> bool:
        """Whether the models have proxies."""
        options, problem = self._options, None
        given = [x for model in models if (x := self._proxy_of(model)) is not None]
        if not given:
            if options.get(CHANCE) is not None:
                problem = "`label_probability` needs `proxy` too."
        elif "proxy" not in options:
            problem = "only evaluate, compare, leaderboard and gate take a model with a `proxy`."
        elif len(given) < len(models):
            problem = "some models have a `proxy` and others none. Give each one, with pm.Model."
        elif options["per"] is not None:
            problem = (
                "`proxy` corrects a mean over rows, so it takes neither `per` nor `folds`. For "
                "rows that belong together, pass cluster=. To pair the models' rows, pass item=."
            )
        elif options["method"] != "auto":
            problem = "`proxy` has a method of its own, so leave out `method`."
        elif options[CHANCE] is not None and options["weight_kind"] == "frequency":
            problem = "`label_probability` is of one row, so it takes no frequency weights."
        if problem:
            raise ValueError(f"{self._caller}: {problem}")
        if y_true is None and sum(x is options.get("proxy") for x in given) > 1:
            warn(
                f"{self._caller}: one `proxy` stands in for the scores of several models, so it "
                "cannot tell them apart. Give each its own, with pm.Model(score, proxy=...)."
            )
        return bool(given)

    def warn_of_unknown_columns(self, models: Sequence[object], rival: object) -> None:
        """An option that is used raises. One that is not would hide its slip."""
        named = {name: self._options[name] for name in ("cluster", "order_by", "threshold")}
        named |= {"y_pred": [x for x in models if isinstance(x, Model)]}
        named |= {"baseline": rival if isinstance(rival, Model) else None}
        known = {*self._arguments.schema, *(self._judged.names if self._judged else ())}
        for option, value in named.items():
            if unknown := (mentioned(value) or set()) - known:
                warn(
                    f"{self._caller}: `{option}` names {min(unknown)!r}, which is no column. This "
                    "call has no use for it, but one with an interval or another metric would fail."
                )


def _checked_options(caller: str, options: Mapping[str, Any], baseline: object) -> dict[str, Any]:
    options = with_folds_as_units(caller, options)
    # As a list, since an iterator can be read only once.
    options = {**options, "per": as_list(options["per"]) or None}
    for option, other in _NEEDS:
        if options.get(option) is not None and options.get(other) is None:
            raise ValueError(f"{caller}: `{option}` needs `{other}` too.")
    if options.get("model_column") is not None and not isinstance(baseline, str | int | None):
        raise TypeError(f"{caller}: with `model_column`, `baseline` must be a model's name.")
    return options


def _check_fits_sums(caller: str, options: Mapping[str, Any]) -> None:
    for name in ("folds", "judgments", "item", "per", "proxy"):
        if options.get(name) is not None:
            raise ValueError(f"{caller}: `{name}` needs the rows, and the frame holds stored sums.")


def _inputs_among(options: Mapping[str, Any], choices: Mapping[str, MetricChoice]) -> list[object]:
    """The options that may name columns. A label may happen to be a column's name too."""
    settled = [options, *(choice.options for choice in choices.values())]
    return [x for each in settled for k, x in each.items() if k not in ("pos_label", "labels")]


def _check_calls(request: Request) -> None:
    caller = request.caller
    for key in request.row_keys.values() if request.stored is not None else ():
        if key.traits:
            raise ValueError(
                f"{caller}: `{key.argument}` depends on other rows, as a quantile bin does, and "
                "each row of stored sums stands for many. Use fixed values, as with `cut`."
            )
    for entry in request.entries:
        check_pair(caller, entry.calls[0], entry.calls[-1])
    if request.units is not None:
        return
    if isinstance(request.baseline, str):
        check_pairs_rows(request)
    for name, unit in {x.metric: x.calls[0].unit() for x in request.entries}.items():
        if unit != "row":
            raise ValueError(
                f"{caller}: `{name}` scores one {unit}, and would take all of a segment's rows for "
                f"one. Name the {unit} with per=, for the mean over them. For a row for each, "
                "name it in `by` too."
            )


def check_pairs_rows(request: Request) -> None:
    if request.is_long and request.units is None and ITEM not in request.binding.of_frame:
        raise ValueError(
            f"{request.caller}: with `model_column`, say which rows of the models belong together. "
            "For a mean over units, pass per=, such as per='question'. To score all of a model's "
            "rows at once, as `proxy` and a corpus's BLEU do, pass item=, the keys of one row."
        )


def _check_own_inputs(
    caller: str, choices: Mapping[str, MetricChoice], models: list[Column | Model | None]
) -> None:
    for metric, choice in choices.items():
        # A number, such as a lower bound of 0, may well be every model's.
        shared = [x for x in choice.metric.predictions if mentioned(choice.options.get(x))]
        if shared and sum(isinstance(model, Column) for model in models) > 1:
            raise ValueError(
                f"{caller}: `{metric}` would read the same `{min(shared)}` for every model. "
                "Give each its own, with pm.Model(lower=..., upper=...)."
            )
