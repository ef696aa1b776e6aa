"""OpenMP's threads and the pool's: they help, keep to their limits, rest when idle, and survive a fork."""

import importlib.util
import os

import pytest

from numfuse.backends.cpu import machine, system, toolchain, zig

pytestmark = [
    pytest.mark.c_backend,
    pytest.mark.skipif(min(machine.cores(), system.usable_cores()) < 2, reason="needs two cores"),
]
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
HAS_OPENMP = system.NAME == "linux" and toolchain.compiler().may_have_openmp
with_openmp = pytest.mark.skipif(not HAS_OPENMP, reason="needs OpenMP")

# Each of two tasks notes its scratch, which tells the threads apart, and waits for the other until its patience ends.
MEETING = '''
import os, signal, sys, threading, time, warnings
from numfuse.backends import runner
from numfuse.backends.plan import Allocation, Code, Kernel, Plan
from numfuse.dsl.config import current
from numfuse.kernels.ir.graph import INDEX, Graph

warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
source = """void meet(char *const *buffers, const long long *patience, long long task, char *scratch) {
    volatile long long *places = (long long *)buffers[0];
    places[task] = (long long)scratch;
    for (long long k = 0; k < *patience && !places[!task]; k++);
}"""

def meeting(patience):
    kernel, graph = Kernel(Code("meet", (), source), (patience,), 2, True, 1, "", ""), Graph(0, ())
    run = runner.runner_of(Plan(graph, graph, (kernel,), (Allocation(INDEX, (2,), (8,), True),), 0, 0), current())
    return lambda: len(set(run()[0].tolist()))

def threads():
    meet = meeting(100_000_000)
    return 2 if any(meet() == 2 for _ in range(12)) else 1

def in_child(function):
    if not (child := os.fork()):
        signal.alarm(100)
        os._exit(function())
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
'''

OTHER_REGION = """
import ctypes
def other_region():
    idle = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(idle, None, 2, 0)
    return 0
"""


@pytest.fixture(params=[pytest.param("openmp", marks=with_openmp), "pool"])
def run(request, run_python, monkeypatch):
    if request.param == "pool" and HAS_OPENMP and not zig.program():
        pytest.skip("needs ziglang")
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    compiler = {"CC": "zig"} if request.param == "pool" and HAS_OPENMP else {}
    return lambda script, **environment: run_python(MEETING + script, **compiler, **environment)


def test_another_thread_helps_and_then_rests(run):
    script = """
before, meet = dict(os.environ), meeting(1000)
print(threads(), os.environ == before)
time.sleep(0.3)  # until the threads of BLAS are asleep
start = time.process_time()
for _ in range(100):
    meet()
    time.sleep(0.01)
print(time.process_time() - start < 0.1)
"""
    assert run(script).split() == ["2", "True", "True"]


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "OMP_THREAD_LIMIT"])
def test_limits(run, variable):
    assert run("print(threads())", **{variable: 1}) == "1"


def test_many_callers_and_more_threads_than_cores(run):
    script = """
from concurrent.futures import ThreadPoolExecutor
runner.cores = lambda: 5
twice = nf.jit(lambda x: np.exp(x * 0) + x)
def call(number):
    x = np.arange(100_000.0) + number
    return all(np.array_equal(twice(x), x + 1) for _ in range(40))
print(all(ThreadPoolExecutor(4).map(call, range(12))))
"""
    assert run(script, OMP_NUM_THREADS=5) == "True"


def test_ctrl_c_stops_a_loop_on_threads(run):
    script = """
@nf.jit
def orbits(out, steps):
    for i in range(len(out)):
        x = i / len(out)
        for _ in range(steps):
            x = 3.9 * x * (1 - x)
        out[i] = x

signal.signal(signal.SIGINT, signal.default_int_handler)
out = np.zeros(1000)
for steps in (300, 400, 500, 600):
    orbits(out, steps)
try:
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    orbits(out, 10**13)
except KeyboardInterrupt:
    print("stopped", threads())
"""
    assert run(script) == "stopped 2"


@forks
def test_a_child_and_its_child_use_threads_and_so_does_the_parent(run):
    assert run("print(threads(), in_child(lambda: 10 * threads() + in_child(threads)), threads())") == "2 22 2"


@forks
def test_forks_while_another_thread_runs_kernels(run):
    script = """
meet, is_over = meeting(100_000), threading.Event()
def keep_busy():
    while not is_over.is_set():
        meet()
threading.Thread(target=keep_busy).start()
print({(meet() > 0, in_child(threads)) for _ in range(8)})
is_over.set()
"""
    assert run(script) == "{(True, 2)}"


@with_openmp
def test_a_child_can_use_the_openmp_that_our_kernels_started(run_python):
    script = "print(threads(), in_child(other_region), in_child(lambda: threads() + other_region()))"
    assert run_python(MEETING + OTHER_REGION + script) == "2 0 2"


@with_openmp
def test_a_child_uses_threads_after_another_library_has_left_openmp_unsound(run_python):
    script = "other_region(); print(in_child(lambda: 10 * threads() + in_child(threads)), threads())"
    assert run_python(MEETING + OTHER_REGION + script) == "22 2"


@forks
@pytest.mark.parametrize(
    ("library", "use"),
    [
        ("torch", "int(torch.ones(2**20).exp().min())"),
        ("numba", "int(numba.njit(parallel=True)(lambda x: (x + x).max())(np.ones(2**20)))"),
    ],
)
def test_a_child_can_use_other_libraries(run_python, library, use):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs {library}")
    assert run_python(f"import {library}\n{MEETING}\nprint(threads(), in_child(lambda: {use}))") == "2 2"
