"""The observations of two periods, from one frame or from two, with keys that match."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.keys import common_dtype
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL
from polars_metrics._engine.routes import in_place
from polars_metrics._engine.stored.reading import each_entry, summaries_of
from polars_metrics._engine.summarise import Summariser
from polars_metrics._engine.table import checked
from polars_metrics._stats.design import Clusters

# True in the reference period, and False in the later one.
IS_BEFORE = "is_before"
# What ties observations together, in both periods. Null for one that stands alone.
CLUSTER = "cluster_id"


@dataclass(frozen=True, eq=False)
class Part:
    """The observations of one frame, with IS_BEFORE and CLUSTER."""

    observations: Observations
    frame: pl.LazyFrame
    keys: Sequence[str]


def of_one_frame(found: Observations) -> list[Part]:
    """The last key is the reference. Where it is null, a row is in neither period."""
    *keys, flag = found.request.stored_keys
    frame = found.source.frame.with_columns(pl.col(flag).alias(IS_BEFORE)).drop_nulls(IS_BEFORE)
    return [_with_cluster(found, frame, keys)]


def of_two_frames(before: Observations, after: Observations) -> list[Part]:
    """Their keys get one dtype. Their inputs keep their own."""
    request = after.request
    parts = [_with_cluster(x, x.source.frame, request.stored_keys) for x in (before, after)]
    shared = {key: f"`by` column {name!r}" for name, key in request.keys.items()}
    ties = "`cluster`" if isinstance(after.design.dependence, Clusters) else "`per`"
    shared |= {CLUSTER: ties} | ({MODEL: "`model_column`"} if after.is_stacked else {})
    a, b = (part.frame.collect_schema() for part in parts)
    dtypes = {x: common_dtype(request.caller, shared[x], a[x], b[x]) for x in shared}
    casts = [pl.col(name).cast(dtype) for name, dtype in dtypes.items()]
    return [
        replace(part, frame=part.frame.with_columns(*casts, pl.lit(flag).alias(IS_BEFORE)))
        for part, flag in zip(parts, (True, False), strict=True)
    ]


def values_of(parts: Sequence[Part]) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """`value` and `n`, and both `_before`: of each model in each segment, and in the whole."""
    is_before, sides = pl.col(IS_BEFORE), {}
    for suffix, side in (("_before", is_before), ("", ~is_before)):
        sides[f"value{suffix}"] = pl.col("value").filter(side).first()
        sides[f"n{suffix}"] = pl.col("n").filter(side).sum()
        sides[f"is_seen{suffix}"] = side.any()

    def of_part(part: Part, keys: Sequence[str]) -> pl.LazyFrame:
        request = part.observations.request
        if request.stored is not None:
            of_entries = (
                summaries_of(each, part.frame, ["value", "n"], {}, [*keys, IS_BEFORE])
                for each in each_entry(request)
            )
            return in_place(request, pl.concat(of_entries))
        summariser = Summariser.of(part.observations, ["value", "n", "cleared"])
        found = summariser.summaries(Source(part.frame), [*keys, IS_BEFORE])
        return found if keys else checked(request, found)

    def by(keys: Sequence[str]) -> pl.LazyFrame:
        summaries = pl.concat((of_part(part, keys) for part in parts), how="diagonal")
        return summaries.group_by(*keys, MODEL, "model").agg(**sides)

    return by(parts[0].keys), by([])


def _with_cluster(found: Observations, frame: pl.LazyFrame, keys: Sequence[str]) -> Part:
    request, cluster = found.request, pl.lit(None, pl.Boolean)
    if request.units is not None:
        problem = (
            "a unit of `per` lies in several segments, so the segments do not add up to the whole. "
            "Add the columns of `by` to `per`."
        )
        period = [IS_BEFORE] * (IS_BEFORE in frame.collect_schema())
        is_split = pl.len().over(*request.units.keys, MODEL, *period) > 1
        is_split &= request.units.is_named
        frame = refuse(frame, is_split, f"{request.caller}: {problem}").cache()
        cluster = pl.struct(request.units.keys)  # A unit may be in both periods.
    if isinstance(found.design.dependence, Clusters):
        cluster = found.design.dependence.key.expr
    return Part(found, frame.with_columns(cluster.alias(CLUSTER)), keys)
