"""Which compiler is chosen, and what Zig's builds."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import numfuse as nf
from numfuse.backends.cpu import loader, machine, system, toolchain, zig
from numfuse.backends.planning import make_plan
from numfuse.kernels.ir.options import Options
from numfuse.kernels.ir.target import Target

from ..vectors import FOR_AARCH64

pytestmark = pytest.mark.c_backend
needs_zig = pytest.mark.skipif(not zig.program(), reason="needs ziglang")

WORK = """
from numfuse.backends.cpu import toolchain
nf.config.strict = True
def formula(v):
    return np.arctan(v @ v.T).sum(axis=1), np.sort(v), np.tan(v[0] + 1j)
values = np.linspace(0, 1, 60_000).reshape(-1, 300)
for ours, theirs in zip(nf.jit(formula)(values), formula(values)):
    np.testing.assert_allclose(ours, theirs, rtol=1e-13)
print(bool(toolchain.compiler().zig_target), nf.cache_info().compiles > 0)
"""


@needs_zig
def test_zig_serves_where_the_path_has_no_compiler_and_folders_have_awkward_names(run_python, tmp_path):
    (temporary := tmp_path / "tämp & 'dir'").mkdir()
    folders = {"NUMFUSE_CACHE_DIR": tmp_path / "caché à moi", "TMPDIR": temporary}
    path = "" if system.compiler_names() else os.environ["PATH"]
    assert run_python(WORK, PATH=path, CC="", **folders) == "True True"
    assert run_python(WORK, PATH=path, CC="", **folders) == "True False"
    assert not any(temporary.iterdir())


@needs_zig
@pytest.mark.skipif(not system.compiler_names(), reason="needs a system that may have a compiler")
def test_zig_takes_over_from_a_compiler_that_cannot_build_and_needs_no_home(run_python, tmp_path):
    (tmp_path / "cc").symlink_to(shutil.which("false"))
    no_home = {"XDG_CACHE_HOME": os.devnull, "NUMFUSE_CACHE_DIR": tmp_path}
    assert run_python(WORK, PATH=tmp_path, CC="", PYTHONWARNINGS="error:numfuse", **no_home) == "True True"


@needs_zig
def test_a_loop_whose_inner_bounds_are_loaded_compiles_under_zig(run_python):
    script = """
        def row_sums(starts, values):
            sums = np.empty(len(starts) - 1)
            for row in range(len(sums)):
                sums[row] = np.sum(values[starts[row] : starts[row + 1]])
            return sums

        arguments = np.arange(0, 30_001, 3), np.ones(30_000)
        print(set(nf.jit(row_sums, strict=True)(*arguments).tolist()), sum(nf.cache_info()[:2]) > 0)
    """
    assert run_python(script, CC="zig") == "{3.0} True"


def test_ctrl_c_ends_a_compile(run_python, tmp_path):
    script = """
        import os, signal, sys, threading
        from numfuse.backends.cpu import toolchain

        toolchain.Compiler.commands = lambda *_: [[sys.executable, "-c", "import time; time.sleep(600)"]]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt = signal.raise_signal if os.name == "nt" else lambda number: os.kill(os.getpid(), number)
        try:
            with toolchain.building(toolchain.compiler(), [toolchain.Unit("")]) as (build,):
                threading.Timer(0.2, interrupt, [signal.SIGINT]).start()
                build.wait()
        except KeyboardInterrupt:
            print(build._process.poll() is not None, os.listdir(os.environ["TMPDIR"]))
    """
    assert run_python(script, TMPDIR=tmp_path) == "True []"


@pytest.mark.parametrize("name", FOR_AARCH64)
def test_cross_compiling_for_aarch64(name):
    compiler = FOR_AARCH64[name]
    header = {"linux": {0: b"\x7fELF", 18: b"\xb7"}, "macos": {0: b"\xcf\xfa\xed\xfe\x0c"}}[name]
    x, values = nf.arg("x"), np.ones((300, 300), "f4")
    spec = nf.kernel((np.tanh(x @ x), (np.exp(x.T) * x).cumsum(1).max(0), x.astype("i2") // 7))
    graphs = [*nf.explain(spec, values).graphs, *nf.explain(nf.jit(lambda v: np.sort(v + 1)), values).graphs]
    target = Target(machine.AARCH64.vector_bytes, machine.AARCH64.registers, has_fma=True)
    codes = {kernel.code for graph in graphs for kernel in make_plan(graph, Options("c"), target).kernels}
    units = [
        toolchain.Unit(loader.source_of(list(codes))),
        toolchain.Unit(toolchain.read_csrc("runtime.c"), ("-fopenmp",) * compiler.may_have_openmp),
    ]
    with toolchain.building(compiler, units) as builds:
        for build in builds:
            content = Path(build.wait()).read_bytes()
            assert all(content.startswith(mark, start) for start, mark in header.items())


def test_an_interrupt_just_as_a_compiler_starts_still_ends_it(run_python):
    script = """
        import signal
        from numfuse.backends.cpu import system, toolchain
        start, started = system.start, []
        def interrupted_start(*args, **kwargs):
            started.append(start(*args, **kwargs))
            signal.raise_signal(signal.SIGINT)
            return started[-1]
        system.start = interrupted_start
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with toolchain.building(toolchain.compiler(), [toolchain.Unit("int probe;")]):
                pass
        except KeyboardInterrupt:
            print(started[0].returncode is not None)
    """
    assert run_python(script) == "True"


@pytest.mark.skipif(system.NAME != "linux", reason="needs Linux")
def test_only_gcc_is_told_which_passes_to_skip(tmp_path):
    def flags(name, program):
        (tmp_path / name).symlink_to(tmp_path / program)
        return toolchain.Compiler((str(tmp_path / name),), machine.X86_64).kernel_flags

    assert "-fno-tree-vrp" in flags("cc", "x86_64-linux-gnu-gcc-12")
    assert flags("gcc", "clang-14") == ()
