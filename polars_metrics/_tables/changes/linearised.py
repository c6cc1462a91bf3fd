"""A function of sums as the mean of a score for each row, as far as one change goes.

The score is the row's terms times the metric's gradient, averaged along the straight line from one
period's means to the other's. So the mean score changes by as much as the metric does.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import ColumnScope
from polars_metrics._core.stat import ONE, ZERO, Slope, add_up
from polars_metrics._engine.aggregation import Aggregation, stacked
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL, Entry
from polars_metrics._engine.stored.names import with_named_inputs
from polars_metrics._engine.stored.parts import parts_of, variants_of, whole
from polars_metrics._engine.sums import Sums
from polars_metrics._stats.delta import sum_of_products
from polars_metrics._stats.design import Times
from polars_metrics._stats.sample import Sample
from polars_metrics._tables.changes.periods import CLUSTER, IS_BEFORE, Part

_NODES = 16
_ROUNDING = 1e-12


def linearised(parts: Sequence[Part]) -> pl.LazyFrame:
    """Sums of the scores, for each model, segment, period and cluster.

    `weight`, `score` and `magnitude` (of the score's terms) are weighted sums. `count` is the
    observations, and `square0` to `square2` are the sums of the score's powers that a variance
    needs. `growth` is what the change in the total weight adds to a metric that is a total.
    """
    cells = []
    for number, entries in enumerate(
        zip(*(part.observations.entries for part in parts), strict=True)
    ):
        sides = [
            (_Terms if x.observations.request.stored is None else _StoredTerms)(x, entry, number)
            for x, entry in zip(parts, entries, strict=True)
        ]
        if sides[0].shape != sides[-1].shape:
            before, after = ([x.dtype for x in entry.columns] for entry in entries)
            raise TypeError(
                f"explain_change: `{entries[0].metric}` is another formula for the "
                f"inputs of the frame, {after}, than for those of `reference`, {before}. Give both "
                "the same dtypes, or name the classes with labels=."
            )
        slopes = sides[-1].mean_slopes(pl.concat(side.sums() for side in sides)).cache()
        cells += [side.cells(slopes) for side in sides]
    return pl.concat(cells)


class _Terms:
    """One model's metric in one frame: the terms that it sums, and its slope on each."""

    def __init__(self, part: Part, entry: Entry, number: int) -> None:
        found, scope, self._keys, self._query = (
            part.observations,
            ColumnScope(),
            part.keys,
            Aggregation(),
        )
        model = pl.col(MODEL) if found.is_stacked else pl.lit(number, pl.UInt32)
        self._frame = part.frame.with_columns(model.alias(MODEL))
        estimate = Estimate(entry.calls, scope, has_copies=found.design.has_copies)
        self._sample = Sample(estimate, found.design)
        gradient, rows = estimate.stats[0].gradient, estimate.rows
        found.request.settings.check_fits(entry.calls[0])
        found.design.check_weights(found.request.caller, entry.calls[0])
        self._slopes = [] if gradient is None else gradient()
        if not self._slopes or any(slope.to_rows is not None for slope in self._slopes):
            raise _no_function_of_sums(found, entry)

        values = scope.bind_all(slope.value for slope in self._slopes)
        results = {f"slope{i}": value for i, value in enumerate(values)}
        # It is 0 for a metric that stays the same when every row is repeated.
        scaled = [value * slope.sum for value, slope in zip(values, self._slopes, strict=True)]
        is_total = add_up(scaled).abs() > _ROUNDING * add_up([x.abs() for x in scaled])
        results["scaling"] = pl.when(is_total).then(add_up(scaled)).otherwise(0.0)
        self._query.add(0, scope, results, [])
        self._weight = pl.col(self._query.column_of(rows.weighted(ONE).sum()))
        if (sums := Sums.of(self._query.reductions, {}, times=pl.col("times"))) is None:
            raise _no_function_of_sums(found, entry)
        self._reductions, self._ways = sums.from_rows, sums.from_parts
        # Two frames' sums can be merged only if they mean the same, class for class.
        arithmetic = [x for stage in scope.stages(results)[1] for x in stage.values()]
        self.shape = (
            [str(x) for x in (*arithmetic, *self._ways.values())],
            [list(slope.within.values()) for slope in self._slopes],
        )

    def sums(self) -> pl.LazyFrame:
        reductions = {name: x.cast(pl.Float64) for name, x in self._reductions.items()}
        return self._frame.group_by(MODEL, IS_BEFORE).agg(**reductions)

    def mean_slopes(self, sums: pl.LazyFrame) -> pl.LazyFrame:
        """By Gauss-Legendre quadrature. A point on the line is a blend of the periods' rows."""
        places, widths = np.polynomial.legendre.leggauss(_NODES)
        nodes = [
            {"place": pl.lit((1 + x) / 2), "width": pl.lit(width / 2)}
            for x, width in zip(places, widths, strict=True)
        ]
        place, width, total, weight = *map(pl.col, ("place", "width", "total")), self._weight
        part = pl.when(IS_BEFORE).then(1 - place).otherwise(place)
        gain = pl.when(IS_BEFORE).then(-weight).otherwise(weight)
        point = [MODEL, "place", "width", "total", "gain"]
        blends = (
            stacked(sums, [MODEL, IS_BEFORE, *self._ways], nodes)
            .with_columns(
                total=(part * weight).sum().over(MODEL, "place"),
                gain=gain.sum().over(MODEL, "place"),
            )
            .with_columns(times=part * total / weight)
            .group_by(point)
            .agg(**self._ways)
        )
        slopes = pl.col(f"slope{i}" for i in range(len(self._slopes))).fill_null(float("nan"))
        growth = width * pl.col("scaling") * pl.col("gain") / total
        points = self._query.finish(blends, point)
        return points.group_by(MODEL).agg((slopes * total * width).sum(), growth=growth.sum())

    def cells(self, slopes: pl.LazyFrame) -> pl.LazyFrame:
        sample, rows, frame = self._sample.in_long_stretches(), self._sample.rows, self._frame
        cluster = pl.col(CLUSTER)
        if sample.is_ordered and sample.cluster is not None:  # Each period has its own stretches.
            cluster = 2 * sample.cluster.over(MODEL, IS_BEFORE) + pl.col(IS_BEFORE)
        terms = [
            pl.col(f"slope{i}") * slope.term.cast(pl.Float64).fill_null(ZERO)
            for i, slope in enumerate(self._slopes)
        ]
        keys = [MODEL, *self._keys, IS_BEFORE, CLUSTER]
        scored = (
            frame.with_columns(cluster.alias(CLUSTER))
            .filter(rows.counted)
            .join(slopes, on=MODEL, nulls_equal=True)
            .select(
                *keys,
                "growth",
                weight=ONE if rows.weight is None else rows.weight,
                score=add_up(terms),
                magnitude=add_up([term.abs() for term in terms]),
            )
        )
        weight, score = pl.col("weight"), pl.col("score")
        square = weight if sample.has_repeats else weight * weight
        return scored.group_by(keys).agg(
            pl.col("growth").first(),
            weight.sum(),
            (pl.col("score", "magnitude") * weight).sum(),
            count=weight.sum() if sample.has_repeats else pl.len().cast(pl.Float64),
            square0=square.sum(),
            square1=(square * score).sum(),
            square2=(square * score * score).sum(),
        )


class _StoredTerms(_Terms):
    """The same from stored sums, in which a score's square is made of its terms' products."""

    def __init__(self, part: Part, entry: Entry, number: int) -> None:
        self._request, self._entry = part.observations.request, with_named_inputs(entry)
        super().__init__(part, self._entry, number)

    def sums(self) -> pl.LazyFrame:
        sums, parts = self._parts(self._query)
        return sums.of_groups(parts, [MODEL, IS_BEFORE]).cast(dict.fromkeys(self._ways, pl.Float64))

    def cells(self, slopes: pl.LazyFrame) -> pl.LazyFrame:
        sample, rows, query = self._sample, self._sample.rows, Aggregation()
        assert isinstance(rows.scope, ColumnScope)
        one = Slope(ONE, rows.total.expr, ONE)
        terms = [replace(x, value=pl.col(f"slope{i}")) for i, x in enumerate(self._slopes)]

        def products(own: Sequence[Slope], others: Sequence[Slope]) -> pl.Expr:
            pairs = itertools.product(own, others)
            return add_up([a.value * b.value * sum_of_products(sample, a, b) for a, b in pairs])

        results = {
            "weight": rows.total.expr,
            "score": add_up([x.value * x.sum for x in terms]),
            "magnitude": add_up([(x.value * x.sum).abs() for x in terms]),
            "count": sample.size,
            "square0": products([one], [one]),
            "square1": products([one], terms),
            "square2": products(terms, terms),
        }
        query.add(0, rows.scope, results, [])
        weight = pl.col(query.column_of(rows.weighted(ONE).sum()))
        sums, parts = self._parts(query)
        parts = parts.filter(weight > 0)
        if isinstance(times := sample.in_long_stretches().design.dependence, Times):
            stretch = times.cluster_of(times.key.expr).over(MODEL, IS_BEFORE)
            parts = parts.with_columns((2 * stretch + pl.col(IS_BEFORE)).alias(CLUSTER))
        keys = [MODEL, *self._keys, IS_BEFORE, CLUSTER]
        cells = sums.of_groups(parts, keys).join(slopes, on=MODEL, nulls_equal=True)
        found = query.finish(cells, [*keys, "growth", *(f"slope{i}" for i in range(len(terms)))])
        return found.select(*keys, "growth", *results)

    def _parts(self, query: Aggregation) -> tuple[Sums, pl.LazyFrame]:
        variants = variants_of(self._request, self._entry)
        parts = parts_of(self._request, self._entry, self._frame, query, variants)
        assert query.sums is not None
        return query.sums, whole(self._request, self._entry, parts)


def _no_function_of_sums(found: Observations, entry: Entry) -> ValueError:
    cure = "Use a mean loss or a rate, such as 'mae', 'log_loss' or 'f1'"
    if entry.calls[0].metric.takes("labels") and entry.calls[0].metric.variance == "sums":
        cure = "Name its classes, 32 at most, with labels="
    return ValueError(
        f"{found.request.caller}: `{entry.metric}` is no function of a fixed set of sums here, so "
        f"its change has no parts. {cure}, or pass per= to explain its mean over units."
    )
