"""Recommend new destinations to each aircraft, and rank a few simple recommenders."""

import polars as pl
import polars.selectors as cs
from flights import read_flights

import polars_metrics as pm

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

flights = read_flights().lazy().drop_nulls("tailnum")
past, future = flights.filter(pl.col("month") <= 6), flights.filter(pl.col("month") > 6)
visited = past.select("tailnum", "dest").unique()
home = pl.col("carrier", "origin").mode().sort().first()
aircraft = past.group_by("tailnum").agg(home)


def most_flown(*alike: str) -> pl.LazyFrame:
    """For each aircraft, where like ones flew most and it has not yet been."""
    counts = past.group_by(*alike, "dest").len()
    offers = aircraft.join(counts, on=alike) if alike else aircraft.join(counts, how="cross")
    unseen = offers.join(visited, on=["tailnum", "dest"], how="anti")
    ranked = pl.col("dest").sort_by("len", "dest", descending=True).head(10)
    return unseen.group_by("tailnum").agg(
        ranked.alias("by " + (" and ".join(alike) or "popularity"))
    )


new = future.join(visited, on=["tailnum", "dest"], how="anti")
users = aircraft.join(new.group_by("tailnum").agg(went=pl.col("dest").unique()), on="tailnum")
for alike in [(), ("origin",), ("carrier",), ("carrier", "origin")]:
    users = users.join(most_flown(*alike), on="tailnum", how="left")

# A recommender with nothing left to offer gives a null, which must score 0 rather than be skipped.
users = users.with_columns(pl.col(pl.List(pl.String)).fill_null([])).collect()
recommenders = cs.starts_with("by ")
print(pm.evaluate(users, "went", recommenders, ["recall_at_k", "hit_at_k"], k=5, ci=0.95))
print(pm.leaderboard(users, "went", recommenders, "ndcg", k=10))
