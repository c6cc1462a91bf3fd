"""DeLong's variance of a binary AUC, or of the difference of two."""

from collections.abc import Callable

import polars as pl

from polars_metrics._core.class_scores import has_class_scores, order_scores
from polars_metrics._core.labels import label_options
from polars_metrics._core.ordering import Cut, Side
from polars_metrics._core.stat import nonzero
from polars_metrics._metrics.scores import negatives_beaten
from polars_metrics._uncertainty.measurement import Measurement
from polars_metrics._uncertainty.sample import Sample

# The metrics that are linear in AUC, with their values at AUC 0 and 1.
RANGES = {"roc_auc": (0.0, 1.0), "gini": (-1.0, 1.0)}

# For a row of each side, the share of the other side that it is on the right side of.
_PLACEMENTS: dict[Side, Callable[[Cut], pl.Expr]] = {
    "pos": negatives_beaten,
    "neg": lambda cut: (cut.tp_above + cut.tp) / nonzero(2 * cut.positives),
}


def delong_applies(measurement: Measurement) -> bool:
    scorer = measurement.question.scorer
    is_auc = scorer.metric.family == "scores" and scorer.metric.name in RANGES
    is_whole = scorer.options.get("max_fpr") in (None, 1)
    return is_auc and is_whole and not any(map(has_class_scores, measurement.views))


def delong_variance(measurement: Measurement, sample: Sample) -> pl.Expr:
    rows, scorer = measurement.rows, measurement.question.scorer
    name, options = scorer.metric.name, scorer.options
    given = label_options(name, options.get("pos_label"), options.get("labels"))
    orderings = [order_scores(view, given) for view in measurement.views]
    # Searching in the order of the scores is faster, where nothing has to line up with the rows.
    stands_alone = not measurement.is_paired and rows.weight is None and sample.cluster is None
    strata = []
    for side, placement in _PLACEMENTS.items():
        mask = orderings[0].positive if side == "pos" else orderings[0].negative
        own, *rival = (
            o.at_each_of(side, placement) if stands_alone else o.at_each_row(mask, placement)
            for o in orderings
        )
        placements = rows.scope.bind(own - rival[0] if rival else own)
        size = nonzero(rows.count(mask).expr)
        mean = sample.weighted(mask, placements).list.sum() / size
        strata.append((mask, rows.scope.bind((placements - mean) / size)))
    low, high = RANGES[name]
    return (high - low) ** 2 * sample.variance_of_total(*strata)
