"""Arrays, scikit-learn's estimators, and frames from pandas and PyArrow."""

import io
import math
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from calls import FIRST, ROWWISE, assert_same, make_frame, value
from polars.testing import assert_frame_equal
from sklearn import datasets, metrics as sk
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import LinearSVC

import polars_metrics as pm

FRAME = make_frame(3)


@pytest.mark.costly
@pytest.mark.parametrize("call", [c.weighted() if c.takes_weights else c for c in FIRST], ids=str)
def test_compute_equals_the_expression(call):
    def array(name):
        is_ragged = FRAME[name].dtype == pl.List and FRAME[name].list.len().n_unique() > 1
        return np.array(FRAME[name].to_list(), dtype=object if is_ragged else None)

    options = {**call.options, **{k: array(x) for k, x in call.column_options.items()}}
    options |= dict(zip(["upper"], map(array, call.inputs[2:]), strict=False))
    got = pm.compute(call.name, *map(array, call.inputs[:2]), **options)
    assert_same(got, value(FRAME, call.expr()))


@pytest.mark.parametrize(
    "kind",
    [
        list,
        tuple,
        pl.Series,
        pd.Series,
        lambda x: pd.Series(x, index=[5, 3, 1], dtype="category"),
        lambda x: pd.DataFrame({"only": x}),
        lambda x: np.array(x)[:, None],
        lambda x: np.array(x, dtype=object),
        lambda x: pl.Series(x).to_arrow(),
    ],
)
def test_any_kind_of_array(kind):
    assert pm.compute(pm.mae, kind([1.0, 2.5, 4.0]), kind([2, 2, 2]), weights=kind([1, 2, 1])) == 1
    assert pm.compute(partial(pm.recall, pos_label="a"), kind([*"aab"]), kind([*"abb"])) == 0.5


def test_missing_nan_undefined_and_other_shapes():
    for missing in ([1, None], pd.Series([1, math.nan]), np.ma.masked_equal([1, 9], 9)):
        assert pm.compute("mae", missing, [3, 3]) == 2
    assert math.isnan(pm.compute("mae", np.array([1, math.nan]), 3))
    assert pm.compute("r2", [1, 1], [1, 2]) is None and pm.compute("mae", [], []) is None
    assert pm.compute(ROWWISE[0].name, [3, 5], [1, 1]) == [2, 4]
    assert pm.compute("mean_score", None, [True, False]) == pm.compute("mean_score", [0, 1]) == 0.5
    assert pm.compute("recall_at_k", [[0], [1]], [[0, 1], [0, 2]], k=2) == 0.5


@pytest.mark.parametrize("classes", [[*"cab"], [7, 3, 5], [True, False], range(40)], ids=str)
def test_a_matrix_is_class_scores_in_sorted_order(classes):
    rng = np.random.default_rng(0)
    y, p = np.resize(classes, 200), rng.dirichlet(np.ones(len(classes)), 200)
    assert_same(pm.compute("log_loss", y, p), sk.log_loss(y, p))
    assert_same(pm.compute("accuracy", y, p.tolist()), np.mean(np.unique(y)[p.argmax(1)] == y))
    named = pd.DataFrame(p, columns=np.unique(y)).iloc[:, ::-1]
    assert_same(pm.compute("log_loss", y, named), sk.log_loss(y, p))


def test_nested_lists_are_indicators_or_labels():
    y, p = [[0, 1], [1, 0]], [[1, 0], [1, 0]]
    assert pm.compute("f1", y, p, average="micro") == sk.f1_score(y, p, average="micro") == 0.5
    assert pm.compute("f1", [["a"], ["b"]], [["a"], ["a", "b"]], average="micro") == 0.8


@pytest.mark.parametrize(
    ("arguments", "options", "error", "says"),
    [
        (("mae", [1, 2], [1]), {}, ValueError, "`y_true` has 2, `y_pred` has 1"),
        (("mae", [1], [1]), {"weights": [1, 2]}, ValueError, "`weights` has 2"),
        (("mae", "y", "p"), {}, TypeError, "must be an array, a list or a Series, not str"),
        (("mae", [1], [1]), {"sample_weight": [1]}, TypeError, "argument 'sample_weight'"),
        (("log_loss", [1, 2], np.eye(3)[:2]), {}, ValueError, "3 classes, but `y_true` holds 2"),
        (("brier", [1], [7]), {}, pl.exceptions.InvalidOperationError, "^brier: `y_pred` holds"),
        (("ndcg", np.eye(2), np.eye(2) / 2), {}, TypeError, "^ndcg: "),
    ],
)
def test_compute_refuses(arguments, options, error, says):
    with pytest.raises(error, match=says):
        pm.compute(*arguments, **options)


X, KIND = datasets.make_classification(240, n_informative=6, n_classes=5, random_state=0)
TEXT = np.array(["elm", "ash", "yew", "oak", "fir"])[KIND]
CHURN = np.where(KIND < 2, "churn", "stay")
LOGISTIC = LogisticRegression(max_iter=500)


def _of_churn(function, **options):
    return sk.make_scorer(function, pos_label="churn", **options)


@pytest.mark.costly
@pytest.mark.parametrize(
    ("model", "y", "ours", "theirs"),
    [
        (Ridge(), KIND, pm.scorer(pm.mae), "neg_mean_absolute_error"),
        (LOGISTIC, KIND < 2, pm.scorer("average_precision"), "average_precision"),
        (LOGISTIC, CHURN, pm.scorer("roc_auc"), "roc_auc"),
        (LinearSVC(), CHURN, pm.scorer("roc_auc", pos_label="churn"), "roc_auc"),
        (LOGISTIC, CHURN, pm.scorer("log_loss"), "neg_log_loss"),
        (LOGISTIC, CHURN, pm.scorer("f1", pos_label="churn"), _of_churn(sk.f1_score)),
        (
            LOGISTIC,
            CHURN,
            pm.scorer("f1", pos_label="churn", threshold=0.5),
            _of_churn(sk.f1_score),
        ),
        (
            LOGISTIC,
            CHURN,
            pm.scorer("average_precision", pos_label="churn"),
            _of_churn(sk.average_precision_score, response_method="decision_function"),
        ),
        (LOGISTIC, pd.Series(TEXT), pm.scorer(partial(pm.f1, average="macro")), "f1_macro"),
        (LOGISTIC, TEXT, pm.scorer("log_loss"), "neg_log_loss"),
        (LOGISTIC, TEXT, pm.scorer("roc_auc", multi_class="ovo"), "roc_auc_ovo"),
        (LOGISTIC, KIND * 3 + 1, pm.scorer("top_k_accuracy", k=2), "top_k_accuracy"),
        (
            LinearSVC(),
            TEXT,
            pm.scorer("hinge"),
            sk.make_scorer(
                sk.hinge_loss, response_method="decision_function", greater_is_better=False
            ),
        ),
        (RandomForestClassifier(5, random_state=0), X[:, :3] > 0, pm.scorer("roc_auc"), "roc_auc"),
    ],
)
def test_cross_validation_equals_scikit_learns(model, y, ours, theirs):
    got = cross_val_score(
        model, X, y, scoring=pickle.loads(pickle.dumps(ours)), cv=3, error_score="raise"
    )
    np.testing.assert_allclose(got, cross_val_score(model, X, y, scoring=theirs, cv=3))


@pytest.mark.slow
def test_two_processes_score_text_labels_and_many_classes():
    gini = cross_val_score(LOGISTIC, X, CHURN, scoring=pm.scorer(pm.gini), n_jobs=2)
    np.testing.assert_allclose(gini, 2 * cross_val_score(LOGISTIC, X, CHURN, scoring="roc_auc") - 1)
    hits = pm.define("hits", lambda y, p: y == p, better="higher")
    weights, grid = 1.0 + KIND, {"C": [1e-3, 0.1, 10]}
    for y, ours, theirs in [(TEXT, "log_loss", "neg_log_loss"), (KIND, hits, "accuracy")]:
        searches = (
            GridSearchCV(LOGISTIC, grid, scoring=x, cv=3, n_jobs=2).fit(X, y, sample_weight=weights)
            for x in (pm.scorer(ours), theirs)
        )
        np.testing.assert_allclose(*(x.cv_results_["mean_test_score"] for x in searches))


def test_the_sign_and_what_is_undefined():
    model = Ridge().fit([[0], [1]], [5, 5])
    assert [pm.scorer("mean_error")(model, [[0]], [y]) for y in (3, 7)] == [-2, -2]
    assert pm.scorer("mae", better="higher")(model, [[0]], [3]) == 2
    assert math.isnan(pm.scorer("r2")(model, [[0], [1]], [1, 1]))
    fitted = LogisticRegression(max_iter=500).fit(X, TEXT)
    want = -sk.log_loss(TEXT[:2], fitted.predict_proba(X[:2]), labels=fitted.classes_)
    assert_same(pm.scorer("log_loss")(fitted, X[:2], TEXT[:2]), want)


@pytest.mark.parametrize(
    ("use", "error", "says"),
    [
        (lambda: pm.scorer("selection_rate"), ValueError, "has no direction"),
        (lambda: pm.scorer("ndcg"), ValueError, "needs more than a truth"),
        (lambda: pm.scorer("roc_curve"), ValueError, "does not give one number"),
        (lambda: pm.scorer("fbeta"), TypeError, "argument: 'beta'"),
        (lambda: pm.scorer("f1", average="mean"), ValueError, "`average` must be"),
        (lambda: pm.scorer("mae", weights=[1, 2]), TypeError, "`sample_weight`"),
        (
            lambda: pm.scorer("brier")(LinearSVC().fit(X, CHURN), X, CHURN),
            TypeError,
            "LinearSVC lacks",
        ),
        (
            lambda: pm.scorer("lift")(LinearSVC().fit(X, CHURN), X, CHURN),
            ValueError,
            "needs pos_label=",
        ),
    ],
)
def test_scorer_refuses(use, error, says):
    with pytest.raises(error, match=says):
        use()


HOLES = make_frame(3, n=300, holes=0.1).select("g", "tree", "real", "real_hat", "other_hat")
TABLES = {
    "evaluate": lambda x: pm.evaluate(x, "real", "real_hat", "mae", by="tree", ci=0.9),
    "compare": lambda x: pm.compare(x, "real", "real_hat", "other_hat", "mae", by="g"),
    "compare_groups": lambda x: pm.compare_groups(x, "real", "real_hat", "mae", by="g"),
    "leaderboard": lambda x: pm.leaderboard(x, "real", ["real_hat", "other_hat"], "mae"),
    "worst_segments": lambda x: pm.worst_segments(x, "real", "g", "mae", by="g"),
    "drift": lambda x: pm.drift(x, x, ["real", "tree"], by="g"),
    "report": lambda x: pm.report(x, None, "real", "mean_score").tables["overall"],
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_pandas_or_arrow_is_a_polars_frame(name):
    awkward = HOLES.to_pandas().set_index("g").astype({"tree": "category"})
    awkward[0] = [1, "a", None] * 100
    for frame in (HOLES.to_arrow(), HOLES.to_pandas(), awkward):
        assert_frame_equal(TABLES[name](frame), TABLES[name](HOLES))


def test_an_ordered_categorical_keeps_its_order_and_a_column_of_objects_is_named():
    grade = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"y": ["low", "mid", "high", None], "p": ["mid", "mid", "high", "low"]})
    want = sk.cohen_kappa_score([0, 1, 2], [1, 1, 2], weights="quadratic")
    assert_same(pm.evaluate(frame.astype(grade), "y", "p", "qwk")["value"].item(), want)
    with pytest.raises(TypeError, match="column 'y': it holds int and str"):
        pm.evaluate(pd.DataFrame({"y": [1, "a"]}), "y", 0, "mae")


ELSEWHERE = """
import sys
import polars as pl
pl.LazyFrame.deserialize(sys.stdin.buffer).collect().write_ipc(sys.stdout.buffer)
"""


@pytest.mark.costly
@pytest.mark.parametrize("name", ["evaluate", "compare", "compare_groups", "leaderboard", "drift"])
def test_a_tables_plan_runs_in_another_process(name):
    plan = TABLES[name](HOLES.lazy()).serialize()
    result = subprocess.check_output([sys.executable, "-c", ELSEWHERE], input=plan)
    assert_frame_equal(pl.read_ipc(io.BytesIO(result)), TABLES[name](HOLES))
