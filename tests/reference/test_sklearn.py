"""Each twin against scikit-learn or SciPy, wherever they have the metric."""

from functools import partial

import numpy as np
import pytest
from calls import assert_same
from scipy import stats
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from polars_metrics import reference as ref

RNG = np.random.default_rng(0)
N = 200
W = RNG.uniform(0.1, 3, N)
REAL = RNG.normal(size=N), RNG.normal(size=N)
AMOUNTS = RNG.gamma(2, size=N), RNG.gamma(2, size=N)
FLAGS = RNG.integers(0, 2, N), RNG.integers(0, 2, N)
GRADES = RNG.integers(0, 4, N), RNG.integers(0, 4, N)
PROBABILITY = FLAGS[0], RNG.integers(0, 21, N) / 20
PROBABILITIES = GRADES[0], RNG.dirichlet(np.ones(4), N)


def _pair(twin, peer, data, ours=None, theirs=None):
    ours = ours or {}
    label = f"{twin.__name__}-{ours}-{np.ndim(data[1])}"
    return pytest.param(
        partial(twin, *data, **ours), partial(peer, *data, **(theirs or ours)), id=label
    )


def _cell(i):
    return lambda y, p, sample_weight: sk.confusion_matrix(y, p, sample_weight=sample_weight).flat[
        i
    ]


def _ratio(i):
    return lambda y, p, sample_weight: sk.class_likelihood_ratios(
        y, p, sample_weight=sample_weight
    )[i]


def _of_negatives(peer):
    return partial(peer, pos_label=0)


RATES = [
    (ref.precision, sk.precision_score),
    (ref.recall, sk.recall_score),
    (ref.f1, sk.f1_score),
    (ref.jaccard, sk.jaccard_score),
]
PAIRS = [
    _pair(ref.mae, sk.mean_absolute_error, REAL),
    _pair(ref.mse, sk.mean_squared_error, REAL),
    _pair(ref.rmse, sk.root_mean_squared_error, REAL),
    _pair(ref.mape, sk.mean_absolute_percentage_error, REAL),
    _pair(ref.median_absolute_error, sk.median_absolute_error, REAL),
    _pair(ref.r2, sk.r2_score, REAL),
    _pair(ref.explained_variance, sk.explained_variance_score, REAL),
    _pair(ref.d2_absolute_error, sk.d2_absolute_error_score, REAL),
    _pair(ref.pinball, sk.mean_pinball_loss, REAL, {"quantile": 0.8}, {"alpha": 0.8}),
    _pair(ref.d2_pinball, sk.d2_pinball_score, REAL, {"quantile": 0.8}, {"alpha": 0.8}),
    _pair(ref.msle, sk.mean_squared_log_error, AMOUNTS),
    _pair(ref.rmsle, sk.root_mean_squared_log_error, AMOUNTS),
    _pair(ref.poisson_deviance, sk.mean_poisson_deviance, AMOUNTS),
    _pair(ref.gamma_deviance, sk.mean_gamma_deviance, AMOUNTS),
    *(
        _pair(twin, peer, AMOUNTS, {"power": power})
        for twin, peer in [
            (ref.tweedie_deviance, sk.mean_tweedie_deviance),
            (ref.d2_tweedie, sk.d2_tweedie_score),
        ]
        for power in (-1, 0, 1, 1.5, 2, 3)
    ),
    _pair(ref.true_negatives, _cell(0), FLAGS),
    _pair(ref.false_positives, _cell(1), FLAGS),
    _pair(ref.false_negatives, _cell(2), FLAGS),
    _pair(ref.true_positives, _cell(3), FLAGS),
    _pair(ref.positive_likelihood_ratio, _ratio(0), FLAGS),
    _pair(ref.negative_likelihood_ratio, _ratio(1), FLAGS),
    _pair(ref.specificity, _of_negatives(sk.recall_score), FLAGS),
    _pair(ref.npv, _of_negatives(sk.precision_score), FLAGS),
    _pair(ref.fbeta, sk.fbeta_score, FLAGS, {"beta": 2}),
    *(_pair(twin, peer, FLAGS) for twin, peer in RATES),
    *(
        _pair(twin, peer, GRADES, {"average": average})
        for twin, peer in RATES
        for average in ("macro", "micro", "weighted")
    ),
    _pair(ref.accuracy, sk.accuracy_score, GRADES),
    _pair(ref.balanced_accuracy, sk.balanced_accuracy_score, GRADES),
    _pair(ref.mcc, sk.matthews_corrcoef, GRADES),
    _pair(ref.mcc, sk.matthews_corrcoef, FLAGS),
    _pair(ref.qwk, sk.cohen_kappa_score, GRADES, {}, {"weights": "quadratic"}),
    *(
        _pair(ref.cohen_kappa, sk.cohen_kappa_score, GRADES, {"weighting": w}, {"weights": w})
        for w in (None, "linear", "quadratic")
    ),
    *(
        _pair(twin, peer, data)
        for twin, peer in [
            (ref.log_loss, sk.log_loss),
            (ref.brier, sk.brier_score_loss),
            (ref.d2_log_loss, sk.d2_log_loss_score),
            (ref.d2_brier, sk.d2_brier_score),
            (ref.hinge, sk.hinge_loss),
            (ref.average_precision, sk.average_precision_score),
        ]
        for data in (PROBABILITY, PROBABILITIES)
    ),
    _pair(ref.top_k_accuracy, sk.top_k_accuracy_score, PROBABILITIES, {"k": 2}),
    _pair(ref.roc_auc, sk.roc_auc_score, PROBABILITY),
    _pair(ref.roc_auc, sk.roc_auc_score, PROBABILITY, {"max_fpr": 0.3}),
    *(
        _pair(ref.roc_auc, sk.roc_auc_score, PROBABILITIES, {"multi_class": "ovr", "average": a})
        for a in ("macro", "weighted")
    ),
]


@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize(("twin", "peer"), PAIRS)
def test_twin_equals_sklearn(twin, peer, weights):
    assert_same(twin(weights=weights), float(peer(sample_weight=weights)))


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_one_vs_one_auc(average):
    options = {"multi_class": "ovo", "average": average}
    assert_same(ref.roc_auc(*PROBABILITIES, **options), sk.roc_auc_score(*PROBABILITIES, **options))


def test_metrics_without_weights():
    y, score = PROBABILITY
    assert_same(ref.max_error(*REAL), float(sk.max_error(*REAL)))
    assert_same(ref.ks(y, score), stats.ks_2samp(score[y == 1], score[y == 0]).statistic)
    for twin, peer in [(ref.dcg, sk.dcg_score), (ref.ndcg, sk.ndcg_score)]:
        assert_same(twin(GRADES[0], score, k=15), float(peer([GRADES[0]], [score], k=15)))


def _column(table, name):
    return [row[name] for row in table]


def test_curves():
    fpr, tpr, thresholds = sk.roc_curve(*PROBABILITY, sample_weight=W, drop_intermediate=False)
    roc = ref.roc_curve(*PROBABILITY, weights=W)
    assert_same([_column(roc, c) for c in roc[0]], [list(thresholds), list(fpr), list(tpr)])

    precision, recall, _ = sk.precision_recall_curve(*PROBABILITY, sample_weight=W)
    curve = ref.pr_curve(*PROBABILITY, weights=W)
    assert_same(_column(curve, "precision"), list(precision[-2::-1]))
    assert_same(_column(curve, "recall"), list(recall[-2::-1]))

    matrix = sk.confusion_matrix(*GRADES, sample_weight=W)
    assert_same(_column(ref.confusion_matrix(*GRADES, weights=W), "count"), list(matrix.flat))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration(strategy):
    data = FLAGS[0], PROBABILITIES[1][:, 0]
    observed, predicted = calibration_curve(*data, n_bins=7, strategy=strategy)
    curve = ref.calibration_curve(*data, n_bins=7, strategy=strategy)
    assert_same(_column(curve, "observed"), list(observed))
    assert_same(_column(curve, "predicted"), list(predicted))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("twin", "peer", "y", "p", "theirs"),
    [
        (ref.mape, sk.mean_absolute_percentage_error, [0.0], [1.0], 2.0**52),
        (ref.r2, sk.r2_score, [1, 1], [1, 1], 1),
        (ref.explained_variance, sk.explained_variance_score, [1, 1], [1, 2], 0),
        (ref.precision, sk.precision_score, [0, 1], [0, 0], 0),
        (ref.mcc, sk.matthews_corrcoef, [0, 1], [1, 1], 0),
        (ref.average_precision, sk.average_precision_score, [0, 0], [0.1, 0.2], 0),
        (ref.ndcg, lambda y, p: sk.ndcg_score([y], [p]), [0, 0], [0.1, 0.2], 0),
    ],
)
def test_the_documented_differences(twin, peer, y, p, theirs):
    assert np.isnan(twin(y, p))
    assert peer(y, p) == theirs
