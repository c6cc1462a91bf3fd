"""The time of our import, after Polars' and as a share of it."""

import subprocess
import sys
from argparse import Namespace

from benchmarks.measure import figure

SCRIPT = """
from time import process_time
start = process_time()
import polars
middle = process_time()
import polars_metrics
print(middle - start, process_time() - middle)
"""


def run(options: Namespace) -> None:
    runs = [_once() for _ in range(2 if options.quick else 9)]
    theirs, ours = map(min, zip(*runs, strict=True))
    print(f"{figure(1000 * ours)} ms of CPU, which is {figure(ours / theirs)} of Polars' own.")


def _once() -> list[float]:
    return list(map(float, subprocess.check_output([sys.executable, "-c", SCRIPT]).split()))
