"""DeLong's paired test of two AUCs, with a prior that grows with the models' disagreement."""

import functools
import math

import polars as pl

from polars_metrics._core.stat import add_up, nonzero
from polars_metrics._stats.intervals.paired import Paired
from polars_metrics._stats.sample import Sample

# Chosen in the simulation: the prior weighs this many over the size of the rarer class, in
# observations, and never less than the second number.
_FEW, _LEAST_PRIOR = 6.0, 0.3


class PairedAuc(Paired):
    """The prior is a member of the rarer class that the models rank as far apart as any seen."""

    can_lack_width = False

    @staticmethod
    def applies(sample: Sample) -> bool:
        # It has been simulated for independent rows alone.
        is_plain = sample.cluster is None and not sample.has_sampling_weights
        are_aucs = all(stat.evidence.midranks is not None for stat in sample.estimate.stats)
        return sample.is_paired and is_plain and are_aucs and sample.centre is None

    def variance(self) -> pl.Expr:
        (low, high), support = self.sample.bounds, self.sample.estimate.stats[0].support
        assert low is not None and high is not None and support is not None
        rarer = self.bind(support().clip(1))
        prior = (_FEW / rarer).clip(_LEAST_PRIOR) * (high - low) ** 2 / rarer**2
        return self.bind(self._observed_variance + prior * self._disagreement)

    def _df(self) -> pl.Expr:
        return pl.lit(math.inf)  # Student's quantile would cost a tenth of the power.

    @functools.cached_property
    def _disagreement(self) -> pl.Expr:
        """Sum(d^4) / sum(d^2), where d is how far a row moves, as a share of all the rows."""
        sample, squares, fourths = self.sample, [], []
        ranks = (stat.evidence.midranks for stat in sample.estimate.stats)
        own, baseline = (of_model() for of_model in ranks if of_model is not None)
        for (mask, ours), (_, theirs) in zip(own, baseline, strict=True):
            squared = self.bind((ours - theirs).list.eval(pl.element() ** 2))
            weighted = sample.weighted(mask, squared)
            squares.append(weighted.list.sum())
            fourths.append((weighted * squared).list.sum())
        ratio = add_up(fourths) / nonzero(add_up(squares))
        return self.bind(ratio.fill_null(0.0) / sample.rows.total.expr**2)
