"""What a report is about: its arguments, resolved against rows that are held in memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from polars_metrics._core.columns import Column, Input, column
from polars_metrics._core.metric import Better
from polars_metrics._core.traits import Trait
from polars_metrics._pipeline.arguments import (
    Arguments,
    Keys,
    Metrics,
    Models,
    as_list,
    scorers_by_name,
)
from polars_metrics._pipeline.decide.direction import (
    known_directions,
)
from polars_metrics._pipeline.frames import lazy
from polars_metrics._pipeline.parse import parse
from polars_metrics._pipeline.study import Study
from polars_metrics._report.task import Task, task_of
from polars_metrics._tables import compare, compare_groups, evaluate
from polars_metrics._uncertainty.models import Model
from polars_metrics._uncertainty.scorers import Scorer

MAX_SCORES, MAX_KEYS = 200, 20
# With more distinct times than this, they are rounded down to at most as many periods.
MOST_PERIODS = 40
# Each with the most of it. From half a year on, months read better than weeks.
_PERIODS = dict.fromkeys(("1s", "1m", "1h", "1d", "1w", "1mo", "1q", "1y"), MOST_PERIODS) | {
    "1w": 26
}


@dataclass(frozen=True, eq=False)
class Subject:
    rows: pl.DataFrame
    y_true: pl.Expr | None
    # By name. The baseline is not among them.
    models: Mapping[str, pl.Expr | Model]
    baseline: tuple[str, pl.Expr | Model] | None
    # As the tables take them, and as their declarations.
    metrics: Mapping[str, Any]
    scorers: Mapping[str, Scorer]
    # The direction of each metric that has one.
    best: Mapping[str, Better]
    task: Task | None
    is_task_assumed: bool
    keys: Mapping[str, pl.Expr]
    time: tuple[str, pl.Expr] | None
    features: Mapping[str, pl.Expr]
    # The rows under review, and those of the reference.
    current: pl.DataFrame
    reference: pl.DataFrame | None
    # Of every model and key, bound once: all the rows, those under review, and the reference's
    # if it holds all that the metrics read.
    study: Study
    now: Study
    before: Study | None
    level: float
    options: Mapping[str, Any]

    @property
    def can_score_reference(self) -> bool:
        return self.before is not None

    @property
    def all_models(self) -> dict[str, pl.Expr | Model]:
        return {**self.models, **dict([self.baseline] if self.baseline else [])}


def subject_of(
    frame: object,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics | None,
    *,
    by: Keys | None,
    time: str | pl.Expr | None,
    baseline: Input | Model | None,
    reference: object,
    features: Keys | None,
    better: object,
    level: float,
    options: Mapping[str, Any],
) -> Subject:
    source = lazy("report", frame)
    arguments = Arguments("report", source.collect_schema())
    keys, times = arguments.keys(by), arguments.keys(time, argument="time")
    watched = {} if features is None else arguments.columns("features", features, times)
    rival = {} if baseline is None else arguments.models(baseline)
    if len(times) > 1 or len(rival) > 1:
        raise ValueError("report: `time` and `baseline` must each be one column.")
    if watched and reference is None:
        raise ValueError("report: `features` are tested for drift, which needs `reference` too.")
    models = arguments.models(y_pred, unless=[*keys, *times, *rival])
    rival = {
        "baseline" if x in models or x == "literal" else x: model for x, model in rival.items()
    }
    truth = arguments.optional("y_true", y_true)
    points = [
        x if isinstance(x, Column) else arguments.optional("y_pred", x.y_pred)
        for x in {**models, **rival}.values()
    ]

    # A model is called, and a shuffle drawn, once for all the tables.
    costly = [x for x in [truth, *points] if x and x.traits & (Trait.PYTHON | Trait.RANDOM)]
    stored = {id(x): f"{'_' * max(map(len, arguments.schema))}{i}" for i, x in enumerate(costly)}
    if costly:
        source = source.with_columns(x.expr.alias(stored[id(x)]) for x in costly).collect().lazy()

    def read(given: Any) -> Any:
        if not isinstance(given, Column):
            return given
        return given.read_from(column(stored[id(given)])) if id(given) in stored else given

    def plain(given: Any) -> Any:
        return read(given).expr if isinstance(given, Column) else given

    task = None
    if truth is not None and all(points):
        inputs = [read(x) for x in (truth, *points)]
        task = task_of(_holding(source, [x.expr for x in inputs]), inputs[0], inputs[1:], options)
    if metrics is None and task is None:
        raise ValueError(
            "report: the dtypes of the truth and the predictions do not show one task. Pass "
            "metrics=, from pm.catalog()."
        )
    chosen = task.metrics if metrics is None and task is not None else metrics
    assert chosen is not None
    scorers = scorers_by_name("report", chosen, options)
    if len(scorers) * len(points) > MAX_SCORES or len(keys) > MAX_KEYS:
        raise ValueError(
            f"report: it takes at most {MAX_SCORES} models times metrics, and {MAX_KEYS} keys in "
            "`by`. For more, use pm.evaluate."
        )

    scored = {name: plain(x) for name, x in {**models, **rival}.items()}
    splits = {name: x.expr.alias(name) for name, x in {**keys, **times}.items()}

    def study_of(rows: object, by: Mapping[str, pl.Expr]) -> Study:
        outputs = {*evaluate.OUTPUTS, *compare.OUTPUTS, *compare_groups.OUTPUTS}
        given = plain(truth), scored, chosen, options
        return parse("report", rows, *given, level=level, by=[*by.values()], outputs=outputs)

    needed = study_of(source, {}).binding.columns_read
    others = [x.expr for x in [*keys.values(), *times.values(), *watched.values()]]
    others += [reference] if isinstance(reference, pl.Expr) else []
    rows = _holding(source, [*map(column, needed), *others])
    if rows.is_empty():
        raise ValueError("report: `frame` has no rows.")
    splits |= {name: _period(rows, x).alias(name) for name, x in times.items()}
    wanted = [*needed, *_names([x.expr for x in [*keys.values(), *watched.values()]])]
    flags, old = _split(rows, reference, wanted)
    can_score = old is not None and set(needed) <= set(old.columns)
    if old is not None and not can_score and not watched:
        raise ValueError(
            f"report: `reference` lacks {min(set(needed) - set(old.columns))!r}, so it cannot be "
            "scored. To test it for drift, pass features=."
        )
    study = study_of(rows, splits).held()
    now, before = study, None
    if flags is not None:
        now, before = (replace(study, frame=study.frame.filter(x)) for x in (~flags, flags))
    elif old is not None and can_score:
        held = {k: x for k, x in splits.items() if set(x.meta.root_names()) <= set(old.columns)}
        before = study_of(old, held).held()
    return Subject(
        rows,
        plain(truth),
        {name: scored[name] for name in models},
        next(((name, scored[name]) for name in rival), None),
        dict(zip(scorers, _listed(chosen), strict=True)),
        scorers,
        known_directions("report", scorers, better),
        task,
        metrics is None,
        {name: x for name, x in splits.items() if name not in times},
        next(((name, splits[name]) for name in times), None),
        {name: x.expr.alias(name) for name, x in watched.items()},
        rows if flags is None else rows.filter(~flags),
        old,
        study,
        now,
        before,
        level,
        options,
    )


def _listed(metrics: Metrics) -> list[object]:
    return list(metrics.values()) if isinstance(metrics, Mapping) else as_list(metrics)


def _names(exprs: list[pl.Expr]) -> list[str]:
    return list(dict.fromkeys(name for expr in exprs for name in expr.meta.root_names()))


def _holding(source: pl.LazyFrame, exprs: list[pl.Expr]) -> pl.DataFrame:
    """The columns that some expressions read."""
    return source.select(map(column, _names(exprs))).collect()


def _split(
    rows: pl.DataFrame, reference: object, wanted: list[str]
) -> tuple[pl.Series | None, pl.DataFrame | None]:
    """Which of the rows are the reference, if it is among them, and the reference's rows."""
    if reference is None:
        return None, None
    if isinstance(reference, pl.Expr):
        flags = rows.with_columns(reference.alias("flag"))["flag"]
        if flags.dtype != pl.Boolean:
            raise TypeError("report: `reference` must be a frame, or a Boolean expression on rows.")
        flags = flags.fill_null(False)
        if flags.all() or not flags.any():
            raise ValueError(f"report: `reference` matches {'every' if flags.any() else 'no'} row.")
        return flags, rows.filter(flags)
    other = lazy("report", reference, "reference")
    if other.head(1).collect().is_empty():
        raise ValueError("report: `reference` has no rows. Check its filter.")
    return None, _holding(other, [column(x) for x in wanted if x in other.collect_schema()])


def _period(rows: pl.DataFrame, time: Column) -> pl.Expr:
    """The time, rounded down to the shortest period of which there are few enough."""
    times = rows.select(time.expr.unique().drop_nulls()).to_series()
    if len(times) <= MOST_PERIODS:
        return time.expr
    if time.dtype in (pl.Date, pl.Datetime):
        fit = (x for x, most in _PERIODS.items() if times.dt.truncate(x).n_unique() <= most)
        return time.expr.dt.truncate(next(fit, "1y"))
    if not time.dtype.is_numeric():
        return time.expr
    numbers = times.cast(pl.Float64)
    span = (
        numbers.filter(numbers.is_finite()).to_frame("x").select(pl.max("x") - pl.min("x")).item()
    )
    size = 10 ** math.floor(math.log10(span / MOST_PERIODS))
    step: float = next(size * x for x in (1, 2, 5, 10, 20) if span / (size * x) < MOST_PERIODS - 1)
    return (time.expr.cast(pl.Float64) // step * step).round_sig_figs(15).cast(time.dtype)
