"""What stored sums cannot answer is refused with the cause, or says so in its row."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_metrics as pm

RNG, DAY = np.random.default_rng(0), pl.col("day")
Y = RNG.integers(0, 2000, 240)
ROWS = pl.DataFrame({"day": np.arange(240) // 20, "y": Y, "w": RNG.integers(1, 4, 240)})
ROWS = ROWS.with_columns(p=Y + RNG.normal(0, 9, 240), q=Y + RNG.normal(0, 20, 240))
SUMS = pm.summarize(ROWS, "y", ["p", "q"], ["mae", "max_error"], by="day")
MAE = partial(pm.evaluate, y_true="y", y_pred="p", metrics="mae")
LACKING = "some of the stored sums lack this metric or model"
ERRORS = (ValueError, TypeError, pl.exceptions.InvalidOperationError)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metrics": "median_absolute_error"}, "not made of sums here, but holds its rows"),
        ({"metrics": "roc_auc"}, "Pass approximate=True"),
        ({"metrics": partial(pm.f1, average="macro"), "y_pred": "w"}, "Declare its classes"),
        ({"y_pred": pl.col("p") * 2}, "`y_pred` is an expression.*with_columns"),
        ({"weights": -1}, "negative"),
        ({"by": DAY.alias("pm_call")}, "has the name of an output column"),
    ],
)
def test_what_cannot_be_stored(given, message):
    with pytest.raises(ERRORS, match=message):
        pm.summarize(ROWS, **{**MAE.keywords, **given})


def test_a_mistyped_class_is_refused_while_the_rows_still_exist():
    rows = pl.LazyFrame({"y": ["ham", "spam"], "p": [0.1, 0.9]})
    for metric in "brier", "roc_auc":
        with pytest.raises(pl.exceptions.InvalidOperationError, match="'junk' occurs nowhere"):
            pm.summarize(rows, "y", "p", metric, pos_label="junk", approximate=True).collect()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metrics": "rmse"}, r"do not hold rmse\(y_true='y', y_pred='p'\). They hold mae\("),
        ({"y_pred": "r"}, r"do not hold mae\(y_true='y', y_pred='r'\)"),
        ({"weights": "w"}, "do not hold .*weights='w'"),
        ({"by": "region"}, r"'region' is no key of the stored sums, whose keys are \['day'\]"),
        ({"by": "y"}, "'y' is no key"),
        ({"cluster": "user", "ci": 0.9}, "'user' is no key"),
        ({"by": DAY.median() < DAY}, "depends on other rows"),
        ({"per": "day"}, "`per` needs the rows"),
        ({"ci": 0.9, "method": "bootstrap"}, "needs each row"),
        ({"ci": 0.9, "metrics": "max_error"}, "needs each row"),
        ({"ci": 0.9, "cluster": pl.when(DAY > 0).then(DAY)}, "`cluster` is null for some rows"),
    ],
)
def test_what_was_not_stored(given, message):
    with pytest.raises(ERRORS, match=message):
        MAE(SUMS.lazy(), **given).collect()


def test_other_tables_options_and_kinds_of_weights():
    with pytest.raises(ValueError, match=r"do not hold mae.* with the baseline y_pred='q'"):
        pm.compare(SUMS, "y", "p", "q", "mae")
    with pytest.raises(ValueError, match="'date' is no key"):
        pm.monitor(SUMS, "y", "p", "mae", time="date", reference=5)
    with pytest.raises(TypeError, match="holds stored sums, but this needs the rows"):
        pm.leaderboard(SUMS, "y", ["p", "q"], "mae")
    sums = pm.summarize(ROWS, "y", "p", partial(pm.pinball, quantile=0.9))
    with pytest.raises(ValueError, match=r"They hold pinball\(.*quantile=0.9\)"):
        MAE(sums, metrics=partial(pm.pinball, quantile=0.1))
    sums = pm.summarize(ROWS, "y", "p", "mae", weights="w", weight_kind="frequency")
    with pytest.raises(ValueError, match="Pass the `weight_kind` that they were stored with"):
        MAE(sums, weights="w", weight_kind="sampling", ci=0.9)


NUMBERS = pl.col("pm_sums")


@pytest.mark.parametrize(
    ("spoiled", "message"),
    [
        (SUMS.with_columns(pm_format=2), "of format 2, and this release reads formats up to 1"),
        (SUMS.with_columns(pm_format=2).drop("pm_call"), "of format 2"),
        (SUMS.drop("pm_sums"), "lack their column 'pm_sums'"),
        (SUMS.with_columns(NUMBERS * 2), "have been changed"),
        (SUMS.with_columns(NUMBERS.list.head(4)), "have been changed"),
        (SUMS.with_columns(NUMBERS.list.reverse()), "have been changed"),
        (SUMS.cast({"pm_sums": pl.List(pl.Float32)}), "have been changed"),
        (SUMS.with_columns(pl.col("pm_rows") + 1), "have been changed"),
        (SUMS.with_columns(pl.col("pm_call").str.replace_all('"q"', '"p"')), "have been changed"),
        (SUMS.with_columns(pm_call=pl.lit("mae")), "have been changed"),
        (pl.concat([SUMS, ROWS], how="diagonal"), "have been changed"),
    ],
)
def test_sums_that_were_changed(spoiled, message):
    with pytest.raises(ERRORS, match=message):
        MAE(spoiled.lazy()).collect()


def test_rows_that_some_files_lack_say_so():
    early, late = ROWS.filter(DAY < 3), ROWS.filter(DAY >= 3)
    store = partial(pm.summarize, y_true="y", y_pred="p", by="day")
    sums = pl.concat([store(early, metrics="mae"), store(late, metrics=["mae", "mse"])])
    table = partial(MAE, metrics=["mae", "mse"], by=DAY // 2, total=True, ci=0.9)
    found, want = table(sums), table(ROWS)
    is_touched = (pl.col("metric") == "mse") & (DAY < 2).fill_null(True)
    assert (
        found.filter(is_touched).select("value", "lower", "reason").rows()
        == [(None, None, LACKING)] * 3
    )
    assert_frame_equal(found.remove(is_touched), want.remove(is_touched))
    watched = pm.monitor(sums, "y", "p", "mse", time="day", reference=6)
    assert watched.select("status", "reason").rows()[:4] == [("untested", LACKING)] * 3 + [
        ("reference", None)
    ]
    for whole in (
        partial(pm.summarize, sums, "y", "p", "mse"),
        partial(pm.explain_change, sums, "y", "p", "mse", by=DAY % 2, reference=DAY < 6),
    ):
        with pytest.raises(ERRORS, match="some of the stored sums lack mse"):
            whole()
    # The new metric may be added for the early days, in files of its own.
    assert_frame_equal(table(pl.concat([sums, store(early, metrics="mse")])), want)


def test_a_file_that_lacks_a_call_shows_though_it_shares_its_keys():
    parts = [(ROWS[:50], "mae"), (ROWS[50:], ["mae", "mse"])]
    sums = pl.concat(pm.summarize(rows, "y", "p", metrics) for rows, metrics in parts)
    assert MAE(sums, metrics=["mae", "mse"])["reason"].to_list() == [None, LACKING]


@pytest.mark.parametrize(("metric", "by"), [("mae", None), ("mae", "day"), ("accuracy", "day")])
def test_rows_that_were_summarized_twice(metric, by):
    rows = ROWS if metric == "mae" else ROWS.with_columns(y=pl.col("w") % 2, p=pl.col("y") % 2)
    sums = pl.concat(pm.summarize(x, "y", "p", metric, by=by) for x in (rows, rows.reverse()))
    with pytest.raises(ERRORS, match="summarized twice"):
        MAE(sums, metrics=metric)
    want = MAE(rows, metrics=metric)
    assert_frame_equal(MAE(sums.unique([*filter(None, [by]), "pm_call"]), metrics=metric), want)
    assert MAE(sums.with_row_index("run"), metrics=metric)["n"].item() == 2 * len(rows)


def nights(sizes, metric):
    """The sums of each night. They are alike where the sizes are."""
    for day, size in enumerate(sizes):
        y = np.arange(size) % 2
        p = np.arange(size) % 3 // 2 if metric == "accuracy" else y + np.sqrt(np.arange(size))
        yield pm.summarize(pl.DataFrame({"day": day, "y": y, "p": p}), "y", "p", metric, by="day")


@pytest.mark.parametrize(("metric", "sizes"), [("mae", [8] * 5), ("accuracy", range(90, 95))])
def test_one_night_that_was_run_again(metric, sizes):
    sums = list(nights(sizes, metric))
    assert MAE(pl.concat(sums), metrics=metric)["n"].item() == sum(sizes)
    with pytest.raises(ERRORS, match="summarized twice"):
        MAE(pl.concat([*sums, sums[2]]).lazy(), metrics=metric).collect()


def test_a_second_batch_of_the_usual_size_may_have_the_same_counts():
    sums = list(nights([100] * 5, "accuracy"))
    assert MAE(pl.concat([*sums, sums[2]]), metrics="accuracy")["n"].item() == 600


def test_runs_of_one_size_whose_counts_often_agree_are_not_repeats():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.05
    rows = pl.DataFrame({"day": np.arange(4000) % 200, "y": y, "p": y ^ (rng.random(4000) < 0.02)})
    sums = pl.concat(
        pm.summarize(x, "y", "p", "accuracy", by="day") for x in rows.iter_slices(2000)
    )
    assert sums.is_duplicated().sum() > 50
    assert_frame_equal(MAE(sums, metrics="accuracy"), MAE(rows, metrics="accuracy"))


def test_a_column_may_change_its_dtype_and_a_call_may_have_two_names():
    parts = [ROWS[:50], ROWS[50:].cast({"y": pl.Float64})]
    sums = pl.concat(pm.summarize(x, "y", {"a": "p", "b": "p"}, "r2", baseline="p") for x in parts)
    assert_frame_equal(MAE(sums, metrics="r2", ci=0.9), MAE(ROWS, metrics="r2", ci=0.9))


def test_classes_in_another_order_are_not_merged():
    rows = pl.DataFrame({"y": list("abcabc"), "p": list("abccab")})
    parts = (rows.cast(pl.Enum(list(order))) for order in ("abc", "bac"))
    sums = pl.concat(pm.summarize(x, "y", "p", "qwk") for x in parts)
    assert MAE(sums, metrics="qwk")["value"].to_list() == [None]


def cost(terms):
    return pm.define("cost", terms)


STEEP = cost(lambda y, p: pl.when(y > 1500).then((y - p) ** 2).otherwise(0))


@pytest.mark.parametrize(
    "changed",
    [
        lambda y, p: pl.when(y > 1501).then((y - p) ** 2).otherwise(0),
        lambda y, p: pl.when(y >= 1500).then((y - p) ** 2).otherwise(0),
        lambda y, p: pl.when(p > 1500).then((y - p) ** 2).otherwise(0),
        lambda y, p: pl.when(y > 1500).then((y - p).abs()).otherwise(0),
        lambda y, p: pl.when(y > 1500).then((y - p) ** 2),
        lambda y, p: pl.when(y > 1500, y != 1777).then((y - p) ** 2).otherwise(0),
    ],
)
def test_terms_that_changed_under_one_name_are_not_merged(changed):
    sums = pl.concat(pm.summarize(ROWS, "y", "p", metric) for metric in (STEEP, cost(changed)))
    with pytest.raises(ValueError, match="stored with other terms"):
        MAE(sums, metrics=cost(changed))


def test_terms_that_are_only_rewritten_are():
    again = cost(lambda y, p: (p - y) * (p - y) * (y > 1500))
    assert_frame_equal(
        MAE(pm.summarize(ROWS, "y", "p", STEEP), metrics=again), MAE(ROWS, metrics=again)
    )
