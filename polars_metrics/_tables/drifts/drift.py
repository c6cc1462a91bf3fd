"""Has the data moved, in which columns, and in which segments?"""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._blocks.orderings.bins import MAX_BINS
from polars_metrics._blocks.pairs.two_samples import OfBins, OfGaps, is_categorical
from polars_metrics._core import options as check
from polars_metrics._core.columns import Column
from polars_metrics._core.parameters import documented
from polars_metrics._core.roles import Role
from polars_metrics._pipeline.arguments import Arguments, Keys, Metrics, named_scorers
from polars_metrics._pipeline.decide.holm import holm
from polars_metrics._pipeline.foreign import as_polars
from polars_metrics._pipeline.frames import Frame, lazy, like, warn
from polars_metrics._tables.drifts.before import Reference
from polars_metrics._tables.drifts.distances import of_bins, of_gaps
from polars_metrics._uncertainty.scorers import Scorer

_OUTPUTS = ("column", "metric", "value", "p_value", "p_adjusted", "drifted", "n", "n_reference")


@documented
def drift(
    frame: Frame,
    reference: pl.DataFrame | pl.LazyFrame,
    columns: Keys,
    metrics: Metrics = "psi",
    *,
    by: Keys | None = None,
    n_bins: int = 10,
    tolerance: float = 0.1,
    level: float = 0.95,
) -> Frame:
    """Test each column of each segment for drift from the whole of a reference frame.

    The table has `*by`, `column`, `metric`, `value`, `p_value`, `p_adjusted`, `drifted`, `n` and
    `n_reference`. A column has drifted where `p_adjusted < 1 - level`, after Holm's correction over
    all rows, and its value is `tolerance` or more. PSI and Jensen-Shannon stream over `frame`.

    Parameters
    ----------
    reference
        The frame to compare with, such as the training data. It is summarised once, at the call.
    columns
        Names, selectors or expressions of numbers, text or Booleans, which both frames hold. A
        selector passes over the keys. Text has at most 10,000 categories.
    metrics
        One or a list of "psi", "jensen_shannon", "wasserstein" and "ks_distance", or of their
        functions or partials, or a mapping from output names.
    n_bins
        The number of bins for numbers in PSI and Jensen-Shannon, at most 10,000.
    tolerance
        The least value that counts as drift: for Wasserstein, in the reference's standard
        deviations. Large samples make any change significant, however slight.

    Examples
    --------
    >>> launch = pl.DataFrame({"age": range(100), "os": ["ios", "web"] * 50})
    >>> today = launch.with_columns(pl.col("age") + 50)
    >>> pm.drift(today, launch, ["age", "os"]).select("column", "drifted").rows()
    [('age', True), ('os', False)]
    """
    caller = "drift"
    n_bins = check.whole(caller, "n_bins", n_bins, 2, MAX_BINS)
    tolerance = check.real(caller, "tolerance", tolerance, 0, ends="[)")
    level = check.real(caller, "level", level, 0, 1)
    formulas = {name: _formula(x, n_bins) for name, x in named_scorers(caller, metrics).items()}
    frame = as_polars(frame)
    rows, old = lazy(caller, frame), lazy(caller, reference, "reference")
    ours = Arguments(caller, rows.collect_schema())
    theirs = Arguments(caller, old.collect_schema(), "`reference`")
    keys = ours.keys(by, _OUTPUTS)
    references = []
    for name, given in ours.columns("columns", columns, unless=keys).items():
        if not theirs.has(given.expr):
            held = theirs.schema.names()[:30]
            raise ValueError(f"drift: `reference` lacks the column {name!r}. It has {held}.")
        own = theirs.one("columns", given.expr)
        references.append(Reference(caller, name, old, own, rows, given))

    def table(of: pl.LazyFrame, keys: Mapping[str, Column], past: list[Reference]) -> pl.LazyFrame:
        is_drift = pl.col("p_adjusted") < 1 - level
        is_drift &= pl.col("value") >= tolerance * pl.col("unit")
        return (
            _tested(of, keys, past, formulas)
            .with_columns(p_adjusted=holm(pl.col("p_value")))
            .with_columns(drifted=is_drift)
            .select(*(pl.col(f"key{i}").alias(name) for i, name in enumerate(keys)), *_OUTPUTS)
        )

    result = table(rows, keys, references)
    # Such a key is a kind of row and no time, so its segments may always have differed.
    kinds = {k: x for k, x in keys.items() if is_categorical(x.dtype) and theirs.has(x.expr)}
    itself = [x.against_itself() for x in references]
    if kinds and table(old, kinds, itself).select(pl.col("drifted").any()).collect().item():
        warn(
            f"drift: the segments of {min(kinds)!r} differ within `reference` too, and each is "
            "compared with the whole of it. To test a segment against its own past, filter both "
            "frames to it."
        )
    return like(frame, result)


def _formula(scorer: Scorer, n_bins: int) -> OfBins | OfGaps:
    metric = scorer.metric
    if Role.VALUES not in metric.roles.values() or metric.roles.keys() & scorer.options.keys():
        raise ValueError(
            f"drift: `{metric.name}` is no distance between two frames. Use 'psi', "
            "'jensen_shannon', 'wasserstein' or 'ks_distance', with no inputs or weights."
        )
    formula = metric.define(
        0, 0, **{**scorer.with_defaults({"n_bins": n_bins}).defaults, **scorer.options}
    )
    assert isinstance(formula, OfBins | OfGaps)
    return formula


def _tested(
    rows: pl.LazyFrame,
    keys: Mapping[str, Column],
    columns: Sequence[Reference],
    formulas: Mapping[str, OfBins | OfGaps],
) -> pl.LazyFrame:
    """The table in order, up to its p-values, with the keys as key0, key1 and so on."""
    stored = {f"key{i}": key.expr for i, key in enumerate(keys.values())}
    names, by_bins, exact = list(formulas), dict[int, dict[int, OfBins]](), {}
    for place, formula in enumerate(formulas.values()):
        if isinstance(formula, OfBins):
            by_bins.setdefault(formula.n_bins, {})[place] = formula
        else:
            exact[place] = formula
    parts = [of_bins("drift", rows, stored, columns, binned) for binned in by_bins.values()]
    parts += [
        of_gaps("drift", rows, stored, column, exact, names[min(exact)]).with_columns(column=i)
        for i, column in enumerate(columns if exact else ())
    ]
    has_both = (pl.col("n") > 0) & (pl.col("n_reference") > 0)
    return (
        pl.concat(parts, how="diagonal_relaxed")
        .sort(*stored, "column", "metric", nulls_last=True)
        .with_columns(
            pl.when(has_both).then(pl.col("value", "p_value")),
            pl.col("n", "n_reference").cast(pl.Int64),
            column=pl.lit([column.name for column in columns]).list.get(pl.col("column")),
            metric=pl.lit(names).list.get(pl.col("metric")),
        )
    )
