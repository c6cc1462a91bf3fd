"""The routes from rows, or from stored sums, to the rows that `summarize` gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels.call_labels import options_of
from polars_metrics._blocks.labels.declared import is_positive
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import ColumnScope
from polars_metrics._engine import approximate, blame
from polars_metrics._engine.aggregation import Aggregation, Source
from polars_metrics._engine.batches import is_large_scan
from polars_metrics._engine.request import MODEL, Entry, Request
from polars_metrics._engine.routes import Counted, Route
from polars_metrics._engine.stored import layout
from polars_metrics._engine.stored.layout import CALL, ROWS, SUMS
from polars_metrics._engine.stored.names import FLAW, with_named_inputs
from polars_metrics._engine.stored.parts import (
    CELL,
    MISSING,
    cells_of,
    described,
    is_counted,
    parts_of,
    variants_of,
    whole,
)
from polars_metrics._engine.stored.reading import each_entry, of_positives
from polars_metrics._engine.stored.wanted import wanted_sums
from polars_metrics._engine.sums import reduce

SEED = "pm_seed"


def writers(request: Request, pairs: Sequence[Entry]) -> list[Route]:
    """Each of the request's entries is stored alone, and those of `pairs` that are sums too."""
    found, exact = list[Route](), list[Entry]()
    for each in each_entry(request):
        [entry] = each.entries
        if is_counted(request, entry):
            approximate.check_can_count(request, entry.calls[0], has_interval=False)
            found.append(_OfCells(each, ["cleared"], {}))
        else:
            exact.append(entry)
    exact += [x for x in pairs if not is_counted(request, x)]
    # Rows are read once for all the entries. Stored sums have rows of their own for each.
    together = [exact] * bool(exact) if request.stored is None else [[entry] for entry in exact]
    return found + [_OfSums(request, (), {}, entries) for entries in together]


@dataclass(frozen=True, eq=False)
class _OfSums(Route):
    entries: Sequence[Entry]

    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        if self.request.stored is None:
            return self._written(Source(rows, is_large_scan=is_large_scan(rows)))
        [entry], [query] = self.entries, self._queries()
        named, variants = with_named_inputs(entry), variants_of(self.request, entry)
        parts = parts_of(self.request, named, rows, query, variants)
        return self.of_sums(whole(self.request, entry, parts))

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        return self._written(Source(sums, are_sums=True))

    def _queries(self) -> Sequence[Aggregation]:
        return [self._plan()[0]]

    def _plan(self) -> tuple[Aggregation, list[str]]:
        """The query, and the text of each entry's call."""
        entries, plans = self.entries, self.request.plans
        key = "writing", *(tuple(entry.calls) for entry in entries)
        if key not in plans:
            query = Aggregation()
            plans[key] = query, [self._add(query, *pair) for pair in enumerate(entries)]
        plan: tuple[Aggregation, list[str]] = plans[key]
        return plan

    def _add(self, query: Aggregation, number: int, entry: Entry) -> str:
        request, scope = self.request, ColumnScope()
        asked, named = described(request, entry), with_named_inputs(entry)
        with blame.Blame(request).of(entry):
            wanted = wanted_sums(request, named)
        if request.stored is not None:
            for held in request.stored.variants(asked).values():
                wanted = {name: x for name, x in wanted.items() if name in held}
        estimate = Estimate(named.calls, scope, has_copies=request.design.has_copies)
        sums = {name: scope.reduce(x) for name, x in wanted.items()} | {FLAW: estimate.worst}
        is_checked = request.stored is None and len(entry.calls) == 1
        results = {
            SUMS: pl.list([x.cast(pl.Float64).fill_null(math.nan) for x in sums.values()]),
            ROWS: scope.reduce(pl.len()).cast(pl.Int64),
            "failure": pl.lit(None, pl.String) if estimate.failure is None else estimate.failure,
            "cleared": blame.cleared(named, estimate) if is_checked else pl.lit(0, pl.Int64),
        }
        query.add(number, scope, results, [column.dtype for column in entry.columns])
        return asked.text(list(sums))

    def _written(self, source: Source) -> pl.LazyFrame:
        request, entries, (query, texts) = self.request, self.entries, self._plan()
        [reduced] = query.reduced(source, request.stored_keys)

        def of_entry(values: Sequence[object]) -> pl.Expr:
            return pl.lit(values).list.get(pl.col("number"))

        models = list(request.models)
        rows = query.finish(reduced, request.stored_keys).with_columns(
            of_entry([models.index(x.model) for x in entries]).alias(MODEL),
            of_entry(texts).alias(CALL),
            of_entry([layout.seed_of(text) for text in texts]).alias(SEED),
            model=of_entry([x.model for x in entries]),
            metric=of_entry([x.metric for x in entries]),
        )
        return _selected(request, blame.Blame(request).failing(rows))


class _OfCells(Counted):
    """One score's cells, end to end in one List."""

    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        if self.request.stored is None:
            return super().of_rows(rows)
        request, [entry] = self.request, self.request.entries
        cells = whole(request, entry, cells_of(rows, variants_of(request, entry)))
        return self.of_sums(approximate.merge(cells, request.stored_keys))

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        request, [entry], keys = self.request, self.request.entries, self.request.stored_keys
        text, sums = described(request, entry).text(CELL), sums.cache()
        of_cells = request if request.stored is None else of_positives(request)
        [call], truth = approximate.observe_cells(of_cells, sums).entries[0].calls, pl.col("truth")
        inputs = Inputs(call.metric.name, call.inputs)
        positive = is_positive(inputs, "y_true", options_of(call)).cast(pl.Float64)
        if inputs.dtype("y_true").is_float():
            positive = pl.when(truth.is_nan()).then(math.nan).otherwise(positive)
        is_scored = pl.when(truth.is_not_null() & pl.col("score").is_not_null())
        numbers = [
            is_scored.then(positive).otherwise(MISSING),
            *(is_scored.then(name).otherwise(0.0) for name in ("low", "high")),
            pl.col("rows").cast(pl.Float64),
            is_scored.then("weight").otherwise(0.0),
        ]
        cells = sums.sort("score", "truth").with_columns(pl.list(numbers).alias(SUMS))
        joined = pl.col(SUMS).explode(empty_as_null=False).implode()
        rows = reduce(cells, keys, {SUMS: joined, ROWS: pl.col("length").sum()})
        # The metric is computed too, since that is what refuses bad rows.
        scores = Counted(of_cells, self.fields, {}).of_sums(sums)
        rows = scores.join(
            rows.with_columns(is_total=False), on=["is_total", *keys], nulls_equal=True
        )
        seed = pl.lit(layout.seed_of(text), pl.Int64)
        return _selected(request, rows.with_columns(pl.lit(text).alias(CALL), seed.alias(SEED)))


def _selected(request: Request, rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(*request.stored_keys, "model", "metric", CALL, SEED, ROWS, SUMS, "cleared")
