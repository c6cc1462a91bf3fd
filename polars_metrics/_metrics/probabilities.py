"""Scores of predicted probabilities."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels.class_columns import has_class_scores
from polars_metrics._blocks.labels.class_scores import (
    read_class_probabilities,
    read_forecast,
    with_surprise,
)
from polars_metrics._blocks.labels.classes import count_classes
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_pairs import LabelPair
from polars_metrics._blocks.orderings.bins import Bins, Strategy
from polars_metrics._core.columns import Input
from polars_metrics._core.evidence import Binned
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
    # The same two, had the truth been a typical one of the other classes.
    of_other: pl.Expr
    squared_error_if_other: pl.Expr

    @property
    def n_classes(self) -> int:
        return len(self.truth.classes or ())


def _read(inputs: Inputs, given: LabelOptions) -> _Forecast:
    if has_class_scores(inputs) and given.pos_label is None:
        read = read_class_probabilities(inputs, given)
        right, halving = read.of_truth, 2 if read.n_classes == 2 else 1
        squares, other = read.scores.sum(lambda p: p * p), (1 - right) / max(read.n_classes - 1, 1)
        squared = ((1 - right) ** 2 + (squares - right * right).clip(0)) / halving
        return _Forecast(
            right,
            squared,
            LabelPair(read.truth, read.truth, range(read.n_classes)),
            other,
            (squares + 1 - 2 * other) / halving,
        )
    p, positive, _ = read_forecast(inputs, given)
    truth = LabelPair(positive, positive, (False, True), is_boolean=True)
    right = pl.when(positive).then(p).otherwise(1 - p)
    return _Forecast(right, (positive.cast(pl.Float64) - p) ** 2, truth, 1 - right, right**2)


def _surprise(probability: pl.Expr) -> pl.Expr:
    return -probability.clip(_EPSILON, 1 - _EPSILON).log()


def _skill(rows: Rows, loss: pl.Expr, if_other: pl.Expr, of_shares: Stat) -> Stat:
    """1 less a mean loss over that of the group's class shares."""
    skill = 1 - rows.mean(loss.alias("loss")) / of_shares
    return with_surprise(skill, rows, if_other, per=of_shares.expr)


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
        forecast = _read(inputs, given)
        loss = rows.mean(_surprise(forecast.of_truth).alias("loss"))
        return with_surprise(loss, rows, _surprise(forecast.of_other))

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
        forecast = _read(inputs, given)
        loss = rows.mean(forecast.squared_error.alias("loss")).with_evidence(
            bounds=(0, 1 if forecast.n_classes == 2 else 2)
        )
        return with_surprise(loss, rows, forecast.squared_error_if_other)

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
        return _skill(rows, _surprise(forecast.of_truth), _surprise(forecast.of_other), entropy)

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
        of_shares = unlike_pairs / rows.total / rows.total / (2 if forecast.n_classes == 2 else 1)
        return _skill(rows, forecast.squared_error, forecast.squared_error_if_other, of_shares)

    return formula


@metric("probabilities", better="lower", bounds=(0, 1), streams=True, variance="bins")
def ece(
    y_true: Truth,
    y_pred: Probability,
    *,
    n_bins: int = 10,
    strategy: Strategy = "uniform",
    edges: Sequence[float] | None = None,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Expected calibration error: the mean over rows of |observed - predicted| in the row's bin.

    With class scores, it checks the probability of each row's likeliest class, unless `pos_label`
    names a class. Null with no rows. Noise inflates it in small groups, so its interval is a
    conservative one. Always predicting the base rate scores 0: prefer `brier` to rank models.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.ece("y", "p", n_bins=2)).item()
    0.0875
    """
    asked = Bins.checked("ece", n_bins, strategy, edges)
    if asked.cuts is not None and not 0 <= asked.cuts[0] <= asked.cuts[-1] <= 1:
        raise ValueError("ece: `edges` must lie from 0 to 1. For 5%, pass 0.05.")
    given = label_options("ece", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        p, positive, dtype = read_forecast(inputs, given)
        bins = asked.for_dtype(dtype)
        p, positive = p.alias("probability"), positive.alias("positive")
        residual = (positive.cast(pl.Float64) - p).alias("error")
        if bins.streams:
            gaps = total(map(abs, rows.sums(residual, bins.of(p))))
        else:
            off = (item("observed") - item("predicted")).abs().sum()
            gaps = Stat(rows.scope.bind(bins.table(rows, p, positive).list.agg(off)))
        binned = Binned(lambda: bins.table(rows, p, positive), residual)
        return (gaps / rows.total).with_evidence(binned=binned)

    return formula
