"""From votes to each pair's wins, ties and losses."""

from collections.abc import Mapping

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._engine.checks import failing

CALLER = "bradley_terry"
_FIRST, _SECOND, _WINNER, _POINTS, _WEIGHT = map(
    pl.col, ("first", "second", "winner", "points", "weight")
)
# Arenas also let a voter call both answers good, bad or equal.
_TIE = r"(?i)^(tie|draw|both[ _-]?(are[ _-]?)?(bad|good|equal)|(both|neither|equal|same)$)"


def counted(
    votes: pl.LazyFrame, keys: Mapping[str, Column], given: Mapping[str, Column]
) -> pl.LazyFrame:
    """The keys, `first`, `second`, `cluster`, and the first's `wins`, `ties` and `losses`."""
    inputs = Inputs(CALLER, given)
    columns = {name: key.expr for name, key in keys.items()} | _names(inputs)
    columns["weight"] = inputs.bounded("weights") if "weights" in given else pl.lit(1.0)
    columns["cluster"] = given["cluster"].expr if "cluster" in given else pl.lit(None, pl.Boolean)
    columns["winner"], points, expected = _points(inputs)
    winner = _WINNER.cast(pl.String)
    problem = pl.coalesce(
        pl.when(_FIRST == _SECOND).then(
            pl.lit(f"{CALLER}: the model '") + _FIRST + "' meets itself. Filter such votes out."
        ),
        pl.when(_POINTS.is_null()).then(
            pl.lit(f"{CALLER}: `winner` holds '") + winner + f"', but it must be {expected}."
        ),
        pl.when(~_WEIGHT.is_between(0, 1e290)).then(
            pl.lit(f"{CALLER}: `weights` holds a negative or non-finite value. It counts votes.")
        ),
    )
    outcomes = {"wins": 1.0, "ties": 0.5, "losses": 0.0}
    return (
        votes.with_columns(**columns)
        .select(list(columns))
        .drop_nulls(["first", "second", "winner"])
        .filter(_WEIGHT != 0)
        # Votes that are alike are summed first, so that each spelling is read once.
        .group_by(
            *keys, "first", "second", "cluster", "winner", is_bad=~_WEIGHT.is_between(0, 1e290)
        )
        .agg(_WEIGHT.sum())
        .with_columns(points=points)
        .pipe(failing, problem)
        .group_by(*keys, "first", "second", "cluster")
        .agg(**{name: (_WEIGHT * (x == _POINTS)).sum() for name, x in outcomes.items()})
    )


def _names(inputs: Inputs) -> dict[str, pl.Expr]:
    """As text, in which a model has one spelling on both sides."""
    sides = {name: inputs.columns[name] for name in ("first", "second")}
    for name, given in sides.items():
        if not (is_text(given.dtype) or is_number(given.dtype)):
            raise inputs.type_error(name, "must name a model, as text or a number.")
    has_floats = any(given.dtype.is_float() for given in sides.values())
    return {
        name: (x.expr.cast(pl.Float64) if has_floats and is_number(x.dtype) else x.expr).cast(
            pl.String
        )
        for name, x in sides.items()
    }


def _points(inputs: Inputs) -> tuple[pl.Expr, pl.Expr, str]:
    """The winner as it is stored, the first model's points from that, and what it may hold."""
    if is_number(inputs.dtype("winner")):
        points: pl.Expr = pl.when(_WINNER.is_in([0.0, 0.5, 1.0])).then(_WINNER)
        return inputs.bounded("winner"), points, "the first model's points: 1, 0.5 or 0"
    if not is_text(inputs.dtype("winner")):
        raise inputs.type_error("winner", "must be the first model's points, a Boolean or text.")
    first, second = (inputs.columns[x].expr.meta.output_name() for x in ("first", "second"))
    # A model's own name comes first, since it may begin with "tie" too.
    spellings = [(_FIRST, 1.0), (_SECOND, 0.0)]
    spellings += [(pl.lit(first), 1.0), (pl.lit(second), 0.0)] * (first != second)
    points = pl.coalesce(
        *(pl.when(name == _WINNER).then(x) for name, x in spellings),
        pl.when(_WINNER.str.contains(_TIE)).then(0.5),
    )
    expected = (
        "one of the vote's two models, the name of the column `first` or `second`, or a tie, such "
        "as 'tie', 'draw' or 'both_bad'"
    )
    return inputs.columns["winner"].expr.cast(pl.String), points, expected
