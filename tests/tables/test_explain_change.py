"""explain_change against a split that is worked out in NumPy, row by row."""

import itertools
import math
from datetime import date, datetime
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import CLASSES, SCORED, as_metric, grid, holds_rows, make_frame, unread
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

EARLY = pl.col("month") == 0
SHOWN = ["share_before", "share", "mix", "within", "lower", "upper"]
# The truth and the prediction, each row's terms, and the metric as a function of their means.
FORMULAS = {
    "mae": ("y", "p", lambda y, p: [abs(y - p)], lambda e: e),
    "rmse": ("y", "p", lambda y, p: [(y - p) ** 2], np.sqrt),
    "r2": ("y", "p", lambda y, p: [(y - p) ** 2, y, y * y], lambda e, a, b: 1 - e / (b - a * a)),
    "f1": ("is", "said", lambda y, p: [y * p, y, p], lambda both, y, p: 2 * both / (y + p)),
}


def traffic(n=500, seed=0):
    """Segments with a null key, in one period alone, with one row, and with a constant truth."""
    rng = np.random.default_rng(seed)
    month = rng.integers(0, 2, n)
    kinds = np.array([["a", "a", "b", None, "flat", "old"], ["a", "b", "b", None, "flat", "new"]])
    kind = kinds[month, rng.integers(0, 6, n)]
    kind[:5], month[:5] = "thin", [0, 1, 1, 1, 1]
    y = np.where(kind == "flat", -1, rng.normal(size=n) + (kind == "b"))
    p = y + rng.normal(size=n) * (0.5 + (kind == "b") + 0.7 * month * (kind == "a"))
    user = rng.integers(0, 40, n)
    columns = {"month": month, "kind": list(kind), "y": y, "p": p, "q": y + rng.normal(size=n)}
    columns |= {"w": rng.integers(0, 4, n) + (kind == "thin"), "day": rng.integers(0, 70, n)}
    return pl.DataFrame(columns).with_columns(
        (pl.col("y") > 0).alias("is"),
        said=pl.col("p") > 0,
        user=pl.Series([int(x) or None for x in user]),
    )


FRAME = traffic()


def oracle(frame, metric, weights=None, weight_kind=None, cluster=None, order_by=None):
    """By segment, and under "total": the columns of SHOWN."""
    truth, prediction, terms_of, formula = FORMULAS[metric]
    if weight_kind == "frequency":
        frame = frame.with_row_index()[np.repeat(np.arange(len(frame)), frame[weights])]
    elif weights:
        frame = frame.filter(pl.col(weights) > 0)
    w = frame[weights].to_numpy() if weight_kind == "sampling" else np.ones(len(frame))
    terms = np.column_stack(terms_of(*(frame[x].to_numpy() * 1.0 for x in (truth, prediction))))
    sides = [frame["month"].to_numpy() == i for i in (0, 1)]
    unit = -1 - np.arange(len(frame))
    if cluster:
        unit = np.where(frame[cluster].is_null(), unit, frame[cluster].fill_null(0))
    for i, side in enumerate(sides if order_by else ()):
        times, place = np.unique(frame[order_by].to_numpy()[side], return_inverse=True)
        unit[side] = 100 * i + place * round(len(times) ** (1 / 3)) // len(times)

    start, end = (np.average(terms[side], axis=0, weights=w[side]) for side in sides)
    line = start + (np.arange(20_000)[:, None] + 0.5) / 20_000 * (end - start)
    slope = [formula(*(line + 1e-20j * e).T).imag.mean() * 1e20 for e in np.eye(len(start))]
    score = terms @ slope
    centre, found, moves, unseen = (start + end) @ slope / 2, {}, [], 0

    def bounds(within, move, rows, more=0):
        units = min(len(set(unit[rows & side])) for side in sides)
        variance = sum(move[unit == x].sum() ** 2 for x in set(unit)) + more
        if units < 2 or variance < 1e-25:
            return [None, None]
        reach = stats.t.ppf(0.975, units - 1) * math.sqrt(variance)
        return [within - reach, within + reach]

    for kind in frame["kind"].unique():
        own = frame["kind"].eq_missing(kind).to_numpy()
        shares = [w[own & side].sum() / w[side].sum() for side in sides]
        cells = [own & side for side in sides if (own & side).any()]
        means = [np.average(score[cell], weights=w[cell]) for cell in cells]
        gap, move = means[-1] - means[0], np.zeros(len(frame))
        within = np.mean(shares) * gap
        counts = [len(set(unit[cell])) for cell in cells]
        for i in range(2 * (len(cells) - 1)):
            move += sides[i] * w / w[sides[i]].sum() * gap / 2 * (own - shares[i])
            if counts[i] > 1:
                factor = (2 * i - 1) * np.mean(shares) * math.sqrt(counts[i] / (counts[i] - 1))
                move += cells[i] * factor * w / w[cells[i]].sum() * (score - means[i])
        unseen += within**2 * (min(counts) == 1)
        moves.append(move)
        mix = (shares[1] - shares[0]) * (np.mean(means) - centre)
        found[kind] = [*shares, mix, within, *bounds(within, move, own)]
    mix, within = (sum(row[i] for row in found.values()) for i in (2, 3))
    return found | {"total": [1, 1, mix, within, *bounds(within, sum(moves), w > 0, unseen)]}


def explain(frame=FRAME, metric="mae", y_pred=None, **options):
    truth, prediction = FORMULAS.get(metric, FORMULAS["mae"])[:2]
    options = {"by": "kind", "reference": EARLY, "total": True, **options}
    return pm.explain_change(frame, truth, y_pred or prediction, metric, **options)


def assert_matches(table, expected):
    names = ["total" if is_total else x for x, is_total in table["kind", "is_total"].rows()]
    assert set(names) == set(expected)
    for name, row in zip(names, table[SHOWN].rows(), strict=True):
        got, want = (np.array(x, float) for x in (row, expected[name]))
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-8, err_msg=str(name))


def assert_adds_up(table):
    whole, parts = table.row(-1, named=True), table.head(-1)
    change = whole["value"] - whole["value_before"]
    assert (parts["mix"] + parts["within"]).sum() == pytest.approx(change, rel=1e-10, abs=1e-13)


WEIGHTS = [{}, *({"weights": "w", "weight_kind": x} for x in ("sampling", "frequency"))]
DESIGNS = [a | b for a in WEIGHTS for b in ({}, {"cluster": "user"}, {"order_by": "day"})]


@pytest.mark.parametrize(
    ("design", "metric", "as_two"),
    [
        (design, list(FORMULAS)[(i + 2 * as_two) % 4], as_two)
        for (i, design), as_two in itertools.product(enumerate(DESIGNS), (False, True))
    ],
    ids=str,
)
def test_the_split_and_its_bounds_match_the_oracle(design, metric, as_two):
    if as_two:
        table = explain(FRAME.remove(EARLY), metric, reference=FRAME.filter(EARLY), **design)
    else:
        table = explain(FRAME, metric, **design)
    assert_matches(table, oracle(FRAME, metric, **design))
    assert_adds_up(table)
    assert (table["mix"] + table["within"]).head(-1).abs().is_sorted(descending=True)


def test_the_columns_and_the_segments_own_values():
    table = explain(metric="r2", total=False)
    assert table.columns == [
        *("kind", "share_before", "share", "value_before", "value", "mix", "within"),
        *("lower", "upper", "n_before", "n", "reason"),
    ]
    for row in table.iter_rows(named=True):
        for suffix, side in [("_before", EARLY), ("", ~EARLY)]:
            rows = FRAME.filter(side, pl.col("kind").eq_missing(row["kind"]))
            assert row[f"n{suffix}"] == len(rows)
            assert row[f"value{suffix}"] == pytest.approx(rows.select(pm.r2("y", "p")).item())


@pytest.mark.parametrize("metric", [*FORMULAS, "mcc"])
def test_a_pure_change_of_mix_has_no_within(metric):
    before = FRAME.with_columns(p=pl.col("p") + 300 * pl.col("kind").eq_missing("thin"))
    more = [before.filter(kind="thin")] * 400 + [before.filter(kind="b")] * 2
    now = pl.concat([before, *more]).sample(fraction=1, shuffle=True, seed=0)
    inputs = FORMULAS.get(metric, FORMULAS["f1"])[:2]
    table = pm.explain_change(now, *inputs, metric, by="kind", reference=before, total=True)
    assert table["within"].to_list() == [0] * len(table)
    assert_adds_up(table)


def test_more_rows_are_mix_for_a_metric_that_is_a_total():
    twice = pl.concat([FRAME, FRAME])
    table = pm.explain_change(twice, "is", "said", "true_positives", by="kind", reference=FRAME)
    assert table["within"].abs().sum() == 0
    assert table["mix"].sum() == pytest.approx((FRAME["is"] & FRAME["said"]).sum())


@pytest.mark.filterwarnings("ignore::polars_metrics.MetricsWarning")
@pytest.mark.parametrize("call", grid(SCORED, lambda call: call.metric.family), ids=str)
def test_every_metric_adds_up_or_names_the_cure(call):
    frame = make_frame(3, n=400).with_columns(month=pl.col("time") % 2)
    arguments = (frame, call.inputs[0], call.inputs[1], as_metric(call))
    options = {"by": "g", "reference": EARLY, "total": True}
    try:
        table = pm.explain_change(*arguments, **options)
    except ValueError as error:
        table, message = None, str(error)
    if table is None:
        assert "per=" in message
        assert call.name not in ("mae", "rmse", "r2", "log_loss", "brier", "pearson")
        return
    wholes = [frame.filter(side).select(call.expr()).item() for side in (EARLY, ~EARLY)]
    assert list(table["value_before", "value"].row(-1)) == pytest.approx(wholes, nan_ok=True)
    if all(x is not None and math.isfinite(x) for x in wholes):
        assert_adds_up(table)


def test_a_metric_of_ones_own_with_a_term_that_skips_rows():
    own = pm.define("own", lambda y, p: pl.when(y > 0).then((p > 0).cast(pl.Float64)))
    options = {"by": "kind", "reference": EARLY, "total": True}
    recall = pm.explain_change(FRAME, "is", "said", "recall", **options)
    assert_frame_equal(pm.explain_change(FRAME, "y", "p", own, **options), recall)


def test_two_runs_of_a_search_against_the_same_judgments():
    pairs = FRAME.with_row_index("doc").with_columns(kind=pl.col("day") % 3)
    judgments = pairs.select("day", "doc", "kind", relevance=pl.col("is").cast(pl.Int64))
    before, now = (pairs.filter(pl.col("day") > 5).select("day", "doc", score=x) for x in "pq")
    options = {"by": "kind", "per": "day", "judgments": judgments, "item": "doc", "total": True}
    table = pm.explain_change(now, "relevance", "score", "ndcg", reference=before, **options)
    scores = [pm.evaluate(x, "relevance", "score", "ndcg", **options) for x in (before, now)]
    assert table["value_before", "value"].row(-1) == pytest.approx([x["value"][-1] for x in scores])
    assert table["mix"].abs().sum() == 0
    assert_adds_up(table)


def test_a_macro_average_needs_its_classes():
    frame = make_frame(3, n=400).with_columns(month=pl.col("time") % 2)

    def macro(**options):
        metric = partial(pm.f1, average="macro")
        return pm.explain_change(
            frame, "tree", "tree_hat", metric, by="g", reference=EARLY, total=True, **options
        )

    assert_adds_up(macro(labels=CLASSES))
    with pytest.raises(ValueError, match="labels="):
        macro()


@pytest.mark.parametrize("per_weights", [None, "size"])
def test_units_are_observations_that_pair_across_the_periods(per_weights):
    frame = FRAME.with_columns(
        unit=pl.struct("kind", pl.col("day") % 9).rank("dense").cast(pl.Int64)
    ).with_columns(size=pl.col("unit") % 3 + 1)
    units = frame.group_by("month", "kind", "unit", "size").agg(
        p=(pl.col("y") - pl.col("p")).abs().median(), y=0
    )
    table = explain(frame, "median_absolute_error", per="unit", per_weights=per_weights)
    assert_matches(table, oracle(units, "mae", per_weights, per_weights and "sampling", "unit"))


def test_a_unit_in_two_segments_is_refused():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="Add the columns of `by`"):
        explain(per="day")


@pytest.mark.parametrize("options", [{"cluster": "user"}, {"per": ["kind", "day"]}], ids=str)
def test_several_models_wide_or_long_are_each_as_alone(options):
    frame = FRAME.with_columns(q=pl.when(pl.col("day") > 9).then("q"))
    wide = explain(frame, "rmse", ["p", "q"], **options)
    assert wide.columns[:3] == ["kind", "model", "share_before"]
    assert_frame_equal(wide.filter(model="q").drop("model"), explain(frame, "rmse", "q", **options))
    long = frame.unpivot(["p", "q"], index=["month", "kind", "y", "user", "day"])
    assert_frame_equal(explain(long, "rmse", "value", model_column="variable", **options), wide)


def test_a_lazy_frame_is_not_read_and_gives_the_same():
    assert isinstance(explain(unread(FRAME), reference=unread(FRAME)), pl.LazyFrame)
    assert not holds_rows(explain(FRAME.lazy(), cluster="user"))
    for engine in ("streaming", "in-memory"):
        assert_frame_equal(explain(FRAME.lazy(), "r2").collect(engine=engine), explain(FRAME, "r2"))


@pytest.mark.parametrize(
    "held",
    [
        lambda x: x.to_pandas(),
        lambda x: x.cast({"kind": pl.Categorical, "user": pl.UInt8}).lazy(),
        lambda x: x.cast({"is": pl.Int8, "said": pl.Float32}),
    ],
)
def test_a_reference_may_be_held_another_way(held):
    now, before = FRAME.remove(EARLY), held(FRAME.filter(EARLY))
    table = explain(now, "f1", reference=before, cluster="user")
    assert_matches(table, oracle(FRAME, "f1", cluster="user"))


def test_keys_match_by_value_or_are_refused():
    now = FRAME.with_columns(kind=date(2024, 1, 1))
    assert len(explain(now, reference=FRAME.with_columns(kind=datetime(2024, 1, 1)))) == 2
    with pytest.raises(TypeError, match="'kind' is Date in the frame and String in `reference`"):
        explain(now, reference=FRAME)


def test_classes_in_another_order_are_not_mixed_up():
    frame = make_frame(3, n=200)
    other = frame.with_columns(pl.col("^enum_.*$").cast(pl.String).cast(pl.Enum(CLASSES)))
    with pytest.raises(TypeError, match="labels="):
        pm.explain_change(frame, "enum_tree", "enum_tree_hat", "mcc", by="g", reference=other)


def test_periods_with_no_segment_in_common_say_so():
    table = explain(by=["kind", "month"])
    assert_adds_up(table)
    assert (
        table["reason"]
        .str.contains("only one period has, and count as mix")
        .all(ignore_nulls=False)
    )


def test_a_null_reference_is_in_neither_period():
    frame = FRAME.with_columns(month=pl.when(pl.col("day") > 9).then("month"))
    assert_matches(explain(frame), oracle(frame.drop_nulls("month"), "mae"))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_nan_is_never_no_change(bad):
    frame = FRAME.with_columns(FRAME["p"].clone().scatter(7, bad))
    table = explain(frame, total=False)
    assert set(table["reason"]) == {"a NaN or an infinite value"}
    assert np.isnan(table["mix", "within"].rows()).all()


@pytest.mark.parametrize(
    ("change", "metric"),
    [
        ({"y": pl.when(EARLY).then(1.0).otherwise("y")}, "r2"),
        ({"y": pl.when(EARLY).then("y")}, "mae"),
        ({x: pl.col(x) + 1e9 for x in "yp"}, "r2"),
    ],
)
def test_an_undefined_whole_or_lost_digits_leave_no_parts(change, metric):
    table = explain(FRAME.with_columns(**change), metric)
    assert not table["reason"].has_nulls()
    assert set(table["mix", "within", "lower", "upper"].rows()) == {(None,) * 4}


def test_a_class_of_one_period_alone_makes_the_split_rough():
    before = make_frame(3, n=400).with_columns(tree_hat="tree").remove(tree="yew")
    before = before.with_columns(before["tree_hat"].clone().scatter([1, 2, 3], "ash"))
    now = before.with_columns(before["tree_hat"].clone().scatter(5, "yew"))
    now, before = (x.with_columns(pl.col("^tree.*$").cast(pl.Enum(CLASSES))) for x in (now, before))
    metric = partial(pm.f1, average="macro")
    table = pm.explain_change(now, "tree", "tree_hat", metric, by="g", reference=before)
    assert not table["reason"].has_nulls() and "the split is rough" in table["reason"][0]
    assert table["within"].sum() < -0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": pl.col("month") > 5}, "matches no row"),
        ({"reference": pl.col("month") < 5}, "matches every row"),
        ({"frame": FRAME.clear()}, "matches no row"),
        ({"reference": FRAME.clear()}, "`reference` has no rows"),
        ({"frame": FRAME.clear(), "reference": FRAME}, "the frame has no rows"),
        ({"reference": pl.col("month")}, "must be Boolean"),
        ({"reference": pl.col("moth") == 0}, "moth"),
        ({"reference": 3}, "or a frame, not int"),
        ({"reference": FRAME.drop("p")}, '`reference`.*"p"'),
        ({"by": []}, "names no column"),
        ({"by": pl.col("kind").alias("mix")}, "name of an output"),
        ({"metric": ("mae", "rmse")}, "one metric"),
        ({"metric": "median_absolute_error"}, "no function of.*per="),
        ({"weights": "w"}, "weight_kind"),
        ({"weights": -pl.col("w"), "weight_kind": "sampling"}, "negative"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError, pl.exceptions.PolarsError), match=message):
        explain(**options)


def test_a_key_of_quantiles_is_refused_between_two_frames():
    frame = pl.DataFrame({"x": range(20), "y": 0, "p": [1, 2] * 10})
    explain = partial(pm.explain_change, frame, "y", "p", "mae", reference=frame.head(10))
    with pytest.raises(ValueError, match="'x' depends on other rows"):
        explain(by=pl.col("x") > pl.col("x").median())
    assert explain(by=pl.col("x") > 4)["share"].sort().to_list() == [0.25, 0.75]


@pytest.mark.parametrize("tie", [{"per": ["u", "kind"]}, {"cluster": ["u", "kind"]}])
@pytest.mark.parametrize(
    "dtypes", [{"u": pl.Int32}, {"u": pl.Float64}, {"kind": pl.Enum(["z", "x"])}], ids=str
)
def test_units_and_clusters_pair_whatever_their_dtypes(tie, dtypes):
    u = np.arange(20)
    before = pl.DataFrame({"u": u, "kind": ["x", "z"] * 10, "s": "a", "y": 0.0, "p": u * 1.0})
    after = before.with_columns(p=u + 1 + u % 2 / 10)
    table = pm.explain_change(after, "y", "p", "mae", by="s", reference=before.cast(dtypes), **tie)
    # Every unit rose by 1 or 1.1, which only the pairs show.
    assert 1 < table["lower"][0] < table["upper"][0] < 1.1
