"""`compute` runs few rows and many on different engines, which must agree."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, roc_auc_score

import polars_metrics as pm

pytestmark = pytest.mark.parametrize("rows", [100, 20_000])


@pytest.mark.parametrize(
    ("name", "peer"), [("roc_auc", roc_auc_score), ("mae", mean_absolute_error)]
)
def test_a_reused_query_reads_the_new_arrays(name, peer, rows):
    for seed in range(2):
        y, p = np.arange(rows) % 2, np.random.default_rng(seed).random(rows)
        assert pm.compute(name, y, p) == pytest.approx(peer(y, p), rel=1e-12)


def test_bad_data_raises_its_sentence(rows):
    ones = np.ones(rows)
    with pytest.raises(pl.exceptions.InvalidOperationError, match=r"^mae: `weights` holds a neg"):
        pm.compute("mae", ones, ones, weights=-ones)
