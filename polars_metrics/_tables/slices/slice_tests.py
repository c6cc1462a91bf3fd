"""One-sided tests of slices against the rest of a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._engine.directions import badness
from polars_metrics._engine.fields import Columns
from polars_metrics._tables.slices.keys import Labels, Ranges, Slice, as_column, as_slice, slices_of
from polars_metrics._tables.slices.summaries import SIDE, SliceSummaries
from polars_metrics._tables.unpaired import mean_of, squares, with_test

_LARGE_SHARE = 0.1
# A difference of two sums below this share of them is rounding error.
_SUMS_ROUNDING = 1e-9
_VALUE, _SIZE = pl.col("value"), pl.col("size")
_OF_SIBLINGS = ("value", "variance", "inflation", "relevant", "units")
_OWN = pl.Schema(
    {"slice": as_column([]).dtype, "n": pl.Int64()}
    | dict.fromkeys([*SIDE, *(f"siblings_{x}" for x in _OF_SIBLINGS)], pl.Float64())
)


@dataclass(frozen=True)
class SliceTests:
    """Results are frames of `slice`, `n`, `value`, `rest`, `strength`, `p` and `is_large`."""

    summaries: SliceSummaries
    keys: Mapping[str, Labels]
    better: Better
    min_rows: int
    is_resampled: bool

    def badness(self, value: pl.Expr) -> pl.Expr:
        return badness(value, self.better)

    @property
    def is_blank(self) -> pl.Expr:
        """Whether a summary is of enough rows, none with a value. It is reported as untested."""
        return (_SIZE == 0) & (pl.col("n_missing") >= self.min_rows)

    def run(
        self, frame: pl.DataFrame, slices: Sequence[Slice], *, exact: bool = False
    ) -> pl.DataFrame:
        groupings: dict[tuple[str, ...], list[Slice]] = {}
        for where in slices:
            groupings.setdefault(where.keys, []).append(where)
        own = [self.own(frame, keys, only) for keys, only in groupings.items()]
        return self.against_rests(frame, own, exact=exact)

    def own(
        self, frame: pl.DataFrame, keys: tuple[str, ...], only: Sequence[Slice] | None = None
    ) -> pl.DataFrame:
        """The summary of each slice of some keys, and that of its siblings."""
        if only is not None and any(isinstance(self.keys[key], Ranges) for key in keys):
            # A range has no siblings: `screen` has compared it with the other cells.
            table = pl.concat(self.summaries.where(frame, where.rows) for where in only)
            table = table.with_columns(as_column(only))
        else:
            table = self.summaries.of(frame, keys).with_columns(as_slice(keys), **self._siblings())
            if only is not None:
                table = table.join(as_column(only).to_frame(), on="slice", how="semi")
        return table.filter((self.min_rows <= _SIZE) | self.is_blank)

    def against_rests(
        self, frame: pl.DataFrame, own: Sequence[pl.DataFrame], *, exact: bool = False
    ) -> pl.DataFrame:
        """The strongest slice comes first."""
        whole = self.summaries.where(frame).select(pl.col(SIDE).name.prefix("whole_"))
        table = pl.concat([pl.DataFrame(schema=_OWN), *own], how="diagonal").select(_OWN.names())
        table = table.join(whole, how="cross").with_columns(**_rest_by_subtraction())
        is_apart = _moves_the_whole() | exact | self.summaries.has_aggregates
        table = pl.concat([self._own_rests(frame, table.filter(is_apart)), table.remove(is_apart)])
        shown = table.select("slice", "n", "value", rest="their_value")
        # Rounded, so that two names for the same rows tie, and the shorter is preferred.
        order = -pl.col("strength").round_sig_figs(9), pl.col("slice").list.len(), "slice"
        tested = self.one_sided(table.with_columns(**self._nearer_side()))
        return shown.hstack(tested).sort(order, nulls_last=True)

    def one_sided(self, sides: pl.DataFrame, *, rough: bool = False) -> pl.DataFrame:
        """`strength`, `is_large` and `p`, from the summary of a slice and `their_...`.

        The strength is the pooled t, which peaks where a slice has a problem's rows and no others.
        """
        sign = -1 if self.better == "higher" else 1
        gap = self.badness(_VALUE) - self.badness(_their("value"))
        is_large = ((_SIZE == 0) | (self.min_rows <= _SIZE)) & (_their("size") >= self.min_rows)
        tail = pl.col("p_value") / 2
        tested = with_test(sides.lazy().with_columns(difference=sign * gap), rough=rough).select(
            strength=(gap / pl.col("pooled_error")).fill_nan(0.0),
            is_large=is_large,
            p=pl.when(is_large & pl.col("error").is_not_nan()).then(
                pl.when(gap > 0).then(tail).otherwise(1 - tail)
            ),
        )
        return tested.collect(engine="in-memory")

    def _own_rests(self, frame: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
        """With each slice's rest scored on its own rows."""
        if table.is_empty():
            return table
        fields: Sequence[str] = SIDE
        if self.is_resampled:  # A bootstrap of every rest would cost more than it could change.
            scaled = _whole("variance") * _whole("size") / _their("size").clip(1)
            table, fields = table.with_columns(their_variance=scaled), ("value",)
        rests = (self.summaries.where(frame, ~x.rows, fields) for x in slices_of(table))
        return table.with_columns(pl.concat(rests).select(pl.all().name.prefix("their_")))

    def _siblings(self) -> dict[str, pl.Expr]:
        """The mean of the other slices' own values, which for a plain mean is their pooled one."""
        # A tiny slice's R2 can be anything, so those count only if there is nothing else.
        is_large = _VALUE.is_finite() & (self.min_rows <= _SIZE)
        counts = is_large | (_VALUE.is_finite() & (is_large.sum() < 2))

        def of_others(term: pl.Expr) -> pl.Expr:
            counted = pl.when(counts).then(term).fill_null(0.0)
            return pl.when(counts.sum() > 1).then(counted.sum() - counted)

        mean = mean_of(Columns(), of_others)
        return {f"siblings_{x}": mean.get(f"their_{x}", mean["reference"]) for x in _OF_SIBLINGS}

    def _nearer_side(self) -> dict[str, pl.Expr]:
        """Pooling slices with unlike base rates or means flatters an AUC or an R2.

        So a slice is tested against its siblings, each scored by itself, if they are nearer to it.
        """
        siblings = {x: pl.col(f"siblings_{x}") for x in _OF_SIBLINGS}
        siblings["variance"] = pl.max_horizontal(siblings["variance"], _their("variance"))
        own, rest, others = map(self.badness, (_VALUE, _their("value"), siblings["value"]))
        is_nearer = others - rest > _SUMS_ROUNDING * (own - rest).abs()
        return {
            f"their_{name}": pl.when(is_nearer).then(x).otherwise(_their(name))
            for name, x in siblings.items()
        }


def _moves_the_whole() -> pl.Expr:
    """Whether a slice is so large or so unlike the whole that its rest must be scored apart."""
    share = pl.col("weight") / _whole("weight")
    pull = share * (_VALUE - _whole("value"))
    return (share >= _LARGE_SHARE) | (pull.abs() > 2 * _whole("variance").sqrt())


def _rest_by_subtraction() -> dict[str, pl.Expr]:
    """The rest's summary: exact for a plain mean, and close for others if it is like the whole."""
    rest = {name: _whole(name) - pl.col(name) for name in ("size", "weight", "relevant")}
    value = _whole("value") + (_whole("value") - _VALUE) * pl.col("weight") / rest["weight"]
    m, n = pl.col("relevant"), rest["relevant"]
    between = m * n / (m + n) * (_VALUE - value) ** 2
    within = squares(_whole("variance"), m + n) - squares(pl.col("variance"), m) - between
    rest |= {"value": value, "variance": within.clip(0) / (n * (n - 1))}
    rest |= {name: _whole(name) for name in ("units", "inflation")}
    return {f"their_{name}": x for name, x in rest.items()}


def _their(field: str) -> pl.Expr:
    return pl.col(f"their_{field}")


def _whole(field: str) -> pl.Expr:
    return pl.col(f"whole_{field}")
