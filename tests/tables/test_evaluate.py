"""`evaluate`, and what the other tables share with it."""

from functools import partial

import polars as pl
import polars.selectors as cs
import pytest
from calls import UNWEIGHTED, assert_same, by_group, holds_rows, make_frame, unread, value
from polars.testing import assert_frame_equal

import polars_metrics as pm

FRAME = make_frame(5, n=200, holes=0.05).with_columns(
    m_a="real_hat", m_b="other_hat", os=pl.Series(["web", None, "ios", "ios"] * 50)
)
NUMBERS = [c for c in UNWEIGHTED if c.metric.shape in ("number", "count") and len(c.inputs) == 2]
NUMBERS = [call for call in NUMBERS if call.metric.truth]


@pytest.mark.costly
@pytest.mark.parametrize("inputs", sorted({call.inputs for call in NUMBERS}), ids="-".join)
def test_all_metrics_in_one_table_equal_the_single_calls(inputs):
    calls = {str(call): call for call in NUMBERS if call.inputs == inputs}
    metrics = {name: partial(call.function, **call.options) for name, call in calls.items()}
    table = pm.evaluate(
        FRAME,
        *inputs,
        metrics,
        by="g",
        per="g" if any(x.metric.unit != "row" for x in calls.values()) else None,
    )
    for name, call in calls.items():
        got = table.filter(metric=name).select("g", "value")
        assert_same(dict(got.iter_rows()), by_group(FRAME, call.expr()))


def test_layout_counts_and_totals():
    metrics = ["rmse", "median_absolute_error", pm.mae]
    table = pm.evaluate(FRAME, "real", ["m_b", "m_a"], metrics, by="os", total=True, weights="w")
    assert table.columns == [
        "os",
        "model",
        "metric",
        "value",
        "n",
        "n_missing",
        "is_total",
        "reason",
    ]
    assert table.select("os", "is_total", "model", "metric").rows() == [
        (*key, model, metric)
        for key in [("ios", False), ("web", False), (None, False), (None, True)]
        for model in ("m_b", "m_a")
        for metric in ("rmse", "median_absolute_error", "mae")
    ]
    for row in table.iter_rows(named=True):
        rows = FRAME if row["is_total"] else FRAME.filter(pl.col("os").eq_missing(row["os"]))
        complete = rows.drop_nulls(["real", row["model"], "w"])
        assert row["n"] == len(complete.filter(pl.col("w") > 0))
        assert row["n_missing"] == len(rows) - len(complete)
        metric = getattr(pm, row["metric"])
        assert_same(row["value"], value(rows, metric("real", row["model"], weights="w")))


def test_intervals_are_those_of_the_expression():
    metrics, options = ["brier", "roc_auc", "ks"], {"n_resamples": 20, "seed": 3, "cluster": "time"}
    table = pm.evaluate(FRAME, "flag", "prob", metrics, by="g", ci=0.8, **options)
    for metric in metrics:
        want = by_group(FRAME, pm.confidence_interval("flag", "prob", metric, level=0.8, **options))
        got = table.filter(metric=metric).select("g", pl.struct("value", "lower", "upper"))
        assert_same(dict(got.iter_rows()), want)


@pytest.mark.parametrize(
    "table",
    [
        lambda frame: pm.evaluate(frame, "real", cs.starts_with("m_"), "mae", by="os", total=True),
        lambda frame: pm.evaluate(frame, "real", "m_a", ["mae", "median_absolute_error"]),
        lambda frame: pm.compare(frame, "real", "m_a", "m_b", ["mae", "r2"], by=["os", "g"]),
        lambda frame: pm.worst_segments(frame, "real", "m_b", "mae", by=["os", "real"], min_rows=5),
    ],
)
def test_lazy_in_gives_lazy_out_with_nothing_collected(table):
    want = table(FRAME)
    assert table(unread(FRAME)).collect_schema() == want.schema
    if "segment" not in want:  # A search of no rows is refused.
        assert table(FRAME.clear()).schema == want.schema
    for engine in ("streaming", "in-memory"):
        assert_frame_equal(table(FRAME.lazy()).collect(engine=engine), want)


def test_streaming_metrics_are_kept_apart_from_the_others():
    assert not holds_rows(
        pm.evaluate(FRAME.lazy(), "flag", "prob", ["brier", "mae"], by="g", ci=0.9)
    )
    mixed = pm.evaluate(FRAME.lazy(), "flag", "prob", ["log_loss", "median_absolute_error"], by="g")
    assert holds_rows(mixed)
    aggregations = mixed.explain().split("AGGREGATE")[1:]
    assert sorted(("log" in a, "median" in a.split("FROM")[0]) for a in aggregations) == [
        (False, True),
        (True, False),
    ]


def test_scores_are_sorted_once():
    table = pm.evaluate(
        FRAME.lazy(), "flag", "prob", ["roc_auc", "average_precision", "ks"], by="g"
    )
    alone = pm.evaluate(FRAME.lazy(), "flag", "prob", ["average_precision"], by="g")
    assert table.explain().count("list.sort") == alone.explain().count("list.sort") > 0


def test_names_that_look_like_patterns_are_plain_names():
    frame = pl.DataFrame({"^k.*$": [1, 2], "*": [1.0, 2], "y": [2.0, 5], "key": 0})
    table = pm.evaluate(frame, "y", "*", {"^m$": "mae"}, by="^k.*$", total=True)
    assert table.rows()[1] == (2, "*", "^m$", 3.0, 1, 0, False, None)


def test_keys_and_models_as_expressions():
    models = {"zero": 0, "mean": pl.col("real").mean()}
    table = pm.evaluate(FRAME, "real", models, "r2", by=(pl.col("g") > 1).alias("late"))
    assert table.select("late", "model").rows()[:2] == [(False, "zero"), (False, "mean")]
    assert_same(table.filter(model="mean")["value"].to_list(), [0, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": ["log_los"]}, "Did you mean 'log_loss'"),
        ({"metrics": []}, "no metric"),
        ({"metrics": ["mae", pm.mae]}, "mapping"),
        ({"metrics": ["confusion_matrix"]}, "one number"),
        ({"metrics": ["ndcg"], "total": True}, "per="),
        ({"y_pred": cs.starts_with("nothing")}, "`y_pred` matches no column"),
        ({"y_pred": ["m_a", "m_a"]}, "twice"),
        ({"y_true": cs.starts_with("m_")}, "one column"),
        ({"by": cs.starts_with("nothing")}, "`by` matches no column"),
        ({"by": pl.col("g").alias("model")}, "name of an output column"),
        ({"ci": 95}, "`ci`"),
        ({"ci": 0.9, "weights": "w"}, "weight_kind"),
    ],
)
def test_bad_arguments_raise_at_the_call(arguments, message):
    given = {"y_true": "real", "y_pred": "m_a", "metrics": ["mae"], "by": "g", **arguments}
    with pytest.raises(ValueError, match=f"evaluate: .*{message}"):
        pm.evaluate(unread(FRAME), **given)
