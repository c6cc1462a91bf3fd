"""Timing, peak memory and reporting."""

import math
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

multiprocessing.set_forkserver_preload(["benchmarks.speed.grid"])

# A worker is stopped at this size, so that a greedy query cannot take the machine down.
MAX_MB = 10_000


def progress(text: str) -> None:
    print(f"[{time.strftime('%H:%M:%S')}] {text}", file=sys.stderr, flush=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(work: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The best time of each. They take turns, so that a slow spell of the machine hits all."""
    times = [{name: seconds(one) for name, one in work.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in times) for name in work}


def peak_mb(process: int | str = "self") -> float:
    """From Linux's /proc, since `ru_maxrss` would include the peak of the parent process."""
    status = Path(f"/proc/{process}/status").read_text()
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+) kB", status))) * 1024 / 1e6


def reset_peak() -> None:
    """Count this process's peak from now, so that loading the data does not hide a query's."""
    time.sleep(0.2)  # Polars unmaps a file that it has read a little later, on another thread.
    Path("/proc/self/clear_refs").write_text("5")


class Worker:
    """A new process, which sends back what a generator yields, one item at each request.

    It starts with the peers imported, unless it is to be `bare`.
    """

    def __init__(self, steps: Callable[..., Any], *arguments: object, bare: bool = False) -> None:
        processes = multiprocessing.get_context("spawn" if bare else "forkserver")
        self._pipe, theirs = processes.Pipe()
        self._process = processes.Process(target=_serve, args=(theirs, steps, arguments))
        self._process.start()
        theirs.close()

    def next(self, timeout: float = math.inf) -> Any:
        self._pipe.send(None)
        deadline = time.perf_counter() + timeout
        while not self._pipe.poll(0.05):
            if time.perf_counter() > deadline:
                raise TimeoutError
            if peak_mb(self._process.pid) > MAX_MB:
                raise MemoryError
        return self._pipe.recv()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Any, steps: Callable[..., Any], arguments: tuple[object, ...]) -> None:
    generator = steps(*arguments)
    while True:
        pipe.recv()
        pipe.send(next(generator))


def show(rows: list[dict[str, object]] | pl.DataFrame) -> None:
    table = pl.DataFrame(rows, infer_schema_length=None).cast(pl.String).fill_null("")
    for line in [table.columns, ["---"] * table.width, *table.rows()]:
        print("| " + " | ".join(line) + " |")
    print(flush=True)


def figure(number: float) -> str:
    """Two or three significant digits."""
    return f"{number:,.{0 if number >= 10 else 1 if number >= 2 else 2}f}"
