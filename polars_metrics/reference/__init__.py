"""NumPy twins of the metrics: textbook formulas that share no code with the expressions.

They take arrays and the same options. They know no null, so undefined is NaN, and they do not
check their input. A table is a list of dicts, or None where the expression gives null.
"""

from polars_metrics.reference.clustering import (
    adjusted_mutual_information as adjusted_mutual_information,
    adjusted_rand_index as adjusted_rand_index,
    completeness as completeness,
    fowlkes_mallows as fowlkes_mallows,
    homogeneity as homogeneity,
    mutual_information as mutual_information,
    normalized_mutual_information as normalized_mutual_information,
    rand_index as rand_index,
    v_measure as v_measure,
)
from polars_metrics.reference.correlation import (
    concordance_index as concordance_index,
    kendall_tau as kendall_tau,
    pearson as pearson,
    spearman as spearman,
)
from polars_metrics.reference.drift import (
    jensen_shannon as jensen_shannon,
    ks_distance as ks_distance,
    psi as psi,
    wasserstein as wasserstein,
)
from polars_metrics.reference.forecasting import (
    coverage as coverage,
    crps as crps,
    interval_score as interval_score,
    interval_width as interval_width,
    mase as mase,
    naive_mae as naive_mae,
    naive_mse as naive_mse,
    quantile_score as quantile_score,
    relative_mae as relative_mae,
    relative_rmse as relative_rmse,
    rmsse as rmsse,
)
from polars_metrics.reference.items import mean_score as mean_score, pass_at_k as pass_at_k
from polars_metrics.reference.label_ranking import (
    coverage_error as coverage_error,
    label_ranking_average_precision as label_ranking_average_precision,
    label_ranking_loss as label_ranking_loss,
)
from polars_metrics.reference.labels import (
    accuracy as accuracy,
    balanced_accuracy as balanced_accuracy,
    class_report as class_report,
    cohen_kappa as cohen_kappa,
    confusion_matrix as confusion_matrix,
    f1 as f1,
    false_negative_rate as false_negative_rate,
    false_negatives as false_negatives,
    false_positive_rate as false_positive_rate,
    false_positives as false_positives,
    fbeta as fbeta,
    hamming_loss as hamming_loss,
    jaccard as jaccard,
    mcc as mcc,
    negative_likelihood_ratio as negative_likelihood_ratio,
    npv as npv,
    positive_likelihood_ratio as positive_likelihood_ratio,
    precision as precision,
    qwk as qwk,
    recall as recall,
    selection_rate as selection_rate,
    specificity as specificity,
    true_negatives as true_negatives,
    true_positives as true_positives,
)
from polars_metrics.reference.parity import (
    demographic_parity_difference as demographic_parity_difference,
    demographic_parity_ratio as demographic_parity_ratio,
    equalized_odds_difference as equalized_odds_difference,
    equalized_odds_ratio as equalized_odds_ratio,
)
from polars_metrics.reference.probabilities import (
    brier as brier,
    calibration_curve as calibration_curve,
    d2_brier as d2_brier,
    d2_log_loss as d2_log_loss,
    ece as ece,
    log_loss as log_loss,
)
from polars_metrics.reference.ranking import (
    average_precision_at_k as average_precision_at_k,
    bpref as bpref,
    dcg as dcg,
    hit_at_k as hit_at_k,
    judged_at_k as judged_at_k,
    ndcg as ndcg,
    precision_at_k as precision_at_k,
    r_precision as r_precision,
    rank_biased_precision as rank_biased_precision,
    recall_at_k as recall_at_k,
    reciprocal_rank as reciprocal_rank,
)
from polars_metrics.reference.raters import (
    fleiss_kappa as fleiss_kappa,
    krippendorff_alpha as krippendorff_alpha,
)
from polars_metrics.reference.regression import (
    absolute_error as absolute_error,
    adjusted_r2 as adjusted_r2,
    d2_absolute_error as d2_absolute_error,
    d2_pinball as d2_pinball,
    d2_tweedie as d2_tweedie,
    error as error,
    explained_variance as explained_variance,
    gamma_deviance as gamma_deviance,
    huber as huber,
    log_cosh as log_cosh,
    mae as mae,
    mape as mape,
    max_error as max_error,
    mean_error as mean_error,
    median_absolute_error as median_absolute_error,
    mpe as mpe,
    mse as mse,
    msle as msle,
    nrmse as nrmse,
    pinball as pinball,
    poisson_deviance as poisson_deviance,
    r2 as r2,
    rmse as rmse,
    rmsle as rmsle,
    smape as smape,
    tweedie_deviance as tweedie_deviance,
    wape as wape,
)
from polars_metrics.reference.scores import (
    average_precision as average_precision,
    best_threshold as best_threshold,
    det_curve as det_curve,
    gain_curve as gain_curve,
    gini as gini,
    hinge as hinge,
    ks as ks,
    lift as lift,
    pr_curve as pr_curve,
    roc_auc as roc_auc,
    roc_curve as roc_curve,
    top_k_accuracy as top_k_accuracy,
)
from polars_metrics.reference.text import (
    bleu as bleu,
    cer as cer,
    chrf as chrf,
    entity_f1 as entity_f1,
    entity_precision as entity_precision,
    entity_recall as entity_recall,
    exact_match as exact_match,
    perplexity as perplexity,
    rouge_l as rouge_l,
    rouge_n as rouge_n,
    token_f1 as token_f1,
    wer as wer,
)
from polars_metrics.reference.thresholds import (
    best_cut_points as best_cut_points,
    calibration_intercept as calibration_intercept,
    calibration_slope as calibration_slope,
    equal_error_rate as equal_error_rate,
    expected_cost as expected_cost,
    gains_table as gains_table,
    net_benefit as net_benefit,
    observed_expected_ratio as observed_expected_ratio,
    operating_point as operating_point,
    precision_at_recall as precision_at_recall,
    recall_at_fpr as recall_at_fpr,
    recall_at_precision as recall_at_precision,
    specificity_at_recall as specificity_at_recall,
    threshold_table as threshold_table,
)
from polars_metrics.reference.uncertainty import delong as delong

__all__ = sorted(name for name, value in globals().items() if callable(value) and name[0] != "_")
