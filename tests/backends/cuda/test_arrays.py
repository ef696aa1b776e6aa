"""CuPy arrays in and out, NumPy arrays under backend="cuda", and the errors when there is no way to run."""

from types import SimpleNamespace
from unittest import mock

import emulator
import numpy as np
import pytest
from plans import normal, softmax

import numfuse as nf
from numfuse.dsl.python import launching

TABLE = np.arange(5.0)


def relax(u):
    for _ in range(3):
        u[1:-1] = 0.5 * (u[2:] + u[:-2])


def halve_until_small(x):
    while np.abs(x).max() > 0.5:
        x = x / 2
    return x


def sort_in_place(x):
    y = x * 2
    y.ravel().sort()  # too long for a network
    return y + 1


def shift_into(a, b):
    a *= 2
    return b + 1


PROGRAMS = {
    "rows": softmax,
    "a total": lambda x: (x * x).sum(),
    "views": lambda x: (x.T[::-1, 1:], (x + 1)[2]),
    "new arrays and constants": lambda x: (np.ones(3), x * TABLE + np.array([1, 2, 3, 4, 5])),
    "writes": relax,
    "a branch on values": halve_until_small,
    "a step left to CuPy": lambda x: np.sort(x * 2, axis=0) + np.linalg.inv(x.T @ x)[0],
    "windows": lambda x: (np.convolve(x[:, 0], x[0]), np.cov(x, rowvar=False)),
    "library calls left to CuPy": lambda x: (np.linalg.norm(x, 2), np.fft.rfft(x * 2).real),
    "a method left to CuPy": sort_in_place,
    "a mask": lambda x: x[x > 0] * 2,
    "a checked gather": lambda x: x[(x[:, 0] > 0) * 2],
    "a number used as an index": lambda x: [x, x * 2][x[0, :2].argmax()] + x.sum().tolist(),
    "a number used as a count": lambda x: sum(x * k for k in range(1, (x > 0).sum(), 9)),
    "a number used as a bound": lambda x: x[: x[0].argmax() + 1] * 2 + x[x[:, 0].argmin()],
    "nothing": lambda x: x[:0] + 1,
}


def on_host(cupy, value):
    if isinstance(value, tuple):
        return [on_host(cupy, item) for item in value]
    assert value is None or type(value) is cupy.ndarray
    return value if value is None else cupy.asnumpy(value)


@pytest.mark.parametrize("function", PROGRAMS.values(), ids=PROGRAMS)
def test_cupy_arrays_give_cupy_arrays(function, cupy):
    compiled = nf.jit(function)
    for shift in (0, 1):
        theirs = normal(7, 5) + shift
        ours = cupy.asarray(theirs)
        with nf.config(backend="auto"):
            got, want = on_host(cupy, compiled(ours)), function(theirs)
        for pair in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)] * (want is not None):
            np.testing.assert_allclose(*pair, rtol=1e-10, strict=True)
        np.testing.assert_allclose(cupy.asnumpy(ours), theirs, rtol=1e-14)


def test_a_call_copies_nothing_and_never_waits(emulated):
    x, y, a = nf.args("x", "y", "a")
    spec = nf.kernel(a * x + y.sum())
    xs, out = emulator.cupy.asarray(np.arange(9.0)), emulator.cupy.asarray(np.zeros(9))
    emulator.arrays.TRANSFERS.clear()
    with nf.config(backend="auto"):
        results = [spec(xs, xs, scale) for scale in (2.0, 3.0, np.float32(4), 5j, xs[6])]
        assert spec(xs, xs, 7.0, out=out) is out
    assert not emulator.arrays.TRANSFERS
    assert [result.tolist()[1] for result in (*results, out)] == [38, 39, 40, 36 + 5j, 42, 43]


def test_a_warm_call_is_not_evaluated_again(cupy):
    compiled, x = nf.jit(softmax), cupy.asarray(normal(4, 6))
    with mock.patch.object(launching, "compiled", wraps=launching.compiled) as planned:
        for argument, plans in ((x, 1), (x + 1, 1), (x.T, 2), (normal(4, 6), 3), (x, 3)):
            assert type(compiled(argument)) is type(argument) and planned.call_count == plans


def test_views_of_arguments_share_their_memory(cupy):
    x = cupy.asarray(np.zeros((3, 4)))
    nf.jit(lambda x: x.T[1:, ::-1])(x)[0, 0] = 5
    assert cupy.asnumpy(x)[2, 1] == 5


def test_arguments_that_come_to_overlap(cupy):
    compiled = nf.jit(shift_into)
    for is_shared in (False, True, False):
        hosts, devices = [normal(50), normal(50)], [cupy.asarray(normal(50)) for _ in "ab"]
        want = shift_into(hosts[0][1:], hosts[not is_shared][:-1])
        np.testing.assert_array_equal(cupy.asnumpy(compiled(devices[0][1:], devices[not is_shared][:-1])), want)


def test_errors_that_depend_on_values():
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        nf.jit(lambda x, i: x[i])(TABLE, np.array([0, 9]))


def test_mixed_arguments(cupy):
    x, y = nf.args("x", "y")
    on_device = cupy.asarray(TABLE)
    for function in (nf.kernel(x + y), nf.jit(lambda x, y: x + y)):
        with nf.config(backend="auto"), pytest.raises(TypeError, match="y is a NumPy array, but x is on the GPU"):
            function(on_device, TABLE)
        with nf.config(backend="c"), pytest.raises(TypeError, match="y is a CuPy array"):
            function(TABLE, y=on_device)
        np.testing.assert_array_equal(on_host(cupy, function(on_device, TABLE)), 2 * TABLE)


def test_numpy_arrays_come_back_as_they_would_from_numpy():
    x = np.asfortranarray(normal(6, 8))
    result = nf.jit(lambda x: x[::-1] * 2)(x)
    assert result.flags.owndata and result.flags.f_contiguous
    spaced = np.zeros(20)
    nf.jit(lambda x: np.add(x, 1, out=x))(spaced[::-2])
    assert spaced.tolist() == [0, 1] * 10


def test_an_array_on_another_device_is_refused(emulated):
    x = emulator.cupy.asarray(TABLE)
    x.data.device_id = 1
    with pytest.raises(ValueError, match="on device 1, not the current 0"):
        nf.jit(lambda x: x + 1)(x)


def test_explain_launches_nothing(emulated):
    x = emulator.cupy.asarray(normal(7, 5) * 9)
    with nf.config(backend="auto"):
        explanation = nf.explain(nf.jit(halve_until_small), x)
    assert all("__global__" in kernel.source for kernel in explanation.kernels) and not emulated
    with emulator.as_cupy(None):
        assert "__global__" in nf.explain(nf.jit(softmax), normal(7, 5)).kernels[0].source


def test_no_cupy_and_no_device():
    with emulator.as_cupy(None), pytest.raises(RuntimeError, match=r"needs CuPy.*pip install"):
        nf.jit(softmax)(normal(2, 3))

    def refuse():
        raise OSError("cudaErrorNoDevice")

    runtime = SimpleNamespace(getDevice=refuse, CUDARuntimeError=OSError)
    without_device = emulator.as_cupy(SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    with without_device, pytest.raises(RuntimeError, match=r"no device \(cudaErrorNoDevice\).*driver"):
        nf.jit(softmax)(normal(2, 3))


@pytest.mark.fails_to_compile
def test_a_failure_to_plan_gives_numpys_answer_on_the_device(cupy, monkeypatch):
    def program(x):
        x[1:] += 1
        return x.T * 2

    monkeypatch.setattr("numfuse.backends.planning.nests_of", lambda *_: {}["node"])
    monkeypatch.setattr("numfuse.backends.runner._failures", set())
    theirs = np.arange(12.0).reshape(3, 4)
    ours = cupy.asarray(theirs)
    with pytest.warns(RuntimeWarning, match="could not compile"):
        got = nf.jit(program)(ours)
    np.testing.assert_array_equal(cupy.asnumpy(got), program(theirs))
    np.testing.assert_array_equal(cupy.asnumpy(ours), theirs)
