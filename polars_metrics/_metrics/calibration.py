"""Whether probabilities are too high or too low, and too bold or too timid."""

import polars as pl

from polars_metrics._blocks.labels.class_columns import of_positive_class
from polars_metrics._blocks.labels.class_scores import read_forecast
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.logistic import recalibrated
from polars_metrics._blocks.orderings.amounts import may_be_amount, read_expectation
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Probability, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def _coefficient(given: LabelOptions, *, fits_slope: bool) -> Formula:
    def formula(inputs: Inputs, rows: Rows) -> Stat:
        p, positive, _ = read_forecast(of_positive_class(inputs, given), given)
        return recalibrated(rows, positive, p, fits_slope=fits_slope)

    return formula


@metric(
    "probabilities",
    better=None,
    bounds=(None, None),
    streams=False,
    variance="influence",
    best_at=1.0,
)
def calibration_slope(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """The slope b of the logistic fit logit(P(y)) = a + b * logit(p). It is 1 if calibrated.

    Below 1 the probabilities are too extreme, and above 1 too timid. Null where the fit has no
    finite answer or does not converge: with one class, a constant p, classes that a threshold
    separates perfectly, or a p of exactly 0 or 1 that proves wrong. Clip p to keep such rows. For a
    fault of any other shape, prefer `calibration_curve`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 0, 1, 1], "p": [0.2, 0.2, 0.2, 0.8, 0.8, 0.8]})
    >>> df.select(pm.calibration_slope("y", "p")).item()
    0.5
    """
    return _coefficient(label_options("calibration_slope", pos_label), fits_slope=True)


@metric("probabilities", better="zero", bounds=(None, None), streams=False, variance="influence")
def calibration_intercept(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """The intercept a of the logistic fit logit(P(y)) = a + logit(p). It is 0 if calibrated.

    Above 0 the probabilities are too low. Null where the fit has no finite answer or does not
    converge: with one class, or a p of exactly 0 or 1 that proves wrong. Clip p to keep such
    rows. `observed_expected_ratio` tells much the same, and streams.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.2, 0.2, 0.2, 0.2]})
    >>> df.select(pm.calibration_intercept("y", "p")).item()
    1.386
    """
    return _coefficient(label_options("calibration_intercept", pos_label), fits_slope=False)


@metric("probabilities", better=None, bounds=(0, None), streams=True, best_at=1.0)
def observed_expected_ratio(
    y_true: Truth,
    y_pred: Probability,
    *,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Positives seen over positives expected: sum(y) / sum(p). It is 1 if calibrated.

    The truth may also be an amount of 0 or more, with its predicted mean. Above 1 the predictions
    are too low. Null where they are all 0. Errors in opposite directions
    cancel, so prefer `calibration_slope` or `ece` to find those.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.3, 0.8]})
    >>> df.select(pm.observed_expected_ratio("y", "p")).item()
    1.25
    """
    given = label_options("observed_expected_ratio", pos_label)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        is_amount = may_be_amount(inputs, given)
        p, y, _ = read_expectation(inputs if is_amount else of_positive_class(inputs, given), given)
        expected = rows.sum(p.alias("probability"))
        observed = (rows.sum if is_amount else rows.count)(y.alias("positive"))

        def step(row_weight: pl.Expr) -> pl.Expr:
            """One more outcome, as large as those that decide the sum, or 1 if none was seen."""
            if not is_amount:
                return row_weight / expected.expr
            pull = y if rows.weight is None or rows.has_copies else rows.weight * y
            size = (rows.sum(pull * y) / rows.sum(pull)).expr.fill_null(1.0)
            return row_weight * size / expected.expr

        return (observed / expected).with_losses().with_evidence(step=step)  # It has no loss.

    return formula
