"""What a table is about, once its arguments are resolved."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Call
from polars_metrics._engine.arguments import Entry
from polars_metrics._engine.bind import Binding
from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.frames import plain_errors
from polars_metrics._stats.settings import Settings

# One model's calls, by the names of the metrics.
Calls: TypeAlias = Mapping[str, Call[Column]]

# The column that tells the models apart: a model's place, or its value in `model_column`.
MODEL = "model_id"
ITEM = "item"
DETAILS = {"method": pl.String(), "n_units": pl.Int64(), "n_positive": pl.Int64()}


@dataclass(frozen=True, eq=False)
class Judgments:
    """The second frame of a search, bound: the unit's keys, ITEM, `relevance` and attributes."""

    rows: pl.LazyFrame
    # The option that each attribute came from. Its column here is "judged {name}".
    attributes: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Unit:
    """What `per=` makes one observation."""

    keys: Sequence[str]
    weights: Column | None
    # The frame's columns that must be constant in a unit, and the option that each came from.
    attributes: Mapping[str, str]
    judgments: Judgments | None = None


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
    unit: Unit | None
    settings: Settings
    # The clusters or the times, as `settings.depends_by` says.
    dependence: Column | None
    has_total: bool
    has_details: bool
    # Whether each unit also says how many of its rows each model scores.
    counts_rows: bool = False
    # Whether metrics of a score's order are taken from counts of its rounded values.
    is_approximate: bool = False
    # Whether what is observed is the sums of parts of the rows, as from the partitions of Dask.
    is_summed: bool = False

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
        return [*[MODEL] * self.is_long, *(self.unit.keys if self.unit else ())]

    @property
    def details(self) -> list[str]:
        """The columns that the shared options add to any table."""
        return [*[*DETAILS] * self.has_details, *["error_bound"] * self.is_approximate]

    def bound(self) -> pl.LazyFrame:
        return self.binding.bind(self.frame.lazy())

    def in_memory(self) -> "Request":
        """The same request of bound rows in memory, so that many tables call a model once."""
        with plain_errors():
            rows = self.bound().collect()
        return replace(self, frame=rows, schema=rows.schema, binding=self.binding.again())

    def with_inputs(self, read: Callable[[Column], Column]) -> "Request":
        """With each input of each call replaced."""

        def of_model(calls: Calls) -> Calls:
            return {
                name: call.with_inputs({k: read(x) for k, x in call.inputs.items()})
                for name, call in calls.items()
            }

        baseline = of_model(self.baseline) if isinstance(self.baseline, Mapping) else self.baseline
        return replace(
            self, models={k: of_model(x) for k, x in self.models.items()}, baseline=baseline
        )

    def counting_rows(self) -> "Request":
        """With judgments, a null is an item that was not retrieved, and no row that is lacking."""
        return replace(self, counts_rows=self.unit is not None and self.unit.judgments is None)

    def without_frame(self) -> "Request":
        """To send to a worker, which has rows of its own."""
        return replace(self, frame=None)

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
