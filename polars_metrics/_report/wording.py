"""Names, numbers and lists as a reader would say them."""

import inspect
import math
import re
from collections.abc import Sequence

import polars as pl

from polars_metrics._charts.labels import texts
from polars_metrics._core.registry import METRICS
from polars_metrics._pipeline.decide.direction import best_value
from polars_metrics._report.subject import Subject

_LONGEST = 60
_MOST_LISTED = 4
_ACRONYM = re.compile(r"[^aeiouy]+|roc|auc|ece|[rsw]?m?[am]?[aps]?[aps]e|rmsle|msle|rmsse")


def metric_name(subject: Subject, name: str) -> str:
    """ "ROC AUC" for roc_auc. A name that the user chose stays as it is."""
    if name not in METRICS and not subject.is_task_assumed:
        return shortened(name)
    words = (x.upper() if _ACRONYM.fullmatch(x) and x != "k" else x for x in name.split("_"))
    return " ".join(words).replace("R2", "R²")


def meaning(subject: Subject, name: str) -> str:
    """The first clause of the metric's help, and which way is better."""
    metric = subject.scorers[name].metric
    summary = inspect.getdoc(metric.define) if metric in METRICS.values() else None
    first_line = [summary.splitlines()[0].replace("`", "")] if summary else []
    better = subject.best.get(name)
    way = f"{better}".capitalize() if (at := best_value(better)) is None else f"Nearer {at:g}"
    return " ".join([*first_line, "It is not tested." if better is None else f"{way} is better."])


def segment_names(key: pl.Series, *, is_time: bool) -> list[str]:
    if is_time and key.dtype in (pl.Date, pl.Datetime):
        starts = key.drop_nulls()
        if (starts == starts.dt.truncate("1mo")).all():
            key = key.dt.to_string("%b %Y")
        elif starts.n_unique() > 1 and (starts == starts.dt.truncate("1w")).all():
            key = key.dt.to_string("week of %Y-%m-%d")
    return [shortened(text) for text in texts(key)]


def model_name(subject: Subject, name: str) -> str:
    return "the model" if len(subject.models) == 1 else f"the model “{shortened(name)}”"


def baseline_name(subject: Subject) -> str:
    name = "baseline" if subject.baseline is None else subject.baseline[0]
    return "the baseline" if name == "baseline" else f"the baseline “{shortened(name)}”"


def shortened(text: str) -> str:
    """A long text keeps both ends, since either may be what tells it from others."""
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]}…{text[1 - half :]}"


def number(value: float | None, beside: float | None = None) -> str:
    """Three digits, or as many as show how it differs from a number beside it."""
    if value is None or not math.isfinite(value):
        return "undefined" if value is None else "NaN" if math.isnan(value) else f"{value}"
    if value == 0 or not 1e-6 <= abs(value) < 1e15:
        return f"{value:.3g}"
    places = 2 - math.floor(math.log10(abs(value)))
    if beside is not None and math.isfinite(beside) and beside != value:
        places = min(max(places, -math.floor(math.log10(abs(value - beside)))), places + 4)
    return f"{value:,.{max(places, 0)}f}"


def against(value: float | None, other: float | None) -> str:
    return f"{number(value, other)} against {number(other, value)}"


def listing(items: Sequence[str]) -> str:
    if len(items) > _MOST_LISTED + 1:
        items = [*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED:,} others"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
