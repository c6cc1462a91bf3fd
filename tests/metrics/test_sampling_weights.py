"""A sampling weight is no number of copies, so its scale means nothing."""

from functools import partial
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from calls import assert_same, value

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 40
Y = RNG.integers(0, 3, N)
P, W = np.where(RNG.random(N) < 0.6, Y, RNG.integers(0, 4, N)), RNG.integers(2, 9, N) * 1.0
FRAME = pl.DataFrame({"y": Y, "p": P, "w": W, "flag": Y == 0, "s": RNG.random(N), "g": 0})
FRAME = FRAME.with_columns(
    ratings=pl.struct("y", "p"),
    text=pl.format("a b c d {}", "y"),
    answer=pl.format("a b x d {}", "p"),
)
SAMPLING = {"weights": "w", "weight_kind": "sampling"}


def test_a_row_makes_no_pair_with_itself():
    i, j = np.array(list(permutations(range(N), 2))).T
    want = np.average((Y[i] == Y[j]) == (P[i] == P[j]), weights=W[i] * W[j])
    for options in ({}, {"ci": 0.95}, {"per": "g"}):
        table = pm.evaluate(FRAME.lazy(), "y", "p", "rand_index", **SAMPLING, **options)
        assert_same(table.collect()["value"].item(), want)
    found = value(FRAME, pm.confidence_interval("y", "p", "rand_index", **SAMPLING))
    assert_same(found["value"], want)


@pytest.mark.parametrize(
    "call",
    [
        ("y", "p", "adjusted_rand_index"),
        ("y", "p", "fowlkes_mallows"),
        (None, "ratings", "krippendorff_alpha"),
        (None, "ratings", partial(pm.krippendorff_alpha, level="ordinal")),
        ("flag", "s", partial(pm.ece, strategy="quantile", n_bins=7)),
        pytest.param(("text", "answer", "bleu"), marks=pytest.mark.slow),
    ],
)
def test_the_scale_changes_no_value_or_bound(call):
    small, large = (
        pm.evaluate(
            FRAME.with_columns(pl.col("w") * scale), *call, ci=0.9, n_resamples=16, **SAMPLING
        )["value", "lower", "upper"].row(0)
        for scale in (1 / 64, 512)
    )
    assert None not in small
    assert_same(large, list(small))


def test_chance_information_needs_counts():
    score = partial(pm.evaluate, FRAME, "y", "p", "adjusted_mutual_information", weights="w")
    with pytest.raises(ValueError, match=r"sampling weights.*use adjusted_rand_index"):
        score(weight_kind="sampling")
    copies = FRAME[np.repeat(np.arange(N), W.astype(int))]
    want = value(copies, pm.adjusted_mutual_information("y", "p"))
    assert_same(score(weight_kind="frequency")["value"].item(), want)


@pytest.mark.slow
def test_the_scale_changes_nothing_with_a_judge():
    frame = FRAME.with_columns(checked=pl.when(pl.col("s") < 0.5).then("text"))
    small, large = (
        pm.evaluate(
            frame.with_columns(pl.col("w") * scale),
            *("checked", "answer", "bleu"),
            proxy="text",
            **SAMPLING,
        )["value"].item()
        for scale in (0.01, 100)
    )
    assert_same(small, large)
