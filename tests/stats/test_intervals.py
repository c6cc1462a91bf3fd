"""Closed forms against SciPy and statsmodels, and the rules on every metric's interval."""

import math
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import statsmodels.api as sm
from calls import (
    FIRST,
    OF_REPEATS,
    SCORED,
    as_metric,
    assert_same,
    by_group,
    falls_back,
    grid,
    has_interval,
    make_frame,
    value,
)
from sampled import FRAME, LOSS, OLD_LOSS, N, bounds, interval
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

import polars_metrics as pm
from polars_metrics import reference
from polars_metrics._stats.intervals import bootstrap
from polars_metrics._stats.student import t_quantile, t_tails


@pytest.mark.parametrize("df", [*range(1, 12), 29, 40, 41, 300, 10**7, math.inf])
def test_students_t(df):
    t = np.array([0, 0.3, 1, 2, 4, 6])
    frame = pl.DataFrame({"t": t, "df": float(df)})
    tails = frame.select(t_tails(pl.col("t"), pl.col("df"))).to_series()
    assert_same(tails.to_list(), list(2 * stats.t.sf(t, df)), rel=1e-5)
    for level in (0.5, 0.95, 0.999):
        got = frame.select(t_quantile(level, pl.col("df")))[0, 0]
        assert_same(got, stats.t.ppf((1 + level) / 2, df), rel=1e-6)


@pytest.mark.parametrize("n", [2, 5, 30, N])
def test_a_mean_loss_has_the_t_interval_and_the_paired_t_test(n):
    loss, old = LOSS[:n], OLD_LOSS[:n]
    want = stats.t.interval(0.9, n - 1, loss.mean(), stats.sem(loss))
    assert_same(
        bounds(pm.confidence_interval("y", "new", "mae", level=0.9, method="normal"), FRAME[:n]),
        want,
    )
    test = stats.ttest_rel(loss, old)
    got = value(FRAME[:n], pm.difference("y", "new", "old", "mae"))
    (lower, upper), by_signs = test.confidence_interval(), 2 ** (1 - n)
    if by_signs >= 0.05 and lower * upper > 0:  # So few rows cannot tell the sign.
        lower, upper = sorted([max(lower, upper, key=abs), -(loss - old).mean() * by_signs / 2])
    assert_same(list(got.values()), [(loss - old).mean(), lower, upper, max(test.pvalue, by_signs)])


def test_rmse_has_the_p_value_of_mse():
    got = value(FRAME, pm.difference("y", "new", "old", "rmse"))["p_value"]
    assert_same(got, stats.ttest_rel(LOSS**2, OLD_LOSS**2).pvalue)


@pytest.mark.parametrize(("hits", "n"), [(0, 7), (7, 7), (1, 1), (3, 10), (180, 200)])
def test_wilson(hits, n):
    frame = pl.DataFrame({"y": [1] * n + [0] * 5, "p": [1] * hits + [0] * (n - hits + 5), "w": 2.5})
    want = proportion_confint(hits, n, method="wilson")
    assert_same(bounds(pm.confidence_interval("y", "p", "recall"), frame), want)
    assert_same(bounds(pm.confidence_interval("y", "p", "accuracy"), frame[:n]), want)
    even = pm.confidence_interval("y", "p", "recall", weights="w", weight_kind="sampling")
    assert_same(bounds(even, frame), want)


@pytest.mark.parametrize("weighting", [None, "linear", "quadratic"])
def test_kappa_has_the_published_variance(weighting):
    table = np.histogram2d(FRAME["grade"], FRAME["grade_hat"], bins=4)[0]
    fit = cohens_kappa(table, wt=weighting)
    metric = partial(pm.cohen_kappa, weighting=weighting, labels=range(4))
    half = stats.t.ppf(0.975, N - 1) * math.sqrt(fit.var_kappa * N / (N - 1))
    want = [fit.kappa - half, fit.kappa + half]
    assert_same(bounds(pm.confidence_interval("grade", "grade_hat", metric, method="normal")), want)


def test_sampling_weights_and_clusters_have_the_sandwich_variance():
    model = sm.WLS(LOSS, np.ones(N), weights=FRAME["w"].to_numpy())
    options = {"weights": "w", "weight_kind": "sampling", "method": "normal"}
    plain = model.fit(cov_type="HC1", use_t=True).conf_int()[0]
    assert_same(bounds(pm.confidence_interval("y", "new", "mae", **options)), list(plain))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": FRAME["user"].to_numpy()}, use_t=True)
    clustered = pm.confidence_interval("y", "new", "mae", cluster="user", **options)
    assert_same(bounds(clustered), list(fit.conf_int()[0]))


def test_delong():
    z = stats.norm.ppf(0.975)
    auc, error = reference.delong(FRAME["label"], FRAME["score"])
    want = [auc - z * error, auc + z * error]
    assert_same(bounds(pm.confidence_interval("label", "score", "roc_auc", method="delong")), want)
    gini = bounds(pm.confidence_interval("label", "score", "gini", method="delong"))
    assert_same(gini, [2 * bound - 1 for bound in want])
    gap, error = reference.delong(FRAME["label"], FRAME["score"], FRAME["old_score"])
    got = value(FRAME, pm.difference("label", "score", "old_score", "roc_auc", method="delong"))
    p = 2 * stats.norm.sf(abs(gap) / error)
    assert_same(list(got.values()), [gap, gap - z * error, gap + z * error, p])
    few = pl.DataFrame({"y": [0, 0, 0, 1, 1, 1], "s": [1, 2, 4, 3, 5, 6]})
    assert bounds(pm.confidence_interval("y", "s", "roc_auc", method="delong"), few)[1] == 1
    worse = pm.difference("y", -pl.col("s"), "s", "roc_auc", method="delong")
    assert_same(bounds(worse, few), [-1, -7 / 9 + z * 2 * reference.delong(few["y"], few["s"])[1]])


@pytest.mark.parametrize("call", grid(SCORED), ids=str)
@pytest.mark.costly
def test_the_value_is_the_metric_and_row_order_and_engine_do_not_matter(call):
    frame = make_frame(7, holes=0.08)
    got = by_group(frame, interval(call))
    assert_same({g: found["value"] for g, found in got.items()}, by_group(frame, call.expr()))
    assert_same(by_group(frame.reverse(), interval(call), "in-memory"), got, rel=1e-6)
    assert value(frame.clear(), interval(call))["lower"] is None


def _has_gradient(call):
    binned = call.options.get("strategy") == "quantile" or call.options.get("n_bins", 0) > 100
    return call.metric.variance in ("sums", "bins") and not binned and call.name not in OF_REPEATS


def _is_tallied(call):
    undeclared = call.inputs[0] == "grade" and call.name not in ("accuracy", "qwk")
    return undeclared and call.options.get("weighting") != "quadratic"


SMOOTH = list(filter(_has_gradient, SCORED))


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(SMOOTH), ids=str)
def test_the_delta_method_equals_numeric_derivatives_of_the_twin_and_streams(call):
    frame = make_frame(11, n=40).with_columns(pl.col("real").replace(0, 0.25))
    frame = frame.with_columns(pl.col("prob") * 0.9 + np.linspace(0.01, 0.09, 40))
    if call.metric.family in ("clustering", "raters"):
        # A twin reads a weight above 1 as copies, which a sampling weight is not.
        frame = frame.with_columns(pl.col("fraction") / pl.col("fraction").sum())
    twin, w = call.twin_on_arrays(frame), frame["fraction"].to_numpy()

    def influence(row, step=1e-5):
        up, down = (w * (1 + sign * step * (np.arange(40) == row)) for sign in (1, -1))
        return (twin(weights=up) - twin(weights=down)) / (2 * step)

    error = math.sqrt(40 * np.var([influence(row) for row in range(40)], ddof=1))
    expr = interval(call, method="normal", weights="fraction", weight_kind="sampling")
    lower, upper = bounds(expr, frame)
    ratios = (upper - lower) / 2 / stats.t.ppf(0.975, np.arange(1, 40))
    # The degrees of freedom are those of the rows that bear on the metric.
    assert np.isclose(ratios, error, rtol=1e-5, atol=1e-9).any()
    for streamed in (
        [] if _is_tallied(call) or call.metric.family == "text" else [expr, interval(call)]
    ):
        query = frame.lazy().group_by("g").agg(streamed)
        assert not falls_back(query)
        assert "implode" not in query.explain()


@pytest.mark.parametrize("call", grid([c for c in SMOOTH if c.metric.family == "labels"]), ids=str)
def test_counts_give_the_interval_that_equal_sampling_weights_give(call):
    frame = make_frame(11, n=60).with_columns(one=1.0)
    weighted = interval(call, method="normal", weights="one", weight_kind="sampling")
    assert_same(bounds(interval(call, method="normal"), frame), bounds(weighted, frame), rel=1e-7)


CLOSED_FORMS = [c for c in FIRST if has_interval(c) and c.metric.variance != "resampling"]


@pytest.mark.costly
@pytest.mark.parametrize(
    "call", [c for c in CLOSED_FORMS if c.takes_weights and c.name != "adjusted_r2"], ids=str
)
def test_frequency_weights_equal_repeats(call):
    frame = make_frame(4, n=120, groups=2, holes=0.05).filter(pl.col("g") < 2)
    repeated = frame.with_columns(copy=pl.int_ranges("w")).explode("copy").drop_nulls("copy")
    got = by_group(frame, interval(call, weights="w", weight_kind="frequency"))
    assert_same(got, by_group(repeated, interval(call)), rel=1e-7)


@pytest.mark.parametrize("call", [c for c in FIRST if has_interval(c)], ids=str)
@pytest.mark.costly
def test_identical_predictions_give_p_of_one(call):
    frame = make_frame(2, n=80).with_columns(pl.col("real").replace(0, 1), copy=call.inputs[1])
    expr = pm.difference(*call.inputs[:2], "copy", as_metric(call), n_resamples=10)
    found = value(frame, expr)
    assert (found["value"], found["p_value"], found["lower"]) == (0, 1, -found["upper"])
    # Two models that agree on these rows may still disagree on others.
    if call.metric.family in ("regression", "labels") and call.metric.variance == "sums":
        assert found["upper"] > 0


@pytest.mark.parametrize("metric", ["mae", "r2", "mape"])
def test_a_cluster_of_copies_is_one_observation(metric):
    rows = FRAME[:50].with_row_index("id")
    want = bounds(pm.confidence_interval("y", "new", metric), rows)
    clustered = pm.confidence_interval("y", "new", metric, cluster="id")
    assert_same(bounds(clustered, pl.concat([rows] * 3)), want)
    assert_same(bounds(clustered, rows.with_columns(id=pl.when(pl.col("id") > 9).then("id"))), want)


@pytest.mark.parametrize(
    ("metric", "method"),
    [("roc_auc", "auto"), (partial(pm.accuracy, threshold=0.5), "auto"), ("hinge", "bootstrap")],
)
def test_clusters_undo_the_false_precision_of_copies(metric, method):
    rows = FRAME.with_row_index("id")
    ci = partial(pm.confidence_interval, "label", "score", metric, method=method, n_resamples=400)
    once, copies = bounds(ci(), rows), bounds(ci(cluster="id"), pl.concat([rows] * 9))
    assert np.ptp(copies) == pytest.approx(np.ptp(once), rel=0.15)


def test_unused_labels_do_not_change_the_interval():
    few, many = (partial(pm.mcc, labels=range(classes)) for classes in (4, 12))
    want = bounds(pm.confidence_interval("grade", "grade_hat", few))
    assert_same(bounds(pm.confidence_interval("grade", "grade_hat", many)), want)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "weight_kind": "sampling"},
        {"weights": "repeats", "weight_kind": "frequency"},
        {"weights": pl.col("repeats") * 10**9, "weight_kind": "frequency"},
        {"cluster": pl.int_range(pl.len()) // 2},
    ],
)
def test_the_bootstrap_agrees_with_the_delta_method(options):
    ci = partial(pm.difference, "y", "new", "old", "mae", n_resamples=2000, **options)
    normal, resampled = bounds(ci()), bounds(ci(method="bootstrap"))
    assert resampled == pytest.approx(normal, abs=0.06 * np.ptp(normal))


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_bootstrap_follows_the_level(level):
    ci = partial(pm.confidence_interval, "y", "new", "mae", level=level, n_resamples=1000)
    resampled, normal = (np.ptp(bounds(ci(method=method))) for method in ("bootstrap", "normal"))
    assert resampled == pytest.approx(normal, rel=0.08)


@pytest.mark.parametrize(
    "options",
    [{}, {"cluster": "user"}, {"weights": "repeats", "weight_kind": "frequency"}],
    ids=str,
)
def test_resampling_in_rounds_equals_one_plan(options, monkeypatch):
    frame = FRAME.with_columns(g=pl.col("grade"))
    ci = pm.difference("label", "score", "old_score", "ks", n_resamples=30, **options)
    want = by_group(frame, ci)
    monkeypatch.setattr(bootstrap, "_MOST_IN_ONE_PLAN", 10)
    monkeypatch.setattr(bootstrap, "_ROUND", 12)
    assert "python_udf" in frame.lazy().select(ci).explain()
    for engine in ("streaming", "in-memory"):
        assert_same(by_group(frame, ci, engine), want)


def test_a_resample_that_lost_a_class_is_left_out():
    frame = pl.DataFrame({"y": [1, 1] + [0] * 38, "p": 0})
    ci = pm.confidence_interval("y", "p", "balanced_accuracy", method="bootstrap", n_resamples=200)
    assert bounds(ci, frame) == [0.5, 0.5]


def test_wilson_takes_kishs_size_for_uneven_weights():
    frame = pl.DataFrame({"y": 1, "p": 1, "w": [1.0] * 20 + [20.0]})
    ci = pm.confidence_interval("y", "p", "accuracy", weights="w", weight_kind="sampling")
    size = 40**2 / 420
    assert_same(bounds(ci, frame), proportion_confint(size, size, method="wilson"))
    mixed = frame.with_columns(p=pl.Series([0, 1] * 10 + [1]))
    size = 0.75 * 0.25 / ((10 * 0.75**2 + 410 * 0.25**2) / 40**2)
    assert_same(bounds(ci, mixed), proportion_confint(0.75 * size, size, method="wilson"))


def test_the_delta_methods_degrees_of_freedom_come_from_the_rare_class():
    frame = pl.DataFrame({"y": [1] * 5 + [0] * 95, "p": [1, 1, 1, 0, 0] + [0] * 95})
    half = stats.t.ppf(0.975, 4) * math.sqrt(0.6 * 0.4 / 5 * 100 / 99)
    ci = pm.confidence_interval("y", "p", "recall", method="normal")
    assert_same(bounds(ci, frame), [0.6 - half, 0.6 + half], rel=1e-6)


def test_the_seed_decides_the_bootstrap():
    ci = partial(pm.confidence_interval, "y", "new", "mae", method="bootstrap", n_resamples=50)
    assert bounds(ci(seed=1)) == bounds(ci(seed=1), FRAME.reverse())
    assert bounds(ci(seed=1)) != bounds(ci(seed=2))


def test_column_options_are_resampled_with_their_rows():
    frame = FRAME.with_columns(scale=(pl.col("y") - pl.col("new")).abs())
    ci = pm.confidence_interval(
        "y", "new", partial(pm.mase, scale="scale"), method="bootstrap", n_resamples=20
    )
    assert_same(bounds(ci, frame), [1, 1])


def test_a_function_of_ones_own():
    def in_polars(y_true, y_pred, *, weights):
        return (y_true - y_pred).abs().mean()

    def from_metrics(y_true, y_pred, *, weights):
        return 2 * pm.pinball(y_true, y_pred, weights=weights)

    frame = make_frame(1, holes=0.1)
    ci = partial(pm.confidence_interval, "real", "real_hat", n_resamples=20, method="bootstrap")
    assert_same(by_group(frame, ci(in_polars)), by_group(frame, ci("mae")))
    weighted = partial(ci, weights="w", weight_kind="sampling")
    assert_same(by_group(frame, weighted(from_metrics)), by_group(frame, weighted("mae")))


@pytest.mark.costly
@pytest.mark.parametrize("metric", ["hinge", "roc_auc", "ks"])
@pytest.mark.parametrize("cluster", [None, "w"])
def test_contexts_selectors_and_the_namespace(metric, cluster):
    frame = make_frame(3, holes=0.1).sort("g")
    options = {"n_resamples": 10, "cluster": cluster}
    single = pm.difference("flag", "score", "prob", metric, **options)
    want = by_group(frame, single)
    selected = pl.col("flag").metrics.difference(cs.starts_with("sco"), "prob", metric, **options)
    assert frame.select(selected).columns == [f"score_{metric}"]
    assert_same(by_group(frame, selected), want)
    assert_same(dict(frame.select("g", single.over("g")).iter_rows()), want)
    assert_same(dict(frame.rolling("g", period="1i").agg(single).iter_rows()), want)


def test_a_difference_is_on_the_rows_that_both_score():
    holes = FRAME.with_columns(old=pl.when(pl.col("grade") > 0).then("old"))
    expr = pm.difference("y", "new", "old", "rmse")
    assert_same(value(holes, expr), value(holes.drop_nulls(), expr))


@pytest.mark.parametrize("method", ["normal", "bootstrap"])
def test_undefined_and_nan(method):
    expr = pm.difference("y", "new", "old", "mae", method=method, n_resamples=10)
    assert list(value(FRAME[:1], expr).values())[1:] == [None] * 3
    spoiled = FRAME.with_columns(old=pl.col("old").shift(1, fill_value=math.nan))
    assert all(map(math.isnan, value(spoiled, expr).values()))


def test_a_constant_difference_in_a_few_rows_is_weak_evidence():
    frame = pl.DataFrame({"y": [1, 1, 1], "new": [1, 1, 1], "old": [0, 0, 0]})
    for metric, method in [("accuracy", "normal"), ("mae", "auto")]:
        assert (
            value(frame, pm.difference("y", "new", "old", metric, method=method))["p_value"] == 0.25
        )


def test_one_disagreement_in_a_million_rows_is_not_lost_to_rounding():
    row = pl.int_range(1_000_000)
    y = row % 3 > 0
    frame = pl.select(y=y, new=y ^ (row < 5), old=y ^ (row < 6))
    # One row gives a difference as large as its standard error.
    p = value(frame, pm.difference("y", "new", "old", "f1", method="normal"))["p_value"]
    assert p == pytest.approx(2 * stats.norm.sf(1), rel=1e-4)


def test_a_variance_lost_to_rounding_gives_null_bounds():
    def shifted(offset):
        return pm.confidence_interval(pl.col("y") + offset, pl.col("new") + offset, "r2")

    assert_same(bounds(shifted(1e3)), bounds(shifted(0)), rel=1e-6)
    for offset in 10.0 ** np.arange(4, 13):
        got = bounds(shifted(offset))
        assert got == [None, None] or got == pytest.approx(bounds(shifted(0)), abs=1e-4)


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("rmes", {}, "Did you mean 'rmse'"),
        ("auc", {}, "Did you mean 'roc_auc'"),
        ("ndcg", {}, "per='query'"),
        ("roc_curve", {}, "one number"),
        ("fbeta", {}, "beta.*partial"),
        ("mae", {"weights": "w"}, "weight_kind"),
        (partial(pm.mae, weights="w"), {}, "weight_kind"),
        ("mae", {"cluster": "user", "order_by": "y"}, "not both"),
        ("mae", {"cluster": []}, "a list of keys"),
        ("mae", {"level": 95}, "level"),
        ("mae", {"n_resamples": 10**9}, "100,000"),
        ("mae", {"method": "wilson"}, "proportion"),
        ("mae", {"method": "delong"}, "roc_auc"),
        ("median_absolute_error", {"method": "normal"}, "function of sums"),
    ],
)
def test_bad_options(metric, options, message):
    with pytest.raises(ValueError, match=f"confidence_interval: .*{message}"):
        value(FRAME, pm.confidence_interval("y", "new", metric, **options))


def test_bad_data_in_the_baseline_is_named():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="brier: `baseline` holds a prob"):
        value(FRAME, pm.difference("label", 0.5, "score", "brier"))
