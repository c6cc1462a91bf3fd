"""A large scan of very many groups is summed in batches, and gives the table of its rows."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_metrics as pm
from polars_metrics._engine import batches

SIZE = 600


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    y, w = 10 + rng.normal(size=SIZE), rng.random(SIZE)
    frame = pl.DataFrame({"y": y, "p": y + rng.normal(size=SIZE), "q": y + w, "w": w})
    frame = frame.with_columns(g=rng.integers(0, 12, SIZE), c=rng.integers(0, 30, SIZE))
    return frame.with_columns(pl.when(pl.int_range(SIZE) % 41 > 0).then(pl.col("g", "c", "y")))


@pytest.fixture
def scan(rows, tmp_path):
    rows.write_parquet(tmp_path / "rows.parquet")
    return pl.scan_parquet(tmp_path / "rows.parquet")


@pytest.fixture(autouse=True)
def summed(monkeypatch):
    """Small limits, and the count of rows of each frame that went in batches."""
    limits = {"LARGE_SCAN": SIZE - 1, "FEW_GROUPS": 10, "BATCH": 70, "_SHARES": 2}
    for name, limit in (limits | {"_ROWS_FOR_A_MERGE": 8}).items():
        monkeypatch.setattr(batches, name, limit)
    seen, real = [], batches.summed

    def spy(frame, *rest):
        seen.append(len(frame.collect()))
        return real(frame, *rest)

    monkeypatch.setattr(batches, "summed", spy)
    return seen


def test_the_values_are_those_of_numpy(rows, scan, summed):
    rows, scan = (x.with_columns(pl.col("y", "p") + 1e6) for x in (rows, scan))
    table = pm.evaluate(scan, "y", "p", ["mape", "r2"], by="g").collect()
    assert summed == [SIZE] and len(table) == 2 * 13
    for g, metric, value, n in table.select("g", "metric", "value", "n").rows():
        y, p = rows.filter(pl.col("g").eq_missing(g)).select("y", "p").drop_nulls().to_numpy().T
        assert n == len(y)
        if n:
            mape, r2 = np.abs(1 - p / y).mean(), 1 - np.mean((y - p) ** 2) / y.var()
            assert value == pytest.approx(mape if metric == "mape" else r2, rel=1e-7)


@pytest.mark.parametrize(
    "table",
    [
        partial(pm.evaluate, by="g", ci=0.9, weights="w", weight_kind="sampling", total=True),
        partial(pm.evaluate, ci=0.9, cluster="c"),
        partial(pm.evaluate, ci=0.9, per="g"),
        partial(pm.compare, by=pl.col("w") > 0.5, baseline="q", cluster=pl.col("g").cast(str)),
    ],
)
def test_a_table_equals_that_of_the_rows_in_memory(rows, scan, summed, table):
    given = {"y_true": "y", "y_pred": "p", "metrics": ["mae", "r2"]}
    assert_frame_equal(table(scan, **given).collect(), table(rows, **given), rel_tol=1e-9)
    assert summed == [SIZE]


def test_stored_sums_give_the_same_table(rows, scan, summed):
    sums = pm.summarize(scan, "y", "p", "r2", by="g").collect()
    score = partial(pm.evaluate, y_true="y", y_pred="p", metrics="r2", ci=0.9)
    assert_frame_equal(score(sums), score(rows), rel_tol=1e-9)
    assert summed == [SIZE]


def test_a_later_filter_holds_and_one_on_a_key_spares_rows(rows, scan, summed):
    score = partial(pm.evaluate, y_true="y", y_pred="p", metrics="mae", by="c")
    for kept in pl.col("c") > 5, pl.col("n") > 20:
        assert_frame_equal(
            score(scan).filter(kept).head(7).collect(), score(rows).filter(kept).head(7)
        )
    assert summed == [len(rows.filter(pl.col("c") > 5)), SIZE]


def test_bad_data_is_refused_as_ever(scan, summed):
    table = pm.evaluate(scan, "y", "p", "mae", by="g", weights=pl.col("w") - 0.01)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="`weights` holds a negative"):
        table.collect()
    assert summed == [SIZE]


def test_few_groups_adjacent_ones_and_sorted_rows_go_at_once(rows, scan, summed):
    score = partial(pm.evaluate, y_true="y", y_pred="p", metrics="mae")
    adjacent = scan.with_row_index("place"), rows.with_row_index("place"), pl.col("place") // 2
    for lazy, eager, by in (scan, rows, pl.col("g") % 3), adjacent, (scan.sort("w"), rows, "g"):
        assert_frame_equal(score(lazy, by=by).collect(), score(eager, by=by))
    assert summed == []
