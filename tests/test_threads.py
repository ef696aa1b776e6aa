"""Several threads use numfuse at once. Without a GIL they truly do; with one, they take turns as often as they can."""

import gc
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import numfuse as nf
from numfuse.dsl.python.sites import forget_tapes
from numfuse.kernels.ir.graph import INDEX, Constant

pytestmark = pytest.mark.c_backend

THREADS = 4


def at_once(work):
    """What `work` gives for the number of each thread."""
    gate, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def start(number):
        gate.wait()
        return work(number)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(start, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python always has a GIL")
def test_the_gil_stays_off(run_python):
    script = """
    import sys, numfuse.backends.cpu._launcher, numfuse.backends.cpu._routine, numfuse.dsl.tape._dispatch
    nf.jit(lambda x: np.sort(x * 2))(np.arange(5000.0))
    print(sys._is_gil_enabled())
    """
    assert run_python(script) == "False"


def test_no_recycled_block_goes_to_two_threads():
    compiled = nf.jit(lambda x: (x + 1, x + 2, x + 3), threads=1)

    def work(number):
        x = np.full(4200, 10.0 * number)
        return all([y[-1] for y in compiled(x)] == [x[0] + 1, x[0] + 2, x[0] + 3] for _ in range(10_000))

    assert all(at_once(work))


def test_equal_nodes_are_one_object():
    first, *others = at_once(lambda _: [Constant(10**12 + k, INDEX) for k in range(5000)])
    assert all(nodes == first for nodes in others)


def test_tapes_that_threads_keep_reordering_are_all_found():
    compiled, kinds = nf.jit(lambda x: x + x), [np.ones(3, dtype) for dtype in ("f8", "f4", "i8")]
    for x in kinds:
        compiled(x)
    misses = compiled._history.misses
    assert all(at_once(lambda number: all(compiled(x).dtype == x.dtype for x in kinds * 5000)))
    assert compiled._history.misses == misses


def mixed(x, k, weights):
    y = np.sort(x * k)[::-1] + 1
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * y[i % len(y)]
    return y - total, str(len(y)), y.max()


def test_tapes_are_made_and_forgotten_while_others_run():
    compiled = nf.jit(mixed)

    def work(number):
        for turn in range(40):
            args = np.arange(20.0 + turn % 7 + number), turn + 0.5, [float(number)] * 30
            np.testing.assert_equal(compiled(*args), mixed(*args))
            if turn % 20 == 5 * number:
                forget_tapes()
                gc.collect(0)

    at_once(work)


def test_a_list_changes_while_a_loop_is_given_it():
    def count(values):
        total = 0.0
        for value in values:
            total += value
        return total

    compiled, values = nf.jit(count), [1.0] * 100

    def work(number):
        for turn in range(2000):
            if number % 2:
                values[100:] = [float(turn - turn) for _ in range(turn % 300)]
            else:
                assert compiled(values) == 100

    at_once(work)


def test_threads_share_a_gradient():
    gradient = nf.grad(lambda x: np.sum(x * x * x))

    def work(number):
        return all((gradient(x := np.arange(n + number, dtype=float)) == 3 * x * x).all() for n in range(20, 30))

    assert all(at_once(work))
