"""Reference texts of the wrong shape, which would still give a plausible score.

Each row scores points for how mistaken it looks, and a group is refused by their sum. So the check
streams and merges. A group may be one row, so only a row that cannot be meant is refused alone.
"""

import polars as pl

from polars_metrics._blocks.text import reading
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record, through
from polars_metrics._core.stat import Stat

# The points that refuse a group of one row. Each further row raises that limit by a half.
_SURE = 10
# Chinese characters and hiragana; and katakana, Thai, Lao, Burmese and Khmer.
_SHORT_WORDED = "[\u3041-\u309f\u3400-\u9fff]"
_LONG_WORDED = "[\u30a0-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
# The letters between two spaces that few Chinese words reach, and that even few names do.
_PHRASE, _SENTENCE = 5, 12
# The other scripts spell a word with about this many times the letters.
_LONGER = 2.5
_FIRST_OF_PRINTED_LIST = r"""(?s)^\[['"]([^'"]+)(?:.*['"])\]$"""


def refuse_misread_lists(score: Stat, inputs: Inputs, rows: Rows) -> Stat:
    if isinstance(inputs.dtype("y_true"), pl.Struct):
        return score
    if reading.has_several_references(inputs):
        points = _as_words(inputs)
        problem = (
            "holds Lists of words, but each entry is taken for a whole reference text. Join them "
            "with .list.join(' '). If each is a right answer, pass them as the fields of a Struct."
        )
    else:
        points = _as_printed_list(inputs)
        problem = (
            "holds lists that were saved as text, as by a CSV file or by Dask, and each is taken "
            "for one reference text. Parse them, as with ast.literal_eval, or give Dask a PyArrow "
            "list dtype. If the printed list is the right answer, wrap it with pl.concat_list."
        )
    return _refused(score, rows, points, inputs.message("y_true", problem))


def refuse_unspaced(score: Stat, inputs: Inputs, rows: Rows, cure: str, *, in_runs: bool) -> Stat:
    """For a metric that splits words at spaces. `in_runs`: it needs several words in a row."""
    several, answer = reading.has_several_references(inputs), reading.text(inputs, "y_pred")
    truth = reading.references(inputs).list.first() if several else reading.text(inputs, "y_true")
    # A letter of these scripts takes three bytes, so this counts them without a search.
    letters = (truth.str.len_bytes() - truth.str.len_chars()) / 2
    # Null in the rows with too few, which then cost next to nothing.
    truth, answer = (pl.when(letters >= _PHRASE).then(x) for x in (truth, answer))
    scale = (
        pl.when(truth.str.contains(_SHORT_WORDED + "{2}"))
        .then(1.0)
        .when(truth.str.contains(_LONG_WORDED + "{2}"))
        .then(_LONGER)
    )
    # An answer in another script scores the same however it is split, and so does a copy.
    matters = answer.str.contains(f"{_SHORT_WORDED}|{_LONG_WORDED}") & ((answer != truth) | in_runs)
    found, length = record(length=letters / _words(truth) / scale, matters=matters), item("length")
    is_sentence = item("matters") & (length >= _SENTENCE)
    points = through(found, [pl.when(is_sentence).then(_SURE).when(length >= _PHRASE).then(1)])
    problem = (
        "holds text in a script without spaces, so a whole phrase would count as one word. "
        f"{cure}, or put spaces between the words of both texts first."
    )
    return _refused(score, rows, points, inputs.message("y_true", problem))


def _as_words(inputs: Inputs) -> pl.Expr:
    """A reply may name two of its right answers, but is not made up of three or more."""
    entries, answer = reading.texts(inputs, "y_true"), reading.text(inputs, "y_pred")
    # Null in the other rows, which then cost next to nothing.
    reply = pl.when((entries.list.len() >= 3) & (_words(answer) >= 3)).then(answer)
    in_both = entries.list.set_intersection(reply.str.split(" "))
    found, shared = record(shared=in_both.list.len(), words=_words(answer)), item("shared")
    is_made_of_them = shared >= (0.75 * item("words")).clip(3)
    points = pl.when(is_made_of_them).then(_SURE).when(shared >= 3).then(1)
    return through(found, [points])


def _words(text: pl.Expr) -> pl.Expr:
    return text.str.count_matches(" ", literal=True) + 1


def _as_printed_list(inputs: Inputs) -> pl.Expr:
    """The answers give an entry, and no list. One that does so may only be a wrong answer."""
    truth, answer = reading.text(inputs, "y_true"), reading.text(inputs, "y_pred")
    is_suspect = truth.str.starts_with("[") & ~answer.str.contains("[", literal=True)
    # Null in the other rows, which then cost next to nothing.
    truth, answer = (pl.when(is_suspect).then(x).str.to_lowercase() for x in (truth, answer))
    first = truth.str.extract(_FIRST_OF_PRINTED_LIST)
    is_entry = truth.str.replace_all('"', "'").str.contains("'" + answer + "'", literal=True)
    return (
        pl.when(first.is_not_null() & is_entry)
        .then(6)
        .when(answer.str.contains(first, literal=True))
        .then(2)
    )


def _refused(score: Stat, rows: Rows, points: pl.Expr, message: str) -> Stat:
    found = rows.unweighted.sum(points.cast(pl.Float64).alias("signs_of_lists")).expr
    return score.refused_if(found >= _SURE + (rows.size - 1) / 2, message)
