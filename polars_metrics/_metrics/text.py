"""Answers, transcripts, translations and summaries, against their references."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl

from polars_metrics._blocks.text import alignment, mistakes, ngrams, reading, tokens
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Prediction, Text, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.staged import Staged
from polars_metrics._core.stat import Stat, add_up, choose, total
from polars_metrics._core.vectors import is_vector

Normalize = bool | Literal["squad"]

MAX_ORDER = 20
_ZERO = Stat.constant(0)


def _mean(score: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
    # Two models often score alike on every row of a small sample, without being the same.
    return rows.mean(score.alias("score")).with_evidence(is_discrete=True)


def _sum(counts: pl.Expr, rows: Rows, name: str) -> Stat:
    return rows.sum(counts.struct.field(name).cast(pl.Float64).alias(name))


def _of_texts(
    of_row: Callable[[Inputs], pl.Expr],
    of_sums: Callable[[pl.Expr, Inputs, Rows], Stat],
    without_spaces: str | None = None,
) -> Staged:
    """`without_spaces`: for a formula that splits words at spaces, what to do where none are."""

    def checked(statistics: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
        score = mistakes.refuse_misread_lists(of_sums(statistics, inputs, rows), inputs, rows)
        if without_spaces is None:
            return score
        in_runs = of_sums is _bleu
        return mistakes.refuse_unspaced(score, inputs, rows, without_spaces, in_runs=in_runs)

    return Staged(of_row, checked, reading.is_present)


def _of_best_reference(
    compare: Callable[[pl.Expr, pl.Expr], pl.Expr],
    of_sums: Callable[[pl.Expr, Inputs, Rows], Stat] = _mean,
    without_spaces: str | None = None,
) -> Staged:
    return _of_texts(partial(reading.against_references, compare=compare), of_sums, without_spaces)


def _of_questions(formula: Staged) -> Formula:
    """The same formula, for questions of which some may have no answer."""
    return replace(
        formula,
        of_row=lambda inputs: formula.of_row(reading.with_no_answer(inputs)),
        is_present=lambda inputs, name: formula.is_present(reading.with_no_answer(inputs), name),
    )


def _answer_words(caller: str, normalize: Normalize) -> tokens.Tokenizer:
    if isinstance(normalize, str):
        if normalize != "squad":
            raise options.invalid(caller, "normalize", normalize, "True, False or 'squad'")
        return tokens.squad_words
    options.flag(caller, "normalize", normalize)
    return tokens.answer_words if normalize else tokens.words


@metric("text", better="higher", bounds=(0, 1), streams=True)
def exact_match(
    y_true: Truth, y_pred: Text, *, normalize: Normalize = True, weights: Input | None = None
) -> Formula:
    """The share of answers that equal one of their references.

    An empty List of references is the answer "". Null with no rows. Prefer `token_f1` where a part
    of the answer deserves credit.

    Examples
    --------
    >>> df = pl.DataFrame({"gold": [["Nile", "River Nile"], ["1969"]], "said": ["The Nile.", "68"]})
    >>> df.select(pm.exact_match("gold", "said")).item()
    0.5
    """
    split = _answer_words("exact_match", normalize)

    def plain(text: pl.Expr) -> pl.Expr:
        return split(text).list.join(" ") if normalize else text

    formula = _of_best_reference(
        lambda reference, answer: (plain(reference) == plain(answer)).cast(pl.UInt8),
        lambda matches, _, rows: rows.proportion((matches == 1).alias("right")).with_evidence(
            is_discrete=True
        ),
    )
    return _of_questions(formula)


@metric("text", better="higher", bounds=(0, 1), streams=True)
def token_f1(
    y_true: Truth, y_pred: Text, *, normalize: Normalize = True, weights: Input | None = None
) -> Formula:
    """The mean F1 of the words that an answer shares with its best reference.

    A word counts as often as both have it, and two empty texts score 1. An empty List of references
    is the answer "". Null with no rows. Prefer `rouge_l` where the order of the words matters.

    Examples
    --------
    >>> df = pl.DataFrame({"gold": ["the Blue Nile"], "said": ["Nile"]})
    >>> df.select(pm.token_f1("gold", "said")).item()
    0.667
    """
    compare = ngrams.f_measure(_answer_words("token_f1", normalize), 1, if_empty=1)
    return _of_questions(_of_best_reference(compare, without_spaces="Use `rouge_n`"))


def _error_rate(
    split: tokens.Tokenizer, size: Callable[[pl.Expr], pl.Expr], without_spaces: str | None = None
) -> Formula:
    def read(inputs: Inputs, name: str) -> pl.Expr:
        cure = "An error rate has one reference: choose it, as with .list.first()."
        given = reading.text(inputs, name, cure if name == "y_true" else "")
        return split(alignment.unless_too_long(given))

    def of_row(inputs: Inputs) -> pl.Expr:
        truth = read(inputs, "y_true")
        return record(edits=alignment.edits(truth, read(inputs, "y_pred")), length=size(truth))

    def of_sums(counts: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
        alignment.reject_long_texts(inputs)
        edits, length = _sum(counts, rows, "edits"), _sum(counts, rows, "length")
        rate = (edits / length).with_losses(edits)
        return rate.with_evidence(step=lambda one: one / length.expr.clip(one))

    return replace(_of_texts(of_row, of_sums, without_spaces), is_error_rate=True)


@metric("text", better="lower", bounds=(0, None), streams=True, kind="fraction")
def wer(y_true: Truth, y_pred: Text, *, weights: Input | None = None) -> Formula:
    """Word error rate: the words substituted, deleted and inserted, over the references' words.

    Both are summed over the group, so the rate can exceed 1. Case and punctuation count, as in
    jiwer. Null where all the references are empty. It needs the `text` extra. Prefer `cer` for a
    script without spaces.

    Examples
    --------
    >>> df = pl.DataFrame({"said": ["turn left at the mill"], "heard": ["turn left at a mill"]})
    >>> df.select(pm.wer("said", "heard")).item()
    0.2
    """
    alignment.require_rapidfuzz("wer")
    return _error_rate(lambda x: tokens.hashed(tokens.spoken_words(x)), tokens.size, "Use `cer`")


@metric("text", better="lower", bounds=(0, None), streams=True, kind="fraction")
def cer(y_true: Truth, y_pred: Text, *, weights: Input | None = None) -> Formula:
    """Character error rate: like `wer`, in Unicode code points.

    White space counts, except at the ends. Null where all the references are empty. It needs the
    `text` extra.

    Examples
    --------
    >>> df = pl.DataFrame({"said": ["mill"], "heard": ["mile"]})
    >>> df.select(pm.cer("said", "heard")).item()
    0.25
    """
    alignment.require_rapidfuzz("cer")
    return _error_rate(tokens.stripped, lambda x: x.str.len_chars())


def _of_corpus(score: Stat, rows: Rows) -> Stat:
    # The counts of matches and of n-grams rise together, so none is a loss with a long tail.
    return score.or_zero().null_if(rows.size == 0).with_losses().with_evidence(is_discrete=True)


def _bleu(counts: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
    shared = [_sum(counts, rows, f"shared{n}") for n in ngrams.BLEU_ORDERS]
    answer = [_sum(counts, rows, f"answer{n}") for n in ngrams.BLEU_ORDERS]
    logs, unmatched = [], pl.lit(0.0)
    # Weights below 1 cannot be repeats, so then a match in the lightest row counts as one.
    one = 1.0 if rows.weight is None else rows.one_copy(rows.min(rows.weight))
    for matches, tried in zip(shared, answer, strict=True):
        # The first order with no match gets half of one, the next a quarter, and so on.
        unmatched += (matches.expr == 0).cast(pl.Float64)
        smoothed = choose(matches.expr == 0, Stat.constant(one * 0.5**unmatched), matches)
        logs.append((smoothed.bound_in(rows.scope) / tried).bound_in(rows.scope).log())
    length = _sum(counts, rows, "reference")
    shortfall = 1 - length / answer[0]
    exponent = total(logs) / len(logs) + choose(shortfall.expr < 0, shortfall, _ZERO)
    score = 100 * exponent.bound_in(rows.scope).exp()
    score = _of_corpus(score.null_if(shared[0].expr == 0).bound_in(rows.scope), rows)
    # Where the references are this short, a 0 would be the same for right and wrong answers.
    return score.null_if((answer[-1].expr == 0) & (length.expr < len(answer) * rows.total.expr))


@metric("text", better="higher", bounds=(0, 100), streams=True)
def bleu(
    y_true: Truth, y_pred: Text, *, tokenize: str = "13a", weights: Input | None = None
) -> Formula:
    """BLEU of the group as a corpus, from 0 to 100, with sacrebleu's defaults.

    It is the geometric mean of the precisions of 1 to 4 tokens in a row, with a penalty for answers
    shorter than their references. It is 0 where no token matches. Where no answer has four tokens
    it is 0 too, or null if the references also average under four. Null with no rows. Prefer `chrf`
    for short texts, and for languages with many forms of a word.

    Parameters
    ----------
    tokenize
        "13a" splits at spaces and punctuation, "zh" also around each Chinese character, "char"
        into characters, and "none" at spaces alone.

    Examples
    --------
    >>> df = pl.DataFrame({"ref": ["we go at first light today"], "mt": ["we go at first light"]})
    >>> df.select(pm.bleu("ref", "mt")).item()
    81.873
    """
    options.one_of("bleu", "tokenize", tokenize, tokens.OF_BLEU)
    cure = "Give it tokenize='zh' for Chinese and tokenize='char' for the others"
    counts = partial(ngrams.bleu_counts, tokenize=tokens.OF_BLEU[tokenize])
    formula = _of_texts(counts, _bleu, cure if tokenize == "13a" else None)
    return replace(formula, has_many_sums=True)


def _chrf(counts: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
    def summed(side: str) -> list[Stat]:
        return [_sum(counts, rows, f"{side}{n}") for n in ngrams.CHRF_ORDERS]

    # Texts that are too short for the longer n-grams are judged on the others.
    orders = rows.scope.bind(add_up([(x.expr > 0).cast(pl.Float64) for x in summed("answer")]))

    def mean_share(side: str) -> Stat:
        shares = ((a / b).or_zero() for a, b in zip(summed("shared"), summed(side), strict=True))
        return (total(shares) / Stat.constant(orders)).bound_in(rows.scope)

    precision, recall = mean_share("answer"), mean_share("reference")
    score = 100 * 5 * precision * recall / (4 * precision + recall)
    return _of_corpus(score.bound_in(rows.scope), rows)


@metric("text", better="higher", bounds=(0, 100), streams=True)
def chrf(y_true: Truth, y_pred: Text, *, weights: Input | None = None) -> Formula:
    """chrF of the group as a corpus, from 0 to 100, with sacrebleu's defaults.

    It is F2 of the mean precision and recall of 1 to 6 characters in a row, without white space.
    Each row counts against its best reference. Null with no rows.

    Examples
    --------
    >>> df = pl.DataFrame({"ref": ["sailing"], "mt": ["sailed"]})
    >>> df.select(pm.chrf("ref", "mt")).item()
    29.764
    """
    return replace(_of_texts(ngrams.chrf_counts, _chrf), has_many_sums=True)


@metric("text", better="higher", bounds=(0, 1), streams=True)
def rouge_n(y_true: Truth, y_pred: Text, *, n: int = 1, weights: Input | None = None) -> Formula:
    """ROUGE-N: the mean F1 of the runs of `n` words that a text shares with its best reference.

    Words are runs of letters and digits, in lower case and not stemmed. In a script without
    spaces, each character is one. A text of under `n` words scores 0. Null with no rows, and for an
    `n` above 1, where no reference has that many words.

    Parameters
    ----------
    n
        The number of words in a run, at most 20.

    Examples
    --------
    >>> df = pl.DataFrame({"ref": ["Rain closed the pass."], "summary": ["snow closed the pass"]})
    >>> df.select(pm.rouge_n("ref", "summary", n=2)).item()
    0.667
    """
    order = options.whole("rouge_n", "n", n, 1, MAX_ORDER)

    def of_sums(score: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
        mean = _mean(score.fill_null(0.0), inputs, rows)
        return (
            mean if order == 1 else mean.null_if(~rows.any(score.is_not_null().alias("has_ngrams")))
        )

    return _of_best_reference(ngrams.f_measure(tokens.summary_words, order, if_empty=0), of_sums)


@metric("text", better="higher", bounds=(0, 1), streams=True)
def rouge_l(y_true: Truth, y_pred: Text, *, weights: Input | None = None) -> Formula:
    """ROUGE-L: the mean F1 of the most words that a text and its best reference have in order.

    Words are those of `rouge_n`, and a text is not split into sentences. Null with no rows. It
    needs the `text` extra.

    Examples
    --------
    >>> df = pl.DataFrame({"ref": ["rain closed the pass"], "summary": ["the pass closed"]})
    >>> df.select(pm.rouge_l("ref", "summary")).item()
    0.571
    """
    alignment.require_rapidfuzz("rouge_l")

    def compare(reference: pl.Expr, answer: pl.Expr) -> pl.Expr:
        sides = item("reference"), item("answer")
        both = add_up([tokens.size(x) for x in sides])
        f1 = ngrams.f1_of_counts(alignment.longest_common(*sides), both, if_empty=0)
        given = map(alignment.unless_too_long, (reference, answer))
        return ngrams.of_tokens(tokens.summary_words, f1, *given)

    def of_sums(score: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
        alignment.reject_long_texts(inputs)
        return _mean(score, inputs, rows)

    return _of_best_reference(compare, of_sums)


@metric("text", better="lower", bounds=(1, None), streams=True)
def perplexity(log_probabilities: Prediction, *, weights: Input | None = None) -> Formula:
    """exp(-mean(log-probability)), over all the tokens of the group.

    It is not the mean of each text's own perplexity, and it compares only models that share a
    tokenizer. In a table, pass `y_true=None`. Null with no tokens.

    Parameters
    ----------
    log_probabilities
        Natural logarithms, at most 0: a List for each text, or a number for each token. A List's
        first may be null, as nothing comes before it to predict it from. Any other null makes the
        text missing. A selector gives a result for each column.

    Examples
    --------
    >>> df = pl.DataFrame({"logprobs": [[-1.0, -2.0], [-3.0]]})
    >>> df.select(pm.perplexity("logprobs")).item()
    7.389
    """
    name = "log_probabilities"

    def of_row(inputs: Inputs) -> pl.Expr:
        if not is_vector(inputs.dtype(name)):
            return record(
                loss=-inputs.bounded(name), tokens=pl.lit(1), highest=inputs.bounded(name)
            )
        logs = inputs.vector(name).to_list().list.drop_nulls()
        return record(loss=-logs.list.sum(), tokens=logs.list.len(), highest=logs.list.max())

    def is_present(inputs: Inputs, given: str) -> pl.Expr:
        if given == name and is_vector(inputs.dtype(name)):
            logs = inputs.vector(name).to_list().list
            known = logs.drop_nulls().list.len()
            # The tokens that a model leaves out may be its hardest.
            return ((known > 0) & (known + logs.first().is_null() == logs.len())).fill_null(False)
        return inputs.columns[given].expr.is_not_null()

    def of_sums(found: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
        problem = "holds a value above 0. Pass logarithms, not probabilities, losses or logits."
        inputs.reject(found.struct.field("highest").fill_nan(None) > 0, name, problem)
        loss = _sum(found, rows, "loss")
        value = (loss / _sum(found, rows, "tokens")).exp().with_losses(loss)
        # As with a mean loss, a result too large for Float64 is inf, and no error.
        return replace(value, saw_nan=loss.expr.is_nan())

    return Staged(of_row, of_sums, is_present)
