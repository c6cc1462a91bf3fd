"""A simulation: how often intervals hold the true value, and how wide they are."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.error_rates.populations import BINARY, ERRORS, GRADES
from benchmarks.measure import progress, show

# Each metric with the textbook method that its width is compared with.
FAMILIES = [
    (
        ERRORS,
        {
            **{name: (name, "normal") for name in ("mae", "rmse", "mape", "r2", "mean_error")},
            "median_absolute_error": ("median_absolute_error", "bootstrap"),
        },
    ),
    (
        BINARY,
        {
            "roc_auc": ("roc_auc", "delong"),
            "average_precision": ("average_precision", "bootstrap"),
            **{name: (name, "normal") for name in ("brier", "log_loss", "d2_brier", "ece")},
            "accuracy": (partial(pm.accuracy, threshold="cut"), "wilson"),
            **{
                name: (partial(getattr(pm, name), threshold="cut"), "normal")
                for name in ("f1", "mcc", "balanced_accuracy", "positive_likelihood_ratio")
            },
        },
    ),
    (
        GRADES,
        {
            **{name: (name, "normal") for name in ("qwk", "cohen_kappa")},
            "macro f1": (partial(pm.f1, average="macro"), "normal"),
            "macro recall": ("balanced_accuracy", "normal"),
        },
    ),
]
# The rows in a sample, the rows in a cluster, and the options.
DESIGNS = {
    "30 rows": (30, 1, {"ci": 0.95}),
    "300 rows": (300, 1, {"ci": 0.95}),
    "3,000 rows": (3000, 1, {"ci": 0.95}),
    "80% level": (100, 1, {"ci": 0.8}),
    "99% level": (100, 1, {"ci": 0.99}),
    "weights": (100, 1, {"ci": 0.95, "weights": "w", "weight_kind": "sampling"}),
    "clusters": (200, 8, {"ci": 0.95, "cluster": "cluster"}),
}
SIZES, OTHERS = list(DESIGNS)[:3], list(DESIGNS)[3:]
WIDTH = (pl.col("upper") - pl.col("lower")).median()


def run(options: Namespace) -> None:
    groups = 100 if options.quick else 2000
    results = pl.concat(_simulate(np.random.default_rng(1), groups, options.quick))
    if options.out is not None:
        results.write_csv(options.out / "coverage.csv")
    print(f"Coverage in %, least to most over the populations. {groups:,} samples of each, and a")
    print("quarter as many of 3,000 rows. A null interval is a miss.\n")
    for title, rows in {
        "Ordinary populations": results.filter("ordinary"),
        "Rare classes and heavy tails": results.filter(~pl.col("ordinary")),
    }.items():
        print(f"{title}\n")
        widths = rows.filter(pl.col("design").is_in([SIZES[0], SIZES[2]]))
        widest = widths.group_by("metric", "design", maintain_order=True).agg(pl.max("width"))
        table = _ranges(rows, SIZES)
        if rows["ordinary"].all():
            shown = widest.select(
                "metric", "width, " + pl.col("design").alias("on"), pl.col("width").round(2)
            )
            table = table.join(
                shown.pivot("literal", index="metric", values="width"),
                on="metric",
                maintain_order="left",
            )
        show(table)
    print("Other levels and designs, over all populations\n")
    show(_ranges(results, OTHERS))
    print("Tuned populations against the others, at the 95% level\n")
    at_95 = results.filter(~pl.col("design").str.contains("level") & (pl.col("metric") != "ece"))
    low = pl.col("coverage") < 92
    show(at_95.group_by("tuned", maintain_order=True).agg(cells=pl.len(), under_92=low.sum()))
    show(at_95.filter(low).select("population", "metric", "design", pl.col("coverage").round(1)))
    print("Samples in which the metric itself is undefined, and so has no interval to count\n")
    undefined = results.filter(pl.col("design").is_in(SIZES), pl.col("undefined") >= 1)
    show(
        undefined.group_by("population", "design", maintain_order=True).agg(
            pl.format("{} {}%", "metric", pl.col("undefined").round().cast(int))
            .str.join(", ")
            .alias("undefined")
        )
    )


def _simulate(rng: np.random.Generator, groups: int, quick: bool) -> list[pl.DataFrame]:
    results = []
    for populations, cases in FAMILIES:
        metrics = {name: metric for name, (metric, _) in cases.items()}
        for population in populations[: 2 if quick else None]:
            progress(f"coverage: {population.name}")
            truths = {
                per_cluster: pm.evaluate(
                    population.frame(rng, 1, 1500 * groups, per_cluster), "y", "a", metrics
                ).select("metric", truth="value")
                for per_cluster in (1, 8)
            }
            for design, (size, per_cluster, given) in DESIGNS.items():
                frame = population.frame(rng, groups // (4 if size > 300 else 1), size, per_cluster)
                found = pm.evaluate(frame, "y", "a", metrics, by="g", **given)
                is_compared = population.ordinary and design in (SIZES[0], SIZES[2])
                textbook = _textbook_widths(frame, cases) if is_compared else dict.fromkeys(cases)
                holds = pl.col("truth").is_between("lower", "upper").fill_null(False)
                is_defined = pl.col("value").is_not_null()
                summary = found.join(truths[per_cluster], on="metric", maintain_order="left")
                summary = summary.group_by("metric", maintain_order=True).agg(
                    coverage=100 * holds.filter(is_defined).mean(),
                    undefined=100 * (~is_defined).mean(),
                    width=WIDTH,
                )
                results.append(
                    summary.with_columns(
                        pl.col("width")
                        / pl.col("metric").replace_strict(textbook, return_dtype=float),
                        population=pl.lit(population.name),
                        design=pl.lit(design),
                        tuned=population.tuned,
                        ordinary=population.ordinary,
                    )
                )
    return results


def _textbook_widths(frame: pl.DataFrame, cases: dict) -> dict[str, float]:
    widths = {}
    for name, (metric, method) in cases.items():
        rows = frame.head(30_000) if method == "bootstrap" else frame
        found = pm.evaluate(rows, "y", "a", metric, by="g", ci=0.95, method=method, n_resamples=300)
        widths[name] = found.select(WIDTH).item()
    return widths


def _ranges(results: pl.DataFrame, designs: list[str]) -> pl.DataFrame:
    coverage = pl.col("coverage").round(1)
    cells = results.filter(pl.col("design").is_in(designs)).group_by(
        "metric", "design", maintain_order=True
    )
    spans = cells.agg(span=pl.format("{} to {}", coverage.min(), coverage.max()))
    return spans.pivot("design", index="metric", values="span")
