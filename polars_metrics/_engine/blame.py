"""Which model and which of the user's columns a message is about, and checks of the whole frame."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from polars_metrics._blocks.labels.frame_checks import FrameCheck, frame_checks
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.stat import add_up
from polars_metrics._engine.checks import MESSAGE, failing
from polars_metrics._engine.request import MODEL, Entry, Request

# A bit for each condition of a model's checks of the whole frame, set where some row meets it.
CLEARED = "cleared"
# In long rows, the bits of a baseline lie this far above those of its rival.
BASELINE_BITS = 2**16


class Blame:
    """It holds names alone, since it becomes part of a lazy query."""

    def __init__(self, request: Request) -> None:
        self._names = None if request.is_long else list(request.models)
        self._columns: dict[str | None, dict[str, str]] = {}
        for entry in request.entries:
            known = self._columns.setdefault(None if request.is_long else entry.model, {})
            for given in entry.columns:
                if sources := request.binding.sources_of(given):
                    known.setdefault(given.argument, ", ".join(map(repr, sources)))

    def failing(self, summaries: pl.LazyFrame) -> pl.LazyFrame:
        """Without `failure`, a metric's message about bad data, which it raises."""
        return failing(summaries, pl.col("failure"), self._first).drop("failure")

    def naming(self, message: str, model: str | None) -> str:
        columns = self._columns.get(None if self._names is None else model, {})
        parts = [] if model is None or "`order_by`" in message else [f"the model is {model!r}"]
        parts += [f"`{x}` reads {names}" for x, names in columns.items() if f"`{x}`" in message]
        return f"{message} Here {', and '.join(parts)}." if parts else message

    @contextlib.contextmanager
    def of(self, entry: Entry) -> Iterator[None]:
        """Name the model in an error about its dtypes."""
        try:
            yield
        except TypeError as error:
            model = entry.model if self._names is not None and entry.model else None
            raise TypeError(self.naming(str(error), model)) from None

    def _first(self, failed: pl.DataFrame) -> str:
        first = failed.sort(MODEL, MESSAGE, nulls_last=True).head(1)
        model = first[MODEL].cast(pl.String).item()
        return self.naming(first[MESSAGE].item(), self._names[int(model)] if self._names else model)


def cleared(entry: Entry, estimate: Estimate) -> pl.Expr:
    """A group's CLEARED. Rows that are missing for another reason still show their labels."""
    flags = enumerate(x for check in _checks(entry) for x in check.clears)
    bits = [(estimate.rows.how_many(x) > 0).cast(pl.Int64) * 2**place for place, x in flags]
    return add_up(bits) if bits else pl.lit(0, pl.Int64)


class WholeFrame:
    """The checks that need the whole frame. They read it again only on the way to an error."""

    def __init__(self, request: Request) -> None:
        self._caller, self._is_long, self._blame = request.caller, request.is_long, Blame(request)
        self._checks = [(x.model, check) for x in request.entries for check in _checks(x)]
        if request.stored is not None:  # Its rows were checked when they were summed.
            self._checks = []
        both = 1 + BASELINE_BITS * isinstance(request.baseline, str)
        self._all_bits = {
            (None if request.is_long else x.model, x.metric): both
            * (2 ** sum(len(check.clears) for check in _checks(x)) - 1)
            for x in request.entries
        }
        distinct = {x.meta: x for _, check in self._checks for x in check.evidence}
        self._places: Mapping[object, int] = {meta: i for i, meta in enumerate(distinct)}
        self._evidence = list(distinct.values())

    def __bool__(self) -> bool:
        return bool(self._checks)

    def evidence(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The distinct values that the checks read, each expression in rows of its own."""
        model = [pl.col(MODEL)] * self._is_long
        parts = (
            rows.with_columns(x.alias(f"seen{i}")).select(*model, f"seen{i}").unique()
            for i, x in enumerate(self._evidence)
        )
        return pl.concat(parts, how="diagonal")

    def problem(self, summaries: pl.DataFrame, evidence: pl.LazyFrame) -> str | None:
        found = summaries.group_by("model", "metric").agg(pl.col(CLEARED).bitwise_or())
        if all(
            bits == self._all_bits[None if self._is_long else model, metric]
            for model, metric, bits in found.rows()
        ):
            return None
        seen = evidence.collect()
        parts = seen.sort(MODEL).partition_by(MODEL) if self._is_long else [seen]
        for part in parts:
            for model, check in self._checks:
                columns = (part[f"seen{self._places[x.meta]}"] for x in check.evidence)
                values = [x.fill_nan(None) if x.dtype.is_float() else x for x in columns]
                if problem := check.problem([x.drop_nulls().unique().sort() for x in values]):
                    name = part[MODEL].cast(pl.String)[0] if self._is_long else model
                    return self._blame.naming(f"{self._caller}: {problem}", name)
        return None


def _checks(entry: Entry) -> Sequence[FrameCheck]:
    return [check for call in entry.calls for check in frame_checks(call)]
