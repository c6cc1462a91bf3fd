"""How closely a prediction rises and falls with the truth, whatever its scale."""

from dataclasses import replace
from functools import partial

import polars as pl

from polars_metrics._blocks.moments import correlation
from polars_metrics._blocks.orderings.ranks import (
    Ranks,
    floats,
    list_mean,
    rank_step,
    read_ordered,
    row_shares,
)
from polars_metrics._blocks.pairs.concordance import Pairs, net_agreement
from polars_metrics._core.columns import Input
from polars_metrics._core.evidence import Stratum
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Prediction, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, nonzero


def _pearson(inputs: Inputs, rows: Rows) -> Stat:
    terms, bind = inputs.pair(), rows.scope.bind
    r = correlation(inputs, rows, *terms)
    r = replace(r, expr=bind(r.expr.clip(-1, 1)))

    def standardised(term: pl.Expr) -> pl.Expr:
        values = rows.column(term)
        centred = bind(values - list_mean(rows, values))
        return bind(centred / list_mean(rows, centred * centred).sqrt())

    def influence(_: bool) -> list[Stratum]:
        u, v = map(standardised, terms)
        return [(rows.counted, _pull(u, v, r.expr) / rows.total.expr)]

    return r.with_evidence(influence=influence)


def _spearman(inputs: Inputs, rows: Rows) -> Stat:
    (x, y), bind, shares = _ranks(inputs, rows), rows.scope.bind, row_shares(rows)
    a, b = x.lead(shares), y.lead(shares)
    aa, bb = (bind(nonzero(list_mean(rows, lead * lead))) for lead in (a, b))
    rho = bind((list_mean(rows, a * b) / (aa * bb).sqrt()).clip(-1, 1))

    def influence(_: bool) -> list[Stratum]:
        u, v = bind(a / aa.sqrt()), bind(b / bb.sqrt())
        # A row also moves the rank of every other row, up or down by its own mass.
        on_x, on_y = v - u * rho, u - v * rho
        if shares is not None:
            on_x, on_y = on_x * shares, on_y * shares
        on_others = x.lead(bind(on_x)) / aa.sqrt() + y.lead(bind(on_y)) / bb.sqrt()
        return [(rows.counted, (_pull(u, v, rho) - on_others) / rows.total.expr)]

    return Stat(rho).with_evidence(influence=influence, step=partial(rank_step, rows, [x, y]))


def _kendall_tau(inputs: Inputs, rows: Rows) -> Stat:
    (x, y), scope = _ranks(inputs, rows), rows.scope
    untied_x, untied_y = (scope.bind(nonzero(floats(side.below).list.sum())) for side in (x, y))
    net = 2 * Pairs(scope, x.below, y.below).agreeing.list.sum() - untied_x
    scale = scope.bind((untied_x * untied_y).sqrt())
    tau = scope.bind((net / scale).clip(-1, 1))

    def influence(_: bool) -> list[Stratum]:
        own = net_agreement(scope, x.below, y.below) + net_agreement(scope, x.above, y.above)
        untied = floats(x.below + x.above) / untied_x + floats(y.below + y.above) / untied_y
        return [(rows.counted, own / scale - untied * (tau / 2))]

    return Stat(tau).with_evidence(influence=influence, step=partial(rank_step, rows, [x, y]))


def _ranks(inputs: Inputs, rows: Rows) -> list[Ranks]:
    return [Ranks.of(rows, read_ordered(inputs, name)) for name in ("y_true", "y_pred")]


def _pull(u: pl.Expr, v: pl.Expr, r: pl.Expr) -> pl.Expr:
    """Each row's influence on the correlation r of two standardised Lists."""
    return u * v - (u * u + v * v) * (r / 2)


@metric("correlation", better="higher", bounds=(-1, 1), streams=True, variance="correlation")
def pearson(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Linear correlation: cov(y, yhat) / (sd(y) * sd(yhat)).

    Null if either side is constant, as with one row. It forgives any bias and any scale: prefer
    `r2` if the values themselves matter. One far row can decide it: then prefer `spearman`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3, 4], "yhat": [10, 30, 20, 90]})
    >>> df.select(pm.pearson("y", "yhat")).item()
    0.826
    """
    return _pearson


@metric("correlation", better="higher", bounds=(-1, 1), streams=False, variance="influence")
def spearman(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Rank correlation: `pearson` of the ranks, where tied rows share their mean rank.

    With weights, a row's rank is the weight below it plus half the weight of the rows that share
    its value. Null if either side is constant. It sees only order: prefer `pearson` if the size of
    a miss matters.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3, 4], "yhat": [10, 30, 20, 90]})
    >>> df.select(pm.spearman("y", "yhat")).item()
    0.8
    """
    return _spearman


@metric("correlation", better="higher", bounds=(-1, 1), streams=False, variance="influence")
def kendall_tau(y_true: Truth, y_pred: Prediction) -> Formula:
    """Kendall's tau-b: (concordant - discordant pairs) / sqrt(untied in y * untied in yhat).

    Without ties, it is the share of pairs in the right order less the share in the wrong one.
    Null if either side is constant. It takes no weights: for those, or for speed, prefer
    `spearman`. For times that may be censored, use `concordance_index`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3, 4], "yhat": [10, 30, 20, 90]})
    >>> df.select(pm.kendall_tau("y", "yhat")).item()
    0.667
    """
    return _kendall_tau
