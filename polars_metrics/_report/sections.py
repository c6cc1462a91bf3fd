"""The sections of a report. Each shows as much of its tables as a reader can take in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_metrics._charts import curves, tables as charts
from polars_metrics._charts.over_time import over_time
from polars_metrics._core.columns import column
from polars_metrics._report.figures import Figure, Figures, package
from polars_metrics._report.review import FEWEST_ROWS, Name, Review
from polars_metrics._report.subject import MOST_PERIODS
from polars_metrics._report.wording import (
    baseline_name,
    counted,
    meaning,
    metric_name,
    model_name,
    number,
    segment_names,
    shortened,
)

# A paragraph, a heading, or some figures that share a row where there is room.
Block = str | dict[str, str] | list[Figure]

_MOST_SEGMENTS, _MOST_FEATURES, _MOST_VERDICTS = 20, 30, 10
_NUMBERS = ("Value", "Interval", "Count", "Baseline", "Reference", "Others", "Difference", "Rest")
_CURVES = {
    "roc_curve": (
        curves.roc_curve,
        ("fpr", "tpr"),
        "ROC curve. The nearer the top left, the better.",
    ),
    "pr_curve": (
        curves.pr_curve,
        ("recall", "precision"),
        "Precision and recall. Chance scores the base rate.",
    ),
    "gain_curve": (
        curves.gain_curve,
        ("share", "gain"),
        "Gains: the positives that the top scores would find.",
    ),
    "calibration_curve": (
        curves.calibration_curve,
        ("predicted", "observed"),
        "Calibration. The nearer the diagonal, the better.",
    ),
}


@dataclass
class Section:
    id: str
    title: str
    introduction: str
    blocks: list[Block] = field(default_factory=list)


class Sections:
    def __init__(self, review: Review) -> None:
        self._review, self._subject, self._figures = review, review.subject, Figures()
        self._time = review.subject.time[0] if review.subject.time else None
        # The frames that are shown, by the names that `Report.tables` gives them.
        self.tables: dict[str, pl.DataFrame] = {}

    def all(self) -> list[Section]:
        # Made from the smallest to the largest, so that many segments cannot crowd the rest out.
        # Altair would check each chart at every step, which takes longer than drawing it.
        with package("altair").utils.schemapi.debug_mode(False):
            overall, worst, drawn, drift = (
                self._overall(),
                self._worst(),
                self._curves(),
                self._drift(),
            )
            time, baseline, segments = self._over_time(), self._baseline(), self._segments()
        return [x for x in (overall, baseline, segments, time, worst, drawn, drift) if x.blocks]

    def _overall(self) -> Section:
        table, subject = self._shown(("scores", None)), self._subject
        rows = sorted(table.to_dicts(), key=lambda row: list(subject.metrics).index(row["metric"]))
        cells = [
            {
                "Metric": metric_name(subject, row["metric"]),
                "Model": shortened(row["model"]),
                "Value": number(row["value"]),
                "Interval": _interval(row),
                "Count": f"{row['n']:,}",
            }
            for row in rows
        ]
        text = f"Each interval holds the true value with {100 * subject.level:g}% confidence."
        return Section("overall", "Overall", text, [[self._table("", cells)]])

    def _baseline(self) -> Section:
        if self._subject.baseline is None:
            return Section("baseline", "", "")
        name = shortened(self._subject.baseline[0])
        text = "Both are scored on the same rows. A grey difference may be chance."
        section = Section("baseline", f"Against {baseline_name(self._subject)}", text)
        for key, table in self._of_kind("baseline", [None, *self._subject.keys]):
            if key is None:
                section.blocks.append([self._verdicts("", table, None, "baseline")])
                continue
            section.blocks += [
                {"heading": f"By {shortened(key)}"},
                *self._left_out(("baseline", key), table),
            ]
            section.blocks.append(
                [
                    self._figures.chart("", charts.differences(rows, baseline=name))
                    for rows in self._by_metric(table, key)
                ]
            )
        return section

    def _segments(self) -> Section:
        section = Section(
            "segments",
            "Segments",
            "A dot is a segment's value, and a line its interval. At an arrow, it goes on.",
        )
        for key, table in self._of_kind("scores", list(self._subject.keys)):
            assert key is not None
            section.blocks += [
                {"heading": f"By {shortened(key)}"},
                *self._left_out(("scores", key), table),
            ]
            drawn = (charts.by_segment(rows) for rows in self._by_metric(table, key))
            section.blocks.append([self._chart(chart) for chart in drawn])
            section.blocks += self._worse("groups", key, "Worse than the other segments")
            section.blocks += self._worse("changes", key, "Worse than in the reference data")
        return section

    def _over_time(self) -> Section:
        time, kind = self._time, "changes" if self._subject.can_score_reference else "groups"
        than = "in the reference data" if kind == "changes" else "at other times"
        text = f"A red mark is a period that is clearly worse than {than}, the dashed line."
        text += " That line is the mean over those periods, and a band is an interval."
        section = Section("time", "Over time", text if time else "")
        for _, table in self._of_kind("changes", [None]):
            caption = "All the rows under review, against the reference data"
            section.blocks.append([self._verdicts(caption, table, None, "reference")])
        for _, table in self._of_kind("scores", [time] if time else []):
            assert time is not None
            alerts, figures = self._review.tables.get((kind, time)), []
            for rows in self._by_metric(table, None):
                chart = over_time(rows, alerts=None if alerts is None else self._named(alerts))
                chart["spec"].width = 340
                figures.append(self._chart(chart))
            section.blocks += self._left_out(("scores", time), table)
            section.blocks += [figures, *self._worse(kind, time, f"Worse than {than}")]
        return section

    def _worst(self) -> Section:
        section = Section("worst", "Worst segments", "")
        for _, table in self._of_kind("worst_segments", [None]):
            cells = [
                {
                    "Segment": shortened(row["segment"]),
                    "Value": number(row["value"], row["rest"]),
                    "Rest": number(row["rest"], row["value"]),
                    "Count": f"{row['n']:,}",
                }
                for row in table.to_dicts()
            ]
            if not cells:
                section.blocks.append("No segment is clearly worse than the rest.")
                continue
            metric = metric_name(self._subject, table["metric"][0])
            model = model_name(self._subject, table["model"][0])
            text = f"Here the {metric} of {model} is clearly worse than in the rest of the data."
            pairs = " Pairs of segments were searched too, and each cause is listed once."
            section.blocks.append(text + pairs * (len(self._subject.keys) > 1))
            section.blocks.append([self._table("", cells)])
        return section

    def _curves(self) -> Section:
        figures = []
        for name, (draw, axes, caption) in _CURVES.items():
            table = self._review.tables.get((name, None))
            if table is not None and table[name].is_not_null().any():
                self.tables[name] = curves.thinned(table, name, *axes).select("model", *axes)
                figures.append(self._figures.chart(caption, draw(self._named(table))))
        for _, table in self._of_kind("binned_means", [None]):
            caption = (
                "Rows with like predictions, pooled. On the diagonal, they are right on average."
            )
            figures.append(self._figures.chart(caption, curves.binned_means(self._named(table))))
        title = "Curves" if figures else "Mistakes"
        for _, table in self._of_kind("confusion_matrix", [None]):
            for model in self._named(table).drop_nulls().partition_by("model"):
                caption = f"How “{model['model'][0]}” labels each class. The diagonal is right."
                figures.append(
                    self._figures.chart(caption, curves.confusion_matrix(model.drop("model")))
                )
        return Section("curves", title, "", [figures] if figures else [])

    def _drift(self) -> Section:
        text = (
            "The population stability index (PSI) says how far a feature has moved from the "
            "reference data. It counts as drift from 0.1 up, if chance cannot explain it."
        )
        section, name = Section("drift", "Drift", text), ("drift", self._time)
        if name not in self._review.tables:
            return section
        table = self._shown(name)
        ranked = table.sort("drifted", "value", descending=True, nulls_last=True)["column"]
        if (count := ranked.n_unique()) > _MOST_FEATURES:
            kept = ranked.unique(maintain_order=True).head(_MOST_FEATURES).implode()
            table = self.tables[_title(name)] = table.filter(pl.col("column").is_in(kept))
            section.blocks.append(f"These are the {_MOST_FEATURES} of {count:,} that moved most.")
        names = [shortened(x) for x in table["column"]]
        drawn = self._as_text(table, self._time).with_columns(
            column=pl.Series(names), metric=pl.lit("PSI")
        )
        section.blocks.append([self._figures.chart("", charts.drift(drawn), is_wide=True)])
        return section

    def _of_kind(
        self, kind: str, keys: Sequence[str | None]
    ) -> Iterator[tuple[str | None, pl.DataFrame]]:
        return (
            (key, self._shown((kind, key))) for key in keys if (kind, key) in self._review.tables
        )

    def _shown(self, name: Name) -> pl.DataFrame:
        """The latest periods, or else the segments that did worse and then the largest."""
        table, key = self._review.tables[name], name[1]
        if key is not None:
            segments, most = table[key].reverse(), MOST_PERIODS
            if key != self._time:
                tests = [
                    x for (_, k), x in self._review.tables.items() if k == key and "verdict" in x
                ]
                worse = [x.filter(verdict="worse").sort("p_value")[key] for x in tests]
                largest = table.sort("n", descending=True, maintain_order=True)[key]
                segments, most = pl.concat([*worse, largest]), _MOST_SEGMENTS
            kept = segments.unique(maintain_order=True).head(most).implode()
            table = table.filter(column(key).is_in(kept, nulls_equal=True))
        self.tables[_title(name)] = table
        return table

    def _left_out(self, name: Name, shown: pl.DataFrame) -> list[str]:
        key, sentences = str(name[1]), []
        count, total = shown[key].n_unique(), self._review.tables[name][key].n_unique()
        if count < total:
            which = "the latest" if key == self._time else "those that did worse, and the largest"
            sentences.append(f"Of {total:,}, these {count} are {which}.")
        if small := self._review.too_small.get(key):
            sentences.append(
                f"Not shown: {counted(small, 'segment')} of fewer than {FEWEST_ROWS} rows."
            )
        return sentences

    def _worse(self, kind: str, key: str, caption: str) -> list[Block]:
        for _, table in self._of_kind(kind, [key]):
            worse = table.filter(verdict="worse")
            if len(worse) > _MOST_VERDICTS:
                caption += f": the clearest {_MOST_VERDICTS} cases"
                worse = worse.filter(pl.col("p_value").rank("ordinal") <= _MOST_VERDICTS)
            if not worse.is_empty():
                return [
                    [
                        self._verdicts(
                            caption, worse, key, "others" if kind == "groups" else "reference"
                        )
                    ]
                ]
        return []

    def _verdicts(self, caption: str, table: pl.DataFrame, key: str | None, other: str) -> Figure:
        theirs, cells = "baseline" if other == "baseline" else "reference", []
        for row in self._as_text(table, key).to_dicts():
            cells.append(
                {
                    **(
                        {}
                        if key is None
                        else {"Period" if key == self._time else "Segment": row[key]}
                    ),
                    **({"Model": shortened(row["model"])} if len(self._subject.models) > 1 else {}),
                    "Metric": metric_name(self._subject, row["metric"]),
                    **({"Verdict": row["verdict"]} if key is None else {}),
                    "Value": number(row["value"], row[theirs]),
                    other.capitalize(): number(row[theirs], row["value"]),
                    "Difference": number(row["difference"]),
                    "Interval": _interval(row),
                }
            )
        return self._table(caption, cells)

    def _chart(self, chart: object) -> Figure:
        """Of the models, which need a legend only if there are several."""
        return self._figures.chart("", chart, has_legend=len(self._subject.all_models) > 1)

    def _table(self, caption: str, cells: list[dict[str, str]]) -> Figure:
        return self._figures.table(caption, pl.DataFrame(cells), numbers=_NUMBERS)

    def _by_metric(self, table: pl.DataFrame, key: str | None) -> list[pl.DataFrame]:
        """A chart for each, since one chart of all would be too wide for a phone."""
        return self._named(self._as_text(table, key)).partition_by("metric")

    def _named(self, table: pl.DataFrame) -> pl.DataFrame:
        names = {
            "model": {name: shortened(name) for name in self._subject.all_models},
            "metric": {name: metric_name(self._subject, name) for name in self._subject.metrics},
        }
        return table.with_columns(pl.col(x).replace(names[x]) for x in names if x in table)

    def _as_text(self, table: pl.DataFrame, key: str | None) -> pl.DataFrame:
        if key is None:
            return table
        names = pl.Series(key, segment_names(table[key], is_time=key == self._time), pl.String)
        return table.with_columns(pl.when(table[key].is_not_null()).then(names).alias(key))

    def glossary(self) -> list[tuple[str, str, str]]:
        subject = self._subject
        return [
            (metric_name(subject, x), shortened(x), meaning(subject, x)) for x in subject.metrics
        ]


def _title(name: Name) -> str:
    kind, key = name
    return "overall" if name == ("scores", None) else kind if key is None else f"{kind} by {key}"


def _interval(row: dict[str, float | None]) -> str:
    lower, upper = row["lower"], row["upper"]
    if lower is None or upper is None:
        return ""
    return f"{number(lower, upper)} to {number(upper, lower)}"
