"""The keys, models and metrics of a table, resolved against a frame's schema."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Column, Input, resolve
from polars_metrics._core.metric import Call
from polars_metrics._engine.choices import MetricChoice, MetricLike
from polars_metrics._engine.models import BOUND, Model
from polars_metrics._stats.settings import IntervalOptions

Keys: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
Models: TypeAlias = Input | Model | Sequence[Input | Model] | Mapping[str, Input | Model]
Metrics: TypeAlias = MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike]

FOR_METRICS = ("threshold", "pos_label", "labels", "k")


class ScoringOptions(IntervalOptions, total=False):
    threshold: Input | None
    pos_label: bool | int | float | str | None
    labels: Sequence[bool | int | float | str] | None
    k: int | None
    per: Keys | None
    per_weights: Input | None


class TableOptions(ScoringOptions, total=False):
    judgments: pl.DataFrame | pl.LazyFrame | None
    item: Keys | None
    details: bool


class ManyModelOptions(TableOptions, total=False):
    model_column: str | pl.Expr | None


class EstimateOptions(ManyModelOptions, total=False):
    folds: Keys | None
    test_share: float | None
    proxy: Input | None
    label_probability: Input | None


class Arguments:
    """An input that is given once resolves to one `Column.expr`, however many metrics read it."""

    def __init__(self, caller: str, schema: pl.Schema, frame: str = "The frame") -> None:
        self._caller, self.schema, self._frame = caller, schema, frame
        self._resolved: dict[object, tuple[object, dict[str, Column]]] = {}

    def has(self, expr: pl.Expr) -> bool:
        names = expr.meta.root_names()
        return bool(names) and all(name in self.schema for name in names)

    def keys(
        self, by: object, outputs: Collection[str] = (), argument: str = "by"
    ) -> dict[str, Column]:
        keys = self._distinct(argument, (self._matches(argument, key) for key in as_list(by)))
        check_free(self._caller, keys, outputs)
        return keys

    def columns(self, argument: str, value: object, unless: Collection[str]) -> dict[str, Column]:
        """At least one column, by name. A selector skips those in `unless`."""
        if not as_list(value):
            raise ValueError(f"{self._caller}: `{argument}` names no column.")
        return self._distinct(
            argument, (self._matches(argument, x, unless) for x in as_list(value))
        )

    def models(
        self, y_pred: object, unless: Collection[str] = (), y_true: object = None
    ) -> dict[str, Column | Model]:
        """The predictions by name. A selector skips the columns in `unless`, and the bare truth."""
        found: list[Mapping[str, Column | Model]]
        if isinstance(y_pred, Mapping):
            found = [{name: self.model("y_pred", value)} for name, value in y_pred.items()]
        else:
            found = [
                {self._name_of(value): value}
                if isinstance(value, Model)
                else self._matches("y_pred", value, [*unless, *self._bare(y_true, value)])
                for value in as_list(y_pred)
            ]
            for selected in found:
                self._check_alike(selected)
        if not found:
            raise ValueError(f"{self._caller}: `y_pred` names no model.")
        return self._distinct("y_pred", found)

    def _check_alike(self, selected: Collection[str]) -> None:
        """A selector may pick one bound of each model, but no bound beside other forecasts."""
        suffixes = {x: bound["suffix"] if (bound := BOUND.fullmatch(x)) else "" for x in selected}
        if len(set(suffixes.values())) > 1:
            raise ValueError(
                f"{self._caller}: `y_pred` selects {next(filter(suffixes.get, suffixes))!r}, which "
                "is a bound of a forecast and no model. Pass pm.forecast_models(frame), or a list "
                "of names."
            )

    def _bare(self, y_true: object, y_pred: object) -> list[str]:
        """The truth's name, unless the prediction is made from it, as a lag is."""
        found = self._matches("y_pred", y_pred)
        return [x for x in plain_name(y_true) if x in found and found[x].expr.meta.is_column()]

    def model(self, argument: str, value: object) -> Column | Model:
        return value if isinstance(value, Model) else self.one(argument, value)

    def one(self, argument: str, value: object) -> Column:
        if isinstance(value, Column):
            return replace(value, argument=argument)
        found = self._matches(argument, value)
        if len(found) > 1:
            raise ValueError(f"{self._caller}: `{argument}` must be one column, not {list(found)}.")
        return next(iter(found.values()))

    def optional(self, argument: str, value: object) -> Column | None:
        return None if value is None else self.one(argument, value)

    def call(
        self, choice: MetricChoice, y_true: object, model: object, weights: object, name: str | None
    ) -> Call[Column]:
        """A model's call, or with no name the baseline's."""
        call = choice.call(y_true, model, weights, f"the model {name!r}" if name else "`baseline`")
        for option, default in choice.metric.default_columns.items():
            given = call.inputs[option]
            if isinstance(given, str) and given == default and default not in self.schema:
                raise ValueError(
                    f"{self._caller}: `{choice.metric.name}` reads its `{option}` from the column "
                    f"{default!r}, which the frame lacks. Add it with pm.with_scales, or name "
                    f"another with functools.partial(pm.{choice.metric.name}, {option}=...)."
                )
        called = {} if name is not None else {choice.metric.predictions[0]: "baseline"}
        return call.with_inputs({k: self.one(called.get(k, k), v) for k, v in call.inputs.items()})

    def _name_of(self, model: Model) -> str:
        return "model" if model.y_pred is None else min(self._matches("y_pred", model.y_pred))

    def _matches(
        self, argument: str, value: object, unless: Collection[str] = ()
    ) -> dict[str, Column]:
        key = value if isinstance(value, str) else id(value)
        if key not in self._resolved:  # The value is kept too, so that its id stays its own.
            self._resolved[key] = value, resolve(self._caller, argument, value, self.schema)
        found = {name: replace(x, argument=argument) for name, x in self._resolved[key][1].items()}
        if isinstance(value, pl.Expr) and value.meta.has_multiple_outputs():
            # `mean_horizontal` of a selector is one model, though named after its first column.
            found = {k: x for k, x in found.items() if k not in unless or x.merges_selection}
        if not found:
            raise ValueError(
                f"{self._caller}: `{argument}` matches no column. "
                f"{self._frame} has {self.schema.names()[:30]}."
            )
        return found

    def _distinct(self, argument: str, found: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for columns in found:
            if twice := merged.keys() & columns.keys():
                raise ValueError(
                    f"{self._caller}: `{argument}` names {min(twice)!r} twice. Use .alias()."
                )
            merged |= columns
        return merged


def check_free(caller: str, keys: Iterable[str], outputs: Collection[str]) -> None:
    if clashes := [name for name in keys if name in outputs]:
        raise ValueError(
            f"{caller}: `by` column {clashes[0]!r} has the name of an output column. "
            f"Rename it, as in by=pl.col({clashes[0]!r}).alias('segment')."
        )


def named_choices(caller: str, metrics: Metrics) -> dict[str, MetricChoice]:
    if isinstance(metrics, Mapping):
        named = [(name, MetricChoice.of(caller, metric)) for name, metric in metrics.items()]
    else:
        choices = (MetricChoice.of(caller, metric) for metric in as_list(metrics))
        named = [(choice.metric.name, choice) for choice in choices]
    if not named:
        raise ValueError(f"{caller}: `metrics` names no metric. pm.catalog() lists them.")
    if len(dict(named)) < len(named):
        raise ValueError(
            f"{caller}: `metrics` holds two of one name. Name them with a mapping: "
            "{'f2': partial(pm.fbeta, beta=2), ...}."
        )
    return dict(named)


def choices_by_name(
    caller: str, metrics: Metrics, given: Mapping[str, Any]
) -> dict[str, MetricChoice]:
    """The metrics, each with those of the table's options that it takes."""
    options.flag(caller, "details", given.get("details", False))
    named = named_choices(caller, metrics).items()
    defaults = {option: given[option] for option in FOR_METRICS if given[option] is not None}
    for option in defaults:
        if not any(choice.metric.takes(option) for _, choice in named):
            raise ValueError(
                f"{caller}: `{option}` is given, but none of {list(dict(named))} takes it."
            )
    return {name: choice.with_defaults(defaults) for name, choice in named}


def as_list(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(
        value, str | pl.Expr | pl.Series | np.ndarray
    ):
        return list(value)
    return [] if value is None else [value]


def plain_name(given: object) -> list[str]:
    """The name of an input that is one column as it stands, for a selector to skip."""
    if isinstance(given, pl.Expr) and given.meta.is_column():
        return given.meta.root_names()
    return [given] if isinstance(given, str) else []
