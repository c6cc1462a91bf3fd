"""Run the benchmarks and print their tables as Markdown. Progress goes to stderr."""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

# Each is imported only if it is run.
SECTIONS = {
    "grid": "speed.grid",
    "ungrouped": "speed.ungrouped",
    "import": "speed.importing",
    "arrays": "speed.arrays",
    "pandas": "speed.wide_pandas",
    "segments": "speed.segments",
    "backtest": "speed.backtest",
    "search": "speed.search",
    "labels": "speed.labels",
    "multilabel": "speed.multilabel",
    "correlation": "speed.correlation",
    "thresholds": "speed.thresholds",
    "pricing": "speed.pricing",
    "agreement": "speed.agreement",
    "text": "speed.text",
    "drift": "speed.drift",
    "monitor": "speed.monitor",
    "fairness": "speed.fairness",
    "small-frames": "speed.small_frames",
    "intervals": "speed.intervals",
    "planning": "speed.planning",
    "models": "speed.many_models",
    "decisions": "speed.decisions",
    "memory": "speed.memory",
    "stored": "speed.stored",
    "dask": "speed.on_dask",
    "ranges": "error_rates.ranges",
    "coverage": "error_rates.coverage",
    "correlation-coverage": "error_rates.correlation",
    "causes": "error_rates.causes",
    "exposure": "error_rates.exposure",
    "verdicts": "error_rates.verdicts",
    "ties": "error_rates.ties",
    "paired-auc": "error_rates.paired_auc",
    "gates": "error_rates.gates",
    "changes": "error_rates.changes",
    "judges": "error_rates.judges",
    "few-clusters": "error_rates.few_clusters",
    "votes": "error_rates.votes",
    "alerts": "error_rates.alerts",
    "reports": "error_rates.reports",
    "monitor-alarms": "error_rates.monitor",
    "agreement-coverage": "error_rates.agreement",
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
        import_module(f"benchmarks.{SECTIONS[name]}").run(options)


if __name__ == "__main__":
    main()
