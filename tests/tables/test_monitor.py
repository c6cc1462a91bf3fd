"""`monitor` against a NumPy oracle, and on frames as users hold them."""

import itertools
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm

START, K, DAYS = date(2024, 1, 1), 12, 30
Failure = pl.exceptions.InvalidOperationError


def draw(seed=0):
    """Errors that spike on day 15, and from day 20 rise in segment a and fall in b."""
    rng = np.random.default_rng(seed)
    t = np.repeat(np.arange(DAYS), rng.integers(60, 300, DAYS))
    n = len(t)
    g = rng.choice(["a", "b"], n)
    level = 5 + rng.normal(0, 0.25, DAYS)[t] + 3 * (t == 15)
    level += (t >= 20) * np.where(g == "a", 0.75, -0.75)
    columns = {name: level + rng.normal(size=n) for name in "pq"}
    frame = pl.DataFrame({"t": t, "g": g, "y": 0.0, **columns, "w": rng.integers(1, 4, n)})
    day = pl.lit(START) + pl.duration(days="t")
    return frame.with_columns(day=day, user=pl.Series(rng.integers(0, 25, n)))


FRAME = draw()


def watch(frame=FRAME, **options):
    options = {"time": "t", "reference": K, "metrics": "mae", "y_pred": "p", **options}
    return pm.monitor(frame, "y", **options)


def summary(rows, model, options):
    """A period's mean absolute error, its variance and its observations."""
    loss = rows[model].abs().to_numpy()
    w = rows["w"].to_numpy() if "weights" in options else np.ones(len(rows))
    users = rows["user"].to_numpy()
    if "per" in options:
        loss = np.array([np.average(loss[users == u], weights=w[users == u]) for u in set(users)])
        w = np.ones(len(loss))
    mean = np.average(loss, weights=w)
    parts = w * (loss - mean) / w.sum()
    if "cluster" in options and "per" not in options:
        parts, w = (np.array([x[users == u].sum() for u in set(users)]) for x in (parts, w))
    effective = w.sum() ** 2 / (w @ w)
    return mean, parts @ parts * effective / (effective - 1), len(loss)


def oracle(periods, level=0.99, tolerance=0, sign=1, is_loss=True):
    """Expected value, limits, running mean and its limits, status and reason of later periods."""
    to, back = (np.log, np.exp) if is_loss else (np.positive, np.positive)
    y, v, n = (np.array(x[:K]) for x in zip(*periods, strict=True))
    y, v = to(y), v / y**2 if is_loss else v
    per_row, between = (n * n * v).sum() / n.sum(), 0
    for _ in range(2):
        w = 1 / (between + per_row / n)
        free, squares = w - w**2 / w.sum(), (w * (y - np.average(y, weights=w)) ** 2).sum()
        between = max(0, (squares - (free * per_row / n).sum()) / free.sum())
    w = 1 / (between + per_row / n)
    centre = np.average(y, weights=w)
    mean, z = back(centre), (y - centre) * w**0.5
    r = z[1:] @ z[:-1] / (z @ z)
    rho = min(max(r + (1 + 3 * r) / K, 0), 0.6)
    of_mean, t = (1 + rho) / (1 - rho) / w.sum(), stats.t.isf((1 - level) / 4, K - 1)

    def limits(down, up):
        return min(back(centre - down), mean - tolerance), max(back(centre + up), mean + tolerance)

    gaps, variances = [], []
    for value, _, size in periods[K:]:
        variances.append(between + per_row / size)
        sd = variances[-1] ** 0.5
        cap = 2.5 * sd + tolerance / (mean if is_loss else 1)
        gaps.append(min(max(to(value) - centre, -cap), cap))
        a = 0.8 ** np.arange(len(gaps))[::-1] / variances
        spread = (a * a) @ variances / a.sum() ** 2 * (1 + 0.8 * rho) / (1 - 0.8 * rho)
        half, far = (t * (x + of_mean) ** 0.5 for x in (variances[-1], spread))
        skew = (
            0 if is_loss else (1 / max(mean, per_row) - 1 / (1 - mean)) / 4 * per_row / size / sd**2
        )
        own = limits(max(half, -z.min() * sd), max(half + skew * half**2, z.max() * sd))
        running = back(centre + a @ gaps / a.sum()), *limits(far, far)
        alerts = [
            ("worse" if sign * (x - mean) > 0 else "better", rule)
            for rule, (x, low, high) in {"sudden": (value, *own), "sustained": running}.items()
            if not low <= x <= high
        ]
        yield mean, *own, *running, *(alerts or [("ok", None)])[0]


OPTIONS = {
    "segments": {"by": "g"},
    "models": {"y_pred": ["p", "q"]},
    "weights": {"weights": "w", "weight_kind": "sampling"},
    "clusters": {"cluster": "user"},
    "units": {"per": "user"},
    "tolerance": {"tolerance": {"mae": 0.7}},
    "level": {"level": 0.9},
    "better": {"better": "higher"},
    "dates": {"time": "day", "every": "1d", "reference": pl.col("day") < START + timedelta(K)},
}


@pytest.mark.costly
@pytest.mark.parametrize("pair", list(itertools.combinations(OPTIONS, 2)), ids="+".join)
def test_options_in_pairs_equal_the_oracle(pair):
    options = OPTIONS[pair[0]] | OPTIONS[pair[1]]
    table = watch(FRAME.lazy(), **options).collect()
    rule = options.get("level", 0.99), 0.7 * ("tolerance" in options), 1 - 2 * ("better" in options)
    for (model, *g), got in table.group_by("model", *["g"] * ("by" in options)):
        days = (FRAME.filter(g=g[0]) if g else FRAME).partition_by("t")
        want = list(oracle([summary(day, model, options) for day in days], *rule))
        assert got["status"][:K].to_list() == ["reference"] * K
        assert got[K:].select("status", "reason").rows() == [row[6:] for row in want]
        limits = got[K:].select("expected", "lower", "upper", "^running_.*$")
        np.testing.assert_allclose(limits, [row[:6] for row in want], rtol=1e-8)


def test_the_limits_of_an_ece_allow_for_what_noise_adds():
    # Every forecast is a half, so a period's ECE is how far its share of positives is from that.
    counts = [(1600, 1120 + 8 * (t % 3)) for t in range(K)] + [(400, 320)]
    frame = pl.concat(
        pl.DataFrame({"t": t, "y": np.arange(n) < positives, "p": 0.5})
        for t, (n, positives) in enumerate(counts)
    )
    periods = [(positives / n - 0.5, 0.25 / n, n) for n, positives in counts]
    [(expected, lower, upper, _, _, _, *alert)] = oracle(periods, level=0.98, is_loss=False)
    before, now = (stats.halfnorm.mean(scale=0.5 / n**0.5) for n in (1600, 400))
    row = watch(frame, metrics="ece", level=0.98).row(-1, named=True)
    limits = [row[x] for x in ("expected", "lower", "upper")]
    np.testing.assert_allclose(limits, [expected, lower - before, upper + now], rtol=1e-6)
    assert (alert, row["status"]) == (["worse", "sudden"], "ok")


def test_the_frame_shows_every_kind_of_alert():
    table = watch(by="g", level=0.9)
    assert table.columns == [
        *("g", "period", "model", "metric", "value", "expected", "lower", "upper"),
        *("status", "reason", "since", "n", "n_missing"),
        *("running_mean", "running_lower", "running_upper"),
    ]
    kinds = {("worse", "sudden"), ("worse", "sustained"), ("better", "sustained"), ("ok", None)}
    assert kinds <= set(table.select("status", "reason").rows())


@pytest.mark.parametrize("reference", [K, pl.col("day") < START + timedelta(K)])
def test_a_row_does_not_change_when_later_periods_arrive(reference):
    frame = FRAME.remove((pl.col("g") == "b") & ~pl.col("t").is_in([*range(8, 22), 28]))
    options = {"by": "g", "time": "day", "every": "1d", "reference": reference}
    whole = watch(frame, **options)
    for end in (14, 23):
        early = whole.filter(pl.col("period") < START + timedelta(end))
        assert_frame_equal(watch(frame.filter(pl.col("t") < end), **options), early)
    last = pl.col("period") == START + timedelta(28)
    assert_frame_equal(watch(frame.lazy(), **options).filter(last).collect(), whole.filter(last))


def test_other_kinds_of_frame_give_the_same_table():
    import dask.dataframe as dd

    frame = FRAME.remove(t=17).with_columns(pl.col("day").cast(pl.Datetime("us")))
    options = {"time": "day", "every": "1d", "by": "g"}
    want = watch(frame, y_pred=["p", "q"], **options)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(watch(shuffled.to_pandas(), y_pred=["p", "q"], **options), want)
    spread = dd.from_pandas(shuffled.to_pandas(), npartitions=3)
    on_dask = watch(spread, y_pred=["p", "q"], **options).compute(scheduler="sync")
    assert_frame_equal(pl.from_pandas(on_dask), want)
    long = frame.unpivot(["p", "q"], index=["day", "g", "y"])
    assert_frame_equal(watch(long, y_pred="value", model_column="variable", **options), want)
    raw = watch(frame.lazy(), y_pred=["p", "q"], time="day", by="g").collect()
    assert_frame_equal(raw["period", "value"], want.filter(pl.col("n") > 0)["period", "value"])


@pytest.mark.parametrize("option", ["cluster", "order_by"])
@pytest.mark.parametrize("metric", ["mae", "roc_auc", "accuracy"])
def test_a_period_that_is_one_cluster_is_tested_as_rows_are(option, metric):
    frame = FRAME.with_columns(y=(pl.col("w") > 1).cast(int))
    options = {"metrics": metric} | ({"threshold": 5} if metric == "accuracy" else {})
    assert_frame_equal(watch(frame, **options, **{option: "day"}), watch(frame, **options))


def test_what_cannot_be_tested_says_why():
    t, first = pl.col("t"), pl.int_range(pl.len()).over("t")
    frame = FRAME.with_columns(
        y=pl.when((t != 18) & ((t != 19) | (first < 20))).then("y"),
        p=pl.when(t.is_in([3, 21]) & (first == 0)).then(np.nan).otherwise("p"),
        day=pl.when(t != 22).then("day"),
    ).remove((t == 23) & (first > 0))
    table = watch(frame, time="day", every="1d").with_row_index()
    reasons = dict(table.filter(status="untested").select("index", "reason").rows())
    want = {3: "NaN", 18: "label", 19: "far more", 21: "NaN", 22: "no rows", 23: "one obs"}
    want[DAYS] = "no time"
    assert reasons.keys() == want.keys()
    assert all(words in reasons[i] for i, words in want.items())
    assert table["status"][15] == "worse"
    without = watch(FRAME.remove(t=3), reference=K - 1)
    assert table["expected"][K] == pytest.approx(without["expected"][-1])


def test_labels_that_are_always_sparse_are_tested():
    sparse = FRAME.with_columns(y=pl.when(pl.col("user") < 4).then("y"))
    assert "untested" not in watch(sparse)["status"]


def test_a_segment_that_starts_late_or_stops():
    frame = FRAME.filter((pl.col("g") == "a") | pl.col("t").is_between(9, 25))
    options = {"by": "g", "time": "day", "every": "1d"}
    own = watch(frame, **options).filter(g="b")
    assert own["period"][0] == START + timedelta(9)
    assert own["status"][:K].to_list() == ["reference"] * 6 + ["untested"] + ["reference"] * 5
    assert own["reason"][6].startswith("left out")  # The spike of day 15.
    assert own["reason"][-4:].to_list() == ["no rows in this period"] * 4
    fixed = watch(frame, **options, reference=pl.col("day") < START + timedelta(K)).filter(g="b")
    assert fixed["status"].to_list() == ["reference"] * 3 + ["untested"] * 18
    assert fixed["reason"][3] == "too few reference periods: 3 of the 5 needed"


def test_periods_before_the_reference_are_not_tested():
    table = watch(reference=pl.col("t").is_between(3, 11))
    assert table["reason"][:3].to_list() == ["before the end of the reference"] * 3
    assert_frame_equal(table[3:], watch(FRAME.filter(pl.col("t") >= 3), reference=9))


def test_a_period_that_the_reference_splits_is_not_in_it():
    table = watch(time="day", every="2d", reference=pl.col("day") <= date(2024, 1, 14))
    assert table.filter(status="reference")["period"].max() == date(2024, 1, 12)


@pytest.mark.parametrize("error", [0.0, 0.1])
def test_a_reference_with_no_variance_tests_nothing(error):
    table = watch(FRAME.with_columns(p=pl.when(pl.col("t") < K).then(error).otherwise("p")))
    assert set(table["reason"][K:]) == {"the reference has no variance to go by"}


@pytest.mark.parametrize(
    ("move", "status"), [(-3, "worse"), (3, "better"), (5, "better"), (10, "ok"), (14, "worse")]
)
def test_a_metric_that_is_best_at_a_value(move, status):
    frame = FRAME.with_columns(p=pl.col("p") + move * (pl.col("t") == K))
    centre = watch(frame)["expected"][K]
    best = centre + 5 + (watch(FRAME)["value"][K] - centre + 0.1) / 2
    assert watch(frame, better=best)["status"][K] == status


@pytest.mark.parametrize("zone", [None, "America/New_York", "America/Sao_Paulo"])
@pytest.mark.parametrize("every", ["1h", "6h", "1d"])
@pytest.mark.parametrize("month", [2, 10])
def test_empty_periods_across_a_change_of_the_clocks(zone, every, month):
    ends = datetime(2018, month, 10), datetime(2018, month + 1, 20)
    times = pl.datetime_range(*ends, "30m", time_unit="ns", time_zone=zone, eager=True)
    frame = pl.DataFrame({"t": times, "y": 0, "p": np.arange(len(times)) % 7})
    ends_only = pl.concat([frame[:400], frame[1130:1131], frame[-50:]])
    want = times.dt.truncate(every).unique().sort().to_list()
    table = watch(ends_only, every=every, reference=pl.col("t") < times[380])
    assert table["period"].to_list() == want


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"reference": pl.col("t") < 0}, Failure, "matches no whole period"),
        ({"reference": pl.col("t") >= 0}, Failure, "none is left to test"),
        ({"reference": DAYS}, Failure, "none is left to test"),
        ({"reference": 4}, ValueError, "`reference` must be"),
        ({"reference": START}, TypeError, "number of first periods"),
        ({"reference": FRAME}, TypeError, "number of first periods"),
        ({"reference": pl.col("g") == "a"}, ValueError, "about `time` alone"),
        ({"reference": pl.col("t") + 1}, TypeError, "Boolean"),
        ({"time": "day", "reference": pl.col("day") < "2024-01-09"}, TypeError, "fits `time`"),
        ({"every": "1d"}, TypeError, "needs a Date or a Datetime"),
        ({"time": "day", "every": "daily"}, ValueError, "Polars duration"),
        ({"time": "day", "every": "0d"}, ValueError, "Polars duration"),
        ({"time": "day", "every": "1h"}, ValueError, "whole days"),
        ({"time": pl.col("day").cast(pl.String)}, TypeError, "to_date"),
        ({"time": pl.col("day").cast(pl.Datetime), "every": "1ms"}, Failure, "limit of 100,000"),
        ({"by": "t"}, ValueError, "leave it out of `by`"),
        ({"tolerance": -1}, ValueError, "tolerance"),
        ({"metrics": "true_positives"}, ValueError, "grows with the size"),
        ({"metrics": "selection_rate"}, ValueError, "no direction"),
    ],
)
def test_bad_input_names_its_cause(options, error, words):
    with pytest.raises(error, match=words):
        watch(**options)


@pytest.mark.parametrize("dtype", [pl.Datetime("ms"), pl.Int64])
def test_raw_timestamps_are_refused(dtype):
    frame = pl.select(t=pl.int_range(100_001).cast(dtype), y=0, p=1)
    for run in (lambda: watch(frame), lambda: watch(frame.lazy()).collect()):
        with pytest.raises(Failure, match="Pass `every`"):
            run()


def test_an_empty_frame_passes_nothing():
    with pytest.raises(AssertionError, match="empty"):
        pm.testing.assert_passed(watch(FRAME.clear(), time="day", every="1d"))


def steady(days=140):
    """From a Monday, 20 stores with an MAE of about 0.8."""
    row, rng = np.arange(days * 40), np.random.default_rng(0)
    frame = pl.DataFrame(
        {"t": row // 40, "store": row % 20, "y": 0, "p": rng.normal(size=len(row))}
    )
    return frame.with_columns(day=pl.lit(START) + pl.duration(days="t"))


def daily(frame, metric="mae", **options):
    return watch(frame, metrics=metric, **{"reference": 30, **options})


def test_one_wild_prediction_does_not_hide_in_its_own_variance():
    is_wild = pl.int_range(pl.len()) == 40 * 35
    table = daily(steady(37).with_columns(p=pl.when(is_wild).then(40).otherwise("p")))
    assert table[34:].select("status", "since").rows() == [
        ("ok", None),
        ("worse", 35),
        ("ok", None),
    ]


def test_a_placeholder_is_left_out_of_the_reference():
    frame = steady(40).with_columns(pl.col("p") * (1 + 2 * (pl.col("t") == 39)))
    table = daily(frame.with_columns(pl.col("p") + 9999 * (pl.int_range(pl.len()) == 125)))
    assert table["reason"][3].startswith("left out") and table["status"][-1] == "worse"
    assert_frame_equal(table.remove(period=3), daily(frame.remove(t=3), reference=29))


def test_a_weekly_peak_stays_in_the_reference():
    table = daily(steady(60).with_columns(pl.col("p") * (1 + 9 * (pl.col("t") % 7 == 6))))
    assert set(table["status"]) == {"reference", "ok"}


@pytest.mark.parametrize("metric", ["accuracy", "false_negative_rate"])
@pytest.mark.parametrize("errors", [0, 1, 4, 10])
def test_errors_that_begin_agree_with_fishers_test(metric, errors):
    i = np.arange(31_000)
    frame = pl.DataFrame({"t": i // 1000, "y": True, "p": i < len(i) - errors})
    p = stats.fisher_exact([[0, 30_000], [errors, 1000 - errors]]).pvalue
    assert daily(frame, metric)["status"][-1] == ("worse" if p < 0.01 else "ok")


def levels(*later):
    """A reference whose MAE is 10, give or take 1, and then these."""
    values = np.repeat([*[9, 9, 11, 11] * 8, *later], 2)
    frame = pl.DataFrame({"t": np.arange(len(values)) // 2, "y": 0, "p": values + 0.0})
    return frame.with_columns(day=pl.lit(START) + pl.duration(days="t"))


@pytest.mark.parametrize("shifted", [11.6, 8.5])
def test_since_is_the_start_of_a_shift_and_not_of_an_earlier_one(shifted):
    calm = [9.5, 10.4] * 15
    table = watch(levels(*[shifted**3 / 100] * 20, *calm, 9.95, *[shifted] * 12), reference=32)
    alerts = table.drop_nulls("since")
    assert alerts.equals(table.filter(pl.col("status").is_in(["worse", "better"])))
    assert alerts["since"].unique().sort().to_list() == [32, 83]
    assert alerts.filter(since=83)["period"].min() > 84


def test_a_long_gap_ends_the_running_mean_of_its_own_segment_alone():
    frame = levels(*[12] * 10, 10.5)
    late = pl.col("day") + pl.duration(days=500 * (pl.col("t") == 42))
    gap = frame.with_columns(day=late, g=pl.lit("gap"))
    full = levels(*[12] * 10, 10.5, *[10] * 500).with_columns(g=pl.lit("full"))
    options = {"time": "day", "every": "1d", "reference": 32}
    table = watch(pl.concat([gap, full]), by="g", **options)
    last = table.filter(g="gap").row(-1, named=True)
    assert (last["status"], last["running_mean"]) == ("ok", pytest.approx(10.5))
    assert_frame_equal(table.filter(g="full").drop("g"), watch(full, **options))


def test_rounding_widens_the_limits_by_its_bound():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.3
    z = rng.normal(size=3000) + y
    scales = [0.1] * (K + 1) + [0.001]
    frame = pl.concat(
        pl.DataFrame({"t": t, "y": y, "p": 0.5 + z * x}) for t, x in enumerate(scales)
    )
    fine, rough = watch(frame, metrics="roc_auc", approximate=True)[K:].to_dicts()
    assert rough["status"] == "ok" and rough["error_bound"] > 0.01
    wider = rough["error_bound"] - fine["error_bound"]
    assert rough["lower"] == pytest.approx(fine["lower"] - wider)


def weekly(frame, metric="mae", reference=10, **options):
    return pm.monitor(
        frame, "y", "p", metric, time="day", every="1w", reference=reference, **options
    )


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ns", "Asia/Tokyo")])
def test_a_day_that_the_reference_leaves_out_takes_its_week_with_it(dtype):
    day = pl.col("day").dt.date()
    frame = steady().with_columns(pl.col("day").cast(dtype), pl.col("p") + 50 * (pl.col("t") == 16))
    table = weekly(frame, reference=(day < date(2024, 3, 11)) & (day != date(2024, 1, 17)))
    assert table["status"].head(4).to_list() == ["reference", "reference", "untested", "reference"]
    assert table["expected"][-1] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("option", ["cluster", "per"])
def test_a_break_in_a_few_clusters_does_not_hide_in_its_own_variance(option):
    is_broken = (pl.col("t") >= 77) & (pl.col("store") < 3)
    table = weekly(steady().with_columns(pl.col("p") + 100 * is_broken), **{option: "store"})
    assert table["status"].tail(10).to_list() == ["ok"] + ["worse"] * 9


@pytest.mark.parametrize("approximate", [False, True])
def test_missing_labels_count_by_their_frequency_weight(approximate):
    is_heavy = pl.int_range(pl.len()) % 40 == 0
    frame = steady().with_columns(
        y=pl.when(~is_heavy | (pl.col("t") < 133)).then(pl.col("store") % 2),
        w=pl.when(is_heavy).then(100).otherwise(1),
    )
    options = {"weights": "w", "weight_kind": "frequency", "approximate": approximate}
    assert weekly(frame, "roc_auc", **options)["reason"][-1].startswith("700 of 973 lack a label")
    unweighted = weekly(
        frame.with_columns(y=pl.when(pl.col("t") != 139).then("y")),
        "roc_auc",
        approximate=approximate,
    )
    assert unweighted["reason"][-1].startswith("46 of 280 lack a label")
