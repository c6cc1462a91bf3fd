"""The metrics of text against their usual scorers, on bad input, and in the tables."""

import math
import sys
from functools import partial

import dask.dataframe as dd
import jiwer
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sacrebleu
from calls import assert_same, holds_rows, make_frame, nan_as_none
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal

import polars_metrics as pm
from polars_metrics import reference

BadData = pl.exceptions.InvalidOperationError
FRAME = (
    make_frame(5, n=120, groups=2).filter(pl.col("g") < 2).with_columns(old=pl.col("heard").shift())
)
ASCII = [
    "a",
    "The",
    "the",
    "owl",
    "owl",
    "3",
    "1,5",
    *".,-'(_\t\n\x1f",
    "&amp;",
    "&lt;",
    "<skipped>",
]
SCRIPTS = [*ASCII, "сова", "Schön", "猫", "在睡", "ねこ", "แมว", "بوم", "。", "—", "\xa0", "🦉"]


def texts(pieces):
    spaced = st.tuples(st.sampled_from(pieces), st.sampled_from([" ", " ", ""])).map("".join)
    return st.lists(spaced, max_size=9).map("".join)


def corpora(pieces):
    """Each row's references and answer. Half of the answers begin as a reference does."""
    row = st.tuples(st.lists(texts(pieces), min_size=1, max_size=3), texts(pieces), st.booleans())
    rows = st.lists(row.map(lambda x: (x[0], x[0][-1] * x[2] + x[1])), min_size=2, max_size=8)
    return rows.map(lambda found: tuple(map(list, zip(*found, strict=True))))


def check(name, truth, answers, want, **options):
    assert_same(pm.compute(name, truth, answers, **options), want)
    assert_same(nan_as_none(getattr(reference, name)(truth, answers, **options)), want)


def effort(strategy):
    """A few examples by default, and many among the slow tests."""

    def decorate(test):
        @pytest.mark.parametrize("examples", [4, pytest.param(60, marks=pytest.mark.slow)])
        def run(examples):
            settings(max_examples=examples)(given(strategy)(test))()

        return run

    return decorate


@effort(corpora(SCRIPTS))
def test_bleu_and_chrf_equal_sacrebleu(corpus):
    several, answers = corpus
    padded = [[*row, None, None][:3] for row in several]
    streams, first = list(zip(*padded, strict=True)), [row[0] for row in several]
    for truth, theirs in [(padded, streams), (first, [first])]:
        check("chrf", truth, answers, sacrebleu.corpus_chrf(answers, theirs).score)
        for way in ("13a", "zh", "char", "none"):
            want = sacrebleu.corpus_bleu(answers, theirs, tokenize=way)
            is_short = not want.totals[3] and want.ref_len < 4 * len(answers)
            want = None if is_short else want.score
            check("bleu", truth, answers, want, tokenize=way)


@effort(corpora(SCRIPTS))
def test_error_rates_equal_jiwer(corpus):
    truth, answers = [row[-1] for row in corpus[0]], corpus[1]
    for name in ("wer", "cer"):
        want = getattr(jiwer, name)(truth, answers) if "".join(truth).strip() else None
        check(name, truth, answers, want)


@effort(corpora(ASCII))
def test_rouge_equals_rouge_score(corpus):
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"])
    scores = list(map(scorer.score_multi, *corpus))
    want = {kind: np.mean([row[kind].fmeasure for row in scores]) for kind in scores[0]}
    check("rouge_n", *corpus, want["rouge1"])
    has_pair = any(scorer.score(x, x)["rouge2"].recall for row in corpus[0] for x in row)
    check("rouge_n", *corpus, want["rouge2"] if has_pair else None, n=2)
    check("rouge_l", *corpus, want["rougeL"])


@effort(corpora(SCRIPTS))
def test_any_script_equals_the_twin(corpus):
    for name in ("exact_match", "token_f1", "rouge_n", "rouge_l"):
        assert_same(pm.compute(name, *corpus), getattr(reference, name)(*corpus))


def tagged(prefixes):
    tag = st.sampled_from(["O", *(f"{x}-{kind}" for x in prefixes for kind in ("X", "Y-Z"))])
    token = st.tuples(tag, tag, st.booleans()).map(lambda x: (x[0], x[x[2]]))
    return st.lists(st.lists(token, max_size=8), min_size=1, max_size=8)


@effort(tagged("BI") | tagged("BIES"))
def test_entities_equal_seqeval(sentences):
    from seqeval import metrics, scheme

    sentences = [[("B-X", "B-X"), ("I-X", "I-X")], [("B-X", "B-X")], *sentences]
    sides = [[[token[side] for token in row] for row in sentences] for side in (0, 1)]
    has_ends = any(tag[0] in "ES" for side in sides for row in side for tag in row)
    sides = [[*side, ["S-X"] * has_ends] for side in sides]  # The truth tells the scheme.
    strictly = {"mode": "strict", "scheme": scheme.IOBES if has_ends else scheme.IOB2}
    for strict in (False, True):
        options = {"zero_division": 0, **(strictly if strict else {})}
        for name in ("precision", "recall", "f1"):
            want = getattr(metrics, f"{name}_score")(*sides, **options)
            for compute in (
                partial(pm.compute, f"entity_{name}"),
                getattr(reference, f"entity_{name}"),
            ):
                assert_same(nan_as_none(compute(*sides, strict=strict)) or 0.0, want)
    want = metrics.f1_score(*sides, average=None, zero_division=0)[0]
    check("entity_f1", *sides, want, entity_type="X")


@pytest.mark.parametrize(
    ("name", "truth", "answers", "want"),
    [
        ("wer", ["shut the gate", ""], ["shut gate", "thanks"], 2 / 3),
        ("wer", [""], ["thanks"], None),
        ("exact_match", [["An owl!", None], [None], [], ["x"]], ["owl", "x", "x", ""], 1 / 3),
        ("token_f1", [[], [], ["owl"]], ["", "owl", "owl"], 2 / 3),
        ("bleu", ["thank you", "yes"], ["thank you", "yes"], None),
        ("bleu", ["we go at first light"], ["we go"], 0),
        ("exact_match", ["owl", ["bat", "cat"], math.nan], ["owl", "cat", "nan"], 1),
        ("exact_match", [["bat", "cat"], "owl"], ["cat", "owl"], 1),
        ("exact_match", pd.Series(["owl", ["bat", "cat"]]), ["owl", "cat"], 1),
        ("wer", ["an owl", math.nan], ["an owl", "bat"], 0),
        ("token_f1", ["owl owl bat", "the"], ["owl owl owl", ""], (2 / 3 + 0) / 2),
        ("rouge_n", ["猫在睡觉", "schön"], ["猫在吃", "schün"], 2 / 7),
        ("entity_f1", [["B-X"], [], ["B-X", None]], [["B-X"], [], ["O", "O"]], 1),
    ],
)
def test_values_worked_out_by_hand(name, truth, answers, want):
    assert_same(pm.compute(name, truth, answers), want)


SAME = [
    *[("1,000", "1000"), ("1,234,567.5 km", "1234567.5 km"), ("3.5", "3.5."), ("$5", "(5)")],
    *[("-7", "\u22127"), ("-$7", "-7"), ("A", "(a)."), ("it's", "\u201cIt\u2019s\u201d")],
    *[("COVID-19", "covid19"), ("the Nile", "Nile!"), ("No.5", "no5"), ("", " ")],
]
APART = [
    *[("3.5", "35"), ("-7", "7"), ("1/2", "12"), ("3,5", "35"), (".5", "5"), ("1.2.3", "1.23")],
    *[("1e-5", "1e5"), ("1:30", "130"), ("A", ""), ("A", "the"), ("+", "-"), ("x = -1", "x = 1")],
]


@pytest.mark.parametrize("name", ["exact_match", "token_f1"])
def test_normalizing_keeps_what_an_answer_means(name):
    frame = pl.DataFrame([*SAME, *APART], ["y", "p"], orient="row").with_row_index()
    want = [True] * len(SAME) + [False] * len(APART)
    assert (pm.evaluate(frame, "y", "p", name, by="index")["value"] == 1).to_list() == want
    assert [getattr(reference, name)([y], [p]) == 1 for y, p in [*SAME, *APART]] == want
    check(name, *map(list, zip(*APART[:3], ("A", ""), strict=True)), 1, normalize="squad")


def test_texts_too_short_to_score_do_not_pass_a_gate():
    frame = pl.LazyFrame({"said": ["yes", "no"] * 200, "new": "junk"}).with_columns(old="said")
    metrics = {"bleu": "bleu", "rouge2": partial(pm.rouge_n, n=2)}
    table = pm.gate(frame, "said", "new", "old", metrics, margin=0.1).collect()
    assert table["status", "reason"].rows() == [("untested", "the metric is undefined")] * 2
    check("rouge_n", ["yes", "go on"], ["yes", "go on"], 0.5, n=2)


def test_a_stray_predicted_tag_is_one_false_entity_in_either_scheme():
    for entity in (["B-X", "I-X"], ["B-X", "E-X"]):
        truth, tags = [entity] * 3 + [["O"]], [entity] * 3 + [["S-X"]]
        check("entity_recall", truth, tags, 1, strict=True)
        check("entity_precision", truth, tags, 3 / 4, strict=True)


def test_a_perplexity_too_large_for_a_float_is_infinite():
    texts = pl.LazyFrame({"g": [1, 2, 3], "x": [[-9999.0, -1.0], [-1.0], [math.nan]]})
    table = pm.evaluate(texts, None, "x", "perplexity", by="g", ci=0.95).collect()
    assert_same(table["value"].to_list(), [math.inf, math.e, math.nan])
    assert reference.perplexity([[-9999.0]]) == math.inf


def test_a_model_cannot_skip_its_hard_tokens():
    old = [[None, -1.0, -5.0 - i / 40] for i in range(40)]
    texts = pl.LazyFrame({"old": old, "skips": [[None, -1.0, None]] * 40})
    texts = texts.with_columns(new=pl.col("old") / 2)
    table = pm.compare(texts, None, ["new", "skips"], "old", "perplexity").collect()
    assert table["verdict"].to_list() == ["better", "untested"]
    assert table["reason"][1].startswith("the model leaves 40 of 40 rows unscored")


def test_perplexity_pools_the_tokens():
    logs = [[None, *[-math.log(2)] * 3], [-math.log(32)], [], None]
    for frame in (pl.DataFrame({"x": logs}), pl.DataFrame({"x": logs}).explode("x")):
        assert_same(pm.evaluate(frame, None, "x", "perplexity")["value"].item(), 4)
    assert_same(pm.evaluate(pd.DataFrame({"x": logs}), None, "x", "perplexity")["value"].item(), 4)
    assert pm.compute("perplexity", [[-math.inf, -1.0], [-1.0]], weights=[1, 2]) == math.inf


def test_a_perfect_score_has_an_interval_with_a_width():
    table = pm.evaluate(FRAME, "said", "said", "bleu", ci=0.95)
    assert table["value"].item() == pytest.approx(100) and 90 < table["lower"].item() < 99


def test_a_metric_of_one_input_can_be_defined():
    own = pm.define("own", lambda logs: -logs, lambda loss: loss.exp(), bounds=(1, None))
    tokens = FRAME.explode("logs")
    got, want = (pm.evaluate(tokens, None, "logs", x, ci=0.95) for x in (own, "perplexity"))
    assert_frame_equal(got.drop("metric"), want.drop("metric"))
    assert_same(tokens.select(own("logs")).item(), math.exp(-tokens["logs"].mean()))


@pytest.mark.parametrize(
    ("name", "inputs", "error", "message"),
    [
        ("wer", ([["a", "b"]], ["a"]), TypeError, "An error rate has one reference"),
        ("bleu", (["a b"], [["a", "b"]]), TypeError, "must be one text in each row"),
        ("rouge_n", ([1], ["1"]), TypeError, "must be text"),
        ("entity_f1", (["O"], ["O"]), TypeError, "must be a List of tags"),
        ("entity_f1", ([["O", "O"]], [["O"]]), BadData, "not as many tags"),
        ("entity_f1", ([["O"]], [["X-PER"]]), BadData, "`y_pred` holds a tag that is not"),
        ("perplexity", ([[-1.0, 0.5], [-1.0]],), BadData, "above 0"),
        ("cer", (["ab" * 500_001], ["ba" * 500_001]), BadData, "over 1,000,000 characters"),
        ("rouge_l", ([["a", "a " * 500_001]], ["a"]), BadData, "over 1,000,000 characters"),
    ],
)
def test_bad_input_is_named(name, inputs, error, message):
    with pytest.raises(error, match=message):
        pm.compute(name, *inputs)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidfuzz", None)
    for metric in (pm.wer, pm.cer, pm.rouge_l):
        with pytest.raises(ImportError, match="`text` extra"):
            metric("said", "heard")


def test_a_table_aligns_each_row_once(monkeypatch):
    from rapidfuzz import process

    sizes, cpdist = [], process.cpdist
    monkeypatch.setattr(
        process, "cpdist", lambda a, b, **k: sizes.append(len(a)) or cpdist(a, b, **k)
    )
    pm.evaluate(FRAME, "said", "heard", "wer", ci=0.95)
    assert sum(sizes) == len(FRAME)


def test_a_judges_transcripts_are_not_taken_for_the_true_ones():
    frame = FRAME.with_columns(few=pl.when(pl.col("time") < 60).then("said"))
    # This judge finds no error anywhere, so it has nothing to add.
    got = pm.evaluate(frame, "few", "heard", "wer", proxy="heard")["value", "n"].row(0)
    labelled = frame.drop_nulls("few")
    assert_same(got, (reference.wer(labelled["said"], labelled["heard"]), len(labelled)))


def test_text_as_users_hold_it():
    metrics = ["bleu", "rouge_l"]
    want = [getattr(reference, x)(FRAME["sayings"].to_list(), FRAME["heard"]) for x in metrics]
    coded = FRAME.cast({"sayings": pl.List(pl.Categorical), "heard": pl.Categorical})
    wide = FRAME.with_columns(pl.col("sayings").list.to_struct(fields=["a", "b", "c"]))
    for frame in (pd.DataFrame(FRAME["sayings", "heard"].to_dict(as_series=False)), coded, wide):
        assert_same(pm.evaluate(frame, "sayings", "heard", metrics)["value"].to_list(), want)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bleu", "chrf", "rouge_l", "wer", "entity_f1"])
def test_a_paired_test_streams_and_merges_on_dask(name):
    inputs = ("said" if name == "wer" else "sayings", "heard", "old")
    frame = FRAME.with_columns(none=pl.col("tags").list.reverse())
    inputs = ("tags", "tags_hat", "none") if name == "entity_f1" else inputs
    table = pm.compare(frame.lazy(), *inputs, name, details=True)
    assert name == "chrf" or not holds_rows(table)  # Polars cannot draw so wide a query.
    rows = frame.select(inputs).to_pandas(use_pyarrow_extension_array=True)
    merged = pm.compare(dd.from_pandas(rows, npartitions=3), *inputs, name, details=True).compute()
    assert_frame_equal(pl.from_pandas(merged), table.collect(), check_dtypes=False)
    assert merged["method"].tolist() == ["paired"]


@pytest.mark.slow
def test_long_rows_units_and_a_leaderboard_equal_wide_rows():
    wide = FRAME.drop_nulls("old").with_row_index("doc").with_columns(pl.col("doc") // 5)
    long = wide.unpivot(["heard", "old"], index=["doc", "said"], variable_name="system")
    got = pm.compare(long, "said", "value", "old", "bleu", model_column="system", per="doc")
    assert_frame_equal(got, pm.compare(wide, "said", "heard", "old", "bleu", per="doc"))
    each = [reference.bleu(x["said"], x["heard"]) for x in wide.partition_by("doc")]
    assert_same(got["value"].item(), np.mean(each))
    board = pm.leaderboard(wide, "said", ["old", "heard"], "bleu", cluster="doc")
    assert board["model", "could_be_best"].rows() == [("heard", True), ("old", False)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_intervals_agree_with_resampling_sacrebleus_statistics(name):
    frame = make_frame(6, n=1000).with_columns(
        old=pl.when(pl.col("time") < 240).then(pl.col("heard").shift(-1)).otherwise("heard")
    )
    frame = frame.with_columns(
        new=pl.when(pl.col("time") > 780).then(pl.col("heard").shift(1)).otherwise("heard")
    )
    frame = frame.drop_nulls(["old", "new"])
    peer, draws = getattr(sacrebleu, name.upper())(), np.random.default_rng(0)
    times = draws.multinomial(len(frame), np.full(len(frame), 1 / len(frame)), 4000)

    def resampled(model):
        rows = peer._extract_corpus_statistics(frame[model].to_list(), [frame["said"].to_list()])
        return np.array([peer._compute_score_from_stats(x).score for x in (times @ rows).tolist()])

    new, old = resampled("new"), resampled("old")
    alone = pm.evaluate(frame, "said", "new", name, ci=0.95)
    paired = pm.compare(frame, "said", "new", "old", name)
    for table, values in [(alone, new), (paired, new - old)]:
        want = np.quantile(values, [0.025, 0.975])
        assert table["lower", "upper"].row(0) == pytest.approx(want, abs=0.05 * np.ptp(want))
    p = 2 * min((new < old).mean(), (new > old).mean())
    assert paired["p_value"].item() == pytest.approx(p, abs=0.04)


def test_small_weights_do_not_inflate_a_smoothed_bleu():
    frame = pl.DataFrame({"said": ["we go at first light"], "heard": ["we go by first light"]})
    want = 100 * (4 / 5 * 2 / 4 * 0.5 / 3 * 0.25 / 2) ** 0.25
    for weight in (1, 0.001):
        assert frame.select(pm.bleu("said", "heard", weights=weight)).item() == pytest.approx(want)


def test_a_few_rows_that_agree_do_not_pass_a_gate():
    answers = ["the pass is shut"] * 10 + ["no"] * 2
    frame = pl.DataFrame({"said": "the pass is shut", "new": answers, "mark": [1.0] * 10 + [0, 0]})
    metrics = ["token_f1", "rouge_n", "rouge_l", "chrf", "bleu"]
    frame = frame.with_columns(old="new", old_mark="mark")
    assert set(pm.gate(frame, "said", "new", "old", metrics, margin=0.05)["status"]) == {"unclear"}
    marks = partial(pm.gate, y_true=None, y_pred="mark", baseline="old_mark", metrics="mean_score")
    assert marks(frame, margin=0.05)["status"].item() == "unclear"
    assert marks(pl.concat([frame] * 10), margin=0.05)["status"].item() == "pass"


@pytest.mark.parametrize("name", ["bleu", "chrf", "wer"])
def test_a_table_reads_long_texts_in_slices_and_gives_the_same_values(name, monkeypatch):
    words = ["we", "go", "at", "first", "light", "today"]
    texts = [" ".join(words[i % 3 :] * (1 + i % 4)) for i in range(12)]
    frame = pl.DataFrame({"y": texts, "p": [None, *texts[:-1]], "g": [0, 1] * 6})
    want = frame.group_by("g").agg(value=getattr(pm, name)("y", "p")).sort("g")["value"]
    monkeypatch.setattr("polars_metrics._core.staged._BYTES_AT_ONCE", 500)
    got = pm.evaluate(frame.lazy(), "y", "p", name, by="g").collect()["value"]
    assert got.to_list() == pytest.approx(want.to_list())


@pytest.mark.parametrize("strict", [False, True])
def test_bilou_tags_score_as_in_seqeval(strict):
    from seqeval import metrics, scheme

    gold = [["B-X", "I-X", "L-X", "U-X", "O"], ["U-Y", "U-Y", "B-X", "L-X"]]
    found = [["B-X", "L-X", "U-X", "U-X", "O"], ["U-Y", "O", "B-X", "L-X"]]
    if strict:  # An entity that never ends is none.
        found[0][-1] = "B-Y"
    want = metrics.f1_score(gold, found, mode="strict", scheme=scheme.BILOU)
    frame = pl.DataFrame({"gold": gold, "found": found})
    assert frame.select(pm.entity_f1("gold", "found", strict=strict)).item() == pytest.approx(want)
    assert pm.reference.entity_f1(gold, found, strict=strict) == pytest.approx(want)
