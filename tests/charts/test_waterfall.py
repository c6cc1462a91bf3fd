"""The waterfall joins up, from the earlier value to the later one."""

import re

import polars as pl
import pytest
import vl_convert
from calls import make_frame

import polars_metrics as pm

FRAME = make_frame(1, n=400, groups=12).lazy()


def explained(y_pred="real_hat", by="g", **options):
    return pm.explain_change(
        FRAME, "real", y_pred, "rmse", by=by, reference=pl.col("train"), **options
    )


def steps_of(chart):
    [values] = chart.to_dict()["datasets"].values()
    return pl.DataFrame(values, infer_schema_length=None)


def texts_of(chart):
    return re.findall(r"<text[^>]*>([^<]*)</text>", vl_convert.vegalite_to_svg(chart.to_dict()))


@pytest.mark.parametrize("total", [True, False])
def test_the_bars_join_up_and_the_small_ones_share_one(total):
    table = explained(total=True).collect()
    before, after = table["value_before", "value"].row(-1)
    steps = steps_of(pm.plot.explain_change(explained(total=total), top=3))
    assert steps["start"][1:].to_list() == steps["end"][:-1].to_list()
    ends = (before, after) if total else (0, after - before)
    assert (steps["start"][0], steps["end"][-1]) == pytest.approx(ends)
    largest = table.head(-1).sort(pl.col("within").abs()).row(-1, named=True)
    within = steps.filter(part="within")
    assert within["label"].gather([0, 3]).to_list() == [str(largest["g"]), "(10 others)"]
    assert within["to"][0] - within["start"][0] == pytest.approx(largest["upper"])


def test_each_model_has_its_own_steps_and_a_nan_is_undefined():
    models = {"a": "real_hat", "b": "other_hat", "c": float("nan")}
    texts = texts_of(pm.plot.explain_change(explained(models, total=True)))
    assert [texts.count(x) for x in ("(before)", "(after)", "undefined")] == [2, 2, 1]


def test_names_stay_text():
    key = pl.format("</script> {}", pl.col("g") % 2).alias("a.b[0]")
    chart = pm.plot.explain_change(explained(by=key))
    assert texts_of(chart).count("&lt;/script&gt; 1") == 2
    assert "</script> 1" not in chart.to_html()


def test_another_table_is_refused():
    with pytest.raises(ValueError, match=r"result of pm\.explain_change"):
        pm.plot.explain_change(pm.evaluate(FRAME, "real", "real_hat", "mae"))
