"""The curves of a report, and how well its probabilities are calibrated."""

import functools
from collections.abc import Callable, Iterator

import polars as pl

from polars_metrics._core.columns import to_expr
from polars_metrics._core.registry import METRICS
from polars_metrics._engine.models import Model
from polars_metrics._engine.table import Summaries
from polars_metrics._metrics import curves
from polars_metrics._metrics.reports import confusion_matrix
from polars_metrics._report.subject import FEWEST_ROWS, Subject
from polars_metrics._tables.decompose import decompose
from polars_metrics._tables.evaluate import COLUMNS

_MOST_CLASSES_DRAWN = 15
_CALIBRATION_BINS = 15
_DEVIANCES = "poisson_deviance", "gamma_deviance", "tweedie_deviance"
_WITH_PARTS = [METRICS[name] for name in ("brier", "log_loss", "mse", *_DEVIANCES)]


def steps(subject: Subject) -> Iterator[tuple[str, Callable[[], pl.DataFrame | None]]]:
    task, options = subject.task, subject.options
    if task is None or subject.y_true is None or options["per"] is not None:
        return

    def table(curve: Callable[..., pl.Expr], *taken: str, **more: object) -> pl.DataFrame:
        """A row for each model."""
        rows = []
        for name, model in subject.all_models.items():
            given = {option: options[option] for option in (*taken, "pos_label", "weights")}
            if isinstance(model, Model) and "threshold" in given and model.threshold is not None:
                given["threshold"] = model.threshold
            point = model.y_pred if isinstance(model, Model) else model
            points = curve(subject.y_true, point, **given, **more)
            rows.append(subject.rows.select(pl.lit(name).alias("model"), points))
        return pl.concat(rows, how="vertical_relaxed")

    if subject.predicts_means:
        yield "decompose", functools.partial(_split, subject)
    if task.kind == "regression":
        yield "binned_means", functools.partial(_binned_means, subject)
    is_declared = options["labels"] is not None  # These curves cannot be told the classes.
    if task.kind == "binary" and task.output != "labels" and not is_declared:
        for curve in (curves.roc_curve, curves.pr_curve, curves.gain_curve):
            yield curve.__name__, functools.partial(table, curve)
    if task.output == "probabilities" and is_judged(subject):
        bins = {"n_bins": _CALIBRATION_BINS, "strategy": "quantile"}
        yield "calibration_curve", lambda: table(curves.calibration_curve, "labels", **bins)
        yield "calibration", functools.partial(_calibration, subject)

    def confusion() -> pl.DataFrame | None:
        matrices = table(confusion_matrix, "labels", "threshold")
        cells = matrices["confusion_matrix"].explode().struct.unnest()
        classes = pl.concat([cells["actual"], cells["predicted"]]).n_unique()
        return matrices if classes <= _MOST_CLASSES_DRAWN else None

    if task.has_labels:
        yield "confusion_matrix", confusion


def _split(subject: Subject) -> pl.DataFrame:
    """`decompose`, of the first metric that has parts, or else of the squared error."""
    assert subject.task is not None and subject.y_true is not None
    own = [name for name, x in subject.choices.items() if x.metric in _WITH_PARTS]
    name = next(iter(own), "mse" if subject.task.kind == "regression" else "brier")
    given = {option: subject.options[option] for option in ("weights", "pos_label")}
    metric = subject.metrics[name] if own else name
    table = decompose(subject.rows, subject.y_true, subject.points, metric, **given)
    return table.insert_column(1, pl.lit(name).alias("metric"))


def is_judged(subject: Subject) -> bool:
    """Whether the predictions are known to be read as probabilities. Class scores may be logits."""
    return subject.is_task_assumed or (subject.task is not None and subject.task.kind == "binary")


def _calibration(subject: Subject) -> pl.DataFrame:
    """Each model's expected calibration error, with bounds that allow for all that noise adds."""
    table: pl.DataFrame = Summaries(subject.request_of({"ece": "ece"}, method="auto")).table(
        COLUMNS
    )
    return table


def _binned_means(subject: Subject) -> pl.DataFrame:
    """The mean truth and prediction of each model, in bins of its prediction."""
    actual, predicted, weight = map(pl.col, ("actual", "predicted", "weight"))
    given = subject.options["weights"]
    inputs = {"actual": subject.y_true, "weight": 1 if given is None else given}
    bins = max(min(_CALIBRATION_BINS, len(subject.rows) // (2 * FEWEST_ROWS)), 1)
    tables = []
    for name, model in subject.all_models.items():
        inputs["predicted"] = model.y_pred if isinstance(model, Model) else model
        columns = {k: to_expr("report", k, x).cast(pl.Float64) for k, x in inputs.items()}
        tables.append(
            subject.rows.with_columns(**columns)
            .filter(actual.is_finite(), predicted.is_finite(), weight > 0)
            .group_by(bin=(predicted.rank("min").cast(pl.Int64) - 1) * bins // pl.len())
            .agg(*(x.dot(weight) / weight.sum() for x in (predicted, actual)), n=pl.len())
            .filter(pl.col("n") >= FEWEST_ROWS)
            .sort("bin")
            .select(pl.lit(name).alias("model"), predicted, actual, "n")
        )
    return pl.concat(tables)
