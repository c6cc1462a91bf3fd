"""Scores for the time to an event, which some rows did not wait long enough to see."""

import polars as pl

from polars_metrics._blocks.orderings.ranks import Ranks, floats, rank_step, read_ordered
from polars_metrics._blocks.pairs.concordance import Pairs
from polars_metrics._core.columns import Input
from polars_metrics._core.evidence import Stratum
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Prediction, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, nonzero


def _time(inputs: Inputs) -> pl.Expr:
    if inputs.dtype("time") == pl.Duration:
        time = inputs.columns["time"].expr.to_physical()
    elif inputs.dtype("time").is_temporal():
        raise inputs.type_error("time", "must be a number or a Duration. Subtract the start.")
    else:
        time = read_ordered(inputs, "time")
    inputs.reject(
        time < 0,
        "time",
        "holds a negative value. Give the time from the start to the event or the censoring, "
        "and pass the risk second.",
    )
    return time


def _risk(inputs: Inputs) -> pl.Expr:
    if inputs.dtype("risk") == pl.Duration:
        raise inputs.type_error(
            "risk",
            "must be a number that is higher for an earlier event. For a predicted survival "
            "time, pass -pl.col(name).to_physical().",
        )
    return read_ordered(inputs, "risk")


def _event(inputs: Inputs) -> pl.Expr:
    cure = "Give 1 where the event was seen and 0 where the row is censored, as in status == 2."
    if not is_number(inputs.dtype("event")):
        raise inputs.type_error("event", f"must be Boolean or 0/1. {cure}")
    event = inputs.bounded("event")
    is_other = (event != 0) & (event != 1) & event.is_not_nan()
    inputs.reject(is_other, "event", f"holds a value other than 0 and 1. {cure}")
    return event == 1


def _concordance_index(inputs: Inputs, rows: Rows) -> Stat:
    scope, bind, happened = rows.scope, rows.scope.bind, _event(inputs)
    time, risk = Ranks.of(rows, _time(inputs)), Ranks.of(rows, _risk(inputs))
    is_event = rows.column(happened.cast(pl.UInt64))
    # From the last row to leave to the first. At one time, the censored outlast the events.
    order = bind(2 * time.above + is_event)
    leaving, pairs = Ranks(scope, order), Pairs(scope, order, risk.below)
    of_events = bind(pairs.first % 2)
    comparable = bind(nonzero((pairs.passed * of_events).list.sum()))
    index = bind((pairs.agreeing * of_events).list.sum() / comparable)

    def influence(_: bool) -> list[Stratum]:
        """A row's pairs: those that it leads as an event, and those with an earlier event."""
        events = bind(floats(is_event))
        as_first = (pairs.agreeing_by_row - floats(leaving.below) * index) * events
        before = leaving.reversed()
        earlier = before.mass_below(events)
        as_second = _agreeing_events(before, risk, is_event) - earlier * index
        return [(rows.counted, (as_first + as_second) / comparable)]

    def step(row_weight: pl.Expr) -> pl.Expr:
        # The range is half a correlation's. Where events are few, each decides more of the pairs.
        for_few = row_weight / rows.count(happened).expr.clip(
            row_weight
        ) - row_weight / rows.size.clip(row_weight)
        return (rank_step(rows, [leaving], row_weight, halved=risk) + for_few) / 2

    stat = Stat(index, support=lambda: rows.count(happened).expr)
    too_many = inputs.message("time", "has over 2^31 rows in one group. Score a sample of them.")
    return stat.refused_if(rows.size > 2**31, too_many).with_evidence(
        influence=influence, step=step
    )


def _agreeing_events(before: Ranks, risk: Ranks, is_event: pl.Expr) -> pl.Expr:
    """For each row, the events that came before it and have a higher risk, with ties as half."""
    scope, events = before.scope, floats(is_event)
    of_all = Pairs(scope, before.below, risk.above).agreeing_by_row
    # Here the censored rank past all events, so an event counts the events alone, and a censored
    # row counts all earlier events and the censored rows that agree.
    apart = scope.bind(risk.above + (1 - is_event) * is_event.list.len())
    of_own = Pairs(scope, before.below, apart).agreeing_by_row
    return events * of_own + (1 - events) * (of_all - of_own + before.mass_below(events))


@metric("survival", better="higher", bounds=(0, 1), streams=False, variance="influence")
def concordance_index(time: Truth, risk: Prediction, *, event: Input) -> Formula:
    """Harrell's C: the share of comparable pairs in which the earlier event has the higher risk.

    A higher risk must mean an earlier event. So negate a predicted survival time or chance of
    survival, as in `-pl.col("predicted_days")`, or you get 1 - C. lifelines takes the other sign.

    A pair is comparable if one row had its event while the other was still at risk. So an event and
    a censoring at the same time are comparable, and two events at the same time are not. Tied risks
    count half, and 0.5 is chance. Null with no comparable pair. It depends on how long rows were
    followed, so compare it only between data with similar censoring. For an event by a fixed date,
    prefer `roc_auc`.

    Parameters
    ----------
    time
        How long each row was followed, until its event or its censoring: a number or a Duration,
        at least 0. A row with a null in any input is left out.
    risk
        A score that is higher for an earlier event, such as a hazard. A selector gives a result
        for each of its columns.
    event
        True or 1 where the event was seen, and False or 0 where the row is censored. Pass True
        if no row is censored.

    Examples
    --------
    >>> df = pl.DataFrame({"days": [2, 4, 6, 9], "risk": [8, 3, 5, 1], "died": [1, 1, 0, 1]})
    >>> df.select(pm.concordance_index("days", "risk", event="died")).item()
    0.8
    """
    return _concordance_index
