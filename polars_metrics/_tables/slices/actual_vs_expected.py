"""Is the prediction right on average, along each feature?"""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from polars_metrics._blocks.labels.call_labels import options_of
from polars_metrics._blocks.labels.declared import Label, is_positive
from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.parameters import documented
from polars_metrics._core.traits import Trait
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import Keys, Models, as_list
from polars_metrics._engine.bind import refuse_bare
from polars_metrics._engine.frames import Frame, lazy, plain_errors
from polars_metrics._engine.parse import NO_OPTIONS, parse
from polars_metrics._engine.request import Request
from polars_metrics._stats.design import WeightKind
from polars_metrics._stats.holm import holm
from polars_metrics._stats.student import t_quantile, t_tails
from polars_metrics._tables.slices.keys import (
    MAX_RANGES_OF_A_KEY,
    NULL,
    RANGED,
    Labels,
    Ranges,
    check_order,
    counts_of,
    marked,
)
from polars_metrics._tables.slices.summaries import SliceSummaries, inputs_by_slice

MAX_LABELS = 1_000
# A bin's variance gets this many typical rows, since it may lack the rare large outcomes.
_PRIOR_ROWS = 3
# A gap below this share of the means is rounding error, even in Float32.
_ROUNDING = 1e-7
_SCHEMA = pl.Schema(
    dict.fromkeys(("feature", "segment", "model"), pl.String())
    | {"n": pl.Int64()}
    | dict.fromkeys(("weight", "actual", "expected", "lower", "upper", "p_adjusted"), pl.Float64())
    | dict.fromkeys(("verdict", "reason"), pl.String())
)


@documented
def actual_vs_expected(
    frame: Frame,
    y_true: Input,
    y_pred: Models,
    *,
    by: Keys | None = None,
    ranges: Keys | None = None,
    n_bins: int = 10,
    level: float = 0.95,
    weights: Input | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Keys | None = None,
    order_by: Input | None = None,
    pos_label: Label | None = None,
) -> Frame:
    """Compare the mean outcome with the mean prediction, in the bins of each feature by itself.

    The table has `feature`, `segment`, `model`, `n`, `weight`, `actual`, `expected`, `lower`,
    `upper`, `p_adjusted`, `verdict` and `reason`. The bounds are of `actual`. The verdict is said
    of the prediction: "too high", "too low", "unclear" or "untested", after Holm's correction over
    all rows. The columns that it reads are held in memory.

    Parameters
    ----------
    y_true
        The outcome: a Boolean, a count, a rate or any other number.
    y_pred
        The predicted mean or probability. For several models, pass a list, a selector or a mapping.
    by
        The features to take value by value, each with at most 1,000 values.
    ranges
        The numbers or dates to cut into bins of about equal weight. The ratio of two models'
        predictions gives a double lift.
    n_bins
        The number of bins for each of `ranges`, at most 100.

    Examples
    --------
    >>> df = pl.DataFrame({"car": ["van", "van", "cab", "cab"] * 50, "claims": [0, 1, 1, 2] * 50})
    >>> table = pm.actual_vs_expected(df, "claims", 0.5, by="car")
    >>> table.select("segment", "actual", "expected", "verdict").rows()
    [('cab', 1.5, 0.5, 'too low'), ('van', 0.5, 0.5, 'unclear')]
    """
    caller: str = "actual_vs_expected"
    n_bins = check.whole(caller, "n_bins", n_bins, 2, MAX_RANGES_OF_A_KEY)
    options = NO_OPTIONS | {"weights": weights, "weight_kind": weight_kind, "pos_label": pos_label}
    options |= {"cluster": cluster, "order_by": order_by}
    # The metric only lends its checks of the inputs.
    metric = "mean_error" if pos_label is None else "brier"
    keys: list[Any] = [*as_list(by), *marked(caller, ranges)]
    features = [key for key in as_list(ranges) if isinstance(key, str)]
    request = parse(
        caller, frame, y_true, y_pred, metric, options, level=level, by=keys, no_models=features
    )
    lazy(caller, request.frame)
    ranged = [name.removeprefix(RANGED) for name in request.keys if name.startswith(RANGED)]
    request = replace(request, keys={k.removeprefix(RANGED): x for k, x in request.keys.items()})
    if not request.keys:
        raise ValueError(f"{caller}: `by` names no feature, nor does `ranges`. Pass one of them.")
    request.design.check_weights(caller, request.entries[0].calls[0])
    refuse_bare(caller, inputs_by_slice(request), "a row is in many bins", Trait.AGGREGATE)
    for name in ranged:
        check_order(caller, name, request.key_dtype(request.keys[name]))

    def table() -> pl.DataFrame:
        return compared(request.in_memory(), ranged, n_bins)

    is_eager = isinstance(request.frame, pl.DataFrame)
    return cast(Frame, table() if is_eager else pl.defer(table, schema=_SCHEMA))


def compared(request: Request, ranged: list[str], n_bins: int = 10) -> pl.DataFrame:
    """The table of a request in memory, whose one metric reads a truth and a prediction."""
    with plain_errors():
        models = [SliceSummaries(request.narrowed(request.keys, None, [x])) for x in request.models]
        rows, terms = models[0].rows, [_terms(x) for x in models]
        if rows.is_empty():
            return _SCHEMA.to_frame()
        # All models share their bins, so that they can be read side by side.
        weights = terms[0]["given"]
        keys = [
            _key(name, rows[stored], weights, n_bins if name in ranged else None)
            for name, stored in request.keys.items()
        ]
        parts = [_sums(x, own, keys) for x, own in zip(models, terms, strict=True)]
    sums = pl.concat(parts).sort("place", pl.col("code") == NULL, "code", maintain_order=True)
    return _tested(sums.lazy(), request).collect(engine="in-memory")


def _key(name: str, values: pl.Series, weights: pl.Series, n_bins: int | None) -> Labels:
    if n_bins is not None:
        counts = counts_of(values, weights)
        if len(counts) > 1:
            return Ranges(name, values, counts, n_bins)
    elif values.n_unique() > MAX_LABELS:
        raise ValueError(
            f"actual_vs_expected: {name!r} has more than the limit of {MAX_LABELS:,} values. Pass "
            "a number or a date in `ranges`, and group the values of any other feature."
        )
    return Labels(name, values)


def _terms(summaries: SliceSummaries) -> pl.DataFrame:
    """`y`, `p` and `weight`, which are 0 in a row that is left out, and the weight as `given`."""
    [call] = summaries.request.entries[0].calls
    inputs, labels = Inputs(call.metric.name, call.inputs), options_of(call)
    is_named = labels.pos_label is not None
    y = is_positive(inputs, "y_true", labels) if is_named else inputs.bounded("y_true")
    weight = inputs.bounded("weights") if "weights" in call.inputs else pl.lit(1.0)
    is_counted = pl.when(inputs.complete & (weight > 0))
    terms = {"y": y.cast(pl.Float64), "p": inputs.bounded("y_pred"), "weight": weight}
    columns = {name: is_counted.then(x).otherwise(0.0) for name, x in terms.items()}
    columns["given"] = weight.fill_nan(None).fill_null(0.0)
    return summaries.rows.with_columns(**columns).select(list(columns))


def _sums(summaries: SliceSummaries, terms: pl.DataFrame, keys: list[Labels]) -> pl.DataFrame:
    """One model's sums in each bin, and what the whole frame tells of its outcomes."""
    request = summaries.request
    y, p, weight = (terms[name].to_numpy() for name in ("y", "p", "weight"))
    is_sound = (weight > 0) & np.isfinite(y) & np.isfinite(p)
    # The weight of one observation, which a row of many copies holds many times.
    each = 1.0 if request.design.has_copies else weight
    is_binary, is_amount = bool(np.isin(y[is_sound], (0, 1)).all()), not (y[is_sound] < 0).any()
    with np.errstate(all="ignore"):
        error = y - p
        error -= (weight * error)[is_sound].sum() / weight[is_sound].sum()
        columns = {"weight": weight, "actual": weight * y, "expected": weight * p}
        columns["squares"] = weight * each * error**2
        if is_binary:
            columns["promised"] = weight * each * (p * (1 - p)).clip(0)
        if "weights" in request.entries[0].calls[0].inputs:
            columns["n"] = (weight > 0).astype(float)
        if not request.design.has_copies:
            columns |= {"heavy": weight**2, "heavy_error": weight**2 * error}
        telling = is_sound & (y != 0) if is_amount else is_sound
        count = (weight / each)[telling].sum()
        whole: dict[str, Any] = {
            "centre": (weight * (y - p))[is_sound].sum() / weight[is_sound].sum(),
            "typical_square": columns["squares"][is_sound].sum() / count,
            "typical_amount": columns["actual"][is_sound].sum() / count,
        }
    parts = []
    for place, key in enumerate(keys):
        codes, names = key.codes.to_numpy().astype(np.intp), key.segments()
        sums = {name: np.bincount(codes, x)[list(names)] for name, x in columns.items()}
        part = pl.DataFrame({"code": list(names), "segment": list(names.values()), **sums})
        if request.design.key is not None:
            residual = pl.Series(error).set(pl.Series(weight == 0), None)
            rows = summaries.rows.with_columns(code=key.codes.cast(pl.Int64), error=residual)
            found = summaries.of_mean("error").of(rows, ["code"], ("variance", "units"))
            part = part.join(found, on="code", how="left")
        parts.append(part.with_columns(place=place, feature=pl.lit(key.name)))
    return _with_variance(pl.concat(parts).with_columns(**whole)).with_columns(
        model=pl.lit(next(iter(request.models))), is_binary=is_binary, is_amount=is_amount
    )


def _with_variance(sums: pl.DataFrame) -> pl.DataFrame:
    """With the two means, and the `variance` of their gap from the bin's own rows."""
    weight, heavy = pl.col("weight"), pl.col("heavy")
    gap = (pl.col("actual") - pl.col("expected")) / weight - pl.col("centre")
    absent: dict[str, Any] = {
        "n": weight,
        "promised": 0.0,
        "heavy": weight,
        "heavy_error": weight * gap,
    }
    sums = sums.with_columns(**{k: x for k, x in absent.items() if k not in sums.columns})
    if "variance" not in sums.columns:
        units = weight**2 / heavy  # Kish's count.
        squares = pl.col("squares") - 2 * gap * pl.col("heavy_error") + gap**2 * heavy
        variance = squares.clip(0) / weight**2 * units / (units - 1)
        sums = sums.with_columns(variance=pl.when(units > 1).then(variance), units=units)
    means = (pl.when(weight > 0).then(pl.col(x) / weight).alias(x) for x in ("actual", "expected"))
    return sums.with_columns(*means, pl.col("n").cast(pl.Int64)).select(
        *("place", "code", "feature", "segment", "n", "weight", "actual", "expected", "variance"),
        *("units", "promised", "typical_square", "typical_amount"),
    )


def _tested(sums: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """A bin that chance left short of large outcomes also shows too little variance.

    So for amounts the variance is taken to grow with the mean, as a count's does, and is judged at
    the higher of the two means. For 0 and 1 it is at least what the probabilities promise.
    """
    weight, actual, expected = map(pl.col, ("weight", "actual", "expected"))
    variance, slope, t, df, z = map(pl.col, ("variance", "slope", "t", "df", "z"))
    level, is_amount = request.settings.level, pl.col("is_amount")
    promised, higher = pl.col("promised") / weight**2, pl.max_horizontal(actual, expected)
    padded = variance + _PRIOR_ROWS * pl.col("typical_square") / weight**2
    own = padded / (actual + _PRIOR_ROWS * pl.col("typical_amount") / weight)
    slopes = (own.fill_nan(None), pl.when(promised > 0).then(promised / higher))
    at_actual = pl.when(is_amount).then(pl.max_horizontal(variance, slope * actual))
    # Outcomes that are mostly 0 tell of their variance only through the others.
    at_expected = slope * expected * (expected / (actual + _PRIOR_ROWS * slope)).clip(1, 2)
    at_higher = pl.max_horizontal(
        variance,
        pl.when(is_amount).then(pl.when("is_binary").then(slope * higher).otherwise(at_expected)),
    )
    gap = pl.when((actual - expected).abs() > _ROUNDING * higher.abs()).then(actual - expected)
    pull = pl.when(is_amount).then(z * z * slope / 2).otherwise(0.0)
    reason = reasons.first_of(
        (weight == 0, reasons.NO_ROWS),
        (~(actual - expected).is_finite(), reasons.NOT_FINITE),
        (pl.col("units") < 2, reasons.too_few(request.design)),
        (variance.is_null() | (is_amount & slope.is_null()), reasons.NO_VARIANCE),
    )
    is_tested, is_clear = pl.when(pl.col("reason").is_null()), pl.col("p_adjusted") < 1 - level
    verdict = reasons.first_of(
        (pl.col("reason").is_not_null(), "untested"),
        (is_clear & (expected > actual), "too high"),
        (is_clear, "too low"),
    )
    half = pl.col("half")
    return (
        sums.with_columns(slope=pl.max_horizontal(slopes), df=(pl.col("units").round() - 1).clip(1))
        .with_columns(reason=reason, z=t_quantile(level, df))
        .with_columns(variance=at_actual.otherwise(padded))
        .with_columns(t=(gap.abs() / at_higher.sqrt()).fill_null(0.0), half=z * variance.sqrt())
        .with_columns(
            # With no spread at all, the only evidence is that every observation is on one side.
            p=is_tested.then(pl.when(t > 1e6).then(0.5**df).otherwise(t_tails(t, df))),
            lower=is_tested.then((actual - half).clip(pl.when(is_amount).then(0.0))),
            upper=is_tested.then(actual + pull + (pull**2 + half**2).sqrt()),
        )
        .with_columns(
            pl.col("upper").clip(
                upper_bound=pl.when(pl.col("is_binary") & (expected <= 1)).then(1)
            ),
            p_adjusted=holm(pl.col("p")),
        )
        .with_columns(verdict=verdict.fill_null("unclear"))
        .select(_SCHEMA.names())
    )
