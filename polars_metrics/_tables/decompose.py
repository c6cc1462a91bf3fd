"""How much of a loss is the data's, how much does a model's order earn, and how much is wasted?"""

from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_metrics._blocks.labels.call_labels import options_of
from polars_metrics._blocks.labels.declared import Label, is_positive
from polars_metrics._core.columns import Column, Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._core.parameters import documented
from polars_metrics._engine.arguments import Keys, Models, check_free
from polars_metrics._engine.choices import MetricLike
from polars_metrics._engine.frames import Frame, lazy
from polars_metrics._engine.observe import rows_of
from polars_metrics._engine.parse import NO_OPTIONS, parse
from polars_metrics._engine.request import Request
from polars_metrics._engine.table import Summaries

Array: TypeAlias = NDArray[Any]

_PARTS = ("uncertainty", "discrimination", "miscalibration")
_SCHEMA = pl.Schema(
    {"model": pl.String()}
    | dict.fromkeys(("value", *_PARTS), pl.Float64())
    | {"n": pl.Int64(), "reason": pl.String()}
)
# The losses that the mean minimises, each with its Tweedie power. Log loss has none.
_POWERS: dict[str, float | None] = {
    "brier": 0,
    "mse": 0,
    "poisson_deviance": 1,
    "gamma_deviance": 2,
    "tweedie_deviance": 0,
}
_POWERS |= {"log_loss": None}
# Once a round of pooling leaves more than this share of the pools, a plain loop is quicker.
_STALLED = 0.95


@documented
def decompose(
    frame: Frame,
    y_true: Input,
    y_pred: Models,
    metric: MetricLike,
    *,
    by: Keys | None = None,
    weights: Input | None = None,
    pos_label: Label | None = None,
) -> Frame:
    """Split a loss: value = uncertainty - discrimination + miscalibration.

    The table has `*by`, `model`, `value`, those three parts, `n` and `reason`. `uncertainty` is the
    loss of the segment's mean. `miscalibration` is what isotonic regression of the predictions
    would save, and `discrimination` is how far they would then beat that mean. The fit is scored
    on its own rows, so noise inflates both in small segments. Its columns are held in memory.

    Parameters
    ----------
    y_true
        The outcome: a binary label, or a number.
    y_pred
        The predicted probability or mean. For several models, pass a list, a selector or a mapping.
    metric
        "brier", "log_loss", "mse", "poisson_deviance", "gamma_deviance", or a partial of
        `tweedie_deviance` with a power of 0 or more.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> pm.decompose(df, "y", "p", "brier").drop("model", "n", "reason").row(0)
    (0.158, 0.25, 0.125, 0.033)
    """
    caller: str = "decompose"
    options = NO_OPTIONS | {"weights": weights, "pos_label": pos_label}
    request = parse(caller, frame, y_true, y_pred, [metric], options, level=None, by=by)
    lazy(caller, request.frame)
    check_free(caller, request.keys, _SCHEMA.names())
    for entry in request.entries:
        _check_splits(entry.calls[0])

    def table() -> pl.DataFrame:
        return decomposed(request.in_memory())

    keys = {name: request.key_dtype(stored) for name, stored in request.keys.items()}
    is_eager = isinstance(request.frame, pl.DataFrame)
    return cast(Frame, table() if is_eager else pl.defer(table, schema=keys | _SCHEMA))


def decomposed(request: Request) -> pl.DataFrame:
    """The table of a request in memory, with one metric that can be split."""
    values: pl.DataFrame = Summaries(request).table(("model", "value", "n"))
    rows, keys = rows_of(request, request.bound()).frame, request.stored_keys
    if keys:  # Segments are numbered in the order of the table.
        segments = rows.select(keys).unique().sort(keys, nulls_last=True).with_row_index("segment")
        rows = rows.join(segments, on=keys, nulls_equal=True)
    else:
        rows = rows.with_columns(segment=pl.lit(0, pl.UInt32))
    held, count = rows.collect(), len(values) // len(request.models)
    found = np.stack([_parts(held, x.calls[0], count) for x in request.entries], axis=-1)
    uncertainty, discrimination = (pl.Series(x.ravel()) for x in found)
    is_sound = pl.when(pl.col("reason").is_null())
    wasted = pl.col("value") - pl.col("uncertainty") + pl.col("discrimination")
    return (
        values.with_columns(
            uncertainty=is_sound.then(uncertainty), discrimination=is_sound.then(discrimination)
        )
        .with_columns(miscalibration=wasted.clip(0))
        .select(pl.nth(range(len(keys))), *_SCHEMA)
    )


def _check_splits(call: Call[Column]) -> None:
    name = call.metric.name
    if name not in _POWERS or call.options.get("power", 0) < 0:
        raise ValueError(
            f"decompose: `{name}` cannot be split, since that takes a loss which the mean "
            "minimises. Use 'brier', 'log_loss', 'mse', or a deviance of power 0 or more."
        )
    if call.inputs["y_pred"].dtype.is_nested():
        raise TypeError(
            "decompose: `y_pred` must be one number in each row. Pass the probability of one "
            "class, and name that class with pos_label=."
        )


def _parts(rows: pl.DataFrame, call: Call[Column], count: int) -> Array:
    """The uncertainty and the discrimination of each segment."""
    inputs, name = Inputs(call.metric.name, call.inputs), call.metric.name
    power = call.options.get("power", _POWERS[name])
    is_binary = call.metric.takes("pos_label")
    truth = (
        is_positive(inputs, "y_true", options_of(call)) if is_binary else inputs.bounded("y_true")
    )
    weight = inputs.bounded("weights") if "weights" in call.inputs else pl.lit(1.0)
    terms = {"y": truth.cast(pl.Float64), "p": inputs.bounded("y_pred"), "w": weight}
    # A segment with a value that is not finite has a reason, and no parts.
    is_counted = pl.all_horizontal(pl.col("y", "p").is_finite()) & (pl.col("w") > 0)
    counted = rows.lazy().select("segment", **terms).filter(is_counted).collect()
    if counted.is_empty():
        return np.full((2, count), np.nan)
    segment, y, p, w = (x.to_numpy() for x in counted)
    order = np.argsort(p)
    if count > 1:
        narrow = segment[order].astype(np.min_scalar_type(count))
        order = order[np.argsort(narrow, kind="stable")]
    segment, y, p, w = (x[order] for x in (segment, y, p, w))
    is_new = np.r_[True, (p[1:] != p[:-1]) | (segment[1:] != segment[:-1])]
    owner, totals, sizes = _isotonic(*_pooled(is_new, segment, w * y, w))
    with np.errstate(all="ignore"):
        whole = np.bincount(owner, sizes, count)
        mean = np.bincount(owner, totals, count) / whole
        spread = np.bincount(segment, w * _divergence(y, mean[segment], power), count)
        # For these losses, a pool's gain over the mean depends on the pool's own mean alone.
        gain = np.bincount(owner, sizes * _divergence(totals / sizes, mean[owner], power), count)
        return np.asarray(np.array([spread, gain]).clip(0) / whole)


def _isotonic(segment: Array, totals: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """Pool neighbours until each segment's means rise. A round pools every falling run at once."""
    while True:
        means = totals / sizes
        is_new = np.r_[True, (means[1:] > means[:-1]) | (segment[1:] != segment[:-1])]
        if is_new.mean() > _STALLED:
            break
        segment, totals, sizes = _pooled(is_new, segment, totals, sizes)
    pools: list[tuple[int, float, float]] = []
    for own, total, size in zip(segment.tolist(), totals.tolist(), sizes.tolist(), strict=True):
        while pools and pools[-1][0] == own and pools[-1][1] / pools[-1][2] >= total / size:
            _, more, heavier = pools.pop()
            total, size = total + more, size + heavier
        pools.append((own, total, size))
    segment, totals, sizes = map(np.array, zip(*pools, strict=True))
    return segment, totals, sizes


def _pooled(
    is_new: Array, segment: Array, totals: Array, sizes: Array
) -> tuple[Array, Array, Array]:
    if is_new.all():
        return segment, totals, sizes
    pool = is_new.cumsum() - 1
    return segment[is_new], np.bincount(pool, totals), np.bincount(pool, sizes)


def _divergence(y: Array, mean: Array, power: float | None) -> Array:
    """The loss of predicting `mean`, less that of predicting `y`. Both may be 0."""

    def surprise(a: Array, b: Array) -> Array:
        return np.where(a > 0, a * np.log(a / b), 0)

    if power is None:
        return np.asarray(surprise(y, mean) + surprise(1 - y, 1 - mean))
    if power == 0:
        return np.asarray((y - mean) ** 2)
    ratio = np.where(mean > 0, y / mean, 1)
    if power == 1:
        half = surprise(ratio, np.ones(1)) - ratio + 1
    elif power == 2:
        half = ratio - 1 - np.log(ratio)
    else:
        half = (ratio ** (2 - power) - 1 - (2 - power) * (ratio - 1)) / ((1 - power) * (2 - power))
    return np.asarray(2 * half * mean ** (2 - power))
