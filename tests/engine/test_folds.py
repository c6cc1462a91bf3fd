"""`folds=`, against Nadeau and Bengio's formula."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

RNG, PLACE = np.random.default_rng(0), np.arange(900)
ROWS = pl.DataFrame(
    {
        "repeat": PLACE // 300,
        "fold": PLACE % 5,
        "g": PLACE // 5 % 2,
        "y": True,
        "new": RNG.random(900) < 0.8,
        "old": RNG.random(900) < 0.6,
    }
)
BOTH = ["repeat", "fold"]
compare = partial(pm.compare, y_true="y", y_pred="new", baseline="old", metrics="accuracy")


def corrected(frame, keys, ratio, score=None):
    """The mean over the folds, its standard error, and Student's distribution."""
    score = pl.mean("new") - pl.mean("old") if score is None else score
    values = frame.group_by(keys).agg(x=score)["x"]
    return (
        values.mean(),
        math.sqrt((1 / len(values) + ratio) * values.var()),
        stats.t(len(values) - 1),
    )


@pytest.mark.parametrize(
    ("frame", "options", "ratio"),
    [
        (ROWS, {"folds": "fold"}, 1 / 4),
        (ROWS, {"folds": BOTH}, 1 / 4),
        (ROWS.with_columns(pl.col("fold") + 5 * pl.col("repeat")), {"folds": BOTH}, 1 / 4),
        (ROWS, {"folds": "fold", "test_share": 0.3}, 3 / 7),
    ],
)
def test_compare_is_the_corrected_t_test(frame, options, ratio):
    mean, error, t = corrected(frame, options["folds"], ratio)
    row = compare(frame, **options, details=True).row(0, named=True)
    half = t.ppf(0.975) * error
    want = [mean, mean - half, mean + half, 2 * t.sf(mean / error), "corrected"]
    assert_same([row[x] for x in ("difference", "lower", "upper", "p_value", "method")], want, 1e-4)


def test_a_segment_in_fewer_folds_has_a_ratio_of_its_own():
    frame = ROWS.remove(pl.col("fold") > 2, g=1)
    mean, error, t = corrected(frame.filter(g=1), BOTH, 1 / 2)
    table = compare(frame.lazy(), folds=BOTH, by="g", total=True).collect()
    assert_same(table["p_value"][1], 2 * t.sf(mean / error), 1e-4)
    assert table["n"].to_list() == [15, 9, 15]


def test_evaluate_leaderboard_and_gate():
    mean, error, t = corrected(ROWS, BOTH, 1 / 4, pl.mean("new"))
    scores = pm.evaluate(ROWS, "y", "new", "accuracy", folds=BOTH, ci=0.9)
    assert_same(scores["value", "upper"].row(0), (mean, mean + t.ppf(0.95) * error), 1e-6)
    mean, error, t = corrected(ROWS, BOTH, 1 / 4)
    board = pm.leaderboard(ROWS, "y", ["old", "new"], "accuracy", folds=BOTH)
    assert_same(board["p_adjusted"][1], t.sf(mean / error), 1e-4)
    gate = pm.gate(ROWS, "y", "new", "old", "accuracy", margin=0, folds=BOTH)
    assert_same(gate["bound"].item(), mean - t.ppf(0.95) * error, 1e-6)


def test_long_rows_and_scores_that_are_already_computed():
    scores = ROWS.group_by(BOTH).agg(pl.mean("new", "old")).unpivot(index=BOTH)
    table = pm.compare(
        scores, None, "value", "old", "mean_score", folds=BOTH, model_column="variable"
    )
    assert_frame_equal(table.drop("metric"), compare(ROWS, folds=BOTH).drop("metric"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": "fold", "per": "g"}, "leave out `per`"),
        ({"folds": "fold", "cluster": "g"}, "leave out `cluster`"),
        ({"folds": "fold", "method": "bootstrap"}, "leave out `method`"),
        ({"folds": ["g", *BOTH]}, r"\[repeat, fold\]"),
        ({"folds": "fold", "test_share": 20}, "`test_share` must be"),
        ({"test_share": 0.2}, "needs `folds`"),
        ({"folds": ["fold", "y"]}, "one in each repeat"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(
        (ValueError, pl.exceptions.InvalidOperationError), match=f"^compare: .*{message}"
    ):
        compare(ROWS, **options)
