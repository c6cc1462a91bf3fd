"""The columns of each table, for its entry on the site. A test holds them to the real schemas."""

SHARED = {
    "model": "The model's name.",
    "metric": "The metric's name.",
    "value": "The metric of the model.",
    "n": "The rows that were scored, or with `per=` the units.",
    "n_missing": "The rows with a null in some input, or with `per=` the units with no value.",
    "lower": "The lower bound of the interval of `value`.",
    "upper": "Its upper bound.",
    "p_value": "The chance of so large a difference if there were none.",
    "p_adjusted": "The p-value after Holm's correction for all the table's tests.",
    "verdict": '"better", "worse", "unclear" or "untested".',
    "rank": "The model's place, where 1 is the best.",
    "column": "The column that was compared with its reference.",
    "reason": "Why the row lacks a value, a bound or a test. It is null where all is well.",
}
# The columns that an option adds to any table that takes it.
ADDED = {
    "method": "With `details=True`, the method of the interval.",
    "n_units": "With `details=True`, the independent observations, such as clusters.",
    "n_positive": "With `details=True`, the positive rows of a binary truth.",
    "error_bound": "With `approximate=True`, the most by which rounding can have moved the value.",
    "is_total": "With `total=True`, whether the row is of all the segments together.",
}
_OF_DIFFERENCE = {"lower": "The lower bound of the interval of `difference`."}
_PAIRED = {
    "baseline": "The metric of the baseline, on the same rows.",
    "n": "The rows that both models score, or with `per=` the units.",
}
# Each table's columns after its keys, and those meanings that are its own.
TABLES: dict[str, tuple[str, dict[str, str]]] = {
    "evaluate": (
        "model metric value n n_missing lower upper reason",
        {"lower": "With `ci`, the lower bound of the interval of `value`."},
    ),
    "compare": (
        "model metric value baseline difference lower upper p_value p_adjusted verdict n reason",
        _PAIRED
        | _OF_DIFFERENCE
        | {
            "difference": "`value` minus `baseline`. For a metric with a best value, such as a "
            "bias, it compares their distances from that value.",
        },
    ),
    "gate": (
        "model metric value baseline difference bound margin status reason n n_needed",
        {
            "baseline": "The metric of the baseline on the same rows, or the target.",
            "difference": "`value` minus `baseline`. For a metric with a best value, it compares "
            "their distances from that value, so against such a target it is never negative.",
            "bound": "The worst difference that the data allows.",
            "margin": "How much worse the model may be, in the metric's units.",
            "status": '"pass", "fail", "unclear" or "untested".',
            "reason": "Why the row did not pass.",
            "n": "The rows that both sides score, or with `per=` the units. It ignores weights.",
            "n_needed": "For an unclear row, the total at which an equal model would pass four "
            "times in five. Under frequency weights it is a sum of weights, unlike `n`.",
        },
    ),
    "sample_size": (
        "model metric n n_needed detectable reason",
        {
            "n": "The pilot's rows that both models score, or with `per=` its units.",
            "n_needed": "The total at which the test finds `difference` as often as `power` says.",
            "detectable": "The difference that it finds as often with the pilot's size.",
        },
    ),
    "compare_groups": (
        "model metric value reference difference ratio lower upper p_value p_adjusted verdict n "
        "reason",
        _OF_DIFFERENCE
        | {
            "reference": "The metric of the reference segments, or else of all the others.",
            "difference": "`value` minus `reference`.",
            "ratio": "`value` over `reference`.",
        },
    ),
    "monitor": (
        "period model metric value expected lower upper status reason since n n_missing "
        "running_mean running_lower running_upper",
        {
            "period": "The start of the period.",
            "expected": "The usual value in the reference periods.",
            "lower": "The lower limit of a usual period of this size.",
            "upper": "Its upper limit.",
            "status": '"reference", "ok", "worse", "better" or "untested".',
            "reason": 'For an alert, "sudden" or "sustained". Otherwise, why the row is untested.',
            "since": "The period in which an alert's change most likely began.",
            "running_mean": "A mean of the recent periods, which shows a sustained change.",
            "running_lower": "Its lower limit.",
            "running_upper": "Its upper limit.",
        },
    ),
    "explain_change": (
        "model share_before share value_before value mix within lower upper n_before n reason",
        {
            "model": "The model's name, if there are several.",
            "share_before": "The segment's share of the reference period.",
            "share": "Its share of the later period.",
            "value_before": "Its metric in the reference period.",
            "value": "Its metric in the later period.",
            "mix": "The part of the whole change that came from its share.",
            "within": "The part that came from the model doing better or worse there.",
            "lower": "The lower bound of the interval of `within`.",
            "n_before": "The rows that were scored in the reference period.",
            "n": "Those in the later period.",
        },
    ),
    "leaderboard": (
        "rank model value lower upper p_adjusted could_be_best win_rate n n_missing reason",
        {
            "value": "The metric, or with `baseline` the geometric mean of the ratios to it.",
            "win_rate": "With `per=`, the share of (unit, rival) pairs won, with ties as half.",
            "n_missing": "The rows or units that were left out.",
            "p_adjusted": "The one-sided p-value against the leader, by Bonferroni's correction.",
            "could_be_best": "Whether the data allows that this model is the best.",
            "n": "The rows or units that all the models score.",
        },
    ),
    "worst_segments": (
        "segment n value lower upper rest p_adjusted cause",
        {
            "segment": "The slice, in words.",
            "value": "The metric in the slice.",
            "rest": "The metric of all the other rows.",
            "cause": '"model" where like predictions do better elsewhere, "hard" where the '
            'predictions foresee the loss, or "untested".',
        },
    ),
    "actual_vs_expected": (
        "feature segment model n weight actual expected lower upper p_adjusted verdict reason",
        {
            "feature": "The key that the row is a bin of.",
            "segment": "The bin, in words.",
            "weight": "The bin's total weight.",
            "actual": "The mean of the truth.",
            "expected": "The mean of the predictions.",
            "lower": "The lower bound of the interval of `actual`.",
            "verdict": '"too high", "too low", "unclear" or "untested", said of the prediction.',
        },
    ),
    "drift": (
        "column metric value p_value p_adjusted drifted n n_reference reason",
        {
            "value": "The distance from the reference.",
            "drifted": "Whether the change is both significant and at least `tolerance`.",
            "n": "The segment's rows.",
            "n_reference": "Its rows in the reference.",
        },
    ),
    "drift_bins": (
        "column bin share share_reference psi",
        {
            "bin": "A range or a category. It is null for the missing values.",
            "share": "The bin's share of the segment's rows.",
            "share_reference": "Its share in the reference.",
            "psi": "Its part of the column's PSI.",
        },
    ),
    "decompose": (
        "model value uncertainty discrimination miscalibration n reason",
        {
            "uncertainty": "The loss of always predicting the segment's mean.",
            "discrimination": "How far the recalibrated predictions beat that.",
            "miscalibration": "What recalibrating them would save.",
        },
    ),
    "bradley_terry": (
        "rank model rating lower upper best_rank worst_rank n reason",
        {
            "rating": "The model's strength, on the chosen `scale`.",
            "lower": "The lower bound of the rating, against the average model.",
            "best_rank": "The best place that the votes allow, for all the models at once.",
            "worst_rank": "The worst such place.",
            "n": "The votes that the model took part in.",
        },
    ),
    "summarize": (
        "pm_format pm_model pm_metric pm_call pm_rows pm_sums pm_check",
        {
            "pm_format": "The number of the [format](../sums-format.md).",
            "pm_model": SHARED["model"],
            "pm_metric": SHARED["metric"],
            "pm_call": "The call, and the names of its sums.",
            "pm_rows": "All the rows of the group.",
            "pm_sums": "The sums.",
            "pm_check": "A number that shows whether the row has been changed.",
        },
    ),
}
_ADDED_BY = {
    "details": ["method", "n_units", "n_positive"],
    "approximate": ["error_bound"],
    "total": ["is_total"],
}


def columns_of(table: str, options: set[str]) -> dict[str, str]:
    """The meaning of each column that a table with these options can have, after its keys."""
    names, own = TABLES[table]
    added = [x for option in _ADDED_BY if option in options for x in _ADDED_BY[option]]
    added *= table != "summarize"
    return {name: (SHARED | ADDED | own)[name] for name in [*names.split(), *added]}
