"""The sections of a report, each of which draws some of its tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_metrics._charts.labels import texts
from polars_metrics._report.drawing import Cell, Figure, Lines, bars, strip
from polars_metrics._report.findings import UNTESTED, as_periods, time_table
from polars_metrics._report.review import Name, Review
from polars_metrics._report.shown import AXES, MOST_FEATURES
from polars_metrics._report.subject import FEWEST_ROWS
from polars_metrics._report.wording import Words, counted, number, shortened

_CURVES = {
    "roc_curve": "ROC curve: the positives found (up) against the negatives flagged (across). The "
    "nearer the top left, the better.",
    "pr_curve": "Precision (up) against recall (across). The higher, the better.",
    "gain_curve": "Gains: the positives found (up) among the rows with the top scores (across).",
    "calibration_curve": "What happened (up) against the predicted probability (across). "
    "The nearer "
    "the diagonal, the better.",
    "binned_means": "The mean truth (up) against the mean prediction (across), of rows with like "
    "predictions. On the diagonal, they are right on average.",
}


@dataclass(frozen=True)
class Block:
    """The figures of one table, which a finding can link to."""

    table: Name
    heading: str
    text: str
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    introduction: str
    blocks: Sequence[Block]


class Sections:
    def __init__(self, review: Review, shown: Mapping[Name, pl.DataFrame]) -> None:
        self._review, self._subject, self._shown = review, review.subject, shown
        self._words = Words(review.subject)

    def all(self) -> list[Section]:
        subject, words = self._subject, self._words
        level = (
            "Other rows would have given other values. The interval is the range in which the "
            f"true value lies, with {100 * subject.level:g}% confidence."
        )
        of_bars = "A dot is a value, and its line is the interval."
        rule = (
            "A segment is named only if its "
            f"{words.metric(subject.rates[0]) if subject.rates else ''} is "
            "worse than that of the rest by more than chance explains. The worst value comes "
            "first, and each cause is listed once. A small segment can have a worse value and not "
            "be named, since chance could explain it."
        )
        sections = [
            Section("overall", "Overall", level, [*self._overall()]),
            Section(
                "baseline",
                f"Against {words.baseline}",
                "Both are scored on the same rows.",
                [*self._baseline()],
            ),
            Section(
                "segments",
                "Segments",
                f"{of_bars} The upright line is the overall value.",
                [*self._segments()],
            ),
            Section("time", "Over time", "", [*self._over_time()]),
            Section("worst", "Where it fails", rule, [*self._worst()]),
            Section("curves", "Curves and mistakes", "", [*self._curves()]),
            Section("drift", "Drift", _DRIFT, [*self._drift()]),
            Section("untested", "What could not be tested", "", [*self._untested()]),
        ]
        return [section for section in sections if section.blocks]

    def _tables(
        self, kind: str, keys: Sequence[str | None] = (None,)
    ) -> Iterator[tuple[Name, pl.DataFrame]]:
        return (((kind, key), self._shown[kind, key]) for key in keys if (kind, key) in self._shown)

    def overall(self) -> Figure:
        rows = self._shown["scores", None].to_dicts()
        rows.sort(key=lambda row: list(self._subject.metrics).index(row["metric"]))
        cells = [
            [
                self._words.metric(x["metric"]),
                shortened(x["model"]),
                number(x["value"]),
                _interval(x),
                f"{x['n']:,}",
            ]
            for x in rows
        ]
        return _table(
            "", ["Metric", "Model", "Value", "Interval", "Count"], cells, texts=2, is_wide=True
        )

    def _overall(self) -> Iterator[Block]:
        yield Block(("scores", None), "", "", [self.overall()])
        for name, table in self._tables("chance"):
            text = (
                "The guess uses no inputs: "
                f"{' or '.join(table['guess'].unique(maintain_order=True))}."
            )
            yield Block(
                name, "Against a naive guess", text, [self._verdicts(table, "baseline", "Guess")]
            )

    def _baseline(self) -> Iterator[Block]:
        for name, table in self._tables("baseline"):
            yield Block(name, "", "", [self._verdicts(table, "baseline", "Baseline")])
        for name, table in self._tables("baseline", list(self._subject.splits)):
            yield self._differences(name, table, "baseline", f"By {shortened(str(name[1]))}")

    def _segments(self) -> Iterator[Block]:
        overall = {
            x[:2]: x[2] for x in self._shown["scores", None]["model", "metric", "value"].rows()
        }
        for name, table in self._tables("scores", list(self._subject.keys)):
            figures = []
            for (model, metric), rows in self._panels(table):
                dots = bars(
                    rows["value", "lower", "upper"].rows(), [""] * len(rows), overall[model, metric]
                )
                cells = zip(self._names(name, rows), rows["n"], rows["value"], dots, strict=True)
                lines = [[x, f"{n:,}", number(value), dot] for x, n, value, dot in cells]
                figures.append(
                    _table(
                        self._words.metric(metric, model), ["Segment", "Count", "Value", ""], lines
                    )
                )
            yield Block(name, f"By {shortened(str(name[1]))}", self._left_out(name), figures)

    def _over_time(self) -> Iterator[Block]:
        time, words = self._subject.time, self._words
        judged = time_table(time, self._shown)
        for name in (
            [judged] if judged else [x for x, _ in self._tables("scores", [time] if time else [])]
        ):
            yield self._periods(name)
        for name, table in self._tables("changes"):
            figure = self._verdicts(table, "reference", "Reference")
            yield Block(name, words.since, f"The reference is {words.reference}.", [figure])
        for name, table in self._tables("changes", list(self._subject.keys)):
            if "worse" in table["verdict"]:
                metrics = table.filter(verdict="worse")["metric"].implode()
                heading = f"{words.since}, by {shortened(str(name[1]))}"
                yield self._differences(
                    name, table.filter(pl.col("metric").is_in(metrics)), "reference", heading
                )
        for name, table in self._tables("explain_change", list(self._subject.keys)):
            key, total = shortened(str(name[1])), table["is_total"]
            places = [
                "All" if is_total else x
                for x, is_total in zip(self._names(name, table), total, strict=True)
            ]
            cells = [
                [
                    place,
                    number(x["value_before"], x["value"]),
                    number(x["value"], x["value_before"]),
                    number(x["mix"]),
                    number(x["within"]),
                ]
                for place, x in zip(places, table.to_dicts(), strict=True)
            ]
            text = (
                "Mix is what a segment adds by its changed share, and within by its changed value."
            )
            figure = _table(
                words.metric(table["metric"][0], table["model"][0]),
                ["Segment", "Before", "Now", "Mix", "Within"],
                cells,
            )
            yield Block(name, f"Why it changed, by {key}", text, [figure])

    def _periods(self, name: Name) -> Block:
        time, words, figures = str(self._subject.time), self._words, []
        is_judged = name[0] != "scores"
        judged = as_periods(name, self._shown[name]) if is_judged else None
        scores = (
            judged if name[0] == "monitor" and judged is not None else self._shown["scores", time]
        )
        scores = scores.drop_nulls("key")
        periods = scores["key"].unique(maintain_order=True)
        places = pl.DataFrame({"key": periods, "x": range(len(periods))})
        labels = [shortened(x, 14) for x in words.names(time, periods, is_short=True)]
        ticks = [(i, labels[i]) for i in sorted({0, len(labels) // 2, len(labels) - 1}) if labels]
        for (metric,), rows in (
            scores.join(places, on="key").sort("x").group_by("metric", maintain_order=True)
        ):
            lines = {
                shortened(m): x["x", "value"].rows()
                for (m,), x in rows.group_by("model", maintain_order=True)
            }
            first = rows.filter(model=rows["model"][0])
            tests = (
                None
                if judged is None
                else judged.filter(metric=metric)
                .cast({"key": periods.dtype})
                .join(places, on="key")
                .sort("x")
            )
            chart = Lines(
                lines,
                ticks=ticks,
                band=first["x", "lower", "upper"].rows(),
                dashed=[]
                if tests is None
                else tests.filter(model=rows["model"][0])["x", "reference"].rows(),
                alerts=[] if tests is None else tests.filter(verdict="worse")["x", "value"].rows(),
            )
            figures.append(chart.figure(words.metric(metric)))
        if judged is not None and len(worse := judged.filter("is_tested", verdict="worse")):
            names = dict(zip(periods, words.names(time, periods), strict=True))
            tested = judged.filter("is_tested").join(
                worse, on=["model", "metric"], how="semi", maintain_order="left"
            )
            is_latest = pl.struct("model", "metric").is_last_distinct()
            cells = [
                [
                    names.get(x["key"], ""),
                    words.metric(x["metric"], x["model"]),
                    number(x["value"], x["reference"]),
                    number(x["reference"], x["value"]),
                ]
                for x in tested.filter((pl.col("verdict") == "worse") | is_latest).to_dicts()
            ]
            figures.append(
                _table(
                    "The periods that are worse, and the latest",
                    ["Period", "Metric", "Value", "Usual"],
                    cells,
                    texts=2,
                )
            )
        return Block(
            name, "", _OF_PERIODS[name[0]] + " " + self._left_out(("scores", time)), figures
        )

    def _worst(self) -> Iterator[Block]:
        for kind, heading in (
            ("worst_segments", "Segments"),
            ("worst_ranges", "Ranges of the features"),
        ):
            for name, table in self._tables(kind):
                figures = [
                    _table(
                        self._words.metric(metric, model),
                        ["Where", "Count", "Value", "The rest"],
                        [
                            [
                                self._words.slice(x["segment"]),
                                f"{x['n']:,}",
                                number(x["value"], x["rest"]),
                                number(x["rest"], x["value"]),
                            ]
                            for x in rows.to_dicts()
                        ],
                    )
                    for (model, metric), rows in self._panels(table)
                ]
                yield Block(
                    name,
                    heading,
                    "" if figures else "None that was tested is clearly worse.",
                    figures,
                )

    def _curves(self) -> Iterator[Block]:
        for name, table in self._tables("calibration"):
            cells = [
                [shortened(x["model"]), number(x["value"]), _interval(x)] for x in table.to_dicts()
            ]
            text = (
                "This is how far the predicted probabilities are from what happened, on average. "
                "Noise alone adds a little."
            )
            yield Block(
                name, "Calibration", text, [_table("", ["Model", "Gap", "Interval"], cells)]
            )
        figures = []
        for kind, caption in _CURVES.items():
            for _, table in self._tables(kind):
                axes = AXES.get(kind, ("predicted", "actual"))
                lines = {
                    shortened(m): x.select(axes).drop_nulls().rows()
                    for (m,), x in table.group_by("model", maintain_order=True)
                }
                limits = (0.0, 1.0) if kind in ("roc_curve", "pr_curve", "gain_curve") else None
                xs = limits or table[axes[0]].drop_nulls().sort().to_list() or [0.0]
                diagonal = [] if kind == "pr_curve" else [(x, x) for x in (xs[0], xs[-1])]
                figures.append(Lines(lines, 300, limits=limits, dashed=diagonal).figure(caption))
        for _, table in self._tables("confusion_matrix"):
            figures += [
                _confusion(model, pl.DataFrame(cells)) for model, cells in table.drop_nulls().rows()
            ]
        if figures:
            yield Block(("curves", None), "", "", figures)

    def _drift(self) -> Iterator[Block]:
        for name, table in self._tables("drift", list(dict.fromkeys([None, self._subject.time]))):
            cells: list[list[str | Cell]] = []
            for (feature,), rows in table.group_by("column", maintain_order=True):
                top = rows.sort("drifted", "value", descending=True, nulls_last=True).row(
                    0, named=True
                )
                score = Cell(number(top["value"]), "number worse" if top["drifted"] else "number")
                cells.append([shortened(feature), score])
                if name[1] is not None:
                    cells[-1] += [
                        self._words.place(name[1], table["key"], top["key"]),
                        strip(rows["drifted"]),
                    ]
            heads = ["Feature", "Score"] + ["Highest in", "Each period"] * (name[1] is not None)
            count = self._review.tables[name]["column"].n_unique()
            text = f"These are the {MOST_FEATURES} of {count:,} that moved most." * (
                count > MOST_FEATURES
            )
            yield Block(name, "", text, [_table("", heads, cells, is_wide=True)])

    def _untested(self) -> Iterator[Block]:
        for name, table in self._tables(UNTESTED[0]):
            yield Block(
                name,
                "",
                "",
                [_table("", ["What", "Why"], table["what", "why"].rows(), texts=2, is_wide=True)],
            )

    def _verdicts(self, table: pl.DataFrame, other: str, head: str) -> Figure:
        cells = [
            [
                self._words.metric(x["metric"], x["model"]),
                number(x["value"], x[other]),
                number(x[other], x["value"]),
                _interval(x),
                _verdict(x),
            ]
            for x in table.to_dicts()
        ]
        return _table(
            "",
            ["Metric", "Model", head, "Interval of the difference", "Verdict"],
            cells,
            is_wide=True,
        )

    def _differences(self, name: Name, table: pl.DataFrame, other: str, heading: str) -> Block:
        figures = []
        for (model, metric), rows in self._panels(table):
            dots = bars(rows["difference", "lower", "upper"].rows(), rows["verdict"], 0.0)
            cells = [
                [
                    place,
                    number(x["value"], x[other]),
                    number(x[other], x["value"]),
                    dot,
                    _verdict(x),
                ]
                for place, x, dot in zip(
                    self._names(name, rows), rows.to_dicts(), dots, strict=True
                )
            ]
            heads = [
                "Period" if name[1] == self._subject.time else "Segment",
                "Model",
                other.capitalize(),
                "Gap",
                "",
            ]
            figures.append(_table(self._words.metric(metric, model), heads, cells))
        return Block(name, heading, self._left_out(name), figures)

    def _panels(self, table: pl.DataFrame) -> Iterator[tuple[tuple[Any, ...], pl.DataFrame]]:
        own = table.filter(pl.col("model").is_in(list(self._subject.models)))
        return iter(own.group_by("model", "metric", maintain_order=True))

    def _names(self, name: Name, rows: pl.DataFrame) -> list[str]:
        return self._words.names(str(name[1]), rows["key"])

    def _left_out(self, name: Name) -> str:
        key, sentences = str(name[1]), []
        count, total = (x[name]["key"].n_unique() for x in (self._shown, self._review.tables))
        if count < total:
            which = (
                "the latest"
                if key == self._subject.time
                else "those that did worse, and the largest"
            )
            sentences.append(f"Of {total:,}, these {count} are {which}.")
        if small := self._review.too_small.get(key):
            sentences.append(
                f"Not shown: {counted(small, 'segment')} of fewer than {FEWEST_ROWS} rows."
            )
        return " ".join(sentences)


_DRIFT = (
    "The drift score, or population stability index, says how far a feature has moved from the "
    "reference. It counts as drift from 0.1 up, if chance cannot explain it, and is then red."
)
_OF_PERIODS = {
    "monitor": "The dashed line is the usual value, and the grey band is how far a period may be "
    "from it, given how the reference periods varied. A red dot is worse than that, at once or "
    "over several periods.",
    "changes": "The dashed line is the reference, and the grey band is each period's interval. A "
    "red dot is clearly worse than the reference.",
    "groups": "The dashed line is the mean of the other periods, and the grey band is each "
    "period's interval. A red dot is clearly worse than those others.",
    "scores": "The grey band is each period's interval.",
}


def _table(
    caption: str,
    heads: Sequence[str],
    rows: Sequence[Sequence[object]],
    *,
    texts: int = 1,
    is_wide: bool = False,
) -> Figure:
    """Its first `texts` columns hold words, and the others numbers."""

    def cells(row: Sequence[object]) -> list[Cell]:
        return [
            x if isinstance(x, Cell) else Cell(str(x), "" if i < texts else "number")
            for i, x in enumerate(row)
        ]

    return Figure(caption, cells(heads), [cells(row) for row in rows], is_wide=is_wide)


def _confusion(model: str, cells: pl.DataFrame) -> Figure:
    classes = pl.concat([cells["actual"], cells["predicted"]]).unique().sort()
    counts = {(a, b): count for a, b, count in cells["actual", "predicted", "count"].rows()}
    rows = []
    for place, (actual, name) in enumerate(zip(classes, texts(classes), strict=True), 1):
        own = [counts.get((actual, predicted), 0) for predicted in classes]
        shares = [count / (sum(own) or 1) for count in own]
        rows.append(
            [
                Cell(f"{place}. {shortened(name, 30)}"),
                *(Cell(f"{100 * x:.0f}", "shaded", x) for x in shares),
            ]
        )
    caption = (
        f"How “{shortened(model)}” labels each true class (a row), in percent. The columns are the "
        "same classes by number, so the diagonal is right."
    )
    return Figure(
        caption, [Cell(""), *(Cell(str(i + 1), "shaded") for i in range(len(classes)))], rows
    )


def _verdict(row: Mapping[str, Any]) -> Cell:
    is_tested = row["p_value"] is not None and row["p_value"] == row["p_value"]
    word = row["verdict"] if is_tested else "untested"
    return Cell(word, f"verdict {word}")


def _interval(row: Mapping[str, Any]) -> str:
    lower, upper = row["lower"], row["upper"]
    return (
        ""
        if lower is None or upper is None
        else f"{number(lower, upper)} to {number(upper, lower)}"
    )
