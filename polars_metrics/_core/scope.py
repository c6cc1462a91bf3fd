"""Local variables for one expression.

Polars computes a subexpression again wherever it is written, and has no `let`. A Scope puts a
group's reductions in a one-element list of a Struct, and does the arithmetic on its fields in
`list.eval`. Each reduction then appears once, and the whole still streams.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_metrics._core.traits import surely

Stage: TypeAlias = dict[str, pl.Expr]

# Polars has no call that lists the fields an expression reads, so they are read from its text.
_REFERENCE = re.compile(r'\.field\(\["(v\d+)"\]\)')
# Polars works out the dtypes of all earlier stages again for each stage, unless a new
# `list.eval` lies between. Starting one every few stages plans up to four times as fast.
_STAGES_TOGETHER = 4


class ByCell(NamedTuple):
    """How a List with an entry for each row can have one for each cell instead.

    A cell is a group's rows of one cluster or time, so its reductions stream and merge.
    """

    # The reduction that counts a cell's rows. A cell with none has no entry.
    size: pl.Expr
    # The reduction that gives its entry. None gives the cluster or the time itself.
    entry: pl.Expr | None


class Scope:
    def __init__(self, sibling: Scope | None = None) -> None:
        """Siblings give the same name to the same expression, so they can be closed as one."""
        self._names: dict[object, str] = {} if sibling is None else sibling._names
        self.reductions: dict[str, pl.Expr] = {}
        self._bound: dict[str, pl.Expr] = {}
        self.streams = True

    def reduce(self, aggregate: pl.Expr) -> pl.Expr:
        """A reference to an expression that gives one value for each group."""
        if surely(aggregate.meta.is_scalar, False):
            raise TypeError(f"A reduction must give one value for a group, unlike {aggregate}.")
        name = self._name(aggregate)
        self.reductions[name] = aggregate
        return self._reference(name)

    def hold(self, aggregate: pl.Expr, by_cell: ByCell | None = None) -> pl.Expr:
        """Like `reduce`, for an aggregate that keeps the group's rows in memory."""
        self.streams = False
        # The `when` changes no value. Without it, Polars builds a Struct that has an `implode`
        # in it one group at a time, which is ten times slower.
        return self.reduce(pl.when(pl.len() >= 0).then(aggregate))

    def bind(self, value: pl.Expr) -> pl.Expr:
        """A reference to a value computed from earlier references."""
        name = self._name(value)
        self._bound.setdefault(name, value)
        return self._reference(name)

    def bind_all(self, values: Iterable[pl.Expr]) -> list[pl.Expr]:
        return [self.bind(value) for value in values]

    def absorb(self, sibling: Scope) -> None:
        """Take over a sibling's references. What the two have in common is computed once."""
        self.reductions |= sibling.reductions
        self._bound |= sibling._bound

    def close(self, result: pl.Expr) -> pl.Expr:
        """The aggregate whose value is `result`."""
        reductions, steps = self._plan(result)
        return through(record(**reductions), steps)

    def split(self, result: pl.Expr) -> tuple[dict[str, pl.Expr], pl.Expr]:
        """The reductions that `result` needs, and how to get it from a Struct of them in a list."""
        reductions, (first, *later) = self._plan(result)
        return reductions, through(first, later) if later else first

    def _plan(self, result: pl.Expr) -> tuple[dict[str, pl.Expr], list[pl.Expr]]:
        reductions, stages, reads = self.stages({"result": result})
        return reductions, _steps(stages, reads, list(reductions))

    def stages(self, results: Stage) -> tuple[Stage, list[Stage], dict[str, list[str]]]:
        """The reductions, the stages that lead from them to the results, and what each reads."""
        of_results = {name: self._reads(result) for name, result in results.items()}
        needed, reads = {name for names in of_results.values() for name in names}, {}
        for name, value in reversed(self._bound.items()):
            if name in needed:
                reads[name] = self._reads(value)
                needed.update(reads[name])
        # A value is computed in the first stage after all those that it reads.
        depths: dict[str, int] = {}
        stages: dict[int, Stage] = {}
        for name in reversed(reads):
            depths[name] = 1 + max((depths.get(other, 0) for other in reads[name]), default=0)
            stages.setdefault(depths[name], {})[name] = self._bound[name]
        reductions = {name: x for name, x in self.reductions.items() if name in needed}
        in_order = [*(stages[depth] for depth in sorted(stages)), results]
        return reductions or {"size": pl.len()}, in_order, reads | of_results

    def _reference(self, name: str) -> pl.Expr:
        return pl.field(name)

    def _reads(self, value: pl.Expr) -> list[str]:
        return _REFERENCE.findall(str(value))

    def _name(self, expr: pl.Expr) -> str:
        return self._names.setdefault(expr.meta, f"v{len(self._names)}")


class ColumnScope(Scope):
    """For a query of our own, in which references are columns. It plans several times as fast."""

    def __init__(self, sibling: Scope | None = None) -> None:
        super().__init__(sibling)
        self.by_cell: dict[str, ByCell] = {}

    def hold(self, aggregate: pl.Expr, by_cell: ByCell | None = None) -> pl.Expr:
        """Our own query can sum each cell first, and then holds no rows."""
        streams, reference = self.streams, super().hold(aggregate)
        if by_cell is not None:
            self.streams, self.by_cell[reference.meta.output_name()] = streams, by_cell
        return reference

    def absorb(self, sibling: Scope) -> None:
        super().absorb(sibling)
        self.by_cell |= sibling.by_cell if isinstance(sibling, ColumnScope) else {}

    def _reference(self, name: str) -> pl.Expr:
        return pl.col(name)

    def _reads(self, value: pl.Expr) -> list[str]:
        return value.meta.root_names()


def through(fields: pl.Expr, steps: list[pl.Expr]) -> pl.Expr:
    """A Struct after some steps. They share one list, since taking a value out makes a copy."""
    held = pl.list(fields)
    for step in steps:
        held = held.list.eval(step)
    return held.list.first()


def _steps(
    stages: list[dict[str, pl.Expr]], reads: dict[str, list[str]], present: list[str]
) -> list[pl.Expr]:
    """Each adds some stages to the Struct in a list, and the last gives the field `result`."""
    fields, now, later = pl.element(), stages[:_STAGES_TOGETHER], stages[_STAGES_TOGETHER:]
    for stage in now:
        fields, present = fields.struct.with_fields(**stage), [*present, *stage]
    if not later:
        return [fields.struct.field("result")]
    needed = {other for stage in later for name in stage for other in reads[name]}
    rest = _steps(later, reads, [name for name in present if name in needed])
    kept = fields.struct.drop([name for name in present if name not in needed])
    return [kept, *rest]


def record(**fields: pl.Expr) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())


def item(name: str) -> pl.Expr:
    """A field of the Structs in a list, inside `list.eval` or `list.agg`."""
    return pl.element().struct.field(name)


def listed(name: str) -> pl.Expr:
    """The entries of a List that is a field of the one Struct in a list."""
    return item(name).explode(empty_as_null=False)


def reads_item(expr: pl.Expr, name: str) -> bool:
    """Whether an expression reads `item(name)`, so that a field it ignores need not be computed."""
    return re.search(rf"field_by_name\({name}\)", str(expr)) is not None
