"""Inputs that are not plain columns, that are paired by position, or that have unusual dtypes."""

import warnings
from decimal import Decimal
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from calls import FIRST, assert_same, by_group, falls_back, make_frame, value
from polars.testing import assert_frame_equal

import polars_metrics as pm
from polars_metrics._core.traits import Trait, traits_of

FRAME = make_frame(3, n=240, holes=0.05).with_columns(store=pl.int_range(pl.len()) % 3)
REAL = pl.col("real")
PLAIN = [
    c for c in FIRST if len(c.inputs) > 1 and FRAME.schema[c.inputs[1]] not in (pl.List, pl.String)
]


def counting(name, **options):
    """A column that passes through Python, and the list of the sizes of the calls."""
    sizes = []

    def predict(values):
        sizes.append(len(values))
        return values

    return pl.col(name).map_batches(predict, FRAME.schema[name], **options), sizes


@pytest.mark.parametrize(
    ("expr", "want"),
    [
        (pl.when(REAL > 0).then(REAL.log()).otherwise(1), Trait.NONE),
        (pl.col("samples").list.eval(pl.element().rank()).list.sum(), Trait.NONE),
        (pl.col("x.shuffle() and x.python_udf()") + 1, Trait.NONE),
        (REAL.median() < REAL, Trait.AGGREGATE),
        (REAL.filter(REAL > 0).quantile(0.3), Trait.AGGREGATE),
        (REAL.sort_by("time").last(), Trait.AGGREGATE),
        (REAL.last(), Trait.AGGREGATE | Trait.ROW_ORDER),
        (pl.col("samples").list.eval(pl.element() * 2).list.sum().shift(), Trait.NEIGHBOURS),
        (REAL.rolling_mean(2), Trait.NEIGHBOURS),
        (REAL.reverse(), Trait.NEIGHBOURS),
        (REAL.shift().over("store") + 1, Trait.WINDOW),
        (pl.lit(pl.Series([1, 2])) * 2, Trait.WINDOW),
        (REAL.shuffle(), Trait.NEIGHBOURS | Trait.RANDOM),
        (REAL.map_elements(abs, pl.Float64) + 1, Trait.PYTHON),
    ],
    ids=str,
)
def test_traits(expr, want):
    assert traits_of(expr) == want


@pytest.mark.costly
@pytest.mark.parametrize("call", FIRST, ids=str)
def test_an_expression_computes_each_input_once(call):
    passed = {name: counting(name) for name in call.columns}
    got = value(FRAME, call.expr(lambda name: passed[name][0]))
    assert_same(got, value(FRAME, call.expr()))
    assert {name: sizes for name, (_, sizes) in passed.items()} == {x: [240] for x in passed}


def test_an_interval_computes_each_input_once():
    (y, of_y), (p, of_p) = counting("flag"), counting("prob")
    got = value(FRAME, pm.difference(y, p, "score", "roc_auc"))
    assert_same(got, value(FRAME, pm.difference("flag", "prob", "score", "roc_auc")))
    assert of_y == of_p == [240]


def test_a_random_input_is_drawn_once():
    frame = pl.DataFrame({"g": 0, "y": [1.0, 9.0]})
    shuffled = pl.col("y").shuffle()
    seen = {round(by_group(frame, pm.smape("y", shuffled))[0], 9) for _ in range(40)}
    assert seen == {0, 1.6}
    for _ in range(10):
        table = pm.evaluate(FRAME.lazy(), "real", REAL.shuffle(), ["mae", "d2_absolute_error"])
        mae, d2 = table.collect()["value"]
        assert mae > 0 and d2 is not None
    metrics = ["max_error", "median_absolute_error", "mae"]
    for _ in range(20):
        assert pm.evaluate(frame.lazy(), "y", shuffled, metrics).collect()["value"].n_unique() == 1


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize("is_elementwise", [False, True])
@pytest.mark.parametrize(
    "table",
    [
        lambda frame, p: pm.evaluate(frame, "flag", p, ["ece", "roc_auc"], by="g", total=True),
        lambda frame, p: pm.compare(
            frame, "flag", ["score", "real"], p, ["mae", "ks"], n_resamples=9
        ),
        lambda frame, p: pm.worst_segments(frame, "flag", p, "brier", by=["g", "store"]),
    ],
)
def test_a_table_calls_a_python_model_once_on_each_row(table, is_elementwise, kind):
    model, sizes = counting("prob", is_elementwise=is_elementwise)
    got = table(FRAME if kind is pl.DataFrame else FRAME.lazy(), model).lazy().collect()
    assert sum(sizes) == len(FRAME)
    assert_frame_equal(got, table(FRAME, "prob"))


@pytest.mark.parametrize(
    "table",
    [
        lambda frame, p: pm.evaluate(frame, "real", {"m": p}, ["mae", "r2"], by="g", total=True),
        lambda frame, p: pm.evaluate(
            frame, "real", "real_hat", partial(pm.relative_mae, baseline=p), by="g"
        ),
        lambda frame, p: pm.compare(frame, "real", "real_hat", p, "mae", by="g"),
        lambda frame, p: pm.worst_segments(frame, "real", p, "mae", by="g", level=0.01),
    ],
)
@pytest.mark.parametrize("window", [REAL.shift().over("store"), REAL.mean().over("store") + 1])
def test_a_window_in_a_table_equals_a_column(table, window):
    assert_frame_equal(table(FRAME, window), table(FRAME.with_columns(made=window), "made"))


@pytest.mark.parametrize("within", [REAL.shift(), REAL.rank(), REAL.mean(), REAL - REAL.mean()])
def test_an_input_without_over_is_computed_in_each_segment(within):
    table = pm.evaluate(FRAME, "real", within, "mae", by="g", total=True)
    want = by_group(FRAME, (REAL - within).abs().mean())
    assert_same(
        dict(table.select("g", "value").iter_rows()),
        {**want, None: value(FRAME, (REAL - within).abs().mean())},
    )


def test_worst_segments_refuses_shift_without_over_and_takes_an_aggregate():
    with pytest.raises(ValueError, match=r"^worst_segments: `y_pred` .*\.over\(series"):
        pm.worst_segments(FRAME, "real", REAL.shift(), "mae", by="g")
    frame = FRAME.with_columns(REAL * (1 + 3 * (pl.col("store") == 1)))
    [row] = pm.worst_segments(frame, "real", REAL.mean(), "mae", by="store").to_dicts()
    assert row["segment"] == "store=1"
    assert_same(row["rest"], value(frame.remove(store=1), pm.mae("real", REAL.mean())))


def test_work_inside_each_rows_list_still_streams():
    doubled = pl.col("samples").list.eval(pl.element() * 2).list.sum()
    assert not falls_back(FRAME.lazy().group_by("g").agg(pm.mae("real", doubled)))


def test_an_ensemble_is_not_taken_for_its_first_member():
    frame = pl.DataFrame({"y": [1.0, 2, 3], "m1": [1.0, 3, 2], "m2": [2.0, 2, 4]})
    table = pm.compare(frame, "y", pl.mean_horizontal(cs.starts_with("m")), "m1", "mae")
    assert_same(table["value"].to_list(), [1 / 3])


@pytest.mark.parametrize(
    ("truths", "predictions", "is_refused"),
    [
        (["a", "b"], ["p_b", "p_a"], True),
        (["y1", "y2"], ["pred2", "pred1"], True),
        (["isCat", "isDog", "isEel"], ["cat_hat", "eel_hat", "dog_hat"], True),
        (["a", "b"], ["p_a", "p_b"], False),
        (["a", "b"], ["first", "second"], False),
        (["y_1", "y_2"], ["column_0", "column_1"], False),
    ],
)
def test_selectors_that_are_out_of_step_are_refused(truths, predictions, is_refused):
    frame = pl.DataFrame(dict.fromkeys(truths + predictions, (0, 1)))
    for selector in (pl.col(predictions), 1 - pl.col(predictions), ~cs.by_name(truths)):
        query = frame.lazy().select(pm.mae(pl.col(truths), selector))
        if is_refused:
            with pytest.raises(ValueError, match=r"^mae: `y_true` selects .* out of step"):
                query.collect()
        else:
            assert query.collect().width == len(truths)


@pytest.mark.parametrize(
    ("fields", "labels", "is_refused"),
    [
        (["Dog", "cat"], ["cat", "dog"], True),
        (["p_dog", "p_cat"], ["cat", "dog"], True),
        (["1", "7"], [0, 1], True),
        (["p_cat", "p_dog"], ["cat", "dog"], False),
        (["field_0", "field_1"], [1, 0], False),
    ],
)
def test_a_field_named_after_another_class_is_refused(fields, labels, is_refused):
    frame = pl.DataFrame({"y": labels, fields[0]: [1.0, 0.0], fields[1]: [0.0, 1.0]})
    expr = pm.brier("y", pl.struct(fields), labels=labels)
    if is_refused:
        with pytest.raises(ValueError, match=r"^brier: `y_pred` has the fields"):
            value(frame, expr)
    else:
        assert value(frame, expr) == 0


def test_quantile_fields_in_the_wrong_order_are_refused():
    frame = pl.DataFrame({"y": [2], "p10": [1], "p90": [5]})
    with pytest.raises(ValueError, match=r"^quantile_score: .* Reorder"):
        value(frame, pm.quantile_score("y", pl.struct("p90", "p10"), quantiles=[0.1, 0.9]))


MAIL = pl.DataFrame(
    {"y": ["spam", "ham"], "p": ["ham", "spam"], "loud": ["junk", "fine"], "s": 0.5}
)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            lambda: pm.evaluate(MAIL, "y", "p", "f1", pos_label="spm"),
            "'spm' occurs nowhere.*'ham', 'spam'",
        ),
        (
            lambda: pm.compare(MAIL, "y", "s", "s", "roc_auc", pos_label="spm"),
            "'spm' occurs nowhere",
        ),
        (lambda: pm.evaluate(MAIL, "y", "loud", "accuracy"), "share no label.*'fine', 'junk'"),
        (lambda: pm.worst_segments(MAIL, "y", "loud", "accuracy", by="s"), "share no label"),
        (
            lambda: pm.compare(MAIL, "y", "p", "loud", "f1", pos_label="spam"),
            "`baseline` holds 'fine'",
        ),
    ],
)
def test_mistyped_labels_are_refused(table, message):
    with pytest.raises(pl.exceptions.InvalidOperationError, match=message):
        table()


def test_a_warning_points_to_the_users_line():
    with pytest.warns(pm.MetricsWarning) as caught:
        pm.evaluate(MAIL, "y", "p", "accuracy", cluster="nope")
    assert [warning.filename for warning in caught] == [__file__]


def test_sound_labels_do_not_warn():
    with warnings.catch_warnings(action="error"):
        pm.evaluate(MAIL, "y", "p", ["f1", "accuracy"], pos_label="spam", by="y")
        pm.evaluate(FRAME, "grade", "other_hat", "qwk")
        pm.evaluate(FRAME, "bool_flag", "flag_hat", "mcc", pos_label=True)


@pytest.mark.costly
@pytest.mark.parametrize("call", PLAIN, ids=str)
def test_a_float_literal_is_a_float_column(call):
    frame = FRAME.with_columns(high=pl.col("high").clip(1))
    truth, _, *rest = call.inputs
    for constant in (pl.lit(1.0), pl.when(pl.col("time") > 99).then(1.0).otherwise(0.0) ** 0):
        got = value(frame, call.function(truth, constant, *rest, **call.options))
        assert_same(got, value(frame.with_columns(constant.alias(call.inputs[1])), call.expr()))


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float16, pl.Decimal(5, 2)])
@pytest.mark.parametrize("n_bins", [10, 200])
def test_a_narrow_float_on_a_bin_edge_stays_in_its_bin(dtype, n_bins):
    frame = pl.DataFrame({"y": np.arange(21) % 2, "p": np.arange(21) / 20})
    curve = pm.calibration_curve("y", "p", n_bins=n_bins).list.eval(
        pl.element().struct.field("upper")
    )
    assert value(frame.cast({"p": dtype}), curve) == value(frame, curve)
    ece = pm.ece("y", "p", n_bins=n_bins)
    assert_same(value(frame.cast({"p": dtype}), ece), value(frame, ece), rel=1e-3)


def test_a_float32_on_a_bound_is_covered():
    frame = pl.DataFrame({"y": pl.Series([0.1, 0.7], dtype=pl.Float32)})
    assert (
        value(frame, pm.coverage("y", 0.1, 0.1)) == value(frame, pm.coverage("y", 0.7, 0.7)) == 0.5
    )


@pytest.mark.parametrize("number", [Decimal, int])
def test_long_numbers_stay_apart(number):
    a, b = number(10**17 + 1), number(10**17 + 2)
    frame = pl.DataFrame({"y": [a, b], "p": [b, a], "flag": [1, 0]})
    for expr, want in [
        (pm.accuracy("y", "p"), 0),
        (pm.mcc("y", "p"), -1),
        (pm.recall("y", "y", pos_label=a), 1),
        (pm.precision("y", "p", pos_label=a, labels=[a, b]), 0),
        (pm.roc_auc("flag", "p"), 1),
        (pm.reciprocal_rank("flag", "y"), 0.5),
        (pm.accuracy("flag", "p", threshold=b), 1),
    ]:
        assert value(frame, expr) == want


def test_decimals_subtract_exactly_and_come_back_as_thresholds():
    frame = pl.DataFrame({"y": [Decimal(10**17 + 1)], "p": [Decimal(10**17 + 2)]})
    assert value(frame, pm.mae("y", "p")) == 1
    scores = pl.DataFrame({"y": [0, 1], "p": [Decimal("0.1"), Decimal("0.3")]})
    assert value(scores, pm.best_threshold("y", "p")) == {"threshold": 0.3, "value": 1}


def test_a_lookup_series_is_not_taken_for_a_window():
    assert not traits_of(REAL.replace([0, 1], [2, 3]).is_in(pl.Series("kept", [2.0]).implode()))


def test_a_reused_expression_follows_the_dtypes_and_the_options():
    frame = pl.DataFrame({"y": ["a", "b", "c", "c"], "p": ["b", "b", "c", "a"]})
    orders = [["a", "b", "c"], ["b", "a", "c"]]
    want = [pm.reference.qwk(frame["y"], frame["p"], labels=order) for order in orders]
    assert want[0] != want[1]
    assert_same([frame.cast(pl.Enum(x)).select(pm.qwk("y", "p")).item() for x in orders], want)
    labels = list(orders[0])
    early = pm.qwk("y", "p", labels=labels)
    labels[:] = orders[1]
    assert_same([frame.select(x).item() for x in (early, pm.qwk("y", "p", labels=labels))], want)
    scores = pl.DataFrame({"y": [1.0]})
    assert [scores.select(pm.mae("y", x)).item() for x in (0, 3, 3.5)] == [1, 2, 2.5]
