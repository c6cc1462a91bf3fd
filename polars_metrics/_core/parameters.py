"""The text of each parameter that functions share, and its place in their docstrings."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from polars_metrics._core.roles import Role

F = TypeVar("F", bound=Callable[..., Any])

_CLASS_SCORES = (
    "If the metric takes many classes, it may be a Struct with a field named after each class, or "
    "a List, Array or Struct in the order of `labels`."
)
_EACH = "A selector gives a result for each of its columns."
_BY_ROLE = {
    Role.TRUTH: "The truth: a column name, an expression or a number. A row with a null in any "
    "input is left out.",
    Role.NUMBER: f"The prediction. {_EACH}",
    Role.LABEL: "The predicted label. It may also be a score if `threshold` is given, or a score "
    "for each class, of which the highest gives the label. If the metric takes many labels in a "
    "row, the prediction and the truth are Lists of labels, or Structs or Arrays of indicators. "
    f"{_EACH}",
    Role.CLUSTERS: "Each row's cluster. Its labels need not be like the truth's, even in dtype. "
    f"{_EACH}",
    Role.PROBABILITY: f"The probability of the positive class. {_CLASS_SCORES} {_EACH}",
    Role.SCORE: f"A score, where higher means likelier or better. {_CLASS_SCORES} {_EACH}",
    Role.RANKING: "Each item's score, with the highest ranked first. It may also be a List of "
    "ranked ids, and the truth is then a List of the relevant ids. Only Lists take `weights`. "
    f"{_EACH}",
    Role.MARGIN: f"A decision value, above 0 for the positive class. {_CLASS_SCORES} {_EACH}",
    Role.SAMPLES: "A List, Array or Struct of samples, taken as the whole distribution.",
    Role.QUANTILES: "A List, Array or Struct with a forecast for each of `quantiles`, in order.",
    Role.LOWER: f"The lower end of the forecast interval. {_EACH}",
    Role.UPPER: "The upper end of the forecast interval.",
    Role.TEXT: "The model's text. The truth is the reference text. Except in `wer` and `cer`, it "
    "may be a List or Struct of several, whose nulls are skipped. An empty text counts as an "
    f"answer. {_EACH}",
    Role.TAGS: "A List of BIO, BIOES or BILOU tags for each sentence, such as B-PER, I-PER and "
    f"O. The truth is a List of the same length. {_EACH}",
    Role.VALUES: "The column whose distribution is compared between the reference's rows and the "
    f"others, such as a feature or a prediction. {_EACH}",
}
_OF_METRICS = {
    "weights": "Each row's weight, at least 0. A weight of 2 counts the row twice, and 0 leaves "
    "it out.",
    "pos_label": "The positive class, which is scored against all the others. It is needed for a "
    "binary metric unless the labels are Boolean or 0/1.",
    "threshold": "Reads the prediction as a score, which is positive at or above this number or "
    "expression.",
    "labels": "All the classes, in their order. Any other label raises an error.",
    "average": '"binary" scores the positive class. "macro" is the plain mean over the classes '
    'seen in the group, "weighted" weighs each by its true rows, and "micro" pools their counts. '
    'With many labels in a row, precision, recall, F scores and Jaccard also take "samples", the '
    "mean of each row's own value.",
    "average_method": 'The mean of the two entropies: "arithmetic", "geometric", "min" or "max".',
    "classes": "Average over these classes alone. A listed class counts even in a group that "
    "lacks it.",
    "k": "How many of the top ranks, or attempts, count. None means all ranks.",
    "gain": 'What a row is worth: its relevance if "linear", and 2^relevance - 1 if "exponential".',
    "nulls": '"keep" reads a null relevance as 0, a null score as an item that was not retrieved, '
    'and a null List of ranked ids as an empty one. "skip" leaves out a row with a null.',
    "min_relevance": "The lowest relevance at which an item is relevant. None means any above 0.",
    "zeros": 'What an actual of 0 does: "null" makes the group null, and "skip" leaves it out.',
    "quantile": "The quantile that the prediction forecasts, from 0 to 1.",
    "power": "The variance grows as mean^power: 0 is normal, 1 is Poisson and 2 is gamma. It "
    "cannot lie between 0 and 1.",
    "n_bins": "The number of bins, at most 10,000. Up to 100 uniform bins stream.",
    "edges": "Your own cuts between the bins, in place of `n_bins`: up to 99 rising numbers, such "
    "as a rating scale. A value on a cut is in the lower bin, and the two outer bins are open.",
    "strategy": '"uniform" gives bins of equal width, and "quantile" bins of equal weight.',
    "max_points": "Thins the curve to both ends and evenly spaced points between. None keeps all.",
    "scale": "What each loss is divided by: a column such as those from `with_scales`, or an "
    "aggregate such as `naive_mae` of the history. The result is null where it is 0.",
    "baseline": "The prediction to compare with.",
    "is_reference": "True or 1 for a row of the reference, and False or 0 for any other.",
    "group": "Each row's group of people, such as its sex. A Struct of several columns gives their "
    "intersections.",
    "normalize": "Ignore case, ASCII punctuation, curly quotes, the words a, an and the, and extra "
    "spaces. A number keeps its minus sign and its inner marks, except commas between thousands, "
    'and no text is made empty. "squad" is the rule of SQuAD, for which 3.5 equals 35.',
    "strict": "Count only an entity that begins with B or S. Where the truth of a group has an E "
    "or S tag, it must also end with one. Otherwise a stray I begins an entity, as in conlleval. "
    "L is read as E, and U as S.",
    "entity_type": 'Score one type alone, such as "PER". None pools all the types.',
    "y": "The series.",
    "season": "How many rows back the naive forecast looks. Above 1, dates with gaps are refused, "
    "unless the gaps recur each season, as weekends do with 5.",
    "where": "Which rows are history. Any other row is treated as a null: it is not used, but it "
    "still counts as a step in time.",
    "skip_leading_zeros": "Start the series at its first value other than 0.",
}
_METRIC = (
    'A metric is a name such as "mae", a function such as `pm.mae` or one from `pm.define`, or a '
    "`functools.partial` of one. Any other function of expressions `(y_true, y_pred, *, weights)` "
    "works too, but it holds the rows in memory, and its interval needs the bootstrap."
)
_OF_INTERVALS = {
    "y_true": f"{_BY_ROLE[Role.TRUTH]} Pass None for a metric of one input, like `mean_score`.",
    "y_pred": "The prediction: a column name, an expression, a number or a `pm.Model`.",
    "metric": _METRIC,
    "level": "The confidence level, such as 0.95.",
    "method": 'How the interval is found. "auto" picks a method that holds in small samples, and '
    'keeps the bounds in the range of the metric. The textbook methods are "wilson" for '
    'proportions, "delong" for binary AUC, "normal" (the delta method) for functions of sums, '
    'and "bootstrap" (percentiles) for any metric.',
    "weight_kind": 'What a weight means, which an interval needs to know. With "frequency", a '
    'row stands for that many observations. With "sampling", a row is one observation, however '
    "heavy.",
    "cluster": "Rows that share this key, such as one user's, are taken to depend on each other. "
    "With a list of columns, a cluster is the rows that agree in all of them, so it is not "
    "two-way clustering.",
    "order_by": "The time of each row, where rows depend on their neighbours in time, as the "
    "errors of a forecast do. Rows that share a time stay together. It cannot go with `cluster`.",
    "n_resamples": "The number of resamples in the bootstrap, at most 100,000.",
    "seed": "The seed of the bootstrap's random resamples.",
}
_OF_TABLES = {
    "frame": "The rows to score. A Polars DataFrame or LazyFrame gives a table of the same kind. "
    "A pandas DataFrame or a PyArrow Table gives a Polars DataFrame.",
    "metrics": f"A metric, a list of them, or a mapping from output names. {_METRIC}",
    "by": "The columns or expressions that split the rows into segments.",
    "better": 'Which values are better: "lower", "higher", "zero", or a number that is the best '
    "value. It is needed for a metric that has no direction of its own.",
    "adjust": '"holm" corrects the p-values for the number of tests in the table, and None does '
    "not.",
    "max_missing": "The share of the rows that one model scores which its rival may lack. Past it "
    "the pair is untested, since the rows that are left may be the easy ones.",
    "progress": "Show a progress bar. It needs tqdm, which the `report` extra brings.",
    "total": "Add rows for the whole frame at the end, marked by the column `is_total`.",
    "per": "The keys of a unit, such as a query, a series or a task. The metric is taken for each "
    "unit within a segment, and then averaged. Intervals, tests and counts are over the units.",
    "per_weights": "Each unit's weight in the mean over units. It must be constant within a "
    "unit, and is read as a sampling weight.",
    "approximate": "Compute binary `roc_auc`, `average_precision` and similar metrics from "
    "counts of rounded scores, so that memory does not grow with the rows. It adds "
    "`error_bound`, the most by which the rounding can have moved the value.",
    "proxy": "The column with a cheap judge's label for every row, while `y_true` is known only "
    "for a random sample of the rows and is null elsewhere. With `y_true=None`, it is the "
    "judge's score. The table estimates the metric of the true labels, and uses the judge to "
    "narrow the interval. `n` counts the labelled rows.",
    "label_probability": "With `proxy`, each row's chance of getting a true label. It is needed "
    "if those chances differ.",
    "folds": "The key of a cross-validation's folds, or [repeat, fold]. Each fold is a unit, as "
    "with `per`, and the variance is corrected for the training rows that folds share.",
    "test_share": "With `folds`, the share of the rows that each fold tests. It is needed if the "
    "split is not k-fold, and on Dask.",
    "judgments": "A second frame, which holds `y_true` for each `per` and `item`. An item with no "
    "judgment is irrelevant, and a judged item with no score was not retrieved.",
    "item": "With `judgments`, the column that identifies what is ranked. Both frames hold it. "
    "With `model_column` and no `per`, the keys that pair each row with the other models' rows.",
    "model_column": "For a frame that holds each model in rows of its own, the column that names "
    "the model. `y_pred` is then one column.",
    "details": "Add three columns: `method` says how the interval was found, `n_units` counts "
    "the independent observations, and `n_positive` counts the positive rows. A column is null "
    "where it does not apply.",
}
_SHARED = _OF_METRICS | _OF_INTERVALS | _OF_TABLES
_OWN_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?:\n\n|\Z)", re.S | re.M)
_WIDTH = 92


def documented(function: F) -> F:
    function.__doc__ = with_parameters(function, {})
    return function


def with_parameters(function: Callable[..., object], roles: Mapping[str, Role]) -> str | None:
    """The function's docstring, with every parameter explained. Its own text for one wins."""
    doc = inspect.getdoc(function)
    if doc is None:
        return None
    own = "".join(_OWN_SECTION.findall(doc))
    texts = _SHARED | {name: _BY_ROLE[role] for name, role in roles.items() if role in _BY_ROLE}
    texts |= dict(re.findall(r"^(\w+)\n((?: .*\n?)+)", own, re.M))
    entries = ["Parameters", "----------"]
    for name in inspect.signature(function).parameters:
        if name not in texts:
            raise TypeError(f"{function.__name__}: explain `{name}` under Parameters.")
        entries += [name, _paragraph(texts[name])]
    text, heading, examples = _OWN_SECTION.sub("", doc).partition("Examples\n---")
    return "\n".join([text.rstrip(), "", *entries, "", heading + examples])


@functools.cache  # Most texts are shared by many metrics, and each is wrapped at import.
def _paragraph(text: str) -> str:
    return textwrap.indent(textwrap.fill(" ".join(text.split()), _WIDTH), "    ")
