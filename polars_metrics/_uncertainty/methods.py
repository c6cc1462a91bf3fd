"""Which interval method a sample gets."""

from polars_metrics._uncertainty.bootstrap import Bootstrap
from polars_metrics._uncertainty.delong import DeLong
from polars_metrics._uncertainty.interval import Interval
from polars_metrics._uncertainty.normal import Normal
from polars_metrics._uncertainty.sample import Sample
from polars_metrics._uncertainty.settings import Settings
from polars_metrics._uncertainty.wilson import Wilson

_METHODS: tuple[type[Interval], ...] = (Wilson, DeLong, Normal, Bootstrap)


def interval_of(sample: Sample, settings: Settings) -> Interval:
    settings.check_fits(sample.estimate.calls[0])
    fitting = [method for method in _METHODS if method.applies(sample)]
    if settings.method == "auto":
        return fitting[0](sample, settings)
    [named] = [method for method in _METHODS if method.name == settings.method]
    if named not in fitting:
        others = " or ".join(repr(method.name) for method in fitting)
        raise ValueError(
            f"{settings.caller}: `method` {named.name!r} needs {named.needs}. "
            f"For `{sample.estimate.metric.name}` here, use {others}."
        )
    return named(sample, settings)
