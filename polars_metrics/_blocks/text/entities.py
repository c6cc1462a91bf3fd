"""The entities that two Lists of BIO, BIOES or BILOU tags mark, and how many of them agree."""

import polars as pl

from polars_metrics._blocks.lists import zipped
from polars_metrics._blocks.text import reading
from polars_metrics._blocks.text.ngrams import MIXER
from polars_metrics._blocks.text.tokens import size
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import item, record, through

TAG = r"(?s)^(?:O|[BIESLU](?:-.*)?)$"
SIDES = ("y_true", "y_pred")
# A tag's code is the hash of its type, with one of these in the lowest three bits.
_OUTSIDE, _BEGIN, _INSIDE, _END, _SINGLE = range(5)
_PREFIXES = 8


def tags(inputs: Inputs, name: str) -> pl.Expr:
    dtype = inputs.dtype(name)
    if not isinstance(dtype, pl.List | pl.Array | pl.Null) or not reading.holds_text(dtype):
        raise inputs.type_error(
            name,
            "must be a List of tags such as 'B-PER' for each sentence. Gather rows of one token "
            "with group_by(sentence).agg(...), and turn ids into their tags.",
        )
    return reading.texts(inputs, name)


def is_present(inputs: Inputs, name: str) -> pl.Expr:
    is_given = inputs.columns[name].expr.is_not_null()
    return is_given & ~tags(inputs, name).list.contains(None) if name in SIDES else is_given


def reject_bad_tags(inputs: Inputs) -> None:
    truth, prediction = (tags(inputs, name) for name in SIDES)
    problem = "has not as many tags as `y_true` in some row. Give both one tag for each token."
    inputs.reject(size(truth) != size(prediction), "y_pred", problem)
    for name, given in zip(SIDES, (truth, prediction), strict=True):
        is_unknown = ~given.list.eval(pl.element().str.contains(TAG)).list.all()
        inputs.reject(
            is_unknown, name, "holds a tag that is not O, nor B-, I-, E-, S-, L- or U- and a type."
        )


def entity_counts(inputs: Inputs, *, strict: bool, entity_type: str | None) -> pl.Expr:
    """Struct {right, y_true, y_pred} of entities.

    If `strict`, it also has the same counts of those that end with E or S, as `closed right` and
    so on, and `marks_ends`: whether a true tag is E or S.
    """
    codes = record(
        **{x: tags(inputs, x).list.eval(_code(pl.element(), entity_type)) for x in SIDES}
    )
    found = {name: _entities(item(name), strict) for name in SIDES}
    if not strict:
        return through(codes, [record(**found), record(**_counts(*map(item, SIDES)))])
    marks_ends = item("y_true").list.eval(_prefix(pl.element()) >= _END).list.any()
    begun = (item(x).list.eval(item("hash")) for x in SIDES)
    closed = (item(x).list.filter(item("is_closed")).list.eval(item("hash")) for x in SIDES)
    counts = _counts(*begun) | {f"closed {name}": x for name, x in _counts(*closed).items()}
    steps = [
        record(**found, marks_ends=marks_ends),
        record(**counts, marks_ends=item("marks_ends")),
    ]
    return through(codes, steps)


def _counts(truth: pl.Expr, prediction: pl.Expr) -> dict[str, pl.Expr]:
    right = truth.list.set_intersection(prediction)
    return {"right": size(right), "y_true": size(truth), "y_pred": size(prediction)}


def _code(tag: pl.Expr, entity_type: str | None) -> pl.Expr:
    prefixes = {"B": _BEGIN, "I": _INSIDE, "E": _END, "S": _SINGLE, "L": _END, "U": _SINGLE}
    prefix = pl.lit(_OUTSIDE, pl.UInt64)
    for letter, number in prefixes.items():
        prefix += tag.str.starts_with(letter).cast(pl.UInt64) * number
    kind = tag.str.slice(2)
    # A tag of another type is marked by a hash of 0, and still tells the scheme.
    is_wanted = pl.lit(True) if entity_type is None else kind == entity_type
    return ((kind.hash() | 1) * is_wanted.cast(pl.UInt64) * _PREFIXES + prefix).fill_null(0)


def _prefix(code: pl.Expr) -> pl.Expr:
    return code % _PREFIXES


def _continues(before: pl.Expr, code: pl.Expr) -> pl.Expr:
    is_open, goes_on = _prefix(before).is_between(_BEGIN, _INSIDE), _prefix(code) >= _INSIDE
    is_alike = before // _PREFIXES == code // _PREFIXES
    return (is_open & goes_on & (_prefix(code) != _SINGLE) & is_alike).fill_null(False)


def _entities(codes: pl.Expr, strict: bool) -> pl.Expr:
    """A hash of each entity's type, first place and last place.

    If `strict`, only those that begin with B or S count, each as Struct {hash, is_closed}.
    """
    code, place = item("code"), item("place")
    tokens = zipped(
        code=codes,
        before=codes.list.shift(1),
        after=codes.list.shift(-1),
        place=pl.int_ranges(size(codes)).cast(pl.List(pl.UInt64)),
    )
    is_in = (_prefix(code) != _OUTSIDE) & (code >= _PREFIXES)
    # Each entity has one first token and one last, so the two Lists line up.
    ends = record(
        first=pl.element().list.filter(is_in & ~_continues(item("before"), code)),
        last=pl.element().list.filter(is_in & ~_continues(code, item("after"))),
    )
    first, last = item("first"), item("last")
    hashes = first.list.eval((code // _PREFIXES * MIXER + place) * MIXER) + last.list.eval(place)
    if not strict:
        return through(tokens, [ends, hashes])
    begins = first.list.eval(_prefix(code).is_in([_BEGIN, _SINGLE]))
    is_closed = last.list.eval(_prefix(code) >= _END)
    spans = through(tokens, [ends, zipped(hash=hashes, begins=begins, is_closed=is_closed)])
    return spans.list.filter(item("begins"))
