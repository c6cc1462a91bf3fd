"""A chart knows its keys by name, and shows the rows that could not be tested."""

import numpy as np
import polars as pl
import pytest
import vl_convert

import polars_metrics as pm

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {"shop": ["north", "south"] * 400, "t": np.arange(800) // 50, "y": 0.0}
    | {name: RNG.normal(size=800) for name in "pq"}
)
VOTES = ROWS.with_columns(a=pl.lit("p"), b=pl.lit("q"), won=pl.col("p") > 0)
GIVEN, EARLY = (ROWS, "y", "p"), pl.col("t") < 12
TABLES = {
    "by_segment": lambda: pm.evaluate(*GIVEN, "mae", by="shop", ci=0.9, details=True, total=True),
    "over_time": lambda: pm.compare_groups(*GIVEN, "mae", by="t", reference=EARLY),
    "differences": lambda: pm.compare(*GIVEN, "q", "mae", by="shop"),
    "gate": lambda: pm.gate(*GIVEN, "q", "mae", by="shop", margin=0.5),
    "monitor": lambda: pm.monitor(*GIVEN, "mae", by="shop", time="t", reference=12),
    "leaderboard": lambda: pm.leaderboard(ROWS, "y", ["p", "q"], "mae", by="shop"),
    "leaderboard of votes": lambda: pm.bradley_terry(VOTES, "a", "b", "won", by="shop"),
    "drift": lambda: pm.drift(ROWS.drop("t"), ROWS.drop("shop"), "p", by="shop"),
    "explain_change": lambda: pm.explain_change(*GIVEN, "mae", by="shop", reference=EARLY),
}


def drawn(chart):
    return vl_convert.vegalite_to_svg(chart.to_json())


@pytest.mark.costly
@pytest.mark.parametrize("name", TABLES)
def test_neither_the_order_of_columns_nor_an_empty_reason_changes_a_chart(name):
    table, draw = TABLES[name](), getattr(pm.plot, name.split()[0])
    moved = table.select(table.columns[::-1])
    if "reason" not in moved.columns:
        moved = moved.with_columns(reason=pl.lit(None, pl.String))
    want = draw(table).to_dict()
    assert draw(moved).to_dict() == want
    assert name == "over_time" or "south" in str(want)


@pytest.mark.parametrize(
    ("name", "changes", "shown"),
    [
        ("by_segment", {"value": None}, [">no rows to score<"]),
        ("differences", {"verdict": "untested"}, [">no rows to score<", ">untested<"]),
        ("over_time", {"verdict": "untested"}, [">untested<"]),
        ("leaderboard", {"could_be_best": None}, [">untested<"]),
        ("leaderboard of votes", {"lower": None, "upper": None}, [">untested<"]),
        ("drift", {"drifted": None}, [">?<", ">untested<"]),
        ("explain_change", {}, ["no rows to score<"]),
    ],
)
def test_an_untested_row_is_drawn_as_such(name, changes, shown):
    table, draw = TABLES[name](), getattr(pm.plot, name.split()[0])
    is_first = pl.int_range(pl.len()) == 0
    doubted = table.with_columns(
        *(pl.when(is_first).then(pl.lit(x)).otherwise(k).alias(k) for k, x in changes.items()),
        reason=pl.when(is_first).then(pl.lit("no rows to score")),
    )
    picture = drawn(draw(doubted))
    assert all(text in picture for text in shown)
    assert "untested" not in draw(table).to_json()


def test_a_key_may_be_named_as_another_tables_output():
    rows = ROWS.with_columns(method="shop", verdict=pl.lit("kept"), lower=pl.lit("case"))
    table = pm.evaluate(rows, "y", "p", "mae", by=["method", "verdict", "lower"])
    assert "south, kept, case (n=400)" in pm.plot.by_segment(table).to_json()


@pytest.mark.parametrize("name", TABLES)
def test_a_backslash_stays_text(name):
    table, key = TABLES[name](), 'a\\unit\\"\u2028\\'
    old = "t" if name == "over_time" else "shop"
    table = table.with_columns(pl.col(old).cast(pl.String) + key).rename({old: key})
    chart = getattr(pm.plot, name.split()[0])(table, *[key] * (name == "over_time"))
    svg = vl_convert.vegalite_to_svg(chart.to_json())
    assert ">a\\unit" in svg.replace("\N{WORD JOINER}", "")
