"""Many models in order, and which of them could still be the best."""

from collections.abc import Mapping
from typing import Unpack, cast

import polars as pl

from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import EstimateOptions, Keys, Models
from polars_metrics._engine.choices import MetricLike
from polars_metrics._engine.directions import Directions, badness
from polars_metrics._engine.frames import Frame, lazy
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.summarise import summarise
from polars_metrics._engine.sums import reduce
from polars_metrics._engine.table import (
    MAX_MISSING,
    REASON,
    Pairs,
    Summaries,
    checked,
    checked_share,
)
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables.leaderboards.rivals import LEADER, Entrants

_COLUMNS = ("rank", "model", "value", "lower", "upper", "p_adjusted", "could_be_best", "n")


@spelled_out(DEFAULTS)
def leaderboard(
    frame: Frame,
    y_true: Input | None,
    y_pred: Models,
    metric: MetricLike,
    *,
    by: Keys | None = None,
    better: Better | None = None,
    max_missing: float = MAX_MISSING,
    level: float = 0.95,
    **options: Unpack[EstimateOptions],
) -> Frame:
    """Rank models in each segment, best first, on the rows or units that all of them score.

    The table has `*by`, `rank`, `model`, `value`, `lower`, `upper`, `p_adjusted`, `could_be_best`,
    `n` and `reason`. Each model has a one-sided paired test against the leader, with Bonferroni's
    correction for the other models. So the truly best model of a segment is marked
    `could_be_best` with probability `level` or more. Go by that column, which is null where
    `reason` says why a model is untested. The bounds are each model's own, and may overlap although
    one model is clearly ahead.

    Parameters
    ----------
    y_pred
        A selector, a list of columns or `pm.Model`s, or a mapping from model names.
    max_missing
        The share of the rows that the others score which a model may lack. Past it, the model is
        untested and has no rank, and it takes no rows from the others.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "a": [1, 2] * 9, "b": [3, 1] * 9, "c": [7, 8] * 9})
    >>> pm.leaderboard(df[:6], "y", ["c", "b", "a"], "mae").select("model", "could_be_best").rows()
    [('a', True), ('b', True), ('c', False)]
    """
    if isinstance(metric, list | tuple | Mapping):
        raise TypeError("leaderboard: models are ranked by one metric, so call it once for each.")
    request = parse(
        "leaderboard",
        frame,
        y_true,
        y_pred,
        [metric],
        options,
        level=level,
        by=by,
    )
    lazy("leaderboard", request.frame)
    board = _Board(request, Directions.of("leaderboard", request.choices, better), max_missing)
    board = board.ranked().decide(could_be_best=pl.col("p_adjusted") >= 1 - level)
    return cast(Frame, board.table(_COLUMNS))


class _Board(Summaries):
    _lists_absent_models = False

    def __init__(self, request: Request, directions: Directions, max_missing: float) -> None:
        super().__init__(request, directions)
        self._entrants = Entrants.of(request, checked_share(request.caller, max_missing))

    def _flaws(self) -> list[pl.Expr]:
        """Forfeits are in the standing, which counts them before the units are shared."""
        return [reasons.of_value(self.value, self.n)]

    def computed(self) -> pl.LazyFrame:
        scores = checked(self._source, summarise(self._entrants.observations, list(self.read)))
        on = [*self.request.stored_keys, MODEL]
        return scores.join(self._entrants.standing, on=on, how="left", nulls_equal=True)

    def ranked(self) -> "_Board":
        """With `rank` and `p_adjusted`, best first."""
        keys, [best] = self.request.stored_keys, self.directions.values()
        rank, p, is_in = pl.col("rank"), pl.col("p_value").fill_nan(None), ~pl.col("is_out")

        def in_segment(aggregate: pl.Expr) -> pl.Expr:
            return aggregate.over(keys) if keys else aggregate

        # Means that differ by rounding alone share a rank.
        order = pl.when(is_in).then(badness(self.value.fill_nan(None), best).round_sig_figs(12))
        # The leader is ahead by construction, so the one-sided p-value is half of the two-sided.
        adjusted = (p / 2 * (in_segment(is_in.sum()) - 1)).clip(upper_bound=1.0)
        adjusted = pl.when((rank == 1) | (p == 1)).then(1.0).otherwise(adjusted)
        return (
            self.with_columns(rank=in_segment(order.rank("min")).cast(pl.Int64))
            ._then(self._with_tests)
            .with_columns(
                p_adjusted=pl.when(rank.is_not_null()).then(adjusted),
                reason=pl.coalesce(REASON, pl.when(rank != 1).then("weakness")),
            )
            .pipe(lambda rows: rows.sort(*keys, "rank", MODEL, nulls_last=True))
        )

    def _with_tests(self, scores: pl.LazyFrame) -> pl.LazyFrame:
        """With the `p_value` of each model against its leader, and that test's `weakness`."""
        keys, scores, pairs = (
            self.request.stored_keys,
            scores.cache(),
            Pairs(self.request, self.directions),
        )
        leaders = reduce(
            scores, keys, {LEADER: pl.col(MODEL).sort_by("rank", MODEL, nulls_last=True).first()}
        )
        p, weakness, n = pairs.two_sided_p, pairs.weakness(pl.col("p_value")), pairs.n
        parts = (
            summarise(x, list(pairs.read), self.directions) for x in self._entrants.against(leaders)
        )
        tests = pl.concat(parts).filter(n > 0).with_columns(p_value=p)
        tests = tests.select(*keys, MODEL, "p_value", weakness=weakness)
        return scores.join(tests, on=[*keys, MODEL], how="left", nulls_equal=True)

    def _doubts(self) -> list[pl.Expr]:
        return [pl.col("lacking")]
