"""Large offsets, uneven weights and large counts, against exact arithmetic or an invariance."""

import math
from decimal import Decimal, localcontext

import numpy as np
import polars as pl
import pytest
from calls import (
    CALLS,
    FIRST,
    OF_PAIRS,
    OF_REPEATS,
    UNWEIGHTED,
    Call,
    assert_same,
    by_group,
    grid,
    make_frame,
    same,
    value,
)

import polars_metrics as pm
from polars_metrics import reference

FRAME = make_frame(5, 120)
IN_TRUTHS_UNITS = {
    "real",
    "real_hat",
    "other_hat",
    "low",
    "high",
    "samples",
    "amount",
    "amount_hat",
}
SCALE_FREE = [
    call
    for call in UNWEIGHTED
    if call.takes_weights
    and call.name not in OF_REPEATS
    and call.metric.shape == "number"
    and "strategy" not in call.options
    and call.metric.unit == "row"
]


def _moved(call, offset):
    """The frame with every column that is in the units of the truth moved by an offset."""
    moved = IN_TRUTHS_UNITS | {"grade", "grade_hat", "score"}
    return FRAME.with_columns(pl.col(moved & set(call.columns)) + offset)


def _ignores_an_offset(call):
    """As the twin shows, at an offset that is too small to cost it any digits."""
    if call.name in OF_REPEATS and "weights" in call.options:
        return False
    if call.metric.shape != "number" or _moved(call, 8).equals(FRAME):
        return False
    return same(call.twin(_moved(call, 8)), call.twin(FRAME)) and call.twin(FRAME) is not None


OFFSET_FREE = list(filter(_ignores_an_offset, [*CALLS, Call("qwk", ("real", "real_hat"))]))


def test_the_registry_yields_the_metrics_that_ignore_an_offset():
    assert {"r2", "qwk", "rmse", "crps", "roc_auc", "naive_mse"} <= {c.name for c in OFFSET_FREE}


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(OFFSET_FREE), ids=str)
def test_an_offset_leaves_six_digits(call):
    call = call.weighted("fraction") if "weights" in call.options else call
    want = by_group(FRAME, call.expr())
    for engine in ("streaming", "in-memory"):
        assert_same(by_group(_moved(call, 2 * 10**9), call.expr(), engine), want, rel=1e-6)


def _growth(call):
    """The power of a common factor in the inputs by which the twin grows, if there is one."""
    small, large = (call.twin(_scaled(call, factor)) for factor in (1, 2))
    if small and large and (power := round(math.log2(abs(large / small)))) in (0, 1, 2):
        return power if same(large, small * 2**power) else None


def _scaled(call, factor):
    clean = FRAME.with_columns(pl.col("real").replace(0, 1))
    return clean.with_columns(pl.col(IN_TRUTHS_UNITS & set(call.columns)) * factor)


IN_UNITS = [c for c in CALLS if c.inputs[0] in ("real", "amount") and c.metric.shape == "number"]


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(IN_UNITS), ids=str)
def test_an_overflow_is_right_or_refused_or_an_infinite_loss(call):
    power = _growth(call)
    for factor in (1e100, 1e160, 1e200, 1e307):
        try:
            got = value(_scaled(call, factor), call.expr())
        except pl.exceptions.InvalidOperationError as error:
            assert "overflows Float64" in str(error).splitlines()[0]
            continue
        if math.isinf(got):  # A mean loss whose sum is past the largest float.
            assert got > 0 and call.metric.bounds == (0, None) and factor > 1e154
        elif power is None:
            assert not math.isnan(got)
        else:
            assert_same(got / factor**power, call.twin(_scaled(call, 1)), rel=1e-8)


@pytest.mark.costly
@pytest.mark.parametrize("call", [c for c in FIRST if c in SCALE_FREE], ids=str)
def test_huge_weights_are_right_or_refused(call):
    expr = call.weighted("fraction").expr()
    heavy = FRAME.with_columns(pl.col("fraction") * 1e30) if call.name in OF_PAIRS else FRAME
    for scale in (1e160, 1e307):
        try:
            got = value(FRAME.with_columns(pl.col("fraction") * scale), expr)
        except pl.exceptions.InvalidOperationError as error:
            assert "overflows Float64" in str(error).splitlines()[0]
        else:
            assert_same(got, value(heavy, expr))


def test_an_infinite_input_is_no_overflow_but_a_huge_gain_is():
    frame = pl.DataFrame({"y": [1.0, 2000.0], "p": [1.0, math.inf], "w": [1, 2]})
    for weights in (None, "w"):
        assert value(frame, pm.rmse("y", "p", weights=weights)) == math.inf
    with pytest.raises(pl.exceptions.InvalidOperationError, match=r"dcg: .* overflows"):
        value(frame, pm.dcg("y", "p", gain="exponential"))


def _exact_deviance(y, mu, power):
    if power == 1:
        return 2 * (y * (y / mu).ln() - y + mu)
    if power == 2:
        return 2 * ((mu / y).ln() + y / mu - 1)
    a, b = 1 - Decimal(power), 2 - Decimal(power)
    return 2 * (y**b / (a * b) - y * mu**a / a + mu**b / b)


@pytest.mark.parametrize("offset", [10, 1e3, 5e3, 1e5, 1e9])
@pytest.mark.parametrize("power", [-1, 1, 1.5, 2, 3])
def test_deviances_keep_six_digits_at_any_offset(power, offset):
    frame = FRAME.head(40).select(pl.col("amount", "amount_hat") + offset)
    with localcontext(prec=60):
        y, mu = ([Decimal(x) for x in column] for column in frame)
        model = sum(_exact_deviance(a, b, power) for a, b in zip(y, mu, strict=True))
        of_mean = sum(_exact_deviance(a, sum(y) / len(y), power) for a in y)
    got = value(frame, pm.tweedie_deviance("amount", "amount_hat", power=power))
    assert got == pytest.approx(float(model / len(y)), rel=1e-6, abs=0)
    got = value(frame, pm.d2_tweedie("amount", "amount_hat", power=power))
    assert 1 - got == pytest.approx(float(model / of_mean), rel=1e-6)


def test_log_losses_keep_their_digits():
    frame = pl.DataFrame({"y": [1e12], "near": [1e12 + 1], "tiny": [1e-9]})
    assert value(frame, pm.rmsle("y", "near")) == pytest.approx(1e-12, rel=1e-9, abs=0)
    assert value(frame, pm.log_cosh("tiny", 0)) == pytest.approx(5e-19, rel=1e-9, abs=0)
    assert value(frame, pm.log_cosh("y", 0)) == 1e12 - math.log(2)


@pytest.mark.parametrize("call", [c for c in SCALE_FREE if c.name not in OF_PAIRS], ids=str)
@pytest.mark.costly
def test_the_scale_of_the_weights_does_not_matter(call):
    expr = call.weighted("fraction").expr()
    # BLEU's smoothing reads weights above 1 as copies, as the twin does.
    for scale in (1e-100, 0.1 if call.name == "bleu" else 1e100):
        scaled = FRAME.with_columns(pl.col("fraction") * scale)
        assert_same(by_group(scaled, expr), by_group(FRAME, expr))


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(SCALE_FREE), ids=str)
def test_very_uneven_weights(call):
    exponents = np.random.default_rng(0).choice([-20, -8, 0, 0, 0], len(FRAME))
    frame = FRAME.with_columns(pl.col("fraction") * 10.0**exponents)
    call = call.weighted("fraction")
    assert_same(value(frame, call.expr()), call.twin(frame))


def test_a_variance_lost_to_rounding_is_refused_and_the_cure_works():
    frame = pl.DataFrame({"y": [5.0, 7.0], "p": [5.0, 6.0], "w": [1.0, 1e-20]})
    with pytest.raises(pl.exceptions.InvalidOperationError, match="r2: `weights` are too uneven"):
        value(frame, pm.r2("y", "p", weights="w"))
    pivot = pl.col("y").max_by("w")
    assert_same(value(frame, pm.r2(pl.col("y") - pivot, pl.col("p") - pivot, weights="w")), 0.75)


@pytest.mark.parametrize("name", ["mcc", "cohen_kappa", "qwk", "roc_auc", "d2_brier", "gini"])
def test_products_of_counts_do_not_wrap(name):
    counts = pl.DataFrame(
        {"y": [1, 1, 0, 0], "p": [1, 0, 1, 0], "n": [150_000, 70_000, 80_000, 90_000]}
    )
    frame = counts.select(pl.col("y", "p").repeat_by("n").explode().cast(pl.Int8))
    want = getattr(reference, name)(counts["y"], counts["p"], weights=counts["n"])
    assert_same(value(frame, getattr(pm, name)("y", "p")), want)


def test_one_predicted_class_is_undefined_under_fractional_weights():
    frame = pl.DataFrame({"y": ["a", "b", "c"], "p": ["a"] * 3, "w": [0.1, 0.2, 0.7]})
    assert value(frame, pm.mcc("y", "p", weights="w")) is None


def test_infinity_minus_infinity_is_not_skipped():
    frame = pl.DataFrame({"y": [1, 2, math.inf], "p": [1, 2, math.inf]}, strict=False)
    for metric in (pm.mae, pm.max_error, pm.median_absolute_error):
        assert math.isnan(value(frame, metric("y", "p")))
