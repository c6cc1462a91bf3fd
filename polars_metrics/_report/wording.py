"""Names, numbers and lists as a reader would say them."""

import inspect
import math
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_metrics._charts.labels import printable, texts
from polars_metrics._core.registry import METRICS
from polars_metrics._engine.directions import best_value
from polars_metrics._report.subject import Subject

_MOST_LISTED = 3
_ACRONYM = re.compile(r"[^aeiouy]+|roc|auc|ece|[rsw]?m?[am]?[aps]?[aps]e|rmsle|msle|rmsse")
# The metrics that the report chooses to put first, for a reader who has never met them.
_EVERYDAY = {
    "roc_auc": "It says how well the cases are ranked: 0.5 is a coin toss, and 1 is perfect.",
    "f1": "It weighs missed cases and false alarms together, from 0 at worst to 1 at best.",
    "accuracy": "It is the share of the cases that are predicted right.",
    "poisson_deviance": "It is how poorly the predicted rates fit the counts, and 0 is perfect.",
    "rmse": "It is the typical size of an error, in the units of the true values.",
    "mae": "It is how far off a prediction is on average, in the units of the true values.",
}
# The longest first.
_PERIODS = {"1y": "%Y", "1q": "Q%q %Y", "1mo": "%b %Y", "1w": "week of %Y-%m-%d"}
# The least and the most seconds in each. A change of the clocks adds an hour or takes one away.
_HOUR, _DAY = 3600, 86_400
_LENGTHS = {
    "second": (1, 1),
    "minute": (60, 60),
    "hour": (_HOUR, _HOUR),
    "day": (_DAY - _HOUR, _DAY + _HOUR),
    "week": (7 * _DAY - _HOUR, 7 * _DAY + _HOUR),
    "month": (28 * _DAY - _HOUR, 31 * _DAY + _HOUR),
    "quarter": (89 * _DAY - _HOUR, 92 * _DAY + _HOUR),
    "year": (365 * _DAY, 366 * _DAY),
}
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=\S)|(?<=www)\.")


class Words:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def metric(self, name: str, model: str | None = None) -> str:
        """ "ROC AUC" for roc_auc. A name that the user chose stays as it is."""
        text = shortened(name)
        if name in METRICS or self._subject.is_task_assumed:
            words = (
                x.upper() if _ACRONYM.fullmatch(x) and x != "k" else x for x in name.split("_")
            )
            text = " ".join(words).replace("R2", "R²").replace("poisson", "Poisson")
            text = text.replace("tweedie", "Tweedie")
            text = text if model is None else capitalised(text)
        is_one = model is None or len(self._subject.models) == 1
        return text if is_one else f"{text} of “{shortened(str(model))}”"

    def meaning(self, name: str) -> str:
        """The first clause of the metric's help, and which way is better."""
        metric = self._subject.choices[name].metric
        summary = inspect.getdoc(metric.define) if metric in METRICS.values() else None
        first_line = [summary.splitlines()[0].replace("`", "")] if summary else []
        return " ".join([*first_line, f"{self.way(name).capitalize()}."])

    def scale(self, name: str) -> str:
        """How to read a value, in one sentence."""
        metric = self._subject.choices[name].metric
        is_ours = METRICS.get(name) is metric and name in _EVERYDAY
        return _EVERYDAY[name] if is_ours else f"{self.way(name).capitalize()}."

    def way(self, name: str) -> str:
        if (better := self._subject.best.get(name)) is None:
            return "it is not tested"
        return f"{better if (at := best_value(better)) is None else f'nearer {at:g}'} is better"

    def model(self, name: str, article: str = "the") -> str:
        is_one = len(self._subject.models) == 1
        return f"{article} model" if is_one else f"{article} model “{shortened(name)}”"

    def of(self, model: str) -> str:
        return "" if len(self._subject.models) == 1 else f", for {self.model(model)}"

    @property
    def baseline(self) -> str:
        name = "baseline" if self._subject.baseline is None else self._subject.baseline[0]
        return "the baseline" if name == "baseline" else f"the baseline “{shortened(name)}”"

    @property
    def reference(self) -> str:
        subject = self._subject
        assert subject.reference is not None
        rows = counted(len(subject.reference), "row") + self.span(subject.reference)
        return f"a separate set of {rows}" if subject.is_reference is None else f"the {rows}"

    @property
    def since(self) -> str:
        return f"{'Outside' if self._subject.is_reference_later else 'Since'} the reference"

    @property
    def overall(self) -> str:
        """With a time, "overall" could be taken for how things stand now."""
        subject = self._subject
        is_timeless = subject.time is None and subject.is_reference is None
        return "overall" if is_timeless else "over the whole span"

    def period(self, starts: pl.Series) -> str:
        """ "week" for times that are a week apart, and "period" if their length has no name."""
        starts = starts.drop_nulls().unique().sort()
        if starts.dtype.is_integer():
            name = str(self._subject.time).lower()
            return name if name in _LENGTHS and starts.diff().min() == 1 else "period"
        if starts.dtype not in (pl.Date, pl.Datetime) or len(starts) < 2:
            return "period"
        steps = starts.diff().drop_nulls().dt.total_seconds().sort()
        # Some periods may be missing, but at least half must follow each other.
        least, usual = steps[0], steps[(len(steps) - 1) // 2]
        return next((k for k, (a, b) in _LENGTHS.items() if a <= least <= usual <= b), "period")

    @property
    def clusters(self) -> str:
        """ "values of customer", if the user has said which rows go together."""
        options = self._subject.options
        name = options["per"] if options["cluster"] is None else options["cluster"]
        if isinstance(name, str):
            return f"values of {shortened(name)}"
        return "units" if options["cluster"] is None else "clusters"

    def span(self, rows: pl.DataFrame) -> str:
        """ " from 2025-01-01 to 2025-12-31", or nothing if the rows have no times in order."""
        subject = self._subject
        if subject.time is None or subject.is_time_text or not subject.has_time(rows):
            return ""
        times = rows.select(subject.periods[-1]).to_series().drop_nulls()
        if times.is_empty():
            return ""
        first, last = map(shortened, texts(times.sort()[[0, -1]]))
        name = "" if times.dtype.is_temporal() else f"{shortened(subject.time)} "
        return f" of {name}{first}" if first == last else f" from {name}{first} to {last}"

    def count(self, count: int) -> str:
        return counted(count, "row" if self._subject.request.units is None else "unit")

    def names(self, key: str, values: pl.Series, *, is_short: bool = False) -> list[str]:
        """Segments or periods, as in a table's column."""
        if key == self._subject.time and (grain := self._grain(values)):
            form = _PERIODS[grain]
            values = values.dt.to_string(form.removeprefix("week of ") if is_short else form)
        return [shortened(text) for text in texts(values)]

    def _grain(self, values: pl.Series) -> str | None:
        """The longest period that all these times begin."""
        starts = values.drop_nulls()
        if starts.dtype not in (pl.Date, pl.Datetime):
            return None
        fits = [x for x in _PERIODS if (starts == starts.dt.truncate(x)).all()]
        return next((x for x in fits if starts.n_unique() > 1 or x == "1mo"), None)

    def ticks(self, values: pl.Series, most: int) -> list[tuple[int, str]]:
        """The places and short names of some periods, for an axis."""
        grain, places = self._grain(values), list(range(len(values)))
        names = [shortened(x, 12) for x in self.names(str(self._subject.time), values)]
        if values.dtype in (pl.Date, pl.Datetime) and grain not in ("1y", "1q"):
            months = values.dt.truncate("1mo")
            if grain == "1mo" or months.n_unique() > 4:
                is_first = months.is_first_distinct() & (values.dt.day() <= 7)
                places = is_first.arg_true().to_list() or places
                form = "%b" if values.gather(places).dt.year().n_unique() == 1 else "%b %Y"
            else:
                has_hours = (
                    values.dtype == pl.Datetime and (values != values.dt.truncate("1d")).any()
                )
                has_seconds = has_hours and (values.dt.second() != 0).any()
                form = "%-d %b" + " %H:%M" * has_hours + ":%S" * has_seconds
            names = values.dt.to_string(form).to_list()
        room = max(most // (max(map(len, names), default=0) + 1), 2)
        return [(i, names[i]) for i in places[:: math.ceil(len(places) / room) or 1]]

    def roughly(self, among: pl.Series, value: Any) -> str:
        """ "late August 2025" for a week or a day in a long run of them."""
        grain = self._grain(among)
        if among.dtype not in (pl.Date, pl.Datetime) or grain in ("1y", "1q"):
            return self.place(str(self._subject.time), among, value)
        if grain != "1mo" and among.dt.truncate("1mo").n_unique() < 3:
            return self.place(str(self._subject.time), among, value)
        part = "" if grain == "1mo" else ("early ", "mid-", "late ")[min((value.day - 1) // 10, 2)]
        return f"{part}{value:%B %Y}"

    def places(self, key: str, values: pl.Series) -> list[str]:
        """The same as they stand in a sentence: "carrier UA", or "Apr 2013"."""
        names = self.names(key, values)
        if key == self._subject.time and values.dtype.is_temporal():
            return [name.replace("week", "the week") for name in names]
        return [f"{shortened(key)} {name}" for name in names]

    def place(self, key: str, among: pl.Series, value: Any) -> str:
        values = among.unique(maintain_order=True)
        return self.places(key, values)[values.index_of(value) or 0]

    def where(self, key: str, among: pl.Series, some: pl.Series) -> str:
        """ "where carrier is AA or DL", or of periods in a row "from month 8 to 11"."""
        values = among.unique(maintain_order=True)
        chosen = values.is_in(some.implode(), nulls_equal=True).arg_true().to_list()
        first, names = self.places(key, values)[chosen[0]], self.names(key, values)
        if key != self._subject.time:
            return f"where {shortened(key)} is {listing([names[i] for i in chosen], 'or')}"
        others = self.places(key, values) if values.dtype.is_temporal() else names
        if (
            len(chosen) > 2
            and chosen[-1] - chosen[0] < len(chosen)
            and not self._subject.is_time_text
        ):
            return f"from {first} to {others[chosen[-1]]}"
        return "in " + listing([first, *(others[i] for i in chosen[1:])])

    def slice(self, segment: str) -> str:
        """ "os is ios and age > 30" for "os=ios & age > 30"."""
        for key in [*self._subject.keys, *self._subject.ranges]:
            segment = re.sub(f"(^| & ){re.escape(key)}=", lambda x: f"{x[0][:-1]} is ", segment)
        return shortened(segment.replace(" & ", " and "), 120)


def shortened(text: str, most: int = 60) -> str:
    """A long text keeps both ends, since either may be what tells it from others."""
    half = most // 2
    return printable(text if len(text) <= most else f"{text[:half]}…{text[1 - half :]}")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def for_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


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


def listing(items: Sequence[str], word: str = "and") -> str:
    if len(items) > _MOST_LISTED + 1:
        items = [*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED:,} others"]
    return f" {word} ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
