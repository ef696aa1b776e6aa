import sys
import threading
import time
import tracemalloc
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import numfuse as nf
from numfuse.dsl.inspection.differences import differences, parts_of
from numfuse.dsl.inspection.snapshots import Snapshot
from numfuse.dsl.inspection.wording import amount


@pytest.fixture(autouse=True)
def brief_timings(monkeypatch):
    monkeypatch.setattr(import_module("numfuse.dsl.inspection.compare"), "TIMING_SECONDS", 0.002)


def is_numpy():
    """Lets a function go wrong on purpose, on the compiled side only."""
    return nf.config.backend == "numpy"


@pytest.mark.c_backend
def test_it_reports_the_answer_the_times_and_the_memory(tmp_path):
    values = np.linspace(1, 2, 500_000)

    def function(a):
        b, c = a + 1, a - 3
        return b * c / (b - c) + np.sqrt(b) * c

    with nf.config(cache_dir=tmp_path):
        comparison = nf.compare(function, values)
    assert comparison.agrees and comparison.error == 0 and comparison.compiles == 1
    assert min(comparison.seconds, comparison.numpy_seconds, comparison.compile_seconds) > 0
    assert comparison.bytes == pytest.approx(values.nbytes, rel=0.02) and comparison.bytes_saved > 2.9 * values.nbytes
    assert repr(comparison).startswith("Agrees with NumPy exactly.") and "MB saved" in repr(comparison)
    assert nf.compare(function, values).compiles == 0 and not tracemalloc.is_tracing()


@pytest.mark.c_backend
def test_temporaries_between_kernels_count_as_memory():
    values = np.ones(500_000)
    with nf.config(fuse=False):
        assert nf.compare(lambda a: (a + 1) * a, values).bytes == pytest.approx(2 * values.nbytes, rel=0.02)


@dataclass
class Field:
    values: np.ndarray
    steps: int = 0

    @nf.jit
    def advance(self, extra):
        self.values *= 2
        self.steps += 1
        extra["out"][...] = self.values


def test_no_argument_is_changed():
    field, out, rng = Field(np.ones(100)), np.zeros(100), np.random.default_rng(0)
    assert nf.compare(field.advance, extra={"out": out}).agrees
    assert nf.compare(nf.elementwise(nf.arg("x") + 1), field.values, out=out).agrees
    assert nf.compare(lambda a, rng: a + rng.random(100), out, rng).agrees
    assert (field.values == 1).all() and field.steps == 0 and not out.any()
    assert rng.random() == np.random.default_rng(0).random()


class Model(Field):
    def __call__(self, factor):
        self.values *= factor
        return np.sin


def test_what_a_callable_holds_is_an_argument_too():
    model = Model(np.ones(100))
    bound = (
        model,
        model.__call__,
        partial(Model.__call__, model),
        partial(np.multiply, model.values, out=model.values),
    )
    for function in (*bound, *map(nf.jit, bound)):
        comparison = nf.compare(function, 2.0)
        assert comparison.agrees and comparison.is_repeatable and (model.values == 1).all()


@pytest.mark.parametrize("transform", [nf.grad, nf.value_and_grad, nf.vmap])
def test_a_transform_is_compared_with_its_graph_on_numpy(transform):
    def energy(a):
        return np.sum(np.tanh(a) ** 2)

    for function in (energy, lambda a: energy(a)):
        assert nf.compare(transform(function), np.linspace(0, 1, 600).reshape(20, 30)).agrees


def test_every_call_sees_the_original_values():
    def halve(a):
        assert a[0] == 8
        a /= 2

    assert nf.compare(halve, np.full(100, 8.0)).agrees


def test_a_wrong_result_and_a_wrong_write_are_named():
    def function(a):
        a[3] = is_numpy()
        return {"total": a.sum()}

    comparison = nf.compare(function, np.zeros(5))
    assert not comparison.agrees
    assert repr(comparison).splitlines()[:3] == [
        "DIFFERS from NumPy:",
        "  result['total']: is 0.0, not 1.0",
        "  args[0]: 1 of 5 values differ; at [3] it is 0.0, not 1.0",
    ]


@pytest.mark.parametrize(("dtype", "change", "agrees"), [("f8", 1e-12, True), ("f8", 1e-6, False), ("f4", 1e-6, True)])
def test_the_tolerance_follows_the_coarsest_type(dtype, change, agrees):
    comparison = nf.compare(lambda a: a.astype("f8") + (0 if is_numpy() else change), np.ones(10, dtype))
    assert comparison.agrees == agrees and comparison.error == pytest.approx(change, rel=1e-3)


def test_a_random_function_is_not_blamed():
    comparison = nf.compare(lambda a: a + np.random.random(10), np.ones(10))
    assert not comparison.is_repeatable and repr(comparison).startswith("Not checked")


def test_labelled_arrays_are_compared():
    frame = pd.DataFrame({"a": [1.0, np.nan], "b": [2.0, 3.0]}, index=["x", "y"])
    assert nf.compare(lambda f: f * 2 + 1, frame).agrees
    assert nf.compare(lambda a: (a * 2 + 1).sum("dim_0"), xr.DataArray(frame)).agrees


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(TypeError, match=r"copies of the arguments.*lock"):
        nf.compare(lambda lock: 1, threading.Lock())
    with pytest.raises(TypeError, match=r"args\[0\], which is lazy"):
        nf.compare(np.negative, da.ones(10))
    with pytest.raises(TypeError, match="on a GPU"):
        nf.compare(np.negative, type("DeviceArray", (), {"__cuda_array_interface__": {}})())
    with pytest.raises(ValueError, match="broadcast"):
        nf.compare(np.add, np.ones(2), np.ones(3))


def cyclic(value):
    items = [value]
    items.append(items)
    return items


PAIRS = {
    "NaN": (np.array([np.nan, 1]), np.array([1.0, 1])),
    "infinity": (np.array([np.inf]), np.array([-np.inf])),
    "beside an outlier": (np.array([1e300, 1, 2]), np.array([1e300, 1, 3])),
    "large integers": (np.array([2**62]), np.array([2**62 + 1])),
    "dtype": (np.ones(2, "f4"), np.ones(2, "f8")),
    "shape": (np.ones(2), np.ones((1, 2))),
    "scalar": (np.float64(1), np.array(1.0)),
    "length": ([1], [1, 2]),
    "container": ([1], (1,)),
    "mask": (np.ma.array([0, 0], mask=[0, 1]), np.ma.array([0, 0], mask=[1, 0])),
    "index": (pd.Series([1], ["a"]), pd.Series([1], ["b"])),
    "missing values": (pd.Series([True, None], dtype="boolean"), pd.Series([None, True], dtype="boolean")),
    "coordinates": (xr.DataArray([1], {"t": [0]}), xr.DataArray([1], {"t": [1]})),
    "attribute": (Field(np.ones(2)), Field(np.ones(2), 1)),
    "generator": (np.random.default_rng(0), np.random.default_rng(1)),
    "objects": (np.array([np.ones(2), None], object), np.array([np.zeros(2), None], object)),
    "module": (np, pd),
    "cycle": (cyclic(1), cyclic(2)),
}


@pytest.mark.parametrize(("one", "other"), PAIRS.values(), ids=PAIRS)
def test_a_value_matches_its_copy_and_nothing_else(one, other):
    assert not list(differences(parts_of({"x": Snapshot(one).copy()}), parts_of({"x": one})))
    assert max(found.error for found in differences(parts_of({"x": other}), parts_of({"x": one}))) > 0.1


def test_copies_are_laid_out_and_overlap_as_the_originals(tmp_path):
    base = np.arange(24.0).reshape(4, 6)
    mapped = np.memmap(tmp_path / "data", "f4", "w+", shape=3)
    arrays = [base[::-1, ::2], base.T, base[3:], np.broadcast_to(np.ones(1), 10**12), np.ones(3, ">i2"), mapped]
    copies = Snapshot(arrays).copy()
    for array, copy in zip(arrays, copies, strict=True):
        assert (copy.dtype, copy.strides, copy.flags.writeable) == (array.dtype, array.strides, array.flags.writeable)
        assert np.array_equal(copy[:9], array[:9]) and not np.may_share_memory(copy, array)
    copies[2][0, 0] = -1
    assert copies[0][0, 0] == copies[1][0, 3] == -1


def test_amounts():
    cases = {0: "0 B", 12: "12 B", 999.7: "1 kB", 12_345_678: "12.3 MB", 0.00025: "250 µB", 1e30: "1e+30 B"}
    assert {value: amount(value, "B") for value in cases} == cases


def test_a_librarys_time_is_not_called_pythons():
    assert "library  line" in repr(nf.compare(lambda a: np.unique(a), np.linspace(1, 0, 100_000)))


@pytest.mark.c_backend
def test_it_says_where_the_time_went():
    def function(a):
        b = np.cumsum(np.cumsum(a)[::-1])
        time.sleep(0.005)
        return b

    compiled, tracer = nf.jit(function), sys.gettrace()
    comparison = nf.compare(compiled, np.ones(400_000))
    first = function.__code__.co_firstlineno
    assert ((), ((__file__, first + 2),)) in [part[1:] for part in comparison.times]
    kernels = [part for part in comparison.times if part.kernels]
    assert sorted(part.kernels for part in kernels) == [(k + 1,) for k in range(len(nf.explain(compiled).kernels))]
    assert len(kernels) > 1 and all(part.lines == ((__file__, first + 1),) for part in kernels)
    assert sum(part.seconds for part in comparison.times) == pytest.approx(comparison.seconds)
    assert comparison.verdict == nf.explain(compiled).verdict and comparison.verdict in repr(comparison)
    assert f"line {first + 2}: time.sleep(0.005)" in repr(comparison) and sys.gettrace() is tracer
