"""Each page runs in a new environment, from a wheel, with only the extras that it names.

Run it by name. It installs packages, so it needs a package index.
"""

import re
import subprocess
import sys
import tomllib
import venv
from collections import defaultdict

import manual
import pytest

PROJECT = tomllib.loads((manual.ROOT / "pyproject.toml").read_text())["project"]
NAMED = re.compile(r"((?:`\w+`(?:,| and)?\s+)+)\[?extras?\b")


def pages_by_extras():
    found = defaultdict(list)
    for page in manual.PAGES:
        text = page.read_text(encoding="utf-8")
        named = {name for names in NAMED.findall(text) for name in re.findall(r"`(\w+)`", names)}
        named &= PROJECT["optional-dependencies"].keys() - {"docs"}
        if code := "\n".join(example["code"] for example in manual.EXAMPLE.finditer(text)):
            found[",".join(sorted(named - {"plot"} if "report" in named else named))].append(
                (page.name, code)
            )
    return found


PAGES = pages_by_extras()


@pytest.mark.parametrize("extras", PAGES)
def test_pages_run_with_the_extras_that_they_name(extras, tmp_path):
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, manual.ROOT], check=True)
    [wheel], python = tmp_path.glob("*.whl"), tmp_path / "env" / "bin" / "python"
    venv.create(tmp_path / "env")
    wanted = f"{wheel}[{extras}]" if extras else wheel
    subprocess.run([*pip, "--python", python, "install", "--no-compile", wanted], check=True)
    failures = {}
    for name, code in PAGES[extras]:
        (folder := tmp_path / name).mkdir()
        # With -I, nothing is imported from the checkout.
        command = [python, "-I", "-X", "utf8", "-c", code]
        run = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
        failures |= {name: run.stderr.splitlines()[-1]} if run.returncode else {}
    assert failures == {}
