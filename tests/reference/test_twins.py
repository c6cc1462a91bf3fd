"""Each expression against its NumPy twin."""

import inspect

import numpy as np
import polars as pl
import pytest
from calls import (
    CALLS,
    FIRST,
    OF_REPEATS,
    REGISTRY,
    ROWWISE,
    assert_same,
    by_group,
    grid,
    make_frame,
    value,
)
from hypothesis import given, settings, strategies as st

import polars_metrics as pm
from polars_metrics import reference

NUMERIC_DTYPES = [
    *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128),
    *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    *(pl.Float16, pl.Float32, pl.Decimal(12, 3), pl.Boolean),
]


def twins_by_group(call, frame):
    return {key: call.twin(group) for (key,), group in frame.group_by("g")}


@pytest.mark.parametrize("call", grid(CALLS), ids=str)
@settings(max_examples=3)
@given(
    seed=st.integers(0, 2**32),
    groups=st.sampled_from([12, 3, 25]),
    holes=st.sampled_from([0.1, 0.0, 0.3]),
    fractional=st.booleans(),
)
def test_each_group_equals_the_twin(call, seed, groups, holes, fractional):
    if fractional and "weights" in call.options and call.name not in OF_REPEATS:
        call = call.weighted("fraction")
    frame = make_frame(seed, 80, groups, holes)
    assert_same(by_group(frame, call.expr()), twins_by_group(call, frame))


@pytest.mark.parametrize("call", FIRST, ids=str)
@pytest.mark.costly
def test_every_numeric_dtype(call):
    frame = make_frame(1)
    numeric = [
        name for name in call.columns if frame.schema[name] not in (pl.String, pl.List, pl.Array)
    ]
    numeric = [name for name in numeric if name not in ("time", "train")]
    for dtype in NUMERIC_DTYPES:
        # Whole numbers that every dtype holds, and that keep each metric's domain.
        whole = pl.col(numeric).cast(pl.Float64).abs().ceil()
        cast = frame.with_columns(whole.cast(dtype))
        if "high" in numeric:
            cast = cast.with_columns(high=pl.max_horizontal("low", "high"))
        want = call.twin(cast.with_columns(pl.col(numeric).cast(pl.Float64)))
        assert_same(value(cast, call.expr()), want)


@pytest.mark.parametrize("call", ROWWISE, ids=str)
def test_rowwise(call):
    frame = make_frame(2, holes=0.2)
    got = frame.select(call.expr()).to_series()
    assert got.is_null().equals(frame["real"].is_null() | frame["real_hat"].is_null())
    np.testing.assert_array_equal(got.drop_nulls(), call.twin(frame))
    assert frame.select(call.expr().over("g")).to_series().equals(got)


@pytest.mark.parametrize("name", REGISTRY)
def test_twin_takes_the_same_options(name):
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        # Arrays have no names, so a twin must be given what a metric reads from a known column.
        columns = REGISTRY[name].default_columns
        return [(p.name, p.kind, p.empty if p.name in columns else p.default) for p in parameters]

    assert described(getattr(reference, name)) == described(getattr(pm, name))
