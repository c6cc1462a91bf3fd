"""The grid's tables and chart."""

from pathlib import Path

import altair as alt
import polars as pl

from benchmarks.measure import figure, show
from benchmarks.speed.contenders import BARE, FLOOR, OURS

_SETTING = ["rows", "groups", "weighted"]
_HEADLINE = ["rmse", "mape", "log_loss", "r2", "f1", "ece", "roc_auc", "average_precision"]


def report(results: pl.DataFrame, out: Path | None) -> None:
    is_ours = pl.col("contender") == OURS
    results = results.with_columns(
        ratio=pl.col("seconds") / pl.col("seconds").filter(is_ours).first().over("case", *_SETTING)
    )
    print("Ours in ms, then each other's time over ours. In brackets: MB on top of the input.\n")
    for (rows, groups, weighted), part in results.group_by(_SETTING, maintain_order=True):
        print(f"{rows:,} rows, {groups:,} groups{', weighted' * weighted}\n")
        cells = part.select("case", "contender", cell=pl.Series(map(_cell, part.to_dicts())))
        show(cells.pivot("contender", index="case"))
    _headline(results)
    _growth(results.filter(is_ours, ~pl.col("weighted")))
    if out is not None:
        _chart(results).save(out / "speed.png", scale_factor=1.5)


def _cell(result: dict) -> str:
    if result["status"] in ("not run", "fails", "out of memory"):
        return result["status"]
    if result["status"] == "cut off":
        return f"over {figure(result['ratio'])}x, cut off"
    is_ours = result["contender"] == OURS
    time = figure(1000 * result["seconds"]) if is_ours else f"{figure(result['ratio'])}x"
    return f"{time} ({result['mb']:,.0f}){' WRONG' * (result['status'] == 'wrong')}"


def _headline(results: pl.DataFrame) -> None:
    rivals = results.filter(
        pl.col("contender").is_in(["polarbearings", "polars-ds"]),
        pl.col("case").is_in(_HEADLINE),
        status="ok",
    )
    best = rivals.group_by("case", *_SETTING, maintain_order=True).agg(pl.col("ratio").min())
    means = best.group_by(_SETTING, maintain_order=True).agg(
        metrics=pl.len(), geometric_mean=pl.col("ratio").log().mean().exp().round(2)
    )
    print(f"The faster of polarbearings and polars-ds over ours, on {', '.join(_HEADLINE)}\n")
    show(means)


def _growth(ours: pl.DataFrame) -> None:
    if ours["rows"].n_unique() > 1:
        in_order = pl.col("seconds").sort_by("rows")
        both = ours.filter(pl.len().over("case", "groups") > 1)
        growth = both.group_by("case", "groups", maintain_order=True).agg(
            (in_order.last() / in_order.first()).round(1)
        )
        print("The time for ten times the rows, by the number of groups\n")
        show(growth.pivot("groups", index="case"))


def _chart(results: pl.DataFrame) -> alt.FacetChart:
    shown = results.filter(
        pl.col("rows") == pl.col("rows").min(),
        pl.col("groups").is_in([100, 10_000]),
        ~pl.col("weighted"),
        ~pl.col("contender").is_in([OURS, FLOOR, BARE]),
        pl.col("status").is_in(["ok", "cut off"]),
    )
    base = alt.Chart(shown)
    points = base.mark_point(filled=True, size=70, opacity=0.9).encode(
        x=alt.X("ratio:Q", title="peer's time over ours")
        .scale(type="log", domain=[0.1, 1000])
        .axis(values=[0.1, 1, 10, 100, 1000], format="~g"),
        y=alt.Y("case:N", sort=results["case"].unique(maintain_order=True).to_list(), title=None),
        color=alt.Color("contender:N", title=None),
        shape=alt.Shape(
            "status:N",
            legend={"title": None, "values": ["cut off"]},
            scale={"domain": ["ok", "cut off"], "range": ["circle", "triangle-right"]},
        ),
    )
    level = base.mark_rule(color="#444444").encode(x=alt.datum(1))
    return (
        (level + points)
        .properties(width=280)
        .facet(column=alt.Column("groups:O").header(format=","))
    )
