"""`Expr.metrics`. A function listed here binds like a method, with the truth as `self`."""

import polars as pl

from polars_metrics._core.inputs import Subject
from polars_metrics._metrics import (
    agreement,
    counts,
    curves,
    deviance,
    distributions,
    forecasting,
    margins,
    probabilities,
    quantile_loss,
    ranking,
    rates,
    regression,
    relative,
    reports,
    rowwise,
    scores,
)
from polars_metrics._uncertainty import intervals


@pl.api.register_expr_namespace("metrics")
class Metrics(Subject):
    """Every metric, with the expression on the left as the truth."""

    error = rowwise.error
    absolute_error = rowwise.absolute_error
    mae = regression.mae
    mse = regression.mse
    rmse = regression.rmse
    mean_error = regression.mean_error
    max_error = regression.max_error
    median_absolute_error = regression.median_absolute_error
    huber = regression.huber
    log_cosh = regression.log_cosh
    r2 = regression.r2
    adjusted_r2 = regression.adjusted_r2
    explained_variance = regression.explained_variance
    msle = relative.msle
    rmsle = relative.rmsle
    mpe = relative.mpe
    mape = relative.mape
    smape = relative.smape
    wape = relative.wape
    pinball = quantile_loss.pinball
    d2_pinball = quantile_loss.d2_pinball
    d2_absolute_error = quantile_loss.d2_absolute_error
    tweedie_deviance = deviance.tweedie_deviance
    poisson_deviance = deviance.poisson_deviance
    gamma_deviance = deviance.gamma_deviance
    d2_tweedie = deviance.d2_tweedie
    mase = forecasting.mase
    rmsse = forecasting.rmsse
    naive_mae = forecasting.naive_mae
    naive_mse = forecasting.naive_mse
    relative_mae = forecasting.relative_mae
    relative_rmse = forecasting.relative_rmse
    coverage = distributions.coverage
    interval_score = distributions.interval_score
    crps = distributions.crps
    quantile_score = distributions.quantile_score
    true_positives = counts.true_positives
    false_positives = counts.false_positives
    true_negatives = counts.true_negatives
    false_negatives = counts.false_negatives
    accuracy = agreement.accuracy
    balanced_accuracy = agreement.balanced_accuracy
    mcc = agreement.mcc
    cohen_kappa = agreement.cohen_kappa
    qwk = agreement.qwk
    precision = rates.precision
    recall = rates.recall
    specificity = rates.specificity
    npv = rates.npv
    f1 = rates.f1
    fbeta = rates.fbeta
    jaccard = rates.jaccard
    positive_likelihood_ratio = rates.positive_likelihood_ratio
    negative_likelihood_ratio = rates.negative_likelihood_ratio
    confusion_matrix = reports.confusion_matrix
    class_report = reports.class_report
    log_loss = probabilities.log_loss
    brier = probabilities.brier
    d2_log_loss = probabilities.d2_log_loss
    d2_brier = probabilities.d2_brier
    ece = probabilities.ece
    roc_auc = scores.roc_auc
    average_precision = scores.average_precision
    gini = scores.gini
    ks = scores.ks
    lift = scores.lift
    hinge = margins.hinge
    top_k_accuracy = margins.top_k_accuracy
    roc_curve = curves.roc_curve
    pr_curve = curves.pr_curve
    det_curve = curves.det_curve
    gain_curve = curves.gain_curve
    calibration_curve = curves.calibration_curve
    best_threshold = curves.best_threshold
    dcg = ranking.dcg
    ndcg = ranking.ndcg
    precision_at_k = ranking.precision_at_k
    recall_at_k = ranking.recall_at_k
    hit_at_k = ranking.hit_at_k
    average_precision_at_k = ranking.average_precision_at_k
    reciprocal_rank = ranking.reciprocal_rank

    confidence_interval = intervals.confidence_interval
    difference = intervals.difference
