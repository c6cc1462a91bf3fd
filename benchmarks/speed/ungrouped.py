"""The metrics that scikit-learn has too, on one group, where its loop costs nothing."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show
from benchmarks.speed.data import aggregate, predictions

SAME_CALL = {
    ("y", "y_pos"): {
        "mae": sk.mean_absolute_error,
        "mse": sk.mean_squared_error,
        "rmse": sk.root_mean_squared_error,
        "msle": sk.mean_squared_log_error,
        "rmsle": sk.root_mean_squared_log_error,
        "mape": sk.mean_absolute_percentage_error,
        "max_error": sk.max_error,
        "median_absolute_error": sk.median_absolute_error,
        "r2": sk.r2_score,
        "explained_variance": sk.explained_variance_score,
        "pinball": sk.mean_pinball_loss,
        "poisson_deviance": sk.mean_poisson_deviance,
        "gamma_deviance": sk.mean_gamma_deviance,
        "d2_tweedie": sk.d2_tweedie_score,
        "d2_pinball": sk.d2_pinball_score,
        "d2_absolute_error": sk.d2_absolute_error_score,
    },
    ("label", "label_hat"): {
        "precision": sk.precision_score,
        "recall": sk.recall_score,
        "f1": sk.f1_score,
        "jaccard": sk.jaccard_score,
        "positive_likelihood_ratio": lambda y, p: sk.class_likelihood_ratios(y, p)[0],
    },
    ("grade", "grade_hat"): {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "mcc": sk.matthews_corrcoef,
        "cohen_kappa": sk.cohen_kappa_score,
        "qwk": partial(sk.cohen_kappa_score, weights="quadratic"),
        "confusion_matrix": lambda y, p: (cells := sk.confusion_matrix(y, p))[cells > 0],
        "class_report": lambda y, p: sk.precision_recall_fscore_support(y, p)[2],
    },
    ("label", "p"): {
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "d2_log_loss": sk.d2_log_loss_score,
        "hinge": sk.hinge_loss,
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "roc_curve": lambda y, p: sk.roc_curve(y, p, drop_intermediate=False)[1],
        "pr_curve": lambda y, p: sk.precision_recall_curve(y, p)[0][-2::-1],
        "calibration_curve": lambda y, p: calibration_curve(y, p, n_bins=10)[0],
    },
    ("grade", "p"): {
        "dcg": lambda y, p: sk.dcg_score([y], [p]),
        "ndcg": lambda y, p: sk.ndcg_score([y], [p]),
    },
    ("grade", "probabilities"): {
        "log_loss": sk.log_loss,
        "brier": sk.brier_score_loss,
        "d2_brier": sk.d2_brier_score,
        "hinge": sk.hinge_loss,
        "top_k_accuracy": sk.top_k_accuracy_score,
        "average_precision": sk.average_precision_score,
        "roc_auc": partial(sk.roc_auc_score, multi_class="ovr"),
    },
}
# For the metrics that give a table, the field that is checked against scikit-learn.
CHECKED_FIELD = {
    "confusion_matrix": "count",
    "class_report": "f1",
    "roc_curve": "tpr",
    "pr_curve": "precision",
    "calibration_curve": "observed",
}


def run(options: Namespace) -> None:
    frame = predictions(50_000 if options.quick else 2_000_000)
    shares = np.random.default_rng(0).dirichlet(np.ones(5), len(frame))
    frame = frame.with_columns(
        y_pos=pl.col("y_hat").abs() + 0.1,
        label_hat=(pl.col("p") >= 0.5).cast(pl.Int64),
        probabilities=pl.DataFrame(shares, schema=list("01234")).to_struct(),
    )
    arrays = {name: frame[name].to_numpy() for inputs in SAME_CALL for name in inputs}
    table = []
    for (y, p), peers in SAME_CALL.items():
        progress(f"ungrouped: {', '.join(peers)}")
        for name, peer in peers.items():
            ours = partial(aggregate, frame, None, getattr(pm, name)(y, p))
            theirs = partial(peer, arrays[y], arrays[p])
            value = ours().item()
            if name in CHECKED_FIELD:
                value = value.struct.field(CHECKED_FIELD[name]).to_numpy()
            np.testing.assert_allclose(value, theirs(), rtol=1e-8, err_msg=name)
            best = race({"ours": ours, "theirs": theirs}, 1 if options.quick else 3)
            ratio = f"{figure(best['theirs'] / best['ours'])}x"
            table.append(
                {
                    "metric": name,
                    "of": p,
                    "ours, ms": figure(1000 * best["ours"]),
                    "scikit-learn": ratio,
                }
            )
    print(f"{len(frame):,} rows\n")
    show(table)
