"""One-sided tests of slices against the rest of a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from polars_metrics._analysis.arguments import Task
from polars_metrics._core.inputs import column
from polars_metrics._core.registry import Better
from polars_metrics._core.scope import Scope, record
from polars_metrics._uncertainty.inference import Inference
from polars_metrics._uncertainty.settings import Settings
from polars_metrics._uncertainty.student import t_tails

Number = TypeVar("Number", float, pl.Expr)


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
    # The pooled t. It peaks at the slice that a cause fills, rather than a part or a parent.
    strength: float
    p: float


class SliceTests:
    def __init__(self, task: Task, settings: Settings, better: Better, min_rows: int) -> None:
        self._better, self._min_rows = better, min_rows
        found = Inference(task.measure(Scope()), settings)
        sample, rows = found.sample, found.sample.rows
        self._is_resampled = found.method == "bootstrap"
        self._summary = rows.scope.close(
            record(
                value=found.estimate,
                variance=found.variance(),
                n=rows.size.cast(pl.Int64),
                size=sample.size,
                weight=rows.total.expr,
                relevant=sample.relevant,
                units=sample.units,
            )
        )
        plain = task.measure(Scope())
        self._value = plain.rows.scope.close(plain.values()[0])

    def whole(self, frame: pl.DataFrame) -> dict[str, float]:
        summary: dict[str, float] = frame.lazy().select(self._summary).collect().item()
        return summary

    def run_all(self, frame: pl.DataFrame, groupings: Sequence[tuple[str, ...]]) -> list[Finding]:
        """Test every slice of each set of keys. The strongest finding comes first."""
        return self._run(frame, dict.fromkeys(groupings), exact=False)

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
    ) -> list[Finding]:
        whole = self.whole(frame)
        if whole["value"] is None or whole["variance"] is None:
            return []
        tables = [self._slices(frame, keys, only) for keys, only in groupings.items()]
        slices = [
            Slice(tuple(zip(keys, codes, strict=True)))
            for keys, table in zip(groupings, tables, strict=True)
            for codes in table.select(map(column, keys)).iter_rows()
        ]
        own = pl.concat(table.select("own") for table in tables)
        rests = _flat(own).select(_rest_by_subtraction(whole)).to_series().to_list()
        for i, summary in enumerate(own["own"]):
            if exact or _moves_the_whole(summary, whole):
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
        rows, by = frame.lazy(), [column(key) for key in keys]
        if only is not None:
            codes = [[code for _, code in where.codes] for where in only]
            wanted = pl.LazyFrame(codes, schema=dict.fromkeys(keys, pl.UInt32), orient="row")
            rows = rows.join(wanted, on=by, how="semi")
        summaries = rows.group_by(by).agg(own=self._summary)
        return summaries.filter(pl.col("own").struct.field("size") >= self._min_rows).collect()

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
        m, n = _own("relevant"), _rest("relevant")
        squares = _squares(_own("variance"), m) + _squares(_rest("variance"), n)
        pooled = squares / (m + n - 2) * (1 / m + 1 / n)
        welch = _own("variance") + _rest("variance")
        # Either alone raises false alarms: the one on skewed errors, the other on uneven ones.
        variance = pl.when(pooled > welch).then(pooled).otherwise(welch)
        fewest = pl.min_horizontal(m, n, _own("units"), _rest("units"))
        is_gap = gap.abs() > 1e-12 * _own("value").abs()
        scored = table.with_columns(
            t=pl.when(is_gap).then(gap / variance.sqrt()).otherwise(0 * variance).clip(-1e9, 1e9),
            df=(fewest.round() - 1).clip(1),
            strength=(gap / pooled.sqrt()).fill_nan(0.0),
        )
        tail = t_tails(pl.col("t"), pl.col("df")) / 2
        p = pl.when(pl.col("t") > 0).then(tail).otherwise(1 - tail).fill_nan(None)
        is_testable = (_rest("size") >= self._min_rows) & gap.is_finite()
        shown = _own("n"), _own("value"), _rest("value").alias("rest")
        return scored.select(*shown, "strength", p=pl.when(is_testable).then(p))


def _moves_the_whole(own: Mapping[str, float], whole: Mapping[str, float]) -> bool:
    """Whether a slice is so large or so unlike the whole that its rest must be scored apart."""
    share = own["weight"] / whole["weight"]
    pull = 0.0 if own["value"] is None else share * (own["value"] - whole["value"])
    return share >= 0.1 or pull**2 > 4 * whole["variance"]


def _rest_by_subtraction(whole: Mapping[str, float]) -> pl.Expr:
    """The rest's summary: exact for a plain mean, and close for others if it is like the whole."""
    rest = {name: whole[name] - _own(name) for name in ("n", "size", "weight", "relevant")}
    value = whole["value"] + (whole["value"] - _own("value")) * _own("weight") / rest["weight"]
    m, n = _own("relevant"), rest["relevant"]
    between = m * n / (m + n) * (_own("value") - value) ** 2
    within = _squares(pl.lit(whole["variance"]), m + n) - _squares(_own("variance"), m) - between
    variance = within.clip(0) / (n * (n - 1))
    return record(value=value, variance=variance, **rest, units=pl.lit(whole["units"], pl.Float64))


def _squares(variance_of_mean: pl.Expr, size: pl.Expr) -> pl.Expr:
    return variance_of_mean * size * (size - 1)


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
