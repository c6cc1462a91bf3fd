"""A scorer in scikit-learn's own tools, and on folds whose classes are not the model's."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from calls import assert_same
from sklearn import metrics as sk, model_selection as ms
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils._plotting import _validate_score_name

import polars_metrics as pm

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(120, 2)), np.exp(RNG.normal(size=120))
SIGNAL = X[:, 0] + RNG.normal(size=120)
Y, THREE = (SIGNAL > 0).astype(int), np.digitize(SIGNAL, [-0.5, 0.5])
CHURN = np.array(["stay", "churn"])[Y]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_routed_weights_reach_each_scorer_that_asks(routing):
    def scores(**scorers):
        requests = {"a": "w", "b": False, "c": "w"}
        asking = {k: x.set_score_request(sample_weight=requests[k]) for k, x in scorers.items()}
        model = LogisticRegression().set_fit_request(sample_weight=False)
        scoring = pickle.loads(pickle.dumps(asking))
        found = ms.cross_validate(model, X, Y, cv=2, scoring=scoring, params={"w": W})
        return [found[f"test_{name}"] for name in scorers]

    np.testing.assert_allclose(
        scores(a=pm.scorer("f1"), b=pm.scorer("log_loss"), c=pm.scorer("roc_auc")),
        scores(a=sk.get_scorer("f1"), b=sk.get_scorer("neg_log_loss"), c=sk.get_scorer("roc_auc")),
    )


def test_routed_weights_are_never_dropped_in_silence(routing):
    model = LogisticRegression().set_fit_request(sample_weight=True)
    with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
        ms.cross_val_score(model, X, Y, scoring=pm.scorer("f1"), params={"sample_weight": W})


def test_a_cost_for_each_row_can_be_routed(routing):
    cost = pm.scorer("expected_cost", cost_fp=1, cost_fn=0).set_score_request(cost_fn=True)
    model = LogisticRegression().fit(X, Y)
    wrong = model.predict(X) != Y
    assert_same(cost(model, X, Y, cost_fn=W), -np.mean(wrong * np.where(Y, W, 1)))


def test_a_dict_in_a_weighted_search_shares_no_scores_of_another_class():
    def search(own):
        scoring = {"theirs": "roc_auc", "own": own}
        grid = ms.GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, cv=2, refit="own")
        return grid.fit(X, CHURN, sample_weight=W).best_score_

    theirs = sk.make_scorer(
        sk.average_precision_score, response_method="predict_proba", pos_label="churn"
    )
    assert_same(search(pm.scorer("average_precision", pos_label="churn")), search(theirs))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pm.scorer("f1", pos_label="churn"), sk.make_scorer(sk.f1_score, pos_label="churn")),
        (pm.scorer("hamming_loss"), sk.make_scorer(sk.hamming_loss, greater_is_better=False)),
    ],
    ids=["higher", "lower"],
)
def test_it_tunes_a_threshold_under_routed_weights(ours, theirs, routing):
    def tune(scoring):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        scoring = scoring.set_score_request(sample_weight=True)
        tuner = ms.TunedThresholdClassifierCV(model, scoring=scoring, thresholds=5, cv=2)
        tuner.fit(X, CHURN, sample_weight=W)
        return tuner.best_threshold_, tuner.best_score_

    np.testing.assert_allclose(tune(ours), tune(theirs))


@pytest.mark.parametrize("scoring", [pm.scorer("brier"), pm.scorer("f1", threshold=0.2)], ids=repr)
def test_a_metric_of_scores_tunes_no_threshold(scoring):
    with pytest.raises(ValueError, match="cannot tune a threshold"):
        ms.TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring).fit(X, Y)


def test_permutation_importance_and_the_labels_of_curves():
    model = LogisticRegression().fit(X, Y)
    found = partial(
        permutation_importance, model, X, Y, sample_weight=W, n_repeats=2, random_state=0
    )
    ours, theirs = (found(scoring={"a": x})["a"] for x in (pm.scorer("log_loss"), "neg_log_loss"))
    np.testing.assert_allclose(ours.importances, theirs.importances)
    labels = [_validate_score_name(None, pm.scorer(x), False) for x in ("mae", "gini")]
    assert labels == ["Negative mae", "Gini"]


def test_the_ways_to_call_it_and_a_best_value():
    data = LinearRegression().fit([[0], [1]], [0, 1]), [[2], [3]], [3, 7]
    scoring = pm.scorer(pm.pinball, quantile=0.25)
    assert_same([scoring(*data, [2, 1]), scoring(*data[:2], y=data[2])], [-0.5, -0.625])
    assert_same(pm.scorer("mae", better=4)(*data), -1.5)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()], ids=str)
def test_top_k_of_two_classes(model):
    model.fit(X, CHURN)
    assert_same(pm.scorer("top_k_accuracy", k=1)(model, X, CHURN), model.score(X, CHURN))


@pytest.mark.parametrize("y", [Y, THREE], ids=["two", "three"])
def test_a_fold_that_lacks_a_class(y):
    model, kept = LogisticRegression().fit(X, y), y != 0
    want = sk.log_loss(y[kept], model.predict_proba(X[kept]), labels=model.classes_)
    assert_same(pm.scorer("log_loss")(model, X[kept], y[kept]), -want)


@pytest.mark.parametrize("name", ["roc_auc", "brier", "average_precision"])
@pytest.mark.parametrize(
    ("seen", "says"), [(Y * 0, "one class, 0"), (Y, "the class 2"), (THREE**2, "the class 2")]
)
def test_a_class_that_the_model_never_saw_raises(name, seen, says):
    with pytest.raises(ValueError, match=says):
        pm.scorer(name)(DecisionTreeClassifier().fit(X, seen), X, THREE)


def test_a_named_positive_class_and_a_missing_label_need_no_score():
    model = LogisticRegression().fit(X, Y)
    want = sk.roc_auc_score(THREE == 1, model.decision_function(X))
    assert_same(pm.scorer("roc_auc", pos_label=1)(model, X, THREE), want)
    holed = pd.Series([None, *Y[1:]], dtype="Int64")
    assert_same(
        pm.scorer("roc_auc")(model, X, holed), sk.get_scorer("roc_auc")(model, X[1:], Y[1:])
    )


def test_a_label_that_a_forest_never_saw_scores_zero():
    y = np.column_stack([Y, THREE == 1, X[:, 1] > 1])
    forest = RandomForestClassifier(3, random_state=0).fit(X, y * [1, 1, 0])
    scores = np.column_stack([*(p[:, 1] for p in forest.predict_proba(X)[:2]), np.zeros(len(X))])
    has_pair = y.any(axis=1) & ~y.all(axis=1)
    want = -sk.label_ranking_loss(y[has_pair], scores[has_pair])
    assert_same(pm.scorer("label_ranking_loss")(forest, X, y), want)


@pytest.mark.slow
def test_scikit_learn_is_needed_only_to_make_a_scorer():
    code = "import sys; sys.modules['sklearn'] = None; import polars_metrics as m; m.scorer('mae')"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "scorer needs scikit-learn" in run.stderr.splitlines()[-1]


def test_outliers_as_the_positive_class_and_scores_of_pairs_of_classes():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = np.where(abs(x).max(axis=1) > 2, -1, 1)
    detector = IsolationForest(n_estimators=10, random_state=0).fit(x)
    want = sk.average_precision_score(y == -1, -detector.decision_function(x))
    assert pm.scorer("average_precision", pos_label=-1)(detector, x, y) == pytest.approx(want)
    three = np.digitize(x[:, 0], [-0.5, 0.5])
    pairwise = make_pipeline(SVC(decision_function_shape="ovo")).fit(x, three)
    with pytest.raises(ValueError, match="pairs of classes"):
        pm.scorer("roc_auc")(pairwise, x, three)


@pytest.mark.parametrize("name", ["mcc", "positive_likelihood_ratio"])
def test_an_undefined_score_does_not_win_the_choice_of_a_threshold(name):
    tuner = ms.TunedThresholdClassifierCV(
        LogisticRegression(), scoring=pm.scorer(name), thresholds=9, cv=2, store_cv_results=True
    )
    scores = tuner.fit(X, Y).cv_results_["scores"]
    assert not np.isnan(scores).any()
    assert sk.matthews_corrcoef(Y, tuner.predict(X)) > 0.2


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_undefined_score_does_not_win_the_choice_of_a_penalty():
    rare = (SIGNAL > 0.7).astype(int)
    search = LogisticRegressionCV(Cs=[1e-6, 1.0], cv=2, scoring=pm.scorer("mcc")).fit(X, rare)
    assert np.ravel(search.C_)[0] == 1
    assert np.isnan(pm.scorer("mcc")(LogisticRegression(C=1e-6).fit(X, rare), X, y_true=rare))


def test_a_metric_without_weights_is_given_none():
    scoring, given = pm.scorer("kendall_tau"), {"sample_weight": W}
    search = ms.GridSearchCV(LinearRegression(), {}, cv=2, scoring=scoring)
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        search.fit(X, X[:, 0], **given)
    assert search.best_score_ == pytest.approx(1)
    with pytest.raises(TypeError, match="takes no weights"):
        scoring(search, X, X[:, 0], **given)
    with sklearn.config_context(enable_metadata_routing=True):
        model = LinearRegression().set_fit_request(sample_weight=True)
        scores = ms.cross_val_score(model, X, X[:, 0], cv=2, scoring=scoring, params=given)
    assert scores == pytest.approx([1, 1])
