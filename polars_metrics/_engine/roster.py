"""The roster of units: each with its segment, its weight and its cluster, for every model."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from polars_metrics._core.scope import Stage
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.request import MODEL


def constants(attributes: Collection[str]) -> Stage:
    """Aggregates: each column's value in a unit, and what shows whether it has two."""
    found: Stage = {}
    for name in attributes:
        hashed = pl.col(name).hash()
        found |= {
            name: pl.col(name).first(),
            f"{name} min": hashed.min(),
            f"{name} max": hashed.max(),
        }
    return found


def checked_constants(
    caller: str,
    units: pl.LazyFrame,
    attributes: Mapping[str, str],
    is_named: pl.Expr,
    unit: str = "unit",
) -> pl.LazyFrame:
    for name, option in attributes.items():
        ends = f"{name} min", f"{name} max"
        problem = f"`{option}` varies within a {unit} of `per`, and must be constant in it."
        units = refuse(
            units, is_named & (pl.col(ends[0]) != pl.col(ends[1])), f"{caller}: {problem}"
        ).drop(ends)
    return units


def for_every_model(
    units: pl.LazyFrame,
    keys: Sequence[str],
    attributes: Collection[str],
    models: pl.LazyFrame | None = None,
) -> pl.LazyFrame:
    """Long rows' units, and an empty one wherever a model lacks a unit that another has."""
    units = units.cache()
    roster = units.group_by(keys).agg(pl.col(name).first(ignore_nulls=True) for name in attributes)
    everyone = roster.join(units.select(MODEL).unique() if models is None else models, how="cross")
    lacking = everyone.join(units, on=[*keys, MODEL], how="anti", nulls_equal=True)
    return pl.concat([units, lacking], how="diagonal")
