"""The models against a guess that uses no inputs: the mean, the base rate or the top class."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from polars_metrics._blocks.labels.call_labels import options_of
from polars_metrics._blocks.labels.declared import is_positive
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._core.metric import Better, Call
from polars_metrics._core.roles import Role
from polars_metrics._core.scope import record
from polars_metrics._engine.directions import Directions, best_value, of_metric
from polars_metrics._engine.table import REASON, Pairs
from polars_metrics._report.subject import Subject
from polars_metrics._stats.holm import holm
from polars_metrics._tables import compare
from polars_metrics._tables.verdicts import verdict

# Above or below any threshold.
_FAR = 1e300
_WEIGHT = pl.col("weight")


def compared(subject: Subject) -> pl.DataFrame | None:
    """`compare`, with the guess in words. None if no metric can be set against a guess."""
    calls = next(iter(subject.request.models.values()))
    # A guess has no bias and is well calibrated, so only the other metrics say anything.
    fair = {
        name: better
        for name, better in subject.best.items()
        if best_value(better) is None and calls[name].metric.variance not in ("bins", "extremes")
    }
    table = _table(subject, {name: subject.metrics[name] for name in fair}, fair)
    if table is None and subject.task is not None:
        yardstick, better = subject.task.yardstick
        return _table(subject, {yardstick: yardstick}, {yardstick: better})
    return table


def _table(
    subject: Subject, metrics: Mapping[str, Any], best: Mapping[str, Better]
) -> pl.DataFrame | None:
    tables, alike = [], dict[str, tuple[pl.Expr, dict[str, Any]]]()
    for name, metric in metrics.items():
        request = subject.request_of({name: metric})
        inputs = request.binding.within(request.bound(), ())
        if (found := _guess(inputs, request.entries[0].calls[0])) is not None:
            alike.setdefault(found[0], (found[1], {}))[1][name] = metric
    for words, (guess, own) in alike.items():
        request = subject.request_of(own, baseline=guess)
        table = compare.with_verdicts(Pairs(request, Directions(best), subject.max_missing)).table(
            compare.COLUMNS
        )
        # Always saying no has a perfect specificity and a recall of 0. Neither is news.
        ends = [
            of_metric({k: x.metric.bounds[i] for k, x in request.choices.items()}) for i in (0, 1)
        ]
        is_at_end = pl.any_horizontal(pl.col("baseline").eq_missing(end) for end in ends)
        tables.append(
            table.remove(is_at_end | pl.col("baseline").is_null()).with_columns(guess=pl.lit(words))
        )
    if not sum(map(len, tables)):
        return None
    order = pl.col("metric").replace_strict(list(metrics), range(len(metrics)))
    rows = pl.concat(tables).sort(order, maintain_order=True)
    return corrected(rows, holm(pl.col("p_value")), Directions(best), subject.level)


def corrected(table: pl.DataFrame, p: pl.Expr, best: Directions, level: float) -> pl.DataFrame:
    """A table of tests, with the verdicts of p-values that are adjusted for other tables too."""
    again = pl.when(REASON.is_null()).then(verdict(best, level)).otherwise("verdict")
    return table.with_columns(p_adjusted=p).with_columns(verdict=again)


def _guess(rows: pl.LazyFrame, call: Call[Column]) -> tuple[str, pl.Expr] | None:
    metric = call.metric
    if (
        metric.truth is None
        or len(metric.predictions) > 1
        or call.inputs[metric.truth].dtype.is_nested()
    ):
        return None
    truth, prediction = call.inputs[metric.truth], call.inputs[metric.predictions[0]]
    role, inputs = metric.roles[metric.predictions[0]], Inputs(metric.name, call.inputs)
    weight = inputs.bounded("weights") if "weights" in call.inputs else pl.lit(1.0)
    rows = rows.with_columns(weight=weight, truth=truth.expr).filter(inputs.complete, _WEIGHT > 0)

    def mean(values: pl.Expr) -> float:
        finite = rows.with_columns(x=values.cast(pl.Float64)).filter(pl.col("x").is_finite())
        return float(finite.select(pl.col("x").dot(_WEIGHT) / _WEIGHT.sum()).collect().item())

    if role == Role.NUMBER and is_number(truth.dtype):
        return "always guessing the mean", pl.lit(mean(truth.expr))
    if role == Role.RANKING and not prediction.dtype.is_nested():
        return "a random order", pl.lit(0.0)
    if role not in (Role.LABEL, Role.PROBABILITY, Role.SCORE):
        return None
    if role == Role.LABEL and "threshold" not in call.inputs:
        counts = rows.group_by("truth").agg(_WEIGHT.sum()).sort(_WEIGHT, "truth").collect()
        commonest = pl.lit(counts["truth"].last()).cast(truth.dtype)
        return "always guessing the commonest class", commonest
    if prediction.dtype.is_nested() and options_of(call).pos_label is None:
        classes = call.options.get("labels")
        if classes is None and isinstance(prediction.dtype, pl.Struct):
            classes = [field.name for field in prediction.dtype.fields]
        text = truth.expr.cast(pl.String).str.to_lowercase()
        shares = {str(x): pl.lit(mean(text == str(x).lower())) for x in classes or ()}
        return ("always guessing each class's share", record(**shares)) if shares else None
    share = mean(is_positive(inputs, metric.truth, options_of(call)))
    if role == Role.LABEL:
        return f"always saying {'yes' if share > 0.5 else 'no'}", pl.lit(
            _FAR if share > 0.5 else -_FAR
        )
    return "always guessing the base rate", pl.lit(share)
