"""A table as the flat numbers that an experiment tracker logs."""

import hashlib
import re
from collections import Counter

import polars as pl

from polars_metrics._core.parameters import documented
from polars_metrics._engine.frames import lazy, plain_errors
from polars_metrics._tables.outputs import own_columns

# These say what a row is about, and their values need no name before them.
_SUBJECTS = ("period", "feature", "segment", "column", "bin", "model", "metric")
_IN_WORDS = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt", "&": "and"}
# MLflow allows 250 characters, and a hash may be added. The column's name keeps some of them.
_LONGEST, _LAST = 230, 40


@documented
def as_dict(table: pl.DataFrame | pl.LazyFrame) -> dict[str, float]:
    """Flatten a table's numbers into a dict whose keys MLflow accepts.

    A key is the row's keys, its model and its metric, and then the column, joined by slashes. Other
    marks than `-` and `.` become underscores. Keys that would then be equal, or too long, get a
    hash of the row's own names. Nulls and text are left out, and a Boolean result is 0 or 1.

    Parameters
    ----------
    table
        The result of any table. In any other frame, the numeric columns are the values and the
        others are the keys.

    Examples
    --------
    >>> df = pl.DataFrame({"year": [2024, 2025], "y": [1, 2], "new": [2, 4]})
    >>> pm.as_dict(pm.evaluate(df, "y", "new", "mae", by="year").head(1))["year_2024/new/mae/value"]
    1.0
    """
    with plain_errors():
        rows = lazy("as_dict", table, "table").collect()
    schema, own = rows.schema, own_columns(rows)
    if nested := [name for name, dtype in schema.items() if dtype.is_nested()]:
        raise TypeError(
            f"as_dict: {nested[0]!r} holds several values in a row. Unnest it, or drop it."
        )
    own = own or {name for name, dtype in schema.items() if dtype.is_numeric()}
    keys = [name for name in schema if name not in own and name not in _SUBJECTS]
    subjects = [name for name in schema if name in _SUBJECTS]
    numbers = [
        name
        for name, dtype in schema.items()
        if name not in (*keys, *subjects, "is_total")
        and (dtype.is_numeric() or dtype == pl.Boolean)
    ]
    entries = []
    for row in rows.iter_rows(named=True):
        segment = ["total"] if row.get("is_total") else [f"{x}_{_text(row[x])}" for x in keys]
        parts = [*segment, *(_text(row[name]) for name in subjects)]
        names = repr([row[name] for name in (*keys, *subjects)])
        entries += [("/".join(map(_clean, [*parts, x])), names + x, row[x]) for x in numbers]
    uses, found = Counter(key for key, _, _ in entries), dict[str, float]()
    for key, names, value in entries:
        if value is None:
            continue
        if uses[key] > 1 or len(key) > _LONGEST:
            path, _, last = key.rpartition("/")
            mark, last = hashlib.sha256(names.encode()).hexdigest()[:12], _clean(last[:_LAST])
            key = f"{path[: _LONGEST - _LAST]}_{mark}/{last}"
        if key in found:
            raise ValueError(
                f"as_dict: two rows would both be {key!r}. Add a text column that tells them apart."
            )
        found[key] = float(value)
    return found


def _text(value: object) -> str:
    return "null" if value is None else str(value)


def _clean(part: str) -> str:
    """One step of a path. A dot at either end could lead out of a tracker's folder."""
    worded = re.sub("|".join(_IN_WORDS), lambda sign: f" {_IN_WORDS[sign[0]]} ", part)
    return re.sub(r"[^\w.\-]+", "_", worded).strip("._") or "_"
