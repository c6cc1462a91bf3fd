"""Units that have rows but no value through a model's own doing, which a mean would pass over.

A model forfeits a unit by writing text where the references have none, so that there is no error
rate, or by making fewer attempts at a task than `pass_at_k` allows.
"""

import polars as pl

from polars_metrics._core.estimate import Estimate
from polars_metrics._core.inputs import any_of
from polars_metrics._core.staged import Staged
from polars_metrics._engine import reasons
from polars_metrics._engine.request import Request


def causes(request: Request) -> dict[str, str]:
    """The reason to give, for each metric whose units can be forfeited."""
    found = {}
    for entry in request.entries if request.units is not None else ():
        call = entry.calls[0]
        if isinstance(call.formula, Staged) and call.formula.is_error_rate:
            found[entry.metric] = reasons.INVENTED_TEXT
        elif call.metric.unit == "task":
            found[entry.metric] = reasons.FEW_ATTEMPTS
    return found


def is_forfeited(estimate: Estimate, side: int) -> pl.Expr:
    """Of one unit. Null if it has a value or no rows, and False for silence that was right."""
    rows, forfeits = estimate.rows, pl.lit(True)
    if estimate.metric.unit != "task":
        errors = estimate.stats[side].evidence.losses
        assert errors is not None
        forfeits = rows.any(any_of(term > 0 for term in errors()))
    return pl.when(estimate.values[side].is_null() & (rows.size > 0)).then(forfeits)
