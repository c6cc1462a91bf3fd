"""How far the true class's score stands from the other classes' in the same row."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._blocks.labels.class_columns import (
    ClassScores,
    has_class_scores,
    of_positive_class,
    read_class_scores,
)
from polars_metrics._blocks.labels.class_scores import with_surprise
from polars_metrics._blocks.labels.declared import Label, is_positive, label_options
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Margin,
    Score,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat
from polars_metrics._core.vectors import Vector


def _leads(read: ClassScores) -> Vector:
    """Each class's score minus the true class's."""
    return read.scores.minus(read.of_truth)


def _is_level(lead: pl.Expr) -> pl.Expr:
    return (lead == 0) | lead.is_nan()  # Equal infinite scores tie, and their lead is NaN.


@metric("scores", better="lower", bounds=(0, None), streams=True)
def hinge(
    y_true: Truth,
    y_pred: Margin,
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

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        inputs = inputs if given.pos_label is None else of_positive_class(inputs, given)
        if has_class_scores(inputs):
            # One lead of 0 is the true class's own. A second is another class that ties with it.
            inputs.numbers("y_pred")
            leads = _leads(read_class_scores(inputs, given))
            untied = leads.max(lambda lead: pl.when(~_is_level(lead)).then(lead))
            margin = -pl.max_horizontal(untied, pl.when(leads.sum(_is_level) > 1).then(0.0))
        else:
            sign = 2 * is_positive(inputs, "y_true", given).cast(pl.Float64) - 1
            margin = sign * inputs.number("y_pred")
        return with_surprise(
            rows.mean((1 - margin).clip(0).alias("loss")), rows, (1 + margin).clip(0)
        )

    return formula


@metric("scores", better="higher", bounds=(0, 1), streams=True)
def top_k_accuracy(
    y_true: Truth,
    y_pred: Score,
    *,
    k: int = 2,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of rows whose true class is among the `k` highest of the class scores.

    If the true class ties with others for the last places, the row counts as the chance that it
    gets one. Null with no rows. For labels, use `accuracy`.

    Parameters
    ----------
    k
        How many of the highest scores count as a hit.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["b", "c"], "a": [0.5, 0.5], "b": [0.3, 0.3], "c": [0.2, 0.2]})
    >>> df.select(pm.top_k_accuracy("y", pl.struct("a", "b", "c"), k=2)).item()
    0.5
    """
    k = options.whole("top_k_accuracy", "k", k, 1)
    given = label_options("top_k_accuracy", labels=labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        leads = _leads(read_class_scores(inputs, given))
        ahead = leads.sum(lambda lead: (lead > 0) & lead.is_not_nan())
        hit = ((k - ahead) / leads.sum(_is_level)).clip(0, 1)
        return rows.sum(hit.alias("score")).share_of(rows.total)

    return formula
