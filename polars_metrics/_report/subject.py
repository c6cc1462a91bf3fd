"""What a report is about: its arguments, resolved against rows that are held in memory."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import polars as pl

from polars_metrics._blocks.orderings.times import sorts_as_time
from polars_metrics._core.columns import Column, Input, column, to_expr
from polars_metrics._core.traits import OF_OTHER_ROWS, Trait
from polars_metrics._engine.arguments import (
    FOR_METRICS,
    Arguments,
    Keys,
    Metrics,
    Models,
    as_list,
    choices_by_name,
)
from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.directions import Directions, badness, best_value
from polars_metrics._engine.frames import converted, lazy
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import Request
from polars_metrics._report.task import Task, task_of
from polars_metrics._stats.design import DEPENDENCES, Independent
from polars_metrics._tables import compare, compare_groups, evaluate
from polars_metrics._tables.monitoring.periods import period_start

# A table is known by its kind, and by the key of its segments. "scores" is `evaluate`, and
# "baseline" is `compare`. "groups" tests segments against each other, and "changes" tests rows
# against the reference's. "chance" is `compare` with a naive guess.
Name: TypeAlias = tuple[str, str | None]

MAX_SCORES, MAX_KEYS = 200, 20
# A smaller segment's metric would nearly be one of its rows.
FEWEST_ROWS = 5
# With more distinct times than this, they are rounded down to at most as many periods.
MOST_PERIODS = 40
# Each with the most of it. From half a year on, months read better than weeks.
_PERIODS = dict.fromkeys(("1s", "1m", "1h", "1d", "1w", "1mo", "1q", "1y"), MOST_PERIODS) | {
    "1w": 26
}
# With fewer days than this, their spread says too little to base the intervals on.
_FEWEST_CLUSTERS = 20
_ISO_DAY = r"^\d{4}-\d\d-\d\d([ T].*)?$"
_ISO_MINUTE = r"^.{11}\d\d?:\d\d"


@dataclass(frozen=True, eq=False)
class Subject:
    rows: pl.DataFrame
    y_true: pl.Expr | None
    # By name. The baseline is not among them.
    models: Mapping[str, pl.Expr | Model]
    baseline: tuple[str, pl.Expr | Model] | None
    # As the tables take them.
    metrics: Mapping[str, Any]
    # The direction of each metric that has one.
    best: Directions
    max_missing: float
    task: Task | None
    is_task_assumed: bool
    keys: Mapping[str, pl.Expr]
    time: str | None
    # The time rounded down to the report's periods, then to ever shorter ones, and last as it is.
    periods: Sequence[pl.Expr]
    # Whether the time is text in no known order.
    is_time_text: bool
    features: Mapping[str, pl.Expr]
    # The features that are searched for a bad range.
    ranges: Sequence[str]
    # The reference's rows, and which of `rows` they are if they are among them.
    reference: pl.DataFrame | None
    is_reference: pl.Series | None
    # Of every model and key, bound once: all the rows, and the reference's if they can be scored.
    request: Request
    before: Request | None
    # The columns for want of which the reference cannot be scored.
    reference_lacks: Sequence[str]
    options: Mapping[str, Any]
    # What the report took as a cluster, if it was given no design.
    assumed_cluster: Literal["day", "time"] | None

    @property
    def level(self) -> float:
        return self.request.settings.level

    @property
    def choices(self) -> Mapping[str, MetricChoice]:
        return self.request.choices

    @property
    def first(self) -> str:
        """The metric that advice follows from."""
        return next(iter(self.best or self.metrics))

    @functools.cached_property
    def has_lone_periods(self) -> bool:
        """Whether each period is one of the assumed clusters, and so shows no spread of them."""
        if self.assumed_cluster is None:
            return False
        period, cluster = self.periods[0].n_unique(), self.options["cluster"].n_unique()
        return bool(self.rows.select(cluster < 2 * period).item())

    def split(self, request: Request, key: str | None) -> Request:
        """With that key alone, if the request has it, under the name "key"."""
        if key is not None and key == self.time and self.has_lone_periods:
            request = replace(request, design=replace(request.design, dependence=Independent()))
        is_held = key is not None and key in request.keys
        return replace(request, keys={"key": request.keys[str(key)]} if is_held else {})

    def paired(self, request: Request, metrics: Collection[str]) -> Request:
        """Of the models against the baseline."""
        assert self.baseline is not None
        request = replace(request, baseline=request.models[self.baseline[0]])
        return request.narrowed(request.keys, metrics, self.models)

    @property
    def points(self) -> dict[str, pl.Expr]:
        """Each model's point prediction, and the baseline's."""
        given = {k: x.y_pred if isinstance(x, Model) else x for k, x in self.all_models.items()}
        return {name: to_expr("report", "y_pred", x) for name, x in given.items()}

    @property
    def predicts_means(self) -> bool:
        """Whether each row's prediction is one number that its truth should average to."""
        task, options = self.task, self.options
        if task is None or options["per"] is not None or options["labels"] is not None:
            return False
        columns = (x.alias(str(i)) for i, x in enumerate(self.points.values()))
        is_flat = not any(x.is_nested() for x in self.rows.clear().select(columns).dtypes)
        return is_flat and task.kind != "classes" and task.output in ("numbers", "probabilities")

    @property
    def all_models(self) -> dict[str, pl.Expr | Model]:
        return {**self.models, **dict([self.baseline] if self.baseline else [])}

    @property
    def splits(self) -> dict[str, pl.Expr]:
        return {**self.keys, **({} if self.time is None else {self.time: self.periods[0]})}

    @property
    def rates(self) -> list[str]:
        """The metrics that compare between segments. A count grows with its segment."""
        return [name for name in self.best if self.choices[name].metric.shape == "number"]

    @property
    def has_repeats(self) -> bool:
        return self.options["weights"] is not None and self.options["weight_kind"] == "frequency"

    @property
    def current(self) -> pl.DataFrame:
        """The rows that are not the reference's."""
        return self.rows if self.is_reference is None else self.rows.filter(~self.is_reference)

    @property
    def now(self) -> Request:
        request, flags = self.request, self.is_reference
        return request if flags is None else replace(request, frame=request.frame.filter(~flags))

    @functools.cached_property
    def usual(self) -> float | None:
        """The share of positives, that of the commonest class, or the mean of a regression."""
        if self.task is None or self.y_true is None:
            return None
        label, weights = self.options["pos_label"], self.options["weights"]
        weight = to_expr("report", "weights", 1.0 if weights is None else weights).cast(pl.Float64)
        rows = self.rows.with_columns(truth=self.y_true, weight=weight).drop_nulls("truth")
        truth, weight = pl.col("truth"), pl.col("weight")
        if self.task.kind == "classes":
            truth = truth == truth.max_by(weight.sum().over(truth))
        elif self.task.kind == "binary":
            truth = (
                truth.cast(pl.String) == label
                if isinstance(label, str)
                else truth.cast(pl.Float64) == (1 if label is None else label)
            )
        finite = rows.with_columns(truth=truth.cast(pl.Float64)).filter(pl.col("truth").is_finite())
        mean: float = finite.select(weight.dot("truth") / weight.sum()).item()
        return mean if math.isfinite(mean) else None

    @functools.cached_property
    def is_reference_later(self) -> bool:
        """Whether the times show that the reference mostly comes after the other rows."""
        assert self.reference is not None
        if self.time is None or self.is_time_text or not self.has_time(self.reference):
            return False
        time = self.periods[-1].alias("time")
        then, now = (x.select(time).to_series() for x in (self.reference, self.current))
        ranks = pl.concat([then, now.cast(then.dtype, strict=False)]).rank().to_frame()
        return bool(ranks.select(pl.first().head(len(then)).mean() > pl.first().mean()).item())

    def has_time(self, rows: pl.DataFrame) -> bool:
        return _holds_alike(rows, self.rows, self.periods)

    def both(self) -> tuple[pl.DataFrame, pl.Series] | None:
        """The rows with the reference's, and which those are. None if their columns differ."""
        if self.is_reference is not None:
            return self.rows, self.is_reference
        assert self.reference is not None
        names = self.reference.columns
        if self.rows.select(map(column, names)).schema != self.reference.schema:
            return None
        rows = pl.concat([self.reference, self.rows], how="diagonal")
        return rows, pl.int_range(len(rows), eager=True) < len(self.reference)

    def gap(self, metric: str, value: float, other: float) -> float:
        """How much worse a value is, as a share of how far the other is from the best."""
        better, bounds = self.best[metric], self.choices[metric].metric.bounds
        best = best_value(better) if best_value(better) is not None else bounds[better == "higher"]
        gap: float = badness(value, better) - badness(other, better)
        return gap / max(abs(other - (best or 0.0)), abs(gap) / 10, 1e-300)

    def options_for(self, metrics: Collection[object]) -> dict[str, Any]:
        """The options for a table of some metrics, which refuses one that none of them takes."""
        chosen = [MetricChoice.of("report", self.metrics.get(str(x), x)).metric for x in metrics]
        unused = [x for x in FOR_METRICS if not any(metric.takes(x) for metric in chosen)]
        return {**self.options, **dict.fromkeys(unused)}

    def request_of(
        self,
        metrics: Mapping[str, Any],
        baseline: object = None,
        by: Keys | None = None,
        **changed: Any,
    ) -> Request:
        """Of the models on other metrics, or against another baseline."""
        given = self.rows, self.y_true, self.models, metrics, self.options_for(metrics) | changed
        return parse("report", *given, level=self.level, baseline=baseline, by=by)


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
    max_missing: float,
    level: float,
    options: Mapping[str, Any],
) -> Subject:
    reads = y_true, y_pred, metrics, by, time, baseline, reference, features, options
    frame, schema = converted("report", frame, *reads)
    source, arguments = lazy("report", frame), Arguments("report", schema)
    outputs = {*evaluate.COLUMNS, *compare.COLUMNS, *compare_groups.COLUMNS}
    keys, times = arguments.keys(by, outputs), arguments.keys(time, outputs, "time")
    watched = {} if features is None else arguments.columns("features", features, times)
    rival = {} if baseline is None else arguments.models(baseline)
    if len(times) > 1 or len(rival) > 1:
        raise ValueError("report: `time` and `baseline` must each be one column.")
    models = arguments.models(y_pred, unless=[*keys, *times, *rival], y_true=y_true)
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
        task = task_of(
            _holding(source, _names([x.expr for x in inputs])), inputs[0], inputs[1:], options
        )
    if metrics is None and task is None:
        raise ValueError(
            "report: the dtypes of the truth and the predictions do not show one task. Pass "
            "metrics=, from pm.catalog()."
        )
    chosen = task.metrics if metrics is None and task is not None else metrics
    assert chosen is not None
    choices = choices_by_name("report", chosen, options)
    if len(choices) * len(points) > MAX_SCORES or len(keys) > MAX_KEYS:
        raise ValueError(
            f"report: it takes at most {MAX_SCORES} models times metrics, and {MAX_KEYS} keys in "
            "`by`. For more, use pm.evaluate."
        )

    scored = {name: plain(x) for name, x in {**models, **rival}.items()}
    splits = {name: x.expr for name, x in {**keys, **times}.items()}

    def request_of(
        rows: object, by: Mapping[str, pl.Expr], names: Collection[str] = scored, **more: object
    ) -> Request:
        given = plain(truth), {name: scored[name] for name in names}, chosen, {**options, **more}
        numbered = [key.alias(str(place)) for place, key in enumerate(by.values())]
        request = parse("report", rows, *given, level=level, by=numbered)
        return replace(request, keys=dict(zip(by, request.stored_keys, strict=True)))

    needed = request_of(source, {}).binding.columns_read
    others = [x.expr for x in [*keys.values(), *times.values(), *watched.values()]]
    others += [reference] if isinstance(reference, pl.Expr) else []
    rows = _holding(source, [*needed, *_names(others)])
    if rows.is_empty():
        raise ValueError("report: `frame` has no rows.")
    periods = [period for x in times.values() for period in _periods(rows, x)]
    splits |= dict(zip(times, periods, strict=False))
    wanted = dict.fromkeys([*needed, *_names(others[: len(keys) + len(times) + len(watched)])])
    flags, old = _split(rows, reference, list(wanted), periods)
    lacking: list[str] = []
    if flags is None and old is not None:  # The baseline is not scored in the reference.
        lacking = [x for x in request_of(source, {}, models).binding.columns_read if x not in old]
    if lacking and not watched:
        raise ValueError(
            f"report: `reference` lacks {min(lacking)!r}, so it cannot be scored. To test it for "
            "drift, pass features=."
        )
    # A unit of `per` lies in no one range.
    ranges = {
        name: x.expr for name, x in watched.items() if name not in splits and options["per"] is None
    }
    has_design = any(options.get(x) is not None for x in (*DEPENDENCES, "per"))
    assumed, cluster = (None, {}) if has_design or not periods else _cluster(rows, periods[-1])
    request, before = request_of(rows, splits | ranges, scored, **cluster).in_memory(), None
    if flags is not None:
        before = replace(request, frame=request.frame.filter(flags))
    elif old is not None and not lacking:
        # A key such as a quantile bin would mean something else there.
        held = {
            name: x.expr
            for name, x in keys.items()
            if set(x.expr.meta.root_names()) <= set(old.columns) and not x.traits & OF_OTHER_ROWS
        }
        held |= {name: splits[name] for name in times if _holds_alike(old, rows, periods)}
        theirs = cluster if _holds_alike(old, rows, periods) else {}
        before = request_of(old, held, models, **theirs).in_memory()
    text = rows.select(periods[:1]).select(pl.selectors.string(include_categorical=True))
    return Subject(
        rows=rows,
        y_true=plain(truth),
        models={name: scored[name] for name in models},
        baseline=next(((name, scored[name]) for name in rival), None),
        metrics=dict(zip(choices, _listed(chosen), strict=True)),
        max_missing=max_missing,
        best=Directions.known("report", choices, better),
        task=task,
        is_task_assumed=metrics is None,
        keys={name: x for name, x in splits.items() if name not in times},
        time=next(iter(times), None),
        periods=periods,
        is_time_text=any(not text.select(sorts_as_time(pl.first())).item() for _ in text.columns),
        features={name: x.expr.alias(name) for name, x in watched.items()},
        ranges=list(ranges),
        reference=old,
        is_reference=flags,
        request=request,
        before=before,
        reference_lacks=lacking,
        options={**options, **cluster},
        assumed_cluster=assumed,
    )


def _cluster(
    rows: pl.DataFrame, time: pl.Expr
) -> tuple[Literal["day", "time"] | None, dict[str, pl.Expr]]:
    """Rows of one day share its weather and its outages, so they are no independent evidence."""
    dtype = rows.select(time).dtypes[0]
    units: dict[Literal["day", "time"], pl.Expr] = {"time": time}
    if dtype in (pl.Date, pl.Datetime):
        units = {"day": time.dt.date(), **units}
    for name, unit in units.items():
        count, known = rows.select(a=unit.drop_nulls().n_unique(), b=unit.count()).row(0)
        if _FEWEST_CLUSTERS <= count < known:
            return name, {"cluster": unit}
    return None, {}


def _listed(metrics: Metrics) -> list[object]:
    return list(metrics.values()) if isinstance(metrics, Mapping) else as_list(metrics)


def _names(exprs: list[pl.Expr]) -> list[str]:
    return list(dict.fromkeys(name for expr in exprs for name in expr.meta.root_names()))


def _holds_alike(other: pl.DataFrame, rows: pl.DataFrame, times: Sequence[pl.Expr]) -> bool:
    """Whether another frame has the time too, and not as text where it is a date."""
    return all(
        name in other and other[name].dtype.is_temporal() == rows[name].dtype.is_temporal()
        for name in _names(list(times))
    )


def _holding(source: pl.LazyFrame, names: list[str]) -> pl.DataFrame:
    return source.select(map(column, dict.fromkeys(names))).collect()


def _split(
    rows: pl.DataFrame, reference: object, wanted: list[str], periods: list[pl.Expr]
) -> tuple[pl.Series | None, pl.DataFrame | None]:
    """Which of the rows are the reference, if it is among them, and the reference's rows."""
    if reference is None:
        return None, None
    if isinstance(reference, pl.Expr):
        flags = rows.with_columns(reference.alias("flag"))["flag"]
        if flags.dtype != pl.Boolean:
            raise TypeError("report: `reference` must be a frame, or a Boolean expression on rows.")
        # A row with no time is not known to come after the reference, so it stays null.
        has_time = rows.select(periods[0].is_not_null()).to_series() if periods else True
        flags = flags.fill_null(pl.when(has_time).then(False))
        if flags.all() or not flags.any():
            raise ValueError(f"report: `reference` matches {'every' if flags.any() else 'no'} row.")
        return flags, rows.filter(flags)
    other = lazy(
        "report", converted("report", reference, wanted, argument="reference")[0], "reference"
    )
    if other.head(1).collect().is_empty():
        raise ValueError("report: `reference` has no rows. Check its filter.")
    return None, _holding(other, [x for x in wanted if x in other.collect_schema()])


def _periods(rows: pl.DataFrame, time: Column) -> list[pl.Expr]:
    """First the shortest period of which there are few enough, and then the shorter ones."""
    exact = time.expr
    times = rows.select(exact.unique().drop_nulls()).to_series()
    if len(times) <= MOST_PERIODS:
        return [exact]
    if times.dtype in (pl.String, pl.Categorical):
        text = times.cast(pl.String)
        if not text.str.contains(_ISO_DAY).all():
            return [exact]
        # Any clock is read as it stands, whatever its zone.
        written = exact.cast(pl.String).str.replace(" ", "T")
        exact = written.str.head(10).str.to_date("%Y-%m-%d")
        if text.str.contains(_ISO_MINUTE).all():
            exact = written.str.extract(_ISO_MINUTE, 0).str.to_datetime("%Y-%m-%dT%H:%M")
        times = rows.select(exact.unique().drop_nulls()).to_series()
    if times.dtype in (pl.Date, pl.Datetime):
        sizes = [x for x in _PERIODS if times.dtype == pl.Datetime or x not in ("1s", "1m", "1h")]
        fit = (x for x in sizes if times.dt.truncate(x).n_unique() <= _PERIODS[x])
        shorter = sizes[: sizes.index(next(fit, "1y")) + 1]
        return [*(period_start(exact, times.dtype, x) for x in reversed(shorter)), exact]
    if not times.dtype.is_numeric():
        return [exact]
    numbers = times.cast(pl.Float64)
    span = (
        numbers.filter(numbers.is_finite()).to_frame("x").select(pl.max("x") - pl.min("x")).item()
    )
    size = 10 ** math.floor(math.log10(span / MOST_PERIODS))
    step: float = next(size * x for x in (1, 2, 5, 10, 20) if span / (size * x) < MOST_PERIODS - 1)
    steps = [x for x in (step, step / 5) if x >= 1 or times.dtype.is_float()]
    return [
        *((exact.cast(pl.Float64) // x * x).round_sig_figs(15).cast(time.dtype) for x in steps),
        exact,
    ]
