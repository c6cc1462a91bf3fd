"""`folds=`: a unit, as with `per=`, and how far the training rows of its folds overlap."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Column
from polars_metrics._core.traits import Trait
from polars_metrics._engine.arguments import as_list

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


def overlap_of(caller: str, keys: Mapping[str, Column], test_share: object) -> Column:
    """A column with the ratio of a fold's test rows to its training rows.

    It is null in a row with no fold, and infinite where there is only one.
    """
    *repeats, fold = (key.expr for key in keys.values())
    last = list(keys.values())[-1]
    has_fold = fold.is_not_nan() if last.dtype.is_float() else fold.is_not_null()
    if test_share is not None:
        share = check.real(caller, "test_share", test_share, 0, 1)
        return Column("folds", pl.when(has_fold).then(share / (1 - share)), pl.Float64())
    # The data cannot show which key is which, and the wrong order would give a bolder test.
    names = [name.lower() for name in keys]
    if repeats and "fold" in names[0] and any(word in names[-1] for word in _OF_REPEATS):
        raise ValueError(f"{caller}: `folds` is [repeat, fold], so pass {[*keys][::-1]}.")
    count = fold.n_unique().over(repeats).max() if repeats else fold.n_unique()
    ratio = pl.when(has_fold).then(1 / (count - 1.0))
    return Column("folds", ratio, pl.Float64(), Trait.WINDOW)


def problem_of_folds(caller: str, ratio: pl.Expr) -> pl.Expr:
    no_fold = f"{caller}: `folds` holds a null or a NaN. Filter out the rows that no fold tested."
    only_one = (
        f"{caller}: `folds` has one fold, or one in each repeat. For repeated random splits, "
        "pass the share of the rows that each tests as test_share=."
    )
    return (
        pl.when(ratio.is_null())
        .then(pl.lit(no_fold))
        .when(ratio == math.inf)
        .then(pl.lit(only_one))
    )
