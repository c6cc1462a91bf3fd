"""Which interval method a sample gets."""

from polars_metrics._stats.intervals.bootstrap import Bootstrap, WidenedBootstrap
from polars_metrics._stats.intervals.conservative import Conservative
from polars_metrics._stats.intervals.delong import DeLong
from polars_metrics._stats.intervals.enclosed import Enclosed
from polars_metrics._stats.intervals.fisher import Fisher
from polars_metrics._stats.intervals.folds import Folds
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.normal import Normal
from polars_metrics._stats.intervals.order_statistics import OrderStatistics
from polars_metrics._stats.intervals.paired import Paired
from polars_metrics._stats.intervals.paired_auc import PairedAuc
from polars_metrics._stats.intervals.prediction_powered import PredictionPowered
from polars_metrics._stats.intervals.transformed import Transformed
from polars_metrics._stats.intervals.wilson import PlainWilson, Wilson
from polars_metrics._stats.intervals.wilson_score import WilsonScore
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.settings import Settings

_NAMED: tuple[type[Interval], ...] = (Wilson, DeLong, Normal, Bootstrap)
# "auto" takes the first of these that applies.
_AUTO: tuple[type[Interval], ...] = (
    PredictionPowered,
    Folds,
    Conservative,
    Enclosed,
    OrderStatistics,
    PlainWilson,
    Fisher,
    WilsonScore,
    PairedAuc,
    Paired,
    Transformed,
    WidenedBootstrap,
)


def interval_of(sample: Sample, settings: Settings) -> Interval:
    settings.check_fits(sample.estimate.calls[0])
    if settings.method == "auto" and sample.estimate.metric.variance == "none":
        raise ValueError(
            f"{settings.caller}: noise alone makes `{sample.estimate.metric.name}` positive, so it "
            "has no honest interval. Test it with pm.drift."
        )
    if settings.method == "auto":
        return next(method for method in _AUTO if method.applies(sample))(sample, settings)
    if settings.method == "bootstrap" and sample.is_ordered:  # Its few stretches need widening.
        return WidenedBootstrap(sample, settings)
    fitting = [method for method in _NAMED if method.applies(sample)]
    [named] = [method for method in _NAMED if method.name == settings.method]
    if named not in fitting:
        others = " or ".join(repr(method.name) for method in fitting)
        raise ValueError(
            f"{settings.caller}: `method` {named.name!r} needs {named.needs}. "
            f"For `{sample.estimate.metric.name}` here, use {others}."
        )
    return named(sample, settings)
