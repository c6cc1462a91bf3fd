"""Peak memory over Parquet, as one file scanned many times."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import polars as pl

import polars_metrics as pm
from benchmarks.data import aggregate, predictions
from benchmarks.measure import Worker, figure, peak_mb, progress, seconds, show

KEY = "g10000"
# Polars holds on to the rows whose keys do not fit this table, and reads its size at import.
LARGER_TABLE = {"POLARS_HOT_TABLE_SIZE": str(2**20)}


def streaming(rows: pl.LazyFrame) -> pl.DataFrame:
    return aggregate(
        rows,
        KEY,
        pm.mape("y", "y_hat"),
        pm.r2("y", "y_hat"),
        pm.qwk("grade", "grade_hat"),
        pm.mcc("label", "p", threshold=0.5),
    )


def exact_auc(rows: pl.LazyFrame) -> pl.DataFrame:
    return aggregate(rows, "g100", pm.roc_auc("label", "p"))


def auc_from_counts(rows: pl.LazyFrame, decimals: int = 2) -> pl.DataFrame:
    counts = rows.group_by("g100", "label", pl.col("p").round(decimals)).len()
    return aggregate(counts, "g100", pm.roc_auc("label", "p", weights="len"))


def auc_from_finer_counts(rows: pl.LazyFrame) -> pl.DataFrame:
    return auc_from_counts(rows, decimals=3)


def run(options: Namespace) -> None:
    size = 1_000_000 if options.quick else 10_000_000
    scans = {
        streaming: (1, 10, 100),
        exact_auc: (1, 10),
        auc_from_counts: (1, 100),
        auc_from_finer_counts: (1, 100),
    }
    table = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.parquet"
        predictions(size).write_parquet(path)
        for query, repeats in scans.items():
            for times in repeats[: 1 if options.quick else None]:
                progress(f"memory: {query.__name__}, {times * size:,} rows")
                with (
                    patch.dict(os.environ, LARGER_TABLE if query is auc_from_finer_counts else {}),
                    Worker(_scan, query, path, times, bare=True) as worker,
                ):
                    took, mb = worker.next()
                rows = f"{times * size:,}"
                table.append(
                    {"query": query.__name__, "rows": rows, "seconds": took, "peak MB": mb}
                )
        show(table)
        exact = exact_auc(pl.scan_parquet(path)).sort("g100")["roc_auc"]
        errors = []
        for decimals in (2, 3, 4):
            rough = auc_from_counts(pl.scan_parquet(path), decimals).sort("g100")["roc_auc"]
            errors.append(
                {"decimals": decimals, "largest error": f"{(rough - exact).abs().max():.1e}"}
            )
    print("AUC from counts of rounded scores, against exact AUC, over 100 groups\n")
    show(errors)


def _scan(query: Callable[..., object], path: Path, times: int) -> Iterator[tuple[str, str]]:
    took = seconds(lambda: query(pl.scan_parquet([path] * times)))
    yield figure(took), figure(peak_mb())
