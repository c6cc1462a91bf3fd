"""Many models in order, and which of them could still be the best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import polars as pl

from polars_metrics._core.columns import Column, Input
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._pipeline.arguments import (
    Entry,
    Keys,
    ManyModelOptions,
    Models,
    direction,
    scorers_by_name,
)
from polars_metrics._pipeline.foreign import as_polars
from polars_metrics._pipeline.frames import Frame, lazy
from polars_metrics._tables import units
from polars_metrics._tables.layout import Layout, Request, lay_out
from polars_metrics._tables.tidy import DETAILS, TidyTable, details, row_count
from polars_metrics._uncertainty.intervals.interval import p_value
from polars_metrics._uncertainty.intervals.methods import interval_of
from polars_metrics._uncertainty.scorers import MetricLike, check_pair
from polars_metrics._uncertainty.settings import DEFAULTS, Settings
from polars_metrics._uncertainty.variances.sample import Sample

_OUTPUTS = ("rank", "model", "value", "lower", "upper", "p_adjusted", "could_be_best", "n")


@spelled_out(DEFAULTS)
def leaderboard(
    frame: Frame,
    y_true: Input | None,
    y_pred: Models,
    metric: MetricLike,
    *,
    by: Keys | None = None,
    better: Better | None = None,
    level: float = 0.95,
    **options: Unpack[ManyModelOptions],
) -> Frame:
    """Rank models in each segment, best first, on the rows or units that all of them score.

    The table has `*by`, `rank`, `model`, `value`, `lower`, `upper`, `p_adjusted`, `could_be_best`
    and `n`. Each model has a one-sided paired test against the leader, with Bonferroni's
    correction for the other models. So the truly best model of a segment is marked
    `could_be_best` with probability `level` or more. Go by that, not by whether bounds overlap.

    Parameters
    ----------
    y_pred
        A selector, a list of columns or `pm.Model`s, or a mapping from model names.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "a": [1, 2] * 9, "b": [3, 1] * 9, "c": [7, 8] * 9})
    >>> pm.leaderboard(df[:6], "y", ["c", "b", "a"], "mae").select("model", "could_be_best").rows()
    [('a', True), ('b', True), ('c', False)]
    """
    settings = Settings.of("leaderboard", level, options)
    scorers = scorers_by_name("leaderboard", [metric], options)
    [scorer] = scorers.values()
    best = direction(scorer, better)
    outputs = [*_OUTPUTS, *[*DETAILS] * options["details"]]
    request = Request(settings, y_true, y_pred, scorers, by, options, outputs, on_common_rows=True)
    frame = as_polars(frame)
    layout = lay_out(request, lazy("leaderboard", frame).collect_schema())
    keys: list[str] = list(layout.keys.values())
    groups: list[str] = keys + list(layout.model_keys)
    model = layout.model_keys[0] if layout.per else "place"

    def scored(entry: Entry, estimate: Estimate) -> dict[str, pl.Expr]:
        sample = Sample(estimate, layout.settings, layout.dependence)
        interval = interval_of(sample, layout.settings)
        more = details(sample, interval) if options["details"] else {}
        return {"value": sample.value, **interval.bounds(), "n": row_count(estimate), **more}

    def tested(entry: Entry, estimate: Estimate) -> dict[str, pl.Expr]:
        sample = Sample(estimate, layout.settings, layout.dependence, absolute=best == "zero")
        return {"p_value": p_value(**interval_of(sample, layout.settings).test())}

    def within(expr: pl.Expr, *more: str) -> pl.Expr:
        return expr.over(*keys, *more) if keys or more else expr

    value, p = pl.col("value").fill_nan(None), pl.col("p_value").fill_nan(None)
    badness = {"lower": value, "higher": -value, "zero": value.abs()}[best]
    # The leader is ahead by construction, so the one-sided p-value is half of the two-sided.
    adjusted = (p / 2 * (within(pl.len()) - 1)).clip(upper_bound=1.0)

    def table(prepared: pl.LazyFrame) -> pl.LazyFrame:
        rows = layout.observations(prepared, keys)
        if layout.per:
            score = pl.col("value0")
            is_common = within(score.count(), *layout.per) == within(pl.col(model).n_unique())
            rows = rows.with_columns(pl.when(is_common).then(score))
        rows = rows.cache()
        scores = TidyTable(layout.entries, scored, for_interval=True).grouped(rows, groups)
        scores = scores.with_columns(rank=within(badness.rank("min")).cast(pl.Int64)).cache()
        first = pl.col(model).sort_by("rank", model, nulls_last=True).first().alias("leader")
        if keys:
            rows = rows.join(scores.group_by(keys).agg(first), on=keys, nulls_equal=True)
        else:
            rows = rows.join(scores.select(first), how="cross")
        rows, entries = _against_leader(layout, rows, keys)
        tests = TidyTable(entries, tested, for_interval=True).grouped(rows, groups)
        ranked = (
            scores.join(tests, on=[*groups, "place"], how="left", nulls_equal=True)
            .with_columns(
                p_adjusted=pl.when((pl.col("rank") == 1) | (p == 1)).then(1.0).otherwise(adjusted)
            )
            .with_columns(could_be_best=(pl.col("p_adjusted") >= 1 - level).fill_null(True))
            .sort(*keys, "rank", model, nulls_last=True)
        )
        return layout.named(ranked, outputs)

    return layout.run(frame, table)


def _against_leader(
    layout: Layout, rows: pl.LazyFrame, keys: Sequence[str]
) -> tuple[pl.LazyFrame, list[Entry]]:
    """The observations with the inputs of their segment's `leader`, and entries paired with it."""
    leader, calls = pl.col("leader"), [entry.calls[0] for entry in layout.entries]
    if layout.per:
        is_leader = pl.col(layout.model_keys[0]).eq_missing(leader)
        rows = units.against(rows, is_leader, [*keys, *layout.per], 1)
        inputs = {
            **calls[0].inputs,
            "score": calls[0].inputs["score"].read_from(pl.col("baseline0")),
        }
    else:
        inputs = dict(calls[0].inputs)
        for call in calls:
            check_pair("leaderboard", calls[0], call)
            _check_alike(calls[0].inputs, call.inputs)
        for name in inputs:
            exprs = [call.inputs[name].expr for call in calls]
            if not all(expr.meta.eq(exprs[0]) for expr in exprs):
                chosen = pl.coalesce(pl.when(leader == i).then(x) for i, x in enumerate(exprs))
                rows = rows.with_columns(chosen.alias(stored := f"leader {name}"))
                dtype = rows.collect_schema()[stored]
                inputs[name] = replace(inputs[name], expr=pl.col(stored), dtype=dtype)
    of_leader = calls[0].reading(inputs)
    return rows, [replace(entry, calls=[entry.calls[0], of_leader]) for entry in layout.entries]


def _check_alike(first: Mapping[str, Column], other: Mapping[str, Column]) -> None:
    def kinds(inputs: Mapping[str, Column]) -> dict[str, object]:
        return {
            name: list(x.dtype.to_schema()) if isinstance(x.dtype, pl.Struct) else None
            for name, x in inputs.items()
        }

    if kinds(first) != kinds(other):
        raise ValueError(
            "leaderboard: the models must have inputs of one kind: all or none with a threshold, "
            "and Structs with the same fields."
        )
