"""Every public function has an example, and it gives what it says."""

import doctest
import inspect
import re
from operator import attrgetter

import polars as pl
import pytest

import polars_metrics as pm

FUNCTIONS = [name for name in pm.__all__ if callable(getattr(pm, name)) and name != "Report"]
DECIMAL = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")


class ToThreePlaces(doctest.OutputChecker):
    """Examples show floats rounded to three decimal places."""

    def check_output(self, want, got, optionflags):
        want, got = (DECIMAL.sub(lambda m: f"{float(m[0]):.3f}", text) for text in (want, got))
        return super().check_output(want, got, optionflags)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_example(name):
    doc = getattr(pm, name).__doc__
    test = doctest.DocTestParser().get_doctest(doc, {"pl": pl, "pm": pm}, name, None, 0)
    report = []
    result = doctest.DocTestRunner(ToThreePlaces()).run(test, out=report.append)
    assert result.attempted > 0
    assert not result.failed, "".join(report)


WITH_PARAMETERS = [name for name in FUNCTIONS if name != "MetricsWarning"]


@pytest.mark.parametrize("name", [*WITH_PARAMETERS, *(f"plot.{name}" for name in pm.plot.__all__)])
def test_every_parameter_is_explained(name):
    function = attrgetter(name)(pm)
    section = inspect.getdoc(function).split("Parameters\n----------\n")[1].split("\n\n")[0]
    explained = re.findall(r"^(\w+)\n    \S", section, re.M)
    assert explained == list(inspect.signature(function).parameters)
