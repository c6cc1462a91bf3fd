"""Multilabel metrics, and label metrics from class scores, beside scikit-learn."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl
from sklearn import metrics as sk

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, seconds, show
from benchmarks.speed.data import aggregate

GROUPS, LOOPED, LABELS = 10_000, 100, 8
MICRO, MACRO = (partial(sk.f1_score, average=x, zero_division=0) for x in ("micro", "macro"))
# Our call, and the peer's function with its two inputs.
CASES = {
    "micro F1 of Lists of text": (pm.f1("tags", "tags_hat", average="micro"), MICRO, "y", "p"),
    "macro F1 of Lists of text": (pm.f1("tags", "tags_hat", average="macro"), MACRO, "y", "p"),
    "macro F1 of indicators": (pm.f1("y", "p", average="macro"), MACRO, "y", "p"),
    "Hamming loss of indicators": (pm.hamming_loss("y", "p"), sk.hamming_loss, "y", "p"),
    "macro AUC of many labels": (pm.roc_auc("y", "scores"), sk.roc_auc_score, "y", "scores"),
    **{
        ours.__name__: (ours("y", "scores"), theirs, "y", "scores")
        for ours, theirs in [
            (pm.label_ranking_average_precision, sk.label_ranking_average_precision_score),
            (pm.label_ranking_loss, sk.label_ranking_loss),
            (pm.coverage_error, sk.coverage_error),
        ]
    },
    "macro F1 of class scores": (
        pm.f1("label", "scores", average="macro", labels=range(LABELS)),
        lambda label, scores: MACRO(label, scores.argmax(axis=1)),
        "label",
        "scores",
    ),
}


def run(options: Namespace) -> None:
    frame = _draw(100_000 if options.quick else 1_000_000)
    arrays = {name: frame[name].to_numpy() for name in ("y", "p", "scores", "label")}
    size, tenth = len(frame) // GROUPS, frame.head(len(frame) // 10)
    table = []
    for name, (expr, peer, *inputs) in CASES.items():
        progress(f"multilabel: {name}")
        # These peers loop over the rows in Python, which would take minutes.
        some = len(frame) // (100 if name.startswith("label_ranking") else 1)
        theirs = partial(peer, *(arrays[x][:some] for x in inputs))
        np.testing.assert_allclose(aggregate(frame.head(some), None, expr).item(), theirs())
        work = {
            "theirs": theirs,
            "ours": partial(aggregate, frame, None, expr),
            "tenth": partial(aggregate, tenth, None, expr),
            "grouped": partial(aggregate, frame, "g", expr),
        }
        best = race(work, 2)
        parts = [[arrays[x][g::GROUPS][:size] for x in inputs] for g in range(LOOPED)]
        loop = sum(seconds(partial(peer, *part)) for part in parts) * GROUPS / LOOPED
        table.append(
            {
                "metric": name,
                "ours, ms": figure(1000 * best["ours"]),
                "no groups": f"{figure(best['theirs'] * len(frame) / some / best['ours'])}x",
                "10,000 groups": f"{figure(loop / best['grouped'])}x",
                "ten times the rows": f"{figure(best['ours'] / best['tenth'])}x",
            }
        )
    print(f"{len(frame):,} rows of {LABELS} labels. scikit-learn gets its indicator matrices ready")
    print(f"made, and its loop is timed on {LOOPED} groups and scaled. With no groups, its two")
    print("label_ranking functions are timed on a hundredth of the rows and scaled.\n")
    show(table)


def _draw(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    y = rng.random((rows, LABELS)) < 0.3
    # scikit-learn scores a row with no true or no false label, which our rankings leave out.
    y[~y.any(axis=1) | y.all(axis=1)] = np.arange(LABELS) == 0
    scores = 0.3 * y + 0.7 * rng.random(y.shape)
    columns = {"y": y, "p": scores > 0.55, "scores": scores, "label": y.argmax(axis=1)}
    tags = pl.col("y", "p").arr.to_list().list.eval(pl.format("tag{}", pl.element().arg_true()))
    frame = pl.DataFrame({"g": np.arange(rows) % GROUPS, **columns})
    return frame.with_columns(tags.name.map({"y": "tags", "p": "tags_hat"}.get))
