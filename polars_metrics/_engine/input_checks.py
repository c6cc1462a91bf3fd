"""Warnings about inputs that look mistaken, for a frame whose values are at hand."""

import functools
from collections.abc import Sequence

import polars as pl

from polars_metrics._blocks.labels.call_labels import label_inputs, options_of
from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._blocks.text import reading
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.staged import Staged
from polars_metrics._engine.arguments import Entry
from polars_metrics._engine.frames import warn
from polars_metrics._engine.request import ITEM, Request, Unit
from polars_metrics._engine.sums import reduce

_MOST_SHOWN = 10
_YEAR_FIRST = r"^(1[89]|2[0-2])\d\d[-/.]?\d\d([-/.]?\d\d([ T]\d\d.*)?)?$"
# As in 2024Q1 and 2024-W05, or else one short number, as in t001.
_PADDED = r"^\D*((1[89]|2[0-2])\d\d\D.*|\d{1,5}\D*)$"
# A match is looked for among this many rows first, which nearly always ends the search.
_FIRST_ROWS = 10_000


def check_inputs(request: Request) -> bool:
    """Give the warnings, and say whether the labels look sound."""
    groups = [
        key for key in [*request.stored_keys, *request.grouping] if key in request.binding.of_frame
    ]
    rows = request.binding.within(request.bound(), groups)
    mistakes = _mistaken_labels(rows, request.entries)
    for mistake in mistakes:
        warn(f"{request.caller}: {mistake}")
    _check_empty_units(request, rows, groups)
    _check_unretrieved(request.caller, rows, request.entries)
    if request.unit is not None and request.unit.judgments is not None:
        _check_items(request.caller, rows, request.unit.judgments.rows, [*request.unit.keys, ITEM])
        _check_unanswered(request, rows, request.unit)
    check_times(request, rows)
    return not mistakes


def sorts_as_time(times: pl.Expr) -> pl.Expr:
    text = times.cast(pl.String).unique().drop_nulls()
    is_one_shape = text.str.replace_all(r"\d", "0").n_unique() <= 1
    return (is_one_shape & text.str.contains(_PADDED).all()) | text.str.contains(_YEAR_FIRST).all()


def check_times(request: Request, rows: pl.LazyFrame | None) -> None:
    """Text sorts letter by letter. With no `rows` to look at, any text is suspect."""
    times = request.dependence
    if times is None or request.settings.depends_by != "order_by":
        return
    if times.dtype not in (pl.String, pl.Categorical):
        return
    is_at_hand = rows is not None and times.expr.meta.output_name() in rows.collect_schema()
    if rows is not None and is_at_hand and rows.select(sorts_as_time(times.expr)).collect().item():
        return
    warn(
        f"{request.caller}: `order_by` is text, which is sorted letter by letter, so 01/02/2024 "
        "comes before 31/01/2024. Make it a date first, as with .str.to_date('%d/%m/%Y')."
    )


def _check_items(caller: str, run: pl.LazyFrame, judgments: pl.LazyFrame, ids: list[str]) -> None:
    for rows in (run.head(_FIRST_ROWS), run):
        if not judgments.join(rows, on=ids, how="semi").head(1).collect().is_empty():
            return
    warn(
        f"{caller}: no `item` of the frame is in `judgments` for its query, so every query scores "
        "0. Check that both frames spell the ids alike."
    )


def _check_unanswered(request: Request, run: pl.LazyFrame, unit: Unit) -> None:
    """A query that the run lacks scores 0, unless only the run could have said where it counts."""
    assert unit.judgments is not None
    ids, judged = list(unit.keys), unit.judgments.attributes
    if unit.weights is not None and "per_weights" not in judged:
        lacking = unit.judgments.rows.join(run, on=ids, how="anti")
        if not lacking.head(1).collect().is_empty():
            warn(
                f"{request.caller}: the judged queries that the frame lacks have no `per_weights`, "
                "so they are left out and do not score 0. Put the weights in `judgments`."
            )
    if keys := [key for key in request.stored_keys if key not in judged]:
        parts = run.select(*keys, *ids).unique().group_by(ids).len()
        if parts.select(pl.n_unique("len")).collect().item() > 1:
            warn(
                f"{request.caller}: `by` splits the queries, and a segment is scored only on those "
                "in which it has rows. If its values are systems, pass it as model_column=, and "
                "an unanswered query then scores 0."
            )


def _mistaken_labels(frame: pl.LazyFrame, entries: Sequence[Entry]) -> list[str]:
    columns: dict[object, Column] = {}

    @functools.cache
    def distinct(key: object) -> pl.Series:
        values = frame.select(columns[key].expr.unique().drop_nulls()).collect().to_series()
        return values.cast(pl.String if is_text(values.dtype) else pl.Float64).sort()

    def seen(given: Column) -> pl.Series:
        columns[given.expr.meta] = given
        return distinct(given.expr.meta)

    messages = []
    for call in (call for entry in entries for call in entry.calls):
        given = [call.inputs[name] for name in label_inputs(call)]
        chosen = options_of(call) if given else None
        given = [column for column in given if not column.dtype.is_nested()]
        if chosen is None or call.inputs[label_inputs(call)[0]].dtype.is_nested():
            continue
        positive = chosen.pos_label
        if positive is None and chosen.classes is None and len(given) < 2:
            continue
        labels = list(map(seen, given))
        if any(x.is_empty() for x in labels):
            continue
        found = " and ".join(f"`{x.argument}` holds {_shown(seen(x))}" for x in given)
        if positive is not None and not any(positive in x.to_list() for x in labels):
            messages.append(f"`pos_label` {positive!r} occurs nowhere in the frame: {found}.")
        elif absent := [
            c for c in chosen.classes or () if not any(c in x.to_list() for x in labels)
        ]:
            messages.append(f"the class {absent[0]!r} occurs nowhere in the frame: {found}.")
        elif len(labels) == 2 and _are_apart(*labels):
            messages.append(f"the truth and the prediction share no label: {found}.")
    return list(dict.fromkeys(messages))


def _check_unretrieved(caller: str, frame: pl.LazyFrame, entries: Sequence[Entry]) -> None:
    """A join of a run and its judgments leaves nulls, and skipping those flatters the run."""
    calls = [call for entry in entries for call in entry.calls if call.unit() == "query"]
    pairs = [
        (call.inputs["y_true"], call.inputs["y_pred"])
        for call in calls
        if call.options.get("nulls", "skip") == "skip" and not call.inputs["y_true"].is_literal
    ]
    dropped = [(y.expr.is_null() ^ p.expr.is_null()).any() for y, p in pairs]
    if dropped and frame.select(pl.any_horizontal(dropped)).collect().item():
        warn(
            f"{caller}: rows with a null relevance or score are left out of the ranking, which "
            "raises its score. If they are unjudged or unretrieved items, pass the relevances as "
            "judgments=, or give the metric nulls='keep'."
        )


def _check_empty_units(request: Request, rows: pl.LazyFrame, groups: list[str]) -> None:
    """A unit with no reference text has no error rate, so text invented there would be free."""
    for entry in request.entries if request.unit is not None else ():
        call = entry.calls[0]
        if not isinstance(call.formula, Staged) or not call.formula.is_error_rate:
            continue
        inputs = Inputs(call.metric.name, call.inputs)
        truth, answer = (reading.text(inputs, x).str.strip_chars() for x in ("y_true", "y_pred"))
        is_given = call.inputs["y_true"].expr.is_not_null()
        is_invented = (truth == "").all() & (is_given & (answer != "")).any()
        if reduce(rows, groups, {"is": is_invented}).select(pl.any("is")).collect().item():
            warn(
                f"{request.caller}: some units have only empty reference texts, so they have no "
                f"`{entry.metric}`, and the text that a model gave there is not counted against "
                "it. Use larger units, or `cluster=` in place of `per=`."
            )
            return


def _are_apart(truth: pl.Series, prediction: pl.Series) -> bool:
    # Fractions are no labels: `qwk` takes them as they are, and other metrics refuse them.
    has_fractions = any(x.dtype.is_float() and (x != x.floor()).any() for x in (truth, prediction))
    return not has_fractions and set(truth).isdisjoint(prediction)


def _shown(labels: pl.Series) -> str:
    shown = [repr(x) if isinstance(x, str) else f"{x:g}" for x in labels.head(_MOST_SHOWN)]
    return ", ".join(shown + ["..."] * (len(labels) > _MOST_SHOWN))
