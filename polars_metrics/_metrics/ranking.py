"""Rankings of a query's items. Tied scores give the mean over all their orders."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Literal, ParamSpec

import polars as pl

from polars_metrics._blocks.orderings.hits import ALL_RANKS, Gains, Hit, Nulls, Ranking
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import RankedItems, Truth
from polars_metrics._core.stat import ONE

P = ParamSpec("P")
Gain = Literal["linear", "exponential"]

_HOW_TO_CALL = """
    Score queries with a table's `per=`, and with `judgments=` if the relevances are in a frame of
    their own. As an expression, a group is one query, or else each row is: a List of the relevant
    ids and a List of the ranked ones. A query that nobody judged is missing.
"""


def _ranking(highest: float | None) -> Callable[[Callable[P, Formula]], Callable[P, pl.Expr]]:
    """Register a ranking metric, whose help then leads with the right way to call it."""

    def register(define: Callable[P, Formula]) -> Callable[P, pl.Expr]:
        if define.__doc__ is not None:
            summary, _, rest = inspect.cleandoc(define.__doc__).partition("\n")
            define.__doc__ = f"{summary}\n{textwrap.dedent(_HOW_TO_CALL)}{rest}"
        return metric("ranking", better="higher", bounds=(0, highest), streams=False, unit="query")(
            define
        )

    return register


def _depth(caller: str, k: int | None, nulls: Nulls) -> int:
    """Check the options that all have."""
    options.one_of(caller, "nulls", nulls, ("skip", "keep"))
    return ALL_RANKS if k is None else options.whole(caller, "k", k, 1, ALL_RANKS)


def _discounted(
    caller: str, k: int | None, gain: Gain, nulls: Nulls, *, normalized: bool
) -> Formula:
    depth = _depth(caller, k, nulls)
    options.one_of(caller, "gain", gain, ("linear", "exponential"))
    return Ranking(
        lambda hit: hit.expected(lambda rank: 1 / (rank + 1).log(2), depth),
        lambda query: query.ideal() if normalized else ONE,
        nulls,
        gain=Gains(is_exponential=gain == "exponential", is_relative=normalized),
        depth=depth,
    )


@_ranking(highest=None)
def dcg(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    gain: Gain = "linear",
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Discounted cumulative gain: the sum of gain / log2(rank + 1) over the top `k`, or all rows.

    0 with nothing relevant, and null with no rows. To average over queries, prefer `ndcg`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.dcg("y", "score", k=2)).item()
    1.262
    """
    return _discounted("dcg", k, gain, nulls, normalized=False)


@_ranking(highest=1)
def ndcg(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    gain: Gain = "linear",
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Normalized DCG: `dcg` over that of the best possible order.

    Null with nothing relevant. If only the first hit matters, prefer `reciprocal_rank`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.ndcg("y", "score", k=2)).item()
    0.480
    """
    return _discounted("ndcg", k, gain, nulls, normalized=True)


@_ranking(highest=1)
def precision_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Relevant rows among the top `k`, divided by k, even if the query has fewer rows.

    A row is relevant if its truth is above 0, and `k=None` means all rows. 0 with nothing relevant,
    and null with no rows. It ignores the order within the top: prefer `ndcg` if that matters.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.precision_at_k("y", "score", k=2)).item()
    0.5
    """
    depth = _depth("precision_at_k", k, nulls)
    return Ranking(
        lambda hit: hit.share_within(depth),
        lambda query: query.retrieved.clip(1) if k is None else pl.lit(float(depth)),
        nulls,
    )


@_ranking(highest=1)
def recall_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    nulls: Nulls = "keep",
    weights: Input | None = None,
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
    depth = _depth("recall_at_k", k, nulls)
    return Ranking(lambda hit: hit.share_within(depth), lambda query: query.relevant, nulls)


@_ranking(highest=1)
def r_precision(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Share of relevant items among the top R, where R is the number of relevant items.

    Null with nothing relevant. If users see a fixed number of results, prefer `precision_at_k`.

    Examples
    --------
    >>> df = pl.DataFrame({"bought": [["a", "b"]], "recommended": [["c", "a", "b"]]})
    >>> df.select(pm.r_precision("bought", "recommended")).item()
    0.5
    """
    _depth("r_precision", None, nulls)
    return Ranking(lambda hit: hit.share_within(hit.relevant), lambda query: query.relevant, nulls)


@_ranking(highest=1)
def hit_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """1 if a relevant row is among the top `k`, else 0; under ties, the chance of it.

    0 with nothing relevant, and null with no rows. Prefer `reciprocal_rank` if the place matters.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.hit_at_k("y", "score", k=2)).item()
    1.0
    """
    depth = _depth("hit_at_k", k, nulls)
    return Ranking(
        lambda hit: hit.expected_of_first(pl.Expr.sign, depth),
        lambda query: ONE,
        nulls,
        is_of_first=True,
    )


@_ranking(highest=1)
def average_precision_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    denominator: Literal["min", "relevant"] = "min",
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Sum of the precision at each relevant rank up to `k`, divided by min(k, relevant rows).

    Its mean over queries is MAP. Null with nothing relevant. For graded relevance, prefer `ndcg`.

    Parameters
    ----------
    denominator
        "min" divides by min(k, relevant items). "relevant" divides by all of them, as trec_eval
        does. With no `k` the two agree.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.average_precision_at_k("y", "score", k=3)).item()
    0.583
    """
    depth = _depth("average_precision_at_k", k, nulls)
    options.one_of("average_precision_at_k", "denominator", denominator, ("min", "relevant"))
    most = depth if denominator == "min" else ALL_RANKS

    def precision(hit: Hit) -> pl.Expr:
        # Within a tie, the expected hits up to a relevant item grow by `density` with each rank.
        density = (hit.found_tied - 1) / (hit.tied - 1).clip(1)
        at_rank_zero = hit.found_ahead + 1 - density * (hit.ahead + 1)
        reciprocal = hit.expected(lambda rank: 1 / rank, depth)
        return at_rank_zero * reciprocal + density * hit.share_within(depth)

    return Ranking(precision, lambda query: query.relevant.clip(upper_bound=most), nulls)


@_ranking(highest=1)
def reciprocal_rank(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    nulls: Nulls = "keep",
    weights: Input | None = None,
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
    depth = _depth("reciprocal_rank", k, nulls)
    return Ranking(
        lambda hit: hit.expected_of_first(lambda rank: 1 / rank, depth),
        lambda query: query.relevant.sign(),
        nulls,
        is_of_first=True,
    )
