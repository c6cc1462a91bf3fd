"""Mistakes about labels that no group can show by itself, but a whole frame can."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels.call_labels import label_inputs, options_of
from polars_metrics._blocks.labels.declared import Label, is_text
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import any_of, is_number
from polars_metrics._core.metric import Call

_MOST_SHOWN, _MOST_CLASSES = 10, 12


@dataclass(frozen=True, eq=False)
class FrameCheck:
    """The query only counts the rows that clear it. If there are none, the evidence decides."""

    # Row-wise conditions. The check is cleared if each holds in some row.
    clears: Sequence[pl.Expr]
    # Row-wise values, whose distinct ones are given to `problem`.
    evidence: Sequence[pl.Expr]
    problem: Callable[[Sequence[pl.Series]], str | None]


def frame_checks(call: Call[Column]) -> list[FrameCheck]:
    names = label_inputs(call)
    if not names or call.inputs[names[0]].dtype.is_nested():
        return []
    labels = [call.inputs[name] for name in names if not call.inputs[name].dtype.is_nested()]
    checks = (_of_named_classes(call, labels), _of_two_sides(call, labels), _of_threshold(call))
    return [check for check in checks if check is not None]


def _of_named_classes(call: Call[Column], labels: Sequence[Column]) -> FrameCheck | None:
    """A class that is mistyped makes every row a negative."""
    chosen = options_of(call)
    named = chosen.classes or ([] if chosen.pos_label is None else [chosen.pos_label])
    # Declared labels, and the two of a Boolean, have shown that the class is spelled right.
    if not named or chosen.labels is not None or labels[0].dtype in (pl.Boolean, pl.Null):
        return None
    cure = "declare all the classes with labels="
    if not call.metric.takes("labels"):
        cure = f"pass Boolean labels, such as pl.col(...) == {named[0]!r}"
    what, arguments = "the class" if chosen.classes else "`pos_label`", _arguments(labels)

    def problem(seen: Sequence[pl.Series]) -> str | None:
        found = {label for side in seen for label in side}
        absent = [label for label in named if label not in found]
        if not absent or len(found) < 2:
            return None
        return (
            f"{what} {absent[0]!r} occurs nowhere in the frame: {_listed(arguments, seen)}. Spell "
            f"it as the frame does. If it is only absent here, {cure}."
        )

    clears = [any_of(_equals(side, label) for side in labels) for label in named[:_MOST_CLASSES]]
    return FrameCheck(clears, list(map(_plain, labels)), problem)


def _of_two_sides(call: Call[Column], labels: Sequence[Column]) -> FrameCheck | None:
    """Sides that spell their classes differently make every row an error."""
    if len(labels) < 2 or not call.metric.takes("labels") or any(x.is_literal for x in labels):
        return None
    if any(x.dtype in (pl.Boolean, pl.Null) for x in labels):
        return None
    (truth, prediction), arguments = labels, _arguments(labels)
    # The metric itself refuses text beside numbers, and a label that was not declared.
    if is_text(truth.dtype) != is_text(prediction.dtype) or options_of(call).labels is not None:
        return None

    def problem(seen: Sequence[pl.Series]) -> str | None:
        # Fractions are no labels: `qwk` takes them as they are, and other metrics refuse them.
        has_fractions = any(x.dtype.is_float() and (x != x.floor()).any() for x in seen)
        if has_fractions or min(map(len, seen)) < 2 or set(seen[0]) & set(seen[1]):
            return None
        return (
            f"the truth and the prediction share no label: {_listed(arguments, seen)}. Spell the "
            "classes alike, as with .replace_strict(). If the model is simply always wrong, "
            "declare all the classes with labels=."
        )

    evidence = list(map(_plain, labels))
    agree = (
        truth.expr == prediction.expr
        if truth.dtype == prediction.dtype
        else evidence[0] == evidence[1]
    )
    if prediction.dtype.is_float():
        agree |= prediction.expr != prediction.expr.floor()
    return FrameCheck([agree], evidence, problem)


def _of_threshold(call: Call[Column]) -> FrameCheck | None:
    """A threshold in percent makes every row a negative."""
    threshold, score = call.inputs.get("threshold"), call.inputs[call.metric.predictions[0]]
    if threshold is None or not threshold.is_literal or not is_number(threshold.dtype):
        return None
    value = pl.select(threshold.expr).item()
    if value is None or not 1 < value < 1e300 or not score.dtype.is_float():
        return None
    message = (
        f"the `threshold` {value:g} is above 1, but `{score.argument}` holds only values from 0 to "
        "1, so no row is positive. For 50%, pass 0.5. If you mean it, compare the score with it "
        "first, and pass that Boolean as the prediction."
    )
    is_other = ~score.expr.is_between(0, 1) & score.expr.is_not_nan()
    return FrameCheck(
        [is_other], [is_other], lambda seen: message if seen[0].to_list() == [False] else None
    )


def _plain(labels: Column) -> pl.Expr:
    return labels.expr.cast(pl.String if is_text(labels.dtype) else pl.Float64)


def _equals(labels: Column, label: Label) -> pl.Expr:
    if isinstance(label, str) != is_text(labels.dtype):
        return labels.expr.is_null() & labels.expr.is_not_null()
    if isinstance(labels.dtype, pl.Enum) and label in labels.dtype.categories:
        return labels.expr == label
    return _plain(labels) == (label if isinstance(label, str) else float(label))


def _arguments(labels: Sequence[Column]) -> list[str]:
    return [x.argument for x in labels]


def _listed(arguments: Sequence[str], seen: Sequence[pl.Series]) -> str:
    def shown(labels: pl.Series) -> str:
        first = [repr(x) if isinstance(x, str) else f"{x:g}" for x in labels.head(_MOST_SHOWN)]
        return ", ".join(first + ["..."] * (len(labels) > _MOST_SHOWN)) or "no label"

    return " and ".join(
        f"`{x}` holds {shown(labels)}" for x, labels in zip(arguments, seen, strict=True)
    )
