"""Units that a model itself leaves with no value count against it."""

import polars as pl
import pytest

import polars_metrics as pm

CLIPS = pl.LazyFrame(
    {
        "clip": range(60),
        "said": ["go home now", ""] * 30,
        "invents": ["go home now", "la la"] * 30,
        "silent": ["go home now", "", "go home", ""] * 15,
        "old": ["go home", ""] * 30,
    }
).with_columns(hums=pl.col("old").replace("", "hm"))
MODELS = ["invents", "silent", "old", "hums"]
LONG = CLIPS.unpivot(MODELS, index=["clip", "said"], variable_name="system")
INVENTS = "the model leaves 30 of 60 units unscored, by text where the references have none"


def test_evaluate_tells_of_any_invented_text():
    table = pm.evaluate(CLIPS, "said", MODELS[:2], ["wer", "exact_match"], per="clip").collect()
    assert table["reason"].to_list() == [INVENTS, None, None, None]
    once = CLIPS.filter((pl.col("said") != "") | (pl.col("clip") == 1))
    table = pm.evaluate(once, "said", "invents", "cer", per="clip").collect()
    assert "1 of 31 units" in table["reason"].item()
    assert (
        pm.compare(once, "said", "invents", "old", "wer", per="clip").collect()["verdict"].item()
        == "better"
    )
    cured = pm.evaluate(CLIPS, "said", "invents", "wer", cluster="clip").collect()
    assert cured.select("value", "reason").row(0) == (60 / 90, None)


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    ("baseline", "want"),
    [
        ("old", ["untested", "pass"]),
        ("hums", ["untested", "untested"]),
        (None, ["untested", "pass"]),
    ],
)
def test_a_gate_holds_invented_text_against_a_model_and_not_silence(is_long, baseline, want):
    options = {"per": "clip", **({"margin": 0.01} if baseline else {"target": 0.5})}
    frame, models = (LONG, "value") if is_long else (CLIPS, MODELS[:2])
    options |= {"model_column": "system"} if is_long else {}
    table = pm.gate(frame, "said", models, baseline, "wer", **options).collect()
    assert table.filter(pl.col("model").is_in(MODELS[:2]))["status"].to_list() == want


def test_a_model_that_invents_text_has_no_rank():
    for frame, models, column in [(CLIPS, MODELS[:3], None), (LONG, "value", "system")]:
        board = pm.leaderboard(frame, "said", models, "wer", per="clip", model_column=column)
        rows = {x: rest for x, *rest in board.collect().select("model", "rank", "reason").rows()}
        assert [rows[x] for x in MODELS[:3]] == [[None, INVENTS], [1, None], [2, None]]


def test_tasks_with_too_few_attempts_are_not_dropped_in_silence():
    # Both models fail the first ten tasks, and were given up on after one attempt.
    tasks = [task for task in range(40) for _ in range(1 if task < 10 else 10)]
    rows = pl.LazyFrame({"task": tasks}).with_columns(new=pl.col("task") >= 10, old=False)
    reason = "the model leaves 10 of 40 units unscored, by fewer than k attempts"
    for k, want in [(2, reason), (1, None)]:
        alone = pm.evaluate(rows, None, "new", "pass_at_k", k=k, per="task")
        paired = pm.compare(rows, None, "new", "old", "pass_at_k", k=k, per="task")
        assert [x.collect()["reason"].item() for x in (alone, paired)] == [want, want]
