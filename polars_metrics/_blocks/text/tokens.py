"""The ways to split a text into a List of tokens, each as a standard scorer does."""

import string
from collections.abc import Callable

import polars as pl

from polars_metrics._core.scope import item, record, through

Tokenizer = Callable[[pl.Expr], pl.Expr]

# White space as Python knows it, which has four control characters more than Unicode's.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_SPACE = r"[\s\x1c-\x1f]"
_LETTER = r"[\p{L}\p{M}\p{N}]"
_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# A letter of a script that puts no spaces between its words.
_UNSPACED = f"[{_LETTER}&&{_SCRIPTS}]"
# What sacrebleu takes for Chinese. Its first range is of punctuation and symbols.
_CHINESE = (
    "[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb"
    "\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]"
)
_MARKS = sorted(set(string.punctuation) - set("',-."))
_ARTICLE = r"\b(?:a|an|the)\b"
# Curly quotes, and the minus sign of typesetting. A dollar sign may part a minus from its digits.
_PLAIN = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2212": "-", "$": ""}
_THOUSANDS = r"\b,([0-9]{3})(\b|[^0-9])"
# As in -7, .5, 1/2 and 1e-5. A hyphen or a point straight after a word is not part of one.
_NUMBER = r"(?:\B-)?(?:\B\.)?[0-9]+(?:(?:[[:punct:]]+|e-)[0-9]+)*"
# In this order, since each may make the next.
_MARKUP = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}


def words(text: pl.Expr) -> pl.Expr:
    return _between_blanks(text.str.replace_all(f"[{_SPACE}--[ ]]", " "))


def spoken_words(text: pl.Expr) -> pl.Expr:
    """As in jiwer, where one tab or line break alone does not end a word."""
    return _between_blanks(stripped(text).str.replace_all(_SPACE + "{2,}", " "))


def stripped(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars(_SPACES)


def characters(text: pl.Expr) -> pl.Expr:
    """All but white space."""
    return text.str.replace_many(list(_SPACES), [""]).str.split("")


def answer_words(text: pl.Expr) -> pl.Expr:
    """Like `squad_words`, but a number keeps its value, and the option "A" is not made empty."""
    lower, bare, short = item("lower"), item("bare"), item("short")
    plain = lower.str.replace_many(_PLAIN).str.replace_all(_THOUSANDS, "${1}${2}")
    has_word = f"[^{_SPACE}]"
    steps = [
        record(lower=lower, bare=plain.str.replace_all(f"({_NUMBER})|[[:punct:]]", "${1}")),
        record(lower=lower, bare=bare, short=bare.str.replace_all(_ARTICLE, " ")),
        pl.coalesce(*(pl.when(x.str.contains(has_word)).then(x) for x in (short, bare)), lower),
    ]
    return words(through(record(lower=text.str.to_lowercase()), steps))


def squad_words(text: pl.Expr) -> pl.Expr:
    """SQuAD's: in lower case, with no ASCII punctuation and no English articles."""
    bare = text.str.to_lowercase().str.replace_many(list(string.punctuation), [""])
    return words(bare.str.replace_all(_ARTICLE, " "))


def summary_words(text: pl.Expr) -> pl.Expr:
    """ROUGE's, for any script: runs of letters and digits, in lower case."""
    apart = text.str.to_lowercase().str.replace_all(_UNSPACED, " $0 ")
    return _between_blanks(apart.str.replace_all(f"[^ {_LETTER}]", " "))


def mteval_words(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars_end(_SPACES)
    for markup, meaning in _MARKUP.items():
        text = text.str.replace_all(markup, meaning, literal=True)
    return _punctuation_apart(" " + text + " ")


def chinese_words(text: pl.Expr) -> pl.Expr:
    return _punctuation_apart(stripped(text).str.replace_all(_CHINESE, " $0 "))


def _punctuation_apart(text: pl.Expr) -> pl.Expr:
    """A point or a comma stays inside a number, and a hyphen inside a word."""
    return words(
        text.str.replace_many(_MARKS, [f" {mark} " for mark in _MARKS])
        .str.replace_all("([^0-9])([.,])", "${1} ${2} ")
        .str.replace_all("([.,])([^0-9])", " ${1} ${2}")
        .str.replace_all("([0-9])-", "${1} - ")
    )


def _between_blanks(text: pl.Expr) -> pl.Expr:
    return text.str.split(" ").list.filter(pl.element() != "")


def hashed(tokens: pl.Expr) -> pl.Expr:
    """Tokens are compared by 64-bit hashes, and only within their row."""
    return tokens.list.eval(pl.element().hash())


def size(entries: pl.Expr) -> pl.Expr:
    return entries.list.len().cast(pl.Int64)


OF_BLEU: dict[str, Tokenizer] = {
    "13a": mteval_words,
    "zh": chinese_words,
    "char": characters,
    "none": words,
}
