"""What is summarised: a frame whose rows are observations, and the calls that read it."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._pipeline.arguments import Entry
from polars_metrics._uncertainty.settings import Settings

# In a frame that pairs each segment with one model, the MODEL of that one.
RIVAL = "rival_id"


@dataclass(frozen=True, eq=False)
class Observations(abc.ABC):
    frame: pl.LazyFrame
    keys: Sequence[str]
    # The observations with no segments, if the table has a total.
    whole: pl.LazyFrame | None
    entries: Sequence[Entry]
    # Whether MODEL is a column of the frame. If not, each model has entries of its own.
    is_stacked: bool
    # From MODEL to a model's name.
    model_name: pl.Expr
    settings: Settings
    dependence: Column | None
    # Null in an observation that does not count, because some model lacks it.
    common: Column | None

    @abc.abstractmethod
    def shared_by_all(self) -> Self:
        """Only what every model scores counts. A model with nothing in a segment has no say."""

    @abc.abstractmethod
    def against(self, rivals: pl.LazyFrame) -> Sequence[Self]:
        """Each model paired with its segment's RIVAL. Between them, the parts hold every pair."""

    def in_segment(self, aggregate: pl.Expr, *more: str) -> pl.Expr:
        return aggregate.over(*self.keys, *more) if self.keys or more else aggregate

    def with_rivals(self, rivals: pl.LazyFrame) -> pl.LazyFrame:
        if self.keys:
            return self.frame.join(rivals, on=self.keys, nulls_equal=True)
        return self.frame.join(rivals, how="cross")


COMMON = Column("y_pred", pl.col("common"), pl.Boolean())
