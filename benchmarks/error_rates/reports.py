"""How often the report blames a true model, and how often it puts a planted fault first."""

from argparse import Namespace
from collections import Counter
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import progress, show

_ROWS, _DAYS, _REFERENCE, _ONSET = 14_000, 280, 140, 196
_RUNS, _FIRST_SEED = 40, 100_000
_MONDAY = date(2025, 1, 6)
# The faults of each task. None is the true model.
CASES = {
    "classification": (None, "segment", "fall", "bias"),
    "amounts": (None, "segment", "fall", "bias"),
    "forecasts": (None, "segment", "fall", "bias"),
    "classes": (None, "class"),
}
_TOPICS = {"bias": ["bias", "calibration"], "class": ["class"]}


def draw(task: str, fault: str | None, seed: int) -> pl.DataFrame:
    """Some rows are harder than others, and each day has a shock that no model can foresee."""
    rng = np.random.default_rng(seed)
    day, shop = np.sort(rng.integers(0, _DAYS, _ROWS)), rng.integers(0, 5, _ROWS)
    x, z, blur, noise = rng.normal(size=(4, _ROWS))
    known, shock = 0.9 * x + 0.4 * z + 0.15 * (shop - 2), rng.normal(0, 0.2, _DAYS)[day]
    is_spoiled = {"segment": shop == 1, "fall": day >= _ONSET}.get(fault or "", False)
    new, old = known + 1.1 * noise * is_spoiled + 0.5 * (fault == "bias"), known + 0.9 * blur
    y: Any
    if task == "classification":
        y = rng.random(_ROWS) < 1 / (1 + np.exp(1 - 1.5 * known - shock))
        new, old = (1 / (1 + np.exp(1 - 1.5 * score)) for score in (new, old))
    elif task == "amounts":
        y = rng.poisson(np.exp(known + shock - 1.02)) * rng.gamma(4, 0.25, _ROWS)
        new, old = np.exp(new - 1), np.exp(old - 1)
    elif task == "forecasts":
        y = rng.poisson(60 * np.exp(0.2 * (known + shock)))
        new, old = (60 * np.exp(0.2 * score) for score in (new, old))
    else:
        y = rng.integers(0, 12, _ROWS)
        is_right = rng.random((2, _ROWS)) < 1 / (1 + np.exp(-known - shock - [[2], [1]]))
        new, old = np.where(is_right, y, rng.integers(0, 12, (2, _ROWS)))
        new = np.where(new == 7, 3, new) if fault == "class" else new
    days = [_MONDAY + timedelta(int(i)) for i in day]
    return pl.DataFrame({"day": days, "shop": shop, "x": x, "z": z, "y": y, "new": new, "old": old})


def is_right(task: str, fault: str | None, seed: int) -> bool:
    reference = pl.col("day") < _MONDAY + timedelta(_REFERENCE)
    given = {"by": "shop", "time": "day", "features": ["x", "z"], "reference": reference}
    review = pm.report(draw(task, fault, seed), "y", "new", baseline="old", **given)
    first = review.findings.row(0, named=True)
    if fault is None or first["severity"] != "problem":
        found = fault is None and first["severity"] != "problem"
    elif fault == "segment":
        found = "where shop is 1:" in first["text"]
    elif fault == "fall":
        found = first["table"] == "shifts" and review.tables["shifts"]["lasts"][0]
    else:
        found = first["topic"] in _TOPICS[fault]
    if not found:
        progress(f"{task}, {fault}, seed {seed}: {first['text']}")
    return found


def run(options: Namespace) -> None:
    cells = [(task, fault) for task, faults in CASES.items() for fault in faults]
    runs, right = 1 if options.quick else _RUNS, Counter[tuple[str, str | None]]()
    for i in range(runs):
        for place, cell in enumerate(cells):
            right[cell] += is_right(*cell, _FIRST_SEED + 1000 * place + i)
        progress(f"Right, of {i + 1}: {list(right.values())}")
    show([{"task": x[0], "fault": x[1] or "none", "right": f"{right[x]} of {runs}"} for x in cells])
