"""Observations that are the frame's own rows. They stay wide, and stream."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import complete_rows
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._engine.arguments import Entry
from polars_metrics._engine.choices import check_pair
from polars_metrics._engine.observations import COMMON, RIVAL, Observations


class RowObservations(Observations):
    def shared_by_all(self) -> Self:
        if self.is_stacked:
            raise cannot_pair(self.settings.caller)
        frame = with_common(self.frame, self.entries, self.keys)
        return replace(self, frame=frame.cache(), common=COMMON)

    def against(self, rivals: pl.LazyFrame) -> Sequence[Self]:
        """One part for each set of models whose inputs have the same dtypes.

        Within a set, a column can hold whichever model is the rival and change no value.
        """
        alike: dict[object, dict[int, Call[Column]]] = {}
        for number, entry in enumerate(self.entries):
            [call] = entry.calls
            check_pair(self.settings.caller, self.entries[0].calls[0], call)
            dtypes = tuple((name, given.dtype) for name, given in call.inputs.items())
            alike.setdefault(dtypes, {})[number] = call
        return [self._against_one_of(calls, rivals) for calls in alike.values()]

    def _against_one_of(self, calls: dict[int, Call[Column]], rivals: pl.LazyFrame) -> Self:
        first, chosen = next(iter(calls.values())), {}
        inputs = dict(first.inputs)
        for name, given in first.inputs.items():
            exprs = {number: call.inputs[name].expr for number, call in calls.items()}
            if not all(expr.meta.eq(given.expr) for expr in exprs.values()):
                options = (pl.when(pl.col(RIVAL) == i).then(x) for i, x in exprs.items())
                chosen[f"rival {name}"] = pl.coalesce(options)
                inputs[name] = given.read_from(pl.col(f"rival {name}"))
        frame = self.with_rivals(rivals.filter(pl.col(RIVAL).is_in(list(calls))))
        entries = [replace(x, calls=[*x.calls, first.with_inputs(inputs)]) for x in self.entries]
        return replace(self, frame=frame.with_columns(**chosen), entries=entries)


def with_common(rows: pl.LazyFrame, entries: Sequence[Entry], keys: Sequence[str]) -> pl.LazyFrame:
    """With COMMON: null in a row that a model lacks, unless it lacks the whole segment."""
    calls = (entry.calls[0] for entry in entries)
    scored = [complete_rows(x.formula, Inputs(x.metric.name, x.inputs)) for x in calls]
    flags = {f"scored{i}": flag for i, flag in enumerate(scored)}
    allows = (x | ~(x.any().over(keys) if keys else x.any()) for x in map(pl.col, flags))
    common = pl.when(pl.all_horizontal(allows)).then(True)
    return rows.with_columns(**flags).with_columns(common=common).drop(list(flags))


def cannot_pair(caller: str) -> ValueError:
    return ValueError(
        f"{caller}: with `model_column`, pass per= to say which rows of the models belong "
        "together, such as per='question'. Or pivot the frame to a column for each model, which "
        "`proxy` and a score of a whole corpus need."
    )
