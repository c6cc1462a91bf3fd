"""What the tables say, in sentences, with what matters most first."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import polars as pl

from polars_metrics._engine import reasons
from polars_metrics._engine.directions import badness, best_value
from polars_metrics._report.review import Name, Review, Untested
from polars_metrics._report.subject import FEWEST_ROWS
from polars_metrics._report.wording import Words, against, counted, listing, number, shortened
from polars_metrics._stats.design import Clusters

Row: TypeAlias = dict[str, Any]
Severity: TypeAlias = Literal["problem", "untested", "note"]

UNTESTED: Name = "untested", None
# A gap below this share of the other side's distance from the best value is only a note.
_SLIGHT = 0.02
# Probabilities are poor if they are off by this share of the rarer outcome's rate.
_MISCALIBRATED = 0.1
_MOST_MISSING = 0.05
# What was not tested comes before any note. If it is a few rows, it comes after the main notes.
_MAJOR, _MINOR = 100, 0.7


@dataclass(frozen=True)
class Finding:
    severity: Severity
    topic: str
    text: str
    table: Name
    # For the order. It is roughly the gap's relative size, allowing for how many rows it hits.
    weight: float = 0.0
    advice: str = ""


class Findings:
    """Each cites only what is in `shown`, so that its figure holds the same numbers."""

    def __init__(self, review: Review, shown: Mapping[Name, pl.DataFrame]) -> None:
        self._review, self._shown, self._subject = review, shown, review.subject
        self._words = Words(review.subject)
        self.untested = list(dict.fromkeys([*self._untested(), *review.skipped]))

    def all(self, warnings: list[str]) -> list[Finding]:
        found = [
            Finding("problem", "data", f"Take care: {x}", ("scores", None), 9, _CHECK_DATA)
            for x in warnings
        ]
        for model in self._subject.models:
            for topic in (self._data, self._chance, self._baseline, self._time, self._segments):
                found += topic(model)
            found += self._calibration(model)
        found += [*self._explanation(), *self._drift()]
        for place, x in enumerate(self.untested):
            text, weight = f"{x.what} is not known: {x.why}.", _MINOR if x.is_minor else _MAJOR
            found.append(Finding("untested", x.topic, text, UNTESTED, weight - place * 1e-6))
        return sorted(found, key=lambda x: (x.severity != "problem", -x.weight))

    def _rows(self, name: Name, model: str) -> pl.DataFrame:
        table = self._shown.get(name)
        return pl.DataFrame() if table is None else table.filter(model=model)

    def _data(self, model: str) -> Iterator[Finding]:
        words, rows = self._words, self._rows(("scores", None), model)
        is_defined = rows["value"].is_finite().fill_null(False)
        if broken := [words.metric(x) for x in rows.filter(~is_defined)["metric"]]:
            text = f"There is no usable {listing(broken)} for {words.model(model)}."
            advice = "Look for NaN or infinite inputs, or for a class that never occurs."
            yield Finding("problem", "data", text, ("scores", None), 10, advice)
        for row in rows.filter(is_defined).head(1).to_dicts():
            score = f"{words.metric(row['metric'])} of {words.model(model)}"
            text = f"Overall, the {score} is {number(row['value'])}, on {words.count(row['n'])}."
            yield Finding("note", "data", text, ("scores", None))

    def _chance(self, model: str) -> Iterator[Finding]:
        name: Name = "chance", None
        rows = [x for x in self._rows(name, model).to_dicts() if _is_tested(x)]
        who, verdicts = self._words.model(model, "The"), [x["verdict"] for x in rows]
        if "worse" in verdicts:
            row = rows[verdicts.index("worse")]
            text = f"{who} does worse than {row['guess']}: {self._score(row, 'baseline')}."
            advice = "Do not rely on it. Check for a reversed score or a wrong threshold."
            if "better" in verdicts:
                text += (
                    " It does better on "
                    f"{self._words.metric(rows[verdicts.index('better')]['metric'])}."
                )
                advice = "Check that this metric does not matter, or correct the model's output."
            yield Finding("problem", "chance", text, name, 8, advice)
        elif "better" in verdicts:
            row = rows[verdicts.index("better")]
            text = f"{who} beats {row['guess']}: {self._score(row, 'baseline')}."
            yield Finding("note", "chance", text, name, 0.8)
        elif rows:
            text = (
                f"{who} is not clearly better than {rows[0]['guess']}: "
                f"{self._score(rows[0], 'baseline')}."
            )
            yield Finding(
                "problem",
                "chance",
                text,
                name,
                7,
                "Do not rely on it until it is shown to add something.",
            )

    def _baseline(self, model: str) -> Iterator[Finding]:
        name: Name = "baseline", None
        words, rows = self._words, [x for x in self._rows(name, model).to_dicts() if _is_tested(x)]
        who, verdicts = words.model(model), [x["verdict"] for x in rows]
        for verdict in ("worse", "better"):
            if verdict in verdicts:
                score = self._score(rows[verdicts.index(verdict)], "baseline")
                text = f"Overall, {who} does {verdict} than {words.baseline}: {score}."
                if verdict == "worse":
                    yield Finding(
                        "problem", "baseline", text, name, 6, "Prefer the baseline for now."
                    )
                else:
                    yield Finding("note", "baseline", text, name, 1)
        if set(verdicts) == {"unclear"}:
            text = (
                f"Overall, the data cannot tell {who} from {words.baseline}: "
                f"{self._score(rows[0], 'baseline')}."
            )
            yield Finding("note", "baseline", text, name, 1)
        for key in self._subject.splits:
            if (worse := self._worse(("baseline", key), model, "baseline")) is None:
                continue
            row, places, weight = worse
            text = f"{words.model(model, 'The')} does worse than {words.baseline} {places}"
            text += self._case(row, places, "baseline")
            advice = "Find out why, or keep the baseline there."
            severity = "note" if "worse" in verdicts else self._severity(row, "baseline")
            yield Finding(severity, "baseline", text, ("baseline", key), 1.5 * weight, advice)

    def _time(self, model: str) -> Iterator[Finding]:
        words, time = self._words, self._subject.time
        name = time_table(self._subject.time, self._shown)
        periods = list(self._periods(name, model)) if name else []
        yield from periods
        is_usual = name == ("monitor", None) and all(x.severity == "note" for x in periods)
        rows = [x for x in self._rows(("changes", None), model).to_dicts() if _is_tested(x)]
        verdicts = [x["verdict"] for x in rows]
        for verdict in [x for x in ("worse", "better", "unclear") if x in verdicts][:1]:
            row, how = (
                rows[verdicts.index(verdict)],
                f"does {verdict}".replace("does unclear", "is not clearly worse"),
            )
            text = (
                f"{words.since}, {words.model(model)} {how}: {self._score(row, 'reference')} then."
            )
            is_problem = (
                verdict == "worse"
                and not is_usual
                and not any(x.severity == "problem" for x in periods)
            )
            text += " No single period is unusual." * (verdict == "worse" and is_usual)
            severity = self._severity(row, "reference") if is_problem else "note"
            weight = 2 * self._gap(row, "reference") if verdict == "worse" else 0.1
            yield Finding(severity, "time", text, ("changes", None), min(weight, 5), _RETRAIN)
        for key in self._subject.keys:
            if (worse := self._worse(("changes", key), model, "reference")) is not None:
                row, places, weight = worse
                text = f"{words.since}, {words.model(model)} does worse {places}"
                text += self._case(row, places, "reference", " then")
                is_news = "worse" not in verdicts and not (
                    time and any(x.severity == "problem" for x in periods)
                )
                severity = self._severity(row, "reference") if is_news else "note"
                yield Finding(
                    severity, "time", text, ("changes", key), weight if is_news else 0, _RETRAIN
                )

    def _periods(self, name: Name, model: str) -> Iterator[Finding]:
        words, time = self._words, self._subject.time
        assert time is not None
        rows = as_periods(name, self._rows(name, model)).filter(pl.col("is_tested"))
        worse = rows.filter(verdict="worse")
        if worse.is_empty():
            if not rows.is_empty():
                text = f"No period that was tested is clearly worse than usual{words.of(model)}."
                yield Finding("note", "time", text, name, 0.3)
            return
        metric = next(x for x in self._subject.rates if x in worse["metric"])
        series = rows.filter(metric=metric).with_columns(
            place=pl.Series(words.places(time, rows.filter(metric=metric)["key"]))
        )
        lasting = series.filter((pl.col("verdict") == "worse").cum_min(reverse=True)).to_dicts()
        is_in_order = not self._subject.is_time_text
        lasting = lasting if is_in_order else []
        others = series.filter(verdict="worse").to_dicts()
        row = lasting[0] if lasting else max(others, key=lambda x: self._gap(x, "reference"))
        now, usual = number(row["value"], row["reference"]), number(row["reference"], row["value"])
        way = "rose" if row["value"] > row["reference"] else "fell"
        whose = words.metric(metric, model)
        text = f"{whose} {way} from a usual {usual} to {now} in {row['place']}"
        text += (
            ", and has stayed worse" if len(lasting) > 1 else ", the latest period" * len(lasting)
        )
        if more := len(others) - max(len(lasting), 1):
            first = f", first in {others[0]['place']}" * (is_in_order and others[0] != row)
            text += f". It was worse in {counted(more, 'other period')} too{first}"
        latest = series.row(-1, named=True)
        if is_in_order and not lasting:
            text += (
                f". In {latest['place']}, the latest that was tested, it is "
                f"{number(latest['value'], latest['reference'])}, which is not clearly worse"
            )
        text += "."
        gap = max(self._gap(x, "reference") for x in lasting or [row])
        weight = min(gap * (3 if lasting else 1) * math.sqrt(len(others) / len(series)), 5)
        passing = f"Find out what happened in {row['place']}, and whether it can recur."
        advice = _RETRAIN if lasting else passing
        yield Finding("problem" if gap >= _SLIGHT else "note", "time", text, name, weight, advice)

    def _segments(self, model: str) -> Iterator[Finding]:
        words, total = self._words, max([1, *self._rows(("scores", None), model)["n"]])
        for kind, noun in (("worst_segments", "segment"), ("worst_ranges", "range of a feature")):
            name: Name = kind, None
            if name not in self._shown:
                continue
            rows = self._rows(name, model).to_dicts()
            if not rows and not any(x.topic == "segment" for x in self.untested):
                text = f"No {noun} is clearly worse than the rest{words.of(model)}."
                yield Finding("note", "segment", text, name, 0.2)
            for row in rows[:1]:
                score, share = f"{self._score(row, 'rest')} for the rest", row["n"] / total
                text = (
                    f"{words.model(model, 'The')} does clearly worse where "
                    f"{words.slice(row['segment'])}: {score}. That is {words.count(row['n'])}, "
                    f"or {'under 1%' if share < 0.01 else f'{share:.0%}'} of them all."
                )
                if len(rows) > 1:
                    text += f" The table lists {counted(len(rows) - 1, 'more such group')}."
                weight = max(self._gap(x, "rest") * math.sqrt(x["n"] / total) for x in rows)
                advice = "Rely on it less there, and ask whether those cases are just harder."
                if kind == "worst_ranges" and row["metric"] == "roc_auc":
                    advice += " ROC AUC is often lower among cases that are alike."
                yield Finding(
                    self._severity(row, "rest"), "segment", text, name, min(weight, 4), advice
                )

    def _calibration(self, model: str) -> Iterator[Finding]:
        name: Name = "calibration", None
        task = self._subject.task
        rate = (task is not None and task.kind == "binary" and self._subject.usual) or 0.5
        scale = max(min(rate, 1 - rate), 1e-9)
        for row in (
            self._rows(name, model).filter(pl.col("lower").is_finite()).to_dicts()
            if name in self._shown
            else ()
        ):
            whose = f"probabilities of {self._words.model(model)}"
            if row["lower"] <= _MISCALIBRATED * scale:
                text = (
                    f"The {whose} are not clearly off: their average gap from what happened is "
                    f"{number(row['value'])}."
                )
                yield Finding("note", "calibration", text, name, 0.05)
                continue
            text = f"The {whose} are off by {number(row['value'])} on average from what happened."
            advice = "Do not read them as chances until they are recalibrated."
            yield Finding(
                "problem", "calibration", text, name, min(row["value"] / scale / 2, 3), advice
            )

    def _explanation(self) -> Iterator[Finding]:
        totals = [
            (name, row)
            for name, table in self._shown.items()
            if name[0] == "explain_change"
            for row in table.filter("is_total", pl.col("mix").is_finite()).to_dicts()
        ]
        for name, row in sorted(totals, key=lambda pair: -abs(pair[1]["mix"]))[:1]:
            key, whose = shortened(str(name[1])), self._words.metric(row["metric"], row["model"])
            before, now = (
                number(row["value_before"], row["value"]),
                number(row["value"], row["value_before"]),
            )
            text = (
                f"{whose} moved from {before} in the reference to {now} outside it. Of that "
                f"change, {number(row['within'])} arose within each {key}, and "
                f"{number(row['mix'])} came from a different share of the rows in each {key}."
            )
            yield Finding("note", "time", text, name, 2)

    def _drift(self) -> Iterator[Finding]:
        name: Name = "drift", None if ("drift", None) in self._shown else self._subject.time
        if name not in self._shown or self._shown[name]["drifted"].is_null().all():
            return
        whole, table = self._review.tables[name], self._shown[name]
        moved = table.filter("drifted").sort("value", descending=True)
        if moved.is_empty():
            features = counted(whole["column"].n_unique(), "feature")
            if not any(x.topic == "drift" for x in self._review.skipped):
                text = f"No clear drift was found in {features}."
                yield Finding("note", "drift", text, name, 0.1)
            return
        row, columns = moved.row(0, named=True), whole.filter("drifted")["column"]
        names = listing([shortened(x) for x in columns.unique(maintain_order=True)])
        which = f" for {shortened(row['column'])}" * (columns.n_unique() > 1)
        when = (
            "" if name[1] is None else f" in {self._words.place(name[1], table['key'], row['key'])}"
        )
        text = (
            f"The values of {names} have moved from the reference. The drift score reaches "
            f"{number(row['value'])}{which}{when}."
        )
        if self._subject.options["cluster"] is not None or self._subject.request.units is not None:
            text += " With rows that are alike, that may still be chance."
        advice = (
            "A drift score of 0.1 is a small move, and 0.25 a large one. It need not harm the "
            "model, but check that the data is still collected as before."
        )
        yield Finding("problem", "drift", text, name, min(row["value"], 1) / 5, advice)

    def _untested(self) -> Iterator[Untested]:
        subject, words, tables = self._subject, self._words, self._review.tables
        of_time = time_table(subject.time, tables)
        questions: dict[Name, tuple[str, str]] = {
            ("chance", None): ("chance", "Whether it beats a naive guess")
        }
        for key in (None, *subject.splits):
            questions["baseline", key] = "baseline", f"Whether it beats {words.baseline}"
        for key in (None, *subject.keys):
            questions["changes", key] = "time", "Whether it has got worse"
        questions |= {("groups", key): ("segment", "How it does") for key in subject.keys}
        questions |= {} if of_time is None else {of_time: ("time", "How it did")}
        for name, (topic, what) in questions.items():
            if (table := tables.get(name)) is None:
                continue
            table, key = (
                (as_periods(name, table), subject.time) if name == of_time else (table, name[1])
            )
            for (cause,), rows in table.drop_nulls("reason").group_by(_CAUSE, maintain_order=True):
                where = "" if key is None else f" {words.where(key, table['key'], rows['key'])}"
                metrics = rows["metric"].unique(maintain_order=True)
                if len(metrics) < table["metric"].n_unique():
                    where += f" on {listing([words.metric(x) for x in metrics])}"
                is_minor = key is not None and (rows["n"] > 0).all()
                is_minor &= float(rows["n"].sum()) < _MOST_MISSING * float(table["n"].sum())
                yield Untested(topic, what + where, str(cause), is_minor)
        for key, count in self._review.too_small.items():
            if count:
                topic, noun = ("time", "period") if key == subject.time else ("segment", "segment")
                what = f"How it does in {counted(count, noun)} of {shortened(key)}"
                yield Untested(
                    topic,
                    what,
                    f"each has fewer than {FEWEST_ROWS} scored rows",
                    count * FEWEST_ROWS < _MOST_MISSING * len(subject.rows),
                )
        if subject.is_time_text:
            why = (
                f"{shortened(str(subject.time))} is text that does not sort as time does, so make "
                "it a date"
            )
            yield Untested("time", "The trend over time", why)
        row = (
            tables["scores", None]
            .filter(pl.col("model").is_in(list(subject.models)))
            .top_k(1, by="n_missing")
            .row(0, named=True)
        )
        if row["n_missing"] > _MOST_MISSING * (row["n"] + row["n_missing"]):
            what = f"How it does on {words.count(row['n_missing'])}"
            yield Untested("data", what, "they lack a label or a prediction")
        if lacking := [words.metric(x) for x in subject.metrics if x not in subject.best]:
            yield Untested(
                "data", f"A change in {listing(lacking)}", "it is not known which way is better"
            )
        if (drift := tables.get(("drift", subject.time))) is not None and drift[
            "drifted"
        ].has_nulls():
            columns = drift.filter(pl.col("drifted").is_null())["column"].unique(
                maintain_order=True
            )
            yield Untested(
                "drift",
                f"Drift in {listing([shortened(x) for x in columns])}",
                "one side has too few values",
            )

    def _worse(self, name: Name, model: str, other: str) -> tuple[Row, str, float] | None:
        """The widest gap on the earliest metric, all the places that are worse, and a weight."""
        shown = self._rows(name, model)
        if shown.is_empty() or (worse := shown.filter(verdict="worse")).is_empty():
            return None
        metric = next(x for x in self._subject.metrics if x in worse["metric"])
        row = max(worse.filter(metric=metric).to_dicts(), key=lambda x: self._gap(x, other))
        whole = self._review.tables[name].filter(model=model, metric=metric)
        hit = whole.filter(verdict="worse")
        places = self._words.where(str(name[1]), whole["key"], hit["key"])
        share = float(hit["size"].sum()) / float(whole["size"].sum())
        row["place"] = self._words.where(
            str(name[1]), whole["key"], pl.Series([row["key"]], dtype=whole["key"].dtype)
        )
        return row, places, min(self._gap(row, other) * math.sqrt(share), 3)

    def _case(self, row: Row, places: str, other: str, suffix: str = "") -> str:
        score = self._score(row, other) + suffix
        return (
            f": {score}."
            if row["place"] == places
            else f". The gap is widest {row['place']}, where {score}."
        )

    def _score(self, row: Row, other: str) -> str:
        return f"{self._words.metric(row['metric'])} is {against(row['value'], row[other])}"

    def _gap(self, row: Row, other: str) -> float:
        """How much worse the value is, as a share of how far the other side is from the best."""
        better, bounds = (
            self._subject.best[row["metric"]],
            self._subject.choices[row["metric"]].metric.bounds,
        )
        best = best_value(better) if best_value(better) is not None else bounds[better == "higher"]
        gap: float = badness(row["value"], better) - badness(row[other], better)
        return gap / max(abs(row[other] - (best or 0.0)), abs(gap) / 10, 1e-300)

    def _severity(self, row: Row, other: str) -> Severity:
        return "problem" if self._gap(row, other) >= _SLIGHT else "note"


# A table's reason in a reader's words, and without its counts, so that segments share it.
_CAUSE = (
    pl.col("reason")
    .replace(
        {
            reasons.UNDEFINED: "the metric has no value there, as when all rows have one outcome",
            f"too few {Clusters.observations}": "there are too few independent groups of rows",
        }
    )
    .str.replace(r"\d+ of \d+ rows unscored.*", "too many rows unscored")
)
_CHECK_DATA = "Have the inputs checked before you act on this report."
_RETRAIN = "Find out what changed, and consider retraining."


def time_table(time: str | None, tables: Mapping[Name, object]) -> Name | None:
    """The table that judges the periods."""
    names: list[Name] = [("monitor", None), ("changes", time), ("groups", time)]
    return next((name for name in names if name in tables), None) if time else None


def as_periods(name: Name, table: pl.DataFrame) -> pl.DataFrame:
    """Any of those tables with `key`, `reference`, `verdict`, `reason` and `is_tested`."""
    if name[0] != "monitor":
        return table.with_columns(
            is_tested=pl.col("reason").is_null() & pl.col("key").is_not_null()
        )
    status = pl.col("status")
    return table.with_columns(
        key="period",
        reference="expected",
        verdict=status,
        reason=pl.when(status == "untested").then("reason"),
        is_tested=status.is_in(["ok", "worse", "better"]) & pl.col("value").is_not_null(),
    )


def _is_tested(row: Row) -> bool:
    return row["reason"] is None
