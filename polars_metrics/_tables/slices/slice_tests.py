"""One-sided tests of slices against the rest of a frame."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from polars_metrics._core.columns import Column, column, computed_once
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Better, Call
from polars_metrics._core.scope import Scope, record
from polars_metrics._pipeline.decide.unpaired import (
    LARGEST_T,
    ROUNDING,
    more_cautious,
    pooled_variance,
    squares,
)
from polars_metrics._pipeline.progress import Bar
from polars_metrics._tables.tidy import details
from polars_metrics._uncertainty.intervals.bootstrap import Bootstrap
from polars_metrics._uncertainty.intervals.interval import Interval
from polars_metrics._uncertainty.intervals.methods import interval_of
from polars_metrics._uncertainty.settings import Settings
from polars_metrics._uncertainty.student import t_tails
from polars_metrics._uncertainty.variances.sample import Sample

Number = TypeVar("Number", float, pl.Expr)

_LARGE_SHARE = 0.1
# A difference of two sums below this share of them is rounding error.
_SUMS_ROUNDING = 1e-9


@dataclass(frozen=True)
class Slice:
    """The rows where some key columns, which hold codes, have these codes."""

    codes: tuple[tuple[str, int], ...]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(key for key, _ in self.codes)

    @property
    def rows(self) -> pl.Expr:
        return pl.all_horizontal(column(key) == code for key, code in self.codes)

    def lies_in(self, other: "Slice") -> bool:
        return set(other.codes) < set(self.codes)


@dataclass(frozen=True)
class Finding:
    slice: Slice
    n: int
    value: float
    rest: float
    # The pooled t. It is highest for the slice that has all of a problem's rows and no others.
    strength: float
    p: float


class SliceTests:
    def __init__(
        self,
        call: Call[Column],
        dependence: Column | None,
        settings: Settings,
        better: Better,
        min_rows: int,
    ) -> None:
        self._better, self.min_rows = better, min_rows
        given = {**call.inputs, **({"dependence": dependence} if dependence else {})}

        def interval(columns: Mapping[str, Column]) -> Interval:
            estimate = Estimate(
                [call.reading({k: columns[k] for k in call.inputs})], Scope(), for_interval=True
            )
            sample = Sample(estimate, settings, columns.get("dependence"))
            return interval_of(sample, settings)

        def aggregate(result: Callable[[Interval], pl.Expr]) -> pl.Expr:
            def build(columns: Mapping[str, Column]) -> pl.Expr:
                found = interval(columns)
                return found.sample.estimate.close(result(found))

            return computed_once(given, build)

        plain = {name: each.read_from(pl.col(name)) for name, each in given.items()}
        self._is_resampled = isinstance(interval(plain), Bootstrap)
        # An aggregate input differs between a slice, its rest and the whole.
        self._has_aggregates = any(each.traits for each in given.values())
        self._summary = aggregate(_summary)
        self._value = aggregate(lambda found: found.sample.value)
        self.details = aggregate(lambda found: record(**details(found.sample, found)))

    def whole(self, frame: pl.DataFrame) -> dict[str, float]:
        summary: dict[str, float] = frame.lazy().select(self._summary).collect().item()
        return summary

    def run_all(
        self, frame: pl.DataFrame, groupings: Sequence[tuple[str, ...]], bar: Bar
    ) -> list[Finding]:
        """Test every slice of each set of keys. The strongest finding comes first."""
        return self._run(frame, dict.fromkeys(groupings), exact=False, bar=bar)

    def run(
        self, frame: pl.DataFrame, slices: Sequence[Slice], *, exact: bool = False
    ) -> list[Finding]:
        groupings: dict[tuple[str, ...], list[Slice]] = {}
        for where in slices:
            groupings.setdefault(where.keys, []).append(where)
        return self._run(frame, groupings, exact=exact) if slices else []

    def badness(self, value: Number) -> Number:
        return {"lower": value, "higher": -value, "zero": abs(value)}[self._better]

    def _run(
        self,
        frame: pl.DataFrame,
        groupings: Mapping[tuple[str, ...], Sequence[Slice] | None],
        *,
        exact: bool,
        bar: Bar = iter,
    ) -> list[Finding]:
        whole = self.whole(frame)
        if whole["value"] is None or whole["variance"] is None:
            return []
        tables = [self._slices(frame, keys, only) for keys, only in bar(groupings.items())]
        slices = [
            Slice(tuple(zip(keys, codes, strict=True)))
            for keys, table in zip(groupings, tables, strict=True)
            for codes in table.select(map(column, keys)).iter_rows()
        ]
        own = pl.concat(table.select("own", "siblings") for table in tables)
        rests = _flat(own.select("own")).select(_rest_by_subtraction(whole)).to_series().to_list()
        for i, summary in enumerate(own["own"]):
            if exact or self._has_aggregates or _moves_the_whole(summary, whole):
                rests[i] = self._rest(frame.remove(slices[i].rows), rests[i], whole)
        table = own.with_columns(rest=pl.Series(rests, dtype=own.schema["own"]))
        tested = zip(slices, self._test(_flat(table)).iter_rows(), strict=True)
        findings = [Finding(where, *row) for where, row in tested if row[-1] is not None]
        return sorted(
            findings, key=lambda f: (-_rounded(f.strength), len(f.slice.codes), f.slice.codes)
        )

    def _slices(
        self, frame: pl.DataFrame, keys: tuple[str, ...], only: Sequence[Slice] | None
    ) -> pl.DataFrame:
        """Each slice that is large enough, with its own summary and that of its siblings."""
        by = [column(key) for key in keys]
        summaries = frame.lazy().group_by(by).agg(own=self._summary).collect()
        siblings = _flat(summaries.select("own")).select(self._siblings()).to_series()
        table = summaries.with_columns(siblings=siblings)
        if only is not None:
            codes = [[code for _, code in where.codes] for where in only]
            wanted = pl.DataFrame(codes, schema=dict.fromkeys(keys, pl.UInt32), orient="row")
            table = table.join(wanted, on=by, how="semi")
        return table.filter(pl.col("own").struct.field("size") >= self.min_rows)

    def _siblings(self) -> pl.Expr:
        """The mean of the other slices' own values, which for a plain mean is their pooled one."""
        is_defined = _own("value").is_finite()
        # A tiny slice's R2 can be anything, so those count only if there is nothing else.
        is_large = is_defined & (_own("size") >= self.min_rows)
        counts = is_large | (is_defined & (is_large.sum() < 2))
        weight = pl.when(counts).then(_own("relevant") * _own("weight") / _own("size"))

        def of_others(term: pl.Expr) -> pl.Expr:
            return term.sum() - term.fill_null(0.0)

        whole = pl.when(counts.sum() > 1).then(of_others(weight))
        return record(
            value=of_others(weight * _own("value")) / whole,
            variance=of_others(weight**2 * _own("variance")) / whole**2,
        )

    def _rest(
        self, rows: pl.DataFrame, rough: dict[str, float], whole: dict[str, float]
    ) -> dict[str, float]:
        if not self._is_resampled:
            return self.whole(rows)
        # A bootstrap of the rest of every slice would cost far more than it could change.
        variance = whole["variance"] * whole["size"] / max(rough["size"], 1)
        value = rows.lazy().select(self._value).collect().item()
        return {**rough, "value": value, "variance": variance}

    def _test(self, table: pl.DataFrame) -> pl.DataFrame:
        gap = self.badness(_own("value")) - self.badness(_rest("value"))
        # Pooling slices with unlike base rates or means flatters an AUC or an R2. So the slice
        # must also be worse than its siblings are, each scored by itself.
        to_siblings = self.badness(_own("value")) - self.badness(pl.col("siblings.value"))
        is_nearer = (to_siblings < gap - _SUMS_ROUNDING * gap.abs()).fill_null(False)
        gap = pl.when(is_nearer).then(to_siblings).otherwise(gap)
        of_siblings = pl.when(is_nearer).then(pl.col("siblings.variance"))
        m, n = _own("relevant"), _rest("relevant")
        pooled = pooled_variance(_own("variance"), m, _rest("variance"), n)
        welch = _own("variance") + pl.max_horizontal(_rest("variance"), of_siblings)
        variance = more_cautious(pooled, welch)
        fewest = pl.min_horizontal(m, n, _own("units"), _rest("units"))
        is_gap = gap.abs() > ROUNDING * _own("value").abs()
        scored = table.with_columns(
            t=pl.when(is_gap)
            .then(gap / variance.sqrt())
            .otherwise(0 * variance)
            .clip(-LARGEST_T, LARGEST_T),
            df=(fewest.round() - 1).clip(1),
            strength=(gap / pooled.sqrt()).fill_nan(0.0),
        )
        tail = t_tails(pl.col("t"), pl.col("df")) / 2
        p = pl.when(pl.col("t") > 0).then(tail).otherwise(1 - tail).fill_nan(None)
        is_testable = (_rest("size") >= self.min_rows) & gap.is_finite()
        shown = _own("n"), _own("value"), _rest("value").alias("rest")
        return scored.select(*shown, "strength", p=pl.when(is_testable).then(p))


def _summary(interval: Interval) -> pl.Expr:
    sample = interval.sample
    return record(
        value=sample.value,
        variance=interval.variance(),
        n=sample.rows.size.cast(pl.Int64),
        size=sample.size,
        weight=sample.rows.total.expr,
        relevant=interval.relevant(),
        units=sample.units,
    )


def _moves_the_whole(own: Mapping[str, float], whole: Mapping[str, float]) -> bool:
    """Whether a slice is so large or so unlike the whole that its rest must be scored apart."""
    share = own["weight"] / whole["weight"]
    pull = 0.0 if own["value"] is None else share * (own["value"] - whole["value"])
    return share >= _LARGE_SHARE or abs(pull) > 2 * math.sqrt(whole["variance"])


def _rest_by_subtraction(whole: Mapping[str, float]) -> pl.Expr:
    """The rest's summary: exact for a plain mean, and close for others if it is like the whole."""
    rest = {name: whole[name] - _own(name) for name in ("n", "size", "weight", "relevant")}
    value = whole["value"] + (whole["value"] - _own("value")) * _own("weight") / rest["weight"]
    m, n = _own("relevant"), rest["relevant"]
    between = m * n / (m + n) * (_own("value") - value) ** 2
    within = squares(pl.lit(whole["variance"]), m + n) - squares(_own("variance"), m) - between
    variance = within.clip(0) / (n * (n - 1))
    return record(value=value, variance=variance, **rest, units=pl.lit(whole["units"], pl.Float64))


def _flat(summaries: pl.DataFrame) -> pl.DataFrame:
    """Plain columns, since Polars 2.0 can panic when `when` reads a Struct."""
    return summaries.unnest(summaries.columns, separator=".")


def _own(field: str) -> pl.Expr:
    return pl.col(f"own.{field}")


def _rest(field: str) -> pl.Expr:
    return pl.col(f"rest.{field}")


def _rounded(strength: float) -> float:
    """So that two names for the same rows tie, and the shorter is preferred."""
    return float(f"{strength:.9g}")
