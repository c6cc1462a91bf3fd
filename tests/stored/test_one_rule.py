"""Stored sums stand in for the rows: the same call gives the same table."""

import math
import tempfile
from functools import partial

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from calls import holds_rows
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal
from stored_calls import OF_SUMS, ONE_OF_EACH, OTHERS, arguments, make_rows

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("error::polars_metrics.MetricsWarning")

ROWS, DAY, KEYS = make_rows(), pl.col("day"), ["g", "day"]
WEIGHTS = [{}, *({"weights": "w", "weight_kind": kind} for kind in ("frequency", "sampling"))]
# A table, and whether it takes a baseline.
TABLES = {
    "values": (partial(pm.evaluate, by="g", total=True, details=True), False),
    "intervals": (partial(pm.evaluate, by=DAY % 2, total=True, ci=0.9, details=True), False),
    "clusters": (partial(pm.evaluate, by="g", total=True, ci=0.9, cluster=DAY // 2), False),
    "groups": (partial(pm.compare_groups, by="g", better="lower"), False),
    "monitor": (partial(pm.monitor, time="day", reference=8, better="lower"), False),
    "target": (partial(pm.gate, baseline=None, target=0.5, better="lower"), False),
    "compare": (partial(pm.compare, by="g", total=True, better="lower"), True),
    "best value": (partial(pm.compare, better=0.5), True),
    "gate": (partial(pm.gate, margin=0.1, order_by="day", better="lower"), True),
    "size": (partial(pm.sample_size, difference=0.05), True),
}
CHANGE = partial(pm.explain_change, by="g", reference=DAY < 5, total=True)
SPOILS = {
    "none": [],
    "null keys": [pl.when(pl.col("g") != 1).then("g")],
    "NaN": [
        pl.when(pl.col("time") == 7).then(math.nan).otherwise(pl.col("real", "prob")).name.keep()
    ],
}


def outcome(table, frame, **given):
    try:
        return table(frame.lazy(), **given).collect()
    except (ValueError, pl.exceptions.InvalidOperationError) as error:
        return str(error)


def check(table, rows, sums, **given):
    found = outcome(table, sums, **given)
    if isinstance(found, str) and "needs each row here" in found:
        assert holds_rows(table(rows.lazy(), **given))
    elif isinstance(found, str):
        assert found == outcome(table, rows, **given)
    else:
        assert_frame_equal(found, table(rows, **given), rel_tol=1e-6, abs_tol=1e-9)


def check_random_parts(call, weights, table, spoil, seed, merges):
    given, baseline = arguments(call)
    (table, is_paired), rows = TABLES[table], ROWS.with_columns(SPOILS[spoil])
    given |= weights if call.takes_weights else {}
    given |= {"baseline": baseline} if is_paired else {}
    # The last part is empty.
    places = pl.Series(np.random.default_rng(seed).integers(0, 2, len(rows)))
    with tempfile.TemporaryDirectory() as folder:
        for place in range(3):
            try:
                sums = pm.summarize(rows.filter(places == place).lazy(), **given, by=KEYS)
            except ValueError as error:
                assert "is not made of sums here" in str(error)
                assert holds_rows(table(rows.lazy(), **given))
                return
            sums.sink_parquet(f"{folder}/{place}.parquet")
        sums = pl.scan_parquet(folder)
        check(
            table, rows, pm.summarize(sums, **given, by=KEYS).collect() if merges else sums, **given
        )


def random_cases(count):
    choices = (st.sampled_from(list(x)) for x in (OF_SUMS, WEIGHTS, TABLES, SPOILS))
    cases = given(st.tuples(*choices, st.integers(0, 99), st.booleans()))
    return lambda test: settings(max_examples=count)(cases(test))


@random_cases(5)
def test_random_parts_give_the_table_of_the_rows(case):
    check_random_parts(*case)


@pytest.mark.slow
@random_cases(60)
def test_many_more_random_parts(case):
    check_random_parts(*case)


@pytest.mark.slow
@pytest.mark.parametrize(("place", "call"), list(enumerate(ONE_OF_EACH)), ids=str)
def test_each_metric_under_weights_and_clusters(place, call):
    given, baseline = arguments(call)
    given |= WEIGHTS[1 + place % 2] if call.takes_weights else {}
    sums = pm.summarize(ROWS, **given, baseline=baseline, by=KEYS)
    for name in ("intervals", "clusters", "gate")[place % 3 :][:2]:
        table, is_paired = TABLES[name]
        check(table, ROWS, sums, **given, **({"baseline": baseline} if is_paired else {}))


REAL = {"y_true": "real", "y_pred": ["real_hat", "other_hat"]}


@pytest.mark.slow
@pytest.mark.parametrize("weights", WEIGHTS)
def test_each_table_with_several_models_and_metrics(weights):
    given = {**REAL, "metrics": ["rmse", OTHERS["waste"]["metrics"]], **weights}
    # With no kind of weights, the sums serve both.
    stored = {**given, "weight_kind": None}
    sums = pm.summarize(ROWS, **stored, baseline="old_real_hat", by=KEYS)
    for table, is_paired in TABLES.values():
        pair = {"baseline": "old_real_hat"} if is_paired else {}
        assert_frame_equal(table(sums, **given, **pair), table(ROWS, **given, **pair), rel_tol=1e-7)


@pytest.mark.parametrize(
    ("truth", "model", "metric", "options"),
    [
        ("real", ["real_hat", "other_hat"], "rmse", {}),
        ("real", "real_hat", "r2", {**WEIGHTS[2], "order_by": "day"}),
        ("flag", "flag_hat", "f1", {**WEIGHTS[1], "cluster": DAY % 7}),
        ("flag", "flag_hat", "true_positives", WEIGHTS[2]),
    ],
)
def test_a_change_is_explained_alike(truth, model, metric, options):
    stored = {k: x for k, x in options.items() if k in WEIGHTS[1]}
    sums = pm.summarize(ROWS, truth, model, metric, by=KEYS, **stored)
    want = CHANGE(ROWS, truth, model, metric, **options)
    assert want["lower"].is_not_null().any()
    assert_frame_equal(CHANGE(sums, truth, model, metric, **options), want, rel_tol=1e-7)


def test_the_past_may_be_sums_and_the_present_rows():
    before, now = ROWS.filter(DAY < 5), ROWS.filter(DAY >= 5)
    table = partial(pm.explain_change, now, "real", "real_hat", "mae", by="g")
    sums = pm.summarize(before, "real", "real_hat", "mae", by=KEYS)
    assert_frame_equal(table(reference=sums), table(reference=before))


@pytest.mark.parametrize("weights", WEIGHTS[:2])
def test_counted_scores(weights):
    score = pl.col("prob") * 0.9 + pl.col("fraction") / 40
    rows = ROWS.with_columns(score=score, y=pl.col("flag").replace_strict({0: "ham", 1: "spam"}))
    rows = rows.with_columns(
        pl.when(pl.col("g") == 2).then(math.nan).otherwise("score").alias("score")
    )
    given = {"y_true": "y", "y_pred": "score", "metrics": ["roc_auc", "brier"], "pos_label": "spam"}
    given |= {"approximate": True, **weights}
    sums = pl.concat(pm.summarize(x, **given, by=KEYS) for x in (rows[:70], rows[70:]))
    table = partial(pm.evaluate, **given, by="g", total=True, ci=0.9, details=True)
    for frame in sums, pm.summarize(sums, **given, by="g"):
        assert_frame_equal(table(frame), table(rows))


def test_a_large_offset_costs_no_digits():
    rng = np.random.default_rng(0)
    y = rng.normal(size=400)
    rows = pl.DataFrame({"day": np.arange(400) % 9, "y": y, "p": y + rng.normal(size=400) / 2})
    far = rows.with_columns(pl.col("y", "p") + 1e9, w=rng.uniform(1, 2, 400))
    for weights in None, "w":
        given = {"y_true": "y", "y_pred": "p", "metrics": ["r2", "pearson"], "weights": weights}
        near = far.with_columns(pl.col("y", "p") - 1e9)
        sums = pm.summarize(far, **given, by="day")
        assert_frame_equal(pm.evaluate(sums, **given), pm.evaluate(near, **given), rel_tol=1e-6)


def test_dask_and_pandas_in_and_out():
    rows = ROWS.select("g", "day", "real", "real_hat", "flag", "prob")
    parts = dd.from_pandas(rows.to_pandas(use_pyarrow_extension_array=True), npartitions=3)
    for call in {"y_true": "real", "y_pred": "real_hat", "metrics": "r2"}, OTHERS["roc_auc"]:
        table = partial(pm.evaluate, **call, by="g", ci=0.9)
        sums, want = pm.summarize(parts, **call, by=KEYS), table(rows)
        assert_frame_equal(pl.from_pandas(table(sums).compute()), want)
        assert_frame_equal(table(sums.compute()), want)
        assert_frame_equal(table(pm.summarize(rows, **call, by=KEYS).to_pandas()), want)


def test_a_stored_key_may_name_the_models_of_long_rows():
    sums = pm.summarize(ROWS, "real", "real_hat", "mae", by=KEYS)
    table = partial(pm.evaluate, y_true="real", y_pred="real_hat", metrics="mae", model_column="g")
    assert_frame_equal(table(sums, by="day", total=True), table(ROWS, by="day", total=True))


def test_no_sums_are_no_rows():
    sums = pm.summarize(ROWS, "real", "real_hat", "mae", by=KEYS)
    for by in None, "g":
        table = partial(pm.evaluate, y_true="real", y_pred="real_hat", metrics="mae", by=by, ci=0.9)
        assert_frame_equal(table(sums.filter(DAY > 99)), table(ROWS.filter(DAY > 99)))


def test_the_rows_stream():
    rows = ROWS.lazy()
    assert not holds_rows(
        pm.summarize(rows, **REAL, metrics=["rmse", "r2"], baseline="low", by=KEYS)
    )
