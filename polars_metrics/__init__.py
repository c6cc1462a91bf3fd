"""Model-evaluation metrics as lazy Polars expressions. Importing registers `Expr.metrics`."""

from typing import TYPE_CHECKING

from polars_metrics import _first_use, _namespace
from polars_metrics._core.registry import METRICS as _METRICS, catalog as catalog
from polars_metrics._metrics.agreement import (
    accuracy as accuracy,
    balanced_accuracy as balanced_accuracy,
    cohen_kappa as cohen_kappa,
    hamming_loss as hamming_loss,
    mcc as mcc,
    qwk as qwk,
)
from polars_metrics._metrics.calibration import (
    calibration_intercept as calibration_intercept,
    calibration_slope as calibration_slope,
    observed_expected_ratio as observed_expected_ratio,
)
from polars_metrics._metrics.clustering import (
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
from polars_metrics._metrics.correlation import (
    kendall_tau as kendall_tau,
    pearson as pearson,
    spearman as spearman,
)
from polars_metrics._metrics.counts import (
    false_negatives as false_negatives,
    false_positives as false_positives,
    true_negatives as true_negatives,
    true_positives as true_positives,
)
from polars_metrics._metrics.curves import (
    best_threshold as best_threshold,
    calibration_curve as calibration_curve,
    det_curve as det_curve,
    gain_curve as gain_curve,
    gains_table as gains_table,
    pr_curve as pr_curve,
    roc_curve as roc_curve,
    threshold_table as threshold_table,
)
from polars_metrics._metrics.cut_points import best_cut_points as best_cut_points
from polars_metrics._metrics.deviance import (
    d2_tweedie as d2_tweedie,
    gamma_deviance as gamma_deviance,
    poisson_deviance as poisson_deviance,
    tweedie_deviance as tweedie_deviance,
)
from polars_metrics._metrics.distributions import (
    coverage as coverage,
    crps as crps,
    interval_score as interval_score,
    interval_width as interval_width,
    quantile_score as quantile_score,
)
from polars_metrics._metrics.drift import (
    jensen_shannon as jensen_shannon,
    ks_distance as ks_distance,
    psi as psi,
    wasserstein as wasserstein,
)
from polars_metrics._metrics.entities import (
    entity_f1 as entity_f1,
    entity_precision as entity_precision,
    entity_recall as entity_recall,
)
from polars_metrics._metrics.forecasting import (
    mase as mase,
    naive_mae as naive_mae,
    naive_mse as naive_mse,
    relative_mae as relative_mae,
    relative_rmse as relative_rmse,
    rmsse as rmsse,
)
from polars_metrics._metrics.item_scores import mean_score as mean_score, pass_at_k as pass_at_k
from polars_metrics._metrics.label_ranking import (
    coverage_error as coverage_error,
    label_ranking_average_precision as label_ranking_average_precision,
    label_ranking_loss as label_ranking_loss,
)
from polars_metrics._metrics.margins import hinge as hinge, top_k_accuracy as top_k_accuracy
from polars_metrics._metrics.operating_points import (
    equal_error_rate as equal_error_rate,
    expected_cost as expected_cost,
    net_benefit as net_benefit,
    operating_point as operating_point,
    precision_at_recall as precision_at_recall,
    recall_at_fpr as recall_at_fpr,
    recall_at_precision as recall_at_precision,
    specificity_at_recall as specificity_at_recall,
)
from polars_metrics._metrics.own import define as define
from polars_metrics._metrics.parity import (
    demographic_parity_difference as demographic_parity_difference,
    demographic_parity_ratio as demographic_parity_ratio,
    equalized_odds_difference as equalized_odds_difference,
    equalized_odds_ratio as equalized_odds_ratio,
)
from polars_metrics._metrics.probabilities import (
    brier as brier,
    d2_brier as d2_brier,
    d2_log_loss as d2_log_loss,
    ece as ece,
    log_loss as log_loss,
)
from polars_metrics._metrics.quantile_loss import (
    d2_absolute_error as d2_absolute_error,
    d2_pinball as d2_pinball,
    pinball as pinball,
)
from polars_metrics._metrics.ranking import (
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
from polars_metrics._metrics.raters import (
    fleiss_kappa as fleiss_kappa,
    krippendorff_alpha as krippendorff_alpha,
)
from polars_metrics._metrics.rates import (
    f1 as f1,
    false_negative_rate as false_negative_rate,
    false_positive_rate as false_positive_rate,
    fbeta as fbeta,
    jaccard as jaccard,
    negative_likelihood_ratio as negative_likelihood_ratio,
    npv as npv,
    positive_likelihood_ratio as positive_likelihood_ratio,
    precision as precision,
    recall as recall,
    selection_rate as selection_rate,
    specificity as specificity,
)
from polars_metrics._metrics.regression import (
    adjusted_r2 as adjusted_r2,
    explained_variance as explained_variance,
    huber as huber,
    log_cosh as log_cosh,
    mae as mae,
    max_error as max_error,
    mean_error as mean_error,
    median_absolute_error as median_absolute_error,
    mse as mse,
    nrmse as nrmse,
    r2 as r2,
    rmse as rmse,
)
from polars_metrics._metrics.relative import (
    mape as mape,
    mpe as mpe,
    msle as msle,
    rmsle as rmsle,
    smape as smape,
    wape as wape,
)
from polars_metrics._metrics.reports import (
    class_report as class_report,
    confusion_matrix as confusion_matrix,
)
from polars_metrics._metrics.rowwise import absolute_error as absolute_error, error as error
from polars_metrics._metrics.scores import (
    average_precision as average_precision,
    gini as gini,
    ks as ks,
    lift as lift,
    roc_auc as roc_auc,
)
from polars_metrics._metrics.survival import concordance_index as concordance_index
from polars_metrics._metrics.text import (
    bleu as bleu,
    cer as cer,
    chrf as chrf,
    exact_match as exact_match,
    perplexity as perplexity,
    rouge_l as rouge_l,
    rouge_n as rouge_n,
    token_f1 as token_f1,
    wer as wer,
)

# All but the metrics is loaded on first use. Such a name is listed twice: here with its module,
# and below as an import, for editors and type checkers.
_HOMES = {
    "MetricsWarning": "_engine.frames",
    "Model": "_engine.models",
    "Report": "_report.report",
    "actual_vs_expected": "_tables.slices.actual_vs_expected",
    "as_dict": "_tables.as_dict",
    "bradley_terry": "_tables.votes.bradley_terry",
    "compare": "_tables.compare",
    "compare_groups": "_tables.compare_groups",
    "compute": "_arrays.compute",
    "confidence_interval": "_engine.expressions",
    "datasets": "datasets",
    "decompose": "_tables.decompose",
    "difference": "_engine.expressions",
    "drift": "_tables.drifts.drift",
    "drift_bins": "_tables.drifts.drift_bins",
    "evaluate": "_tables.evaluate",
    "explain_change": "_tables.changes.explain_change",
    "forecast_models": "_tables.backtests.forecast_models",
    "gate": "_tables.gate",
    "leaderboard": "_tables.leaderboards.leaderboard",
    "monitor": "_tables.monitoring.monitor",
    "plot": "plot",
    "reference": "reference",
    "report": "_report.report",
    "sample_size": "_tables.sample_size",
    "scorer": "_arrays.scorer",
    "summarize": "_tables.summarize",
    "testing": "testing",
    "with_scales": "_tables.backtests.with_scales",
    "worst_segments": "_tables.slices.worst_segments",
}

if TYPE_CHECKING:
    from polars_metrics import (
        datasets as datasets,
        plot as plot,
        reference as reference,
        testing as testing,
    )
    from polars_metrics._arrays.compute import compute as compute
    from polars_metrics._arrays.scorer import scorer as scorer
    from polars_metrics._engine.expressions import (
        confidence_interval as confidence_interval,
        difference as difference,
    )
    from polars_metrics._engine.frames import MetricsWarning as MetricsWarning
    from polars_metrics._engine.models import Model as Model
    from polars_metrics._report.report import Report as Report, report as report
    from polars_metrics._tables.as_dict import as_dict as as_dict
    from polars_metrics._tables.backtests.forecast_models import forecast_models as forecast_models
    from polars_metrics._tables.backtests.with_scales import with_scales as with_scales
    from polars_metrics._tables.changes.explain_change import explain_change as explain_change
    from polars_metrics._tables.compare import compare as compare
    from polars_metrics._tables.compare_groups import compare_groups as compare_groups
    from polars_metrics._tables.decompose import decompose as decompose
    from polars_metrics._tables.drifts.drift import drift as drift
    from polars_metrics._tables.drifts.drift_bins import drift_bins as drift_bins
    from polars_metrics._tables.evaluate import evaluate as evaluate
    from polars_metrics._tables.gate import gate as gate
    from polars_metrics._tables.leaderboards.leaderboard import leaderboard as leaderboard
    from polars_metrics._tables.monitoring.monitor import monitor as monitor
    from polars_metrics._tables.sample_size import sample_size as sample_size
    from polars_metrics._tables.slices.actual_vs_expected import (
        actual_vs_expected as actual_vs_expected,
    )
    from polars_metrics._tables.slices.worst_segments import worst_segments as worst_segments
    from polars_metrics._tables.summarize import summarize as summarize
    from polars_metrics._tables.votes.bradley_terry import bradley_terry as bradley_terry
else:  # A type checker that saw `__getattr__` would accept any misspelled name.
    __getattr__, __dir__ = _first_use.module_hooks(globals(), _HOMES)
del TYPE_CHECKING

__version__ = "0.2.0"
__all__ = sorted(name for name in {*globals(), *_HOMES} if not name.startswith("_"))

_namespace.add_methods([*_METRICS, "confidence_interval", "difference"])
