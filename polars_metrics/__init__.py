"""Model-evaluation metrics as lazy Polars expressions. Importing registers `Expr.metrics`."""

from polars_metrics import _namespace as _namespace
from polars_metrics import plot, reference
from polars_metrics._analysis.compare import compare
from polars_metrics._analysis.evaluate import evaluate
from polars_metrics._analysis.worst_segments import worst_segments
from polars_metrics._core.registry import catalog
from polars_metrics._metrics.agreement import accuracy, balanced_accuracy, cohen_kappa, mcc, qwk
from polars_metrics._metrics.counts import (
    false_negatives,
    false_positives,
    true_negatives,
    true_positives,
)
from polars_metrics._metrics.curves import (
    best_threshold,
    calibration_curve,
    det_curve,
    gain_curve,
    pr_curve,
    roc_curve,
)
from polars_metrics._metrics.deviance import (
    d2_tweedie,
    gamma_deviance,
    poisson_deviance,
    tweedie_deviance,
)
from polars_metrics._metrics.distributions import coverage, crps, interval_score, quantile_score
from polars_metrics._metrics.forecasting import (
    mase,
    naive_mae,
    naive_mse,
    relative_mae,
    relative_rmse,
    rmsse,
)
from polars_metrics._metrics.margins import hinge, top_k_accuracy
from polars_metrics._metrics.probabilities import brier, d2_brier, d2_log_loss, ece, log_loss
from polars_metrics._metrics.quantile_loss import d2_absolute_error, d2_pinball, pinball
from polars_metrics._metrics.ranking import (
    average_precision_at_k,
    dcg,
    hit_at_k,
    ndcg,
    precision_at_k,
    recall_at_k,
    reciprocal_rank,
)
from polars_metrics._metrics.rates import (
    f1,
    fbeta,
    jaccard,
    negative_likelihood_ratio,
    npv,
    positive_likelihood_ratio,
    precision,
    recall,
    specificity,
)
from polars_metrics._metrics.regression import (
    adjusted_r2,
    explained_variance,
    huber,
    log_cosh,
    mae,
    max_error,
    mean_error,
    median_absolute_error,
    mse,
    r2,
    rmse,
)
from polars_metrics._metrics.relative import mape, mpe, msle, rmsle, smape, wape
from polars_metrics._metrics.reports import class_report, confusion_matrix
from polars_metrics._metrics.rowwise import absolute_error, error
from polars_metrics._metrics.scores import average_precision, gini, ks, lift, roc_auc
from polars_metrics._uncertainty.intervals import confidence_interval, difference

__all__ = [
    "absolute_error",
    "accuracy",
    "adjusted_r2",
    "average_precision",
    "average_precision_at_k",
    "balanced_accuracy",
    "best_threshold",
    "brier",
    "calibration_curve",
    "catalog",
    "class_report",
    "cohen_kappa",
    "compare",
    "confidence_interval",
    "confusion_matrix",
    "coverage",
    "crps",
    "d2_absolute_error",
    "d2_brier",
    "d2_log_loss",
    "d2_pinball",
    "d2_tweedie",
    "dcg",
    "det_curve",
    "difference",
    "ece",
    "error",
    "evaluate",
    "explained_variance",
    "f1",
    "false_negatives",
    "false_positives",
    "fbeta",
    "gain_curve",
    "gamma_deviance",
    "gini",
    "hinge",
    "hit_at_k",
    "huber",
    "interval_score",
    "jaccard",
    "ks",
    "lift",
    "log_cosh",
    "log_loss",
    "mae",
    "mape",
    "mase",
    "max_error",
    "mcc",
    "mean_error",
    "median_absolute_error",
    "mpe",
    "mse",
    "msle",
    "naive_mae",
    "naive_mse",
    "ndcg",
    "negative_likelihood_ratio",
    "npv",
    "pinball",
    "plot",
    "poisson_deviance",
    "positive_likelihood_ratio",
    "pr_curve",
    "precision",
    "precision_at_k",
    "quantile_score",
    "qwk",
    "r2",
    "recall",
    "recall_at_k",
    "reciprocal_rank",
    "reference",
    "relative_mae",
    "relative_rmse",
    "rmse",
    "rmsle",
    "rmsse",
    "roc_auc",
    "roc_curve",
    "smape",
    "specificity",
    "top_k_accuracy",
    "true_negatives",
    "true_positives",
    "tweedie_deviance",
    "wape",
    "worst_segments",
]
