"""The design of a sample: what its weights mean, and which of its rows depend on each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Column, to_expr
from polars_metrics._core.metric import Call
from polars_metrics._stats.cosines import place_in_time, wave_count

WeightKind: TypeAlias = Literal["frequency", "sampling"]


@dataclass(frozen=True, eq=False)
class Independent:
    """Each row is an observation."""

    observations: ClassVar[str] = "observations"


@dataclass(frozen=True, eq=False)
class Clusters:
    """The rows that share a key are one observation. A row with a null key is one by itself."""

    key: Column
    observations: ClassVar[str] = "clusters"

    def cluster_of(self, keys: pl.Expr) -> pl.Expr:
        return keys


@dataclass(frozen=True, eq=False)
class Times:
    """Rows depend on their neighbours in time, so the variance comes from slow waves.

    Those tell as much as one more stretch of time than there are waves, so such stretches are the
    units. A method that needs its units to be independent takes fewer and longer ones.
    """

    key: Column
    has_long_stretches: bool = False
    observations: ClassVar[str] = "stretches of time"

    def cluster_of(self, keys: pl.Expr) -> pl.Expr:
        """Each time's stretch. T distinct times make about the cube root of T long ones."""
        place = place_in_time(keys)
        times = place.max()
        long = times.cbrt().round().cast(pl.Int64).clip(2)
        return (place - 1) * (long if self.has_long_stretches else wave_count(times) + 1) // times


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row is the score of a fold, and the folds share their training rows."""

    test_over_train: Column
    observations: ClassVar[str] = "folds"


Dependence: TypeAlias = Independent | Clusters | Times | Folds
# The kind of dependence that each option declares.
DEPENDENCES: dict[str, type[Clusters | Times | Folds]] = {
    "cluster": Clusters,
    "order_by": Times,
    "folds": Folds,
}


@dataclass(frozen=True)
class Design:
    weight_kind: WeightKind | None = None
    dependence: Dependence = Independent()

    @staticmethod
    def of(weight_kind: WeightKind | None, columns: Mapping[str, Column]) -> "Design":
        """From a call's columns, by the names of the options that gave them."""
        given = (kind(columns[option]) for option, kind in DEPENDENCES.items() if option in columns)
        return Design(weight_kind, next(given, Independent()))

    @property
    def key(self) -> Column | None:
        """What ties rows together: their cluster or their time."""
        return self.dependence.key if isinstance(self.dependence, Clusters | Times) else None

    @property
    def has_copies(self) -> bool:
        """Whether a metric may read a weight as so many copies of its row."""
        return self.weight_kind != "sampling"

    def check_weights(self, caller: str, call: Call[Any]) -> None:
        if "weights" in call.inputs and self.weight_kind is None:
            raise ValueError(
                f"{caller}: with weights, `weight_kind` must be 'frequency' (a row stands "
                "for that many observations) or 'sampling' (a row is one observation)."
            )


def dependence_option(caller: str, given: Mapping[str, Any]) -> dict[str, object]:
    """Of a call's options, the one that ties rows together, if any. The design's are checked."""
    options.one_of(caller, "weight_kind", given["weight_kind"], (None, *get_args(WeightKind)))
    found = {"cluster": one_key(caller, given["cluster"]), "order_by": given["order_by"]}
    found = {option: value for option, value in found.items() if value is not None}
    if len(found) > 1:
        raise ValueError(
            f"{caller}: pass `cluster` or `order_by`, not both. `order_by` already keeps the "
            "rows that share a time together."
        )
    return found


def one_key(caller: str, cluster: object) -> object:
    """Several keys as a Struct, null where any of them is. A hash would depend on their dtypes."""
    if isinstance(cluster, list | tuple):
        keys = [to_expr(caller, "cluster", key) for key in cluster]
        if not keys:
            raise options.invalid(caller, "cluster", cluster, "a key, or a list of keys")
        if len(keys) == 1:
            return keys[0]
        combined = pl.struct(key.alias(str(i)) for i, key in enumerate(keys))
        return pl.when(pl.all_horizontal(key.is_not_null() for key in keys)).then(combined)
    return cluster
