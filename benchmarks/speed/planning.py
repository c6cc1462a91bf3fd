"""The cost of a query apart from its rows, and of sharing work in `evaluate`."""

from argparse import Namespace
from functools import partial

import polars as pl

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show
from benchmarks.speed.data import aggregate, predictions

_REAL = "mae mse rmse mape smape wape r2 huber pinball max_error"
_CUT = "accuracy precision recall f1 mcc"
_SCORED = "log_loss brier ece roc_auc average_precision"


def run(options: Namespace) -> None:
    progress("planning")
    frame = predictions(200_000 if options.quick else 2_000_000)

    def twenty_metrics() -> str:
        exprs = [
            *(getattr(pm, name)("y", "y_hat") for name in _REAL.split()),
            *(getattr(pm, name)("label", "p", threshold=0.5) for name in _CUT.split()),
            *(getattr(pm, name)("label", "p") for name in _SCORED.split()),
        ]
        return frame.lazy().group_by("g10000").agg(exprs).explain()

    def table(*metrics: str) -> pl.DataFrame:
        return pm.evaluate(frame, "label", "p", metrics, by="g10000")

    sorting = ("roc_auc", "average_precision", "ks")
    apart = [getattr(pm, name)("label", "p") for name in sorting]
    work = {
        "build and plan 20 metrics": twenty_metrics,
        "evaluate: brier, log_loss": partial(table, "brier", "log_loss"),
        "evaluate: roc_auc": partial(table, "roc_auc"),
        "evaluate: brier, log_loss, roc_auc": partial(table, "brier", "log_loss", "roc_auc"),
        "evaluate: roc_auc, average_precision, ks": partial(table, *sorting),
        "agg: roc_auc, average_precision, ks": partial(aggregate, frame, "g10000", *apart),
    }
    print(f"{len(frame):,} rows in 10,000 groups\n")
    show([{"query": name, "ms": figure(1000 * best)} for name, best in race(work, 7).items()])
    show([_calibration(rows) for rows in (frame.head(1000), frame)])


def _calibration(frame: pl.DataFrame) -> dict[str, object]:
    """Its rounds of Newton's method are written out, so on few rows it is nearly all planning."""
    best = race({"slope": partial(frame.select, pm.calibration_slope("label", "p"))}, 7)
    return {"query": f"calibration_slope, {len(frame):,} rows", "ms": figure(1000 * best["slope"])}
