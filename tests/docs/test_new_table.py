"""The table that docs/adding-a-table.md builds is right, and has what the page promises."""

import manual
import numpy as np
import polars as pl
import pytest
from scipy import stats

PAGE = manual.ROOT / "docs" / "adding-a-table.md"
ROWS = 200
random = np.random.default_rng(0)
Y = random.random(ROWS) < 0.4
NEW, OLD = (np.clip(0.3 + gap * Y + random.normal(0, 0.2, ROWS), 0, 1) for gap in (0.4, 0.2))
FRAME = pl.DataFrame({"g": np.arange(ROWS) % 2, "y": Y, "new": NEW, "old": OLD})


@pytest.fixture(scope="module")
def equivalence():
    names = {}
    exec(manual.EXAMPLE.search(PAGE.read_text(encoding="utf-8"))["code"], names)
    return names["equivalence"]


@pytest.mark.parametrize("models", [("new", "old"), ("old", "new")])
def test_it_is_two_one_sided_t_tests(equivalence, models):
    losses = [(FRAME[name].to_numpy() - Y) ** 2 for name in models]
    low, high = stats.ttest_rel(*losses).confidence_interval(0.9)
    for factor, verdict in [(1.001, "equivalent"), (0.999, "unclear")]:
        margin = factor * max(-low, high)
        table = equivalence(FRAME, "y", *models, "brier", margin=margin, method="normal")
        assert table.select("floor", "ceiling").row(0) == pytest.approx((low, high))
        assert table.select("verdict", "reason").row(0) == (verdict, None)


def test_harm_follows_each_metrics_direction(equivalence):
    def auc(score):
        return stats.mannwhitneyu(score[Y], score[~Y]).statistic / (Y.sum() * (~Y).sum())

    table = equivalence(FRAME, "y", "new", "old", ["brier", "roc_auc"], margin=0.1)
    harms = [np.mean((NEW - Y) ** 2 - (OLD - Y) ** 2), auc(OLD) - auc(NEW)]
    assert table["harm"].to_list() == pytest.approx(harms)


@pytest.mark.parametrize(("column", "side"), [("new", "model"), ("old", "baseline")])
def test_half_the_predictions_missing_is_untested(equivalence, column, side):
    gaps = FRAME.with_columns(pl.when(pl.int_range(ROWS) % 4 != 1).then(column))
    table = equivalence(gaps, "y", "new", "old", "brier", margin=0.9, by="g")
    assert table.select("verdict", pl.col("floor").is_null(), "n", "reason").rows() == [
        ("equivalent", False, 100, None),
        ("untested", True, 50, f"the {side} leaves 50 of 100 rows unscored, past max_missing"),
    ]


def test_it_stays_lazy_and_names_the_model_with_a_bad_probability(equivalence):
    frame = FRAME.lazy().with_columns(percent=100 * pl.col("new"))
    query = equivalence(frame, "y", {"a": "new", "b": "percent"}, "old", "brier", margin=0.1)
    assert isinstance(query, pl.LazyFrame)
    with pytest.raises(pl.exceptions.InvalidOperationError, match=r"^brier: .* 'b'.* 'percent'"):
        query.collect()
