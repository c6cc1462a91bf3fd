"""The control chart shows each period as the table judged it."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
import vl_convert

import polars_metrics as pm


def watched(**options):
    rng, t = np.random.default_rng(0), np.repeat(np.arange(20), 60)
    errors = 3 + rng.random((2, len(t))) + 2 * (t == 15)
    frame = pl.DataFrame({"t": t, "y": 0, "p": errors[0], "q": errors[1]}).remove(t=17)
    frame = frame.with_columns(
        day=pl.lit(date(2024, 1, 1)) + pl.duration(days="t"),
        **{"a.b": pl.Series(["</script>", None] * (len(frame) // 2))},
    )
    options = {"y_pred": "p", "metrics": "mae", **options}
    return pm.monitor(frame.lazy(), "y", time="day", every="1d", reference=12, **options)


@pytest.mark.parametrize(
    ("options", "panels"),
    [({}, 1), ({"by": "a.b", "y_pred": ["p", "q"], "metrics": ["mae", "rmse"]}, 8)],
)
def test_each_panel_marks_the_break_and_the_empty_period(options, panels):
    drawn = vl_convert.vegalite_to_svg(pm.plot.monitor(watched(**options)).to_dict())
    marks = re.findall(r'aria-label="([^"]*)"[^>]*aria-roledescription="point"', drawn)
    assert len(marks) == 19 * panels
    assert sum("worse, sudden" in x and "2024-01-16" in x for x in marks) == panels
    lines = re.findall(r'aria-label="([^"]*)"[^>]*aria-roledescription="rule mark"', drawn)
    assert sum("untested" in x and "2024-01-18" in x for x in lines) == panels


def test_a_sustained_alert_is_drawn_beyond_the_running_limits_and_dated():
    values = np.repeat([*[9, 9, 11, 11] * 8, 9.9, 9.9, *[11.6] * 10], 2)
    frame = pl.DataFrame({"t": np.arange(len(values)) // 2, "p": values})
    table = pm.monitor(frame, 0, "p", "mae", time="t", reference=32)
    drawn = vl_convert.vegalite_to_svg(pm.plot.monitor(table).to_dict())
    assert re.findall(r"worse since: (\d+)", drawn) == ["34"]
    heights = re.findall(r'judged: ([\d.]+)[^"]*worse, sustained', drawn)
    alerts = table.filter(reason="sustained")
    assert list(map(float, heights)) == pytest.approx(alerts["running_mean"].to_list())
    assert len(alerts) > 0 and (alerts["running_mean"] > alerts["running_upper"]).all()
    assert "running_upper: " in drawn


def test_the_band_is_the_limits():
    table = watched().collect()
    [marks] = pm.plot.monitor(table).to_dict()["datasets"].values()
    assert [(x["from"], x["to"]) for x in marks] == table.select("lower", "upper").rows()


def test_another_table_is_refused():
    with pytest.raises(ValueError, match=r"result of pm\.monitor"):
        pm.plot.monitor(pl.DataFrame({"value": [1.0]}))
