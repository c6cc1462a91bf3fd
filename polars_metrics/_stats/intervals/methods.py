"""Which interval method a sample gets, from its design and from what its metric declares."""

import copy
from collections.abc import Callable

import polars as pl

from polars_metrics._core.inputs import all_of
from polars_metrics._core.roles import Role
from polars_metrics._stats.intervals.best_value import AroundBest
from polars_metrics._stats.intervals.bootstrap import Bootstrap, ProbedBootstrap, WidenedBootstrap
from polars_metrics._stats.intervals.influence import (
    DeLong,
    Fisher,
    Normal,
    PlainWilson,
    Transformed,
    Wilson,
    WilsonScore,
)
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.paired import Paired, PairedAuc
from polars_metrics._stats.intervals.special import (
    Conservative,
    Enclosed,
    Folds,
    OrderStatistics,
    PredictionPowered,
)
from polars_metrics._stats.proxy import Assisted
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.settings import Settings


def interval_of(sample: Sample, settings: Settings) -> Interval:
    settings.check_fits(sample.estimate.calls[0])
    interval = _plain(sample, settings)
    if sample.is_paired and sample.centre is not None:
        return AroundBest(interval, lambda alone: _plain(alone, settings))
    return interval


def _plain(sample: Sample, settings: Settings) -> Interval:
    if settings.method != "auto":
        return _named(sample, settings)(sample, settings)
    interval = _automatic(sample, settings)(sample, settings)
    terms = [stat.evidence.terms for stat in sample.estimate.stats]
    are_counts = [x.are_counts() for x in terms if x is not None and x.are_counts is not None]
    if len(are_counts) < len(terms) or not isinstance(interval, Transformed | Paired):
        return interval
    counted = _as_counts(sample)
    return _Either(all_of(are_counts), _automatic(counted, settings)(counted, settings), interval)


def _automatic(sample: Sample, settings: Settings) -> type[Interval]:
    metric, evidence = sample.estimate.metric, sample.estimate.stats[0].evidence
    if metric.variance == "none":
        raise ValueError(
            f"{settings.caller}: noise alone makes `{metric.name}` positive, so it "
            "has no honest interval. Test it with pm.drift."
        )
    if isinstance(sample.estimate, Assisted):
        return PredictionPowered
    if sample.test_over_train is not None:
        return Folds
    match metric.variance:
        case "bins":
            return Conservative
        case "order":
            return OrderStatistics
        case "extremes" if not sample.is_paired:
            return Enclosed
        case "correlation":
            return Fisher
        case "unknown":
            return ProbedBootstrap
        case "resampling":
            return WidenedBootstrap
    if sample.stat.gradient is None and not sample.has_influence:
        return WidenedBootstrap  # The options left it no closed form, as in a partial AUC.
    if sample.is_paired:
        # The prior for AUCs has been simulated for independent rows alone.
        is_plain = sample.cluster is None and not sample.has_sampling_weights
        is_auc = metric.variance == "placements" and sample.centre is None
        return PairedAuc if is_auc and is_plain else Paired
    if sample.stat.trials is not None and sample.cluster is None:
        return PlainWilson
    is_rate = evidence.step is not None and not evidence.step_is_shared
    return WilsonScore if is_rate and None not in sample.range else Transformed


def _named(sample: Sample, settings: Settings) -> type[Interval]:
    metric, stat = sample.estimate.metric, sample.stat
    is_of_clusters = Role.CLUSTERS in metric.roles.values()
    if settings.method == "bootstrap":
        if is_of_clusters:
            raise ValueError(
                f"{settings.caller}: a resample repeats rows, and a row always shares a cluster "
                f"with its copy, so the bootstrap would overrate `{metric.name}`. Leave out "
                "`method`, for an interval from each row's influence."
            )
        # The few stretches of an ordered sample need widening.
        return WidenedBootstrap if sample.is_ordered else Bootstrap
    is_auc = metric.variance == "placements" and sample.has_influence
    # Each method, whether it fits, and what it needs.
    choices: dict[str, tuple[type[Interval], bool, str]] = {
        "wilson": (
            Wilson,
            stat.trials is not None,
            "a single proportion, such as accuracy or recall",
        ),
        "delong": (DeLong, is_auc, "the whole binary `roc_auc`, or `gini`"),
        "normal": (Normal, stat.gradient is not None, "a function of sums"),
    }
    method, fits, needs = choices[settings.method]
    if not fits:
        others = [name for name, (_, fits, _) in choices.items() if fits]
        others.append("auto" if is_of_clusters else "bootstrap")
        raise ValueError(
            f"{settings.caller}: `method` {settings.method!r} needs {needs}. "
            f"For `{metric.name}` here, use {' or '.join(map(repr, others))}."
        )
    return method


def _as_counts(sample: Sample) -> Sample:
    """The sample, with each metric declared as a built-in metric of labels is."""
    counted = copy.copy(sample)
    counted.estimate = copy.copy(sample.estimate)
    counted.estimate.stats = [
        stat.with_losses().with_evidence(step=stat.evidence.terms.step, is_discrete=True)
        for stat in sample.estimate.stats
        if stat.evidence.terms is not None
    ]
    if not sample.is_paired:
        counted.stat = counted.estimate.stats[0]
    return counted


class _Either(Interval):
    """One method in the groups that meet a condition, and another in the rest."""

    def __init__(self, condition: pl.Expr, then: Interval, otherwise: Interval) -> None:
        super().__init__(otherwise.sample, otherwise.settings)
        self.name, self._condition = otherwise.name, self.bind(condition)
        self._then, self._otherwise = then, otherwise

    def method(self) -> pl.Expr:
        return self._pick(lambda x: x.method())

    def variance(self) -> pl.Expr:
        return self._pick(lambda x: x.variance())

    def relevant(self) -> pl.Expr:
        return self._pick(lambda x: x.relevant())

    def step(self) -> pl.Expr:
        return self._pick(lambda x: x.step())

    def df(self) -> pl.Expr:
        return self._pick(lambda x: x.df())

    def bounds(self) -> dict[str, pl.Expr]:
        return self._pick_each(lambda x: x.bounds())

    def one_sided_bounds(self) -> dict[str, pl.Expr]:
        return self._pick_each(lambda x: x.one_sided_bounds())

    def test(self) -> dict[str, pl.Expr]:
        return self._pick_each(lambda x: x.test())

    def _pick(self, result: Callable[[Interval], pl.Expr]) -> pl.Expr:
        return self._pick_each(lambda x: {"result": result(x)})["result"]

    def _pick_each(self, results: Callable[[Interval], dict[str, pl.Expr]]) -> dict[str, pl.Expr]:
        then, otherwise = results(self._then), results(self._otherwise)
        when = pl.when(self._condition)
        return {key: self.bind(when.then(then[key]).otherwise(otherwise[key])) for key in then}
