"""`folds=`: a unit, as with `per=`, and how far the training rows of its folds overlap."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Column
from polars_metrics._engine.arguments import as_list
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.request import Request

# In a frame of folds, the ratio of a fold's test rows to its training rows.
OVERLAP = Column("folds", pl.col("overlap"), pl.Float64())
# Parts of the names that people give to the repeats of a cross-validation.
_OF_REPEATS = ("rep", "seed", "run", "trial")


def with_folds_as_units(caller: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
    if (folds := options.get("folds")) is None:
        return options
    if len(as_list(folds)) not in (1, 2):
        raise check.invalid(caller, "folds", folds, "the key of a fold, or [repeat, fold]")
    for other in ("per", "cluster", "order_by", "judgments"):
        if options.get(other) is not None:
            raise ValueError(
                f"{caller}: with `folds`, each fold is one observation, so leave out `{other}`. "
                "Rows that belong together must be kept in one fold when the data is split."
            )
    if options["method"] != "auto":
        raise ValueError(f"{caller}: `folds` has a method of its own, so leave out `method`.")
    return {**options, "per": as_list(folds)}


def checked_share(caller: str, keys: Sequence[str], test_share: object) -> float | None:
    if test_share is not None:
        return check.real(caller, "test_share", test_share, 0, 1)
    # The data cannot show which key is which, and the wrong order would give a bolder test.
    names = [name.lower() for name in keys]
    if len(keys) > 1 and "fold" in names[0] and any(word in names[-1] for word in _OF_REPEATS):
        raise ValueError(f"{caller}: `folds` is [repeat, fold], so pass {[*keys][::-1]}.")
    return None


def with_overlap(request: Request, frames: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """The folds of the segments, and those of the total if there is one, with OVERLAP."""
    assert request.units is not None
    *repeats, fold = request.units.keys
    caller, keys, share = request.caller, request.stored_keys, request.units.test_share
    is_float = request.binding.of_frame[fold].dtype.is_float()
    is_lacking = (pl.col(fold).fill_nan(None) if is_float else pl.col(fold)).is_null()
    problem = f"{caller}: `folds` holds a null or a NaN. Filter out the rows that no fold tested."
    segments, *whole = refuse(frames[0], is_lacking, problem), *frames[1:]
    if share is not None:
        return [x.with_columns(overlap=share / (1 - share)) for x in (segments, *whole)]

    def within(aggregate: pl.Expr, by: Sequence[str]) -> pl.Expr:
        return aggregate.over(by) if by else aggregate

    problem = (
        f"{caller}: `folds` has one fold, or one in each repeat. For repeated random splits, "
        "pass the share of the rows that each tests as test_share=."
    )
    count = pl.col(fold).n_unique()
    segments = refuse(segments, within(count, repeats).max() == 1, problem)
    # Each segment may be a data set with folds of its own.
    segments = segments.with_columns(k=within(count, [*keys, *repeats]))
    segments = segments.with_columns(k=within(pl.col("k").max(), keys)).cache()
    whole = [x.join(segments.select(pl.col("k").max()), how="cross") for x in whole]
    overlap = pl.when(pl.col("k") > 1).then(1 / (pl.col("k") - 1.0))
    return [x.with_columns(overlap=overlap) for x in (segments, *whole)]
