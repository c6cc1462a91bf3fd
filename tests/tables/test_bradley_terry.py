"""`bradley_terry`, against statsmodels' logistic regression and a penalised likelihood."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from calls import assert_same
from polars.testing import assert_frame_equal
from scipy import optimize, special, stats

import polars_metrics as pm
from polars_metrics._tables.votes import fit

RNG, N, MODELS = np.random.default_rng(0), 400, np.array([*"abcde"])
A = RNG.integers(0, 5, N)
B = (A + RNG.integers(1, 5, N)) % 5
POINTS = np.where(RNG.random(N) < 0.2, 0.5, RNG.logistic(size=N) < (A - B) / 2)
VOTES = pl.DataFrame(
    {"left": MODELS[A], "right": MODELS[B], "points": POINTS, "prompt": RNG.integers(0, 30, N)}
)
# Strengths with a mean of 0, from the four that are free.
CENTRE = (np.eye(5) - 1 / 5)[:, 1:]
DESIGN = (np.eye(5)[A] - np.eye(5)[B]) @ CENTRE
rate = partial(pm.bradley_terry, first="left", second="right", winner="points")


@pytest.mark.parametrize("cluster", [None, "prompt"])
def test_the_plain_fit_and_its_robust_errors(cluster, monkeypatch):
    monkeypatch.setattr(fit, "_BLOCK", 35)
    groups = {"groups": VOTES["prompt"].to_numpy(), "use_correction": False}
    robust = {"cov_type": "cluster", "cov_kwds": groups} if cluster else {"cov_type": "HC0"}
    found = sm.GLM(POINTS, DESIGN, family=sm.families.Binomial()).fit(**robust)
    ratings = CENTRE @ found.params
    sizes = [np.bincount(groups["groups"][(x == A) | (x == B)]) for x in range(5)]
    units = np.array([x.sum() ** 2 / (x @ x) for x in sizes])
    factor = (units / (units - 1) if cluster else np.ones(5)) ** 0.5
    covariance = CENTRE @ found.cov_params() @ CENTRE.T * np.outer(factor, factor)
    df = units.round() - 1
    tail, of_pairs = [stats.t(x) if cluster else stats.norm for x in (df, np.minimum.outer(df, df))]
    table = rate(VOTES, penalty=None, cluster=cluster, level=0.9)
    assert table["model", "rank"].rows() == list(
        zip(MODELS[np.argsort(-ratings)], range(1, 6), strict=True)
    )
    table = table.sort("model")
    assert_same(table["rating"].to_list(), list(ratings), 1e-6)
    assert_same(
        table["upper"].to_list(), list(ratings + tail.ppf(0.95) * np.diag(covariance) ** 0.5), 1e-5
    )
    own = np.diag(covariance)
    beats = (
        ratings[:, None] - ratings
        > of_pairs.isf(0.05 / 10) * (own[:, None] + own - 2 * covariance) ** 0.5
    )
    assert 0 < beats.sum() < 10
    assert table["best_rank", "worst_rank"].rows() == list(
        zip(1 + beats.sum(0), 5 - beats.sum(1), strict=True)
    )
    assert table["n"].to_list() == list(np.bincount([*A, *B]))


def test_firths_penalty_keeps_an_unbeaten_model_finite():
    points = np.where(A == 4, 1, np.where(B == 4, 0, POINTS))

    def loss(free):
        p = special.expit(DESIGN @ free)
        information = (DESIGN.T * p * (1 - p)) @ DESIGN
        return (
            -(points @ np.log(p) + (1 - points) @ np.log1p(-p))
            - np.linalg.slogdet(information)[1] / 2
        )

    votes = VOTES.with_columns(points=points)
    table = rate(votes).sort("model")
    assert table["reason"].to_list() == [None] * 4 + ["too few losses to bound the rating"]
    assert table["upper"].is_finite().to_list() == [True] * 4 + [False]
    assert table["lower"].is_finite().all()
    assert table["rating"].to_list() == pytest.approx(
        CENTRE @ optimize.minimize(loss, [0] * 4).x, abs=1e-3
    )
    with pytest.raises(ValueError, match="never took a point from 'e', so the gap is infinite"):
        rate(votes, penalty=None)


def spelled(win, tie, loss):
    return pl.when(points=1).then(win).when(points=0).then(loss).otherwise(pl.lit(tie))


@pytest.mark.parametrize(
    "winner",
    [
        spelled("left", "tie", "right"),
        spelled(pl.lit("left"), "tie (bothbad)", pl.lit("right")),
        spelled("left", "Draw", pl.lit("right")).cast(pl.Categorical),
    ],
)
def test_every_spelling_of_the_winner(winner):
    assert_frame_equal(rate(VOTES, winner=winner), rate(VOTES))


def test_booleans_numbers_as_names_and_a_model_whose_name_begins_as_a_tie_does():
    votes = pl.DataFrame({"left": "tiefighter", "right": "x", "won": [True, True, True, False]})
    named = pl.when("won").then("left").otherwise("right")
    ids = {"first": pl.lit(1), "second": pl.lit(2.0)}
    for options in ({"winner": "won"}, {"winner": named}, {"winner": "won", **ids}):
        table = rate(votes, penalty=None, scale="elo", **options)
        assert_same(table["rating"].to_list(), [1000 + x * 200 * math.log10(3) for x in (1, -1)])


def test_counts_nulls_segments_and_other_frames():
    want = rate(VOTES)
    counts = VOTES.group_by("left", "right", "points").len()
    assert_frame_equal(rate(counts, weights="len"), want)
    blank = VOTES.head(3).with_columns(points=None)
    assert_frame_equal(rate(pl.concat([VOTES, blank], how="vertical_relaxed").to_pandas()), want)
    both = pl.concat([VOTES.with_columns(g=x) for x in (pl.lit(None, pl.Int32), 1)])
    both = both.with_columns(
        pl.when(g=1).then(1 - pl.col("points")).otherwise("points").alias("points")
    )
    table = rate(both.lazy(), by="g")
    assert table.collect_schema() == table.collect().schema
    assert_frame_equal(table.collect().tail(5).drop("g"), want)
    assert table.collect()["model"].head(5).to_list() == want["model"].reverse().to_list()


def test_one_cluster_gives_no_bounds_and_says_so():
    table = rate(VOTES, cluster=pl.lit(0))
    found = table["lower", "best_rank", "worst_rank", "reason"].rows()
    assert set(found) == {(None, 1, 5, "too few clusters")}
    assert rate(VOTES)["reason"].is_null().all()


def test_without_a_majority_no_side_that_the_votes_leave_open_is_bounded():
    votes = pl.DataFrame({"left": [*"ab"], "right": "c", "points": 1, "times": [10**6, 1]})
    table = rate(votes, weights="times").sort("model")
    assert table["upper"].is_finite().to_list() == [False, False, True]
    assert not table["lower"].is_finite().any()
    assert table["reason"][-1] == "too few wins to bound the rating"
    # The two have never met, and neither has lost.
    assert table["best_rank"].to_list()[:2] == [1, 1]


@pytest.mark.parametrize(
    ("votes", "cause"),
    [
        (VOTES.clear(), "no vote has"),
        (VOTES.with_columns(points=pl.lit(None, pl.Float64)), "no vote has"),
        (VOTES.with_columns(points=2), "`winner` holds '2.0'"),
        (VOTES.with_columns(left=pl.lit('"'), right=pl.lit('"')), "the model '\"' meets"),
        (pl.DataFrame({"left": [*"ac"], "right": [*"bd"], "points": 1}), "no chain"),
    ],
)
def test_a_lazy_table_raises_the_same_plain_sentence(votes, cause):
    errors = []
    for run in (lambda: rate(votes), rate(votes.lazy()).filter(rank=1).select("n").collect):
        with pytest.raises((ValueError, pl.exceptions.InvalidOperationError)) as error:
            run()
        errors.append(repr(error.value))
        assert str(error.value).startswith(f"bradley_terry: {cause}")
    assert errors[0] == errors[1]


def test_a_model_with_all_its_votes_from_one_cluster_has_no_bounds():
    rows = VOTES.with_columns(
        voter=pl.when(pl.Series((A < 4) & (B < 4))).then("prompt").otherwise(99)
    )
    table = rate(rows, cluster="voter").sort("model")
    assert table["reason"].to_list() == [None] * 4 + ["too few clusters"]
    assert table["lower"].is_null().to_list() == [False] * 4 + [True]
    assert table["best_rank", "worst_rank"].row(4) == (1, 5)


def test_the_chart_marks_the_models_that_could_be_best():
    table = rate(VOTES)
    spec = pm.plot.leaderboard(table).to_dict()
    [marks] = spec["datasets"].values() if "datasets" in spec else [spec["data"]["values"]]
    assert [x["rating"] for x in marks] == table["rating"].to_list()
    assert [x["standing"] == "could be best" for x in marks] == (table["best_rank"] == 1).to_list()


@pytest.mark.parametrize(
    ("votes", "options", "message"),
    [
        (VOTES, {"second": "left"}, "the model '.' meets itself"),
        (VOTES, {"winner": pl.lit("skipped")}, "`winner` holds 'skipped', but"),
        (VOTES, {"winner": pl.lit("c")}, "`winner` holds 'c', but"),
        (VOTES, {"winner": "prompt"}, "1, 0.5 or 0"),
        (VOTES, {"weights": 1 - pl.col("prompt")}, "`weights` holds a negative"),
        (VOTES.filter(pl.Series((A < 2) == (B < 2))), {}, "links 'a', 'b' with 'c', 'd', 'e'"),
        (VOTES, {"scale": "Elo"}, "`scale` must be"),
        (pl.DataFrame({"left": range(1, 2001), "right": 0, "points": 1}), {}, "limit of 2,000"),
    ],
)
def test_bad_input(votes, options, message):
    with pytest.raises(
        (ValueError, pl.exceptions.InvalidOperationError), match=f"^bradley_terry: .*{message}"
    ):
        rate(votes, **options)


@pytest.mark.parametrize(
    "tie", ["tie (bothbad)", "both_bad", "bothbad_vote", "Both are good", "both_equal", "neither"]
)
def test_the_spellings_of_a_tie(tie):
    def rated(*winners):
        votes = pl.DataFrame({"a": "both_bad_7b", "b": "q", "winner": winners})
        return pm.bradley_terry(votes, "a", "b", "winner").rows()

    assert rated("both_bad_7b", "a", "q", tie) == rated(1.0, 1.0, 0.0, 0.5)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="holds 'bother'"):
        rated("a", "bother")
