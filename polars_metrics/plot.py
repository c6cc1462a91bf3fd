"""Altair charts of the tables and curves. They need the `plot` extra.

Each takes a DataFrame or a LazyFrame, and gives a chart to show, restyle or `.save()`.
"""

from polars_metrics._charts.curves import (
    calibration_curve,
    confusion_matrix,
    gain_curve,
    pr_curve,
    roc_curve,
)
from polars_metrics._charts.over_time import over_time
from polars_metrics._charts.tables import by_segment, differences, drift, leaderboard

__all__ = [
    "by_segment",
    "calibration_curve",
    "confusion_matrix",
    "differences",
    "drift",
    "gain_curve",
    "leaderboard",
    "over_time",
    "pr_curve",
    "roc_curve",
]
