"""Times that are held as text, which sorts letter by letter."""

import polars as pl

UNSORTED_TEXT = (
    "is text that does not sort as time does, as 01/02/2024 comes before 31/01/2024. Make it a "
    "date first, as with .str.to_date('%d/%m/%Y'), or an Enum in the right order."
)
_YEAR_FIRST = r"^(1[89]|2[0-2])\d\d[-/.]?\d\d([-/.]?\d\d([ T]\d\d.*)?)?$"
# As in 2024Q1 and 2024-W05, or else one short number, as in t001.
_PADDED = r"^\D*((1[89]|2[0-2])\d\d\D.*|\d{1,5}\D*)$"


def sorts_as_time(times: pl.Expr) -> pl.Expr:
    """An aggregate: whether the order of these texts is that of the times they spell."""
    text = times.cast(pl.String).unique().drop_nulls()
    is_one_shape = text.str.replace_all(r"\d", "0").n_unique() <= 1
    is_padded = is_one_shape & text.str.contains(_PADDED).all()
    return is_padded | text.str.contains(_YEAR_FIRST).all() | (text.len() <= 1)
