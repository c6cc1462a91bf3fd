"""A row that is a whole query: a List of the relevant ids, and a List of the ranked ones."""

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.vectors import inner_dtypes


def holds_ids(inputs: Inputs) -> bool:
    return isinstance(inputs.dtype("y_pred"), pl.List | pl.Array)


def common_id(first: pl.DataType, second: pl.DataType) -> pl.DataType | None:
    """A dtype in which ids of these two compare by value, if there is one."""
    if first == second or pl.Null in (first, second):
        return second if first == pl.Null else first
    if is_text(first) and is_text(second):
        return pl.String()
    if first.is_integer() and second.is_integer():
        return pl.Int128() if {first, second} & {pl.UInt64(), pl.Int128()} else pl.Int64()
    return None


def read_ids(inputs: Inputs) -> tuple[pl.Expr, pl.Expr]:
    """The distinct relevant ids, and the ranked ones. A null List is an empty one."""
    names, kinds = ("y_true", "y_pred"), []
    for name in names:
        [kind, *more] = inner_dtypes(inputs.dtype(name))
        if more or not (is_text(kind) or kind.is_integer() or kind in (pl.Binary, pl.Null)):
            raise inputs.type_error(
                name,
                "ids must be whole numbers or text. Explode relevances and scores into rows.",
            )
        kinds.append(kind)
    if (common := common_id(*kinds)) is None:
        raise inputs.type_error(
            "y_pred", f"its ids cannot equal those of `y_true`, which are {kinds[0]}. Cast one."
        )
    lists = pl.List(pl.Int64 if common == pl.Null else common)
    truth, ranked = (inputs.columns[name].expr for name in names)
    # A single relevant id, as in a leave-one-out test, is a List of one.
    relevant = truth if inputs.dtype("y_true").is_nested() else pl.list(truth)
    empty = pl.lit([], lists)
    relevant = relevant.cast(lists).fill_null(empty).list.drop_nulls().list.unique()
    return relevant, ranked.cast(lists).fill_null(empty)
