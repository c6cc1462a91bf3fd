"""Keys of any dtype as text, such that no two keys read alike."""

import re
from collections.abc import Sequence
from datetime import timedelta

import polars as pl

TOTAL = "(total)"
_CONTROL = re.compile("[\x00-\x1f\x7f\u2028\u2029\ufffe\uffff]")


def labels(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    """The keys of each row as one text."""
    columns = [texts(rows[key], among_others=len(keys) > 1) for key in keys]
    joined = [", ".join(parts) for parts in zip(*columns, strict=True)]
    return pl.Series(joined if keys else ["all"] * len(rows), dtype=pl.String)


def texts(key: pl.Series, *, among_others: bool = False) -> list[str]:
    if isinstance(key.dtype, pl.Datetime | pl.Duration | pl.Time):
        key = _of_time(key)
    return [_text(value, among_others) for value in key.to_list()]


def printable(text: str) -> str:
    """With control characters written out. They are no valid XML, and abort a chart's renderer."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _text(value: object, among_others: bool) -> str:
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if not isinstance(value, str):
        return printable(str(value))
    value = printable(value)
    is_taken = value in ("null", TOTAL, "") or value.startswith('"') or value != value.strip()
    # Vega looks labels up in a JavaScript object, which has some names already.
    is_taken |= value in _OF_JAVASCRIPT
    return f'"{value}"' if is_taken or (among_others and ", " in value) else value


_OF_JAVASCRIPT = {
    *("constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString"),
    *("toString", "valueOf", "__proto__", "__defineGetter__", "__defineSetter__"),
    *("__lookupGetter__", "__lookupSetter__"),
}


def _of_time(key: pl.Series) -> pl.Series:
    """In the shortest form that loses nothing."""
    if isinstance(key.dtype, pl.Duration):
        is_zero = key == timedelta(0)
        return key.dt.to_string("polars").zip_with(~is_zero.fill_null(False), pl.Series(["0"]))
    has_seconds = ((key.dt.second() != 0) | (key.dt.nanosecond() != 0)).any()
    clock = "%H:%M:%S%.f" if has_seconds else "%H:%M"
    if not isinstance(key.dtype, pl.Datetime):
        return key.dt.to_string(clock)
    if (key.dt.time().to_physical() == 0).all() and not repeats_an_hour(key):
        return key.dt.to_string("%Y-%m-%d")
    return key.dt.to_string(f"%Y-%m-%d {clock}" + "%:z" * repeats_an_hour(key))


def repeats_an_hour(times: pl.Series) -> bool:
    """Whether a change of the clocks puts two times at one reading, or out of order."""
    readings = times.unique().drop_nulls().sort().dt.replace_time_zone(None)
    return bool((readings.diff() <= timedelta(0)).any())
