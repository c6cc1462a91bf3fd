"""A message names the cause, and its cure works."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor

import polars_metrics as pm

ROWS = pl.DataFrame({"y": [0, 1, 1, 1] * 9, "p": [0.1, 0.3, 0.6, 0.8] * 9, "q": 0.5})


def test_level_and_ci_are_each_sent_to_the_other():
    with pytest.raises(TypeError, match=r"'level'.* ci=0\.95"):
        pm.evaluate(ROWS, "y", "p", "mae", level=0.95)
    assert "lower" in pm.evaluate(ROWS, "y", "p", "mae", ci=0.95)
    for table in (pm.compare, partial(pm.gate, margin=0.1)):
        with pytest.raises(TypeError, match=r"'ci'.* level=0\.95"):
            table(ROWS, "y", "p", "q", "mae", ci=0.95)
        assert table(ROWS, "y", "p", "q", "mae", level=0.95)["n"].item() == 36


@pytest.mark.parametrize("kind", [np.array, list, pl.Series])
def test_data_is_sent_to_compute(kind):
    with pytest.raises(TypeError, match=r"pm\.compute"):
        pm.mae(kind([1.0]), kind([3.0]))
    assert pm.compute("mae", kind([1.0]), kind([3.0])) == 2


@pytest.mark.parametrize("thresholds", [[0.2, 0.5], np.array([0.2, 0.5])])
def test_several_thresholds_are_sent_to_a_metric_for_each(thresholds):
    with pytest.raises(TypeError, match=r"partial\(pm\.recall, threshold=t\)"):
        pm.evaluate(ROWS, "y", "p", "recall", threshold=thresholds)
    metrics = {str(t): partial(pm.recall, threshold=t) for t in thresholds}
    assert pm.evaluate(ROWS, "y", "p", metrics)["value"].to_list() == pytest.approx([1, 2 / 3])


def test_an_unknown_option_in_a_partial_is_named_beside_the_known_ones():
    with pytest.raises(ValueError, match=r"no option 'scale'.*options are: weights\.$"):
        pm.evaluate(ROWS, "y", "q", partial(pm.mae, scale=2))
    assert pm.evaluate(ROWS, "y", "q", partial(pm.mae, weights="p"))["value"].item() == 0.5


def test_no_display_setting_hides_the_cause():
    bad, x = pl.DataFrame({"y": [1.0], "p": [-1.5]}), np.zeros((1, 1))
    model = DummyRegressor(strategy="constant", constant=-1.5).fit(x, [1.0])
    failure = partial(pytest.raises, pl.exceptions.InvalidOperationError)
    with pl.Config(fmt_table_cell_list_len=0, fmt_str_lengths=5):
        with failure(match=r"^brier: `y_pred` holds a probability[^\n]*\.$"):
            pm.compute("brier", [1], [1.5])
        with failure(match=r"^poisson_deviance: `y_pred`[^\n]*\.$"):
            pm.scorer("poisson_deviance")(model, x, [1.0])
        for frame in (bad, bad.lazy()):
            for expr in (pm.brier("y", "p"), pm.confidence_interval("y", "p", "brier")):
                with failure(match=r"^[^\n]*holds a probability"):
                    frame.select(expr).lazy().collect()
                with failure(match=r"^[^\n]*holds a probability"):
                    frame.group_by("y").agg(expr).lazy().collect()
