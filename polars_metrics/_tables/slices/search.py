"""Test every slice, correct for their number, and keep one for each cause."""

import math
from collections.abc import Mapping
from itertools import combinations

import polars as pl

from polars_metrics._core.roles import Role
from polars_metrics._stats.design import Times
from polars_metrics._stats.holm import holm
from polars_metrics._tables.progress import Bar
from polars_metrics._tables.slices.causes import Causes
from polars_metrics._tables.slices.excess import excess_of
from polars_metrics._tables.slices.faults import Faults
from polars_metrics._tables.slices.keys import Labels, Slice, as_column, slices_of
from polars_metrics._tables.slices.screen import runs_of, screen
from polars_metrics._tables.slices.slice_tests import SliceTests

MAX_RANGES = 20_000_000
_NAMED = 3
# Causes are found for at least this many slices, so that a short table is the head of a long one.
_JUDGED = 10
# A key such as the month may come round this many times, and still follow the time.
_MOST_CYCLES = 3
_P = pl.col("p")


def search(
    tests: SliceTests, frame: pl.DataFrame, depth: int, top: int, alpha: float, bar: Bar
) -> tuple[pl.DataFrame, str]:
    """The slices to list, in their order, and what could not be tested, in words."""
    sizes = range(1, min(depth, len(tests.keys)) + 1)
    groupings = [dict(x) for size in sizes for x in combinations(tests.keys.items(), size)]
    # A column that is searched in two ways is not combined with itself.
    groupings = [x for x in groupings if len({key.name for key in x.values()}) == len(x)]
    _check_size(groupings)
    tests.summaries.share(frame, [tuple(keys) for keys in groupings])
    own, screened = [], []
    for keys in bar(groupings):
        if not runs_of(keys):
            own.append(tests.own(frame, tuple(keys)))
            continue
        screened.append(screen(tests, frame, keys, alpha))
        if promising := slices_of(screened[-1].filter("is_promising")):
            own.append(tests.own(frame, tuple(keys), promising))
    schema = {"slice": as_column([]).dtype, "p": pl.Float64(), "is_promising": pl.Boolean()}
    ranges = pl.concat([pl.DataFrame(schema=schema), *screened])
    # The ranges that were not scored on their own rows count as tests that found nothing.
    passed_over = ranges.remove("is_promising").select("slice", p=_P * 0 + 1)
    floors = ranges.filter("is_promising").select("slice", floor="p")

    def adjusted(tested: pl.DataFrame) -> pl.DataFrame:
        """A range must do badly both on its own rows and cell by cell."""
        tested = tested.join(floors, on="slice", how="left", maintain_order="left")
        tested = tested.with_columns(_P.clip(pl.col("floor").fill_null(0.0)))
        p_adjusted = pl.concat([tested.select("p"), passed_over.select("p")]).select(holm(_P))
        return tested.drop("floor").with_columns(p_adjusted=p_adjusted["p"].head(len(tested)))

    tested = adjusted(tests.against_rests(frame, own).filter("is_large"))
    every = pl.concat([tested.select("slice", "p"), passed_over])
    if not every["p"].count():
        raise ValueError(
            "worst_segments: no slice could be tested. A slice and its rest each need min_rows="
            f"{tests.min_rows} observations, and a metric that is defined. Group the values, lower "
            "`min_rows`, or use a loss such as brier."
        )
    bad = slices_of(tested.filter(pl.col("p_adjusted") < alpha))
    causes = Causes(tests, frame, alpha / (every["p"].count() - len(bad) + 1)).among(bad)
    worst_first = tests.badness(pl.col("value"))
    is_cause = pl.col("slice").is_in(as_column(causes).implode())
    worst = tested.filter(is_cause).sort(worst_first, descending=True, maintain_order=True)

    # What is shown is computed from the rest's own rows.
    shown = tests.run(frame, slices_of(worst.head(max(top, _JUDGED))), exact=True)
    others = tested.join(shown, on="slice", how="anti").drop("p_adjusted")
    shown = adjusted(pl.concat([shown, others])).head(len(shown))
    shown = shown.filter(pl.col("p_adjusted") < alpha)
    shown = _with_causes(tests, frame, groupings, shown, alpha, max(top, _JUDGED))
    names = pl.Series([_text(tests.keys, where) for where in slices_of(shown)], dtype=pl.String)
    shown = shown.with_columns(segment=names)
    untested = _untested(tests, every, _following_time(tests, frame))
    order = pl.col("cause") == "model", worst_first
    return shown.sort(order, descending=True, nulls_last=True, maintain_order=True).head(
        top
    ), untested


def _with_causes(
    tests: SliceTests,
    frame: pl.DataFrame,
    groupings: list[dict[str, Labels]],
    shown: pl.DataFrame,
    alpha: float,
    most: int,
) -> pl.DataFrame:
    """With `cause`, and with the slices that are at fault though their value does not stand out."""
    request = tests.summaries.request
    metric = request.entries[0].calls[0].metric
    role = None if metric.has_users_terms else metric.roles.get("y_pred")
    is_of_calibration = metric.better in (None, "zero") or metric.variance == "bins"
    is_mean_error = role == Role.NUMBER and metric.better == "zero" and metric.kind == "plain"
    if is_mean_error or (role == Role.PROBABILITY and is_of_calibration):
        return shown.with_columns(cause=pl.lit("model"))  # Hard rows cause no bias.
    if (excess := excess_of(tests.summaries, tests.better)) is None:
        return shown.with_columns(cause=pl.lit("untested"))
    listed = slices_of(shown)
    faults = Faults(tests, frame, excess).among(groupings, listed, alpha, most)
    causes = pl.Series(["model" if x in faults else "hard" for x in listed], dtype=pl.String)
    shown = shown.with_columns(cause=causes)
    if not (others := [x for x in faults if x not in listed]):
        return shown
    more = tests.run(frame, others, exact=True)
    p_adjusted = pl.Series([faults[x] for x in slices_of(more)], dtype=pl.Float64)
    return pl.concat([shown, more.with_columns(p_adjusted=p_adjusted, cause=pl.lit("model"))])


def _following_time(tests: SliceTests, frame: pl.DataFrame) -> list[str]:
    """The keys whose values come one after another in `order_by`, as months do."""
    times = tests.summaries.request.design.dependence
    if not isinstance(times, Times):
        return []
    if not set(times.key.expr.meta.root_names()) <= set(frame.columns):
        return []
    codes = pl.col(list(tests.keys))
    runs = codes.sort_by(times.key.expr, maintain_order=True).rle_id().max()
    follows = frame.select(runs.is_between(1, _MOST_CYCLES * codes.n_unique())).row(0, named=True)
    return list(dict.fromkeys(key.name for stored, key in tests.keys.items() if follows[stored]))


def _text(keys: Mapping[str, Labels], where: Slice) -> str:
    return " & ".join(keys[condition.key].text(condition) for condition in where.conditions)


def _untested(tests: SliceTests, every: pl.DataFrame, in_time: list[str]) -> str:
    """An empty table must not pass for an all-clear on what was never tested."""
    depth, key = pl.col("slice").list.len(), pl.col("slice").list.first().struct.field("key")
    searched = set(every.filter(depth == 1).select(key.unique()).to_series())
    said = []
    names = {tests.keys[stored].name for stored in searched}
    if idle := list(dict.fromkeys(x.name for x in tests.keys.values() if x.name not in names)):
        said.append(
            f"no slice of {', '.join(map(repr, idle))} was tested, since a slice and its rest each "
            f"need min_rows={tests.min_rows} observations. Group the values, lower `min_rows`, or "
            "name a number or a date in `ranges`."
        )
    if in_time:
        said.append(
            f"each slice of {', '.join(map(repr, in_time))} holds only a few stretches of "
            "`order_by`, so even a large change may go unlisted. To search in time, use pm.monitor."
        )
    untested = every.filter(_P.is_null()).sort(depth, "slice")
    if not untested.is_empty():
        shown = [repr(_text(tests.keys, where)) for where in slices_of(untested.head(_NAMED))]
        said.append(
            f"{len(untested):,} of {len(every):,} slices could not be tested, such as "
            f"{', '.join(shown)}. The metric or its variance is undefined there or in the rest, as "
            "with no values, one class or one cluster. Try wider slices, or a loss such as brier."
        )
    return " Also, ".join(said)


def _check_size(groupings: list[dict[str, Labels]]) -> None:
    if sum(math.prod(map(len, runs_of(keys).values())) for keys in groupings) > MAX_RANGES:
        raise ValueError(
            f"worst_segments: the numbers and dates give more than the limit of {MAX_RANGES:,} "
            "ranges to search. Pass fewer columns, or a smaller depth."
        )
