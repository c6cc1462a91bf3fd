"""When a model got worse, whether that lasts, and what became of its lead over the baseline."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import median
from typing import Any

import polars as pl

from polars_metrics._engine.table import Pairs
from polars_metrics._report.subject import Name, Subject
from polars_metrics._tables import compare

SHIFTS: Name = "shifts", None
LEAD: Name = "lead", None
# In median absolute deviations, which makes about four standard deviations.
_FAR_OUT = 6
_FEWEST_FOR_SPREAD = 10
_EMPTY = {"model": pl.String, "metric": pl.String, "since": pl.Null, "lasts": pl.Boolean}


def tables(subject: Subject, found: Mapping[Name, pl.DataFrame]) -> dict[Name, pl.DataFrame]:
    rows, more = list[dict[str, Any]](), dict[Name, pl.DataFrame]()
    if (name := time_table(subject.time, found)) is not None:
        periods = as_periods(name, found[name]).filter("is_tested")
        for _, series in periods.group_by("model", "metric", maintain_order=True):
            if "worse" in series["verdict"]:
                rows.append(_shift(subject, series))
        if rows:
            times = dict.fromkeys(("since", "until"), periods["key"].dtype)
            more[SHIFTS] = pl.DataFrame(rows, schema_overrides=times)
    if ("baseline", None) in found:
        lasting = more.get(SHIFTS, pl.DataFrame(schema=_EMPTY)).filter(
            "lasts", metric=subject.first
        )
        has_start = subject.is_reference is not None and not subject.is_reference_later
        leads = [
            _lead(subject, model, lasting.filter(model=model)["since"])
            for model in subject.models
            if model in lasting["model"] or has_start
        ]
        if leads:
            more[LEAD] = pl.concat(leads)
    return more


def _shift(subject: Subject, series: pl.DataFrame) -> dict[str, Any]:
    """The change that lasts to the end of one model's periods, or else the worst that passed."""
    rows, metric = series.to_dicts(), series["metric"][0]
    gaps = [subject.gap(metric, x["value"], x["reference"]) for x in rows]
    alerts = [i for i, x in enumerate(rows) if x["verdict"] == "worse"]
    is_monitored = "since" in series.columns

    def mean(values: list[float], first: int, last: int) -> float:
        sizes = series["n"][first : last + 1].cast(pl.Float64)
        return float(sizes.dot(values[first : last + 1]) or 0) / float(sizes.sum())

    def spell(alert: int) -> tuple[int, int]:
        """The first and last of the periods that are nearer to an alert's level than to normal."""
        if subject.is_time_text:
            return alert, alert
        first = last = alert
        while first - 1 in alerts:
            first -= 1
        while last + 1 in alerts:
            last += 1
        if is_monitored:
            first = series["key"].index_of(rows[first]["since"]) or 0
        half = median(gaps[first : last + 1]) / 2
        while not is_monitored and first > 0 and gaps[first - 1] > half:
            first -= 1
        # A change does not end because its alerts do, nor last because a running mean lags.
        ends = range(first, len(rows))
        return first, max(ends, key=lambda end: sum(x - half for x in gaps[first : end + 1]))

    def lasts(first: int, last: int) -> bool:
        # One calm period after a long spell is more likely chance than its end.
        calm = len(rows) - 1 - last
        is_still_off = calm > 0 and mean(gaps, last + 1, len(rows) - 1) > 0
        is_too_soon = is_still_off and 4 * calm <= last - first + 1
        return not subject.is_time_text and (calm == 0 or is_too_soon)

    spells = list(dict.fromkeys(map(spell, alerts)))
    lasting = [(first, len(rows) - 1) for first, last in spells if lasts(first, last)]
    first, last = max(lasting or spells, key=lambda x: mean(gaps, *x) * (x[1] - x[0] + 1) ** 0.5)
    # Without a monitor, nothing has allowed for how days differ, if each period is one day.
    is_usual = False
    if not is_monitored and subject.has_lone_periods and len(rows) >= _FEWEST_FOR_SPREAD:
        others = gaps[:first] + gaps[last + 1 :]
        if others:
            spread = median(abs(x - median(others)) for x in others)
            excess = (mean(gaps, first, last) - median(others)) * (last - first + 1) ** 0.5
            is_usual = excess < _FAR_OUT * spread
    return {
        "model": rows[0]["model"],
        "metric": metric,
        "since": rows[first]["key"],
        "until": rows[last]["key"],
        "lasts": bool(lasting),
        "periods": last - first + 1,
        "value": mean(series["value"].to_list(), first, last),
        "reference": mean(series["reference"].to_list(), first, last),
        "other_alerts": sum(not first <= i <= last for i in alerts),
        "is_usual": is_usual,
    }


def _lead(subject: Subject, model: str, since: pl.Series) -> pl.DataFrame:
    """`compare` before and after a change began, or with none, within and after the reference."""
    if len(since):
        is_later = subject.rows.select(later=subject.periods[-1] >= pl.lit(since).first())["later"]
    else:
        assert subject.is_reference is not None
        is_later = ~subject.is_reference
    request = subject.paired(subject.split(subject.request, None), [subject.first])
    request, sides = request.narrowed([], None, [model]), []
    for when, rows in (("before", ~is_later), ("since", is_later)):
        own = replace(request, frame=request.frame.filter(rows))
        table = compare.with_verdicts(Pairs(own, subject.best, subject.max_missing))
        sides.append(table.table(compare.COLUMNS).insert_column(0, pl.lit(when).alias("when")))
    both: pl.DataFrame = pl.concat(sides)
    return both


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
        alert="reason",
        reason=pl.when(status == "untested").then("reason"),
        is_tested=status.is_in(["ok", "worse", "better"]) & pl.col("value").is_not_null(),
    )
