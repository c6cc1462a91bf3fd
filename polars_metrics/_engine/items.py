"""`item=` with `model_column=`: long rows, each paired with the other models' rows of its item.

The pairs are then scored as wide rows are, so a metric is still that of all of a model's rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import ITEM, MODEL, Request
from polars_metrics._engine.roster import for_every_model


@dataclass(frozen=True, eq=False)
class ItemObservations(Observations):
    def is_present(self, estimate: Estimate) -> pl.Expr:
        return estimate.rows.how_many(pl.col("is_present")) > 0


def items_of(request: Request, rows: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each model and item, which is empty where the model lacks the item."""
    caller, item = request.caller, [*request.stored_keys, ITEM]
    rows = refuse(
        rows.with_columns(is_present=True),
        pl.len().over(*item, MODEL) > 1,
        f"{caller}: a model has two rows of one `item` in a segment. Add the keys that tell them "
        "apart, as in item=['question', 'attempt'].",
    )
    shared = request.entries[0].calls[0].inputs.get("weights"), request.design.key
    names = {name: x.argument for x in shared if x is not None for name in x.expr.meta.root_names()}
    for name, option in names.items():
        rows = refuse(
            rows,
            pl.col(name).drop_nulls().n_unique().over(item) > 1,
            f"{caller}: `{option}` differs between the models' rows of one `item`, and must be the "
            "same in them.",
        )
    return for_every_model(rows, item, names)


def beside_rival(request: Request, items: pl.LazyFrame, is_rival: pl.Expr) -> pl.LazyFrame:
    """Each row with the inputs of its rival's row for that item."""
    items, item = items.cache(), [*request.stored_keys, ITEM]
    read = (x for entry in request.entries for x in entry.columns if not x.is_literal)
    theirs = {_rivals(x): x.expr for x in read}
    rival = items.filter(is_rival).select(*item, **theirs)
    return items.join(rival, on=item, how="left", nulls_equal=True)


def paired_items(found: Observations, source: Source) -> Observations:
    """The same entries, each with a second call that reads the rival's inputs in `source`."""
    own: Sequence[Column] = [x for entry in found.request.entries for x in entry.columns]
    names = {_rivals(x) for x in own if not x.is_literal}

    def of_rival(given: Column) -> Column:
        is_own = not given.is_literal and _rivals(given) in names
        return given.read_from(pl.col(_rivals(given))) if is_own else given

    entries = []
    for entry in found.entries:
        [call] = entry.calls
        rival = call.with_inputs({name: of_rival(x) for name, x in call.inputs.items()})
        entries.append(replace(entry, calls=[call, rival]))
    return replace(found, source=source, entries=entries)


def _rivals(given: Column) -> str:
    return f"rival {given.expr.meta.output_name()}"
