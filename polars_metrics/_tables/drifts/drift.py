"""Has the data moved, in which columns, and in which segments?"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

import polars as pl

from polars_metrics._blocks.orderings.bins import MAX_BINS
from polars_metrics._blocks.pairs.two_samples import OfBins, OfGaps, is_categorical
from polars_metrics._core import options as check
from polars_metrics._core.columns import Column
from polars_metrics._core.parameters import documented
from polars_metrics._core.roles import Role
from polars_metrics._engine.arguments import Arguments, Keys, Metrics, as_list, named_choices
from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.frames import converted, lazy, like, warn
from polars_metrics._engine.partitions import Query
from polars_metrics._frames.dask import AnyFrame, is_dask
from polars_metrics._stats.holm import holm
from polars_metrics._tables.drifts import on_dask
from polars_metrics._tables.drifts.before import Reference, asking
from polars_metrics._tables.drifts.distances import Counting, of_bins, of_gaps

_OUTPUTS = (
    *("column", "metric", "value", "p_value", "p_adjusted", "drifted"),
    *("n", "n_reference", "reason"),
)
NO_ROWS = "no rows to score"
NO_REFERENCE = "no rows in the reference"
NOT_FINITE = "a NaN or an infinite value"
TOO_FEW = "too few observations"


@documented
def drift(
    frame: AnyFrame,
    reference: pl.DataFrame | pl.LazyFrame,
    columns: Keys,
    metrics: Metrics = "psi",
    *,
    by: Keys | None = None,
    n_bins: int = 10,
    tolerance: float = 0.1,
    level: float = 0.95,
) -> AnyFrame:
    """Test each column of each segment for drift from the whole of a reference frame.

    The table has `*by`, `column`, `metric`, `value`, `p_value`, `p_adjusted`, `drifted`, `n`,
    `n_reference` and `reason`. A column has drifted where `p_adjusted < 1 - level`, after Holm's
    correction over all rows, and its value is `tolerance` or more. Where it could not be tested,
    `drifted` is null and `reason` says why. PSI and Jensen-Shannon stream over `frame`.
    A Dask `frame` gives a lazy Dask DataFrame, and needs `by` for Wasserstein and KS.

    Parameters
    ----------
    reference
        The frame to compare with, such as the training data. It is summarised once, at the call.
    columns
        The columns to check, as names, selectors or expressions. Both frames must hold them, as
        numbers, text or Booleans. A selector skips the keys in `by`. Text may have at most 10,000
        categories.
    metrics
        "psi", "jensen_shannon", "wasserstein" or "ks_distance", as a name, a function or a partial.
        For several, pass a list, or a mapping from output names.
    n_bins
        The number of bins for numbers in PSI and Jensen-Shannon, at most 10,000.
    tolerance
        The least value that counts as drift, since a large sample makes even a slight change
        significant. For Wasserstein, it is in the reference's standard deviations.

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
    formulas = {name: _formula(x, n_bins) for name, x in named_choices(caller, metrics).items()}
    columns, by = (cast(Keys, as_list(x)) for x in (columns, by))
    frame, schema = converted(caller, frame, columns, by)
    ours = Arguments(caller, schema)
    keys = ours.keys(by, _OUTPUTS)
    chosen = ours.columns("columns", columns, unless=keys)
    reference, held = converted(caller, reference, chosen, keys, argument="reference")
    old, theirs = lazy(caller, reference, "reference"), Arguments(caller, held, "`reference`")
    if is_dask(frame):
        exact = [name for name, x in formulas.items() if isinstance(x, OfGaps)]
        parts = on_dask.split(caller, frame, schema, keys, chosen, exact)
    ask = on_dask.asking(parts) if is_dask(frame) else asking(lazy(caller, frame))
    references = []
    for name, given in chosen.items():
        if not theirs.has(given.expr):
            names = held.names()[:30]
            raise ValueError(f"drift: `reference` lacks the column {name!r}. It has {names}.")
        own = theirs.one("columns", given.expr)
        references.append(Reference(caller, name, old, own, ask, given))
    decide = partial(_decide, list(chosen), list(formulas), tolerance, level)

    def table(of: pl.LazyFrame, keys: Mapping[str, Column], past: list[Reference]) -> pl.LazyFrame:
        countings, others = _steps(keys, past, formulas)
        measured = [x.measure(x.merge(x.count(of))) for x in countings] + [x(of) for x in others]
        return decide(list(keys), pl.concat(measured))

    if is_dask(frame):
        measured = on_dask.measure(parts, keys, *_steps(keys, references, formulas))
        result = measured.each(partial(decide, list(keys))).frame
    else:
        result = table(lazy(caller, frame), keys, references)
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


def _formula(choice: MetricChoice, n_bins: int) -> OfBins | OfGaps:
    metric = choice.metric
    if Role.VALUES not in metric.roles.values() or metric.roles.keys() & choice.options.keys():
        raise ValueError(
            f"drift: `{metric.name}` is no distance between two frames. Use 'psi', "
            "'jensen_shannon', 'wasserstein' or 'ks_distance', with no inputs or weights."
        )
    formula = metric.define(
        0, 0, **{**choice.with_defaults({"n_bins": n_bins}).defaults, **choice.options}
    )
    assert isinstance(formula, OfBins | OfGaps)
    return formula


def _steps(
    keys: Mapping[str, Column],
    columns: Sequence[Reference],
    formulas: Mapping[str, OfBins | OfGaps],
) -> tuple[list[Counting], list[Query]]:
    """For the metrics of counts, and for those of rows. The keys become key0, key1 and so on."""
    stored = {f"key{i}": key.expr for i, key in enumerate(keys.values())}
    names, by_bins, exact = list(formulas), dict[int, dict[int, OfBins]](), {}
    for place, formula in enumerate(formulas.values()):
        if isinstance(formula, OfBins):
            by_bins.setdefault(formula.n_bins, {})[place] = formula
        else:
            exact[place] = formula
    countings = [of_bins("drift", stored, columns, binned) for binned in by_bins.values()]
    return countings, [of_gaps("drift", stored, columns, exact, names[min(exact)])] if exact else []


def _decide(
    columns: list[str],
    metrics: list[str],
    tolerance: float,
    level: float,
    keys: Sequence[str],
    measured: pl.LazyFrame,
) -> pl.LazyFrame:
    stored = {f"key{i}": name for i, name in enumerate(keys)}
    has_both = (pl.col("n") > 0) & (pl.col("n_reference") > 0)
    value, reason = pl.col("value"), pl.col("reason")
    is_large = value >= tolerance * pl.col("unit")
    why_untested = (
        pl.when(pl.col("n") == 0)
        .then(pl.lit(NO_ROWS))
        .when(pl.col("n_reference") == 0)
        .then(pl.lit(NO_REFERENCE))
        .when(~(value + pl.col("p_value")).is_finite().fill_null(False))
        .then(pl.lit(NOT_FINITE))
        # A value within the tolerance is no drift, whatever a test could have said.
        .when(is_large & (value > 0) & (pl.col("least_p") >= 1 - level))
        .then(pl.lit(TOO_FEW))
    )
    is_drift = pl.when(reason.is_null()).then((pl.col("p_adjusted") < 1 - level) & is_large)
    return (
        measured.sort(*stored, "column", "metric", nulls_last=True)
        .with_columns(reason=why_untested)
        .with_columns(
            value=pl.when(has_both).then(value),
            p_value=pl.when(reason.is_null()).then("p_value"),
            column=pl.lit(columns).list.get(pl.col("column")),
            metric=pl.lit(metrics).list.get(pl.col("metric")),
        )
        .with_columns(p_adjusted=holm(pl.col("p_value")))
        .with_columns(drifted=is_drift)
        .select(*(pl.col(key).alias(name) for key, name in stored.items()), *_OUTPUTS)
    )
