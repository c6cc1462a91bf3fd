"""Each row's loss, less the mean loss of rows with a like prediction.

Even a true model has a higher loss where the outcome is less sure. Its excess is 0 everywhere.
"""

import math
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_metrics._blocks.labels.call_labels import options_of
from polars_metrics._blocks.labels.class_scores import read_forecast
from polars_metrics._blocks.labels.declared import is_positive
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._core.metric import Better, Call
from polars_metrics._core.roles import Role
from polars_metrics._core.scope import Scope
from polars_metrics._stats.skewness import losses_of
from polars_metrics._tables.slices.keys import counts_of
from polars_metrics._tables.slices.summaries import SliceSummaries

Array: TypeAlias = NDArray[Any]
# In standard errors.
_CLEAR = 3


class Excess:
    """Its arrays have an entry for each row. One that the metric leaves out has no weight."""

    def __init__(self, terms: pl.DataFrame, has_copies: bool) -> None:
        self.weights = terms["weight"].to_numpy()
        self.sizes = self.weights if has_copies else (self.weights > 0).astype(float)
        self._is_of_chance = "outcome" in terms.columns
        self._values = terms["outcome" if self._is_of_chance else "loss"].to_numpy()
        self.typical = np.average(np.abs(self._values), weights=self.weights)
        # How far each outcome fell short of its prediction, on the side that lowers the loss.
        self._shortfalls = terms["shortfall"].to_numpy() if "shortfall" in terms.columns else None
        # A rate over a short exposure is noisier, so like rows also have a like weight.
        self._by_weight = not has_copies and not self._is_of_chance
        # So many bins keep the misfit within each of them small beside the noise.
        count = math.sqrt(min(self.sizes.sum(), 1e8)) / 4
        count = math.sqrt(2 * count) if self._by_weight else count
        self._cells, along = _binned(terms["prediction"], self.sizes, math.ceil(count))
        self._terms = [np.ones(len(terms)), along]
        if self._by_weight:
            bins, across = _binned(terms["weight"], self.sizes, math.ceil(count))
            self._cells = self._cells * (bins.max() + 1) + bins
            self._terms += [across, along * across]

    def among(self, sizes: Array) -> Array:
        """The excess over the like rows among those that have a size here."""
        if self._by_weight:
            weighted = self.weights * self._values
            excess = weighted - self._fit(weighted, sizes)
            return np.asarray(excess / np.where(self.weights > 0, self.weights, 1))
        fit = self._fit(self._values, self.weights * (sizes > 0))
        # The Brier loss of the fitted chance, less its mean, comes to this product.
        scale = 1 - 2 * fit.clip(0, 1) if self._is_of_chance else 1
        return np.asarray((self._values - fit) * scale)

    def is_made_by_others(self, rows: Array, others: Array) -> bool:
        """Whether some rows stand out only since the others fall short of their predictions."""
        if self._shortfalls is None or not rows.any() or not others.any():
            return False
        own, theirs = (
            np.average(self._shortfalls[x], weights=self.weights[x]) for x in (rows, others)
        )
        weights = self.weights[others]
        squares = (weights * (self._shortfalls[others] - theirs)) ** 2 / self.sizes[others]
        return bool(theirs > max(2 * abs(own), _CLEAR * math.sqrt(squares.sum()) / weights.sum()))

    def _fit(self, values: Array, weights: Array) -> Array:
        """Least squares within each cell."""
        weighted = [weights * term for term in self._terms]
        sums = [[np.bincount(self._cells, a * b) for b in (*self._terms, values)] for a in weighted]
        equations = np.moveaxis(np.array(sums), -1, 0)
        slopes = np.linalg.pinv(equations[..., :-1], 1e-10) @ equations[..., -1:]
        parts = (slopes[:, i, 0][self._cells] * term for i, term in enumerate(self._terms))
        return np.asarray(sum(parts))


def excess_of(summaries: SliceSummaries, best: Better) -> Excess | None:
    """None where the prediction is no number that says how hard its row is, as a label is not."""
    request = summaries.request
    [call] = request.entries[0].calls
    truth, metric = call.inputs.get("y_true"), call.metric
    if request.units is not None or summaries.has_aggregates or "y_pred" not in call.inputs:
        return None
    if truth is None or truth.is_literal or truth.dtype.is_nested():
        return None
    estimate = Estimate([call], Scope())
    if (terms := _terms(call, estimate, best)) is None:
        return None
    rows, predicted = estimate.rows, terms["prediction"]
    if "outcome" in terms and metric.roles["y_pred"] == Role.PROBABILITY:
        terms["shortfall"] = (predicted - terms["outcome"].cast(pl.Float64)) * (1 - 2 * predicted)
    elif metric.roles["y_pred"] == Role.NUMBER:
        amount = truth.expr.cast(pl.Float64)
        terms["shortfall"] = (predicted - amount) * (amount.min() >= 0)
    terms["weight"] = pl.lit(1.0) if rows.weight is None else rows.weight
    columns = {k: rows.masked(x.cast(pl.Float64)).fill_null(0.0) for k, x in terms.items()}
    found = summaries.rows.lazy().select(**columns).collect()
    is_finite = pl.col("prediction").is_finite()
    finite = pl.col("prediction").filter(is_finite)
    found = found.with_columns(pl.col("prediction").clip(finite.min(), finite.max()))
    if not found.select(pl.all_horizontal(pl.all().is_finite().all())).item():
        return None
    if "outcome" in terms and not found["outcome"].is_in([0.0, 1.0]).all():
        return None  # A score of amounts has no loss.
    may_be_labels = metric.roles["y_pred"] != Role.NUMBER or metric.has_users_terms
    if may_be_labels and found["prediction"].is_in([0.0, 1.0]).all():
        return None
    return Excess(found, rows.weight is None or request.design.has_copies)


def _terms(call: Call[Column], estimate: Estimate, best: Better) -> dict[str, pl.Expr] | None:
    """A row's `prediction`, and either its `loss` or its binary `outcome`."""
    inputs, role = Inputs(call.metric.name, call.inputs), call.metric.roles["y_pred"]
    if role == Role.PROBABILITY and inputs.dtype("y_pred").is_nested():
        chance, came_true, _ = read_forecast(inputs, given := options_of(call))
        if given.pos_label is None:
            return {"prediction": chance, "loss": ~came_true}
        return {"prediction": chance, "outcome": came_true}
    if not is_number(inputs.dtype("y_pred")):
        return None
    prediction = inputs.bounded("y_pred")
    if role in (Role.PROBABILITY, Role.SCORE, Role.MARGIN) or "threshold" in call.inputs:
        if (given := options_of(call)).pos_label is None:
            return {"prediction": prediction, "outcome": inputs.bounded("y_true")}
        return {"prediction": prediction, "outcome": is_positive(inputs, "y_true", given)}
    if role != Role.NUMBER or not is_number(inputs.dtype("y_true")):
        return None
    losses = losses_of(estimate.stats[0])
    is_own = len(losses) == 1 and (best == "lower" or estimate.stats[0].evidence.losses is not None)
    return {"prediction": prediction, "loss": losses[0].term if is_own else inputs.error().abs()}


def _binned(values: pl.Series, sizes: Array, count: int) -> tuple[Array, Array]:
    """Each row's bin of about equal size, and its place in that bin from 0 to 1."""
    distinct, repeats = (x.to_numpy() for x in counts_of(values, pl.Series(sizes)))
    running = repeats.cumsum()
    inner = distinct[np.searchsorted(running, running[-1] * np.arange(1, count) / count)]
    ends, x = np.r_[distinct[0], np.unique(inner), distinct[-1]], values.to_numpy()
    bins, widths = np.searchsorted(ends[1:-1], x), np.diff(ends)
    return bins, ((x - ends[bins]) / np.where(widths > 0, widths, 1)[bins]).clip(0, 1)
