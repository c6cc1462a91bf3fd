"""An input's dtype as plain data, as far as a formula depends on it."""

from typing import Any

import polars as pl

# Of two dtypes that one column has had, a later one can stand for an earlier one.
_NUMBERS = {"Boolean": pl.Boolean, "Int64": pl.Int64, "Float32": pl.Float32, "Float64": pl.Float64}
_PLAIN = {"Null": pl.Null, "String": pl.String, **_NUMBERS}


def written(dtype: Any) -> Any:
    match dtype:
        case pl.Enum():
            return {"Enum": dtype.categories.to_list()}
        case pl.List():
            return {"List": written(dtype.inner)}
        case pl.Array():
            return {"Array": [written(dtype.inner), dtype.size]}
        case pl.Struct():
            return {"Struct": [[field.name, written(field.dtype)] for field in dtype.fields]}
    if dtype.is_integer():
        return "Int64"
    known = (name for name, plain in _PLAIN.items() if dtype == plain)
    return next(known, "Float64" if dtype.is_numeric() else "String")


def read(dtype: Any) -> pl.DataType:
    match dtype:
        case {"Enum": categories}:
            return pl.Enum(categories)
        case {"List": inner}:
            return pl.List(read(inner))
        case {"Array": [inner, size]}:
            return pl.Array(read(inner), size)
        case {"Struct": fields}:
            return pl.Struct({name: read(inner) for name, inner in fields})
    return _PLAIN[dtype]()


def widest(dtypes: list[Any]) -> Any:
    return max(dtypes, key=lambda x: (list(_PLAIN).index(x) if isinstance(x, str) else 9, str(x)))


def are_alike(a: Any, b: Any) -> bool:
    """Whether a sum means the same under both. An Enum's order and a vector's width are in it."""
    match a, b:
        case ("Null", _) | (_, "Null"):
            return True
        case str(), str():
            return (a in _NUMBERS) == (b in _NUMBERS)
        case {"List": own}, {"List": other}:
            return are_alike(own, other)
    return bool(a == b)
