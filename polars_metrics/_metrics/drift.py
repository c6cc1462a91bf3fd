"""How far some values have moved from those of a reference."""

import math
from collections.abc import Sequence

import polars as pl

from polars_metrics._blocks.orderings.bins import MAX_BINS, checked_edges
from polars_metrics._blocks.pairs.two_samples import OfBins, OfGaps
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Values


@metric("drift", better="lower", bounds=(0, None), streams=False, variance="none")
def psi(
    values: Values,
    is_reference: Input,
    *,
    n_bins: int = 10,
    edges: Sequence[float] | None = None,
    floor: float = 1e-4,
    weights: Input | None = None,
) -> Formula:
    """Population stability index: the sum over bins of (share - reference) ln(share / reference).

    Numbers are binned at the reference's quantiles, and a value that is common enough to fill a bin
    gets a bin to itself. Each text or Boolean value has its own bin, and those that the reference
    lacks share one. Null and NaN share a bin. Null if either side has no rows. Noise alone gives
    about (bins - 1) / rows, so prefer `pm.drift`, which tests it and streams.

    Parameters
    ----------
    n_bins
        The number of bins for numbers, at most 10,000.
    floor
        The least share of a bin, which keeps an empty one from making the index infinite.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "web"] * 2 + ["ios"] * 2, "month": [1, 1, 2, 2, 2, 2]})
    >>> df.select(pm.psi("os", pl.col("month") == 1)).item()
    0.275
    """
    floor = options.real("psi", "floor", floor, 0, 1)

    def distance(now: pl.Expr, then: pl.Expr) -> pl.Expr:
        now, then = now.clip(floor), then.clip(floor)
        return ((now - then) * (now / then).log()).sum()

    return OfBins(
        distance, options.whole("psi", "n_bins", n_bins, 2, MAX_BINS), checked_edges("psi", edges)
    )


@metric("drift", better="lower", bounds=(0, 1), streams=False, variance="none")
def jensen_shannon(
    values: Values,
    is_reference: Input,
    *,
    n_bins: int = 10,
    edges: Sequence[float] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Jensen-Shannon distance, in base 2, between the shares of the bins that `psi` uses.

    0 is no change, and 1 is no bin in common. Null if either side has no rows. Noise alone makes
    it positive, so prefer `pm.drift`, which tests it and streams.

    Parameters
    ----------
    n_bins
        The number of bins for numbers, at most 10,000.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "web", "ios", "ios"], "is_old": [1, 1, 0, 0]})
    >>> df.select(pm.jensen_shannon("os", "is_old")).item()
    0.558
    """

    def distance(now: pl.Expr, then: pl.Expr) -> pl.Expr:
        # Through `log1p`, which keeps its digits where the two shares are nearly equal.
        lead = (now - then) / (now + then)
        sides = [(now, lead), (then, -lead)]
        nats = [pl.when(x > -1).then(share * x.log1p()).fill_nan(None).sum() for share, x in sides]
        return ((nats[0] + nats[1]) / (2 * math.log(2))).clip(0, 1).sqrt()

    return OfBins(
        distance,
        options.whole("jensen_shannon", "n_bins", n_bins, 2, MAX_BINS),
        checked_edges("jensen_shannon", edges),
    )


@metric("drift", better="lower", bounds=(0, None), streams=False, variance="none")
def wasserstein(values: Values, is_reference: Input, *, weights: Input | None = None) -> Formula:
    """Earth mover's distance: how far the values lie from the reference's, quantile by quantile.

    It is exact, and in the values' own unit. Null and NaN are left out, and an infinite value
    raises. Null if either side has no values. To see a rise in missing values, prefer `psi`.

    Examples
    --------
    >>> df = pl.DataFrame({"price": [1, 3, 2, 6], "is_old": [1, 1, 0, 0]})
    >>> df.select(pm.wasserstein("price", "is_old")).item()
    2.0
    """
    return OfGaps("area")


@metric("drift", better="lower", bounds=(0, 1), streams=False, variance="none")
def ks_distance(values: Values, is_reference: Input, *, weights: Input | None = None) -> Formula:
    """Kolmogorov-Smirnov distance: the widest gap between the two distribution functions.

    It is exact. Null and NaN are left out, and it is null if either side has no values. It is
    nearly blind to the tails: prefer `wasserstein` for those.

    Examples
    --------
    >>> df = pl.DataFrame({"price": [1, 3, 2, 6], "is_old": [1, 1, 0, 0]})
    >>> df.select(pm.ks_distance("price", "is_old")).item()
    0.5
    """
    return OfGaps("widest")
