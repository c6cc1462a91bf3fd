"""Which bins of a column has the drift come from?"""

import math
from itertools import pairwise
from typing import cast

import polars as pl

from polars_metrics._blocks.orderings.bins import MAX_BINS
from polars_metrics._blocks.pairs.two_samples import OfBins
from polars_metrics._core import options as check
from polars_metrics._core.parameters import documented
from polars_metrics._core.registry import METRICS
from polars_metrics._engine.arguments import Keys
from polars_metrics._engine.frames import Frame, lazy, like
from polars_metrics._frames.dask import is_dask
from polars_metrics._tables.drifts.before import Reference
from polars_metrics._tables.drifts.distances import of_bins
from polars_metrics._tables.drifts.drift import Edges, sides

_OUTPUTS = ("column", "bin", "share", "share_reference", "psi")
_NAMES = {"past": pl.Int64, "bin": pl.String, "name": pl.String, "place": pl.Int64}


@documented
def drift_bins(
    frame: Frame,
    reference: pl.DataFrame | pl.LazyFrame | pl.Expr | str,
    columns: Keys,
    *,
    by: Keys | None = None,
    within: Keys | None = None,
    n_bins: int = 10,
    edges: Edges | None = None,
) -> Frame:
    """List the bins behind `pm.drift`'s PSI, each with its share of the rows then and now.

    The table has `*by`, `column`, `bin`, `share`, `share_reference` and `psi`, which adds up to the
    column's PSI. The bin of missing values is null, and the categories that the reference lacks
    share the bin "(new)". A bin that is empty on both sides is not listed. It streams over `frame`.

    Parameters
    ----------
    reference
        The frame to compare with, or a Boolean expression that marks such rows of `frame`.
    columns
        The columns to list, as names, selectors or expressions.
    within
        The keys of `by` that find a segment's own rows in the reference, as in `pm.drift`.
    n_bins
        The number of bins for numbers, at most 10,000.
    edges
        Your own cuts between the bins of numbers, in place of `n_bins`: a list of up to 99 rising
        numbers, or a mapping from columns to such lists. A value on a cut is in the lower bin.

    Examples
    --------
    >>> launch, today = pl.DataFrame({"age": [20, 50]}), pl.DataFrame({"age": [20, 50, 60, 70]})
    >>> pm.drift_bins(today, launch, "age", edges=[30]).select("bin", "share", "psi").rows()
    [('(-inf, 30]', 0.25, 0.173), ('(30, inf)', 0.75, 0.101)]
    """
    caller = "drift_bins"
    n_bins = check.whole(caller, "n_bins", n_bins, 2, MAX_BINS)
    if is_dask(frame):
        lazy(caller, frame)  # It refuses, with the cure.
    given, rows, keys, pasts, references = sides(
        caller, frame, reference, columns, by, within, edges, _OUTPUTS
    )
    stored: dict[str, pl.Expr] = {f"key{i}": key.expr for i, key in enumerate(keys.values())}
    psi = cast(OfBins, METRICS["psi"].define(0, 0, n_bins=n_bins))
    counting = of_bins(caller, stored, pasts, references, {0: psi})
    names = pl.concat(_names(x, n_bins, i * pasts.count) for i, x in enumerate(references))

    groups: list[str] = [*stored, "column", "past"]
    now, then, text = map(pl.col, ("now", "then", "bin"))
    counts = counting.merge(counting.count(rows)).cache()
    before = counts.select(groups).unique().join(counting.reference.lazy(), on=["column", "past"])
    is_text = pl.lit([x.is_categorical for x in references]).list.get(pl.col("column"))
    is_new = is_text & (then == 0) & text.is_not_null()
    shares = {"share": now, "share_reference": then}
    bins = (
        counts.join(before, on=[*groups, "bin"], how="full", nulls_equal=True, coalesce=True)
        .with_columns(now.fill_null(0), then.fill_null(0))
        .filter(now + then > 0)
        .group_by(*groups, is_new=is_new, bin=pl.when(~is_new).then(text))
        .agg(now.sum(), then.sum())
        .with_columns(**{name: x / x.sum().over(groups) for name, x in shares.items()})
        .with_columns(psi=psi.distance(*map(pl.col, shares)).over(*groups, "is_new", "bin"))
        .join(names.lazy(), on=["past", "bin"], how="left")
        .sort(*stored, "column", "place", "bin", ~pl.col("is_new"), nulls_last=True)
        .with_columns(
            column=pl.lit([x.name for x in references]).list.get(pl.col("column")),
            bin=pl.when("is_new").then(pl.lit("(new)")).otherwise(pl.coalesce("name", "bin")),
        )
    )
    shown = (pl.col(key).alias(name) for key, name in zip(stored, keys, strict=True))
    return cast(Frame, like(given, bins.select(*shown, *_OUTPUTS)))


def _names(column: Reference, n_bins: int, first_past: int) -> pl.DataFrame:
    """The name and the place of each bin of a column of numbers."""
    rows = []
    if not column.is_categorical:
        for past, edges in column.edges(n_bins).group_by("past").agg("edge").rows():
            ends = pairwise([-math.inf, *edges, math.inf])
            rows += [(first_past + past, str(i), _name(*x), i) for i, x in enumerate(ends)]
    return pl.DataFrame(rows, _NAMES, orient="row")


def _name(low: float, high: float) -> str:
    """A value with a bin to itself has an edge just below it, which is no edge to show."""
    if math.nextafter(low, math.inf) == high:
        return f"{high:.10g}"
    above = math.nextafter(high, math.inf)
    if len(repr(above)) < len(repr(high)) - 3 or high == math.inf:
        return f"({low:.10g}, {above + 0.0:.10g})"
    return f"({low:.10g}, {high:.10g}]"
