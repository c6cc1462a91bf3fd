"""Keyword options that several functions share, declared once as a TypedDict."""

import functools
import inspect
import typing
from collections.abc import Callable, Container, Mapping
from typing import ParamSpec, TypeVar

from polars_metrics._core.parameters import documented
from polars_metrics._core.registry import METRICS

P = ParamSpec("P")
R = TypeVar("R")


def spelled_out(defaults: Mapping[str, object]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Turn a function's `**options: Unpack[...]` into keywords that `help` shows and explains.

    The function gets every option: None, unless it is given or has a default.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        written = inspect.signature(function)
        *own, rest = written.parameters.values()
        [declared] = typing.get_args(rest.annotation)
        shared = [
            inspect.Parameter(name, rest.KEYWORD_ONLY, default=defaults.get(name), annotation=hint)
            for name, hint in declared.__annotations__.items()
        ]
        signature = written.replace(parameters=[*own, *shared])
        unset = {parameter.name: parameter.default for parameter in shared}

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            if unknown := kwargs.keys() - signature.parameters.keys():
                name = min(unknown)
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {name!r}. "
                    + _cure(function.__name__, name, signature.parameters)
                )
            kwargs.update(unset | kwargs)
            return function(*args, **kwargs)

        vars(checked)["__signature__"] = signature
        return documented(checked)

    return decorate


def _cure(caller: str, option: str, known: Container[str]) -> str:
    if option == "level" and "ci" in known:
        return "For intervals, pass their level as in ci=0.95."
    if option == "ci" and "level" in known:
        return "It needs no asking for intervals or tests. Set their level as in level=0.95."
    takers = [name for name, metric in METRICS.items() if metric.takes(option)]
    if not takers:
        return f"help(pm.{caller}) lists its options."
    example = f"functools.partial(pm.{min(takers, key=len)}, {option}=...)"
    return f"It is an option of a metric, so pass that metric as in {example}."
