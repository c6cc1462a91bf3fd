"""Which columns a call's arguments name, before anything is known of the frame."""

import contextlib
import functools
from collections.abc import Iterator, Mapping

import polars as pl

from polars_metrics._core.columns import Column, Receiver, each_output, to_expr
from polars_metrics._engine.models import Model


def mentioned(*arguments: object) -> set[str] | None:
    """Every name that may be a column's. None if a selector may read any column."""
    names: set[str] = set()
    for found in _leaves(arguments):
        if isinstance(found, str):
            names.add(found)
        elif found.meta.has_multiple_outputs():
            return None
        else:
            names.update(found.meta.root_names())
    return names


def only_in_formulas(*arguments: object) -> set[str]:
    """Names that are read only by an expression, which may make sense of any Python object."""
    leaves = list(_leaves(arguments))
    formulas = [x for x in leaves if isinstance(x, pl.Expr) and x.meta.undo_aliases().meta.pop()]
    inside = {name for x in formulas for name in x.meta.root_names()}
    return inside - {x for x in leaves if isinstance(x, str)}


def selected(schema: pl.Schema, *arguments: object) -> set[str]:
    """The same, with what each selector picks from this schema."""
    names: set[str] = set()

    def note(one: pl.Expr, _: pl.DataType) -> pl.Expr:
        names.update(one.meta.root_names())
        return one

    for found in _leaves(arguments):
        names.update([found] if isinstance(found, str) else found.meta.root_names())
        if isinstance(found, pl.Expr) and found.meta.has_multiple_outputs():
            # It may be meant for another frame. If not, it fails again where it is used.
            with contextlib.suppress(pl.exceptions.PolarsError):
                each_output(found, schema, note)
    return names


def _leaves(value: object) -> Iterator[str | pl.Expr]:
    if isinstance(value, str | pl.Expr):
        yield value
    elif isinstance(value, Receiver):
        yield to_expr("", "", value)
    elif isinstance(value, Column):
        yield value.expr
    elif isinstance(value, functools.partial):
        yield from _leaves(value.keywords)
    elif isinstance(value, Model):
        yield from _leaves(vars(value))
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(each)
