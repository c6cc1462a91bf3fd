"""From the thousands of slices that ranges make, to the few that are scored on their own rows.

The rows are summarised once in each cell, such as a decile of income in one region. A range is
then the weighted mean of its cells. That is exact for a plain mean. For an AUC or an R2 it is the
fair comparison, since a wide range would be flattered by pooling.
"""

import functools
from collections.abc import Mapping

import polars as pl

from polars_metrics._tables.slices.keys import Labels, Ranges, as_slice
from polars_metrics._tables.slices.slice_tests import SliceTests

# The ending of the name of the column with a range's last code. The key's own has its first.
_LAST = "_last"
# Stands for all the labels of a key that are too rare to test.
_RARE = 2**32 - 1
# The share of `alpha` at which a condition must matter. A slice has some thousand parts to try.
_CHANCE_OF_A_PART = 2e-4
_SUMS: tuple[str, ...] = ("size", "relevant", "units", "weight", "total", "inflated")
_SUMS += ("within", "q", "q_value", "q_square")


def runs_of(keys: Mapping[str, Labels]) -> dict[str, list[tuple[int, int]]]:
    """The ranges that are tried for each ranged key of one grouping."""
    ranged = {name: key for name, key in keys.items() if isinstance(key, Ranges)}
    return {name: key.runs(wide_bands=len(ranged) < 3) for name, key in ranged.items()}


def screen(
    tests: SliceTests, frame: pl.DataFrame, keys: Mapping[str, Labels], alpha: float
) -> pl.DataFrame:
    """`slice`, `p` and `is_promising` for each slice of these keys that is large enough.

    The promising ones share no rows.
    """
    names, runs = tuple(keys), runs_of(keys)
    cells = tests.summaries.of(frame, names).filter((pl.col("size") > 0) | tests.is_blank)
    sums = _sums_of_ranges(cells, names, runs, tests.min_rows)
    is_cell = {name: pl.col(name) == pl.col(name + _LAST) for name in names}

    def others(within: list[str]) -> dict[str, pl.Expr]:
        """The sums of the other cells that meet a slice's conditions on the keys `within`."""
        is_part = pl.all_horizontal(is_cell[name] for name in names if name not in within)
        totals = {x: (pl.col(x) * is_part).sum() for x in _SUMS}
        return {
            f"their_{x}": (total.over(_ends(within)) if within else total) - pl.col(x)
            for x, total in totals.items()
        }

    @functools.cache
    def sides(*within: str) -> pl.DataFrame:
        both = sums.lazy().with_columns(**others(list(within)))
        return both.select(**_merged(""), **_merged("their_")).collect(engine="in-memory")

    is_common = pl.all_horizontal(pl.col(names) != _RARE)
    for rough in (True, False):  # Most groupings have no slice that passes even the rough tests.
        table = sums.select(_ends(names)).hstack(tests.one_sided(sides(), rough=rough))
        table = table.with_columns(pl.col("is_large") & is_common)
        is_bad = table["is_large"] & (table["p"] < alpha / max(int(table["is_large"].sum()), 1))
        # Each condition must matter, given the others. Else `x > 8` would come back as
        # `x > 8 & z > 1` whenever chance favoured one of its hundreds of parts.
        for name in names if len(names) > 1 else ():
            if is_bad.any():
                within = sides(*(x for x in names if x != name))
                is_bad &= tests.one_sided(within, rough=rough)["p"] < alpha * _CHANCE_OF_A_PART
        if not is_bad.any():
            break
    peaks = _peaks(table.with_row_index().filter(is_bad), names, list(runs))
    is_promising = pl.int_range(pl.len()).is_in(peaks)
    return (
        table.with_columns(is_promising=is_promising)
        .filter("is_large")
        .select(as_slice(names, _LAST), "p", "is_promising")
    )


def _ends(names: tuple[str, ...] | list[str]) -> list[str]:
    return [name + end for name in names for end in ("", _LAST)]


def _sums_of_ranges(
    cells: pl.DataFrame,
    names: tuple[str, ...],
    runs: Mapping[str, list[tuple[int, int]]],
    min_rows: int,
) -> pl.DataFrame:
    """For each slice, the sums over its cells that `_merged` needs."""
    value, m = pl.col("value"), pl.col("relevant").clip(1)
    weight = pl.when(value.is_finite()).then("weight")
    q = weight**2 / m  # What a cell's squared distance from the mean counts for in the variance.
    labels = [name for name in names if name not in runs]
    sums = cells.lazy().select(
        *runs,
        *(
            pl.when(pl.col("size").sum().over(x) < min_rows).then(_RARE).otherwise(x).alias(x)
            for x in labels
        ),
        "size",
        pl.when(weight > 0).then(pl.col("relevant", "units")),
        weight=weight,
        total=weight * value,
        inflated=weight * pl.col("inflation"),
        within=q * (m - 1) * pl.col("variance").fill_nan(None),
        q=q,
        q_value=q * value,
        q_square=q * value**2,
    )
    sums = sums.with_columns(pl.col(names).cast(pl.UInt32))
    sums = sums.with_columns(pl.col(x).alias(x + _LAST) for x in names)
    # One key at a time, so that a cell is never joined to every slice that holds it.
    for name, ranges in runs.items():
        held = [(code, a, b) for a, b in ranges for code in range(a, b + 1)]
        schema = dict.fromkeys(["code", *_ends([name])], pl.UInt32)
        sums = (
            sums.drop(name + _LAST)
            .rename({name: "code"})
            .join(pl.LazyFrame(held, schema, orient="row"), on="code")
            .group_by(_ends(names))
            .agg(pl.col(_SUMS).sum())
        )
    return sums.collect(engine="in-memory")


@functools.cache
def _merged(prefix: str) -> dict[str, pl.Expr]:
    """The summary of some cells' weighted mean. Its variance is within them and between them."""
    sums = {x: pl.col(prefix + x) for x in _SUMS}
    m, value = sums["relevant"], sums["total"] / sums["weight"]
    between = sums["q_square"] - 2 * value * sums["q_value"] + value**2 * sums["q"]
    variance = (sums["within"] + between.clip(0)) / sums["weight"] ** 2 * m / (m - 1)
    return {
        f"{prefix}value": pl.when(m > 1.5).then(value),
        f"{prefix}variance": variance,
        f"{prefix}inflation": sums["inflated"] / sums["weight"],
        **{prefix + x: sums[x] for x in ("size", "relevant", "units")},
    }


def _peaks(bad: pl.DataFrame, names: tuple[str, ...], ranged: list[str]) -> list[int]:
    """The `index` of the strongest slice of each bad stretch."""
    if bad.is_empty():
        return []
    ends, labels = _ends(names), [name for name in names if name not in ranged]
    bad = bad.sort(-pl.col("strength").round_sig_figs(9), *ends).with_row_index("rank")
    # A slice that one more bin makes stronger is on the slope of another's peak.
    steps = [x for name in ranged for x in (pl.col(name) + 1, pl.col(name + _LAST) - 1)]
    wider = pl.concat(bad.select(*ends, wider="rank").with_columns(step) for step in steps)
    slopes = bad.join(wider, on=ends).filter(pl.col("wider") < pl.col("rank"))
    left = bad.filter(~pl.col("rank").is_in(slopes["rank"].implode()))

    def strongest(x: str) -> pl.Expr:
        return pl.col(x).first().over(labels) if labels else pl.col(x).first()

    touches = pl.all_horizontal(
        (pl.col(x) <= strongest(x + _LAST) + 1) & (pl.col(x + _LAST) + 1 >= strongest(x))
        for x in ranged
    )
    peaks: list[int] = []
    while not left.is_empty():
        peaks.extend(left.filter(pl.col("rank") == strongest("rank"))["index"])
        left = left.remove(touches)
    return peaks
