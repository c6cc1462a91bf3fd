"""The pipeline's summaries of any of a study's observations, in any grouping."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._pipeline.guards import refuse
from polars_metrics._pipeline.observe.observe import observe
from polars_metrics._pipeline.study import Study
from polars_metrics._pipeline.summarise.summariser import Summariser

# What a test needs to know of one side.
SIDE = ("value", "variance", "inflation", "relevant", "units", "size", "weight")
_SPLIT_UNIT = (
    "worst_segments: a unit of `per` lies in several slices. Add the `by` columns that vary "
    "within it to `per`, and pass the unit as cluster=."
)


def inputs_by_slice(study: Study) -> list[Column]:
    """Inputs such as `y.mean()`, which differ between a slice, its rest and the whole."""
    found = study.binding.of_segment.values() if study.unit is None else ()
    return [x for x in found if x.argument != study.settings.depends_by]


class Summaries:
    def __init__(self, study: Study) -> None:
        # Rows are observed as one segment, and a unit in the segment that holds it.
        whole = study.narrowed([]) if study.unit is None else study
        self.study, self._observations = study, observe(whole, study.bound())
        frame = self._observations.frame
        if study.unit is not None:
            frame = refuse(frame, pl.struct(study.unit.keys).is_duplicated(), _SPLIT_UNIT)
        self.rows = frame.collect()
        self.has_aggregates = bool(inputs_by_slice(study))
        self._summarisers: dict[Sequence[str], Summariser] = {}

    def of(
        self,
        rows: pl.DataFrame,
        keys: Sequence[str] = (),
        fields: Sequence[str] = (*SIDE, "n", "n_missing"),
    ) -> pl.DataFrame:
        """A row for each value of the keys. With no keys there is one, even of no rows."""
        if fields not in self._summarisers:
            self._summarisers[fields] = Summariser(self._observations, fields)
        inputs = rows.lazy()
        if self.has_aggregates:
            inputs = self.study.binding.within(inputs, keys)
        found = self._summarisers[fields].of(inputs, keys).select(*keys, *fields).collect()
        return found if keys or len(found) else found.clear(1)

    def sizes(self) -> pl.Series:
        """How many observations each row stands for."""
        weights = self._observations.entries[0].calls[0].inputs.get("weights")
        if weights is None or self._observations.settings.weight_kind != "frequency":
            return pl.repeat(1.0, len(self.rows), eager=True)
        return self.rows.with_columns(size=weights.expr.cast(pl.Float64))["size"]
