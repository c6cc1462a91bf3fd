"""Every chart renders, with the right data in it."""

import subprocess
import sys
from datetime import date
from xml.sax.saxutils import escape

import numpy as np
import polars as pl
import pytest
import vl_convert
from calls import make_frame

import polars_metrics as pm

KEY, ODD = "a.b[0]", "<i>it's ${x}"
FRAME = make_frame(1, n=300, holes=0.05).with_columns(
    pl.Series(KEY, [ODD, None, "plain"] * 100),
    day=pl.lit(date(2024, 1, 1)) + pl.duration(days="g"),
    other=1 - pl.col("prob"),
)
BY_KEY = FRAME.lazy().group_by(KEY)


def scores(**options):
    return pm.evaluate(FRAME.lazy(), "flag", ["prob", "other"], ["brier", "roc_auc"], **options)


def marks(chart):
    return pl.DataFrame(
        max(chart.to_dict()["datasets"].values(), key=len), infer_schema_length=None
    )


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
        lambda: pm.plot.pr_curve(BY_KEY.agg(pm.pr_curve("flag", "prob"))),
        lambda: pm.plot.calibration_curve(BY_KEY.agg(pm.calibration_curve("flag", "prob"))),
        lambda: pm.plot.confusion_matrix(BY_KEY.agg(pm.confusion_matrix("tree", "tree_hat"))),
    ],
)
def test_renders_with_users_text_as_it_is(chart):
    svg = vl_convert.vegalite_to_svg(chart().to_dict())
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
    ],
)
def test_a_curves_axes(name, x, y):
    frame = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    spec = getattr(pm.plot, name)(frame.select(getattr(pm, name)("y", "p"))).to_dict()
    encoding = spec.get("layer", [spec])[-1]["encoding"]
    assert (encoding["x"]["field"], encoding["y"]["field"]) == (x, y)
