"""A call as plain data: what a later call finds its sums by."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Call
from polars_metrics._core.staged import STATISTICS
from polars_metrics._engine.bind import Binding
from polars_metrics._engine.stored import dtypes, probe

_IDENTITY = ("metric", "inputs", "baseline", "approximate")


@dataclass(frozen=True, eq=False)
class Described:
    """A model's call, with its baseline's if it is one of a pair."""

    call: Call[Column]
    fields: Mapping[str, Any]

    @staticmethod
    def of(
        caller: str, binding: Binding, calls: Sequence[Call[Column]], is_counted: bool
    ) -> "Described":
        own, types = calls[0], dict[str, Any]()
        sides = [
            {
                k: _input(caller, binding, x, types)
                for k, x in call.inputs.items()
                if k != STATISTICS
            }
            for call in calls
        ]
        fields = {
            "metric": own.metric.name,
            "inputs": sides[0],
            "baseline": sides[1] if len(sides) > 1 else None,
            "options": _defaults(own) | dict(own.options),
            "approximate": is_counted,
            "dtypes": types,
        }
        return Described(own, _as_plain(caller, fields))

    def text(self, sums: Sequence[str]) -> str:
        fields = {**self.fields, "sums": sums, "terms": self._fingerprint(self.fields)}
        given = {name: x for name, x in fields.items() if x}
        return json.dumps(given, sort_keys=True, ensure_ascii=False, separators=(",", ":"))

    def is_of(self, stored: Mapping[str, Any]) -> bool:
        """An option that the sums are older than counts as its default."""
        options = _as_plain("", _defaults(self.call)) | stored.get("options", {})
        is_same = all((self.fields[x] or None) == stored.get(x) for x in _IDENTITY)
        return is_same and options == self.fields["options"]

    def fits(self, stored: Mapping[str, Any]) -> bool:
        """Of the same call: whether its inputs were of the same kinds."""
        own = self.fields["dtypes"]
        return all(dtypes.are_alike(own[name], x) for name, x in stored["dtypes"].items())

    def has_terms_of(self, stored: Mapping[str, Any]) -> bool:
        return probe.are_same(self._fingerprint(stored), stored.get("terms"))

    def _fingerprint(self, fields: Mapping[str, Any]) -> Any:
        def dtype(given: Any) -> pl.DataType:
            match given:
                case {"constant": value}:
                    return dtypes.read(dtypes.written(pl.Series([value]).dtype))
                case {"fields": columns}:
                    return pl.Struct({name: dtype(column) for name, column in columns})
            return dtypes.read(fields["dtypes"][given])

        return probe.fingerprint(self.call, {k: dtype(x) for k, x in fields["inputs"].items()})


def identity(fields: Mapping[str, Any]) -> str:
    return json.dumps([fields.get(name) for name in (*_IDENTITY, "options")], sort_keys=True)


def in_words(fields: Mapping[str, Any]) -> str:
    def shown(given: Mapping[str, Any]) -> list[str]:
        plain = {k: x.get("constant", x) if isinstance(x, dict) else x for k, x in given.items()}
        return [f"{name}={x!r}" for name, x in plain.items() if x is not None]

    inputs = dict(sorted(fields["inputs"].items(), reverse=True))
    parts = [*shown(inputs), *shown(fields.get("options", {}))]
    words = f"{fields['metric']}({', '.join(parts)})"
    if rival := fields.get("baseline"):
        own = {name: x for name, x in rival.items() if x != inputs.get(name)}
        words += f" with the baseline {', '.join(shown(own)) or 'itself'}"
    return words + " with approximate=True" * bool(fields.get("approximate"))


def _defaults(call: Call[Column]) -> dict[str, Any]:
    metric = call.metric
    options = (p for p in metric.signature.parameters.values() if p.name not in metric.roles)
    return {p.name: p.default for p in options if p.default is not p.empty}


def _input(caller: str, binding: Binding, given: Column, types: dict[str, Any]) -> object:
    """A column's name, a constant, or a Struct of columns. `types` gains their dtypes."""
    if not given.expr.meta.root_names():
        return {"constant": pl.select(given.expr).item()}
    [bound] = given.expr.meta.root_names()
    expr = (binding.of_frame | binding.of_segment)[bound].expr
    if expr.meta.is_column():
        types[expr.meta.output_name()] = dtypes.written(given.dtype)
        return expr.meta.output_name()
    parts = expr.meta.pop()
    for order in (parts, parts[::-1]):
        columns = [part.meta.undo_aliases() for part in order]
        is_plain = isinstance(given.dtype, pl.Struct) and all(x.meta.is_column() for x in columns)
        if is_plain and order and expr.meta.eq(pl.struct(order)):
            assert isinstance(given.dtype, pl.Struct)
            pairs = list(zip(given.dtype.fields, columns, strict=True))
            types |= {x.meta.output_name(): dtypes.written(field.dtype) for field, x in pairs}
            return {"fields": [[field.name, x.meta.output_name()] for field, x in pairs]}
    raise ValueError(
        f"{caller}: `{given.argument}` is an expression, but stored sums know an input by the name "
        "of its column. Make it a column with with_columns before you summarize, and pass its name."
    )


def _as_plain(caller: str, value: Any) -> Any:
    def plain(other: Any) -> Any:
        if isinstance(other, Decimal):
            return float(other)
        if isinstance(other, range | pl.Series):
            return list(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise TypeError(
            f"{caller}: stored sums keep only options that are numbers, text or lists of them, and "
            f"not a {type(other).__name__}. Apply it to the rows first."
        )

    return json.loads(json.dumps(value, default=plain))
