"""`method="auto"`: its promises on every metric, and each formula pinned by one in NumPy."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import (
    FIRST,
    OF_PAIRS,
    OF_REPEATS,
    SCORED,
    UNWEIGHTED,
    as_metric,
    assert_same,
    by_group,
    grid,
    make_frame,
    value,
)
from sampled import FRAME, LOSS, OLD_LOSS, bounds, interval
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import polars_metrics as pm
from polars_metrics import reference

WITH_INTERVAL = [call for call in FIRST if call in SCORED]
DESIGNS = [{}, {"weights": "fraction", "weight_kind": "sampling"}, {"cluster": "w"}]


def t_of(df, level=0.95):
    return stats.t.ppf((1 + level) / 2, df)


def wilson(share, trials, t):
    return proportion_confint(share * trials, trials, 2 * stats.norm.sf(t), method="wilson")


@pytest.mark.costly
@pytest.mark.parametrize("call", WITH_INTERVAL, ids=str)
def test_bounds_are_in_range_hold_the_value_and_have_a_width(call):
    truth, prediction = call.inputs[:2]
    frame = make_frame(12, n=400, groups=50).with_columns(pl.col("real").replace(0, 1))
    if frame.schema[prediction] != pl.List and len(call.inputs) == 2:  # Some groups are perfect.
        perfect = pl.when(pl.col("g") < 10).then(truth).otherwise(prediction)
        frame = frame.with_columns(perfect.alias(prediction))
    frame = frame.filter(pl.col("w").n_unique().over("g") > 2)
    if call.name in OF_REPEATS:
        frame = frame.with_columns(pl.col("fraction").ceil())
    low, high = call.metric.bounds
    for design in (d for d in DESIGNS if call.takes_weights or "weights" not in d):
        kind = (
            {"weight_kind": "frequency"} if call.name in OF_REPEATS and "weights" in design else {}
        )
        table = pm.evaluate(
            frame,
            truth,
            prediction,
            as_metric(call),
            by="g",
            ci=0.95,
            n_resamples=20,
            **design | kind,
        )
        table = table.drop_nulls("value")
        if call.metric.variance == "resampling":
            table = table.drop_nulls("lower")
        assert len(table) > 20 and table["lower"].null_count() == table["upper"].null_count() == 0
        assert table.select(pl.col("value").is_between("lower", "upper").all()).item()
        assert (table["upper"] - table["lower"]).min() > 1e-4
        assert low is None or table["lower"].min() >= low - 1e-12
        assert high is None or table["upper"].max() <= high + 1e-12


@pytest.mark.parametrize("call", grid(SCORED), ids=str)
def test_only_a_metric_that_says_so_is_resampled(call):
    table = pm.evaluate(
        make_frame(1), *call.inputs[:2], as_metric(call), ci=0.9, details=True, n_resamples=2
    )
    is_of_one_order = call.metric.variance in ("placements", "influence")
    is_special = is_of_one_order and (call.inputs[1] == "probs" or "max_fpr" in call.options)
    assert (table["method"].item() == "bootstrap") == (
        call.metric.variance == "resampling" or is_special
    )


MANY_CLASSES = [c for c in UNWEIGHTED if c.inputs == ("grade", "grade_hat") and c in SCORED]


@pytest.mark.costly
@pytest.mark.parametrize(
    "call", grid(MANY_CLASSES, lambda call: call.options.get("average")), ids=str
)
def test_the_dtype_of_the_labels_does_not_matter(call):
    frame = make_frame(5, n=90, groups=6).select(
        "g", "w", "fraction", y="flag", a="flag_hat", b="train"
    )
    frame = frame.with_columns(pl.col("b").cast(int), pl.col("y") * (pl.col("g") != 2))
    labels, text = pl.col("y", "a", "b"), pl.col("y", "a", "b").cast(pl.String)
    spellings = [
        (labels.cast(pl.Boolean), {}),
        (text, {"labels": ["0", "1"]} if call.name in ("qwk", "cohen_kappa") else {}),
        (text.cast(pl.Enum(["0", "1", "2"])), {}),
        (labels, {"labels": range(12)}),
    ]
    design = DESIGNS[len(str(call)) % 3]

    def both(rows, **declared):
        metric = partial(call.function, **call.options, **declared)
        alone = pm.confidence_interval("y", "a", metric, **design)
        return by_group(
            rows, pl.struct(alone=alone, pair=pm.difference("y", "a", "b", metric, **design))
        )

    want = both(frame)
    for spelled, declared in spellings:
        assert_same(both(frame.with_columns(spelled), **declared), want, rel=1e-6)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_loss_is_on_the_log_scale_and_widened_by_its_skewness(level):
    loss, t = LOSS[:30], t_of(29, level)
    half = t * stats.sem(loss) / loss.mean()
    widening = 1 + 0.8 * t * stats.skew(loss) / math.sqrt(30)
    want = [loss.mean() * math.exp(-half), loss.mean() * math.exp(half * widening)]
    assert_same(
        bounds(pm.confidence_interval("y", "new", "mae", level=level), FRAME[:30]), want, 1e-6
    )


def test_r2_is_on_the_log_scale_of_what_it_leaves_unexplained():
    y, squares, t = FRAME["y"][:40].to_numpy(), LOSS[:40] ** 2, t_of(39)
    half = t * stats.sem(squares / squares.mean() - (y - y.mean()) ** 2 / y.var())
    left, tilt = squares.mean() / y.var(), 0.8 * t / math.sqrt(40)
    down, up = 1 + 0.4 * tilt * stats.skew(squares), 1 + 0.8 * tilt
    want = [1 - left * math.exp(half * down), 1 - left * math.exp(-half * up)]
    assert_same(bounds(pm.confidence_interval("y", "new", "r2"), FRAME[:40]), want, 1e-6)


def test_constant_errors_still_give_an_interval_with_a_width():
    frame, unseen = pl.DataFrame({"y": [0] * 10, "p": 2}), 1.959964**2 / (10 + 1.959964**2)
    assert_same(
        bounds(pm.confidence_interval("y", "p", "mae"), frame),
        [2 - 2 * unseen, 2 + 2 * unseen],
        1e-6,
    )
    assert bounds(pm.confidence_interval("y", "y", "mae"), frame) == [0, math.inf]
    assert_same(bounds(pm.confidence_interval("y", "y", "smape"), frame), [0, 2 * unseen], 1e-6)


def test_brier_allows_for_a_positive_that_was_not_seen():
    frame = pl.DataFrame({"y": [0] * 30, "p": 0.1, "q": 0.12})
    upper = bounds(pm.confidence_interval("y", "p", "brier"), frame)[1]
    assert_same(upper, 0.1**2 + t_of(29) ** 2 * 0.9**2 / 31, 1e-6)
    t = (0.12**2 - 0.1**2) / ((0.9**2 - 0.88**2) / 31)
    assert_same(
        value(frame, pm.difference("y", "p", "q", "brier"))["p_value"], 2 * stats.t.sf(t, 29), 1e-5
    )


def score_bounds(share, variance, step, df):
    trust = max(1 - 2 * step, 0)
    trials = (trust * share * (1 - share) + step / 2) / (trust * variance + step**2 / 2)
    return wilson(share, trials, t_of(df))


def test_auc_is_a_score_interval():
    rows = FRAME[:40]
    auc, error = reference.delong(rows["label"], rows["score"])
    step = sum(0.5 / count for count in rows["label"].value_counts()["count"])
    want = score_bounds(auc, error**2, step, 39)
    assert_same(bounds(pm.confidence_interval("label", "score", "roc_auc"), rows), want, 1e-6)
    gini = bounds(pm.confidence_interval("label", "score", "gini"), rows)
    assert_same(gini, [2 * bound - 1 for bound in want], 1e-6)


def influence_variance(twin, *inputs):
    n, step = len(inputs[0]), 1e-6
    nudged = [
        [twin(*inputs, weights=1 + s * step * (np.arange(n) == i)) for s in (1, -1)]
        for i in range(n)
    ]
    return n * np.var([(up - down) / (2 * step) for up, down in nudged], ddof=1)


def test_average_precision_under_ties_follows_each_rows_influence():
    y, score = FRAME["label"][:50].to_numpy(), FRAME["score"][:50].round(0).to_numpy()
    variance = influence_variance(reference.average_precision, y, score)
    want = score_bounds(
        reference.average_precision(y, score), variance, 1 / (0.9 * y.sum() - 0.5), 49
    )
    frame = pl.DataFrame({"y": y, "p": score})
    assert_same(bounds(pm.confidence_interval("y", "p", "average_precision"), frame), want, 1e-6)


def test_macro_average_prior_uses_the_rarest_class():
    y, p = np.repeat([0, 1, 2], [20, 17, 3]), np.repeat([0, 1, 0, 2], [15, 18, 4, 3])
    variance = influence_variance(reference.balanced_accuracy, y, p)
    want = score_bounds(reference.balanced_accuracy(y, p), variance, 1 / 9, 39)
    ci = pm.confidence_interval("y", "p", "balanced_accuracy")
    assert_same(bounds(ci, pl.DataFrame({"y": y, "p": p})), want, 1e-6)
    assert_same(bounds(ci, pl.DataFrame({"y": [0] * 40, "p": 0})), wilson(1, 2, t_of(39)), 1e-6)


@pytest.mark.parametrize("metric", ["mcc", "cohen_kappa", "qwk"])
def test_width_of_a_perfect_agreement_follows_the_rare_class(metric):
    frame = pl.DataFrame({"y": [1] * 4 + [0] * 36})
    by_chance = 2 * 0.1 * 0.9
    trials = 2 * 40 * by_chance / (2 - 2 * by_chance)
    want = [2 * bound - 1 for bound in wilson(1, trials, t_of(39))]
    assert_same(bounds(pm.confidence_interval("y", "y", metric), frame), want, 1e-6)


def test_width_of_a_perfect_score_follows_the_number_of_clusters():
    frame = pl.DataFrame({"y": [0, 1] * 100, "user": np.arange(200) // 25})
    ci = pm.confidence_interval("y", "y", "accuracy", cluster="user")
    assert_same(bounds(ci, frame), wilson(1, 8, t_of(7)), 1e-6)


def test_a_difference_of_labels_adds_one_disagreement():
    gains = np.repeat([1, -1, 0], [18, 6, 36])
    frame = pl.DataFrame({"y": 1, "new": gains >= 0, "old": gains <= 0})
    error = math.hypot(stats.sem(gains), 1 / 60)
    half, p = t_of(30) * error, 2 * stats.t.sf(0.2 / error, 30)
    found = value(frame, pm.difference("y", "new", "old", "accuracy"))
    assert_same(list(found.values()), [0.2, 0.2 - half, 0.2 + half, p], 1e-5)


@pytest.mark.parametrize("metric", ["accuracy", "cohen_kappa", "balanced_accuracy", "mcc"])
def test_a_p_value_is_no_lower_than_flipping_signs_could_make_it(metric):
    row = pl.int_range(400)
    y = row % 2
    frame = pl.select(y=y, new=y, old=pl.when(row < 200).then(1 - y).otherwise(y), user=row // 40)
    p = partial(pm.difference, "y", "new", "old", metric)
    assert value(frame, p(cluster="user"))["p_value"] == 2**-4
    assert value(frame[194:], p())["p_value"] >= 2**-5
    counts = frame[198:].with_columns(w=2 + 500 * (pl.col("new") == pl.col("old")))
    assert value(counts, p(weights="w", weight_kind="frequency"))["p_value"] == 2**-3


@pytest.mark.parametrize("metric", ["roc_auc", "gini", "ks"])
def test_p_value_has_a_floor_set_by_the_number_of_positives(metric):
    y = np.repeat([0, 1], [500, 4])
    frame = pl.DataFrame(
        {"y": y, "new": np.arange(504), "old": np.where(y, 250, np.arange(504) + 0.5)}
    )
    found = value(frame, pm.difference("y", "new", "old", metric, n_resamples=50))
    assert found["p_value"] == 2**-3
    mirrored = frame.select(1 - pl.col("y"), -pl.col("new", "old")).rename({"literal": "y"})
    assert (
        value(mirrored, pm.difference("y", "new", "old", metric, n_resamples=50))["p_value"]
        == 2**-3
    )


@pytest.mark.parametrize("n", [11, 100])
def test_the_median_lies_between_order_statistics(n):
    ranks = (n + 1) / 2 + np.array([-1, 1]) * stats.norm.ppf(0.975) * math.sqrt(n) / 2
    want = np.interp(ranks, np.arange(1, n + 1), np.sort(LOSS[:n]))
    assert_same(
        bounds(pm.confidence_interval("y", "new", "median_absolute_error"), FRAME[:n]), list(want)
    )


def test_a_difference_of_medians_agrees_with_the_bootstrap():
    ci = partial(pm.difference, "y", "new", "old", "median_absolute_error")
    closed, resampled = bounds(ci()), bounds(ci(method="bootstrap"))
    assert np.ptp(closed) == pytest.approx(np.ptp(resampled), rel=0.15)
    assert_same(np.mean(closed), np.median(LOSS) - np.median(OLD_LOSS))


def test_the_calibration_error_allows_for_its_own_noise():
    frame = pl.DataFrame(
        {"p": [0.25] * 100 + [0.75] * 100, "y": np.repeat([1, 0, 1, 0], [50, 50, 90, 10])}
    )
    errors = np.sqrt([100 * 0.25, 100 * 0.75 * 0.25]) / 200
    half, noise = t_of(199) * np.hypot(*errors), math.sqrt(2 / math.pi) * errors.sum()
    want = [0.2 - noise - math.sqrt(1 - 2 / math.pi) * half, 0.2 + half]
    assert_same(bounds(pm.confidence_interval("y", "p", "ece"), frame), want, 1e-6)


def test_one_large_cluster_leaves_few_degrees_of_freedom():
    user = np.where(np.arange(400) < 200, 0, np.arange(400) // 10)
    frame = FRAME.with_columns(user=user)
    ci = partial(pm.difference, "y", "new", "old", "mae", cluster="user")
    kish = 400**2 / (200**2 + 20 * 10**2)
    ratio = t_of(3) / t_of(20) * math.sqrt(kish / (kish - 1) * 20 / 21)
    assert_same(
        np.ptp(bounds(ci(), frame)) / np.ptp(bounds(ci(method="normal"), frame)), ratio, 1e-6
    )


def test_a_list_of_keys_is_one_cluster_key():
    frame = FRAME.with_columns(user=pl.when(pl.col("user") > 2).then("user"))
    ci = partial(pm.confidence_interval, "y", "new", "mae")
    want = bounds(ci(cluster=pl.col("user") * 10 + pl.col("grade")), frame)
    assert_same(bounds(ci(cluster=["user", "grade"]), frame), want)
    table = pm.evaluate(frame, "y", "new", "mae", ci=0.95, cluster=["user", pl.col("grade")])
    assert_same(list(table.select("lower", "upper").row(0)), want)


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "rate"), [("cohen_kappa", 0.1), ("roc_auc", 0.02), ("f1", 0.1)])
def test_equally_good_models_get_no_verdict_in_many_small_segments(metric, rate):
    rng, n = np.random.default_rng(0), 40_000
    y = rng.random(n) < rate
    a, b = (2 * y + rng.normal(size=n) for _ in range(2))
    frame = pl.DataFrame({"g": np.arange(n) // 40, "y": y, "a": a, "b": b})
    frame = frame if metric == "roc_auc" else frame.with_columns((pl.col("a", "b") > 1.5).cast(int))
    table = pm.compare(frame, "y", "a", "b", metric, by="g")
    assert table["p_value"].count() > 400
    assert set(table["verdict"]) <= {"unclear", "untested"}


def test_paired_prior_uses_the_smaller_denominator():
    row = pl.int_range(60)
    frame = pl.select(y=1, new=row < 4, old=row < 40)
    half = t_of(2) / 4
    assert_same(bounds(pm.difference("y", "new", "old", "precision"), frame), [-1, min(half, 1)])
    frame = pl.select(y=1, new=row < 20, old=row < 40)
    assert_same(
        bounds(pm.difference("y", "new", "old", "precision"), frame)[1], t_of(10) / 20, 1e-6
    )


@pytest.mark.parametrize(
    "call",
    [
        c
        for c in WITH_INTERVAL
        if c.metric.shape == "number" and c.takes_weights and c.name not in OF_PAIRS + OF_REPEATS
    ],
    ids=str,
)
@pytest.mark.costly
def test_the_scale_of_sampling_weights_does_not_matter(call):
    frame = make_frame(3).with_columns(pl.col("real").replace(0, 1))
    light, heavy = (
        value(frame, interval(call, weights=pl.col("fraction") * x, weight_kind="sampling"))
        for x in (0.001, 1000)
    )
    assert_same(light, heavy, 1e-6)


def test_a_difference_of_calibration_errors_within_their_noise_is_no_evidence():
    frame = pl.DataFrame({"y": [0, 1] * 50, "new": 0.47, "old": 0.5, "far": 0.05})
    assert value(frame, pm.difference("y", "new", "old", "ece"))["p_value"] == 1
    t = (0.45 - 0.05 * math.sqrt(2 / math.pi)) / 0.1
    found = value(frame, pm.difference("y", "far", "old", "ece"))
    assert_same(found["p_value"], 2 * stats.t.sf(t, 99), 1e-4)


def test_copies_in_a_cluster_do_not_narrow_the_median():
    rows = FRAME[:100].with_row_index("id")
    ci = partial(pm.confidence_interval, "y", "new", "median_absolute_error")
    once, copies = bounds(ci(), rows), bounds(ci(cluster="id"), pl.concat([rows] * 9))
    assert np.ptp(copies) == pytest.approx(np.ptp(once), rel=0.1)


def test_a_likelihood_ratio_of_zero_has_a_width():
    frame = pl.DataFrame({"y": [1] * 10 + [0] * 20, "p": [1] * 14 + [0] * 16})
    ci = pm.confidence_interval("y", "p", "negative_likelihood_ratio")
    assert_same(bounds(ci, frame), [0, t_of(29) ** 2 / 10 / 0.8], 1e-6)


@pytest.mark.parametrize("clusters", [3, 5, 8])
def test_a_loss_of_few_clusters_has_a_usable_bound_that_holds(clusters):
    rng, place = np.random.default_rng(0), np.arange(1500 * clusters * 20)
    hardness = rng.lognormal(-0.125, 0.5, 1500 * clusters)[place // 20]
    frame = pl.DataFrame({"g": place // (20 * clusters), "user": place // 20})
    frame = frame.with_columns(error=hardness * rng.exponential(size=len(place)))
    table = pm.evaluate(frame, 0, "error", "mae", by="g", cluster="user", ci=0.95)
    assert 0.92 <= ((table["lower"] <= 1) & (table["upper"] >= 1)).mean() < 0.99
    means = frame.group_by("g", "user").agg(pl.mean("error")).group_by("g").agg(pl.std("error"))
    half = stats.t.ppf(0.975, clusters - 1) * means.sort("g")["error"] / math.sqrt(clusters)
    reach = ((table["upper"] - table["value"]) / half).max()
    assert reach == pytest.approx(1 + 3 / math.sqrt(clusters))
