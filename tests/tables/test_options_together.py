"""Pairs and triples of the tables' options, on awkward data, against tests/oracle.py.

A case is named after its table, options and seed, so `-k` runs it again. To add a table, write it
in the oracle, and give it an entry in BOTH here and in TABLES of tests/option_grid.py.
"""

import math
import random
from functools import partial

import numpy as np
import oracle
import polars as pl
import pytest
from option_grid import RISKY, SHARED, TABLES, Case

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def evaluate(case):
    has_interval = "level" in case.options or case.sometimes(0.8)
    options = {"ci": case.level if has_interval else None, "total": "total" in case.options}
    return case.call(pm.evaluate, case.metrics, **options), oracle.evaluate(case.study(), **options)


def max_missing(case):
    """The oracle counts unscored rows only where there are no units."""
    is_wide = not {"per", "long"} & {*case.options}
    return {"max_missing": case.random.choice([0.15, 1]) if is_wide else 1}


def compare(case):
    baseline, options = case.name[case.random.choice("aab")], case.decision_arguments()
    options |= max_missing(case)
    got = case.call(pm.compare, case.model(baseline), case.metrics, without=baseline, **options)
    return got, oracle.compare(case.study(), baseline, **options)


def gate(case):
    baseline, options = case.name[case.random.choice("aab")], case.decision_arguments()
    options |= {"margin": 0.1, **max_missing(case)}
    got = case.call(pm.gate, case.model(baseline), case.metrics, without=baseline, **options)
    return got, oracle.gate(case.study(), baseline, **options)


def leaderboard(case):
    options = case.decision_arguments() | max_missing(case)
    got = case.call(pm.leaderboard, *case.metrics, **options)
    return got, oracle.leaderboard(case.study(), **options)


def compare_groups(case):
    options, ours, theirs = case.decision_arguments(), {}, {}
    if "within" in case.options:
        options["within"] = [case.name["region"]]
    elif {"reference", "two_keys"} <= {*case.options}:  # By default it is the other key.
        theirs["within"] = [case.name["region"]]
    if "reference" in case.options:
        key, first = ("month", 1) if "two_keys" in case.options else ("region", "s")
        ours["reference"] = pl.col(case.name[key]) == first
        theirs["reference"] = lambda keys: keys[case.name[key]] == first
    if "tolerance" in case.options:  # One that takes away some of the verdicts.
        plain = oracle.compare_groups(case.study(), **options, **theirs)
        gaps = [abs(row["difference"]) for row in plain if row["verdict"] in ("better", "worse")]
        least = min(1.001 * float(np.median(gaps or 1)), 0.99)
        options["tolerance"] = least if case.sometimes() else {case.metrics[0]: least}
    got = case.call(pm.compare_groups, case.metrics, **options, **ours)
    return got, oracle.compare_groups(case.study(), **options, **theirs)


# From a case to the real table and the oracle's.
BOTH = {x.__name__: x for x in (evaluate, compare, gate, leaderboard, compare_groups)}


def cases(table):
    """By default each option in one triple. All the pairs, and more triples, are slow."""
    options, draw = [*SHARED, *table.own_options], random.Random(0)
    pairs, triples = table.combined(2), table.combined(3)
    quick = [draw.choice([x for x in triples if option in x]) for option in options]
    slow = [*dict.fromkeys(pairs), *draw.sample(triples, 100)]
    for seed, chosen in enumerate([*quick, *slow, *map(table.completed, RISKY)]):
        marks = pytest.mark.slow if 0 <= seed - len(quick) < len(slow) else []
        name = "-".join([table.name, *chosen, str(seed)])
        yield pytest.param(partial(Case, table, chosen, seed), marks=marks, id=name)


def agrees(column, got, want):
    if not (isinstance(got, float) and isinstance(want, int | float)):
        return want == got
    # The tables approximate Student's distribution: tests/stats says how closely.
    close = {"p_value": 1e-4, "p_adjusted": 1e-4, "lower": 1e-6, "upper": 1e-6}.get(column, 1e-9)
    return math.isclose(got, want, rel_tol=close, abs_tol=close / 1000 if "p_" in column else close)


@pytest.mark.costly
@pytest.mark.parametrize("make_case", [case for table in TABLES for case in cases(table)])
def test_a_table_equals_the_oracle(make_case):
    case = make_case()
    got, want = BOTH[case.table.name](case)
    assert (len(got), set(got.columns)) == (len(want), set(want[0]))
    for row, wanted in zip(got.to_dicts(), want, strict=True):
        wrong = {x: (row[x], wanted[x]) for x in row if not agrees(x, row[x], wanted[x])}
        assert not wrong, f"(got, want) {wrong} in {row}"
