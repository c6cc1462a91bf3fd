"""The metrics of text beside their usual scorers, and their memory on a long Parquet file."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import Worker, figure, peak_mb, progress, show

PAIRS, GROUPS, VOCABULARY = 50_000, 100, 20_000
Peer = Callable[[list, list], float]


def cases() -> dict[str, tuple[Callable[..., pl.Expr], Peer]]:
    # Imported here, so that the process whose memory is measured lacks them.
    import jiwer
    import sacrebleu
    from rouge_score.rouge_scorer import RougeScorer
    from seqeval.metrics import f1_score

    def rouge(kind: str, truth: list[str], answers: list[str]) -> float:
        scores = map(RougeScorer([kind]).score, truth, answers)
        return float(np.mean([score[kind].fmeasure for score in scores]))

    return {
        "bleu": (pm.bleu, lambda y, p: sacrebleu.corpus_bleu(p, [y], force=True).score),
        "chrf": (pm.chrf, lambda y, p: sacrebleu.corpus_chrf(p, [y]).score),
        "rouge_1": (pm.rouge_n, partial(rouge, "rouge1")),
        "rouge_2": (partial(pm.rouge_n, n=2), partial(rouge, "rouge2")),
        "rouge_l": (pm.rouge_l, partial(rouge, "rougeL")),
        "wer": (pm.wer, jiwer.wer),
        "cer": (pm.cer, jiwer.cer),
        "entity_f1": (pm.entity_f1, f1_score),
    }


def run(options: Namespace) -> None:
    speed(PAIRS // 10 if options.quick else PAIRS)
    memory(2 if options.quick else 200)
    long_texts(1 if options.quick else 16)


def speed(pairs: int) -> None:
    frame, table = draw(pairs), []
    for name, (metric, peer) in cases().items():
        progress(f"text: {name}")
        inputs = ("tags", "tags_hat") if name == "entity_f1" else ("y", "p")
        row: dict[str, object] = {"metric": name}
        for heading, by in {"no groups": None, f"{GROUPS} groups": "g"}.items():
            parts = frame.sort("g").partition_by(by) if by else [frame]
            lists = [[part[x].to_list() for x in inputs] for part in parts]
            start = time.process_time()
            got = pm.evaluate(frame.lazy(), *inputs, metric, by=by).collect()["value"]
            middle = time.process_time()
            want = [peer(*part) for part in lists]
            ratio = (time.process_time() - middle) / (middle - start)
            np.testing.assert_allclose(got, want)
            row |= {heading: f"{figure(ratio)}x", "ours, ms": figure(1000 * (middle - start))}
        table.append(row)
    print(f"{pairs:,} pairs of about 25 words, through `evaluate`, in CPU time.\n")
    show(table)


def memory(copies: int, metrics: tuple[str, ...] = ("exact_match", "bleu")) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.parquet")
        pl.concat([draw(PAIRS).lazy().select("g", "y", "p")] * copies).sink_parquet(path)
        with Worker(_scan, path, metrics, bare=True) as worker:
            peak, seconds = worker.next()
    print(f"{', '.join(metrics)} of {PAIRS * copies:,} pairs from Parquet, in {GROUPS} groups:")
    print(f"{peak:,.0f} MB at the peak, and {seconds:,.0f} s of CPU.")


def long_texts(copies: int) -> None:
    """Eight sentences make a text of about 200 words."""
    joined = draw(PAIRS).group_by(pl.col("row") // 8).agg(pl.col("y", "p").str.join(" "))
    texts = pl.concat([joined] * copies).with_row_index()
    # A number sets the copies apart, or Parquet would store each text once.
    texts = texts.select(pl.col("y", "p") + pl.format(" {}", "index"), g=pl.col("index") % GROUPS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.parquet")
        texts.write_parquet(path)
        for name in ("bleu", "chrf"):
            with Worker(_scan, path, (name,), bare=True) as worker:
                peak, seconds = worker.next()
            print(f"{name} of {len(texts):,} texts of 200 words from Parquet:", end=" ")
            print(f"{peak:,.0f} MB at the peak, and {seconds:,.0f} s of CPU.")


def _scan(path: Path, metrics: tuple[str, ...]) -> Iterator[tuple[float, float]]:
    pm.evaluate(pl.scan_parquet(path), "y", "p", metrics, by="g").collect()
    yield peak_mb(), time.process_time()


def draw(pairs: int) -> pl.DataFrame:
    """Made-up words with Zipf's frequencies. An answer replaces a fifth, and drops a few."""
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlcumwfgypb"))
    words = ["".join(rng.choice(letters, size)) for size in rng.integers(2, 9, VOCABULARY)]
    words = pl.Series([x + "," * (i % 15 == 14) for i, x in enumerate(words)])
    chances = 1 / np.arange(1, VOCABULARY + 1)
    row = np.repeat(np.arange(pairs), rng.integers(10, 41, pairs))
    own, other = rng.choice(VOCABULARY, (2, len(row)), p=chances / chances.sum())
    copy = np.where(rng.random(len(row)) < 0.2, other, own)
    tags = pl.Series(["O"] * 16 + ["B-PER", "I-PER", "B-LOC", "B-ORG"])
    tokens = pl.DataFrame(
        {
            "row": row,
            "y": words.gather(own),
            "p": words.gather(copy),
            "tags": tags.gather(own % len(tags)),
            "tags_hat": tags.gather(copy % len(tags)),
            "is_kept": rng.random(len(row)) > 0.03,
        }
    )
    sentences = tokens.group_by("row", maintain_order=True).agg(
        "y", pl.col("p").filter("is_kept"), "tags", "tags_hat"
    )
    return sentences.with_columns(pl.col("y", "p").list.join(" ") + ".", g=pl.col("row") % GROUPS)
