"""The parity metrics and their intervals."""

import math
from functools import partial

import fairlearn.metrics
import numpy as np
import polars as pl
import pytest
from calls import assert_same, value
from scipy import stats

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 1200
MONTH = RNG.integers(1, 7, N)
LABEL = RNG.random(N) < 0.1 * MONTH
FRAME = pl.DataFrame(
    {
        "month": MONTH,
        "sex": RNG.choice(["f", "m", "x"], N),
        "y": 0.0,
        "p": RNG.exponential(np.where(MONTH == 6, 2, 1)),
        "label": LABEL,
        "score": RNG.normal(LABEL + MONTH / 5),
        "w": RNG.uniform(0.2, 3, N),
    }
)
PARITY = [
    f"{a}_{b}" for a in ("demographic_parity", "equalized_odds") for b in ("difference", "ratio")
]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("keys", [["sex"], ["sex", "month"]])
@pytest.mark.parametrize("name", PARITY)
def test_parity_equals_fairlearn(name, keys, weights):
    want = getattr(fairlearn.metrics, name)(
        FRAME["label"].to_numpy(),
        (FRAME["score"] >= 1).to_numpy(),
        sensitive_features=FRAME[keys].to_pandas(),
        sample_weight=None if weights is None else FRAME["w"].to_numpy(),
    )
    group = pl.struct(keys) if len(keys) > 1 else keys[0]
    got = getattr(pm, name)("label", "score", group=group, threshold=1, weights=weights)
    assert_same(value(FRAME, got), want)


def test_a_group_with_an_undefined_rate_makes_the_odds_null():
    frame = pl.DataFrame({"y": [1, 0, 0, 0], "p": [1, 0, 1, 0], "g": [*"aabb"]})
    assert [value(frame, getattr(pm, x)("y", "p", group="g")) for x in PARITY] == [0, 1, None, None]


def test_the_interval_of_a_parity_is_that_of_wilsons_for_all_groups_at_once():
    frame = pl.DataFrame({"y": 1, "p": [1] * 80 + [0] * 100 + [1] * 20, "g": [0] * 100 + [1] * 100})
    level = 2 * stats.norm.cdf(math.sqrt(stats.norm.ppf(0.975) ** 2 + 2 * math.log(2))) - 1
    low, high = stats.binomtest(80, 100).proportion_ci(level, "wilson")
    metrics = [partial(getattr(pm, name), group="g") for name in PARITY[:2]]
    got = pm.evaluate(frame, "y", "p", metrics, ci=0.95)["lower", "upper"].rows()
    assert_same(got, [(2 * low - 1, 2 * high - 1), ((1 - high) / high, (1 - low) / low)])


def test_the_interval_of_a_fair_model_reaches_parity():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.integers(0, [2, 2, 6, 100], (30_000, 4)), schema=[*"ypgk"])
    table = pm.evaluate(
        frame, "y", "p", partial(pm.equalized_odds_difference, group="g"), by="k", ci=0.95
    )
    assert table["value"].min() > 0.1 and (table["lower"] == 0).mean() >= 0.95


def test_one_group_has_no_gap_to_measure():
    frame = pl.LazyFrame({"y": [1, 0, 1, 0], "p": [1, 0, 1, 1], "sex": [*"fffm"]})
    gap = pm.demographic_parity_difference("y", "p", group="sex")
    assert frame.head(3).select(gap).collect().item() is None
    assert frame.select(gap).collect().item() == pytest.approx(1 / 3)
