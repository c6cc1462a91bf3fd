"""The correlations beside SciPy, and the concordance index beside lifelines."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import lifelines.utils
import numpy as np
import polars as pl
from scipy import stats

import polars_metrics as pm
from benchmarks.measure import figure, progress, race, seconds, show

Peer = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
METRICS: dict[str, tuple[pl.Expr, Peer]] = {
    "pearson": (pm.pearson("time", "risk"), lambda t, r, _: stats.pearsonr(t, r).statistic),
    "spearman": (pm.spearman("time", "risk"), lambda t, r, _: stats.spearmanr(t, r).statistic),
    "kendall_tau": (
        pm.kendall_tau("time", "risk"),
        lambda t, r, _: stats.kendalltau(t, r).statistic,
    ),
    "concordance_index": (
        pm.concordance_index("time", "risk", event="event"),
        lambda t, r, event: lifelines.utils.concordance_index(t, -r, event),
    ),
}
# The groups that a peer is timed on.
LOOPED = 200
# A peer that takes more seconds than this is timed once.
SLOW = 2


def run(options: Namespace) -> None:
    rows, groups = (100_000, 1000) if options.quick else (1_000_000, 10_000)
    frame, rounds = _followed(rows, groups), 1 if options.quick else 5
    table = []
    for name, (ours, peer) in METRICS.items():
        progress(f"correlation: {name}")
        grouped, in_loop = _in_groups(frame, ours, peer, rounds + 1)
        whole, theirs = _ungrouped(frame, ours, peer, rounds)
        tenth = race({"ours": partial(_value, frame.head(rows // 10), ours)}, rounds)["ours"]
        table.append(
            {
                "metric": name,
                f"{groups:,} groups, ms": figure(1000 * grouped),
                "peer in a loop": f"{figure(in_loop * groups / LOOPED / grouped)}x",
                "no groups, ms": figure(1000 * whole),
                "peer": f"{figure(theirs / whole)}x",
                "growth for ten times the rows": f"{figure(whole / tenth)}x",
            }
        )
    print(
        f"{rows:,} rows. The peer is SciPy, or lifelines for concordance, and its time is given as "
        f"a multiple of ours. Its loop is timed on {LOOPED} groups and scaled to all, and their "
        "arrays are split off before the clock starts.\n"
    )
    show(table)


def _in_groups(frame: pl.DataFrame, expr: pl.Expr, peer: Peer, rounds: int) -> tuple[float, float]:
    parts = frame.filter(pl.col("group") < LOOPED).sort("group").partition_by("group")
    arrays = [_arrays(part) for part in parts]

    def ours() -> pl.DataFrame:
        return frame.lazy().group_by("group").agg(value=expr).collect()

    def theirs() -> list[float]:
        return [peer(*group) for group in arrays]

    np.testing.assert_allclose(ours().sort("group")["value"][:LOOPED], theirs(), atol=1e-12)
    best = race({"ours": ours, "theirs": theirs}, rounds)
    return best["ours"], best["theirs"]


def _ungrouped(frame: pl.DataFrame, expr: pl.Expr, peer: Peer, rounds: int) -> tuple[float, float]:
    work = {"ours": partial(_value, frame, expr), "theirs": partial(peer, *_arrays(frame))}
    values = {}
    best = {name: seconds(lambda n=name: values.update({n: work[n]()})) for name in work}
    np.testing.assert_allclose(values["ours"], values["theirs"])
    quick = {name: one for name, one in work.items() if name == "ours" or best[name] < SLOW}
    best |= {name: min(best[name], time) for name, time in race(quick, rounds).items()}
    return best["ours"], best["theirs"]


def _value(frame: pl.DataFrame, expr: pl.Expr) -> float:
    return frame.lazy().select(expr).collect().item()


def _arrays(frame: pl.DataFrame) -> list[np.ndarray]:
    return [frame[name].to_numpy() for name in ("time", "risk", "event")]


def _followed(rows: int, groups: int) -> pl.DataFrame:
    """Times in whole days, so with many ties, of which about a third are censored."""
    rng = np.random.default_rng(0)
    risk = rng.normal(size=rows)
    until_event, until_lost = rng.exponential(365 * np.exp(-risk)), rng.exponential(730, rows)
    return pl.DataFrame(
        {
            "group": rng.permutation(rows) % groups,
            "time": np.ceil(np.minimum(until_event, until_lost)),
            "risk": risk,
            "event": until_event <= until_lost,
        }
    )
