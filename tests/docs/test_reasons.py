"""docs/reasons.md lists every reason that a table can give, and no other."""

import ast
import re
from typing import get_args

import manual

from polars_metrics._engine import reasons
from polars_metrics._stats.design import Dependence, Design

PACKAGE = manual.ROOT / "polars_metrics"
# Constants of those modules that are no reasons: part of an error, and the name of a key.
OTHERS = {"_EXAMPLE", "_PERIOD"}
VERDICTS = ("too high", "too low")


def pattern(text):
    """With # for each part that varies."""
    return re.sub(r"\{\}|\b(?:[NM5]|model|baseline)\b", "#", text)


def texts_in(node):
    """The texts of several words. A docstring, an error or a column's name is none."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else "{}" for x in node.values)
    elif isinstance(node, ast.Constant):
        if isinstance(node.value, str) and " " in node.value:
            yield node.value
    elif not isinstance(node, ast.Expr | ast.Raise):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def gives_reasons(statement):
    if isinstance(statement, ast.Assign):
        is_text = isinstance(statement.value, ast.Constant)
        return is_text and ast.unparse(statement.targets[0]) not in OTHERS
    return "first_of(" in ast.unparse(statement)


def reasons_in_the_source():
    """The constants of the modules that have a `reason`, and the texts beside a `first_of`."""
    found = {reasons.too_few(Design(None, object.__new__(x))) for x in get_args(Dependence)}
    found.update(texts_in(ast.parse((PACKAGE / "_engine/reasons.py").read_text(encoding="utf-8"))))
    for path in [*PACKAGE.glob("_tables/**/*.py"), PACKAGE / "_engine/table.py"]:
        source = path.read_text(encoding="utf-8")
        if "reason" in source:
            for statement in filter(gives_reasons, ast.parse(source).body):
                found.update(texts_in(statement))
    return {pattern(text) for text in found - {"too few {}", *VERDICTS}} | {"sudden", "sustained"}


def test_the_page_lists_the_reasons_of_the_source():
    page = (manual.ROOT / "docs" / "reasons.md").read_text(encoding="utf-8")
    listed = {pattern(text) for _, text in re.findall(r"^\| (`+)(.*?) ?\1 \|", page, re.M)}
    assert listed - {"reason"} == reasons_in_the_source()
