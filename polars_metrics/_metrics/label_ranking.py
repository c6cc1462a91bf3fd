"""How well each row's scores rank its true labels above its other labels."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.label_ranks import LabelRanks
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Score, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ZERO, Stat


def _mean_of_rows(term: Callable[[LabelRanks], pl.Expr], *, is_share: bool = True) -> Formula:
    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if pl.Null in (inputs.dtype("y_true"), inputs.dtype("y_pred")):
            return rows.mean(ZERO)  # No row is counted.
        ranks = LabelRanks(inputs)
        mean, most = rows.mean(term(ranks)), 1 if is_share else ranks.width
        return mean.with_evidence(
            step=lambda row_weight: most * row_weight / rows.total.expr.clip(row_weight),
            bounds=(0, most),
        )

    return formula


@metric("scores", better="higher", bounds=(0, 1), streams=True)
def label_ranking_average_precision(
    y_true: Truth, y_pred: Score, *, weights: Input | None = None
) -> Formula:
    """Share of true labels among those scored at least as high as a true one, averaged by row.

    As in scikit-learn, a row with no true label scores 1, so leave such rows out if they are
    many. Null with no rows. To rank the rows for each label, use `average_precision`.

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
    return _mean_of_rows(lambda r: r.mean(lambda rank, among_true: among_true / rank).fill_null(1))


@metric("scores", better="lower", bounds=(0, 1), streams=True)
def label_ranking_loss(y_true: Truth, y_pred: Score, *, weights: Input | None = None) -> Formula:
    """Share of a row's pairs of a true and a false label that are out of order, averaged by row.

    A tie is out of order. As in scikit-learn, a row with no such pair scores 0. Null with no
    rows. Where the top of the ranking matters most, prefer `label_ranking_average_precision`.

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
        false_above = ranks.mean(lambda rank, among_true: rank - among_true).fill_null(0)
        return false_above / ranks.n_false.clip(1)

    return _mean_of_rows(share)


@metric("scores", better="lower", bounds=(0, None), streams=True)
def coverage_error(y_true: Truth, y_pred: Score, *, weights: Input | None = None) -> Formula:
    """How many of a row's top labels it takes to hold all its true ones, averaged by row.

    At best it is the mean number of true labels. Tied labels all count, and a row with no true
    label scores 0. Null with no rows. One hard label decides a row: see `label_ranking_loss` too.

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
