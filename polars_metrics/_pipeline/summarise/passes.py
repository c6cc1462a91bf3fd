"""The ways from bound rows to summaries: in one query, or by sums of parts that are merged."""

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._pipeline.observe import counted
from polars_metrics._pipeline.observe.observe import observe
from polars_metrics._pipeline.observe.units import unit_query
from polars_metrics._pipeline.study import MODEL, Study
from polars_metrics._pipeline.summarise.aggregation import Aggregation, reduce
from polars_metrics._pipeline.summarise.summariser import Summariser, summarise

Query: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]

_BATCH = 500_000


@dataclass(frozen=True, eq=False)
class Pass(abc.ABC):
    """Some of a study's metrics and models, which are summarised together."""

    whole: Study
    study: Study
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
        """With the places that the metrics and models have in the whole study."""
        if self.study is self.whole:
            return summaries
        names = {"place": ("metric", self.whole.scorers), MODEL: ("model", self.whole.models)}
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
        return self._placed(summarise(observe(self.study, rows, models), self.fields, self.best))

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        observed = observe(replace(self.study, is_summed=True), sums, models)
        return self._placed(summarise(observed, self.fields, self.best))

    @property
    def can_merge(self) -> bool:
        return all(query.merging is not None for query in self._queries)

    def why_no_merge(self) -> str:
        study = self.study
        if study.unit is None and study.dependence is not None:
            return f"`{study.settings.depends_by}` holds the rows. Use per=, or pl.scan_parquet."
        alone = (replace(self, study=study.narrowed(study.keys, [x])) for x in study.scorers)
        [name] = next(each for each in alone if not each.can_merge).study.scorers
        cure = "Use pl.scan_parquet."
        if all(counted.can_count(calls[name]) for calls in study.models.values()):
            cure = "In evaluate, compare_groups and monitor, pass approximate=True."
        elif study.scorers[name].metric.streams:
            cure = "Declare a few classes with labels=, and leave `method` as it is."
        return f"`{name}` is not made of sums here. {cure}"

    def merging(self) -> tuple[Query, Query]:
        [query], groups = self._queries, [*self.study.stored_keys, *self.study.grouping]
        assert query.merging is not None
        sums, ways = query.merging
        return lambda rows: reduce(rows, groups, sums), lambda parts: reduce(parts, groups, ways)

    @property
    def _queries(self) -> Sequence[Aggregation]:
        """Those that read the rows."""
        study = self.study
        if study.unit is not None:
            return [unit_query(study, study.unit)]
        return Summariser(observe(study, pl.LazyFrame()), self.fields, self.best).queries


class _Counted(Pass):
    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        """In batches, since past some 50,000 groups one query of Polars holds on to the rows."""
        sums_of, merge = self.merging()
        read = [x.expr for x in self.study.entries[0].columns if not x.is_literal]
        names = {name for expr in read for name in expr.meta.root_names()}
        rows = rows.select(*self.study.stored_keys, *self.study.grouping, *sorted(names))

        def counts() -> pl.DataFrame:
            parts = [sums_of(rows.clear()).collect()]
            for batch in rows.collect_batches(chunk_size=_BATCH):
                parts.append(sums_of(batch.lazy()).collect())
                if sum(map(len, parts)) > 4 * len(parts[0]):
                    parts = [merge(pl.concat(parts).lazy()).collect()]
            return merge(pl.concat(parts).lazy()).collect()

        return self.of_sums(pl.defer(counts, schema=sums_of(rows).collect_schema()))

    def merging(self) -> tuple[Query, Query]:
        groups = [*self.study.stored_keys, *self.study.grouping]
        return (
            functools.partial(counted.cells, call=self.study.entries[0].calls[0], keys=groups),
            functools.partial(counted.merged, keys=groups),
        )

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        observed = counted.observe_cells(self.study, sums)
        return self._placed(summarise(observed, self.fields, self.best))


def passes(study: Study, fields: Sequence[str], best: Mapping[str, Better] | None) -> list[Pass]:
    """With `approximate`, each score that is counted has a pass of its own."""
    if not study.is_approximate:
        return [_Exact(study, study, fields, best)]
    models = study.models.values()
    rough = [x for x in study.scorers if all(counted.can_count(calls[x]) for calls in models)]
    exact = [name for name in study.scorers if name not in rough]
    found: list[Pass] = [_Exact(study, study.narrowed(study.keys, exact), fields, best)] * bool(
        exact
    )
    alike: dict[tuple[str, str], list[str]] = {}
    for model, calls in study.models.items():
        for name in rough:
            counted.check_can_count(study, calls[name], fields)
            inputs = str([x.expr for x in calls[name].inputs.values()])
            alike.setdefault((model, inputs), []).append(name)
    for (model, _), names in alike.items():
        found.append(_Counted(study, study.narrowed(study.keys, names, [model]), fields, best))
    return found
