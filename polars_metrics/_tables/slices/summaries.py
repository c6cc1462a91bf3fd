"""The pipeline's summaries of any of a request's observations, in any grouping."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.registry import METRICS
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.observe import observe
from polars_metrics._engine.request import Request
from polars_metrics._engine.summarise import Summariser
from polars_metrics._engine.table import checked
from polars_metrics._stats.design import DEPENDENCES

# What a test needs to know of one side.
SIDE = ("value", "variance", "inflation", "relevant", "units", "size", "weight")
_FIELDS = (*SIDE, "n", "n_missing")
_ALL = pl.lit(True)
# Up to here, grouping by one more key costs next to nothing.
_MOST_CELLS = 2000
_SPLIT_UNIT = (
    "worst_segments: a unit of `per` lies in several slices. Add the `by` columns that vary "
    "within it to `per`, and pass the unit as cluster=."
)


def inputs_by_slice(request: Request) -> list[Column]:
    """Inputs such as `y.mean()`, which differ between a slice, its rest and the whole."""
    found = request.binding.of_segment.values() if request.units is None else ()
    return [x for x in found if x.argument not in DEPENDENCES]


class SliceSummaries:
    def __init__(self, request: Request) -> None:
        # Rows are observed as one segment, and a unit in the segment that holds it.
        whole = request.narrowed([]) if request.units is None else request
        self.request, self._observations = request, observe(whole)
        frame = self._observations.source.frame
        if request.units is not None:
            frame = refuse(
                frame,
                pl.struct(request.units.keys).is_duplicated() & request.units.is_named,
                _SPLIT_UNIT,
            )
        self.rows = frame.collect()
        self.has_aggregates = bool(inputs_by_slice(request))
        # What `share` keeps of the frame that is searched.
        self._shared: pl.DataFrame | None = None
        self._parts: dict[tuple[str, ...], pl.DataFrame] = {}
        self._known: dict[object, pl.DataFrame] = {}
        whole_frame = Summariser.of(self._observations, ["cleared"]).summaries
        checked(whole, whole_frame(Source(self._inputs(self.rows, ())), ())).collect()

    def of_mean(self, name: str) -> "SliceSummaries":
        """The summaries of the mean of a column that is added to the rows, in the same design."""
        [entry] = self._observations.entries
        inputs = {"score": Column("y_pred", pl.col(name), pl.Float64())}
        inputs |= {k: x for k, x in entry.calls[0].inputs.items() if k == "weights"}
        call = METRICS["mean_score"].call(name).with_inputs(inputs)
        request = self._observations.request
        request = replace(request, settings=replace(request.settings, method="auto"))
        other = copy.copy(self)
        other._shared = None
        other._observations = replace(
            self._observations, request=request, entries=[replace(entry, calls=[call])]
        )
        return other

    def share(self, rows: pl.DataFrame, groupings: Sequence[tuple[str, ...]]) -> None:
        """Spare later readings of these rows: the sums by three keys give those of three pairs."""
        self._shared = rows
        query, *others = Summariser.of(self._observations, _FIELDS).queries
        if others or self.has_aggregates or self.request.units is not None:
            return
        if (sums := query.sums) is None or sums.cell is not None:
            return
        counts = {key: rows[key].n_unique() for key in {key for x in groupings for key in x}}
        left, most = list(groupings), min(_MOST_CELLS, len(rows) // 100)
        while left:
            last = left[-1]
            blocks = [(*last, key) for key in sorted(counts) if key not in last]
            small = [x for x in blocks if math.prod(counts[key] for key in x) <= most]
            served = {x: [keys for keys in left if set(keys) <= set(x)] for x in small}
            if served and len(served[block := max(served, key=lambda x: len(served[x]))]) > 1:
                parts = sums.of_rows(rows.lazy(), block).collect()
                self._parts |= dict.fromkeys(served[block], parts)
            left = [keys for keys in left[:-1] if keys not in self._parts]

    def of(
        self, rows: pl.DataFrame, keys: Sequence[str], fields: Sequence[str] = _FIELDS
    ) -> pl.DataFrame:
        """A row for each value of the keys."""
        parts = self._parts.get(tuple(keys)) if rows is self._shared else None
        if parts is not None and fields is _FIELDS:
            return self._of(Source(parts.lazy(), are_sums=True), keys, fields)
        return self._of(Source(self._inputs(rows, keys)), keys, fields)

    def where(
        self, rows: pl.DataFrame, is_held: pl.Expr = _ALL, fields: Sequence[str] = _FIELDS
    ) -> pl.DataFrame:
        """One row, even of no rows."""
        known, key = self._known if rows is self._shared else {}, (is_held.meta, *fields)
        if key not in known:
            found = self._of(Source(self._inputs(rows.lazy().filter(is_held), ())), (), fields)
            known[key] = found if len(found) else found.clear(1)
        return known[key]

    def _of(self, source: Source, keys: Sequence[str], fields: Sequence[str]) -> pl.DataFrame:
        summariser = Summariser.of(self._observations, fields)
        return summariser.summaries(source, keys).select(*keys, *fields).collect()

    def _inputs(self, rows: pl.DataFrame | pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        return (
            self.request.binding.within(rows.lazy(), keys) if self.has_aggregates else rows.lazy()
        )

    def sizes(self) -> pl.Series:
        """How many observations each row stands for."""
        weights = self._observations.entries[0].calls[0].inputs.get("weights")
        if weights is None or self._observations.design.weight_kind != "frequency":
            return pl.repeat(1.0, len(self.rows), eager=True)
        return self.rows.with_columns(size=weights.expr.cast(pl.Float64))["size"]
