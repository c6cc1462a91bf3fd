"""Numbers that would overflow in their own dtype, or on the way to a ratio."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm
from polars_metrics import reference

DISCOUNTS = 1 / np.log2([2, 3, 4, 5])


def own(terms, y, p=1.0):
    return pl.DataFrame({"y": y, "p": p}).select(pm.define("own", terms)("y", "p")).item()


@pytest.mark.parametrize(
    ("dtype", "x"),
    [
        (pl.Int16, 300),
        (pl.UInt8, 200),
        (pl.Int64, 2**40),
        (pl.UInt64, 2**40),
        (pl.Float32, 2.0**100),
    ],
)
def test_numbers_are_widened_at_any_depth(dtype, x):
    want, pair = float(x) - float(x) ** 2, pl.Series([[x, x]], dtype=pl.List(dtype))
    for y in (pair, pair.list.to_array(2).arr.to_list()):
        assert own(lambda y, p: y.list.first() - y.list.first() * y.list.last(), y) == want
    assert own(lambda y, p: y.arr.first() * (1 - y.arr.last()), pair.list.to_array(2)) == want

    def of_fields(y, p):
        n, prices = y.struct.field("n"), y.struct.field("prices")
        return pl.when(y.struct.field("sold") & (y.struct.field("shop") == "a")).then(
            n - n * prices.list.last()
        )

    fields = pl.DataFrame({"n": pair.list.first(), "prices": pair, "sold": True, "shop": "a"})
    assert own(of_fields, fields.to_struct()) == want


def test_long_ids_in_a_list_stay_apart():
    y, p = [[2**60, 2**60 + 1], [1, 2]], [[2**60 + 2], [2]]
    assert own(lambda y, p: y.list.set_intersection(p).list.len(), y, p) == 0.5


def test_a_term_that_needs_integers_gets_wide_ones():
    y = pl.Series([{"flags": 300, "n": 300}], dtype=pl.Struct({"flags": pl.Int16, "n": pl.Int16}))
    assert own(lambda y, p: (y.struct.field("flags") & 256) * y.struct.field("n"), y) == 76_800


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize(
    ("gain", "grades"),
    [
        ("exponential", [1023, 1023, 1022, 0]),
        ("exponential", [10**6, 10**6, 10**6 - 1, 3]),
        ("linear", [1.6e308, 1.6e308, 0.8e308, 0.0]),
    ],
)
def test_huge_grades_do_not_overflow(gain, grades, k):
    want = (DISCOUNTS * [0, 0.5, 1, 1])[:k].sum() / (DISCOUNTS * [1, 1, 0.5, 0]).sum()
    frame = pl.DataFrame({"q": 1, "d": range(4), "r": grades, "s": [1.0, 2, 3, 4]})
    assert frame.select(pm.ndcg("r", "s", gain=gain, k=k)).item() == pytest.approx(want)
    assert reference.ndcg(grades, frame["s"], gain=gain, k=k) == pytest.approx(want)

    # Beside a query of small grades, which keeps its own scale.
    frame = pl.concat([frame, frame.with_columns(q=2, r=pl.col("d") // 3)], how="vertical_relaxed")
    run, judgments = frame.drop("r"), frame.drop("s")
    ndcg = partial(pm.ndcg, gain=gain, k=k)
    table = pm.evaluate(run, "r", "s", ndcg, per="q", item="d", judgments=judgments)
    assert table["value"][0] == pytest.approx((want + 1) / 2)
