"""A large array of zeros that is barely written takes no more memory than NumPy's does."""

import mmap
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from oracle import agree, interpreted, sample
from plans import forget_plans

import numfuse as nf
from numfuse.backends import runner
from numfuse.backends.cpu.launcher import PortableLauncher

WAYS = {
    "native": nullcontext,
    "portable": lambda: mock.patch.object(runner, "Launcher", PortableLauncher),
    "interpreted": interpreted,
}


@pytest.fixture(params=WAYS.values(), ids=WAYS)
def each_way(request):
    forget_plans()
    with request.param():
        yield
    forget_plans()


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def corners(x, shape=(700, 900), order="C"):
    z = np.zeros(shape, x.dtype, order)
    z[0, :2] = x
    z[-1, -2:] += z[0, 1:3] * x
    return z


@pytest.mark.c_backend
def test_large_zeros_stay_untouched(each_way):
    compiled = nf.jit(lambda x: (corners(x, (6000, 5000)), corners(-x, (6000, 5000)), np.zeros((6000, 5000))))
    for value in (1.0, 2.0):
        before = resident()
        first, second, blank = compiled(np.full(2, value))
        assert resident() - before < blank.nbytes / 4
        assert first[0, :3].tolist() == [value, value, 0] and second[-1, -3:].tolist() == [0, value**2, 0]
        assert first.flags.owndata and blank.flags.owndata
        del first, second, blank


def both_versions(x):
    z = corners(x)
    old = z.copy()
    z[5, :2] = x
    return z, old, z.sum(0), np.zeros_like(z) + x[0]


@pytest.mark.parametrize(
    "program",
    [
        corners,
        both_versions,
        lambda x: (corners(x, order="F"), np.zeros((700, 900), order="F")),
        lambda x: (corners(x), corners(x), np.asfortranarray(corners(x))),
        lambda x: (np.full((700, 900), -0.0), corners(x * 1j)),
    ],
)
def test_such_zeros_are_zeros_in_memory_that_was_used_before(program, each_way):
    def make():
        nf.jit(lambda x: [x + k for k in range(4)])(np.ones((700, 900)))
        return [sample((2,), "f8") + 5]

    assert agree(program, make)
