"""Twins of the text metrics, in plain Python. A row's references are a text or a list of them."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from polars_metrics.reference._common import Weights, nan_if_undefined, require

Column: TypeAlias = Iterable[Any]
Tokens: TypeAlias = Sequence[str]

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_CHINESE = [
    *((0x2001, 0x2A6D), (0x2E80, 0x2FDF), (0x2FF0, 0x303F), (0x3100, 0x312F), (0x31A0, 0x31EF)),
    *((0x3200, 0x4DB5), (0x4E00, 0x9FBB), (0xF900, 0xFA2D), (0xFA30, 0xFA6A), (0xFA70, 0xFAD9)),
    *((0xFE10, 0xFE1F), (0xFE30, 0xFE4F), (0xFF00, 0xFFEF)),
]


def _sums(count: Callable[..., Sequence[float]], weights: Weights, *columns: Column) -> list[float]:
    """The weighted sum of each number that `count` gives for a row."""
    rows = list(zip(*columns, strict=True))
    w = np.broadcast_to(np.asarray(1.0 if weights is None else weights, dtype=float), len(rows))
    counted = [[k * x for x in count(*row)] for k, row in zip(w.tolist(), rows, strict=True) if k]
    require(counted)
    return [sum(column) for column in zip(*counted, strict=True)]


def _references(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else [x for x in given if x is not None]


def _mean_of_best(
    score: Callable[[Tokens, Tokens], float],
    split: Callable[[str], Tokens],
    weights: Weights,
    *columns: Column,
) -> float:
    def best(truth: Any, answer: str) -> tuple[float, float]:
        return max(score(split(x), split(answer)) for x in _references(truth)), 1

    scores, rows = _sums(best, weights, *columns)
    return scores / rows


def _ngrams(tokens: Tokens, n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))


def _f1(truth: Tokens, answer: Tokens, n: int, if_empty: float) -> float:
    a, b = _ngrams(truth, n), _ngrams(answer, n)
    return 2 * (a & b).total() / (a + b).total() if a or b else if_empty


def _without_articles(text: str) -> list[str]:
    return re.sub(r"\b(an?|the)\b", " ", text).split()


def _as_in_squad(text: str) -> list[str]:
    return _without_articles("".join(x for x in text.lower() if x not in string.punctuation))


def _normalized(text: str) -> list[str]:
    def kept(marks: re.Match[str]) -> str:
        before, after = marks.string[: marks.start()], marks.string[marks.end() :]
        if not re.match("[0-9]", after):
            return ""
        if re.search(r"[0-9]\Z", before) or (marks[0] == "-" and re.search(r"[0-9]e\Z", before)):
            return marks[0]
        sign = re.search(r"(?<!\w)(-\.|-|\.)\Z", before[-1:] + marks[0])
        return sign[0] if sign else ""

    plain = text.lower().translate(str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-", "$"))
    plain = re.sub(r"(?<=\w),(?=[0-9]{3}(?![0-9]))", "", plain)
    bare = re.sub(f"[{re.escape(string.punctuation)}]+", kept, plain)
    return _without_articles(bare) or bare.split() or text.lower().split()


def _answers(y_true: Column) -> Column:
    return [x if len(x) else "" for x in y_true]


@nan_if_undefined
def exact_match(
    y_true: Column, y_pred: Column, *, normalize: bool | str = True, weights: Weights = None
) -> float:
    """The share of answers that equal a reference."""
    split = _as_in_squad if normalize == "squad" else _normalized if normalize else list
    return _mean_of_best(lambda a, b: a == b, split, weights, _answers(y_true), y_pred)


@nan_if_undefined
def token_f1(
    y_true: Column, y_pred: Column, *, normalize: bool | str = True, weights: Weights = None
) -> float:
    """The mean F1 of the words shared with the best reference."""
    split = _as_in_squad if normalize == "squad" else _normalized if normalize else str.split
    return _mean_of_best(lambda a, b: _f1(a, b, 1, 1), split, weights, _answers(y_true), y_pred)


def _distance(truth: Tokens, answer: Tokens, substitution: int = 1) -> int:
    costs = list(range(len(answer) + 1))
    for i, a in enumerate(truth, 1):
        above, costs = costs, [i]
        for j, b in enumerate(answer):
            costs.append(min(above[j] + substitution * (a != b), above[j + 1] + 1, costs[j] + 1))
    return costs[-1]


def _error_rate(split: Callable[[str], Tokens], weights: Weights, *columns: Column) -> float:
    edits, length = _sums(
        lambda a, b: (_distance(split(a), split(b)), len(split(a))), weights, *columns
    )
    return edits / length


@nan_if_undefined
def wer(y_true: Column, y_pred: Column, *, weights: Weights = None) -> float:
    """Edits of words, over the references' words."""

    def split(text: str) -> Tokens:
        return [word for word in re.split(r"\s{2,}| ", text.strip()) if word]

    return _error_rate(split, weights, y_true, y_pred)


@nan_if_undefined
def cer(y_true: Column, y_pred: Column, *, weights: Weights = None) -> float:
    """Edits of characters, over the references' characters."""
    return _error_rate(str.strip, weights, y_true, y_pred)


def _bleu_tokens(text: str, tokenize: str) -> Tokens:
    if tokenize in ("char", "none"):
        return "".join(text.split()) if tokenize == "char" else text.split()
    if tokenize == "zh":
        text = "".join(
            f" {x} " if any(a <= ord(x) <= b for a, b in _CHINESE) else x for x in text.strip()
        )
    else:
        text = " " + text.rstrip().replace("<skipped>", "").replace("-\n", "") + " "
        for name, mark in zip(("quot", "amp", "lt", "gt"), '"&<>', strict=True):
            text = text.replace(f"&{name};", mark)
    text = "".join(f" {x} " if x in string.punctuation and x not in "',-." else x for x in text)
    text = re.sub("([^0-9])([.,])", r"\1 \2 ", text)
    text = re.sub("([.,])([^0-9])", r" \1 \2", text)
    return re.sub("(?<=[0-9])-", " - ", text).split()


@nan_if_undefined
def bleu(
    y_true: Column, y_pred: Column, *, tokenize: str = "13a", weights: Weights = None
) -> float:
    """BLEU of the texts as one corpus, from 0 to 100."""

    def count(truth: Any, text: str) -> list[int]:
        references = [_bleu_tokens(x, tokenize) for x in _references(truth)]
        answer = _bleu_tokens(text, tokenize)
        counts = [min(map(len, references), key=lambda size: (abs(size - len(answer)), size))]
        for n in range(1, 5):
            allowed: Counter[tuple[str, ...]] = Counter()
            for reference in references:
                allowed |= _ngrams(reference, n)
            counts += [(_ngrams(answer, n) & allowed).total(), _ngrams(answer, n).total()]
        return [1, *counts]

    rows, length, *sums = _sums(count, weights, y_true, y_pred)
    shared, tried = sums[::2], sums[1::2]
    require(tried[-1] or length >= 4 * rows)
    if not shared[0] or not tried[-1]:
        return 0.0
    one = 1.0 if weights is None else min([1.0, *(k for k in np.ravel(weights).tolist() if k)])
    smoothed = [shared[i] or one * 0.5 ** shared[: i + 1].count(0) for i in range(4)]
    product = math.prod(smoothed[i] / tried[i] for i in range(4))
    return 100 * math.exp(min(0, 1 - length / tried[0]) + math.log(product) / 4)


def _chrf(counts: Sequence[float]) -> float:
    orders = [counts[i : i + 3] for i in range(0, len(counts), 3) if counts[i + 1]]
    if not any(shared for shared, _, _ in orders):
        return 0.0
    precision = recall = 0.0
    for shared, answer, truth in orders:
        precision, recall = precision + shared / answer, recall + shared / truth
    precision, recall = precision / len(orders), recall / len(orders)
    return 100 * (5 * precision * recall / (4 * precision + recall))


@nan_if_undefined
def chrf(y_true: Column, y_pred: Column, *, weights: Weights = None) -> float:
    """chrF of the texts as one corpus, from 0 to 100."""

    def count(truth: str, answer: str) -> list[int]:
        counts = []
        for n in range(1, 7):
            a, b = (_ngrams("".join(x.split()), n) for x in (truth, answer))
            counts += [(a & b).total(), b.total() if a else 0, a.total()]
        return counts

    def best(truth: Any, answer: str) -> list[int]:
        return max((count(x, answer) for x in _references(truth)), key=_chrf)

    return _chrf(_sums(best, weights, y_true, y_pred))


def _rouge_tokens(text: str) -> Tokens:
    def spaced(x: str) -> str:
        if unicodedata.category(x)[0] not in "LMN":
            return " "
        return f" {x} " if unicodedata.name(x, "?").split()[0] in _UNSPACED else x

    return "".join(map(spaced, text.lower())).split()


@nan_if_undefined
def rouge_n(y_true: Column, y_pred: Column, *, n: int = 1, weights: Weights = None) -> float:
    """The mean F1 of the runs of `n` words shared with the best reference."""

    def can_match(truth: Any) -> list[bool]:
        return [any(len(_rouge_tokens(x)) >= n for x in _references(truth))]

    y_true = list(y_true)
    require(n == 1 or _sums(can_match, weights, y_true)[0])
    return _mean_of_best(lambda a, b: _f1(a, b, n, 0), _rouge_tokens, weights, y_true, y_pred)


@nan_if_undefined
def rouge_l(y_true: Column, y_pred: Column, *, weights: Weights = None) -> float:
    """The mean F1 of the longest common subsequence of words."""

    def score(a: Tokens, b: Tokens) -> float:
        # With no cheaper substitution, the edits are the tokens outside the common subsequence.
        return 1 - _distance(a, b, substitution=2) / (len(a) + len(b)) if a or b else 0

    return _mean_of_best(score, _rouge_tokens, weights, y_true, y_pred)


@nan_if_undefined
def perplexity(log_probabilities: Column, *, weights: Weights = None) -> float:
    """exp(-mean(log-probability)), over all the tokens."""

    def count(given: Any) -> tuple[float, int]:
        tokens = np.atleast_1d(given).tolist()
        logs = [] if None in tokens[1:] else [x for x in tokens if x is not None]
        return sum(logs), len(logs)

    logs, tokens = _sums(count, weights, log_probabilities)
    return float(np.exp(-logs / tokens))


def _spans(tags: Tokens, pattern: str) -> set[tuple[str, int, int]]:
    """For each type, the matches of a pattern in the prefixes of that type's tags."""
    return {
        (kind, *match.span())
        for kind in {tag[2:] for tag in tags}
        for match in re.finditer(pattern, "".join(x[0] if x[2:] == kind else "O" for x in tags))
    }


def _entities(
    y_true: Column, y_pred: Column, strict: bool, entity_type: str | None, weights: Weights
) -> list[float]:
    """The numbers of right, true and found entities."""
    pattern = "S|[BI]I*E?|E"
    as_bioes = str.maketrans("LU", "ES")
    columns = tuple(
        [[x[0].translate(as_bioes) + x[1:] for x in row] for row in c] for c in (y_true, y_pred)
    )
    if strict:
        [ends] = _sums(lambda tags: [any(x[0] in "ES" for x in tags)], weights, columns[0])
        pattern = "S|BI*E" if ends else "S|BI*E?"

    def count(*sides: Tokens) -> list[int]:
        a, b = ({x for x in _spans(s, pattern) if entity_type in (None, x[0])} for s in sides)
        return [len(a & b), len(a), len(b)]

    return _sums(count, weights, *columns)


@nan_if_undefined
def entity_precision(
    y_true: Column,
    y_pred: Column,
    *,
    strict: bool = False,
    entity_type: str | None = None,
    weights: Weights = None,
) -> float:
    """The share of the entities found that are right."""
    right, _, found = _entities(y_true, y_pred, strict, entity_type, weights)
    return right / found


@nan_if_undefined
def entity_recall(
    y_true: Column,
    y_pred: Column,
    *,
    strict: bool = False,
    entity_type: str | None = None,
    weights: Weights = None,
) -> float:
    """The share of the true entities that are found."""
    right, true, _ = _entities(y_true, y_pred, strict, entity_type, weights)
    return right / true


@nan_if_undefined
def entity_f1(
    y_true: Column,
    y_pred: Column,
    *,
    strict: bool = False,
    entity_type: str | None = None,
    weights: Weights = None,
) -> float:
    """2 right / (true + found), of whole entities."""
    right, true, found = _entities(y_true, y_pred, strict, entity_type, weights)
    return 2 * right / (true + found)
