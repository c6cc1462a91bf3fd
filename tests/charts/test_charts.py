"""Every chart renders, with the right data in it."""

import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from xml.sax.saxutils import escape

import numpy as np
import polars as pl
import pytest
import vl_convert
from calls import make_frame

import polars_metrics as pm

KEY, ODD = "a.b[0]", "</script><i>${x}"
FRAME = make_frame(1, n=300, holes=0.05).with_columns(
    pl.Series(KEY, [ODD, None, "plain"] * 100),
    day=pl.lit(date(2024, 1, 1)) + pl.duration(days="g"),
    other=1 - pl.col("prob"),
)
BY_KEY = FRAME.lazy().group_by(KEY)


def scores(**options):
    return pm.evaluate(FRAME.lazy(), "flag", ["prob", "other"], ["brier", "roc_auc"], **options)


def marks(chart):
    values = max(chart.to_dict()["datasets"].values(), key=lambda rows: len(str(rows)))
    rows = json.loads(values) if isinstance(values, str) else values
    return pl.DataFrame(rows, infer_schema_length=None)


def drawn(chart):
    return vl_convert.vegalite_to_svg(chart.to_dict())


def words(chart):
    return re.findall(r"<text[^>]*>([^<]*)</text>", drawn(chart))


@pytest.mark.costly
@pytest.mark.parametrize(
    "chart",
    [
        lambda: pm.plot.by_segment(scores(by=KEY, ci=0.9, total=True)),
        lambda: pm.plot.by_segment(scores(by=[KEY, "g"])),
        lambda: pm.plot.over_time(scores(by=[KEY, "day"], ci=0.9, total=True), "day"),
        lambda: pm.plot.over_time(scores(by=["g", KEY])),
        lambda: pm.plot.over_time(scores(by=KEY)),
        lambda: pm.plot.differences(pm.compare(FRAME, "flag", "prob", "other", "brier", by=KEY)),
        lambda: pm.plot.roc_curve(BY_KEY.agg(pm.roc_curve("flag", pl.col("prob", "other")))),
        lambda: pm.plot.differences(pm.compare_groups(FRAME, "flag", "prob", "brier", by=KEY)),
        lambda: pm.plot.leaderboard(
            pm.leaderboard(FRAME, "flag", ["prob", "other"], "brier", by=KEY)
        ),
        lambda: pm.plot.drift(
            pm.drift(FRAME, FRAME, ["real", "prob"], ["psi", "wasserstein"], by=KEY)
        ),
        lambda: pm.plot.gate(pm.gate(FRAME, "flag", "prob", "other", "brier", margin=0, by=KEY)),
        lambda: pm.plot.gain_curve(BY_KEY.agg(pm.gain_curve("flag", "prob"))),
        lambda: pm.plot.pr_curve(BY_KEY.agg(pm.pr_curve("flag", "prob"))),
        lambda: pm.plot.calibration_curve(BY_KEY.agg(pm.calibration_curve("flag", "prob"))),
        lambda: pm.plot.confusion_matrix(BY_KEY.agg(pm.confusion_matrix("tree", "tree_hat"))),
    ],
)
def test_renders_with_users_text_as_it_is(chart):
    svg = drawn(made := chart())
    assert "</script><i>" not in made.to_html()
    assert f"{escape(ODD)}" in svg
    assert KEY in svg
    assert "NaN" not in svg


def test_the_marks_are_the_tables_numbers():
    table = scores(by="g", ci=0.9).collect()
    shown = marks(pm.plot.by_segment(table))
    for name in ("value", "lower", "upper"):
        assert shown[name].to_list() == table[name].to_list()
    cells = marks(pm.plot.confusion_matrix(FRAME.select(pm.confusion_matrix("grade", "grade_hat"))))
    assert cells["count"].sum() == len(FRAME.drop_nulls(["grade", "grade_hat"]))


def test_a_curve_of_a_million_points_is_thinned_and_keeps_its_area():
    rng = np.random.default_rng(0)
    rare = rng.random(1_000_000) < 0.001
    frame = pl.DataFrame({"y": rare, "s": 3 * rare + rng.normal(size=len(rare))})
    shown = marks(pm.plot.roc_curve(frame.select(pm.roc_curve("y", "s"))))
    assert len(shown) <= 400
    assert shown.select("fpr", "tpr")[[0, -1]].rows() == [(0, 0), (1, 1)]
    area = (shown["fpr"].diff() * (shown["tpr"] + shown["tpr"].shift()) / 2).sum()
    assert area == pytest.approx(frame.select(pm.roc_auc("y", "s")).item(), abs=1e-3)


def test_the_wrong_table_is_named():
    with pytest.raises(ValueError, match=r"result of pm\.compare"):
        pm.plot.differences(scores())
    with pytest.raises(ValueError, match=r"pm\.roc_curve"):
        pm.plot.roc_curve(scores())
    with pytest.raises(ValueError, match="one of the table's keys"):
        pm.plot.over_time(scores())


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["altair", "dask", "pandas", "pyarrow", "scipy", "sklearn"]))
import polars as pl, polars_metrics as pm
pm.plot.by_segment(pm.evaluate(pl.DataFrame({"y": [1, 2]}), "y", 0, "mae", ci=0.9))
"""


def test_without_altair_only_charts_fail_and_say_what_to_install():
    run = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert "pip install altair" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("roc_curve", "fpr", "tpr"),
        ("pr_curve", "recall", "precision"),
        ("calibration_curve", "predicted", "observed"),
        ("gain_curve", "share", "gain"),
    ],
)
def test_a_curves_axes(name, x, y):
    frame = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    spec = getattr(pm.plot, name)(frame.select(getattr(pm, name)("y", "p"))).to_dict()
    encoding = spec.get("layer", [spec])[-1]["encoding"]
    assert (encoding["x"]["field"], encoding["y"]["field"]) == (x, y)


def keyed(keys, name="k"):
    frame = pl.DataFrame({name: keys}).with_columns(y=0, p=pl.int_range(pl.len()))
    return pm.evaluate(frame, "y", "p", "mae", by=name)


CLOCK_CHANGE = pl.Series([datetime(2024, 10, 27, h, tzinfo=UTC) for h in range(3)])


@pytest.mark.parametrize(
    "keys",
    [
        [timedelta(0), timedelta(hours=1), timedelta(days=2)],
        [time(1), time(1, 0, 1), time(2)],
        CLOCK_CHANGE.dt.convert_time_zone("Europe/Paris"),
        pl.Series([1, 2, 3_000_000]).cast(pl.Datetime("ms")),
        ["null", '"null"', "constructor"],
        [b"\xff", b"a", b""],
        [[1], [1, 2], []],
        [{"a": 1}, {"a": 2}, {"a": None}],
        [Decimal("0.1"), Decimal("0.2"), Decimal("0.3")],
    ],
    ids=lambda keys: str(pl.Series(keys).dtype),
)
def test_any_key_is_drawn_apart_from_the_others(keys):
    table = keyed(pl.Series(keys).extend_constant(None, 1))
    assert len({x for x in words(pm.plot.by_segment(table)) if "(n=1)" in x}) == 4
    along = pm.plot.over_time(table)
    assert marks(along)["time"].n_unique() == 3 and "NaN" not in drawn(along)


def test_a_horizon_has_a_unit_and_a_column_name_stays_text():
    chart = pm.plot.over_time(keyed([timedelta(1), timedelta(3)], "</script>h"))
    assert marks(chart)["time"].to_list() == [1, 3]
    assert "</script>h" not in chart.to_html()
    assert "&lt;/script&gt;h (days)" in drawn(chart).replace("\N{WORD JOINER}", "")


def test_a_segment_shows_its_size_and_that_it_is_undefined():
    frame = pl.DataFrame({"k": [*"aab"], "y": [0, 1, 1], "p": [0.1, 0.9, 0.5]})
    shown = words(pm.plot.by_segment(pm.evaluate(frame, "y", "p", "roc_auc", by="k")))
    assert {"a (n=2)", "b (n=1)"} <= set(shown) and shown.count("the metric is undefined") == 1


def test_one_wild_interval_does_not_set_the_axis():
    table = (
        scores(by="g", ci=0.9).collect().filter(metric="brier", model="prob").drop_nulls("upper")
    )
    wild = table.with_columns(upper=pl.when(pl.col("g") == 0).then(1e9).otherwise("upper"))
    shown = marks(pm.plot.by_segment(wild))
    assert shown["to"][0] < 2 and shown["to"][1:].equals(table["upper"][1:])


def test_differences_name_both_sides():
    table = pm.compare(FRAME, "flag", "prob", "other", "brier")
    assert "prob minus other" in words(pm.plot.differences(table, baseline="other"))
    groups = pm.compare_groups(FRAME, "flag", "prob", "brier", by="g")
    assert "prob minus reference" in words(pm.plot.differences(groups))


def test_roc_curves_show_their_area_and_never_share_a_colour():
    frame = FRAME.with_columns(k=pl.int_range(300) % 14)
    table = frame.group_by("k").agg(pm.roc_curve("flag", "prob"), pm.roc_auc("flag", "prob"))
    chart = pm.plot.roc_curve(table)
    assert {f"{k} (AUC {auc:.3f})" for k, auc in table["k", "roc_auc"].rows()} <= set(words(chart))
    lines = re.findall(r'aria-roledescription="line mark"[^>]*? stroke="([^"]+)"', drawn(chart))
    assert len(set(lines)) == 14 + 1


def test_a_rare_class_has_its_base_rate_and_axes_that_fit():
    frame = pl.DataFrame({"y": ([1] + [0] * 49) * 20, "p": np.linspace(0.01, 0.03, 1000)})
    assert "base rate 2%" in words(pm.plot.pr_curve(frame.select(pm.pr_curve("y", "p"))))
    chart = pm.plot.calibration_curve(frame.select(pm.calibration_curve("y", "p")))
    assert chart.to_dict()["layer"][-1]["encoding"]["x"]["scale"]["domain"][1] < 0.03
    assert marks(chart)["lower"].item() == pytest.approx(
        0.012984, abs=1e-6
    )  # Wilson's, 20 of 1000.


def test_over_time_has_a_panel_for_each_segment_and_marks_alerts():
    frame = pl.DataFrame({"t": [1, 2, 3] * 40, "shop": ["a"] * 60 + ["b"] * 60, "y": 0})
    is_bad = (pl.col("t") == 3) & (pl.col("shop") == "b")
    frame = frame.with_columns(p=pl.int_range(120) % 2 + 9 * is_bad)
    keys = {"by": ["t", "shop"]}
    alerts = pm.compare_groups(
        frame, "y", "p", "mae", **keys, reference=pl.col("t") == 1, within="shop"
    )
    table = pm.evaluate(frame, "y", "p", "mae", **keys, ci=0.95)
    for chart in (
        pm.plot.over_time(table, alerts=alerts, limit=2),
        pm.plot.over_time(alerts, limit={"mae": 2}),
    ):
        assert chart.to_dict()["facet"]["row"]["field"] == "segment"
        flagged = marks(chart).filter("is_alert")
        assert flagged["time", "segment", "reference", "limit"].rows() == [(3, "b", 0.5, 2)]
        assert drawn(chart).count("alert: worse") == 1
    with pytest.raises(ValueError, match="`limit` names 'rmse'"):
        pm.plot.over_time(table, limit={"rmse": 1})


def test_a_control_character_in_a_label_is_drawn_as_its_escape():
    frame = pl.DataFrame({"k\x07": ["a\x0bb", "c"] * 5, "y": 1.0, "p": 2.0})
    chart = pm.plot.by_segment(pm.evaluate(frame, "y", "p", "mae", by="k\x07"))
    assert r"a\x0bb" in vl_convert.vegalite_to_svg(chart.to_dict())
