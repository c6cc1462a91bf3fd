"""Output names, the public listings, and the direction of imports."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.metadata import version
from pathlib import Path

import polars as pl
import polars.selectors as cs
import pytest
from calls import REGISTRY

import polars_metrics as pm

FRAME = pl.DataFrame({"y": [1.0, 2.0], "m_a": [1.0, 4.0], "m_b": [0.0, 0.0], "base": [1.0, 1.0]})
MODELS = cs.starts_with("m_")
PACKAGE = Path(pm.__file__).parent


@pytest.mark.parametrize(
    ("prediction", "want"),
    [
        ("m_a", {"mae": 1.0}),
        (cs.by_name("m_a"), {"m_a_mae": 1.0}),
        (MODELS * 2, {"m_a_mae": 3.5, "m_b_mae": 1.5}),
        (1 - MODELS.as_expr(), {"m_a_mae": 3.0, "m_b_mae": 0.5}),
        (pl.col("base") + MODELS, {"m_a_mae": 2.0, "m_b_mae": 0.5}),
        (MODELS.name.suffix("2"), {"m_a2_mae": 1.0, "m_b2_mae": 1.5}),
        (pl.mean_horizontal(MODELS), {"mae": 0.25}),
        (cs.starts_with("nothing"), {}),
    ],
    ids=str,
)
def test_output_names(prediction, want):
    assert FRAME.select(pm.mae("y", prediction)).to_dict(as_series=False) == {
        name: [value] for name, value in want.items()
    }


def test_a_string_is_a_column_name_and_not_a_pattern():
    frame = FRAME.rename({"y": "*", "m_a": "^m_.*$"})
    assert frame.select(pm.mae("*", "^m_.*$")).to_dicts() == [{"mae": 1.0}]


def test_constants_alone_count_every_row():
    assert FRAME.select(pm.true_positives(1, 1)).item() == 2


def test_every_metric_is_listed_everywhere():
    assert pm.catalog()["name"].to_list() == list(REGISTRY)
    assert set(REGISTRY) - set(pm.__all__) == set(), "import it in __init__.py"
    assert set(REGISTRY) ^ set(pm.reference.__all__) == {"delong"}, "see reference/__init__.py"
    assert set(REGISTRY) <= set(dir(pl.col("y").metrics))


def _imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    whole = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    # What is imported from a package may be a module.
    named = {f"{node.module}.{name.name}" for node in froms for name in node.names}
    return whole | named | {node.module for node in froms}


def test_twins_share_no_code_with_the_expressions():
    for path in PACKAGE.glob("*/**/*.py"):
        own = {module for module in _imports(path) if module.startswith("polars_metrics")}
        assert {".reference" in module for module in own} <= {path.parent.name == "reference"}, path


def test_imports_point_down_the_layers():
    layers = [
        "_core",
        "_blocks",
        "_metrics",
        "_stats",
        "_frames",
        "_engine",
        "_tables",
        "_arrays",
        "_charts",
        "_report",
    ]
    folders = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert folders == {*layers, "reference"}
    for height, layer in enumerate(layers):
        allowed = tuple(f"polars_metrics.{lower}" for lower in layers[: height + 1])
        for path in (PACKAGE / layer).rglob("*.py"):
            own = {module for module in _imports(path) if module.startswith("polars_metrics")}
            assert {module for module in own if not module.startswith(allowed)} == set(), path


def test_no_two_modules_import_each_other_however_far_round():
    def name(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    paths = {name(x): x for x in PACKAGE.glob("_*/**/*.py") if x.stem != "__init__"}
    graph = {module: _imports(path) & paths.keys() for module, path in paths.items()}
    order = list(TopologicalSorter(graph).static_order())  # It raises on a cycle.
    stages = ["request", "observations", "units", "observe", "routes", "dask", "table"]
    places = [order.index(f"polars_metrics._engine.{stage}") for stage in stages]
    assert places == sorted(places)


def test_no_other_layer_asks_for_a_metrics_name_or_family():
    for layer in ("_stats", "_engine", "_tables", "_arrays", "_charts", "_report"):
        for path in (PACKAGE / layer).rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            tests = [ast.unparse(node) for node in nodes if isinstance(node, ast.Compare)]
            assert [test for test in tests if re.search(r"metric\.(name|family)", test)] == [], path


def test_the_version_is_the_packages():
    assert pm.__version__ == version("polars-metrics")


def test_the_catalogue_adds_ranges_only_when_asked():
    assert pm.catalog().columns == ["name", "family", "better", "streams"]
    ranges = pm.catalog(details=True).select("name", "lowest", "highest")
    wanted = ranges.filter(pl.col("name").is_in(["mae", "mcc", "r2"])).sort("name")
    assert wanted.rows() == [("mae", 0, None), ("mcc", -1, 1), ("r2", None, 1)]
