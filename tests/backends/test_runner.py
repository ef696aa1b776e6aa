"""The loader, the launchers and the runtime, on plans written by hand."""

import errno
import signal
import sys
import tempfile
import uuid

import numpy as np
import pytest
import threadpoolctl

import numfuse as nf
from numfuse.backends import planning, runner
from numfuse.backends.cpu import launcher, loader, native, toolchain
from numfuse.backends.plan import Allocation, Code, Kernel, Plan
from numfuse.dsl.config import current
from numfuse.kernels.ir.graph import INDEX, Graph


def code(body, name=None):
    name = name or f"kernel_{uuid.uuid4().hex}"
    signature = f"void {name}(char *const *buffers, const int64_t *parameters, int64_t task, char *scratch)"
    return Code(name, ("#include <stdint.h>", "#define AT(k) ((int64_t *)buffers[k])"), f"{signature} {{ {body} }}")


COUNT = code("__atomic_add_fetch(&AT(0)[task], parameters[0], __ATOMIC_RELAXED);", "count")
COPY = code("__builtin_memcpy(buffers[parameters[0]], buffers[parameters[1]], parameters[2]);", "copy")
PLACES = code("AT(0)[task] = (int64_t)scratch; AT(1)[0] = (int64_t)buffers[2];", "places")
SLOW = code("for (volatile int k = 0; k < 2000000; k++); AT(0)[0]++;", "slow")


def launch(code, *parameters, tasks=1, threaded=False, scratch=0):
    return Kernel(code, parameters, tasks, threaded, scratch, "", "")


def words(count):
    return Allocation(INDEX, (count,), (8,))


def build(slots, kernels, results=(), workspace=0):
    graph = Graph(slots, ())
    return runner.runner_of(Plan(graph, graph, tuple(kernels), tuple(results), workspace, 0), current())


@pytest.fixture(params=["native", "portable"])
def either_launcher(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(runner, "Launcher", launcher.PortableLauncher)
    else:
        assert runner.Launcher is not launcher.PortableLauncher, "the extension is not built: pip install -e ."


@pytest.mark.usefixtures("either_launcher")
class TestLaunchers:
    @pytest.mark.parametrize("threads", [1, 2, 7])
    def test_every_task_runs_once(self, threads, monkeypatch):
        monkeypatch.setattr(runner, "cores", lambda: threads)
        for tasks in (0, 1, 2, 5, 10_001):
            run = build(1, [launch(COUNT, step, tasks=tasks, threaded=True) for step in (5, -2)])
            counts = np.zeros(tasks + 1, np.int64)
            with threadpoolctl.threadpool_limits(threads, "openmp"):
                for _ in range(10):
                    assert run(counts) == ()
            assert counts.tolist() == [30] * tasks + [0]

    @pytest.mark.parametrize("unused", [0, 50])
    @pytest.mark.parametrize("value", [1.5, np.float32(3), np.True_, np.int8(-4), np.complex128(1 + 2j), np.array(7)])
    def test_scalars_pass_through_the_workspace(self, value, unused):
        dtype = np.asarray(value).dtype
        kernels = [
            launch(COPY, unused + 2, unused, dtype.itemsize),
            launch(COPY, unused + 1, unused + 2, dtype.itemsize),
        ]
        (result,) = build(unused + 1, kernels, [Allocation(dtype, (), ())], 16)(*[None] * unused, value)
        assert (type(result), result.dtype, result[()]) == (np.ndarray, dtype, value)

    def test_an_input_is_its_first_element(self):
        run = build(1, [launch(COPY, 1, 0, 8)], [words(1)])
        grid = np.arange(12).reshape(3, 4)
        views = [grid[::-1], grid.T[1:], np.broadcast_to(grid[2, 3], 5)]
        assert [run(view)[0][0] for view in views] == [8, 1, 11]

    @pytest.mark.parametrize("rows", [0, 3, 30_000])
    def test_results_are_ordinary_arrays(self, rows):
        run = build(0, [], [Allocation(INDEX, (rows, 2), (8, 8 * max(rows, 1)))] * 2)
        first, second = run()
        assert first.flags.f_contiguous and first.flags.owndata and first.flags.writeable and first.base is None
        assert first.flags.c_contiguous == (rows == 0)
        first[...], second[...] = 1, 2
        del second
        run()[0][...] = 3
        first.resize(4 * rows, refcheck=False)
        assert first.sum() == 2 * rows

    @pytest.mark.parametrize("scratch", [1, 100_000])
    def test_memory_is_aligned_and_private(self, scratch):
        kernels = [launch(PLACES, tasks=5000, threaded=True, scratch=scratch)]
        places, (workspace,) = build(0, kernels, [words(5000), words(1)], workspace=100)()
        places = np.unique([*places, workspace])
        assert not (places % 64).any() and places[0] == workspace
        assert places[1] - workspace >= 100 and (np.diff(places[1:]) >= scratch).all()

    @pytest.mark.parametrize("huge", [{"workspace": 1 << 60}, {"results": [words(9), words(1 << 57)]}])
    def test_a_failed_allocation_writes_nothing(self, huge):
        counts = np.zeros(1, np.int64)
        with pytest.raises(MemoryError):
            build(1, [launch(COUNT, 1)], **huge)(counts)
        assert counts[0] == 0
        assert np._core.multiarray.get_handler_name() == "default_allocator"

    def test_a_signal_stops_a_long_plan_between_kernels(self):
        run, done = build(1, [launch(SLOW)] * 20_000), np.zeros(1, np.int64)
        previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
                run(done)
        finally:
            signal.signal(signal.SIGVTALRM, previous)
        assert done[0] < 20_000

    def test_a_plan_that_pauses_runs_each_kernel_once(self):
        done = np.zeros(1, np.int64)
        build(1, [launch(SLOW)] * 300)(done)
        assert done[0] == 300

    def test_no_argument_is_kept(self):
        run, counts = build(1, [launch(COUNT, 1)]), np.zeros(1, np.int64)
        before = sys.getrefcount(counts)
        run(counts)
        assert sys.getrefcount(counts) == before
        with pytest.raises(TypeError, match="takes 1 inputs, not 2"):
            run(counts, counts)


def test_limits_on_threads_are_obeyed():
    kernels, results = [launch(PLACES, tasks=500_000, threaded=True, scratch=1)], [words(500_000), words(1)]
    with nf.config(threads=1):
        assert np.ptp(build(0, kernels, results)()[0]) == 0
    if toolchain.compiler().may_have_openmp:
        with threadpoolctl.threadpool_limits(1, "openmp"):
            assert np.ptp(build(0, kernels, results)()[0]) == 0


def test_kernels_compiled_together_are_found_apart(monkeypatch):
    codes = [code(f"AT(0)[0] = {k};") for k in range(3)]
    before = nf.cache_info()
    build(0, map(launch, codes), [words(1)])
    assert build(0, [launch(codes[1])], [words(1)])()[0] == 1
    monkeypatch.setattr(loader, "_kernels", {})
    assert build(0, [launch(codes[2])], [words(1)])()[0] == 2
    after = nf.cache_info()
    assert (after.compiles, after.disk_hits) == (before.compiles + 1, before.disk_hits + 1)


def test_long_kernels_are_shared_among_compilers(monkeypatch):
    monkeypatch.setattr(loader, "cores", lambda: 2)
    before, total = nf.cache_info().compiles, np.zeros(1, np.int64)
    build(1, [launch(code("AT(0)[0]++;" * 300)) for _ in range(5)])(total)
    assert (total[0], nf.cache_info().compiles) == (1500, before + 2)


def test_a_fault_in_our_code_raises():
    with pytest.raises(toolchain.CompileError, match="undeclared"):
        build(0, [launch(code("nonsense = 1;"))])


def full_folder(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


FAULTS = {
    "source": (loader, "source_of", lambda codes: "nonsense", toolchain.CompileError),
    "planner": (planning, "nests_of", lambda *_: {}["node"], KeyError),
    "temporary folder": (tempfile, "mkdtemp", full_folder, OSError),
    "too many libraries": (native, "MOST_LIBRARIES", 0, RuntimeError),
}


@pytest.mark.c_backend
@pytest.mark.fails_to_compile
@pytest.mark.parametrize(("module", "name", "fault", "kind"), FAULTS.values(), ids=FAULTS)
def test_a_failure_to_compile_gives_numpys_answer_and_one_warning(module, name, fault, kind, monkeypatch, tmp_path):
    def program(x):
        x += 1
        return (x * x).sum(-1)

    assert toolchain.works(toolchain.compiler())
    for owner, attribute, value in (loader, "_kernels", {}), (runner, "_failures", set()), (module, name, fault):
        monkeypatch.setattr(owner, attribute, value)
    with nf.config(cache_dir=tmp_path):
        with pytest.warns(RuntimeWarning, match=f"(?s)please report it.*{kind.__name__}") as caught:
            compiled = nf.jit(program)
            for rows in (2, 2, 5):
                ours, theirs = (np.arange(rows * 3.0).reshape(rows, 3) for _ in "ab")
                np.testing.assert_array_equal(compiled(ours), program(theirs), strict=True)
                np.testing.assert_array_equal(ours, theirs)
        assert len(caught) == 1
        with pytest.raises(kind), nf.config(strict=True):
            compiled(ours)


@pytest.mark.c_backend
def test_kernels_share_one_product_in_memory_and_on_disk(run_python, tmp_path):
    script = """
        a = np.arange(400.0).reshape(20, 20)
        for function in (lambda a: a @ a + 1, lambda a: abs(a @ a.T)):
            assert np.array_equal(nf.jit(function)(a), function(a))
            print(nf.cache_info().compiles)
    """
    assert run_python(script, NUMFUSE_CACHE_DIR=tmp_path).split() == ["2", "3"]
    assert run_python(script, NUMFUSE_CACHE_DIR=tmp_path).split() == ["0", "0"]
    (product,) = (path for path in tmp_path.glob("*/*.so") if b"find_product" in path.read_bytes())
    product.unlink()
    assert run_python(script, NUMFUSE_CACHE_DIR=tmp_path).split() == ["2", "2"]
