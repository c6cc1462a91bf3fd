"""Ranking metrics, of rows and of Lists of ids."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import (
    UNWEIGHTED,
    assert_same,
    by_group,
    falls_back,
    grid,
    make_frame,
    nan_as_none,
    value,
)
from polars.testing import assert_frame_equal

import polars_metrics as pm
from polars_metrics import reference

RANKING = [call for call in UNWEIGHTED if call.metric.unit == "query"]
OF_IDS = [x for x in RANKING if x.metric.takes("weights") and "min_relevance" not in x.options]


def twin(call, *inputs, **options):
    return nan_as_none(getattr(reference, call.name)(*inputs, **call.options, **options))


@pytest.mark.parametrize("call", grid(RANKING), ids=str)
def test_kept_nulls_equal_the_twin(call):
    frame = make_frame(3, n=150, groups=30, holes=0.35)
    expr = call.function("grade", "score", **call.options)
    want = {
        g: twin(call, *(rows[x].cast(float).to_numpy() for x in call.inputs))
        for (g,), rows in frame.group_by("g")
    }
    for engine in ("streaming", "in-memory"):
        assert_same(by_group(frame, expr, engine), want)


def test_an_item_that_was_not_retrieved():
    frame = pl.DataFrame({"y": [None, 1, 1], "score": [0.9, 0.8, None]})
    metrics = pm.reciprocal_rank, pm.recall_at_k, pm.average_precision_at_k, pm.ndcg
    got = frame.select(metric("y", "score", k=10) for metric in metrics).row(0)
    assert_same(got, [0.5, 0.5, 0.25, 1 / math.log2(3) / (1 + 1 / math.log2(3))])


@pytest.mark.parametrize("name", ["precision_at_k", "hit_at_k", "dcg"])
def test_a_query_that_nobody_judged_is_missing_and_one_judged_irrelevant_is_a_miss(name):
    joined = pl.LazyFrame({"q": [0, 1, 2], "doc": 0, "y": [1, 0, None], "score": 1.0})
    run, judgments = joined.drop("y"), joined.drop("score")
    for frame, options in [
        (joined, {}),
        (run, {"judgments": judgments, "item": "doc"}),
        (run, {"judgments": judgments.drop_nulls(), "item": "doc"}),
    ]:
        table = pm.evaluate(frame, "y", "score", name, k=1, per="q", **options).collect()
        assert table.select("value", "n", "n_missing").row(0) == (0.5, 2, 1)
    assert math.isnan(getattr(reference, name)([None], [1.0]))


def test_queries_that_nobody_judged_do_not_count_against_a_model():
    joined = pl.DataFrame({"q": range(200), "doc": 0, "y": [1, None] * 100, "score": 1.0})
    judged = {"judgments": joined.drop("score").drop_nulls(), "item": "doc"}
    for frame, options in [(joined, {}), (joined.drop("y"), judged)]:
        table = pm.gate(frame, "y", "score", None, "hit_at_k", target=0.8, per="q", **options)
        assert table["status"].item() == "pass"


def _users(n=120):
    rng = np.random.default_rng(0)
    lists = {
        x: [rng.integers(0, 9, rng.integers(0, most)).tolist() for _ in range(n)]
        for x, most in [("bought", 4), ("shown", 7)]
    }
    return pl.DataFrame({**lists, "g": np.arange(n) % 3, "w": rng.uniform(0, 2, n)})


@pytest.mark.parametrize("call", grid(OF_IDS), ids=str)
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
        {"skip": partial(pm.average_precision_at_k, nulls="skip"), "keep": "reciprocal_rank"},
    )
    assert_same(
        table.select("value", "n", "n_missing").rows(), [(1.25 / 3, 3, 2), (1.25 / 4, 4, 1)]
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
        (pm.bpref("bought", "shown"), "a row for each item"),
        (pm.hit_at_k("bought", "shown", min_relevance=2), "`min_relevance` needs"),
    ],
)
def test_what_is_no_list_of_ids_is_refused(expr, message):
    with pytest.raises(TypeError, match=message):
        value(_users(), expr)
