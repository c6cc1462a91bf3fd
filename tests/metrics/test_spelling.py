"""Text labels that are blank, or that spell one class in two ways."""

from functools import partial

import polars as pl
import pytest
from calls import assert_same, by_group, falls_back, holds_rows, value

import polars_metrics as pm

CLASHES = [
    ("yes", "Yes"),
    ("yes", "yes "),
    ("yes", " YES"),
    ("yes", "\xa0yes"),
    ("été", "Été"),
    ("not spam", "not  spam"),
    ("1e5", "1E5"),
    ("yes", ""),
    ("yes", "  "),
]
METRICS = [pm.accuracy, pm.mcc, partial(pm.f1, average="macro"), pm.confusion_matrix]


def first_line(work):
    with pytest.raises(pl.exceptions.InvalidOperationError) as error:
        work()
    return str(error.value).splitlines()[0]


def rows(right, odd):
    return pl.DataFrame(
        {"g": 0, "y": [right, right, "no"], "p": [right, odd, "no"], "s": [0.9, 0.8, 0.1]}
    )


@pytest.mark.parametrize(("right", "odd"), CLASHES)
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_second_spelling_or_a_blank_is_quoted(right, odd, dtype):
    frame = rows(right, odd).cast({"y": dtype, "p": dtype})
    shown = f"'{odd}'"
    for metric, sides in [
        (pm.accuracy, "yp"),
        (pm.accuracy, "py"),
        (partial(pm.f1, pos_label=right), "yp"),
        (partial(pm.roc_auc, pos_label=right), "ps"),
    ]:
        for engine in ("streaming", "in-memory"):
            line = first_line(partial(by_group, frame, metric(*sides), engine))
            assert shown in line.replace("\\u{a0}", "\xa0")
    assert shown in first_line(pm.evaluate(frame.lazy(), "y", "p", "accuracy").collect)


@pytest.mark.parametrize("metric", METRICS)
def test_declared_spellings_are_classes_of_their_own(metric):
    frame, keys = rows("a", "A"), ["a", "A", "no"]
    first_line(partial(value, frame, metric("y", "p")))
    want = value(frame, metric("y", "p", labels=keys))
    for sides in (["y", "p"], ["y"], ["p"]):
        got = value(frame.cast(dict.fromkeys(sides, pl.Enum(keys))), metric("y", "p"))
        assert len(got) == len(want) if isinstance(want, list) else got == pytest.approx(want)
    assert_same(value(frame, pm.accuracy("y", "p", labels=keys)), 2 / 3)


def test_a_positive_class_can_be_declared_beside_its_other_case():
    frame, keys = rows("a", "A"), ["a", "A", "no"]
    assert value(frame, pm.recall("y", "p", pos_label="a", labels=keys)) == 0.5
    assert value(frame.cast({"y": pl.Enum(keys)}), pm.recall("y", "p", pos_label="a")) == 0.5
    scores = pl.struct(a="s", A=1 - pl.col("s"), no=0 * pl.col("s"))
    assert value(frame, pm.roc_auc("p", scores, pos_label="a")) == 1


def test_two_enums_that_each_have_one_of_the_spellings_are_refused():
    frame = pl.DataFrame({"y": ["yes", "no"], "p": ["Yes", "no"]})
    frame = frame.cast({"y": pl.Enum(["yes", "no"]), "p": pl.Enum(["Yes", "no"])})
    for expr in (pm.accuracy("y", "p"), pm.recall("y", "p", pos_label="yes")):
        assert "'Yes'" in first_line(partial(value, frame, expr))


def test_labels_that_are_only_alike_pass():
    y = ["yes", "yes", "C++", "é", " a", "No", "yes"]
    p = ["yes", "yes!", "C", "e", " a", "No", "yeah"]
    frame = pl.DataFrame({"y": y, "p": p})
    assert_same(value(frame, pm.accuracy("y", "p")), 3 / 7)
    assert_same(value(frame, pm.recall("y", "p", pos_label="yes")), 1 / 3)


def test_what_cannot_change_the_result_passes():
    frame = pl.DataFrame({"y": ["yes", "no", "", "Yes"], "p": ["yes", "NO", None, "yes"]})
    frame = frame.with_columns(w=pl.Series([1, 1, 1, 0]))
    assert value(frame, pm.f1("y", "p", pos_label="yes", weights="w")) == 1


def test_the_cure_in_the_message_works():
    frame = pl.DataFrame({"y": ["yes", "no", "no"], "p": ["Yes\r\n", "no", " "]})
    assert r"'Yes\r\n'" in first_line(partial(pm.evaluate, frame[:2], "y", "p", "accuracy"))
    tidy = pl.col("p").str.strip_chars().str.to_lowercase().replace("", None)
    assert value(frame, pm.accuracy("y", tidy)) == 1


def test_a_table_names_the_model_and_still_streams():
    frame = rows("yes", "yes ").with_columns(new="y").lazy()
    line = first_line(pm.gate(frame, "y", "new", "p", "accuracy", margin=0).collect)
    assert "'yes '" in line
    assert "reads 'p'" in line
    for metric in (pm.accuracy, partial(pm.f1, pos_label="yes")):
        assert not falls_back(frame.group_by("g").agg(metric("y", "p")))
        assert not holds_rows(pm.evaluate(frame, "y", "p", metric, by="g", total=True))


@pytest.mark.parametrize("odd", ["Art", "art ", ""])
def test_lists_of_labels_are_held_to_the_same(odd):
    frame = pl.DataFrame({"y": [["art", "law"], []], "p": [["law", odd], []]})
    micro = partial(pm.f1, "y", "p", average="micro")
    assert f"'{odd}'" in first_line(partial(value, frame, micro()))
    assert value(frame, micro(labels=["art", "law", odd])) == 0.5
    assert value(frame.cast(pl.List(pl.Enum(["art", "law", odd]))), micro()) == 0.5
