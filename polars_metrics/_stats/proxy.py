"""`proxy=`: a metric of a few true labels, corrected by a judge that labels every row.

The judge's metric on all the rows, less its metric on the labelled ones, is 0 but for the luck of
the sample. A share of that gap is added, which takes out as much of the luck as the judge can see.
This is prediction-powered inference with a tuned weight (PPI++).
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.inputs import Inputs, all_of, any_of
from polars_metrics._core.metric import Call
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope
from polars_metrics._core.staged import STATISTICS
from polars_metrics._core.stat import ONE, ZERO, Slope, Stat
from polars_metrics._stats.delta import delta_variance
from polars_metrics._stats.design import Design
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.skewness import losses_of

# Two more inputs of a call whose label, or whose score if it has no truth, is the judge's.
LABEL, CHANCE = "true label", "label_probability"
# Where a table stores the statistics of each row, those that the true label gives.
TRUE_STATISTICS = "true statistics"


def label_input(call: Call[Column]) -> str:
    return call.metric.truth or call.metric.predictions[0]


def with_true_label(call: Call[Column]) -> Call[Column]:
    true = {label_input(call): replace(call.inputs[LABEL], may_be_null=False)}
    if TRUE_STATISTICS in call.inputs:
        true[STATISTICS] = call.inputs[TRUE_STATISTICS]
    return _with(call, true)


class Assisted(Estimate):
    """Its rows are the labelled ones, though its gradients are over all the rows."""

    def __init__(
        self,
        judged: Sequence[Call[Column]],
        scope: Scope,
        design: Design,
        caller: str,
    ) -> None:
        self._caller, given = caller, judged[0].inputs
        inputs = Inputs(self._caller, given)
        self._chance = inputs.bounded(CHANCE) if CHANCE in given else None
        weight = inputs.bounded("weights") if "weights" in given else None
        weights = {}
        if self._chance is not None:
            inverse = (ONE if weight is None else weight) / self._chance
            weights["weights"] = Column("weights", inverse, pl.Float64())
        truths = list(map(with_true_label, judged))
        is_labelled = Estimate(truths, scope).complete
        copies = design.has_copies
        super().__init__([_with(call, weights) for call in truths], scope, has_copies=copies)
        only = {"labelled": Column(LABEL, pl.when(is_labelled).then(True), pl.Boolean())}
        seen = Estimate([_with(call, only | weights) for call in judged], scope, has_copies=copies)
        whole = Estimate([_with(call, {}) for call in judged], scope, has_copies=copies)

        everyone = copy.copy(whole)
        counted = whole.complete if weight is None else whole.complete & (weight != 0)
        everyone.rows = Rows(scope, counted, weight, has_copies=copies)
        self.everyone = Sample(everyone, design)
        own = [self._over_all(self, stat, "truth") for stat in self.stats]
        gaps = [
            (
                self._over_all(whole, a, "judge", is_whole=True) - self._over_all(seen, b, "judge")
            ).or_zero()
            for a, b in zip(whole.stats, seen.stats, strict=True)
        ]
        self._tune(_difference(own), _difference(gaps), Sample(self, design))
        self._correct(own, gaps, whole, seen)
        failures = [*self._refusals(judged, is_labelled), self.failure, whole.failure]
        self.failure = pl.coalesce(x for x in failures if x is not None)
        self.calls, self.complete = truths, whole.complete

    def variance_of(self, stat: Stat) -> pl.Expr:
        assert stat.gradient is not None
        return self.rows.scope.bind(delta_variance(self.everyone, stat.gradient())[0].clip(0))

    def _tune(self, own: Stat, gap: Stat, labelled: Sample) -> None:
        """`trust` is the share of the gap that leaves the least variance."""
        bind, of_gap = self.rows.scope.bind, self.variance_of(gap)
        self.step = bind(pl.max_horizontal(_step(labelled, stat) for stat in self.stats))
        # Two errors of the judge may be unseen. In a difference, they can move it further.
        self.unseen = 2 if len(self.stats) == 1 else 6
        shared = (self.variance_of(own) + of_gap - self.variance_of(own + gap)) / 2
        trust = shared / (of_gap + self.unseen * self.step**2)
        self.trust = bind(trust.fill_nan(None).clip(0, 1).fill_null(0.0))
        # In standard errors. It is large where the labelled rows are no random sample.
        self.imbalance = gap.expr.abs() / (of_gap + self.step**2).sqrt()

    def _correct(self, own: list[Stat], gaps: list[Stat], whole: Estimate, seen: Estimate) -> None:
        values = []
        for stat, value, a, b in zip(
            self.stats, self.values, whole.values, seen.values, strict=True
        ):
            moved = value + self.trust * (a - b).fill_null(0)
            if stat.evidence.is_share is not None:
                moved = pl.when(stat.evidence.is_share()).then(moved.clip(0, 1)).otherwise(moved)
            values.append(moved.clip(*(stat.evidence.bounds or self.metric.bounds)))
        self.values = self.rows.scope.bind_all(values)
        corrected = (x + gap * Stat.constant(self.trust) for x, gap in zip(own, gaps, strict=True))
        self.stats = [
            replace(x, evidence=stat.evidence)
            for x, stat in zip(corrected, self.stats, strict=True)
        ]

    def _over_all(
        self, estimate: Estimate, stat: Stat, source: str, *, is_whole: bool = False
    ) -> Stat:
        """The same Stat, with terms that are 0 outside its own rows."""
        slopes = [] if stat.gradient is None else stat.gradient()
        is_of_sums = self.metric.variance == "sums" and self.metric.shape == "number"
        if not slopes or not is_of_sums or any(x.to_rows is not None for x in slopes):
            cure = "Use a mean loss, a mean score or a rate, such as 'accuracy' or 'f1'"
            if is_of_sums and self.metric.takes("labels"):
                cure = "Name its classes with labels="
            raise ValueError(
                f"{self._caller}: `proxy` needs a function of means, which `{self.metric.name}` "
                f"is not here. {cure}."
            )
        counted = estimate.rows.counted
        chance = None if is_whole else self._chance

        def spread(slope: Slope) -> Slope:
            within: dict[object, object] = {(source, k): x for k, x in slope.within.items()}
            if chance is None and (slope.is_condition or slope.term is ONE):
                term = counted if slope.term is ONE else counted & slope.term
                return replace(slope, term=term.fill_null(False), is_condition=True, within=within)
            term = slope.term.cast(pl.Float64) / (ONE if chance is None else chance)
            term = pl.when(counted).then(term).otherwise(0.0)
            return replace(slope, term=term, is_condition=False, within=within)

        return Stat(stat.expr, lambda: [spread(slope) for slope in slopes])

    def _refusals(self, judged: Sequence[Call[Column]], is_labelled: pl.Expr) -> list[pl.Expr]:
        def lacks_proxy(call: Call[Column]) -> pl.Expr:
            inputs, name = _with(call, {}).inputs, label_input(call)
            return all_of(x.expr.is_null() == (k == name) for k, x in inputs.items())

        problems = {
            "`proxy` holds a null. The judge must label every row: run it on the others, or filter "
            "them out.": any_of(map(lacks_proxy, judged))
        }
        if self._chance is not None:
            is_chance = self._chance.is_between(0, 1, "right").fill_null(False)
            problem = "`label_probability` must be above 0 and at most 1 in every labelled row."
            problems[problem] = is_labelled & ~is_chance
        return [
            pl.when(self.rows.how_many(is_bad) > 0).then(pl.lit(f"{self._caller}: {problem}"))
            for problem, is_bad in problems.items()
        ]


def _with(call: Call[Column], inputs: Mapping[str, Column]) -> Call[Column]:
    own = {name: x for name, x in call.inputs.items() if name not in (LABEL, CHANCE)}
    return call.with_inputs(own | dict(inputs))


def _difference(stats: Sequence[Stat]) -> Stat:
    return stats[0] if len(stats) == 1 else stats[0] - stats[1]


def _step(labelled: Sample, stat: Stat) -> pl.Expr:
    """How far one more label could move the metric: for grades, by the least that they differ."""
    if stat.evidence.step is not None and not stat.evidence.step_is_shared:
        return stat.evidence.step(labelled.typical_weight)
    if len(losses := losses_of(stat)) != 1:
        return ZERO
    [loss], least = losses, ZERO
    for size in (0.5, 1.0):
        least = pl.when(labelled.rows.any(loss.term % size != 0)).then(least).otherwise(size)
    return least * loss.value.abs() * labelled.typical_weight
