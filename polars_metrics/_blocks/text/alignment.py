"""Edit distance and the longest common subsequence, which Polars lacks, from rapidfuzz."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from polars_metrics._blocks.text import reading
from polars_metrics._core.extras import optional
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import record

# The time grows with the product of the two lengths.
MAX_CHARACTERS = 1_000_000


def require_rapidfuzz(metric: str) -> None:
    optional("rapidfuzz", f"`{metric}`", "text")


def edits(reference: pl.Expr, answer: pl.Expr) -> pl.Expr:
    """Of two Strings, or two Lists of hashes."""
    return _aligned(reference, answer, is_distance=True)


def longest_common(reference: pl.Expr, answer: pl.Expr) -> pl.Expr:
    return _aligned(reference, answer, is_distance=False)


def unless_too_long(text: pl.Expr) -> pl.Expr:
    """Empty past the limit, so that the refusal comes at once."""
    return pl.when(_is_too_long(text)).then(pl.lit("")).otherwise(text)


def reject_long_texts(inputs: Inputs) -> None:
    problem = f"holds a text of over {MAX_CHARACTERS:,} characters. Split it into several rows."
    for name in ("y_true", "y_pred"):
        if name == "y_true" and reading.has_several_references(inputs):
            is_long = reading.references(inputs).list.eval(_is_too_long(pl.element())).list.any()
        else:
            is_long = _is_too_long(reading.text(inputs, name))
        inputs.reject(is_long, name, problem)


def _is_too_long(text: pl.Expr) -> pl.Expr:
    return text.str.len_chars() > MAX_CHARACTERS


def _aligned(reference: pl.Expr, answer: pl.Expr, *, is_distance: bool) -> pl.Expr:
    # A Struct repeats a constant for every row.
    pairs = record(reference=reference, answer=answer)
    return pairs.map_batches(partial(_of_batch, is_distance), pl.Int64, is_elementwise=True)


def _of_batch(is_distance: bool, pairs: pl.Series) -> pl.Series:
    from rapidfuzz import distance, process

    scorer = distance.Levenshtein.distance if is_distance else distance.LCSseq.similarity
    sides: Sequence[list[str]] = [
        side.fill_null("" if side.dtype == pl.String else []).to_list()
        for side in pairs.struct.unnest()
    ]
    return pl.Series(process.cpdist(sides[0], sides[1], scorer=scorer).ravel(), dtype=pl.Int64)
