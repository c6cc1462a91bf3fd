"""What a table is about, once its arguments are resolved."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Call
from polars_metrics._engine.bind import Binding
from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.frames import lazy
from polars_metrics._engine.stored.frame import Stored
from polars_metrics._stats.design import Design
from polars_metrics._stats.settings import Settings

# One model's calls, by the names of the metrics.
Calls: TypeAlias = Mapping[str, Call[Column]]

# The column that tells the models apart: a model's place, or its value in `model_column`.
MODEL = "model_id"
ITEM = "item"
DETAILS = {"method": pl.String(), "n_units": pl.Int64(), "n_positive": pl.Int64()}


@dataclass(frozen=True, eq=False)
class Entry:
    """One metric of one model: a row of the table in each segment."""

    model: str
    metric: str
    # The model's call, and then the baseline's if there is one.
    calls: Sequence[Call[Column]]

    @property
    def columns(self) -> list[Column]:
        return [column for call in self.calls for column in call.inputs.values()]


def by_model(entries: Sequence[Entry]) -> list[list[Entry]]:
    return [list(group) for _, group in groupby(entries, key=lambda entry: entry.model)]


@dataclass(frozen=True, eq=False)
class Judgments:
    """The second frame of a search, bound: the units' keys, ITEM, `relevance` and attributes."""

    rows: pl.LazyFrame
    # The option that each attribute came from. Its column here is "judged {name}".
    attributes: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Units:
    """What `per=` makes one observation."""

    keys: Sequence[str]
    weights: Column | None
    # The frame's columns that must be constant in a unit, and the option that each came from.
    attributes: Mapping[str, str]
    # False for the rows that lack a key, which are in no unit.
    is_named: pl.Expr
    judgments: Judgments | None
    test_share: float | None


@dataclass(frozen=True, eq=False)
class Request:
    """Its calls and keys read the generated names of `binding`."""

    caller: str
    # A Polars DataFrame or LazyFrame, or a Dask DataFrame.
    frame: Any
    schema: pl.Schema
    binding: Binding
    # The generated name of each key, by the name that the table gives it.
    keys: Mapping[str, str]
    choices: Mapping[str, MetricChoice]
    # By name. Long rows have one set of calls for all their models.
    models: Mapping[str, Calls]
    is_long: bool
    # In long rows, the baseline is a model's name.
    baseline: Calls | str | None
    # None where each row is an observation.
    units: Units | None
    design: Design
    settings: Settings
    has_total: bool
    has_details: bool
    # Whether metrics of a score's order are taken from counts of its rounded values.
    is_approximate: bool
    # Where the frame holds stored sums in place of rows.
    stored: Stored | None = None
    # The queries that have been built for it, which serve any keys. A copy shares them.
    plans: dict[object, Any] = field(default_factory=dict)

    @property
    def entries(self) -> list[Entry]:
        rival = self.baseline if isinstance(self.baseline, Mapping) else None
        return [
            Entry(model, metric, [call] if rival is None else [call, rival[metric]])
            for model, calls in self.models.items()
            for metric, call in calls.items()
        ]

    @property
    def stored_keys(self) -> list[str]:
        return list(self.keys.values())

    @property
    def grouping(self) -> list[str]:
        """The keys of the rows that one call scores, within a segment."""
        return [*[MODEL] * self.is_long, *(self.units.keys if self.units else ())]

    @property
    def details(self) -> list[str]:
        """The columns that the shared options add to any table."""
        return [*[*DETAILS] * self.has_details, *["error_bound"] * self.is_approximate]

    @property
    def model_name(self) -> pl.Expr:
        names = pl.lit(list(self.models)).list.get(pl.col(MODEL))
        return pl.col(MODEL).cast(pl.String) if self.is_long else names

    def key_dtype(self, stored: str) -> pl.DataType:
        if stored in self.binding.of_frame:
            return self.binding.of_frame[stored].dtype
        assert self.units is not None and self.units.judgments is not None
        return self.units.judgments.rows.collect_schema()[f"judged {stored}"]

    def bound(self) -> pl.LazyFrame:
        """The rows with their generated names, or stored sums with those of their keys."""
        if self.stored is not None:
            return self.stored.bound({k: x.expr for k, x in self.row_keys.items()})
        return self.binding.bind(lazy(self.caller, self.frame))

    @property
    def row_keys(self) -> dict[str, Column]:
        """What the user wrote for the segments, for the models of long rows, and for clusters."""
        ties = [] if self.design.key is None else self.design.key.expr.meta.root_names()
        written = self.binding.of_frame | self.binding.of_segment
        return {name: written[name] for name in [*self.stored_keys, *self.grouping, *ties]}

    def in_memory(self) -> "Request":
        """The same request of bound rows in memory, so that many tables call a model once."""
        rows = self.bound().collect()
        return replace(self, frame=rows, schema=rows.schema, binding=self.binding.again())

    def with_inputs(self, change: Callable[[Call[Column]], Mapping[str, Column]]) -> "Request":
        def of_model(calls: Calls) -> Calls:
            return {name: call.with_inputs(change(call)) for name, call in calls.items()}

        baseline = of_model(self.baseline) if isinstance(self.baseline, Mapping) else self.baseline
        models = {name: of_model(calls) for name, calls in self.models.items()}
        return replace(self, models=models, baseline=baseline)

    def without_frame(self) -> "Request":
        """To send to a worker, which has rows of its own."""
        return replace(self, frame=None, plans=_Unshared())

    def narrowed(
        self,
        keys: Collection[str],
        metrics: Collection[str] | None = None,
        models: Collection[str] | None = None,
    ) -> "Request":
        """The request of some of the keys, metrics and models."""
        names = list(self.choices if metrics is None else metrics)
        return replace(
            self,
            keys={name: self.keys[name] for name in keys},
            choices={name: self.choices[name] for name in names},
            models={
                model: {name: self.models[model][name] for name in names}
                for model in (self.models if models is None else models)
            },
        )


class _Unshared(dict[object, Any]):
    """Queries that each process builds for itself, since they cannot be pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unshared, ()
