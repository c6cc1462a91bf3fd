"""The drift distances and `pm.drift`, against SciPy and the twins."""

import math
from collections import Counter
from datetime import date
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same, falls_back, value
from polars.testing import assert_frame_equal
from scipy import spatial, special, stats

import polars_metrics as pm
from polars_metrics import reference
from polars_metrics._core.columns import Column
from polars_metrics._tables.drifts.before import Reference, asking
from polars_metrics._tables.drifts.pasts import pasts_of

METRICS = ["psi", "jensen_shannon", "wasserstein", "ks_distance"]


def draw(seed, n, shift=0.0):
    rng = np.random.default_rng(seed)
    real = rng.normal(shift, 1, n)
    real[rng.random(n) < 0.05] = np.nan
    frame = pl.DataFrame(
        {
            "real": real,
            "whole": rng.poisson(2 + shift, n),
            "text": rng.choice([*"abc", "null", *(["new", "newer"] if shift else [])], n),
            "flag": rng.random(n) < 0.3 + shift / 3,
        }
    )
    holes = (pl.when(pl.Series(rng.random(n) > 0.05)).then(x).alias(x) for x in frame.columns)
    return frame.with_columns(*holes, month=pl.Series(rng.choice([1, 2, 3], n)).replace(3, None))


OLD, NEW = draw(0, 700), draw(1, 900, shift=0.4)
BOTH = pl.concat([OLD.with_columns(old=True), NEW.with_columns(old=False)])


def test_the_distances_equal_scipy():
    old, new = (x["real"].fill_nan(None) for x in (OLD, NEW))
    present = old.drop_nulls(), new.drop_nulls()
    edges = np.quantile(present[0], np.arange(1, 10) / 10)
    q, p = (
        np.append(np.bincount(np.searchsorted(edges, x.drop_nulls())), x.null_count()) / len(x)
        for x in (old, new)
    )
    want = {
        "psi": stats.entropy(p, q) + stats.entropy(q, p),
        "jensen_shannon": spatial.distance.jensenshannon(p, q, base=2),
        "wasserstein": stats.wasserstein_distance(*present),
        "ks_distance": stats.ks_2samp(*present).statistic,
    }
    assert_same({x: value(BOTH, getattr(pm, x)("real", "old")) for x in METRICS}, want)
    assert_same(dict(pm.drift(NEW, OLD, "real", METRICS)["metric", "value"].rows()), want)


@pytest.mark.costly
@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(
    ("columns", "metrics"), [(["real", "whole"], METRICS), (["text", "flag", "real"], METRICS[:2])]
)
def test_each_segment_is_compared_with_the_whole_reference(columns, metrics, engine):
    table = pm.drift(NEW.lazy(), OLD.lazy(), columns, metrics, by="month", within=[], n_bins=7)
    planned, table = table.collect_schema(), table.collect(engine=engine)
    assert table.schema == planned
    assert table["month", "column", "metric"].rows() == [
        (month, name, metric) for month in (1, 2, None) for name in columns for metric in metrics
    ]
    for row in table.iter_rows(named=True):
        rows = BOTH.filter(pl.col("old") | pl.col("month").eq_missing(row["month"]))
        is_binned, values = row["metric"] in METRICS[:2], rows[row["column"]]
        options = {"n_bins": 7} if is_binned else {}
        twin = getattr(reference, row["metric"])(values.to_numpy(), rows["old"], **options)
        assert_same(row["value"], twin)
        assert_same(value(rows, getattr(pm, row["metric"])(row["column"], "old", **options)), twin)
        counted = rows if is_binned else rows.filter(values.cast(float).is_not_nan())
        assert (row["n"], row["n_reference"]) == ((~counted["old"]).sum(), counted["old"].sum())


def test_bins_by_hand():
    old = pl.DataFrame({"x": [1, 2, 3, 4, 5], "s": [*"aabb", None]})
    new = pl.DataFrame({"x": [3.0, math.inf, math.nan, None], "s": ["a", "c", "d", "null"]})

    def psi(p, q):
        return sum((a - b) * math.log(a / b) for a, b in zip(p, q, strict=True))

    table = pm.drift(new, old, ["x", "s"], n_bins=2)
    assert_same(table["value"][0], psi([0.25, 0.25, 0.5], [0.6, 0.4, 1e-4]))
    assert_same(table["value"][1], psi([0.25, 1e-4, 1e-4, 0.75], [0.4, 0.4, 0.2, 1e-4]))
    floored = pm.drift(new, old, "x", {"rough": partial(pm.psi, floor=0.01, n_bins=2)})
    assert_same(floored["value"].item(), psi([0.25, 0.25, 0.5], [0.6, 0.4, 0.01]))


@pytest.mark.parametrize("categories", [2, 3, 6])
def test_the_p_value_of_bins_is_the_g_test(categories):
    counts = np.array([[900, 700, 800, 500, 950, 600], [300, 180, 230, 190, 250, 210]])
    counts = counts[:, :categories]
    old, new = (pl.DataFrame({"x": np.repeat([*"abcdef"][:categories], n)}) for n in counts)
    expected = stats.contingency.expected_freq(counts)
    by_bin = 2 * (counts * np.log(counts / expected)).sum(axis=0)
    statistic = (by_bin / (1 + (1 / (6 * expected)).sum(axis=0))).sum()
    want = stats.chi2.sf(statistic, categories - 1)
    assert pm.drift(new, old, "x")["p_value"].item() == pytest.approx(want, rel=1e-9)


def pooled_g_test(new, old):
    """With every category listed, and in exact fractions."""
    now, then, n, m = Counter(new), Counter(old), len(new), len(old)
    both, filled, pools = now + then, 0, {}
    for x in sorted(both, key=lambda x: (both[x], x is None, x), reverse=True):
        filled += min(Fraction(both[x] * min(n, m), 5 * (n + m)), 1)
        pools.setdefault(math.ceil(filled), []).append((now[x], then[x]))
    counts = np.array([np.sum(pool, axis=0) for pool in pools.values()])
    expected = stats.contingency.expected_freq(counts)
    by_pool = 2 * special.xlogy(counts, counts / expected).sum(axis=1)
    statistic = (by_pool / (1 + (1 / (6 * expected.clip(1))).sum(axis=1))).sum()
    return stats.chi2.sf(statistic, len(pools) - 1) if len(pools) > 1 else 1.0


@pytest.mark.costly
@pytest.mark.parametrize("old_rows", [7, 300, 20_000])
@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_segments_that_lack_most_categories(old_rows, engine):
    rng = np.random.default_rng(old_rows)

    def rows(n, first):
        drawn = {"skewed": rng.zipf(1.3, n) % 400 + first, "even": rng.integers(first, 90, n)}
        holes = pl.when(pl.Series(rng.random(n) > 0.02)).then(pl.all().cast(pl.String))
        return pl.DataFrame(drawn).select(holes).with_columns(g=rng.zipf(1.4, n) % 15)

    old, new = rows(old_rows, 0), rows(1500, 2)
    metrics = METRICS[:2]
    table = pm.drift(new.lazy(), old, ["skewed", "even"], metrics, by="g", within=[]).collect(
        engine=engine
    )
    assert len(table) == 15 * 2 * 2
    for g, name, metric, found, p in table["g", "column", "metric", "value", "p_value"].rows():
        now, then = new.filter(g=g)[name], old[name]
        is_old = np.arange(len(now) + len(then)) < len(then)
        assert_same(found, getattr(reference, metric)(pl.concat([then, now]).to_numpy(), is_old))
        assert p == pytest.approx(pooled_g_test(now, then), rel=1e-8, abs=1e-300)


def test_only_the_columns_that_are_read_are_converted():
    # Polars cannot hold a second column of one name.
    frames = [x.to_pandas() for x in (NEW, OLD)]
    doubled = [pd.concat([x, x["text"]], axis=1) for x in frames]
    tables = [x.to_arrow().append_column("text", x["text"].to_arrow()) for x in (NEW, OLD)]
    for pair in (doubled, tables):
        assert_same(pm.drift(*pair, "real")["value"][0], pm.drift(NEW, OLD, "real")["value"][0])


def test_the_p_value_of_gaps_is_kolmogorovs_and_holm_adjusts_it():
    table = pm.drift(NEW.head(150), OLD, ["real", "whole"], "ks_distance")
    size = (1 / (1 / table["n"] + 1 / table["n_reference"])).sqrt()
    p = stats.kstwobign.sf(table["value"] * size)
    np.testing.assert_allclose(table["p_value"], p)
    np.testing.assert_allclose(table["p_adjusted"].sort(), [2 * min(p), max(*p, 2 * min(p))])


def test_drift_needs_both_significance_and_size():
    old = pl.DataFrame({"x": np.random.default_rng(0).normal(0, 100, 50_000)})
    slight = pm.drift(old + 5, old, "x", METRICS)
    assert slight["p_adjusted"].max() < 1e-3 and not slight["drifted"].any()
    assert slight["value"][2] == pytest.approx(5)
    assert pm.drift(old + 5, old, "x", "wasserstein", tolerance=0.04)["drifted"].item()
    assert pm.drift(old + 50, old, "x", METRICS)["drifted"].all()
    few = pm.drift(old.head(12), old, "x", METRICS)
    assert few["value"].min() > 0.1 and not few["drifted"].any()
    by_raw_p = pm.drift(NEW.head(90), OLD, ["real", "whole", "flag"], level=0.95, tolerance=0)
    assert by_raw_p["drifted"].equals(by_raw_p["p_adjusted"] < 0.05)


@pytest.mark.costly
@pytest.mark.parametrize("old_rows", [200, 50_000])
def test_rare_categories_raise_no_false_alarms(old_rows):
    rng, alarms = np.random.default_rng(0), []

    def zipf(n):
        return pl.DataFrame({"x": (rng.zipf(1.3, n) % 2000).astype(str)})

    for _ in range(20):
        new = zipf(4000).with_columns(g=pl.int_range(4000) // 200)
        table = pm.drift(new, zipf(old_rows), "x", by="g")
        assert table["value"].min() > 0.1
        alarms += list(table["p_value"] < 0.05)
    assert np.mean(alarms) <= 0.075


def test_a_new_category_and_a_rise_in_missing_values_are_drift():
    old = pl.DataFrame({"os": ["ios", "web"] * 5000, "x": np.arange(10_000.0)})
    changed = pl.int_range(pl.len()) < 20
    new = old.gather_every(49).with_columns(
        os=pl.when(changed).then(pl.lit("tv")).otherwise("os"), x=pl.when(~changed).then("x")
    )
    assert pm.drift(new, old, cs.all())["drifted"].to_list() == [True, True]


def test_dtypes_of_one_kind_agree():
    old = pl.DataFrame({"x": [0.1, 0.7, 0.9] * 50, "s": [*"abc"] * 50, "n": [1, 2, 3] * 50})
    other = old.cast({"x": pl.Float32, "s": pl.Enum([*"cba"]), "n": pl.Decimal(5, 1)})
    for pair in [(old, other), (other, old)]:
        assert pm.drift(*pair, cs.all())["value"].to_list() == [0, 0, 0]


def test_a_side_with_no_values_is_null():
    empty = NEW.with_columns(real=pl.lit(None, pl.Float64))
    for pair in [(empty, OLD), (OLD, empty)]:
        table = pm.drift(*pair, "real", METRICS)
        assert table["drifted"].to_list() == [True, True, None, None]
        assert table["value"].is_null().to_list() == [False, False, True, True]
    assert pm.drift(NEW.clear(), OLD, "real", METRICS)["n", "value"].rows() == [(0, None)] * 4
    assert pm.drift(NEW.clear(), OLD, "real", METRICS, by="month").is_empty()


def test_an_offset_leaves_wasserstein_its_digits():
    moved = (x.select(pl.col("real") + 1e9) for x in (NEW, OLD))
    want = pm.drift(NEW, OLD, "real", "wasserstein")["value"].item()
    assert_same(pm.drift(*moved, "real", "wasserstein")["value"].item(), want, rel=1e-6)


def test_the_frame_is_not_read_at_the_call_and_a_selector_passes_over_the_keys():
    def unread():
        raise AssertionError

    pm.drift(pl.defer(unread, schema=NEW.schema), OLD, cs.all(), by="month")
    table = pm.drift(NEW, OLD, cs.all(), by="month")
    assert table["column"].unique(maintain_order=True).to_list() == NEW.columns[:-1]
    named = BOTH.select(pm.psi(pl.col("real", "text"), "old"))
    assert named.columns == ["real_psi", "text_psi"]


@pytest.mark.parametrize("within", [False, True])
def test_the_rows_stream_into_their_bins(within):
    real, month = (Column("", pl.col(x), OLD.schema[x]) for x in ("real", "month"))
    pasts, of_rows = pasts_of(OLD.lazy(), {"month": ("month", month, month)} if within else {})
    old = Reference("", "", OLD.lazy(), real, asking(NEW.lazy()), real, of_rows, pasts.count)
    bins, _ = old.bins(real.expr, 10)
    assert not falls_back(pasts.matched(NEW.lazy()).group_by("month", bin=bins).len())


IDS = pl.DataFrame({"text": np.arange(10_001).astype(str)})


@pytest.mark.parametrize(
    ("arguments", "error", "says"),
    [
        ((NEW, OLD.drop("real"), cs.float()), ValueError, "`reference` lacks the column 'real'"),
        ((NEW, OLD, "absent"), pl.exceptions.ColumnNotFoundError, "absent"),
        ((NEW, OLD, []), ValueError, "`columns` names no column"),
        ((NEW, OLD.cast({"whole": str}), "whole"), TypeError, "Int64 in the frame and String"),
        ((NEW, OLD.cast({"flag": int}), "flag"), TypeError, "Boolean in the frame and Int64"),
        ((*[NEW.select(d=date(2020, 1, 1))] * 2, "d"), TypeError, "'d' is Date"),
        ((NEW, OLD.clear(), "real"), ValueError, "`reference` has no rows"),
        ((NEW, OLD.clear(), "text"), ValueError, "`reference` has no rows"),
        ((NEW, IDS, "text"), ValueError, "over 10,000 categories in `reference`"),
        ((IDS, OLD, "text"), pl.exceptions.InvalidOperationError, "^drift: 'text' has over 10,000"),
        ((NEW, OLD, "text", "ks_distance"), TypeError, "`ks_distance` takes numbers"),
        ((NEW, OLD, "real", "mae"), ValueError, "`mae` is no distance"),
        ((NEW, pl.col("month"), "real"), TypeError, "a frame or a Boolean expression"),
        ((NEW, OLD.fill_nan(math.inf), "real", "wasserstein"), ValueError, "an infinite value"),
        (
            (NEW.fill_nan(math.inf), OLD, "real", "wasserstein"),
            pl.exceptions.InvalidOperationError,
            "an infinite value",
        ),
    ],
)
def test_bad_input(arguments, error, says):
    with pytest.raises(error, match=says):
        pm.drift(*arguments)


@pytest.mark.costly
@pytest.mark.parametrize(
    ("old", "new", "then", "now"),
    [
        ([0] * 200, [-5] * 200, [0, 1], [1, 0]),
        ([0] * 200, [5] * 200, [1, 0], [0, 1]),
        ([0] * 4 + [1] * 196, [0, 1] * 100, [0.02, 0.98], [0.5, 0.5]),
        ([0] * 180 + [1] * 20, [-999] * 180 + [1] * 20, [0, 0.9, 0.1], [0.9, 0, 0.1]),
        # Exactly a bin's share, on which no quantile falls.
        ([0] * 20 + [9] * 180, [0.5] * 20 + [9] * 180, [0.1, 0, 0.9], [0, 0.1, 0.9]),
    ],
)
def test_a_common_value_has_a_bin_to_itself(old, new, then, now):
    p, q = np.maximum(now, 1e-4), np.maximum(then, 1e-4)
    want = [np.sum((p - q) * np.log(p / q)), spatial.distance.jensenshannon(now, then, base=2)]
    both = pl.DataFrame({"x": np.r_[old, new], "old": np.arange(400) < 200})
    table = pm.drift(both.remove("old"), both.filter("old"), "x", METRICS[:2])
    assert table["drifted"].all()
    counted = both.group_by("x", "old").agg(w=pl.len())
    for name, found, right in zip(METRICS, table["value"], want, strict=False):
        assert_same(found, right)
        assert_same(value(both, getattr(pm, name)("x", "old")), right)
        assert_same(value(counted, getattr(pm, name)("x", "old", weights="w")), right)
        assert_same(getattr(reference, name)(both["x"], both["old"]), right)


@pytest.mark.parametrize("values", [["a", "b"], [True, False], [1.5, 2.5]])
@pytest.mark.parametrize("nothing", [np.nan, None, pd.NaT])
def test_a_column_with_no_values_is_all_missing(values, nothing):
    full = pd.DataFrame({"x": values * 100, "shop": ["p"] * 100 + ["q"] * 100})
    empty = full.assign(x=nothing)
    for pair in [(empty, full), (full, empty)]:
        table = pm.drift(*pair, "x", "jensen_shannon", by="shop")
        assert table["value", "drifted", "n"].rows() == [(pytest.approx(1), True, 100)] * 2


def test_a_frame_has_not_drifted_from_itself():
    shops = pl.DataFrame({"shop": ["a"] * 200 + ["b"] * 200, "x": range(400)})
    assert pm.drift(shops, shops, "x", METRICS, by="shop")["value"].max() < 1e-12
    assert pm.drift(shops, shops, "x", METRICS, by="shop", within=[])["drifted"].all()
    with pytest.raises(ValueError, match=r"`within` names 'x'.*Add it to `by`"):
        pm.drift(shops, shops, "x", by="shop", within="x")
    with pytest.raises(ValueError, match="`reference` lacks the column 'shop'"):
        pm.drift(shops, shops.drop("shop"), "x", by="shop", within="shop")


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(
    ("columns", "metrics"), [(["real", "whole"], METRICS), (["text", "flag"], METRICS[:2])]
)
def test_a_segment_is_held_to_its_own_rows(columns, metrics, engine):
    # One shop has two old rows, one has no old numbers, and one is new.
    shop = pl.Series(["a", None, "b"] * 230 + ["few"] * 2 + ["blank"] * 8)
    old = OLD.with_columns(shop=shop, month=1).with_columns(
        pl.when(pl.col("shop").ne_missing("blank")).then("real")
    )
    shops = ["a", "b", "few", "blank", "new"]
    new = NEW.with_columns(
        shop=pl.Series([*shops, None] * 150, dtype=pl.Enum(shops)), month=pl.lit(9, pl.Int8)
    )
    table = pm.drift(new.lazy(), old, columns, metrics, by=["month", "shop"]).collect(engine=engine)
    assert len(table) == 6 * len(columns) * len(metrics)
    for (name,), found in table.group_by("shop"):
        now, then = (x.filter(pl.col("shop").cast(str).eq_missing(name)) for x in (new, old))
        then = then if len(then) else old
        for column, metric, got in found["column", "metric", "value"].rows():
            values = pl.concat([then[column], now[column]]).to_numpy()
            twin = getattr(reference, metric)(values, np.arange(len(values)) < len(then))
            assert_same(got, None if math.isnan(twin) else twin)
        if name in ("a", "few"):
            shown = ["p_value", "n", "n_reference", "reason"]
            assert_frame_equal(found[shown], pm.drift(now, then, columns, metrics)[shown])


def test_the_tolerance_of_wasserstein_is_in_the_segments_own_deviations():
    x = np.random.default_rng(0).normal(size=2000)
    old = pl.DataFrame({"shop": np.repeat([1, 2], 2000), "x": np.r_[x, 100 * x]})
    table = pm.drift(old.with_columns(pl.col("x") + 1), old, "x", "wasserstein", by="shop")
    assert table["drifted"].to_list() == [True, False]


def test_the_reference_may_be_a_condition():
    rows = pl.DataFrame({"day": [*range(99), None] * 2, "shop": np.repeat([1, 2], 100)})
    rows = rows.with_columns(x=pl.col("shop") * 100 + pl.col("day") % 5)
    # The reference ends within the second month, which is still held to all of its shop's rows.
    keys = ["shop", (pl.col("day") // 50).alias("month")]
    table = pm.drift(rows.lazy(), pl.col("day") < 60, cs.all(), by=keys).collect()
    want = [(shop, 1, "x", False, 39, 60) for shop in (1, 2)]
    assert table["shop", "month", "column", "drifted", "n", "n_reference"].rows() == want
    for within, size in [(["shop", "month"], 10), ("month", 20), ([], 120)]:
        table = pm.drift(rows, pl.col("day") < 60, "x", by=keys, within=within)
        assert table["n_reference"].to_list() == [size, size]


def test_a_distance_has_no_interval():
    with pytest.raises(ValueError, match=r"Test it with pm\.drift"):
        pm.evaluate(BOTH, None, "real", partial(pm.psi, is_reference="old"), ci=0.95)


@pytest.mark.costly
@pytest.mark.parametrize("kind", ["quantiles", "balanced categories"])
@pytest.mark.parametrize("size", [10, 20, 35])
def test_small_segments_against_equal_bins_raise_few_false_alarms(kind, size):
    rng, g = np.random.default_rng(size), np.repeat(np.arange(20_000), size)
    old, new = rng.normal(size=5000), rng.normal(size=len(g))
    if kind != "quantiles":
        old, new = np.tile([*"abcdefghij"], 500), rng.choice([*"abcdefghij"], len(g))
    table = pm.drift(pl.DataFrame({"g": g, "x": new}), pl.DataFrame({"x": old}), "x", by="g")
    assert 0.01 < (table["p_value"] < 0.05).mean() < 0.07


def test_sparse_quantile_bins_are_pooled_with_their_neighbours():
    old = pl.DataFrame({"x": np.arange(1000.0)})
    # Ten rows expect five in each half of the bins.
    new = pl.DataFrame({"x": [10.0, 120, 130, 250, 260, 370, 480, 490, 495, 900]})
    counts = np.array([[500, 500], [9, 1]])
    expected = stats.contingency.expected_freq(counts)
    by_pool = 2 * (counts * np.log(counts / expected)).sum(axis=0)
    want = stats.chi2.sf((by_pool / (1 + (1 / (6 * expected)).sum(axis=0))).sum(), 1)
    assert pm.drift(new, old, "x")["p_value"].item() == pytest.approx(want)


@pytest.mark.parametrize("metric", ["psi", "ks_distance"])
def test_a_segment_too_small_for_any_verdict_is_untested(metric):
    past = pl.DataFrame({"x": range(200), "same": 1})
    now = pl.DataFrame({"x": [900] * 51, "same": 1, "g": [0] + [1] * 50})
    table = pm.drift(now.lazy(), past, ["x", "same"], metric, by="g").collect()
    found = [(None, "too few observations"), (False, None), (True, None), (False, None)]
    assert table["drifted", "reason"].rows() == found
    assert table["p_adjusted"].is_null().to_list() == [True, False, False, False]


def test_a_side_with_no_values_has_a_reason():
    full = pl.DataFrame({"x": [1.0, 2.0, 3.0]})
    for now, past, reason in [
        (full.clear(3), full, "no rows to score"),
        (full, full.clear(3), "no rows in the reference"),
    ]:
        table = pm.drift(now, past, "x", "wasserstein")
        assert table["value", "drifted", "reason"].rows() == [(None, None, reason)]


def test_a_lazy_table_refuses_an_id_in_one_plain_sentence():
    ids = pl.select(x=pl.int_range(10_001).cast(pl.String))
    with pytest.raises(pl.exceptions.InvalidOperationError, match=r"^drift: 'x' has over.*first.$"):
        pm.drift(ids.lazy(), ids.head(5), "x").select("value").collect()
