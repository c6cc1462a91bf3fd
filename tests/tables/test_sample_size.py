"""`sample_size`, against statsmodels' power of the paired t test."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.power import TTestPower

import polars_metrics as pm

NOISE = np.random.default_rng(0).normal(size=200)
PILOT = pl.DataFrame({"y": 0.0, "old": 10.0, "new": 10 + NOISE}).with_row_index()
sized = partial(pm.sample_size, y_true="y", y_pred="new", baseline="old", metrics="mae")


@pytest.mark.parametrize(("power", "level"), [(0.8, 0.95), (0.95, 0.99)])
@pytest.mark.parametrize("difference", [0.05, 0.7])
def test_equals_the_power_of_the_t_test(difference, power, level):
    table = sized(PILOT.lazy(), difference=difference, power=power, level=level).collect()
    solve, spread = (
        partial(TTestPower().solve_power, alpha=1 - level, power=power),
        NOISE.std(ddof=1),
    )
    assert table.columns == ["model", "metric", "n", "n_needed", "detectable", "reason"]
    assert table["n_needed"].item() == pytest.approx(solve(difference / spread) + 0.5, abs=0.7)
    assert table["detectable"].item() == pytest.approx(solve(None, 200) * spread, rel=1e-3)


def test_clusters_and_units_say_what_an_observation_is():
    plain, copies = sized(PILOT, difference=0.1).row(0, named=True), pl.concat([PILOT] * 4)
    clustered = sized(copies, difference=0.1, cluster="index").row(0, named=True)
    assert clustered["n_needed"] == pytest.approx(4 * plain["n_needed"], abs=4)
    assert sized(copies, difference={"mae": 0.1}, per="index").row(0, named=True) == pytest.approx(
        plain
    )


def test_a_pilot_with_no_variance_gives_no_size_and_says_so():
    table = sized(PILOT, y_pred="old", difference=0.1)
    assert table["n_needed", "detectable", "reason"].row(0) == (None, None, "no variance to go by")


@pytest.mark.parametrize("options", [{"difference": 0}, {"difference": 1, "power": 80}])
def test_bad_input(options):
    with pytest.raises(ValueError, match=f"^sample_size: `{list(options)[-1]}` must be"):
        sized(PILOT, **options)
