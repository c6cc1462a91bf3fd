"""The questions that a report's tables could not answer, and why."""

from collections.abc import Iterator

import polars as pl

from polars_metrics._engine import reasons
from polars_metrics._report.review import Review, Untested
from polars_metrics._report.shifts import as_periods, time_table
from polars_metrics._report.subject import FEWEST_ROWS, Name
from polars_metrics._report.wording import Words, counted, listing, shortened
from polars_metrics._stats.design import Clusters

UNTESTED: Name = "untested", None
_MOST_MISSING = 0.05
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


def untested_of(review: Review) -> list[Untested]:
    return list(dict.fromkeys([*_of_tables(review), *review.skipped]))


def _of_tables(review: Review) -> Iterator[Untested]:
    subject, words, tables = review.subject, Words(review.subject), review.tables
    of_time = time_table(subject.time, tables)
    questions: dict[Name, tuple[str, str]] = {
        ("chance", None): ("chance", "Whether the model beats a naive guess")
    }
    for key in (None, *subject.splits):
        questions["baseline", key] = "baseline", f"Whether the model beats {words.baseline}"
    for key in (None, *subject.keys):
        questions["changes", key] = "time", "Whether the model has got worse"
    questions |= {("groups", key): ("segment", "How the model does") for key in subject.keys}
    questions |= {} if of_time is None else {of_time: ("time", "How the model did")}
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
                where = f" on {listing([words.metric(x) for x in metrics])}{where}"
            is_minor = key is not None and (rows["n"] > 0).all()
            is_minor &= float(rows["n"].sum()) < _MOST_MISSING * float(table["n"].sum())
            yield Untested(topic, what + where, str(cause), is_minor)
    for key, count in review.too_small.items():
        if count:
            topic, noun = "segment", "segment"
            if key == subject.time:
                topic, noun = (
                    "time",
                    words.period(subject.rows.select(subject.periods[0]).to_series()),
                )
            what = f"How the model does in {counted(count, noun)} of {shortened(key)}"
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
        yield Untested("time", "How the model changes over time", why)
    row = (
        tables["scores", None]
        .filter(pl.col("model").is_in(list(subject.models)))
        .top_k(1, by="n_missing")
        .row(0, named=True)
    )
    if row["n_missing"] > _MOST_MISSING * (row["n"] + row["n_missing"]):
        what = f"How the model does on {words.count(row['n_missing'])}"
        yield Untested("data", what, "they lack a label or a prediction")
    if lacking := [words.metric(x) for x in subject.metrics if x not in subject.best]:
        what = f"Whether the model does well on {listing(lacking)}"
        yield Untested("data", what, "no direction is known as the better one")
    if (drift := tables.get(("drift", subject.time))) is not None and drift["drifted"].has_nulls():
        columns = drift.filter(pl.col("drifted").is_null())["column"].unique(maintain_order=True)
        yield Untested(
            "drift",
            f"Whether the values of {listing([shortened(x) for x in columns])} have moved",
            "one side has too few values",
        )
