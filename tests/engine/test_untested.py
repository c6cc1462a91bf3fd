"""Each doubt about the data ends in a reason in its row, or in a refusal with a cure that works."""

import math
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.exceptions import InvalidOperationError

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("error::polars_metrics.MetricsWarning")

RNG, N = np.random.default_rng(0), 400
ROWS = pl.DataFrame(
    {
        "region": ["north", "south"] * (N // 2),
        "y": RNG.random(N) < 0.4,
        "new": RNG.random(N),
        "old": RNG.random(N),
        "user": np.arange(N),
    }
)
SOUTH, PLACE = pl.col("region") == "south", pl.int_range(pl.len())
PAIR = {"y_true": "y", "y_pred": "new", "baseline": "old"}
TABLES = {
    "compare": partial(pm.compare, **PAIR, metrics="roc_auc"),
    "compare_groups": partial(
        pm.compare_groups, y_true="y", y_pred="new", metrics="roc_auc", reference=~SOUTH
    ),
    "leaderboard": partial(pm.leaderboard, y_true="y", y_pred=["new", "old"], metric="roc_auc"),
}


def in_the_south(**values):
    return ROWS.with_columns(
        pl.when(SOUTH).then(x).otherwise(k).alias(k) for k, x in values.items()
    )


def untested(table):
    """The rows with a reason, which must be just those with no decision."""
    is_open = (
        table["verdict"] == "untested" if "verdict" in table else table["could_be_best"].is_null()
    )
    assert table.columns[-1] == "reason"
    assert is_open.to_list() == table["reason"].is_not_null().to_list()
    return table.filter(is_open)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (in_the_south(y=None), {}, "no rows to score"),
        (in_the_south(new=math.nan), {}, "a NaN or an infinite value"),
        (in_the_south(y=False), {}, "the metric is undefined"),
        (in_the_south(user=0), {"cluster": "user"}, "too few clusters"),
        (in_the_south(user=0), {"order_by": "user"}, "too few stretches of time"),
        (in_the_south(user=pl.col("user") % 7), {"order_by": "user"}, "too few stretches of time"),
    ],
)
def test_a_row_with_no_test_says_why(table, frame, options, cause):
    rows = untested(TABLES[table](frame.lazy(), by="region", **options).collect())
    assert set(rows.select("region", "reason").rows()) == {("south", cause)}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("options", [{}, {"cluster": "user"}])
def test_sound_data_has_no_reason(table, options):
    assert untested(TABLES[table](ROWS, by="region", **options)).is_empty()


@pytest.mark.parametrize("table", ["compare", "leaderboard"])
@pytest.mark.parametrize("model", ["new", "old"])
@pytest.mark.parametrize("options", [{}, {"per": pl.col("user") // 20}], ids=["rows", "units"])
def test_a_model_that_lacks_over_a_twentieth_of_the_rows(table, model, options):
    def lacking(count, **more):
        frame = in_the_south(y=PLACE % 4 == 1, **{model: pl.when(2 * count <= PLACE).then(model)})
        return untested(TABLES[table](frame, by="region", **options, **more))

    whose = "baseline" if (table, model) == ("compare", "old") else "model"
    assert lacking(11).select("region", "model", "lower", "reason").rows() == [
        (
            *("south", model if table == "leaderboard" else "new", None),
            f"the {whose} leaves 11 of 200 rows unscored, past max_missing",
        )
    ]
    assert lacking(10).is_empty() and lacking(11, max_missing=0.06).is_empty()


@pytest.mark.parametrize("form", ["rows", "units", "long"])
def test_a_model_that_is_out_takes_no_rows_from_the_others(form):
    errors = {"a": np.arange(40.0), "b": np.arange(40.0) + 1, "easy": np.arange(40.0) / 2}
    rows = pl.DataFrame(errors).with_columns(pl.when(PLACE < 20).then("easy"), unit=PLACE // 2)
    models, options = list(errors), {} if form == "rows" else {"per": "unit"}
    if form == "long":
        rows, models = rows.unpivot(index="unit").drop_nulls(), "value"
        options["model_column"] = "variable"
    board = pm.leaderboard(rows, 0, models, "mae", **options)
    assert board.select("rank", "model", "value", "could_be_best").rows() == [
        (1, "a", 19.5, True),
        (2, "b", 20.5, False),
        (None, "easy", 4.75, None),
    ]


def test_a_unit_that_only_the_baseline_leaves_undefined_is_laid_at_its_door():
    rows = pl.DataFrame({"y": [1, 0] * 20, "new": [1, 0] * 20, "old": [1, 0] * 10 + [0] * 20})
    table = pm.gate(rows, **PAIR, metrics="precision", per=PLACE // 4, margin=0.1)
    assert table["reason"].item().startswith("the baseline leaves 20 of 40 rows")


@pytest.mark.parametrize(("positives", "reason"), [(5, "too few rows of one class"), (6, None)])
def test_too_few_positives_for_any_verdict(positives, reason):
    assert TABLES["compare"](ROWS.with_columns(y=positives > PLACE))["reason"].item() == reason


def test_a_model_is_not_listed_in_a_segment_of_long_rows_that_it_lacks():
    rows = ROWS.unpivot(["new", "old"], index=["region", "y", "user"], variable_name="system")
    rows = rows.remove(SOUTH & (pl.col("system") == "new"))
    long = {"model_column": "system", "per": "user", "by": "region"}
    assert pm.compare(rows, "y", "value", "old", "brier", **long)["region"].to_list() == ["north"]
    assert (
        pm.leaderboard(rows, "y", "value", "brier", **long).filter(SOUTH)["model"].item() == "old"
    )
    checks = pm.gate(rows, "y", "value", "old", "brier", margin=0.5, **long)
    assert checks["status"].to_list() == ["pass", "untested"]


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "nope"},
        {"order_by": pl.col("nope") + 1},
        {"y_pred": pm.Model("new", lower="nope")},
    ],
)
def test_an_unused_option_that_names_no_column(options):
    given = {"y_true": "y", "y_pred": "new", "metrics": "brier", **options}
    with pytest.warns(pm.MetricsWarning, match=f"`{min(options)}` names 'nope'"):
        pm.evaluate(ROWS, **given)


@pytest.mark.parametrize(
    ("spelling", "is_refused"),
    [
        ("{:%Y-%m-%d}", False),
        ("{:%Y%m%d}", False),
        ("{:%Y-%m-%dT%H:%M:%S}", False),
        ("{:%Y-W%W}", False),
        ("day {:%j}", False),
        ("{:%d/%m/%Y}", True),
        ("{:%m-%d-%Y}", True),
        ("{:%d%m%Y}", True),
        ("{:%b %Y}", True),
        ("{0.year}-{0.month}-{0.day}", True),
        ("month {0.month}", True),
    ],
)
def test_times_as_text(spelling, is_refused):
    days = pl.Series(spelling.format(date(2024, 1, 1) + timedelta(i * 360 // N)) for i in range(N))
    frame, options = ROWS.with_columns(day=days).lazy(), {"order_by": "day"}
    in_order = frame.with_columns(pl.col("day").cast(pl.Enum(days.unique(maintain_order=True))))
    for upper in (
        lambda rows: pm.evaluate(rows, "y", "new", "brier", ci=0.95, **options).collect()["upper"],
        lambda rows: (
            rows.select(pm.confidence_interval("y", "new", "brier", **options))
            .collect()
            .unnest("brier")["upper"]
        ),
    ):
        wanted = upper(in_order).item()
        if is_refused:
            with pytest.raises(InvalidOperationError, match="`order_by` is text"):
                upper(frame)
        else:
            assert upper(frame).item() == pytest.approx(wanted)


def test_judgments_that_match_no_item():
    run = pl.LazyFrame({"q": 1, "d": ["D1", "D2"], "s": [2.0, 1]})

    def ndcg(items, relevances):
        judged = pl.DataFrame({"q": 1, "d": items, "rel": relevances})
        table = pm.evaluate(run, "rel", "s", "ndcg", per="q", item="d", judgments=judged)
        return table.collect()["value"].item()

    with pytest.raises(InvalidOperationError, match=r"^evaluate: no `item` of the frame"):
        ndcg(["d1", "d2"], [1, 1])
    assert ndcg(["d1", "D2"], [1, 0]) == 0


LABELS = pl.LazyFrame({"g": [1, 1, 2, 2], "y": ["spam", "ham", "ham", "ham"], "p": [0.9, 0.2] * 2})


@pytest.mark.parametrize("options", [{}, {"by": "g"}, {"per": "g"}, {"by": "g", "total": True}])
def test_a_positive_label_that_occurs_nowhere(options):
    score = partial(pm.evaluate, y_true="y", y_pred="p", metrics="brier", **options)
    # No later step can pass over a check of the whole frame.
    with pytest.raises(InvalidOperationError, match=r"'junk' occurs nowhere.*'ham', 'spam'"):
        score(LABELS, pos_label="junk").filter(pl.col("n") < 0).collect()
    assert score(LABELS, pos_label="spam").collect()["value"].is_finite().all()
    # One label alone shows no spelling, and declared labels have shown theirs.
    for rows, cure in [(LABELS.tail(2), {}), (LABELS, {"labels": ["spam", "ham", "eggs"]})]:
        value = score(rows, pos_label="eggs", **cure).collect()["value"]
        assert value[-1] == pytest.approx((0.81 + 0.04) / 2)


@pytest.mark.parametrize("is_long", [False, True])
def test_a_baseline_that_shares_no_label_with_the_truth(is_long):
    rows = pl.LazyFrame(
        {"y": ["no", "yes"] * 9, "new": ["yes", "no"] * 9, "old": ["neg", "pos"] * 9}
    )
    given, options = ("y", "new", "old", "accuracy"), {}
    if is_long:
        rows = rows.with_row_index().unpivot(["new", "old"], index=["index", "y"])
        given, options = (
            ("y", "value", "old", "accuracy"),
            {"model_column": "variable", "per": "index"},
        )
    with pytest.raises(InvalidOperationError, match=r"share no label.*'neg', 'pos'.*'old'"):
        pm.gate(rows, *given, margin=0.1, **options).collect()
    table = pm.compare(rows, *given, labels=["no", "yes", "neg", "pos"], **options).collect()
    assert table.select("value", "baseline").row(0) == (0, 0)


def test_a_model_that_is_always_wrong_in_the_truths_own_labels_is_scored():
    rows = pl.DataFrame({"y": list("abcd"), "p": list("bcbc")})
    assert pm.evaluate(rows, "y", "p", "accuracy")["value"].item() == 0


def test_a_threshold_in_percent():
    score = partial(pm.evaluate, y_true="y", metrics="selection_rate")
    with pytest.raises(InvalidOperationError, match=r"`threshold` 50 is above 1.*'new'"):
        score(ROWS.lazy(), y_pred="new", threshold=50).collect()
    assert score(ROWS, y_pred=pl.col("new") >= 50)["value"].item() == 0
    in_percent = score(ROWS, y_pred=100 * pl.col("new"), threshold=50)
    assert in_percent["value"].item() == (ROWS["new"] >= 0.5).mean()


@pytest.mark.parametrize("options", [{}, {"per": "user"}])
def test_bad_data_names_its_model_and_column_through_any_later_filter(options):
    rows, models = in_the_south(old=1.5).lazy(), {"first": "new", "second": "old"}
    table = pm.evaluate(rows, "y", models, "brier", by="region", **options)
    message = (
        r"^brier: `y_pred` holds a probability.*model is 'second', and `y_pred` reads 'old'\.$"
    )
    for later in (table, table.filter(pl.col("value") < 0), table.filter(model="first")):
        with pytest.raises(InvalidOperationError, match=message):
            later.collect()
    with pytest.raises(TypeError, match=r"`y_pred` is String.*model is 'region'"):
        pm.evaluate(rows, "y", ["new", "region"], "brier", **options)


def test_one_direction_for_metrics_whose_own_differ():
    with pytest.raises(ValueError, match=r"better=\{'brier': 'lower'\}"):
        pm.compare(ROWS, **PAIR, metrics=["brier", "roc_auc"], better="lower")
    table = pm.compare(ROWS, **PAIR, metrics=["brier", "roc_auc"], better={"brier": "lower"})
    assert table.equals(pm.compare(ROWS, **PAIR, metrics=["brier", "roc_auc"]))
