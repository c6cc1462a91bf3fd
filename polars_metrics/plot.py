"""Altair charts of the tables and curves. They need the `plot` extra.

Each takes a DataFrame or a LazyFrame, and gives a chart to show, restyle or `.save()`.
"""

from polars_metrics._charts.actual_vs_expected import actual_vs_expected
from polars_metrics._charts.curves import (
    calibration_curve,
    confusion_matrix,
    gain_curve,
    pr_curve,
    roc_curve,
)
from polars_metrics._charts.gate import gate
from polars_metrics._charts.monitor import monitor
from polars_metrics._charts.over_time import over_time
from polars_metrics._charts.tables import by_segment, differences, drift, leaderboard
from polars_metrics._charts.waterfall import explain_change

__all__ = [
    "actual_vs_expected",
    "by_segment",
    "calibration_curve",
    "confusion_matrix",
    "differences",
    "drift",
    "explain_change",
    "gain_curve",
    "gate",
    "leaderboard",
    "monitor",
    "over_time",
    "pr_curve",
    "roc_curve",
]
