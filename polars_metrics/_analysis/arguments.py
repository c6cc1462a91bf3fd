"""The keys, models and metrics of a table, resolved against a frame's schema."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar, cast

import numpy as np
import polars as pl

from polars_metrics._core import options
from polars_metrics._core.inputs import Column, Input, resolve
from polars_metrics._core.registry import Better
from polars_metrics._core.scope import Scope
from polars_metrics._uncertainty.measurement import RIVAL, Measurement, Question
from polars_metrics._uncertainty.scorers import MetricLike, Scorer
from polars_metrics._uncertainty.settings import Settings

T = TypeVar("T")
Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Keys: TypeAlias = str | pl.Expr | Sequence[str | pl.Expr]
Models: TypeAlias = Input | Sequence[Input] | Mapping[str, Input]
Metrics: TypeAlias = MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike]


@dataclass(frozen=True, eq=False)
class Task:
    """One metric of one model, with the columns that it reads."""

    model: str
    metric: str
    question: Question
    columns: Mapping[str, Column]

    def measure(self, scope: Scope) -> Measurement:
        return Measurement(self.question, self.columns, scope)


class Arguments:
    def __init__(self, caller: str, schema: pl.Schema) -> None:
        self._caller, self._schema = caller, schema

    def keys(self, by: Keys | None, outputs: Collection[str] = ()) -> dict[str, Column]:
        keys = self._distinct("by", (self._matches("by", key) for key in _as_list(by)))
        if clashes := [name for name in keys if name in outputs]:
            raise ValueError(
                f"{self._caller}: `by` column {clashes[0]!r} has the name of an output column. "
                f"Rename it, as in by=pl.col({clashes[0]!r}).alias('segment')."
            )
        return keys

    def models(self, y_pred: Models, unless: Collection[str] = ()) -> dict[str, Column]:
        """The predictions by name. A selector passes over the columns in `unless`."""
        if isinstance(y_pred, Mapping):
            found = [{name: self.one("y_pred", value)} for name, value in y_pred.items()]
        else:
            found = [self._matches("y_pred", value, unless) for value in _as_list(y_pred)]
        if not found:
            raise ValueError(f"{self._caller}: `y_pred` names no model.")
        return self._distinct("y_pred", found)

    def one(self, argument: str, value: object) -> Column:
        found = self._matches(argument, value)
        if len(found) > 1:
            raise ValueError(f"{self._caller}: `{argument}` must be one column, not {list(found)}.")
        return next(iter(found.values()))

    def tasks(
        self,
        y_true: Input,
        models: Mapping[str, Column],
        scorers: Mapping[str, Scorer],
        weights: Input | None,
        settings: Settings | None,
        baseline: Column | None = None,
    ) -> list[Task]:
        """A task for each model and metric. `settings` is given if there will be inference."""
        shared = {} if baseline is None else {RIVAL: baseline}
        if settings is not None and settings.cluster is not None:
            shared["cluster"] = self.one("cluster", settings.cluster)
        by_metric = {}
        for name, scorer in scorers.items():
            formula = scorer.formula(y_true, 0, weights)
            if settings is not None:
                settings.check_fits(scorer.metric, formula)
            columns = {arg: self.one(arg, value) for arg, value in formula.inputs.items()}
            by_metric[name] = Question(scorer, formula), columns | shared
        return [
            Task(model, name, question, _predicting(columns, question.prediction, prediction))
            for model, prediction in models.items()
            for name, (question, columns) in by_metric.items()
        ]

    def _matches(
        self, argument: str, value: object, unless: Collection[str] = ()
    ) -> dict[str, Column]:
        found = resolve(self._caller, argument, value, self._schema)
        if isinstance(value, pl.Expr) and value.meta.has_multiple_outputs():
            found = {name: column for name, column in found.items() if name not in unless}
        if not found:
            raise ValueError(
                f"{self._caller}: `{argument}` matches no column. "
                f"The frame has {self._schema.names()[:30]}."
            )
        return found

    def _distinct(self, argument: str, found: Iterable[dict[str, Column]]) -> dict[str, Column]:
        merged: dict[str, Column] = {}
        for columns in found:
            if twice := merged.keys() & columns.keys():
                raise ValueError(
                    f"{self._caller}: `{argument}` names {min(twice)!r} twice. Use .alias()."
                )
            merged |= columns
        return merged


def lazy(caller: str, frame: object) -> pl.LazyFrame:
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise TypeError(
            f"{caller}: `frame` must be a Polars DataFrame or LazyFrame, not "
            f"{type(frame).__module__}.{type(frame).__name__}. See pl.from_pandas."
        )
    return frame.lazy()


def like(frame: T, result: pl.LazyFrame) -> T:
    """The result, collected if the frame was eager."""
    return cast(T, result.collect() if isinstance(frame, pl.DataFrame) else result)


def scorers_by_name(caller: str, metrics: Metrics) -> dict[str, Scorer]:
    if isinstance(metrics, Mapping):
        named = [(name, Scorer.of(caller, metric)) for name, metric in metrics.items()]
    else:
        scorers = (Scorer.of(caller, metric) for metric in _as_list(metrics))
        named = [(scorer.metric.name, scorer) for scorer in scorers]
    if not named:
        raise ValueError(f"{caller}: `metrics` names no metric. pm.catalog() lists them.")
    if len(dict(named)) < len(named):
        raise ValueError(
            f"{caller}: `metrics` holds two of one name. Name them with a mapping: "
            "{'f2': partial(pm.fbeta, beta=2), ...}."
        )
    return dict(named)


def direction(scorer: Scorer, better: object) -> Better:
    """Which way a metric is better: as given, or else as the catalogue says."""
    options.one_of(scorer.caller, "better", better, (None, "lower", "higher", "zero"))
    for choice in ("lower", "higher", "zero"):
        if (better or scorer.metric.better) == choice:
            return choice
    raise ValueError(
        f"{scorer.caller}: `{scorer.metric.name}` has no direction in the catalogue. "
        "Pass better='lower', 'higher' or 'zero'."
    )


def columns_read(keys: Mapping[str, Column], tasks: Iterable[Task]) -> list[str]:
    used = [*keys.values(), *(column for task in tasks for column in task.columns.values())]
    return list(dict.fromkeys(name for column in used for name in column.expr.meta.root_names()))


def _predicting(columns: dict[str, Column], argument: str, prediction: Column) -> dict[str, Column]:
    return {**columns, argument: replace(prediction, argument=argument)}


def _as_list(value: object) -> list[object]:
    if isinstance(value, Iterable) and not isinstance(
        value, str | pl.Expr | pl.Series | np.ndarray
    ):
        return list(value)
    return [] if value is None else [value]
