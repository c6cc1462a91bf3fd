"""Bounds and p-values for a measurement, by whichever method applies."""

import math

import polars as pl

from polars_metrics._uncertainty.bootstrap import resampled
from polars_metrics._uncertainty.delong import RANGES, delong_applies, delong_variance
from polars_metrics._uncertainty.delta import delta_variance
from polars_metrics._uncertainty.measurement import Measurement
from polars_metrics._uncertainty.sample import Sample
from polars_metrics._uncertainty.settings import Method, Settings
from polars_metrics._uncertainty.student import normal_quantile, t_quantile, t_tails
from polars_metrics._uncertainty.wilson import effective_trials, wilson_bounds

_NEEDS = {
    "wilson": "a single proportion, such as accuracy or recall",
    "delong": "the whole binary `roc_auc`, or `gini`",
    "normal": "a function of sums (for many classes, declare up to 32 with labels=)",
}


class Inference:
    """References, in the measurement's scope, to its value and to what is known of its error."""

    def __init__(self, measurement: Measurement, settings: Settings) -> None:
        self._measurement, self._settings = measurement, settings
        self._bind = measurement.rows.scope.bind
        self.sample = Sample(measurement, settings.weight_kind)
        self.method = _choose(measurement, settings)
        # The metric of each prediction, and the one number that the bounds are about.
        self.values = measurement.values()
        sides = [value.abs() if measurement.question.absolute else value for value in self.values]
        self.estimate = sides[0] - sides[1] if measurement.is_paired else self.values[0]
        self._scale = pl.sum_horizontal(value.abs() for value in self.values)
        if self.method == "bootstrap":
            self._resampled = resampled(
                measurement, self.sample, settings.n_resamples, settings.seed
            )

    def bounds(self) -> dict[str, pl.Expr]:
        level = self._settings.level
        if self.method == "bootstrap":
            tails = (1 - level) / 2, (1 + level) / 2
            lower, upper = (
                self._resampled.list.agg(pl.element().quantile(tail, "linear")) for tail in tails
            )
        elif self.method == "wilson":
            lower, upper = self._wilson()
        else:
            half = self._bind(t_quantile(level, self._df()) * self.variance().sqrt())
            lower, upper = self.estimate - half, self.estimate + half
        if self.method == "delong":
            low, high = RANGES[self._measurement.rows.metric]
            low, high = (low - high, high - low) if self._measurement.is_paired else (low, high)
            lower, upper = lower.clip(low, high), upper.clip(low, high)
        return {"lower": self._if_defined(lower), "upper": self._if_defined(upper)}

    def p_value(self) -> pl.Expr:
        """Two-sided, against no difference."""
        t = self._bind(self.estimate.abs() / self.variance().sqrt())
        squares = self._measurement.difference_of_squares()
        if self.method == "normal" and squares is not None and squares.gradient is not None:
            # Equal roots have equal squares, whose test stays honest under skewed errors.
            variance, noise = delta_variance(self.sample, squares.gradient())
            t = self._bind(squares.expr.abs() / variance.clip(noise).sqrt())
        # With no spread at all, the only evidence is that every observation agrees in sign.
        by_sign = 0.5**self.sample.degrees_of_freedom
        p = pl.when(t > 1e6).then(by_sign).otherwise(t_tails(t, self._df()))
        return self._if_defined(pl.when(self._is_zero()).then(1.0).otherwise(p))

    def variance(self) -> pl.Expr:
        if self.method == "bootstrap":
            return self._resampled.list.var()
        if self.method == "delong":
            return self._bind(delong_variance(self._measurement, self.sample))
        gradient = self._measurement.estimate.gradient
        assert gradient is not None
        variance, noise = self.sample.rows.scope.bind_all(delta_variance(self.sample, gradient()))
        is_lost = (noise > 0.01 * variance) & (noise.sqrt() > 1e-5 * self._scale)
        return self._bind(
            pl.when((variance <= noise) & self._is_zero())
            .then(0.0)
            .when(~is_lost)
            .then(variance.clip(noise))
        )

    def _df(self) -> pl.Expr:
        is_as_published = self.method == "delong" and self.sample.cluster is None
        return self._bind(pl.lit(math.inf) if is_as_published else self.sample.degrees_of_freedom)

    def _wilson(self) -> tuple[pl.Expr, pl.Expr]:
        sample, level, trials = self.sample, self._settings.level, self._measurement.estimate.trials
        assert trials is not None
        z, size = pl.lit(normal_quantile(level)), trials.expr
        if sample.cluster is not None:
            z = self._bind(t_quantile(level, self._df()))
        if sample.cluster is not None or sample.has_sampling_weights:
            size = self._bind(effective_trials(sample, self.estimate, trials, self.variance()))
        return wilson_bounds(self.estimate, size, z)

    def _is_zero(self) -> pl.Expr:
        return self.estimate.is_finite() & (self.estimate.abs() <= 1e-13 * self._scale)

    def _if_defined(self, result: pl.Expr) -> pl.Expr:
        estimate = self.estimate
        defined = pl.when(estimate.is_finite()).then(self._bind(result).fill_nan(None))
        return pl.when(estimate.is_nan()).then(math.nan).otherwise(defined)


def _choose(measurement: Measurement, settings: Settings) -> Method:
    applies: dict[Method, bool] = {
        "wilson": measurement.estimate.trials is not None,
        "delong": delong_applies(measurement),
        "normal": measurement.estimate.gradient is not None,
        "bootstrap": True,
    }
    fitting = [method for method, fits in applies.items() if fits]
    if settings.method == "auto":
        return fitting[0]
    if settings.method not in fitting:
        raise ValueError(
            f"{settings.caller}: `method` {settings.method!r} needs {_NEEDS[settings.method]}. "
            f"For `{measurement.rows.metric}` here, use {' or '.join(map(repr, fitting))}."
        )
    return settings.method
