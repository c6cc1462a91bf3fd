"""`proxy=`, against prediction-powered inference written out in NumPy."""

import math
from functools import partial

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from calls import FIRST, SCORED, as_metric, assert_same, grid, holds_rows, make_frame
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 600
CHANCE = RNG.choice([0.1, 0.4], N)
TRUE = RNG.normal(3, 1, (2, N)) + np.array([[0.3], [0]])
JUDGED = 1.2 * TRUE + RNG.normal(1, 0.5, (2, N))
IS_LABELLED = RNG.random(N) < CHANCE
ROWS = pl.DataFrame(
    {"human": TRUE[0], "judge": JUDGED[0], "human2": TRUE[1], "judge2": JUDGED[1]}
    | {"chance": CHANCE, "user": np.arange(N) // 3, "w": RNG.integers(1, 4, N)}
).with_columns(pl.when(pl.Series(IS_LABELLED)).then(pl.col("human", "human2")))
NEW, OLD = pm.Model("human", proxy="judge"), pm.Model("human2", proxy="judge2")
score = partial(pm.evaluate, y_true=None, y_pred="human", metrics="mean_score", proxy="judge")


def by_hand(true, judged, chance=1.0, weight=1.0, cluster=None, labelled=IS_LABELLED):
    """The value, its standard error and its degrees of freedom, for a mean of a continuous term."""
    cluster, everyone = np.arange(N) if cluster is None else cluster, np.ones(N) * weight
    seen = labelled * everyone / chance

    def mean_and_influence(values, weights):
        mean = np.average(values, weights=weights)
        return mean, np.bincount(cluster, weights * (values - mean) / weights.sum())

    own, a = mean_and_influence(true, seen)
    (whole, b), (part, c) = (mean_and_influence(judged, x) for x in (everyone, seen))
    trust = np.clip(-a @ (b - c) / ((b - c) @ (b - c)), 0, 1)
    influence, totals = a + trust * (b - c), np.bincount(cluster, seen)
    labels = totals.sum() ** 2 / (totals @ totals)
    df = round(labels) - 2
    variance = len(influence) * influence.var(ddof=1) * labels / df
    return own + trust * (whole - part), math.sqrt(variance), df


DESIGNS = {
    "plain": ({}, {}),
    "chances": ({"label_probability": "chance"}, {"chance": CHANCE}),
    "clusters": ({"cluster": "user"}, {"cluster": np.arange(N) // 3}),
    "all three": (
        {
            "label_probability": "chance",
            "cluster": "user",
            "weights": "w",
            "weight_kind": "sampling",
        },
        {"chance": CHANCE, "cluster": np.arange(N) // 3, "weight": ROWS["w"].to_numpy()},
    ),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_a_mean_score_and_a_difference(design):
    options, plain = DESIGNS[design]
    value, error, df = by_hand(TRUE[0], JUDGED[0], **plain)
    half = stats.t.ppf(0.975, df) * error
    row = score(ROWS, ci=0.95, details=True, **options).row(0, named=True)
    want = [value, value - half, value + half, IS_LABELLED.sum().item(), 0, "ppi"]
    assert_same(
        [row[x] for x in ("value", "lower", "upper", "n", "n_missing", "method")], want, 1e-6
    )
    assert_same(score(ROWS, **options)["value"].item(), value)

    value, error, df = by_hand(TRUE[0] - TRUE[1], JUDGED[0] - JUDGED[1], **plain)
    p = 2 * stats.t.sf(value / error, df)
    row = pm.compare(ROWS, None, NEW, OLD, "mean_score", **options).row(0, named=True)
    assert_same(
        [row["value"] - row["baseline"], row["difference"], row["p_value"]], [value, value, p], 1e-4
    )
    board = pm.leaderboard(ROWS, None, [OLD, NEW], "mean_score", **options)
    assert_same(board["model", "p_adjusted"].row(1), ("human2", p / 2), 1e-4)
    gate = pm.gate(ROWS, None, NEW, OLD, "mean_score", margin=0.1, **options)
    assert_same(
        gate["bound", "status"].row(0), (value - stats.t.ppf(0.95, df) * error, "pass"), 1e-6
    )


def test_the_judge_stands_in_for_the_truth_of_a_loss():
    value, error, df = by_hand(np.abs(TRUE[0] - 3), np.abs(JUDGED[0] - 1.6 - 3))
    table = pm.evaluate(ROWS, "human", 3, "mae", proxy=pl.col("judge") - 1.6, ci=0.9)
    upper = value * math.exp(stats.t.ppf(0.95, df) * error / value)
    assert_same(table["value", "upper"].row(0), (value, upper), 1e-6)


def test_a_judge_that_agrees_with_every_label_is_not_taken_for_perfect():
    passed = np.arange(5000) % 10 > 0
    frame = pl.DataFrame({"judge": passed.astype(int)})
    frame = frame.with_columns(human=pl.when(pl.int_range(5000) < 50).then("judge"))
    for rows in (frame, frame.cast(pl.Boolean)):
        row = score(rows, ci=0.95).row(0, named=True)
        assert row["value"] == pytest.approx(0.9) and 0.08 < row["upper"] - row["lower"] < 0.15


def test_segments_counts_long_rows_streaming_and_dask():
    frame = ROWS.with_columns(g=pl.col("user") % 2)
    given = {"by": "g", "total": True, "ci": 0.9}
    table = score(frame, **given)
    assert_same(table["value"][2], by_hand(TRUE[0], JUDGED[0])[0])
    assert not holds_rows(score(frame.lazy(), **given))
    on_dask = score(dd.from_pandas(frame.to_pandas(), npartitions=4), **given)
    assert_frame_equal(pl.from_pandas(on_dask.compute(scheduler="sync")), table)
    assert_frame_equal(
        score(frame.with_columns(m=pl.lit("human")), model_column="m", **given), table
    )
    copies = frame.with_columns(copy=pl.int_ranges("w")).explode("copy")
    counted = score(frame, weights="w", weight_kind="frequency", **given)
    assert_frame_equal(counted.drop("n"), score(copies, **given).drop("n"))


@pytest.mark.parametrize(
    "call", grid([c for c in FIRST if c in SCORED], one_for=lambda c: c.metric.family), ids=str
)
def test_with_every_row_labelled_any_metric_is_itself_or_is_refused(call):
    frame = make_frame(4, n=200).with_columns(pl.col("real").replace(0, 1))
    inputs = call.inputs[:2] if call.metric.truth else (None, call.inputs[0])
    table = partial(pm.evaluate, frame, *inputs, as_metric(call))
    truth = pl.col(call.inputs[0])
    # A judge must give each sentence as many tags as it has.
    judge = truth.list.reverse() if call.inputs[0] == "tags" else truth.reverse().over(pl.lit(0))
    try:
        got = table(proxy=judge, ci=0.9)
    except ValueError as error:
        assert "needs a function of means" in str(error)
        assert call.name not in ("mae", "r2", "accuracy", "f1", "mcc", "brier", "mean_score")
    else:
        assert_same(got["value"].item(), table()["value"].item())
        assert got["lower"].item() < got["upper"].item()


def test_labels_that_are_no_random_sample_give_no_value():
    chosen = pl.DataFrame({"judge": JUDGED[0], "human": np.where(JUDGED[0] > 6, TRUE[0], np.nan)})
    row = score(chosen.to_pandas(), ci=0.95).select("value", "lower", "reason").row(0)
    assert row == (None, None, "the labelled rows are no random sample")
    with pytest.warns(pm.MetricsWarning, match="one `proxy` stands in"):
        score(ROWS, y_pred=["human", "human2"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(score, proxy="human2"), "`proxy` holds a null"),
        (partial(score, label_probability="w"), "`label_probability` must be above 0"),
        (partial(score, proxy=None, label_probability="chance"), "needs `proxy`"),
        (partial(score, per="user"), "cluster="),
        (partial(score, method="bootstrap"), "leave out `method`"),
        (partial(score, proxy=None, y_pred=[NEW, "human2"]), "some models have a `proxy`"),
        (partial(score, y_true="human", y_pred="w", metrics="spearman"), "function of means"),
        (
            partial(pm.compare_groups, y_true=None, y_pred=NEW, metrics="mean_score", by="w"),
            "only eval",
        ),
        (lambda _: pm.confidence_interval(None, NEW, "mean_score"), "needs pm.evaluate"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, pl.exceptions.InvalidOperationError), match=message):
        call(ROWS)


def test_a_timid_judge_is_trusted_no_more_than_fully():
    # Its scores move a fifth as far as the truth, so the least variance would be at a trust of 5.
    judged = TRUE[0] / 5
    want = TRUE[0][IS_LABELLED].mean() + judged.mean() - judged[IS_LABELLED].mean()
    assert_same(score(ROWS.with_columns(judge=judged))["value"].item(), want)


@pytest.fixture
def any_sample_will_do(monkeypatch):
    """So that a sample can be lopsided enough to push the estimate well out of its range."""
    monkeypatch.setattr("polars_metrics._engine.table._MOST_IMBALANCE", float("inf"))


@pytest.mark.usefixtures("any_sample_will_do")
def test_a_corrected_value_stays_in_the_range_of_its_metric():
    # The judge follows the truth, but sees errors of 3 more in the labelled rows alone.
    judged = np.where(IS_LABELLED, 3 + abs(TRUE[0]), abs(TRUE[0]))
    true = (abs(TRUE[0]) - 3).clip(0)
    assert by_hand(true, judged)[0] < 0
    frame = pl.DataFrame({"y": np.where(IS_LABELLED, true, np.nan), "judge": judged}).fill_nan(None)
    assert pm.evaluate(frame, "y", 0, "mae", proxy="judge")["value"].item() == 0


@pytest.mark.usefixtures("any_sample_will_do")
@pytest.mark.parametrize("dtype", [pl.Boolean, pl.Float64])
def test_a_corrected_share_of_passes_is_at_most_1(dtype):
    passed, judged = TRUE[0] > 3, np.where(IS_LABELLED, TRUE[0] / 4, 1 + TRUE[0] / 4)
    assert by_hand(passed, judged)[0] > 1
    frame = ROWS.with_columns((pl.col("human") > 3).cast(dtype), judge=judged)
    assert score(frame)["value"].item() == 1
