"""The tables of a report, in full. A table's segment or period is in its column `key`."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field, replace
from typing import TypeAlias

import polars as pl

from polars_metrics._engine.frames import plain_errors
from polars_metrics._engine.request import Request
from polars_metrics._engine.table import Pairs, Summaries
from polars_metrics._report import curves, features, naive, over_time, shifts
from polars_metrics._report.subject import FEWEST_ROWS, Name, Subject
from polars_metrics._report.wording import listing, shortened
from polars_metrics._stats.holm import holm
from polars_metrics._tables import compare, compare_groups, evaluate
from polars_metrics._tables.drifts.drift import drift
from polars_metrics._tables.progress import Bar
from polars_metrics._tables.slices.worst_segments import MIN_ROWS, check_search, searched

Step: TypeAlias = tuple[Name, Callable[[], pl.DataFrame | None]]

# With the count of observations, by which small segments are hidden.
_SCORES, _PAIRS, _GROUPS = ((*x.COLUMNS, "size") for x in (evaluate, compare, compare_groups))
TOP, _MOST_SEARCHED, _MOST_EXPLAINED = 10, 5, 3
# The share of the chance of a false alarm that each search gets.
_OF_SEARCH = 1 / 3
# Noise alone gives fewer rows than this a drift score of over 0.05.
_STEADY_ROWS = 200
# The kinds of table that read no other, with the slowest first.
_APART = (
    *("worst_ranges", "worst_segments", "baseline", "monitor", "actual_vs_expected"),
    *("calibration_curve", "decompose", "roc_curve", "pr_curve", "gain_curve", "calibration"),
)


@dataclass(frozen=True)
class Untested:
    topic: str
    what: str
    why: str
    # Whether it is about a small share of the rows.
    is_minor: bool = False


@dataclass(frozen=True, eq=False)
class Review:
    subject: Subject
    tables: dict[Name, pl.DataFrame] = field(default_factory=dict)
    # For each key, how many of its segments are too small to show.
    too_small: dict[str, int] = field(default_factory=dict)
    # The checks that gave no table at all.
    skipped: list[Untested] = field(default_factory=list)


def review_of(subject: Subject, bar: Bar) -> Review:
    review = Review(subject)
    steps = dict(_Steps(review).all())
    # Most of these queries keep only one core busy, so some run beside the others.
    pool = ThreadPoolExecutor(2)
    try:
        for name in (name for kind in _APART for name in steps if name[0] == kind):
            steps[name] = pool.submit(steps[name]).result
        for (kind, key), step in bar(steps.items()):
            with plain_errors():
                table = step()
            if table is not None:
                review.tables[kind, key] = _without_small(review, kind, key, table)
    finally:
        pool.shutdown(cancel_futures=True)
    review.skipped.sort(key=astuple)  # Not by which thread was quicker.
    parts = {name: x for name, x in review.tables.items() if name[1] and "verdict" in x}
    review.tables.update(_corrected_together(subject, parts))
    with plain_errors():
        review.tables.update(shifts.tables(subject, review.tables))
    return review


def _without_small(review: Review, kind: str, key: str | None, table: pl.DataFrame) -> pl.DataFrame:
    """A segment of a few rows would nearly show them. One with no scored row shows nothing."""
    if key is None or "size" not in table:
        return table
    size = pl.col("size")
    if kind != "scores":
        shown = review.tables["scores", key]["key"].implode()
        is_shown = pl.col("key").is_in(shown, nulls_equal=True)
        return table.filter(is_shown, (size >= FEWEST_ROWS) | (size == 0))
    is_blank = (size == 0) & (pl.col("n_missing") >= FEWEST_ROWS)
    shown_rows = table.filter(((size >= FEWEST_ROWS) | is_blank).any().over("key"))
    review.too_small[key] = table["key"].n_unique() - shown_rows["key"].n_unique()
    return shown_rows


def _corrected_together(
    subject: Subject, tested: dict[Name, pl.DataFrame]
) -> dict[Name, pl.DataFrame]:
    """One correction for all the segments and periods, or each table would add false alarms."""
    if not tested:
        return {}
    p_values = pl.concat(table.select("p_value") for table in tested.values())
    adjusted, start, judged = p_values.select(holm(pl.col("p_value"))).to_series(), 0, {}
    for name, table in tested.items():
        own, start = pl.lit(adjusted.slice(start, len(table))), start + len(table)
        judged[name] = naive.corrected(table, own, subject.best, subject.level)
    return judged


class _Steps:
    def __init__(self, review: Review) -> None:
        self._review, self._subject = review, review.subject
        self._scores: dict[str | None, pl.DataFrame] = {}

    def all(self) -> Iterator[Step]:
        subject, step = self._subject, functools.partial
        splits: list[str | None] = [None, *subject.splits]
        yield from ((("scores", key), step(self._scored, key)) for key in splits)
        yield ("chance", None), self._against_a_guess
        if subject.baseline is not None and subject.best:
            yield from ((("baseline", key), step(self._paired, key)) for key in splits)
        if subject.rates:
            for name in subject.splits if subject.before is None else subject.keys:
                yield ("groups", name), step(self._against_others, name)
            if lacking := subject.reference_lacks:
                what = "Whether the model has got worse since the reference"
                why = f"the reference lacks {listing([shortened(x) for x in lacking])}"
                self._review.skipped.append(Untested("time", what, why, is_minor=True))
            if (before := subject.before) is not None:
                for key in (x for x in splits if x not in subject.keys or x in before.keys):
                    yield ("changes", key), step(self._against_reference, before, key)
                yield ("monitor", None), step(over_time.monitored, subject)
                for name in [x for x in subject.keys if x in before.keys][:_MOST_EXPLAINED]:
                    yield ("explain_change", name), step(self._explained, name)
            if keys := list(subject.keys):
                # Every segment that the page shows is searched, so that an all-clear covers them.
                yield ("worst_segments", None), step(self._searched, keys, 2, FEWEST_ROWS)
            if subject.ranges:
                yield (
                    ("worst_ranges", None),
                    step(self._searched, list(subject.ranges), 1, MIN_ROWS),
                )
            yield ("neighbours", None), self._neighbours
        yield ("actual_vs_expected", None), step(features.expectations, subject)
        if subject.features:
            yield ("drift", subject.time), self._drift
            if subject.time is not None:
                yield ("drift", None), self._pooled_drift
        self._note_what_is_ruled_out()
        yield ("classes", None), self._classes
        yield from (((name, None), table) for name, table in curves.steps(subject))

    def _of(self, request: Request, key: str | None) -> Summaries:
        return Summaries(self._subject.split(request, key), self._subject.best)

    def _computed(self, request: Request, key: str | None) -> pl.DataFrame:
        """Once for both the scores and the tests between segments."""
        summaries = self._of(request, key)
        compare_groups.with_verdicts(summaries, has_reference=False).finishing(_GROUPS)
        summaries.finishing(_SCORES)
        return summaries.computed().collect()

    def _scored(self, key: str | None) -> pl.DataFrame:
        request = self._subject.request
        self._scores[key] = self._computed(request, key)
        return self._of(request, key).finishing(_SCORES)(self._scores[key].lazy()).collect()

    def _against_a_guess(self) -> pl.DataFrame | None:
        if (table := naive.compared(self._subject)) is None:
            why = "no guess is known for these labels and metrics"
            what = "Whether the model beats a naive guess"
            self._review.skipped.append(Untested("chance", what, why))
        return table

    def _paired(self, key: str | None) -> pl.DataFrame:
        subject = self._subject
        metrics = [subject.first] if key is not None and key == subject.time else subject.best
        request = subject.paired(subject.split(subject.request, key), metrics)
        pairs = Pairs(request, subject.best, subject.max_missing)
        table: pl.DataFrame = compare.with_verdicts(pairs).table(_PAIRS)
        return table

    def _against_others(self, key: str) -> pl.DataFrame:
        return self._unpaired(self._scores[key], key, [])

    def _against_reference(self, before: Request, key: str | None) -> pl.DataFrame:
        """The two sides meet as summaries, so each keeps its own dtypes."""
        subject = self._subject
        metrics = subject.rates if key is None else subject.rates[:1]
        now, before = (x.narrowed(x.keys, metrics, subject.models) for x in (subject.now, before))
        later = self._computed(now, key).with_columns(is_reference=False)
        # The reference's periods are pooled, and may be in another time zone.
        within = [now.keys[key]] if key is not None and key in self._subject.keys else []
        earlier = self._computed(before, key).with_columns(is_reference=True)
        if key is not None and key in before.keys:
            theirs, earlier = earlier[before.keys[key]], earlier.drop(before.keys[key])
            earlier = earlier.with_columns(theirs.alias(name) for name in within)
        for name in within:
            if later[name].dtype.is_integer() and earlier[name].dtype.is_float():
                # pandas holds whole numbers as floats once one is missing.
                whole = earlier.filter(pl.col(name).fill_null(0) % 1 == 0)
                earlier = whole.cast({name: later[name].dtype})
        return self._unpaired(pl.concat([later, earlier], how="diagonal_relaxed"), key, within)

    def _unpaired(
        self, summaries: pl.DataFrame, key: str | None, within: list[str]
    ) -> pl.DataFrame:
        subject = self._subject
        rows = summaries.filter(
            pl.col("model").is_in(list(subject.models)), pl.col("metric").is_in(subject.rates)
        )
        groups = compare_groups.with_verdicts(
            self._of(subject.request, key), "is_reference" in rows, within
        )
        return groups.finishing(_GROUPS)(rows.lazy()).collect()

    def _explained(self, key: str) -> pl.DataFrame | None:
        changed = self._review.tables["changes", None].filter(
            pl.col("verdict").is_in(["better", "worse"])
        )
        if changed.is_empty():
            return None
        first = changed.sort(pl.col("verdict") != "worse", maintain_order=True)
        return over_time.explained(self._subject, key, first["model"][0], first["metric"].to_list())

    def _searched(self, keys: list[str], depth: int, min_rows: int) -> pl.DataFrame | None:
        subject, tables = self._subject, []
        metric, request = subject.rates[0], subject.request
        level = 1 - (1 - subject.level) * _OF_SEARCH / min(len(subject.models), _MOST_SEARCHED)
        request = replace(request, settings=replace(request.settings, level=level))
        what = f"How the model does in some {'segments' if depth > 1 else 'ranges of the features'}"
        ranged = [x for x in features.ranged(subject) if x in keys]
        for model in list(subject.models)[:_MOST_SEARCHED]:
            own = request.narrowed(keys, [metric], [model])
            try:
                check_search(own, depth)
                found, untested = searched(own, subject.best[metric], ranged, depth, min_rows, TOP)
            except (ValueError, pl.exceptions.InvalidOperationError) as refusal:
                # The other tables have accepted the data, so this is the search's own reason.
                why = str(refusal).partition(": ")[2].partition(". ")[0].rstrip(".")
                self._review.skipped.append(Untested("segment", what, why))
                return None
            tables.append(found.with_columns(model=pl.lit(model), metric=pl.lit(metric)))
            if untested:  # Its own words may name a segment that is too small to show.
                why = "they have too few scored rows, or no defined value"
                self._review.skipped.append(Untested("segment", what, why, is_minor=True))
        if len(subject.models) > _MOST_SEARCHED:
            why = f"only the first {_MOST_SEARCHED} models are searched"
            self._review.skipped.append(Untested("segment", "Where the other models fail", why))
        return pl.concat(tables)

    def _neighbours(self) -> pl.DataFrame | None:
        tables = [
            table
            for (kind, _), found in self._review.tables.items()
            if kind.startswith("worst")
            for table in features.neighbours(self._subject, kind, found)
        ]
        return pl.concat(tables) if tables else None

    def _drift(self) -> pl.DataFrame | None:
        subject = self._subject
        if subject.reference is None:
            why = "no reference data was given"
            self._review.skipped.append(Untested("drift", "Whether the features have moved", why))
            return None
        if subject.options["weights"] is not None:
            what, why = "Whether the features have moved by weight", "drift counts each row once"
            self._review.skipped.append(Untested("drift", what, why))
        if subject.time is None:
            return self._drift_by(None)
        return self._drift_by(subject.periods[0].alias("key")).filter(pl.col("n") >= FEWEST_ROWS)

    def _pooled_drift(self) -> pl.DataFrame | None:
        """Small periods may each miss a drift that they share, or overstate its score."""
        if (periods := self._review.tables.get(("drift", self._subject.time))) is None:
            return None
        if (periods["drifted"] & (periods["n"] >= _STEADY_ROWS)).any():
            return None
        table = self._drift_by(None)
        return table if table["drifted"].any() else None

    def _drift_by(self, by: pl.Expr | None) -> pl.DataFrame:
        subject = self._subject
        assert subject.reference is not None
        columns = list(subject.features.values())
        return drift(
            subject.current, subject.reference, columns, by=by, within=[], level=subject.level
        )

    def _classes(self) -> pl.DataFrame | None:
        """The recall of each class, which is the accuracy among its rows."""
        subject, task = self._subject, self._subject.task
        if task is None or task.kind != "classes" or subject.options["per"] is not None:
            return None
        assert subject.y_true is not None
        recall = {"recall": "accuracy"}
        request = subject.request_of(recall, by=subject.y_true.alias("class"), method="auto")
        table: pl.DataFrame = Summaries(request).table(_SCORES)
        return table.filter(pl.col("size") >= FEWEST_ROWS).sort("upper", nulls_last=True)

    def _note_what_is_ruled_out(self) -> None:
        subject, task, skipped = self._subject, self._subject.task, self._review.skipped
        calibration = "calibration", "Whether the probabilities can be trusted"
        if subject.options["per"] is not None:
            checks = {
                ("segment", "Whether the model fails in a range of a feature"): subject.features,
                calibration: task and task.output == "probabilities",
                ("class", "Whether the model misses a class"): task and task.kind == "classes",
            }
            lost = (check for check, applies in checks.items() if applies)
            skipped += [Untested(*x, "it is scored by units, and not by rows") for x in lost]
        elif task is not None and task.output == "scores":
            why = "some predictions lie outside 0 to 1, so all were taken as scores"
            skipped.append(Untested(*calibration, why))
        elif task is not None and task.output == "probabilities" and not curves.is_judged(subject):
            why = "for several classes, that is checked only with the report's own metrics"
            skipped.append(Untested(*calibration, why, is_minor=True))
        if subject.before is not None and subject.rates:
            for key in (x for x in subject.keys if x not in subject.before.keys):
                what = f"Whether the model has got worse by {shortened(key)}"
                skipped.append(Untested("time", what, "the reference has no such key", True))
