"""Inputs of the wrong shape are refused in every context, and honest ones near them are not."""

import ast
import json
from functools import partial

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pytest

import polars_metrics as pm

Y, P = pl.col("y"), pl.col("p")
MICRO = partial(pm.f1, average="micro")
CHINESE = "我们昨天晚上在河边看了一场电影", "我们昨天晚上在湖边看了一场电影"
THAI = "เมื่อวานพวกเราไปดูหนังที่ริมแม่น้ำด้วยกัน", "เมื่อวานพวกเราไปดูหนังที่ริมทะเลด้วยกัน"
WORDS = ["we", "sail", "at", "dawn"], "we sail at noon"
PRINTED = "['Mumbai', 'Bombay']", "Bombay"
TAGS = ["B-LOC", "O", "O"], ["O", "O", "B-LOC"]


def rows(pair, times=1):
    return pl.DataFrame({"y": [pair[0]] * times, "p": [pair[1]] * times})


@pytest.mark.parametrize(
    ("metric", "frame", "cause"),
    [
        (pm.wer, rows(CHINESE), "without spaces.*`cer`"),
        (pm.token_f1, rows(THAI), "without spaces.*`rouge_n`"),
        (pm.token_f1, rows(("河边的电影院", "电影院"), 20), "without spaces"),
        (pm.bleu, rows(([CHINESE[0]], CHINESE[0])), "tokenize='zh'"),
        (pm.wer, pl.concat([rows(CHINESE, 10), rows(("an owl", "owl"), 90)]), "without spaces"),
        (pm.rouge_n, rows(WORDS), "Lists of words"),
        (pm.exact_match, rows(PRINTED, 2), "saved as text"),
        (pm.token_f1, rows((json.dumps(["Mumbai", "Bombay"]), "in Mumbai"), 7), "saved as text"),
        (MICRO, rows(TAGS), "entity_f1"),
        (pm.accuracy, rows((["B", "I", "I"], ["B", "B", "I"])), "entity_f1"),
    ],
)
def test_a_mistake_is_refused_by_an_expression_and_by_a_lazy_table(metric, frame, cause):
    with pytest.raises(pl.exceptions.InvalidOperationError) as error:
        frame.select(metric("y", "p"))
    assert pl.Series([str(error.value).splitlines()[0]]).str.contains(cause).item()
    with pytest.raises(pl.exceptions.InvalidOperationError, match=cause):
        pm.evaluate(frame.lazy(), "y", "p", metric).collect()


def test_dask_adds_up_the_signs_of_all_its_partitions():
    frame = dd.from_pandas(pd.DataFrame({"y": [["oak", "elm"]] * 2, "p": "elm"}), npartitions=2)
    with pytest.raises(pl.exceptions.InvalidOperationError, match="saved as text"):
        pm.evaluate(frame, "y", "p", "exact_match").compute()


def test_each_cure_works():
    def value(pair, metric, y=Y, p=P):
        return rows(pair, 2).select(metric(y, p)).item()

    apart = [x.str.split("").list.join(" ") for x in (Y, P)]
    assert value(CHINESE, pm.cer) == value(CHINESE, pm.wer, *apart) == pytest.approx(1 / 15)
    assert value(CHINESE, pm.rouge_n) == pytest.approx(14 / 15)
    for tokenize in ("zh", "char"):
        want = 100 * (14 / 15 * 12 / 14 * 10 / 13 * 8 / 12) ** 0.25
        assert value(CHINESE, partial(pm.bleu, tokenize=tokenize)) == pytest.approx(want)
    assert value(WORDS, pm.token_f1, Y.list.join(" ")) == 0.75
    assert value(WORDS, pm.token_f1, Y.list.to_struct(list("abcd"))) == 0.4
    assert value((ast.literal_eval(PRINTED[0]), PRINTED[1]), pm.exact_match) == 1
    assert value(PRINTED, pm.exact_match, pl.concat_list(Y)) == 0
    assert value(TAGS, pm.entity_f1) == 0
    assert value(TAGS, pm.accuracy, Y.explode(), P.explode()) == pytest.approx(1 / 3)
    assert value(TAGS, MICRO, Y.list.unique(), P.list.unique()) == 1
    lists = dd.from_pandas(
        rows((["oak", "elm"], "elm"), 2).to_pandas(use_pyarrow_extension_array=True), npartitions=2
    )
    assert pm.evaluate(lists, "y", "p", "exact_match").compute()["value"].item() == 1


@pytest.mark.parametrize("times", [1, 40])
@pytest.mark.parametrize(
    ("metric", "pair", "want"),
    [
        (pm.wer, ("我们 访问 中华人民共和国 了", "我们 离开 中华人民共和国 了"), 1 / 4),
        (pm.wer, ("เรา ไป มหาวิทยาลัย กรุงเทพมหานคร", "เรา มา มหาวิทยาลัย กรุงเทพมหานคร"), 1 / 4),
        (
            pm.wer,
            ("she left 中国科学院自动化研究所 today", "she led 中国科学院自动化研究所 today"),
            1 / 4,
        ),
        (pm.token_f1, ("北京大学", "清华大学"), 0),
        (pm.token_f1, (["NYC", "NY", "Gotham"], "NYC or NY"), 1 / 2),
        (pm.exact_match, ("['a', 'b']", "['a', 'b']"), 1),
        (pm.exact_match, ("['a', 'b']", "['a']"), 0),
        (pm.exact_match, ("['x', 'y']", "None"), 0),
        (MICRO, (["O", "B"], ["O", "A"]), 1 / 2),
        (MICRO, (["O", "O", "B-"], ["O", "O", "B-"]), 1),
        (MICRO, (["B-cell", "E-mail", "O"], ["B-cell", "E-mail", "O"]), 1),
    ],
)
def test_honest_rows_near_a_mistake_are_scored(metric, pair, want, times):
    assert rows(pair, times).select(metric("y", "p")).item() == pytest.approx(want)


def test_one_odd_row_does_not_fail_a_table_of_single_rows():
    odd = [PRINTED, ("中国科学院自动化研究所", "中国科学院"), (CHINESE[0], CHINESE[0])]
    frame = pl.concat(map(rows, [*odd, ("an owl", "an owl")])).with_row_index("id")
    table = pm.evaluate(frame.lazy(), "y", "p", "wer", per="id").collect()
    assert table["value"].item() == 0.5
    quoting = pl.concat([rows(CHINESE), rows(("owl", "owl"))])
    assert quoting.select(pm.wer("y", "p")).item() == 0.5
