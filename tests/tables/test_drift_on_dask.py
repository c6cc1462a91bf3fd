"""`pm.drift` of a Dask DataFrame, on threads, equals the local result."""

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_metrics as pm

BINNED = ["psi", "jensen_shannon"]


def draw(seed, n):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "real": rng.normal(seed / 2, 1, n),
            "whole": rng.poisson(2, n),
            "text": (rng.zipf(1.5, n) % 30).astype(str),
            "flag": rng.random(n) < 0.3,
            "month": rng.integers(0, 3, n),
        }
    )
    # In the last file alone, where pandas reads integers as floats.
    is_kept = pl.Series((rng.random(n) > 0.2) | (np.arange(n) < 400))
    return frame.select(pl.when(is_kept).then(pl.all()))


OLD, NEW = draw(0, 500), draw(1, 900)


@pytest.fixture(autouse=True)
def on_threads():
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    for i, part in enumerate([NEW.clear(), NEW[:150], NEW.clear(), NEW[150:400], NEW[400:]]):
        part.write_parquet(folder / f"{i}.parquet")
    return dd.read_parquet(folder)


def assert_equals_local(frame, local, *arguments, **options):
    result = pm.drift(frame, *arguments, **options)
    assert isinstance(result, dd.DataFrame)
    assert_frame_equal(pl.from_pandas(result.compute()), pm.drift(local, *arguments, **options))
    return [type(step).__name__ for step in result.optimize(fuse=False).expr.walk()]


@pytest.mark.parametrize("by", [None, "month", ["month", (pl.col("whole") % 2).alias("odd")]])
def test_counts_are_merged_without_a_shuffle(frame, by):
    assert NEW["month"].has_nulls()
    steps = assert_equals_local(frame, NEW, OLD, cs.exclude("month"), BINNED, by=by)
    assert not any("Shuffle" in step for step in steps)


def test_other_metrics_shuffle_by_the_keys(frame):
    metrics = ["wasserstein", "psi", "ks_distance"]
    steps = assert_equals_local(frame, NEW, OLD, ["real", "whole"], metrics, by="month")
    assert any("Shuffle" in step for step in steps)


@pytest.mark.parametrize("by", [None, "month"])
def test_no_rows(frame, by):
    assert_equals_local(frame[frame["real"] > 99], NEW.clear(), OLD, "text", by=by)


def test_a_column_with_no_values_is_all_missing(frame):
    local = NEW.with_columns(text=pl.lit(None, pl.Float64))
    assert_equals_local(frame.assign(text=np.nan), local, OLD, "text")
    with pytest.raises(TypeError, match="Float64 in the frame and String"):
        pm.drift(frame.assign(text=1.5), OLD, "text")


def test_nothing_is_computed_at_the_call_and_only_some_columns_are_read(frame):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        result = pm.drift(frame, OLD, "real", by="month")
    [read] = [x for x in result.simplify().expr.walk() if "ReadParquet" in type(x).__name__]
    assert sorted(read.columns) == ["month", "real"]


def test_what_dask_cannot_do_is_refused_at_the_call(frame):
    with pytest.raises(ValueError, match=r"`ks_distance` needs `by`.*use 'psi'"):
        pm.drift(frame, OLD, "real", ["psi", "ks_distance"])
    with pytest.raises(TypeError, match=r"`reference` cannot be a Dask.*pl\.scan_parquet"):
        pm.drift(NEW, frame, "real")
    for other_rows in (pl.col("real") - pl.col("real").mean(), pl.col("real").diff()):
        with pytest.raises(ValueError, match=r"'real' in `columns`.*Make it a column first"):
            pm.drift(frame, OLD, other_rows)
        with pytest.raises(ValueError, match=r"`by` key 'real'.*Make it a column first"):
            pm.drift(frame, OLD, "whole", by=other_rows > 0)


def test_the_reference_may_be_a_condition(frame):
    assert_equals_local(frame, NEW, pl.col("flag"), "real", ["psi", "wasserstein"], by="month")
    with pytest.raises(ValueError, match=r"`reference` must depend on its own row"):
        pm.drift(frame, pl.col("real") > pl.col("real").mean(), "whole")
