"""What a formula tells the interval methods, beyond its value and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

# Which rows, and a List with a value for each of them.
Stratum: TypeAlias = tuple[pl.Expr, pl.Expr]
# A function of the weight of one observation.
OfWeight: TypeAlias = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True, eq=False)
class Ranked:
    """The values that a median was taken of."""

    # From a share of the weight, and the weight of one observation, to that quantile.
    quantile: Callable[[pl.Expr, pl.Expr], pl.Expr]
    values: pl.Expr


@dataclass(frozen=True, eq=False)
class Binned:
    """The bins of a calibration error."""

    # A List of Struct {weight, predicted, observed} of each bin's sums.
    table: Callable[[], pl.Expr]
    residual: pl.Expr


@dataclass(frozen=True, eq=False)
class Terms:
    """The row-wise terms of a user's formula. Only the data can tell whether they count labels."""

    names: list[str]
    values: list[pl.Expr]
    # Whether they do in a group, or None if they never do. The metric then has this step.
    are_counts: Callable[[], pl.Expr] | None
    step: OfWeight


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arithmetic carries the step, and a formula adds the rest last. Nothing is built unasked."""

    # How far one more observation could move the metric. A small sample may lack the very rows
    # that would show its variance, as a perfect recall lacks a miss, and this stands in for them.
    step: OfWeight | None = None
    # Whether that observation would move any two models the same way, as a surprising label does.
    step_is_shared: bool = False
    # How much the noise of a sample may have raised the value, which no variance shows.
    inflation: OfWeight | None = None
    # The entropy of a clustering, in nats. The finer of two is the more inflated.
    fineness: pl.Expr | None = None
    # From the weight of one observation and a normal quantile, to cautious bounds on the value.
    enclosure: Callable[[pl.Expr, float], tuple[pl.Expr, pl.Expr]] | None = None
    # The row-wise terms whose long tail widens the interval. None: all that are not counts.
    losses: Callable[[], list[pl.Expr]] | None = None
    # The size of the parts that cancel in the value, against which its rounding is judged.
    magnitude: pl.Expr | None = None
    # The range of this call, where that is narrower than the metric's.
    bounds: tuple[float, float] | None = None
    # For a mean with no declared range, whether all of a group's values lie from 0 to 1.
    is_share: Callable[[], pl.Expr] | None = None
    # Whether the input comes from labels or ranks, so that two models often give the same value.
    is_discrete: bool = False
    # Each row's influence on a metric of ranks. The argument asks for them in the rows' order.
    influence: Callable[[bool], list[Stratum]] | None = None
    # For an AUC, each row's midrank among all the rows, as a weight. The strata are the classes.
    midranks: Callable[[], list[Stratum]] | None = None
    # Whether breaking a tie among positives can lower it, as it does a mean of precisions.
    falls_when_untied: bool = False
    ranked: Ranked | None = None
    binned: Binned | None = None
    terms: Terms | None = None
    # Whether it is a mean over the classes seen, and so another metric where one is lost.
    averages_classes: bool = False
