"""Did the model get worse, or the mix harder?"""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.traits import OF_OTHER_ROWS
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import Arguments, Keys, Models, as_list, check_free
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.choices import MetricLike
from polars_metrics._engine.frames import Frame, converted, lazy, like
from polars_metrics._engine.observe import observe
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.stored.frame import check_keys
from polars_metrics._engine.table import outputs
from polars_metrics._stats.design import WeightKind
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables.changes import periods
from polars_metrics._tables.changes.linearised import linearised
from polars_metrics._tables.changes.mix_and_within import split

_CALLER = "explain_change"
_COLUMNS = (
    *("share_before", "share", "value_before", "value", "mix", "within", "lower", "upper"),
    *("n_before", "n"),
)
# The name of the key that an expression as `reference` becomes.
_PERIOD = "the reference of explain_change"
_ALL_MIX = "most rows are in segments that only one period has, and count as mix"
_ONE_PERIOD = "only one period has this segment"
_JUMP = "the metric jumps or turns sharply between the periods, so the split is rough"
_EXAMPLE = "such as pl.col('month') <= 3"


class ChangeOptions(TypedDict, total=False):
    weights: Input | None
    weight_kind: WeightKind | None
    cluster: Input | Sequence[Input] | None
    order_by: Input | None
    threshold: Input | None
    pos_label: bool | int | float | str | None
    labels: Sequence[bool | int | float | str] | None
    k: int | None
    per: Keys | None
    per_weights: Input | None
    judgments: pl.DataFrame | pl.LazyFrame | None
    item: str | pl.Expr | None
    model_column: str | pl.Expr | None


@spelled_out(DEFAULTS)
def explain_change(
    frame: Frame,
    y_true: Input | None,
    y_pred: Models,
    metric: MetricLike,
    *,
    by: Keys,
    reference: pl.Expr | pl.DataFrame | pl.LazyFrame,
    total: bool = False,
    level: float = 0.95,
    **options: Unpack[ChangeOptions],
) -> Frame:
    """Split a metric's change into what the mix of segments did, and what happened within them.

    The table has `*by`, `share_before`, `share`, `value_before`, `value`, `mix`, `within`, `lower`,
    `upper`, `n_before`, `n` and `reason`, and `model` after the keys if there are several. `mix` is
    the part of the change that came from a segment's share growing or shrinking. `within` is the
    part that came from the model doing better or worse there, and `lower` and `upper` are its
    bounds. Over all the segments, the two add up to the change of the whole.

    The segments with the largest `mix + within`, of either sign, come first. A segment that only
    one period has is all `mix`. If the metric of a whole period is null or NaN, so are the parts.
    Each model is explained on the rows that it scores. A cluster may span segments and periods, and
    a unit that both periods have is paired.

    Parameters
    ----------
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    metric
        One metric that is a function of sums, such as "mae", "r2" or "f1". With `per`, any metric.
    reference
        The earlier period: a Boolean expression on the rows, such as `pl.col("month") <= 3`, or a
        second frame. A row in which the expression is null is in neither period.
    total
        Add a last row with the totals and the bounds of the total `within`, marked by `is_total`.

    Examples
    --------
    >>> before = pl.DataFrame({"kind": ["easy"] * 6 + ["hard"] * 2, "p": [0, 2] * 3 + [4, 6]})
    >>> now = pl.DataFrame({"kind": ["easy"] * 2 + ["hard"] * 6, "p": [0, 2] + [4, 6] * 3})
    >>> table = pm.explain_change(now, 0, "p", "mae", by="kind", reference=before, total=True)
    >>> table.select("value_before", "value", "mix", "within").row(-1)
    (2.0, 4.0, 2.0, 0.0)
    """
    check.flag(_CALLER, "total", total)
    keys: list[object] = as_list(by)
    given: dict[str, Any] = {**DEFAULTS, **options}
    if not keys:
        raise ValueError("explain_change: `by` names no column, so there is no mix to explain.")
    # As lists, since an iterator can be read only once.
    given["per"] = as_list(given["per"]) or None

    def request_of(rows: object, *more: pl.Expr) -> Request:
        by = cast(Keys, [*keys, *more])
        return parse(_CALLER, rows, y_true, y_pred, metric, given, level=level, by=by)

    earlier: Request | None = None
    if isinstance(reference, pl.Expr):
        request = request_of(frame, _as_key(frame, reference))
    else:
        request = request_of(frame)
        try:
            earlier = request_of(_as_frame(reference))
        except pl.exceptions.ColumnNotFoundError as error:
            raise type(error)(f"explain_change: in `reference`, {error}") from None
        _check_alike(request, earlier)
        _check_keys(request)
    if len(request.choices) > 1:
        raise ValueError("explain_change: `metric` must be one metric. Call it once for each.")

    lazy(_CALLER, request.frame)
    if earlier is None:
        parts = periods.of_one_frame(observe(request))
    else:
        parts = periods.of_two_frames(observe(earlier), observe(request))
    table = _explained(request, parts)
    named: list[str] = ["model"] * (request.is_long or len(request.models) > 1)
    check_free(_CALLER, request.keys, ["model", "is_total"])
    shown = outputs(
        request.narrowed([x for x in request.keys if x != _PERIOD]),
        [*named, *_COLUMNS, *["is_total"] * total],
    )
    return cast(
        Frame, like(request.frame, (table if total else table.remove("is_total")).select(shown))
    )


def _explained(request: Request, parts: Sequence[periods.Part]) -> pl.LazyFrame:
    keys, cells = parts[0].keys, linearised(parts)
    segments, wholes = periods.values_of(parts)
    problems = ["`reference` has no rows.", "the frame has no rows."]
    if len(parts) == 1:
        problems = [
            "`reference` matches no row. Check its values.",
            "`reference` matches every row, so none is left to compare with it.",
        ]
    wholes = wholes.cache()
    seen = wholes.select(pl.col("is_seen_before", "is_seen").any())
    for side, problem in zip(("is_seen_before", "is_seen"), problems, strict=True):
        seen = refuse(seen, ~pl.col(side), f"{_CALLER}: {problem}")
    table = split(cells, segments, wholes, keys, request.settings.level)
    # From the left, so that the check runs even where the table has no rows.
    table = seen.select(one=pl.col("is_seen")).join(
        table.with_columns(one=True), on="one", how="left"
    )
    size = -(pl.col("mix") + pl.col("within")).abs()
    return table.with_columns(reason=_reason(request)).sort(
        "is_total", MODEL, size, *keys, nulls_last=True
    )


def _reason(request: Request) -> pl.Expr:
    """A doubt about the whole split is given in each row, since the total may not be shown."""
    n, n_before, before = pl.col("n"), pl.col("n_before"), pl.col("value_before")
    is_in_both = (n_before > 0) & (n > 0)
    shares = (
        pl.when(is_in_both & ~pl.col("is_total")).then(x).sum().over(MODEL)
        for x in ("share_before", "share")
    )
    return pl.coalesce(
        reasons.first_of((~pl.col("change").is_finite(), reasons.NOT_FINITE)),
        reasons.first_of(
            (pl.col("change").is_finite() & (pl.min_horizontal(shares) < 0.5), _ALL_MIX)
        ),
        reasons.first_of(
            ((n > 0) != (n_before > 0), pl.when(~pl.col("is_total")).then(pl.lit(_ONE_PERIOD)))
        ),
        reasons.of_value(pl.col("value"), n),
        reasons.of_value(before, n_before),
        reasons.of_value(pl.col("change"), n),
        reasons.of_interval(request.design, pl.col("units"), pl.col("lower"), pl.col("upper")),
        reasons.first_of((pl.col("is_rough"), _JUMP)),
    )


def _check_keys(request: Request) -> None:
    for name, stored in request.keys.items():
        key = request.binding.of_frame.get(stored)  # The judgments may hold it instead.
        if key is not None and key.traits & OF_OTHER_ROWS:
            raise ValueError(
                f"explain_change: the key {name!r} depends on other rows, as a quantile bin does, "
                "so it would mean something else in each frame. Use fixed edges, as with `cut`. Or "
                "put the rows in one frame, and pass a condition as `reference`."
            )


def _as_key(frame: object, reference: pl.Expr) -> pl.Expr:
    _, schema = converted(_CALLER, frame, reference)
    check_keys(_CALLER, schema, reference)
    if Arguments(_CALLER, schema).one("reference", reference).dtype != pl.Boolean:
        raise TypeError(f"explain_change: `reference` must be Boolean, {_EXAMPLE}.")
    return reference.alias(_PERIOD)


def _as_frame(reference: object) -> object:
    if not (isinstance(reference, pl.LazyFrame) or hasattr(reference, "columns")):
        raise TypeError(
            f"explain_change: `reference` must be a Boolean expression, {_EXAMPLE}, or a frame, "
            f"not {type(reference).__name__}."
        )
    return reference


def _check_alike(request: Request, earlier: Request) -> None:
    """A selector may match other columns in each frame."""
    for rows in (request.frame, earlier.frame):
        lazy(_CALLER, rows)
    for option, own, theirs in [
        ("by", list(request.keys), list(earlier.keys)),
        ("y_pred", list(request.models), list(earlier.models)),
    ]:
        if own != theirs:
            raise ValueError(
                f"explain_change: `{option}` matches {own} in the frame, but {theirs} in "
                "`reference`. Name the columns."
            )
