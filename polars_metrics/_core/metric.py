"""What a metric declares about itself, and one call of it."""

from __future__ import annotations

import abc
import functools
import inspect
import math
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeAlias, TypeVar, cast

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.roles import Role
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

T = TypeVar("T")
U = TypeVar("U")
Formula: TypeAlias = Callable[[Inputs, Rows], Stat]
Way: TypeAlias = Literal["lower", "higher", "zero"]
# A number is the best value.
Better: TypeAlias = Way | float
Bounds: TypeAlias = tuple[float | None, float | None]
Shape: TypeAlias = Literal["number", "count", "table", "record", "rows"]
# What one observation is. The rows of a query, a series or a task are no sample of anything.
Unit: TypeAlias = Literal["row", "query", "series", "task"]
# What its value is: an error as a fraction, which people often give in percent; a ratio to a
# baseline, whose mean over units is geometric; or the largest of the rows, which no sample bounds.
Kind: TypeAlias = Literal["plain", "fraction", "ratio", "extreme"]
# Where the variance comes from, which picks the interval method. A call whose Stat lacks the
# Evidence for it, as a partial AUC does, is resampled.
Variance: TypeAlias = Literal[
    "sums",  # The gradient of a function of sums.
    "influence",  # Each row's `influence`.
    "placements",  # The same for an AUC, with its `midranks`.
    "correlation",  # The same, where it is a product of two deviations and so has a long tail.
    "bins",  # The `binned` sums, whose noise inflates the value.
    "order",  # The `ranked` values around a median.
    "extremes",  # The `enclosure` of several groups' bounds.
    "resampling",
    "unknown",  # A user's plain function, which is resampled and tried on more rows.
    "none",  # A distance between two samples is never 0, and nor is any resample of it.
]


class Selective(abc.ABC):
    """A formula that has a say in which rows are counted."""

    @abc.abstractmethod
    def __call__(self, inputs: Inputs, rows: Rows) -> Stat: ...

    def complete(self, inputs: Inputs) -> pl.Expr:
        """False for a row that is missing."""
        return inputs.complete

    @abc.abstractmethod
    def condition(self, inputs: Inputs) -> pl.Expr | None:
        """False for a row that is not missing, and yet is not counted."""


@dataclass(frozen=True, eq=False)
class Restricted(Selective):
    """A formula that counts only the rows that meet a condition."""

    formula: Formula
    keeps: Callable[[Inputs], pl.Expr]

    def condition(self, inputs: Inputs) -> pl.Expr:
        return self.keeps(inputs)

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        return self.formula(inputs, rows)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    # Checks the options and gives the formula. Its annotations declare the inputs' roles.
    define: Callable[..., Formula]
    # A heading in the catalogue, and nothing more.
    family: str
    better: Way | None
    bounds: Bounds
    streams: bool
    shape: Shape = "number"
    unit: Unit = "row"
    variance: Variance = "sums"
    # What a metric whose shape is a record gives where an input holds a NaN.
    nan_record: pl.Expr | None = None
    # The best value of a metric that is better neither way, as 1 is for a calibration slope.
    best_at: float | None = None
    kind: Kind = "plain"
    # False where the truth only tells what the classes are, so that a row counts without one.
    needs_truth: bool = True
    # Whether it is of `pm.define`, so that its terms may change under the same name.
    has_users_terms: bool = False

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.define, eval_str=True)

    @functools.cached_property
    def roles(self) -> dict[str, Role]:
        """The parameters that are inputs rather than options."""
        found = {p.name: _role(p.annotation) for p in self.signature.parameters.values()}
        return {name: role for name, role in found.items() if role is not None}

    @property
    def truth(self) -> str | None:
        return next((name for name, role in self.roles.items() if role == Role.TRUTH), None)

    @property
    def predictions(self) -> list[str]:
        return [name for name, role in self.roles.items() if role.is_prediction]

    @property
    def is_opaque(self) -> bool:
        """Whether it is any function of a user's, of which nothing more is known."""
        return self.variance == "unknown"

    @property
    def if_nan(self) -> pl.Expr:
        if self.nan_record is not None:
            return self.nan_record
        return pl.lit(math.nan if self.shape == "number" else None)

    @property
    def default_columns(self) -> dict[str, str]:
        """The inputs that read a column of a known name unless they are given."""
        defaults = {name: self.signature.parameters[name].default for name in self.roles}
        return {name: x for name, x in defaults.items() if isinstance(x, str)}

    def takes(self, option: str) -> bool:
        return option in self.signature.parameters

    def call(self, *args: object, **kwargs: object) -> Call[object]:
        formula = self.define(*args, **kwargs)
        given = self.default_columns | self.signature.bind(*args, **kwargs).arguments
        parameters = self.signature.parameters
        inputs = {
            name: given[name]
            for name in self.roles
            if name in given and not (given[name] is None and parameters[name].default is None)
        }
        options = {name: value for name, value in given.items() if name not in self.roles}
        return Call(self, formula, inputs, options)


@dataclass(frozen=True, eq=False)
class Call(Generic[T]):
    """A metric with its options checked. Its inputs are as given, or else resolved to Columns."""

    metric: Metric
    formula: Formula
    inputs: Mapping[str, T]
    options: Mapping[str, Any]

    def unit(self: Call[Column]) -> Unit:
        """Where the prediction is a List of ranked ids, each row is a whole query."""
        prediction = self.inputs[self.metric.predictions[0]]
        is_ranked = self.metric.unit == "query" and isinstance(prediction.dtype, pl.List | pl.Array)
        return "row" if is_ranked else self.metric.unit

    def with_inputs(self, inputs: Mapping[str, U]) -> Call[U]:
        truth = self.metric.truth
        if truth and not self.metric.needs_truth and isinstance(given := inputs.get(truth), Column):
            inputs = {**inputs, truth: cast(U, replace(given, may_be_null=True))}
        return replace(cast("Call[U]", self), inputs=inputs)


def _role(annotation: object) -> Role | None:
    parts = typing.get_args(annotation)
    declared = [part for part in parts if isinstance(part, Role)]
    return declared[0] if declared else Role.OTHER if pl.Expr in parts else None
