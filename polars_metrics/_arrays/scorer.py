"""A metric as scikit-learn's `scoring=`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_metrics._arrays.compute import value_of
from polars_metrics._core.metric import Better, Metric
from polars_metrics._core.parameters import documented
from polars_metrics._core.roles import Role
from polars_metrics._pipeline.decide.direction import (
    badness,
    direction,
)
from polars_metrics._uncertainty.scorers import MetricLike, Scorer, declared

# The methods of an estimator that give each kind of prediction, the most fitting first.
_METHODS = {
    Role.NUMBER: ["predict"],
    Role.LABEL: ["predict"],
    Role.TEXT: ["predict"],
    Role.TAGS: ["predict"],
    Role.CLUSTERS: ["predict"],
    Role.PROBABILITY: ["predict_proba"],
    Role.MARGIN: ["decision_function"],
    Role.SCORE: ["predict_proba", "decision_function"],
}


@documented
def scorer(metric: MetricLike, *, better: Better | None = None, **options: Any) -> "_Scoring":
    """A metric for scikit-learn's `scoring=`, in which higher is always better.

    A loss is negated, and a metric that is best at some value gives minus its distance from that.
    Undefined is NaN. The metric's declaration chooses `predict`, `predict_proba` or
    `decision_function`. It pickles.

    Parameters
    ----------
    options
        The metric's own, such as `pos_label`. With `threshold`, a metric of labels reads
        `predict_proba`, or else `decision_function`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0], [1]], [0, 1])
    >>> pm.scorer("mae")(model, [[2], [3]], [3, 5])
    -1.5
    """
    checked = Scorer.of("scorer", metric)
    found, options = checked.metric, {**checked.options, **options}
    [name, *others] = found.predictions
    if found.truth is None or others or found.roles[name] not in _METHODS or found.unit != "row":
        raise ValueError(
            f"scorer: `{found.name}` needs more than a truth and an estimator's predictions. Score "
            "it with pm.compute or pm.evaluate."
        )
    for option in found.roles.keys() & options.keys():
        if not isinstance(options[option], int | float | np.number | None):
            raise TypeError(
                f"scorer: `{option}` must be a number, since each fold has other rows. Weights "
                "arrive from scikit-learn as `sample_weight`."
            )
    try:
        found.signature.bind(0, 0, **options)
    except TypeError as mismatch:
        raise TypeError(f"scorer: cannot call `{found.name}`: {mismatch}.") from None
    found.call(0, 0, **options)  # A bad option raises here, and not as a NaN in each fold.
    return _Scoring(metric, options, direction(checked, better))


@dataclass(frozen=True, eq=False)
class _Scoring:
    # As it was given, since a name or a function pickles and its declaration does not.
    metric: MetricLike
    options: Mapping[str, Any]
    better: Better

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric, _ = declared("scorer", self.metric)
        options, classes = dict(self.options), None
        if sample_weight is not None:
            options["weights"] = sample_weight
        method = _method(metric, estimator, options)
        predictions = getattr(estimator, method)(X)
        if method != "predict" and np.ndim(y) == 2 and np.shape(y)[1] > 1:
            predictions = _of_many_labels(predictions)
        elif method != "predict" and hasattr(estimator, "classes_"):
            classes = np.asarray(estimator.classes_).tolist()
            if len(classes) == 2:
                predictions, options = _of_two_classes(metric, predictions, classes, options)
        given = {str(metric.truth): y, metric.predictions[0]: predictions, **options}
        value = value_of("scorer", metric, given, classes)
        if value is None:
            return math.nan
        return -badness(float(value), self.better)


def _method(metric: Metric, estimator: Any, options: Mapping[str, Any]) -> str:
    role = metric.roles[metric.predictions[0]]
    methods = _METHODS[Role.SCORE if options.get("threshold") is not None else role]
    classes = getattr(estimator, "classes_", None)
    if role == Role.SCORE and classes is not None and len(classes) == 2:
        methods = methods[::-1]  # Probabilities near 0 and 1 round into ties.
    if classes is None and role != Role.MARGIN:  # A regressor's prediction is its score.
        methods = [*methods, "predict"]
    for method in methods:
        if hasattr(estimator, method):
            return method
    raise TypeError(
        f"scorer: `{metric.name}` needs {' or '.join(methods)}, which "
        f"{type(estimator).__name__} lacks."
    )


def _of_many_labels(predictions: Any) -> Any:
    """A forest gives a matrix for each label, of which the last column is its presence."""
    is_listed = isinstance(predictions, list)
    return np.column_stack([x[:, -1] for x in predictions]) if is_listed else predictions


def _of_two_classes(
    metric: Metric, scores: Any, classes: list[Any], options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The positive class's score, and the options that name that class."""
    positive, role = options.get("pos_label"), metric.roles[metric.predictions[0]]
    if positive is None and classes != [0, 1]:
        is_symmetric = role == Role.MARGIN or (
            metric.variance == "placements" and not options.get("max_fpr")
        )
        if role == Role.PROBABILITY and metric.takes("labels"):
            return scores, options
        if not is_symmetric:
            raise ValueError(f"scorer: `{metric.name}` needs pos_label=, one of {classes}.")
    positive = classes[1] if positive is None else positive
    if positive not in classes:
        raise ValueError(f"scorer: `pos_label` is {positive!r}, but the classes are {classes}.")
    place = classes.index(positive)
    own = scores[:, place] if np.ndim(scores) == 2 else scores if place else -scores
    return own, {**options, "pos_label": positive}
