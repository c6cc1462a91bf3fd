"""`pm.Model`, the options that the tables pass to their metrics, `details`, and short errors."""

from functools import partial

import polars as pl
import pytest
from calls import CLASSES, assert_same, make_frame, value
from polars.testing import assert_frame_equal

import polars_metrics as pm

FRAME = make_frame(9, n=200, holes=0.05).with_columns(
    wide_low=pl.col("low") - 1, wide_high=pl.col("high") + 1
)
NARROW = pm.Model(
    "real_hat", lower="low", upper="high", quantiles={0.9: "high", 0.1: "low"}, samples="samples"
)
WIDE = pm.Model(
    "other_hat",
    lower="wide_low",
    upper="wide_high",
    quantiles={0.1: "wide_low", 0.9: "wide_high"},
    samples=pl.concat_list("low", "high"),
)
METRICS = [partial(pm.mase, scale="scale"), "coverage", "quantile_score", "crps"]


def expressions(model):
    quantiles = pl.struct(model.quantiles[0.1], model.quantiles[0.9])
    return [
        pm.mase("real", model.y_pred, scale="scale"),
        pm.coverage("real", model.lower, model.upper),
        pm.quantile_score("real", quantiles, quantiles=[0.1, 0.9]),
        pm.crps("real", model.samples),
    ]


def test_each_metric_takes_the_inputs_that_it_needs():
    table = pm.evaluate(FRAME, "real", {"narrow": NARROW, "wide": WIDE}, METRICS)
    want = [value(FRAME, expr) for model in (NARROW, WIDE) for expr in expressions(model)]
    assert_same(table["value"].to_list(), want)
    assert pm.evaluate(FRAME, "real", [NARROW, "low"], "mae")["model"].to_list() == [
        "real_hat",
        "low",
    ]


def test_a_baseline_has_its_own_inputs():
    frame = FRAME.drop_nulls()
    table = pm.compare(frame, "real", {"wide": WIDE}, NARROW, METRICS, better="higher")
    assert_same(table["baseline"].to_list(), [value(frame, x) for x in expressions(NARROW)])
    assert_same(table["value"].to_list(), [value(frame, x) for x in expressions(WIDE)])
    for method in ("auto", "bootstrap"):
        found = value(
            frame, pm.difference("real", WIDE, NARROW, "coverage", method=method, n_resamples=50)
        )
        assert_same(found["value"], table["difference"][1])
        assert 0 < found["lower"] < found["value"] < found["upper"]


def test_threshold_comes_from_the_partial_then_the_model_then_the_table():
    models = {"own": pm.Model("prob", threshold=0.2), "plain": "prob"}
    metrics = {"f1": "f1", "fixed": partial(pm.f1, threshold=0.9), "auc": "roc_auc"}
    table = pm.evaluate(FRAME, "flag", models, metrics, threshold=0.5)
    f1 = {t: value(FRAME, pm.f1("flag", "prob", threshold=t)) for t in (0.2, 0.5, 0.9)}
    auc = value(FRAME, pm.roc_auc("flag", "prob"))
    assert_same(table["value"].to_list(), [f1[0.2], f1[0.9], auc, f1[0.5], f1[0.9], auc])
    row = pm.compare(FRAME, "flag", "prob", models["own"], "f1", threshold=0.5).row(0, named=True)
    assert_same([row["value"], row["baseline"]], [f1[0.5], f1[0.2]])


@pytest.mark.parametrize(
    ("inputs", "metric", "options"),
    [
        (("tree", "tree_hat"), "recall", {"pos_label": "elm"}),
        (("tree", "probs"), "top_k_accuracy", {"labels": CLASSES, "k": 3}),
        (("flag", "prob"), "precision", {"threshold": pl.col("fraction") / 3}),
    ],
)
def test_options_reach_the_metric_in_every_table(inputs, metric, options):
    bound = partial(getattr(pm, metric), **options)
    for table in (
        partial(pm.evaluate, FRAME, *inputs),
        partial(pm.compare, FRAME, *inputs, inputs[1]),
        partial(pm.worst_segments, FRAME, *inputs, level=0.001, min_rows=5),
    ):
        assert_frame_equal(table(metric, by="g", **options), table(bound, by="g"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            lambda: pm.evaluate(FRAME, "real", "low", ["mae", "r2"], threshold=1),
            "`threshold` is given, but none",
        ),
        (lambda: pm.worst_segments(FRAME, "real", "low", "mae", by="g", k=1), "`k` is given"),
        (
            lambda: pm.evaluate(FRAME, "real", {"m": pm.Model("low")}, "coverage"),
            "needs `lower`, which the model 'm' lacks",
        ),
        (
            lambda: pm.compare(FRAME, "real", WIDE, pm.Model("low"), "crps"),
            "which `baseline` lacks",
        ),
        (lambda: pm.evaluate(FRAME, "real", "low", "coverage"), r"pm\.Model\(lower"),
        (
            lambda: pm.evaluate(FRAME, "real", WIDE, partial(pm.quantile_score, quantiles=[0.5])),
            "no forecast of the quantile 0.5",
        ),
        (
            lambda: pm.compare(
                FRAME, "real", WIDE, pm.Model(quantiles={0.5: "low"}), "quantile_score"
            ),
            "different quantiles",
        ),
        (lambda: pm.evaluate(FRAME, "real", "low", "naive_mae"), "scores no prediction"),
        (lambda: pm.Model(quantiles={90: "high"}), "`quantiles` must be a number"),
        (lambda: pm.Model(threshold=1), "pass `y_pred`"),
    ],
)
def test_an_input_or_option_that_no_metric_can_use_raises(table, message):
    with pytest.raises(ValueError, match=message):
        table()


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'average'.*partial"):
        pm.evaluate(FRAME, "flag", "flag_hat", "f1", average="macro")


def test_one_upper_bound_for_many_models_is_refused_unless_it_is_a_number():
    with pytest.raises(ValueError, match="same `upper` for every model"):
        pm.evaluate(FRAME, "real", ["low", "wide_low"], partial(pm.coverage, upper="high"))
    assert (
        len(pm.evaluate(FRAME, "real", ["low", "wide_low"], partial(pm.coverage, upper=1e9))) == 2
    )


SMALL = pl.DataFrame(
    {"y": [1, 1, 0, 0, 0, 1], "p": [0.9, 0.4, 0.3, 0.6, 0.1, None], "u": [1, 1, 2, 2, 3, 4], "w": 3}
)


@pytest.mark.parametrize(
    ("metric", "options", "want"),
    [
        ("mae", {}, (None, 5, None)),
        ("roc_auc", {"cluster": "u"}, (None, 3, 2)),
        ("roc_auc", {"ci": 0.9, "method": "delong"}, ("delong", 5, 2)),
        ("recall", {"ci": 0.9, "threshold": 0.5, "pos_label": 0}, ("wilson", 5, 3)),
        ("ks", {"ci": 0.9, "weights": "w", "weight_kind": "frequency"}, ("bootstrap", 15, 6)),
        ("brier", {"weights": "w", "weight_kind": "sampling"}, (None, 5, 2)),
    ],
)
def test_details(metric, options, want):
    table = pm.evaluate(SMALL, "y", "p", metric, details=True, n_resamples=9, **options)
    assert table.select("method", "n_units", "n_positive").row(0) == want
    assert table.drop("method", "n_units", "n_positive").equals(
        pm.evaluate(SMALL, "y", "p", metric, n_resamples=9, **options)
    )


def test_details_of_the_other_tables_and_of_many_classes():
    columns = ["method", "n_units", "n_positive"]
    compared = pm.compare(SMALL, "y", "p", 0.5, "brier", details=True, method="normal")
    assert compared.select(columns).row(0) == ("normal", 5, 2)
    frame = pl.LazyFrame({"k": [0, 1] * 50, "y": [0, 0, 1, 1] * 25, "p": [0.9, 0.1, 0.2, 0.8] * 25})
    found = pm.worst_segments(frame, "y", "p", "brier", by="k", details=True, method="normal")
    assert found.collect().select("segment", *columns).rows() == [("k=0", "normal", 50, 25)]
    for inputs in (("grade", "grade_hat"), ("tree", "tree_hat")):
        assert pm.evaluate(FRAME, *inputs, "accuracy", details=True)["n_positive"].item() is None


@pytest.mark.parametrize(
    "table",
    [
        partial(pm.evaluate, metrics=["roc_auc", "precision"], ci=0.95),
        partial(pm.compare, baseline="y", metrics="precision"),
        partial(pm.worst_segments, metric="precision", by="u"),
    ],
)
def test_bad_data_raises_a_short_error(table):
    for frame in (SMALL, SMALL.lazy()):
        with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
            table(frame, "y", "p").lazy().select("n").collect()
        assert str(caught.value) == (
            "precision: `y_pred` holds a value that is not a whole number, so it is no class "
            "label. To read a prediction as a score, pass threshold=. Here the model is 'p', and "
            "`y_pred` reads 'p'."
        )


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("rmes", "rmse"),
        ("AUC", "roc_auc"),
        ("f1_score", "f1"),
        ("presicion", "precision"),
        ("bias", "mean_error"),
        ("meteor", None),
        ("map", None),
        ("bertscore", None),
    ],
)
def test_a_suggestion_is_made_only_when_it_is_close(name, hint):
    with pytest.raises(ValueError, match="no metric is named") as caught:
        pm.evaluate(SMALL, "y", "p", name)
    assert (
        f"Did you mean {hint!r}" in str(caught.value) if hint else "mean" not in str(caught.value)
    )


def test_a_mistaken_name_or_keyword_is_shown_the_call_that_works():
    for name in ("macro_f1", "f1_macro"):
        with pytest.raises(ValueError, match=r"partial\(pm.f1, average='macro'\)"):
            pm.evaluate(SMALL, "y", "p", name)
    with pytest.raises(TypeError, match=r"partial\(pm.f1, average=\.\.\.\)"):
        pm.evaluate(SMALL, "y", "p", "f1", average="macro")
    with pytest.raises(TypeError, match=r"'relative'. help\(pm.evaluate\) lists"):
        pm.evaluate(SMALL, "y", "p", "mae", relative=True)


def test_a_selector_skips_the_truth():
    frame = pl.DataFrame({"sales": [1, 2, 3], "sales_a": [1, 2, 4], "sales_b": [2, 2, 5]})
    for truth in ("sales", pl.col("sales")):
        table = pm.evaluate(frame, truth, pl.selectors.starts_with("sales"), "mae")
        assert table["model"].to_list() == ["sales_a", "sales_b"]
    shifted = pm.evaluate(frame, "sales", pl.col("sales", "sales_a") + 1, "mae")
    assert shifted["model"].to_list() == ["sales", "sales_a"]


@pytest.mark.parametrize("share", [None, 0.25])
def test_a_null_fold_and_keys_in_the_wrong_order_are_refused(share):
    frame = pl.DataFrame({"fold": [0, 1, 2, None] * 4, "repeat": [0] * 8 + [1] * 8, "p": range(16)})
    score = partial(pm.evaluate, y_true=0, y_pred="p", metrics="mae", ci=0.95)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="`folds` holds a null"):
        score(frame, folds="fold", test_share=share)
    with pytest.raises(ValueError, match=r"pass \['repeat', 'fold'\]"):
        score(frame.drop_nulls(), folds=["fold", "repeat"])
