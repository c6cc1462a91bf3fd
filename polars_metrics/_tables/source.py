"""A table's keys and inputs as columns, so that each is computed once and means one thing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column, column
from polars_metrics._core.estimate import complete_rows
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.traits import Trait
from polars_metrics._pipeline.arguments import Entry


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


class Source:
    """The keys and entries of a table, rewritten to read the columns that `prepare` adds."""

    def __init__(
        self,
        schema: pl.Schema,
        keys: Mapping[str, Column],
        entries: Sequence[Entry],
        dependence: Column | None,
        others: Mapping[str, Column],
        overlapping: bool = False,
        on_common_rows: bool = False,
    ) -> None:
        """`others` are stored as keys are.

        Where segments are `overlapping`, an input within each cannot be one column.
        """
        self.schema = schema
        # Longer than any of the frame's names, so that the two cannot clash.
        self._prefix = "_" * (1 + max(map(len, schema.names()), default=0))
        self._overlapping = overlapping
        self._of_frame: dict[str, Column] = {}
        self._of_segment: dict[str, Column] = {}
        self.given = [x for entry in entries for x in entry.columns] + (
            [dependence] if dependence else []
        )

        self.given_keys = keys
        # The name of each key's column, by the name that the table gives it.
        self.keys = {name: f"{self._prefix}key{i}" for i, name in enumerate(keys)}
        self._of_frame |= {self.keys[name]: key for name, key in keys.items()}
        self.others = {name: f"{self._prefix} {name}" for name in others}
        self._of_frame |= {self.others[name]: other for name, other in others.items()}
        self.given += others.values()
        self.entries = [self._rewritten(entry) for entry in entries]
        self._is_common: list[pl.Expr] = []
        if on_common_rows:
            self._count_common_rows_alone()
        if dependence is not None and dependence.traits and overlapping:  # It is a key, like `by`.
            dependence = replace(dependence, traits=dependence.traits | Trait.WINDOW)
        self.dependence = None if dependence is None else self._stored(dependence)

    @property
    def columns_read(self) -> list[str]:
        used = [*self._of_frame.values(), *self.given]
        return list(dict.fromkeys(name for x in used for name in x.expr.meta.root_names()))

    def prepare(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The frame with what is the same in every segment: keys, windows and models."""
        added = frame.with_columns(x.expr.alias(name) for name, x in self._of_frame.items())
        return added.cache() if self.is_costly else added

    @property
    def is_costly(self) -> bool:
        """Whether preparing the frame twice would call a model twice, or draw other values."""
        return any(x.traits & (Trait.PYTHON | Trait.RANDOM) for x in self._of_frame.values())

    def in_segments(self, prepared: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The prepared frame with the inputs that are computed within each segment."""
        if self._of_segment:
            within = {k: x.expr.over(keys) if keys else x.expr for k, x in self._of_segment.items()}
            prepared = prepared.with_columns(**within).cache()
        return prepared.with_columns(self._is_common) if self._is_common else prepared

    def _count_common_rows_alone(self) -> None:
        """Give each call one more input, which is null where any model's row is missing."""
        name, calls = f"{self._prefix}common", [entry.calls[0] for entry in self.entries]
        complete = (complete_rows(x.formula, Inputs(x.metric.name, x.inputs)) for x in calls)
        self._is_common = [pl.when(pl.all_horizontal(complete)).then(True).alias(name)]
        common = Column("y_pred", pl.col(name), pl.Boolean())
        self.entries = [
            replace(entry, calls=[call.reading({**call.inputs, "common": common})])
            for entry, call in zip(self.entries, calls, strict=True)
        ]

    def _rewritten(self, entry: Entry) -> Entry:
        calls = [
            call.reading({name: self._stored(given) for name, given in call.inputs.items()})
            for call in entry.calls
        ]
        return replace(entry, calls=calls)

    def _stored(self, given: Column) -> Column:
        if not given.traits or (self._overlapping and is_by_segment(given)):
            return given
        stored = self._of_segment if is_by_segment(given) else self._of_frame
        # By identity, since two shuffles that are written alike are still two draws.
        known = (name for name, other in stored.items() if other.expr is given.expr)
        name = next(known, f"{self._prefix}input{len(self._of_frame) + len(self._of_segment)}")
        stored[name] = given
        return given.read_from(column(name))
