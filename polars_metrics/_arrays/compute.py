"""A metric of arrays, lists or Series."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_metrics._core.columns import Column, column, resolve
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Call, Metric
from polars_metrics._core.parameters import documented
from polars_metrics._core.registry import METRICS
from polars_metrics._core.reuse import reusing
from polars_metrics._core.roles import Role
from polars_metrics._core.scope import ColumnScope, Stage
from polars_metrics._core.staged import STATISTICS, statistics_of
from polars_metrics._engine.choices import MetricLike, declared
from polars_metrics._engine.frames import plain_errors
from polars_metrics._frames.arrays import from_array, naming
from polars_metrics._frames.foreign import ForeignFrame, is_foreign

_OF_CLASSES = (Role.LABEL, Role.PROBABILITY, Role.SCORE, Role.MARGIN)
_OF_SEVERAL = (Role.SAMPLES, Role.QUANTILES, Role.RANKING)
# A Struct tells any metric its classes, but a wide one takes long to plan.
_WIDEST_STRUCT = 32
# Up to here, optimising a query and starting the streaming engine cost more than they save.
_MOST_PLAIN_ROWS = 10_000


@documented
def compute(metric: MetricLike, /, y_true: Any, y_pred: Any = None, **options: Any) -> Any:
    """Score arrays, lists or Series, and give a Python value, or None if it is undefined.

    Rows pair by position, and unequal lengths raise. None, a masked entry, pandas' NaN and a NaN
    among text are missing, while any other NaN gives NaN, as it does in a frame.

    Parameters
    ----------
    y_true
        The truth, or the first input of a metric that has none.
    y_pred
        The prediction. A 2-D array holds class scores: in the order of `labels`, or else of the
        sorted classes of the truth, as `predict_proba` gives them. A DataFrame names its classes.
    options
        The metric's own options. One that would be a column in a frame, such as `weights`, is an
        array.

    Examples
    --------
    >>> pm.compute("mae", [1, 2, 4], [2, 2, 2], weights=[1, 1, 2])
    1.25
    >>> pm.compute(pm.accuracy, ["cat", "dog"], [[0.9, 0.1], [0.6, 0.4]])
    0.5
    """
    found, own = declared("compute", metric)
    inputs = [x for x in (y_true, y_pred) if x is not None]
    try:
        given = found.signature.bind(*inputs, **{**own, **options}).arguments
    except TypeError as mismatch:
        raise TypeError(f"compute: cannot call `{found.name}`: {mismatch}.") from None
    if lacking := found.default_columns.keys() - given.keys():
        raise TypeError(f"compute: `{found.name}` needs `{min(lacking)}`, as an array or a number.")
    return value_of("compute", found, given)


def value_of(
    caller: str, metric: Metric, given: Mapping[str, Any], classes: Sequence[Any] | None = None
) -> Any:
    """Of a metric's arguments by name. `classes` are those of the class scores, if known."""
    arguments = dict(given)
    columns = {
        name: _series(caller, name, value, is_of_several=_takes_several(metric, name))
        for name, value in given.items()
        if name in metric.roles and not isinstance(value, int | float | np.number | np.bool_ | None)
    }
    if len({len(x) for x in columns.values()}) != 1:
        lengths = ", ".join(f"`{name}` has {len(x):,}" for name, x in columns.items())
        raise ValueError(
            f"{caller}: the inputs must be arrays of one length, but {lengths or 'none is'}."
        )
    truth, name = columns.get(metric.truth or ""), next(iter(metric.predictions), "")
    is_matrix = name in columns and isinstance(columns[name].dtype, pl.Array)
    if (
        is_matrix
        and metric.roles[name] in _OF_CLASSES
        and truth is not None
        and not truth.dtype.is_nested()
    ):
        width = columns[name].arr.len().max()
        assert isinstance(width, int)
        labels = given.get("labels")
        if classes is None and labels is None:
            classes = _classes_of(caller, truth, width)
        if (
            classes is not None
            and width > _WIDEST_STRUCT
            and metric.takes("labels")
            and labels is None
        ):
            arguments["labels"] = classes
        elif classes is not None:
            columns[name] = columns[name].arr.to_struct(list(map(str, classes)))
    with plain_errors():
        call = metric.call(**arguments | {name: column(name) for name in columns})
        values = _results(call, pl.DataFrame(columns)).to_list()
    return values if metric.shape == "rows" else values[0]


def _results(call: Call[object], frame: pl.DataFrame) -> pl.Series:
    metric, schema = call.metric, frame.schema
    inputs = {
        name: resolve(metric.name, name, name if name in schema else value, schema).popitem()[1]
        for name, value in call.inputs.items()
    }

    query = frame.lazy()
    if (statistics := statistics_of(call.with_inputs(inputs))) is not None:
        query = query.with_columns(statistics.expr.alias(STATISTICS))
        inputs[STATISTICS] = statistics.read_from(pl.col(STATISTICS))

    def build(columns: Mapping[str, Column]) -> list[Stage]:
        return _stages(call.with_inputs(columns))

    # A user's formula may read anything, such as a variable that has changed since.
    is_own = any(metric is own for own in METRICS.values())
    first, *later = (reusing(call, build, "stages") if is_own else build)(inputs)
    query = query.select(**first)
    for stage in later:
        query = query.with_columns(**stage)
    # In memory, Polars 2.0 now and then fails to cast an Array to a List.
    if frame.height > _MOST_PLAIN_ROWS or any(dtype.is_nested() for dtype in schema.values()):
        return query.select("result").collect().to_series()
    return query.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())["result"]


def _stages(call: Call[Column]) -> list[Stage]:
    """The reductions and then the arithmetic, as columns, which plan faster than one expression."""
    scope = ColumnScope()
    estimate = Estimate([call], scope)
    if call.metric.shape == "rows":
        return [{"result": estimate.stats[0].expr}]
    reductions, stages, _ = scope.stages({"result": estimate.guarded(estimate.values[0])})
    return [reductions, *stages]


def _takes_several(metric: Metric, name: str) -> bool:
    """Whether a row of one entry is still a row of several, and no mere column."""
    return metric.roles[name] in _OF_SEVERAL or metric.unit == "query"


def _series(caller: str, name: str, values: Any, *, is_of_several: bool) -> pl.Series:
    if isinstance(values, str | pl.Expr | set | Mapping) or not hasattr(values, "__len__"):
        raise TypeError(
            f"{caller}: `{name}` must be an array, a list or a Series, not "
            f"{type(values).__name__}. For the columns of a frame, use pm.evaluate."
        )
    if hasattr(values, "toarray"):  # A sparse matrix.
        values = values.toarray()
    elif is_foreign(values):
        foreign = ForeignFrame(caller, values, with_index=False)
        values = foreign.select(foreign.names)
    if isinstance(values, pl.DataFrame):
        return values.to_series() if values.width == 1 and not is_of_several else values.to_struct()
    with naming(caller, f"`{name}`"):
        if isinstance(values, np.ndarray) and values.dtype == object and values.ndim:
            values = values.tolist()
        if isinstance(values, list | tuple) and not is_of_several and _is_matrix(values):
            values = np.array(values)
        series = from_array(values)
    is_column = isinstance(series.dtype, pl.Array) and series.dtype.size == 1 and not is_of_several
    return series.arr.first() if is_column else series


def _is_matrix(rows: Sequence[Any]) -> bool:
    """Whether nested lists hold scores or indicators, rather than each row's labels."""
    if not rows or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return False
    if len({len(row) for row in rows}) > 1 or len(rows[0]) == 0:
        return False
    matrix = np.array(rows)
    return matrix.dtype.kind in "fb" or (
        matrix.dtype.kind in "iu" and bool(np.isin(matrix, [0, 1]).all())
    )


def _classes_of(caller: str, truth: pl.Series, width: int) -> list[Any]:
    plain = truth.cast(pl.String) if isinstance(truth.dtype, pl.Enum | pl.Categorical) else truth
    seen = [x for x in plain.unique().drop_nulls().sort() if x == x]
    if len(seen) == width:
        return seen
    if 0 in seen[:1] and set(seen) < set(range(width)):
        return list(range(width))
    raise ValueError(
        f"{caller}: `y_pred` has scores for {width} classes, but `y_true` holds {len(seen)}. Say "
        "which class each column is for, with labels=."
    )
