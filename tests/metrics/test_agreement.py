"""Raters and clustering, against the libraries that their users trust."""

import math
from functools import partial

import krippendorff
import numpy as np
import polars as pl
import pytest
from calls import assert_same, by_group, falls_back, value
from sklearn import metrics
from statsmodels.stats import inter_rater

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
LEVELS = ["nominal", "ordinal", "interval"]
ENGINES = ["streaming", "in-memory"]
GRADES = ["poor", "fair", "good", "great"]


def noisy(rng, truth, classes, kept=0.6):
    return np.where(rng.random(len(truth)) < kept, truth, rng.integers(0, classes, len(truth)))


def clustered(n, classes):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, n)
    models = {name: noisy(rng, y, classes) for name in ("a", "b")}
    return pl.DataFrame({"y": y, **models, "w": rng.integers(0, 4, n)})


def rated(raters, holes=0.0, n=80):
    rng = np.random.default_rng(1)
    truth = rng.integers(0, 4, n)
    table = np.column_stack([noisy(rng, truth, 4) for _ in range(raters)]).astype(float)
    table[rng.random(table.shape) < holes] = np.nan
    return pl.DataFrame(table).fill_nan(None).cast(pl.Int64)


def spellings(frame):
    """The same ratings in each container, as numbers and as an Enum."""
    as_enum = pl.all().replace_strict(dict(enumerate(GRADES)), return_dtype=pl.Enum(GRADES))
    for columns in (frame, frame.select(as_enum), frame.cast(pl.Float32)):
        for pack in (pl.struct, pl.concat_list, pl.concat_arr):
            yield columns.select(ratings=pack(pl.all()), g=0)


def first_line(frame, expr):
    with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
        value(frame, expr)
    return str(caught.value).splitlines()[0]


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


def test_a_measurement_is_no_cluster():
    assert "not a whole number" in first_line(clustered(20, 3), pm.v_measure("y", pl.col("a") / 7))


@pytest.mark.filterwarnings("error")
def test_tables_take_unlike_labels_without_a_warning():
    frame = clustered(200, 4).with_columns(pl.format("c{}", "a"), pl.col("b") + 100)
    table = pm.evaluate(frame, "y", "a", list(PEERS), ci=0.95)
    assert_same(table["value"].to_list(), [f(frame["y"], frame["a"]) for f in PEERS.values()])
    assert ((table["lower"] < table["value"]) & (table["value"] < table["upper"])).all()
    frame = frame.with_columns(b=pl.col("w") + 100)
    assert pm.compare(frame, "y", "a", "b", list(PEERS))["p_value"].max() < 0.001


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("raters", [2, 4, 12])
def test_alpha_equals_the_krippendorff_package(level, raters):
    frame = rated(raters, holes=0.3)
    want = krippendorff.alpha(frame.to_numpy().T, level_of_measurement=level)
    assert_same(reference.krippendorff_alpha(frame.rows(), level=level), want)
    for packed in spellings(frame):
        for engine in ENGINES:
            alpha = pm.krippendorff_alpha("ratings", level=level)
            assert_same(value(packed, alpha, engine), want)
            assert_same(by_group(packed, alpha, engine), {0: want})


@pytest.mark.parametrize("level", LEVELS)
def test_alpha_of_ragged_lists_with_weights(level):
    frame = rated(5, holes=0.5).select(ratings=pl.concat_list(pl.all()).list.drop_nulls())
    for weights in (np.arange(80) % 3, np.linspace(0.1, 2, 80)):
        want = reference.krippendorff_alpha(
            frame["ratings"].to_list(), level=level, weights=weights
        )
        alpha = pm.krippendorff_alpha("ratings", level=level, weights="w")
        assert_same(value(frame.with_columns(w=weights), alpha), want)


@pytest.mark.parametrize("raters", [2, 4, 12])
def test_fleiss_equals_statsmodels(raters):
    frame = rated(raters)
    want = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(frame.to_numpy())[0])
    for packed in spellings(frame):
        assert_same(value(packed, pm.fleiss_kappa("ratings")), want)


def test_text_of_mixed_dtypes_agrees_by_value():
    frame = rated(3)
    text = frame.cast(pl.String).cast(
        {"column_0": pl.Categorical, "column_1": pl.Enum(list("3210"))}
    )
    for score in (pm.fleiss_kappa, pm.krippendorff_alpha):
        want = value(frame, score(pl.struct(frame.columns)))
        assert_same(value(text, score(pl.struct(frame.columns))), want)
        assert_same(value(text.cast(pl.String), score(pl.concat_list(frame.columns))), want)


@pytest.mark.parametrize("pack", [pl.struct, pl.concat_list])
def test_an_offset_leaves_alpha_six_digits(pack):
    frame = rated(3, holes=0.2)
    alpha = pm.krippendorff_alpha(pack(frame.columns), level="interval")
    assert_same(value(frame.select(pl.all() + 1e9), alpha), value(frame, alpha), rel=1e-6)


def test_interval_alpha_streams():
    frame = rated(3, holes=0.2)
    alpha = pm.krippendorff_alpha(pl.struct(frame.columns), level="interval")
    query = frame.with_columns(g=pl.int_range(pl.len()) % 3).lazy().group_by("g")
    assert not falls_back(query.agg(alpha))
    assert falls_back(query.agg(pl.first().median()))


def test_ratings_that_never_vary_are_null():
    frame = pl.DataFrame({"same": [[3, 3, 3]] * 7, "alone": [[x] for x in range(7)]})
    scores = [pm.fleiss_kappa, *(partial(pm.krippendorff_alpha, level=x) for x in LEVELS)]
    for score in scores:
        assert [value(frame, score(name, weights=0.1)) for name in frame.columns] == [None, None]
    assert value(frame, pm.krippendorff_alpha(pl.col("same") / 30, level="interval")) is None


def test_mistakes_with_ratings_say_what_to_do():
    frame = pl.DataFrame({"ragged": [[1, 2], [1, 1, 2]], "a": [0.5, 1.0], "text": ["x", "y"]})
    assert "Use krippendorff_alpha" in first_line(frame, pm.fleiss_kappa("ragged"))
    assert "level='interval'" in first_line(frame, pm.krippendorff_alpha(pl.struct("a", b="a")))
    for ratings in ("a", pl.col("a", "text"), pl.struct("a", "text")):
        with pytest.raises(TypeError, match=r"pl\.struct\('a', 'b'\)"):
            frame.select(pm.krippendorff_alpha(ratings))
    with pytest.raises(TypeError, match="one Enum"):
        frame.select(pm.krippendorff_alpha(pl.struct("text", b="text"), level="ordinal"))
    with pytest.raises(ValueError, match="`level` must be one of"):
        pm.krippendorff_alpha("ragged", level="ratio")


def test_a_table_counts_the_units_with_a_pair_of_ratings():
    frame = pl.DataFrame({"r": [[1, 1, None], [1, 2, 2], [2, 2, 2], [1, None, None], [], None]})
    table = pm.evaluate(frame, None, "r", ["krippendorff_alpha", "fleiss_kappa"])
    assert table.select("n", "n_missing").rows() == [(3, 2), (2, 4)]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("pack", [pl.struct, pl.concat_list])
def test_intervals_and_tests_of_alpha(level, pack):
    frame = rated(4, holes=0.1, n=300).with_columns(noise=pl.int_range(300) % 4)
    frame = frame.select(good=pack(frame.columns[:4]), poor=pack("column_0", "noise"))
    alpha = partial(pm.krippendorff_alpha, level=level)
    found = pm.evaluate(frame, None, "good", alpha, ci=0.95, n_resamples=50).row(0, named=True)
    assert 0 < found["lower"] < found["value"] < found["upper"] < 1
    assert pm.compare(frame, None, "good", "poor", alpha, n_resamples=50)["p_value"][0] < 0.05


@pytest.mark.parametrize(
    ("name", "options"), [("fleiss_kappa", {}), ("krippendorff_alpha", {"level": "interval"})]
)
def test_the_variance_of_raters_equals_numeric_derivatives(name, options):
    frame, n = rated(3, n=2000), 2000
    units = frame.group_by(frame.columns).len()
    ratings, w = units.drop("len").rows(), units["len"].to_numpy().astype(float)
    twin = partial(getattr(reference, name), ratings, **options)
    slopes = [(twin(weights=w + e) - twin(weights=w - e)) / 2e-3 for e in np.eye(len(w)) / 1e3]
    error = math.sqrt(n * np.cov(slopes, fweights=w.astype(int)))
    metric = partial(getattr(pm, name), **options)
    found = value(
        frame, pm.confidence_interval(None, pl.struct(frame.columns), metric, method="normal")
    )
    assert_same((found["upper"] - found["lower"]) / 2 / 1.961151, error, rel=1e-5)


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
