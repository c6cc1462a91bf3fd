"""Many labels in a row, label metrics from class scores, and subsets of classes."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same, by_group, falls_back, nan_as_none, value
from polars.testing import assert_frame_equal
from sklearn import metrics as sk

import polars_metrics as pm
from polars_metrics import reference

RNG, N, TAGS = np.random.default_rng(0), 90, ["art", "law", "^sea$", "war"]
Y = RNG.random((N, 4)) < [0.5, 0.3, 0.2, 0.05]
SCORES = (0.3 * Y + 0.7 * RNG.random((N, 4))).round(1)
P, W, G = SCORES >= 0.6, RNG.integers(0, 4, N), np.arange(N) % 9


def as_struct(table, names=TAGS):
    return pl.Series([dict(zip(names, row, strict=True)) for row in table.tolist()])


def as_lists(table, names=TAGS):
    return [[name for name, has in zip(names, row, strict=True) if has] for row in table]


FRAME = pl.DataFrame(
    {
        "g": G,
        "w": W,
        **{f"{side}_array": table for side, table in [("y", Y), ("p", P * 1), ("s", SCORES)]},
        **{f"{side}_struct": as_struct(table) for side, table in [("y", Y), ("p", P)]},
        "s_struct": as_struct(SCORES[:, ::-1], TAGS[::-1]),
        **{f"{side}_list": as_lists(table) for side, table in [("y", Y), ("p", P)]},
        **{f"{side}_ids": as_lists(table, range(4)) for side, table in [("y", Y), ("p", P)]},
    }
)
LAYOUTS = [
    (("y_array", "p_array"), {}),
    (("y_struct", "s_struct"), {"threshold": 0.6}),
    (("y_list", "p_list"), {"labels": TAGS}),
    (("y_list", "p_list"), {}),
    (("y_ids", "p_ids"), {}),
]
RATES = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
}
CALLS = [
    *(
        (name, {"average": average}, partial(peer, average=average, zero_division=0))
        for name, peer in RATES.items()
        for average in ("micro", "macro", "weighted", "samples")
    ),
    (
        "fbeta",
        {"beta": 2, "average": "macro"},
        partial(sk.fbeta_score, beta=2, average="macro", zero_division=0),
    ),
    ("accuracy", {}, sk.accuracy_score),
    ("hamming_loss", {}, sk.hamming_loss),
]


@pytest.mark.costly
@pytest.mark.parametrize(("name", "options", "peer"), CALLS, ids=[f"{n}-{o}" for n, o, _ in CALLS])
def test_every_layout_equals_scikit_learn_and_the_twin(name, options, peer):
    for inputs, more in LAYOUTS:
        if name == "hamming_loss" and not more and "array" not in inputs[0]:
            continue
        for weights in (None, "w"):
            expr, w = (
                getattr(pm, name)(*inputs, **options, **more, weights=weights),
                W if weights else np.ones(N),
            )
            held = (Y | P).any(axis=1) | (options.get("average") != "samples")
            assert_same(value(FRAME, expr), peer(Y[held], P[held], sample_weight=w[held]))
            is_seen_only = not more and "array" not in inputs[0]
            tables = {g: (Y[g == G], P[g == G]) for g in range(9)}
            twin = partial(getattr(reference, name), **options)
            want = {
                g: nan_as_none(twin(*(map(as_lists, x) if is_seen_only else x), weights=w[g == G]))
                for g, x in tables.items()
            }
            for engine in ("streaming", "in-memory"):
                assert_same(by_group(FRAME, expr, engine), want)
            assert_same(dict(FRAME.select("g", expr.over("g")).iter_rows()), want)
            assert value(FRAME.clear(), expr) is None
            assert is_seen_only or not falls_back(FRAME.lazy().group_by("g").agg(expr))


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@pytest.mark.parametrize(
    ("name", "peer"),
    [("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)],
)
def test_scores_of_many_labels(name, peer, average):
    for inputs in [("y_array", "s_array"), ("y_struct", "s_struct")]:
        expr = getattr(pm, name)(*inputs, average=average, weights="w")
        assert_same(value(FRAME, expr), peer(Y, SCORES, average=average, sample_weight=W))
        twin = partial(getattr(reference, name), average=average)
        want = {
            g: nan_as_none(twin(Y[g == G], SCORES[g == G], weights=W[g == G])) for g in range(9)
        }
        assert_same(by_group(FRAME, expr), want)


def test_the_hamming_loss_of_lists_needs_all_the_labels():
    frame = pl.DataFrame({"y": [["a"], ["b"]], "p": [["a", "c"], ["a"]]})
    with pytest.raises(TypeError, match="Pass them all as labels="):
        value(frame, pm.hamming_loss("y", "p"))
    assert_same(value(frame, pm.hamming_loss("y", "p", labels=list("abcd"))), 3 / 8)
    enums = frame.cast(pl.List(pl.Enum(list("abcde"))))
    assert_same(value(enums, pm.hamming_loss("y", "p")), 3 / 10)


@pytest.mark.parametrize("width", [4, 40])
def test_what_neither_side_holds_is_left_out_of_a_mean(width):
    y, names = np.zeros((3, width), dtype=bool), [f"x{i}" for i in range(width)]
    y[0, :2] = True
    frame = pl.LazyFrame({"array": y, "list": as_lists(y, names)})
    for column, more in [("array", {}), ("list", {"labels": names})]:
        for average in ("samples", "macro"):
            expr = pm.f1(column, column, average=average, **more)
            assert frame.select(expr).collect().item() == 1
            assert frame.tail(2).select(expr).collect().item() is None
    if width == 4:
        f1, padded = partial(pm.f1, average="samples"), frame.collect()[[0] * 10 + [1] * 90]
        # The 90 empty rows are no evidence, so the bound is at most Wilson's for ten rows.
        lower = pm.evaluate(padded, "list", "list", f1, ci=0.9)["lower"].item()
        assert 0.7 < lower <= 10 / (10 + 1.645**2)
    named = pm.f1("list", "list", average="macro", classes=["x0", "x3"])
    assert frame.select(named).collect().item() == 0.5


@pytest.mark.parametrize(
    "texts",
    [
        ("['a', 'b']", "['a']"),
        ("['a'\n 'b']", "[]"),
        ('["a","b"]', '["b","a"]'),
        ("[1, 2]", "[1]"),
        ("[1 2]", "[1 3]"),
    ],
)
def test_printed_lists_are_refused(texts):
    frame = pl.LazyFrame({"y": texts, "p": texts[:1] * 2, "g": 0})
    grouped = frame.group_by("g").agg(pm.f1("y", "p", average="micro"))
    assert not falls_back(grouped)
    for query in (grouped, pm.evaluate(frame, "y", "p", "accuracy")):
        with pytest.raises(pl.exceptions.PolarsError, match="Lists that were turned into text"):
            query.collect()
    assert frame.select(pm.accuracy("y", "p", labels=texts)).collect().item() == 0.5
    assert frame.cast({"y": pl.Enum(texts)}).select(pm.accuracy("y", "p")).collect().item() == 0.5


@pytest.mark.parametrize(
    "texts", [("[CLS]", "[SEP]"), ("[0, 10]", "[11, 20]"), ("[0-9]", "[10-19]")]
)
def test_a_class_may_have_brackets(texts):
    assert value(pl.DataFrame({"y": texts, "p": texts[:1] * 2}), pm.accuracy("y", "p")) == 0.5


def test_more_labels_than_stream():
    y, p = RNG.random((2, 50, 40)) < 0.1
    frame = pl.DataFrame({"y": y, "p": p})
    assert_same(
        value(frame, pm.f1("y", "p", average="macro")),
        sk.f1_score(y, p, average="macro", zero_division=0),
    )


def test_the_report_of_many_labels():
    want = nan_as_none(reference.class_report(Y, P, labels=TAGS))
    assert_same([line["f1"] for line in want], list(sk.f1_score(Y, P, average=None)))
    assert_same(value(FRAME, pm.class_report("y_struct", "p_struct")), want)
    assert_same(
        value(FRAME, pm.class_report("y_list", "p_list")),
        sorted(want, key=lambda line: line["label"]),
    )


def test_an_empty_list_is_an_answer_and_a_null_is_not():
    frame = pl.DataFrame(
        {"y": [[], ["a", "a"], None, ["a", None], ["b"]], "p": [[], ["a"], ["a"], ["a"], []]}
    )
    table = pm.evaluate(frame, "y", "p", ["accuracy", partial(pm.recall, average="micro")])
    assert_same(table.select("value", "n", "n_missing").rows(), [(2 / 3, 3, 2), (0.5, 3, 2)])
    nan = pl.DataFrame({"y": np.eye(2), "p": np.array([[math.nan, 0], [0, 1]])})
    assert math.isnan(value(nan, pm.f1("y", "p", average="macro", threshold=0.5)))


def test_intervals_and_verdicts_of_many_labels():
    metrics = {a: partial(pm.f1, average=a) for a in ("micro", "macro", "samples")} | {
        "all": "accuracy",
        "hamming": partial(pm.hamming_loss, labels=TAGS),
    }
    frame = FRAME.with_columns(none=pl.col("p_list").list.head(0))
    lists, arrays = (
        pm.evaluate(frame, f"y_{x}", f"p_{x}", metrics, ci=0.9, n_resamples=300)
        for x in ("list", "array")
    )
    assert_frame_equal(
        lists.drop("model").remove(metric="macro"), arrays.drop("model").remove(metric="macro")
    )
    assert lists.select("lower", "upper").row(1) == pytest.approx(
        arrays.select("lower", "upper").row(1), abs=0.04
    )
    verdicts = pm.compare(frame, "y_list", "p_list", "none", metrics, n_resamples=50)
    assert verdicts["verdict"][:3].to_list() == ["better"] * 3


@pytest.mark.parametrize(
    ("expr", "error", "message"),
    [
        (pm.f1("y_list", "p_list"), TypeError, "pass average="),
        (pm.accuracy("y_list", "p_array"), TypeError, "does not fit `y_true`"),
        (pm.accuracy("y_array", "p_list"), TypeError, "does not fit `y_true`"),
        (pm.accuracy("y_list", "p_ids"), TypeError, "does not fit `y_true`"),
        (pm.accuracy("y_list", "g"), TypeError, "does not fit `y_true`"),
        (pm.roc_auc("y_list", "s_struct"), TypeError, "does not fit `y_true`"),
        (
            pm.accuracy("y_array", pl.struct("g", "w")),
            TypeError,
            "a value for each label of `y_true`, 4 in all",
        ),
        (
            pm.accuracy(pl.struct(a="g", b="w"), pl.struct(p_b="g", p_a="w")),
            ValueError,
            "out of step",
        ),
        (pm.mcc("y_list", "g"), TypeError, "takes one label in each row"),
        (pm.f1("g", "w", average="samples"), ValueError, "needs many labels"),
        (pm.f1("g", "w", average="macro", classes=["a"]), TypeError, "cannot hold `classes`"),
        (pm.accuracy("y_array", "s_array"), pl.exceptions.InvalidOperationError, "pass threshold="),
        (
            pm.accuracy(*[pl.col("p_array").arr.to_list()] * 2),
            pl.exceptions.InvalidOperationError,
            "looks like indicators",
        ),
        (
            pm.accuracy("y_list", "p_list", labels=["art"]),
            pl.exceptions.InvalidOperationError,
            "outside `labels`",
        ),
    ],
)
def test_bad_input(expr, error, message):
    with pytest.raises(error, match=message):
        value(FRAME, expr)


KINDS = np.array(["cat", "dog", "eel"])
SHARES = RNG.integers(1, 4, (N, 3))
SHARES, TRUTH = SHARES / SHARES.sum(axis=1, keepdims=True), RNG.choice(KINDS, N)
TOP = KINDS[SHARES.argmax(axis=1)]
ANIMALS = pl.DataFrame(
    {"g": G, "y": TRUTH, "top": TOP, "struct": as_struct(SHARES, KINDS.tolist()), "array": SHARES}
)


def test_one_table_from_a_matrix_of_probabilities():
    metrics = ["log_loss", "roc_auc", "accuracy", partial(pm.f1, average="macro")]
    want = [
        sk.log_loss(TRUTH, SHARES),
        sk.roc_auc_score(TRUTH, SHARES, multi_class="ovr"),
        sk.accuracy_score(TRUTH, TOP),
        sk.f1_score(TRUTH, TOP, average="macro"),
    ]
    assert_same(pm.evaluate(ANIMALS, "y", "struct", metrics)["value"].to_list(), want)
    assert_same(pm.evaluate(ANIMALS, "y", "array", metrics, labels=KINDS)["value"].to_list(), want)
    against = partial(
        pm.compare, ANIMALS, "y", baseline=pl.col("top").reverse(), metrics=metrics[2:]
    )
    assert_frame_equal(against("struct").drop("model"), against("top").drop("model"))
    micro = pm.roc_auc("y", "struct", average="micro")
    assert_same(
        value(ANIMALS, micro), sk.roc_auc_score(TRUTH, SHARES, multi_class="ovr", average="micro")
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (name, {})
        for name in [
            "roc_auc",
            "average_precision",
            "ks",
            "log_loss",
            "brier",
            "ece",
            "hinge",
            "roc_curve",
        ]
    ]
    + [("recall", {"threshold": 0.4})],
)
def test_pos_label_takes_one_class_against_the_rest(name, options):
    metric, dog = (
        partial(getattr(pm, name), pos_label="dog", **options),
        pl.col("struct").struct.field("dog"),
    )
    assert_same(by_group(ANIMALS, metric("y", "struct")), by_group(ANIMALS, metric("y", dog)))


def test_the_calibration_of_class_scores_is_of_the_top_class():
    top = ANIMALS.with_columns(is_right=pl.col("y") == pl.col("top"), p=SHARES.max(axis=1))
    for metric in (pm.ece, pm.calibration_curve):
        assert_same(by_group(top, metric("y", "struct")), by_group(top, metric("is_right", "p")))


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize(
    "classes", [["eel", "cat"], ["dog", "yak"], ["cat", *map(str, range(40))]], ids=lambda x: x[1]
)
def test_a_subset_of_the_classes_is_scikit_learns_labels(classes, average):
    for name, peer in RATES.items():
        want = peer(TRUTH, TOP, labels=classes, average=average, zero_division=0)
        assert_same(
            value(ANIMALS, getattr(pm, name)("y", "top", average=average, classes=classes)), want
        )
    chosen = {"average": average, "classes": classes}
    want = {
        g: nan_as_none(reference.specificity(TRUTH[g == G], TOP[g == G], **chosen))
        for g in range(9)
    }
    assert_same(by_group(ANIMALS, pm.specificity("y", "top", **chosen)), want)
    want = sk.f1_score(Y, P, labels=[3, 0], average=average)
    for inputs in [("y_struct", "p_struct"), ("y_list", "p_list")]:
        assert_same(value(FRAME, pm.f1(*inputs, average=average, classes=["war", "art"])), want)


def test_a_subset_has_one_interval_whether_it_streams_or_not():
    few, many = (
        partial(pm.f1, average="micro", classes=["cat", "dog", *map(str, range(n))])
        for n in (0, 20)
    )
    assert_same(
        value(ANIMALS, pm.confidence_interval("y", "top", many)),
        value(ANIMALS, pm.confidence_interval("y", "top", few)),
    )
    with pytest.raises(pl.exceptions.InvalidOperationError, match="the class 'Cat' occurs nowhere"):
        pm.evaluate(ANIMALS, "y", "top", partial(pm.f1, average="macro", classes=["Cat"]))
