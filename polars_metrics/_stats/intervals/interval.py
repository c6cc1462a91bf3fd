"""What every interval method has in common, and what all behind "auto" promise."""

import abc
import math
from typing import TypeAlias

import polars as pl

from polars_metrics._blocks.labels.call_labels import disagreeing_rows, label_inputs, positive_rows
from polars_metrics._core.inputs import any_of
from polars_metrics._core.stat import ZERO
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.settings import Settings
from polars_metrics._stats.student import normal_quantile, t_quantile, t_tails

# A difference below this share of the two values is rounding error.
_ROUNDING = 1e-13
# A t statistic above this comes from a variance that is 0 but for rounding.
_NO_SPREAD = 1e6
# Bounds closer together than this share of the value differ by rounding alone.
_NO_WIDTH = 1e-9

Ends: TypeAlias = tuple[pl.Expr, pl.Expr]


class Interval(abc.ABC):
    """References, in a sample's scope, to the bounds on its value and the test against 0."""

    name: str

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        self.bind = sample.rows.scope.bind

    @abc.abstractmethod
    def variance(self) -> pl.Expr: ...

    def method(self) -> pl.Expr:
        """The name of the method that a group got."""
        return pl.lit(self.name)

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

    def step(self) -> pl.Expr:
        """How far one row on which two models' labels differ moves them apart. Else it is 0."""
        return ZERO

    def least_p_of_classes(self) -> pl.Expr:
        """The lowest p-value that any two models could get, with so few of the rarer class."""
        return ZERO

    def _bounds(self) -> Ends:
        return self._student_bounds()

    def _student_bounds(self) -> Ends:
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


class SmallSample(Interval):
    """Bounds lie in the metric's range, hold its value and have a width.

    A p-value is never lower than flipping the signs of the observations could make it.
    """

    can_lack_width = True

    def _raw_bounds(self) -> Ends:
        """The method's own bounds, before the promises."""
        return self._student_bounds()

    def _bounds(self) -> Ends:
        value, (low, high) = self.sample.value, self.sample.range
        lower, upper = self.sample.rows.scope.bind_all(self._raw_bounds())
        if self.can_lack_width:
            is_point = self.bind(self._shows_no_spread(upper - lower))
            below, above = self._without_spread()
            lower = pl.when(is_point).then(lower.clip(upper_bound=below)).otherwise(lower)
            upper = pl.when(is_point).then(upper.clip(above)).otherwise(upper)
        inflation = self.sample.stat.evidence.inflation  # A difference has none.
        if inflation is not None:
            lower = lower - inflation(self.sample.typical_weight)
        if self.sample.is_paired:
            # Where too few rows differ for the test to tell the sign, the bounds do not tell it.
            least = self._least_p()
            past_zero = pl.when(least >= 1 - self.settings.level).then(-value * least / 2)
            lower, upper = lower.clip(upper_bound=past_zero), upper.clip(past_zero)
        lower, upper = lower.clip(low, high), upper.clip(low, high)
        return lower.clip(upper_bound=value), upper.clip(lower_bound=value)

    def _shows_no_spread(self, width: pl.Expr) -> pl.Expr:
        return width <= _NO_WIDTH * self.sample.magnitude

    def _without_spread(self) -> Ends:
        """Bounds where n observations are all alike. Some z^2 / n of others may still differ."""
        sample, (low, high) = self.sample, self.sample.range
        value, squared = sample.value, normal_quantile(self.settings.level) ** 2
        unseen = self.bind(squared / (self._observations_alike() + squared))
        if low is not None and high is not None and (not sample.is_paired or self._is_of_classes):
            return value - unseen * (value - low), value + unseen * (high - value)
        # They are taken to differ by as much as the value lies from its limit. Nothing tells the
        # size of errors where none was seen.
        limit = 0.0 if sample.is_paired else low if low is not None else high or 0.0
        size = (value - limit).abs()
        shares = [x.evidence.is_share() for x in sample.estimate.stats if x.evidence.is_share]
        if len(shares) == 2:  # Pass marks that agree so far may yet differ by a whole mark.
            size = pl.when(*shares).then(1.0).otherwise(size)
        half = self.bind(unseen * (size if sample.is_paired else size.replace(0.0, math.inf)))
        return value - half, value + half

    def _observations_alike(self) -> pl.Expr:
        """Rows in which a term is 0 or null may agree only because they have no say."""
        counts = [self._df() + 1]
        for stat in self.sample.estimate.stats:
            terms, units_with = stat.evidence.terms, self.sample.units_with
            for name, term in zip(terms.names, terms.values, strict=True) if terms else ():
                present = units_with((term != 0).alias(f"nonzero {name}")).replace(0, None)
                known = units_with(term.is_not_null().alias(f"has {name}"))
                counts.append(present.fill_null(known))
        return pl.min_horizontal(counts)

    def _least_p(self) -> pl.Expr:
        own, baseline = (stat.evidence.terms for stat in self.sample.estimate.stats)
        if own and baseline:
            pairs = zip(own.values, baseline.values, strict=True)
            least = self._by_signs(
                any_of(a.ne_missing(b) for a, b in pairs).alias("pair.terms_differ")
            )
            if self._is_of_classes or len(own.values) > 1:
                return least
            # Every row has a say in a mean loss, unless its term is null.
            return (
                pl.when(self.sample.rows.any(own.values[0].is_null().alias("lacks_term")))
                .then(least)
                .otherwise(0.0)
            )
        if not self._is_of_classes:
            return ZERO
        if (differ := disagreeing_rows(*self.sample.estimate.calls)) is None:
            return ZERO
        return pl.max_horizontal(
            self._by_signs(differ.alias("pair.labels_differ")), self.least_p_of_classes()
        )

    def least_p_of_classes(self) -> pl.Expr:
        calls = self.sample.estimate.calls
        if not self.sample.is_paired or calls[0].metric.takes("threshold"):
            return ZERO
        found = positive_rows(calls[0], self.sample.rows)
        if found is None or disagreeing_rows(*calls) is None:
            return ZERO
        least = pl.max_horizontal(self._by_signs(found[0]), self._by_signs(~found[0]))
        return pl.when(found[1]).then(least).otherwise(0.0)  # Amounts have no classes.

    def _by_signs(self, condition: pl.Expr) -> pl.Expr:
        """The lowest p-value that flipping the signs of these rows' units could give."""
        return self.bind((2 ** (1 - self.sample.units_with(condition))).clip(upper_bound=1.0))

    def _df(self) -> pl.Expr:
        return (self.sample.effective_units.round() - 1).clip(1)

    @property
    def _is_of_classes(self) -> bool:
        estimate = self.sample.estimate
        return bool(label_inputs(estimate.calls[0])) or estimate.stats[0].evidence.is_discrete


def wilson_bounds(share: pl.Expr, trials: pl.Expr, z: pl.Expr) -> Ends:
    pull = z * z / trials
    centre = share + pull / 2
    half = (pull * share * (1 - share) + pull * pull / 4).sqrt()
    lower, upper = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return lower.clip(0, share), upper.clip(share, 1)
