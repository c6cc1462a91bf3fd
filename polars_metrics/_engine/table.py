"""What a table is written with: typed summaries, which come with their reasons and checks.

A table reads the columns that it needs, adds its own, and names those to show. Only what it reads
is computed. A row that cannot be judged gets a `reason`, and none of the table's decisions.
"""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from operator import methodcaller
from typing import Any, Self, TypeAlias

import polars as pl

from polars_metrics._core import options
from polars_metrics._engine import dask, forfeits, reasons
from polars_metrics._engine.arguments import check_free
from polars_metrics._engine.blame import WholeFrame
from polars_metrics._engine.checks import checked_whole
from polars_metrics._engine.directions import Directions, of_metric
from polars_metrics._engine.fields import FIELDS, Columns
from polars_metrics._engine.frames import like, plain_errors
from polars_metrics._engine.observe import rows_of
from polars_metrics._engine.request import Request
from polars_metrics._engine.routes import Route, in_place, routes
from polars_metrics._engine.stored.frame import LACKS
from polars_metrics._engine.summarise import in_order
from polars_metrics._frames.dask import is_dask
from polars_metrics._stats.intervals.interval import p_value
from polars_metrics._stats.proxy import LABEL

Step: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]
Routes: TypeAlias = Callable[[Request], Sequence[Route]]

MAX_MISSING = 0.05
REASON = pl.col("reason")
_IN_WORDS = ("verdict", "status")
# The fields of an interval or a test that must be numbers, and that a doubt takes away.
_INFERRED = ("lower", "upper", "floor", "ceiling", "variance", "t")
# In standard errors. A random sample of labels lies further out once in a million times.
_MOST_IMBALANCE = 5.0
_MOST_ROUNDING = 0.01


class Summaries(Columns):
    """A row for each segment, model and metric, sorted, with `reason`."""

    # Whether a model of long rows has a row in a segment where it has no data.
    _lists_absent_models = True
    max_missing = MAX_MISSING

    def __init__(self, request: Request, directions: Directions | None = None) -> None:
        super().__init__()
        # A worker of Dask has rows of its own, and must not be sent the whole frame with a step.
        self._source, self.request = request, request.without_frame()
        self.directions = directions or Directions()
        self._steps: Sequence[Step] = ()
        self._added: Sequence[str] = ()

    def with_columns(self, **columns: pl.Expr) -> Self:
        return self._then(lambda rows: rows.with_columns(**columns), list(columns))

    def pipe(self, step: Step, adds: Sequence[str] = ()) -> Self:
        """With any change to the frame of summaries, which is tried now to see what it reads.

        Where it makes a column with the name of a field, `adds` spares computing that field.
        """
        step(pl.LazyFrame())
        return self._then(step, adds)

    def decide(self, **decisions: pl.Expr) -> Self:
        """With columns that are null in a row with a reason, or "untested" if they are words."""
        untested = {name: pl.lit("untested" if name in _IN_WORDS else None) for name in decisions}
        is_sound = pl.when(REASON.is_null())
        return self.with_columns(
            **{k: is_sound.then(x).otherwise(untested[k]) for k, x in decisions.items()}
        )

    def table(self, columns: Sequence[str]) -> Any:
        """The keys and these columns, as the same kind of frame as the request's."""
        finish = self.finishing(columns)
        if is_dask(self._source.frame):
            return finished(self._source, self._routes(), finish)
        return like(self._source.frame, finish(self.computed()))

    def finishing(self, columns: Sequence[str]) -> Step:
        """From the summaries, as `computed` gives them, to the table."""
        request = self.request
        for name in (*columns, *request.details):
            if name in FIELDS and name not in self._added:
                getattr(self, name)
        if WholeFrame(request):
            self.read["cleared"] = None
        steps = [*self._safeguards(), *self._steps]
        if request.is_approximate and "lower" in self.read:
            steps.insert(0, methodcaller("with_columns", **self._widened_by_rounding()))
        if request.is_long and not self._lists_absent_models:
            steps.insert(0, methodcaller("filter", self.is_present))
        shown = outputs(request, columns)

        def finish(summaries: pl.LazyFrame) -> pl.LazyFrame:
            rows = in_order(in_place(request, summaries), request.stored_keys)
            rows = functools.reduce(lambda frame, step: step(frame), steps, rows)
            return rows.select(shown)

        return finish

    def computed(self) -> pl.LazyFrame:
        """The fields that have been read so far, of a Polars frame."""
        return _computed(self._source, self._routes())

    def _routes(self) -> Routes:
        return functools.partial(routes, fields=list(self.read), best=self.directions)

    def _then(self, step: Step, adds: Sequence[str] = ()) -> Self:
        later = copy.copy(self)
        later._steps, later._added = [*self._steps, step], [*self._added, *adds]
        return later

    def _safeguards(self) -> list[Step]:
        """The steps that add `reason`, and take away what a doubt makes misleading."""
        request, doubts, voided = self.request, self._doubts(), dict[str, pl.Expr]()
        if request.stored is not None:
            doubts.insert(0, self.not_stored)
        if LABEL in request.entries[0].calls[0].inputs:
            is_biased = self.imbalance.fill_nan(None) > _MOST_IMBALANCE
            doubts.append(reasons.first_of((is_biased, reasons.NOT_RANDOM)))
            estimates = [x for x in ("value", "baseline", "difference") if x in self.read]
            voided = {x: pl.when(is_biased).then(None).otherwise(x) for x in estimates}
        inferred = [name for name in _INFERRED if name in self.read]
        flaws = self._flaws()
        if inferred:
            flaws.append(reasons.of_interval(request.design, self.units, *map(pl.col, inferred)))
        if request.is_approximate:
            is_rough = self.error_bound.fill_nan(None) > _MOST_ROUNDING
            flaws.append(reasons.first_of((is_rough, reasons.ROUNDED)))
        if not doubts:
            return [lambda rows: rows.with_columns(reason=pl.coalesce(flaws))]
        doubt = pl.col("doubt")
        voided |= {x: pl.when(doubt.is_null()).then(x) for x in inferred}
        return [
            lambda rows: rows.with_columns(doubt=pl.coalesce(doubts)),
            lambda rows: rows.with_columns(reason=pl.coalesce(doubt, *flaws), **voided),
        ]

    @property
    def not_stored(self) -> pl.Expr:
        """The reason of a row that some stored sums touch which lack its call, or null."""
        is_stored = self.request.stored is not None
        return reasons.first_of((pl.col(LACKS) if is_stored else pl.lit(False), reasons.NOT_STORED))

    def _widened_by_rounding(self) -> dict[str, pl.Expr]:
        ranges = {name: x.metric.bounds for name, x in self.request.choices.items()}
        low, high = (of_metric({name: x[end] for name, x in ranges.items()}) for end in (0, 1))
        error = self.error_bound
        return {
            "lower": (self.lower - error).clip(low),
            "upper": (self.upper + error).clip(None, high),
        }

    def _doubts(self) -> list[pl.Expr]:
        """Why an interval would mislead, though it can be computed."""
        return []

    def _flaws(self) -> list[pl.Expr]:
        return [reasons.of_value(self.value, self.n), *self.forfeits("model", self.max_missing)]

    def forfeits(self, whose: str, most: float) -> list[pl.Expr]:
        """The reasons where a side itself left more than a share of the units with no value."""
        found: list[pl.Expr] = []
        for metric, cause in forfeits.causes(self.request).items():
            lost = self.n_forfeited if whose == "model" else self.n_forfeited_by_baseline
            reason = reasons.forfeited(cause, whose, lost, self.n + lost, most)
            found.append(pl.when(pl.col("metric") == metric).then(reason))
        return found


class Pairs(Summaries):
    """Each model beside its baseline, on the rows that both score.

    A pair has no interval or test where either side lacks more than `max_missing` of the other's
    rows, since the rest may be the easy ones.
    """

    _lists_absent_models = False

    def __init__(
        self,
        request: Request,
        directions: Directions | None = None,
        max_missing: float = MAX_MISSING,
    ) -> None:
        if directions is None:
            directions = Directions.known(request.caller, request.choices, None)
        super().__init__(request, directions)
        self.max_missing = checked_share(request.caller, max_missing)

    @property
    def harm(self) -> pl.Expr:
        """The difference, with the sign that makes higher worse."""
        return self.directions.harm(self.difference)

    def tested(self) -> Self:
        """With `p_value`, and a reason where no difference could earn a verdict."""
        found = self.with_columns(p_value=self.two_sided_p)
        return found.with_columns(reason=pl.coalesce(REASON, self.weakness(pl.col("p_value"))))

    @property
    def two_sided_p(self) -> pl.Expr:
        return p_value(self.t, self.df, self.df_of_signs, self.least_p)

    def weakness(self, p: pl.Expr) -> pl.Expr:
        """Such a test still counts in a correction, as leaving out failures would embolden it."""
        alpha, too_few = 1 - self.request.settings.level, reasons.too_few(self.request.design)
        has_floor = self.least_p_of_classes >= alpha
        return reasons.first_of(
            ((self.units <= 2) & (p >= alpha), too_few),
            ((self.least_p >= alpha) & (2 ** (1 - self.size) >= alpha), too_few),
            (has_floor & (2 ** (1 - self.units) >= alpha), too_few),
            (has_floor, reasons.RARE_CLASS),
            (p.fill_nan(None).is_null(), reasons.of_interval(self.request.design, self.units, p)),
        )

    def _doubts(self) -> list[pl.Expr]:
        own, theirs, shared = self.n_of_model, self.n_of_baseline, self.n_shared
        return [
            reasons.unscored("model", shared, theirs, self.max_missing),
            reasons.first_of(((theirs == 0) & (own > 0), reasons.NO_BASELINE)),
            reasons.unscored("baseline", shared, own, self._max_missing_of_baseline),
            *self.forfeits("model", self.max_missing),
            *self.forfeits("baseline", self._max_missing_of_baseline),
        ]

    @property
    def _max_missing_of_baseline(self) -> float:
        return self.max_missing

    def _flaws(self) -> list[pl.Expr]:
        return [*super()._flaws(), reasons.of_difference(self.difference)]


def finished(request: Request, routes: Routes, finish: Step) -> Any:
    """What `finish` makes of all the routes' rows, as the same kind of frame as the request's."""
    if not is_dask(request.frame):
        return like(request.frame, finish(_computed(request, routes)))
    if request.stored is None:
        return dask.table(request, routes, finish)
    with plain_errors():
        return dask.of_table(finish(_computed(request, routes)).collect())


def _computed(request: Request, routes: Routes) -> pl.LazyFrame:
    rows = request.bound()
    return checked(request, pl.concat(route.of_rows(rows) for route in routes(request)))


def checked_share(caller: str, max_missing: object) -> float:
    return options.real(caller, "max_missing", max_missing, 0, 1, "[]")


def checked(request: Request, summaries: pl.LazyFrame) -> pl.LazyFrame:
    """Summaries with `cleared`, which raise if the whole frame shows a mistake."""
    if not (whole := WholeFrame(request)):
        return summaries
    evidence = whole.evidence(rows_of(request, request.bound()).frame)
    return checked_whole(summaries, functools.partial(whole.problem, evidence=evidence))


def outputs(request: Request, columns: Sequence[str]) -> list[pl.Expr]:
    """What a table shows: its keys, its own columns, those of the shared options, and `reason`."""
    names = dict.fromkeys([*columns, *request.details, *["is_total"] * request.has_total, "reason"])
    check_free(request.caller, request.keys, names)
    keys: Mapping[str, str] = request.keys
    return [*(pl.col(stored).alias(name) for name, stored in keys.items()), *map(pl.col, names)]
