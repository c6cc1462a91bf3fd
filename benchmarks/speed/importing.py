"""The time of our import, after Polars' and as a share of it."""

import os
import subprocess
import sys
import tempfile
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
    with tempfile.TemporaryDirectory() as cache:
        # Both are compiled first, as pip compiles what it installs.
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        runs = [_once(env) for _ in range(3 if options.quick else 10)]
    theirs, ours = map(min, zip(*runs, strict=True))
    print(f"{figure(1000 * ours)} ms of CPU, which is {figure(ours / theirs)} of Polars' own.")


def _once(env: dict[str, str]) -> list[float]:
    return list(
        map(float, subprocess.check_output([sys.executable, "-c", SCRIPT], env=env).split())
    )
