"""Wrong input raises at the right time, and the message names the metric, argument and cure."""

import itertools
import math
import re

import polars as pl
import pytest
from calls import value

import polars_metrics as pm

FRAME = pl.DataFrame(
    {
        "flag": [0, 1, 1],
        "grade": [1, 2, 2],
        "p": [0.2, 0.5, 0.9],
        "big": [0.2, 1.5, 0.9],
        "below": [1.0, -1.0, 2.0],
        "text": ["a", "b", "c"],
        "enum": pl.Series(["a", "b", "b"], dtype=pl.Enum(["a", "b"])),
        "a": [0.5, 0.5, 0.5],
        "b": [0.5, 0.5, 0.5],
        "ragged": [[0.5, 0.5], [1.0], [0.5, 0.5]],
    }
)
AB = pl.struct("a", "b")

BAD_OPTIONS = [
    (pm.mape, "zeros", "drop"),
    (pm.adjusted_r2, "n_features", -1),
    (pm.adjusted_r2, "n_features", 1.5),
    (pm.huber, "delta", 0),
    (pm.pinball, "quantile", 90),
    (pm.tweedie_deviance, "power", 0.5),
    (pm.d2_tweedie, "power", math.nan),
    (pm.quantile_score, "quantiles", []),
    (pm.quantile_score, "quantiles", [10, 90]),
    (pm.quantile_score, "quantiles", itertools.repeat(0.5)),
    (pm.npv, "average", "samples"),
    (pm.f1, "classes", "ab"),
    (pm.f1, "threshold", math.nan),
    (pm.f1, "pos_label", 0.5),
    (pm.f1, "labels", "ab"),
    (pm.f1, "labels", [1, 1]),
    (pm.f1, "labels", [1, "a"]),
    (pm.f1, "labels", []),
    (pm.f1, "labels", range(10**12)),
    (pm.fbeta, "beta", -1),
    (pm.cohen_kappa, "weighting", "cubic"),
    (pm.ece, "n_bins", 0),
    (pm.ece, "n_bins", 10**9),
    (pm.calibration_curve, "strategy", "kmeans"),
    (pm.roc_auc, "max_fpr", 0),
    (pm.roc_auc, "multi_class", "all"),
    (pm.roc_curve, "max_points", 1),
    (pm.lift, "top", 10),
    (pm.best_threshold, "metric", "auc"),
    (pm.top_k_accuracy, "k", 0),
    (pm.ndcg, "k", True),
    (pm.ndcg, "gain", "log"),
]
BAD_DTYPES = [
    (pm.mae("text", "p"), "mae: `y_true` is String, and must be numeric"),
    (pm.mae("p", "p", weights="text"), "mae: `weights` is String"),
    (pm.mae("p", AB), "mae: `y_pred` is Struct"),
    (pm.accuracy("text", "flag"), "accuracy: `y_pred` is Int64, and cannot be compared"),
    (pm.f1("text", "text"), "pos_label="),
    (pm.f1("enum", "enum", pos_label="z"), "`pos_label` 'z' cannot occur"),
    (pm.f1("flag", "flag", pos_label="a"), "`pos_label` 'a' cannot occur"),
    (pm.f1(pl.col("flag").cast(pl.UInt8), "flag", pos_label=-1), "`pos_label` -1 cannot occur"),
    (pm.f1(pl.col("flag") == 1, "flag", pos_label=2), "`pos_label` 2 cannot occur"),
    (pm.accuracy("flag", "flag", labels=["a"]), "cannot hold `labels`"),
    (pm.qwk("text", "text"), "text has no order. Pass labels="),
    (pm.log_loss("flag", "ragged"), "does not name its classes. Pass labels="),
    (pm.log_loss("flag", AB, labels=[0, 1, 2]), "one score for each of `labels`, 3 in all"),
    (pm.log_loss("text", AB, pos_label="c"), "`pos_label` must name the class to score"),
    (pm.roc_auc("enum", AB, max_fpr=0.5), "`max_fpr` needs the score of one class"),
    (pm.crps("p", "p"), "crps: `y_pred` is Float64, and must be a List, Array or Struct"),
    (pm.quantile_score("p", AB, quantiles=[0.5]), "one forecast for each of `quantiles`"),
    (pm.naive_mae("p", order_by="p", where="flag"), "`where` is Int64"),
]
BAD_DATA = [
    (pm.rmsle("p", "below"), "rmsle: `y_pred` holds a value <= -1"),
    (pm.poisson_deviance("below", "p"), "poisson_deviance: `y_true` holds a negative"),
    (pm.gamma_deviance("flag", "p"), "gamma_deviance: `y_true` holds a value <= 0"),
    (pm.d2_tweedie("p", "flag", power=-1), "d2_tweedie: `y_pred` holds a value <= 0"),
    (pm.coverage("p", "big", "p"), "coverage: `lower` is above `upper`"),
    (pm.interval_score("p", "big", "p", level=0.9), "interval_score: `lower` is above"),
    (pm.quantile_score("p", "ragged", quantiles=[0.1, 0.9]), "one forecast for each"),
    (pm.mase("p", "p", scale="below"), "mase: `scale` is negative"),
    (pm.rmsse("p", "p", scale=-1), "rmsse: `scale` is negative"),
    (pm.naive_mae("p", order_by="grade"), "naive_mae: `order_by` repeats"),
    (pm.f1("grade", "grade"), "other than 0 and 1. Name the positive class with pos_label="),
    (pm.roc_auc("grade", "p"), "roc_auc: `y_true` holds a label other than 0 and 1"),
    (pm.f1("flag", "p"), "To read a prediction as a score, pass threshold="),
    (pm.accuracy("flag", "p"), "accuracy: `y_pred` holds a value that is not a whole number"),
    (pm.cohen_kappa("flag", "p", weighting="linear"), "pass threshold="),
    (pm.mcc("text", "text", labels=["a", "b"]), "mcc: `y_true` holds a label outside `labels`"),
    (pm.qwk("grade", "flag", labels=[1, 2]), "qwk: `y_pred` holds a label outside `labels`"),
    (pm.brier("flag", "big"), "brier: `y_pred` holds a probability outside [0, 1]"),
    (pm.ece("flag", "below", strategy="quantile"), "ece: `y_pred` holds a probability outside"),
    (pm.calibration_curve("flag", "big"), "calibration_curve: `y_pred` holds a probability"),
    (pm.log_loss("text", AB), "log_loss: `y_pred` has no score for a class of `y_true`"),
    (pm.roc_auc("text", AB), "roc_auc: `y_pred` has no score for a class of `y_true`"),
    (pm.brier("enum", pl.struct("a", b="p")), "do not add up to 1"),
    (pm.roc_auc("flag", "ragged", labels=[0, 1]), "one score for each of `labels`"),
    (pm.hit_at_k("below", "p"), "hit_at_k: `y_true` holds a negative relevance"),
]


@pytest.mark.parametrize(("metric", "option", "bad"), BAD_OPTIONS)
def test_a_bad_option_raises_at_the_call(metric, option, bad):
    with pytest.raises(ValueError, match=f"{metric.__name__}: `{option}` "):
        metric("y", "p", **{option: bad})


@pytest.mark.parametrize(("expr", "message"), BAD_DTYPES, ids=[m for _, m in BAD_DTYPES])
def test_a_bad_dtype_raises_when_the_plan_resolves(expr, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        FRAME.lazy().select(expr).collect_schema()


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(("expr", "message"), BAD_DATA, ids=[m for _, m in BAD_DATA])
def test_bad_data_raises_at_collect(expr, message, engine):
    lazy = FRAME.lazy()
    for query in (lazy.select(expr), lazy.group_by("a").agg(expr), lazy.select(expr.over("a"))):
        with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
            query.collect(engine=engine)
        assert message in str(caught.value).splitlines()[0]


def test_bad_data_beats_nan_and_nan_beats_undefined():
    frame = pl.DataFrame({"y": [0, 0], "p": [math.nan, 1.5]})
    with pytest.raises(pl.exceptions.InvalidOperationError):
        value(frame, pm.log_loss("y", "p"))
    for metric in (pm.r2, pm.mape, pm.wape, pm.roc_auc, pm.ndcg):
        assert math.isnan(value(frame, metric("y", "p")))


def test_rows_that_are_not_counted_are_not_checked():
    frame = pl.DataFrame({"y": [1, None, 7, 1], "p": [0.5, 9.0, 9.0, None], "w": [1, 1, 0, -1]})
    assert value(frame, pm.brier("y", "p", weights="w")) == 0.25


def test_an_array_is_pointed_to_compute():
    with pytest.raises(TypeError, match=r"pm\.compute"):
        pm.mae(FRAME["p"], FRAME["p"])
