"""Which columns of a finished table are its own. The others are its keys, in any order."""

from collections.abc import Collection

import polars as pl

_OF_MODELS = ("model", "metric", "value", "n", "n_missing", "reason")
_BOUNDS = ("lower", "upper")
_TESTS = (*_OF_MODELS, *_BOUNDS, "difference", "p_value", "p_adjusted", "verdict")
_OUTPUTS = {
    "evaluate": _OF_MODELS,
    "compare": (*_TESTS, "baseline"),
    "compare_groups": (*_TESTS, "reference", "ratio"),
    "gate": (*_OF_MODELS, "baseline", "difference", "bound", "margin", "status", "n_needed"),
    "monitor": (
        *(*_OF_MODELS, *_BOUNDS, "period", "expected", "status", "since"),
        *("running_mean", "running_lower", "running_upper"),
    ),
    "leaderboard": (
        "rank",
        "model",
        "value",
        *_BOUNDS,
        "p_adjusted",
        "could_be_best",
        "win_rate",
        "n",
        "n_missing",
        "reason",
    ),
    "bradley_terry": (
        "rank",
        "model",
        "rating",
        *_BOUNDS,
        "best_rank",
        "worst_rank",
        "n",
        "reason",
    ),
    "drift": (
        *("column", "metric", "value", "p_value", "p_adjusted", "drifted"),
        *("n", "n_reference", "reason"),
    ),
    "worst_segments": ("n", "value", *_BOUNDS, "rest", "p_adjusted", "cause"),
    "actual_vs_expected": (
        *("model", "n", "weight", "actual", "expected", *_BOUNDS),
        *("p_adjusted", "verdict", "reason"),
    ),
    "drift_bins": ("column", "bin", "share", "share_reference", "psi"),
    "sample_size": ("model", "metric", "n", "n_needed", "detectable", "reason"),
    "decompose": (
        "model",
        "value",
        "uncertainty",
        "discrimination",
        "miscalibration",
        "n",
        "reason",
    ),
    "explain_change": (
        *("model", "share_before", "share", "value_before", "value", "mix", "within", *_BOUNDS),
        *("n_before", "n", "reason"),
    ),
}
# Columns that an option adds. A key may have such a name, so each goes by its group and its dtype.
_OPTIONAL: list[dict[str, type[pl.DataType]]] = [
    {"lower": pl.Float64, "upper": pl.Float64},
    {"n_units": pl.Int64, "n_positive": pl.Int64, "method": pl.String},
    {"n_units": pl.Int64},
    {"n_positive": pl.Int64},
    {"error_bound": pl.Float64},
    {"is_total": pl.Boolean},
]


def keys_of(rows: pl.DataFrame, table: str) -> list[str]:
    """The keys of a result of the function named `table`."""
    own = {*_OUTPUTS[table], *optional_outputs(rows)}
    return [name for name in rows.columns if name not in own]


def own_columns(rows: pl.DataFrame) -> set[str]:
    """The outputs of the table that a frame is most like, which may have lost some. Or none."""
    held = [set(names) & set(rows.columns) for names in _OUTPUTS.values()]
    found = max(held, key=len)
    return {*found, *optional_outputs(rows)} if len(found) > 1 else set()


def optional_outputs(rows: pl.DataFrame) -> list[str]:
    schema = rows.schema
    held = (x for x in _OPTIONAL if all(schema.get(name) == dtype for name, dtype in x.items()))
    return [name for group in held for name in group]


def table_of_values(columns: Collection[str]) -> str:
    """Which of the three tables with a `model`, a `metric` and a `value` has these columns."""
    if "difference" not in columns or "verdict" not in columns:
        return "evaluate"
    is_of_groups = "reference" in columns and ("ratio" in columns or "baseline" not in columns)
    return "compare_groups" if is_of_groups else "compare"
