"""Files that a release has written stay readable. They are never written again."""

import json
import struct
import zlib
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from calls import assert_same
from polars.testing import assert_frame_equal
from stored_calls import ONE_OF_EACH, OTHERS, arguments

import polars_metrics as pm

FOLDER = Path(__file__).parent / "format1"
ROWS, SUMS = (pl.read_parquet(FOLDER / f"{name}.parquet") for name in ("rows", "sums"))
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
QUICK = ("r2", "f1", "log_loss", "wer")
STORED = [
    pytest.param(call, marks=[] if call.name in QUICK else pytest.mark.slow)
    for call in ONE_OF_EACH
    if str(call) in ANSWERS
]


def test_no_stored_call_has_left_the_tests():
    assert len(STORED) == len(ANSWERS)


@pytest.mark.parametrize("call", STORED, ids=str)
def test_old_sums_give_their_answers(call):
    given, baseline = arguments(call)
    assert_same(pm.evaluate(SUMS, **given)["value"].item(), ANSWERS[str(call)])
    if call.metric.variance in ("sums", "bins"):
        best = {} if call.metric.better else {"better": 1}
        for table in partial(pm.evaluate, ci=0.9), partial(pm.compare, baseline=baseline, **best):
            assert_frame_equal(table(SUMS, **given), table(ROWS, **given), rel_tol=1e-8)


@pytest.mark.parametrize("name", OTHERS)
def test_old_sums_of_weights_own_terms_and_counted_scores(name):
    table = partial(pm.evaluate, **OTHERS[name], ci=0.9, weights="w", weight_kind="frequency")
    assert_frame_equal(table(SUMS, by="g"), table(ROWS, by="g"), rel_tol=1e-8)


def test_a_row_is_as_the_page_specifies():
    df = pl.DataFrame({"y": [1.0, 2.0, 6.0, None], "p": [2.0, 2.0, 3.0, 1.0]})
    [row] = pm.summarize(df, "y", "p", "mse").rows(named=True)
    call = json.loads(row["pm_call"])
    assert dict(zip(call.pop("sums"), row["pm_sums"], strict=True)) == pytest.approx(
        {
            "cov(error^2, error^2)": 82 / 3 - (10 / 3) ** 2,
            **{"sum(1)": 3, "sum(due)": 3, "sum(scored)": 3, "sum(missing)": 1, "max(flaw)": 0},
            **{"sum(error^2)": 10, "sum(error^4)": 82, "sum(error^6)": 730},
        }
    )
    assert call == {
        "metric": "mse",
        "inputs": {"y_true": "y", "y_pred": "p"},
        "dtypes": {"y": "Float64", "p": "Float64"},
    }
    prime, bits = 2**31 - 1, (struct.unpack("Q", struct.pack("d", x))[0] for x in row["pm_sums"])
    placed = sum(place * (x % prime + 1) for place, x in enumerate(bits, 1))
    assert row["pm_check"] == (zlib.crc32(row["pm_call"].encode()) + 4 + placed) % prime
    assert (row["pm_format"], row["pm_rows"]) == (1, 4)


def test_the_schema_is_the_same_for_every_call_and_the_names_for_any_order():
    own = [
        pm.summarize(ROWS, "real", models, metrics, by="g")
        for models, metrics in [
            (["real_hat", "other_hat"], ["mae", "r2"]),
            (["other_hat", "real_hat"], ["r2", "mae"]),
        ]
    ]
    assert own[0].schema == SUMS.schema
    assert own[0]["pm_call"].to_list() == own[1]["pm_call"].to_list()
