"""Many models in order, and which of them could still be the best."""

from collections.abc import Mapping
from typing import Literal, Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import EstimateOptions, Keys, Models, as_list
from polars_metrics._engine.choices import MetricLike
from polars_metrics._engine.directions import Directions, badness, best_value
from polars_metrics._engine.frames import Frame, lazy
from polars_metrics._engine.parse import check_pairs_rows, parse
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
from polars_metrics._tables.leaderboards.ratios import relative_entrants
from polars_metrics._tables.leaderboards.rivals import LEADER, Entrants

_COLUMNS = ("rank", "model", "value", "lower", "upper", "p_adjusted", "could_be_best")


@spelled_out(DEFAULTS)
def leaderboard(
    frame: Frame,
    y_true: Input | None,
    y_pred: Models,
    metric: MetricLike,
    *,
    by: Keys | None = None,
    baseline: str | int | None = None,
    missing: Literal["baseline"] | None = None,
    better: Better | None = None,
    max_missing: float = MAX_MISSING,
    level: float = 0.95,
    **options: Unpack[EstimateOptions],
) -> Frame:
    """Rank models in each segment, best first, on the rows or units that all of them score.

    The table has `*by`, `rank`, `model`, `value`, `lower`, `upper`, `p_adjusted`, `could_be_best`,
    `n`, `n_missing` and `reason`. With `per` it also has `win_rate`: the share of its meetings
    with a rival in a unit that the model wins, where a tie is half a win.

    Each model has a one-sided paired test against the leader, with Bonferroni's correction for the
    other models. So the truly best model of a segment is marked `could_be_best` with probability
    `level` or more. Go by that column, which is null where `reason` says why a model is untested.
    The bounds are each model's own, and may overlap although one model is clearly ahead. Equal
    values share a rank, and a model with no rank comes last.

    Parameters
    ----------
    y_pred
        A selector, a list of columns or `pm.Model`s, or a mapping from model names.
    baseline
        With `per`, the name of the model to measure the others by. `value` is then the geometric
        mean over units of each model's ratio to it, clipped to 0.01 and 100, and the tests are of
        the logarithms. For a loss, the skill is 1 - `value`.
    missing
        "baseline" gives a model the ratio 1 in a unit where it lacks a result, or some of the
        baseline's rows. None leaves out what a model lacks, up to `max_missing`.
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
    check.one_of("leaderboard", "missing", missing, ("baseline", None))

    def parsed(models: Models) -> Request:
        return parse("leaderboard", frame, y_true, models, [metric], options, level=level, by=by)

    request, name = parsed(y_pred), None if baseline is None else str(baseline)
    lazy("leaderboard", request.frame)
    check_pairs_rows(request)
    directions = Directions.of("leaderboard", request.choices, better)
    share = checked_share("leaderboard", max_missing)
    _check_baseline(request, directions, baseline, missing)
    if name is None:
        board = _Board(request, directions, Entrants.of(request, share))
    else:
        if not request.is_long and name not in request.models:
            is_named = isinstance(y_pred, Mapping)
            request = parsed(
                cast(
                    Models,
                    {**cast(Mapping[str, object], y_pred), name: name}
                    if is_named
                    else [*as_list(y_pred), name],
                )
            )
        entrants = relative_entrants(request, name, share, fills_gaps=missing is not None)
        board = _BoardOfRatios(request, directions, entrants).in_ratios(name)
    board = board.ranked().decide(could_be_best=pl.col("p_adjusted") >= 1 - level)
    of_units: list[str] = ["win_rate"] * (request.units is not None)
    return cast(Frame, board.table([*_COLUMNS, *of_units, "n", "n_missing"]))


def _check_baseline(request: Request, best: Directions, baseline: object, missing: object) -> None:
    if not isinstance(baseline, str | int | None):
        raise TypeError(
            "leaderboard: `baseline` must be a model's name. Put the model in `y_pred`."
        )
    if baseline is None:
        if missing is not None:
            raise ValueError("leaderboard: `missing` needs `baseline` too.")
    elif request.units is None:
        raise ValueError(
            "leaderboard: `baseline` needs `per` too, the units in which to take each ratio. For "
            "one ratio of all the rows, use pm.compare(relative=True)."
        )
    elif any(best_value(way) is not None for way in best.values()):
        raise ValueError(
            "leaderboard: a ratio to `baseline` says nothing of a metric that is best at some "
            "value. Leave out `baseline`, or rank by a loss."
        )
    elif not request.is_long and str(baseline) not in (*request.models, *request.schema):
        raise ValueError(
            f"leaderboard: the `baseline`, {baseline!r}, is no model and no column. The models "
            f"are {list(request.models)[:30]}."
        )


class _Board(Summaries):
    _lists_absent_models = False

    def __init__(self, request: Request, directions: Directions, entrants: Entrants) -> None:
        super().__init__(request, directions)
        self._entrants = entrants

    def _flaws(self) -> list[pl.Expr]:
        """Forfeits are in the standing, which counts them before the units are shared."""
        return [reasons.of_value(self.value, self.n)]

    def computed(self) -> pl.LazyFrame:
        scores = checked(self._source, summarise(self._entrants.observations, list(self.read)))
        on, [best] = [*self.request.stored_keys, MODEL], self.directions.values()
        if self.request.units is not None:
            rates = self._entrants.win_rates(badness(pl.col("value0"), best))
            scores = scores.join(rates, on=on, how="left", nulls_equal=True)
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


class _BoardOfRatios(_Board):
    """Its summaries are of logarithms."""

    def in_ratios(self, baseline: str) -> _Board:
        # The baseline's ratio is 1 by definition, however few the units are.
        is_exact = (pl.col("model") == baseline) & self.value.is_finite()
        ends = {"lower": self.lower, "upper": self.upper}
        bounds = {name: pl.when(is_exact).then(1.0).otherwise(x.exp()) for name, x in ends.items()}
        return self.with_columns(value=self.value.exp(), **bounds)

    def _flaws(self) -> list[pl.Expr]:
        zeros = pl.col("n_zeros")
        clipped = pl.when(zeros > 0).then(pl.format(reasons.ZERO_SCORES, zeros, self.n))
        return [*super()._flaws(), clipped]
