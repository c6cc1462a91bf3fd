"""A table's keys and inputs as columns with generated names.

Each is computed once, and no later stage sees a name of the user's, so none can clash with ours.
"""

import copy
from collections.abc import Iterable, Sequence

import polars as pl

from polars_metrics._core.columns import Column, column
from polars_metrics._core.metric import Call
from polars_metrics._core.staged import STATISTICS, statistics_of, with_statistics_stored
from polars_metrics._core.traits import Trait
from polars_metrics._stats.proxy import LABEL, TRUE_STATISTICS, with_true_label


def is_by_segment(given: Column) -> bool:
    """Whether an input is computed within each segment, as `y.mean()` or a bare `y.shift()` is."""
    within = Trait.AGGREGATE | Trait.NEIGHBOURS
    return bool(given.traits & within) and Trait.WINDOW not in given.traits


def refuse_bare(caller: str, inputs: Iterable[Column], reason: str, also: Trait) -> None:
    for given in inputs:
        if is_by_segment(given) and given.traits & (Trait.NEIGHBOURS | also):
            raise ValueError(
                f"{caller}: `{given.argument}` depends on other rows, as a shift or a rank does, "
                f"but {reason}. Make it a column first, with .over(series, order_by=time)."
            )


class Binding:
    """What the user wrote for each generated name."""

    def __init__(self) -> None:
        self.of_frame: dict[str, Column] = {}
        self.of_segment: dict[str, Column] = {}
        # The statistics of each row that staged formulas read, made from the columns `of_frame`.
        self._statistics: dict[str, pl.Expr] = {}
        # By identity, since two shuffles that are written alike are still two draws.
        self._references: dict[int, pl.Expr] = {}
        # Once the rows are bound, what the user wrote for them.
        self._written: dict[str, Column] = {}

    def key(self, name: str, given: Column) -> Column:
        """A column of the whole frame, whatever rows it depends on."""
        self.of_frame[name] = given
        return given.read_from(pl.col(name))

    def input(self, given: Column) -> Column:
        """The same input, read from its column. A number stays a number."""
        if given.is_literal:
            return given
        if id(given.expr) not in self._references:
            name = f"input{len(self._references)}"
            (self.of_segment if is_by_segment(given) else self.of_frame)[name] = given
            self._references[id(given.expr)] = pl.col(name)
        return given.read_from(self._references[id(given.expr)])

    def call(self, given: Call[Column]) -> Call[Column]:
        """The same call, reading its inputs and any statistics of its rows from their columns."""
        call = given.with_inputs({name: self.input(x) for name, x in given.inputs.items()})
        statistics = statistics_of(call)
        if statistics is None or any(map(is_by_segment, given.inputs.values())):
            return call
        stored = {STATISTICS: self._stored(statistics)}
        if LABEL in call.inputs and (of_truth := statistics_of(with_true_label(call))):
            stored[TRUE_STATISTICS] = self._stored(of_truth)
        return call.with_inputs({**call.inputs, **stored})

    def _stored(self, statistics: Column) -> Column:
        known = (name for name, x in self._statistics.items() if x.meta.eq(statistics.expr))
        name = next(known, f"statistics{len(self._statistics)}")
        self._statistics[name] = statistics.expr
        return statistics.read_from(pl.col(name))

    def sources_of(self, given: Column) -> list[str]:
        """The user's columns that a bound input is made from."""
        written = self._written or self.of_frame | self.of_segment
        return _roots(written[name] for name in given.expr.meta.root_names() if name in written)

    @property
    def columns_read(self) -> list[str]:
        return _roots([*self.of_frame.values(), *self.of_segment.values()])

    @property
    def is_costly(self) -> bool:
        """Whether binding twice would call a model twice, or draw other values."""
        return any(x.traits & (Trait.PYTHON | Trait.RANDOM) for x in self.of_frame.values())

    def bind(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """All that is the same in every segment, and what the other inputs are made from."""
        columns = {name: column(root) for name, root in self._sources.items()}
        columns |= {name: x.expr for name, x in self.of_frame.items()}
        # With no column at all, the rows would be lost.
        columns = columns or {"row": pl.repeat(True, pl.len())}
        rows = frame.with_columns(**columns).select(list(columns))
        rows = with_statistics_stored(rows, self._statistics) if self._statistics else rows
        return rows.cache() if self.is_costly else rows

    def within(self, rows: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """Bound rows, with the inputs that are computed within each group of these keys."""
        if not self.of_segment:
            return rows
        # For this one step the user's names are back, so ours make way.
        aside = "_" * max(map(len, self._sources.values()), default=0)
        names = [name for name in rows.collect_schema() if name not in self.of_segment]
        groups = [aside + key for key in keys]
        return (
            rows.select(
                *(pl.col(name).alias(aside + name) for name in names),
                *(pl.col(name).alias(root) for name, root in self._sources.items()),
            )
            .with_columns(
                (x.expr.over(groups) if groups else x.expr).alias(aside + name)
                for name, x in self.of_segment.items()
            )
            .select(pl.col(aside + name).alias(name) for name in [*names, *self.of_segment])
            .cache()
        )

    def again(self) -> "Binding":
        """For rows that are bound already."""
        same = copy.copy(self)
        same.of_frame = {name: x.read_from(pl.col(name)) for name, x in self.of_frame.items()}
        stored = [*self._sources, *self._statistics]
        same.of_frame |= {name: Column("", pl.col(name), pl.Null()) for name in stored}
        same._statistics, same._written = {}, self._written or self.of_frame | self.of_segment
        return same

    @property
    def _sources(self) -> dict[str, str]:
        return {f"source{i}": root for i, root in enumerate(_roots(self.of_segment.values()))}


def _roots(columns: Iterable[Column]) -> list[str]:
    return list(dict.fromkeys(name for x in columns for name in x.expr.meta.root_names()))
