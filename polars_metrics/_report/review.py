"""The tables of a report, in full."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.columns import to_expr
from polars_metrics._metrics import curves
from polars_metrics._metrics.reports import confusion_matrix
from polars_metrics._pipeline.decide.doubts import DOUBT
from polars_metrics._pipeline.decide.holm import holm
from polars_metrics._pipeline.decide.verdicts import with_verdicts
from polars_metrics._pipeline.frames import plain_errors, warn
from polars_metrics._pipeline.observe.observe import observe
from polars_metrics._pipeline.progress import Bar
from polars_metrics._pipeline.run import tabulate
from polars_metrics._pipeline.study import Study
from polars_metrics._pipeline.summarise.summariser import summarise
from polars_metrics._report.subject import Subject
from polars_metrics._tables import compare, compare_groups
from polars_metrics._tables.drifts.drift import drift
from polars_metrics._tables.evaluate import scores
from polars_metrics._tables.slices.worst_segments import check_search, searched
from polars_metrics._uncertainty.models import Model

# A table is known by its kind, and by the key of its segments. "scores" is `evaluate`, and
# "baseline" is `compare`. "groups" tests segments against each other, and "changes" tests rows
# against the reference's. Any other has the name of its function.
Name: TypeAlias = tuple[str, str | None]
Step: TypeAlias = tuple[Name, Callable[[], pl.DataFrame | None]]

# A smaller segment's metric would nearly be one of its rows.
FEWEST_ROWS = 5
_MOST_CLASSES_DRAWN = 15
_CALIBRATION_BINS = 15


@dataclass(frozen=True, eq=False)
class Review:
    subject: Subject
    tables: dict[Name, pl.DataFrame] = field(default_factory=dict)
    # For each key, how many of its segments are too small to show.
    too_small: dict[str, int] = field(default_factory=dict)
    # How many comparisons got no full test, by cause.
    doubts: Counter[str] = field(default_factory=Counter)


def review_of(subject: Subject, bar: Bar) -> Review:
    review = Review(subject)
    for (kind, key), step in bar([*_scores(subject), *_tests(subject), *_curves(subject)]):
        if (table := step()) is None:
            continue
        if key is not None:
            size = pl.col("n").max().over(table[key])
            if kind == "scores":
                review.too_small[key] = table.filter(size < FEWEST_ROWS)[key].n_unique()
            table = table.filter(
                pl.col("n") >= FEWEST_ROWS if kind != "scores" else size >= FEWEST_ROWS
            )
        if DOUBT in table:
            review.doubts.update(table[DOUBT].drop_nulls())
            table = table.drop(DOUBT)
        if not table.is_empty() or kind == "worst_segments":
            review.tables[kind, key] = table
    review.tables.update(_corrected_together(review))
    return review


def _corrected_together(review: Review) -> dict[Name, pl.DataFrame]:
    """One correction for all the verdicts, or each table would add its own false alarms."""
    tested = {name: table for name, table in review.tables.items() if "verdict" in table.columns}
    if not tested:
        return {}
    p_values = pl.concat(table.select("p_value") for table in tested.values())
    adjusted, start = p_values.select(holm(pl.col("p_value"))).to_series(), 0
    for name, table in tested.items():
        own = pl.lit(adjusted.slice(start, len(table)))
        judged = with_verdicts(table.lazy(), review.subject.best, own, review.subject.level)
        tested[name], start = judged.collect(), start + len(table)
    return tested


def _splits(subject: Subject) -> dict[str, pl.Expr]:
    return {**subject.keys, **dict([subject.time] if subject.time else [])}


def _scores(subject: Subject) -> Iterator[Step]:
    for key in [None, *_splits(subject)]:
        yield ("scores", key), functools.partial(scores, subject.study.narrowed(_listed(key)))


def _listed(key: str | None) -> list[str]:
    return [] if key is None else [key]


def _tests(subject: Subject) -> Iterator[Step]:
    if subject.baseline is not None and subject.best:
        study = replace(subject.study, baseline=subject.study.models[subject.baseline[0]])
        for key in [None, *subject.keys]:
            paired = study.narrowed(_listed(key), subject.best, subject.models)
            yield (
                ("baseline", key),
                functools.partial(
                    compare.comparison, paired, subject.best, None, (*compare.OUTPUTS, DOUBT)
                ),
            )
    # A count grows with its segment.
    rates = [x for x in subject.best if subject.scorers[x].metric.shape == "number"]
    if rates:
        yield from _group_tests(subject, rates)
    if rates and subject.keys:
        yield ("worst_segments", None), functools.partial(_worst, subject, rates[0])
    if subject.features and subject.reference is not None:
        name, period = subject.time or (None, None)
        frames, columns = (subject.current, subject.reference), list(subject.features.values())
        yield ("drift", name), lambda: drift(*frames, columns, by=period, level=subject.level)


def _group_tests(subject: Subject, metrics: Sequence[str]) -> Iterator[Step]:
    before, time = subject.before, _listed(subject.time[0] if subject.time else None)

    outputs = (*compare_groups.OUTPUTS, DOUBT)

    def groups(key: str) -> Any:
        study = subject.study.narrowed([key], metrics, subject.models)
        decide = functools.partial(compare_groups.tested, study, best=subject.best)
        return tabulate(study, compare_groups.FIELDS, outputs, decide)

    def changes(before: Study, keys: Sequence[str]) -> Any:
        """The two sides meet as summaries, so each keeps its own dtypes."""
        now = subject.now.narrowed(keys, metrics, subject.models)
        old = before.narrowed([x for x in keys if x in before.keys], metrics, subject.models)
        theirs = summarise(observe(old, old.bound()), compare_groups.FIELDS)
        theirs = theirs.rename({stored: now.keys[name] for name, stored in old.keys.items()})
        within = [now.keys[name] for name in keys if name not in time]

        def decide(own: pl.LazyFrame) -> pl.LazyFrame:
            sides = own.with_columns(is_reference=False), theirs.with_columns(is_reference=True)
            both = pl.concat(sides, how="diagonal_relaxed")
            return compare_groups.tested(now, both, subject.best, within)

        return tabulate(now, compare_groups.FIELDS, outputs, decide)

    for key in _splits(subject) if before is None else subject.keys:
        yield ("groups", key), functools.partial(groups, key)
    if before is not None:
        for split in [None, *time, *(key for key in subject.keys if key in before.keys)]:
            yield ("changes", split), functools.partial(changes, before, _listed(split))


def _worst(subject: Subject, name: str) -> pl.DataFrame | None:
    model_name = next(iter(subject.models))
    study = subject.study.narrowed(subject.keys, [name], [model_name])
    try:
        check_search(study)
        # What went untested names segments, some of which are too small to show.
        found, _ = searched(study, subject.best[name])
    except (ValueError, pl.exceptions.InvalidOperationError) as refusal:
        # The other tables have accepted the data, so this is the search's own reason.
        warn(f"report: the worst segments were not searched for. {refusal}")
        return None
    return found.with_columns(model=pl.lit(model_name), metric=pl.lit(name))


def _binned_means(subject: Subject) -> pl.DataFrame:
    """The mean truth and prediction of each model, in bins of its prediction."""
    actual, predicted, weight = map(pl.col, ("actual", "predicted", "weight"))
    given = subject.options["weights"]
    inputs = {"actual": subject.y_true, "weight": 1 if given is None else given}
    bins = max(min(_CALIBRATION_BINS, len(subject.rows) // (2 * FEWEST_ROWS)), 1)
    tables = []
    for name, model in subject.all_models.items():
        inputs["predicted"] = model.y_pred if isinstance(model, Model) else model
        columns = {k: to_expr("report", k, x).cast(pl.Float64) for k, x in inputs.items()}
        tables.append(
            subject.rows.with_columns(**columns)
            .filter(actual.is_finite(), predicted.is_finite(), weight > 0)
            .group_by(bin=(predicted.rank("min").cast(pl.Int64) - 1) * bins // pl.len())
            .agg(*(x.dot(weight) / weight.sum() for x in (predicted, actual)), n=pl.len())
            .filter(pl.col("n") >= FEWEST_ROWS)
            .sort("bin")
            .select(pl.lit(name).alias("model"), predicted, actual, "n")
        )
    return pl.concat(tables)


def _curves(subject: Subject) -> Iterator[Step]:
    task, options = subject.task, subject.options
    if task is None or subject.y_true is None or options["per"] is not None:
        return

    def table(curve: Callable[..., pl.Expr], *taken: str, **more: object) -> pl.DataFrame:
        """A row for each model."""
        rows = []
        for name, model in subject.all_models.items():
            given = {option: options[option] for option in (*taken, "pos_label", "weights")}
            if isinstance(model, Model) and "threshold" in given and model.threshold is not None:
                given["threshold"] = model.threshold
            point = model.y_pred if isinstance(model, Model) else model
            with plain_errors():
                rows.append(
                    subject.rows.select(
                        pl.lit(name).alias("model"), curve(subject.y_true, point, **given, **more)
                    )
                )
        return pl.concat(rows, how="vertical_relaxed")

    if task.kind == "regression":
        yield ("binned_means", None), functools.partial(_binned_means, subject)
    is_declared = options["labels"] is not None  # These curves cannot be told the classes.
    if task.kind == "binary" and task.output != "labels" and not is_declared:
        for curve in (curves.roc_curve, curves.pr_curve, curves.gain_curve):
            yield (curve.__name__, None), functools.partial(table, curve)
    if task.output == "probabilities" and (task.kind == "binary" or subject.is_task_assumed):
        bins = {"n_bins": _CALIBRATION_BINS, "strategy": "quantile"}
        yield ("calibration_curve", None), lambda: table(curves.calibration_curve, "labels", **bins)

    def confusion() -> pl.DataFrame | None:
        matrices = table(confusion_matrix, "labels", "threshold")
        cells = matrices["confusion_matrix"].explode().struct.unnest()
        classes = pl.concat([cells["actual"], cells["predicted"]]).n_unique()
        return matrices if classes <= _MOST_CLASSES_DRAWN else None

    if task.has_labels:
        yield ("confusion_matrix", None), confusion
