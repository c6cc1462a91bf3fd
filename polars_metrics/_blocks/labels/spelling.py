"""Text labels that are blank, that spell one class in two ways, or that are printed Lists.

A label is held only against its partner in the row: the other side, or `pos_label`. So the check
streams. Folding text is slow, so it sits under a `when` that few rows pass by their end bytes.
"""

import polars as pl

from polars_metrics._core.inputs import Inputs

_SIDES, _ENDS = ("y_true", "y_pred"), (0, -1)
_CURE = (
    "Spell each class one way, as with .str.strip_chars().str.to_lowercase(), and replace a blank "
    "with null. If they are classes of their own, declare them with an Enum, or with labels= "
    "where the metric takes it."
)
# As Python, JSON and NumPy print one. Two numbers with a comma, as in "[0, 10]", may be a bin.
_PRINTED_LIST = r"""(?s)^\[(?:(?:np\.\w+\(|['"]).*['")]|[\d\s]*|-?\d+(?:, ?-?\d+){2,})\]$"""
_LISTS_PROBLEM = (
    "or its prediction holds Lists that were turned into text, and each would be scored as one "
    "class. Keep them as Lists: use Parquet in place of CSV, and before Dask's from_pandas use "
    ".astype(pd.ArrowDtype(pa.list_(pa.string()))). If each text is one class, declare them with "
    "an Enum, or with labels= where the metric takes it."
)
# Bytes of UTF-8: up to the first are spaces, and from the second on they are not ASCII.
_SPACE, _WIDE = 32, 128
# The one bit in which an ASCII letter's two cases differ.
_CASE = 32


def check_against(inputs: Inputs, name: str, pos_label: str) -> None:
    """Refuse what would count as a negative only through its spelling."""
    dtype, label = inputs.dtype(name), _text(inputs, name)
    [positive] = _fold_all([pos_label])
    if isinstance(dtype, pl.Enum):
        own = dtype.categories.to_list()
        if pos_label in own or positive not in _fold_all(own):
            return
    first, last = (_may_be(label, pos_label, end) for end in _ENDS)
    is_bad = _folded(label).is_in([positive, ""])
    if pos_label in (declared := _declared(inputs)):
        is_bad &= ~label.is_in(declared)
    found = pl.when(_in_turn(first & (label != pos_label), last, is_bad)).then(label)
    problem = (
        f"holds a label that is blank, or that differs from `pos_label` {pos_label!r} only in case "
        f"or spaces. {_CURE}"
    )
    inputs.reject_text(found, name, problem)


def check_pair(inputs: Inputs) -> None:
    """Refuse a blank, a printed List, and a row that is wrong only through its spelling."""
    if not _may_clash(*map(inputs.dtype, _SIDES)):
        return
    truth, prediction = (_text(inputs, name) for name in _SIDES)
    ends = (_may_match(truth, prediction, end) for end in _ENDS)
    # A blank sorts before "!", which is the first character after the space.
    is_suspect = _in_turn(truth != prediction, *ends) | (truth < "!")
    own, other = _folded(truth), _folded(prediction)
    is_bad = ((own == other) & (truth != prediction)) | (own == "") | (other == "")
    both = pl.concat_str(truth, prediction, separator="' and '")
    # Two printed Lists have the same end bytes, so they are among the suspects where they differ.
    printed = (pl.when(x.str.contains(_PRINTED_LIST)).then(x) for x in (truth, prediction))
    found = pl.coalesce(*printed, pl.when(is_bad).then(both))
    if declared := _declared(inputs):
        found = pl.when(~(truth.is_in(declared) & prediction.is_in(declared))).then(found)
    found = pl.when(is_suspect).then(found)
    inputs.reject_text(found, "y_true", _LISTS_PROBLEM, _PRINTED_LIST)
    _reject_pair(inputs, found)


def check_lists(inputs: Inputs, truth: pl.Expr, prediction: pl.Expr) -> None:
    """The same for two Lists of String, in which a missed label's partners are the wrong ones."""
    dtypes = [x.inner for x in map(inputs.dtype, _SIDES) if isinstance(x, pl.List)]
    if not _may_clash(*dtypes):
        return
    missed, wrong = truth.list.set_difference(prediction), prediction.list.set_difference(truth)
    own, other = (x.list.eval(_folded(pl.element())) for x in (missed, wrong))
    has_blank = truth.list.contains("") | prediction.list.contains("")
    is_bad = own.list.set_intersection(other).list.len() > 0
    both = pl.concat_list(missed, wrong).list.join("' and '")
    found = pl.when(truth != prediction).then(pl.when(is_bad).then(both))
    _reject_pair(inputs, pl.when(has_blank).then(pl.lit("")).otherwise(found))


def _reject_pair(inputs: Inputs, found: pl.Expr) -> None:
    problem = (
        f"and `{inputs.columns['y_pred'].argument}` hold a label that is blank, or two that differ "
        f"only in case or spaces. {_CURE}"
    )
    inputs.reject_text(found, "y_true", problem)


def _may_clash(*dtypes: object) -> bool:
    """Two Enums can only where each lacks a spelling that the other has."""
    enums = [set(x.categories) for x in dtypes if isinstance(x, pl.Enum)]
    if len(enums) < 2:
        return pl.Null not in dtypes
    own, other = enums
    return bool(set(_fold_all(list(own - other))) & set(_fold_all(list(other - own))))


def _declared(inputs: Inputs) -> list[str]:
    """The categories of the first side that is an Enum. They are spelled as they were meant."""
    dtypes = (inputs.dtype(name) for name in _SIDES if name in inputs.columns)
    return next((x.categories.to_list() for x in dtypes if isinstance(x, pl.Enum)), [])


def _may_be(label: pl.Expr, known: str, end: int) -> pl.Expr:
    """False where the byte at one end rules out a blank, and any spelling of a known label."""
    byte, own = _byte(label, end), (known.strip().encode() or b" ")[end]
    # Taking 33 from a UInt8 wraps the spaces round to lie beside the wide bytes.
    is_odd = byte - pl.lit(_SPACE + 1, pl.UInt8) >= _WIDE - _SPACE - 1
    return is_odd | ((byte | _CASE) == (own | _CASE))


def _may_match(truth: pl.Expr, prediction: pl.Expr, end: int) -> pl.Expr:
    """The same for the two labels of a row."""
    a, b = _byte(truth, end), _byte(prediction, end)
    return ((a | _CASE) == (b | _CASE)) | (a <= _SPACE) | (b <= _SPACE) | ((a | b) >= _WIDE)


def _in_turn(*conditions: pl.Expr) -> pl.Expr:
    """Whether all hold. Unlike `&`, it lets Polars skip the rows that an earlier one ruled out."""
    first, *rest = conditions
    return pl.when(first).then(_in_turn(*rest)).otherwise(False) if rest else first


def _text(inputs: Inputs, name: str) -> pl.Expr:
    label = inputs.columns[name].expr
    return label if inputs.dtype(name) == pl.String else label.cast(pl.String)


def _byte(label: pl.Expr, end: int) -> pl.Expr:
    return label.cast(pl.Binary).bin.get(end, null_on_oob=True).fill_null(0)


def _folded(label: pl.Expr) -> pl.Expr:
    return label.str.strip_chars().str.replace_all(" ", "", literal=True).str.to_lowercase()


def _fold_all(labels: list[str]) -> list[str]:
    return [label.strip().replace(" ", "").lower() for label in labels]
