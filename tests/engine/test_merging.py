"""Sums that are merged across Dask's partitions, on threads, equal those of all the rows."""

from fractions import Fraction
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from calls import FIRST, SCORED, as_metric, assert_same, grid, make_frame
from polars.testing import assert_frame_equal

import polars_metrics as pm

ROWS = make_frame(6, n=300, holes=0.05).with_columns(
    pl.col("real").replace(0, 1), g=pl.col("g").replace(2, None), unit=pl.int_range(300) % 7
)
STREAMING = [c for c in FIRST if c in SCORED and c.metric.streams]


def on_dask(frame, partitions=5):
    """Its first partition is empty."""
    table = frame.to_pandas(use_pyarrow_extension_array=True)
    return dd.concat([dd.from_pandas(table[:0], 1), dd.from_pandas(table, partitions)])


def computed(table):
    return pl.from_pandas(table.compute(scheduler="threads"))


def shuffles(table):
    return any("Shuffle" in type(step).__name__ for step in table.optimize(fuse=False).expr.walk())


@pytest.mark.costly
@pytest.mark.parametrize("call", grid(STREAMING, one_for=lambda c: c.metric.family), ids=str)
def test_every_streaming_metric_and_its_interval(call):
    inputs = call.inputs[:2] if call.metric.truth else (None, call.inputs[0])
    score = partial(pm.evaluate, y_true=inputs[0], y_pred=inputs[1], metrics=as_metric(call))
    frame = ROWS.select("g", *{*call.columns, "w"})
    frame = frame.with_columns(pl.selectors.enum().cast(pl.String))
    options = [{}, {"weights": "w", "weight_kind": "sampling"}][: 1 + call.takes_weights]
    for more in options:
        more = {"by": "g", "total": True, "ci": 0.9, **more}
        if call.metric.variance in ("resampling", "bins", "influence", "correlation"):
            more["ci"] = None
        assert_same(
            computed(score(on_dask(frame), **more)).rows(), score(frame, **more).rows(), 1e-7
        )


@pytest.mark.costly
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": ["g", "tree"], "total": True},
        {"per": "unit", "per_weights": pl.col("unit") + 1, "cluster": pl.col("unit") // 2},
        {"folds": "unit", "test_share": 0.2, "by": "g", "total": True},
        {"model_column": "tree", "by": "g", "total": True},
        {"model_column": "tree", "per": "unit"},
    ],
    ids=lambda options: "-".join(options),
)
def test_no_row_is_shuffled(options):
    frame = ROWS.select("g", "tree", "unit", "real", "real_hat")
    score = partial(pm.evaluate, y_true="real", y_pred="real_hat", metrics=["mae", "r2"], ci=0.9)
    table = score(on_dask(frame, 40), **options)
    assert not shuffles(table) and shuffles(score(on_dask(frame), metrics="spearman", by="g"))
    assert_frame_equal(computed(table), score(frame, **options))


@pytest.mark.parametrize("weights", [None, 2])
def test_a_variance_keeps_its_digits_at_an_offset(weights):
    rng = np.random.default_rng(0)
    y = 1e9 + np.sort(rng.normal(size=400))
    frame = pl.DataFrame({"y": y, "p": y + rng.normal(size=400)})
    exact = [list(map(Fraction, frame[name])) for name in "yp"]
    mean = sum(exact[0]) / 400
    errors = sum((a - b) ** 2 for a, b in zip(*exact, strict=True))
    want = float(1 - errors / sum((a - mean) ** 2 for a in exact[0]))
    got = computed(pm.evaluate(on_dask(frame, 20), "y", "p", "r2", weights=weights))
    assert got["value"].item() == pytest.approx(want, abs=1e-6)


def test_a_unit_that_varies_between_partitions_and_bad_data_still_raise():
    frame = on_dask(
        pl.DataFrame({"unit": 0, "w": [1, 1, 2, 2], "y": 1, "p": [0.5, 0.5, 0.5, 2]}), 2
    )
    with pytest.raises(pl.exceptions.InvalidOperationError, match="`per_weights` varies"):
        computed(pm.evaluate(frame, "y", "p", "mae", per="unit", per_weights="w"))
    with pytest.raises(pl.exceptions.InvalidOperationError, match=r"^brier: .* outside"):
        computed(pm.evaluate(frame, "y", "p", "brier"))


def test_fractions_where_dask_expects_integers():
    frame = dd.from_pandas(pd.DataFrame({"y": [2.5, 2.5], "p": [3, 4]}), npartitions=2)
    frame = frame.assign(p=frame.p.clip(upper=2.5))
    assert computed(pm.evaluate(frame, "y", "p", "mae"))["value"].item() == 0
    with pytest.raises(ValueError, match=r"'p' holds integers, but .*astype\(float\)"):
        computed(pm.evaluate(frame, "y", 0, "mae", by="p"))


def test_a_named_index_is_a_key():
    table = pd.DataFrame({"k": [*"aabb"], "y": [1.0, 2, 10, 20]}).set_index("k")
    scores = computed(pm.evaluate(dd.from_pandas(table, npartitions=2), "y", 0, "mae", by="k"))
    assert scores["k", "value"].rows() == [("a", 1.5), ("b", 15)]
