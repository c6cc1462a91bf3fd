"""The roster of units: each with its segment, its weight and its cluster, for every model."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from polars_metrics._core.scope import Stage
from polars_metrics._pipeline.guards import checked
from polars_metrics._pipeline.study import MODEL


def constants(caller: str, attributes: Mapping[str, str], unit: str = "unit") -> Stage:
    """Aggregates: each column's value in a unit, and a message if it has two."""
    found: Stage = {}
    for name, option in attributes.items():
        hashed = pl.col(name).hash()
        problem = f"`{option}` varies within a {unit} of `per`, and must be constant in it."
        varies = pl.when(hashed.min() != hashed.max()).then(pl.lit(f"{caller}: {problem}"))
        found |= {name: pl.col(name).first(), f"{name} varies": varies}
    return found


def checked_constants(units: pl.LazyFrame, attributes: Collection[str]) -> pl.LazyFrame:
    return checked(units, [f"{name} varies" for name in attributes])


def for_every_model(
    units: pl.LazyFrame, keys: Sequence[str], attributes: Collection[str], models: pl.LazyFrame
) -> pl.LazyFrame:
    """Long rows' units, and an empty one wherever a model lacks a unit that another has."""
    units = units.cache()
    roster = units.group_by(keys).agg(pl.col(name).first(ignore_nulls=True) for name in attributes)
    everyone = roster.join(models, how="cross")
    lacking = everyone.join(units, on=[*keys, MODEL], how="anti", nulls_equal=True)
    return pl.concat([units, lacking], how="diagonal")
