"""The correlations and the concordance index, against SciPy, lifelines and all pairs."""

import math
from datetime import date
from decimal import Decimal
from functools import partial

import lifelines.utils
import numpy as np
import polars as pl
import pytest
from calls import assert_same, by_group, value
from scipy import stats

import polars_metrics as pm
from polars_metrics import reference
from polars_metrics._blocks.pairs import concordance as pairs
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.registry import METRICS
from polars_metrics._core.scope import Scope

concordance = partial(pm.concordance_index, event="event")
OF_RANKS = {"spearman": pm.spearman, "kendall_tau": pm.kendall_tau, "concordance": concordance}
ALL = {"pearson": pm.pearson, **OF_RANKS}
PEERS = {
    "pearson": lambda x, y, _: stats.pearsonr(x, y).statistic,
    "spearman": lambda x, y, _: stats.spearmanr(x, y).statistic,
    "kendall_tau": lambda x, y, _: stats.kendalltau(x, y).statistic,
    "concordance": lambda x, y, event: lifelines.utils.concordance_index(x, -y, event),
}


def draw(n, levels=None, seed=0):
    """With `levels`, each column has about that many values for each standard deviation."""
    rng = np.random.default_rng(seed)
    x, noise, other = rng.normal(size=(3, n))
    columns = {"x": x + 9, "y": noise - x, "other": other - x / 2}
    columns = {k: v if levels is None else np.round(v * levels) for k, v in columns.items()}
    return pl.DataFrame({**columns, "event": rng.random(n) < 0.6, "w": rng.uniform(0.1, 3, n)})


def arrays(frame):
    return [frame[name].to_numpy() for name in ("x", "y", "event")]


def first_line(frame, expr):
    with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
        value(frame, expr)
    return str(caught.value).splitlines()[0]


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("levels", [None, 1, 20])
def test_equals_the_peer_in_groups_of_many_sizes(name, levels):
    sizes = [20, 65, 300, 1500]
    frame = draw(sum(sizes), levels).with_columns(g=np.repeat(sizes, sizes))
    want = {g: PEERS[name](*arrays(group)) for (g,), group in frame.group_by("g")}
    assert_same(by_group(frame, ALL[name]("x", "y")), want)


def test_short_and_long_groups_in_one_query():
    sizes = [30, pairs._SHORT, pairs._SHORT + 1]
    frame = draw(sum(sizes), 300).with_columns(g=np.repeat(sizes, sizes))
    want = {g: PEERS["kendall_tau"](*arrays(group)) for (g,), group in frame.group_by("g")}
    assert_same(by_group(frame, pm.kendall_tau("x", "y")), want)


@pytest.mark.parametrize("name", ["kendall_tau", "concordance"])
def test_groups_on_either_side_of_a_set_of_bits(name):
    sizes = [64, 65, pairs._BITS - 1, pairs._BITS, pairs._BITS + 1, 100]
    frame = draw(sum(sizes)).with_columns(pl.col("x").round(), g=np.repeat(sizes, sizes))
    frame[-1, "y"] = frame[-2, "y"]
    want = {g: PEERS[name](*arrays(group)) for (g,), group in frame.group_by("g")}
    assert_same(by_group(frame, ALL[name]("x", "y")), want)


def test_more_pairs_than_32_bits_can_count():
    frame = draw(150_000, 300)
    for name in ("spearman", "kendall_tau"):
        assert_same(value(frame, ALL[name]("x", "y")), PEERS[name](*arrays(frame)))
    # With no censoring, the index is Somers' D, which is tau-b but for the ties of the risk.
    untied_x, untied_y = (
        math.comb(len(frame), 2) - sum(math.comb(n, 2) for n in frame[name].unique_counts())
        for name in "xy"
    )
    somers = PEERS["kendall_tau"](*arrays(frame)) * math.sqrt(untied_y / untied_x)
    assert_same(value(frame, pm.concordance_index("x", "y", event=True)), (1 - somers) / 2)


@pytest.mark.parametrize("name", ["pearson", "spearman", "kendall_tau"])
def test_a_constant_side_is_null_and_a_perfect_one_stays_in_range(name):
    frame = draw(3000).with_columns(g=pl.int_range(3000) % 500, flat=0.1)
    for options in [{}, {"weights": "w"}][: 1 + METRICS[name].takes("weights")]:
        for sides in (("x", "flat"), ("flat", "x")):
            assert set(by_group(frame, ALL[name](*sides, **options)).values()) == {None}
        for slope in (0.3, -7.1):
            found = by_group(frame, ALL[name]("x", pl.col("x") * slope, **options)).values()
            assert all(1 - 1e-9 < r * np.sign(slope) <= 1 for r in found)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("offsets", [(1e9, 1e9), (1e9, 0), (0, -1e9)])
def test_pearson_and_its_interval_keep_six_digits_at_an_offset(weights, offsets):
    frame, kind = draw(500), {"weight_kind": "sampling"} if weights else {}
    moved = frame.with_columns(pl.col("x") + offsets[0], pl.col("y") + offsets[1])
    expr = pm.confidence_interval("x", "y", "pearson", weights=weights, **kind)
    assert_same(value(moved, expr), value(frame, expr), rel=1e-6)


def test_pearson_with_light_far_rows_is_right_or_refused():
    right = 0
    for far, light, offset in [(1e6, 1e-14, 0), (1e6, 1e-14, 1e9), (1e12, 1e-26, 1e9)]:
        frame = draw(50).with_columns(pl.col("x") + offset)
        frame[0, "y"], frame[0, "w"] = far, light
        try:
            got = value(frame, pm.pearson("x", "y", weights="w"))
        except pl.exceptions.InvalidOperationError as error:
            assert "too uneven" in str(error).splitlines()[0]
        else:
            assert_same(got, reference.pearson(frame["x"], frame["y"], weights=frame["w"]), 1e-4)
            right += 1
    assert right > 0


@pytest.mark.parametrize("name", OF_RANKS)
def test_only_the_order_matters(name):
    frame = draw(60, 2)
    expr, y = OF_RANKS[name]("x", "y"), pl.col("y")
    alike = [
        y.cast(pl.Int64) + 2**62,
        y.cast(pl.Decimal(38, 0)) + Decimal(10**30),
        y.replace({frame["y"].max(): math.inf, frame["y"].min(): -math.inf}),
        y.replace(0.0, None).fill_null(pl.when(pl.col("w") > 1).then(0.0).otherwise(-0.0)),
    ]
    for same_order in alike:
        assert_same(value(frame.with_columns(y=same_order), expr), value(frame, expr))


@pytest.mark.parametrize(
    ("time", "risk", "event", "want"),
    [
        ([1, 1], [2, 1], [1, 0], 1.0),
        ([1, 1], [2, 1], [0, 1], 0.0),
        ([1, 1], [2, 1], [1, 1], None),
        ([1, 2], [2, 1], [0, 1], None),
        ([1, 2], [3, 3], [1, 1], 0.5),
        ([0, math.inf], [2, 1], [1, 0], 1.0),
    ],
)
def test_which_pairs_are_comparable(time, risk, event, want):
    frame = pl.DataFrame({"x": time, "y": risk, "event": event}, strict=False)
    assert value(frame, concordance("x", "y")) == want


def test_a_duration_is_a_time_and_a_date_is_not():
    frame, expr = draw(50, 3), concordance("x", "y")
    in_days = frame.with_columns(x=pl.duration(days="x"))
    assert value(in_days, expr) == value(frame, expr)
    assert "negative" in first_line(in_days.with_columns(-pl.col("x")), expr)
    with pytest.raises(TypeError, match=r"`time` is Date.*Subtract the start"):
        value(frame.with_columns(x=date(2020, 1, 1)), expr)
    with pytest.raises(TypeError, match=r"`risk` is Duration.*predicted survival time"):
        value(in_days, concordance("x", "x"))
    assert value(in_days, concordance("x", -pl.col("x").to_physical(), event=True)) == 1


def test_bad_times_and_events_say_what_to_do():
    frame, expr = draw(20), concordance("x", "y")
    assert "`time` holds a negative value. Give" in first_line(frame, concordance("y", "x"))
    for event in (2, -1, 0.5, math.inf):
        line = first_line(frame.with_columns(event=event), expr)
        assert "`event` holds a value other than 0 and 1. Give" in line
    with pytest.raises(TypeError, match=r"`event` is String.*censored"):
        value(frame.with_columns(event=pl.lit("dead")), expr)
    uncounted = pl.DataFrame({"x": [-1, 1, 2], "y": [None, 2, 1], "event": [7, 1, 0]})
    assert value(uncounted, expr) == 1


def _with_weights(name, x, y, event, w):
    """Each metric with a weight for every row, which counts a pair by the product of two."""
    if name in ("pearson", "spearman"):
        return getattr(reference, name)(x, y, weights=w)
    a, b, both = np.sign(x[:, None] - x), np.sign(y[:, None] - y), np.outer(w, w)
    if name == "kendall_tau":
        return (both * a * b).sum() / np.sqrt((both * a * a).sum() * (both * b * b).sum())
    both = both * (event[:, None] & ((a < 0) | ((a == 0) & ~event)))
    return (both * (1 + b) / 2).sum() / both.sum()


@pytest.mark.parametrize("levels", [None, 1])
@pytest.mark.parametrize(
    ("name", "more"),
    [
        *((name, more) for name in ("pearson", "spearman") for more in ({}, {"weights": "w"})),
        ("kendall_tau", {}),
        ("concordance_index", {"event": "event"}),
    ],
)
def test_a_rows_influence_is_the_derivative_by_its_weight(name, more, levels):
    frame, call = draw(40, levels), METRICS[name].call("x", "y", **more)
    columns = {k: Column(k, pl.col(v), frame.schema[v]) for k, v in call.inputs.items()}
    estimate = Estimate([call.with_inputs(columns)], Scope())
    [(_, influence)] = estimate.stats[0].evidence.influence(True)
    w = frame["w"].to_numpy() if "weights" in more else np.ones(40)
    at = partial(_with_weights, name, *arrays(frame))
    slopes = [(at(w + nudge) - at(w - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(40)]
    np.testing.assert_allclose(value(frame, estimate.close(influence)), slopes, atol=1e-8)


def test_pearsons_interval_is_its_formula():
    frame, n = draw(40), 40
    u, v = (stats.zscore(frame[name].to_numpy()) for name in "xy")
    r = np.mean(u * v)
    pull = u * v - r * (u * u + v * v) / 2
    df = min(round(2 * n / (stats.kurtosis(pull, fisher=False) - (n - 3) / (n - 1))), n - 1)
    half = stats.t.ppf(0.975, df) * stats.sem(pull) * n / (n - 2) / (1 - r * r)
    lower, upper = np.tanh(np.arctanh(r) + np.array([-half, half]))
    got = value(frame, pm.confidence_interval("x", "y", "pearson"))
    assert_same(got, {"value": r, "lower": lower, "upper": upper}, 1e-5)
    plain = value(frame, pm.confidence_interval("x", "y", "pearson", method="normal"))
    assert_same(plain["upper"] - r, stats.t.ppf(0.975, n - 1) * stats.sem(pull), 1e-5)


def test_the_interval_of_a_correlation_of_two_points():
    found = value(draw(2), pm.confidence_interval("x", "y", "pearson"))
    assert (found["lower"], found["upper"]) == (-1, 1)


@pytest.mark.parametrize("name", OF_RANKS)
def test_ranks_refuse_the_delta_method(name):
    with pytest.raises(ValueError, match="needs a function of sums"):
        value(draw(20), pm.confidence_interval("x", "y", OF_RANKS[name], method="normal"))


@pytest.mark.costly
@pytest.mark.parametrize("name", ALL)
def test_the_bootstrap_agrees_with_the_closed_form(name):
    frame = draw(300, 4)
    for function, models in ((pm.confidence_interval, ["y"]), (pm.difference, ["y", "other"])):
        auto, drawn = (
            value(frame, function("x", *models, ALL[name], method=method, n_resamples=400))
            for method in ("auto", "bootstrap")
        )
        assert_same(drawn["value"], auto["value"])
        assert_same(drawn["upper"] - drawn["lower"], auto["upper"] - auto["lower"], 0.2)


def test_tables_find_the_better_model():
    frame = draw(600)
    table = pm.evaluate(frame, "x", "y", ALL, ci=0.95)
    assert_same(table["value"].to_list(), [PEERS[name](*arrays(frame)) for name in ALL])
    verdicts = pm.compare(frame, "x", "y", "other", {"c": concordance})
    assert verdicts["verdict"].to_list() == ["better"]
    with pytest.raises(ValueError, match="takes no weights"):
        pm.evaluate(frame, "x", "y", "kendall_tau", weights="w")
