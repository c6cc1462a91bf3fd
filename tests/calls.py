"""Every registered metric as calls on the columns of one frame, with its twin's answer.

A new metric is picked up from the registry, and called as its family's metrics are. List it in
OPTIONS or INPUTS if it has options to cover or takes other inputs.
"""

import inspect
import math
import re
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm
from polars_metrics import reference
from polars_metrics._core.registry import METRICS
from polars_metrics._core.roles import Role

CLASSES = ["ash", "elm", "oak", "yew"]
TREES = pl.Enum(["oak", "ash", "yew", "elm"])
REGISTRY = METRICS


@cache
def make_frame(seed, n=60, groups=4, holes=0.0):
    """Valid data with negatives, zeros, ties and a one-row group; `holes` is the share of nulls."""
    rng = np.random.default_rng(seed)
    real = rng.integers(-8, 9, n) / 2
    shares = rng.integers(1, 4, (n, 4))
    frame = pl.DataFrame(
        {
            "real": real,
            "real_hat": real + rng.integers(-6, 7, n) / 4,
            "other_hat": rng.normal(size=n),
            "amount": rng.integers(1, 9, n) / 2,
            "amount_hat": rng.uniform(0.2, 5, n),
            "scale": rng.integers(1, 4, n) / 2,
            "low": real - rng.integers(-1, 3, n),
            "high": real + rng.integers(1, 3, n),
            "time": rng.permutation(n),
            "train": rng.random(n) < 0.8,
            "samples": rng.integers(-8, 9, (n, 3)) / 2,
            "flag": rng.integers(0, 2, n),
            "flag_hat": rng.integers(0, 2, n),
            "prob": rng.integers(0, 11, n) / 10,
            "score": rng.integers(-3, 4, n) / 2,
            "grade": rng.choice([0, 1, 2, 5], n),
            "grade_hat": rng.choice([0, 1, 2, 5], n),
            "tree": rng.choice(CLASSES, n),
            "tree_hat": rng.choice(CLASSES, n),
            "probs": shares / shares.sum(axis=1, keepdims=True),
            "w": rng.integers(0, 4, n),
            "fraction": rng.uniform(0.01, 3, n),
        }
    ).with_columns(
        pl.col("samples", "probs").cast(pl.List(pl.Float64)),
        pl.col("tree", "tree_hat").cast(TREES).name.prefix("enum_"),
        pl.col("flag", "flag_hat").cast(pl.Boolean).name.prefix("bool_"),
    )
    frame = frame.with_columns(
        pl.when(pl.Series(rng.random(n) >= holes)).then(name).alias(name) for name in frame.columns
    )
    keys = rng.integers(0, groups, n)
    keys[:1] = groups
    risk = pl.when(pl.Series(rng.random(n) >= holes)).then(pl.Series(rng.integers(1, 20, n) / 20))
    ratings = pl.Series(rng.choice([0, 1, 2, 5], (n, 3))).cast(pl.List(pl.Float64))
    is_rated = pl.Series(rng.random(n) >= holes)
    side = pl.when(pl.Series(rng.random(n) >= holes)).then(pl.Series(np.arange(n) % 2))
    frame = frame.with_columns(side=side, risk=risk, ratings=pl.when(is_rated).then(ratings))
    texts = (pl.when(pl.Series(rng.random(n) >= holes)).then(x) for x in _texts(rng, n))
    frame = frame.with_columns(texts)
    is_marked = pl.Series(rng.random(n) >= holes)
    marks = pl.when(is_marked).then(pl.Series(_with_both(rng.integers(0, 2, (n, 4)))))
    return frame.with_columns(marks=marks, g=keys)


def _with_both(marks):
    """Each row gets a true and a false label, so that the rankings of labels count it."""
    marks[marks.min(axis=1) == marks.max(axis=1)] = np.arange(marks.shape[1]) == 0
    return marks


def _texts(rng, n):
    """Sentences and their tags, each with a copy in which some tokens are replaced."""

    def pair(tokens, sizes):
        own, other = rng.choice(tokens, (2, n, 9))
        copy = np.where(rng.random((n, 9)) < 0.2, other, own)
        sides = zip((own.tolist(), copy.tolist()), sizes, strict=True)
        return [[row[:k] for row, k in zip(rows, ks, strict=True)] for rows, ks in sides]

    words = ["The", "owl", "owls,", "sat", "on", "a", "wall.", "сова", "3.5"]
    said, heard = ([" ".join(x) for x in side] for side in pair(words, rng.integers(4, 10, (2, n))))
    tags = pair(["O", "O", "B-X", "I-X", "B-Y"], [rng.integers(1, 10, n)] * 2)
    return pl.DataFrame(
        {
            "said": said,
            "heard": heard,
            "sayings": [[x, said[i - 1], None][: 1 + i % 3] for i, x in enumerate(said)],
            "tags": tags[0],
            "tags_hat": tags[1],
            "logs": -rng.integers(0, 9, (n, 3)) / 2,
        },
        schema_overrides={"logs": pl.Array(pl.Float64, 3)},
    ).cast({"logs": pl.List(pl.Float64)})


@dataclass(frozen=True)
class Call:
    name: str
    inputs: tuple
    options: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([self.name, *self.inputs, *(f"{k}={v}" for k, v in self.options.items())])

    @property
    def metric(self):
        return REGISTRY[self.name]

    @property
    def function(self):
        return getattr(pm, self.name)

    @property
    def takes_weights(self):
        return self.metric.takes("weights") and self.metric.unit != "query"

    @property
    def column_options(self):
        named = ("scale", "baseline", "order_by", "where", "threshold", "weights", "event")
        named += ("cost_fp", "cost_fn", "group")
        return {k: v for k, v in self.options.items() if k in named and isinstance(v, str)}

    @property
    def columns(self):
        return list(dict.fromkeys([*self.inputs, *self.column_options.values()]))

    @property
    def may_be_missing(self):
        """The input in which a null or a NaN is only a missing value, as it is in drift."""
        return self.inputs[0] if Role.VALUES in self.metric.roles.values() else None

    @property
    def may_be_null(self):
        """The input without which a row still counts."""
        return self.may_be_missing if self.metric.needs_truth else self.inputs[0]

    def weighted(self, weights="w"):
        return Call(self.name, self.inputs, {**self.options, "weights": weights})

    def expr(self, column=pl.col):
        options = {**self.options, **{k: column(v) for k, v in self.column_options.items()}}
        return self.function(*map(column, self.inputs), **options)

    def twin(self, frame):
        """The twin's answer, with None where it is undefined."""
        return nan_as_none(self.twin_on_arrays(frame)())

    def twin_on_arrays(self, frame):
        options = dict(self.options)
        if "cost_fp" in self.column_options:  # A row needs only the cost of its own kind of error.
            is_positive = pl.col(self.inputs[0]) == options.get("pos_label", True)
            fp, fn = options["cost_fp"], options["cost_fn"]
            frame = frame.with_columns(
                pl.when(is_positive).then(0).otherwise(fp).alias(fp),
                pl.when(~is_positive).then(0).otherwise(fn).alias(fn),
            )
        if not self.metric.needs_truth and frame.schema[self.inputs[0]].is_numeric():
            frame = frame.with_columns(pl.col(self.inputs[0]).fill_null(0))  # NumPy would see NaN.
        if "order_by" in options:
            frame = frame.drop_nulls(options["order_by"])
            inside = frame[self.inputs[0]].is_not_null()
            if "where" in options:
                inside &= frame[options["where"]].fill_null(False)
            options |= {"where": inside.to_numpy(), "order_by": frame["time"].to_numpy()}
        elif self.metric.unit != "query":  # A ranking keeps its nulls.
            frame = frame.drop_nulls([x for x in self.columns if x != self.may_be_null])
            options |= {k: _array(frame[v]) for k, v in self.column_options.items()}
        ordered = self.name in ("qwk", "cohen_kappa", "confusion_matrix", "class_report")
        if ordered and frame.schema[self.inputs[0]] == TREES:
            options.setdefault("labels", TREES.categories.to_list())
        twin = getattr(reference, self.name)
        return partial(twin, *(_array(frame[name]) for name in self.inputs), **options)


def _array(series):
    if series.dtype == pl.List(pl.String):
        return series.to_list()
    if series.dtype in (pl.List, pl.Array):
        width = {"marks": 4, "logs": 3, "samples": 3, "probs": 4, "ratings": 3}[series.name]
        return np.array(series.to_list()).reshape(-1, width)
    return series.cast(pl.String).to_numpy() if series.dtype == TREES else series.to_numpy()


def nan_as_none(value):
    if isinstance(value, dict):
        return {key: nan_as_none(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [nan_as_none(entry) for entry in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def same(got, want, rel=1e-9):
    """Equality within rounding, through lists and dicts. NaN equals NaN, but not None."""
    if isinstance(want, dict) and isinstance(got, dict):
        return got.keys() == want.keys() and all(same(got[k], want[k], rel) for k in want)
    if isinstance(want, list | tuple) and isinstance(got, list | tuple):
        return len(got) == len(want) and all(map(same, got, want, [rel] * len(want)))
    if isinstance(want, int | float) and isinstance(got, int | float):
        close = math.isclose(got, want, rel_tol=rel, abs_tol=1e-12)
        return close or (math.isnan(got) and math.isnan(want))
    return got == want


def assert_same(got, want, rel=1e-9):
    assert same(got, want, rel), f"\n got: {got}\nwant: {want}"


def by_group(frame, expr, engine="streaming"):
    return dict(frame.lazy().group_by("g").agg(expr).collect(engine=engine).iter_rows())


def value(frame, expr, engine="streaming"):
    [[only]] = frame.lazy().select(expr).collect(engine=engine).rows()
    return only


def unread(frame):
    """A LazyFrame that fails if it is collected."""
    return pl.defer(lambda: 1 / 0, schema=frame.schema)


def falls_back(query):
    graph = query.show_graph(plan_stage="physical", engine="streaming", raw_output=True)
    return 'fillcolor="0.0 0.3 1.0"' in graph


def holds_rows(table):
    """Whether a table's query falls back to memory before its rows have been summed."""
    graph = table.show_graph(plan_stage="physical", engine="streaming", raw_output=True)
    edges = re.findall(r"^\s*(\d+) -> (\d+)", graph, re.M)
    sums = set(re.findall(r'^\s*(\d+) \[label="(?:group-by|reduce)', graph, re.M))
    of_rows = set(re.findall(r'^\s*(\d+) \[label="(?:in-memory-source|multi-scan)', graph, re.M))
    assert of_rows
    while later := {b for a, b in edges if a in of_rows} - of_rows - sums:
        of_rows |= later
    return bool(of_rows & set(re.findall(r'^\s*(\d+) .*fillcolor="0.0 0.3 1.0"', graph, re.M)))


FAMILY_INPUTS = {
    "rowwise": ("real", "real_hat"),
    "regression": ("real", "real_hat"),
    "forecasting": ("real", "real_hat"),
    "labels": ("bool_flag", "bool_flag_hat"),
    "probabilities": ("flag", "prob"),
    "scores": ("flag", "score"),
    "curves": ("flag", "prob"),
    "ranking": ("grade", "score"),
    "items": ("flag",),
    "correlation": ("real", "real_hat"),
    "survival": ("amount", "score"),
    "drift": ("real", "bool_flag"),
    "parity": ("bool_flag", "bool_flag_hat"),
    "raters": ("ratings",),
    "clustering": ("grade", "flag_hat"),
    "text": ("said", "heard"),
}
INPUTS = {
    **dict.fromkeys(["entity_precision", "entity_recall", "entity_f1"], ("tags", "tags_hat")),
    "perplexity": ("logs",),
    **dict.fromkeys(
        ["msle", "rmsle", "poisson_deviance", "gamma_deviance", "tweedie_deviance", "d2_tweedie"],
        ("amount", "amount_hat"),
    ),
    **dict.fromkeys(["naive_mae", "naive_mse"], ("real",)),
    **dict.fromkeys(["coverage", "interval_score"], ("real", "low", "high")),
    **dict.fromkeys(["crps", "quantile_score"], ("real", "samples")),
    "interval_width": ("real", "low", "high"),
    "top_k_accuracy": ("tree", "probs"),
    **dict.fromkeys(
        ["label_ranking_average_precision", "label_ranking_loss", "coverage_error"],
        ("marks", "probs"),
    ),
    "best_cut_points": ("grade", "score"),
    **dict.fromkeys(["calibration_slope", "calibration_intercept"], ("flag", "risk")),
}
_NAIVE = [
    {"order_by": "time"},
    {"order_by": "time", "season": 2, "where": "train", "skip_leading_zeros": True},
]
_MEANS = ["geometric", "min", "max"]
_BINS = [{}, {"n_bins": 4, "strategy": "quantile"}, {"n_bins": 150}, {"edges": [0.1, 0.3, 0.75]}]
_COSTS = [{"cost_fp": 1, "cost_fn": 2.5}, {"cost_fp": "scale", "cost_fn": "amount"}]
FAMILY_OPTIONS = {
    "ranking": [{"k": 3}, {}],
    "curves": [{}, {"max_points": 4}],
    "parity": [{"group": "side"}],
}
OPTIONS = {
    **{
        name: [{}, {"normalize": False}, {"normalize": "squad"}]
        for name in ("exact_match", "token_f1")
    },
    "bleu": [{}, {"tokenize": "char"}],
    "rouge_n": [{}, {"n": 3}],
    "entity_f1": [{}, {"strict": True}, {"entity_type": "X"}],
    "psi": [{}, {"n_bins": 3, "floor": 0.01}, {"edges": [-1, 0.5]}],
    "adjusted_r2": [{"n_features": 2}],
    "concordance_index": [{"event": "flag"}],
    "pass_at_k": [{"k": 3}],
    "krippendorff_alpha": [{"level": x} for x in ("nominal", "ordinal", "interval")],
    **{name: [{}, {"min_relevance": 2}] for name in ("r_precision", "bpref")},
    "rank_biased_precision": [{}, {"persistence": 0.5, "min_relevance": 2}],
    **{
        name: [{"k": 3}, {}, {"k": 3, "min_relevance": 2}]
        for name in ("precision_at_k", "recall_at_k", "hit_at_k", "reciprocal_rank")
    },
    "average_precision_at_k": [
        {"k": 3},
        {},
        {"k": 2, "denominator": "relevant"},
        {"min_relevance": 2},
    ],
    **{
        f"{x}_mutual_information": [{}, *({"average_method": m} for m in _MEANS)]
        for x in ("normalized", "adjusted")
    },
    "huber": [{"delta": 0.75}],
    "fbeta": [{"beta": 2}],
    "lift": [{}, {"top": 0.35}],
    "roc_auc": [{}, {"max_fpr": 0.3}],
    "cohen_kappa": [{"weighting": w} for w in (None, "linear", "quadratic")],
    "best_threshold": [
        *({"metric": m} for m in ("f1", "mcc", "youden", "accuracy")),
        *({"metric": "cost", **costs} for costs in _COSTS),
    ],
    "expected_cost": _COSTS,
    "recall_at_fpr": [{"fpr": 0.25}],
    "recall_at_precision": [{"precision": 0.6}],
    "precision_at_recall": [{"recall": 0.75}],
    "specificity_at_recall": [{"recall": 0.75}],
    "operating_point": [{"recall": 0.6}, {"fpr": 0.4}, {"precision": 0.55}],
    "net_benefit": [{"threshold": 0.3}],
    "nrmse": [{"normalize": x} for x in ("std", "mean", "range")],
    "gains_table": [{}, {"n_bins": 3}, {"edges": [0.2, 0.5]}],
    "best_cut_points": [{"labels": [0, 1, 2, 5]}],
    "interval_score": [{"level": 0.8}, {"level": 0.8, "scale": "scale"}],
    "crps": [{}, {"scale": "scale"}],
    "top_k_accuracy": [{"k": 2, "labels": CLASSES}],
    "quantile_score": [
        {"quantiles": [0.1, 0.5, 0.8], **x}
        for x in ({"normalize": False}, {"normalize": True}, {"scale": "scale"})
    ],
    **{name: [{"zeros": "skip"}, {}] for name in ("mpe", "mape")},
    "pinball": [{"quantile": 0.8}, {"quantile": 0.8, "scale": "scale"}],
    "d2_pinball": [{"quantile": 0.8}],
    **{
        n: [{"power": p} for p in (1.5, -1, 0, 1, 2, 3)] for n in ("tweedie_deviance", "d2_tweedie")
    },
    **{name: [{"scale": "scale"}] for name in ("mase", "rmsse")},
    **{name: [{"baseline": "other_hat"}] for name in ("relative_mae", "relative_rmse")},
    **{name: [{"k": 3}, {"gain": "exponential"}] for name in ("dcg", "ndcg")},
    **dict.fromkeys(["naive_mae", "naive_mse"], _NAIVE),
    **dict.fromkeys(["ece", "calibration_curve"], _BINS),
}


# These count pairs of observations. Weights are repeats, and more repeats make more pairs within a
# row, so the scale of the weights matters.
OF_PAIRS = ("rand_index", "adjusted_rand_index", "fowlkes_mallows", "krippendorff_alpha")
# These stream in a table alone, as do the intervals of all metrics of text.
HELD_WHEN_BARE = ("bleu", "chrf")
# This reads weights as repeats alone, and refuses a fraction.
OF_REPEATS = ("adjusted_mutual_information",)


def _basic_calls(metric):
    inputs = INPUTS.get(metric.name, FAMILY_INPUTS[metric.family])
    default = FAMILY_OPTIONS.get(metric.family)
    return [Call(metric.name, inputs, o) for o in OPTIONS.get(metric.name, default or [{}])]


_BINARY_ALONE = "likelihood|selection|cost|parity|odds"


def _other_inputs(call):
    """The same call on the other kinds of label and score that its signature allows."""
    takes = inspect.signature(call.function).parameters
    variants = []
    if call.inputs[0] == "said" and call.name not in ("wer", "cer"):
        variants += [(("sayings", "heard"), {})]
    elif "n_bins" in takes and "is_reference" in takes:
        variants += [(("tree", "flag"), {}), (("enum_tree", "flag"), {})]
    elif call.name in ("gini", "lift", "gain_curve", "gains_table", "observed_expected_ratio"):
        variants += [(inputs, {}) for inputs in (("bool_flag", "prob"), ("grade", "amount"))]
    elif call.name == "calibration_curve" and call.options.keys() & {"edges", "strategy"}:
        variants += [(("amount", "amount_hat"), {}), (("tree", "probs"), {"labels": CLASSES})]
    elif "threshold" in takes and call.name != "net_benefit":
        variants += [
            (("flag", "prob"), {"threshold": 0.5}),
            (("tree", "tree_hat"), {"pos_label": "elm"}),
        ]
        many = [(("grade", "grade_hat"), {}), (("enum_tree", "enum_tree_hat"), {})]
        if "average" in takes:
            # The rates share their averaging, so beyond macro they take turns with the two kinds.
            turn = list(REGISTRY).index(call.name)
            variants += [(inputs, {"average": "macro"}) for inputs, _ in many]
            variants += [
                (many[(turn + i) % 2][0], {"average": a})
                for i, a in enumerate(["micro", "weighted"])
            ]
        elif call.metric.shape != "count" and not re.search(_BINARY_ALONE, call.name):
            variants += [*many, (("tree", "enum_tree_hat"), {"labels": CLASSES})]
            variants += [(("tree", "probs"), {"labels": CLASSES})]
    elif "labels" in takes and "pos_label" in takes and "max_fpr" not in call.options:
        averages = [{"average": a} for a in ("macro", "weighted")] if "average" in takes else [{}]
        schemes = [{}, {"multi_class": "ovo"}] if "multi_class" in takes else [{}]
        variants += [
            (("tree", "probs"), {"labels": CLASSES, **a, **s}) for a in averages for s in schemes
        ]
    return [Call(call.name, inputs, {**call.options, **options}) for inputs, options in variants]


_BASIC = [call for metric in REGISTRY.values() for call in _basic_calls(metric)]
_ALL = [variant for call in _BASIC for variant in (call, *_other_inputs(call))]
ROWWISE = [call for call in _ALL if call.metric.shape == "rows"]
UNWEIGHTED = [call for call in _ALL if call.metric.shape != "rows"]
CALLS = UNWEIGHTED + [call.weighted() for call in UNWEIGHTED if call.takes_weights]
# One call for each metric.
FIRST = [_basic_calls(metric)[0] for metric in REGISTRY.values() if metric.shape != "rows"]


def has_interval(call):
    scored = call.metric.shape in ("number", "count") and call.metric.family != "ranking"
    return scored and len(call.inputs) > 1 and call.metric.variance != "none"


SCORED = list(filter(has_interval, UNWEIGHTED))


def as_metric(call):
    more = dict(zip(list(call.metric.signature.parameters)[1:], call.inputs[1:], strict=False))
    more = {name: x for name, x in more.items() if name != call.metric.predictions[0]}
    return partial(call.function, **more, **call.options)


def grid(calls, one_for=lambda call: call.name):
    """The calls as a test's parameters, of which all but the first of each metric are slow."""
    first = {one_for(call): call for call in reversed(calls)}
    return [
        pytest.param(x, marks=[] if x is first[one_for(x)] else pytest.mark.slow) for x in calls
    ]
