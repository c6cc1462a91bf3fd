"""What every interval method has in common."""

import abc
import math
from typing import ClassVar

import polars as pl

from polars_metrics._core.stat import ZERO
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.settings import Settings
from polars_metrics._stats.student import t_quantile, t_tails

# A difference below this share of the two values is rounding error.
_ROUNDING = 1e-13
# A t statistic above this comes from a variance that is 0 but for rounding.
_NO_SPREAD = 1e6


class Interval(abc.ABC):
    """References, in a sample's scope, to the bounds on its value and the test against 0."""

    name: ClassVar[str]
    # What the method needs, in words, for the error where it does not apply.
    needs: ClassVar[str]

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        self.bind = sample.rows.scope.bind

    @staticmethod
    @abc.abstractmethod
    def applies(sample: Sample) -> bool: ...

    @abc.abstractmethod
    def variance(self) -> pl.Expr: ...

    def relevant(self) -> pl.Expr:
        """The observations that bear on the result."""
        return self.sample.relevant

    def inflation(self) -> pl.Expr:
        """How much noise alone may have raised the value, which no variance shows."""
        inflation = self.sample.stat.evidence.inflation
        return ZERO if inflation is None else inflation(self.sample.typical_weight)

    def bounds(self) -> dict[str, pl.Expr]:
        lower, upper = self._bounds()
        return {"lower": self._if_defined(lower), "upper": self._if_defined(upper)}

    def one_sided_bounds(self) -> dict[str, pl.Expr]:
        """Bounds that each hold by themselves. In an interval, one side makes up for the other."""
        return self.bounds()

    def test(self) -> dict[str, pl.Expr]:
        """The arguments of `p_value`, for the test against no difference."""
        t = pl.when(self._is_zero()).then(0.0).otherwise(self._t())
        return {
            "t": self.bind(self._if_defined(t)),
            "df": self.df(),
            "df_of_signs": self.sample.degrees_of_freedom,
            "least_p": self._least_p(),
        }

    def df(self) -> pl.Expr:
        return self.bind(self._df())

    def least_p_of_classes(self) -> pl.Expr:
        """The lowest p-value that any two models could get, with so few of the rarer class."""
        return ZERO

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        half = self.bind(self._quantile() * self.variance().sqrt())
        return self.sample.value - half, self.sample.value + half

    def _least_p(self) -> pl.Expr:
        return ZERO

    def _t(self) -> pl.Expr:
        return self.sample.value.abs() / self.variance().sqrt()

    def _df(self) -> pl.Expr:
        return self.sample.degrees_of_freedom

    def _quantile(self) -> pl.Expr:
        return self.bind(t_quantile(self.settings.level, self.bind(self._df())))

    def _is_zero(self) -> pl.Expr:
        value = self.sample.value
        return value.is_finite() & (value.abs() <= _ROUNDING * self.sample.magnitude)

    def _if_defined(self, result: pl.Expr) -> pl.Expr:
        value = self.sample.value
        defined = pl.when(value.is_finite()).then(self.bind(result).fill_nan(None))
        return pl.when(value.is_nan()).then(math.nan).otherwise(defined)


def p_value(t: pl.Expr, df: pl.Expr, df_of_signs: pl.Expr, least_p: pl.Expr) -> pl.Expr:
    """Two-sided. It is the same for every method, so a table plans it once for all its rows."""
    # With no spread at all, the only evidence is that every observation agrees in sign.
    p = pl.when(t > _NO_SPREAD).then(0.5**df_of_signs).otherwise(t_tails(t, df))
    p = p.clip(least_p).fill_nan(None)
    return pl.when(t.is_nan()).then(math.nan).when(t == 0).then(1.0).otherwise(p)
