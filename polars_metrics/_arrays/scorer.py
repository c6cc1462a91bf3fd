"""A metric as scikit-learn's `scoring=`."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from polars_metrics._arrays.compute import value_of
from polars_metrics._core.extras import optional
from polars_metrics._core.metric import Better, Metric
from polars_metrics._core.parameters import documented
from polars_metrics._core.roles import Role
from polars_metrics._engine.choices import MetricChoice, MetricLike, declared
from polars_metrics._engine.directions import (
    badness,
    direction,
)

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
# These parts of scikit-learn pick the highest score in a way that takes NaN for the highest.
_MISLED_BY_NAN = {
    "sklearn.linear_model._logistic",
    "sklearn.linear_model._ridge",
    "sklearn.feature_selection._rfe",
    "sklearn.feature_selection._sequential",
}


@documented
def scorer(metric: MetricLike, *, better: Better | None = None, **options: Any) -> Any:
    """A metric for scikit-learn's `scoring=`, in which higher is always better.

    A loss is negated, and a metric that is best at some value gives minus its distance from that.
    An undefined result is NaN, or the worst score for a tuner that would take NaN for the best,
    such as `TunedThresholdClassifierCV`. The scorer calls whichever of `predict`, `predict_proba`
    and `decision_function` the metric needs. For scores, it prefers `decision_function` with two
    classes and `predict_proba` with more. It needs scikit-learn. Like one from `make_scorer`, it
    can be pickled, and takes routed weights after `.set_score_request(sample_weight=True)`.

    Parameters
    ----------
    options
        The metric's own options, such as `pos_label`. With `threshold`, a metric of labels reads
        `predict_proba`, or else `decision_function`.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0], [1]], [0, 1])
    >>> pm.scorer("mae")(model, [[2], [3]], [3, 5])
    -1.5
    """
    checked = MetricChoice.of("scorer", metric)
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
    return _Scoring(metric, options, direction(checked, better)).for_sklearn()


# Pickles of released scorers name this class and its fields.
@dataclass(frozen=True, eq=False, repr=False)
class _Scoring:
    # As it was given, since a name or a function pickles and its declaration does not.
    metric: MetricLike
    options: Mapping[str, Any]
    better: Better

    @property
    def _metric(self) -> Metric:
        return declared("scorer", self.metric)[0]

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"pm.scorer({self._metric.name!r}{options})"

    def for_sklearn(self) -> Any:
        make_scorer = optional("sklearn.metrics", "scorer", "sklearn", "scikit-learn").make_scorer
        from polars_metrics._arrays.sklearn_scorer import SklearnScorer

        # A tuner of thresholds looks up the positive class among the options.
        positive = {name: x for name, x in self.options.items() if name == "pos_label"}
        methods = ("predict", "predict_proba", "decision_function")
        # scikit-learn reads from the function's signature whether to pass it weights.
        function = self.of_labels if self._metric.takes("weights") else self.of_unweighted_labels
        made = make_scorer(function, response_method=methods, **positive)
        # The displays print a name that starts with "neg_" as "Negative".
        form = {"higher": "{}", "lower": "neg_{}"}.get(str(self.better), "neg_distance_of_{}")
        return SklearnScorer(made, self, form.format(self._metric.name))

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, **metadata: Any
    ) -> float:
        metric, options, classes = self._metric, {**self.options, **metadata}, None
        method = _method(metric, estimator, options)
        predictions = getattr(estimator, method)(X)
        if method != "predict" and np.ndim(y) == 2 and np.shape(y)[1] > 1:
            predictions = _of_many_labels(predictions, estimator)
        elif method != "predict" and hasattr(estimator, "classes_"):
            classes = np.asarray(estimator.classes_).tolist()
            _check_classes(y, classes, options)
            _check_one_column_each(estimator, method, classes)
            if len(classes) == 2:
                predictions, options = _of_two_classes(metric, predictions, classes, options)
        elif method == "decision_function" and options.get("pos_label") == -1:
            predictions = -predictions  # A detector of outliers calls them -1, and scores them low.
        value = self._value(y, predictions, sample_weight, options, classes)
        return self._worst if math.isnan(value) and _is_called_by(_MISLED_BY_NAN) else value

    def of_labels(
        self, y_true: Any, y_pred: Any, sample_weight: Any = None, **metadata: Any
    ) -> float:
        """What TunedThresholdClassifierCV calls, with the labels that a threshold gives."""
        options = {**self.options, **metadata}
        if _methods(self._metric, options) != ["predict"]:
            raise ValueError(
                f"scorer: {self} reads scores, so it cannot tune a threshold. Use a metric of "
                "labels, such as 'f1', without threshold=."
            )
        value = self._value(y_true, y_pred, sample_weight, options)
        return self._worst if math.isnan(value) else value  # Its argmax would pick a NaN.

    def of_unweighted_labels(self, y_true: Any, y_pred: Any, **metadata: Any) -> float:
        return self.of_labels(y_true, y_pred, **metadata)

    @property
    def _worst(self) -> float:
        """The lowest score there can be. If finite, it leaves the other folds a say in a mean."""
        low, high = self._metric.bounds
        ends = (-math.inf if low is None else low, math.inf if high is None else high)
        return -max(badness(float(end), self.better) for end in ends)

    def _value(
        self, y: Any, predictions: Any, weights: Any, options: Any, classes: list[Any] | None = None
    ) -> float:
        metric = self._metric
        given = {str(metric.truth): y, metric.predictions[0]: predictions, **options}
        if weights is not None and not metric.takes("weights"):
            raise TypeError(f"scorer: `{metric.name}` takes no weights. Leave out `sample_weight`.")
        given |= {} if weights is None else {"weights": weights}
        value = value_of("scorer", metric, given, classes)
        return math.nan if value is None else -badness(float(value), self.better)


def _is_called_by(modules: set[str]) -> bool:
    return any(x.frame.f_globals.get("__name__") in modules for x in inspect.stack(0))


def _methods(metric: Metric, options: Mapping[str, Any]) -> list[str]:
    role = metric.roles[metric.predictions[0]]
    return _METHODS[Role.SCORE if options.get("threshold") is not None else role]


def _method(metric: Metric, estimator: Any, options: Mapping[str, Any]) -> str:
    role, methods = metric.roles[metric.predictions[0]], _methods(metric, options)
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


def _check_classes(y: Any, classes: list[Any], options: Mapping[str, Any]) -> None:
    """Refuse a fold with a class that the model gives no score for."""
    cure = "Split so that every training fold has every class, as StratifiedKFold does."
    if len(classes) < 2:
        raise ValueError(f"scorer: the model was fitted on one class, {classes[0]!r}. {cure}")
    if options.get("pos_label") is not None:  # Any other class is a negative.
        return
    others = set(np.ravel(y).tolist()) - {*classes, None}
    # Neither NaN nor pandas' NA equals itself.
    if unseen := sorted(repr(x) for x in others if (x == x) is True):
        raise ValueError(f"scorer: the model never saw the class {unseen[0]} of `y`. {cure}")


def _check_one_column_each(estimator: Any, method: str, classes: list[Any]) -> None:
    """Three classes have three pairs, so the shape of the scores would not show the mistake."""
    fitted = getattr(estimator, "best_estimator_", estimator)
    options = fitted.get_params() if hasattr(fitted, "get_params") else {}
    shapes = [x for name, x in options.items() if name.endswith("decision_function_shape")]
    if method == "decision_function" and len(classes) > 2 and "ovo" in shapes:
        raise ValueError(
            "scorer: the model scores pairs of classes. Give it decision_function_shape='ovr'."
        )


def _of_many_labels(predictions: Any, estimator: Any) -> Any:
    """A forest gives a matrix for each label, with no column for a value that it never saw."""
    if not isinstance(predictions, list):
        return predictions
    each = zip(predictions, estimator.classes_, strict=True)
    return np.column_stack([scores @ (np.asarray(seen) == 1) for scores, seen in each])


def _of_two_classes(
    metric: Metric, scores: Any, classes: list[Any], options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The positive class's score, and the options that name that class."""
    if metric.takes("labels") and not metric.takes("pos_label"):  # It ranks all the classes.
        return scores if np.ndim(scores) == 2 else np.column_stack([-scores, scores]), options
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
