"""Whether the terms of a user's metric are still the ones that were stored.

Their text would change with Polars, and with any rewriting. What they give on fixed values does
not. Those values are part of the format.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import ColumnScope

_SIZES = [0.1, 0.25, 0.5, 0.75, 0.9, 2, 3, 4, 5, 7, 30, *(10.0**k for k in range(-6, 13))]
_TEXTS = ["", "a", "A", " a", "a b", "b", "ab", "0", "1.5"]
# These come and go as a formula is rewritten, and the fixed values show what they do.
_COMMON = (None, -1, 0, 0.5, 1, 2)
_MOST_CONSTANTS, _LIST_LENGTH = 50, 4


def fingerprint(call: Call[Column], dtypes: Mapping[str, pl.DataType]) -> dict[str, Any] | None:
    """The constants in the terms and a number for each term, with inputs of these dtypes."""
    if not call.metric.has_users_terms:
        return None
    inputs = {
        name: Column(name, pl.col(name), x) for name, x in dtypes.items() if name != "weights"
    }
    terms = Estimate([call.with_inputs(inputs)], ColumnScope()).stats[0].evidence.terms
    assert terms is not None
    found = {x for term in terms.values for x in _constants(term) if x not in _COMMON}
    constants = sorted({x if isinstance(x, str) else float(x) for x in found}, key=repr)
    probe = _Probe(constants[:_MOST_CONSTANTS])
    rows = pl.DataFrame({name: probe.values(x.dtype) for name, x in sorted(inputs.items())})
    results = {name: _result(rows, x) for name, x in zip(terms.names, terms.values, strict=True)}
    return {"constants": list(map(repr, constants)), "results": results}


def are_same(own: Any, stored: Any) -> bool:
    """Of two fingerprints. A term that is no longer read may have gone."""

    def agree(a: object, b: object) -> bool:
        are_numbers = isinstance(a, float) and isinstance(b, float)
        return math.isclose(a, b, rel_tol=1e-11) if are_numbers else a == b  # type: ignore[arg-type]

    if own is None or stored is None:
        return own is stored
    has_results = all(agree(x, stored["results"].get(k)) for k, x in own["results"].items())
    return has_results and own["constants"] == stored["constants"]


def _constants(expr: pl.Expr) -> Iterator[Any]:
    if expr.meta.is_literal():
        values = pl.select(expr).to_series()
        values = values.explode() if values.dtype.is_nested() else values
        yield from values if values.dtype.is_numeric() else values.cast(pl.String)
    for part in expr.meta.pop():
        yield from _constants(part)


def _result(rows: pl.DataFrame, term: pl.Expr) -> float | str:
    """A sum in which each row has a weight of its own, or the text of a term that fails on them."""
    size = pl.when(term.is_finite()).then(term.arcsinh()).otherwise(term.is_null() + 0.25)
    weights = pl.int_range(pl.len()) * 37 % 101 + 1
    try:
        return float(rows.select(((size + 1) * weights).mean()).item())
    except pl.exceptions.PolarsError:
        return str(term)


class _Probe:
    """Rows in which the first two inputs take every pair of some values."""

    def __init__(self, constants: list[Any]) -> None:
        near = [x + d for x in constants if isinstance(x, float) for d in (-1, 0, 1)]
        self._numbers = [0.0, *_SIZES, *(-x for x in _SIZES), *near]
        self._texts = [*_TEXTS, *(x for x in constants if isinstance(x, str))]
        self._side, self._columns = len(self._numbers), count()

    def values(self, dtype: Any) -> pl.Series:
        if isinstance(dtype, pl.Struct):
            return pl.DataFrame({x.name: self.values(x.dtype) for x in dtype.fields}).to_struct()
        if isinstance(dtype, pl.List | pl.Array):
            entries = [
                self.values(dtype.inner) for _ in range(getattr(dtype, "size", _LIST_LENGTH))
            ]
            return pl.select(pl.list([pl.lit(x) for x in entries])).to_series().cast(dtype)
        pool = pl.Series(self._numbers, dtype=pl.Float64)
        if isinstance(dtype, pl.Enum) or dtype in (pl.String, pl.Boolean):
            others = [False, True] if dtype == pl.Boolean else self._texts
            pool = pl.Series(getattr(dtype, "categories", others))
        row, column = pl.int_range(self._side**2, eager=True), next(self._columns)
        places = row % self._side if column == 0 else row // self._side + (column - 1) * row
        return pool.gather(places % len(pool)).cast(dtype, strict=False)
