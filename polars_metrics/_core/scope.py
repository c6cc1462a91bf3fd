"""Local variables for one expression.

Polars computes a subexpression again wherever it is written, and has no `let`. A Scope puts a
group's reductions in a one-element list of a Struct, and does the arithmetic on its fields in
`list.eval`. Each reduction then appears once, and the whole still streams.
"""

from collections.abc import Iterable

import polars as pl


class Scope:
    def __init__(self) -> None:
        self._reductions: dict[object, tuple[str, pl.Expr]] = {}
        self._stages: list[dict[str, pl.Expr]] = []
        self.streams = True

    def reduce(self, aggregate: pl.Expr) -> pl.Expr:
        """A reference to an expression that gives one value for each group."""
        entry = (f"r{len(self._reductions)}", aggregate)
        name, _ = self._reductions.setdefault(aggregate.meta, entry)
        return pl.field(name)

    def hold(self, aggregate: pl.Expr) -> pl.Expr:
        """Like `reduce`, for an aggregate that keeps the group's rows in memory."""
        self.streams = False
        return self.reduce(aggregate)

    def bind_all(self, values: Iterable[pl.Expr]) -> list[pl.Expr]:
        """References to values computed from earlier references."""
        stage = {f"s{len(self._stages)}_{i}": value for i, value in enumerate(values)}
        self._stages.append(stage)
        return [pl.field(name) for name in stage]

    def bind(self, value: pl.Expr) -> pl.Expr:
        return self.bind_all([value])[0]

    def close(self, result: pl.Expr) -> pl.Expr:
        """The aggregate whose value is `result`."""
        fields = pl.element()
        for stage in [*self._stages, {"result": result}]:
            fields = fields.struct.with_fields(**stage)
        reductions = record(**dict(self._reductions.values()))
        return pl.list(reductions).list.eval(fields.struct.field("result")).list.first()


def record(**fields: pl.Expr) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())


def item(name: str) -> pl.Expr:
    """A field of the Structs in a list, inside `list.eval` or `list.agg`."""
    return pl.element().struct.field(name)
