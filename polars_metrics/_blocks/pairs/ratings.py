"""A row's ratings, from a List, Array or Struct of numbers, text or an Enum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._core.inputs import Inputs, any_of, is_number
from polars_metrics._core.vectors import Vector, inner_dtypes, is_vector

# Up to this many raters are compared pair by pair. The query grows with the square.
_MOST_PAIRED = 10


@dataclass(frozen=True, eq=False)
class Ratings:
    # A List of the ratings that were given.
    values: pl.Expr
    # Each rater's rating, where the dtype shows that there are few raters.
    by_rater: list[pl.Expr] | None = None
    # Whether each of those raters gave one. It is read before any cast, which would slow it.
    given: Sequence[pl.Expr] = ()

    @staticmethod
    def of(by_rater: list[pl.Expr]) -> "Ratings":
        return Ratings(pl.list(by_rater).list.drop_nulls(), by_rater, _given(by_rater))

    @property
    def size(self) -> pl.Expr:
        if self.by_rater is None:
            return self.values.list.len().cast(pl.Float64)
        return pl.sum_horizontal(self.given).cast(pl.Float64)

    @property
    def has_one(self) -> pl.Expr:
        if self.by_rater is None:
            return (self.values.list.len() > 0).fill_null(False)
        return any_of(self.given)

    @property
    def has_two(self) -> pl.Expr:
        """Every reduction computes this again, so it is kept to cheap work on Booleans."""
        if self.by_rater is None:
            return self.values.list.len() > 1
        return any_of(x & any_of(self.given[:i]) for i, x in enumerate(self.given) if i)

    @property
    def unlike_pairs(self) -> pl.Expr:
        """The ordered pairs of ratings that differ."""
        if self.by_rater is None:
            alike = pl.element().count().over(pl.element()).cast(pl.Float64)
            return self.size**2 - self.values.list.eval(alike).list.sum()
        differ = (a != b for a, b in combinations(self.by_rater, 2))
        return 2 * pl.sum_horizontal(differ).cast(pl.Float64)

    @property
    def squared_differences(self) -> pl.Expr:
        """Summed over the ordered pairs of ratings."""
        if self.by_rater is None:
            return 2 * self.size * (self.size - 1) * self.values.list.var()
        return 2 * pl.sum_horizontal((a - b) ** 2 for a, b in combinations(self.by_rater, 2))

    @property
    def summary(self) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        """The lowest rating, the mean and the highest."""
        if (each := self.by_rater) is None:
            return self.values.list.min(), self.values.list.mean(), self.values.list.max()
        return pl.min_horizontal(each), pl.mean_horizontal(each), pl.max_horizontal(each)


def read_ratings(inputs: Inputs, level: str) -> Ratings:
    """As labels for "nominal", as values that sort for "ordinal", and as Float64 for "interval"."""
    expr, dtype = inputs.columns["ratings"].expr, inputs.dtype("ratings")
    if dtype == pl.Null:
        return Ratings(expr.cast(pl.List(pl.Float64)))
    common = _common_dtype(inputs, level)

    def read(rating: pl.Expr) -> pl.Expr:
        rating = rating.cast(common)
        rating = rating.to_physical() if is_text(common) and common != pl.String else rating
        return rating.cast(pl.Float64) if level == "interval" else rating

    if isinstance(dtype, pl.Struct) and expr.meta.is_column() and pl.__version__.startswith("2.0."):
        # Its `when` panics on a Struct column in several chunks, unless that is sliced first.
        expr = expr.head(pl.len())
    vector = Vector(replace(inputs.columns["ratings"], expr=expr))
    width = vector.width or 0
    if isinstance(dtype, pl.Struct):
        entries = [vector.entry(place) for place in range(width)]
        values = pl.list(list(map(read, entries)))
    else:
        entries = [vector.entry(place) for place in range(min(width, _MOST_PAIRED))]
        values = expr.arr.to_list() if isinstance(dtype, pl.Array) else expr
        values = values.list.eval(read(pl.element()))
    values = values.list.eval(pl.element().drop_nulls())  # Quicker than `list.drop_nulls`.
    if not 2 <= width <= _MOST_PAIRED:
        return Ratings(values)
    return Ratings(values, list(map(read, entries)), _given(entries))


def _given(by_rater: list[pl.Expr]) -> list[pl.Expr]:
    return [x.is_not_null() for x in by_rater]


def check_values(inputs: Inputs, level: str) -> None:
    """Set the rules on ratings that are numbers."""
    dtype = inputs.dtype("ratings")
    if not any(inner.is_float() or inner.is_decimal() for inner in inner_dtypes(dtype)):
        return
    if level == "interval":
        inputs.numbers("ratings")
    elif level == "nominal":
        inputs.reject(
            inputs.vector("ratings").any(lambda x: (x != x.floor()) | x.is_infinite()),
            "ratings",
            "holds a value that is not a whole number, so it is no category. For measurements, "
            "use krippendorff_alpha with level='interval' or 'ordinal'.",
        )


def _common_dtype(inputs: Inputs, level: str) -> pl.DataType:
    dtype = inputs.dtype("ratings")
    inner = [x for x in inner_dtypes(dtype) if x != pl.Null]
    if not is_vector(dtype) or not (all(map(is_number, inner)) or all(map(is_text, inner))):
        raise inputs.type_error(
            "ratings",
            "must be a List, Array or Struct of one unit's ratings, all numbers or all text. "
            "For a column per rater, pass pl.struct('a', 'b'). For a row per rating, "
            "collect them first with group_by('unit').agg('rating').",
        )
    is_one = len(set(inner)) == 1
    if any(map(is_text, inner)):
        if level != "nominal" and not (is_one and isinstance(inner[0], pl.Enum)):
            raise inputs.type_error(
                "ratings", "text has no order. Cast every rating to one Enum, lowest first."
            )
        return inner[0] if is_one else pl.String()
    if is_one and (inner[0].is_integer() or inner[0].is_decimal()):
        return inner[0]
    is_whole = all(x.is_integer() or x == pl.Boolean for x in inner)
    return pl.Int128() if is_whole else pl.Float64()
