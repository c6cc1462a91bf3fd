"""`pm.define`, plain functions as metrics, and the wrong uses of the core."""

import functools
import math
from functools import partial

import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same, by_group, falls_back, make_frame, value

import polars_metrics as pm
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope

FRAME = make_frame(6, n=120, holes=0.08)
MAE = pm.define("size", lambda y, p: (y - p).abs(), better="lower", bounds=(0, None))
TWINS = {
    "mae": MAE,
    "rmse": pm.define(
        "root", lambda y, p: {"e": (y - p) ** 2}, lambda e: e.sqrt(), bounds=(0, None)
    ),
    "wape": pm.define(
        "share",
        lambda y, p: {"miss": (y - p).abs(), "size": y.abs()},
        lambda miss, size: abs(miss) * (1 / size),
        bounds=(0, None),
    ),
}


@pytest.mark.parametrize(
    "weights", [{}, {"weights": "fraction", "weight_kind": "sampling"}], ids=str
)
@pytest.mark.parametrize("name", TWINS)
def test_a_defined_metric_equals_the_built_in_one_and_streams(name, weights):
    for method in ("normal", "auto"):
        own, built_in = (
            pm.confidence_interval("real", "real_hat", metric, method=method, **weights)
            for metric in (TWINS[name], name)
        )
        assert_same(by_group(FRAME, own), by_group(FRAME, built_in), rel=1e-7)
        query = FRAME.lazy().group_by("g").agg(own)
        assert not falls_back(query) and "implode" not in query.explain()


def test_it_is_a_function_like_the_others_and_registers_nothing():
    frame = pl.DataFrame({"y": [0, 255, None], "a": [1, 0, 1], "b": [0, 0, 0]}).cast(pl.UInt8)
    assert frame.select(MAE("y", cs.by_name("a", "b"))).to_dicts() == [
        {"a_size": 128, "b_size": 127.5}
    ]
    assert math.isnan(value(frame, MAE("y", math.nan)))
    assert value(frame.clear(), MAE("y", "a")) is None
    assert "size" not in pm.catalog()["name"] and not hasattr(pl.col("y").metrics, "size")
    scored = FRAME.drop_nulls(["real_hat", "other_hat"])
    assert pm.compare(scored, "real", "real_hat", "other_hat", MAE)["verdict"].item() == "better"


def test_booleans_text_and_null_terms():
    frame = pl.DataFrame({"y": [True, True, False], "p": [False, True, True], "t": list("aab")})
    assert_same(value(frame, MAE("y", "p")), 2 / 3)
    assert_same(value(frame, pm.define("miss", lambda y, p: 6 * (y & ~p))("y", "p")), 2)
    assert_same(value(frame, pm.define("same", lambda y, p: y == p)("t", pl.lit("a"))), 2 / 3)
    assert value(frame, pm.define("found", lambda y, p: pl.when(y == 1).then(p))("y", "p")) == 0.5


def test_undefined_is_null():
    frame = pl.DataFrame({"y": [0.0, 0.0], "p": [0.0, 1.0]})
    ratio = pm.define("ratio", lambda y, p: {"y": y, "p": p}, lambda y, p: p / y)
    log = pm.define("log", lambda y, p: {"gap": y - p}, lambda gap: gap.log())
    for metric in (ratio, log, pm.define("each", lambda y, p: p / y)):
        assert value(frame, metric("y", "p")) is None


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([lambda y, p: (y - p).rank()], ValueError, "must be element-wise"),
        ([lambda y, p: y - p.mean()], ValueError, "must be element-wise"),
        ([lambda y, p: (y - p).abs().mean()], ValueError, "must be element-wise"),
        ([lambda y, p: y * pl.col("w")], ValueError, "reads the column 'w'"),
        ([lambda y, p: 3], TypeError, "must give an expression"),
        ([lambda y, p: y.cast(pl.String)], TypeError, "must give numbers"),
        ([lambda y, p: {"a": y, "b": p}], ValueError, "`combine` is needed"),
        ([lambda y, p: {"a": y}, lambda b: b], TypeError, r"the means of \['a'\]"),
        ([lambda y, p: {"a": y}, lambda a: a if a else 0], TypeError, "may use arithmetic"),
        ([lambda y, p: {"a": y}, lambda a: 1.0], TypeError, "made from the means"),
    ],
)
def test_a_wrong_definition_is_refused(arguments, error, message):
    with pytest.raises(error, match=f"^own: .*{message}"):
        value(FRAME, pm.define("own", *arguments)("real", "real_hat"))


@pytest.mark.parametrize("bad", [{"better": "up"}, {"bounds": (1, 0)}, {"bounds": 1}, {"name": ""}])
def test_bad_options(bad):
    with pytest.raises(ValueError, match=f"^define: `{min(bad)}`"):
        pm.define(**{"name": "own", "terms": max, **bad})


def test_a_plain_function_sees_only_the_counted_rows_and_takes_options():
    def cost(y, p, *, weights, price, threshold=0):
        return (price * ((y - p).abs() > threshold)).sum() / pl.len()

    frame = pl.DataFrame({"y": 1.0, "p": [None, 3, 9, None], "price": [50, 1, 2, 50]})
    table = pm.evaluate(frame, "y", "p", partial(cost, price=pl.col("price")), threshold=5)
    assert table.select("value", "n").row(0) == (1, 2)


def test_a_wrapper_is_not_taken_for_the_metric_that_it_wraps():
    @functools.wraps(pm.mae)
    def doubled(y_true, y_pred, *, weights=None):
        return 2 * pm.mae(y_true, y_pred, weights=weights)

    once, twice = pm.evaluate(FRAME, "real", "real_hat", {"a": "mae", "b": doubled})["value"]
    assert_same(twice, 2 * once)


def test_misusing_the_core_raises():
    rows = Rows(Scope(), pl.col("y").is_not_null())
    with pytest.raises(TypeError, match="one value for a group"):
        rows.scope.reduce(pl.col("y").sort())
    with pytest.raises(AttributeError):
        rows.counted = pl.lit(True)
    assert rows.mean(pl.col("y")).gradient is not None
    assert rows.mean(pl.col("y").rank()).gradient is None
