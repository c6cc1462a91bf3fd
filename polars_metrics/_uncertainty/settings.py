"""The options of an interval or a test, checked at the call."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from polars_metrics._core import options
from polars_metrics._core.registry import Formula, Metric

Method: TypeAlias = Literal["auto", "wilson", "delong", "normal", "bootstrap"]
WeightKind: TypeAlias = Literal["frequency", "sampling"]

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False)
class Settings:
    caller: str
    level: float
    method: Method
    weight_kind: WeightKind | None
    cluster: object
    n_resamples: int
    seed: int

    def __post_init__(self) -> None:
        options.real(self.caller, "level", self.level, 0, 1)
        options.one_of(self.caller, "method", self.method, get_args(Method))
        options.one_of(self.caller, "weight_kind", self.weight_kind, (None, *get_args(WeightKind)))
        options.whole(self.caller, "n_resamples", self.n_resamples, 2, MAX_RESAMPLES)
        options.whole(self.caller, "seed", self.seed, 0, 2**64 - 1)

    def check_fits(self, metric: Metric, formula: Formula) -> None:
        if metric.family == "ranking":
            raise ValueError(
                f"{self.caller}: `{metric.name}` scores one query, whose rows are no sample. "
                "Compute it for each query, then take the interval over queries: "
                "pm.confidence_interval(per_query, 0, 'mean_error')."
            )
        if "weights" in formula.inputs and self.weight_kind is None:
            raise ValueError(
                f"{self.caller}: with weights, `weight_kind` must be 'frequency' (a row stands "
                "for that many observations) or 'sampling' (a row is one observation)."
            )
