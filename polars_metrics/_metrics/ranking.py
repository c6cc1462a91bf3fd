"""Rankings, where a group is a query. Tied scores give the mean over all their orders."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from polars_metrics._blocks.class_scores import read_score
from polars_metrics._blocks.ordering import Cut, Ordering, share_within
from polars_metrics._core import options
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Score,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

Gain = Literal["linear", "exponential"]

_ALL_ROWS = 10**18
_WORTH_PRUNING = 1000


def _depth(caller: str, k: int | None) -> int:
    return _ALL_ROWS if k is None else options.whole(caller, "k", k, 1)


def _order(inputs: Inputs, rows: Rows, top: int = _ALL_ROWS) -> Ordering:
    """The rows by score, of which those behind the `top` and their ties may be left out."""
    relevance, key = inputs.number("y_true"), read_score(inputs)
    inputs.reject(relevance < 0, "y_true", "holds a negative relevance. Use 0 for irrelevant.")
    kept = rows.counted
    if top <= _WORTH_PRUNING:
        kept &= key.expr <= rows.masked(key.expr).bottom_k(top).max()
    return Ordering(key, kept & (relevance > 0), kept & (relevance == 0), None, rows.scope.hold)


def _over_relevant(inputs: Inputs, rows: Rows, formula: Callable[[Cut], pl.Expr]) -> Stat:
    found = rows.scope.bind(_order(inputs, rows).over_positives(formula))
    return Stat(found).null_if(rows.size == 0)


def _if_any_relevant(inputs: Inputs, rows: Rows, value: Stat) -> Stat:
    return value.null_if(~rows.any(inputs.number("y_true") > 0))


def _sum_over_ranks(term: Callable[[pl.Expr], pl.Expr], cut: Cut, k: int) -> pl.Expr:
    """For each row, the sum of term(rank) over the ranks up to k that its tie spans."""
    first, last = (n.cast(pl.Int64).clip(upper_bound=k) for n in (cut.ahead, cut.tp + cut.fp))
    rank = pl.int_range(last.max().fill_null(0) + 1)
    running = pl.when(rank > 0).then(term(rank)).otherwise(0.0).cum_sum()
    return running.gather(last) - running.gather(first)


def _discount(rank: pl.Expr) -> pl.Expr:
    return 1 / (rank + 1).log(2)


def _gains(inputs: Inputs, rows: Rows, gain: Gain) -> pl.Expr:
    relevance = rows.masked(inputs.number("y_true"))
    return relevance if gain == "linear" else 2**relevance - 1


def _dcg(inputs: Inputs, rows: Rows, k: int, gain: Gain) -> Stat:
    ordering = _order(inputs, rows, top=k)
    discounts = ordering.at_each_of(
        "pos", lambda cut: _sum_over_ranks(_discount, cut, k) / cut.tied
    )
    gains = ordering.of_positives(_gains(inputs, rows, gain))
    return Stat(rows.scope.bind((gains * discounts).list.sum())).null_if(rows.size == 0)


def _at_first_relevant(cut: Cut, k: int, worth: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """The expected worth(rank) of the first relevant row, which is 0 past rank k."""
    tied, relevant = cut.tied.first(), cut.tp.first()
    passed = pl.int_range((tied - relevant + 1).cast(pl.Int64).fill_null(0))
    is_next = relevant / (tied - passed)
    chance = is_next * (1 - is_next).cum_prod().shift(1, fill_value=1.0)
    rank = cut.ahead.first() + passed + 1
    return (chance * worth(rank) * (rank <= k)).sum()


@metric("ranking", better="higher", bounds=(0, None), streams=False, unit="query")
def dcg(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
    gain: Gain = "linear",
) -> Formula:
    """Discounted cumulative gain: the sum of gain / log2(rank + 1) over the top `k`, or all rows.

    0 with nothing relevant, and null with no rows. To average over queries, prefer `ndcg`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.dcg("y", "score", k=2)).item()
    1.262
    """
    depth = _depth("dcg", k)
    options.one_of("dcg", "gain", gain, ("linear", "exponential"))

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return _dcg(inputs, rows, depth, gain)

    return formula


@metric("ranking", better="higher", bounds=(0, 1), streams=False, unit="query")
def ndcg(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
    gain: Gain = "linear",
) -> Formula:
    """Normalized DCG: `dcg` over that of the best possible order.

    Null with nothing relevant. If only the first hit matters, prefer `reciprocal_rank`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.ndcg("y", "score", k=2)).item()
    0.480
    """
    depth = _depth("ndcg", k)
    options.one_of("ndcg", "gain", gain, ("linear", "exponential"))

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        found = _dcg(inputs, rows, depth, gain)
        gains = _gains(inputs, rows, gain).drop_nulls()
        best = gains.top_k(depth) if depth <= _WORTH_PRUNING else gains
        best = rows.scope.hold(best.implode()).list.sort(descending=True).list.head(depth)
        ideal = best.list.agg((pl.element() * _discount(pl.element().cum_count())).sum())
        return found / Stat(rows.scope.bind(ideal))

    return formula


@metric("ranking", better="higher", bounds=(0, 1), streams=False, unit="query")
def precision_at_k(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
) -> Formula:
    """Relevant rows among the top `k`, divided by k, even if the query has fewer rows.

    Relevant is > 0, and `k=None` is all rows. 0 with nothing relevant, and null with no rows.
    It ignores the order within the top: prefer `ndcg` if that matters.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.precision_at_k("y", "score", k=2)).item()
    0.5
    """
    depth = _depth("precision_at_k", k)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        found = _over_relevant(inputs, rows, lambda cut: share_within(cut, depth).sum())
        return found / Stat.constant(rows.size if k is None else depth)

    return formula


@metric("ranking", better="higher", bounds=(0, 1), streams=False, unit="query")
def recall_at_k(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
) -> Formula:
    """Share of the relevant rows that are among the top `k`.

    Null with nothing relevant. If more than k are relevant it cannot reach 1: prefer
    `precision_at_k` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.recall_at_k("y", "score", k=2)).item()
    0.5
    """
    depth = _depth("recall_at_k", k)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return _over_relevant(inputs, rows, lambda cut: share_within(cut, depth).mean())

    return formula


@metric("ranking", better="higher", bounds=(0, 1), streams=False, unit="query")
def hit_at_k(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
) -> Formula:
    """1 if a relevant row is among the top `k`, else 0; under ties, the chance of it.

    0 with nothing relevant, and null with no rows. Prefer `reciprocal_rank` if the place matters.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.hit_at_k("y", "score", k=2)).item()
    1.0
    """
    depth = _depth("hit_at_k", k)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return _over_relevant(
            inputs, rows, lambda cut: _at_first_relevant(cut, depth, pl.Expr.sign)
        )

    return formula


@metric("ranking", better="higher", bounds=(0, 1), streams=False, unit="query")
def average_precision_at_k(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
) -> Formula:
    """Sum of the precision at each relevant rank up to `k`, divided by min(k, relevant rows).

    Its mean over queries is MAP. Null with nothing relevant. For graded relevance, prefer `ndcg`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.average_precision_at_k("y", "score", k=3)).item()
    0.583
    """
    depth = _depth("average_precision_at_k", k)

    def mean_precision(cut: Cut) -> pl.Expr:
        # Within a tie, the expected hits up to a relevant row grow by `density` with each rank.
        density = (cut.tp - cut.tp_above - 1) / (cut.tied - 1).clip(1)
        at_rank_zero = cut.tp_above + 1 - density * (cut.ahead + 1)
        precision = at_rank_zero * _sum_over_ranks(lambda rank: 1 / rank, cut, depth) / cut.tied
        precision += density * share_within(cut, depth)
        return (precision / cut.positives.clip(upper_bound=depth)).sum()

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return _if_any_relevant(inputs, rows, _over_relevant(inputs, rows, mean_precision))

    return formula


@metric("ranking", better="higher", bounds=(0, 1), streams=False, unit="query")
def reciprocal_rank(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int | None = None,
) -> Formula:
    """1 / the rank of the first relevant row, or 0 if that is past `k`.

    Its mean over queries is MRR. Null with nothing relevant. If later hits matter too, prefer
    `average_precision_at_k`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.reciprocal_rank("y", "score")).item()
    0.5
    """
    depth = _depth("reciprocal_rank", k)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        first = _over_relevant(
            inputs, rows, lambda cut: _at_first_relevant(cut, depth, lambda r: 1 / r)
        )
        return _if_any_relevant(inputs, rows, first)

    return formula
