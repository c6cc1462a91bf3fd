"""What an import loads, and that names which are loaded later look like all the others."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import polars_metrics as pm

FRESH = """
import sys
import polars as pl
import polars_metrics as pm

assert [name for name in dir(pm) if name[0] != "_"] == pm.__all__
assert {"evaluate", "plot", "mae"} <= set(pm.__all__)
truth, frame = pl.col("y").metrics, pl.DataFrame({"y": [1, 0], "p": [1, 1]})
assert {"mae", "confidence_interval", "difference"} <= set(dir(truth))
assert frame.select(truth.mae("p"), pm.recall("y", "p", pos_label=1)).row(0) == (0.5, 1)
print(*sys.modules)
assert frame.select(truth.confidence_interval("p", "mae")).item()["value"] == 0.5
from polars_metrics import *
assert evaluate is pm.evaluate and plot is sys.modules["polars_metrics.plot"]
"""


def test_a_metric_loads_no_table_and_no_numpy():
    run = subprocess.run([sys.executable, "-c", FRESH], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    loaded = set(run.stdout.split())
    later = ("_engine", "_stats", "_tables", "_report", "_charts", "_arrays", "reference")
    assert "polars_metrics._metrics" in loaded
    assert not loaded & {"numpy", *(f"polars_metrics.{name}" for name in later)}


def test_type_checkers_see_each_public_name_where_it_is_loaded_from():
    tree = ast.parse(Path(pm.__file__).read_text())
    imported = {
        alias.name: node.module.partition(".")[2] or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    }
    assert sorted(imported) == pm.__all__, "list it in _HOMES, and import it under TYPE_CHECKING"
    assert pm._HOMES.items() <= imported.items()


def test_methods_keep_their_help_and_a_misspelled_name_fails():
    method = pl.col("y").metrics.difference
    assert method.__doc__ == pm.difference.__doc__
    assert next(iter(inspect.signature(method).parameters)) == "y_pred"
    with pytest.raises(AttributeError, match="'polars_metrics' has no attribute 'evalute'"):
        _ = pm.evalute
