"""`evaluate` on a real two-process cluster equals the local result."""

import math
from datetime import date
from functools import partial

import dask.dataframe as dd
import polars as pl
import polars.selectors as cs
import pytest
from calls import make_frame
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import polars_metrics as pm

LATE = pl.int_range(pl.len()) > 300
FRAME = (
    make_frame(2, n=400, groups=9, holes=0.05)
    .drop("samples", "probs", "enum_tree", "enum_tree_hat")
    .with_columns(
        # Nulls in one file alone, where pandas reads these integers as floats.
        g=pl.when(~LATE | (pl.col("g") != 3)).then("g"),
        day=pl.lit(date(2024, 1, 1)) + pl.duration(days="grade"),
        m_a="prob",
        m_b=1 - pl.col("prob"),
    )
)
METRICS = ["brier", "roc_auc", "average_precision", partial(pm.f1, threshold=0.5)]


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", processes=True, **options) as cluster, Client(cluster):
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    for i, part in enumerate([FRAME[:150], FRAME.clear(), FRAME[150:300], FRAME[300:]]):
        part.write_parquet(folder / f"{i}.parquet")
    return folder


def assert_equals_local(frame, local, *arguments, **options):
    result = pm.evaluate(frame, *arguments, **options)
    assert isinstance(result, dd.DataFrame)
    assert_frame_equal(pl.from_pandas(result.compute()), pm.evaluate(local, *arguments, **options))


@pytest.mark.parametrize("by", ["g", ["tree", "g"], (pl.col("grade") > 0).alias("high")], ids=str)
@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}], ids=str)
def test_equals_the_local_result(files, by, options):
    frame = dd.read_parquet(files, **options)
    assert_equals_local(frame, FRAME, "flag", cs.starts_with("m_"), METRICS, by=by, weights="w")


def test_intervals_dates_and_a_function_of_ones_own(files):
    def worst(y_true, y_pred, *, weights):
        return pm.max_error(y_true, y_pred)

    frame, metrics = dd.read_parquet(files, dtype_backend="pyarrow"), [*METRICS, worst]
    options = {"by": ["day", "train"], "ci": 0.9, "n_resamples": 10}
    assert_equals_local(frame, FRAME, "bool_flag", "prob", metrics, **options)


def test_categories_nan_and_more_partitions_than_segments():
    local = pl.DataFrame(
        {"k": ["b", "a", None, "b"] * 5, "y": [1.0, math.inf, 2, 3] * 5, "p": math.inf}
    )
    frame = dd.from_pandas(local.to_pandas(), npartitions=7).astype({"k": "category"})
    assert_equals_local(frame, local, "y", "p", ["mae"], by="k")


def test_reads_only_the_columns_it_needs(files):
    result = pm.evaluate(dd.read_parquet(files), "flag", "prob", ["roc_auc"], by="g")
    steps = result.simplify().expr.walk()
    [read] = [step for step in steps if type(step).__name__.startswith("ReadParquet")]
    assert sorted(read.columns) == ["flag", "g", "prob"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`by` is needed"),
        ({"by": "g", "total": True}, "`total` is not possible"),
        ({"by": pl.col("prob").rank()}, "its own row alone"),
    ],
)
def test_what_cannot_be_split_is_refused(files, options, message):
    with pytest.raises(ValueError, match=message):
        pm.evaluate(dd.read_parquet(files), "flag", "prob", ["brier"], **options)


def test_python_objects_are_refused(files):
    frame = dd.read_parquet(files).astype({"g": object})
    with pytest.raises(TypeError, match="'g' holds Python objects"):
        pm.evaluate(frame, "flag", "prob", ["brier"], by="g")
    with pytest.raises(TypeError, match="compare: `frame` must be a Polars"):
        pm.compare(frame, "flag", "m_a", "m_b", ["brier"], by="g")
