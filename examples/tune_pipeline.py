"""Tune a scikit-learn pipeline under sampling weights, and ask whether a forest beats it."""

import numpy as np
import polars as pl
import sklearn
from flights import read_flights
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import polars_metrics as pm

pl.Config(tbl_cols=12, tbl_width_chars=120, float_precision=4)
sklearn.set_config(enable_metadata_routing=True)

# Keep one late flight in 10 and one other in 30. A weight says how many flights a row stands for.
flights = read_flights().drop_nulls("arr_delay").with_columns(late=pl.col("arr_delay") >= 15)
flights = flights.with_columns(weight=pl.when("late").then(10).otherwise(30))
flights = flights.filter(flights["weight"] * np.random.default_rng(0).random(len(flights)) < 1)


def arrays(rows: pl.DataFrame) -> tuple[np.ndarray, ...]:
    features = rows.select("dep_delay", "distance", "hour", "month")
    return tuple(x.to_numpy() for x in (features, rows["late"], rows["weight"], rows["date"]))


# Tune on odd days. The weights go to the fit and to the scorer, and the days to the splitter.
X, late, weight, day = arrays(flights.filter(pl.col("day") % 2 == 1))
pipeline = make_pipeline(
    SplineTransformer(knots="quantile").set_fit_request(sample_weight=False),
    LogisticRegression(max_iter=1000).set_fit_request(sample_weight=True),
)
search = GridSearchCV(
    pipeline,
    {"logisticregression__C": [0.001, 0.1, 10]},
    scoring=pm.scorer("brier").set_score_request(sample_weight=True),
    cv=GroupKFold(3),
).fit(X, late, sample_weight=weight, groups=day)
print(f"{search.best_params_} has a Brier score of {-search.best_score_:.4f}.")

# Compare on even days, which the tuning never saw. Both estimators get the same folds.
estimators = {
    "splines": search.best_estimator_,
    "forest": RandomForestClassifier(20, min_samples_leaf=20, random_state=0),
}
rest, tested = flights.filter(pl.col("day") % 2 == 0), []
X, late, weight, day = arrays(rest)
for fold, (train, test) in enumerate(GroupKFold(10).split(X, late, day)):
    predictions = {
        name: clone(estimator)
        .fit(X[train], late[train], sample_weight=weight[train])
        .predict_proba(X[test])[:, 1]
        for name, estimator in estimators.items()
    }
    tested.append(rest[test].with_columns(fold=fold, **predictions))

# Folds share their training rows, and `folds=` widens the interval to allow for that.
metrics = ["brier", "roc_auc"]
table = pm.compare(
    pl.concat(tested), "late", "forest", "splines", metrics, weights="weight", folds="fold"
)
print(table.select("metric", "difference", "lower", "upper", "p_value", "verdict", "n"))
