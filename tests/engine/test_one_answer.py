"""A DataFrame, a LazyFrame and Dask give the same table or the same error, on spoiled data too."""

import math
import re
from functools import partial

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from calls import holds_rows
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("error::polars_metrics.MetricsWarning")

RNG, N = np.random.default_rng(0), 240
TRUTH = RNG.random(N) < 0.4
ROWS = pl.DataFrame(
    {
        "region": np.repeat(list("nsw"), N // 3),
        "day": np.arange(N) % 8,
        "user": pl.Series(np.arange(N) // 4).replace([0, 1, 30], None),
        "unit": np.arange(N) // 8,
        "w": RNG.integers(1, 4, N) * 1.0,
        "y": np.where(TRUTH, "yes", "no"),
        "new": (0.3 + 0.4 * TRUTH + RNG.normal(0, 0.15, N)).clip(0.01, 0.99),
        "old": (0.4 + 0.2 * TRUTH + RNG.normal(0, 0.15, N)).clip(0.01, 0.99),
    }
)
SOUTH, PLACE = pl.col("region") == "s", pl.int_range(pl.len())


def where(condition, **values):
    return [pl.when(condition).then(x).otherwise(k).alias(k) for k, x in values.items()]


SPOILS = {
    "none": [],
    "a few missing": where(PLACE % 40 == 0, new=None),
    "half missing": where(SOUTH & (PLACE % 2 == 0), new=None),
    "no baseline": where(SOUTH, old=None),
    "NaN": where(PLACE == 100, new=math.nan),
    "one class": where(SOUTH, y=pl.lit("no")),
    "bad probability": where(PLACE == 200, old=1.5),
    "respelled": [pl.col("y").str.to_uppercase()],
}
TABLES = {
    "evaluate": partial(pm.evaluate, y_pred=["new", "old"], ci=0.95),
    "compare": partial(pm.compare, y_pred="new", baseline="old"),
    "gate": partial(pm.gate, y_pred="new", baseline="old", margin=0.05),
    "sample_size": partial(pm.sample_size, y_pred="new", baseline="old", difference=0.05),
    "compare_groups": partial(pm.compare_groups, y_pred=["new", "old"]),
    "monitor": partial(pm.monitor, y_pred=["new", "old"], time="day", reference=6),
}
METRICS = {"brier": "brier", "f1": partial(pm.f1, threshold=0.5), "roc_auc": "roc_auc"}
DESIGNS = [
    {},
    {"cluster": "user"},
    {"order_by": "unit"},
    {"per": "unit"},
    {"weights": "w", "weight_kind": "frequency"},
    {"weights": "w", "weight_kind": "sampling", "cluster": "user"},
]


def outcome(call):
    try:
        return call()
    except pl.exceptions.InvalidOperationError as error:
        return str(error)


def check_one_answer(table, metric, spoil, design, has_total):
    rows = ROWS.with_columns(SPOILS[spoil])
    options = {
        "y_true": "y",
        "metrics": METRICS[metric],
        "pos_label": "yes",
        "by": "region",
        **design,
    }
    if has_total and table in ("evaluate", "compare", "gate") and metric != "roc_auc":
        options["total"] = True
    call = partial(TABLES[table], **options)
    # In Arrow's types a NaN is not missing, and a List or an integer stays what it is.
    parts = dd.from_pandas(rows.to_pandas(use_pyarrow_extension_array=True), npartitions=4)
    eager = outcome(lambda: call(rows))
    for other in (
        outcome(lambda: call(rows.lazy()).collect(engine="in-memory")),
        outcome(lambda: pl.from_pandas(call(parts).compute(scheduler="sync"), nan_to_null=False)),
    ):
        if isinstance(eager, str) or isinstance(other, str):
            assert isinstance(eager, str) and other == eager and "\n" not in eager
        else:
            assert_frame_equal(other, eager, rel_tol=1e-7, abs_tol=1e-9)
    is_mistaken = spoil == "respelled" or (spoil, metric) == ("bad probability", "brier")
    assert isinstance(eager, str) == is_mistaken
    if not is_mistaken and table not in ("gate", "monitor"):
        numbers = eager.select(
            pl.selectors.by_name("value", "lower", "n_needed", require_all=False)
        )
        lacks_one = numbers.select(pl.any_horizontal(~pl.all().is_finite().fill_null(False)))
        assert eager.filter(lacks_one.to_series())["reason"].null_count() == 0


CALLS = given(
    *(st.sampled_from(list(x)) for x in (TABLES, METRICS, SPOILS, DESIGNS)), st.booleans()
)
test_one_answer = settings(max_examples=12)(CALLS(check_one_answer))
test_one_answer_at_length = pytest.mark.slow(settings(max_examples=150)(CALLS(check_one_answer)))


@pytest.mark.parametrize("options", [{}, {"per": "unit"}, {"cluster": "user", "ci": 0.9}])
@pytest.mark.parametrize("metric", ["mae", "median_absolute_error"])
def test_a_total_reads_the_same_random_sample_as_its_segments(metric, options):
    calls = []

    def drawn():
        calls.append(None)
        return ROWS.sample(fraction=0.5)

    rows = pl.defer(drawn, schema=ROWS.schema)
    table = pm.evaluate(rows, 0, "new", metric, by="region", total=True, **options).collect()
    *parts, (value, n) = table.select("value", "n").rows()
    assert len(calls) == 1 and n == sum(n for _, n in parts)
    assert metric != "mae" or value == pytest.approx(sum(x * n for x, n in parts) / n)


@pytest.mark.parametrize("design", [{"cluster": "user"}, {"order_by": "day"}])
def test_clusters_of_sums_hold_no_rows_and_need_no_key_on_dask(design):
    score = partial(pm.evaluate, y_true=0, y_pred="new", metrics="rmse", ci=0.95, **design)
    assert not holds_rows(score(ROWS.lazy(), by="region", total=True))
    of_rows = ROWS.select(pm.confidence_interval(0, "new", "rmse", **design)).item()
    on_dask = score(dd.from_pandas(ROWS.to_pandas(), npartitions=7)).compute(scheduler="sync")
    assert on_dask[list(of_rows)].iloc[0].to_dict() == pytest.approx(of_rows)


@pytest.mark.parametrize("options", [{}, {"ci": 0.95}, {"ci": 0.95, "cluster": "user"}])
def test_a_filter_on_a_key_reaches_the_scan(options, tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    table = pm.evaluate(pl.scan_parquet(tmp_path), 0, "new", "mae", by="region", **options)
    assert re.search(r"SELECTION: .*region", table.filter(SOUTH).explain())
