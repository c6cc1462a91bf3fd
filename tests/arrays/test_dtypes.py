"""Every dtype of NumPy, pandas and Arrow gives what Polars gives, or an error with its name."""

import math
import subprocess
import sys
from collections import deque
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pandas.core.dtypes.base import _registry
from polars.testing import assert_frame_equal
from scipy import sparse

import polars_metrics as pm
from polars_metrics._engine.frames import converted

# Each case is a column of three rows and its values in Python, or None if it must be refused.
INTS, FLOATS, FLAGS, TEXT = [1, None, 0], [1.5, None, 0.0], [True, None, False], ["b", None, "a"]
DAYS = [date(2024, 2, 1), None, date(2024, 1, 1)]
TIMES = [datetime(2024, 2, 1, 9), None, datetime(2024, 1, 1)]
MOMENTS = [x and x.replace(tzinfo=UTC) for x in TIMES]
SPANS, CLOCK = [timedelta(days=7), None, timedelta(0)], [time(9), None, time(1)]
BYTES, LISTS, RECORDS = [b"b", None, b"a"], [[1, 2], None, [3, 4]], [{"a": 1}, None, {"a": 2}]
MONEY = [Decimal("1.5"), None, Decimal(0)]
IDS = [UUID(int=2), None, UUID(int=1)]
MONTHS = pd.PeriodIndex(["2024-02", None, "2024-01"], freq="M")
BINS, BIN_NAMES = pd.cut([11, math.nan, 3], [2, 10, 20]), ["(10, 20]", None, "(2, 10]"]


def _of_numpy(code):
    if code in "cFDGgV":
        return np.zeros(3, "V1" if code == "V" else code), None
    values = {"M": TIMES, "m": SPANS, "O": TEXT, "S": [b"b", b"b", b"a"], "U": [*"bba"]}
    want = values.get(code, [1, 1, 0])
    return np.array(want, f"{code}8[s]" if code in "mM" else code), want


NUMPY = {code: _of_numpy(code) for code in np.typecodes["All"]} | {
    "swapped": (np.array([1, 1, 0], ">i4"), [1, 1, 0]),
    "text": (np.array(TEXT, np.dtypes.StringDType(na_object=None)), TEXT),
    "months": (np.array(DAYS, "M8[M]"), DAYS),
    "hours": (np.array(TIMES, "M8[h]"), TIMES),
    "weeks": (np.array(SPANS, "m8[W]"), SPANS),
    "masked": (np.ma.masked_equal([1, 9, 0], 9), INTS),
    "masked text": (np.ma.masked_equal([*"bxa"], "x"), TEXT),
    "unmasked": (np.ma.array([1, 1, 0]), [1, 1, 0]),
}
OBJECTS = {
    "numpy first": ([np.int8(1), 300, 2.5], [1, 300, 2.5]),
    "flags": ([np.True_, pd.NA, False], FLAGS),
    "nan in text": (["b", math.nan, np.str_("a")], TEXT),
    "huge": ([2**70, None, 1], [2**70, None, 1]),
    "too huge": ([1, None, 2**200], None),
    "decimals": (MONEY, MONEY),
    "days and times": ([date(2024, 1, 1), pd.NaT, TIMES[0]], TIMES[::-1]),
    "numpy days": ([np.datetime64("2024-02-01"), None, np.datetime64("2024-01-01")], DAYS),
    "timestamps": (list(pd.to_datetime(TIMES)), TIMES),
    "some zones": ([TIMES[0], None, MOMENTS[0]], None),
    "periods": (list(MONTHS), DAYS),
    "intervals": (
        [pd.Interval(1.5, 2), None, pd.Interval(0.5, 1)],
        ["(1.5, 2.0]", None, "(0.5, 1.0]"],
    ),
    "ids": (IDS, [x and str(x) for x in IDS]),
    "rows": ([np.array([1]), None, (2.5, 3)], [[1.0], None, [2.5, 3.0]]),
    "empty rows": ([[], ["a"], set()], [[], ["a"], []]),
    "records": ([{"a": np.int8(1)}, None, {"a": 2.5}], [{"a": 1.0}, None, {"a": 2.5}]),
    "series": ([pl.Series([1]), pd.Series([2]), range(2)], [[1], [2], [0, 1]]),
    "members": ([*Enum("Kind", {"b": "b", "a": "a"}), None], ["b", "a", None]),
    "mixed": ([1, "1", None], None),
    "mixed rows": ([[1], ["1"], None], None),
    "text and bytes": (["a", b"a", None], None),
    "anything": ([object()] * 3, None),
}
PANDAS = {
    f"{kind}{bits}": (pd.array(INTS, f"{kind}{bits}"), INTS)
    for kind in ("Int", "UInt")
    for bits in (8, 16, 32, 64)
} | {
    "Float32": (pd.array(FLOATS, "Float32"), FLOATS),
    "Float64": (pd.array(FLOATS, "Float64"), FLOATS),
    "boolean": (pd.array(FLAGS), FLAGS),
    "string": (pd.array(TEXT, "string[python]"), TEXT),
    "arrow string": (pd.array(TEXT, "string[pyarrow]"), TEXT),
    "arrow": (pd.array(INTS, "int8[pyarrow]"), INTS),
    "category": (pd.Categorical(TEXT), TEXT),
    "category of days": (pd.Categorical(DAYS), DAYS),
    "category of months": (pd.Categorical(MONTHS), DAYS),
    "cut": (BINS, BIN_NAMES),
    "interval": (pd.arrays.IntervalArray(BINS), ["(10.0, 20.0]", None, "(2.0, 10.0]"]),
    "months": (MONTHS.array, DAYS),
    "hours": (pd.PeriodIndex(TIMES, freq="h").array, TIMES),
    "sparse": (pd.arrays.SparseArray([1.5, math.nan, 0], fill_value=0), FLOATS),
    **{
        zone: (pd.to_datetime(MOMENTS).tz_convert(zone).array, MOMENTS)
        for zone in ("Europe/Paris", "+01:00", "+05:30", "-03:30")
    },
}
_TYPED = [
    ([None] * 3, [pa.null()]),
    (FLAGS, [pa.bool_()]),
    (INTS, [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]),
    (FLOATS, [pa.float16(), pa.float32(), pa.float64()]),
    (MONEY, [x(5, 1) for x in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)]),
    (TEXT, [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary("int8", "string")]),
    (BYTES, [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)]),
    (DAYS, [pa.date32()]),
    (TIMES, [pa.timestamp("s"), pa.timestamp("ns")]),
    (MOMENTS, [pa.timestamp("us", "+05:30")]),
    (CLOCK, [pa.time32("s"), pa.time64("ns")]),
    (SPANS, [pa.duration("s")]),
    (LISTS, [pa.list_(pa.int8()), pa.large_list(pa.int8()), pa.list_(pa.int8(), 2)]),
    (RECORDS, [pa.struct({"a": pa.int8()})]),
]
_REFUSED = [
    pa.array(LISTS, pa.list_view(pa.int8())),
    pa.array(LISTS, pa.large_list_view(pa.int8())),
    pa.array([(1, 1, 1)] * 3, pa.month_day_nano_interval()),
    pc.run_end_encode(pa.array(INTS)),
    pa.UnionArray.from_sparse(pa.array([0] * 3, "int8"), [pa.array(INTS)]),
    pa.UnionArray.from_dense(
        pa.array([0] * 3, "int8"), pa.array([0] * 3, "int32"), [pa.array([1])]
    ),
]
_ARROW = [
    *((pa.array(want, kind), want) for want, kinds in _TYPED for kind in kinds),
    *((values, None) for values in _REFUSED),
    (pa.array(DAYS, pa.date64()), [x and datetime.combine(x, time()) for x in DAYS]),
    (pa.array(INTS, "int8").cast(pa.bool8()), FLAGS),
    (pa.array([x and x.bytes for x in IDS], pa.uuid()), [x and str(x) for x in IDS]),
    (pa.array(["1", None, "2"], pa.json_()), ["1", None, "2"]),
    (pa.array(MONTHS), DAYS),
    (pa.array(BINS), BIN_NAMES),
]
ARROW = {str(values.type): (values, want) for values, want in _ARROW}


def test_the_cases_cover_each_librarys_own_list():
    assert {type(x.dtype) for x, _ in PANDAS.values()} >= set(_registry.dtypes)
    ids = {getattr(pa.lib, x) for x in dir(pa.lib) if x.startswith("Type_")}
    # Python cannot make the first two. A Map is a Polars dtype of its own from 2.1 on.
    absent = {pa.lib.Type_INTERVAL_MONTHS, pa.lib.Type_INTERVAL_DAY_TIME, pa.lib.Type_MAP}
    assert {x.type.id for x, _ in ARROW.values()} >= ids - absent


def _frames():
    for name, (values, want) in [*NUMPY.items(), *PANDAS.items()]:
        if not (isinstance(values, np.ndarray) and name in ("V", "text", "months", "masked text")):
            yield f"pandas {name}", pd.DataFrame({"it": values}), want
    for name, (values, want) in OBJECTS.items():
        yield f"object {name}", pd.DataFrame({"it": pd.Series(values, dtype=object)}), want
    for name, (values, want) in ARROW.items():
        yield f"arrow {name}", pa.table({"it": pa.chunked_array([values[:1], values[1:]])}), want


FRAMES = [pytest.param(frame, want, id=name) for name, frame, want in _frames()]
ARRAYS = [
    pytest.param(*case, id=f"{library} {name}")
    for library, cases in {
        "numpy": NUMPY,
        "list": OBJECTS,
        "pandas": PANDAS,
        "arrow": ARROW,
    }.items()
    for name, case in cases.items()
]


@pytest.mark.parametrize(("frame", "want"), FRAMES)
def test_a_column_keeps_its_values_or_is_named(frame, want):
    if want is None:
        with pytest.raises(TypeError, match=r"^evaluate: Polars cannot read column 'it'"):
            pm.evaluate(frame, 1, 0, "mae", by="it")
    else:
        assert converted("test", frame, "it")[0]["it"].to_list() == want


def _outcome(score, given):
    try:
        return score(given)
    except TypeError:
        return TypeError
    except pl.exceptions.InvalidOperationError as refusal:  # A fraction is no group.
        return str(refusal)


@pytest.mark.slow
@pytest.mark.parametrize(("frame", "want"), [x for x in FRAMES if x.values[1] is not None])
def test_as_a_key_and_as_an_input_it_gives_what_polars_gives(frame, want):
    for score in (
        lambda x: pm.evaluate(x, pl.int_range(pl.len()), 0, "mae", by="it").rows(),
        lambda x: pm.evaluate(x, "it", 0.25, "mae").rows(),
    ):
        got, own = (_outcome(score, x) for x in (frame, pl.DataFrame({"it": want}, strict=False)))
        assert got == own or sorted(got, key=str) == sorted(own, key=str)


@pytest.mark.slow
@pytest.mark.parametrize(("values", "want"), ARRAYS)
def test_an_array_gives_what_polars_gives(values, want):
    if want is None:
        with pytest.raises(TypeError, match=r"^compute: Polars cannot read `y_true`"):
            pm.compute("mae", values, 0)
        return
    for score in (
        lambda x: pm.compute("mae", x, 0.25),
        lambda x: pm.compute("demographic_parity_difference", [1, 0, 1], [1, 1, 0], group=x),
    ):
        assert _outcome(score, values) == _outcome(score, pl.Series(want, strict=False))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(PANDAS.keys() - {"sparse"}))
def test_dask_reads_a_key_as_pandas_does(name):
    local = pd.DataFrame({"it": PANDAS[name][0], "y": [1.0, 2, 4]})
    got, want = (pm.evaluate(x, "y", 0, "mae", by="it") for x in (dd.from_pandas(local, 1), local))
    if name == "-03:30":  # Its zone fits only the winter, which Dask cannot know beforehand.
        want = want.with_columns(pl.col("it").dt.replace_time_zone(None))
    assert pl.from_pandas(got.compute()).rows() == want.rows()


def test_keys_keep_their_order_and_their_days():
    frame = pd.DataFrame({"bin": BINS, "y": [1, 2, 4]}).dropna()
    for given in (frame, frame.astype({"bin": "interval"}), pa.Table.from_pandas(frame)):
        assert pm.evaluate(given, "y", 0, "mae", by="bin")["value"].to_list() == [4, 1]
    grades = pl.DataFrame({"y": pl.Series(["hi", "lo"], dtype=pl.Enum(["lo", "mid", "hi"]))})
    assert_frame_equal(converted("test", grades.to_arrow(), "y")[0], grades)
    early = pd.DataFrame({"t": pd.to_datetime(["2024-01-02 01:00+05:30"])})
    assert pm.evaluate(early, 1, 0, "mae", by=pl.col("t").dt.day())["t"].item() == 2


def test_other_kinds_of_array():
    for truth in (range(1, 4, 2), deque([1, 3]), pd.array([1, 3]), pd.Series([1, 3]).array):
        assert pm.compute("mae", truth, [1, 1]) == 1
    assert pm.compute("mae", [np.int64(1), 2.5], [1, 1]) == 0.75
    y, p = [[1, 0], [1, 1]], [[1, 0], [0, 1]]
    for kind in (sparse.csr_matrix, sparse.coo_array, np.ma.array):
        assert pm.compute("f1", kind(y), kind(p), average="micro") == 0.8
    scores = pd.DataFrame({"a": [0.9, 0.2], "b": [0.1, 0.8]}, index=pd.Index([10, 11], name="id"))
    for kind in (scores, scores.to_records(index=False), np.ma.array(scores)):
        assert pm.compute("accuracy", ["a", "b"], kind) == 1


CLEAN = pl.DataFrame(
    {"q": [1, 1, 2, 2], "item": [*"abab"], "y": [1, 0, 0, 1], "m1": [0.9, 0.2, 0.6, 0.4], "m2": 0.5}
)
UNREADABLE = pd.DataFrame([[1j, 1, 1], ["a", 1, 1]] * 2, columns=["mixed", "twice", "twice"])
AWKWARD = pd.concat([CLEAN.to_pandas(), UNREADABLE], axis=1)
CALLS = {
    "names": lambda x: pm.evaluate(x, "y", cs.starts_with("m") & cs.float(), "mae", by="q"),
    "places": lambda x: pm.evaluate(x, pl.nth(2), pl.nth(4), "mae", by=cs.string()),
    "merged": lambda x: pm.evaluate(x, "y", pl.mean_horizontal(cs.float()), "mae"),
    "none": lambda x: pm.evaluate(x, 1, 0, "mae"),
    "judgments": lambda x: pm.evaluate(x, "y", "m1", "ndcg", per="q", item="item", judgments=x),
    "drift": lambda x: pm.drift(x, x, cs.float()),
}


@pytest.mark.parametrize("name", CALLS)
def test_columns_that_are_not_read_do_not_matter(name):
    assert_frame_equal(CALLS[name](AWKWARD), CALLS[name](CLEAN))


def test_only_what_is_read_is_converted():
    assert converted("test", AWKWARD, {"a": ["y", cs.float()]})[0].columns == ["y", "m1", "m2"]
    late = pd.DataFrame({"p": pd.Series([1] * 200 + [0.5], dtype=object)})
    assert converted("test", late, cs.float())[0].columns == ["p"]


def test_objects_that_no_metric_reads_are_left_alone():
    frame = pd.DataFrame({"a": [1, "3"], "y": ["a", "b"]})
    parsed = pl.col("a").map_elements(float, pl.Float64)
    assert pm.evaluate(frame, parsed, 0, "mae")["value"].item() == 2
    assert pm.evaluate(frame, "y", "y", "f1", pos_label="a")["value"].item() == 1
    assert pm.evaluate(frame[:0], 1, 0, "mae", by=pl.col("y").str.head(1)).is_empty()


def test_labels_and_their_slips():
    with pytest.raises(ValueError, match="2 columns named 'twice'"):
        pm.evaluate(AWKWARD, "y", "twice", "mae")
    for frame in (AWKWARD, CLEAN.to_arrow()):
        with pytest.raises(pl.exceptions.ColumnNotFoundError, match=r'"item", "y", "m1", "m2"'):
            pm.evaluate(frame, "y", "m3", "mae")
    index = pd.MultiIndex.from_arrays([["a", "b"], [1, 2]], names=["k", 7])
    frame = pd.DataFrame({0: [1, 2], ("p", "new"): [2, 5]}, index=index)
    table = pm.evaluate(frame, "0", "('p', 'new')", "mae", by=["k", "7"])
    assert table.select("k", "7", "value").rows() == [("a", 1, 1), ("b", 2, 3)]


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd, polars_metrics as pm
frame = pd.DataFrame({"k": ["a", None], "y": [1.0, 3.0], "n": pd.array([1, 2])})
frame = frame.assign(bin=pd.cut(frame["y"], 2), day=pd.Timestamp("2024-01-01"))
print(pm.evaluate(frame, "y", 0, "mae", by=["k", "bin", "day"])["value"].to_list())
try:
    pm.evaluate(frame, "n", 0, "mae")
except ImportError as error:
    print(error)
"""


@pytest.mark.slow
def test_pandas_without_pyarrow():
    lines = subprocess.check_output([sys.executable, "-c", WITHOUT_PYARROW], text=True).splitlines()
    assert lines == ["[1.0, 3.0]", "evaluate: column 'n' has a dtype that needs pyarrow."]


@pytest.mark.parametrize("offset", ["+03:30", "-03:30", "+05:30", "+08:45", "-09:30", "-05:00"])
@pytest.mark.parametrize("dtype", [None, object])
def test_a_fixed_offset_keeps_its_clock(offset, dtype):
    for year in (1980, 2021, 2024):
        texts = [f"{year}-{month}-01T23:50{offset}" for month in ("01", "07")]
        times = pd.DataFrame({"t": pd.Series(pd.to_datetime(texts), dtype=dtype)})
        table = pm.evaluate(times, 1, 0, "mae", by=pl.col("t").dt.strftime("%d %R"))
        assert table["t"].to_list() == ["01 23:50"]
