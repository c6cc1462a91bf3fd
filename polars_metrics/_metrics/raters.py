"""Agreement among any number of raters. A row is a unit, with all its ratings."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_metrics._blocks.by_row import with_itself
from polars_metrics._blocks.pairs import disagreement
from polars_metrics._blocks.pairs.ratings import check_values, read_ratings
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula, Selective
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Prediction
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

_LEVELS = {
    "nominal": disagreement.nominal,
    "ordinal": disagreement.ordinal,
    "interval": disagreement.interval,
}


def _beyond_chance(rows: Rows, observed: Stat, by_chance: Stat, level: str) -> Stat:
    def step(row_weight: pl.Expr) -> pl.Expr:
        # One more unit whose raters disagree. That counts for more where chance seldom does.
        return row_weight / rows.total.expr / (by_chance.expr if level == "nominal" else 1.0)

    return (1 - observed / by_chance).with_evidence(step=step)


@dataclass(frozen=True)
class _Alpha(Selective):
    level: str

    def complete(self, inputs: Inputs) -> pl.Expr:
        is_rated = read_ratings(inputs, self.level).has_one
        weights = inputs.columns.get("weights")
        return is_rated if weights is None else is_rated & weights.expr.is_not_null()

    def condition(self, inputs: Inputs) -> pl.Expr:
        return read_ratings(inputs, self.level).has_two

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        ratings = read_ratings(inputs, self.level)
        check_values(inputs, self.level)
        found = _LEVELS[self.level](rows, ratings)
        # Chance does not pair a rating with itself: (n - 1) / n of the pairs are left.
        own = found.size
        if rows.weight is not None:
            own = rows.sum(ratings.size * (with_itself(rows, rows.weight) / rows.weight)).expr
        left = Stat.constant(1 - own / found.size / found.size)
        return _beyond_chance(rows, found.observed * left, found.by_chance, self.level)


@metric("raters", better="higher", bounds=(-1, 1), streams=False)
def krippendorff_alpha(
    ratings: Prediction,
    *,
    level: Literal["nominal", "ordinal", "interval"] = "nominal",
    weights: Input | None = None,
) -> Formula:
    """Agreement among raters: 1 - disagreement within a unit / that between any two ratings.

    1 is perfect and 0 is chance. Units may have different numbers of ratings, and one with fewer
    than two is left out. Null if all the ratings are the same. In a table, pass `y_true=None`. It
    streams only for an unweighted Struct with level="interval". To score one rater against a truth,
    prefer `cohen_kappa` or `qwk`.

    Parameters
    ----------
    ratings
        A List, Array or Struct of one unit's ratings: numbers, text or an Enum. A null is a
        missing rating, and the unit's other ratings still count.
    level
        The distance between two ratings: 1 if they differ ("nominal"), the squared difference of
        their mid-ranks ("ordinal"), or of their values ("interval"). An Enum's values are the
        positions of its categories.

    Examples
    --------
    >>> df = pl.DataFrame({"a": [1, 2, 3, 3], "b": [1, 2, 3, 2], "c": [None, 2, 3, None]})
    >>> df.select(pm.krippendorff_alpha(pl.struct("a", "b", "c"))).item()
    0.719
    """
    options.one_of("krippendorff_alpha", "level", level, tuple(_LEVELS))
    return _Alpha(level)


@metric("raters", better="higher", bounds=(-1, 1), streams=False)
def fleiss_kappa(ratings: Prediction, *, weights: Input | None = None) -> Formula:
    """Agreement among a fixed number of raters: (P - Pe) / (1 - Pe).

    P is the share of a unit's pairs of raters that agree, and Pe is the sum of the squared shares
    of the categories. Null with one rater, or if all the ratings are the same. In a table, pass
    `y_true=None`. For missing or ordered ratings, prefer `krippendorff_alpha`.

    Parameters
    ----------
    ratings
        A List, Array or Struct of one unit's ratings, not of counts by category: numbers, text or
        an Enum. A unit with a null is left out, and the others must have equally many ratings.

    Examples
    --------
    >>> df = pl.DataFrame({"votes": [["a", "a", "a"], ["b", "b", "a"], ["b", "b", "b"]]})
    >>> df.select(pm.fleiss_kappa("votes")).item()
    0.55
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        given = read_ratings(inputs, "nominal")
        check_values(inputs, "nominal")
        found, most = disagreement.nominal(rows, given), rows.max(given.size)
        kappa = _beyond_chance(rows, found.observed, found.by_chance, "nominal")
        if given.by_rater is not None:  # The dtype gives every unit the same raters.
            return kappa
        problem = (
            "holds units with different numbers of ratings. Use krippendorff_alpha, which allows "
            "that, or keep only the units that every rater rated."
        )
        is_uneven = rows.min(given.size) != most
        return kappa.null_if(most < 2).refused_if(is_uneven, inputs.message("ratings", problem))

    return formula
