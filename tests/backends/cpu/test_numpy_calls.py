"""Library calls as a plan makes them, against the same functions called from Python."""

import ctypes
import platform

import numpy as np
import pytest
from oracle import LAYOUTS, sample

import numfuse as nf
from numfuse.backends import numpy_internals
from numfuse.backends.cpu import numpy_calls
from numfuse.backends.interpreter import interpret
from numfuse.backends.runner import compiled, new_runner
from numfuse.kernels.ir.graph import Graph, Input, Result
from numfuse.kernels.ir.library import FUNCTIONS, library_call
from numfuse.kernels.ir.ops import DTYPES
from numfuse.kernels.ir.options import Options

OPTIONS = Options(strict=True, unroll_linalg=False)


def graph_of(name, *arrays, **keywords):
    inputs = [Input(k, x.dtype, x.shape, tuple(s // x.itemsize for s in x.strides)) for k, x in enumerate(arrays)]
    outputs = library_call(name, inputs, **keywords)
    return Graph(len(arrays), tuple(Result(node, tuple(range(len(node.shape)))) for node in outputs))


def check(name, *arrays, **keywords):
    graph = graph_of(name, *arrays, **keywords)
    runner = compiled(graph, OPTIONS)
    for got, want in zip(results := runner(*arrays), interpret(graph, *arrays), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    return results, runner.plan.kernels[-1]


def rows_of(module):
    return pytest.mark.parametrize("name", [name for name, row in FUNCTIONS.items() if row.module == module])


@rows_of("linalg")
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_factorisations(name, dtype):
    a = sample((3, 20, 24, 24), dtype, exact=False) + 30 * np.eye(24)
    extra = [sample((20, 24, 24), dtype)] * (name == "solve")
    for view in (a, a[::-1, :, ::-1, ::-1], a.transpose(1, 0, 3, 2)[:, :1], a[0, 0]):
        results, kernel = check(name, view[..., :7] if name.startswith("svd") else view, *extra)
        assert not results[-1] and (kernel.threaded or view.ndim == 2)


@rows_of("fft")
@pytest.mark.parametrize("precision", [4, 8])
def test_transforms(name, precision):
    x = sample((30, 40, 50), f"f{precision}" if name.startswith("rfft") else f"c{2 * precision}", exact=False)
    for axis, length in ((0, 30), (1, 7), (2, 64)):
        assert check(name, x[:, ::-1], np.array(0.5, f"f{precision}"), axis=axis, length=length)[1].threaded


@rows_of("sort")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sorts(name, dtype):
    for layout in LAYOUTS:
        x = sample((3, 70, 300), dtype, layout)
        if dtype.kind in "fc" and x.flags.writeable:
            x[:, ::9, ::5] = np.nan
        for axis in (1, 2):
            check(name, x, axis=axis)


@pytest.mark.parametrize("name", ["inv", "cholesky_lo"])
@pytest.mark.parametrize("bad", [0, 399])
def test_a_failure_on_any_thread_is_reported_and_then_forgotten(name, bad):
    a = np.tile(np.eye(24), (400, 1, 1))
    a[bad, 5, 5] = 0
    assert check(name, a)[0][-1]
    assert not check(name, a + np.eye(24))[0][-1]


def test_nan_is_no_failure_where_numpy_only_warns():
    assert not check("det", np.full((4, 3, 3), np.nan))[0][-1]
    assert not check("fft", np.full(8, np.inf, complex), np.array(1.0), length=8)[0][-1]


def test_a_function_that_numpy_has_changed_is_left_to_it(monkeypatch):
    monkeypatch.setattr(np.linalg._umath_linalg, "inv", np.linalg._umath_linalg.det)
    assert numpy_internals.gufunc_of("inv") is None
    assert numpy_internals.inner_loop("fft", (np.dtype("i4"),) * 3) is None


@pytest.mark.c_backend
def test_a_checked_call_is_made_once_in_a_region_that_writes():
    def newton(x, hessian, slope):
        x -= np.linalg.solve(hessian, slope)
        return np.unique(x)

    x, hessian, slope = np.ones(200), 2 * np.eye(200), np.arange(200.0)
    kernels = nf.explain(nf.jit(newton), x, hessian, slope).kernels
    assert sum("NumPy's solve" in kernel.schedule for kernel in kernels) == 1
    step = nf.jit(newton)
    step(x, hessian, slope), step(x, hessian, slope)
    with pytest.raises(np.linalg.LinAlgError):
        step(x, 0 * hessian, slope)
    np.testing.assert_array_equal(x, 1 - slope)


@pytest.mark.c_backend
def test_a_call_with_a_result_to_spare_can_be_drawn():
    picture = nf.explain(lambda a: np.linalg.eigh(a).eigenvalues * 2, np.eye(5))._repr_html_()
    assert "eigh_lo" in picture


@pytest.mark.parametrize(("name", "dtype"), [("stable_sort", "u1"), ("stable_sort", "c16"), ("stable_argsort", "f4")])
def test_a_sort_that_finds_no_memory_still_sorts(name, dtype, monkeypatch):
    fails = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: -1)
    address = ctypes.cast(fails, ctypes.c_void_p).value
    monkeypatch.setattr(
        numpy_calls, "inner_loop", lambda *key: numpy_internals.inner_loop(*key)._replace(address=address)
    )
    rows = sample((3, 41), dtype)
    rows[0, 5:7] = np.nan if dtype != "u1" else 9
    graph = graph_of(name, rows, axis=1)
    np.testing.assert_array_equal(new_runner(graph, OPTIONS, False)(rows)[0], interpret(graph, rows)[0])


with_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's allocator")


@with_glibc
@pytest.mark.c_backend
def test_a_transform_that_finds_no_memory_raises(run_python):
    script = """
        import resource
        spectrum, x = nf.jit(lambda x: np.fft.fft(x)), np.ones(1_000_003, complex)
        spectrum(x)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2 * x.nbytes, resource.RLIM_INFINITY))
        try:
            spectrum(x)
        except MemoryError:
            print("redo" in str(nf.explain(spectrum)))
    """
    assert run_python(script) == "True"


@with_glibc
@pytest.mark.c_backend
def test_memory_that_is_found_at_a_second_try_is_no_failure(run_python):
    script = """
        import ctypes, mmap
        spectrum, x = nf.jit(lambda x: np.fft.fft(x)), np.ones(300_007, complex)
        spectrum(x)
        # All allocations go to the heap, and a page in its way makes malloc look elsewhere.
        libc, M_MMAP_MAX = ctypes.CDLL(None), -4
        libc.sbrk.restype = ctypes.c_void_p
        libc.mallopt(M_MMAP_MAX, 0), libc.malloc_trim(0)
        end = ctypes.c_void_p(libc.sbrk(0) + mmap.PAGESIZE & -mmap.PAGESIZE)
        libc.mmap(end, mmap.PAGESIZE, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        print(np.array_equal(spectrum(x), np.fft.fft(x)), "redo" in str(nf.explain(spectrum)))
    """
    assert run_python(script) == "True False"
