"""The options of the tables, which of them go together, and awkward data to try them on."""

import random
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import oracle
import polars as pl

import polars_metrics as pm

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
        order = np.random.default_rng(seed).permutation(len(self.frame))
        self.frame = self.frame[order].rename(self._named)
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
        # An unanswered query has no weight unless the judgments give it one, and that is refused.
        in_judgments |= "per_weights" in self.options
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


@dataclass(frozen=True)
class Table:
    name: str
    own_options: tuple
    always: tuple = ()
    pairs_models: bool = False
    most_metrics: int | None = None
    task_of_auto: str | None = None
    leaves_out: tuple = ()

    def combined(self, size):
        """Each set of this many options that go together, with those that they need."""
        sets = combinations([*SHARED, *self.own_options], size)
        return [full for x in sets if (full := self.completed(x))]

    def completed(self, options):
        """With the options that these need, or None if they do not go together."""
        options = {*options, *self.always, *(x for y in options for x in NEEDS.get(y, []))}
        if self.pairs_models and "long" in options:
            options.add("per")
        clash = any(x in options for option in options for x in CLASHES.get(option, []))
        is_textbook = self.task_of_auto == "classes" or not options >= {"auto", "threshold"}
        return tuple(sorted(options)) if is_textbook and not clash else None


TABLES = [
    Table("evaluate", ("total", "auto"), task_of_auto="classes"),
    Table(
        "compare", ("total", "auto", "adjust", "better"), pairs_models=True, task_of_auto="numbers"
    ),
    Table("gate", ("total", "better"), pairs_models=True, leaves_out=("mean_error",)),
    Table("leaderboard", ("better",), pairs_models=True, most_metrics=1),
    Table(
        "compare_groups", ("reference", "within", "tolerance", "adjust", "better"), always=("by",)
    ),
]
