"""The options of an interval or a test, checked at the call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from polars_metrics._core import options
from polars_metrics._core.columns import Column, Input
from polars_metrics._core.metric import Call
from polars_metrics._stats.design import WeightKind

Method: TypeAlias = Literal["auto", "wilson", "delong", "normal", "bootstrap"]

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
    n_resamples: int
    seed: int

    @staticmethod
    def of(caller: str, level: float, given: Mapping[str, Any]) -> "Settings":
        options.one_of(caller, "method", given["method"], get_args(Method))
        return Settings(
            caller,
            options.real(caller, "level", level, 0, 1),
            given["method"],
            options.whole(caller, "n_resamples", given["n_resamples"], 2, MAX_RESAMPLES),
            options.whole(caller, "seed", given["seed"], 0, 2**64 - 1),
        )

    def check_fits(self, call: Call[Column]) -> None:
        if (unit := call.unit()) != "row":
            raise ValueError(
                f"{self.caller}: `{call.metric.name}` scores one {unit}, whose rows are no sample. "
                f"Give pm.evaluate or pm.compare per='{unit}', with the column that names it."
            )
