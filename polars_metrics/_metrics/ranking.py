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
from polars_metrics._core.roles import RankedItems, Score, Truth
from polars_metrics._core.stat import ONE

P = ParamSpec("P")
Gain = Literal["linear", "exponential"]

_HOW_TO_CALL = """
    Score queries with a table's `per=`, and with `judgments=` if the relevances are in a frame of
    their own. As an expression, a group is one query, or else each row is: a List of the relevant
    ids and a List of the ranked ones. A query that nobody judged is missing.
"""
_HOW_TO_CALL_ON_ROWS = """
    Score queries with a table's `per=`, and with `judgments=` if the relevances are in a frame of
    their own. As an expression, a group is one query. A query that nobody judged is missing.
"""


def _ranking(
    highest: float | None, takes_lists: bool = True
) -> Callable[[Callable[P, Formula]], Callable[P, pl.Expr]]:
    """Register a ranking metric, whose help then leads with the right way to call it."""

    def register(define: Callable[P, Formula]) -> Callable[P, pl.Expr]:
        if define.__doc__ is not None:
            summary, _, rest = inspect.cleandoc(define.__doc__).partition("\n")
            how = _HOW_TO_CALL if takes_lists else _HOW_TO_CALL_ON_ROWS
            define.__doc__ = f"{summary}\n{textwrap.dedent(how)}{rest}"
        return metric("ranking", better="higher", bounds=(0, highest), streams=False, unit="query")(
            define
        )

    return register


def _depth(caller: str, k: int | None, nulls: Nulls) -> int:
    """Check the options that all have."""
    options.one_of(caller, "nulls", nulls, ("skip", "keep"))
    return ALL_RANKS if k is None else options.whole(caller, "k", k, 1, ALL_RANKS)


def _lowest(caller: str, min_relevance: float | None) -> float | None:
    if min_relevance is None:
        return None
    return options.real(caller, "min_relevance", min_relevance, 0)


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
    min_relevance: float | None = None,
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Relevant rows among the top `k`, divided by k, even if the query has fewer rows.

    0 with nothing relevant, and null with no rows. It ignores the order within the top: prefer
    `ndcg` if that matters.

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
        min_relevance=_lowest("precision_at_k", min_relevance),
    )


@_ranking(highest=1)
def recall_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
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
    return Ranking(
        lambda hit: hit.share_within(depth),
        lambda query: query.relevant,
        nulls,
        min_relevance=_lowest("recall_at_k", min_relevance),
    )


@_ranking(highest=1)
def r_precision(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    min_relevance: float | None = None,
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
    return Ranking(
        lambda hit: hit.share_within(hit.relevant),
        lambda query: query.relevant,
        nulls,
        min_relevance=_lowest("r_precision", min_relevance),
    )


@_ranking(highest=1)
def hit_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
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
        min_relevance=_lowest("hit_at_k", min_relevance),
    )


@_ranking(highest=1)
def average_precision_at_k(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    denominator: Literal["min", "relevant"] = "min",
    min_relevance: float | None = None,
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

    return Ranking(
        precision,
        lambda query: query.relevant.clip(upper_bound=most),
        nulls,
        min_relevance=_lowest("average_precision_at_k", min_relevance),
    )


@_ranking(highest=1)
def reciprocal_rank(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    k: int | None = None,
    min_relevance: float | None = None,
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
        min_relevance=_lowest("reciprocal_rank", min_relevance),
    )


@_ranking(highest=1)
def rank_biased_precision(
    y_true: Truth,
    y_pred: RankedItems,
    *,
    persistence: float = 0.8,
    min_relevance: float | None = None,
    nulls: Nulls = "keep",
    weights: Input | None = None,
) -> Formula:
    """Sum of (1 - persistence) * persistence^(rank - 1) over the relevant rows.

    0 with nothing relevant. It does not depend on how many relevant items were missed: prefer
    `average_precision_at_k` if that matters.

    Parameters
    ----------
    persistence
        The chance that a reader goes on to the next result. At 0.8 the mean reader sees five.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 2, 1, 0], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.rank_biased_precision("y", "score")).item()
    0.288
    """
    name = "rank_biased_precision"
    _depth(name, None, nulls)
    p = options.real(name, "persistence", persistence, 0, 1)
    return Ranking(
        lambda hit: p**hit.ahead * (1 - p**hit.tied) / hit.tied,
        lambda query: ONE,
        nulls,
        min_relevance=_lowest(name, min_relevance),
    )


@_ranking(highest=1, takes_lists=False)
def bpref(y_true: Truth, y_pred: Score, *, min_relevance: float | None = None) -> Formula:
    """Binary preference: how seldom an item judged irrelevant is ranked above a relevant one.

    Of R relevant and N irrelevant items, each relevant one that was retrieved earns 1 / R, less
    the share of min(R, N) irrelevant ones that lie ahead of it. An item with a null relevance
    plays no part, so it suits judgments with many gaps. Null with nothing relevant.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [None, 2, 0, 1, 0], "score": [5, 4, 3, 2, 1]})
    >>> df.select(pm.bpref("y", "score")).item()
    0.75
    """

    def preference(hit: Hit) -> pl.Expr:
        assert hit.irrelevant is not None
        most = pl.min_horizontal(hit.relevant, hit.irrelevant)
        # From none to all of its tie's irrelevant items come first, each count as likely as any.
        room = (most - (hit.ahead - hit.found_ahead)).clip(0)
        counts = hit.tied - hit.found_tied + 1
        within = pl.min_horizontal(room, counts)
        spared = within * (room - (within - 1) / 2) / counts
        return pl.when(most > 0).then(spared / most).otherwise(1.0)

    lowest = _lowest("bpref", min_relevance)
    return Ranking(
        preference, lambda query: query.relevant, "keep", min_relevance=lowest, unjudged="unranked"
    )


@_ranking(highest=1, takes_lists=False)
def judged_at_k(y_true: Truth, y_pred: Score, *, k: int | None = None) -> Formula:
    """Share of the top `k` rows that have a judgment, relevant or not.

    A null relevance is no judgment. A shorter ranking is divided by its own length, and an empty
    one is 0. Where this is low, the other metrics may understate a system: see `bpref`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [None, 2, 0, None], "score": [0.9, 0.8, 0.3, 0.1]})
    >>> df.select(pm.judged_at_k("y", "score", k=3)).item()
    0.667
    """
    depth = _depth("judged_at_k", k, "keep")
    return Ranking(
        lambda hit: hit.share_within(depth),
        lambda query: query.retrieved.clip(1, depth),
        "keep",
        unjudged="misses",
    )
