"""Built expressions, kept for the next call that is spelled alike.

Building one takes a millisecond or more in Python, which is as long as scoring 100,000 rows.
"""

import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Call

T = TypeVar("T")
Build = Callable[[Mapping[str, Column]], pl.Expr]
_PLAIN = (bool, int, float, str, range, type(None))


@dataclass(frozen=True)
class _Request:
    key: Hashable
    build: Callable[[], object] = field(compare=False)


@functools.lru_cache(maxsize=256)
def _built(request: _Request) -> object:
    return request.build()


def reusing(
    call: Call[object], build: Callable[[Mapping[str, Column]], T], kind: str = "expression"
) -> Callable[[Mapping[str, Column]], T]:
    """`build`, remembered where the options are plain values and the inputs columns or numbers.

    `kind` keeps apart the different things that are built from one call.
    """
    if not all(map(_is_plain, call.options.values())):
        return build
    numbers = {name: x for name, x in call.inputs.items() if type(x) in (bool, int, float)}
    # As text, in which 1, 1.0 and True stay apart and a list cannot change any more.
    spelling = kind, call.metric, repr(call.options), repr(numbers)

    def remembered(columns: Mapping[str, Column]) -> T:
        read = {name: x for name, x in columns.items() if name not in numbers}
        if not all(x.expr.meta.is_column() for x in read.values()):
            return build(columns)
        inputs = tuple((name, x.expr.meta.output_name(), x.dtype) for name, x in read.items())
        return cast("T", _built(_Request((spelling, inputs), lambda: build(columns))))

    return remembered


def _is_plain(option: object) -> bool:
    values = option if isinstance(option, list | tuple) else [option]
    return all(type(value) in _PLAIN for value in values)
