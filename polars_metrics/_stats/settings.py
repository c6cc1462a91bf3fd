"""The options of an interval or a test, checked at the call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, get_args

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Column, Input, to_expr
from polars_metrics._core.metric import Call

Method: TypeAlias = Literal["auto", "wilson", "delong", "normal", "bootstrap"]
WeightKind: TypeAlias = Literal["frequency", "sampling"]

MAX_RESAMPLES = 100_000


class IntervalOptions(TypedDict, total=False):
    method: Method
    weights: Input | None
    weight_kind: WeightKind | None
    cluster: Input | Sequence[Input] | None
    order_by: Input | None
    n_resamples: int
    seed: int


DEFAULTS = {"method": "auto", "n_resamples": 1000, "seed": 0, "details": False}


@dataclass(frozen=True, eq=False)
class Settings:
    caller: str
    level: float
    method: Method
    weight_kind: WeightKind | None
    # The input that says which rows depend on each other, and the option that it came from.
    dependence: object
    depends_by: Literal["cluster", "order_by", "folds"]
    n_resamples: int
    seed: int

    @staticmethod
    def of(caller: str, level: float, given: Mapping[str, Any]) -> "Settings":
        options.one_of(caller, "method", given["method"], get_args(Method))
        options.one_of(caller, "weight_kind", given["weight_kind"], (None, *get_args(WeightKind)))
        is_ordered = given["order_by"] is not None
        if is_ordered and given["cluster"] is not None:
            raise ValueError(
                f"{caller}: pass `cluster` or `order_by`, not both. `order_by` already keeps the "
                "rows that share a time together."
            )
        return Settings(
            caller,
            options.real(caller, "level", level, 0, 1),
            given["method"],
            given["weight_kind"],
            given["order_by"] if is_ordered else one_key(caller, given["cluster"]),
            "order_by" if is_ordered else "cluster" if given.get("folds") is None else "folds",
            options.whole(caller, "n_resamples", given["n_resamples"], 2, MAX_RESAMPLES),
            options.whole(caller, "seed", given["seed"], 0, 2**64 - 1),
        )

    def check_fits(self, call: Call[Column]) -> None:
        if (unit := call.unit()) != "row":
            raise ValueError(
                f"{self.caller}: `{call.metric.name}` scores one {unit}, whose rows are no sample. "
                f"Give pm.evaluate or pm.compare per='{unit}', with the column that names it."
            )
        self.check_weights(call)

    def check_weights(self, call: Call[Any]) -> None:
        if "weights" in call.inputs and self.weight_kind is None:
            raise ValueError(
                f"{self.caller}: with weights, `weight_kind` must be 'frequency' (a row stands "
                "for that many observations) or 'sampling' (a row is one observation)."
            )


def one_key(caller: str, cluster: object) -> object:
    """Several keys as one, which is null where any of them is."""
    if isinstance(cluster, list | tuple):
        keys = [to_expr(caller, "cluster", key) for key in cluster]
        if not keys:
            raise options.invalid(caller, "cluster", cluster, "a key, or a list of keys")
        if len(keys) == 1:
            return keys[0]
        combined = pl.struct(key.alias(str(i)) for i, key in enumerate(keys)).hash()
        return pl.when(pl.all_horizontal(key.is_not_null() for key in keys)).then(combined)
    return cluster
