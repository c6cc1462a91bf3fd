"""Agreement among raters: Krippendorff's alpha and Fleiss' kappa."""

import math
from functools import partial

import krippendorff
import numpy as np
import polars as pl
import pytest
from calls import assert_same, by_group, falls_back, value
from statsmodels.stats import inter_rater

import polars_metrics as pm
from polars_metrics import reference

LEVELS = ["nominal", "ordinal", "interval"]
ENGINES = ["streaming", "in-memory"]
GRADES = ["poor", "fair", "good", "great"]


def noisy(rng, truth, classes, kept=0.6):
    return np.where(rng.random(len(truth)) < kept, truth, rng.integers(0, classes, len(truth)))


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


@pytest.mark.costly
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
