"""How many runs of n tokens an answer shares with its references, row by row."""

import operator
from collections.abc import Callable
from functools import partial, reduce

import polars as pl

from polars_metrics._blocks.text import reading
from polars_metrics._blocks.text.tokens import Tokenizer, characters, hashed, size
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import item, record, through

BLEU_ORDERS, CHRF_ORDERS = range(1, 5), range(1, 7)
# Odd, so that multiplying by one loses no bit of a hash. The arithmetic wraps.
MIXER, _REPEAT = pl.lit(0x9E3779B97F4A7C15, pl.UInt64), pl.lit(0xC2B2AE3D27D4EB4F, pl.UInt64)
_ANSWER, _REFERENCE = item("answer"), item("reference")


def of_tokens(tokenize: Tokenizer, result: pl.Expr, reference: pl.Expr, answer: pl.Expr) -> pl.Expr:
    """A result that reads the hashes of both texts' tokens as items, however often."""
    tokens = record(reference=hashed(tokenize(reference)), answer=hashed(tokenize(answer)))
    return through(tokens, [result])


def f_measure(tokenize: Tokenizer, n: int, if_empty: float) -> Callable[..., pl.Expr]:
    """From a reference and an answer to the F1 of their n-grams.

    For an n above 1, it is null where the reference is too short to have any.
    """
    both = _how_many(_ANSWER, n) + _how_many(_REFERENCE, n)
    shared = _shared(_ngrams(_ANSWER, n), _ngrams(_REFERENCE, n))
    f1 = f1_of_counts(shared, both, if_empty)
    return partial(of_tokens, tokenize, pl.when(size(_REFERENCE) >= n).then(f1) if n > 1 else f1)


def f1_of_counts(shared: pl.Expr, both: pl.Expr, if_empty: float) -> pl.Expr:
    # `fill_nan` would compute the costly `shared` more than once.
    return pl.when(both == 0).then(float(if_empty)).otherwise(2 * shared / both)


def bleu_counts(inputs: Inputs, tokenize: Tokenizer) -> pl.Expr:
    """Struct {shared1, answer1, ..., shared4, answer4, reference}: n-grams, and a length."""
    answer = reading.text(inputs, "y_pred")
    counts = {f"answer{n}": _how_many(_ANSWER, n) for n in BLEU_ORDERS}
    if not reading.has_several_references(inputs):
        counts |= {f"shared{n}": _shared_with_reference(n) for n in BLEU_ORDERS}
        result = record(**counts, reference=size(_REFERENCE))
        return of_tokens(tokenize, result, reading.text(inputs, "y_true"), answer)

    for n in BLEU_ORDERS:  # The union has each n-gram as often as any one reference does.
        each = _REFERENCE.list.eval(_as_set(_ngrams(pl.element(), n)))
        union = each.list.eval(pl.element().explode(empty_as_null=False))
        counts[f"shared{n}"] = size(_as_set(_ngrams(_ANSWER, n)).list.set_intersection(union))
    lengths = _REFERENCE.list.eval(size(pl.element())).list.sort()  # A tie takes the shorter.
    gaps = (lengths - size(_ANSWER)).list.eval(pl.element().abs())
    nearest = lengths.list.get(gaps.list.arg_min(), null_on_oob=True)
    references = reading.references(inputs).list.eval(hashed(tokenize(pl.element())))
    tokens = record(reference=references, answer=hashed(tokenize(answer)))
    return through(tokens, [record(**counts, reference=nearest)])


def chrf_counts(inputs: Inputs) -> pl.Expr:
    """Struct {shared1, answer1, reference1, ...} of characters, against the best reference."""
    counts = {}
    for n in CHRF_ORDERS:
        counts[f"shared{n}"] = _shared_with_reference(n)
        counts[f"reference{n}"] = _how_many(_REFERENCE, n)
        # As in sacrebleu, an answer is not blamed for n-grams that are longer than its reference.
        counts[f"answer{n}"] = _how_many(_ANSWER, n) * (size(_REFERENCE) >= n)
    compare = partial(of_tokens, characters, record(**counts))
    return reading.against_references(inputs, compare, _with_highest_chrf)


def _with_highest_chrf(counts: pl.Expr) -> pl.Expr:
    def mean_share(side: str) -> pl.Expr:
        shares = ((item(f"shared{n}") / item(f"{side}{n}")).fill_nan(0.0) for n in CHRF_ORDERS)
        orders = pl.sum_horizontal(item(f"answer{n}") > 0 for n in CHRF_ORDERS)
        total: pl.Expr = reduce(operator.add, shares)
        return total / orders

    precision, recall = mean_share("answer"), mean_share("reference")
    chrf = 100 * (5 * precision * recall / (4 * precision + recall)).fill_nan(0.0)
    place = pl.element().list.eval(chrf).list.arg_max()
    return through(counts, [pl.element().list.get(place, null_on_oob=True)])


def _how_many(tokens: pl.Expr, n: int) -> pl.Expr:
    return (size(tokens) - (n - 1)).clip(0)


def _ngrams(tokens: pl.Expr, n: int) -> pl.Expr:
    """A hash for each run of n tokens."""
    if n == 1:
        return tokens
    parts = (tokens.list.slice(start, _how_many(tokens, n)) for start in range(n))
    return reduce(lambda hashes, part: hashes * MIXER + part, parts)


def _shared_with_reference(n: int) -> pl.Expr:
    return _shared(_ngrams(_ANSWER, n), _ngrams(_REFERENCE, n))


def _shared(own: pl.Expr, other: pl.Expr) -> pl.Expr:
    """Each hash counts as often as both Lists have it."""
    return size(_as_set(own).list.set_intersection(_as_set(other)))


def _as_set(hashes: pl.Expr) -> pl.Expr:
    """Each repeat of a hash gets a hash of its own, so that operations on sets count repeats."""
    each = pl.element()
    # Numbering is slow, so only the Lists that have repeats go through it.
    repeating = pl.when(each.list.n_unique() < each.list.len()).then(each).list.sort()
    earlier = (each.cum_count() - 1 - each.search_sorted(each, "left")).cast(pl.UInt64)
    return through(hashes, [pl.coalesce(repeating.list.eval(each + earlier * _REPEAT), each)])
