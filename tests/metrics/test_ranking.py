"""Ranking metrics with nulls, on Lists of ids, and on a run with its judgments."""

import math
import warnings
from functools import partial

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from calls import UNWEIGHTED, assert_same, by_group, falls_back, make_frame, nan_as_none, value
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm
from polars_metrics import reference

RANKING = [call for call in UNWEIGHTED if call.metric.unit == "query"]
ALL = {str(call): partial(call.function, **call.options) for call in RANKING}


def twin(call, *inputs, **options):
    return nan_as_none(getattr(reference, call.name)(*inputs, **call.options, **options))


@pytest.mark.parametrize("call", RANKING, ids=str)
def test_kept_nulls_equal_the_twin(call):
    frame = make_frame(3, n=150, groups=30, holes=0.35)
    expr = call.function("grade", "score", **call.options, nulls="keep")
    want = {
        g: twin(call, *(rows[x].cast(float).to_numpy() for x in call.inputs), nulls="keep")
        for (g,), rows in frame.group_by("g")
    }
    for engine in ("streaming", "in-memory"):
        assert_same(by_group(frame, expr, engine), want)


def test_an_item_that_was_not_retrieved():
    frame = pl.DataFrame({"y": [None, 1, 1], "score": [0.9, 0.8, None]})
    metrics = pm.reciprocal_rank, pm.recall_at_k, pm.average_precision_at_k, pm.ndcg
    got = frame.select(metric("y", "score", k=10, nulls="keep") for metric in metrics).row(0)
    assert_same(got, [0.5, 0.5, 0.25, 1 / math.log2(3) / (1 + 1 / math.log2(3))])


def _users(n=120):
    rng = np.random.default_rng(0)
    lists = {
        x: [rng.integers(0, 9, rng.integers(0, most)).tolist() for _ in range(n)]
        for x, most in [("bought", 4), ("shown", 7)]
    }
    return pl.DataFrame({**lists, "g": np.arange(n) % 3, "w": rng.uniform(0, 2, n)})


@pytest.mark.parametrize("call", RANKING, ids=str)
def test_lists_of_ids_equal_the_twin_and_stream(call):
    frame = _users()
    as_text = frame.with_columns(
        pl.col("bought").cast(pl.List(pl.String)).cast(pl.List(pl.Categorical)),
        pl.col("shown").cast(pl.List(pl.String)),
    )
    for weights in (None, "w"):
        expr = call.function("bought", "shown", **call.options, weights=weights)
        want = {
            g: twin(
                call,
                rows["bought"].to_list(),
                rows["shown"].to_list(),
                weights=weights and rows["w"],
            )
            for (g,), rows in frame.group_by("g")
        }
        for rows, engine in [(frame, "streaming"), (as_text, "in-memory")]:
            assert_same(by_group(rows, expr, engine), want)
        assert_same(dict(frame.select("g", expr.over("g")).iter_rows()), want)
        assert value(frame.clear(), expr) is None
        assert not falls_back(frame.lazy().group_by("g").agg(expr))


def test_the_rules_of_lists():
    frame = pl.DataFrame(
        {
            "bought": [["a", "a", None], ["a"], [], ["a"], None, ["b"]],
            "shown": [[None, "x", "x", "a", "a"], [], ["a"], None, ["a"], ["b"]],
        }
    )
    table = pm.evaluate(
        frame,
        "bought",
        "shown",
        {"skip": "average_precision_at_k", "keep": partial(pm.reciprocal_rank, nulls="keep")},
    )
    assert_same(
        table.select("value", "n", "n_missing").rows(), [(1.25 / 3, 3, 2), (1.25 / 4, 4, 0)]
    )
    one_each = pl.DataFrame({"next": [2, 5], "shown": np.array([[1, 2], [1, 2]])})
    assert value(one_each, pm.hit_at_k("next", "shown", k=2)) == 0.5


def test_lists_have_the_interval_of_their_rows_values():
    frame = _users().with_row_index("user").filter(pl.col("bought").list.len() > 0)
    direct = pm.evaluate(frame, "bought", "shown", "ndcg", by="g", ci=0.9, total=True)
    assert_frame_equal(
        direct,
        pm.evaluate(frame, "bought", "shown", "ndcg", by="g", ci=0.9, total=True, per="user"),
    )
    assert direct["lower"].null_count() == 0


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (
            pm.ndcg("bought", pl.col("shown").cast(pl.List(pl.String))),
            "cannot equal those of `y_true`",
        ),
        (pm.ndcg("bought", pl.col("shown") / 2), "Explode relevances and scores"),
        (pm.ndcg("g", "w", weights="w"), "per_weights="),
    ],
)
def test_what_is_no_list_of_ids_is_refused(expr, message):
    with pytest.raises(TypeError, match=message):
        value(_users(), expr)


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
    kept = {name: partial(metric, nulls="keep") for name, metric in ALL.items()}
    options = {"by": "kind", "total": True, "ci": 0.95}
    want = pm.evaluate(joined, "grade", ["new", "old"], kept, per="q", **options)
    query = pm.evaluate(RUN.lazy(), "grade", ["new", "old"], ALL, **JUDGED, **options)
    for engine in ("streaming", "in-memory"):
        assert_frame_equal(query.collect(engine=engine), want)
    assert_frame_equal(
        pm.compare(RUN, "grade", "new", "old", ALL, **JUDGED),
        pm.compare(joined, "grade", "new", "old", kept, per="q"),
    )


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


def test_a_runs_columns_may_have_any_names():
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
    assert rows == [(None, 0, 1), (0, 1, 0), (None, 0, 1), (0, 1, 0), (0, 1, 0), (0, 1, 0)]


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
    each = pm.evaluate(wide, "grade", ["new", "old"], "ndcg", by="q", **JUDGED).drop_nulls()
    test = stats.ttest_rel(*(each.filter(model=name)["value"] for name in ("new", "old")))
    assert_same(verdict["p_value"].item(), test.pvalue, 1e-4)
    assert pm.leaderboard(long, "grade", "value", "ndcg", **named)["could_be_best"].to_list() == [
        True,
        False,
    ]


def test_a_nan_score_spoils_its_query_alone():
    run = RUN.with_columns(new=pl.when(q=7).then(math.nan).otherwise("new"))
    table = pm.evaluate(run, "grade", ["new", "old"], "ndcg", by="q", **JUDGED)
    assert table.filter(pl.col("value").is_nan()).select("q", "model").rows() == [(7, "new")]


def test_the_worst_kind_of_query_is_found():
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


def test_the_traps_warn():
    joined = RUN.join(JUDGMENTS, on=["q", "doc"], how="full", coalesce=True).with_columns(
        pl.col("grade").clip(0)
    )
    with pytest.warns(UserWarning, match="neither `by` nor `per`"):
        pm.evaluate(joined.lazy(), "grade", "new", "ndcg")
    with pytest.warns(UserWarning, match="null relevance or score.*judgments="):
        pm.evaluate(joined, "grade", "new", "ndcg", per="q")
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
