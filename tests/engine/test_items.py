"""`item=` pairs long rows, which then give the table of the same rows pivoted."""

from functools import partial

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_metrics as pm

ITEM = ["question", "attempt"]
ANSWERS = pm.datasets.answers().with_columns(w=pl.col("attempt") + 1)
LONG = ANSWERS.remove(pl.col("model") == "small", pl.col("question").rank("dense") % 40 == 0)
LONG = LONG.remove(model="tuned", benchmark="history", attempt=1).sample(
    fraction=1, shuffle=True, seed=0
)
NAMES = sorted(LONG["model"].unique())
PAIRED = {"model_column": "model", "item": ITEM}
CASES = {
    "bleu": ("expected", "answer", "bleu", {}, {x: f"answer_{x}" for x in NAMES}),
    "proxy": (
        None,
        "checked",
        "mean_score",
        {"proxy": "judge"},
        {x: pm.Model(f"checked_{x}", proxy=f"judge_{x}") for x in NAMES},
    ),
}


@pytest.mark.costly
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "question"},
        pytest.param({"weights": "w", "weight_kind": "frequency"}, marks=pytest.mark.slow),
    ],
)
def test_long_rows_equal_the_pivoted_ones(case, options):
    truth, column, metric, own, models = CASES[case]
    options = {"by": "benchmark", **options}
    long = ANSWERS if own else LONG  # A judge must label every row.
    wide = long.pivot(
        "model", index=[*ITEM, "benchmark", "expected", "w"], values=["answer", "checked", "judge"]
    )
    got = pm.leaderboard(long.lazy(), truth, column, metric, **PAIRED, **own, **options).collect()
    assert_frame_equal(got, pm.leaderboard(wide, truth, models, metric, **options))
    assert own or got["reason"].count() == 1
    rivals = {name: x for name, x in models.items() if name != "large"}
    for table in (partial(pm.compare, total=True), partial(pm.gate, margin=0.1)):
        got = table(long, truth, column, "large", metric, **PAIRED, **own, **options)
        assert_frame_equal(got, table(wide, truth, rivals, models["large"], metric, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": None}, "pass item="),
        ({"item": "question"}, "two rows of one `item`"),
        ({"per": "question"}, "and no `per`"),
        ({"baseline": "Large"}, "names the `baseline`"),
        ({"cluster": ["question", "model"]}, "`cluster` differs"),
    ],
)
def test_bad_input(options, message):
    options = {"baseline": "large", **PAIRED, **options}
    with pytest.raises((ValueError, pl.exceptions.InvalidOperationError), match=message):
        pm.compare(LONG, None, "judge", metrics="mean_score", **options)
