"""The sections of a report, each of which draws some of its tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_metrics._charts.labels import texts
from polars_metrics._engine.directions import best_value
from polars_metrics._report import drawing, timeline
from polars_metrics._report.drawing import Cell, Figure, Lines, bars, scale, strip
from polars_metrics._report.review import TOP, Review
from polars_metrics._report.shifts import LEAD, SHIFTS, as_periods, time_table
from polars_metrics._report.shown import AXES, MOST_FEATURES, MOST_SEGMENTS
from polars_metrics._report.subject import FEWEST_ROWS, Name
from polars_metrics._report.untested import UNTESTED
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
    # A further table that they show.
    also: Name | None = None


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
            "worse than chance explains. The cause is the model where other rows with such "
            "predictions do better. Otherwise the cases are only hard, and even a true model would "
            f"score worse there. {of_bars}"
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
            Section("expected", "Actual against expected", _EXPECTED, [*self._expected()]),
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
        return drawing.table(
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

        for name, table in self._tables("decompose"):
            parts = ["value", "uncertainty", "discrimination", "miscalibration"]
            cells = [
                [shortened(x["model"]), *(number(x[k]) for k in parts)] for x in table.to_dicts()
            ]
            heads = ["Model", "Score", "Uncertainty", "Told apart", "To win back"]
            heading = f"What makes up the {self._words.metric(table['metric'][0])}"
            yield Block(name, heading, _SPLIT, [drawing.table("", heads, cells, is_wide=True)])

    def _baseline(self) -> Iterator[Block]:
        for name, table in self._tables("baseline"):
            yield Block(name, "", "", [self._verdicts(table, "baseline", "Baseline")])
        for name, table in self._tables(LEAD[0]):
            text = "The rows are split where a lasting change began, or else after the reference."
            text += " Each side is scored as a whole, so it may differ from a mean over time."
            figure = self._verdicts(table, "baseline", "Baseline")
            yield Block(name, "Before and since", text, [figure])
        for name, table in self._tables("baseline", list(self._subject.splits)):
            yield self._differences(name, table, "baseline", f"By {shortened(str(name[1]))}")

    def _segments(self) -> Iterator[Block]:
        for name, _ in self._tables("scores", list(self._subject.keys)):
            heading = f"By {shortened(str(name[1]))}"
            yield Block(name, heading, self._left_out(name), self._by_segment(name))

    def _by_segment(self, name: Name) -> list[Figure]:
        return [
            self._dots(
                rows,
                self._names(name, rows),
                "Segment",
                self._overall_value(*x),
                self._words.metric(x[1], x[0]),
            )
            for x, rows in self._panels(self._shown[name])
        ]

    def _overall_value(self, model: str, metric: str) -> float | None:
        value: float | None = self._shown["scores", None].filter(model=model, metric=metric)[
            "value"
        ][0]
        return value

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
            figure = drawing.table(
                words.metric(table["metric"][0], table["model"][0]),
                ["Segment", "Before", "Now", "Mix", "Within"],
                cells,
            )
            text += self._cut(name, "segments", "added most")
            yield Block(name, f"Why it changed, by {key}", text, [figure])

    def _periods(self, name: Name) -> Block:
        subject, time, figures = self._subject, str(self._subject.time), list[Figure]()
        if name[0] == "monitor":
            rows = as_periods(name, self._shown[name])
            rows = rows.with_columns(is_reference=pl.col("status") == "reference")
        else:
            rows = self._shown["scores", time].with_columns(is_reference=False)
            if name[0] != "scores":
                on = ["key", "model", "metric"]
                tests = self._shown[name].select(*on, "reference", "verdict")
                tests = tests.cast({"key": rows["key"].dtype})
                rows = rows.join(tests, on=on, how="left", maintain_order="left")
            if subject.is_reference is not None:
                flags = subject.rows.select(key=subject.periods[0], flag=subject.is_reference)
                early = flags.group_by("key").agg(pl.col("flag").all()).filter("flag")["key"]
                rows = rows.with_columns(is_reference=pl.col("key").is_in(early.implode()))
        found = self._shown.get(SHIFTS, pl.DataFrame()).to_dicts()
        shifts, tabled = {(x["model"], x["metric"]): x for x in found}, set[str]()
        for (model, metric), own in self._panels(rows.drop_nulls("key")):
            shift, has_table = shifts.get((model, metric)), model not in tabled
            figures += timeline.figures(self._words, time, own, shift, has_table=has_table)
            tabled |= {model} if shift else set()
        text = _OF_PERIODS[name[0]]
        text += _SUSTAINED * (
            name[0] == "monitor" and "sustained" in rows.filter(verdict="worse")["alert"]
        )
        text = text.replace("period", self._words.period(rows["key"]))
        text += "" if name[0] == "monitor" else f" {self._left_out(('scores', time))}"
        return Block(name, "", text, figures, also=SHIFTS)

    def _worst(self) -> Iterator[Block]:
        words = self._words
        for kind, heading in (
            ("worst_segments", "Segments"),
            ("worst_ranges", "Ranges of the features"),
        ):
            for name, table in self._tables(kind):
                figures = []
                for (model, metric), rows in self._panels(table):
                    overall = self._overall_value(model, metric)
                    tones = [{"model": "worse"}.get(x, "unclear") for x in rows["cause"]]
                    ends, dots = bars(rows["value", "lower", "upper"].rows(), tones, overall)
                    cells = [
                        [
                            words.slice(x["segment"]),
                            f"{x['n']:,}",
                            number(x["value"], x["rest"]),
                            dot,
                            number(x["rest"], x["value"]),
                            Cell(x["cause"].replace("untested", "not known"), "verdict"),
                        ]
                        for x, dot in zip(rows.to_dicts(), dots, strict=True)
                    ]
                    heads: list[str | Cell] = [
                        "Where",
                        "Count",
                        "Value",
                        ends,
                        "The rest",
                        Cell("Cause", "verdict"),
                    ]
                    note = f"At most {TOP} are listed." * (len(rows) >= TOP)
                    caption = words.metric(metric, model)
                    figures.append(
                        drawing.table(caption, heads, cells, note=note, about=(model, metric))
                    )
                    figures += self._neighbours(kind, model, overall)
                text = "The upright line is the overall value."
                text = text if figures else "None that was tested is clearly worse."
                yield Block(name, heading, text, figures)

    def _neighbours(self, kind: str, model: str, overall: float | None) -> Iterator[Figure]:
        for _, table in self._tables("neighbours"):
            own = table.filter(model=model, search=kind)
            for (feature,), rows in own.group_by("feature", maintain_order=True):
                caption = (
                    f"{self._words.metric(rows['metric'][0], model)} along {shortened(feature)}"
                )
                figure = self._dots(
                    rows.head(MOST_SEGMENTS),
                    [_bin(feature, x) for x in rows["segment"][:MOST_SEGMENTS]],
                    shortened(feature),
                    overall,
                    caption,
                )
                note = f"These are the first {MOST_SEGMENTS} of {len(rows):,}."
                yield replace(figure, about=None, note=note * (len(rows) > MOST_SEGMENTS))

    def _expected(self) -> Iterator[Block]:
        for name, table in self._tables("actual_vs_expected"):
            figures, whole = [], self._review.tables[name]
            for (model, feature), rows in table.group_by("model", "feature", maintain_order=True):
                gaps = rows.select(pl.col("actual", "lower", "upper") - pl.col("expected"))
                tones = ["worse" if x.startswith("too") else "unclear" for x in rows["verdict"]]
                ends, dots = bars(gaps.rows(), tones, 0.0)
                cells = [
                    [
                        _bin(feature, x["segment"]),
                        number(x["actual"], x["expected"]),
                        number(x["expected"], x["actual"]),
                        dot,
                        Cell(_verdict(x).text, f"verdict {tone}"),
                    ]
                    for x, dot, tone in zip(rows.to_dicts(), dots, tones, strict=True)
                ]
                count = len(whole.filter(model=model, feature=feature))
                note = f"Of {count:,}, these {len(rows)} are the clearest and the largest."
                caption = shortened(feature) + self._words.of(model)
                heads: list[str | Cell] = ["", "Actual", "Expected", ends, ""]
                figures.append(
                    drawing.table(
                        caption,
                        heads,
                        cells,
                        note=note * (len(rows) < count),
                        about=(model, feature),
                    )
                )
            text = _UNCLEAR.replace(" it ", " that line ")
            if (count := len(self._subject.keys) + len(self._subject.ranges)) > (
                drawn := table["feature"].n_unique()
            ):
                text += f"Of {count:,} keys and features, these are the first {drawn} that fit."
            yield Block(name, "", text, figures)

    def _curves(self) -> Iterator[Block]:
        for name, table in self._tables("classes"):
            figures = [
                self._dots(
                    rows, texts(rows["class"]), "Class", 0.5, self._words.metric(metric, model)
                )
                for (model, metric), rows in self._panels(table)
            ]
            text = "Recall is the share of a class that the model finds. The upright line is half."
            yield Block(name, "Classes", text + self._cut(name, "rows", "are lowest"), figures)
        for name, table in self._tables("calibration"):
            cells = [
                [shortened(x["model"]), number(x["value"]), _interval(x)] for x in table.to_dicts()
            ]
            text = (
                "This is how far the predicted probabilities are from what happened, on average. "
                "Noise alone adds a little."
            )
            yield Block(
                name, "Calibration", text, [drawing.table("", ["Model", "Gap", "Interval"], cells)]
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
            heads: list[str | Cell] = ["Feature", "Score"]
            if name[1] is not None:
                periods = table["key"].unique(maintain_order=True)
                names = self._words.names(name[1], periods, is_short=True)
                heads += ["Drifted", scale(names[0], names[-1])]
            for (feature,), rows in table.group_by("column", maintain_order=True):
                top = rows.sort("drifted", "value", descending=True, nulls_last=True).row(
                    0, named=True
                )
                score = Cell(number(top["value"]), "number worse" if top["drifted"] else "number")
                cells.append([shortened(feature), score])
                if name[1] is not None:
                    moved, states = (
                        rows.filter("drifted")["key"],
                        dict(rows["key", "drifted"].rows()),
                    )
                    when = self._words.where(name[1], periods, moved) if len(moved) else ""
                    cells[-1] += [when, strip(map(states.get, periods), names)]
            count = self._review.tables[name]["column"].n_unique()
            text = f"These are the {MOST_FEATURES} of {count:,} that moved most." * (
                count > MOST_FEATURES
            )
            if name[1] is not None:
                text += f" Each square is one {self._words.period(table['key'])}."
                text += f" {self._left_out(name)}"
            yield Block(name, "", text, [drawing.table("", heads, cells, is_wide=True)])

    def _untested(self) -> Iterator[Block]:
        for name, table in self._tables(UNTESTED[0]):
            yield Block(
                name,
                "",
                "",
                [
                    drawing.table(
                        "", ["What", "Why"], table["what", "why"].rows(), texts=2, is_wide=True
                    )
                ],
            )

    def _verdicts(self, table: pl.DataFrame, other: str, head: str) -> Figure:
        cells = [
            [
                self._words.metric(x["metric"], x["model"]) + f", {x.get('when')}" * ("when" in x),
                number(x["value"], x[other]),
                number(x[other], x["value"]),
                *([number(x["difference"]), _interval(x)] if x["reason"] is None else ["", ""]),
                _verdict(x),
            ]
            for x in table.to_dicts()
        ]
        return drawing.table(
            "",
            ["Metric", "Model", head, "Difference", "Its interval", Cell("Verdict", "verdict")],
            cells,
            is_wide=True,
            note=self._of_distances(table["metric"]),
        )

    def _of_distances(self, metrics: pl.Series) -> str:
        return " ".join(
            f"For {self._words.metric(x)}, the difference compares distances from {at:g}."
            for x in metrics.unique(maintain_order=True)
            if x in self._subject.best and (at := best_value(self._subject.best[x])) is not None
        )

    def _differences(self, name: Name, table: pl.DataFrame, other: str, heading: str) -> Block:
        noun = self._words.period(table["key"]) if name[1] == self._subject.time else "segment"
        figures = []
        for (model, metric), rows in self._panels(table):
            gaps = pl.when(pl.col("reason").is_null()).then(pl.col("difference", "lower", "upper"))
            ends, dots = bars(rows.select(gaps).rows(), rows["verdict"], 0.0)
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
            heads: list[str | Cell] = [
                noun.capitalize(),
                "Model",
                other.capitalize(),
                ends,
                "",
            ]
            caption, note = self._words.metric(metric, model), self._of_distances(rows["metric"])
            figures.append(drawing.table(caption, heads, cells, note=note, about=(model, metric)))
        text = f"A dot is the model less the {other}, and the upright line is no difference. "
        is_clear_of_zero = pl.col("lower") * pl.col("upper") > 0
        text += _UNCLEAR * (not table.filter(is_clear_of_zero, verdict="unclear").is_empty())
        return Block(name, heading, text + self._left_out(name), figures)

    def _dots(
        self, rows: pl.DataFrame, names: Sequence[str], head: str, mark: float | None, caption: str
    ) -> Figure:
        """Values with their intervals, on one scale."""
        ends, dots = bars(rows["value", "lower", "upper"].rows(), [""] * len(rows), mark)
        cells = zip(map(shortened, names), rows["n"], rows["value"], dots, strict=True)
        lines = [[x, f"{n:,}", number(value), dot] for x, n, value, dot in cells]
        about = rows["model", "metric"].row(0)
        return drawing.table(caption, [head, "Count", "Value", ends], lines, about=about)

    def _cut(self, name: Name, what: str, which: str) -> str:
        count, total = len(self._shown[name]), len(self._review.tables[name])
        return f" Of {total:,} {what}, these {count} {which}." * (count < total)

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


_UNCLEAR = (
    "A grey line may be clear of it and still unclear: among this many comparisons, chance puts "
    "some there. "
)
_EXPECTED = (
    "The mean truth beside the mean prediction, along each feature. A dot is the truth less the "
    "prediction, so right of the upright line the predictions are too low."
)
_SPLIT = (
    "The score is the uncertainty of the outcomes, less what the model tells apart "
    "(its discrimination), plus what recalibrating it could win back (its miscalibration)."
)
_DRIFT = (
    "The drift score, or population stability index, says how far a feature has moved from the "
    "reference. It counts as drift from 0.1 up, if chance cannot explain it, and is then red."
)
_SUSTAINED = (
    " A small, lasting change shows in the running mean of recent periods. Where that is drawn, in "
    "purple, the band holds its limits, and those of one period are dotted."
)
_OF_PERIODS = {
    "monitor": "The dashed line is the usual value, and the grey band is how far one period may be "
    "from it, given how the reference periods varied. A red dot is beyond a limit, and the red "
    "line is where that change most likely began.",
    "changes": "The dashed line is the reference, and the grey band is each period's interval. A "
    "red dot is clearly worse than the reference.",
    "groups": "The dashed line is the mean of the other periods, and the grey band is each "
    "period's interval. A red dot is clearly worse than those others.",
    "scores": "The grey band is each period's interval.",
}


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


def _bin(feature: str, segment: str) -> str:
    """A range without the name of its feature, which its figure has."""
    for sign, words in (
        (f" < {feature} <= ", " to "),
        (f"{feature} <= ", "up to "),
        (f"{feature} > ", "over "),
    ):
        segment = segment.replace(sign, words)
    return shortened(segment)


def _verdict(row: Mapping[str, Any]) -> Cell:
    word = row["verdict"] if row["reason"] is None else "untested"
    return Cell(word.replace("untested", "not tested"), f"verdict {word}")


def _interval(row: Mapping[str, Any]) -> str:
    lower, upper = row["lower"], row["upper"]
    return (
        ""
        if lower is None or upper is None
        else f"{number(lower, upper)} to {number(upper, lower)}"
    )
