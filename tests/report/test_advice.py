"""The verdict and the advice follow the planted story, and the figures show what is claimed."""

import html
import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from calls import assert_same

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 2400
Y, NOISE, STEP = RNG.normal(100, 30, N), RNG.normal(size=N), np.arange(N) // 60
ROWS = pl.DataFrame({"y": Y, "new": Y + NOISE, "step": STEP})


def page(report):
    return html.unescape(re.search(r'srcdoc="([^"]*)"', report._repr_html_())[1])


def problems(report):
    return report.findings.filter(severity="problem")["text"].to_list()


def monitored(spread):
    frame = ROWS.with_columns(new=Y + NOISE * spread)
    return pm.report(frame, "y", "new", "mae", time="step", reference=pl.col("step") < 20)


def test_the_demand_is_told_to_mend_promotions_and_not_to_drop_the_model_for_its_bias():
    demand, june = pm.datasets.demand(), pl.col("date") >= date(2025, 6, 2)
    given = {"by": "promotion", "time": "date", "reference": pl.col("date") < date(2025, 4, 1)}
    report = pm.report(demand, "sales", "new", baseline="old", **given)
    assert report.headline == (
        "Now behind the baseline, though better over the whole span. Worse than usual since about "
        "early June 2025 (mostly from more rows where promotion is true), and weak on those rows."
    )
    new, old = (
        demand.filter(june).select((pl.col("new", "old") - pl.col("sales")).abs().mean()).row(0)
    )
    fall, lead = problems(report)[:2]
    assert "since about the week of 2025-06-02" in fall and f"{new:.1f} over 5 weeks" in fall
    assert fall.endswith(
        "the mix: rows where promotion is true are more common than in the reference."
    )
    assert f"it is {new - old:.2f} behind on MAE. Before" in lead and f"{new:.1f}" not in lead
    assert "MAE, week by week" in page(report)
    assert "Prefer the baseline" not in page(report)
    assert "compares distances from 0" in page(report)
    want = pm.actual_vs_expected(demand, "sales", "new", by="promotion", cluster="date")
    assert_same(report.tables["actual_vs_expected"].rows(), want.rows())
    assert_same(report.tables["decompose"]["uncertainty"][0], demand["sales"].var(ddof=0))


def test_a_segment_that_is_lost_on_a_second_metric_shows_the_first_too():
    demand = pm.datasets.demand()
    report = pm.report(demand, "sales", "new", baseline="old", by="region", time="date")
    errors = (pl.col("new", "old") - pl.col("sales")).abs().mean()
    new, old = demand.filter(region="coast").select(errors).row(0)
    [said] = (x for x in problems(report) if "baseline “old” where region is coast: RMSE" in x)
    assert said.endswith(f"MAE is {new:.1f} against {old:.1f}, which is less clear.")


def test_the_headline_gives_the_present_standing_first():
    def headline(is_caught_up, factor, **options):
        old = Y + NOISE[::-1] * np.where(is_caught_up, factor, 2)
        frame = ROWS.with_columns(old=old, month=STEP // 4)
        return pm.report(frame, "y", "new", "mae", baseline="old", time="month", **options).headline

    whole = "though better over the whole span."
    level = headline(STEP >= 20, 1, reference=pl.col("step") < 20)
    assert level == f"No longer ahead of the baseline, {whole}"
    assert headline(STEP >= 32, 0.5) == f"Behind the baseline in month 8 and 9, {whole}"
    assert headline(STEP < 8, 0.5) == (
        "Better than the baseline overall, but behind it in month 0 and 1."
    )


def test_problems_that_are_folded_away_are_announced():
    keys = {x: np.random.default_rng(i).random(N) < 0.1 for i, x in enumerate("abcdef")}
    frame = ROWS.with_columns(**keys, old=Y + 1.5 * NOISE[::-1])
    frame = frame.with_columns(pl.col("new") + 9 * pl.any_horizontal(*keys) * NOISE)
    frame = frame.with_columns(old=pl.when(pl.any_horizontal(*keys)).then("old").otherwise(Y + 15))
    many, few = (pm.report(frame, "y", "new", "mae", baseline="old", by=x) for x in ([*keys], "a"))
    assert len(problems(many)) == 6 and "findings, including 1 problem</summary>" in page(many)
    assert "The first 5 problems are shown, and the rest are folded below." in page(many)
    assert problems(few) and "folded" not in page(few) + many.to_markdown()


@pytest.mark.parametrize(
    ("times", "noun"),
    [
        (pl.date_range(date(2024, 1, 7), date(2024, 3, 10), "1w", eager=True), "week"),
        (
            pl.date_range(date(2024, 1, 1), date(2024, 10, 1), "1mo", eager=True).dt.month_end(),
            "month",
        ),
        (pl.Series([date(2024, 1, x) for x in (1, 2, 3, 4, 5, 8, 9, 10, 11, 12)]), "day"),
        (pl.Series([datetime(2024, 1, 1, x) for x in range(10)]), "hour"),
        (pl.Series([date(2024, 1, x) for x in range(1, 30, 3)]), "period"),
        (pl.Series(range(10)), "year"),
        (pl.Series(range(0, 50, 5)), "period"),
    ],
)
def test_periods_are_called_by_their_length(times, noun):
    frame = ROWS.with_columns(year=times.gather(STEP // 4), new=Y + NOISE * (1 + 2 * (STEP >= 32)))
    said = problems(pm.report(frame, "y", "new", "mae", time="year"))[0]
    assert f"over 2 {noun}s, against" in said and f"in the other {noun}s." in said


def test_the_mix_is_not_blamed_for_a_change_within_the_segments():
    is_late = STEP >= 26
    is_hard = np.random.default_rng(3).random(N) < np.where(is_late, 0.3, 0.2)
    frame = ROWS.with_columns(hard=is_hard, new=Y + NOISE * (1 + is_hard) * (1 + is_late))
    report = pm.report(
        frame, "y", "new", "mae", by="hard", time="step", reference=pl.col("step") < 20
    )
    assert report.tables["explain_change by hard"]["mix"][-1] > 0
    assert "has not recovered" in problems(report)[0] and "mix" not in problems(report)[0]


def test_a_drift_says_that_it_counts_rows_and_not_clusters():
    frame = ROWS.with_columns(user=np.arange(N) // 4, x=NOISE[::-1] + (STEP >= 20))
    given = {"features": "x", "reference": pl.col("step") < 20, "cluster": "user"}
    said = problems(pm.report(frame, "y", "new", "mae", **given))[0]
    assert said.endswith("counts rows, so check that they come from many values of user.")


def test_a_hard_range_is_a_note_that_shows_its_neighbours():
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 9, N)
    frame = pl.DataFrame({"x": x, "y": rng.poisson(x**2).astype(float), "p": x**2})
    report = pm.report(frame, "y", "p", "mae", features="x", reference=frame)
    assert report.headline == "Better than a naive guess, and nothing calls for action."
    assert "so the cases are just harder" in page(report)
    ranges = report.tables["neighbours"]
    lowest = frame.filter(pl.col("x") <= float(ranges["segment"][0].removeprefix("x <= ")))
    assert len(ranges) == 10 and ranges["n"].sum() == N
    assert_same(ranges["value"][0], (lowest["y"] - lowest["p"]).abs().mean())


def test_a_change_that_is_over_is_not_said_to_last():
    report = monitored(np.where((STEP >= 24) & (STEP < 28), 2.5, 1))
    assert re.match(
        r"MAE was higher from about step 24 to step 27. .* is over", problems(report)[0]
    )
    assert report.tables["shifts"]["lasts"].to_list() == [False]


def test_a_slow_change_is_dated_before_its_first_alert_and_drawn_beyond_the_band():
    report = monitored(np.where(STEP >= 26, 1.27, 1))
    alerts = report.tables["monitor"].filter(status="worse")
    since = report.tables["shifts"]["since"].item()
    assert abs(since - 26) <= 1 and alerts["period"].min() > since
    assert "sustained" in alerts["reason"] and f"since about step {since}," in problems(report)[0]
    chart = re.search("<svg.*?</svg>", page(report))[0]
    boxes = [re.findall(r"[\d.]+", x) for x in re.findall(r'"band" d="(.*?)"', chart)]
    tops = {(float(x[0]), float(x[2])): float(x[5]) for x in boxes}
    dots = re.findall(r'cx="([\d.]+)" cy="([\d.]+)" r="[\d.]+" fill="#d55e00"', chart)
    assert len(dots) == len(alerts)
    for x, y in dots:  # The page's y runs downwards.
        assert float(y) <= next(top for (a, b), top in tops.items() if a < float(x) < b)
    assert chart.count('class="reference"') == 20 and chart.count('class="start"') == 1


@pytest.mark.parametrize(("days", "cluster"), [(20, "t"), (19, None)])
def test_twenty_days_are_clusters(days, cluster):
    day = np.arange(N) % days
    frame = ROWS.with_columns(t=day, new=Y + NOISE + day / 4)
    want = pm.evaluate(frame, "y", "new", "mae", cluster=cluster, ci=0.95)
    hours = pl.datetime(2025, 1, pl.col("t") + 1, pl.int_range(N) // days % 24 * (days == 20))
    report = pm.report(frame, "y", "new", "mae", time=hours.alias("at"))
    assert_same(report.tables["overall"].rows(), want.rows())
    assert "untested" not in report.findings["severity"]


def test_days_that_always_differ_are_no_problem_without_a_reference():
    spread = np.random.default_rng(2).lognormal(0, 0.3, 40)
    frame = ROWS.with_columns(new=Y + NOISE * spread[STEP])
    report = pm.report(frame, "y", "new", "mae", time="step")
    assert "worse" in report.tables["groups by step"]["verdict"] and problems(report) == []
    frame = frame.with_columns(pl.col("new") + 9 * (STEP == 7))
    assert "in step 7" in problems(pm.report(frame, "y", "new", "mae", time="step"))[0]


@pytest.mark.parametrize(
    ("size", "rival", "first"),
    [(1, 0.2, "poisson_deviance"), (2.5, 0.2, "tweedie_deviance"), (1, 0, "rmse")],
)
def test_amounts_that_are_mostly_zero_do_not_lead_with_mae(size, rival, first):
    rate = np.tile([0.05, 0.4], N // 2)
    frame = pl.DataFrame({"y": size * np.random.default_rng(0).poisson(rate), "p": size * rate})
    report = pm.report(frame, "y", "p", baseline=rival)
    assert report.tables["overall"]["metric"][0] == first and problems(report) == []


def test_odd_columns_get_the_right_task():
    gaps = pl.DataFrame({"^y$": [0, 1, 2] * 40, "p": [0.0, 1, 2, 0, 2, None] * 20})
    assert pm.report(gaps, "^y$", "p").tables["overall"]["metric"][0] == "accuracy"
    coded = pl.DataFrame({"y": [-1, 1] * 50, "p": [0.1, 0.9] * 50})
    with pytest.raises(pl.exceptions.InvalidOperationError, match="pos_label"):
        pm.report(coded, "y", "p")
    assert pm.report(coded, "y", "p", pos_label=1).tables["overall"]["value"][0] == 1


@pytest.mark.parametrize(
    ("times", "ticks", "pieces"),
    [
        (
            [date(2024, m, 1) for m in (1, 4, 7, 10)],
            ["Q1 2024", "Q2 2024", "Q3 2024", "Q4 2024"],
            1,
        ),
        ([date(2024, m, 1) for m in (1, 2, 3, 6, 7)], ["Jan", "Feb", "Mar", "Jun", "Jul"], 2),
        (
            [datetime(2024, 3, 1, h) for h in (9, 10, 11)],
            [f"1 Mar {h:02}:00" for h in (9, 10, 11)],
            1,
        ),
        ([f"{date(2024, 1, 1) + timedelta(i)} 9:05:00" for i in range(200)], ["Jan", "Feb"], 1),
    ],
)
def test_periods_are_named_as_they_are_and_a_gap_breaks_the_line(times, ticks, pieces):
    frame = ROWS.with_columns(t=pl.Series(times).gather(np.arange(N) % len(times)))
    chart = re.search("<svg.*?</svg>", page(pm.report(frame, "y", "new", "mae", time="t")))[0]
    assert re.findall(r'"middle">(.*?)<', chart)[: len(ticks)] == ticks
    assert re.search(r'd="([^"]*)" stroke="#0072b2"', chart)[1].count("M") == pieces


def test_a_model_may_be_an_aggregate():
    report = pm.report(ROWS, "y", pl.col("y").median().alias("median"), "mae")
    assert_same(report.tables["chance"]["value"].item(), np.abs(Y - np.median(Y)).mean())
