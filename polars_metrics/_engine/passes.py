"""The ways from bound rows to summaries: in one query, or by sums of parts that are merged."""

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._engine import approximate as counted
from polars_metrics._engine.observe import observe
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.summarise import Summariser, summarise
from polars_metrics._engine.sums import Aggregation, reduce
from polars_metrics._engine.units import unit_query

Query: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]

_BATCH = 500_000


@dataclass(frozen=True, eq=False)
class Pass(abc.ABC):
    """Some of a request's metrics and models, which are summarised together."""

    whole: Request
    request: Request
    fields: Sequence[str]
    best: Mapping[str, Better] | None

    @property
    def can_merge(self) -> bool:
        return True

    def why_no_merge(self) -> str:
        return ""

    @abc.abstractmethod
    def merging(self) -> tuple[Query, Query]:
        """From bound rows to their sums, and from the sums of several parts to those of all."""

    @abc.abstractmethod
    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame: ...

    @abc.abstractmethod
    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame: ...

    def _placed(self, summaries: pl.LazyFrame) -> pl.LazyFrame:
        """With the places that the metrics and models have in the whole request."""
        if self.request is self.whole:
            return summaries
        names = {"place": ("metric", self.whole.choices), MODEL: ("model", self.whole.models)}
        return summaries.with_columns(
            pl.col(source)
            .replace_strict(list(order), range(len(order)))
            .cast(pl.UInt32)
            .alias(name)
            for name, (source, order) in names.items()
            if name != MODEL or not self.whole.is_long
        )


class _Exact(Pass):
    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        return self._placed(summarise(observe(self.request, rows, models), self.fields, self.best))

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        observed = observe(replace(self.request, is_summed=True), sums, models)
        return self._placed(summarise(observed, self.fields, self.best))

    @property
    def can_merge(self) -> bool:
        return all(query.merging is not None for query in self._queries)

    def why_no_merge(self) -> str:
        request = self.request
        if request.unit is None and request.dependence is not None:
            return f"`{request.settings.depends_by}` holds the rows. Use per=, or pl.scan_parquet."
        alone = (
            replace(self, request=request.narrowed(request.keys, [x])) for x in request.choices
        )
        [name] = next(each for each in alone if not each.can_merge).request.choices
        cure = "Use pl.scan_parquet."
        if all(counted.can_count(calls[name]) for calls in request.models.values()):
            cure = "In evaluate, compare_groups and monitor, pass approximate=True."
        elif request.choices[name].metric.streams:
            cure = "Declare a few classes with labels=, and leave `method` as it is."
        return f"`{name}` is not made of sums here. {cure}"

    def merging(self) -> tuple[Query, Query]:
        [query], groups = self._queries, [*self.request.stored_keys, *self.request.grouping]
        assert query.merging is not None
        sums, ways = query.merging
        return lambda rows: reduce(rows, groups, sums), lambda parts: reduce(parts, groups, ways)

    @property
    def _queries(self) -> Sequence[Aggregation]:
        """Those that read the rows."""
        request = self.request
        if request.unit is not None:
            return [unit_query(request, request.unit)]
        return Summariser(observe(request, pl.LazyFrame()), self.fields, self.best).queries


class _Counted(Pass):
    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        """In batches, since past some 50,000 groups one query of Polars holds on to the rows."""
        sums_of, merge = self.merging()
        read = [x.expr for x in self.request.entries[0].columns if not x.is_literal]
        names = {name for expr in read for name in expr.meta.root_names()}
        rows = rows.select(*self.request.stored_keys, *self.request.grouping, *sorted(names))

        def counts() -> pl.DataFrame:
            parts = [sums_of(rows.clear()).collect()]
            for batch in rows.collect_batches(chunk_size=_BATCH):
                parts.append(sums_of(batch.lazy()).collect())
                if sum(map(len, parts)) > 4 * len(parts[0]):
                    parts = [merge(pl.concat(parts).lazy()).collect()]
            return merge(pl.concat(parts).lazy()).collect()

        return self.of_sums(pl.defer(counts, schema=sums_of(rows).collect_schema()))

    def merging(self) -> tuple[Query, Query]:
        groups = [*self.request.stored_keys, *self.request.grouping]
        return (
            functools.partial(counted.cells, call=self.request.entries[0].calls[0], keys=groups),
            functools.partial(counted.merged, keys=groups),
        )

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        observed = counted.observe_cells(self.request, sums)
        return self._placed(summarise(observed, self.fields, self.best))


def passes(
    request: Request, fields: Sequence[str], best: Mapping[str, Better] | None
) -> list[Pass]:
    """With `approximate`, each score that is counted has a pass of its own."""
    if not request.is_approximate:
        return [_Exact(request, request, fields, best)]
    models = request.models.values()
    rough = [x for x in request.choices if all(counted.can_count(calls[x]) for calls in models)]
    exact = [name for name in request.choices if name not in rough]
    found: list[Pass] = [
        _Exact(request, request.narrowed(request.keys, exact), fields, best)
    ] * bool(exact)
    alike: dict[tuple[str, str], list[str]] = {}
    for model, calls in request.models.items():
        for name in rough:
            counted.check_can_count(request, calls[name], fields)
            inputs = str([x.expr for x in calls[name].inputs.values()])
            alike.setdefault((model, inputs), []).append(name)
    for (model, _), names in alike.items():
        found.append(
            _Counted(request, request.narrowed(request.keys, names, [model]), fields, best)
        )
    return found
