"""`compare_groups`."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import FIRST, SCORED, as_metric, assert_same, make_frame, value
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
LAUNCH = pl.col("month") <= 2
by_month = partial(pm.compare_groups, y_true="y", y_pred="p", metrics="mae", by="month")


def test_the_columns_and_the_rows():
    table = by_month(FRAME.lazy(), reference=LAUNCH)
    planned, table = table.collect_schema(), table.collect()
    assert table.schema == planned
    paired = pm.compare(FRAME, "y", "p", 1, "mae", by="month").rename({"baseline": "reference"})
    assert table.drop("ratio").schema == paired.schema
    assert table["month", "verdict"].rows() == [
        (3, "unclear"),
        (4, "unclear"),
        (5, "unclear"),
        (6, "worse"),
    ]
    assert table["ratio"].to_list() == pytest.approx(table["value"] / table["reference"])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("metric", ["recall", "precision", "false_positive_rate", "accuracy"])
def test_the_reference_of_a_rate_is_its_pooled_value(metric, weights):
    options = {"threshold": 1, "weights": weights}
    pooled = getattr(pm, metric)("label", "score", **options)
    groups = partial(pm.compare_groups, FRAME, "label", "score", metric, by="month", **options)
    table = groups(reference=LAUNCH, weight_kind="sampling")
    assert_same(table["reference"].to_list(), [value(FRAME.filter(LAUNCH), pooled)] * 4)
    want = [value(FRAME.remove(month=month), pooled) for month in range(1, 7)]
    assert_same(groups(weight_kind="frequency")["reference"].to_list(), want)


def test_the_reference_of_an_auc_is_the_weighted_mean_of_its_segments():
    own = FRAME.filter(LAUNCH).group_by("month").agg(pm.roc_auc("label", "score"), pl.sum("label"))
    table = pm.compare_groups(FRAME, "label", "score", "roc_auc", by="month", reference=LAUNCH)
    assert_same(table["reference"][0], np.average(own["roc_auc"], weights=own["label"]))


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("month", [3, 6])
def test_the_test_is_the_more_cautious_of_students_and_welchs(month, level):
    rows = FRAME.filter(pl.col("month") == month).head(25), FRAME.filter(month=1)
    [row] = by_month(pl.concat(rows), reference=pl.col("month") == 1, level=level).to_dicts()
    own, theirs = (x["p"] for x in rows)
    t = min(abs(stats.ttest_ind(own, theirs, equal_var=x).statistic) for x in (True, False))
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(t, 24), rel=1e-4)
    inward, outward = (row["lower"], row["upper"])[:: 1 if row["difference"] > 0 else -1]
    assert inward == pytest.approx(row["difference"] * (1 - stats.t.ppf((1 + level) / 2, 24) / t))
    a, b = (pm.evaluate(x, "y", "p", "mae", ci=level).row(0, named=True) for x in rows)
    ends = ("upper", "lower") if row["difference"] > 0 else ("lower", "upper")
    reach = math.hypot(a[ends[0]] - a["value"], b[ends[1]] - b["value"])
    assert abs(outward - row["difference"]) == pytest.approx(reach)


def test_a_verdict_needs_holms_significance_and_the_tolerance():
    table = by_month(FRAME, reference=LAUNCH)
    worst = table.row(-1, named=True)
    assert worst["p_adjusted"] == pytest.approx(4 * worst["p_value"])
    between = 1 - 2 * worst["p_value"]
    assert set(by_month(FRAME, reference=LAUNCH, level=between)["verdict"]) == {"unclear"}
    assert by_month(FRAME, reference=LAUNCH, level=between, adjust=None)["verdict"][-1] == "worse"
    for factor, want in [(0.99, "worse"), (1.01, "unclear")]:
        for tolerance in (factor * worst["difference"], {"mae": factor * worst["difference"]}):
            assert by_month(FRAME, reference=LAUNCH, tolerance=tolerance)["verdict"][-1] == want
    assert by_month(FRAME, reference=LAUNCH, better="higher")["verdict"][-1] == "better"


def test_a_bias_is_compared_by_its_absolute_value():
    table = by_month(FRAME, metrics="mean_error", reference=LAUNCH)
    flipped = by_month(FRAME, y_pred=-pl.col("p"), metrics="mean_error", reference=LAUNCH)
    assert table["value"].max() < 0 and table["verdict"][-1] == "worse"
    shown = ["difference", "lower", "upper", "p_value"]
    assert_same(table[shown].rows(), flipped[shown].rows())


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("month", "first"), [(6, 1), (1, 6)])
def test_the_outer_bound_of_a_bias_adds_up_the_right_ends_of_skewed_intervals(month, first, sign):
    rows = FRAME.filter(pl.col("month").is_in([1, 6])).with_columns(pl.col("p") * sign)
    [row] = by_month(rows, metrics="mean_error", reference=pl.col("month") == first).to_dicts()
    scores = pm.evaluate(rows, "y", "p", "mean_error", by="month", ci=0.95)
    # Month 6 has the larger bias. The gap is widest if that is larger still, and the other smaller.
    small, large = (sorted(map(abs, x)) for x in scores["lower", "value", "upper"].rows())
    assert large[2] - large[1] > 1.05 * (large[1] - large[0])
    widest = large[1] - small[1] + math.hypot(large[2] - large[1], small[1] - small[0])
    assert_same(row["upper"] if month == 6 else -row["lower"], widest)


def test_within_compares_each_segment_with_its_own_reference():
    frame = FRAME.with_columns(pl.col("p") + 3 * (pl.col("sex") == "x"))
    keys = {"by": ["sex", "month"], "reference": LAUNCH}
    own = by_month(frame, **keys, within="sex").filter(sex="x")
    alone = by_month(frame.filter(sex="x"), reference=LAUNCH)
    assert_same(own["reference", "p_value"].rows(), alone["reference", "p_value"].rows())
    pooled = by_month(frame, **keys, within=[])
    assert set(pooled.filter(sex="x")["verdict"]) == {"worse"}


def test_models_units_and_clusters():
    frame = FRAME.with_columns(q=2 * pl.col("p"), user=pl.int_range(N) % 40)
    wide = by_month(frame, y_pred=["p", "q"], per="user", details=True)
    long = frame.unpivot(["p", "q"], index=["month", "y", "user"])
    stacked = by_month(long, y_pred="value", per="user", model_column="variable", details=True)
    assert_same(stacked.rows(), wide.rows())
    copies = pl.concat([FRAME.with_row_index()] * 5)
    got = by_month(copies, cluster="index")["p_value"]
    assert got.to_list() == pytest.approx(by_month(FRAME)["p_value"], rel=0.02)


def test_undefined_and_nan_segments():
    lone = pl.concat([FRAME, FRAME.head(1).with_columns(month=pl.lit(7, pl.Int64))])
    assert by_month(lone)["p_value"].is_null().to_list() == [False] * 6 + [True]
    missing = FRAME.with_columns(pl.when(pl.col("month") > 1).then("p"))
    assert_same(by_month(missing)[1:].rows(), by_month(FRAME.remove(month=1)).rows())
    spoiled = by_month(missing.fill_null(math.nan), reference=LAUNCH)
    assert spoiled["reference"].is_nan().all() and set(spoiled["verdict"]) == {"untested"}


@pytest.mark.parametrize(
    "call", [c for c in FIRST if c in SCORED and c.metric.shape == "number"], ids=str
)
@pytest.mark.costly
def test_alike_segments_get_no_verdict_and_bounds_that_agree_with_the_test(call):
    frame = make_frame(4, n=400, groups=6).with_columns(pl.col("real").replace(0, 1))
    table = pm.compare_groups(
        frame, *call.inputs[:2], as_metric(call), by="g", better="higher", n_resamples=40
    )
    tested = table.drop_nulls("p_value")
    assert len(tested) >= 6 and set(table.filter(pl.col("reason").is_null())["verdict"]) == {
        "unclear"
    }
    assert tested.select(pl.col("difference").is_between("lower", "upper").all()).item()
    assert ((tested["lower"] > 0) | (tested["upper"] < 0)).equals(tested["p_value"] < 0.05)


def test_small_calibrated_segments_get_no_ece_verdict():
    rng = np.random.default_rng(0)
    p, sizes = rng.random(22_000), [20_000] + [40] * 50
    frame = pl.DataFrame({"y": rng.random(len(p)) < p, "p": p, "g": np.repeat(range(51), sizes)})
    table = pm.compare_groups(frame, "y", "p", "ece", by="g", reference=pl.col("g") == 0)
    assert table["ratio"].min() > 3 and table["p_value"].min() > 0.05


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"reference": pl.col("month") > 9}, pl.exceptions.InvalidOperationError, "no segment"),
        ({"reference": pl.col("month") > 0}, pl.exceptions.InvalidOperationError, "every segment"),
        ({"reference": pl.col("sex") == "m"}, ValueError, "reads 'sex', which is not among"),
        ({"reference": pl.col("month")}, TypeError, "must be Boolean"),
        ({"reference": "m"}, TypeError, "must be a Boolean expression"),
        ({"by": []}, ValueError, "`by` names no column"),
        ({"within": "sex"}, ValueError, "`within` must be some of the keys"),
        ({"within": "month"}, ValueError, "names every key"),
        ({"tolerance": -1}, ValueError, "`tolerance` must be"),
        ({"tolerance": {"rmse": 1}}, ValueError, "names 'rmse'"),
        ({"metrics": "true_positives", "better": "higher"}, ValueError, "grows with the size"),
    ],
)
def test_bad_input(options, error, says):
    with pytest.raises(error, match=f"^compare_groups: .*{says}"):
        by_month(FRAME, **options)
