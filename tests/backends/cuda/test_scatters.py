"""Scatters, histograms and selections as kernels that any number of threads share."""

import numpy as np
import pytest
from oracle import agrees, sample
from plans import plan

import numfuse as nf

from .test_agreement import every_kernel_compiles_for_devices_too  # noqa: F401
from .test_cupy_code import agrees_on_device
from .test_kernels import threads

INDICES = np.random.default_rng(0).integers(-7, 7, 300)


@pytest.mark.parametrize(
    ("ufunc", "dtype"),
    [
        *((np.add, dtype) for dtype in ("?", "i1", "i4", "u8", "f2", "f4", "c16")),
        *((np.maximum, dtype) for dtype in ("i2", "i8", "f8")),
        (np.minimum, "u4"),
        (np.multiply, "i8"),
        (np.bitwise_xor, "u1"),
        (np.maximum, "c8"),
    ],
)
def test_values_that_meet_are_all_counted(ufunc, dtype):
    values = sample((300,), dtype) | 1 if ufunc is np.multiply else sample((300,), dtype)
    if dtype == "f8":
        values[100] = np.nan
    agrees(lambda a, i, v: ufunc.at(a, i, v), sample((7,), dtype, seed=1), INDICES, values)


def assign(a, key, value):
    a[key] = value


PROGRAMS = {
    "rows": (lambda a, i, v: np.add.at(a, i, v), (7, 40), (300, 40)),
    "columns": (lambda a, i, v: np.add.at(a, (slice(None), i), v), (40, 7), (40, 300)),
    "one value for all": (lambda a, i, v: np.add.at(a, np.broadcast_to(i[:1], 70), v[0]), (7,), (3,)),
    "a row's total": (lambda a, i, v: np.add.at(a, i, v.sum(1)), (7,), (300, 70)),
    "beside a total": (lambda a, i, v: np.add.at(a, i, v) or v.sum(), (7,), (300,)),
    "the last write wins on NumPy's arrays": (assign, (7, 3), (300, 3)),
    "weighted counts": (lambda a, i, v: np.bincount(i % 9, v), (1,), (300,)),
    "a histogram": (lambda a, i, v: np.histogram(v, 6, (-2, 2)), (1,), (70_000,)),
}


@pytest.mark.parametrize(("function", "table", "values"), PROGRAMS.values(), ids=PROGRAMS)
def test_each_form(function, table, values):
    agrees(function, sample(table, "f8"), INDICES, sample(values, "f8", seed=1))


def test_on_cupys_arrays_one_of_the_writes_wins_whole(cupy):
    a, values = cupy.asarray(np.zeros(7, "c16")), np.arange(300) * (1 + 1j)
    nf.jit(assign)(a, cupy.asarray(INDICES), cupy.asarray(values))
    assert all(z in values[k == INDICES % 7] for k, z in enumerate(cupy.asnumpy(a)))


@pytest.mark.parametrize(
    ("function", "table"),
    [
        (lambda a, i, v: np.add.at(a, i % len(a), v), 10),
        (lambda a, i, v: np.add.at(a, i % len(a), v), 3000),
        (lambda a, i, v: np.maximum.at(a, i % len(a), v), 5_000_000),
        (lambda a, i, v: np.histogram(v, 256, (0, 1))[0], 1),
        (lambda a, i, v: v[v > 0], 1),
    ],
)
def test_scatters_fill_the_device(function, table):
    kernels = plan(function, np.zeros(table), np.zeros(6_000_000, int), np.zeros(6_000_000)).kernels
    (scatter,) = [kernel for kernel in kernels if "scatter_" in kernel.code.function]
    assert threads(scatter) >= 50_000


@pytest.mark.parametrize(
    ("function", "waits"),
    [
        (lambda x, i: np.add.at(x, i, x * 2), 0),
        (lambda x, i: assign(x, np.arange(300)[::-1] + i * 0, x * 2), 0),
        (lambda x, i: np.exp(x)[x > -1], 1),
        (lambda x, i: x[x > 2] * 2, 1),
        (lambda x, i: np.bincount(i + 7, x) * 2, 1),
    ],
)
def test_a_call_waits_only_for_a_length(function, waits, emulated):
    assert agrees_on_device(function, sample((300,), "f8"), INDICES)["waits"] == waits
