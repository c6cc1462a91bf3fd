"""Many models in order, and which of them could still be the best."""

from collections.abc import Mapping, Sequence
from typing import Unpack, cast

import polars as pl

from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import paired, reasons as doubts
from polars_metrics._engine.arguments import EstimateOptions, Keys, Models
from polars_metrics._engine.choices import MetricLike
from polars_metrics._engine.directions import (
    badness,
    direction,
)
from polars_metrics._engine.frames import Frame
from polars_metrics._engine.observations import RIVAL, Observations
from polars_metrics._engine.observe import observe
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.run import deliver
from polars_metrics._engine.summarise import summarise
from polars_metrics._engine.sums import reduce
from polars_metrics._stats.settings import DEFAULTS

_OUTPUTS = ("rank", "model", "value", "lower", "upper", "p_adjusted", "could_be_best", "n")
_FIELDS = ("lower", "upper", "n_of_model", "n_shared", *doubts.FIELDS)


@spelled_out(DEFAULTS)
def leaderboard(
    frame: Frame,
    y_true: Input | None,
    y_pred: Models,
    metric: MetricLike,
    *,
    by: Keys | None = None,
    better: Better | None = None,
    level: float = 0.95,
    **options: Unpack[EstimateOptions],
) -> Frame:
    """Rank models in each segment, best first, on the rows or units that all of them score.

    The table has `*by`, `rank`, `model`, `value`, `lower`, `upper`, `p_adjusted`, `could_be_best`
    and `n`. Each model has a one-sided paired test against the leader, with Bonferroni's
    correction for the other models. So the truly best model of a segment is marked
    `could_be_best` with probability `level` or more. Go by that column. The bounds are each model's
    own, and may overlap although one model is clearly ahead.

    Parameters
    ----------
    y_pred
        A selector, a list of columns or `pm.Model`s, or a mapping from model names.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "a": [1, 2] * 9, "b": [3, 1] * 9, "c": [7, 8] * 9})
    >>> pm.leaderboard(df[:6], "y", ["c", "b", "a"], "mae").select("model", "could_be_best").rows()
    [('a', True), ('b', True), ('c', False)]
    """
    if isinstance(metric, list | tuple | Mapping):
        raise TypeError("leaderboard: models are ranked by one metric, so call it once for each.")
    request: Request = parse(
        "leaderboard",
        frame,
        y_true,
        y_pred,
        [metric],
        options,
        level=level,
        by=by,
        outputs=_OUTPUTS,
    ).counting_rows()
    [(name, choice)] = request.choices.items()
    best = direction(choice, better)
    value, p, rank = (
        pl.col("value").fill_nan(None),
        pl.col("p_value").fill_nan(None),
        pl.col("rank"),
    )
    order = badness(value, best).round_sig_figs(
        12
    )  # Means that differ by rounding alone share a rank.

    def table(rows: pl.LazyFrame) -> pl.LazyFrame:
        observed = observe(request, rows)
        keys: Sequence[str] = observed.keys
        shared, within = observed.shared_by_all(), observed.in_segment
        scores = summarise(shared, [*_FIELDS, *request.details])
        scores = scores.with_columns(rank=within(order.rank("min")).cast(pl.Int64)).cache()
        first = pl.col(MODEL).sort_by("rank", MODEL, nulls_last=True).first()
        pairs = shared.against(reduce(scores, keys, {RIVAL: first}))
        tests = pl.concat(summarise(part, ["n", *paired.FIELDS], {name: best}) for part in pairs)
        tests = paired.with_p_value(tests.filter(pl.col("n") > 0)).drop("n", "model", "metric")
        # The leader is ahead by construction, so the one-sided p-value is half of the two-sided.
        adjusted = (p / 2 * (within((pl.col("n_of_model") > 0).sum()) - 1)).clip(upper_bound=1.0)
        return (
            scores.join(tests, on=[*keys, MODEL], how="left", nulls_equal=True)
            .with_columns(p_adjusted=pl.when((rank == 1) | (p == 1)).then(1.0).otherwise(adjusted))
            .with_columns(could_be_best=(pl.col("p_adjusted") >= 1 - level).fill_null(True))
            .with_columns(doubt=_doubt(request, observed))
            .sort(*keys, "rank", MODEL, nulls_last=True)
        )

    return cast(Frame, deliver(request, _OUTPUTS, table))


def _doubt(request: Request, observed: Observations) -> pl.Expr:
    scored, is_leader = pl.col("n_of_model"), pl.col("rank").eq_missing(1)
    # The model that scores the fewest rows is the one to name.
    is_fewest = scored == observed.in_segment(scored.filter(scored > 0).min())
    of_test = doubts.of_test(request, ~pl.col("could_be_best"))
    return pl.coalesce(
        pl.when(is_fewest).then(doubts.of_lacking(observed.in_segment(scored.max()))),
        pl.when(~is_leader).then(pl.coalesce(of_test, doubts.of_rare_class(request))),
    )
