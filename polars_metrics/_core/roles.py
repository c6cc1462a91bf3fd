"""The part that each input plays, which a metric declares by annotating its parameters."""

import enum
from typing import Annotated, TypeAlias

from polars_metrics._core.columns import Input


class Role(enum.Enum):
    TRUTH = enum.auto()
    NUMBER = enum.auto()
    LABEL = enum.auto()
    # Labels that are never compared with the truth's.
    CLUSTERS = enum.auto()
    PROBABILITY = enum.auto()
    SCORE = enum.auto()
    RANKING = enum.auto()
    MARGIN = enum.auto()
    SAMPLES = enum.auto()
    QUANTILES = enum.auto()
    LOWER = enum.auto()
    UPPER = enum.auto()
    TEXT = enum.auto()
    TAGS = enum.auto()
    # What is watched for drift.
    VALUES = enum.auto()
    # A divisor, which may be an aggregate that is too costly to give to every row.
    SCALE = enum.auto()
    # A parameter annotated with plain `Input`, such as a weight.
    OTHER = enum.auto()

    @property
    def is_prediction(self) -> bool:
        return self not in (Role.TRUTH, Role.SCALE, Role.OTHER)


Truth: TypeAlias = Annotated[Input, Role.TRUTH]
Prediction: TypeAlias = Annotated[Input, Role.NUMBER]
PredictedLabel: TypeAlias = Annotated[Input, Role.LABEL]
Clusters: TypeAlias = Annotated[Input, Role.CLUSTERS]
Probability: TypeAlias = Annotated[Input, Role.PROBABILITY]
Score: TypeAlias = Annotated[Input, Role.SCORE]
RankedItems: TypeAlias = Annotated[Input, Role.RANKING]
Margin: TypeAlias = Annotated[Input, Role.MARGIN]
Samples: TypeAlias = Annotated[Input, Role.SAMPLES]
Quantiles: TypeAlias = Annotated[Input, Role.QUANTILES]
Lower: TypeAlias = Annotated[Input, Role.LOWER]
Upper: TypeAlias = Annotated[Input, Role.UPPER]
Text: TypeAlias = Annotated[Input, Role.TEXT]
Tags: TypeAlias = Annotated[Input, Role.TAGS]
Scale: TypeAlias = Annotated[Input, Role.SCALE]
OptionalScale: TypeAlias = Annotated[Input | None, Role.SCALE]
Values: TypeAlias = Annotated[Input, Role.VALUES]
