"""Test items that are already scored, as by a grader or by unit tests."""

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import Prediction
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

MAX_ATTEMPTS = 100_000


@metric("items", better="higher", bounds=(None, None), streams=True)
def mean_score(score: Prediction, *, weights: Input | None = None) -> Formula:
    """The mean of a score that is already computed. For Booleans, it is the share that are true.

    In a table, pass `y_true=None`, and `better="lower"` for a loss. Null with no rows. Several
    samples of one question are not independent: give the table `per="question"`.

    Parameters
    ----------
    score
        Each row's score. A selector gives a result for each of its columns.

    Examples
    --------
    >>> df = pl.DataFrame({"is_right": [True, True, False, True]})
    >>> df.select(pm.mean_score("is_right")).item()
    0.75
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if inputs.dtype("score") == pl.Boolean:
            share = rows.proportion(inputs.columns["score"].expr)
            return share.with_evidence(bounds=(0, 1), is_discrete=True)
        values = inputs.number("score")
        return rows.mean(values).with_evidence(
            is_share=lambda: ~rows.any(~values.is_between(0, 1).alias("is_share"))
        )

    return formula


@metric("items", better="higher", bounds=(0, 1), streams=True, unit="task")
def pass_at_k(passed: Prediction, *, k: int, weights: Input | None = None) -> Formula:
    """The chance that one of `k` attempts at a task passes: 1 - C(n - c, k) / C(n, k).

    A group is a task, with n attempts of which c passed, so give a table `per="task"`. Null where
    n < k. For k = 1, it is the `mean_score` of the task.

    Parameters
    ----------
    passed
        Whether each attempt passed: Boolean, or 0 and 1.
    k
        The number of attempts that are allowed, at most 100,000.

    Examples
    --------
    >>> df = pl.DataFrame({"passed": [True, False, False, False]})
    >>> df.select(pm.pass_at_k("passed", k=2)).item()
    0.5
    """
    attempts = options.whole("pass_at_k", "k", k, 1, MAX_ATTEMPTS)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        outcome = inputs.bounded("passed")
        is_other = (outcome != 0) & (outcome != 1) & outcome.is_not_nan()
        inputs.reject(is_other, "passed", "holds a value other than 0 and 1. Pass a condition.")
        n, failed = rows.total.expr, rows.count(outcome == 0).expr
        # The chance that each of k draws fails in turn, which cannot overflow as C(n, k) does.
        drawn = pl.int_ranges(pl.when(n >= attempts).then(attempts).otherwise(0))
        fails = ((failed - drawn) / (n - drawn)).list.eval(pl.element().clip(0).cum_prod())
        return Stat(rows.scope.bind(1 - fails.list.last()))

    return formula
