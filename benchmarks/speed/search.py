"""NDCG@10, MAP, MRR and recall@100 of a run and its judgments, beside pytrec_eval."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl
import pytrec_eval

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, show

METRICS = {
    "ndcg_cut_10": ("ndcg", 10),
    "map": ("average_precision_at_k", None),
    "recip_rank": ("reciprocal_rank", None),
    "recall_100": ("recall_at_k", 100),
}
# Queries, their documents, and their judgments.
SIZES = [(2000, 1000, 50), (100_000, 20, 5)]


def run(options: Namespace) -> None:
    table = []
    for queries, documents, judged in SIZES:
        queries //= 20 if options.quick else 1
        progress(f"search: {queries:,} queries")
        ranked, judgments = run_and_judgments(queries, documents, judged)
        as_dicts = _nested(ranked, "score"), _nested(judgments, "relevance")
        in_order, theirs = partial(ours, ranked, judgments), partial(_theirs, *as_dicts)
        shuffled = partial(ours, ranked.sample(fraction=1, shuffle=True, seed=0), judgments)
        np.testing.assert_allclose([in_order()["value"], shuffled()["value"]], [theirs()] * 2)
        work = {"theirs": theirs, "ours": in_order, "shuffled": shuffled}
        best = race(work, 2 if options.quick else 7)
        table.append(
            {
                "queries by documents": f"{queries:,} by {documents:,}",
                "ours, ms": figure(1000 * best["ours"]),
                "pytrec_eval": f"{figure(best['theirs'] / best['ours'])}x",
                "with our rows shuffled": f"{figure(best['theirs'] / best['shuffled'])}x",
            }
        )
    print("Text ids. pytrec_eval's dicts are built before the clock starts.\n")
    show(table)


def ours(ranked: pl.DataFrame, judgments: pl.DataFrame) -> pl.DataFrame:
    metrics = {name: partial(getattr(pm, x), k=k) for name, (x, k) in METRICS.items()}
    return pm.evaluate(
        ranked, "relevance", "score", metrics, per="query", judgments=judgments, item="doc"
    )


def _theirs(ranked: dict, judgments: dict) -> list[float]:
    measures = {"ndcg_cut.10", "map", "recip_rank", "recall.100"}
    found = pytrec_eval.RelevanceEvaluator(judgments, measures).evaluate(ranked).values()
    return [sum(query[name] for query in found) / len(found) for name in METRICS]


def run_and_judgments(queries: int, documents: int, judged: int) -> tuple[pl.DataFrame, ...]:
    """Each query has a relevant document, and a fifth of the judged ones were not retrieved."""
    rng = np.random.default_rng(0)

    def ids(places: np.ndarray) -> pl.DataFrame:
        query = np.repeat(np.arange(queries), places.shape[1])
        numbers = pl.DataFrame({"query": query, "doc": query * 7919 + places.ravel()})
        return numbers.select(query=pl.format("q{}", "query"), doc=pl.format("doc-{}", "doc"))

    # pytrec_eval reads scores as Float32, in which these stay apart.
    scores = rng.permuted(np.tile(np.arange(documents), (queries, 1)), axis=1).ravel() / 8
    ranked = ids(np.tile(np.arange(documents), (queries, 1))).with_columns(score=scores)
    grades = rng.integers(0, 4, (queries, judged))
    grades[:, 0] = 1
    places = np.tile(np.arange(judged) + documents - judged * 4 // 5, (queries, 1))
    return ranked, ids(places).with_columns(relevance=grades.ravel())


def _nested(frame: pl.DataFrame, value: str) -> dict:
    grouped = frame.group_by("query").agg("doc", value)
    return {query: dict(zip(docs, values, strict=True)) for query, docs, values in grouped.rows()}
