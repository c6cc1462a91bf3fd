"""What an expression reads is found whatever its names, and whatever Python functions are in it."""

import inspect
import threading
import warnings

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm
from polars_metrics._core import steps, traits
from polars_metrics._core.traits import Trait, reads_other_rows, stays_within, surely, traits_of

Y, K = pl.col("y"), pl.col("k")
ROWS = pl.DataFrame({"k": list("aabb"), "kind": list("xzxz"), "y": [1.0, 4, 10, 40]})
NAMES = ['size 5"', "top kinds", 'a").python_udf(', "x.shuffle()", "a]).is_in([Series", "a\n.over("]


def unpicklable(expr):
    lock = threading.Lock()
    return expr.map_batches(lambda values: (lock, values)[1], pl.Float64)


def methods():
    """Each method of an expression that takes no argument, or numbers, or another column."""
    skipped = {"deserialize", "from_json", "inspect", "pipe", "register_plugin", "exclude"}
    for name, _ in inspect.getmembers(pl.Expr, inspect.isfunction):
        if name.startswith(("_", "map_", "pipe")) or name in {*skipped, "rolling_map"}:
            continue
        for arguments in [(), (K,), (2,), (K, K), (K, "2i"), ([1, 2],)]:
            try:
                with warnings.catch_warnings(action="error"):
                    getattr(Y, name)(*arguments).meta.serialize(format="json")
            except Exception:
                continue
            yield pytest.param(lambda x, n=name, a=arguments: getattr(x, n)(*a), id=name)
            break


@pytest.mark.parametrize(
    "then",
    [
        *methods(),
        lambda x: pl.when(x > 0).then(x.mean()).otherwise(pl.struct(x).struct.field("y")),
        lambda x: pl.max_horizontal(x, 0) + pl.coalesce(x, 1) + pl.sum_horizontal(x, K),
        lambda x: pl.concat_list(x, K).list.eval(pl.element().rank()).list.get(0),
        lambda x: x.cast(pl.String).str.join().alias("joined"),
        lambda x: pl.corr(x, K) + pl.cov(K, x) + pl.corr(x, K, method="spearman"),
        lambda x: x.sort_by(K).last() + x.clip(upper_bound=1),
        lambda x: x.shift(1, fill_value=0) + x.ewm_mean(alpha=0.5),
        lambda x: x.replace_strict({1: 2}, default=x.max()),
        lambda x: K.filter(x > 0).mean() + K.gather(x).sum(),
    ],
)
def test_a_step_reads_the_same_rows_after_a_python_function(then):
    # Polars takes a bare filter for row-wise, so each step is compared inside a sum as well.
    native, python = then(Y.abs()), then(unpicklable(Y))
    assert traits_of(python.sum()) == traits_of(native.sum()) | Trait.PYTHON
    if traits_of(native) or surely(native.meta.is_length_preserving, True):
        assert traits_of(python) == traits_of(native) | Trait.PYTHON


def test_a_step_that_cannot_be_told_is_refused(monkeypatch):
    monkeypatch.setattr(steps, "_ALIKE", {})
    with pytest.raises(ValueError, match=r"rolling_mean.*with_columns"):
        traits_of(np.log(Y).rolling_mean(2))


@pytest.mark.parametrize("name", NAMES)
def test_names_change_no_trait(name):
    named, table = pl.col(name), pl.Series(name, [1, 2])
    assert traits_of(named.alias(name) + pl.struct(named).struct.field(name)) == Trait.NONE
    assert traits_of(unpicklable(named) * named) == Trait.PYTHON
    assert traits_of(named.shuffle() + named) == Trait.RANDOM | Trait.NEIGHBOURS
    assert traits_of((named == name).mean()) == Trait.AGGREGATE
    assert traits_of(named.is_in(table.implode())) == Trait.NONE
    assert traits_of(named.replace_strict(table, table, default=0)) == Trait.NONE
    assert traits_of(named.replace_strict(table, table, default=table)) == Trait.WINDOW


@pytest.mark.parametrize("values", [Y, np.log(Y), unpicklable(Y)], ids=["native", "numpy", "lock"])
def test_a_window_stays_within_its_keys(values):
    assert stays_within(values.mean().over("kind", "k") + 1, ["k"])
    assert stays_within(values.shift().over("k", order_by="t"), ["k"])
    assert not stays_within(values.shift().over("k"), ["k"])
    assert not stays_within(values.mean().over("kind", order_by="k"), ["k"])
    assert not stays_within(unpicklable(values.mean().over("kind")), ["k"])


@pytest.mark.parametrize(
    ("model", "want"),
    [
        (np.log(Y).mean().exp(), [1.5, 15]),  # The geometric means are 2 and 20.
        (Y.filter(pl.col("kind").is_in(pl.Series("top kinds", ["x"]).implode())).mean(), [1.5, 15]),
        (unpicklable(Y.alias('size 5"')) * 2, [2.5, 25]),
    ],
    ids=["numpy", "lookup", "quote"],
)
def test_an_aggregate_is_of_its_segment(model, want):
    table = pm.evaluate(ROWS, "y", {"m": model}, "mae", by="k")
    assert table["value"].to_list() == pytest.approx(want)


@pytest.mark.parametrize(
    ("expr", "want"),
    [
        (Y.bin_ranks(2, labels=False), Trait.NEIGHBOURS),
        (Y.bin_quantiles([0.5], labels=False), Trait.NEIGHBOURS),
        (Y.bin_intervals(2, labels=False), Trait.NEIGHBOURS),
        (Y - Y.approx_quantile(0.5), Trait.AGGREGATE),
        (Y.mean().bin_intervals([2.0], labels=False), Trait.AGGREGATE),
        (Y.bin_intervals([2.0], labels=False).is_in([0]).replace({True: False}), Trait.NONE),
        (pl.struct(Y).struct.field("y"), Trait.NONE),
    ],
)
def test_steps_that_polars_needs_a_schema_for(expr, want):
    assert traits_of(expr) == want
    assert reads_other_rows(expr) == bool(want)


def test_a_step_that_nobody_knows_reads_other_rows(monkeypatch):
    monkeypatch.setattr(traits, "_where_polars_cannot_say", lambda *_: None)
    assert traits_of(Y.bin_intervals([2.0], labels=False)) == Trait.NEIGHBOURS
