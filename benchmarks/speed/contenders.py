"""Each case of the grid, as each library would write it. A missing entry is not on offer."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polarbearings as pb
import polars as pl
import polars_ds as pds
from sklearn import metrics as sk

import polars_metrics as pm
from benchmarks.speed.data import aggregate

OURS, FLOOR, BARE = "polars_metrics", "floor", "bare expression"

REAL, SCORED, GRADED = ("y", "y_hat"), ("label", "p"), ("grade", "grade_hat")
CASES = {
    "rmse": REAL,
    "mape": REAL,
    "r2": REAL,
    "smape": REAL,
    "f1": SCORED,
    "mcc": SCORED,
    "qwk": GRADED,
    "macro f1": GRADED,
    "log_loss": SCORED,
    "ece": SCORED,
    "roc_auc": SCORED,
    "average_precision": SCORED,
    "roc_curve": SCORED,
    "ndcg": ("grade", "p"),
}
_SORTING = {"roc_auc", "average_precision", "roc_curve", "ndcg"}

# A curve is checked by its mean height.
_MEAN_TPR = pl.element().struct.field("tpr").mean()
_OURS = {
    **{name: getattr(pm, name) for name in CASES if hasattr(pm, name)},
    "f1": partial(pm.f1, threshold=0.5),
    "mcc": partial(pm.mcc, threshold=0.5),
    "macro f1": partial(pm.f1, average="macro", labels=range(5)),
    "roc_curve": lambda y, p, weights: pm.roc_curve(y, p, weights=weights).list.agg(_MEAN_TPR),
    "ndcg": lambda y, p, weights: pm.ndcg(y, p, k=10),
}
_BARE = {
    "rmse": lambda y, p: ((y - p) ** 2).mean().sqrt(),
    "mape": lambda y, p: ((y - p) / y).abs().mean(),
}
_POLARBEARINGS = {
    **{n: getattr(pb, n) for n in ("rmse", "mape", "smape", "log_loss", "roc_auc")},
    "average_precision": pb.average_precision,
    "r2": pb.r2_score,
    "f1": pb.f1_score,
    "mcc": pb.matthews_corrcoef,
    "ece": pb.expected_calibration_error,
    "ndcg": lambda y, p, weight: pb.ndcg_score(y, p, k=10),
}
_POLARS_DS = {
    "rmse": lambda y, p: pds.query_l2(y, p).sqrt(),
    "mape": pds.query_mape,
    "r2": pds.query_r2,
    "f1": lambda y, p: pds.query_binary_metrics(y, p).struct.field("f"),
    "mcc": lambda y, p: pds.query_mcc(y, (p >= 0.5).cast(pl.Int64)),
    "log_loss": pds.query_log_loss,
    "roc_auc": pds.query_roc_auc,
    "average_precision": lambda y, p: pds.query_binary_metrics(y, p).struct.field("avg_precision"),
}
_SCIKIT_LEARN = {
    "rmse": sk.root_mean_squared_error,
    "mape": sk.mean_absolute_percentage_error,
    "r2": sk.r2_score,
    "f1": lambda y, p, **w: sk.f1_score(y, p >= 0.5, **w),
    "mcc": lambda y, p, **w: sk.matthews_corrcoef(y, p >= 0.5, **w),
    "qwk": partial(sk.cohen_kappa_score, weights="quadratic", labels=range(5)),
    "macro f1": partial(sk.f1_score, average="macro"),
    "log_loss": partial(sk.log_loss, labels=[0, 1]),
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "roc_curve": lambda y, p, **w: sk.roc_curve(y, p, drop_intermediate=False, **w)[1].mean(),
    "ndcg": lambda y, p, **_: sk.ndcg_score([y], [p], k=10),
}
# Queries of a table t(g, y, p, w), where w is a column or the constant 1.
_BY_GROUP = "SELECT g, {} FROM t GROUP BY g"
_SQL = {
    "rmse": _BY_GROUP.format("sqrt(sum(w * (y - p) * (y - p)) / sum(w))"),
    "mape": _BY_GROUP.format("sum(w * abs((y - p) / y)) / sum(w)"),
    "smape": _BY_GROUP.format("2 * sum(w * abs(y - p) / (abs(y) + abs(p))) / sum(w)"),
    "r2": _BY_GROUP.format(
        "1 - sum(w * (y - p) * (y - p)) / (sum(w * y * y) - sum(w * y) ** 2 / sum(w))"
    ),
    "f1": _BY_GROUP.format("2 * sum(w * y * (p >= 0.5)::INT) / sum(w * (y + (p >= 0.5)::INT))"),
    "log_loss": _BY_GROUP.format("-sum(w * ln(CASE y WHEN 1 THEN p ELSE 1 - p END)) / sum(w)"),
    "ece": """SELECT g, sum(abs(gap)) / sum(size) FROM (
        SELECT g, sum(w * (y - p)) gap, sum(w) size FROM t GROUP BY g, ceil(p * 10)) GROUP BY g""",
    "roc_auc": """SELECT g, sum(w * y * below) / sum(w * y) / sum(w * (1 - y)) FROM (
        SELECT *, sum(w * (1 - y)) OVER (PARTITION BY g ORDER BY p) below FROM t) GROUP BY g""",
}

Prepared = Callable[[], pl.DataFrame]


def _ours(case: str, frame: pl.DataFrame, by: str | None, w: str | None) -> Prepared:
    return lambda: aggregate(frame, by, _OURS[case](*CASES[case], weights=w))


def _floor(case: str, frame: pl.DataFrame, by: str | None, w: str | None) -> Prepared:
    y, p = map(pl.col, CASES[case])
    exprs = [p.sort().gather(pl.len() // 2).first()] if case in _SORTING else [y.sum(), p.sum()]
    return lambda: aggregate(frame, by, *exprs)


def _expressions(offered: dict) -> Callable[..., Prepared]:
    return lambda case, frame, by, w: (
        lambda: aggregate(frame, by, offered[case](*map(pl.col, CASES[case])))
    )


def _polarbearings(case: str, frame: pl.DataFrame, by: str | None, w: str | None) -> Prepared:
    if case != "roc_curve":
        return lambda: aggregate(frame, by, _POLARBEARINGS[case](*CASES[case], weight=w))
    curve = partial(pb.roc_curve, frame, *SCORED, weight=w, by=by)
    return lambda: aggregate(curve(), by, pl.col("tpr").mean())


def _duckdb(case: str, frame: pl.DataFrame, by: str | None, w: str | None) -> Prepared:
    import duckdb  # Here, since its threads would not survive a fork.

    y, p = CASES[case]
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    database.from_arrow(frame.to_arrow()).create("stored")
    columns = f"{by or 0} g, {y} y, {p} p, {w or 1} w"
    database.execute(f"CREATE VIEW t AS SELECT {columns} FROM stored")
    query = _SQL[case]
    if by is None:
        query = query.replace("PARTITION BY g", "").replace("GROUP BY g,", "GROUP BY")
        query = query.replace("GROUP BY g", "").replace("SELECT g,", "SELECT")
    return lambda: database.sql(query).pl()


def _scikit_learn(case: str, frame: pl.DataFrame, by: str | None, w: str | None) -> Prepared:
    table = frame.to_pandas()

    def score(rows):
        weights = None if w is None else rows[w].to_numpy()
        y, p = (rows[name].to_numpy() for name in CASES[case])
        return np.float64(_SCIKIT_LEARN[case](y, p, sample_weight=weights))

    if by is None:
        return lambda: pl.DataFrame({"value": [score(table)]})
    return lambda: pl.from_pandas(table.groupby(by).apply(score).rename("value").reset_index())


# For each: how to set it up, the cases that it offers, and whether it takes weights.
CONTENDERS = {
    OURS: (_ours, set(CASES), True),
    FLOOR: (_floor, set(CASES), False),
    BARE: (_expressions(_BARE), set(_BARE), False),
    "polarbearings": (_polarbearings, {*_POLARBEARINGS, "roc_curve"}, True),
    "polars-ds": (_expressions(_POLARS_DS), set(_POLARS_DS), False),
    "DuckDB": (_duckdb, set(_SQL), True),
    "scikit-learn": (_scikit_learn, set(_SCIKIT_LEARN), True),
}
