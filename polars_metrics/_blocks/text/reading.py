"""Text, references and tags as users hold them, read as Strings and Lists of Strings."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._blocks.lists import for_each, zipped
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import item
from polars_metrics._core.vectors import inner_dtypes, is_vector, with_inner

_TEXTS = pl.List(pl.String)


def holds_text(dtype: pl.DataType) -> bool:
    return all(is_text(x) or x == pl.Null for x in inner_dtypes(dtype))


def text(inputs: Inputs, name: str, cure: str = "") -> pl.Expr:
    """One text in each row, which is empty in a row that is missing."""
    if is_vector(inputs.dtype(name)):
        cure = cure or "Join a List of words with .list.join(' ')."
        raise inputs.type_error(name, f"must be one text in each row. {cure}")
    if not holds_text(inputs.dtype(name)):
        raise inputs.type_error(name, "must be text. Cast it to String first.")
    return inputs.columns[name].expr.cast(pl.String).fill_null("")


def texts(inputs: Inputs, name: str) -> pl.Expr:
    """A List, Array or Struct of text as a List, which is empty in a row that is missing."""
    given, dtype = inputs.columns[name].expr, inputs.dtype(name)
    if not holds_text(dtype):
        raise inputs.type_error(name, "must hold text. Cast its entries to String first.")
    if isinstance(dtype, pl.Struct):
        places = [str(place) for place in range(len(dtype.fields))]
        fields = given.cast(with_inner(dtype, lambda _: pl.String())).struct.rename_fields(places)
        given = pl.list([fields.struct.field(place) for place in places])
    return given.cast(_TEXTS).fill_null(pl.lit([], _TEXTS))


def has_several_references(inputs: Inputs) -> bool:
    return is_vector(inputs.dtype("y_true"))


def references(inputs: Inputs) -> pl.Expr:
    """A List. A null in it only pads a row that has fewer references than others."""
    return texts(inputs, "y_true").list.drop_nulls()


def with_no_answer(inputs: Inputs) -> Inputs:
    """An empty List of right answers marks a question that has none, so "" is right."""
    if not isinstance(inputs.dtype("y_true"), pl.List):
        return inputs
    is_empty = inputs.columns["y_true"].expr.list.len() == 0
    answers = pl.when(is_empty).then(pl.lit([""], _TEXTS)).otherwise(texts(inputs, "y_true"))
    return inputs.replacing("y_true", answers, _TEXTS)


def is_present(inputs: Inputs, name: str) -> pl.Expr:
    if name == "y_true" and has_several_references(inputs):
        return references(inputs).list.len() > 0
    return inputs.columns[name].expr.is_not_null()


def against_references(
    inputs: Inputs,
    compare: Callable[[pl.Expr, pl.Expr], pl.Expr],
    best: Callable[[pl.Expr], pl.Expr] = lambda found: found.list.max(),
) -> pl.Expr:
    """What `compare` makes of a reference and the answer: of several references, the best."""
    answer = text(inputs, "y_pred")
    if not has_several_references(inputs):
        return compare(text(inputs, "y_true"), answer)
    given = references(inputs)
    pairs = zipped(reference=given, answer=for_each(answer, given))
    return best(pairs.list.eval(compare(item("reference"), item("answer"))))
