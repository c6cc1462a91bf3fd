"""The tables' numbers under the default method, against those recorded in pinned.json.

This shows that a change moved no number. That the numbers are right is for the other tests to show.
When a method changes on purpose, `python tests/tables/test_pinned.py` rewrites the file.
"""

import inspect
import json
import random
import sys
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))

from option_grid import RISKY, SHARED, TABLES, Case

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILE = Path(__file__).with_name("pinned.json")


def despite_gaps(table):
    """The data has many nulls, and a row that is untested for them would pin few numbers."""
    return {"max_missing": 1} if "max_missing" in inspect.signature(table).parameters else {}


def of_grid(table, chosen, seed):
    case, function = Case(table, chosen, seed), getattr(pm, table.name)
    options = {"method": "auto", **case.decision_arguments(), **despite_gaps(function)}
    if table.name == "evaluate":
        return case.call(function, case.metrics, ci=options.pop("level", 0.95), **options)
    if table.name == "leaderboard":
        return case.call(function, *case.metrics, **options)
    if table.name == "compare_groups":
        key, first = ("month", 1) if "two_keys" in chosen else ("region", "s")
        options["within"] = []
        own = {
            "within": {"within": [case.name["region"]]},
            "reference": {"reference": pl.col(case.name[key]) == first},
            "tolerance": {"tolerance": 0.05},
        }
        return case.call(function, case.metrics, **options | case.chosen(own))
    baseline = case.name[case.random.choice("aab")]
    options |= {"margin": 0.1} if table.name == "gate" else {}
    return case.call(function, case.model(baseline), case.metrics, without=baseline, **options)


def grid_cases():
    """Each option of each table in a triple, and the risky joins."""
    for table in TABLES:
        draw, triples = random.Random(1), table.combined(3)
        options = [*SHARED, *table.own_options]
        sets = [draw.choice([x for x in triples if option in x]) for option in options]
        for seed, chosen in enumerate([*sets, *map(table.completed, RISKY)]):
            yield "-".join([table.name, *chosen, str(seed)]), partial(of_grid, table, chosen, seed)


@cache
def rows():
    """Numbers, scores and labels from two models. The new one is worse late, and in the west."""
    rng, n = np.random.default_rng(0), 960
    day, region = np.arange(n) // 40, rng.choice([*"nsw"], n)
    amount, label = rng.normal(10, 3, n), rng.random(n) < 0.35
    spread = 1 + 0.8 * (day >= 20) + 0.7 * (region == "w")
    shared, new, old = rng.normal(size=(3, n))
    errors = {"new": (shared + new) * spread / 2, "old": (shared + old) * 0.8}
    scores = {name: 1 / (1 + np.exp(1.2 - 2 * label - x)) for name, x in errors.items()}
    chance = np.where(region == "n", 0.5, 0.25)
    return pl.DataFrame(
        {
            **{"day": day, "region": region, "fold": np.arange(n) % 5, "repeat": day // 12},
            **{"user": rng.integers(0, 40, n), "age": rng.integers(18, 80, n)},
            **{"count": rng.integers(0, 4, n), "w": rng.gamma(2, 1, n), "chance": chance},
            **{"amount": amount, "label": label, "judge": label ^ (rng.random(n) < 0.1)},
            **{f"{name}_amount": amount + x for name, x in errors.items()},
            **{f"{name}_score": x for name, x in scores.items()},
            **{f"{name}_label": x > 0.5 for name, x in scores.items()},
            "hour": np.arange(n) // 2,
            "is_checked": rng.random(n) < chance,
        }
    ).with_columns(checked=pl.when("is_checked").then("label"))


# The truth, the model and the baseline.
AMOUNTS = "amount", "new_amount", "old_amount"
SCORES = "label", "new_score", "old_score"
LABELS = "label", "new_label", "old_label"
CHECKED = "checked", "new_label", "old_label"
DESIGNS = {
    "plain": {},
    "cluster": {"cluster": "user"},
    "order_by": {"order_by": "hour"},
    "frequency": {"weights": "count", "weight_kind": "frequency"},
    "sampling": {"weights": "w", "weight_kind": "sampling"},
}
# Named after the method of the interval. The differences add the paired methods.
METHODS = {
    "wilson": (LABELS, "recall", {}),
    "score": (LABELS, ["f1", "mcc"], {}),
    "auc": (SCORES, ["roc_auc", "average_precision"], {}),
    "transformed": (AMOUNTS, ["rmse", "r2"], {}),
    "probabilities": (SCORES, "log_loss", {}),
    "fisher": (AMOUNTS, ["pearson", "spearman"], {}),
    "order": (AMOUNTS, "median_absolute_error", {"n_resamples": 100}),
    "conservative": (SCORES, "ece", {"n_resamples": 100}),
    "bootstrap": (SCORES, "ks", {"n_resamples": 100}),
    "ppi": (CHECKED, "accuracy", {"proxy": "judge"}),
    "corrected": (AMOUNTS, "mae", {"folds": "fold"}),
}


def of_model(table, columns, metrics, **options):
    return lambda: table(rows(), *columns[:2], metrics, **options, **despite_gaps(table))


def of_pair(table, columns, metrics, **options):
    return lambda: table(rows(), *columns, metrics, **options, **despite_gaps(table))


def of_both(table, columns, metrics, **options):
    return of_model(table, (columns[0], list(columns[1:])), metrics, **options)


def method_cases():
    for method, (columns, metrics, own) in METHODS.items():
        for design, options in DESIGNS.items():
            if method == "corrected" and design in ("cluster", "order_by"):
                continue
            name, options = f"{method}-{design}", options | own
            yield f"interval-{name}", of_model(pm.evaluate, columns, metrics, ci=0.95, **options)
            yield f"difference-{name}", of_pair(pm.compare, columns, metrics, **options)


def other_cases():
    day = pl.col("day")
    size = partial(of_pair, pm.sample_size, difference=0.02)
    monitor = partial(of_model, pm.monitor, time="day", reference=16)
    change = partial(of_model, pm.explain_change, by="region", reference=day < 16, total=True)
    worst = partial(of_model, pm.worst_segments, by=["region", "fold"], ranges="age")
    interval, gate = partial(of_model, pm.evaluate, ci=0.9), partial(of_pair, pm.gate, margin=0.05)
    for design, options in DESIGNS.items():
        yield f"explain_change-{design}", change(AMOUNTS, "mae", **options)
        if design != "order_by":  # These rows hold too few stretches of time for the rest.
            yield f"sample_size-{design}", size(AMOUNTS, ["mae", "rmse"], **options)
            yield f"worst_segments-{design}", worst(AMOUNTS, "mae", **options)
            yield f"monitor-{design}", monitor(AMOUNTS, "mae", **options)
    repeats, judge = {"folds": ["repeat", "fold"]}, {"proxy": "judge"}
    totals, rounded = {"by": "region", "total": True}, {"approximate": True}
    yield from {
        "sample_size-labels": size(LABELS, ["accuracy", "f1"], by="region", power=0.9),
        "sample_size-auc": size(SCORES, "roc_auc"),
        "monitor-labels": monitor(LABELS, "accuracy", by="region", tolerance=0.02),
        "monitor-ece": monitor(SCORES, "ece"),
        "monitor-bias": monitor(AMOUNTS, "mean_error", reference=day < 12),
        "monitor-approximate": monitor(SCORES, "roc_auc", **rounded),
        "explain_change-recall": change(LABELS, "recall"),
        "explain_change-rmse": change(AMOUNTS, "rmse"),
        "worst_segments-accuracy": worst(LABELS, "accuracy"),
        "worst_segments-auc": worst(SCORES, "roc_auc", ranges=None),
        "folds-repeats": interval(SCORES, "roc_auc", **repeats, **totals),
        "folds-test_share": of_pair(pm.compare, LABELS, "f1", folds="fold", test_share=0.3),
        "folds-gate": gate(AMOUNTS, "mae", **repeats, by="region"),
        "folds-leaderboard": of_both(pm.leaderboard, AMOUNTS, "rmse", **repeats),
        "proxy-chances": interval(CHECKED, ["accuracy", "f1"], **judge, label_probability="chance"),
        "proxy-score": interval((None, "checked"), "mean_score", **judge, **totals),
        "proxy-gate": gate(CHECKED, "accuracy", **judge, by="region"),
        "proxy-leaderboard": of_both(pm.leaderboard, CHECKED, "accuracy", **judge),
        "approximate-total": interval(SCORES, ["roc_auc", "gini"], **rounded, **totals),
        "approximate-weights": of_model(
            pm.evaluate, SCORES, ["average_precision", "ks"], **rounded, weights="w"
        ),
        "approximate-groups": of_model(
            pm.compare_groups, SCORES, "roc_auc", **rounded, by="region"
        ),
        "total-compare": of_pair(pm.compare, SCORES, ["roc_auc", "brier"], **totals),
        "total-relative": gate(AMOUNTS, ["mae", "r2", "mean_error"], relative=True, **totals),
        "total-target": gate((*LABELS[:2], None), "accuracy", margin=None, target=0.8, **totals),
    }.items()


CASES = dict([*grid_cases(), *method_cases(), *other_cases()])
QUICK = {
    *(next(x for x in CASES if x.startswith(f"{table.name}-")) for table in TABLES),
    *("interval-score-cluster", "difference-auc-plain", "interval-ppi-plain", "monitor-plain"),
    *("sample_size-plain", "explain_change-plain", "worst_segments-plain"),
}


def numbers(name):
    table = CASES[name]()
    if "p_value" in table.columns or "rank" in table.columns:
        table = table.remove(pl.col("n") == 0)  # Whether such a row is listed is no number.
    return {x.name: x.to_list() for x in table if x.dtype.is_numeric()}


@cache
def pinned():
    return json.loads(FILE.read_text())


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[] if x in QUICK else pytest.mark.slow) for x in CASES]
)
def test_the_numbers_have_not_moved(name):
    got = numbers(name)
    for column, want in pinned()[name].items():
        near = [x if x is None else pytest.approx(x, 1e-7, 1e-12, nan_ok=True) for x in want]
        assert got[column] == near, column


def test_each_case_pins_some_numbers():
    assert set(pinned()) == set(CASES)
    for name, columns in pinned().items():
        assert any(isinstance(x, float) for values in columns.values() for x in values), name


def rewrite():
    def short(x):
        return float(f"{x:.9g}") if isinstance(x, float) else x

    lines = []
    for name in CASES:
        columns = {column: list(map(short, values)) for column, values in numbers(name).items()}
        lines.append(f'"{name}":{json.dumps(columns, separators=(",", ":"))}')
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    rewrite()
