"""Errors with one value for each row."""

from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Prediction,
    Truth,
)
from polars_metrics._core.stat import Stat


@metric("rowwise", better="zero", bounds=(None, None), streams=True, shape="rows")
def error(y_true: Truth, y_pred: Prediction) -> Formula:
    """Error of each row: y - yhat, as Float64.

    A positive error is an under-prediction. Null where either input is null.
    For one number for each group, use `mean_error`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.error("y", "yhat")).to_series().to_list()
    [-1.0, 0.0, 2.0]
    """
    return lambda inputs, rows: Stat(inputs.error())


@metric("rowwise", better="lower", bounds=(0, None), streams=True, shape="rows")
def absolute_error(y_true: Truth, y_pred: Prediction) -> Formula:
    """Size of each row's error: |y - yhat|, as Float64.

    Null where either input is null. For one number for each group, use `mae`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.absolute_error("y", "yhat")).to_series().to_list()
    [1.0, 0.0, 2.0]
    """
    return lambda inputs, rows: Stat(inputs.error().abs())
