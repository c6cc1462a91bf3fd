"""Scoring a Dask DataFrame: Dask brings each segment's rows together, and Polars scores them."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Better
from polars_metrics._core.traits import Trait, stays_within
from polars_metrics._pipeline.bind import refuse_bare
from polars_metrics._pipeline.dask_frames import read, write
from polars_metrics._pipeline.frames import plain_errors
from polars_metrics._pipeline.observe.observe import observe
from polars_metrics._pipeline.study import MODEL, Study
from polars_metrics._pipeline.summarise.summariser import summarise


class _Step:
    """A function of partitions. Dask would name it by its pickle, which varies for expressions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._token = function, uuid.uuid4().hex
        self.__name__ = function.__name__

    def __call__(self, *parts: Any) -> Any:
        with plain_errors():
            return self._function(*parts)

    def __dask_tokenize__(self) -> str:
        return self._token


def tabulate(
    study: Study,
    fields: Sequence[str],
    best: Mapping[str, Better] | None,
    decide: Callable[[pl.LazyFrame], pl.LazyFrame],
) -> Any:
    """A lazy Dask DataFrame: each partition's summaries, and then `decide` of them all."""
    binding = study.binding
    dtypes = {name: study.schema[name] for name in binding.columns_read}
    _refuse_what_cannot_be_split(study, dtypes)
    rows = study.frame[list(dtypes)]
    study = study.without_frame()
    # Pandas hashes a key by its dtype, which a null changes in one partition and not the next.
    # Text hashes alike everywhere. Keys that share a text merely share a partition.
    address = "_" * (1 + max(map(len, dtypes)))
    keys = [_as_text(binding.of_frame[key]) for key in study.stored_keys]
    text = pl.concat_str(keys, ignore_nulls=True)
    model = binding.of_frame[MODEL].expr if study.is_long else pl.lit(0)
    model_dtype = {MODEL: pl.DataFrame(schema=dtypes).select(model).dtypes[0]}

    def addressed(part: Any) -> Any:
        return write(read(part, dtypes).with_columns(text.alias(address)))

    def models_in(part: Any) -> Any:
        return write(read(part, dtypes).select(model.unique().alias(MODEL)))

    def summaries(part: Any, models: Any = None) -> pl.LazyFrame:
        everyone = None if models is None else read(models, model_dtype).lazy().unique()
        bound = binding.bind(read(part, dtypes).lazy())
        return summarise(observe(study, bound, everyone), fields, best)

    def scored(*parts: Any) -> Any:
        return write(summaries(*parts).collect())

    empty = write(pl.DataFrame(schema=dtypes))
    schema = summaries(empty).collect_schema()

    def decided(part: Any) -> Any:
        return write(decide(read(part, schema).lazy()).collect())

    # A partition may lack a model, which is then missing there and not absent.
    models = rows.map_partitions(_Step(models_in), meta=models_in(empty)).repartition(npartitions=1)
    shuffled = rows.map_partitions(_Step(addressed), meta=addressed(empty)).shuffle(on=address)
    result = write(pl.DataFrame(schema=schema))
    scores = shuffled.map_partitions(_Step(scored), *[models] * study.is_long, meta=result)
    table = write(pl.DataFrame(schema=decide(pl.LazyFrame(schema=schema)).collect_schema()))
    return scores.repartition(npartitions=1).map_partitions(_Step(decided), meta=table)


def _refuse_what_cannot_be_split(study: Study, dtypes: Mapping[str, pl.DataType]) -> None:
    caller, binding = study.caller, study.binding
    if "folds" in binding.of_frame and binding.of_frame["folds"].traits:
        raise ValueError(
            f"{caller}: a worker cannot count the `folds` of a Dask DataFrame. Pass test_share= "
            "too, which for k folds is 1 / k."
        )
    keys = {name: binding.of_frame[stored] for name, stored in study.keys.items()}
    inputs = [*binding.of_frame.values(), *binding.of_segment.values()]
    if study.has_total or not keys:
        raise ValueError(
            f"{caller}: on a Dask DataFrame, `by` is needed and `total` is not possible, since one "
            "worker would have to hold every row. Score the whole with pl.scan_parquet instead."
        )
    for name, key in keys.items():
        if key.traits or key.dtype.is_nested():
            raise ValueError(
                f"{caller}: on a Dask DataFrame, `by` key {name!r} must be a plain value that "
                "depends on its own row alone. Make it a column first."
            )
    refuse_bare(caller, inputs, "Dask shuffles the rows", Trait.ROW_ORDER)
    key_columns = [name for key in keys.values() for name in key.expr.meta.root_names()]
    for given in inputs:
        if not stays_within(given.expr, key_columns):
            raise ValueError(
                f"{caller}: on a Dask DataFrame, a window in `{given.argument}` must be over all "
                "the columns of `by`, with `order_by` if the order matters, since Dask splits and "
                "shuffles the rows. Or make it a column first."
            )
    for name, dtype in dtypes.items():
        if dtype == pl.Null:
            raise TypeError(
                f"{caller}: column {name!r} holds Python objects, or another type that Polars "
                "cannot read. Convert it with astype, or read with dtype_backend='pyarrow'."
            )


def _as_text(key: Column) -> pl.Expr:
    # 0.0 and -0.0 are one key.
    plain = key.expr.abs() if key.dtype.is_float() else key.expr
    return (plain.to_physical() if key.dtype.is_temporal() else plain).cast(pl.String)
