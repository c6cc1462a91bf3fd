"""Local variables for one expression.

Polars computes a subexpression again wherever it is written, and has no `let`. A Scope puts a
group's reductions in a one-element list of a Struct, and does the arithmetic on its fields in
`list.eval`. Each reduction then appears once, and the whole still streams.
"""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl


class Scope:
    def __init__(self, sibling: Scope | None = None) -> None:
        """Siblings give the same name to the same expression, so they can be closed as one."""
        self._names: dict[object, str] = {} if sibling is None else sibling._names
        self._reductions: dict[str, pl.Expr] = {}
        self._bound: dict[str, pl.Expr] = {}
        self._stage_of: dict[str, int] = {} if sibling is None else sibling._stage_of
        self._depth = 0
        self.streams = True

    def reduce(self, aggregate: pl.Expr) -> pl.Expr:
        """A reference to an expression that gives one value for each group."""
        name = self._name(aggregate)
        self._reductions[name] = aggregate
        return pl.field(name)

    def hold(self, aggregate: pl.Expr) -> pl.Expr:
        """Like `reduce`, for an aggregate that keeps the group's rows in memory."""
        self.streams = False
        # Polars pairs a bare `implode` with other reductions one group at a time, ten times slower.
        return self.reduce(pl.when(pl.len() >= 0).then(aggregate))

    def bind_all(self, values: Iterable[pl.Expr]) -> list[pl.Expr]:
        """References to values computed from earlier references."""
        stage = self._depth + 1
        names = [(self._name(value), value) for value in values]
        for name, value in names:
            self._bound[name] = value
            self._depth = max(self._depth, self._stage_of.setdefault(name, stage))
        return [pl.field(name) for name, _ in names]

    def bind(self, value: pl.Expr) -> pl.Expr:
        return self.bind_all([value])[0]

    def absorb(self, sibling: Scope) -> None:
        """Take over a sibling's references. What the two have in common is computed once."""
        self._reductions |= sibling._reductions
        self._bound |= sibling._bound

    def close(self, result: pl.Expr) -> pl.Expr:
        """The aggregate whose value is `result`."""
        stages: dict[int, dict[str, pl.Expr]] = {}
        for name, value in self._bound.items():
            stages.setdefault(self._stage_of[name], {})[name] = value
        fields = pl.element()
        for stage in [*(stages[depth] for depth in sorted(stages)), {"result": result}]:
            fields = fields.struct.with_fields(**stage)
        reductions = pl.list(record(**self._reductions))
        return reductions.list.eval(fields.struct.field("result")).list.first()

    def _name(self, expr: pl.Expr) -> str:
        return self._names.setdefault(expr.meta, f"v{len(self._names)}")


def record(**fields: pl.Expr) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())


def item(name: str) -> pl.Expr:
    """A field of the Structs in a list, inside `list.eval` or `list.agg`."""
    return pl.element().struct.field(name)


def listed(name: str) -> pl.Expr:
    """The entries of a List that is a field of the one Struct in a list."""
    return item(name).explode(empty_as_null=False)
