"""A pandas DataFrame or a PyArrow Table, whose columns are converted one by one, on demand."""

import contextlib
from collections import Counter
from collections.abc import Container, Iterable
from typing import Any

import numpy as np
import polars as pl

from polars_metrics._frames.arrays import from_array, is_a, naming

# So many Python objects show what kind a column of them holds.
_SAMPLE = 100
_OBJECTS = np.dtypes.ObjectDType


def is_foreign(frame: object) -> bool:
    return is_a(frame, "pandas", "DataFrame") or is_a(frame, "pyarrow", "Table", "RecordBatch")


class ForeignFrame:
    """As in pandas' own `groupby`, a named index can be a key, unless `with_index` is off."""

    def __init__(self, caller: str, frame: Any, *, with_index: bool = True) -> None:
        self._caller, self._frame = caller, frame
        self._is_pandas = is_a(frame, "pandas", "DataFrame")
        own = list(map(str, frame.columns.tolist() if self._is_pandas else frame.schema.names))
        levels = enumerate(frame.index.names if self._is_pandas and with_index else ())
        self._levels = {str(x): i for i, x in levels if x is not None and str(x) not in own}
        self._places, self._counts = {name: i for i, name in enumerate(own)}, Counter(own)
        self.names = [*self._levels, *self._places]

    def select(self, names: Iterable[str], or_objects: Container[str] = ()) -> pl.DataFrame:
        """One that cannot be read raises, or if it is in `or_objects` stays Python objects."""
        columns = {}
        for name in names:
            try:
                columns[name] = self._column(name)
            except (TypeError, ValueError, ImportError):
                if name not in or_objects:
                    raise
                columns[name] = pl.Series(list(self._values(name)), dtype=pl.Object)
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(self._frame))

    def schema(self) -> pl.Schema:
        """For a selector to choose from, without converting the rows. Unreadable is Object."""
        kinds = list(self._frame.dtypes if self._is_pandas else self._frame.schema.types)
        texts = self._texts(kinds) if self._is_pandas else set()
        known: dict[object, pl.DataType] = {}

        def dtype(name: str) -> pl.DataType:
            if (place := self._places.get(name)) in texts:
                return pl.String()
            if place is None or isinstance(kinds[place], _OBJECTS):
                return self._dtype(name)
            if kinds[place] not in known:
                known[kinds[place]] = self._dtype(name)
            return known[kinds[place]]

        return pl.Schema({name: dtype(name) for name in self.names}, check_dtypes=False)

    def _texts(self, kinds: list[Any]) -> set[int]:
        """The places of the columns of objects that begin with text, all found at once."""
        places = [i for i, kind in enumerate(kinds) if isinstance(kind, _OBJECTS)]
        firsts = self._frame.iloc[0].to_numpy()[places] if places and len(self._frame) else ()
        return {i for i, first in zip(places, firsts, strict=False) if isinstance(first, str)}

    def _dtype(self, name: str) -> pl.DataType:
        with contextlib.suppress(TypeError, ImportError), naming(self._caller, name):
            values = self._values(name)
            first = from_array((values.array if self._is_pandas else values)[:_SAMPLE]).dtype
            # Later objects may be floats, or the first that are not missing.
            is_open = self._is_pandas and values.dtype == object and first in (pl.Null, pl.Int64)
            return self._column(name).dtype if is_open else first
        return pl.Object()

    def _column(self, name: str) -> pl.Series:
        if self._counts[name] > 1:
            raise ValueError(
                f"{self._caller}: the frame has {self._counts[name]} columns named {name!r}. "
                "Rename or drop all but one."
            )
        with naming(self._caller, f"column {name!r}"):
            # PyArrow leaves this mark on the bare storage of a type that it has not been taught.
            marks = {} if self._is_pandas else self._frame.schema.field(name).metadata or {}
            if marks.get(b"ARROW:extension:name", b"").startswith(b"pandas."):
                raise TypeError("it holds pandas' periods or intervals. Read the file with pandas")
            series = from_array(values := self._values(name))
        # With no value to tell by, pandas' objects are most often text.
        is_blank = series.dtype == pl.Null and self._is_pandas and values.dtype == object
        return series.cast(pl.String) if is_blank else series

    def _values(self, name: str) -> Any:
        if name in self._levels:
            return self._frame.index.get_level_values(self._frame.index.names[self._levels[name]])
        place = self._places[name]
        if self._is_pandas:
            return self._frame.iloc[:, place]
        return self._frame.column(place)
