"""One model's inputs, for metrics that need more than one column of it."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from polars_metrics._core import options
from polars_metrics._core.columns import Input

# How Nixtla's libraries name the end of an interval, or a quantile.
BOUND = re.compile(r"(?P<model>.+)(?P<suffix>-(?P<kind>lo|hi|q)-(?P<percent>\d+(?:\.\d+)?))")


@dataclass(frozen=True, eq=False)
class Model:
    """One model's inputs, as a value of the `y_pred` mapping of a table, or as `baseline`.

    Each metric takes the inputs that it needs, so one table can hold `mase`, `coverage` and
    `quantile_score` for several models. A model that lacks one of them raises.

    Parameters
    ----------
    y_pred
        The point forecast, label, score or probability.
    lower
        The lower end of its forecast interval.
    upper
        The upper end of its forecast interval.
    level
        The coverage that this interval is meant to have, such as 0.8, for `interval_score`.
    quantiles
        A mapping from a level, such as 0.9, to the forecast of that quantile.
    samples
        A List, Array or Struct of samples from its forecast.
    threshold
        The score from which it predicts the positive class. It overrides a table's `threshold`, and
        a threshold in a `partial` of the metric overrides both.
    proxy
        A judge's label for it in every row, or with `y_true=None` the judge's score of it. It
        overrides a table's `proxy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 5], "p": [1, 3], "low": [0, 2], "high": [2, 4]})
    >>> ets = pm.Model("p", lower="low", upper="high")
    >>> pm.evaluate(df, "y", {"ets": ets}, ["mae", "coverage"])["value"].to_list()
    [1.0, 0.5]
    """

    y_pred: Input | None = None
    _: KW_ONLY
    lower: Input | None = None
    upper: Input | None = None
    level: float | None = None
    quantiles: Mapping[float, Input] | None = None
    samples: Input | None = None
    threshold: Input | None = None
    proxy: Input | None = None

    def __post_init__(self) -> None:
        if self.level is not None:
            options.real("Model", "level", self.level, 0, 1)
        if self.quantiles is not None:
            if not isinstance(self.quantiles, Mapping) or not self.quantiles:
                expected = "a mapping from levels to columns, such as {0.9: 'p90'}"
                raise options.invalid("Model", "quantiles", self.quantiles, expected)
            for level in self.quantiles:
                options.real("Model", "quantiles", level, 0, 1, "[]")
        predictions = self.y_pred, self.lower, self.upper, self.quantiles, self.samples
        if all(prediction is None for prediction in predictions):
            raise ValueError("Model: pass `y_pred`, `lower` and `upper`, `quantiles` or `samples`.")
