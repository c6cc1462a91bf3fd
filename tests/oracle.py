"""The tables once more, slowly: Python loops over the NumPy twins, and SciPy's distributions.

It shares no code with the tables. A table here is a function from a `Study` to a list of dicts.
It asks for the `observations` of each of the `segments`, takes their `estimate`, and decides, so
a new table is one more short function.

Without `per`, a metric must be a mean over rows, such as `mae` or `recall`. The intervals are
those of method="normal". Under "auto" they are Wilson's for one rate and the paired t test for a
mean loss, of independent rows.
"""

import inspect
import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import product
from unittest.mock import ANY

import numpy as np
import polars as pl
from pytest import approx
from scipy import fft, stats

from polars_metrics import reference as twins

BETTER = {"mean_error": "zero", **dict.fromkeys(["mae", "mse", "rmse", "brier"], "lower")}
# The largest possible difference, where it is not 1.
REACH = {"brier": 2, **dict.fromkeys(["mae", "mse", "rmse", "mean_error"], math.inf)}
OF_A_POSITIVE_CLASS = ("accuracy", "recall", "brier")
ROUNDING = 1e-12


@dataclass
class Study:
    """A frame with a column for each model, and the options that all the tables share."""

    frame: pl.DataFrame
    truth: str
    models: list
    metrics: list
    by: list = field(default_factory=list)
    weights: str | None = None
    weight_kind: str | None = None
    cluster: str | None = None
    order_by: str | None = None
    per: str | None = None
    per_weights: str | None = None
    judgments: pl.DataFrame | None = None
    item: str | None = None
    k: int | None = None
    method: str = "normal"
    details: bool = False
    # Each model's own threshold, or else the table's.
    thresholds: dict = field(default_factory=dict)
    # With `model_column`, the models share their units and not the rows within one.
    is_long: bool = False

    @property
    def counts_repeats(self):
        return self.weight_kind == "frequency" and self.weights and not self.per


# What is observed.


@dataclass
class Observation:
    """A row or a unit. A model's score is None where it does not bear on the metric."""

    scores: list
    weight: float
    row: dict


def group(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def segments(study, total=False):
    """Each segment's key columns and rows, in the tables' order."""
    rows = study.frame.to_dicts() if study.judgments is None else _judged_rows(study)
    groups = group(rows, lambda row: tuple(row[name] for name in study.by))
    for key in sorted(groups, key=lambda key: [(x is None, x) for x in key]):
        yield dict(zip(study.by, key, strict=True)), groups[key], False
    if total:
        yield dict.fromkeys(study.by), rows, True


def _judged_rows(study):
    """A full join of the run and its judgments. What describes a query comes from either."""
    described = [*study.by, study.per_weights, study.cluster, study.order_by]
    items, queries = defaultdict(dict), defaultdict(dict)
    for frame, read in [(study.frame, study.models), (study.judgments, [study.truth])]:
        for row in frame.to_dicts():
            items[row[study.per], row[study.item]] |= {name: row[name] for name in read}
            queries[row[study.per]] |= {x: row[x] for x in described if row.get(x) is not None}
    nulls = dict.fromkeys([*described, *study.models, study.truth])
    return [{**nulls, study.per: q, **queries[q], **found} for (q, _), found in items.items()]


def score(study, metric, model, rows):
    """The twin's value on these rows, or None."""
    if not rows:
        return None
    twin, threshold = getattr(twins, metric), study.thresholds.get(model)
    if threshold is not None and study.frame.schema[model] == pl.Float32:
        threshold = float(np.float32(threshold))
    options = {
        "threshold": threshold,
        "k": study.k,
        "weights": study.weights and [row[study.weights] for row in rows],
    }
    takes = inspect.signature(twin).parameters
    options = {name: x for name, x in options.items() if x is not None and name in takes}
    found = twin([row[study.truth] for row in rows], [row[model] for row in rows], **options)
    return None if math.isnan(found) else found


def _complete(study, rows, models):
    if study.judgments is not None:  # A null is an item that was not judged, or not retrieved.
        return rows
    needed = [study.truth, *models, *[study.weights] * bool(study.weights)]
    return [row for row in rows if all(row[name] is not None for name in needed)]


def _how_many(study, rows, models):
    is_counted = study.weights and study.weight_kind == "frequency"
    return sum(row[study.weights] if is_counted else 1 for row in _complete(study, rows, models))


def observations(study, rows, metric, models, beside=()):
    """What `models` and those `beside` them all score, and how many more are missing."""
    everyone = [*models, *beside]
    if study.per is None:
        complete = _complete(study, rows, everyone)
        found = [
            Observation([score(study, metric, x, [row]) for x in models], weight, row)
            for row in complete
            if (weight := row[study.weights] if study.weights else 1)
        ]
        return found, len(rows) - len(complete)
    found, missing = [], 0
    for unit in group(rows, lambda row: row[study.per]).values():
        scores = [
            score(study, metric, x, _complete(study, unit, [x] if study.is_long else everyone))
            for x in everyone
        ]
        weight = unit[0][study.per_weights] if study.per_weights else 1
        if None in (*scores, weight):
            missing += 1
        elif weight:
            found.append(Observation(scores[: len(models)], weight, unit[0]))
    return found, missing


def _wave_count(times):
    return max(int(0.475 * times ** (2 / 3)), 1)


def _variance_in_time(times, pulls):
    """From the slowest terms of the cosine transform of each time's total."""
    known = sorted(set(times) - {None})
    totals = np.bincount([0 if t is None else known.index(t) for t in times], pulls)
    waves = fft.dct(totals, norm="ortho")[1 : _wave_count(len(totals)) + 1]
    return len(totals) * np.mean(waves**2)


def _clusters(study, observed):
    """The key of the independent unit that each observation lies in."""
    if study.order_by:
        times = [x.row[study.order_by] for x in observed]
        known = sorted(set(times) - {None}) or [None]
        stretches = _wave_count(len(known)) + 1
        return [0 if t is None else known.index(t) * stretches // len(known) for t in times]
    keys = [x.row[study.cluster] if study.cluster else None for x in observed]
    return [("alone", i) if key is None else key for i, key in enumerate(keys)]


# What is estimated.


@dataclass
class Estimate:
    """Of one model's metric, or of the difference between two."""

    values: list
    value: float | None
    variance: float | None
    n: int
    units: float
    # The weight that bears on the metric, such as the positives' for recall, and as observations.
    bearing: float
    relevant: float
    details: dict
    # For two distances from 0: the variance of their sum, and whether either may be on either side.
    of_sum: float | None = None
    is_near: bool = False

    @property
    def df(self):
        return max(round(min(self.units, self.relevant)) - 1, 1)

    def bounds(self, level):
        if self.variance is None:
            return {"lower": None, "upper": None}
        half = self.half_width(level)
        if self.of_sum is not None and half >= ROUNDING:
            return self._on_either_side(level)
        if half < ROUNDING:  # The tables keep the root of their sums' rounding error as a width.
            return dict.fromkeys(["lower", "upper"], approx(self.value, abs=1e-4))
        return {"lower": self.value - half, "upper": self.value + half}

    def _on_either_side(self, level):
        """The least and the most of |a| - |b|, where a - b and a + b each lie in their bounds."""

        def possible(stretch):
            t = stretch * stats.t.ppf((1 + level) / 2, self.df)
            total = sum(map(abs, self.values))
            for d, s in product((-t, t), repeat=2):
                d, s = self.value + d * math.sqrt(self.variance), total + s * math.sqrt(self.of_sum)
                yield abs((s + d) / 2) - abs((s - d) / 2)

        both = stats.norm.ppf(1 - (1 - level) / 4) / stats.norm.ppf(1 - (1 - level) / 2)
        lower, upper = min(possible(1)), max(possible(1))
        return {
            "lower": min(possible(both)) if self.is_near and lower < 0 else lower,
            "upper": max(possible(both)) if self.is_near and upper > 0 else upper,
        }

    def half_width(self, level):
        return stats.t.ppf((1 + level) / 2, self.df) * math.sqrt(self.variance)

    def wilson(self, level):
        if self.value is None:
            return {"lower": None, "upper": None}
        trials = round(self.bearing)
        test = stats.binomtest(round(self.value * trials), trials)
        return dict(zip(("lower", "upper"), test.proportion_ci(level, "wilson"), strict=True))

    @property
    def p_value(self):
        if self.value is not None and abs(self.value) < ROUNDING:
            return 1.0
        if self.variance is None:
            return None
        p = _tails(self.value, self.variance, self.df)
        if self.of_sum is not None:
            p = max(p, _tails(sum(map(abs, self.values)), self.of_sum, self.df))
        return p


def _tails(gap, variance, df):
    """With no spread, the only evidence is that all the signs agree."""
    if variance < ROUNDING**2:
        return 0.5**df
    return 2 * stats.t.sf(abs(gap) / math.sqrt(variance), df)


def estimate(study, observed, metric, models, absolute=False):
    values, influences, bearing = [], [], 0
    for side, model in enumerate(models):
        bears = [x for x in observed if x.scores[side] is not None]
        bearing = sum(x.weight for x in bears)
        if study.per is None:
            mean = score(study, metric, model, [x.row for x in observed])
        else:
            mean = sum(x.weight * x.scores[side] for x in bears) / bearing if bears else None
        values.append(mean)
        if mean is not None:
            sign = (-1 if absolute and mean < 0 else 1) * (-1 if side else 1)
            pulls = [0 if x.scores[side] is None else x.scores[side] - mean for x in observed]
            influences.append(sign * np.array(pulls) / bearing)

    weights = np.array([x.weight for x in observed], float)
    size = weights.sum() if study.counts_repeats else len(observed)
    clusters = _clusters(study, observed)
    is_clustered = study.cluster or study.order_by
    units = len(set(clusters)) if is_clustered else size
    value = variance = None
    if None not in values:
        sizes = [abs(x) if absolute else x for x in values]
        value, influence = sizes[0] - sum(sizes[1:]), sum(influences)
        totals = defaultdict(float)
        for key, weight, pull in zip(clusters, weights, influence, strict=True):
            totals[key] += weight * pull
        squares = sum(x**2 for x in totals.values())
        if study.counts_repeats and not is_clustered:
            squares = weights @ influence**2
        variance = squares * units / (units - 1) if units > 1 else None
        if study.order_by and units > 1:
            times = [x.row[study.order_by] for x in observed]
            variance = _variance_in_time(times, weights * influence)

    positives = None
    if (
        metric in OF_A_POSITIVE_CLASS
        and not study.per
        and study.frame[study.truth].dtype.is_integer()
    ):
        counts = weights if study.counts_repeats else np.ones(len(observed))
        positives = counts @ [x.row[study.truth] for x in observed]
    details = {"method": study.method, "n_units": units, "n_positive": positives}
    if len(models) == 2 and metric == "recall" and not study.per:
        # A difference of recalls rests on the rows that are positive or that the model flags.
        bearing = weights @ [score(study, "f1", models[0], [x.row]) is not None for x in observed]
    relevant = size * bearing / weights.sum() if observed else 0
    details = details if study.details else {}
    found = Estimate(values, value, variance, len(observed), units, bearing, relevant, details)
    if absolute and variance is not None:
        sides = [[replace(x, scores=[x.scores[side]]) for x in observed] for side in (0, 1)]
        alone = [
            estimate(study, x, metric, [model]) for x, model in zip(sides, models, strict=True)
        ]
        found.of_sum = max(2 * sum(x.variance for x in alone) - variance, 0)
        found.is_near = any(x.value**2 < 2.5**2 * x.variance for x in alone)
    return found


def _named(found, method):
    return {**found.details, "method": method} if found.details else {}


# What is decided.


class Reason:
    """Equal to any text. Which reason a row gives is for tests/engine/test_reasons.py to check."""

    def __eq__(self, other):
        return isinstance(other, str)

    def __repr__(self):
        return "some reason"


def _reason_unless(*numbers):
    return Reason() if any(x is None for x in numbers) else None


def _lacks_rows(study, rows, model, rivals, max_missing):
    """Whether a model lacks too many of the rows that some rival scores."""
    due = [x for x in rows if any(_complete(study, [x], [rival]) for rival in rivals)]
    size = _how_many(study, due, [])
    return size - _how_many(study, due, [model]) > max_missing * size


def _is_listed(study, rows, model):
    return not study.is_long or study.judgments is not None or _has_long_rows(study, rows, model)


def _has_long_rows(study, rows, model):
    """A model has a row where it has an output, or everywhere if it has none at all."""
    return any(row[model] is not None for row in rows) or not study.frame[model].count()


def direction(metric, better=None):
    given = better.get(metric) if isinstance(better, dict) else better
    return given or BETTER.get(metric, "higher")


def holm(p_values):
    tested = sorted(p for p in p_values if p is not None)
    steps = [(p, (len(tested) - i) * p) for i, p in enumerate(tested)]
    return [
        None if p is None else min(max(step for q, step in steps if q <= p), 1) for p in p_values
    ]


def _with_verdicts(table, level, adjust, better, tolerance=0):
    """Each row has `units`, the independent observations of its test."""
    p_values = [row["p_value"] for row in table]
    for row, p in zip(table, holm(p_values) if adjust else p_values, strict=True):
        least = tolerance.get(row["metric"], 0) if isinstance(tolerance, dict) else tolerance
        row["p_adjusted"], row["verdict"] = p, "unclear"
        row["reason"] = _reason_unless(p, row["lower"])
        if row.pop("units") <= 2 and p is not None and row["p_value"] >= 1 - level:
            row["reason"] = Reason()
        if row.pop("is_too_small", False):
            row["reason"] = Reason()
        if row["reason"]:
            row["verdict"] = "untested"
        elif p < 1 - level and abs(row["difference"]) >= least:
            wants_more = direction(row["metric"], better) == "higher"
            row["verdict"] = "better" if (row["difference"] > 0) == wants_more else "worse"
    return table


def evaluate(study, ci=None, total=False):
    table = []
    for keys, rows, is_total in segments(study, total):
        for model in study.models:
            for metric in study.metrics:
                observed, missing = observations(study, rows, metric, [model])
                found = estimate(study, observed, metric, [model])
                row = {**keys, "model": model, "metric": metric, "value": found.value}
                row |= {"n": found.n, "n_missing": missing}
                if ci:
                    row |= found.wilson(ci) if study.method == "auto" else found.bounds(ci)
                row["reason"] = _reason_unless(found.value, row.get("lower", 0))
                row |= _named(found, ci and {"auto": "wilson"}.get(study.method, "normal"))
                table.append({**row, "is_total": is_total} if total else row)
    return table


def compare(study, baseline, max_missing, total=False, level=0.95, adjust="holm", better=None):
    table = []
    for keys, rows, is_total in segments(study, total):
        for model in (x for x in study.models if x != baseline and _is_listed(study, rows, x)):
            for metric in study.metrics:
                pair, absolute = [model, baseline], direction(metric, better) == "zero"
                observed, _ = observations(study, rows, metric, pair)
                found = estimate(study, observed, metric, pair, absolute)
                row = {**keys, "model": model, "metric": metric, "n": found.n}
                row |= dict(zip(("value", "baseline"), found.values, strict=True))
                row |= {"difference": found.value, **found.bounds(level), "p_value": found.p_value}
                least = 2 ** (1 - found.units)  # By the signs of the differences.
                if study.method == "auto" and row["p_value"] is not None:
                    row["p_value"] = max(row["p_value"], least)
                if study.method == "auto" and least >= 1 - level:
                    row |= {"lower": ANY, "upper": ANY, "is_too_small": True}
                if study.method == "auto" and not absolute and found.units >= 10:
                    row |= _with_capped_losses(study, observed, found, level)
                if any(
                    _lacks_rows(study, rows, a, [b], max_missing) for a, b in (pair, pair[::-1])
                ):
                    row |= dict.fromkeys(["lower", "upper", "p_value"])
                row["units"] = found.units
                row |= _named(found, {"auto": "paired"}.get(study.method, "normal"))
                table.append({**row, "is_total": is_total} if total else row)
    return _with_verdicts(table, level, adjust, better)


def _with_capped_losses(study, observed, found, level):
    """What the default method makes of a few losses that hold nine tenths of the variance."""
    side, counts = np.sign(found.value), [round(x.weight) for x in observed]
    own, other = np.repeat([x.scores for x in observed], counts, axis=0).T
    capped = np.minimum(side * (own - other), np.minimum(own, other))
    if stats.sem(capped) ** 2 >= found.variance / 10:
        return {}
    test, plain = stats.ttest_1samp(capped, 0), abs(found.value) - found.half_width(level)
    inner = side * max(test.confidence_interval(level).low, plain)
    p = min(test.pvalue if capped.mean() > 0 else 1, found.p_value)
    return {"lower" if side > 0 else "upper": inner, "p_value": p}


def gate(study, baseline, margin, max_missing, total=False, level=0.95, better=None):
    """Of metrics that are better higher or lower. `reason` is left to the gate's own tests."""
    table, p_values = [], []
    for keys, rows, is_total in segments(study, total):
        for model in (x for x in study.models if x != baseline):
            for metric in study.metrics:
                pair, worse = [model, baseline], 1 if direction(metric, better) == "lower" else -1
                found = estimate(study, observations(study, rows, metric, pair)[0], metric, pair)
                row = {**keys, "model": model, "metric": metric, "n": found.n, "margin": margin}
                row |= dict(zip(("value", "baseline"), found.values, strict=True))
                row |= {"difference": found.value, "bound": None, "status": "untested"}
                row |= {"reason": ANY, "n_needed": None, **found.details}
                p_values.append(None)
                is_lacking = _lacks_rows(study, rows, model, [baseline], max_missing)
                is_lacking |= _lacks_rows(study, rows, baseline, [model], max(max_missing, 0.05))
                if found.variance is not None and not is_lacking:
                    half = found.half_width(2 * level - 1)
                    excess = worse * found.value - margin
                    row["status"] = "pass" if excess + half <= 0 else "unclear"
                    row["bound"] = approx(found.value + worse * half, rel=1e-6, abs=1e-6)
                    if (half < ROUNDING or found.value == 0) and 2**-found.units > 1 - level:
                        row |= {"status": "untested", "bound": None}
                    else:
                        t = excess / max(math.sqrt(found.variance), ROUNDING)
                        p_values[-1] = stats.t.sf(t, found.df)
                table.append({**row, "is_total": is_total} if total else row)
    for row, p in zip(table, holm(p_values), strict=True):
        if row["status"] == "unclear":
            row |= {"status": "fail"} if p < 1 - level else {"n_needed": ANY}
    return table


def leaderboard(study, max_missing, level=0.95, better=None):
    table, [metric] = [], study.metrics
    for keys, rows, _ in segments(study):
        ranked = _ranked(study, rows, metric, level, direction(metric, better), max_missing)
        table += [{**keys, **row} for row in ranked]
    return table


def _ranked(study, rows, metric, level, best, max_missing):
    scoring = [x for x in study.models if observations(study, rows, metric, [x])[0]]
    alive = [
        x for x in scoring if not _lacks_rows(study, rows, x, {*study.models} - {x}, max_missing)
    ]

    def on_common_rows(*models, absolute=False):
        observed, _ = observations(study, rows, metric, models, beside=alive)
        return estimate(study, observed, metric, models, absolute)

    found = {model: on_common_rows(model) for model in study.models}
    badness = {
        model: round({"lower": x.value, "higher": -x.value, "zero": abs(x.value)}[best], 12)
        for model, x in found.items()
        if x.value is not None and model in alive
    }
    order = sorted(study.models, key=lambda model: badness.get(model, math.inf))
    for model in (x for x in order if _is_listed(study, rows, x)):
        own, rank, p, bounds = found[model], None, None, dict.fromkeys(["lower", "upper"])
        if model in badness:
            bounds = own.bounds(level)
            rank = 1 + sum(other < badness[model] for other in badness.values())
            p = on_common_rows(model, order[0], absolute=best == "zero").p_value
        reason = _reason_unless(p, bounds["lower"])
        if not reason and rank > 1 and own.units <= 2 and p >= 1 - level:
            reason = Reason()
        if p is not None and p < 1:
            p = min(p / 2 * (len(alive) - 1), 1)
        rivals = [x for x in alive if x != model]
        met, missing = observations(study, rows, metric, [model, *rivals])
        yield {
            "n_missing": missing,
            **({"win_rate": _win_rate(met, best) if model in alive else None} if study.per else {}),
            **{"rank": rank, "model": model, "value": own.value, **bounds, "reason": reason},
            **{"p_adjusted": p, "could_be_best": None if reason else p >= 1 - level, "n": own.n},
            **own.details,
        }


def _win_rate(units, best):
    """Of the first model, against the others."""
    worse = {"lower": lambda x: x, "higher": lambda x: -x, "zero": abs}[best]
    won = met = 0
    for unit in units:
        own, *rivals = (round(worse(x), 12) for x in unit.scores)
        won += unit.weight * sum((own < x) + (own == x) / 2 for x in rivals)
        met += unit.weight * len(rivals)
    return won / met if met else None


def compare_groups(
    study, reference=None, within=(), tolerance=0, level=0.95, adjust="holm", better=None
):
    """`reference` is a function of a segment's keys."""
    scored = [
        (keys, model, metric, estimate(study, observed, metric, [model]))
        for keys, rows, _ in segments(study)
        for model in study.models
        for metric in study.metrics
        for observed, _ in [observations(study, rows, metric, [model])]
    ]
    table = []
    for keys, model, metric, own in scored:
        if reference and reference(keys):
            continue
        others = [
            other
            for their_keys, *scores, other in scored
            if scores == [model, metric]
            and other.value is not None
            and all(their_keys[name] == keys[name] for name in within)
            and (reference(their_keys) if reference else their_keys != keys)
        ]
        row = {**keys, "model": model, "metric": metric, "value": own.value, "n": own.n}
        row |= dict.fromkeys(["reference", "difference", "ratio", "lower", "upper", "p_value"])
        if others:
            reach = REACH.get(metric, 1)
            row |= _unpaired(own, others, level, direction(metric, better) == "zero", reach)
        table.append(row | own.details | {"units": min(own.units, sum(x.units for x in others))})
    return _with_verdicts(table, level, adjust, better, tolerance)


def _unpaired(own, others, level, absolute, reach):
    whole = sum(x.bearing for x in others)
    reference = sum(x.bearing * x.value for x in others) / whole
    if own.value is None:
        return {"reference": reference}
    gap = abs(own.value) - abs(reference) if absolute else own.value - reference
    ratio = own.value / reference if reference else None
    found = {"reference": reference, "difference": gap, "ratio": ratio}
    known = [x for x in others if x.variance is not None]
    if own.variance is None or not known:
        return found

    def of_their_mean(spread):
        """A segment that is too small to show a spread is taken to vary as the others do."""
        of_all, of_known = (
            sum(x.bearing**2 / max(x.relevant, 1) for x in some) for some in (others, known)
        )
        return sum((x.bearing / whole) ** 2 * spread(x) for x in known) * of_all / of_known

    def squared_half_width(x):
        return x.half_width(level) ** 2

    a, m = own.variance, own.relevant
    b, n = of_their_mean(lambda x: x.variance), sum(x.relevant for x in others)
    pooled = (
        (a * m * (m - 1) + b * n * (n - 1)) / (m + n - 2) * (1 / m + 1 / n) if m + n != 2 else 0
    )
    variance = max(pooled, a + b)
    df = max(round(min(m, n, own.units, sum(x.units for x in others))) - 1, 1)
    if abs(gap) < ROUNDING:  # Rounding decides which bound is the one towards 0.
        return found | {"lower": ANY, "upper": ANY, "p_value": 1.0}
    inward = stats.t.ppf((1 + level) / 2, df) * math.sqrt(variance)
    outward = math.sqrt(squared_half_width(own) + of_their_mean(squared_half_width))
    down, up = (inward, outward) if gap > 0 else (outward, inward)
    bounds = {"lower": max(gap - down, -reach), "upper": min(gap + up, reach)}
    return found | bounds | {"p_value": _tails(gap, variance, df)}
