"""Multilabel input: each row has a set of true labels, and a set of predicted ones."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from polars_metrics._blocks.labels import spelling
from polars_metrics._blocks.labels.counts import Counts
from polars_metrics._blocks.labels.declared import Label, LabelOptions, index_in, is_text
from polars_metrics._blocks.labels.tallied import TABLE_COUNTS
from polars_metrics._blocks.orderings.id_lists import common_id
from polars_metrics._blocks.tally import tally
from polars_metrics._core.inputs import Inputs, all_of
from polars_metrics._core.metric import Formula, Selective
from polars_metrics._core.names import out_of_step
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.stat import ZERO, Stat, total
from polars_metrics._core.vectors import Vector, inner_dtypes, is_vector

_KINDS = (
    "Give two Lists of labels, or two Structs or Arrays with an indicator for each label, of which "
    "the prediction may hold scores."
)
_CELLS, _CODES = ("tp", "fp", "fn"), (3.0, 1.0, 2.0)
# Up to this many indicators are read one by one, which is faster but makes the query grow.
_MOST_SPELLED_OUT = 32
_TAG = r"(?:O|[BIES](?:-\S+)?)"


def is_multilabel(inputs: Inputs) -> bool:
    return is_vector(inputs.dtype("y_true"))


@dataclass(frozen=True, eq=False)
class WithLabelSets(Selective):
    """A formula for which an empty List of labels is an answer, and not a missing value."""

    formula: Formula

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        return self.formula(inputs, rows)

    def complete(self, inputs: Inputs) -> pl.Expr:
        if not isinstance(inputs.dtype("y_true"), pl.List):
            return inputs.complete
        return all_of(
            ~x.expr.list.contains(None).fill_null(True)
            if isinstance(x.dtype, pl.List)
            else x.expr.is_not_null()
            for x in inputs.columns.values()
        )

    def condition(self, inputs: Inputs) -> None:
        return None


class LabelSets(Protocol):
    # All the labels, where they are known before the data is read.
    classes: Sequence[Label] | None

    def sizes(self) -> list[pl.Expr]:
        """How many labels of a row are true positives, false positives and false negatives."""

    def lists(self) -> list[pl.Expr]:
        """Those labels themselves: as their places among the classes, if these are known."""

    def holds(self, place: int) -> tuple[pl.Expr, pl.Expr]:
        """Whether a known class is true of a row, and whether it is predicted."""


def read_label_sets(inputs: Inputs, given: LabelOptions) -> LabelSets:
    if given.pos_label is not None:
        raise inputs.type_error("y_true", "`pos_label` is for single labels. Pass classes=[...].")
    if isinstance(inputs.dtype("y_true"), pl.List):
        return _Lists(inputs, given)
    return _Indicators(inputs, given)


def read_indicators(inputs: Inputs) -> tuple[Vector, Vector, int]:
    """The truth, the prediction in the same order, and their width."""
    kinds = inner_dtypes(inputs.dtype("y_pred"))
    is_of_labels = isinstance(inputs.dtype("y_pred"), pl.List) and not kinds[0].is_float()
    if (
        isinstance(inputs.dtype("y_true"), pl.List)
        or is_of_labels
        or not is_vector(inputs.dtype("y_pred"))
    ):
        raise _unlike(inputs)
    truth, scores = inputs.vector("y_true"), inputs.vector("y_pred")
    assert truth.width is not None
    _reject_others(inputs, "y_true", truth, "holds an indicator other than 0 and 1.")
    if truth.names and set(scores.names) == set(truth.names):
        scores = scores.in_order(truth.names)
    elif out_of_step(scores.names, truth.names):
        problem = (
            f"has the fields {scores.names[:10]}, which are out of step with {truth.names[:10]}."
        )
        raise ValueError(inputs.message("y_pred", f"{problem} Put both in one order."))
    scores = inputs.of_width("y_pred", scores, truth.width, "a value for each label of `y_true`")
    return truth, scores, truth.width


def how_many_labels(inputs: Inputs, sets: LabelSets) -> int:
    """All that a row could have. Those seen would not do, since each wrong one adds to them."""
    if sets.classes is not None:
        return len(sets.classes)
    kinds = [inner_dtypes(inputs.dtype(name))[0] for name in ("y_true", "y_pred")]
    enums = [set(kind.categories) for kind in kinds if isinstance(kind, pl.Enum)]
    if len(enums) < len(kinds):
        raise inputs.type_error(
            "y_true",
            "Lists do not say how many labels a row could have. Pass them all as labels=[...], or "
            "use f1 with average='micro', which needs no such number.",
        )
    return len(enums[0] | enums[1])


def pooled_counts(rows: Rows, sets: LabelSets) -> Counts:
    tp, fp, fn = map(rows.sum, sets.sizes())
    cells = {(True, True): tp, (False, True): fp, (True, False): fn}
    return Counts(lambda actual, predicted: cells[actual, predicted])


def label_table(rows: Rows, sets: LabelSets) -> pl.Expr:
    """List of Struct {label, tp, fp, fn} of the labels seen, and of all that are known."""
    parts = []
    for cell, labels in zip(_CELLS, sets.lists(), strict=True):
        amounts = {name: item("weight") if name == cell else ZERO for name in _CELLS}
        parts.append(
            _weights_by_label(rows, labels).list.eval(record(label=item("label"), **amounts))
        )
    if sets.classes is not None:
        known = record(label=pl.element(), **dict.fromkeys(_CELLS, ZERO))
        parts.append(pl.lit(list(range(len(sets.classes))), pl.List(pl.UInt32)).list.eval(known))
    return rows.scope.bind(tally(rows.scope.bind(pl.concat_list(parts)), ["label"], _CELLS))


def _weights_by_label(rows: Rows, labels: pl.Expr) -> pl.Expr:
    """List of Struct {label, weight}, in which a label may repeat."""
    if rows.weight is None:
        each = rows.masked(labels).explode(empty_as_null=False, keep_nulls=False).alias("label")
        counts = rows.scope.hold(each.value_counts().implode())
        return counts.list.eval(record(label=item("label"), weight=item("count").cast(pl.Float64)))
    weights = item("weight").repeat_by(item("labels").list.len()).explode(empty_as_null=False)
    each = record(label=listed("labels"), weight=weights)
    return rows.scope.hold(rows.gather(labels=labels)).list.eval(each)


class LabelCounts:
    """Each label against its absence. A few known labels are sums, which stream."""

    def __init__(self, rows: Rows, sets: LabelSets) -> None:
        self._scope, self._counts, self._table = rows.scope, [], None
        if sets.classes is None or len(sets.classes) > rows.most_streamed_classes:
            self._table = label_table(rows, sets)
        else:
            self._counts = [_count(rows, sets, place) for place in range(len(sets.classes))]

    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        if self._table is None:
            return total(map(term, self._counts)).bound_in(self._scope)
        return Stat(self._scope.bind(self.each(term).list.sum()))

    def each(self, term: Callable[[Counts], Stat]) -> pl.Expr:
        if self._table is None:
            return pl.list([term(counts).expr for counts in self._counts])
        return self._table.list.eval(term(TABLE_COUNTS).expr + 0 * item("tp"))


class _Lists:
    def __init__(self, inputs: Inputs, given: LabelOptions) -> None:
        if not isinstance(inputs.dtype("y_pred"), pl.List) or "threshold" in inputs.columns:
            raise _unlike(inputs)
        names = "y_true", "y_pred"
        kinds = [inner_dtypes(inputs.dtype(name))[0] for name in names]
        for name, kind in zip(names, kinds, strict=True):
            if not (is_text(kind) or kind.is_integer() or kind == pl.Null):
                raise inputs.type_error(
                    name, f"labels in a List are text or whole numbers. {_KINDS}"
                )
        if (common := common_id(*kinds)) is None:
            raise _unlike(inputs)
        self.classes: Sequence[Label] | None = given.classes or given.labels
        if (
            self.classes
            and common != pl.Null
            and isinstance(self.classes[0], str) != is_text(common)
        ):
            raise inputs.type_error(
                "y_true", f"cannot hold the class {self.classes[0]!r}. Cast it."
            )
        dtype = pl.List(pl.String if is_text(common) or common == pl.Null else common)
        if is_text(common):
            _reject_tags(inputs)
        if is_text(common) and given.labels is None:
            spelling.check_lists(inputs, *(inputs.columns[x].expr.cast(dtype) for x in names))
        self._actual, self._predicted = (
            self._read(
                inputs, name, inputs.columns[name].expr.cast(dtype), given, common.is_integer()
            )
            for name in names
        )

    def _read(
        self, inputs: Inputs, name: str, labels: pl.Expr, given: LabelOptions, is_whole: bool
    ) -> pl.Expr:
        if is_whole:
            is_flags = (labels.list.min() >= 0) & (labels.list.max() <= 1)
            problem = "repeats a 0 or 1, so it looks like indicators. Cast those to an Array."
            repeats = (labels.list.sum() > 1) | (labels.list.len() - labels.list.sum() > 1)
            inputs.reject(is_flags & repeats, name, problem)
        if given.labels is not None:
            outside = labels.list.eval(index_in(pl.element(), given.labels).is_null()).list.any()
            inputs.reject(
                outside, name, "holds a label outside `labels`, which must list them all."
            )
        if self.classes is None:
            return labels
        return labels.list.eval(
            index_in(pl.element(), self.classes).cast(pl.UInt32)
        ).list.drop_nulls()

    def sizes(self) -> list[pl.Expr]:
        return [labels.list.len().cast(pl.Float64) for labels in self.lists()]

    def lists(self) -> list[pl.Expr]:
        actual, predicted = self._actual.list, self._predicted.list
        return [
            actual.set_intersection(self._predicted),
            predicted.set_difference(self._actual),
            actual.set_difference(self._predicted),
        ]

    def holds(self, place: int) -> tuple[pl.Expr, pl.Expr]:
        return self._actual.list.contains(place), self._predicted.list.contains(place)


class _Indicators:
    def __init__(self, inputs: Inputs, given: LabelOptions) -> None:
        self._truth, self._scores, width = read_indicators(inputs)
        self._cut: pl.Expr = pl.lit(1.0)
        if "threshold" in inputs.columns:
            kind = inner_dtypes(inputs.dtype("y_pred"))[0]  # So that Float32 0.7 meets 0.7.
            self._cut = (
                inputs.bounded("threshold")
                .cast(kind if kind.is_float() else pl.Float64)
                .cast(pl.Float64)
            )
        else:
            problem = "holds an indicator other than 0 and 1. To read scores, pass threshold=."
            _reject_others(inputs, "y_pred", self._scores, problem)
        names = inputs.vector("y_true").names
        if given.labels is not None and len(given.labels) != width:
            raise inputs.type_error("y_true", "must hold an indicator for each of `labels`.")
        is_named = bool(names) and set(names) == set(given.labels or names)
        known: Sequence[Label] = names if is_named else given.labels or range(width)
        self.classes: Sequence[Label] | None = given.classes or known
        if absent := [label for label in given.classes or () if label not in known]:
            raise inputs.type_error("y_true", f"has no indicator for the class {absent[0]!r}.")
        self._places = (
            list(map(known.index, given.classes)) if given.classes else list(range(width))
        )

    def sizes(self) -> list[pl.Expr]:
        if len(self._places) > _MOST_SPELLED_OUT:
            return [self._codes().list.count_matches(code).cast(pl.Float64) for code in _CODES]
        pairs = [self.holds(place) for place in range(len(self._places))]
        cells = zip(*((a & p, ~a & p, a & ~p) for a, p in pairs), strict=True)
        return [pl.sum_horizontal(cell).cast(pl.Float64) for cell in cells]

    def lists(self) -> list[pl.Expr]:
        places = (self._codes().list.eval((pl.element() == code).arg_true()) for code in _CODES)
        return [each.cast(pl.List(pl.UInt32)) for each in places]

    def holds(self, place: int) -> tuple[pl.Expr, pl.Expr]:
        actual, score = (
            x.entry(self._places[place]).cast(pl.Float64) for x in (self._truth, self._scores)
        )
        return actual == 1, score >= self._cut

    def _codes(self) -> pl.Expr:
        """A List of twice the truth plus the prediction, for each class."""
        # Between equal infinite values the lead is NaN, which Polars takes as above 0.
        leads = self._scores.to_list() - self._cut
        codes = 2 * self._truth.to_list() + leads.list.eval((pl.element() >= 0).cast(pl.Float64))
        return codes.list.gather(self._places, null_on_oob=True)


def _count(rows: Rows, sets: LabelSets, place: int) -> Counts:
    actual, predicted = sets.holds(place)
    actual, predicted = actual.alias(f"actual={place}"), predicted.alias(f"predicted={place}")
    return Counts(
        functools.cache(
            lambda a, p: rows.count((actual if a else ~actual) & (predicted if p else ~predicted))
        )
    )


def _reject_tags(inputs: Inputs) -> None:
    """A set does not repeat its labels, and "O", "B" or "B-" alone may be blood groups."""
    truth, prediction = (
        inputs.columns[name].expr.cast(pl.List(pl.String)) for name in ("y_true", "y_pred")
    )
    may_be_tags = truth.list.first().str.contains(f"^{_TAG}$")
    # Null in the other rows, which then cost next to nothing.
    tags = pl.when(may_be_tags & (truth.list.len() == prediction.list.len())).then(truth)
    text = " " + tags.list.join(" ") + " "
    has_entity = text.str.contains(r" I[ -]| O [BS]-\S| [BS]-\S+ O ")
    repeats = tags.list.n_unique() < tags.list.len()
    problem = (
        "holds Lists of BIO tags, which would be read as sets of labels, whatever their places. "
        "Use `entity_f1` for the entities, or explode both Lists to score each token. If they are "
        "sets, drop the repeats with .list.unique()."
    )
    inputs.reject(text.str.contains(f"^(?: {_TAG})+ $") & has_entity & repeats, "y_true", problem)


def _reject_others(inputs: Inputs, name: str, indicators: Vector, problem: str) -> None:
    if set(inner_dtypes(inputs.dtype(name))) != {pl.Boolean()}:
        inputs.reject(indicators.any(lambda x: (x != 0) & (x != 1) & x.is_not_nan()), name, problem)


def _unlike(inputs: Inputs) -> TypeError:
    return inputs.type_error(
        "y_pred", f"does not fit `y_true`, which is {inputs.dtype('y_true').base_type()}. {_KINDS}"
    )
