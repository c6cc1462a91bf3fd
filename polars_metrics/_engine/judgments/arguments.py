"""The arguments of a search, in which a key or an attribute may come from either frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_metrics._blocks.orderings.id_lists import common_id
from polars_metrics._core.columns import Column, to_expr
from polars_metrics._core.inputs import Inputs
from polars_metrics._engine.arguments import Arguments
from polars_metrics._engine.bind import Binding
from polars_metrics._engine.frames import converted, lazy
from polars_metrics._engine.request import ITEM, Judgments


class JudgedArguments:
    """What is in the run goes to its binding, and what is in the judgments is bound here."""

    def __init__(
        self,
        caller: str,
        of_run: Arguments,
        binding: Binding,
        options: Mapping[str, Any],
        y_true: object,
        unit_keys: Sequence[str],
        reads: object,
    ) -> None:
        self._caller, self._of_run, self._binding = caller, of_run, binding
        rows, schema = converted(caller, options["judgments"], reads, argument="judgments")
        self._rows = lazy(caller, rows, "judgments")
        self._own = Arguments(caller, schema, "`judgments`")
        self.names = self._own.schema.names()
        relevance = {"y_true": self._own.one("y_true", y_true)}
        self._columns = {"relevance": Inputs(caller, relevance).bounded("y_true")}
        self._attributes: dict[str, str] = {}

        binding.key(ITEM, of_run.one("item", options["item"]))
        ids = [*self._own.keys(options["per"], argument="per").values()]
        ids.append(self._own.one("item", options["item"]))
        for name, judged in zip([*unit_keys, ITEM], ids, strict=True):
            given = binding.of_frame[name]
            dtype = self._id_dtype(given, judged)
            binding.key(name, replace(given, expr=given.expr.cast(dtype), dtype=dtype))
            self._columns[name] = judged.expr.cast(dtype)

    def keys(self, by: Sequence[object]) -> dict[str, str]:
        stored: dict[str, str] = {}
        for key in by:
            for side in self._holding("by", key):
                for name, given in side.keys([key]).items():
                    self._bind(side, stored.setdefault(name, f"key{len(stored)}"), name, given)
        return stored

    def attribute(self, option: str, value: object) -> Column:
        sides = self._holding(option, value)
        bound = [self._bind(side, option, option, side.one(option, value)) for side in sides]
        return bound[0]

    def judgments(self) -> Judgments:
        return Judgments(self._rows.select(**self._columns), self._attributes)

    def _holding(self, argument: str, value: object) -> list[Arguments]:
        """The frames that hold a value. One that is in neither raises as the run's."""
        expr = to_expr(self._caller, argument, value)
        return [side for side in (self._of_run, self._own) if side.has(expr)] or [self._of_run]

    def _bind(self, side: Arguments, stored: str, called: str, given: Column) -> Column:
        if side is self._of_run:
            return self._binding.key(stored, given)
        self._columns[f"judged {stored}"], self._attributes[stored] = given.expr, called
        return given.read_from(pl.col(stored))

    def _id_dtype(self, of_run: Column, judged: Column) -> pl.DataType:
        if (common := common_id(of_run.dtype, judged.dtype)) is None:
            raise TypeError(
                f"{self._caller}: `{of_run.argument}` is {of_run.dtype} in the frame and "
                f"{judged.dtype} in `judgments`, so no id could match. Cast one of them."
            )
        return common
