"""The first call that one would write gives the right table, or is refused with a cure."""

from datetime import date, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("error::polars_metrics.MetricsWarning")

PLACE = pl.int_range(pl.len())
SCORES = pl.LazyFrame(
    {"y": [0, 1] * 100, "new": 0.5, "old": [0.1, 0.9] * 100, "day": np.arange(200) // 20}
)
AMOUNTS = pl.LazyFrame(
    {"y": 10.0, "new": [31.0, 33] * 50, "old": [11.0, 12] * 50, "u": np.arange(100) // 5}
)


def status(rows, baseline, metrics, **options):
    return pm.gate(rows, "y", "new", baseline, metrics, **options).collect()["status"].to_list()


@pytest.mark.parametrize(
    ("rows", "baseline", "metric", "slip", "near", "wanted"),
    [
        (SCORES, "old", "roc_auc", {"margin": 1}, {"margin": 0.99}, "pass"),
        (SCORES, None, "roc_auc", {"target": 80}, {"target": 0.8}, "fail"),
        (AMOUNTS, "old", "mae", {"margin": 5, "relative": True}, {"margin": 5}, "fail"),
        (AMOUNTS, None, "mape", {"target": 5}, {"target": 1, "margin": 4}, "pass"),
        (AMOUNTS, None, "wape", {"target": 2}, {"target": 1.9}, "fail"),
        (AMOUNTS, "old", "mape", {"margin": 5}, {"margin": 0.5, "relative": True}, "fail"),
        (AMOUNTS, None, "mean_error", {"target": 0}, {"target": 0, "margin": 30}, "pass"),
        (AMOUNTS, "old", "max_error", {"margin": 1}, {"margin": 1, "per": "u"}, "fail"),
    ],
)
def test_a_standard_that_decides_the_gate_beforehand(rows, baseline, metric, slip, near, wanted):
    with pytest.raises(ValueError, match=r"^gate: .*(`margin`|`target`|no sample)"):
        status(rows, baseline, metric, **slip)
    assert status(rows, baseline, metric, **near) == [wanted]


def test_a_margin_of_one_point_on_pass_marks():
    marks = pl.LazyFrame({"new": [False] * 50, "old": True})
    with pytest.raises(ValueError, match="spans the whole range"):
        pm.gate(marks, None, "new", "old", "mean_score", margin=1)
    grades = marks.cast(pl.Int8).select(pl.all() * 5)
    assert (
        pm.gate(grades, None, "new", "old", "mean_score", margin=1).collect()["status"][0] == "fail"
    )


def test_one_target_for_two_directions():
    rates = partial(status, SCORES.with_columns(new="y"), None, ["recall", "false_positive_rate"])
    with pytest.raises(ValueError, match="different directions"):
        rates(target=0.8)
    assert rates(target={"recall": 0.8, "false_positive_rate": 0.2}) == ["pass", "pass"]


@pytest.mark.parametrize(
    ("table", "option"),
    [
        (partial(pm.sample_size, baseline="new"), "difference"),
        (partial(pm.compare_groups, by="day"), "tolerance"),
        (partial(pm.monitor, time="day", reference=5), "tolerance"),
    ],
)
def test_a_gap_that_spans_the_range(table, option):
    with pytest.raises(ValueError, match=f"`{option}` of 2 spans the whole range of 'roc_auc'"):
        table(SCORES, "y", "old", metrics=["roc_auc", "log_loss"], **{option: 2})
    each = {option: {"roc_auc": 0.02, "log_loss": 2}}
    assert len(table(SCORES, "y", "old", metrics=["roc_auc", "log_loss"], **each).collect())


def test_attempts_and_queries_need_their_unit():
    rows = pl.DataFrame({"suite": "a", "question": np.arange(8) // 4, "ok": [1] * 4 + [0] * 4})
    score = partial(pm.evaluate, rows, None, "ok", "pass_at_k", k=4)
    with pytest.raises(ValueError, match="Name the task with per="):
        score(by="suite")
    assert score(by="suite", per="question")["value"].to_list() == [0.5]
    assert score(by="question", per="question")["value"].to_list() == [1, 0]


def test_one_lower_bound_for_several_models():
    rows, inside = (
        AMOUNTS.with_columns(low=0, high=20),
        partial(pm.coverage, lower="low", upper="high"),
    )
    with pytest.raises(ValueError, match="same `lower` for every model"):
        pm.evaluate(rows, "y", ["new", "old"], inside)
    models = {x: pm.Model(x, lower=pl.col(x) - 5, upper=pl.col(x) + 5) for x in ("new", "old")}
    assert pm.evaluate(rows, "y", models, "coverage").collect()["value"].to_list() == [0, 1]


def test_each_store_is_held_to_its_own_first_month_unless_they_are_pooled():
    keys = {"store": np.repeat(["good", "poor"], 200), "month": np.tile(np.repeat([1, 2], 100), 2)}
    rows = pl.LazyFrame({**keys, "p": np.repeat([1, 2, 5, 5], 100) + np.arange(400) % 2})
    test = partial(
        pm.compare_groups, rows, 0, "p", "mae", by=list(keys), reference=pl.col("month") == 1
    )
    assert test().collect().select("reference", "verdict").rows() == [
        (1.5, "worse"),
        (5.5, "unclear"),
    ]
    assert test(within=[]).collect()["reference"].to_list() == [3.5, 3.5]


@pytest.mark.parametrize("metric", [pm.relative_mae, pm.relative_rmse])
def test_ratios_to_a_baseline_have_a_geometric_mean(metric):
    a, b = np.random.default_rng(0).lognormal(size=(2, 30))
    rows = pl.DataFrame({"a": [*a, 0, 1], "b": [*b, 1, 0]}).with_row_index()

    def ratio(model, baseline):
        table = pm.evaluate(
            rows, 0, model, partial(metric, baseline=baseline), per="index", ci=0.95
        )
        return table.row(0, named=True)

    forward, backward = ratio("a", "b"), ratio("b", "a")
    assert forward["value"] == pytest.approx(stats.gmean(a / b)) == 1 / backward["value"]
    assert forward["n_missing"] == backward["n_missing"] == 2
    logs = stats.ttest_1samp(np.log(a / b), 0).confidence_interval()
    assert np.log([forward["lower"], forward["upper"]]) == pytest.approx(logs, abs=0.1)


def test_rows_with_no_unit_are_missing():
    rows = pl.DataFrame({"g": [None, None, 1, 2], "store": [1, 2, None, None], "p": [1.0, 2, 9, 9]})
    score = partial(pm.evaluate, rows, 0, "p", "mae")
    assert score(per="store", cluster="g", ci=0.9).select("value", "n", "n_missing").row(0) == (
        1.5,
        2,
        1,
    )
    assert score(per=["g", "store"], by="g")["value"].to_list() == [None, None, 1.5]


def test_each_data_set_has_its_own_number_of_folds():
    gaps = {"five": [0.1, 0.5, 0.2, 0.6, 0.4], "three": [0.3, 0.1, 0.8], "one": [0.2]}
    rows = pl.DataFrame({"set": list(gaps), "gap": list(gaps.values())}).explode("gap")
    table = pm.compare(
        rows.with_row_index(), 0, pl.col("gap") + 2, 2, "mae", folds="index", by="set"
    )
    for row in table.remove(set="one").iter_rows(named=True):
        own = np.array(gaps[row["set"]])
        k = len(own)
        half = stats.t.ppf(0.975, k - 1) * np.sqrt((1 / k + 1 / (k - 1)) * own.var(ddof=1))
        assert row["lower"] == pytest.approx(own.mean() - half)
    assert table.filter(set="one")["reason"].item() == "too few folds"


def test_approximate_keeps_a_segment_of_no_weight():
    rows = pl.DataFrame({"g": [*"aabb"], "y": [0, 1] * 2, "p": [0.2, 0.7] * 2, "w": [1, 1, 0, 0]})
    score = partial(pm.evaluate, rows, "y", "p", "roc_auc", by="g", weights="w")
    assert score(approximate=True).drop("error_bound").equals(score())


@pytest.mark.parametrize(("gap", "rows"), [(400, 400), (401, 1)])
def test_a_long_run_of_empty_periods_has_one_row(gap, rows):
    days = [date(2025, 1, 1) + timedelta(day) for day in [*range(8), 8 + gap] * 4]
    frame = pl.LazyFrame({"day": days, "p": np.arange(36.0) % 7})
    table = pm.monitor(frame, 0, "p", "mae", time="day", every="1d", reference=6).collect()
    empty = table.filter(n=0)
    assert len(empty) == rows and empty["period"][0] == date(2025, 1, 9)
    assert set(empty["reason"]) == {
        "no rows in this period" if rows > 1 else "no rows in these 401 periods"
    }


def test_a_day_with_two_midnights_is_one_period():
    ends = datetime(2024, 10, 28), datetime(2024, 11, 5)
    hours = pl.datetime_range(*ends, "1h", time_zone="America/Havana", closed="left", eager=True)
    rows = pl.DataFrame({"t": hours}).with_columns(p=PLACE % 5)
    table = pm.monitor(rows, 0, "p", "mae", time="t", every="1d", reference=5)
    assert table["n"].to_list() == [24] * 6 + [25, 24]


def searched(key, is_bad, **options):
    noise = np.random.default_rng(0).exponential(size=len(key))
    rows = pl.DataFrame({"x": key, "p": noise}).with_columns(pl.col("p") * (1 + is_bad)).lazy()
    return pm.worst_segments(rows, 0, "p", "mae", by="x", **options).collect()["segment"].to_list()


def test_a_number_is_searched_by_value_and_by_ranges():
    key = np.arange(4000) % 40
    assert searched(key, 3 * (pl.col("x") == 17)) == ["x=17"]
    assert searched(key, 0.6 * (pl.col("x") > 27)) == ["x > 27"]
    days = pl.Series(key).cast(pl.Date)
    assert searched(days, 0.6 * (pl.col("x") > date(1970, 1, 28))) == ["x > 1970-01-28"]


def test_rare_labels_are_searched_together():
    key = [*["big", "large"] * 400, *map(str, range(200))]
    assert searched(key, 2 * pl.col("x").str.contains(r"\d")) == ["x is rare"]


def test_a_search_that_can_test_nothing_is_no_all_clear():
    key = list(map(str, np.arange(200) % 10))
    with pytest.raises(ValueError, match="no slice could be tested"):
        searched(key, 9 * (pl.col("x") == "3"))
    assert searched(key, 9 * (pl.col("x") == "3"), min_rows=20) == ["x=3"]


def test_a_function_need_not_take_weights():
    def worst(y, p):
        return (y - p).abs().max()

    assert pm.evaluate(AMOUNTS, "y", "new", worst).collect()["value"].item() == 23
    with pytest.raises(ValueError, match="takes no weights"):
        pm.evaluate(AMOUNTS, "y", "new", worst, weights="u")
