"""Agreement between two clusterings."""

import math

import numpy as np
import polars as pl
import pytest
from calls import assert_same, value
from scipy import stats
from sklearn import metrics

import polars_metrics as pm
from polars_metrics import reference

PEERS = {
    "rand_index": metrics.rand_score,
    "adjusted_rand_index": metrics.adjusted_rand_score,
    "fowlkes_mallows": metrics.fowlkes_mallows_score,
    "mutual_information": metrics.mutual_info_score,
    "normalized_mutual_information": metrics.normalized_mutual_info_score,
    "homogeneity": metrics.homogeneity_score,
    "completeness": metrics.completeness_score,
    "v_measure": metrics.v_measure_score,
}


def noisy(rng, truth, classes, kept=0.6):
    return np.where(rng.random(len(truth)) < kept, truth, rng.integers(0, classes, len(truth)))


def clustered(n, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, n)
    models = {name: noisy(rng, y, classes) for name in ("a", "b")}
    return pl.DataFrame({"y": y, **models, "w": rng.integers(0, 4, n)})


def first_line(frame, expr):
    with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
        value(frame, expr)
    return str(caught.value).splitlines()[0]


@pytest.mark.costly
@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize(("n", "classes"), [(200, 5), (60_000, 10_000), (200_000, 2)])
def test_clustering_equals_scikit_learn(name, n, classes):
    """With 10,000 clusters on each side, and with more pairs than 32 bits hold."""
    frame = clustered(n, classes)
    want = PEERS[name](frame["y"], frame["a"])
    assert_same(value(frame, getattr(pm, name)("y", "a")), want)
    counts = frame.group_by("y", "a").len()
    assert_same(value(counts, getattr(pm, name)("y", "a", weights="len")), want)


def test_pair_counts_past_64_bits():
    counts = pl.DataFrame({"y": [0, 0, 1, 1], "a": [0, 1, 0, 1], "w": [3, 1, 1, 3]})
    assert_same(value(counts, pm.adjusted_rand_index("y", "a", weights=pl.col("w") * 2**50)), 0.25)


@pytest.mark.parametrize("name", PEERS)
def test_the_names_of_clusters_do_not_matter(name):
    frame, score = clustered(100, 4), getattr(pm, name)
    text = pl.format("c{}", "a")
    enum = pl.Enum(["c3", "c9", "c2", "c1", "c0"])
    renamed = [text, text.cast(pl.Categorical), text.cast(enum), pl.col("a") + 2**62]
    want = value(frame, score("y", "a"))
    for labels in renamed:
        assert_same(value(frame, score("y", labels)), want)
        assert_same(
            value(frame, score("y", labels, weights=2)),
            value(pl.concat([frame] * 2), score("y", "a")),
        )


@pytest.mark.parametrize(
    ("y", "cluster", "want"),
    [
        ([0], [0], [None, None, None, 0, None, None, None, None]),
        ([0, 0, 0], [1, 1, 1], [1, None, 1, 0, None, None, None, None]),
        ([0, 1, 2], [5, 4, 3], [1, None, None, math.log(3), 1, 1, 1, 1]),
        ([0, 0, 0], [0, 1, 2], [0, 0, None, 0, 0, None, 0, 0]),
        ([0, 1, 2], [0, 0, 0], [0, 0, None, 0, 0, 0, None, 0]),
    ],
)
@pytest.mark.parametrize("weights", [None, 0.1])
def test_zero_over_zero_is_null(y, cluster, want, weights):
    frame = pl.DataFrame({"y": y, "a": cluster})
    got = frame.select(getattr(pm, name)("y", "a", weights=weights) for name in PEERS)
    assert_same(got.row(0), want)


@pytest.mark.parametrize("name", [name for name in PEERS if name != "mutual_information"])
def test_the_same_clustering_scores_exactly_one(name):
    assert value(clustered(999, 37), getattr(pm, name)("y", -pl.col("y"))) == 1


@pytest.mark.parametrize("name", ["rand_index", "adjusted_rand_index", "fowlkes_mallows"])
def test_the_scale_of_weights_up_to_one_does_not_matter(name):
    frame = clustered(50, 3)
    light, lighter = (pl.col("w") / x for x in (3, 1e9))
    want = value(frame, getattr(pm, name)("y", "a", weights=light))
    assert_same(value(frame, getattr(pm, name)("y", "a", weights=lighter)), want)


def test_fractional_cluster_labels_raise():
    assert "not a whole number" in first_line(clustered(20, 3), pm.v_measure("y", pl.col("a") / 7))


@pytest.mark.filterwarnings("error")
def test_tables_take_unlike_labels_without_a_warning():
    frame = clustered(200, 4).with_columns(pl.format("c{}", "a"), pl.col("b") + 100)
    table = pm.evaluate(frame, "y", "a", list(PEERS), ci=0.95)
    assert_same(table["value"].to_list(), [f(frame["y"], frame["a"]) for f in PEERS.values()])
    assert ((table["lower"] < table["value"]) & (table["value"] < table["upper"])).all()
    frame = frame.with_columns(b=pl.col("w") + 100)
    assert pm.compare(frame, "y", "a", "b", list(PEERS))["p_value"].max() < 0.001


@pytest.mark.parametrize("name", ["mutual_information", "v_measure"])
def test_the_interval_of_unrelated_clusterings_reaches_zero(name):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.integers(0, 4, (20_000, 2)), schema=["y", "a"])
    frame = frame.with_columns(g=pl.int_range(20_000) % 100)
    table = pm.evaluate(frame, "y", "a", name, by="g", ci=0.95)
    assert table["value"].min() > 0
    assert (table["lower"] == 0).mean() >= 0.95


def test_the_interval_of_information_allows_for_cells_that_a_small_sample_lacks():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, 6000)
    cluster = np.where(rng.random(len(y)) < 0.6, y, rng.integers(0, 10, len(y)))
    frame = pl.DataFrame({"y": y, "cluster": cluster, "g": np.arange(len(y)) // 30})
    truth = np.log(10) + 0.64 * np.log(0.64) + 0.36 * np.log(0.04)
    table = pm.evaluate(frame, "y", "cluster", "mutual_information", by="g", ci=0.95)
    assert 0.92 <= (table["lower"] <= truth).mean() <= 0.99


MEANS = ["arithmetic", "geometric", "min", "max"]


@pytest.mark.parametrize("method", MEANS)
@pytest.mark.parametrize("kind", ["normalized", "adjusted"])
def test_each_mean_of_the_entropies_equals_scikit_learn(kind, method):
    frame = clustered(300, 6).with_columns(pl.col("a") % 4)
    repeats = (np.repeat(frame[x], frame["w"]) for x in "ya")
    want = getattr(metrics, f"{kind}_mutual_info_score")(*repeats, average_method=method)
    name = f"{kind}_mutual_information"
    assert_same(value(frame, getattr(pm, name)("y", "a", average_method=method, weights="w")), want)
    twin = getattr(reference, name)
    assert_same(twin(frame["y"], frame["a"], average_method=method, weights=frame["w"]), want)


@pytest.mark.parametrize(("n", "classes"), [(1000, 300), (30_000, 2), (50_000, 2)])
def test_chance_information_of_small_and_of_large_clusters(n, classes):
    """Unrelated clusterings, in which an error in the chance term would be most of the value."""
    y, a = np.random.default_rng(0).integers(0, classes, (2, n))
    want = metrics.adjusted_mutual_info_score(y, a)
    assert_same(pm.compute("adjusted_mutual_information", y, a), want, 1e-7)


def test_chance_information_vanishes_under_huge_weights():
    frame = clustered(50, 3)
    got = value(frame, pm.adjusted_mutual_information("y", "a", weights=pl.col("w") * 1e30))
    assert_same(got, value(frame, pm.v_measure("y", "a", weights="w")))


@pytest.mark.parametrize(
    ("y", "cluster", "want"),
    [
        ([0, 0, 0], [1, 1, 1], [None] * 4),
        ([0, 1, 2], [5, 4, 3], [None] * 4),
        ([0, 0, 0], [0, 1, 1], [0, None, None, 0]),
        ([0, 1, 2], [0, 1, 1], [0, 0, None, 0]),
        ([0, 0, 1], [7, 7, 3], [1] * 4),
    ],
)
def test_adjusted_information_where_no_shuffle_changes_anything(y, cluster, want):
    got = [pm.compute("adjusted_mutual_information", y, cluster, average_method=x) for x in MEANS]
    assert got == want


def test_adjusted_information_refuses_a_fraction_of_a_row():
    expr = pm.adjusted_mutual_information("y", "a", weights=pl.col("w") / 2)
    assert "`weights` holds a value that is not a whole" in first_line(clustered(20, 3), expr)


@pytest.mark.slow
def test_the_interval_of_adjusted_information_allows_for_the_bias_of_a_sparse_table():
    frame = clustered(100 * 3000, 50).with_columns(g=pl.int_range(pl.len()) // 3000)
    right, wrong = 0.6 + 0.4 / 50, 0.4 / 50
    truth = 1 + (right * math.log(right) + 49 * wrong * math.log(wrong)) / math.log(50)
    table = pm.evaluate(frame, "y", "a", "adjusted_mutual_information", by="g", ci=0.95)
    assert table["value"].mean() > truth + 0.03
    assert ((table["lower"] <= truth) & (truth <= table["upper"])).mean() >= 0.93


def test_the_interval_of_adjusted_information_is_the_jackknifes():
    frame = clustered(2000, 3)
    cells = frame.group_by("y", "a").len()
    y, a, counts = (x.to_numpy().astype(int) for x in cells)
    without = [
        metrics.adjusted_mutual_info_score(np.repeat(y, left), np.repeat(a, left))
        for left in counts - np.eye(len(counts), dtype=int)
    ]
    error = math.sqrt(1999 * np.var(np.repeat(without, counts)))
    table = pm.evaluate(frame, "y", "a", "adjusted_mutual_information", ci=0.95, method="normal")
    half = (table["upper"] - table["lower"]).item() / 2
    assert half == pytest.approx(stats.norm.ppf(0.975) * error, rel=0.01)


@pytest.mark.parametrize("name", ["adjusted_rand_index", "v_measure"])
def test_the_bootstrap_is_refused_and_the_default_holds_the_value(name):
    frame = pl.DataFrame({"y": np.arange(60) % 12, "p": np.arange(60) // 4})
    with pytest.raises(ValueError, match="shares a cluster with its copy"):
        pm.evaluate(frame.lazy(), "y", "p", name, ci=0.95, method="bootstrap")
    lower, upper = pm.evaluate(frame, "y", "p", name, ci=0.95)["lower", "upper"].row(0)
    assert lower <= PEERS[name](frame["y"], frame["p"]) <= upper


def test_a_finer_clustering_is_not_better_by_chance_alone():
    y, coarse, fine, luck = np.random.default_rng(0).integers(
        0, [[50], [50], [100], [2]], (4, 3000)
    )
    frame = pl.DataFrame({"y": y, "coarse": coarse, "fine": fine})
    frame = frame.with_columns(informed=pl.Series(np.where(luck, 2 * y + fine % 2, fine)))
    table = pm.compare(frame, "y", ["fine", "informed"], "coarse", "homogeneity")
    assert dict(table["model", "verdict"].rows()) == {"fine": "unclear", "informed": "better"}
