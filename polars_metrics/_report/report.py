"""The model review as one file to send."""

import html
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine.arguments import Keys, Metrics, Models, ScoringOptions
from polars_metrics._engine.frames import MetricsWarning, warn
from polars_metrics._engine.models import Model
from polars_metrics._engine.table import MAX_MISSING, checked_share
from polars_metrics._report.page import Page, template
from polars_metrics._report.review import review_of
from polars_metrics._report.subject import subject_of
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables.progress import progress_bar

_FINDINGS = pl.Schema(dict.fromkeys(("severity", "topic", "text", "table"), pl.String))


class Report:
    """A model review from `pm.report`. A notebook displays it.

    Attributes
    ----------
    headline
        The verdict in words, such as "Better than the baseline overall, but weak where os is web."
    findings
        A frame in the page's order: `severity` ("problem", "untested" or "note"), `topic`, `text`,
        and `table`, which is the key in `tables` that holds the evidence.
    tables
        The frames behind it. "overall" and "scores by KEY" are from `evaluate`, and "chance",
        "baseline" and "lead" from `compare`. "groups by KEY" tests segments against each other,
        and "changes" tests rows against the reference's. "shifts" has when a change began and
        whether it lasts, "classes" the recall of each, and "untested" what could not be tested.
        Most others are named after their function, as "monitor" and "drift by KEY" are.
    """

    def __init__(
        self,
        page: str,
        tables: Mapping[str, pl.DataFrame],
        findings: pl.DataFrame,
        markdown: str,
        headline: str,
    ) -> None:
        self._page, self._markdown, self.headline = page, markdown, headline
        self.tables: Mapping[str, pl.DataFrame] = dict(tables)
        self.findings = findings

    def to_markdown(self) -> str:
        """The findings and the overall table, for a pull request or a chat."""
        return self._markdown

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as one HTML file, which needs no network and no scripts."""
        Path(path).write_text(self._page, encoding="utf-8")

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles and the notebook's leave each other alone.
        page = html.escape(self._page)
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 720px; border: 0"></iframe>'

    def __repr__(self) -> str:
        return f"<Report with the tables {list(self.tables)}>"


@spelled_out(DEFAULTS)
def report(
    frame: pl.DataFrame | pl.LazyFrame,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics | None = None,
    *,
    by: Keys | None = None,
    time: str | pl.Expr | None = None,
    baseline: Input | Model | None = None,
    reference: pl.DataFrame | pl.LazyFrame | pl.Expr | None = None,
    features: Keys | None = None,
    title: str | None = None,
    better: Better | Mapping[str, Better] | None = None,
    max_missing: float = MAX_MISSING,
    level: float = 0.95,
    progress: bool = False,
    **options: Unpack[ScoringOptions],
) -> Report:
    """Review a model: what got worse, where, and what drifted, as one HTML file to send.

    It opens with a verdict and at most five findings, each linked to its evidence. The model is
    set against a naive guess and any baseline, and is searched for bad segments and periods.
    What could not be tested is listed. The file holds aggregates alone, and is under 2 MB. It
    needs the `report` extra, and holds the columns that it reads in memory.

    Parameters
    ----------
    frame
        A Polars DataFrame or LazyFrame, a pandas DataFrame or a PyArrow Table.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    metrics
        As in `pm.evaluate`. None chooses them from the dtypes, and the report says which task it
        assumed. The verdict and the advice follow from the first.
    by
        Columns or expressions, at most 20. Each gives segments of its own.
    time
        When each row happened. More than 40 distinct times are rounded down to periods.
        Unless `cluster`, `order_by` or `per` is given, the rows of one day are a cluster, if there
        are 20 days or more.
    baseline
        The model to compare with: a column, an expression, a number or a `pm.Model`.
    reference
        What is normal: a frame such as the training data, or a condition that picks rows of
        `frame`, such as the launch months. With none, each period is tested against the others.
    features
        The columns to search for a range in which the model fails, and to test for drift from the
        reference.
    title
        The heading.
    better
        "lower", "higher", "zero" or the best value, or a mapping of them from metric names, for the
        metrics that the catalogue gives no direction. Without one, such a metric is not tested.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "web"] * 50, "y": 0.5, "p": [4.0, 1, 6, 2] * 25})
    >>> pm.report(df, "y", "p", "mae", by="os").tables["scores by os"]["value"].to_list()
    [4.5, 1.0]
    """
    if not isinstance(title, str | None):
        raise check.invalid("report", "title", title, "text")
    bar = progress_bar("report", progress)
    template()  # A missing package shows before the tables are computed, which may take a while.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MetricsWarning)
        subject = subject_of(
            frame,
            y_true,
            y_pred,
            metrics,
            by=by,
            time=time,
            baseline=baseline,
            reference=reference,
            features=features,
            better=better,
            max_missing=checked_share("report", max_missing),
            level=level,
            options=options,
        )
        review = review_of(subject, bar)
    for other in (x for x in caught if x.category is not MetricsWarning):
        warnings.warn_explicit(other.message, other.category, other.filename, other.lineno)
    # Each table repeats a warning under its own name. Its reader should see it too.
    own = (str(x.message).partition(": ")[2] for x in caught if x.category is MetricsWarning)
    notes = list(dict.fromkeys(own))
    for note in notes:
        warn(f"report: {note}")
    page = Page(review, title or "Model review", notes)
    findings = pl.DataFrame(page.rows_of_findings(), _FINDINGS, orient="row")
    return Report(page.html(), page.tables(), findings, page.markdown(), page.headline)
