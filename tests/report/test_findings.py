"""The report finds the main news, says what it could not test, and can be followed."""

import html
import re
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same
from reviewed import HOSTILE, LAUNCH, year

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 2400
Y, NOISE, MONTH = RNG.normal(0, 3, N), RNG.normal(size=N), np.arange(N) // 200
CHANCE = RNG.beta(2, 5, N)
ROWS = pl.DataFrame(
    {"y": Y, "new": Y + NOISE, "old": Y + RNG.normal(0, 1.5, N), "month": MONTH}
    | {"shop": RNG.choice([*"abc"], N), "age": RNG.uniform(18, 80, N)}
    | {"flag": RNG.random(N) < CHANCE, "p": CHANCE}
)
LATE, MAE = pl.col("month") >= 8, {"y_true": "y", "y_pred": "new", "metrics": "mae"}
FIRST_HALF = {"time": "month", "reference": pl.col("month") < 6}


def noisier(where, factor=2.5):
    error = (pl.col("new") - pl.col("y")) * pl.when(where).then(factor).otherwise(1)
    return ROWS.with_columns(new=pl.col("y") + error)


def days(spelling):
    return ROWS.with_columns(
        day=pl.Series([f"{date(2024, 1, 1) + timedelta(i // 8):{spelling}}" for i in range(N)])
    )


# The arguments, and then the severity, topic and words of the finding that must come first.
CASES = {
    "a reversed score": (
        (ROWS, {"y_true": "flag", "y_pred": -pl.col("p")}),
        ("problem", "chance", "worse than always guessing the base rate: ROC AUC is 0.2"),
    ),
    "below always saying no": (
        (ROWS, {"y_true": "flag", "y_pred": "p", "metrics": "accuracy", "threshold": 0.1}),
        ("problem", "chance", "worse than always saying no: accuracy"),
    ),
    "random labels, on metrics that a guess cannot score": (
        (ROWS, {"y_true": "flag", "y_pred": pl.col("age") > 50}),
        (
            "problem",
            "chance",
            "not clearly better than always guessing the commonest class: balanced",
        ),
    ),
    "worse than the mean": (
        (noisier(True, 5), MAE),
        ("problem", "chance", "worse than always guessing the mean"),
    ),
    "worse than the baseline": (
        (noisier(True, 1.8), MAE | {"baseline": "old", "by": "shop"}),
        ("problem", "baseline", "Overall, the model does worse than the baseline “old”"),
    ),
    "worse than the baseline of late": (
        (
            ROWS.with_columns(old=pl.when(LATE).then(Y + NOISE / 1.5).otherwise("old")),
            MAE | {"baseline": "old", "time": "month"},
        ),
        ("problem", "baseline", "worse than the baseline “old” from month 8 to 11"),
    ),
    "a lasting break": (
        (noisier(LATE), MAE | FIRST_HALF | {"by": "shop"}),
        ("problem", "time", "MAE has been higher since about month 8, and has not recovered"),
    ),
    "a break, with no reference": (
        (noisier(pl.col("month") == 4), MAE | {"time": "month"}),
        ("problem", "time", "MAE was higher in month 4. It was "),
    ),
    "a bad segment": (
        (noisier(pl.col("shop") == "b"), MAE | {"by": "shop"}),
        ("problem", "segment", "worse than it should where shop is b"),
    ),
    "a bad range": (
        (noisier(pl.col("age") > 67), MAE | {"features": "age"}),
        ("problem", "segment", "worse than it should where age > 6"),
    ),
    "poor calibration": (
        (ROWS, {"y_true": "flag", "y_pred": pl.col("p") ** 0.6, "metrics": "roc_auc"}),
        ("problem", "calibration", "are off by 0.1"),
    ),
    "a bias": (
        (ROWS.with_columns(pl.col("new") - 0.4), {"y_true": "y", "y_pred": "new"}),
        ("problem", "bias", f"forecasts {0.4 - NOISE.mean():.3f} too low on average"),
    ),
    "a lost class": (
        (ROWS, {"y_true": "month", "y_pred": pl.col("month").replace(7, 3).alias("guess")}),
        ("problem", "class", "mostly misses the class “7”. Its recall of “7” is 0, on 200 rows"),
    ),
    "a lead that has gone": (
        (
            ROWS.with_columns(
                old=pl.when(pl.col("month") >= 6).then(Y + NOISE[::-1]).otherwise("old")
            ),
            MAE | FIRST_HALF | {"baseline": "old"},
        ),
        ("problem", "baseline", "over the baseline “old” is gone. Since the reference, it is"),
    ),
    "a probability just above 1": (
        (ROWS, {"y_true": "flag", "y_pred": pl.col("p") / (CHANCE.max() - 1e-7)}),
        ("untested", "calibration", "some predictions lie outside 0 to 1"),
    ),
    "drift": (
        (ROWS.with_columns(pl.col("age") + 30 * LATE), MAE | FIRST_HALF | {"features": "age"}),
        ("problem", "drift", "The values of age have moved"),
    ),
    "a baseline with a NaN": (
        (ROWS.with_columns(pl.col("old").shift(fill_value=np.nan)), MAE | {"baseline": "old"}),
        ("untested", "baseline", "cannot tell whether the model beats the baseline “old”: a NaN"),
    ),
    "a period with no labels": (
        (ROWS.with_columns(pl.when(pl.col("month") < 11).then("y")), MAE | FIRST_HALF),
        ("untested", "time", "cannot tell how the model did in month 11"),
    ),
    "dates in no known order": (
        (days("%d/%m/%Y"), MAE | {"time": "day"}),
        ("untested", "time", "does not sort as time does"),
    ),
    "no truth": (
        (ROWS, {"y_true": None, "y_pred": "p", "metrics": "mean_score"}),
        ("untested", "chance", "whether the model beats a naive guess"),
    ),
}


def page(report):
    return html.unescape(re.search(r'srcdoc="([^"]*)"', report._repr_html_())[1])


def assert_can_be_followed(report):
    """Each finding is on the page in its order, and links to a figure that shows its numbers."""
    text, number = page(report), r"-?\d[\d,]*\.\d+"
    on_screen = text.partition("</details>")[0]
    items = re.findall(r'<li class="(\w+)">.*?<span>(.*?)</span> <a href="#([\w-]+)"', on_screen)
    assert [(x, html.unescape(y)) for x, y, _ in items] == report.findings[
        "severity", "text"
    ].rows()
    assert text.partition("<details>")[0].count("<li ") == min(len(items), 5)
    for (_, said, anchor), key in zip(items, report.findings["table"], strict=True):
        end = "</figure>" if "-" in anchor else "<div id=|</section>"
        figure = re.split(end, text.split(f' id="{anchor}"')[1])[0]
        shown = re.findall(number, re.sub("<[^>]*>", " ", figure))
        said = re.sub("where .*?: ", "", said)
        assert {x.lstrip("-") for x in re.findall(number, said)} <= {
            x.lstrip("-") for x in shown
        }, said
        held = report.tables[key].select(pl.selectors.float()).to_numpy().ravel()
        held = np.abs(held) if re.search(r" too (low|high) on |\d ahead", said) else held
        for x in re.findall(number, said):
            half = 0.51 * 10 ** -len(x.partition(".")[2])
            assert np.isclose(held, float(x.replace(",", "")), rtol=0, atol=half).any(), said


@pytest.mark.costly
@pytest.mark.parametrize("case", CASES)
def test_the_main_news_comes_first(case):
    (frame, options), (severity, topic, words) = CASES[case]
    report = pm.report(frame, **options)
    first = report.findings.row(0, named=True)
    assert (first["severity"], first["topic"]) == (severity, topic) and words in first["text"], (
        first
    )
    assert_can_be_followed(report)


def test_everything_at_once_with_two_models_and_hostile_text():
    frame = year(6000).with_columns(pl.col("region").replace("north", "a\x0bb *c*"))
    given = {"by": pl.col("region").alias("^k$"), "time": "day", "reference": LAUNCH}
    models = {HOSTILE: "new", "twice": 2 * pl.col("new")}
    report = pm.report(frame, "amount", models, baseline="old", features="age", **given)
    assert_can_be_followed(report)
    problems = report.findings.filter(severity="problem")
    assert problems["topic"][0] == "chance" and {"time", "segment", "drift"} < set(
        problems["topic"]
    )
    assert report.tables["scores by ^k$"].columns[0] == "^k$"
    assert "\x0b" not in page(report) and r"a\x0bb" in page(report)
    assert not re.search(r"(?<!\\)[<>\[]", report.to_markdown())


def test_the_naive_guesses_are_the_mean_the_base_rate_and_the_commonest_class():
    frame = ROWS.with_columns(w=pl.col("month") + 1)
    guess = partial(pm.report, frame, weights="w", weight_kind="sampling")
    mean, rate = (np.average(frame[x], weights=frame["w"]) for x in ("y", "flag"))
    table = guess("y", "new", ["mae", "mean_error"]).tables["chance"]
    assert_same(table["baseline"].item(), np.average(np.abs(Y - mean), weights=frame["w"]))
    table = guess("flag", "p", ["brier", "accuracy", "specificity"], threshold=0.5).tables["chance"]
    assert_same(
        table["metric", "baseline"].rows(), [("brier", rate * (1 - rate)), ("accuracy", 1 - rate)]
    )
    shares = pl.struct(a=0.5, b=0.25, c=0.25)
    table = pm.report(ROWS, "shop", {"m": shares}, "log_loss").tables["chance"]
    seen = ROWS["shop"].unique_counts().to_numpy() / N
    assert_same(table["baseline"].item(), -seen @ np.log(seen))


def test_days_that_always_vary_are_judged_by_the_monitor():
    spread = pl.Series(np.random.default_rng(1).lognormal(0, 0.3, 12))[MONTH]
    frame = ROWS.with_columns(new=pl.col("y") + spread * NOISE)
    report = pm.report(frame, **MAE, **FIRST_HALF)
    assert "worse" in report.tables["changes by month"]["verdict"]
    assert "problem" not in report.findings["severity"]
    assert report.tables["monitor"]["status"].to_list() == ["reference"] * 6 + ["ok"] * 6


def test_a_change_of_mix_is_explained():
    shop = pl.when(pl.col("age") < pl.when(LATE).then(70).otherwise(25)).then(pl.lit("hard"))
    frame = noisier(shop.is_not_null()).with_columns(shop=shop.fill_null("easy"))
    report = pm.report(frame, **MAE, by="shop", reference=~LATE)
    want = pm.explain_change(frame, "y", "new", "mae", by="shop", reference=~LATE, total=True)
    assert_same(report.tables["explain_change by shop"][want.columns].rows(), want.rows())
    assert f"{want['mix'][-1]:.3f} came from a different mix" in " ".join(report.findings["text"])
    assert_can_be_followed(report)


def test_the_top_says_what_was_reviewed_and_so_does_the_markdown():
    frame = days("%Y-%m-%d")
    report = pm.report(frame, "flag", "p", "brier", time="day", reference=pl.col("month") < 3)
    scope = (
        "A review of the model “p” on 2,400 rows from 2024-01-01 to 2024-10-26. The base rate "
        f"of positives is {100 * ROWS['flag'].mean():.1f}%. The reference, which is taken as "
        "normal, is the 600 rows from 2024-01-01 to 2024-03-15."
    )
    lines = report.to_markdown().splitlines()
    assert scope in page(report) and scope == lines[2] and len(report.tables["scores by day"]) == 10
    assert sum(line.startswith("- ") for line in lines) == len(report.findings)
    assert lines[-1].startswith(f"| brier | p | {report.tables['overall']['value'].item():.3f} |")


def test_the_top_explains_the_score_and_sizes_a_weak_segment():
    report = pm.report(noisier(pl.col("shop") == "b"), **MAE, by="shop")
    rows = (ROWS["shop"] == "b").sum()
    assert f"That is {rows} rows, or {rows / N:.0%} of them all." in report.findings["text"][0]
    assert "how far off a prediction is" in page(report)
    renamed = pm.report(ROWS, "y", "new", {"mae": pm.r2})
    assert "how far off" not in page(renamed) and "Higher is better." in renamed.to_markdown()


def test_a_table_of_counts_keeps_its_segments():
    counts = ROWS.group_by("shop", "flag", said=pl.col("p") > 0.4).len()
    given = {"by": "shop", "weights": "len", "weight_kind": "frequency"}
    got = pm.report(counts, "flag", "said", "accuracy", **given).tables["scores by shop"]
    want = pm.evaluate(ROWS, "flag", pl.col("p") > 0.4, "accuracy", by="shop", ci=0.95)
    assert_same(got["value", "lower"].rows(), want["value", "lower"].rows())


def test_a_warning_of_polars_is_passed_on_and_is_no_finding():
    with pl.Config(warn_unstable=True), pytest.warns(pl.exceptions.UnstableWarning):
        report = pm.report(ROWS, "y", pl.col("new") + 0, "mae")
    assert "unstable" not in page(report)


@pytest.mark.slow
def test_a_healthy_model_seldom_gets_a_problem():
    def has_problem(seed):
        rng = np.random.default_rng(seed)
        y, (new, old) = rng.normal(0, 3, N), rng.normal(size=(2, N))
        frame = ROWS.with_columns(y=y, new=y + new, old=y + old)
        report = pm.report(
            frame, "y", "new", by="shop", baseline="old", features="age", **FIRST_HALF
        )
        return "problem" in report.findings["severity"]

    assert sum(map(has_problem, range(60))) <= 6


def test_a_feature_of_rounded_numbers_is_searched_by_ranges():
    income = np.round(np.random.default_rng(0).lognormal(0, 0.5, N), 1) * 10
    report = pm.report(ROWS.with_columns(income=income), **MAE, features="income")
    assert "segment" not in report.findings.filter(severity="untested")["topic"]


def test_a_second_frame_needs_no_baseline_and_says_what_else_it_lacks():
    now, then = noisier(True, 1.4).filter(LATE), ROWS.remove(LATE).drop("old")
    given = MAE | {"baseline": "old", "features": "age"}
    texts = pm.report(now, **given, reference=then).findings.filter(severity="problem")["text"]
    assert texts[0].startswith("Since the reference, the model does worse")
    found = pm.report(now, **given, reference=then.drop("y")).findings
    assert found.filter(severity="untested")["text"].item().endswith("the reference lacks y.")


def test_rows_with_no_time_are_not_after_the_reference_and_zones_may_differ():
    frame = noisier(pl.col("month") == 0, 9).with_columns(pl.col("month").replace(0, None))
    changes = pm.report(frame, **MAE, **FIRST_HALF).tables["changes"]
    assert_same(changes["value"].item(), np.abs(NOISE[MONTH >= 6]).mean())
    at = pl.datetime(2024, pl.col("month") + 1, 1)
    now = ROWS.filter(LATE).with_columns(at=at.dt.replace_time_zone("UTC"))
    report = pm.report(now, **MAE, time="at", reference=ROWS.remove(LATE).with_columns(at=at))
    assert report.tables["changes by at"]["verdict"].to_list() == ["unclear"] * 4


def texts_of(frame, severity, **options):
    return " ".join(pm.report(frame, **options).findings.filter(severity=severity)["text"])


def test_a_small_segment_is_searched_too():
    frame = ROWS.with_columns(
        shop=pl.when(pl.int_range(N) < 20).then(pl.lit("d")).otherwise("shop")
    )
    frame = frame.with_columns(pl.col("new") + 9 * (pl.col("shop") == "d"))
    assert "than it should where shop is d" in texts_of(frame, "problem", **MAE, by="shop")


def test_small_periods_do_not_hide_a_drift_that_they_share():
    x = pl.Series(np.random.default_rng(1).normal(size=N))
    frame = ROWS.with_columns(day=pl.int_range(N) // 20, x=x)
    now, then = frame.head(600).with_columns(pl.col("x") + 0.45), frame.tail(1800).select("x")
    report = pm.report(now, **MAE, time="day", features="x", reference=then)
    want = pm.drift(now, then, "x")["value"].item()
    assert f"The drift score reaches {want:.3f}." in report.findings["text"][0]
    assert_can_be_followed(report)


def test_the_checks_that_weights_and_units_rule_out_are_listed():
    watched = {"features": "age", "reference": ~LATE}
    weighted = pm.report(ROWS, **MAE, **watched, weights="p", weight_kind="sampling").findings
    assert weighted.filter(topic="drift")["severity"].to_list() == ["untested"]
    frame = ROWS.with_columns(user=pl.int_range(N) // 20)
    said = texts_of(frame, "untested", y_true="flag", y_pred="p", per="user", **watched)
    assert "in a range of a feature" in said and "the probabilities" in said


def test_the_words_claim_no_order_in_time_that_is_not_known():
    frame = noisier(LATE).with_columns(name=pl.date(2024, pl.col("month") + 1, 1).dt.strftime("%b"))
    said = texts_of(frame, "problem", **MAE, time="name")
    assert "MAE was higher" in said and not re.search("latest|since|over", said)
    said = texts_of(frame, "note", **MAE, time="month", reference=LATE)
    assert "Outside the reference, the model does better" in said and "Since" not in said


def test_months_as_text_and_a_reference_of_other_dtypes():
    frame = noisier(LATE).with_columns(
        day=pl.date(2024, pl.col("month") + 1, 1 + pl.int_range(N) % 28)
    )
    months = frame.with_columns(pl.col("day").dt.strftime("%Y-%m"))
    said = texts_of(months, "problem", **MAE, time="day", reference=pl.col("day") < "2024-07")
    assert "has been higher since about day 2024-09" in said
    frame = frame.with_columns(shop=pl.int_range(N) % 3)
    then = frame.remove(LATE).cast({"shop": pl.Float64, "day": pl.String})
    report = pm.report(frame.filter(LATE), **MAE, by="shop", time="day", reference=then)
    assert report.tables["changes by shop"]["shop", "verdict"].rows() == [
        (x, "worse") for x in range(3)
    ]


@pytest.mark.parametrize(
    ("of_shop", "of_rest", "want"), [(0.98, 0.99, "untested"), (0.1, 0.115, "note")]
)
def test_a_gap_is_a_share_of_the_way_to_the_best_value(of_shop, of_rest, want):
    # The first doubles the errors. The second adds 1.7% to them, though it is 13% of the accuracy.
    # Labels do not tell how hard a row is, so neither gap can be put down to the model.
    right = [np.arange(20_000) < round(20_000 * x) for x in (of_shop, of_rest)]
    y = np.arange(40_000) % 2 == 0
    frame = pl.DataFrame(
        {"shop": np.repeat(["a", "b"], 20_000), "y": y, "p": y == np.concatenate(right)}
    )
    findings = pm.report(frame, "y", "p", metrics="accuracy", by="shop").findings
    found = findings.filter(pl.col("text").str.contains("clearly worse where shop is a"))
    assert found["severity"].to_list() == [want]
