"""The calls whose sums can be stored. Run this file to write the files of a new stored format."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from calls import UNWEIGHTED, as_metric, make_frame

import polars_metrics as pm

OF_SUMS = [
    call
    for call in UNWEIGHTED
    if call.metric.streams
    and call.metric.shape in ("number", "count")
    and call.metric.unit == "row"
]
ONE_OF_EACH = list({call.name: call for call in reversed(OF_SUMS)}.values())[::-1]
WASTE = pm.define(
    "waste",
    lambda y, p: {"over": (p - y).clip(0, 40), "sold": y.abs()},
    lambda over, sold: over / sold,
    better="lower",
)
OTHERS = {
    "waste": {"y_true": "real", "y_pred": "real_hat", "metrics": WASTE},
    "roc_auc": {"y_true": "flag", "y_pred": "prob", "metrics": "roc_auc", "approximate": True},
    "macro f1": {
        "y_true": "tree",
        "y_pred": "tree_hat",
        "metrics": partial(pm.f1, average="macro"),
        "labels": ["ash", "elm", "oak", "yew"],
    },
}


def make_rows(n=180):
    """Each column has a twin, `old_...`, that differs from it on a third of the days."""
    rows = make_frame(3, n=n, groups=2, holes=0.03).with_columns(day=np.arange(n) % 12)
    others = {name: pl.col(name).shift() for name in rows.columns}
    others |= {"tags_hat": pl.col("tags"), "low": pl.col("low") - 1}
    is_other = pl.when(pl.col("day") % 3 == 0)
    return rows.with_columns(
        is_other.then(x).otherwise(name).alias(f"old_{name}") for name, x in others.items()
    )


def arguments(call):
    """Those of a table of the call, and its baseline."""
    truth, model = call.inputs[:2] if call.metric.truth else (None, call.inputs[0])
    metric, baseline = partial(call.function, **call.options), f"old_{model}"
    if call.metric.predictions == ["lower", "upper"]:
        model, baseline = (pm.Model(lower=x, upper="high") for x in (model, baseline))
    elif call.metric.truth:
        metric = as_metric(call)
    return {"y_true": truth, "y_pred": model, "metrics": metric}, baseline


def write(folder):
    """The sums of each metric, their rows, and the values that the NumPy twins give."""
    rows, sums, answers = make_rows(), [], {}
    for call in ONE_OF_EACH:
        given, baseline = arguments(call)
        sums.append(pm.summarize(rows, **given, baseline=baseline, by="g"))
        answers[str(call)] = float(call.twin(rows))
    for given in OTHERS.values():
        sums += [pm.summarize(rows, **given, by="g", weights=x) for x in (None, "w")]
    folder.mkdir(exist_ok=True)
    rows.write_parquet(folder / "rows.parquet", statistics=False)
    pl.concat(sums).write_parquet(folder / "sums.parquet", statistics=False)
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent / "stored" / f"format{sys.argv[1]}")
