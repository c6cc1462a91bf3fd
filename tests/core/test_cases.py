"""Small inputs of kinds that metric libraries have got wrong."""

import json
import math
from pathlib import Path

import polars as pl
import pytest
from calls import assert_same

import polars_metrics as pm

CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


def _series(name, dtype, values, categories=None):
    values = [math.nan if x == "NaN" else x for x in values]
    return pl.Series(name, values, pl.Enum(categories) if categories else getattr(pl, dtype))


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, engine):
    frame = pl.LazyFrame([_series(name, **column) for name, column in case["columns"].items()])
    expr = getattr(pm, case["metric"])("y", "yhat", **case["options"])
    right = math.nan if case["right"] == "NaN" else case["right"]
    if right == "error":
        with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
            frame.select(expr).collect(engine=engine)
        assert f"{case['metric']}: `y_" in str(caught.value).splitlines()[0]
    elif "group_by" in case:
        got = frame.group_by(case["group_by"]).agg(expr).collect(engine=engine)
        assert_same(dict(got.iter_rows()), right)
    else:
        assert_same(frame.select(expr).collect(engine=engine).item(), right, case.get("rel", 1e-9))
