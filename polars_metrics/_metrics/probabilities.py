"""Scores of predicted probabilities."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.bins import Bins, Strategy
from polars_metrics._blocks.class_scores import (
    has_class_scores,
    read_class_probabilities,
    read_probability,
)
from polars_metrics._blocks.classes import count_classes
from polars_metrics._blocks.labels import Label, LabelOptions, LabelPair, is_positive, label_options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Probability,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item
from polars_metrics._core.stat import Stat, total

_EPSILON = sys.float_info.epsilon


@dataclass(frozen=True, eq=False)
class _Forecast:
    of_truth: pl.Expr
    # Summed over the classes, and halved for two.
    squared_error: pl.Expr
    truth: LabelPair


def _read(inputs: Inputs, given: LabelOptions) -> _Forecast:
    if has_class_scores(inputs):
        read = read_class_probabilities(inputs, given)
        right = read.of_truth
        on_others = (read.scores.sum(lambda p: p * p) - right * right).clip(0)
        squared = ((1 - right) ** 2 + on_others) / (2 if read.n_classes == 2 else 1)
        return _Forecast(right, squared, read.truth_alone)
    positive, p = is_positive(inputs, "y_true", given), read_probability(inputs)
    truth = LabelPair(positive, positive, (False, True), is_boolean=True)
    right = pl.when(positive).then(p).otherwise(1 - p)
    return _Forecast(right, (positive.cast(pl.Float64) - p) ** 2, truth)


def _log_loss(rows: Rows, forecast: _Forecast) -> Stat:
    return -rows.mean(forecast.of_truth.clip(_EPSILON, 1 - _EPSILON).log())


@metric("probabilities", better="lower", bounds=(0, None), streams=True)
def log_loss(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Cross-entropy: mean(-log(the probability given to the true class)).

    Probabilities are clipped at Float64's epsilon. Null with no rows. One confident miss can
    decide it: prefer `brier` for a bounded loss.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.log_loss("y", "p")).item()
    0.472
    """
    given = label_options("log_loss", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return _log_loss(rows, _read(inputs, given))

    return formula


@metric("probabilities", better="lower", bounds=(0, 2), streams=True)
def brier(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Mean squared error of probabilities, summed over the classes and halved for two.

    Null with no rows. It is small whenever a class is rare: prefer `d2_brier` across segments.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.brier("y", "p")).item()
    0.158
    """
    given = label_options("brier", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return rows.mean(_read(inputs, given).squared_error)

    return formula


@metric("probabilities", better="higher", bounds=(None, 1), streams=True)
def d2_log_loss(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of log loss explained: 1 - log_loss / log_loss(the group's class shares).

    Null with one class. Use `log_loss` to compare models on the same rows.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.d2_log_loss("y", "p")).item()
    0.319
    """
    given = label_options("d2_log_loss", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        forecast = _read(inputs, given)
        classes = count_classes(rows, forecast.truth)
        entropy = classes.sum(lambda c: (c.tp * (c.tn / c.tp).log1p()).or_zero()) / rows.total
        return 1 - _log_loss(rows, forecast) / entropy

    return formula


@metric("probabilities", better="higher", bounds=(None, 1), streams=True)
def d2_brier(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Brier skill score: 1 - brier / brier(the group's class shares).

    Null with one class. Use `brier` to compare models on the same rows.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.d2_brier("y", "p")).item()
    0.367
    """
    given = label_options("d2_brier", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        forecast = _read(inputs, given)
        unlike_pairs = count_classes(rows, forecast.truth).sum(lambda c: c.tp * c.tn)
        halving = 2 if len(forecast.truth.classes or ()) == 2 else 1
        return 1 - rows.sum(forecast.squared_error) * rows.total / (unlike_pairs / halving)

    return formula


@metric("probabilities", better="lower", bounds=(0, 1), streams=True, variance="bins")
def ece(
    y_true: Truth,
    y_pred: Probability,
    *,
    n_bins: int = 10,
    strategy: Strategy = "uniform",
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Expected calibration error: the mean over rows of |observed - predicted| in the row's bin.

    Null with no rows.
    Noise inflates it in small groups, and a constant can score 0: prefer `brier` to rank models.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.ece("y", "p", n_bins=2)).item()
    0.0875
    """
    asked = Bins.checked("ece", n_bins, strategy)
    given = label_options("ece", pos_label)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        positive, p = is_positive(inputs, "y_true", given), read_probability(inputs)
        bins = asked.for_dtype(inputs.dtype("y_pred"))
        if bins.streams:
            gaps = rows.sums(positive.cast(pl.Float64) - p, bins.of(p))
            return total(map(abs, gaps)) / rows.total
        off = (item("observed") - item("predicted")).abs().sum()
        return Stat(rows.scope.bind(bins.table(rows, p, positive).list.agg(off))) / rows.total

    return formula
