"""Which model do the votes prefer?"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.parameters import documented
from polars_metrics._engine.arguments import Arguments, Keys, as_list
from polars_metrics._engine.frames import Frame, converted, lazy, like
from polars_metrics._stats.design import one_key
from polars_metrics._stats.student import t_quantile
from polars_metrics._tables.votes.counts import CALLER, counted
from polars_metrics._tables.votes.fit import (
    Fit,
    Floats,
    Games,
    chains,
    independent_units,
    reached,
    variances_of_gaps,
)

MAX_MODELS = 2000
_SCHEMA = pl.Schema(
    {"rank": pl.Int64(), "model": pl.String()}
    | dict.fromkeys(("rating", "lower", "upper"), pl.Float64())
    | dict.fromkeys(("best_rank", "worst_rank", "n"), pl.Int64())
    | {"reason": pl.String()}
)
# The mean rating, and the points for one unit of log odds.
_SCALES = {"log_odds": (0.0, 1.0), "elo": (1000.0, 400 / math.log(10))}
_MOST_NAMED = 5
TOO_FEW_CLUSTERS = "too few clusters"
TOO_FEW_WINS = "too few wins to bound the rating"
TOO_FEW_LOSSES = "too few losses to bound the rating"
TOO_FEW_VOTES = "too few wins and losses to bound the rating"


@documented
def bradley_terry(
    votes: Frame,
    first: str | pl.Expr,
    second: str | pl.Expr,
    winner: Input,
    *,
    by: Keys | None = None,
    weights: Input | None = None,
    cluster: Input | Sequence[Input] | None = None,
    scale: Literal["log_odds", "elo"] = "log_odds",
    penalty: Literal["firth"] | None = "firth",
    level: float = 0.95,
) -> Frame:
    """Rate models from votes between pairs of them, best first.

    The table has `*by`, `rank`, `model`, `rating`, `lower`, `upper`, `best_rank`, `worst_rank`,
    `n` and `reason`. The bounds are those of one model's rating against the average, and `reason`
    says why one is null or infinite. The ranges of ranks hold for all of a segment's models at
    once, so go by them to say which is ahead. A tie is half a win for each side, and a vote with a
    null is left out. A segment has at most 2,000 models.

    Parameters
    ----------
    votes
        A frame with a row for each vote. A Polars DataFrame or LazyFrame gives a table of the same
        kind. A pandas DataFrame or a PyArrow Table gives a Polars DataFrame.
    first
        The column that names one model in each vote.
    second
        The column that names the other model.
    winner
        The column with each vote's result. It may hold the first model's points, as 1, 0.5, 0 or a
        Boolean. Or it may hold text: the winner's name, the name of the column `first` or `second`,
        or a tie. That is text in any case that begins with "tie" or "draw", a vote for both such
        as "both_bad", or one of "both", "neither", "equal" and "same".
    weights
        The number of votes that a row stands for.
    cluster
        Votes that share this key, such as those on one prompt, are taken to depend on each other.
    scale
        "log_odds" has a mean of 0. "elo" has a mean of 1000, and a lead of 400 means odds of 10
        to 1.
    penalty
        "firth" keeps a rating finite for a model that never won or never lost, whose bound on that
        side is infinite. None gives the plain maximum likelihood, and raises for such a model.

    Examples
    --------
    >>> votes = pl.DataFrame({"a": "new", "b": "old", "winner": ["new"] * 30 + ["old", "tie"] * 5})
    >>> pm.bradley_terry(votes, "a", "b", "winner").select("model", "rating", "worst_rank").rows()
    [('new', 0.709, 1), ('old', -0.709, 2)]
    """
    check.one_of(CALLER, "scale", scale, _SCALES)
    check.one_of(CALLER, "penalty", penalty, ("firth", None))
    level, segments = check.real(CALLER, "level", level, 0, 1), as_list(by)
    named = {"first": first, "second": second, "winner": winner}
    optional = {"weights": weights, "cluster": one_key(CALLER, cluster)}
    inputs = named | {name: x for name, x in optional.items() if x is not None}
    frame, held = converted(CALLER, votes, inputs, segments, argument="votes")
    rows = lazy(CALLER, frame, "votes")
    arguments = Arguments(CALLER, held)
    keys = arguments.keys(segments, _SCHEMA)
    stored = {f"key{i}": key for i, key in enumerate(keys.values())}
    counts = counted(rows, stored, {name: arguments.one(name, x) for name, x in inputs.items()})
    schema = pl.Schema(
        {name: counts.collect_schema()[x] for name, x in zip(keys, stored, strict=True)} | _SCHEMA
    )
    mean, unit = _SCALES[scale]

    def table(found: pl.DataFrame) -> pl.DataFrame:
        if found.is_empty():
            raise ValueError(
                f"{CALLER}: no vote has both models and a winner, so there is nothing to rate. "
                "Check the frame's filters, and look for nulls and for weights of 0."
            )
        found = found.sort(*stored, "first", nulls_last=True)
        parts = []
        for part in found.partition_by(list(stored)) if keys else [found]:
            key = part.head(1).select(
                pl.col(x).alias(name) for name, x in zip(keys, stored, strict=True)
            )
            where = "".join(f" for {name}={key[name].item()}" for name in keys)
            rated = _rated(part, where, level, is_penalised=penalty is not None)
            parts.append(key.join(rated, how="cross", maintain_order="right") if keys else rated)
        return pl.concat(parts).with_columns(pl.col("rating", "lower", "upper") * unit + mean)

    # A rating depends on all the votes, so no later filter may pass the fit.
    rated = counts.map_batches(
        table,
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )
    return like(frame, rated)


def _rated(counts: pl.DataFrame, where: str, level: float, *, is_penalised: bool) -> pl.DataFrame:
    models = pl.concat([counts["first"], counts["second"]]).unique().sort()
    if (size := len(models)) > MAX_MODELS:
        raise ValueError(
            f"{CALLER}: {size:,} models{where} are past the limit of {MAX_MODELS:,}. Check that "
            "`first` and `second` name models, and not their answers."
        )
    first, second = (
        models.search_sorted(counts[x]).to_numpy().astype(np.int64) for x in ("first", "second")
    )
    games = Games(size, first, second, *(counts[x].to_numpy() for x in ("wins", "ties", "losses")))
    clusters = counts["cluster"].rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    _check_links(games.points > 0, models, where, is_penalised=is_penalised)
    took_points = chains(games.points > 0)
    has_lower, has_upper = _bounded_sides(took_points)
    fit = Fit.of(games.points, is_penalised=is_penalised)
    # A newcomer may have all its votes from one voter, however many voters there are.
    units, strengths = independent_units(games, clusters), fit.strengths
    df, factor = units.round() - 1, 1 / np.sqrt(1 - 1 / units.clip(1.5))
    covariance = fit.covariance(games, clusters) * np.outer(factor, factor)

    def quantiles(confidence: float) -> Floats:
        found = pl.select(t_quantile(confidence, pl.lit(pl.Series(df.clip(1))))).to_series()
        return np.where(df < 1, math.nan, found.to_numpy())

    half = quantiles(level) * np.sqrt(np.diag(covariance).clip(0))
    # Bonferroni's correction over the pairs, each by the model with the fewer clusters.
    of_models = quantiles(1 - (1 - level) / math.comb(size, 2))
    of_pairs = np.maximum.outer(of_models, of_models)
    least_gaps = of_pairs * np.sqrt(variances_of_gaps(covariance)) + 1e-9
    # Where no chain of points leads to a rival, only the penalty puts a model ahead of it.
    beats = (strengths[:, None] - strengths > least_gaps) & took_points
    causes = {
        TOO_FEW_CLUSTERS: df < 1,
        TOO_FEW_VOTES: ~has_lower & ~has_upper,
        TOO_FEW_WINS: ~has_lower,
        TOO_FEW_LOSSES: ~has_upper,
    }
    table = {
        "rank": pl.Series(strengths).round(8).rank("min", descending=True),
        "model": models,
        "rating": strengths,
        "lower": strengths - half - np.where(has_lower, 0, math.inf),
        "upper": strengths + half + np.where(has_upper, 0, math.inf),
        "best_rank": 1 + beats.sum(axis=0),
        "worst_rank": size - beats.sum(axis=1),
        "n": games.by_model(games.played, games.played).round(),
        "reason": [next((x for x, holds in causes.items() if holds[i]), None) for i in range(size)],
    }
    return pl.DataFrame(table).cast(_SCHEMA).fill_nan(None).sort("rank", "model")


def _bounded_sides(took_points: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the votes bound each rating from below, and from above.

    A chain of points taken from a rival bounds a model from below. The rivals that count are the
    majority that all bound each other, if there is one, so that a newcomer unsettles no others.
    """
    together = took_points & took_points.T
    is_of_majority = together.sum(axis=1) > len(together) / 2
    rivals = is_of_majority | ~is_of_majority.any()
    return np.asarray(took_points[:, rivals].all(axis=1)), np.asarray(
        took_points[rivals].all(axis=0)
    )


def _check_links(
    scored: NDArray[np.bool_], models: pl.Series, where: str, *, is_penalised: bool
) -> None:
    """`scored` says whether each model ever took a point from each other."""
    listed = partial(_listed, models)
    if not (linked := reached(scored | scored.T, 0)).all():
        raise ValueError(
            f"{CALLER}: no chain of votes{where} links {listed(linked)} with {listed(~linked)}, so "
            "their ratings cannot be compared. Rate each group by itself, or add votes that do."
        )
    for behind in (reached(scored, 0), ~reached(scored.T, 0)):
        if not is_penalised and behind.any() and not behind.all():
            raise ValueError(
                f"{CALLER}: {listed(behind)} never took a point from {listed(~behind)}{where}, so "
                "the gap is infinite. Use penalty='firth'."
            )


def _listed(models: pl.Series, which: NDArray[np.bool_]) -> str:
    names = models.filter(which)
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(map(repr, names.head(_MOST_NAMED))) + more
