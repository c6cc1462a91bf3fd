"""How well each row's scores rank its true labels above its other labels."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.label_ranks import LabelRanks
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula, Restricted
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Score, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ZERO, Stat


def _mean_of_rows(
    term: Callable[[LabelRanks], pl.Expr], *, is_share: bool = True, needs_false: bool = False
) -> Formula:
    def is_void(inputs: Inputs) -> bool:
        return pl.Null in (inputs.dtype("y_true"), inputs.dtype("y_pred"))

    def has_ranking(inputs: Inputs) -> pl.Expr:
        if is_void(inputs):
            return pl.lit(True)
        ranks = LabelRanks(inputs)
        has_true = ranks.has_other_than(0)
        return has_true & ranks.has_other_than(1) if needs_false else has_true

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if is_void(inputs):
            return rows.mean(ZERO.alias("score"))  # No row is counted.
        ranks = LabelRanks(inputs)
        mean, most = rows.mean(term(ranks).alias("score")), 1 if is_share else ranks.width
        return mean.with_evidence(
            step=lambda row_weight: most * row_weight / rows.total.expr.clip(row_weight),
            bounds=(0, most),
        )

    return Restricted(formula, has_ranking)


@metric("scores", better="higher", bounds=(0, 1), streams=True)
def label_ranking_average_precision(
    y_true: Truth, y_pred: Score, *, weights: Input | None = None
) -> Formula:
    """Share of true labels among those scored at least as high as a true one, averaged by row.

    A row with no true label is left out. Null with no rows. To rank the rows for each label, use
    `average_precision`.

    Parameters
    ----------
    y_true
        A Struct or Array with an indicator for each label.
    y_pred
        A Struct, Array or List with a score for each label.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [[1, 0, 0], [0, 0, 1]], "p": [[7, 5, 9], [9, 2, 1]]})
    >>> df = df.cast(pl.Array(pl.Float64, 3))
    >>> df.select(pm.label_ranking_average_precision("y", "p")).item()
    0.417
    """
    return _mean_of_rows(lambda r: r.mean(lambda rank, among_true: among_true / rank))


@metric("scores", better="lower", bounds=(0, 1), streams=True)
def label_ranking_loss(y_true: Truth, y_pred: Score, *, weights: Input | None = None) -> Formula:
    """Share of a row's pairs of a true and a false label that are out of order, averaged by row.

    A tie is out of order. A row with no such pair is left out. Null with no rows. Where the top
    of the ranking matters most, prefer `label_ranking_average_precision`.

    Parameters
    ----------
    y_true
        A Struct or Array with an indicator for each label.
    y_pred
        A Struct, Array or List with a score for each label.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [[1, 0, 0], [0, 0, 1]], "p": [[7, 5, 9], [9, 2, 1]]})
    >>> df = df.cast(pl.Array(pl.Float64, 3))
    >>> df.select(pm.label_ranking_loss("y", "p")).item()
    0.75
    """

    def share(ranks: LabelRanks) -> pl.Expr:
        return ranks.mean(lambda rank, among_true: rank - among_true) / ranks.n_false

    return _mean_of_rows(share, needs_false=True)


@metric("scores", better="lower", bounds=(0, None), streams=True)
def coverage_error(y_true: Truth, y_pred: Score, *, weights: Input | None = None) -> Formula:
    """How many of a row's top labels it takes to hold all its true ones, averaged by row.

    At best it is the mean number of true labels. Tied labels all count, and a row with no true
    label is left out. Null with no rows. One hard label decides a row: see `label_ranking_loss`.

    Parameters
    ----------
    y_true
        A Struct or Array with an indicator for each label.
    y_pred
        A Struct, Array or List with a score for each label.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [[1, 0, 0], [0, 0, 1]], "p": [[7, 5, 9], [9, 2, 1]]})
    >>> df = df.cast(pl.Array(pl.Float64, 3))
    >>> df.select(pm.coverage_error("y", "p")).item()
    2.5
    """
    return _mean_of_rows(lambda r: r.deepest, is_share=False)
