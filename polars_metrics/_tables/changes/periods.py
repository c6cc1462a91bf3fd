"""The observations of two periods, from one frame or from two, with keys that match."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL
from polars_metrics._engine.summarise import Summariser
from polars_metrics._engine.units import UnitObservations

# True in the reference period, and False in the later one.
IS_BEFORE = "is_before"
# What ties observations together, in both periods. Null for one that stands alone.
CLUSTER = "cluster_id"


def of_one_frame(found: Observations) -> list[Observations]:
    """The last key is the reference. Where it is null, a row is in neither period."""
    *keys, flag = found.keys
    frame = found.frame.with_columns(pl.col(flag).alias(IS_BEFORE)).drop_nulls(IS_BEFORE)
    return [_with_cluster(replace(found, frame=frame, keys=keys))]


def of_two_frames(
    before: Observations, after: Observations, names: Sequence[str]
) -> list[Observations]:
    """Their keys, which the user knows by `names`, get one dtype. Their inputs keep their own."""
    parts = [_with_cluster(before), _with_cluster(after)]
    shared = {key: f"`by` column {name!r}" for key, name in zip(after.keys, names, strict=True)}
    shared |= {CLUSTER: "`cluster`"} | ({MODEL: "`model_column`"} if after.is_stacked else {})
    a, b = (part.frame.collect_schema() for part in parts)
    dtypes = {x: _common(after.settings.caller, shared[x], a[x], b[x]) for x in shared}
    casts = [pl.col(name).cast(dtype) for name, dtype in dtypes.items()]
    return [
        replace(part, frame=part.frame.with_columns(*casts, pl.lit(flag).alias(IS_BEFORE)))
        for part, flag in zip(parts, (True, False), strict=True)
    ]


def values_of(parts: Sequence[Observations]) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """`value` and `n`, and both `_before`: of each model in each segment, and in the whole."""
    summarisers = [(Summariser(part, ["value", "n"]), part.frame) for part in parts]
    is_before, sides = pl.col(IS_BEFORE), {}
    for suffix, side in (("_before", is_before), ("", ~is_before)):
        sides[f"value{suffix}"] = pl.col("value").filter(side).first()
        sides[f"n{suffix}"] = pl.col("n").filter(side).sum()
        sides[f"is_seen{suffix}"] = side.any()

    def by(keys: Sequence[str]) -> pl.LazyFrame:
        summaries = pl.concat(x.of(frame, [*keys, IS_BEFORE]) for x, frame in summarisers)
        return summaries.group_by(*keys, MODEL, "model").agg(**sides)

    return by(parts[0].keys), by([])


def _with_cluster(found: Observations) -> Observations:
    frame, cluster = found.frame, pl.lit(None, pl.Boolean)
    if isinstance(found, UnitObservations):
        problem = (
            "a unit of `per` lies in several segments, so the segments do not add up to the whole. "
            "Add the columns of `by` to `per`."
        )
        period = [IS_BEFORE] * (IS_BEFORE in frame.collect_schema())
        is_split = pl.len().over(*found.unit_keys, MODEL, *period) > 1
        frame = refuse(frame, is_split, f"{found.settings.caller}: {problem}").cache()
        cluster = pl.struct(found.unit_keys).hash()  # A unit may be in both periods.
    if found.dependence is not None and found.settings.depends_by == "cluster":
        cluster = found.dependence.expr
    return replace(found, frame=frame.with_columns(cluster.alias(CLUSTER)))


def _common(caller: str, what: str, before: pl.DataType, after: pl.DataType) -> pl.DataType:
    """A dtype in which equal values of the two match."""
    both = (before, after)
    if before == after or pl.Null in both:
        return before if after == pl.Null else after
    if all(map(is_text, both)):
        return pl.String()
    # 0.1 is another number in each type of float.
    are_numbers = all(x.is_numeric() for x in both) and any(x.is_integer() for x in both)
    are_times = all(x in (pl.Date, pl.Datetime) for x in both)
    if are_numbers or (are_times and len({getattr(x, "time_zone", None) for x in both}) == 1):
        frames = (pl.DataFrame(schema={"key": dtype}) for dtype in both)
        return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    raise TypeError(
        f"{caller}: {what} is {after} in the frame and {before} in `reference`, so their values "
        "cannot be matched. Cast one of them."
    )
