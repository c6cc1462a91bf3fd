"""`judgments=`: a run, with its relevances in a frame of their own."""

import math
import warnings
from functools import partial

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from calls import (
    UNWEIGHTED,
    assert_same,
)
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm
from polars_metrics._engine.judgments import queries as judged
from polars_metrics._engine.request import ITEM

RANKING = [call for call in UNWEIGHTED if call.metric.unit == "query"]
# A negative judgment is none to bpref, so it has a test of its own.
ALL = {
    str(call): partial(call.function, **call.options) for call in RANKING if call.name != "bpref"
}


def _users(n=120):
    rng = np.random.default_rng(0)
    lists = {
        x: [rng.integers(0, 9, rng.integers(0, most)).tolist() for _ in range(n)]
        for x, most in [("bought", 4), ("shown", 7)]
    }
    return pl.DataFrame({**lists, "g": np.arange(n) % 3, "w": rng.uniform(0, 2, n)})


def _search(ties, queries=40):
    """A run of two systems, and judgments that lack query 0 and add two that were not run."""
    rng = np.random.default_rng(1)
    pairs = pl.DataFrame(
        {"q": np.repeat(np.arange(queries + 2), 25), "doc": np.tile(np.arange(25), queries + 2)}
    )
    pairs = pairs.with_columns(
        doc=pl.format("d{}", "doc"),
        kind=pl.col("q") % 2,
        grade=rng.choice([-1, 0, 0, 1, 2, 3], len(pairs)),
    )
    pairs = pairs.with_columns(pl.col("grade") * (pl.col("q") != 1))
    scores = {
        x: (pl.col("grade") * gain + rng.normal(size=len(pairs))).cast(pl.Float32)
        for x, gain in [("new", 0.6), ("old", 0.2)]
    }
    run = pairs.with_columns(**{k: x.round() if ties else x for k, x in scores.items()})
    run = run.filter(pl.Series(rng.random(len(run)) < 0.6), pl.col("q") < queries)
    run = run.with_columns(old=pl.when(pl.Series(rng.random(len(run)) < 0.8)).then("old"))
    judgments = pairs.filter(pl.Series(rng.random(len(pairs)) < 0.5), pl.col("q") > 0)
    return run.drop("grade"), judgments


RUN, JUDGMENTS = _search(ties=True)
JUDGED = {"per": "q", "judgments": JUDGMENTS, "item": "doc"}


def test_judgments_equal_a_full_join_with_kept_nulls():
    joined = RUN.join(JUDGMENTS, on=["q", "doc", "kind"], how="full", coalesce=True)
    joined = joined.with_columns(pl.col("grade").clip(0))
    options = {"by": "kind", "total": True, "ci": 0.95}
    want = pm.evaluate(joined, "grade", ["new", "old"], ALL, per="q", **options)
    query = pm.evaluate(RUN.lazy(), "grade", ["new", "old"], ALL, **JUDGED, **options)
    for engine in ("streaming", "in-memory"):
        assert_frame_equal(query.collect(engine=engine), want)
    assert_frame_equal(
        pm.compare(RUN, "grade", "new", "old", ALL, **JUDGED),
        pm.compare(joined, "grade", "new", "old", ALL, per="q"),
    )


@pytest.mark.costly
@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda rows: rows.sample(fraction=1, shuffle=True, seed=0),
        lambda rows: pl.concat([rows[3:], rows[:3]]),
        lambda rows: rows.sort(pl.col("doc") < "d2", "q"),
    ],
    ids=["scattered", "one query split", "every query split"],
)
def test_the_order_of_a_runs_rows_changes_nothing(arrange, engine):
    run = RUN.with_columns(kind=pl.when(pl.col("q") > 2).then("kind"))
    score = partial(pm.evaluate, y_true="grade", y_pred=["new", "old"], metrics=ALL, by="kind")
    got = score(arrange(run).lazy(), **{**JUDGED, "judgments": arrange(JUDGMENTS)})
    assert_frame_equal(got.collect(engine=engine), score(run, **JUDGED))


def test_a_run_may_use_any_column_names():
    names = {"new": "run1", "old": "run0", "kind": "relevance"}
    got = pm.evaluate(RUN.rename(names), "grade", ["run1", "run0"], ALL, **JUDGED)
    want = pm.evaluate(RUN, "grade", ["new", "old"], ALL, **JUDGED)
    assert_frame_equal(got.drop("model"), want.drop("model"))


def test_untied_scores_equal_pytrec_eval():
    run, judgments = _search(ties=False)

    def nested(frame, name):
        lists = frame.group_by("q").agg("doc", name).rows()
        return {str(q): dict(zip(docs, values, strict=True)) for q, docs, values in lists}

    metrics = {
        "ndcg_cut_10": partial(pm.ndcg, k=10),
        "map": pm.average_precision_at_k,
        "map_cut_5": partial(pm.average_precision_at_k, k=5, denominator="relevant"),
        "recip_rank": pm.reciprocal_rank,
        "recall_5": partial(pm.recall_at_k, k=5),
        "P_20": partial(pm.precision_at_k, k=20),
        "Rprec": pm.r_precision,
        "success_1": partial(pm.hit_at_k, k=1),
    }
    evaluator = pytrec_eval.RelevanceEvaluator(nested(judgments, "grade"), set(metrics))
    want = evaluator.evaluate(nested(run, "new"))
    table = pm.evaluate(
        run, "grade", "new", metrics, by="q", per="q", judgments=judgments, item="doc"
    )
    got = {(str(q), metric): x or 0 for q, metric, x in table.select("q", "metric", "value").rows()}
    assert len(want) == 39
    assert_same(
        {(q, m): got[q, m] for q in want for m in metrics},
        {(q, m): want[q][m] for q in want for m in metrics},
    )


def test_queries_that_one_frame_lacks():
    table = pm.evaluate(RUN, "grade", "new", ["ndcg", "precision_at_k"], by="q", **JUDGED)
    rows = table.filter(pl.col("q").is_in([0, 1, 41])).select("value", "n", "n_missing").rows()
    assert rows == [(None, 0, 1), (None, 0, 1), (None, 0, 1), (0, 1, 0), (0, 1, 0), (0, 1, 0)]


def test_keys_come_from_either_frame():
    score = partial(
        pm.evaluate, y_true="grade", y_pred="new", metrics="ndcg", per="q", item="doc", by="kind"
    )
    both = score(RUN, judgments=JUDGMENTS)
    theirs = score(RUN.drop("kind"), judgments=JUDGMENTS.lazy())
    assert_same(theirs["value"].to_list(), [*both["value"], None])
    ours = score(RUN, judgments=JUDGMENTS.drop("kind"))
    assert ours.select("kind", "value", "n").row(2) == (None, 0, 2)
    weighted = score(
        RUN, judgments=JUDGMENTS.with_columns(volume=pl.col("q") % 2), per_weights="volume", by=None
    )
    assert_same(weighted["value"].item(), both["value"][1])


def test_long_runs_equal_wide_ones_and_ids_compare_by_value():
    long = RUN.unpivot(["new", "old"], index=["q", "doc"], variable_name="system").drop_nulls()
    long = long.remove(system="old", q=5).cast({"q": pl.UInt8, "doc": pl.Categorical})
    wide = RUN.with_columns(old=pl.when(pl.col("q") != 5).then("old"))
    named = {**JUDGED, "model_column": "system"}
    assert_frame_equal(
        pm.evaluate(long, "grade", "value", ALL, **named),
        pm.evaluate(wide, "grade", ["new", "old"], ALL, **JUDGED),
    )
    verdict = pm.compare(long, "grade", "value", "old", "ndcg", **named)
    assert_frame_equal(verdict, pm.compare(wide, "grade", "new", "old", "ndcg", **JUDGED))
    each = pm.evaluate(wide, "grade", ["new", "old"], "ndcg", by="q", **JUDGED).drop_nulls("value")
    new, old = (each.filter(model=name)["value"].to_numpy() for name in ("new", "old"))
    # The paired t test, with the allowance for queries on which the two tie.
    gaps, n, k = new - old, len(new), np.sum(~np.isclose(new, old))
    seen, of_rows = gaps.var(ddof=1) / n, (new.var(ddof=1) + old.var(ddof=1)) / 2 / n**2
    variance = seen + 2 * (1 - k / n) * (seen + gaps.mean() ** 2 / n + of_rows) / (k + 1)
    assert_same(
        verdict["p_value"].item(), 2 * stats.t.sf(abs(gaps.mean()) / variance**0.5, n - 1), 1e-4
    )
    assert pm.leaderboard(long, "grade", "value", "ndcg", **named)["could_be_best"].to_list() == [
        True,
        False,
    ]


def test_a_nan_score_spoils_its_query_alone():
    run = RUN.with_columns(new=pl.when(q=7).then(math.nan).otherwise("new"))
    table = pm.evaluate(run, "grade", ["new", "old"], "ndcg", by="q", **JUDGED)
    assert table.filter(pl.col("value").is_nan()).select("q", "model").rows() == [(7, "new")]


def test_worst_segments_takes_judgments():
    run, judgments = _search(ties=False, queries=200)
    run = run.with_columns(pl.col("new") * (1 - 2 * pl.col("kind")))
    found = pm.worst_segments(
        run, "grade", "new", "ndcg", by="kind", per="q", judgments=judgments, item="doc"
    )
    assert found["segment"].to_list() == ["kind=1"]


@pytest.mark.parametrize(
    ("run", "changed", "error", "message"),
    [
        (
            pl.concat([RUN, RUN[:1]]),
            {},
            pl.exceptions.InvalidOperationError,
            "repeated in a query of the frame",
        ),
        (
            RUN,
            {"judgments": pl.concat([JUDGMENTS, JUDGMENTS[:1]])},
            pl.exceptions.InvalidOperationError,
            "repeated in a query of `judgments`",
        ),
        (
            RUN.with_columns(pl.col("q") + 100),
            {},
            pl.exceptions.InvalidOperationError,
            "match no query",
        ),
        (
            RUN,
            {"judgments": JUDGMENTS.clear()},
            pl.exceptions.InvalidOperationError,
            "match no query",
        ),
        (RUN, {"by": "grade"}, pl.exceptions.InvalidOperationError, "grade` varies within a query"),
        (RUN, {"per_weights": "new"}, pl.exceptions.InvalidOperationError, "`per_weights` varies"),
        (RUN.cast({"q": pl.String}), {}, TypeError, "`per` is String in the frame and Int64"),
        (RUN, {"item": None}, ValueError, "`judgments` needs `item`"),
        (RUN, {"per": None}, ValueError, "`judgments` needs `per`"),
        (RUN, {"metrics": "mae"}, ValueError, "for ranking metrics"),
    ],
)
def test_bad_runs_and_judgments(run, changed, error, message):
    with pytest.raises(error, match=f"^evaluate: .*{message}"):
        pm.evaluate(run, "grade", "new", **{"metrics": "ndcg", **JUDGED, **changed})


def test_a_manual_join_and_a_missing_per():
    joined = RUN.join(JUDGMENTS, on=["q", "doc"], how="full", coalesce=True).with_columns(
        pl.col("grade").clip(0)
    )
    with pytest.raises(ValueError, match="Name the query with per="):
        pm.evaluate(joined.lazy(), "grade", "new", "ndcg")
    with warnings.catch_warnings(action="error"):
        pm.evaluate(_users(), "bought", "shown", "ndcg")
        pm.evaluate(RUN, "grade", "old", "ndcg", **JUDGED)


@pytest.mark.parametrize(
    ("dtype", "lowest"),
    [
        (pl.Int64, -(2**63)),
        (pl.UInt64, 2**64 - 4),
        (pl.Int128, 2**100),
        (pl.Decimal(30, 0), 10**25),
    ],
)
def test_judgments_keep_long_scores_apart(dtype, lowest):
    scores = pl.Series([lowest + step for step in (2, 1, 0, 0)], dtype=dtype)
    run = pl.DataFrame({"q": 1, "doc": [*"abcd"], "score": scores})
    judgments = pl.DataFrame({"q": 1, "doc": ["d"], "grade": 1})
    table = pm.evaluate(
        run, "grade", "score", "reciprocal_rank", per="q", judgments=judgments, item="doc"
    )
    assert table["value"].item() == pytest.approx((1 / 3 + 1 / 4) / 2)


@pytest.mark.parametrize("order", [range(6), [0, 3, 1, 4, 2, 5]], ids=["adjacent", "scattered"])
def test_ids_that_share_a_hash_stay_apart(monkeypatch, order):
    monkeypatch.setattr(judged, "_hashed", lambda unit: pl.col(ITEM) % 3)
    run = pl.DataFrame({"q": [1, 1, 1, 2, 2, 2], "doc": [0, 1, 2] * 2, "score": [3, 2, 1] * 2})
    # Query 1 finds one of its two at rank 2, and query 2 its only one at rank 3.
    truth = pl.DataFrame({"q": [1, 1, 2], "doc": [1, 3, 2], "grade": 1})
    table = pm.evaluate(
        run[list(order)], "grade", "score", "reciprocal_rank", per="q", judgments=truth, item="doc"
    )
    assert table["value"].item() == pytest.approx((1 / 2 + 1 / 3) / 2)


def test_unanswered_queries_that_would_not_score_0_are_refused(recwarn):
    judged = pl.DataFrame({"q": [1, 2], "doc": "a", "y": 1, "known": 1})
    run = pl.DataFrame({"q": [1, 2, 1], "doc": "a", "p": 1, "w": 1, "system": [*"xxz"]})
    score = partial(pm.evaluate, y_true="y", y_pred="p", metrics="ndcg", per="q", item="doc")
    score = partial(score, judgments=judged)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="pass it as model_column="):
        score(run, by="system")
    with pytest.raises(pl.exceptions.InvalidOperationError, match="Put the weights in `judgments`"):
        score(run.head(1), per_weights="w")
    assert score(
        run,
        by="system",
        judgments=judged.join(run[["system"]].unique(), how="cross"),
        per=["q", "system"],
    )["value"].to_list() == [1, 0.5]
    assert score(run, model_column="system")["value"].to_list() == [1, 0.5]
    assert score(run.head(1), per_weights="known", by="system")["value"].to_list() == [1, 0]
    assert not recwarn.list


@pytest.mark.parametrize("is_long", [False, True])
def test_ones_own_ranking_metric_sees_every_item_of_both_frames(is_long):
    def found_in_top_two(relevance, score, *, weights):
        return ((relevance > 0) & (score.rank(descending=True) <= 2)).sum() / (relevance > 0).sum()

    # The first query finds one of three, behind an unjudged item. The second has no answer.
    run = pl.LazyFrame({"q": 1, "doc": [*"uvw"], "s": [3.0, 2, 1], "system": "x"})
    judged = pl.DataFrame({"q": [1, 1, 1, 2], "doc": [*"vwzu"], "rel": 1})
    options = {
        "per": "q",
        "item": "doc",
        "judgments": judged,
        "model_column": "system" if is_long else None,
    }
    table = pm.evaluate(
        run, "rel", "s", [found_in_top_two, "recall_at_k"], k=2, **options
    ).collect()
    assert table["value"].to_list() == pytest.approx([1 / 6, 1 / 6])


@pytest.mark.parametrize("lowest", [1, 2])
def test_bpref_and_a_lowest_relevance_equal_trec_eval(lowest):
    run, judgments = _search(ties=False)

    def nested(rows, column):
        return {str(q): dict(x["doc", column].rows()) for (q,), x in rows.group_by("q")}

    ours = {
        "bpref": pm.bpref,
        "map": pm.average_precision_at_k,
        "Rprec": pm.r_precision,
        "recip_rank": partial(pm.reciprocal_rank, nulls="skip"),
        "P_5": partial(pm.precision_at_k, k=5),
    }
    peer = pytrec_eval.RelevanceEvaluator(nested(judgments, "grade"), set(ours), lowest)
    want = peer.evaluate(nested(run, "new"))
    metrics = {name: partial(x, min_relevance=lowest) for name, x in ours.items()}
    table = pm.evaluate(run, "grade", "new", metrics, by="q", **JUDGED | {"judgments": judgments})
    rows = table.filter(pl.col("q").is_between(1, 39))["q", "metric", "value"].rows()
    assert len(rows) == 39 * 5
    # With nothing relevant, ours is missing and theirs is 0.
    assert_same([x or 0 for *_, x in rows], [want[str(q)][name] for q, name, _ in rows])
