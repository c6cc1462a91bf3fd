"""A metric that a user writes is as careful with few rows as the built-in one that it equals."""

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("ignore::polars_metrics.MetricsWarning")

QUICK = {"better": "higher", "n_resamples": 40}
RATE = {"better": "higher", "bounds": (0, 1)}


def cells(y, p):
    return {"tp": y * p, "fp": (1 - y) * p, "fn": y * (1 - p), "tn": (1 - y) * (1 - p)}


def hits(y, p):
    return {"hit": y * p, "due": y}


def doubled_recall(y_true, y_pred, *, weights):
    return 2 * pm.recall(y_true, y_pred, weights=weights)


def plain_recall(y_true, y_pred, *, weights):
    return doubled_recall(y_true, y_pred, weights=weights) / 2


RECALLS = {
    "ratio": pm.define("own", hits, lambda hit, due: hit / due, **RATE),
    "cells": pm.define("own", cells, lambda tp, fn, **_: tp / (tp + fn), **RATE),
    "skipping": pm.define("own", lambda y, p: pl.when(y == 1).then(p), **RATE),
    "Boolean": pm.define("own", lambda y, p: pl.when(y == 1).then(p == 1), **RATE),
}
TWINS = [
    *(("recall", own) for own in RECALLS.values()),
    ("f1", pm.define("own", cells, lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn), **RATE)),
    ("f1", pm.define("own", lambda y, p: {"a": 2 * y * p, "b": y + p}, lambda a, b: a / b, **RATE)),
    (
        "balanced_accuracy",
        pm.define(
            "own", cells, lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2, **RATE
        ),
    ),
]
LOOSE = {
    "no range": pm.define("own", hits, lambda hit, due: hit / due),
    "skipping, no range": pm.define("own", lambda y, p: pl.when(y == 1).then(p)),
    "of amounts": pm.define(
        "own", lambda y, p: hits(7.5 * (y > 0), p), lambda hit, due: hit / due, **RATE
    ),
    "function": plain_recall,
}


def labels(positives, found, found_by_baseline=0):
    row = pl.int_range(200 + positives)
    sizes = {"y": positives, "p": found, "b": found_by_baseline}
    return pl.select(**{name: (row < size).cast(pl.Int64) for name, size in sizes.items()})


@pytest.mark.parametrize("name", [*RECALLS, *LOOSE])
def test_three_of_three_do_not_pass_a_gate(name):
    metric = (RECALLS | LOOSE)[name]
    gate = pm.gate(labels(3, 3), "y", "p", None, metric, target=0.7, **QUICK)
    assert gate["status"].item() == "unclear"
    gate = pm.gate(labels(60, 60), "y", "p", None, metric, target=0.7, **QUICK)
    assert gate["status"].item() == "pass"


@pytest.mark.parametrize("found", [0, 9, 12])
def test_an_own_recall_has_wilsons_bounds(found):
    table = pm.evaluate(labels(12, found), "y", "p", RECALLS, ci=0.95, details=True)
    for bounds in table.select("lower", "upper").rows():
        assert bounds == pytest.approx(proportion_confint(found, 12, method="wilson"), abs=0.015)
    assert set(table["method"]) == {"score"}


@pytest.mark.parametrize(("name", "own"), TWINS)
def test_it_is_close_to_the_built_in_one(name, own):
    frame = pl.concat(labels(*x).with_columns(g=i) for i, x in enumerate([(3, 3), (20, 18, 10)]))
    metrics = {"own": own, "built_in": name}
    for table in (
        pm.evaluate(frame, "y", "p", metrics, by="g", ci=0.95),
        pm.compare(frame, "y", "p", "b", metrics, by="g").filter(g=1),
    ):
        ours, theirs = (table.filter(metric=x).select("lower", "upper").to_numpy() for x in metrics)
        assert ours == pytest.approx(theirs, abs=0.03)


@pytest.mark.parametrize("metric", [RECALLS["ratio"], *LOOSE.values()])
def test_three_rows_that_differ_give_no_verdict(metric):
    table = pm.compare(labels(3, 3), "y", "p", "b", metric, **QUICK)
    assert table["p_value"].item() > 0.05
    table = pm.compare(labels(30, 30), "y", "p", "b", metric, **QUICK)
    assert table["verdict"].item() == "better"


def test_a_plain_function_reaches_the_value_that_four_more_misses_give():
    table = pm.evaluate(labels(3, 3), "y", "p", doubled_recall, ci=0.95, n_resamples=40)
    assert table["lower"].item() == pytest.approx(2 * 3 / 7)


def test_a_loss_that_has_been_0_or_1_so_far_is_still_a_loss():
    own = pm.define("own", lambda y, p: (y - p).abs(), bounds=(0, None))
    for frame in (labels(5, 5), labels(5, 2)):
        table = pm.evaluate(frame, "y", "p", {"own": own, "mae": "mae"}, ci=0.95)
        ours, theirs = table.select("lower", "upper").rows()
        assert ours == pytest.approx(theirs)
