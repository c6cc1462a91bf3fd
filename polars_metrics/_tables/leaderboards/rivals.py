"""The rows or units that a leaderboard's models share, and each model beside its leader."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Call
from polars_metrics._engine import forfeits, reasons
from polars_metrics._engine.aggregation import Source, stacked
from polars_metrics._engine.choices import check_pair
from polars_metrics._engine.items import ItemObservations, beside_rival, items_of, paired_items
from polars_metrics._engine.observations import Observations, is_scored
from polars_metrics._engine.observe import observe, rows_of
from polars_metrics._engine.request import ITEM, MODEL, Entry, Request
from polars_metrics._engine.sums import reduce
from polars_metrics._engine.units import beside_baseline, paired

# The MODEL of a segment's leader.
LEADER = "leader_id"
# Null in an observation that does not count, because some model in the running lacks it.
_COMMON = Column("y_pred", pl.col("common"), pl.Boolean())


@dataclass(frozen=True, eq=False)
class Entrants:
    """The models, on what all those in the running score. One that lacks too much is out."""

    observations: Observations
    # The keys, MODEL, whether it `is_out`, and `lacking`: the reason, if it has some rows.
    standing: pl.LazyFrame

    @staticmethod
    def of(request: Request, max_missing: float) -> "Entrants":
        rows = rows_of(request, request.bound()).frame
        if request.units is not None:
            return _of_units(request, rows, max_missing)
        if request.is_long:
            return _of_items(request, rows, max_missing)
        rows, standing = _common_rows(request, rows, max_missing)
        return Entrants(observe(on_common(request), Source(rows.cache())), standing)

    def against(self, leaders: pl.LazyFrame) -> list[Observations]:
        """Each model paired with its segment's LEADER. Between them, the parts hold every pair."""
        found, request = self.observations, self.observations.request
        if found.is_stacked:
            is_leader = pl.col(MODEL).eq_missing(pl.col(LEADER))
            frame = beside(found.source.frame, leaders, request.stored_keys)
            if request.units is None:
                return [paired_items(found, Source(beside_rival(request, frame, is_leader)))]
            frame = beside_baseline(
                frame, is_leader, [*request.stored_keys, *request.units.keys], 1
            )
            return [replace(found, source=Source(frame), entries=paired(found.entries))]
        # Among models of the same dtypes, a column can hold whichever leads and change no value.
        alike: dict[object, dict[int, Call[Column]]] = {}
        for number, entry in enumerate(found.entries):
            [call] = entry.calls
            check_pair(request.caller, found.entries[0].calls[0], call)
            dtypes = tuple((name, given.dtype) for name, given in call.inputs.items())
            alike.setdefault(dtypes, {})[number] = call
        return [self._against_one_of(calls, leaders) for calls in alike.values()]

    def win_rates(self, badness: pl.Expr) -> pl.LazyFrame:
        """The keys, MODEL and `win_rate`, from how bad each unit's value is."""
        request, rank = self.observations.request, pl.col("rank")
        assert request.units is not None
        keys, weights = request.stored_keys, request.units.weights
        weight, unit = (
            1.0 if weights is None else weights.expr.cast(pl.Float64),
            [*keys, *request.units.keys],
        )
        return (
            self.observations.source.frame.filter(pl.col("common"), ~pl.col("is_out"))
            .with_columns(rank=badness.fill_nan(None).round_sig_figs(12))
            .drop_nulls("rank")
            .with_columns(rank.rank().over(unit), models=pl.len().over(unit).cast(pl.Float64))
            .group_by(*keys, MODEL)
            .agg(
                won=(weight * (pl.col("models") - rank)).sum(),
                met=(weight * (pl.col("models") - 1)).sum(),
            )
            .select(*keys, MODEL, win_rate=(pl.col("won") / pl.col("met")).fill_nan(None))
        )

    def _against_one_of(
        self, calls: dict[int, Call[Column]], leaders: pl.LazyFrame
    ) -> Observations:
        found, first, chosen = self.observations, next(iter(calls.values())), {}
        inputs = dict(first.inputs)
        for name, given in first.inputs.items():
            exprs = {number: call.inputs[name].expr for number, call in calls.items()}
            if not all(expr.meta.eq(given.expr) for expr in exprs.values()):
                options = (pl.when(pl.col(LEADER) == i).then(x) for i, x in exprs.items())
                chosen[f"leader {name}"] = pl.coalesce(options)
                inputs[name] = given.read_from(pl.col(f"leader {name}"))
        leaders = leaders.filter(pl.col(LEADER).is_in(list(calls)))
        frame = beside(found.source.frame, leaders, found.request.stored_keys)
        entries = [replace(x, calls=[*x.calls, first.with_inputs(inputs)]) for x in found.entries]
        return replace(found, source=Source(frame.with_columns(**chosen)), entries=entries)


def _common_rows(
    request: Request, rows: pl.LazyFrame, max_missing: float
) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """The rows with _COMMON, and the standing. A model is due the rows that another scores."""
    keys, calls = request.stored_keys, [entry.calls[0] for entry in request.entries]
    flags = {f"scored{i}": is_scored(call) for i, call in enumerate(calls)}
    copies = _copies(request)
    rows = rows.with_columns(**flags).with_columns(scorers=pl.sum_horizontal(list(flags))).cache()
    sums, models = {}, []
    for i, own in enumerate(map(pl.col, flags)):
        is_due = pl.col("scorers") > own.cast(pl.UInt32)
        sums[f"due{i}"] = pl.when(is_due).then(copies).sum()
        sums[f"shared{i}"] = pl.when(is_due & own).then(copies).sum()
        sums[f"any{i}"] = own.any()
        tallies = {name: pl.col(f"{name}{i}") for name in ("shared", "due", "any")}
        models.append({MODEL: pl.lit(i, pl.UInt32), **tallies})
    # Stacked first, so that the standing is planned once and not for each model.
    judged = _standing(pl.col("shared"), pl.col("due"), pl.col("any"), max_missing)
    standing = (
        stacked(reduce(rows, keys, sums), keys, models).select(*keys, MODEL, **judged).cache()
    )
    in_order = reduce(standing, keys, {"out": pl.col("is_out").sort_by(MODEL).implode()})
    is_out = {f"out{i}": pl.col("out").list.get(i) for i in range(len(calls))}
    common = pl.all_horizontal(pl.col(a) | pl.col(b) for a, b in zip(flags, is_out, strict=True))
    rows = beside(rows, in_order.select(*keys, **is_out), keys)
    rows = rows.with_columns(common=pl.when(common).then(True)).drop(*flags, *is_out, "scorers")
    return rows, standing


def _copies(request: Request) -> pl.Expr:
    """How many rows each stands for."""
    weights = request.entries[0].calls[0].inputs.get("weights")
    if weights is None or request.design.weight_kind != "frequency":
        return pl.lit(1.0)
    return weights.expr.cast(pl.Float64)


def _of_items(request: Request, rows: pl.LazyFrame, max_missing: float) -> Entrants:
    """As `_common_rows`, where each model's row of an item is a row of its own."""
    item, model = [*request.stored_keys, ITEM], [*request.stored_keys, MODEL]
    own, is_due, copies = pl.col("scored"), pl.col("is_due"), _copies(request)
    items = (
        items_of(request, rows)
        .with_columns(
            scored=is_scored(request.entries[0].calls[0]) & pl.col("is_present").is_not_null()
        )
        .with_columns(is_due=own.sum().over(item) > own.cast(pl.UInt32))
        .cache()
    )
    shared, due = (pl.when(x).then(copies).sum() for x in (is_due & own, is_due))
    standing = items.group_by(model).agg(**_standing(shared, due, own.any(), max_missing)).cache()
    is_common = (own | pl.col("is_out")).all().over(item)
    items = beside(items, standing, model).with_columns(common=pl.when(is_common).then(True))
    entries = reading_common(request.entries)
    return Entrants(
        ItemObservations(request, Source(items.cache()), entries, request.design), standing
    )


def _of_units(request: Request, rows: pl.LazyFrame, max_missing: float) -> Entrants:
    """A unit counts if each model in the running has a value for it."""
    assert request.units is not None
    keys, is_judged = request.stored_keys, request.units.judgments is not None
    unit, model = [*keys, *request.units.keys], [*keys, MODEL]
    # In long rows each model has its own, and in a search a null is an item that it passed over.
    shares_rows = not (request.is_long or is_judged)
    rows = rows.cache() if shares_rows else rows
    found = observe(request, Source(rows), counts_rows=True)
    units, has_value = found.source.frame.cache(), pl.col("value0").is_not_null()

    size = (
        pl.lit(1.0) if is_judged else pl.col("baseline rows0" if request.is_long else "model rows0")
    )
    due = pl.col("due")
    shared = pl.col("shared rows0") if request.is_long and not is_judged else due
    standing = (
        units.with_columns(due=pl.when(has_value).then(size).max().over(unit))
        .group_by(model)
        .agg(due.sum(), shared=pl.when(has_value).then(shared).sum(), has_any=has_value.any())
        .select(*model, **_standing(pl.col("shared"), due, pl.col("has_any"), max_missing))
    )
    standings = [standing]
    for cause in forfeits.causes(request).values():
        lost = pl.col("value forfeits0").sum()
        lacking = reasons.forfeited(cause, "model", lost, has_value.sum() + lost, max_missing)
        standings.append(units.group_by(model).agg(lacking=lacking, is_out=lacking.is_not_null()))
    if shares_rows:
        rows, of_rows = _common_rows(request, rows, max_missing)
        standings.insert(0, of_rows)
        units = observe(on_common(request), Source(rows)).source.frame
    if len(standings) > 1:
        every = pl.concat(standings).group_by(model)
        standing = every.agg(pl.col("lacking").drop_nulls().first(), pl.col("is_out").any())
    standing = standing.cache()
    is_common = (has_value | pl.col("is_out")).all().over(unit)
    units = beside(units, standing, model).with_columns(common=pl.when(is_common).then(True))
    entries = reading_common(found.entries)
    return Entrants(replace(found, source=Source(units.cache()), entries=entries), standing)


def _standing(shared: pl.Expr, due: pl.Expr, has_any: pl.Expr, most: float) -> dict[str, pl.Expr]:
    lacking = reasons.unscored("model", shared, due, most)
    return {"lacking": pl.when(has_any).then(lacking), "is_out": lacking.is_not_null() | ~has_any}


def on_common(request: Request) -> Request:
    return request.with_inputs(lambda call: {**call.inputs, "common": _COMMON})


def reading_common(entries: Sequence[Entry]) -> list[Entry]:
    return [
        replace(x, calls=[call.with_inputs({**call.inputs, "common": _COMMON}) for call in x.calls])
        for x in entries
    ]


def beside(frame: pl.LazyFrame, small: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    return frame.join(small, on=keys, nulls_equal=True) if keys else frame.join(small, how="cross")
