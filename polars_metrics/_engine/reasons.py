"""Why a row got no test, or a poor one. "Unclear" must not read as "fine" there."""

import polars as pl

from polars_metrics._engine.frames import warn
from polars_metrics._engine.request import Request

# The column with the cause that an eager table warns of.
DOUBT = "doubt"
FIELDS = ("value", "n", "units")
OF_PAIRS = ("n_of_model", "n_of_baseline", "n_shared")

NO_ROWS = "no rows to score"
_NAN = "a NaN or an infinite value"
_UNDEFINED = "the metric is undefined"
_NO_RIVAL = "nothing to compare with"
_NO_VARIANCE = "no variance to go by"
_RARE_CLASS = "too few rows of one class"
_LACKING = "a model lacks over a twentieth of the rows that another scores"
ALL_MIX = "no segment is in both periods, so the whole change counts as mix"
JUMP = "the metric jumps or turns sharply between the periods, so the split is rough"
_TOO_FEW = {
    "row": "too few observations",
    "cluster": "too few clusters",
    "order_by": "too few stretches of time",
    "folds": "too few folds",
}
_CURES = {
    NO_ROWS: "Look for nulls in the truth and the predictions.",
    _NAN: "If NaN means missing, use fill_nan(None).",
    _UNDEFINED: "That happens with one class, a constant truth or a zero denominator. Use larger "
    "segments or another metric.",
    _NO_RIVAL: "The other side has no rows there, or its metric is undefined.",
    _NO_VARIANCE: "That happens with one member of a class, or a truth that lies very far from 0.",
    _RARE_CLASS: "No difference could earn a verdict. Use larger segments.",
    _LACKING: "The rows that are left may flatter it. Fill in the missing predictions, or leave "
    "that model out. If the rows are votes between pairs of models, use pm.bradley_terry.",
    ALL_MIX: "Leave the time out of `by`, and check that both periods spell the keys alike.",
    JUMP: "That happens where only one period has some class. Use a mean of losses, or one class.",
    _TOO_FEW["row"]: "Use larger segments.",
    _TOO_FEW["folds"]: "Use more folds, or repeat them.",
    _TOO_FEW["cluster"]: "Use larger segments, or smaller clusters.",
    _TOO_FEW["order_by"]: "Use longer segments. To watch each period for a change, use pm.monitor.",
}
_MOST_LACKING = 1 / 20
_MOST_NAMED = 3
# From fewer independent observations, a variance is often off by a factor of three or more.
_FEWEST_TO_SIZE = 10
# A variance that is only rounding error gives a bound about this share of the values away.
_ROOT_OF_ROUNDING = 1e-4


def why_untested(request: Request, difference: pl.Expr, units: pl.Expr | None = None) -> pl.Expr:
    """The cause, for a row that has no test of its `difference`."""
    value = pl.col("value")
    return pl.coalesce(
        _if(pl.col("n") == 0, NO_ROWS),
        _if(~value.is_finite() | ~difference.is_finite(), _NAN),
        _if(value.is_null(), _UNDEFINED),
        _if(difference.is_null(), _NO_RIVAL),
        _if((pl.col("units") if units is None else units) <= 1, _too_few(request)),
        pl.lit(_NO_VARIANCE),
    )


def of_test(request: Request, is_clear: pl.Expr, units: pl.Expr | None = None) -> pl.Expr:
    """The doubt about `p_value`: that there is none, or that hardly any difference could show."""
    units = pl.col("units") if units is None else units
    return (
        pl.when(pl.col("p_value").fill_nan(None).is_null())
        .then(why_untested(request, pl.col("difference"), units))
        .otherwise(_if(~is_clear & (units <= 2), _too_few(request)))
    )


def of_rare_class(request: Request) -> pl.Expr:
    """That the floor on a p-value of scores rules out any verdict."""
    alpha = 1 - request.settings.level
    is_of_all = _if(2 ** (1 - pl.col("units")) >= alpha, _too_few(request))
    cause = is_of_all.fill_null(pl.lit(_RARE_CLASS))
    return pl.when(pl.col("least_p_of_classes") >= alpha).then(cause)


def why_no_bound(request: Request, alpha: float, max_missing: float) -> pl.Expr:
    """The cause, where a one-sided `bound` is missing or not to be trusted. Null elsewhere."""
    due, difference, bound = map(pl.col, ("n_of_baseline", "difference", "bound"))
    lacking = due - pl.col("n_shared")
    unscored = pl.format(
        "the model leaves {} of {} rows unscored, past max_missing",
        lacking.cast(pl.Int64),
        due.cast(pl.Int64),
    )
    # A few observations may all agree by chance, and then show no spread.
    is_few = 2 ** -pl.col("units") > alpha
    magnitude = pl.col("value").abs() + pl.col("baseline").abs()
    is_flat = (bound - difference).abs() <= _ROOT_OF_ROUNDING * magnitude
    return (
        pl.when(lacking > max_missing * due)
        .then(unscored)
        .when((due == 0) & (pl.col("n_of_model") > 0))
        .then(pl.lit("the baseline scores none of these rows"))
        .when(bound.is_null() | ~difference.is_finite())
        .then(why_untested(request, difference))
        .when(is_few & (is_flat | (pl.col("least_p_of_classes") > 0)))
        .then(pl.lit(_too_few(request)))
        .otherwise(_if(pl.col("least_p_of_classes") / 2 > alpha, _RARE_CLASS))
    )


def why_no_variance() -> pl.Expr:
    """The cause, for a row that has observations but no finite value and variance."""
    value = pl.col("value")
    return pl.coalesce(
        _if(~value.is_finite(), _NAN), _if(value.is_null(), _UNDEFINED), pl.lit(_NO_VARIANCE)
    )


def first_of(*cases: tuple[pl.Expr, str | pl.Expr]) -> pl.Expr:
    """The text of the first condition that holds, or null."""
    found = pl.lit(None, pl.String)
    for condition, text in reversed(cases):
        found = (
            pl.when(condition)
            .then(pl.lit(text) if isinstance(text, str) else text)
            .otherwise(found)
        )
    return found


def of_sizing(request: Request) -> pl.Expr:
    """That the variance is too rough to say how much data is needed."""
    return _if(pl.col("units") < _FEWEST_TO_SIZE, _too_few(request))


def of_lacking(most_scored: pl.Expr) -> pl.Expr:
    return _if(pl.col("n_shared") < (1 - _MOST_LACKING) * most_scored, _LACKING)


def warn_of_doubts(request: Request, table: pl.DataFrame) -> None:
    if table.is_empty():
        warn(f"{request.caller}: the frame has no rows, so nothing was tested.")
    doubted = table.drop_nulls(DOUBT)
    causes = [
        f"For {_places(request, rows)}: {cause}. {_CURES[str(cause)]}"
        for (cause,), rows in doubted.group_by(DOUBT, maintain_order=True)
    ]
    if causes:
        count = f"{len(doubted):,} of {len(table):,} results"
        warn(
            f"{request.caller}: {count} got no full test, which is no all-clear. {' '.join(causes)}"
        )


def _places(request: Request, rows: pl.DataFrame) -> str:
    named = dict(request.keys)
    named |= {"model": "model"} if request.is_long or len(request.models) > 1 else {}
    named |= {"metric": "metric"} if len(request.choices) > 1 else {}
    places = []
    for row in rows.head(_MOST_NAMED).iter_rows(named=True):
        shown = {k: x for k, x in named.items() if not (row["is_total"] and k in request.keys)}
        parts = [f"{name}={'null' if row[x] is None else row[x]}" for name, x in shown.items()]
        places.append(" & ".join(parts) or "the whole frame")
    others = f", and {len(rows) - _MOST_NAMED:,} more" * (len(rows) > _MOST_NAMED)
    return ", ".join(places) + others


def _too_few(request: Request) -> str:
    return _TOO_FEW["row" if request.dependence is None else request.settings.depends_by]


def _if(condition: pl.Expr, cause: str) -> pl.Expr:
    return pl.when(condition).then(pl.lit(cause))
