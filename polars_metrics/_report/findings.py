"""What the tables say, in sentences: what got worse, where, and what drifted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_metrics._report.review import Review
from polars_metrics._report.subject import Subject
from polars_metrics._report.wording import (
    against,
    baseline_name,
    counted,
    listing,
    metric_name,
    model_name,
    number,
    segment_names,
    shortened,
)

Tone = Literal["worse", "better", "plain"]
_MOST = 15


@dataclass(frozen=True)
class Finding:
    tone: Tone
    text: str
    # The id of the section that shows it.
    section: str


def findings_of(review: Review) -> list[Finding]:
    """The bad news comes first."""
    subject, found, all_clear = review.subject, list(_overall(review)), dict[str, list[str]]()
    time = subject.time[0] if subject.time else None
    worst = list(_worst(review))
    for kind in ("changes", "baseline", "groups"):
        for key in dict.fromkeys([None, time, *subject.keys]):
            if (table := review.tables.get((kind, key))) is None:
                continue
            question = _Question(subject, kind, key)
            found += question.of_whole(table) if key is None else question.of_segments(table)
            is_tested = table["p_value"].is_finite().any()
            # The search for the worst segments has a test of its own, which may find more.
            is_tested &= kind != "groups" or key == time or not worst
            if key is not None and is_tested and "worse" not in table["verdict"]:
                segment = "period" if key == time else shortened(key)
                all_clear.setdefault(question.than, []).append(f"no {segment}")
    found += [*worst, *_drift(review, time)]
    found.sort(key=lambda finding: ("worse", "better", "plain").index(finding.tone))
    for than, segments in all_clear.items():
        text = f"In {listing(segments)} are the results clearly worse than {than}."
        found.append(Finding("plain", text, "terms"))
    if len(found) <= _MOST:
        return found
    kept = [*found[:_MOST], *(x for x in found[_MOST:] if x.section == "drift")]
    return [*kept, Finding("plain", "The sections below hold more findings.", "overall")]


def _overall(review: Review) -> Iterator[Finding]:
    subject, table = review.subject, review.tables["scores", None]
    noun = "row" if subject.options["per"] is None else "unit"
    for name in subject.models:
        rows, model = table.filter(model=name), model_name(subject, name)
        is_defined = rows["value"].is_finite().fill_null(False)
        if broken := [metric_name(subject, x) for x in rows.filter(~is_defined)["metric"]]:
            cause = "Look for NaN or infinite inputs, or for a class that never occurs."
            yield Finding(
                "worse", f"There is no usable {listing(broken)} for {model}. {cause}", "overall"
            )
        for row in rows.filter(is_defined).head(1).iter_rows(named=True):
            score = f"{metric_name(subject, row['metric'])} of {model} is {number(row['value'])}"
            text = f"Overall, the {score}, on {counted(row['n'], noun)}."
            if row["n_missing"]:
                text += f" Left out for want of a value: {counted(row['n_missing'], noun)}."
            yield Finding("plain", text, "overall")


class _Question:
    """One table of verdicts, in words."""

    def __init__(self, subject: Subject, kind: str, key: str | None) -> None:
        self._subject, self._key = subject, key
        self._is_time = subject.time is not None and key == subject.time[0]
        self._section = "time" if self._is_time or key is None else "segments"
        self._other, self.than = "reference", "in the reference data"
        if kind == "baseline":
            self._section, self._other, self.than = kind, kind, baseline_name(subject)
        elif kind == "groups":
            self.than = "at other times" if self._is_time else "elsewhere"

    def of_whole(self, table: pl.DataFrame) -> Iterator[Finding]:
        verdicts: tuple[Tone, Tone] = "worse", "better"
        for rows in table.partition_by("model"):
            model = model_name(self._subject, rows["model"][0]).replace("the", "The", 1)
            for verdict in verdicts:
                if scores := [self._score(x) for x in rows.filter(verdict=verdict).to_dicts()]:
                    text = f"{model} does {verdict} than {self.than}, on {listing(scores)}."
                    yield Finding(verdict, text, self._section)
            if (rows["verdict"] == "unclear").all():
                text = f"{model} does neither clearly better nor worse than {self.than}."
                yield Finding("plain", text, self._section)

    def of_segments(self, table: pl.DataFrame) -> Iterator[Finding]:
        assert self._key is not None
        key = table[self._key]
        shown = table.select("model", "metric", "value", self._other, "p_value", "verdict")
        shown = shown.with_columns(segment=pl.Series(_places(key, is_time=self._is_time)))
        for rows in shown.filter(verdict="worse").partition_by("model"):
            # The example is on the earliest metric, which matters most to whoever chose them.
            metric = next(name for name in self._subject.metrics if name in rows["metric"])
            example = rows.filter(metric=metric).sort("p_value").row(0, named=True)
            in_order = rows if self._is_time else rows.sort("p_value")
            segments = in_order["segment"].unique(maintain_order=True).to_list()
            word = "In" if key.dtype in (pl.Date, pl.Datetime) else "For"
            model = model_name(self._subject, rows["model"][0])
            text = f"{word} {listing(segments)}, {model} does worse than {self.than}"
            text += f". One case is {example['segment']}" * (len(segments) > 1)
            yield Finding("worse", f"{text}, on {self._score(example)}.", self._section)

    def _score(self, row: dict[str, Any]) -> str:
        metric = metric_name(self._subject, row["metric"])
        return f"{metric} ({against(row['value'], row[self._other])})"


def _places(key: pl.Series, *, is_time: bool) -> list[str]:
    """Each segment as it stands in a sentence: "carrier UA", or "Apr 2013"."""
    names = segment_names(key, is_time=is_time)
    if is_time and key.dtype in (pl.Date, pl.Datetime):
        return [name.replace("week", "the week") for name in names]
    return [f"{shortened(key.name)} {name}" for name in names]


def _worst(review: Review) -> Iterator[Finding]:
    for row in review.tables.get(("worst_segments", None), pl.DataFrame()).head(1).to_dicts():
        model, metric = (
            model_name(review.subject, row["model"]),
            metric_name(review.subject, row["metric"]),
        )
        score = f"{metric} is {against(row['value'], row['rest'])} for the rest"
        text = f"The weakest segment of {model} is {shortened(row['segment'])}, where {score}."
        yield Finding("worse", text, "worst")


def _drift(review: Review, time: str | None) -> Iterator[Finding]:
    if (table := review.tables.get(("drift", time))) is None:
        return
    tested = counted(table["column"].n_unique(), "feature")
    names = (
        [""] * len(table)
        if time is None
        else [f" in {x}" for x in _places(table[time], is_time=True)]
    )
    moved = table.select("column", "value", "drifted", when=pl.Series(names)).filter("drifted")
    if moved.is_empty():
        yield Finding("plain", f"No clear drift was found in {tested}.", "drift")
        return
    moved = moved.sort("value", descending=True)
    columns = [shortened(x) for x in moved["column"].unique(maintain_order=True)]
    largest = f"{columns[0]}{moved['when'][0]}, with a PSI of {number(moved['value'][0])}"
    share = f"{len(columns)} of {tested}"
    text = f"The data has drifted from the reference in {share}: {listing(columns)}."
    yield Finding("worse", f"{text} The largest move is that of {largest}.", "drift")
