"""`bradley_terry`: how often its bounds and ranks hold, and its time beside choix."""

import warnings
from argparse import Namespace

import choix
import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import figure, race, show

# The votes in a run, the share that are ties, the prompts, and whether the fit is told of them.
DESIGNS = {
    "100 votes": (100, 0.0, 0, False),
    "1,000 votes, 30% ties": (1000, 0.3, 0, False),
    "1,000 votes on 15 prompts, with cluster=": (1000, 0.0, 15, True),
    "1,000 votes on 50 prompts, with cluster=": (1000, 0.0, 50, True),
    "the same, without cluster=": (1000, 0.0, 50, False),
}


def draw(models: int, runs: int, votes: int, ties: float = 0, prompts: int = 0) -> pl.DataFrame:
    """With prompts, each model is better on some of them than on others."""
    rng, count = np.random.default_rng(0), runs * votes
    a = rng.integers(0, models, count)
    b, run = (a + rng.integers(1, models, count)) % models, np.arange(count) // votes
    prompt = rng.integers(0, max(prompts, 1), count)
    luck = rng.normal(0, 0.8 * (prompts > 0), (runs, max(prompts, 1), models))
    strengths = np.linspace(-1, 1, models)
    gap = strengths[a] - strengths[b] + luck[run, prompt, a] - luck[run, prompt, b]
    points = np.where(rng.random(count) < ties, 0.5, rng.logistic(size=count) < gap)
    return pl.DataFrame({"run": run, "a": a, "b": b, "points": points, "prompt": prompt})


def run(options: Namespace) -> None:
    with warnings.catch_warnings(action="ignore"):
        runs = 100 if options.quick else 1000
        show([{"8 models": name} | _coverage(runs, *x) for name, x in DESIGNS.items()])
    show([_speed(50_000 if options.quick else 1_000_000)])


def _coverage(runs: int, votes: int, ties: float, prompts: int, is_told: bool) -> dict[str, object]:
    frame = draw(8, runs, votes, ties, prompts)
    truth = pm.bradley_terry(frame, "a", "b", "points").select("model", true="rating", place="rank")
    cluster = "prompt" if is_told else None
    table = pm.bradley_terry(frame, "a", "b", "points", by="run", cluster=cluster)
    held = table.join(truth, on="model").select(
        rating=pl.col("true").is_between("lower", "upper").mean(),
        ranks=pl.col("place").is_between("best_rank", "worst_rank").all().over("run").mean(),
    )
    return {f"{name} held": f"{100 * x:.1f}" for name, x in held.row(0, named=True).items()}


def _speed(votes: int) -> dict[str, object]:
    frame = draw(100, 1, votes).with_columns(pl.format("model {}", x).alias(x * 2) for x in "ab")
    ends = [pl.when(points=1).then(x).otherwise(y).alias(x) for x, y in ("ab", "ba")]
    pairs = frame.select(ends).rows()
    work = {
        "ours": lambda: pm.bradley_terry(frame, "aa", "bb", "points"),
        "choix": lambda: choix.ilsr_pairwise(100, pairs),
    }
    plain = pm.bradley_terry(frame, "a", "b", "points", penalty=None).sort(
        pl.col("model").cast(int)
    )
    np.testing.assert_allclose(plain["rating"], work["choix"](), atol=1e-6)
    best = race(work, 2)
    ratio = f"{figure(best['choix'] / best['ours'])}x"
    return {
        "votes on 100 models": f"{votes:,}",
        "ours, ms": figure(1000 * best["ours"]),
        "choix": ratio,
    }
