"""Score a fitted classifier for each airport, then choose its thresholds and cut points."""

from collections.abc import Sequence

import polars as pl
from late_arrivals import scored_flights

import polars_metrics as pm

BANDS = {0: "on time", 1: "late", 2: "very late"}

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

flights = scored_flights().lazy()
by_airport = flights.group_by("origin")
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


def grade(minutes: str, cuts: Sequence[float] = (15, 60)) -> pl.Expr:
    return pl.sum_horizontal(pl.col(minutes) >= cut for cut in cuts)


# Text labels of many classes need no list of the classes.
def band(minutes: str) -> pl.Expr:
    return grade(minutes).replace_strict(BANDS)


report = by_airport.agg(pm.class_report(band("arr_delay"), band("dep_delay")))
print(report.explode("class_report").unnest("class_report").sort("origin", "label").collect())

# A false alarm costs 1, and a missed late arrival costs 1 for each 10 minutes of its delay.
# The threshold is tuned on the first half of each month, and scored on the second.
costs = {"cost_fp": 1, "cost_fn": pl.col("arr_delay").clip(0) / 10}
tuning, held_out = flights.filter(pl.col("day") <= 15), flights.filter(pl.col("day") > 15)
cheapest = late.best_threshold("boosted", metric="cost", **costs).struct.field("threshold")
by_cost = (
    held_out.join(tuning.group_by("carrier").agg(cheapest), on="carrier")
    .group_by("carrier", "threshold")
    .agg(
        cost=late.expected_cost("boosted", threshold="threshold", **costs),
        cost_at_half=late.expected_cost("boosted", threshold=0.5, **costs),
    )
)
print(by_cost.sort("carrier").collect())

# The departure delays that best grade an arrival as on time, late or very late.
best = pm.best_cut_points(grade("arr_delay"), "dep_delay", labels=list(BANDS))
cuts = tuning.select(best).collect().item()["cut_points"]
print(f"Expect late from {cuts[0]:.0f} minutes at departure, and very late from {cuts[1]:.0f}.")
graded = held_out.select(
    qwk_at_best_cuts=pm.qwk(grade("arr_delay"), grade("dep_delay", cuts)),
    qwk_at_15_and_60=pm.qwk(grade("arr_delay"), grade("dep_delay")),
)
print(graded.collect())
