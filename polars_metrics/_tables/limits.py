"""Margins, tolerances and targets that leave no doubt of the result, as one in percent does."""

import math
from collections.abc import Mapping

from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope
from polars_metrics._engine.directions import amounts
from polars_metrics._engine.request import Request

NO_PERCENT = "It is no percentage: for one in a hundred, pass 0.01."
# An error that is given as a fraction is seldom this large, but one in percent mostly is.
LIKE_PERCENT = 2


def gaps(
    request: Request, option: str, value: object, default: float | None = None, ends: str = "[)"
) -> dict[str, float]:
    """For each metric, a difference in its own units."""
    found = amounts(request.caller, option, value, request.choices, default=default, ends=ends)
    check_gaps(request, option, found)
    return found


def check_gaps(request: Request, option: str, found: Mapping[str, float]) -> None:
    for name, gap in found.items():
        low, high = range_of(request, name, gap)
        if gap >= high - low:
            raise ValueError(
                f"{request.caller}: a `{option}` of {gap:g} spans the whole range of {name!r}, "
                f"{low:g} to {high:g}. {NO_PERCENT} To give each metric its own, pass a mapping "
                "from their names."
            )


def range_of(request: Request, name: str, number: float) -> tuple[float, float]:
    """To hold a number against. The formula may know a narrower one, as for a Boolean score."""
    call = next(iter(request.models.values()))[name]
    low, high = call.metric.bounds
    if abs(number) >= 1 and call.unit() == "row":  # None is narrower than 0 to 1.
        low, high = Estimate([call], Scope()).stats[0].evidence.bounds or (low, high)
    return -math.inf if low is None else low, math.inf if high is None else high
