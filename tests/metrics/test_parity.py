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


# Only those who were selected have an outcome: 8 of 10 in one group, and 3 of 10 in the other.
SELECTED = pl.DataFrame({"p": [1] * 8 + [0] * 9 + [1] * 3, "g": [0] * 10 + [1] * 10}).with_columns(
    y=pl.when(p=1).then(pl.int_range(20) % 2), scores=pl.concat_list(1.0 - pl.col("p"), "p")
)


@pytest.mark.parametrize("model", ["p", "scores"])
@pytest.mark.parametrize(
    ("name", "want"), [("selection_rate", 0.55), (PARITY[0], 0.5), (PARITY[1], 3 / 8)]
)
def test_a_row_with_no_outcome_counts_in_a_selection_rate(name, want, model):
    group = {"group": "g"} if name in PARITY else {}
    metric = partial(getattr(pm, name), **group, **({} if group else {"labels": [0, 1]}))
    model = pl.col(model) if model == "p" else pl.col(model).list.to_struct(fields=["0", "1"])
    assert_same(value(SELECTED, metric("y", model)), want)
    got, filled = (
        pm.evaluate(x.lazy(), "y", model, metric, ci=0.95).collect()
        for x in (SELECTED, SELECTED.fill_null(0))
    )
    assert_same(got["value", "n", "n_missing"].row(0), (want, 20, 0))
    assert_same(got["lower", "upper"].row(0), filled["lower", "upper"].row(0))
    y, p, g = (SELECTED[x].to_list() for x in ("y", "p" if group else "scores", "g"))
    assert_same(getattr(pm.reference, name)(y, p, **dict.fromkeys(group, g)), want)


def test_other_metrics_of_the_table_still_leave_out_a_row_with_no_outcome():
    got = pm.evaluate(SELECTED, "y", "p", ["selection_rate", "accuracy"])
    assert got["n"].to_list() == [20, 11]


@pytest.mark.parametrize("name", PARITY)
def test_a_measure_is_no_group_but_codes_and_bands_are(name):
    def gap(group):
        return value(FRAME, getattr(pm, name)("label", "score", group=group, threshold=1))

    month = pl.col("month")
    age = month * 10 + pl.col("w")
    for measure in (age, age.cast(pl.Decimal(9, 3)), pl.struct("sex", age)):
        with pytest.raises(pl.exceptions.InvalidOperationError, match="`group` holds a value that"):
            gap(measure)
    for groups in (month.cast(pl.Float64), age // 10, (month / 10).cast(pl.String)):
        assert_same(gap(groups), gap(month))
    with pytest.raises(ValueError, match="not a whole number"):
        getattr(pm.reference, name)([0, 1], [0, 1], group=[0.5, 1.5])
