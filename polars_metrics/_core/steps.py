"""An expression as a tree of steps, read without pickling any Python function in it.

Polars shows a step's structure only by serializing it with all that lies below, which would pickle
a user's model. Above a Python function, the step is therefore built again on a plain column.
"""

import contextlib
import json
import operator
import re
from dataclasses import dataclass
from typing import Any

import polars as pl

_PYTHON = {"python_udf", "fold", "reduce", "cum_fold", "cum_reduce", "rolling_map"}
_PYTHON |= {"name.map", "map_field_names"}
_METHOD = re.compile(r"\.([\w.]+)\(")
_X = pl.col("x")
# For the steps that cannot be built from their printed name and their operands: one that depends
# on the same rows. The first pattern that fits is taken.
_ALIKE = {
    r"(rolling|ewm)_\w+|rolling|qcut|fill_null_with_strategy|[cC]umulative_eval": _X.shift(),
    r"shift_and_fill|rle_id|interpolate\w*": _X.shift(),
    r"str\.(concat_vertical|join)|\w+_correlation|covariance|\w*quantile|nan_m..": _X.sum(),
    r"(all|any)_ignore_nulls": _X.sum(),
    r"replace|replace_strict": _X.replace(_X, _X),
    r"(list|arr)\.explode|unique_stable|arg_where|reshape|upcast|append|gather_every": _X.unique(),
    r"(top|bottom)_k\w*": _X.unique(),
    r"(list|arr|array)\.(eval|agg)": _X.list.eval(pl.element()),
    r"\w+\.[\w.]+|\w+_horizontal|(strict_)?cast|alias|coalesce|not|negate|cut|list": _X.abs(),
    r"round\w*|truncate|reinterpret|clip\w*|is_close|arctan2|concat_\w+": _X.abs(),
}


@dataclass(frozen=True, eq=False)
class Step:
    expr: pl.Expr
    text: str
    # In Polars' order, which for a method is the arguments backwards and then what it is called on.
    operands: list["Step"]
    # What the step adds to the text of what it is called on, such as ".mean()". A user's names
    # can follow the first bracket, but never precede it. Empty for a leaf or an operator.
    call: str
    holds_python: bool

    @staticmethod
    def of(expr: pl.Expr) -> "Step":
        text, operands = str(expr), [Step.of(x) for x in expr.meta.pop()]
        starts = [len(x.text) for x in operands if text.startswith(f"{x.text}.")]
        call = text[max(starts) :] if starts else ""
        holds_python = _method(call) in _PYTHON or any(x.holds_python for x in operands)
        return Step(expr, text, operands, call, holds_python)

    @property
    def method(self) -> str:
        return _method(self.call)

    @property
    def is_python(self) -> bool:
        return self.method in _PYTHON

    @property
    def is_series(self) -> bool:
        return not self.operands and self.expr.meta.is_literal() and not self.expr.meta.is_scalar()

    def structure(self) -> tuple[str, Any]:
        """The kind of step and its contents, as Polars serializes them."""
        plain = self._without_python() if self.holds_python else self.expr
        [(kind, body)] = json.loads(plain.meta.serialize(format="json")).items()
        return kind, body

    def _without_python(self) -> pl.Expr:
        if not self.method:  # An operator, `when` or a Struct, which all stay in their row.
            return _X.abs()
        for pattern, alike in _ALIKE.items():
            if re.fullmatch(pattern, self.method):
                return alike
        first, *others = (x._stand_in() for x in reversed(self.operands))
        with contextlib.suppress(AttributeError, TypeError):
            rebuilt: pl.Expr = operator.methodcaller(self.method, *others)(first)
            return rebuilt
        raise ValueError(
            f"Cannot tell which rows `.{self.method}()` reads when it follows a Python or NumPy "
            "function. Compute that function's result as a column first, with `with_columns`."
        )

    def _stand_in(self) -> pl.Expr:
        if not self.holds_python:
            return self.expr
        return _X.sort() if self.method in ("sort", "sort_by") else _X


def _method(call: str) -> str:
    found = _METHOD.match(call)
    return found[1] if found else ""
