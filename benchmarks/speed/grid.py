"""Each family of metrics beside its peers, over sizes, groups and weights."""

import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import polars as pl

from benchmarks.measure import Worker, peak_mb, progress, reset_peak, seconds
from benchmarks.speed import grid_report
from benchmarks.speed.contenders import CASES, CONTENDERS, FLOOR, OURS
from benchmarks.speed.data import GROUPS, key, predictions


@dataclass(frozen=True)
class Setting:
    rows: int
    groups: int
    weighted: bool


def run(options: Namespace) -> None:
    if options.quick:
        settings, cutoff, budget = [Setting(200_000, 100, False)], 5.0, 0.1
    else:
        sizes = product((False, True), (1, *GROUPS))
        settings = [Setting(2_000_000, groups, weighted) for weighted, groups in sizes]
        settings.append(Setting(20_000_000, 10_000, False))
        cutoff, budget = 15.0, 0.8
    results = []
    with tempfile.TemporaryDirectory() as folder:
        files = {s.rows: Path(folder) / f"{s.rows}.arrow" for s in settings}
        for rows, path in files.items():
            predictions(rows).write_ipc(path, record_batch_size=rows)
        for done, (case, setting) in enumerate(product(CASES, settings)):
            progress(f"grid {done + 1}/{len(CASES) * len(settings)}: {case}, {setting}")
            if not (setting.weighted and case == "ndcg"):
                slow = _hopeless(results, case, setting, cutoff)
                results += _compete(case, setting, files[setting.rows], slow, cutoff, budget)
            if options.out is not None:
                pl.DataFrame(results, infer_schema_length=None).write_csv(options.out / "grid.csv")
    grid_report.report(pl.DataFrame(results, infer_schema_length=None), options.out)


def _hopeless(results: list[dict], case: str, setting: Setting, cutoff: float) -> set[str]:
    """The peers that an easier setting shows would be cut off in this one."""
    return {
        r["contender"]
        for r in results
        if r["case"] == case and r["contender"] != OURS
        if r["groups"] <= setting.groups and (r["groups"] > 1 or setting.groups == 1)
        if r["status"] == "cut off" or (r["seconds"] or 0) * _growth(r, setting) >= cutoff
    }


def _growth(easier: dict, setting: Setting) -> float:
    loops_over_groups = easier["contender"] == "scikit-learn" and easier["groups"] >= 10_000
    if loops_over_groups:
        return setting.groups / easier["groups"]
    return setting.rows / easier["rows"] if easier["groups"] == setting.groups else 1


def _compete(
    case: str, setting: Setting, path: Path, slow: set[str], cutoff: float, budget: float
) -> list[dict]:
    results, workers, ours = {}, {}, None
    with ExitStack() as stack:
        for name, (_, offered, takes_weights) in CONTENDERS.items():
            if case not in offered or (setting.weighted and not takes_weights):
                continue
            result = results[name] = {"case": case, **asdict(setting), "contender": name}
            result |= {"seconds": None, "mb": None, "status": "not run"}
            if name in slow:
                continue
            worker = stack.enter_context(Worker(_trial, name, case, setting, path))
            worker.next()
            # Long enough to show a ratio of 200, within bounds.
            patience = min(cutoff, max(cutoff / 5, 200 * (results[OURS]["seconds"] or 0)))
            try:
                took, mb, values = worker.next() if name == OURS else worker.next(patience)
            except TimeoutError:
                worker.__exit__()
                result |= {"seconds": patience, "status": "cut off"}
                continue
            except (EOFError, MemoryError) as error:
                if name == OURS:
                    raise
                worker.__exit__()
                result["status"] = "fails" if isinstance(error, EOFError) else "out of memory"
                continue
            ours = values if name == OURS else ours
            is_right = name == FLOOR or _agree(ours, values)
            result |= {"seconds": took, "mb": mb, "status": "ok" if is_right else "wrong"}
            if took < 1.5 * budget or name == OURS:
                workers[name] = worker
            else:
                worker.__exit__()
        # They take turns, so that a slow spell of the machine hits all alike.
        for turn, (name, worker) in product(range(12), workers.items()):
            if turn < 4 or turn * results[name]["seconds"] < budget:
                results[name]["seconds"] = min(results[name]["seconds"], worker.next())
    return list(results.values())


def _trial(name: str, case: str, setting: Setting, path: Path) -> Iterator[object]:
    warnings.simplefilter("ignore")
    by, w = key(setting.groups), "w" if setting.weighted else None
    columns = [column for column in (*CASES[case], by, w) if column is not None]
    frame = pl.read_ipc(path, columns=columns)
    work = CONTENDERS[name][0](case, frame, by, w)
    reset_peak()
    loaded = peak_mb()
    yield "ready"
    start = time.perf_counter()
    table = work()
    took, mb = time.perf_counter() - start, peak_mb() - loaded
    in_order = table if by is None else table.sort(table.columns[0])
    yield took, mb, in_order.to_series(-1).cast(pl.Float64)
    while True:
        yield seconds(work)


def _agree(ours: pl.Series, theirs: pl.Series) -> bool:
    """Equal to six digits, in every group where the metric is defined."""
    if len(ours) != len(theirs):
        return False
    close = ours.is_close(theirs, rel_tol=1e-6, abs_tol=1e-9).fill_null(False)
    return close.filter(ours.is_not_null()).all()
