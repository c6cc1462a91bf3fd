"""Named entities and other spans, from a List of tags for each sentence."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from polars_metrics._blocks.text.entities import entity_counts, is_present, reject_bad_tags
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Tags, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.staged import Staged
from polars_metrics._core.stat import Stat, add_up, choose


def _right_among(name: str, sides: Sequence[str], strict: bool, entity_type: str | None) -> Formula:
    """The right entities, over the mean number of entities on these sides."""
    options.flag(name, "strict", strict)
    if not isinstance(entity_type, str | None) or (entity_type or "")[:2] in ("B-", "I-"):
        raise options.invalid(name, "entity_type", entity_type, "a type with no prefix, as 'PER'")

    def of_sums(counts: pl.Expr, inputs: Inputs, rows: Rows) -> Stat:
        reject_bad_tags(inputs)

        def mean_of(fields: Sequence[str]) -> Stat:
            terms = [counts.struct.field(x).cast(pl.Float64) for x in fields]
            return rows.sum((add_up(terms) / len(fields)).alias(" or ".join(fields)))

        def summed(*fields: str) -> Stat:
            if not strict:
                return mean_of(fields)
            # The truth alone tells BIOES from BIO, so that no prediction changes the true entities.
            is_bioes = rows.any(counts.struct.field("marks_ends").alias("marks_ends"))
            return choose(is_bioes, mean_of([f"closed {x}" for x in fields]), mean_of(fields))

        entities = summed(*sides).bound_in(rows.scope)
        return (summed("right") / entities).out_of(entities)

    of_row = partial(entity_counts, strict=strict, entity_type=entity_type)
    return Staged(of_row, of_sums, is_present)


@metric("text", better="higher", bounds=(0, 1), streams=True)
def entity_precision(
    y_true: Truth,
    y_pred: Tags,
    *,
    strict: bool = False,
    entity_type: str | None = None,
    weights: Input | None = None,
) -> Formula:
    """The share of the entities found whose type, start and end are all right.

    Null where none is found.

    Examples
    --------
    >>> df = pl.DataFrame({"gold": [["B-PER", "O", "B-LOC"]], "tags": [["B-PER", "O", "O"]]})
    >>> df.select(pm.entity_precision("gold", "tags")).item()
    1.0
    """
    return _right_among("entity_precision", ["y_pred"], strict, entity_type)


@metric("text", better="higher", bounds=(0, 1), streams=True)
def entity_recall(
    y_true: Truth,
    y_pred: Tags,
    *,
    strict: bool = False,
    entity_type: str | None = None,
    weights: Input | None = None,
) -> Formula:
    """The share of the true entities that are found, with their type, start and end.

    Null where there is none.

    Examples
    --------
    >>> df = pl.DataFrame({"gold": [["B-PER", "O", "B-LOC"]], "tags": [["B-PER", "O", "O"]]})
    >>> df.select(pm.entity_recall("gold", "tags")).item()
    0.5
    """
    return _right_among("entity_recall", ["y_true"], strict, entity_type)


@metric("text", better="higher", bounds=(0, 1), streams=True)
def entity_f1(
    y_true: Truth,
    y_pred: Tags,
    *,
    strict: bool = False,
    entity_type: str | None = None,
    weights: Input | None = None,
) -> Formula:
    """F1 of whole entities, as in conlleval and seqeval: 2 right / (true + found).

    An entity is right only if its type, start and end all are, so this is usually lower than `f1`
    of the tags. A row with a null tag is left out. Null with no entity on either side.

    Examples
    --------
    >>> df = pl.DataFrame({"gold": [["B-PER", "O", "B-LOC"]], "tags": [["B-PER", "O", "O"]]})
    >>> df.select(pm.entity_f1("gold", "tags")).item()
    0.667
    """
    return _right_among("entity_f1", ["y_true", "y_pred"], strict, entity_type)
