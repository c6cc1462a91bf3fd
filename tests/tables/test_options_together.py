"""Pairs and triples of the tables' options, on awkward data, against tests/oracle.py.

A case is named after its table, options and seed, so `-k` runs it again. To add a table, write it
in the oracle, and give it an entry in TABLES.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import oracle
import polars as pl
import pytest

import polars_metrics as pm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SHARED = [
    *("by", "two_keys", "frequency", "sampling", "cluster", "order_by", "per", "per_weights"),
    *("long", "judgments", "threshold", "Model", "level", "details", "lazy", "pandas"),
]
NEEDS = {
    "two_keys": ["by"],
    "within": ["by", "two_keys"],
    "total": ["by"],
    "per_weights": ["per"],
    "judgments": ["per"],
    "Model": ["threshold"],
}
CLASHES = {
    "frequency": ["sampling", "judgments"],
    "judgments": ["sampling", "threshold"],
    "cluster": ["order_by"],
    "long": ["Model"],
    "lazy": ["pandas"],
    # The oracle has the default method only where it is a textbook's.
    "auto": ["sampling", "cluster", "order_by", "per"],
}
# These join one model's units to another's, so every run tries them.
RISKY = [
    ("by", "long", "per"),
    ("two_keys", "long", "per_weights", "cluster"),
    ("by", "long", "judgments", "per_weights"),
]
# Names that a table might use for columns of its own.
INNER_NAMES = [
    *("leader", "value0", "baseline0", "place", "key0", "key1", "failure", "rows", "models"),
    *("variance", "weight", "is_reference", "per_weights", "cluster", "literal", "len", "rival"),
    *("segment", "unit", "query", "relevance", "df"),
]
UNREAD_NAMES = [*INNER_NAMES, "model", "metric", "value", "n", "rank", "^.*$", "*", ""]
COLUMNS = ["y", "a", "b", "c", "region", "month", "w", "user", "day", "q", "doc", "traffic"]
UNITS, ROWS_IN_UNIT = 45, 4
BIASES = {"a": 0.3, "b": -0.5, "c": 1.0}


class Case:
    """The data and the arguments of one call. What its options leave open is drawn at random."""

    def __init__(self, table, options, seed):
        self.table, self.options = table, options
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        names = self.random.sample(INNER_NAMES, len(COLUMNS)) if self.sometimes() else COLUMNS
        self.name = dict(zip(COLUMNS, names, strict=True))
        self.level = self.random.choice([0.6, 0.8, 0.99]) if "level" in options else 0.95
        self.task = self._task()
        self.metrics = self._metrics()[: table.most_metrics]
        self.frame, self.judgments = self._rows(), None
        if "judgments" in options:
            self._split_off_judgments()
        if "long" in options:  # A row that no model has is in neither frame.
            self.frame = self.frame.filter(pl.any_horizontal(pl.col(*"abc").is_not_null()))
        self.frame = self.frame.sample(fraction=1, shuffle=True, seed=seed).rename(self._named)
        self.models = self.random.sample([self.name[x] for x in "abc"], 3)
        if "long" in options:
            self.models.sort()
        self.own_thresholds = {self.name["a"]: 0.3} if "Model" in options else {}

    def sometimes(self, chance=0.4):
        return self.random.random() < chance

    def _named(self, column):
        return self.name[column]

    def _task(self):
        if "judgments" in self.options:
            return "search"
        if "threshold" in self.options:
            return "scores"
        if "auto" in self.options:
            return self.table.task_of_auto
        return "classes" if self.sometimes(0.25) else "numbers"

    def _metrics(self):
        choices = {
            "numbers": ["mae", "mse", "mean_error", *["rmse"] * ("per" in self.options)],
            "classes": ["accuracy"],
            "scores": ["accuracy", "recall"],
            "search": ["ndcg", "reciprocal_rank", "precision_at_k"],
        }[self.task]
        choices = [x for x in choices if x not in self.table.leaves_out]
        metrics = self.random.sample(choices, min(len(choices), 2))
        if self.task == "scores" and "auto" not in self.options:
            metrics.append("roc_auc" if "per" in self.options else "brier")
        return metrics

    def _holes(self, column, share, of_units=False):
        kept = self.rng.random(UNITS * ROWS_IN_UNIT) >= share
        return pl.when(pl.Series(kept[:UNITS].repeat(ROWS_IN_UNIT) if of_units else kept)).then(
            column
        )

    def _rows(self):
        rng, n = self.rng, UNITS * ROWS_IN_UNIT

        def of_units(values):
            return rng.choice(values, UNITS).repeat(ROWS_IN_UNIT)

        splits_units = self.task != "search" and self.sometimes(0.25)
        frame = pl.DataFrame(
            {
                "q": np.arange(n) // ROWS_IN_UNIT,
                "doc": np.arange(n) % ROWS_IN_UNIT,
                "region": rng.choice([*"nsw"], n) if splits_units else of_units([*"nsw"]),
                "month": of_units([1, 2, 10]),
                "user": of_units(12),
                "day": of_units(40),
                "traffic": of_units([1.0, 2, 7]),
                "w": rng.integers(0, 4, n) if "frequency" in self.options else rng.gamma(2, 1, n),
            }
        )
        frame = frame.with_columns(**self._outcomes(frame["month"].to_numpy()))
        frame = frame.with_columns(
            *(self._holes(x, 0.04) for x in "ywab"),
            self._holes("user", 0.1, of_units=True),
            self._holes("region", 0.2 * self.sometimes(0.8), of_units=True),
            self._holes("month", 0.15 * self.sometimes(), of_units=True),
        )
        # Units that a model did not answer, and a model that is dead in a region or everywhere.
        frame = frame.with_columns(self._holes(x, 0.12, of_units=True) for x in "bc")
        if self.sometimes():
            is_alive = pl.col("region").ne_missing(self.random.choice(["n", None]))
            frame = frame.with_columns(pl.when(is_alive & self.sometimes(0.7)).then("c"))
        return frame

    def _outcomes(self, month):
        """The truth, and three models that do worse in the last month."""
        rng, n = self.rng, len(month)
        noise = {x: rng.normal(bias, 1 + (month == 10), n) for x, bias in BIASES.items()}
        if self.task == "numbers":
            y = rng.normal(0, 3, n)
            models = {x: y + noise[x] for x in noise}
            dtypes = [pl.Float64, pl.Float32, pl.Int16]
        elif self.task == "classes":
            y = rng.choice(["lo", "mid", "hi"], n)
            models = {x: np.where(abs(noise[x]) < 1, y, "lo") for x in noise}
            models["b"] = np.where(models["b"] == "mid", "hi", models["b"])
            dtypes = [pl.Enum(["lo", "mid", "hi"]), pl.Enum(["hi", "lo"]), pl.String]
        else:  # In tenths, so that scores tie with each other and with the threshold.
            y = rng.integers(0, 3 if self.task == "search" else 2, n)
            models = {x: (0.4 + 0.3 * y + 0.2 * noise[x]).clip(0, 1).round(1) for x in noise}
            dtypes = [pl.Float64, pl.Float32, pl.Float32]
        dtypes = [dtypes[0]] * 3 if "long" in self.options else dtypes
        typed = {x: pl.Series(models[x]).cast(t) for x, t in zip(models, dtypes, strict=True)}
        return {"y": pl.Series(y), **typed}

    def _split_off_judgments(self):
        """No model answers the first queries, and the last have no judgments."""
        described = ["region", "month", "user", "day", "traffic"]
        in_run, in_judgments = self.random.choice([(1, 0), (1, 0), (0, 1), (1, 1)])
        judged = self.frame.filter(pl.col("q") < UNITS - 2).drop_nulls("y")
        judged = judged.select("q", "doc", "y", *described * in_judgments)
        self.judgments = judged.rename(self._named)
        run = self.frame.filter(pl.col("q") > 1)
        self.frame = run.select("q", "doc", *"abc", *described * in_run)

    def shared_arguments(self):
        """Those that the oracle and the tables spell alike."""
        name, keys = self.name, ["region", "month"][: 1 + ("two_keys" in self.options)]
        arguments = {
            "by": {"by": [name[key] for key in keys]},
            "frequency": {"weights": name["w"], "weight_kind": "frequency"},
            "sampling": {"weights": name["w"], "weight_kind": "sampling"},
            "cluster": {"cluster": name["user"]},
            "order_by": {"order_by": name["day"]},
            "per": {"per": name["q"]},
            "per_weights": {"per_weights": name["traffic"]},
            "judgments": {"judgments": self.judgments, "item": name["doc"], "k": 3},
            "details": {"details": True},
            "auto": {"method": "auto"},
        }
        return {"method": "normal", **self.chosen(arguments)}

    def chosen(self, arguments):
        return {k: v for option in self.options for k, v in arguments.get(option, {}).items()}

    def decision_arguments(self):
        first = self.metrics[0]
        turned = "lower" if oracle.direction(first) == "higher" else "higher"
        return self.chosen(
            {
                "level": {"level": self.level},
                "total": {"total": True},
                "adjust": {"adjust": None},
                "better": {"better": turned if len(self.metrics) == 1 else {first: turned}},
            }
        )

    def study(self):
        of_table = dict.fromkeys(self.models, 0.7) if "threshold" in self.options else {}
        return oracle.Study(
            *(self.frame, self.name["y"], self.models, self.metrics),
            thresholds=of_table | self.own_thresholds,
            is_long="long" in self.options,
            **self.shared_arguments(),
        )

    def model(self, name):
        if "long" in self.options or name not in self.own_thresholds:
            return name
        return pm.Model(name, threshold=self.own_thresholds[name])

    def call(self, table, *arguments, without=None, **options):
        """The real table, on the frame as a user might hold it."""
        frame, options = self.frame, {**self.shared_arguments(), **options}
        y_pred = [self.model(x) for x in self.models if x != without]
        if "long" in self.options:
            frame, y_pred, options["model_column"] = self._long_rows(), "output", "system"
        if "threshold" in self.options:
            options["threshold"] = 0.7
        if "judgments" in self.options:
            options["judgments"] = self._as_held(self.judgments)
        result = table(self._as_held(frame), self.name["y"], y_pred, *arguments, **options)
        if "lazy" not in self.options:
            return result
        planned = result.collect_schema()
        result = result.collect(engine=self.random.choice(["streaming", "in-memory"]))
        assert result.schema == planned
        return result

    def _long_rows(self):
        """With units, a model has no row where it has no output, unless it would then have none."""
        others = [x for x in self.frame.columns if x not in self.models]
        rows = self.frame.unpivot(
            self.models, index=others, variable_name="system", value_name="output"
        )
        is_kept = pl.col("output").is_not_null() | pl.col("output").is_null().all().over("system")
        return rows.filter(is_kept) if "per" in self.options else rows

    def _as_held(self, frame):
        unread = self.random.sample([x for x in UNREAD_NAMES if x not in self.name.values()], 8)
        frame = frame.hstack([pl.Series(x, self.rng.integers(0, 3, len(frame))) for x in unread])
        if "pandas" in self.options:
            return frame.to_pandas()
        return frame.lazy() if "lazy" in self.options else frame


def evaluate(case):
    has_interval = "level" in case.options or case.sometimes(0.8)
    options = {"ci": case.level if has_interval else None, "total": "total" in case.options}
    return case.call(pm.evaluate, case.metrics, **options), oracle.evaluate(case.study(), **options)


def compare(case):
    baseline, options = case.name[case.random.choice("aab")], case.decision_arguments()
    got = case.call(pm.compare, case.model(baseline), case.metrics, without=baseline, **options)
    return got, oracle.compare(case.study(), baseline, **options)


def gate(case):
    baseline, options = case.name[case.random.choice("aab")], case.decision_arguments()
    # The oracle counts unscored rows only where there are no units.
    is_wide = not {"per", "long"} & {*case.options}
    options |= {"margin": 0.1, "max_missing": case.random.choice([0.15, 1]) if is_wide else 1}
    got = case.call(pm.gate, case.model(baseline), case.metrics, without=baseline, **options)
    return got, oracle.gate(case.study(), baseline, **options)


def leaderboard(case):
    options = case.decision_arguments()
    got = case.call(pm.leaderboard, *case.metrics, **options)
    return got, oracle.leaderboard(case.study(), **options)


def compare_groups(case):
    options, ours, theirs = case.decision_arguments(), {}, {}
    if "within" in case.options:
        options["within"] = [case.name["region"]]
    if "reference" in case.options:
        key, first = ("month", 1) if "two_keys" in case.options else ("region", "s")
        ours["reference"] = pl.col(case.name[key]) == first
        theirs["reference"] = lambda keys: keys[case.name[key]] == first
    if "tolerance" in case.options:  # One that takes away some of the verdicts.
        plain = oracle.compare_groups(case.study(), **options, **theirs)
        gaps = [abs(row["difference"]) for row in plain if row["verdict"] != "unclear"]
        least = 1.001 * float(np.median(gaps or 1))
        options["tolerance"] = least if case.sometimes() else {case.metrics[0]: least}
    got = case.call(pm.compare_groups, case.metrics, **options, **ours)
    return got, oracle.compare_groups(case.study(), **options, **theirs)


@dataclass(frozen=True)
class Table:
    # From a case to the real table and the oracle's.
    both: Callable
    own_options: tuple
    always: tuple = ()
    pairs_models: bool = False
    most_metrics: int | None = None
    task_of_auto: str | None = None
    leaves_out: tuple = ()

    def completed(self, options):
        """With the options that these need, or None if they do not go together."""
        options = {*options, *self.always, *(x for y in options for x in NEEDS.get(y, []))}
        if self.pairs_models and "long" in options:
            options.add("per")
        clash = any(x in options for option in options for x in CLASHES.get(option, []))
        is_textbook = self.task_of_auto == "classes" or not options >= {"auto", "threshold"}
        return tuple(sorted(options)) if is_textbook and not clash else None


TABLES = [
    Table(evaluate, ("total", "auto"), task_of_auto="classes"),
    Table(
        compare, ("total", "auto", "adjust", "better"), pairs_models=True, task_of_auto="numbers"
    ),
    Table(gate, ("total", "better"), pairs_models=True, leaves_out=("mean_error",)),
    Table(leaderboard, ("better",), pairs_models=True, most_metrics=1),
    Table(compare_groups, ("reference", "within", "tolerance", "adjust", "better"), always=("by",)),
]


def cases(table):
    """By default each option in one triple. All the pairs, and more triples, are slow."""
    options, draw = [*SHARED, *table.own_options], random.Random(0)
    pairs, triples = (
        [full for x in combinations(options, size) if (full := table.completed(x))]
        for size in (2, 3)
    )
    quick = [draw.choice([x for x in triples if option in x]) for option in options]
    slow = [*dict.fromkeys(pairs), *draw.sample(triples, 100)]
    for seed, chosen in enumerate([*quick, *slow, *map(table.completed, RISKY)]):
        marks = pytest.mark.slow if 0 <= seed - len(quick) < len(slow) else []
        name = "-".join([table.both.__name__, *chosen, str(seed)])
        yield pytest.param(partial(Case, table, chosen, seed), marks=marks, id=name)


def agrees(column, got, want):
    if not (isinstance(got, float) and isinstance(want, int | float)):
        return want == got
    # The tables approximate Student's distribution: tests/uncertainty says how closely.
    close = {"p_value": 1e-4, "p_adjusted": 1e-4, "lower": 1e-6, "upper": 1e-6}.get(column, 1e-9)
    return math.isclose(got, want, rel_tol=close, abs_tol=close / 1000 if "p_" in column else close)


@pytest.mark.parametrize("make_case", [case for table in TABLES for case in cases(table)])
def test_a_table_equals_the_oracle(make_case):
    case = make_case()
    got, want = case.table.both(case)
    assert (len(got), set(got.columns)) == (len(want), set(want[0]))
    for row, wanted in zip(got.to_dicts(), want, strict=True):
        wrong = {x: (row[x], wanted[x]) for x in row if not agrees(x, row[x], wanted[x])}
        assert not wrong, f"(got, want) {wrong} in {row}"
