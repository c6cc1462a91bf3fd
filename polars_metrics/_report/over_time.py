"""What a report asks of `monitor` and `explain_change`."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._core.columns import column
from polars_metrics._report.subject import FEWEST_ROWS, Subject
from polars_metrics._tables.changes.explain_change import explain_change
from polars_metrics._tables.monitoring.monitor import monitor

# Shorter periods are tried until the reference has this many.
_ENOUGH, _FEWEST, _MOST_PERIODS = 12, 5, 400
# The share of the chance of a false alarm that all the periods get between them.
_OF_MONITOR = 0.8


def monitored(subject: Subject) -> pl.DataFrame | None:
    """None unless the reference fills enough periods, all before the others."""
    if subject.reference is None or subject.time is None or subject.is_time_text:
        return None
    if not subject.has_time(subject.reference) or (both := subject.both()) is None:
        return None
    (rows, flags), name = both, "_" * (1 + max(map(len, both[0].columns)))
    chosen: tuple[pl.Expr, pl.DataFrame] | None = None
    for period in subject.periods:
        found = rows.select(period.alias("period"), is_reference=flags).drop_nulls()
        found = found.group_by("period").agg(pl.col("is_reference").all()).sort("period")
        if found["period"].dtype in (pl.String, pl.Categorical):  # The monitor takes no text.
            return None
        count = int(found["is_reference"].sum())
        is_first = found["is_reference"].head(count).all()
        if (
            len(found) > min(_MOST_PERIODS, len(rows) / (2 * FEWEST_ROWS))
            and subject.periods[0] is not period
        ):
            break
        if is_first and _FEWEST <= count < len(found):
            chosen = period, found
            if count >= _ENOUGH:
                break
    if chosen is None:
        return None
    period, found = chosen
    # The metrics rise and fall together, so sharing the level among them too would hide real falls.
    tests = int((~found["is_reference"]).sum())
    options = subject.options_for(subject.rates)
    # How periods differ is fitted, so days or stretches of time within one would only blur it.
    options["order_by"] = None
    if subject.assumed_cluster:
        options["cluster"] = None
    table: pl.DataFrame = monitor(
        rows.with_columns(period.alias(name)),
        subject.y_true,
        subject.models,
        {metric: subject.metrics[metric] for metric in subject.rates},
        time=name,
        reference=column(name).is_in(found.filter("is_reference")["period"].implode()),
        better={metric: subject.best[metric] for metric in subject.rates},
        level=1 - (1 - subject.level) * _OF_MONITOR / tests,
        **options,
    )
    is_small = pl.col("n").is_between(1, FEWEST_ROWS - 1) & (not subject.has_repeats)
    return table.with_columns(value=pl.when(~is_small).then("value"))


def explained(
    subject: Subject, key: str, model: str, metrics: Sequence[str]
) -> pl.DataFrame | None:
    """Of the first of these metrics whose change has parts."""
    assert subject.reference is not None
    for metric in metrics:
        given = subject.options_for([metric])
        if subject.assumed_cluster and not subject.has_time(subject.reference):
            given["cluster"] = None
        options = {
            k: x for k, x in given.items() if k not in ("method", "n_resamples", "seed", "details")
        }
        try:
            table: pl.DataFrame = explain_change(
                subject.current,
                subject.y_true,
                {model: subject.models[model]},
                subject.metrics[metric],
                by=subject.keys[key].alias("key"),
                reference=subject.reference,
                total=True,
                level=subject.level,
                **options,
            )
        except (ValueError, TypeError, pl.exceptions.InvalidOperationError):
            continue  # The other tables took this data, so it is this metric that has no parts.
        sizes = [pl.col(x).is_between(1, FEWEST_ROWS - 1) for x in ("n", "n_before")]
        is_small = pl.any_horizontal(sizes) & ~pl.col("is_total") & (not subject.has_repeats)
        return table.remove(is_small).with_columns(model=pl.lit(model), metric=pl.lit(metric))
    return None
