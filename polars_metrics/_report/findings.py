"""What the tables say, in sentences, with what matters most first."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import polars as pl

from polars_metrics._charts.labels import texts
from polars_metrics._report.review import Review
from polars_metrics._report.shifts import LEAD, SHIFTS, as_periods, time_table
from polars_metrics._report.subject import Name
from polars_metrics._report.untested import UNTESTED, untested_of
from polars_metrics._report.wording import (
    Words,
    against,
    capitalised,
    counted,
    listing,
    number,
    shortened,
)

Row: TypeAlias = dict[str, Any]
Severity: TypeAlias = Literal["problem", "untested", "note"]

# A gap below this share of the other side's distance from the best value is only a note.
_SLIGHT = 0.02
# The same for a lasting change in any metric but the first.
_LARGE = 0.1
# Probabilities are poor if they are off by this share of the rarer outcome's rate.
_MISCALIBRATED = 0.1
# A bias matters from this share of the mean truth, or of the RMSE, which it then raises by 2%.
_BIAS_OF_MEAN, _BIAS_OF_RMSE = 0.05, 0.2
# A check with no correction of its own must clear its interval this many times.
_CLEAR = 1.5
_LARGE_DRIFT = 0.25
# The mix of rows is named as the cause of a change from this share of it.
_MOSTLY = 0.6
# What was not tested comes before any note. If it is a few rows, it comes after the main notes.
_MAJOR, _MINOR = 100, 0.7
_CHECK_DATA = "Have the inputs checked before you act on this report."
_RETRAIN = "Find out what changed, and consider retraining."
_SAFER = "Until it is mended, the baseline is the safer choice."
_NO_VERDICT = "unclear", "untested"
# What each table of periods takes as usual.
_USUAL = {
    "monitor": "in a usual {} of the reference",
    "changes": "in the reference",
    "groups": "in the other {}s",
}
_OTHER_METRIC = "The first metric does not show this. If this one matters too, find out why."


@dataclass(frozen=True)
class Finding:
    severity: Severity
    topic: str
    text: str
    table: Name
    # For the order. It is roughly the gap's relative size, allowing for how many rows it hits.
    weight: float = 0.0
    advice: str = ""
    # A few words for the headline.
    brief: str = ""
    # Which of the table's figures shows it. With no model, it is about them all.
    model: str | None = None
    metric: str | None = None
    # Whether `brief` is how it stands against the baseline now, which then leads the headline.
    is_standing: bool = False


class Findings:
    """Each cites only what is in `shown`, so that its figure holds the same numbers."""

    def __init__(self, review: Review, shown: Mapping[Name, pl.DataFrame]) -> None:
        self._review, self._shown, self._subject = review, shown, review.subject
        self._words, self._first = Words(review.subject), review.subject.first
        self.untested = untested_of(review)

    def all(self, warnings: list[str]) -> list[Finding]:
        brief = "scored on doubtful inputs"
        found = [
            Finding("problem", "data", f"Take care: {x}", ("scores", None), 9, _CHECK_DATA, brief)
            for x in warnings
        ]
        topics = self._data, self._chance, self._baseline, self._time, self._segments
        for model in self._subject.models:
            for topic in (*topics, self._calibration, self._bias, self._classes):
                found += (replace(x, model=model) for x in topic(model))
        # A spoiled segment or period also shows in some range of a feature, but is its cause.
        causes = ("worst_segments", None), SHIFTS
        for cause in [x for x in found if x.table in causes and x.severity == "problem"]:
            for place, x in enumerate(found):
                is_range = x.table == ("worst_ranges", None) and x.severity == "problem"
                if is_range and x.model == cause.model:
                    most = x.weight / 4 if cause.table == SHIFTS else 0.9 * cause.weight
                    found[place] = replace(x, weight=min(x.weight, most))
        has_harm = any(x.topic == "time" and x.severity == "problem" for x in found)
        found += [*self._explanation(), *self._drift(has_harm)]
        for place, gap in enumerate(self.untested):
            text = f"The report cannot tell {gap.what[0].lower()}{gap.what[1:]}: {gap.why}."
            weight = _MINOR if gap.is_minor else _MAJOR
            found.append(Finding("untested", gap.topic, text, UNTESTED, weight - place * 1e-6))
        return sorted(found, key=lambda x: (x.severity != "problem", -x.weight))

    def standing(self, model: str) -> tuple[str, str]:
        """The overall verdict on the first metric, and what it is against. Both may be empty."""
        guess, rival = (self._leading((x, None), model) for x in ("chance", "baseline"))
        if guess is not None and (guess["verdict"] == "worse" or rival is None):
            return guess["verdict"], "a naive guess"
        return ("", "") if rival is None else (rival["verdict"], "the baseline")

    def _leading(self, name: Name, model: str) -> Row | None:
        """The row of the first metric, if it was tested. A guess may need another in its place."""
        rows = self._rows(name, model).to_dicts()[:1]
        return next((x for x in rows if _is_tested(x)), None)

    def _rows(self, name: Name, model: str) -> pl.DataFrame:
        table = self._shown.get(name)
        return pl.DataFrame() if table is None else table.filter(model=model)

    def _data(self, model: str) -> Iterator[Finding]:
        words, rows = self._words, self._rows(("scores", None), model)
        is_defined = rows["value"].is_finite().fill_null(False)
        if broken := [words.metric(x) for x in rows.filter(~is_defined)["metric"]]:
            text = f"There is no usable {listing(broken)} for {words.model(model)}."
            advice = "Look for NaN or infinite inputs, or for a class that never occurs."
            yield Finding(
                "problem", "data", text, ("scores", None), 10, advice, "without a usable score"
            )
        for row in rows.filter(is_defined).head(1).to_dicts():
            score = f"{words.metric(row['metric'])} of {words.model(model)}"
            text = f"{capitalised(words.overall)}, the {score} is {number(row['value'])}"
            text += f", on {words.count(row['n'])}."
            yield Finding("note", "data", text, ("scores", None))

    def _chance(self, model: str) -> Iterator[Finding]:
        name: Name = "chance", None
        if (row := self._leading(name, model)) is None:
            return
        who, score = self._words.model(model, "The"), self._score(row, "baseline")
        others = [x for x in self._rows(name, model).to_dicts()[1:] if _is_tested(x)]
        better = [x for x in others if x["verdict"] == "better"]
        if row["verdict"] == "worse":
            text = f"{who} does worse than {row['guess']}: {score}."
            advice = "Do not rely on it. Check for a reversed score or a wrong threshold."
            yield Finding("problem", "chance", text, name, 8, advice)
        elif row["verdict"] == "better":
            yield Finding("note", "chance", f"{who} beats {row['guess']}: {score}.", name, 0.8)
        else:
            text = f"{who} is not clearly better than {row['guess']}: {score}."
            advice = "Do not rely on it until it is shown to add something."
            brief = "not clearly better than a naive guess"
            yield Finding("note" if better else "problem", "chance", text, name, 7, advice, brief)
        for x in self._dissent(row, others):
            text = f"On another metric, it does {x['verdict']} than {x['guess']}"
            text = text.replace(" it ", f" {self._words.model(model)} ", 1)
            yield Finding("note", "chance", f"{text}: {self._score(x, 'baseline')}.", name, 3)

    def _dissent(self, first: Row, others: list[Row]) -> list[Row]:
        """The earliest other metric with a clear verdict that the first does not share."""
        return [x for x in others if x["verdict"] not in (first["verdict"], *_NO_VERDICT)][:1]

    def _baseline(self, model: str) -> Iterator[Finding]:
        name: Name = "baseline", None
        words, first = self._words, self._leading(name, model)
        who, is_behind = words.model(model), first is not None and first["verdict"] == "worse"
        if first is not None:
            how = f"{who} does {first['verdict']} than"
            how = f"the data cannot tell {who} from" if first["verdict"] == "unclear" else how
            text = f"{capitalised(words.overall)}, {how} {words.baseline}"
            text += f": {self._score(first, 'baseline')}."
            if is_behind:
                yield Finding("problem", "baseline", text, name, 6, "Prefer the baseline for now.")
            else:
                yield Finding("note", "baseline", text, name, 1)
            for x in self._dissent(first, self._rows(name, model).to_dicts()):
                text = f"On another metric, {who} does {x['verdict']} than {words.baseline}"
                yield Finding("note", "baseline", f"{text}: {self._score(x, 'baseline')}.", name, 1)
        lost = list(self._lead(model))
        yield from lost
        for key in self._subject.splits:
            if (worse := self._worse(("baseline", key), model, "baseline")) is None:
                continue
            row, places, weight = worse
            text = f"{words.model(model, 'The')} does worse than {words.baseline} {places}"
            text += self._case(row, places, "baseline")
            same = self._rows(("baseline", key), model).filter(metric=self._first).to_dicts()
            same = [x for x in same if x["key"] == row["key"] and _is_tested(x)]
            agrees = any(self._gap(x, "baseline") >= _SLIGHT for x in same)
            if agrees and row["metric"] != self._first:
                text += f" {capitalised(self._score(same[0], 'baseline'))}, which is less clear."
            is_told = is_behind or (key == self._subject.time and bool(lost))
            severity: Severity = "problem" if agrees and not is_told else "note"
            advice = f"Use the baseline {places}, until the model is mended there."
            is_now = key == self._subject.time and self._is_behind_now(model)
            if key == self._subject.time:
                advice = (
                    f"Find out what changed. {_SAFER}" if is_now else "Find out what happened then."
                )
            weight *= 1.5 if severity == "problem" else 0.1
            brief = f"behind {'the baseline' if is_now else 'it'} {places}"
            cited = ("baseline", key), weight, advice, brief
            yield Finding(
                severity, "baseline", text, *cited, metric=row["metric"], is_standing=is_now
            )

    def _is_behind_now(self, model: str) -> bool:
        """Whether the baseline wins the latest two periods. One alone may not last."""
        rows = self._rows(("baseline", self._subject.time), model).drop_nulls("key").sort("key")
        is_behind = rows["verdict"].tail(2).to_list() == ["worse"] * 2
        return is_behind and not self._subject.is_time_text

    def _lead(self, model: str) -> Iterator[Finding]:
        """A verdict that is merely unclear is no evidence, so the lead must have clearly shrunk."""
        rows = [x for x in self._rows(LEAD, model).to_dicts() if _is_tested(x)]
        if len(rows) < 2 or rows[0]["verdict"] != "better" or rows[1]["verdict"] == "better":
            return
        then, now = (-self._gap(x, "baseline") for x in rows)
        change = abs(rows[1]["difference"] - rows[0]["difference"])
        noise = math.hypot(*((x["upper"] - x["lower"]) / 2 for x in rows))
        if now > then / 2 or change < _CLEAR * noise:
            return
        words, shift = self._words, self._lasting(model)
        since = words.since if shift is None else f"Since {self._period(shift['since'])}"
        is_behind = rows[1]["verdict"] == "worse"
        # The gaps alone, since the model's own values would nearly repeat those of its periods.
        before, after = (number(abs(x["difference"])) for x in rows)
        state = f"{after} {'ahead' if now > 0 else 'behind'}" if now else "level"
        text = (
            f"The lead of {words.model(model)} over {words.baseline} is gone. {since}, it is "
            f"{state} on {words.metric(self._first)}"
            f"{', which is too close to call' * bool(now and not is_behind)}. "
            f"Before, it was {before} ahead."
        )
        advice = (
            _SAFER
            if is_behind
            else "Do not count on the earlier lead. The baseline now does about as well."
        )
        # It follows the change that explains it.
        weight = 1 if shift is None else 0.99 * self._weight(shift)
        brief = "now behind the baseline" if is_behind else "no longer ahead of the baseline"
        yield Finding("problem", "baseline", text, LEAD, weight, advice, brief, is_standing=True)

    def _time(self, model: str) -> Iterator[Finding]:
        words, name = self._words, time_table(self._subject.time, self._shown)
        periods = list(self._shifts(name, model)) if name else []
        yield from periods
        is_told = any(x.severity == "problem" for x in periods)
        is_usual = name == ("monitor", None) and not is_told
        if (row := self._leading(("changes", None), model)) is not None:
            is_worse = row["verdict"] == "worse"
            how = f"does {row['verdict']}".replace("does unclear", "is not clearly worse")
            now = number(row["value"], row["reference"])
            then = number(row["reference"], row["value"])
            text = (
                f"{words.since}, {words.model(model)} {how}: {words.metric(row['metric'])} is "
                f"{now} on all those rows together, against {then} in the reference."
            )
            if is_worse and is_usual and not periods[0].advice:
                text += f" No single {self._noun} is unusual."
            is_news = is_worse and not is_usual and not is_told
            severity = self._severity(row, "reference") if is_news else "note"
            weight = min(2 * self._gap(row, "reference"), 5) if is_worse and not is_told else 0.1
            cited = ("changes", None), weight, _RETRAIN, f"worse {words.since.lower()}"
            change = Finding(severity, "time", text, *cited)
            yield change if is_told else self._with_mix(change, model, row["metric"])
            is_told |= is_worse
            for x in self._dissent(row, self._rows(("changes", None), model).to_dicts()):
                if x["verdict"] == "worse":
                    text = f"{words.since}, {words.model(model)} does worse on another metric"
                    text += f": {self._score(x, 'reference')} then."
                    yield Finding("note", "time", text, ("changes", None), 0.9)
        for key in self._subject.keys:
            if (worse := self._worse(("changes", key), model, "reference")) is not None:
                row, places, weight = worse
                text = f"{words.since}, {words.model(model)} does worse {places}"
                text += self._case(row, places, "reference", " then")
                severity = "note" if is_told else self._severity(row, "reference")
                there = (
                    ("changes", key),
                    weight * (not is_told),
                    _RETRAIN,
                    f"worse of late {places}",
                )
                yield Finding(severity, "time", text, *there, metric=row["metric"])

    def _shifts(self, name: Name, model: str) -> Iterator[Finding]:
        words, shifts = self._words, self._rows(SHIFTS, model).to_dicts()
        own = [x for x in shifts if x["metric"] == self._first]
        # Metrics move together, so another is news only if the first has no lasting change.
        others = [x for x in shifts if x not in own and self._lasting(model) is None]
        others = sorted((x for x in others if x["lasts"] or not own), key=lambda x: not x["lasts"])
        if not shifts and as_periods(name, self._rows(name, model))["is_tested"].any():
            text = f"No {self._noun} that was tested is clearly worse than usual{words.of(model)}."
            yield Finding("note", "time", text, name, 0.3, metric=self._first)
        for x in [*own, *others[:1]]:
            first, last, count = self._period(x["since"]), self._period(x["until"]), x["periods"]
            now, usual = number(x["value"], x["reference"]), number(x["reference"], x["value"])
            way = "higher" if x["value"] > x["reference"] else "lower"
            noun, source = self._noun, _USUAL[name[0]].format(self._noun)
            averages, is_ = ("averages", "is") if x["lasts"] else ("averaged", "was")
            level = f"{averages} {now} over {counted(count, noun)}" if count > 1 else f"{is_} {now}"
            level = f"It {level}, against {usual} {source}."
            whose, roughly = (
                words.metric(x["metric"], model),
                words.roughly(self._times, x["since"]),
            )
            if x["lasts"] and count > 1:
                text = f"{whose} has been {way} since about {first}, and has not recovered. {level}"
                advice = _RETRAIN.replace("changed", f"changed around {roughly}")
                brief = f"worse since about {roughly}"
            elif x["lasts"]:
                text = f"{whose} is {way} in {first}, the latest {noun}. {level}"
                text += " It is too soon to say whether that lasts."
                advice, brief = (
                    f"Find out what changed, and watch the next {noun}.",
                    f"worse in the latest {noun}",
                )
            else:
                when = f"in {first}" if count == 1 else f"from about {first} to {last}"
                text = f"{whose} was {way} {when}. {level}"
                text += " That is over." * (not self._subject.is_time_text)
                advice = "Find out what happened then, and whether it can recur."
                brief = f"worse for a while in {roughly}"
            if x["other_alerts"]:
                text += f" It was worse in {counted(x['other_alerts'], f'other {noun}')} too."
            text += f" Other {noun}s vary as much." * x["is_usual"]
            is_problem = self._gap(x, "reference") >= _SLIGHT and not x["is_usual"]
            if x not in own:
                is_problem &= x["lasts"] and count > 1 and self._gap(x, "reference") >= _LARGE
                advice, brief = _OTHER_METRIC, f"{brief} on {words.metric(x['metric'])}"
            weight = self._weight(x) if x in own else min(self._weight(x), 0.1)
            severity: Severity = "problem" if is_problem else "note"
            shift = Finding(
                severity, "time", text, SHIFTS, weight, advice, brief, metric=x["metric"]
            )
            yield self._with_mix(shift, model, x["metric"]) if x["lasts"] and count > 1 else shift

    def _lasting(self, model: str) -> Row | None:
        shifts = self._rows(SHIFTS, model).to_dicts()
        return next((x for x in shifts if x["metric"] == self._first and x["lasts"]), None)

    def _weight(self, shift: Row) -> float:
        """What lasts will hit all the rows to come."""
        is_lasting = shift["lasts"] and shift["periods"] > 1
        reach = 2 if is_lasting else math.sqrt(shift["periods"] / len(self._times))
        return min(self._gap(shift, "reference") * reach, 5)

    @functools.cached_property
    def _times(self) -> pl.Series:
        name = time_table(self._subject.time, self._review.tables)
        assert name is not None
        return as_periods(name, self._review.tables[name])["key"].unique(maintain_order=True)

    @functools.cached_property
    def _noun(self) -> str:
        return self._words.period(self._times)

    def _period(self, start: object) -> str:
        return self._words.place(str(self._subject.time), self._times, start)

    def _with_mix(self, change: Finding, model: str, metric: str) -> Finding:
        """Retraining is no cure where the model is as it was, and only its cases have changed."""
        for (kind, key), table in self._shown.items():
            if kind != "explain_change" or table["model", "metric"].row(0) != (model, metric):
                continue
            parts, total = table.remove("is_total"), table.filter("is_total").row(0, named=True)
            mix, within = total["mix"], total["within"]
            if mix is None or within is None or not self._gap(total, "value_before") > 0:
                continue
            if not mix / (mix + within or math.nan) > _MOSTLY:
                continue
            grown = parts.filter(pl.col("share") > pl.col("share_before"), pl.col("mix") * mix > 0)
            if (most := grown.top_k(1, by=pl.col("mix").abs())).is_empty():
                continue
            place = self._words.where(str(key), parts["key"], most["key"])
            cause = f" The main cause is the mix: rows {place} are more common"
            cause += " than in the reference."
            advice = f"Improve the model {place}, or find out why there are more such rows."
            brief = f"{change.brief} (mostly from more rows {place})"
            return replace(change, text=change.text + cause, advice=advice, brief=brief)
        return change

    def _segments(self, model: str) -> Iterator[Finding]:
        words, total = self._words, max([1, *self._rows(("scores", None), model)["n"]])
        who = words.model(model, "The")
        for kind, noun in (("worst_segments", "segment"), ("worst_ranges", "range of a feature")):
            name: Name = kind, None
            if name not in self._shown:
                continue
            table = self._rows(name, model)
            if table.is_empty() and not any(x.topic == "segment" for x in self.untested):
                text = f"No {noun} is clearly worse than the rest{words.of(model)}."
                yield Finding("note", "segment", text, name, 0.2)
            for (cause,), part in table.group_by("cause", maintain_order=True):
                rows = part.to_dicts()
                row, where = rows[0], words.slice(rows[0]["segment"])
                share = "under 1%" if row["n"] < total / 100 else f"{row['n'] / total:.0%}"
                how = {"model": "does worse than it should", "hard": "scores worse"}
                text = (
                    f"{who} {how.get(cause, 'does clearly worse')} where {where}: "
                    f"{self._score(row, 'rest')} for the rest. That is {words.count(row['n'])}, "
                    f"or {share} of them all."
                )
                gap = self._gap(row, "rest")
                weight = min(max(self._gap(x, "rest") * math.sqrt(x["n"] / total) for x in rows), 4)
                severity: Severity = "problem"
                if cause == "hard":
                    text += " Other rows with such predictions do no better"
                    text += ", so the cases are just harder."
                    severity, weight = "note", 0.6
                elif cause == "untested":
                    text += " The report cannot tell whether those cases are only harder."
                    severity, weight = ("untested", 2 * _MAJOR) if gap >= _SLIGHT else ("note", 0.6)
                elif gap <= 0:
                    text += " Other rows with such predictions do better."
                    weight = max(weight, _SLIGHT)
                elif gap < _SLIGHT:
                    severity = "note"
                if len(rows) > 1:
                    text += f" The table lists {counted(len(rows) - 1, 'more such group')}."
                advice = "Rely on it less there, and find out what it lacks for those cases."
                cited = name, weight, advice, f"weak where {where}" * (severity != "note")
                yield Finding(severity, "segment", text, *cited, metric=row["metric"])
        yield from self._expectations(model)

    def _expectations(self, model: str) -> Iterator[Finding]:
        name: Name = "actual_vs_expected", None
        rows = [x for x in self._rows(name, model).to_dicts() if x["verdict"] not in _NO_VERDICT]
        rows.sort(key=lambda x: -abs(x["actual"] - x["expected"]) * math.sqrt(x["n"]))
        for row in list({x["feature"]: x for x in reversed(rows)}.values())[::-1][:2]:
            feature, where = row["feature"], row["segment"]
            where = (
                where
                if f"{feature} <" in where or f"{feature} >" in where
                else f"{feature} is {where}"
            )
            text = (
                f"The predictions of {self._words.model(model)} are {row['verdict']} where "
                f"{shortened(where, 120)}: they average "
                f"{number(row['expected'], row['actual'])}, and the truth "
                f"{number(row['actual'], row['expected'])}."
            )
            yield Finding("note", "bias", text, name, 0.85, metric=row["feature"])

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
            weight, brief = min(row["value"] / scale / 2, 3), "poorly calibrated"
            yield Finding("problem", "calibration", text, name, weight, advice, brief)

    def _bias(self, model: str) -> Iterator[Finding]:
        """Only where the mean error is a metric, since a quantile is off by design."""
        subject, name = self._subject, ("scores", None)
        rows = {
            subject.choices[x["metric"]].metric.name: x
            for x in self._rows(name, model).to_dicts()
            if _is_tested(x)
        }
        if (row := rows.get("mean_error")) is None or subject.best.get(row["metric"]) != "zero":
            return
        bias, way = abs(row["value"]), "low" if row["value"] > 0 else "high"
        if not bias > _CLEAR * abs(row["value"] - row["lower" if way == "low" else "upper"]):
            return
        shares = [bias / rows[x]["value"] / _BIAS_OF_RMSE for x in ("rmse",) if x in rows]
        is_amount = subject.task is not None and (subject.task.sparse or not shares)
        shares += [bias / abs(subject.usual) / _BIAS_OF_MEAN] if is_amount and subject.usual else []
        text = f"{self._words.model(model, 'The')} forecasts {number(bias)} too {way} on average."
        advice = "Find where under “Actual against expected”, and correct the forecasts there."
        advice = advice if subject.keys or subject.ranges else "Correct the forecasts by that much."
        size = max(shares, default=0)
        cited = name, min(size / 30, 3), advice, f"too {way} on average"
        yield Finding("problem" if size >= 1 else "note", "bias", text, *cited)

    def _classes(self, model: str) -> Iterator[Finding]:
        name: Name = "classes", None
        rows = [x for x in self._rows(name, model).to_dicts() if _is_tested(x)]
        missed = [x for x in rows if x["value"] + _CLEAR * (x["upper"] - x["value"]) < 0.5]
        if not missed:
            return
        labels = [f"“{shortened(x)}”" for x in texts(pl.Series([x["class"] for x in missed]))]
        row, which = missed[0], f"the class{'es' * (len(missed) > 1)} {listing(labels)}"
        text = (
            f"{self._words.model(model, 'The')} mostly misses {which}. "
            f"Its recall of {labels[0]} is {number(row['value'])}, on {counted(row['n'], 'row')}."
        )
        advice = "Check that the class is in the training data, and is spelled the same there."
        cited = name, 2 * (1 - 2 * row["value"]) ** 2, advice, f"blind to {which}"
        yield Finding("problem", "class", text, *cited)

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
                f"{whose} moved from {before} in the reference to {now} on all other rows. Of that "
                f"change, {number(row['mix'])} came from a different mix of rows by {key}, and "
                f"{number(row['within'])} arose within those segments."
            )
            yield Finding("note", "time", text, name, 0.95)

    def _drift(self, has_harm: bool) -> Iterator[Finding]:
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
        subject = self._subject
        advice = (
            "A drift score of 0.1 is a small move, and 0.25 a large one. It need not harm the "
            "model, but check that the data is still collected as before."
        )
        # A small move is no problem where the scores show that it has done no harm.
        change = [self._leading(("changes", None), x) for x in subject.models]
        is_harmless = not has_harm and None not in change and row["value"] < _LARGE_DRIFT
        is_clustered = subject.options["cluster"] is not None and not subject.assumed_cluster
        if not is_harmless and (is_clustered or subject.request.units is not None):
            clusters = self._words.clusters
            text += f" The test counts rows, so check that they come from many {clusters}."
        cited = name, 0.75 if is_harmless else min(row["value"], 1) / 5, advice
        severity: Severity = "note" if is_harmless else "problem"
        yield Finding(severity, "drift", text, *cited, "fed with inputs that have moved")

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
            else f". The gap is widest {row['place']}: {score}."
        )

    def _score(self, row: Row, other: str) -> str:
        return f"{self._words.metric(row['metric'])} is {against(row['value'], row[other])}"

    def _gap(self, row: Row, other: str) -> float:
        return self._subject.gap(row["metric"], row["value"], row[other])

    def _severity(self, row: Row, other: str) -> Severity:
        return "problem" if self._gap(row, other) >= _SLIGHT else "note"


def _is_tested(row: Row) -> bool:
    return row["reason"] is None
