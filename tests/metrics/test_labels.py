"""Labels of every dtype, and class probabilities in every form."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same, by_group, value

import polars_metrics as pm
from polars_metrics import reference

Y, P = [1, 0, 1, 1, 0, 0, 1], [1, 0, 0, 1, 1, 0, 1]
NUMBERS = [pl.Boolean, pl.Int8, pl.UInt64, pl.Float32, pl.Decimal(5, 1)]
TEXTS = [pl.String, pl.Categorical, pl.Enum(["0", "1"]), pl.Enum(["1", "x", "0"])]
MIXES = [(a, b) for kind in (NUMBERS, TEXTS) for a in kind for b in kind]


@pytest.mark.costly
@pytest.mark.parametrize(("truth", "prediction"), MIXES, ids=str)
def test_labels_compare_by_value(truth, prediction):
    text = truth in TEXTS
    frame = pl.DataFrame({"y": Y, "p": P}).cast(pl.String if text else pl.Int64)
    frame = frame.cast({"y": truth, "p": prediction})
    zero, one = ("0", "1") if text else (0, 1)
    for expr, want in [
        (pm.accuracy("y", "p"), reference.accuracy(Y, P)),
        (pm.mcc("y", "p"), reference.mcc(Y, P)),
        (pm.f1("y", "p", average="macro"), reference.f1(Y, P, average="macro")),
        (pm.f1("y", "p", pos_label=zero), reference.f1(Y, P, pos_label=0)),
        (pm.qwk("y", "p", labels=[one, zero]), reference.qwk(Y, P)),
        (pm.confusion_matrix("y", "p").list.len(), 4),
    ]:
        assert_same(value(frame, expr), want)


def test_the_worked_example():
    frame = pl.DataFrame({"y": [1, 2, 3] * 3, "p": [2, 1, 2, 1, 2, 3, 3, 1, 2]})
    assert_same(frame.select(pm.qwk("y", "p"), pm.accuracy("y", "p")).row(0), [2 / 11, 1 / 3])


def test_large_integers_stay_distinct():
    frame = pl.DataFrame({"y": [2**60, 2**60 + 1], "p": [2**60 + 1] * 2}).cast({"p": pl.UInt64})
    assert value(frame, pm.accuracy("y", "p")) == 0.5
    assert value(frame, pm.recall("y", "p", pos_label=2**60)) == 0
    assert [row["label"] for row in value(frame, pm.class_report("y", "p"))] == [2**60, 2**60 + 1]


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64])
def test_a_threshold_is_met_in_the_scores_own_dtype(dtype):
    frame = pl.DataFrame({"y": [1], "p": pl.Series([0.7]).cast(dtype), "cut": [0.7]})
    for threshold in (0.7, np.float64(0.7), "cut", pl.col("cut").max()):
        assert value(frame, pm.true_positives("y", "p", threshold=threshold)) == 1


def test_an_integer_score_is_compared_as_a_float():
    assert value(pl.DataFrame({"y": [1], "p": [0]}), pm.recall("y", "p", threshold=0.5)) == 0


def test_qwk_takes_real_ratings():
    y, p = [1.5, 2.0, 4.25], [1.0, 2.5, 3.0]
    assert_same(value(pl.DataFrame({"y": y, "p": p}), pm.qwk("y", "p")), reference.qwk(y, p))


@pytest.mark.parametrize("declared", [False, True])
def test_a_thousand_classes_make_no_larger_a_query(declared):
    def frame_of(n_classes):
        rng = np.random.default_rng(0)
        y = rng.integers(0, n_classes, 3000)
        p = np.where(rng.random(3000) < 0.6, y, rng.integers(0, n_classes, 3000))
        dtype = pl.Enum(map(str, range(n_classes))) if declared else pl.String
        frame = pl.DataFrame({"y": y, "p": p, "w": rng.random(3000), "g": rng.integers(0, 2, 3000)})
        return frame.with_columns(pl.col("y", "p").cast(pl.String).cast(dtype))

    expr = pm.f1("y", "p", average="macro", weights="w")
    few, many = (frame_of(n).lazy().group_by("g").agg(expr).explain() for n in (40, 1000))
    assert len(many) == len(few)
    y, p, w, _ = frame_of(1000).filter(g=0).cast({"y": pl.String, "p": pl.String})
    want = reference.f1(y.to_numpy(), p.to_numpy(), average="macro", weights=w)
    assert_same(by_group(frame_of(1000), expr)[0], want)


@pytest.mark.parametrize(
    "name", ["log_loss", "brier", "d2_brier", "roc_auc", "hinge", "top_k_accuracy"]
)
def test_class_scores_in_every_form(name):
    classes = ["^a.*$", "*", "{c}"]  # Text, not patterns.
    truth = [classes[i] for i in (0, 1, 2, 0, 2)]
    scores = np.random.default_rng(1).dirichlet(np.ones(3), 5)
    want = getattr(reference, name)(truth, scores, labels=classes)
    frame = pl.DataFrame({"y": truth, "array": scores}).with_columns(
        named=pl.Series([dict(zip(classes, row, strict=True)) for row in scores]),
        list=pl.col("array").arr.to_list(),
        **{f"p{i}": scores[:, i] for i in range(3)},
    )
    metric = getattr(pm, name)
    for expr in [
        metric("y", "named"),
        metric("y", "named", labels=classes[::-1]),
        metric("y", "array", labels=classes),
        metric("y", "list", labels=np.array(classes)),
        metric("y", pl.struct(cs.matches(r"^p\d$")), labels=classes),
    ]:
        assert_same(frame.select(expr).to_dicts(), [{name: want}])


def test_field_names_spell_numeric_classes():
    frame = pl.DataFrame({"y": [0, 1], "1": [0.25, 0.5], "0": [0.75, 0.5]})
    want = value(frame, pm.brier("y", "1"))
    for truth in (pl.col("y"), pl.col("y") == 1, pl.col("y") * 1.0):
        assert_same(value(frame, pm.brier(truth, pl.struct("1", "0"))), want)


def test_a_null_among_class_scores_is_a_missing_row():
    frame = pl.DataFrame({"y": ["a", "a"], "a": [0.5, None], "b": [0.5, 7.0]})
    for scores in (pl.struct("a", "b"), pl.concat_list("a", "b"), pl.concat_arr("a", "b")):
        assert value(frame, pm.brier("y", scores, labels=["a", "b"])) == 0.25


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Int128, pl.Float64, pl.Decimal(30, 0)], ids=str)
@pytest.mark.parametrize("stray", [-1, 2, 2**32 + 1, 1 - 2**32])
def test_a_stray_label_never_wraps_into_a_class(stray, dtype):
    frame = pl.DataFrame({"y": [0, stray], "p": [0, 1], "0": 0.5, "1": 0.5}).cast({"y": dtype})
    with pytest.raises(pl.exceptions.InvalidOperationError, match="labels"):
        value(frame, pm.f1("y", "p", average="macro", labels=range(2)))
    with pytest.raises(pl.exceptions.InvalidOperationError, match="no score for a class"):
        value(frame, pm.brier("y", pl.struct("0", "1")))
