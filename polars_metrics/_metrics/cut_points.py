"""The cuts of a score into grades that give the highest quadratic weighted kappa.

With m the mean of the truth y, QWK = 2 E[(y - m) p] / (var(y) + E[(p - m)^2]). Both parts are
sums over the grades p, so Dinkelbach's iteration finds the highest ratio: given the QWK so far,
make the numerator less QWK times the denominator highest, which each cut does by itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from polars_metrics._blocks.labels.declared import label_options, read_label
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Score, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope, item, record
from polars_metrics._core.stat import ZERO, Stat, add_up

MAX_GRADES = 32
# A query cannot loop. The iteration converges as Newton's does, most often within six rounds.
_ROUNDS = 10
# Kappas closer than this differ by rounding alone.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class _Candidates:
    """Lists with an entry for each place to cut, from inf down to the lowest score."""

    scope: Scope
    cut: pl.Expr
    # Over the rows at or above the cut: their share of the weight, and of the mean of y - m.
    share: pl.Expr
    excess: pl.Expr
    mean: pl.Expr
    variance: pl.Expr

    @staticmethod
    def of(rows: Rows, truth: pl.Expr, score: pl.Expr) -> "_Candidates":
        bind = rows.scope.bind
        held = rows.scope.hold(rows.gather(score=score, truth=truth))
        ranked = bind(held.list.eval(pl.element().sort_by(item("score"), descending=True)))
        weight, y = (ranked.list.eval(item(name)) for name in ("weight", "truth"))
        mean = bind(rows.mean(truth).expr)
        share, gap = bind(weight / rows.total.expr), bind(y - mean)
        scores = bind(pl.concat_list(math.inf, ranked.list.eval(item("score"))))
        # A cut can fall only at the end of a tie.
        ends = bind(scores.list.eval(pl.element().ne_missing(pl.element().shift(-1)).arg_true()))

        def running(values: pl.Expr) -> pl.Expr:
            sums = pl.concat_list(0.0, values).list.eval(pl.element().cum_sum())
            return bind(sums.list.gather(ends))

        cut, variance = bind(scores.list.gather(ends)), bind((share * gap * gap).list.sum())
        return _Candidates(rows.scope, cut, running(share), running(share * gap), mean, variance)

    def improve(
        self, kappa: pl.Expr, grades: Sequence[float], best: Callable[[pl.Expr], pl.Expr]
    ) -> tuple[list[pl.Expr], pl.Expr]:
        """One round: the place of each cut, and the QWK that they give. The first grade is 0."""
        places, covariance, spread = [], [], [self.variance + self.mean**2]
        for low, high in pairwise(grades):
            middle = (low + high) / 2 - self.mean
            place = self.scope.bind(best(self.excess - self.share * (kappa * middle)))
            places.append(place)
            covariance.append((high - low) * self.excess.list.get(place))
            spread.append(2 * (high - low) * middle * self.share.list.get(place))
        return places, self.scope.bind(2 * add_up(covariance) / add_up(spread))


def _best_cuts(found: _Candidates, grades: Sequence[float]) -> Stat:
    kappa = ZERO
    for _ in range(_ROUNDS):
        _, reached = found.improve(kappa, grades, lambda gain: gain.list.arg_max())
        # The cuts come out in order only for a QWK that is 0 or clearly above it.
        kappa = pl.when(reached > _ROUNDING).then(reached).otherwise(0.0)

    def first_best(gain: pl.Expr) -> pl.Expr:
        gain = found.scope.bind(gain)
        margin = gain - (gain.list.max() - _ROUNDING * found.variance / grades[-1])
        return margin.list.eval((pl.element() >= 0).cast(pl.UInt8)).list.arg_max()

    places, value = found.improve(kappa, grades, first_best)
    best = record(cut_points=pl.concat_list(map(found.cut.list.get, places)), value=value)
    # A QWK that still rises is not known to be the highest.
    return Stat(found.scope.bind(best)).null_if(value > kappa + 100 * _ROUNDING)


@metric(
    "scores",
    better=None,
    bounds=(None, None),
    streams=False,
    shape="record",
    nan_record=record(cut_points=pl.lit(None, pl.List(pl.Float64)), value=pl.lit(math.nan)),
)
def best_cut_points(
    y_true: Truth, y_pred: Score, *, labels: Sequence[float], weights: Input | None = None
) -> Formula:
    """The cuts of a score into grades that give the highest QWK: Struct {cut_points, value}.

    The maximum is exact. There is one cut between each two grades, in rising order, and a score
    at or above it takes the higher grade. Each cut is one of the scores, or inf. Of equally good
    cuts, it takes the highest. Two cuts are equal where the grade between them is best left unused.

    `value` is `qwk` of the grades so made, as numbers. It is optimistic, since the cuts were tuned
    on these rows: score them on other rows. Null with a constant truth. For two classes, prefer
    `best_threshold`.

    Parameters
    ----------
    y_pred
        A real-valued score, where higher means a higher grade. It may be on any scale.
    labels
        All the grades: 2 to 32 whole numbers. The distance between two is their difference.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 2, 3, 2, 3], "p": [1.4, 1.6, 1.7, 2.1, 2.2, 2.3]})
    >>> df.select(pm.best_cut_points("y", "p", labels=[1, 2, 3])).item()
    {'cut_points': [1.7, 2.1], 'value': 0.889}
    """
    declared = label_options("best_cut_points", None, labels).labels or ()
    grades = sorted(label for label in declared if not isinstance(label, str))
    if not 2 <= len(grades) <= MAX_GRADES:
        expected = f"2 to {MAX_GRADES} whole numbers (number text grades first)"
        raise options.invalid("best_cut_points", "labels", labels, expected)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if not is_number(inputs.dtype("y_true")):
            raise inputs.type_error(
                "y_true", "grades must be numbers. Use replace_strict, or an Enum's to_physical."
            )
        # Counted from the lowest grade, so that an offset costs no digits.
        truth = read_label(inputs, "y_true", grades).cast(pl.Float64) - grades[0]
        found = _Candidates.of(rows, truth, inputs.bounded("y_pred"))
        best = _best_cuts(found, [float(grade - grades[0]) for grade in grades])
        return best.null_if((rows.min(truth) == rows.max(truth)).fill_null(True))

    return formula
