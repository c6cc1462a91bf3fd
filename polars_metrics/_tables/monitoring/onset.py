"""When an alert's change most likely began."""

import polars as pl

from polars_metrics._tables.monitoring.fit import ROW, SERIES

# In standard deviations, so that one wild period does not claim the alerts that come after it.
_CAP = 5
# The most tested periods that a search looks back over, which bounds its cost.
_LONGEST = 1000


def with_since(rows: pl.LazyFrame, period: str) -> pl.LazyFrame:
    """With `since`, from the columns of `control.with_alerts`.

    It is the start from which the z-scores up to the alert have the largest sum, over the root of
    their number. Alerts in a row on one side are one change, and share the date of the first.
    """
    rows = rows.cache()
    step, side, z = pl.col("step"), pl.col("side"), pl.col("z").clip(-_CAP, _CAP)
    is_first = (x.ne_missing(x.shift()) for x in (pl.col(SERIES), pl.col("stretch")))

    def earliest(sign: int) -> pl.Expr:
        # An earlier change was over once the running mean had come back to the expected value.
        was_over = (sign * pl.col("mean_gap") <= 0) | pl.col("is_first")
        return pl.when(was_over).then(step).forward_fill()

    tested = (
        rows.filter(pl.col("z").is_not_null())
        .select(ROW, SERIES, "stretch", "side", "mean_gap", z, since=period)
        .sort(SERIES, ROW)
        .with_columns(step=pl.int_range(pl.len()), is_first=pl.any_horizontal(is_first))
        .with_columns(
            total=z.cum_sum(), start=pl.when(side > 0).then(earliest(1)).otherwise(earliest(-1))
        )
        .cache()
    )
    starts = tested.select(start=step, before=pl.col("total") - z, since="since")
    evidence = side * (pl.col("total") - pl.col("before")) / (step - pl.col("start") + 1).sqrt()
    dates = (
        tested.filter(side.is_not_null() & (side.ne_missing(side.shift()) | pl.col("is_first")))
        .select(
            ROW,
            step,
            side,
            "total",
            start=pl.int_ranges(pl.col("start").clip(step - _LONGEST), step + 1),
        )
        .explode("start")
        .join(starts, on="start")
        # Of two starts that differ by rounding error alone, the later is taken.
        .sort(evidence.round(6), "start")
        .group_by(ROW)
        .agg(pl.col("since").last())
    )
    since = pl.col("since").forward_fill().over(SERIES)
    return rows.join(dates, on=ROW, how="left", maintain_order="left").with_columns(
        since=pl.when(side.is_not_null()).then(since)
    )
