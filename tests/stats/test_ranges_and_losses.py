"""Values and bounds keep to a metric's range, and do not depend on how its formula is written."""

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm

RNG = np.random.default_rng(0)
SKEWED = pl.DataFrame({"y": 5 + 4 * RNG.normal(size=60), "e": RNG.lognormal(size=60)})
SKEWED = SKEWED.with_columns(p=pl.col("y") + pl.col("e"))


def interval(metric):
    return SKEWED.select(pm.confidence_interval("y", "p", metric)).item()


@pytest.mark.parametrize(
    "combine",
    [
        lambda mse, square, mean: 1 - mse / (square - mean**2),
        lambda mse, square, mean: (square - mean**2 - mse) / (square - mean**2),
        lambda mse, square, mean: (-(mean**2) + square - mse) / (square - mean * mean),
    ],
)
def test_any_spelling_of_r2_gets_its_interval(combine):
    def terms(y, p):
        return {"mean": y, "square": y**2, "mse": (y - p) ** 2}

    own = pm.define("own", terms, combine, bounds=(None, 1))
    assert interval(own) == pytest.approx(interval("r2"))


def test_two_losses_count_by_their_variance_in_any_order():
    def terms(y, p):
        return {"large": (y - p) ** 2, "tiny": -1e-9 * (y - p).abs()}

    for combine in (lambda large, tiny: large + tiny, lambda large, tiny: tiny + large):
        own = pm.define("own", terms, combine, bounds=(0, None))
        assert interval(own) == pytest.approx(interval("mse"))


@pytest.mark.parametrize(
    ("combine", "bounds", "limit"),
    [
        (lambda a, b: (a + b) / 0.3, (0, 1), 1),
        (lambda a, b: 0.3 - (a + b), (0, None), 0),
        (lambda a, b: (a + b - 0.3) * 2**70, (None, 0), 0),
    ],
)
def test_rounding_does_not_leave_the_range(combine, bounds, limit):
    frame = pl.DataFrame({"y": [0.1], "p": [0.2]})
    free, bounded = (
        frame.select(pm.define("own", lambda y, p: {"a": y, "b": p}, combine, **x)("y", "p")).item()
        for x in ({}, {"bounds": bounds})
    )
    assert free != limit
    assert bounded == limit


@pytest.mark.parametrize(("p", "bounds"), [(1.000001, (0, 1)), (-1e-30, (0, None)), (7, (None, 1))])
@pytest.mark.parametrize("combine", [None, lambda mean: mean * 1])
def test_a_wrong_range_changes_no_value(p, bounds, combine):
    own = pm.define("own", lambda y, p: p - y, combine, bounds=bounds)
    assert pl.DataFrame({"y": [0], "p": [p]}).select(own("y", "p")).item() == p


@pytest.mark.parametrize("per", [None, "q"])
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int8, pl.Boolean])
def test_a_difference_of_shares_is_at_most_one(per, dtype):
    frame = pl.DataFrame({"q": range(4), "a": [1.0, 1, 1, 0], "b": 0.0}).cast({"b": dtype})
    assert pm.compare(frame, None, "a", "b", "mean_score", per=per)["upper"][0] == 1
    assert pm.compare(frame, None, "b", "a", "mean_score", per=per)["lower"][0] == -1


@pytest.mark.parametrize("per", [None, "q"])
def test_a_difference_of_other_scores_is_not_cut(per):
    frame = pl.DataFrame({"q": range(4), "a": [1.0, 1, 1, 0], "b": [0.0, 0, 0, -1.5]})
    # The differences have a mean of 1.125 and a standard error of 0.125.
    upper = pm.compare(frame, None, "a", "b", "mean_score", per=per)["upper"][0]
    assert upper == pytest.approx(1.125 + 3.182446 * 0.125)
