"""Every number of a table gets a key of its own, which MLflow would accept."""

import posixpath
import re

import polars as pl
import pytest

import polars_metrics as pm


def test_awkward_keys_are_valid_and_stay_apart():
    names = ["a b", "a_b", "a/b", "..", "", None, "null", "é:1", "x" * 300, "x" * 301, "a. ", "\n"]
    frame = pl.DataFrame({"k": names, "y": range(len(names))})
    found = pm.as_dict(pm.evaluate(frame.lazy(), "y", {"../m": 0}, "mae", by="k").drop("n_missing"))
    assert sorted(x for key, x in found.items() if key.endswith("/value")) == list(
        range(len(names))
    )
    for key in found:  # MLflow's rules, with those that it adds on Windows.
        assert re.fullmatch(r"[/\w.\- ]{1,250}", key) and posixpath.normpath(key) == key
        assert not key.startswith(("..", "/")) and not re.search(r"[ .](/|$)", key)


def test_a_numeric_key_is_no_value_and_a_null_is_left_out():
    frame = pl.DataFrame({"year": [1, 2], "y": [3, None]})
    found = pm.as_dict(pm.evaluate(frame, "y", {"m": 1}, "mae", by="year", total=True))
    values = {key: x for key, x in found.items() if key.endswith("value")}
    assert values == {"year_1/m/mae/value": 2, "total/m/mae/value": 2}
    assert len(found) == 8 and {type(x) for x in found.values()} == {float}


def test_flags_and_plain_frames():
    frame = pl.DataFrame({"x": range(100)})
    assert pm.as_dict(pm.drift(frame + 90, frame, "x"))["x/psi/drifted"] == 1
    assert pm.as_dict(pl.DataFrame({"band": ["x <= 3"], "mae": 2})) == {"band_x_le_3/mae": 2}
    with pytest.raises(ValueError, match="two rows would both be"):
        pm.as_dict(frame)
