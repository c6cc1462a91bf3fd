"""Score a fitted classifier for each airport, without leaving Polars."""

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

by_airport = scored_flights().lazy().group_by("origin")
late = pl.col("late").metrics

scores = by_airport.agg(
    late.roc_auc("boosted"),
    late.average_precision("boosted"),
    late.log_loss("boosted"),
    late.ece("boosted"),
    late.precision("boosted", threshold=0.5),
    late.recall("boosted", threshold=0.5),
    late.lift("boosted", top=0.1),
    late.best_threshold("boosted", metric="f1").struct.field("threshold").alias("best_cut"),
)
print(scores.sort("origin").collect())


# Text labels of many classes need no list of the classes.
def band(minutes: str) -> pl.Expr:
    steps = (pl.col(minutes) >= 15).cast(pl.Int8) + (pl.col(minutes) >= 60)
    return steps.replace_strict({0: "on time", 1: "late", 2: "very late"})


report = by_airport.agg(pm.class_report(band("arr_delay"), band("dep_delay")))
print(report.explode("class_report").unnest("class_report").sort("origin", "label").collect())
