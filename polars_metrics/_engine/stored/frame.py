"""A frame of stored sums: what it holds, and its rows of one call."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_metrics._core.columns import column
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.frames import lazy
from polars_metrics._engine.mentions import mentioned, selected
from polars_metrics._engine.stored import calls, dtypes, layout
from polars_metrics._engine.stored.calls import Described
from polars_metrics._engine.stored.layout import CALL, CHECK, FORMAT, ROWS, SUMS
from polars_metrics._engine.stored.repeats import STORED_TWICE, is_stored_twice, with_digests
from polars_metrics._frames.dask import dask_schema, is_dask, read

# A row's place in `Stored.calls`, and whether it only stands for rows that lack the call.
VARIANT, LACKS = "pm_variant", "pm_lacks"
# The rows of the frame that share all their keys, and the most rows that any call has scored there.
_PART, _MOST = "pm_part", "pm_most"
# The same for all the variants of a call.
_CALL = "pm_same_call"
_MOST_LISTED = 12
_CHANGED = (
    "the stored sums have been changed, or come from no call of summarize. Their columns `pm_...` "
    "must stay whole, in a format that keeps Float64, as Parquet does. To add sums up, pass them "
    "to summarize."
)


@dataclass(frozen=True, eq=False)
class Stored:
    caller: str
    rows: pl.LazyFrame
    keys: pl.Schema
    # Each distinct text of CALL, and what it says.
    calls: Mapping[str, Mapping[str, Any]]

    @staticmethod
    def opened(caller: str, frame: Any) -> "Stored":
        """It reads the frame's calls now, since the query is built from them."""
        if is_dask(frame):
            frame = read(frame.compute(), dask_schema(frame, None))
        rows = lazy(caller, frame)
        schema = rows.collect_schema()
        found = rows.select(x for x in (FORMAT, CALL) if x in schema).unique().collect()
        if (
            FORMAT in schema
            and (later := found.filter(pl.col(FORMAT) > layout.LATEST_FORMAT)).height
        ):
            raise ValueError(
                f"{caller}: some of the sums are of format {later[FORMAT][0]}, and this release "
                f"reads formats up to {layout.LATEST_FORMAT}. Upgrade polars_metrics."
            )
        if absent := [name for name in layout.NEEDED if name not in schema]:
            raise ValueError(f"{caller}: the stored sums lack their column {absent[0]!r}.")
        try:
            described = {text: json.loads(text) for text in found[CALL].unique().sort()}
            is_whole = all({"metric", "inputs", "sums"} <= set(x) for x in described.values())
        except (TypeError, ValueError):
            is_whole = False
        if not is_whole or (described and schema[SUMS] != pl.List(pl.Float64)):
            raise ValueError(f"{caller}: {_CHANGED}")
        described = {text: {"dtypes": {}, **x} for text, x in described.items()}
        return Stored(caller, rows, _keys_in(schema), described)

    def schema(self, reads: object) -> pl.Schema:
        """That of the rows which were summed. An unknown name is Null, to be refused as a call."""
        seen: dict[str, list[Any]] = {}
        for call in self.calls.values():
            for name, dtype in call["dtypes"].items():
                seen.setdefault(name, []).append(dtype)
        inputs = {name: dtypes.read(dtypes.widest(found)) for name, found in seen.items()}
        unknown = dict.fromkeys(sorted(mentioned(reads) or ()), pl.Null())
        return pl.Schema({**unknown, **self.keys, **inputs, **self.keys})

    def bound(self, keys: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        """These keys and the sums, which fail if they have been changed."""
        variant, rows = pl.col(VARIANT), pl.col(ROWS)
        places = (
            pl.col(CALL)
            .cast(pl.String)
            .replace_strict(
                list(self.calls), range(len(self.calls)), default=None, return_dtype=pl.Int64
            )
        )

        def of_variant(values: Sequence[int]) -> pl.Expr:
            return pl.lit(values, pl.List(pl.Int64)).list.get(variant)

        seed = of_variant([layout.seed_of(text) for text in self.calls])
        is_changed = layout.check_number(seed).ne_missing(pl.col(CHECK)) | variant.is_null()
        identities = [calls.identity(call) for call in self.calls.values()]
        call = of_variant([identities.index(x) for x in identities])
        first = pl.int_range(pl.len()).alias(_PART)
        part = pl.col(_PART).min().over(map(column, self.keys)) if self.keys else pl.lit(0)
        frame = self.rows.with_columns(places.alias(VARIANT), first)
        frame = refuse(frame, is_changed, f"{self.caller}: {_CHANGED}")
        cell = [pl.col(_PART), pl.col(_CALL)]
        frame = with_digests(frame.with_columns(part.alias(_PART), call.alias(_CALL)), cell)
        return (
            refuse(frame, is_stored_twice(cell, cell[1]), f"{self.caller}: {STORED_TWICE}")
            .with_columns(rows.sum().over(cell).alias(_MOST))
            .with_columns(pl.col(_MOST).max().over(_PART), **keys)
            .select(*keys, VARIANT, _PART, _MOST, ROWS, SUMS)
            .cache()
        )

    def variants(self, asked: Described) -> dict[int, Sequence[str]]:
        """The names of the sums in each variant of a call. It is refused if there is none."""
        found = {i: call for i, call in enumerate(self.calls.values()) if asked.is_of(call)}
        if self.calls and not found:
            raise ValueError(
                f"{self.caller}: the sums do not hold {calls.in_words(asked.fields)}. They hold "
                f"{self._listed(asked.fields['metric'])}. Ask for one of those, or summarize the "
                "rows again."
            )
        if not all(asked.has_terms_of(call) for call in found.values()):
            raise ValueError(
                f"{self.caller}: some sums of `{asked.fields['metric']}` were stored with other "
                "terms than it has now. Give the new metric a new name, or leave those sums out."
            )
        return {i: call["sums"] for i, call in found.items() if asked.fits(call)}

    def _listed(self, first: str) -> str:
        held = sorted(self.calls.values(), key=lambda call: call["metric"] != first)
        words = list(dict.fromkeys(map(calls.in_words, held)))
        more = len(words) - _MOST_LISTED
        return "; ".join(words[:_MOST_LISTED]) + f"; and {more} more" * (more > 0)


def check_keys(caller: str, schema: pl.Schema, *given: object) -> None:
    """That these arguments read only keys, if the schema is that of stored sums."""
    if not layout.holds_sums(schema):
        return
    keys = _keys_in(schema)
    if unknown := selected(keys, given) - set(keys):
        raise ValueError(
            f"{caller}: {min(unknown)!r} is no key of the stored sums, whose keys are "
            f"{keys.names()}. To use it, summarize the rows with it in `by`."
        )


def _keys_in(schema: pl.Schema) -> pl.Schema:
    keys = {name: dtype for name, dtype in schema.items() if name not in layout.COLUMNS}
    return pl.Schema(keys, check_dtypes=False)


def rows_of_call(bound: pl.LazyFrame, variants: Collection[int]) -> pl.LazyFrame:
    """With LACKS, in a part where another call has scored more rows. Its sums are then null."""
    is_own = pl.col(VARIANT).is_in(list(variants))
    lacks = (pl.col(ROWS) * is_own).sum().over(_PART) < pl.col(_MOST)
    return (
        bound.with_columns(lacks.alias(LACKS))
        .filter(is_own | pl.col(LACKS))
        .with_columns(pl.when(is_own).then(pl.col(name)).alias(name) for name in (ROWS, SUMS))
    )
