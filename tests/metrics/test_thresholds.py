"""Operating points, costs, cut points and calibration, against peers and brute force."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from calls import assert_same, by_group, value
from scipy import optimize, special, stats
from sklearn import metrics

import polars_metrics as pm
from polars_metrics import reference
from polars_metrics._metrics import cut_points

RNG = np.random.default_rng(3)
LOGIT = RNG.normal(-1, 1.5, 500).round(1)
Y, P = RNG.random(500) < special.expit(0.7 * LOGIT + 0.3), special.expit(LOGIT)
W = RNG.uniform(0.2, 3, 500)
FRAME = pl.DataFrame({"y": Y, "p": P, "w": W})


def first_line(frame, expr):
    with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
        value(frame, expr)
    return str(caught.value).splitlines()[0]


@pytest.mark.parametrize("limit", [0, 0.13, 0.77, 1])
def test_operating_points_lie_on_scikit_learns_curves(limit):
    fpr, tpr, _ = metrics.roc_curve(Y, P, sample_weight=W, drop_intermediate=False)
    precision, recall = (x[:-1] for x in metrics.precision_recall_curve(Y, P, sample_weight=W)[:2])
    got = FRAME.select(
        pm.recall_at_fpr("y", "p", fpr=limit, weights="w"),
        pm.recall_at_precision("y", "p", precision=limit, weights="w"),
        pm.precision_at_recall("y", "p", recall=limit, weights="w"),
    )
    want = tpr[fpr <= limit], recall[precision >= limit], precision[recall >= limit]
    assert_same(got.row(0), [x.max(initial=0) for x in want])


@pytest.mark.parametrize("weights", [None, 0.1])
def test_a_rate_exactly_on_its_limit_is_within_it(weights):
    frame = pl.DataFrame({"y": [0] * 3 + [1] * 7 + [0] * 7, "p": range(17, 0, -1)})
    assert_same(value(frame, pm.recall_at_fpr("y", "p", fpr=0.3, weights=weights)), 1)
    assert_same(value(frame, pm.recall_at_precision("y", "p", precision=0.7, weights=weights)), 1)
    assert value(frame, pm.recall_at_fpr("y", "p", fpr=0.29, weights=weights)) == 0


def test_the_table_of_counts_is_scikit_learns():
    table = FRAME.select(pm.threshold_table("y", "p")).item().struct.unnest()
    got = table.select("tn", "fp", "fn", "tp", "threshold").to_numpy().T
    np.testing.assert_array_equal(got, metrics.confusion_matrix_at_thresholds(Y, P))


def test_deciles_are_equal_without_ties_and_a_tie_stays_together():
    frame = pl.DataFrame({"y": Y[:100], "p": range(100)})
    table = pl.DataFrame(value(frame, pm.gains_table("y", "p", weights=0.1)))
    assert table["lower"].to_list() == list(range(90, -1, -10))
    assert_same(table["gain"][2] / 0.3, value(frame, pm.lift("y", "p", top=0.3)))
    tied = value(frame, pm.gains_table("y", pl.col("p").clip(upper_bound=75)))
    assert [(x["bin"], x["count"]) for x in tied[:3]] == [(1, 25), (3, 5), (4, 10)]


@pytest.mark.parametrize("cost_fn", [0, 4, "w"])
def test_the_cheapest_threshold_costs_what_it_says(cost_fn):
    costs = {"cost_fp": 1, "cost_fn": cost_fn}
    best = value(FRAME, pm.best_threshold("y", "p", metric="cost", **costs))
    at_best = pm.expected_cost("y", "p", threshold=best["threshold"], **costs)
    assert_same(value(FRAME, at_best), best["value"])
    assert (best["threshold"] == math.inf) == (cost_fn == 0)


def test_the_cheapest_threshold_with_one_class_or_an_infinite_score():
    frame = pl.DataFrame(
        {"g": [0, 0, 1, 1, 2, 2], "y": [0, 0, 1, 1, 0, 1], "p": [1, 2, 1, 2, math.inf, 1]},
        strict=False,
    )
    got = by_group(frame, pm.best_threshold("y", "p", metric="cost", cost_fp=3, cost_fn=1))
    assert [tuple(got[g].values()) for g in range(3)] == [(math.inf, 0), (1, 0), (1, 1.5)]


@pytest.mark.parametrize(
    ("name", "options", "says"),
    [
        ("recall_at_fpr", {"fpr": 5}, r"`fpr` must be a number in \[0, 1\]"),
        ("recall_at_precision", {"precision": 90}, "`precision` must be"),
        ("precision_at_recall", {"recall": -0.1}, "`recall` must be"),
        ("expected_cost", {"cost_fp": -1, "cost_fn": 1}, "Count a gain as the cost"),
        ("expected_cost", {"cost_fp": 1, "cost_fn": math.nan}, "`cost_fn` must be finite"),
        ("best_threshold", {"cost_fp": 1, "cost_fn": 5}, 'Pass metric="cost"'),
        ("best_threshold", {"metric": "cost", "cost_fp": 1}, "`cost_fn` is needed"),
        ("gains_table", {"n_bins": 0}, "`n_bins` must be"),
        ("best_cut_points", {"labels": ["low", "high"]}, "number text grades first"),
        ("best_cut_points", {"labels": range(33)}, "2 to 32 whole numbers"),
        ("best_cut_points", {"labels": [1]}, "2 to 32 whole numbers"),
    ],
)
def test_a_bad_option_says_what_to_do(name, options, says):
    with pytest.raises(ValueError, match=says):
        getattr(pm, name)("y", "p", **options)


def test_bad_data_says_what_to_do():
    costs = {"cost_fp": 1, "cost_fn": pl.col("w") - 1}
    for expr in (
        pm.expected_cost("y", "p", threshold=0.5, **costs),
        pm.best_threshold("y", "p", metric="cost", **costs),
    ):
        assert "`cost_fn` holds a negative or infinite cost. Count" in first_line(FRAME, expr)
    huge = pm.best_threshold("y", "p", metric="cost", cost_fp=1e308, cost_fn=1e308)
    assert "overflows Float64" in first_line(FRAME, huge)
    assert "pass threshold=" in first_line(FRAME, pm.expected_cost("y", "p", cost_fp=1, cost_fn=1))
    assert "outside `labels`" in first_line(FRAME, pm.best_cut_points("y", "p", labels=[1, 2]))
    assert "outside [0, 1]" in first_line(FRAME, pm.calibration_slope("y", "w"))


def graded_frame(grades, groups, size, signal):
    rng, n = np.random.default_rng(len(grades)), groups * size
    place = rng.integers(0, len(grades), n)
    return pl.DataFrame(
        {
            "g": np.arange(n) // size,
            "y": np.array(grades)[place],
            "p": signal * place + rng.normal(0, 1.5, n),
            "w": rng.lognormal(0, 1.5, n),
        }
    )


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("grades", [[0, 1], [1, 2, 3], [-3, 0, 1, 40], [0, 1, 2, 5, 6]], ids=str)
def test_cut_points_equal_brute_force(grades, weights):
    frame = graded_frame(grades, 40, 9, 0.5).with_columns(pl.col("p").round())
    got = by_group(frame, pm.best_cut_points("y", "p", labels=grades[::-1], weights=weights))
    for (key,), part in frame.group_by("g"):
        w = weights and part[weights]
        want = reference.best_cut_points(part["y"], part["p"], labels=grades, weights=w)
        assert_same(got[key], want)


@pytest.mark.parametrize("signal", [-1, 0, 0.2, 5])
@pytest.mark.parametrize("grades", [list(range(10)), [0, 1, 10, 1000]], ids=str)
def test_cut_points_converge_and_give_the_qwk_of_their_grades(grades, signal):
    frame = graded_frame(grades, 50, 400, signal)
    best = pm.best_cut_points("y", "p", labels=grades, weights="w")
    frame = frame.with_columns(best.over("g")).unnest("best_cut_points")
    cuts = map(pl.col("cut_points").list.get, range(len(grades) - 1))
    made = pl.sum_horizontal(pl.col("p") >= x for x in cuts).replace_strict(dict(enumerate(grades)))
    assert frame["value"].null_count() == 0
    assert_same(
        by_group(frame, pl.col("value").first()), by_group(frame, pm.qwk("y", made, weights="w"))
    )


def test_cut_points_that_have_not_converged_are_null(monkeypatch):
    monkeypatch.setattr(cut_points, "_ROUNDS", 1)
    frame = graded_frame([0, 1, 2], 1, 200, 2)
    assert value(frame, pm.best_cut_points("y", "p", labels=[0, 1, 2])) is None


def test_cut_points_with_infinite_scores():
    frame = pl.DataFrame({"y": [0, 2, 1, 0, 1], "p": [-math.inf, 1, 2, math.inf, math.inf]})
    want = reference.best_cut_points(frame["y"], frame["p"], labels=[0, 1, 2])
    assert_same(value(frame, pm.best_cut_points("y", "p", labels=[0, 1, 2])), want)


@pytest.mark.parametrize("name", ["calibration_slope", "calibration_intercept"])
def test_a_calibration_fit_and_its_interval_are_statsmodels(name):
    design = {"exog": sm.add_constant(LOGIT)}
    if name == "calibration_intercept":
        design = {"exog": np.ones(len(Y)), "offset": LOGIT}
    design |= {"endog": Y.astype(float), "family": sm.families.Binomial()}
    weighted = sm.GLM(**design, freq_weights=W).fit(tol=1e-13)
    assert_same(value(FRAME, getattr(pm, name)("y", "p", weights="w")), weighted.params[-1])
    fit, n = sm.GLM(**design).fit(tol=1e-13, cov_type="HC0"), len(Y)
    half = stats.t.ppf(0.975, n - 1) * fit.bse[-1] * math.sqrt(n / (n - 1))
    got = value(FRAME, pm.confidence_interval("y", "p", name))
    below = above = half
    if name == "calibration_slope":  # It is widened for one more row of the rarer class.
        step = 0.5 / min(Y.sum(), (~Y).sum()) / LOGIT.std()
        pull = stats.t.ppf(0.975, n - 1) ** 2 * step / 2
        below, above = pull + math.hypot(pull, half), math.sqrt(half**2 + pull * step)
    want = [fit.params[-1] - below, fit.params[-1] + above]
    assert_same([got["lower"], got["upper"]], want, 1e-6)


@pytest.mark.parametrize("name", ["calibration_slope", "calibration_intercept"])
def test_a_calibration_fit_converges_for_bad_models_and_rare_events(name):
    rng, g = np.random.default_rng(0), np.arange(300 * 200) // 200
    x = rng.standard_t(3, len(g)).clip(-8, 8)
    slope, shift, stretch = (
        rng.choice(choices, 300)[g] for choices in ([-1, 0, 1, 4], [-5, 0, 2], [0.01, 1, 4])
    )
    y = rng.random(len(g)) < special.expit(slope * x + shift)
    frame = pl.DataFrame({"g": g, "y": y, "p": special.expit(stretch * x)})
    twin = getattr(reference, name)
    want = {key: twin(part["y"], part["p"]) for (key,), part in frame.group_by("g")}
    got = by_group(frame, getattr(pm, name)("y", "p").fill_null(math.nan))
    assert_same(got, want, rel=1e-7)


def test_a_calibration_intercept_far_out_where_the_curve_is_flat():
    y, w = np.array([0, 0, 1, 1, 1]), np.array([17, 28, 9842, 111, 2])
    x = np.array([0.6, 1.0, -8.5, 6.4, 0.5])
    want = optimize.brentq(lambda a: w @ (y - special.expit(x + a)), 0, 30, xtol=1e-13)
    frame = pl.DataFrame({"y": y, "p": special.expit(x), "w": w})
    assert_same(value(frame, pm.calibration_intercept("y", "p", weights="w")), want)
    assert_same(reference.calibration_intercept(y, frame["p"], weights=w), want)


def test_a_calibration_fit_with_no_finite_answer_is_null():
    cases = [
        ([1, 1, 1], [0.2, 0.5, 0.7]),
        ([0, 1, 0, 1, 1], [0.2, 0.3, 0.6, 0.7, 0.0]),
        ([0, 0, 1, 1], [0.2, 0.3, 0.6, 0.7]),
        ([0, 0, 1, 1], [0.2, 0.5, 0.5, 0.7]),
        ([1, 0, 0], [0.3, 0.3, 0.3]),
        ([0, 1, 0, 1, 0, 1], [0.2, 0.3, 0.6, 0.7, 0.0, 1.0]),
        ([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.7]),
    ]
    frame = pl.DataFrame(cases, schema=["y", "p"], orient="row").with_row_index("g")
    frame = frame.explode("y", "p")
    for metric, undefined in [(pm.calibration_slope, 5), (pm.calibration_intercept, 2)]:
        got = by_group(frame, metric("y", "p"))
        assert sorted(g for g in got if got[g] is None) == list(range(undefined))
        assert_same(got[5], got[6])  # A certainty that comes true changes nothing.


def test_a_row_needs_only_the_cost_of_its_own_error():
    frame = pl.LazyFrame(
        {"y": [0, 0, 1, 1, 1], "p": [0.1, 0.4, 0.35, 0.8, 0.2], "loss": [None, None, 5, 7, None]}
    )
    costs = {"cost_fp": 1, "cost_fn": "loss"}
    cost = partial(pm.expected_cost, threshold=0.4, **costs)
    table = pm.evaluate(frame, "y", "p", cost, ci=0.9).collect()
    assert table.select("value", "n", "n_missing").row(0) == ((1 + 5) / 4, 4, 1)
    best = frame.select(pm.best_threshold("y", "p", metric="cost", **costs)).collect().item()
    assert best == {"threshold": 0.35, "value": 1 / 4}
