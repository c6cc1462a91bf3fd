"""Tied scores: the ranking metrics against brute force over every order of the ties."""

import math
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from calls import REGISTRY, assert_same, by_group, value
from hypothesis import given, settings, strategies as st

import polars_metrics as pm
from polars_metrics import reference

ROW = st.tuples(st.sampled_from([0, 0, 1, 3]), st.sampled_from([-1.0, -0.0, 0.0, 2.0]))


def _untied(name, relevance, k):
    """A ranking metric of one definite order, straight from its definition."""
    top, hits = relevance[:k], np.flatnonzero(relevance[:k]) + 1
    discounts, relevant = np.log2(np.arange(len(top)) + 2), np.count_nonzero(relevance)
    most, passed = min(relevant, len(relevance) - relevant), np.cumsum(relevance == 0)
    return {
        "bpref": np.mean(1 - np.minimum(passed[relevance > 0], most) / max(most, 1)),
        "judged_at_k": 1.0,
        "rank_biased_precision": np.sum(0.2 * 0.8 ** np.flatnonzero(relevance)),
        "dcg": np.sum(top / discounts),
        "ndcg": np.sum(top / discounts) / np.sum(np.sort(relevance)[::-1][:k] / discounts),
        "precision_at_k": len(hits) / k,
        "recall_at_k": len(hits) / relevant,
        "r_precision": np.count_nonzero(relevance[:relevant]) / relevant,
        "hit_at_k": float(len(hits) > 0),
        "reciprocal_rank": 1 / hits[0] if len(hits) else 0.0,
        "average_precision_at_k": np.sum((np.arange(len(hits)) + 1) / hits) / min(k, relevant),
    }[name]


@pytest.mark.costly
@pytest.mark.parametrize("name", [m.name for m in REGISTRY.values() if m.family == "ranking"])
@settings(max_examples=40)
@given(
    rows=st.lists(ROW, min_size=1, max_size=6).filter(lambda r: max(r)[0] > 0), k=st.integers(1, 7)
)
def test_ranking_is_the_mean_over_all_orders(name, rows, k):
    relevance, score = map(np.array, zip(*rows, strict=True))
    orders = [
        list(o) for o in permutations(range(len(rows))) if np.all(np.diff(score[list(o)]) <= 0)
    ]
    want = float(np.mean([_untied(name, relevance[order], k) for order in orders]))
    options = {"k": k} if REGISTRY[name].takes("k") else {}
    frame = pl.DataFrame({"y": relevance, "score": score})
    assert_same(value(frame, getattr(pm, name)("y", "score", **options)), want)
    assert_same(getattr(reference, name)(relevance, score, **options), want)


def test_scores_that_differ_in_the_last_bit_do_not_tie():
    scores = [-math.inf, -1e308, -5e-324, 0.0, 5e-324, 1.0, math.nextafter(1, 2), math.inf]
    frame = pl.DataFrame({"y": [0, 1] * 4, "score": scores})
    assert value(frame, pm.roc_auc("y", "score")) == 10 / 16
    assert [point["threshold"] for point in value(frame, pm.pr_curve("y", "score"))] == scores[::-1]


def test_zero_ties_with_negative_zero():
    frame = pl.DataFrame({"g": [0, 0, 1, 1], "y": [1, 0, 0, 1], "score": [0.0, -0.0] * 2})
    assert by_group(frame, pm.roc_auc("y", "score")) == {0: 0.5, 1: 0.5}


def test_top_k_counts_a_tie_in_proportion():
    frame = pl.DataFrame({"y": ["a"], "a": [-math.inf], "b": [-math.inf], "c": [1.0]})
    assert value(frame, pm.top_k_accuracy("y", pl.struct("a", "b", "c"), k=2)) == 0.5


@pytest.mark.parametrize("pack", [pl.struct, pl.concat_list, pl.concat_arr])
@pytest.mark.parametrize(
    ("scores", "hinge", "top_1"),
    [
        ((3.0, 1.0, 2.5), 0.5, 1.0),
        ((2.0, 2.0, 0.0), 1.0, 0.5),
        ((0.0, 2.0, 0.0), 3.0, 0.0),
        ((math.inf, math.inf, 0.0), 1.0, 0.5),
        ((-math.inf, 0.0, 1.0), math.inf, 0.0),
    ],
)
def test_margins_with_tied_and_infinite_class_scores(pack, scores, hinge, top_1):
    frame = pl.DataFrame([("a", *scores)], schema=["y", *"abc"], orient="row")
    assert value(frame, pm.hinge("y", pack(*"abc"), labels=[*"abc"])) == hinge
    assert value(frame, pm.top_k_accuracy("y", pack(*"abc"), k=1, labels=[*"abc"])) == top_1


@pytest.mark.parametrize("n_bins", [3, 7, 10, 49, 200])
def test_a_probability_on_an_edge_is_in_the_bin_below(n_bins):
    edges = [i / n_bins for i in range(n_bins + 1)]
    frame = pl.DataFrame({"y": [i % 2 for i in range(n_bins + 1)], "p": edges})
    curve = value(frame, pm.calibration_curve("y", "p", n_bins=n_bins))
    assert [(point["upper"], point["count"]) for point in curve] == [
        (edge, 1 + (edge == edges[1])) for edge in edges[1:]
    ]
    want = reference.ece(frame["y"], edges, n_bins=n_bins)
    assert_same(value(frame, pm.ece("y", "p", n_bins=n_bins)), want)
