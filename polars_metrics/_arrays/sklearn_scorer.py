"""What `make_scorer` gives, with our reading of an estimator. This imports scikit-learn."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics._scorer import _Scorer  # type: ignore[import-untyped]


class SklearnScorer(_Scorer):  # type: ignore[misc]
    """scikit-learn routes metadata to its own class alone, and tunes thresholds by its function.

    `make_scorer` hides the estimator's classes from that function, which then cannot tell whose
    scores it has in a fold that lacks a class. So `of_estimator` takes over that one step.
    """

    def __init__(self, made: Any, of_estimator: Callable[..., float], name: str) -> None:
        self.__dict__ = vars(made)
        self._of_estimator, self.__name__ = of_estimator, name

    def __call__(
        self, estimator: Any, X: Any, y_true: Any = None, sample_weight: Any = None, **metadata: Any
    ) -> Any:
        # Estimators call the truth `y`, and scikit-learn's scorers `y_true`.
        if y_true is None and (y_true := metadata.pop("y", None)) is None:
            raise TypeError(f"{self} needs the truth, as `y_true`.")
        return super().__call__(estimator, X, y_true, sample_weight=sample_weight, **metadata)

    def __repr__(self) -> str:
        return repr(self._of_estimator)

    def _score(self, _cached: Any, estimator: Any, X: Any, y: Any, **metadata: Any) -> float:
        return self._of_estimator(estimator, X, y, **metadata)
