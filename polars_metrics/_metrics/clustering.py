"""Agreement between two clusterings, whatever each calls its clusters."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeAlias

import polars as pl

from polars_metrics._blocks.pairs.chance import expected_information
from polars_metrics._blocks.pairs.contingency import Contingency
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Clusters, Truth
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item
from polars_metrics._core.stat import ONE, Stat, choose

AverageMethod: TypeAlias = Literal["arithmetic", "geometric", "min", "max"]
_MEANS: dict[AverageMethod, Callable[[Stat, Stat], Stat]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: (a * b).sqrt(),
    "min": lambda a, b: choose(a.expr < b.expr, a, b),
    "max": lambda a, b: choose(a.expr < b.expr, b, a),
}
_NEEDS_COUNTS = (
    "but chance depends on how many observations there are. For sampling weights, use "
    "adjusted_rand_index or normalized_mutual_information."
)


def _of_table(formula: Callable[[Contingency], Stat]) -> Formula:
    return lambda inputs, rows: formula(Contingency(inputs, rows))


def _within(stat: Stat, low: float | None, high: pl.Expr | float) -> Stat:
    """Rounding must not take a score out of its range."""
    return replace(stat, expr=stat.expr.clip(low, high))


def _together(table: Contingency) -> list[Stat]:
    """The shares of all pairs that are together in both, in the truth and in the prediction."""
    splits = table.cells, table.classes, table.clusters
    return [(split.pairs / table.whole.pairs).bound_in(table.rows.scope) for split in splits]


def _of_pairs(table: Contingency, score: Stat, low: float = 0) -> Stat:
    # A row is in 2 / n of the pairs.
    return _within(score, low, 1).with_evidence(
        step=lambda row_weight: 2 * row_weight / table.rows.total.expr
    )


def _of_entropy(table: Contingency, score: Stat, per: Stat | None) -> Stat:
    """A score in nats, or a share of the entropy `per`."""

    total, unit = table.rows.total.expr, ONE if per is None else per.expr
    fewest = pl.min_horizontal(table.classes.count, table.clusters.count)

    def lone_rows(row_weight: pl.Expr) -> pl.Expr:
        excess = table.cells.parts.list.eval(item("weight")) - 1.5 * row_weight
        return excess.list.eval(pl.element() < 0).list.sum()

    def step(row_weight: pl.Expr) -> pl.Expr:
        # A row in a new cell brings log n nats. The chance information of the cells varies too,
        # as a chi-square does, which each row's influence does not show.
        unseen = table.cells.count
        if table.rows.is_paired:
            # Influence understates a row that is alone in its cell. One model's interval has the
            # inflation to make up for that, but in a difference the inflations cancel.
            unseen += 2 * lone_rows(row_weight) * fewest.log()
        nats = (total / row_weight).log().clip(1) + unseen.sqrt()
        return (nats * row_weight / total / unit).clip(upper_bound=1.0)

    def inflation(row_weight: pl.Expr) -> pl.Expr:
        # Each further cell adds about 1 / 2n nats by chance alone. Twice that allows for the
        # cells that a small sample lacks.
        by_cells = table.cells.count - fewest
        # A row that is alone in its cell may stand for many cells unseen, up to the whole table.
        if_full = (table.classes.count - 1) * (table.clusters.count - 1) / 2
        by_lone_rows = (lone_rows(row_weight) * fewest.log()).clip(upper_bound=if_full)
        return by_cells.clip(by_lone_rows) * row_weight / total / unit

    return score.with_evidence(step=step, inflation=inflation, fineness=table.clusters.entropy.expr)


def _explained(table: Contingency, left: Stat, entropy: Stat) -> Stat:
    return _of_entropy(table, _within(1 - left / entropy, 0, 1), entropy)


def _shared(table: Contingency) -> Stat:
    return table.classes.entropy - table.entropy_given(table.clusters)


def _mean_entropy(table: Contingency, method: AverageMethod) -> Stat:
    return _MEANS[method](table.classes.entropy, table.clusters.entropy).bound_in(table.rows.scope)


def _v_measure(table: Contingency) -> Stat:
    left = table.entropy_given(table.clusters) + table.entropy_given(table.classes)
    return _explained(table, left / 2, (table.classes.entropy + table.clusters.entropy) / 2)


@metric("clustering", better="higher", bounds=(0, 1), streams=False)
def rand_index(y_true: Truth, y_pred: Clusters, *, weights: Input | None = None) -> Formula:
    """Share of the pairs of rows that two clusterings both put together, or both apart.

    Null with fewer than two rows. With many clusters nearly all pairs are apart, so it is near 1
    even by chance: prefer `adjusted_rand_index`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.rand_index("y", "cluster")).item()
    0.667
    """

    def formula(table: Contingency) -> Stat:
        both, actual, predicted = _together(table)
        return _of_pairs(table, 1 - (actual - both) - (predicted - both))

    return _of_table(formula)


@metric("clustering", better="higher", bounds=(-1, 1), streams=False)
def adjusted_rand_index(
    y_true: Truth, y_pred: Clusters, *, weights: Input | None = None
) -> Formula:
    """The Rand index beyond chance: (RI - expected RI) / (1 - expected RI).

    1 is the same clustering, and 0 is chance however many clusters there are. Null if both are one
    cluster, or if both give each row a cluster of its own. Large clusters dominate it: where small
    ones matter, see `v_measure` too.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.adjusted_rand_index("y", "cluster")).item()
    0.242
    """

    def formula(table: Contingency) -> Stat:
        both, actual, predicted = _together(table)
        by_chance = actual * (1 - predicted) + predicted * (1 - actual)
        return _of_pairs(table, 1 - ((actual - both) + (predicted - both)) / by_chance, low=-1)

    return _of_table(formula)


@metric("clustering", better="higher", bounds=(0, 1), streams=False)
def fowlkes_mallows(y_true: Truth, y_pred: Clusters, *, weights: Input | None = None) -> Formula:
    """Geometric mean of the precision and the recall of pairs: TP / sqrt((TP + FP) (TP + FN)).

    A pair of rows is positive if it shares a cluster. Null if either clustering gives each row a
    cluster of its own. A few large clusters score well by chance: prefer `adjusted_rand_index`
    there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.fowlkes_mallows("y", "cluster")).item()
    0.471
    """

    def formula(table: Contingency) -> Stat:
        both = table.cells.pairs
        precision, recall = both / table.clusters.pairs, both / table.classes.pairs
        return _of_pairs(table, (precision * recall).bound_in(table.rows.scope).sqrt())

    return _of_table(formula)


@metric("clustering", better="higher", bounds=(0, None), streams=False)
def mutual_information(y_true: Truth, y_pred: Clusters, *, weights: Input | None = None) -> Formula:
    """What the clusters tell of the classes, in nats: H(truth) - H(truth | prediction).

    Null with no rows. It grows with the number of clusters, even by chance: to compare
    clusterings of different sizes, prefer `adjusted_rand_index`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.mutual_information("y", "cluster")).item()
    0.462
    """

    def formula(table: Contingency) -> Stat:
        return _of_entropy(table, _within(_shared(table), 0, table.clusters.entropy.expr), None)

    return _of_table(formula)


@metric("clustering", better="higher", bounds=(0, 1), streams=False)
def normalized_mutual_information(
    y_true: Truth,
    y_pred: Clusters,
    *,
    average_method: AverageMethod = "arithmetic",
    weights: Input | None = None,
) -> Formula:
    """Mutual information over a mean of the two entropies.

    With the arithmetic mean it equals `v_measure`. Null if that mean is 0, as when both are one
    cluster. Many small clusters score well by chance: prefer `adjusted_mutual_information` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.normalized_mutual_information("y", "cluster")).item()
    0.516
    """
    options.one_of("normalized_mutual_information", "average_method", average_method, _MEANS)

    def formula(table: Contingency) -> Stat:
        entropy = _mean_entropy(table, average_method)
        return _explained(table, entropy - _shared(table), entropy)

    return _of_table(_v_measure if average_method == "arithmetic" else formula)


@metric("clustering", better="higher", bounds=(None, 1), streams=False)
def adjusted_mutual_information(
    y_true: Truth,
    y_pred: Clusters,
    *,
    average_method: AverageMethod = "arithmetic",
    weights: Input | None = None,
) -> Formula:
    """Mutual information beyond chance: (MI - expected MI) / (mean entropy - expected MI).

    1 is the same clustering, and 0 is chance however many clusters there are. Null where that is
    0/0, as when both are one cluster, or both give each row a cluster of its own. Small clusters
    count for more than in `adjusted_rand_index`.

    Parameters
    ----------
    weights
        How many times each row is repeated. Chance depends on the number of observations, so a
        weight that is not a whole number raises, and so do sampling weights.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.adjusted_mutual_information("y", "cluster")).item()
    0.299
    """
    options.one_of("adjusted_mutual_information", "average_method", average_method, _MEANS)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if rows.weight is not None and not rows.has_copies:
            raise ValueError(inputs.message("weights", f"holds sampling weights, {_NEEDS_COUNTS}"))
        if rows.weight is not None:
            problem = f"holds a value that is not a whole number, {_NEEDS_COUNTS}"
            inputs.reject(rows.weight != rows.weight.floor(), "weights", problem)
        table = Contingency(inputs, rows)
        entropy = _mean_entropy(table, average_method)
        room = (entropy - Stat.constant(expected_information(table))).bound_in(rows.scope)
        score = _within(1 - (entropy - _shared(table)) / room, None, 1)
        # If a side is one cluster, or leaves every row alone, then no shuffle changes MI. Both
        # differences are then told from the counts, since rounding would hide a 0.
        counts = table.classes.count, table.clusters.count
        is_single = pl.min_horizontal(counts) <= 1
        is_fixed = is_single | (pl.max_horizontal(counts) == rows.total.expr)
        lacks_room = {"min": is_fixed, "geometric": is_single}.get(average_method, pl.lit(False))
        score = choose(is_fixed, Stat.constant(0), score)
        score = score.null_if(lacks_room | (is_fixed & (counts[0] == counts[1])))
        return _of_entropy(table, score, room)

    return formula


@metric("clustering", better="higher", bounds=(0, 1), streams=False)
def homogeneity(y_true: Truth, y_pred: Clusters, *, weights: Input | None = None) -> Formula:
    """How far each cluster holds one class alone: 1 - H(truth | prediction) / H(truth).

    Null if the truth has one class. A cluster for each row scores 1, so read it beside
    `completeness`, or prefer `v_measure`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.homogeneity("y", "cluster")).item()
    0.667
    """
    return _of_table(lambda t: _explained(t, t.entropy_given(t.clusters), t.classes.entropy))


@metric("clustering", better="higher", bounds=(0, 1), streams=False)
def completeness(y_true: Truth, y_pred: Clusters, *, weights: Input | None = None) -> Formula:
    """How far each class lies in one cluster: 1 - H(prediction | truth) / H(prediction).

    Null if the prediction is one cluster. Merging classes costs nothing, so read it beside
    `homogeneity`, or prefer `v_measure`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.completeness("y", "cluster")).item()
    0.421
    """
    return _of_table(lambda t: _explained(t, t.entropy_given(t.classes), t.clusters.entropy))


@metric("clustering", better="higher", bounds=(0, 1), streams=False)
def v_measure(y_true: Truth, y_pred: Clusters, *, weights: Input | None = None) -> Formula:
    """Harmonic mean of homogeneity and completeness: 2 MI / (H(truth) + H(prediction)).

    Null if both are one cluster, and 0 if just one is. Many small clusters score well by chance:
    prefer `adjusted_rand_index` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "a", "b", "b", "b"], "cluster": [0, 0, 1, 1, 2, 2]})
    >>> df.select(pm.v_measure("y", "cluster")).item()
    0.516
    """
    return _of_table(_v_measure)
