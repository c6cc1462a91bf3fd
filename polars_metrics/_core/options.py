"""Checks on options, made at the call."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def invalid(caller: str, option: str, value: object, expected: str) -> ValueError:
    return ValueError(f"{caller}: `{option}` must be {expected}, not {value!r}.")


def one_of(caller: str, option: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise invalid(caller, option, value, "one of " + ", ".join(map(repr, choices)))


def whole(caller: str, option: str, value: object, low: int, high: int = 10**18) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"from {low:,} to {high:,}" if high < 10**18 else f"of at least {low}"
        raise invalid(caller, option, value, f"a whole number {limits}")
    return int(value)


def real(
    caller: str,
    option: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    ends: str = "()",
) -> float:
    """A number in an interval, whose `ends` are written as in mathematics."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    raise invalid(caller, option, value, f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}")


def flag(caller: str, option: str, value: object) -> None:
    if not isinstance(value, bool):
        raise invalid(caller, option, value, "True or False")


def better(caller: str, value: object) -> Any:
    """A direction, or the best value as a float."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return real(caller, "better", value)
    if not isinstance(value, str | None) or value not in (None, "lower", "higher", "zero"):
        raise invalid(
            caller, "better", value, "one of 'lower', 'higher', 'zero', or the best value"
        )
    return value
