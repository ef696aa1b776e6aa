"""The whole product in unkind surroundings: threads, processes, damaged caches, other toolchains, huge arrays."""

import gc
import importlib.util
import os
import platform
import shutil
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numfuse as nf
from numfuse.backends import runner
from numfuse.backends.cpu import loader, machine, store, toolchain

# A threaded kernel with a math function and a reduction.
WORK = """
def formula(v):
    return (np.exp(v) * v).sum(axis=1)

values = np.linspace(0, 1, 400_000).reshape(-1, 1000)
spec = nf.kernel(formula(nf.arg("x")))

def work(_=None):
    np.testing.assert_allclose(spec(values), formula(values), rtol=1e-13)
    return nf.cache_info()[:2]
"""

on_x86_linux = pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86 Linux")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def cold(tmp_path):
    """An empty cache, on disk and in memory."""
    with nf.config(cache_dir=tmp_path / "caché à moi", strict=True):
        nf.clear_cache()
        yield Path(store.folder_for(nf.config.cache_dir))


@pytest.fixture
def wrapped_compiler(tmp_path):
    """Makes a compiler that runs some shell commands, and then the real one."""
    if not shutil.which("cc"):
        pytest.skip("needs a system compiler")

    def make(commands):
        path = tmp_path / "wrapped-cc"
        path.write_text(f'#!/bin/sh\n{commands}\nexec cc "$@"\n')
        path.chmod(0o700)
        return str(path)

    return make


def check_a_kernel(operation=np.add):
    values = np.arange(100.0)
    assert_array_equal(nf.elementwise(operation(nf.arg("x"), 3))(values), operation(values, 3))


class TestConcurrency:
    def test_sixteen_threads_on_one_cold_kernel(self, cold):
        x, values = nf.arg("x"), np.arange(300_000.0)
        spec, gate, cache_dir = nf.elementwise(x * x - x), threading.Barrier(16), nf.config.cache_dir

        def call(number):
            backend = "numpy" if number % 5 == 0 else "c"
            with nf.config(threads=1 + number % 3, backend=backend, cache_dir=cache_dir):
                gate.wait()
                mine = values + number
                return all(np.array_equal(spec(mine), mine * mine - mine) for _ in range(5))

        before = nf.cache_info().compiles
        with ThreadPoolExecutor(16) as pool:
            assert all(pool.map(call, range(16)))
        assert nf.cache_info().compiles == before + 1

    def test_eight_processes_on_one_cold_cache(self, start_python, run_python, tmp_path):
        processes = [start_python(WORK + "work()", NUMFUSE_CACHE_DIR=tmp_path) for _ in range(8)]
        assert [(*process.communicate(timeout=120), process.returncode) for process in processes] == [("", "", 0)] * 8
        script = WORK + "import sys; print(work(), {'subprocess', 'pycparser'} & sys.modules.keys() - loaded)"
        script = "import numpy.testing, sys; sys.modules.pop('subprocess', 0); loaded = set(sys.modules)\n" + script
        assert run_python(script, NUMFUSE_CACHE_DIR=tmp_path) == "(0, 1) set()"

    def test_a_pool_forked_after_a_threaded_kernel(self, run_python):
        pool = (
            "import multiprocessing\nwork()\nprint(len(multiprocessing.get_context('fork').Pool(2).map(work, [0] * 4)))"
        )
        assert run_python(WORK + pool) == "4"

    @pytest.mark.parametrize(
        ("library", "threaded_work"),
        [
            ("torch", "import torch; torch.ones(2**20).exp().sum()"),
            ("sklearn", "from sklearn.cluster import KMeans; KMeans(2).fit(np.arange(4000.0)[:, None])"),
        ],
    )
    def test_beside_a_library_that_brings_its_own_openmp(self, run_python, library, threaded_work):
        if not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
        forked = "import multiprocessing; print(len(multiprocessing.get_context('fork').Pool(1).map(work, [0])))"
        assert run_python("\n".join([threaded_work, WORK, "work()", threaded_work, "work()", forked])) == "1"

    def test_a_fork_while_another_thread_compiles(self, run_python):
        script = """
import os, signal, threading
holder = threading.Thread(target=nf.backends.cpu.loader._lock.acquire)
holder.start(), holder.join()
if not os.fork():
    signal.alarm(60)
    work()
    os._exit(0)
print(os.wait()[1])
"""
        assert run_python(WORK + script) == "0"


@pytest.mark.c_backend
class TestCache:
    def test_damaged_files_are_rebuilt(self, run_python, tmp_path):
        assert run_python(WORK + "print(work())", NUMFUSE_CACHE_DIR=tmp_path) == "(1, 0)"
        for library in tmp_path.glob("*/*.so"):
            os.truncate(library, library.stat().st_size // 2)
        assert run_python(WORK + "print(work())", NUMFUSE_CACHE_DIR=tmp_path) == "(1, 0)"
        assert run_python(WORK + "print(work())", NUMFUSE_CACHE_DIR=tmp_path) == "(0, 1)"

    def test_the_folder_is_deleted_between_calls_and_during_a_compile(self, cold, wrapped_compiler, monkeypatch):
        check_a_kernel()
        shutil.rmtree(cold.parent)
        check_a_kernel()
        check_a_kernel(np.subtract)
        assert nf.cache_info().bytes_on_disk > 0
        monkeypatch.setenv("CC", wrapped_compiler(f"rm -rf '{cold.parent}'"))
        check_a_kernel(np.multiply)

    def test_code_is_not_loaded_from_a_folder_that_others_can_write_to(self, cold, monkeypatch):
        check_a_kernel()
        before = nf.cache_info()
        monkeypatch.setattr(loader, "_kernels", {})
        runner._runners.clear()
        cold.chmod(0o777)
        with pytest.warns(RuntimeWarning, match="other users can write"):
            check_a_kernel()
        assert nf.cache_info()[:2] == (before.compiles + 1, before.disk_hits)

    def test_size_cap_and_clearing(self, cold, monkeypatch):
        check_a_kernel()
        first = set(cold.iterdir())
        monkeypatch.setattr(store, "SIZE_CAP", 0)
        check_a_kernel(np.subtract)
        assert first and not first & set(cold.iterdir())
        (cold.parent / "notes.txt").touch()
        nf.clear_cache()
        assert nf.cache_info().bytes_on_disk == 0 and (cold.parent / "notes.txt").exists()

    def test_a_killed_compiler_is_run_again(self, cold, wrapped_compiler, monkeypatch, tmp_path):
        monkeypatch.setenv("CC", wrapped_compiler(f"mkdir {tmp_path}/once && kill -KILL $$"))
        check_a_kernel()
        assert (tmp_path / "once").exists()

    def test_ctrl_c_ends_a_compile_and_leaves_the_library_usable(self, start_python, wrapped_compiler, tmp_path):
        script = """
import os
try:
    work()
except KeyboardInterrupt:
    os.remove("stall")
    print(work(), os.listdir("temporary"))
"""
        (tmp_path / "stall").touch()
        (tmp_path / "temporary").mkdir()
        compiler = wrapped_compiler('case "$*" in *-fopenmp*) [ -e stall ] && touch started && sleep 600;; esac')
        handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        process = start_python(handler + WORK + script, CC=compiler, TMPDIR=tmp_path / "temporary")
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
        assert (output[-3:], errors) == ("[]\n", "")


@pytest.mark.c_backend
class TestToolchains:
    @pytest.mark.parametrize(
        "setting", [{"PATH": "", "CC": ""}, {"CC": "zig"}, {"CC": "no-such-compiler"}, {"CC": "false"}]
    )
    def test_with_no_working_compiler_numpy_answers_after_one_warning(self, run_python, setting):
        script = """
import sys, warnings
sys.modules["ziglang"] = None
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(work(), nf.jit(np.negative)(values).min(), len(caught), "pip install" in str(caught[0].message))
"""
        assert run_python(WORK + script, **setting) == "(0, 0) -1.0 1 True"

    def test_availability(self, monkeypatch):
        assert toolchain.compiler() is not None
        monkeypatch.setenv("CC", "absent-compiler -O1")
        with pytest.warns(RuntimeWarning, match="CC=absent-compiler -O1 was not found"):
            assert toolchain.compiler() is None

    def test_no_openmp(self, run_python, wrapped_compiler):
        compiler = wrapped_compiler('case "$*" in *-fopenmp*) exit 1;; esac')
        script = WORK + "print(work(), nf.backends.cpu.system.loaded_path('libgomp'))"
        assert run_python(script, CC=compiler) == "(1, 0) None"

    @needs("cc")
    def test_a_wrapper_before_the_compiler(self, monkeypatch, cold):
        monkeypatch.setenv("CC", "env cc -g")
        check_a_kernel()

    @on_x86_linux
    @needs("gcc")
    def test_random_programs_under_sanitizers(self, run_python):
        script = f"""
import os, pytest
del os.environ["LD_PRELOAD"]
os.chdir({str(Path(__file__).parents[2])!r})
raise SystemExit(pytest.main(["-qs", "tests/test_random_programs.py::test_compiled"]))
"""
        output = run_python(
            script,
            CC="gcc -fsanitize=address,undefined -fno-sanitize-recover=all",
            LD_PRELOAD=subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip(),
            ASAN_OPTIONS="detect_leaks=0",
            NUMFUSE_TEST_SCALE=0.2,
        )
        assert " passed" in output

    @needs("clang")
    def test_clang(self, run_python, tmp_path):
        compiler = "clang -Wall -Werror -Wno-unused"
        assert run_python(WORK + "print(work())", CC=compiler, NUMFUSE_CACHE_DIR=tmp_path) == "(1, 0)"

    @on_x86_linux
    def test_each_cpu_level_builds_its_own_code(self, run_python, tmp_path):
        script = WORK + "print(nf.backends.cpu.machine.host().name, work())"
        seen = set()
        for disabled in ("", "X86_V4 AVX512F", "X86_V3 X86_V4 AVX2"):
            level, counts = run_python(script, NPY_DISABLE_CPU_FEATURES=disabled, NUMFUSE_CACHE_DIR=tmp_path).split(
                " ", 1
            )
            assert counts == ("(0, 1)" if level in seen else "(1, 0)")
            seen.add(level)
        assert level == "x86-64"

    def test_no_libmvec(self, run_python, tmp_path):
        script = "nf.backends.cpu.machine._libmvec = lambda: None\n" + WORK
        script += "print(work(), nf.backends.cpu.system.loaded_path('libmvec'))"
        assert run_python(script, NUMFUSE_CACHE_DIR=tmp_path) == "(1, 0) None"

    @on_x86_linux
    @pytest.mark.parametrize(
        ("setting", "setup"),
        [
            ({"OMP_THREAD_LIMIT": 1}, ""),
            ({"OMP_NUM_THREADS": 1}, ""),
            ({"NUMFUSE_THREADS": 1}, ""),
            ({}, "nf.backends.cpu.machine.cpu_quota = lambda *_: 1"),
            ({"OMP_NUM_THREADS": 2}, None),
        ],
    )
    def test_limits_on_threads(self, run_python, setting, setup):
        count = "len(os.listdir('/proc/self/task'))"
        script = f"{setup or ''}\n{WORK}\nimport os; before = {count}; work(); print({count} - before)"
        assert int(run_python(script, **setting)) == (setup is None and machine.cores() > 1)


@pytest.mark.c_backend
class TestMemory:
    def test_more_than_2_to_the_32_elements(self):
        side = 2**16 + 1
        row, x, y = np.zeros(side, np.uint8), *nf.args("x", "y")
        row[-1] = 1
        with nf.config(strict=True):
            assert nf.kernel((x[:, None] & y).argmax())(row, row) == side * side - 1

    def test_a_memory_map_with_offsets_past_2_to_the_32(self, tmp_path):
        grid = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(5, 2**30 + 2**20))
        grid[:, -50:] = np.arange(250).reshape(5, 50)
        readable = np.memmap(tmp_path / "sparse", np.uint8, "r", shape=grid.shape)
        with nf.config(strict=True):
            assert_array_equal(nf.elementwise(nf.arg("x")[:, -50:] + 1)(readable), grid[:, -50:] + 1)

    def test_rows_too_long_for_the_stack(self):
        x, values = nf.arg("x"), np.ones((4, 3_000_000))
        sums = x.cumsum(1)
        with nf.config(strict=True):
            assert_array_equal(nf.kernel(sums - sums.max(1, keepdims=True))(values), values.cumsum(1) - 3e6)

    def test_a_result_that_cannot_be_allocated(self):
        x, y = nf.args("x", "y")
        spec, long = nf.elementwise(x[:, None] + y), np.broadcast_to(1.0, 2**28)
        with pytest.raises(MemoryError):
            spec(long, long)
        assert spec(long[:2], long[:2]).sum() == 8

    def test_many_shapes_keep_memory_flat_and_hold_no_argument(self, monkeypatch):
        monkeypatch.setattr(runner, "MAX_PLANS", 50)
        runner._runners.clear()
        spec, pool = nf.elementwise(nf.arg("x") + 1), np.zeros(11_000)

        def blocks_after(lengths):
            for length in lengths:
                for _ in range(10):
                    assert len(spec(pool[:length])) == length
            gc.collect()
            return sys.getallocatedblocks()

        settled = blocks_after(range(1000, 6000))
        assert blocks_after(range(6000, 11_000)) - settled < 1000
        for length in (10_999, 11_000):  # a warm call, and a traced one
            argument = np.ones(length)
            references = [weakref.ref(argument), weakref.ref(spec(argument))]
            del argument
            assert [reference() for reference in references] == [None, None]
