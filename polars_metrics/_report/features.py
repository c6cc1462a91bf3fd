"""How a model does along each feature."""

import re

import polars as pl

from polars_metrics._report.subject import FEWEST_ROWS, Subject
from polars_metrics._tables.slices.actual_vs_expected import MAX_LABELS, actual_vs_expected
from polars_metrics._tables.slices.keys import has_order, read_keys
from polars_metrics._tables.slices.summaries import SliceSummaries

MOST_COMPARED = 12
_DESIGN = "weights", "weight_kind", "cluster", "order_by", "pos_label"


def ranged(subject: Subject) -> list[str]:
    """The features that are cut into ranges."""
    schema, keys = subject.request.schema, subject.request.keys
    return [x for x in subject.ranges if has_order(schema[keys[x]])]


def expectations(subject: Subject) -> pl.DataFrame | None:
    """`actual_vs_expected`, where each prediction is a mean or a probability."""
    if not subject.predicts_means or subject.y_true is None:
        return None
    ranges, request = ranged(subject), subject.request
    every = {**subject.keys, **{x: subject.features[x] for x in subject.ranges}}
    names = [
        x for x in every if x in ranges or request.frame[request.keys[x]].n_unique() <= MAX_LABELS
    ][:MOST_COMPARED]
    if not names:
        return None
    table = actual_vs_expected(
        subject.rows,
        subject.y_true,
        {name: subject.points[name] for name in subject.models},
        by=[every[x].alias(x) for x in names if x not in ranges],
        ranges=[every[x].alias(x) for x in names if x in ranges],
        level=subject.level,
        **{option: subject.options[option] for option in _DESIGN},
    )
    return table.filter(pl.col("weight" if subject.has_repeats else "n") >= FEWEST_ROWS)


def neighbours(subject: Subject, search: str, found: pl.DataFrame) -> list[pl.DataFrame]:
    """The metric all along the first column of each model's first slice."""
    names, tables = subject.ranges if search == "worst_ranges" else subject.keys, []
    for row in found.unique("model", keep="first", maintain_order=True).to_dicts():
        pattern = "(^|< ){}(=| [<>]| is rare)"
        named = [x for x in names if re.search(pattern.format(re.escape(x)), row["segment"])]
        for name in named[:1]:
            request = subject.request.narrowed([name], [row["metric"]], [row["model"]])
            summaries, stored = SliceSummaries(request), request.keys[name]
            values, is_ranged = summaries.rows[stored], name in ranged(subject)
            key = read_keys(name, values, summaries.sizes(), 1, as_ranges=is_ranged)[-1]
            rows = summaries.rows.with_columns(code=key.codes)
            table = summaries.of(rows, ["code"], ("value", "lower", "upper", "n", "size"))
            labels = {"search": search, "model": row["model"], "metric": row["metric"]}
            tables.append(
                table.filter(pl.col("size") >= FEWEST_ROWS)
                .sort("code")
                .select(
                    *(pl.lit(x).alias(k) for k, x in {**labels, "feature": name}.items()),
                    pl.col("code").replace_strict(key.segments()).alias("segment"),
                    *("value", "lower", "upper", "n"),
                )
            )
    return tables
