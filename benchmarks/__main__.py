"""Run the benchmarks and print their tables as Markdown. Progress goes to stderr."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    agreement,
    agreement_coverage,
    alerts,
    arrays,
    backtest,
    changes,
    correlation,
    correlation_coverage,
    coverage,
    drift,
    fairness,
    few_clusters,
    gates,
    grid,
    intervals,
    judges,
    many_models,
    memory,
    monitor,
    monitor_alarms,
    multilabel,
    on_dask,
    paired_auc,
    planning,
    ranges,
    released,
    search,
    segments,
    text,
    thresholds,
    ungrouped,
    verdicts,
    votes,
    wide_pandas,
)

SECTIONS = {
    "grid": grid.run,
    "ungrouped": ungrouped.run,
    "arrays": arrays.run,
    "pandas": wide_pandas.run,
    "segments": segments.run,
    "ranges": ranges.run,
    "backtest": backtest.run,
    "search": search.run,
    "multilabel": multilabel.run,
    "correlation": correlation.run,
    "thresholds": thresholds.run,
    "agreement": agreement.run,
    "text": text.run,
    "drift": drift.run,
    "monitor": monitor.run,
    "fairness": fairness.run,
    "released": released.run,
    "intervals": intervals.run,
    "planning": planning.run,
    "models": many_models.run,
    "memory": memory.run,
    "dask": on_dask.run,
    "coverage": coverage.run,
    "correlation-coverage": correlation_coverage.run,
    "verdicts": verdicts.run,
    "paired-auc": paired_auc.run,
    "gates": gates.run,
    "changes": changes.run,
    "judges": judges.run,
    "few-clusters": few_clusters.run,
    "votes": votes.run,
    "alerts": alerts.run,
    "monitor-alarms": monitor_alarms.run,
    "agreement-coverage": agreement_coverage.run,
}
PACKAGES = ["polars", "polarbearings", "polars-ds", "utilsforecast", "duckdb", "scikit-learn"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    parser.add_argument("--out", type=Path, help="a folder for the grid's CSV and chart")
    parser.add_argument(
        "--peers",
        type=Path,
        default=Path(".peers"),
        help="a folder for the environments of NannyML and Evidently, which are made if absent",
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is named {min(unknown)}")
    if options.out is not None:
        options.out.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()},", end=" ")
    print(", ".join(f"{package} {version(package)}" for package in PACKAGES))
    for name in options.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
