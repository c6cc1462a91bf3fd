"""The rules of docs/rules.md, on every metric in the registry."""

import math
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import polars as pl
import polars.selectors as cs
import pytest
from calls import (
    CALLS,
    CLASSES,
    FIRST,
    HELD_WHEN_BARE,
    UNWEIGHTED,
    Call,
    assert_same,
    by_group,
    falls_back,
    grid,
    make_frame,
    value,
)

FRAME = make_frame(7, holes=0.08)
WHOLE = make_frame(8)
WEIGHTABLE = [call for call in UNWEIGHTED if call.takes_weights]
PREDICTING = [call for call in FIRST if len(call.inputs) > 1 and not call.may_be_missing]


def _needed(call):
    return next(name for name in call.inputs if name != call.may_be_null)


@pytest.mark.parametrize("call", grid(CALLS), ids=str)
@pytest.mark.costly
def test_contexts_and_engines_agree(call):
    expr = call.expr()
    want = by_group(FRAME, expr)
    in_order = FRAME.sort("g").lazy()
    in_list = call.expr(pl.element().struct.field)
    queries = [
        in_order.select("g", expr.over("g")),
        in_order.group_by_dynamic("g", every="1i").agg(expr),
        in_order.rolling("g", period="1i").agg(expr),
        in_order.group_by("g")
        .agg(rows=pl.struct(call.columns))
        .with_columns(pl.col("rows").list.agg(in_list)),
    ]
    assert_same(by_group(FRAME, expr, "in-memory"), want)
    for engine in ("streaming", "in-memory"):
        assert_same(value(FRAME.filter(g=1), expr, engine), want[1])
    for query in queries:
        query.collect_schema()  # Resolves the plan once for both engines.
        for engine in ("streaming", "in-memory"):
            assert_same(dict(query.collect(engine=engine).iter_rows()), want)


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(CALLS), ids=str)
def test_row_order_does_not_matter(call):
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=1)
    assert_same(by_group(shuffled, call.expr()), by_group(FRAME, call.expr()))


@pytest.mark.parametrize("call", grid([c for c in WEIGHTABLE if c.name != "adjusted_r2"]), ids=str)
def test_weights_equal_repeats(call):
    frame = FRAME.filter(pl.col("w").sum().over("g") > 0)
    repeated = frame.with_columns(copy=pl.int_ranges("w")).explode("copy").drop_nulls("copy")
    assert_same(by_group(frame, call.weighted().expr()), by_group(repeated, call.expr()))


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(CALLS), ids=str)
def test_no_counted_rows(call):
    want = 0 if call.metric.shape == "count" else None
    missing = WHOLE.with_columns(pl.when(False).then(_needed(call)).name.keep())
    for engine in ("streaming", "in-memory"):
        assert value(WHOLE.clear(), call.expr(), engine) == want
        assert by_group(WHOLE.clear(), call.expr(), engine) == {}
        assert set(by_group(missing, call.expr(), engine).values()) == {want}


@pytest.mark.parametrize("call", FIRST, ids=str)
def test_a_column_of_dtype_null_is_missing(call):
    frame = WHOLE.with_columns(pl.lit(None).alias(_needed(call)))
    assert value(frame, call.expr()) == (0 if call.metric.shape == "count" else None)


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(CALLS), ids=str)
def test_nan_is_contagious_unless_its_row_is_not_counted(call):
    shape = call.metric.shape
    if_nan = {"number": math.nan, "record": {"threshold": math.nan, "value": math.nan}}.get(shape)
    if call.name == "best_cut_points":
        if_nan = {"cut_points": None, "value": math.nan}
    frame = WHOLE.with_columns(pl.col("w").clip(1), train=True)
    frame = frame.with_columns(pl.col("real").replace(0, 1))
    clean = by_group(frame, call.expr())
    spot = (pl.col("g") == 1).cum_sum() * (pl.col("g") == 1) == 1
    if call.name == "operating_point":
        if_nan = dict.fromkeys(["threshold", "precision", "recall", "fpr"], math.nan)
    for name in set(call.columns) - {"w", "train", call.may_be_missing}:
        dtype = frame.schema[name]
        if dtype in (pl.String, pl.Enum, pl.List(pl.String)):
            continue
        floats = pl.col(name) if dtype.is_nested() else pl.col(name).cast(pl.Float64)
        nan = floats.list.slice(1).list.concat(math.nan) if dtype == pl.List else math.nan
        if dtype == pl.Array:
            floats = floats.cast(pl.Array(pl.Float64, dtype.size))
            nan = floats * math.nan
        spoiled = frame.with_columns(pl.when(spot).then(nan).otherwise(floats).alias(name))
        assert_same(by_group(spoiled, call.expr()), {**clean, 1: if_nan})
        if "weights" in call.options:
            dropped = spoiled.with_columns(w=pl.when(spot).then(0).otherwise("w"))
            assert_same(by_group(dropped, call.expr()), by_group(frame.remove(spot), call.expr()))


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(CALLS), ids=str)
def test_result_dtype(call):
    query = FRAME.lazy().group_by("g").agg(call.expr())
    schema = query.collect_schema()
    count = pl.Float64 if "weights" in call.options else pl.Int64
    want = {"number": pl.Float64, "count": count, "table": pl.List, "record": pl.Struct}
    assert schema == query.collect().schema
    assert schema[call.name] == want[call.metric.shape]


@pytest.mark.parametrize("call", PREDICTING, ids=str)
@pytest.mark.costly
def test_selector_equals_single_calls(call):
    truth, prediction, *rest = call.inputs
    frame = WHOLE.with_columns(
        m_a=prediction, m_b=pl.when(pl.col("w") > 0).then(prediction).alias("m_b")
    )
    singles = [
        call.function(truth, name, *rest, **call.options).alias(f"{name}_{call.name}")
        for name in ("m_a", "m_b")
    ]
    want = frame.group_by("g").agg(singles).sort("g").to_dicts()
    for selector in (
        cs.starts_with("m_"),
        pl.col("m_a", "m_b"),
        pl.col("^m_.*$").reverse().reverse(),
    ):
        expr = call.function(truth, selector, *rest, **call.options)
        assert_same(frame.lazy().group_by("g").agg(expr).sort("g").collect().to_dicts(), want)


@pytest.mark.costly
@pytest.mark.parametrize("call", FIRST, ids=str)
def test_namespace_is_the_function(call):
    method = getattr(pl.col(call.inputs[0]).metrics, call.name)
    got = FRAME.select(method(*call.inputs[1:], **call.options))
    assert got.equals(FRAME.select(call.expr()))


@pytest.mark.parametrize(
    "call", [c for c in PREDICTING if WHOLE.schema[c.inputs[1]] != pl.List], ids=str
)
@pytest.mark.costly
def test_a_number_or_an_aggregate_is_a_constant(call):
    truth, prediction, *rest = call.inputs
    frame = WHOLE.with_columns(high=pl.col("high").clip(1))
    for weights in [{}, {"weights": 2}][: 1 + call.takes_weights]:
        for constant in (
            pl.lit("the owl" if call.metric.family == "text" else 1),
            pl.col(prediction).min(),
        ):
            filled = frame.with_columns(constant.over("g").alias(prediction), two=2)
            as_column = call.weighted("two") if weights else call
            expr = call.function(truth, constant, *rest, **call.options, **weights)
            want = by_group(filled, as_column.expr())
            for engine in ("streaming", "in-memory"):
                assert_same(by_group(frame, expr, engine), want)


@pytest.mark.costly
@pytest.mark.parametrize("call", [c for c in FIRST if c.takes_weights], ids=str)
@pytest.mark.parametrize("weight", [-1.0, math.inf, math.nan])
def test_a_bad_weight_raises(call, weight):
    frame = WHOLE.with_columns(w=pl.when(pl.col("time") == 5).then(weight).otherwise(1.0))
    with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
        by_group(frame, call.weighted().expr())
    assert f"{call.name}: `weights` holds a negative" in str(caught.value).splitlines()[0]


@pytest.mark.parametrize("call", FIRST, ids=str)
def test_a_bad_dtype_raises_when_the_plan_resolves(call):
    for name in call.inputs:
        frame = WHOLE.lazy().with_columns(pl.lit(date(2020, 1, 1)).alias(name))
        with pytest.raises(TypeError, match=f"{call.name}: `\\w+` is Date"):
            frame.select(call.expr()).collect_schema()


@pytest.mark.parametrize("call", PREDICTING, ids=str)
def test_a_python_list_raises(call):
    with pytest.raises(TypeError, match=r"pl\.col\('a', 'b'\).*pl\.struct\('a', 'b'\)"):
        call.function(call.inputs[0], ["a", "b"], *call.inputs[2:], **call.options)


def _should_stream(call):
    undeclared = call.inputs[0] == "grade" and call.name not in ("accuracy", "qwk")
    undeclared &= call.options.get("weighting") != "quadratic"
    binned = call.options.get("strategy") == "quantile" or call.options.get("n_bins", 0) > 100
    return call.metric.streams and not undeclared and not binned and call.name not in HELD_WHEN_BARE


@pytest.mark.parametrize("call", grid(list(filter(_should_stream, CALLS))), ids=str)
def test_streams_where_the_catalogue_says_so(call):
    query = FRAME.lazy().group_by("g").agg(call.expr())
    assert not falls_back(query)
    assert "implode" not in query.explain()


def test_falls_back_detects_a_query_that_does_not_stream():
    median = Call("median_absolute_error", ("real", "real_hat"))
    assert falls_back(FRAME.lazy().group_by("g").agg(median.expr()))


TINY_BATCHES = """
from calls import *
frame = make_frame(3, holes=0.1)
for call in {calls}:
    expr = call.expr()
    assert same(by_group(frame, expr), by_group(frame, expr, "in-memory")), call
    assert same(value(frame, expr), value(frame, expr, "in-memory")), call
"""


@pytest.mark.slow
@pytest.mark.parametrize("calls", ["FIRST", "CALLS"])
def test_tiny_batches(calls):
    environment = {**os.environ, "POLARS_IDEAL_MORSEL_SIZE": "3"}
    command = [sys.executable, "-c", TINY_BATCHES.format(calls=calls)]
    run = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()


@pytest.mark.parametrize(
    "call", grid([c for c in UNWEIGHTED if any(x is not None for x in c.metric.bounds)]), ids=str
)
def test_values_lie_in_the_declared_range(call):
    low, high = call.metric.bounds
    values = pl.Series(list(by_group(make_frame(9, 200, 50), call.expr()).values()), dtype=float)
    assert low is None or values.min() >= low - 1e-12
    assert high is None or values.max() <= high + 1e-12


@pytest.mark.costly
@pytest.mark.parametrize(
    "call", grid([c for c in CALLS if {"probs", "samples"} & set(c.inputs)]), ids=str
)
def test_a_struct_and_an_array_equal_a_list_in_every_context(call):
    name = call.inputs[-1]
    fields = CLASSES if name == "probs" else ["a", "b", "c"]
    want = by_group(FRAME, call.expr())
    for packed in (
        pl.col(name).list.to_struct(fields=fields),
        pl.col(name).list.to_array(len(fields)),
    ):
        frame = FRAME.with_columns(packed)
        for engine in ("streaming", "in-memory"):
            assert_same(by_group(frame, call.expr(), engine), want)
        assert_same(dict(frame.select("g", call.expr().over("g")).iter_rows()), want)
