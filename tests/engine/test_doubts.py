"""What could not be tested is warned of, once, with its segments, its cause and its cure."""

import math
import warnings
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm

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
TABLES = {
    "compare": partial(pm.compare, y_true="y", y_pred="new", baseline="old", metrics="roc_auc"),
    "compare_groups": partial(
        pm.compare_groups, y_true="y", y_pred="new", metrics="roc_auc", reference=~SOUTH
    ),
    "leaderboard": partial(pm.leaderboard, y_true="y", y_pred=["new", "old"], metric="roc_auc"),
}


def in_the_south(**values):
    return ROWS.with_columns(
        pl.when(SOUTH).then(x).otherwise(k).alias(k) for k, x in values.items()
    )


def said(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    assert {x.category for x in caught} <= {pm.MetricsWarning}
    return [str(x.message) for x in caught]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (in_the_south(new=None), {}, "no rows to score"),
        (in_the_south(new=math.nan), {}, "a NaN"),
        (in_the_south(y=False), {}, "the metric is undefined"),
        (in_the_south(user=0), {"cluster": "user"}, "too few clusters"),
        (in_the_south(user=0), {"order_by": "user"}, "too few stretches of time"),
        (in_the_south(user=pl.col("user") % 7), {"order_by": "user"}, "pm.monitor"),
    ],
)
def test_a_row_with_no_test_is_named(table, frame, options, cause):
    [message] = said(partial(TABLES[table], frame, by="region", **options))
    assert message.startswith(table) and cause in message
    assert "region=south" in message and "north" not in message


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("options", [{}, {"cluster": "user"}, {"order_by": "user"}])
def test_sound_data_and_lazy_frames_give_no_warning(table, options):
    test = partial(TABLES[table], by="region", **options)
    assert said(partial(test, ROWS)) == []
    assert said(lambda: test(in_the_south(new=None).lazy()).collect()) == []


@pytest.mark.parametrize("table", ["compare", "leaderboard"])
@pytest.mark.parametrize("model", ["new", "old"])
@pytest.mark.parametrize(("lacking", "warns"), [(10, False), (11, True)])
def test_a_model_that_lacks_over_a_twentieth_of_the_rows(table, model, lacking, warns):
    frame = in_the_south(**{model: pl.when(2 * lacking <= PLACE).then(model)})
    messages = said(partial(TABLES[table], frame, by="region"))
    assert ["lacks over a twentieth" in x and "south" in x for x in messages] == [True] * warns
    assert table == "compare" or not warns or f"model={model}" in messages[0]


@pytest.mark.parametrize(("positives", "warns"), [(5, True), (6, False)])
def test_too_few_positives_for_any_verdict(positives, warns):
    messages = said(partial(TABLES["compare"], ROWS.with_columns(y=positives > PLACE)))
    assert ["too few rows of one class" in x for x in messages] == [True] * warns


def test_too_few_stretches_for_any_verdict_on_scores():
    [message] = said(partial(TABLES["compare"], ROWS, order_by=pl.col("user") // 4))
    assert "too few stretches of time" in message


def test_an_empty_table_is_no_all_clear():
    [message] = said(partial(TABLES["compare"], ROWS.clear(), by="region"))
    assert "no rows" in message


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
    [message] = said(partial(pm.evaluate, ROWS, **given))
    assert f"`{min(options)}` names 'nope'" in message


@pytest.mark.parametrize(
    ("spelling", "warns"),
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
def test_times_as_text(spelling, warns):
    days = [spelling.format(date(2024, 1, 1) + timedelta(i * 360 // N)) for i in range(N)]
    score = partial(pm.evaluate, y_true="y", y_pred="new", metrics="brier", ci=0.9, order_by="day")
    frame = ROWS.with_columns(day=pl.Series(days))
    assert ["`order_by` is text" in x for x in said(partial(score, frame))] == [True] * warns
    assert len(said(partial(score, frame.lazy()))) == 1


@pytest.mark.parametrize(("ids", "warns"), [(["d1", "d2"], True), (["D9", "D2"], False)])
def test_judgments_that_match_no_item(ids, warns):
    run = pl.DataFrame({"q": 1, "d": ["D1", "D2"], "s": [2.0, 1]})
    judged = {"per": "q", "item": "d", "judgments": pl.DataFrame({"q": 1, "d": ids, "rel": 1})}
    messages = said(partial(pm.evaluate, run, "rel", "s", "ndcg", **judged))
    assert ["no `item` of the frame" in x for x in messages] == [True] * warns
