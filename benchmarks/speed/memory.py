"""Peak memory over Parquet, as one file scanned many times."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

import polars_metrics as pm
from benchmarks.measure import Worker, figure, peak_mb, progress, seconds, show
from benchmarks.speed.data import aggregate, predictions


def streaming(rows: pl.LazyFrame) -> pl.DataFrame:
    return aggregate(
        rows,
        "g10000",
        pm.mape("y", "y_hat"),
        pm.r2("y", "y_hat"),
        pm.qwk("grade", "grade_hat"),
        pm.mcc("label", "p", threshold=0.5),
    )


def table_with_intervals(rows: pl.LazyFrame) -> pl.DataFrame:
    return pm.evaluate(rows, "y", "y_hat", ["mape", "r2"], by="g10000", ci=0.95).collect()


def table_with_clusters(rows: pl.LazyFrame) -> pl.DataFrame:
    cluster = pl.col("g10000") % 1000
    return pm.evaluate(rows, "y", "y_hat", "rmse", ci=0.95, cluster=cluster).collect()


def table_in_order(rows: pl.LazyFrame) -> pl.DataFrame:
    day = pl.col("g10000") % 1000
    return pm.evaluate(rows, "y", "y_hat", "rmse", ci=0.95, order_by=day).collect()


def table_of_folds(rows: pl.LazyFrame) -> pl.DataFrame:
    return pm.evaluate(rows, "y", "y_hat", "rmse", ci=0.95, folds=pl.col("g100") % 10).collect()


def table_of_500000_groups(rows: pl.LazyFrame) -> pl.DataFrame:
    by = pl.col("g10000") * 50 + pl.col("y").hash().mod(50).cast(pl.Int64)
    return pm.evaluate(rows, "y", "y_hat", ["mape", "r2"], by=by).collect()


def exact_auc(rows: pl.LazyFrame, groups: int = 10, **options: object) -> pl.DataFrame:
    by = pl.col("g100") % groups
    return pm.evaluate(rows, "label", "p", "roc_auc", by=by, **options).collect()


def approximate_auc(rows: pl.LazyFrame) -> pl.DataFrame:
    return exact_auc(rows, approximate=True)


def approximate_auc_in_100_groups(rows: pl.LazyFrame) -> pl.DataFrame:
    return exact_auc(rows, 100, approximate=True)


def run(options: Namespace) -> None:
    size = 1_000_000 if options.quick else 10_000_000
    scans = {
        streaming: (10, 100),
        table_with_intervals: (100,),
        table_with_clusters: (10,),
        table_in_order: (10,),
        table_of_folds: (10,),
        table_of_500000_groups: (10,),
        exact_auc: (10,),
        approximate_auc: (10, 100),
        approximate_auc_in_100_groups: (10,),
    }
    table = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.parquet"
        predictions(size).write_parquet(path)
        _show_errors(pl.scan_parquet(path))
        for query, repeats in scans.items():
            for times in (1,) if options.quick else repeats:
                progress(f"memory: {query.__name__}, {times * size:,} rows")
                with Worker(_scan, query, path, times, bare=True) as worker:
                    took, mb = worker.next()
                rows = f"{times * size:,}"
                table.append(
                    {"query": query.__name__, "rows": rows, "seconds": took, "peak MB": mb}
                )
    show(table)


def _show_errors(rows: pl.LazyFrame) -> None:
    """Repeating a file changes neither AUC, so these hold for the longer scans too."""
    p, table = pl.col("p"), []
    scales = {"probabilities": p, "rare events": p / 10_000, "margins": (p / (1 - p)).log()}
    exact = exact_auc(rows)["value"]
    for name, score in scales.items():
        rough = approximate_auc(rows.with_columns(score))
        error = (rough["value"] - exact).abs()
        assert (error <= rough["error_bound"]).all()
        figures = {"largest error": error.max(), "error_bound": rough["error_bound"].max()}
        table.append({"scores": name} | {k: f"{x:.1e}" for k, x in figures.items()})
    show(table)


def _scan(query: Callable[..., object], path: Path, times: int) -> Iterator[tuple[str, str]]:
    took = seconds(lambda: query(pl.scan_parquet([path] * times)))
    yield figure(took), figure(peak_mb())
