"""`evaluate` on a real two-process cluster equals the local result."""

import math
import os
from datetime import date
from functools import partial

import dask.dataframe as dd
import pandas as pd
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
    .drop("samples", "probs", "marks", "enum_tree", "enum_tree_hat")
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


@pytest.mark.slow
@pytest.mark.parametrize("by", ["g", ["tree", "g"], (pl.col("grade") > 0).alias("high")], ids=str)
@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}], ids=str)
def test_equals_the_local_result(files, by, options):
    frame = dd.read_parquet(files, **options)
    assert_equals_local(frame, FRAME, "flag", cs.starts_with("m_"), METRICS, by=by, weights="w")


@pytest.mark.slow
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


def test_drift(files):
    given = FRAME[:200], ["prob", "w"], ["psi", "wasserstein"]
    result = pm.drift(dd.read_parquet(files), *given, by="g").compute()
    assert_frame_equal(pl.from_pandas(result), pm.drift(FRAME, *given, by="g"))


def test_reads_only_the_columns_it_needs(files):
    result = pm.evaluate(dd.read_parquet(files), "flag", "prob", ["roc_auc"], by="g")
    steps = result.simplify().expr.walk()
    [read] = [step for step in steps if type(step).__name__.startswith("ReadParquet")]
    assert sorted(read.columns) == ["flag", "g", "prob"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`by` is needed.*`roc_auc`.*approximate=True"),
        ({"cluster": "w", "ci": 0.9}, "`roc_auc` is not made of sums"),
        ({"by": "g", "total": True}, "`total` is not possible"),
        ({"by": pl.col("prob").rank()}, "its own row alone"),
        ({"by": pl.col("prob") > pl.col("prob").median()}, "its own row alone"),
    ],
)
def test_keys_and_totals_that_need_the_whole_frame_raise(files, options, message):
    with pytest.raises(ValueError, match=message):
        pm.evaluate(dd.read_parquet(files), "flag", "prob", ["brier", "roc_auc"], **options)


def test_python_objects_are_refused(files):
    frame = dd.read_parquet(files).astype({"g": object})
    with pytest.raises(TypeError, match="'g' holds Python objects"):
        pm.evaluate(frame, "flag", "prob", ["brier"], by="g")
    with pytest.raises(TypeError, match="compare: column 'g' holds Python objects"):
        pm.compare(frame, "flag", "m_a", "m_b", ["brier"], by="g")


def on_dask(frame):
    return dd.from_pandas(frame.to_pandas(), npartitions=3)


@pytest.mark.parametrize("known", [False, True])
def test_categoricals_keep_their_values(known):
    local = pl.DataFrame({"k": [2, 10] * 3, "y": [0, 1, 1, 0, 1, 1], "p": [False, True, True] * 2})
    frame = on_dask(local).astype("category")
    assert_equals_local(frame.categorize() if known else frame, local, "y", "p", "mcc", by="k")


@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}], ids=str)
def test_an_enum_keeps_its_order(tmp_path, options):
    local = make_frame(3, n=200, holes=0.05).select("enum_tree", "enum_tree_hat", "train")
    local = local.with_columns(key=pl.col("enum_tree").shuffle(1))
    for i, part in enumerate([local.clear(), local[:90], local[90:]]):
        part.write_parquet(tmp_path / f"{i}.parquet")
    score = partial(
        pm.evaluate, y_true="enum_tree", y_pred="enum_tree_hat", metrics="qwk", by="key"
    )
    got = pl.from_pandas(score(dd.read_parquet(tmp_path, **options)).compute())
    assert_frame_equal(got, score(local).cast({"key": pl.String}))


def test_a_column_that_is_not_read_cannot_break_the_call():
    local = FRAME.select("g", "real", "real_hat").drop_nulls("g")
    table = local.to_pandas().assign(z=1j, sparse=pd.arrays.SparseArray([0.0] * len(local)))
    table[7], table["bins"] = 0, pd.cut(table["real"], 3)
    frame = dd.from_pandas(table, npartitions=3)
    assert_equals_local(frame, local, "real", "real_hat", "mae", by="g")
    with pytest.raises(TypeError, match=r"'z' holds .* cannot read"):
        pm.evaluate(frame, "real", "z", "mae", by="g")


def test_inputs_that_do_not_depend_on_the_shuffle_are_scored():
    local, y = make_frame(4).select("g", "time", "real"), pl.col("real")
    models = {"mean": y.mean(), "lag": y.shift().over("g", order_by="time")}
    mase = partial(pm.mase, scale=pm.naive_mae("real", order_by="time"))
    assert_equals_local(on_dask(local), local, "real", models, ["mae", mase], by="g")


@pytest.mark.parametrize(
    "prediction",
    [
        pl.col("real").shift(),
        pl.col("real").first(),
        pl.col("real").diff().abs().mean(),
        pl.col("real").shift().over("g"),
        pl.col("real").mean().over("flag"),
    ],
    ids=str,
)
def test_inputs_that_would_depend_on_the_shuffle_are_refused(files, prediction):
    with pytest.raises(ValueError, match=r"^evaluate: .*`y_pred`.* a column first"):
        pm.evaluate(dd.read_parquet(files), "real", prediction, "mae", by="g")


def test_units_and_long_rows():
    local = make_frame(4, n=300).select("g", "w", "tree", "real", "real_hat")
    options = {"by": "g", "per": "w", "model_column": "tree", "ci": 0.9}
    assert_equals_local(on_dask(local), local, "real", "real_hat", ["rmse", "r2"], **options)
    with pytest.raises(ValueError, match="takes no `judgments`"):
        pm.evaluate(
            on_dask(local), "y", "real", "ndcg", by="g", per="w", item="tree", judgments=local
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"details": True},
        {"per": "grade", "per_weights": pl.col("grade") + 1},
        {"cluster": ["w", "tree"]},
        {"order_by": "time"},
        {"weights": "fraction", "weight_kind": "sampling", "threshold": 0.3},
    ],
    ids=lambda options: next(iter(options)),
)
def test_compare_and_evaluate_equal_the_local_tables_under_each_option(files, options):
    frame, metrics = dd.read_parquet(files, dtype_backend="pyarrow"), ["brier", "roc_auc"]
    metrics += ["f1"] * ("threshold" in options)
    arguments = "flag", (pl.col("m_a") + pl.col("flag")) / 2, pm.Model("m_b"), metrics
    got, want = (pm.compare(x, *arguments, by="g", **options) for x in (frame, FRAME))
    assert isinstance(got, dd.DataFrame) and (want["p_adjusted"] > want["p_value"]).any()
    assert_frame_equal(pl.from_pandas(got.compute()), want)
    assert_equals_local(frame, FRAME, "flag", "m_a", metrics, by="g", ci=0.9, **options)


def test_compare_of_long_rows_where_a_segment_lacks_the_baseline():
    local = FRAME.unpivot(["m_a", "m_b"], index=["g", "grade", "flag"])
    local = local.remove(pl.col("g") > 1, variable="m_b")
    frame = dd.from_pandas(local.to_pandas(use_pyarrow_extension_array=True), npartitions=8)
    test = partial(pm.compare, y_true="flag", y_pred="value", metrics="brier", by="g", per="grade")
    got, want = (test(x, baseline="m_b", model_column="variable") for x in (frame, local))
    assert_frame_equal(pl.from_pandas(got.compute()), want)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="names the `baseline`, 'm_c'"):
        test(frame, baseline="m_c", model_column="variable").compute()


def test_what_dask_cannot_take_is_refused_by_name(files):
    frame = dd.read_parquet(files)
    with pytest.raises(ValueError, match=r"^compare: .*`total` is not possible"):
        pm.compare(frame, "flag", "m_a", "m_b", "roc_auc", by="g", total=True)
    with pytest.raises(ValueError, match=r"^compare: .*takes no `judgments`"):
        pm.compare(
            frame, "flag", "m_a", "m_b", "ndcg", by="g", per="w", judgments=FRAME, item="time"
        )
    with pytest.raises(TypeError, match=r"^leaderboard: `frame` cannot be a Dask DataFrame"):
        pm.leaderboard(frame, "flag", ["m_a", "m_b"], "brier", by="g")


@pytest.mark.costly
@pytest.mark.parametrize(
    "table",
    [
        partial(pm.evaluate, metrics=["brier", "r2"], ci=0.9),
        partial(pm.evaluate, metrics=["roc_auc", "brier"], by="g", total=True, approximate=True),
        partial(pm.compare, baseline="m_b", metrics=["brier", "rmse"], by="g", total=True),
        partial(pm.compare, baseline="m_b", metrics="brier", per="grade", by="g"),
        partial(pm.compare_groups, metrics=["brier", "roc_auc"], by="g"),
        partial(pm.compare_groups, metrics="brier", by="g", reference=pl.col("g") < 2),
        partial(pm.gate, baseline="m_b", metrics="brier", margin=0.1, by="g", total=True),
        partial(pm.sample_size, baseline="m_b", metrics="brier", difference=0.1),
        partial(pm.monitor, metrics=["brier", "roc_auc"], time="g", reference=5, approximate=True),
    ],
)
def test_every_table_equals_the_local_one(files, table):
    got = table(dd.read_parquet(files), "flag", "m_a").compute()
    assert_frame_equal(pl.from_pandas(got), table(FRAME.lazy(), "flag", "m_a").collect())


def test_lists_are_shuffled():
    local = pl.DataFrame({"k": [0, 1] * 4, "a": [["x"], ["y", "x"]] * 4, "b": [["x"]] * 8})
    frame = dd.from_pandas(local.to_pandas(use_pyarrow_extension_array=True), npartitions=2)
    assert_equals_local(frame, local, "a", "b", partial(pm.f1, average="macro"), by="k")


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["brier", "roc_auc"])
def test_a_worker_dies_in_the_middle_of_a_run(files, tmp_path, metric):
    mark = tmp_path / "died"

    def dies_once(part, partition_info=None):
        if partition_info["number"] == 3 and not mark.exists():
            mark.touch()
            os._exit(1)
        return part

    frame = dd.read_parquet(files, dtype_backend="pyarrow")
    frame = frame.map_partitions(dies_once, meta=frame._meta)
    assert_equals_local(frame, FRAME, "flag", "prob", metric, by="g", ci=0.9)
    assert mark.exists()


def test_bins_are_never_cut_in_each_partition():
    frame, x = dd.from_pandas(pd.DataFrame({"x": range(8)}), npartitions=2), pl.col("x")
    for cut in (x.bin_ranks, x.bin_quantiles, x.bin_intervals):
        with pytest.raises(ValueError, match="its own row alone"):
            pm.evaluate(frame, "x", 0, "mae", by=cut(2, labels=False))
    table = pm.evaluate(frame, "x", 0, "mae", by=x.bin_intervals([2], labels=False))
    assert table.compute()["value"].tolist() == [0.5, 4.5]


def test_a_table_does_not_claim_the_index_of_its_rows():
    rows = pd.DataFrame({"k": list("abab"), "y": 1.0}, index=range(100, 104))
    for count in (1, 2):
        table = pm.evaluate(dd.from_pandas(rows, npartitions=count), "y", 0, "mae", by="k")
        assert len(table.repartition(npartitions=2).compute()) == len(table) == 2
        assert table.loc[1:1].compute()["k"].tolist() == ["b"]


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["z", "x"])])
def test_a_cluster_of_several_keys_spans_the_partitions(kind):
    rows = pl.DataFrame({"u": [1, 2, 3, None] * 6, "k": [*"xxz"] * 8, "y": range(24)})
    options = {"cluster": ["u", pl.col("k").cast(kind)], "ci": 0.9}
    frame = dd.from_pandas(rows.to_pandas(), npartitions=3)
    assert_equals_local(frame, rows, "y", 0, "mae", **options)


def test_partitions_that_lack_a_grade_keep_the_order_of_all():
    def part(grades):
        return pd.DataFrame({"g": pd.Categorical(grades, grades, ordered=True), "y": 1.0})

    frame = dd.from_map(part, [["lo", "hi"], ["lo", "mid", "hi"]])
    frame = frame.assign(g=frame["g"].cat.as_unknown())
    table = pm.evaluate(frame, "y", 0, "mae", by="g")
    assert table.compute()["g"].tolist() == ["lo", "mid", "hi"]


def test_a_fixed_offset_keeps_its_clock_in_every_partition():
    times = pd.to_datetime([f"2021-{month}-01T23:50+03:30" for month in ("01", "07")])
    frame = dd.from_pandas(pd.DataFrame({"t": times, "y": 1.0}), npartitions=2)
    table = pm.evaluate(frame, "y", 0, "mae", by=pl.col("t").dt.strftime("%d %R"))
    assert table.compute()["t"].tolist() == ["01 23:50"]


@pytest.mark.slow
def test_a_second_spelling_in_one_partition_is_quoted():
    rows = pd.DataFrame({"y": ["yes", "no"] * 4, "p": ["yes", "no"] * 3 + ["Yes", "no"]})
    clean = pm.evaluate(dd.from_pandas(rows[:6], npartitions=3), "y", "p", "accuracy")
    assert clean.compute()["value"].tolist() == [1]
    with pytest.raises(pl.exceptions.InvalidOperationError, match="'yes' and 'Yes'"):
        pm.evaluate(dd.from_pandas(rows, npartitions=3), "y", "p", "accuracy").compute()
