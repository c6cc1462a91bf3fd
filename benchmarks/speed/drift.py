"""Drift of 10 columns by 12 months beside NannyML and Evidently, and its memory."""

import json
import os
import subprocess
import tempfile
import venv
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import polars_metrics as pm
from benchmarks.measure import Worker, figure, peak_mb, progress, race, seconds, show

COLUMNS = [f"x{i}" for i in range(10)]
# Each pins versions that the other peers cannot share, so each has an environment of its own.
PEERS = {"nannyml": "jensen_shannon", "evidently": "psi"}
NO_TELEMETRY = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}


def run(options: Namespace) -> None:
    rows = 12 * (5_000 if options.quick else 83_334)
    old, new = draw(rows, seed=0, shift=0), draw(rows, seed=1, shift=0.03)
    twin = pm.reference.psi(np.append(old["x0"][:999], new["x0"][:999]), np.arange(1998) < 999)
    np.testing.assert_allclose(pm.drift(new[:999], old[:999], "x0")["value"], twin)
    with tempfile.TemporaryDirectory() as folder:
        old.write_parquet(f"{folder}/old.parquet")
        new.write_parquet(f"{folder}/new.parquet")
        ours = race({"ours": lambda: pm.drift(new, old, COLUMNS, by="month", within=[])}, 7)["ours"]
        row = {"ours, ms": figure(1000 * ours)}
        for peer, metric in [] if options.quick else PEERS.items():
            progress(f"drift: {peer}")
            theirs = run_peer("drift_peer.py", peer, options.peers, folder)
            values = pm.drift(new, old, "kind", metric, by="month", within=[])["value"]
            np.testing.assert_allclose(values, theirs["values"], rtol=1e-6)
            row[peer] = f"{figure(theirs['seconds'] / ours)}x"
        print(f"{rows:,} rows against as many. The peers bin numbers in their own ways, so values")
        print("are checked against theirs on a text column, which is not timed.\n")
        show([row])
        table = []
        for times in (1,) if options.quick else (10, 100):
            with Worker(_scan, folder, times, bare=True) as worker:
                took, mb = worker.next()
            table.append({"Parquet rows": f"{times * rows:,}", "seconds": took, "peak MB": mb})
    show(table)
    with Worker(_many_categories, 365 if options.quick else 3_650, bare=True) as worker:
        show([worker.next()])


def run_peer(script: str, peer: str, environments: Path, folder: str) -> dict:
    python = environments / peer / "bin" / "python"
    if not python.exists():
        venv.create(environments / peer, with_pip=True)
        # NannyML imports statsmodels without declaring it.
        packages = [peer, "pandas<3", "pyarrow", "statsmodels"]
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    command = [python, "-P", Path(__file__).with_name(script), peer, folder]
    printed = subprocess.check_output(command, env=os.environ | NO_TELEMETRY, text=True)
    return json.loads(printed.splitlines()[-1])


def _scan(folder: str, times: int) -> Iterator[tuple[str, str]]:
    new, old = pl.scan_parquet([f"{folder}/new.parquet"] * times), f"{folder}/old.parquet"
    took = seconds(
        lambda: pm.drift(new, pl.scan_parquet(old), COLUMNS, by="month", within=[]).collect()
    )
    yield figure(took), figure(peak_mb())


def _many_categories(segments: int) -> Iterator[dict[str, object]]:
    """Few of the pairs of a segment and a category occur."""
    rng, rows = np.random.default_rng(0), 200_000
    old, new = (pl.DataFrame({"x": rng.integers(0, 9_000, rows)}).cast(pl.String) for _ in "ab")
    new = new.with_columns(day=rng.integers(0, segments, rows))
    first = new.filter(day=0)["x"]
    twin = pm.reference.psi(np.append(old["x"], first), np.arange(rows + len(first)) < rows)
    np.testing.assert_allclose(pm.drift(new, old, "x", by="day")["value"][0], twin)
    took = seconds(lambda: pm.drift(new, old, "x", by="day"))
    job = f"{segments:,} segments by 9,000 categories, {rows:,} rows"
    yield {"job": job, "seconds": figure(took), "peak MB": figure(peak_mb())}


def draw(rows: int, seed: int, shift: float) -> pl.DataFrame:
    """In order of the month, since NannyML cuts a frame into chunks by position."""
    rng, month = np.random.default_rng(seed), np.arange(rows) // (rows // 12)
    numbers = {name: rng.normal(shift * month) for name in COLUMNS}
    kind = np.array([*"abc"])[np.digitize(numbers["x0"], [-1, 1])]
    return pl.DataFrame({"month": month, "kind": kind, **numbers})
