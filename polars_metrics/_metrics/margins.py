"""How far the true class's score stands from the other classes' in the same row."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.class_scores import ClassScores, has_class_scores, read_class_scores
from polars_metrics._core.inputs import Input
from polars_metrics._core.labels import Label, is_positive, label_options
from polars_metrics._core.registry import Formula, metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat
from polars_metrics._core.vectors import Vector


def _leads(read: ClassScores) -> Vector:
    """Each class's score minus the true class's."""
    return read.scores.minus(read.of_truth)


def _is_level(lead: pl.Expr) -> pl.Expr:
    return (lead == 0) | lead.is_nan()  # Equal infinite scores tie, and their lead is NaN.


@metric("scores", better="lower", streams=True)
def hinge(
    y_true: Input,
    y_pred: Input,
    *,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Mean hinge loss: mean(max(0, 1 - margin)).

    The margin is the decision value, negated for a negative row. With a score for each class, it
    is the true class's minus the best other. Null with no rows. For probabilities, use `log_loss`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 1], "p": [-2.0, 0.5]})
    >>> df.select(pm.hinge("y", "p")).item()
    0.25
    """
    given = label_options("hinge", pos_label, labels)

    def compute(rows: Rows) -> Stat:
        if has_class_scores(rows):
            # One lead of 0 is the true class's own. A second is another class that ties with it.
            leads = _leads(read_class_scores(rows, given))
            untied = leads.max(lambda lead: pl.when(~_is_level(lead)).then(lead))
            margin = -pl.max_horizontal(untied, pl.when(leads.sum(_is_level) > 1).then(0.0))
        else:
            sign = 2 * is_positive(rows, "y_true", given).cast(pl.Float64) - 1
            margin = sign * rows.number("y_pred")
        return rows.mean((1 - margin).clip(0))

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("scores", better="higher", streams=True)
def top_k_accuracy(
    y_true: Input,
    y_pred: Input,
    *,
    k: int = 2,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of rows whose true class is among the `k` highest of the class scores.

    A tie across the cut counts in proportion. Null with no rows. For labels, use `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["b", "c"], "a": [0.5, 0.5], "b": [0.3, 0.3], "c": [0.2, 0.2]})
    >>> df.select(pm.top_k_accuracy("y", pl.struct("a", "b", "c"), k=2)).item()
    0.5
    """
    k = options.whole("top_k_accuracy", "k", k, 1)
    given = label_options("top_k_accuracy", labels=labels)

    def compute(rows: Rows) -> Stat:
        leads = _leads(read_class_scores(rows, given))
        ahead = leads.sum(lambda lead: (lead > 0) & lead.is_not_nan())
        return rows.sum(((k - ahead) / leads.sum(_is_level)).clip(0, 1)).share_of(rows.total)

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)
