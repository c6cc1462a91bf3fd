"""When an alert's change most likely began."""

import polars as pl

from polars_metrics._tables.monitoring.fit import ROW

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
    stretch, is_first, start = pl.col("stretch"), pl.col("is_first"), pl.col("start")

    def earliest(sign: int) -> pl.Expr:
        # An earlier change was over once the running mean had come back to the expected value.
        return pl.when((sign * pl.col("mean_gap") <= 0) | is_first).then(step).forward_fill()

    is_new = side.is_not_null() & (side.ne_missing(side.shift()) | is_first)
    tested = (
        rows.select(ROW, stretch, side, "mean_gap", z, since=period)
        .drop_nulls("z")
        .sort(stretch, maintain_order=True)
        .with_columns(step=pl.int_range(pl.len()), is_first=stretch.ne_missing(stretch.shift()))
        .with_columns(
            total=z.cum_sum(),
            start=pl.when(side > 0).then(earliest(1)).otherwise(earliest(-1)),
            first_alert=pl.when(is_new).then(step).forward_fill(),
        )
        .cache()
    )
    starts = tested.select("since", start=step, before=pl.col("total") - z)
    candidates = pl.int_ranges(start.clip(step - _LONGEST), step + 1)
    evidence = side * (pl.col("total") - pl.col("before")) / (step - start + 1).sqrt()
    dates = (
        tested.filter(step == pl.col("first_alert"))
        .select("first_alert", step, side, "total", start=candidates)
        .explode("start")
        .join(starts, on="start")
        # Of two starts that differ by rounding error alone, the later is taken.
        .sort(evidence.round(6), start)
        .unique("first_alert", keep="last")
        .select("first_alert", "since")
    )
    alerts = tested.drop_nulls("side").select(ROW, "first_alert").join(dates, on="first_alert")
    return rows.join(alerts, on=ROW, how="left", maintain_order="left")
