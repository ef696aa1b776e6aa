"""The real compiler and the real CuPy, as far as they go with no device."""

import importlib
import inspect
import itertools
import pydoc
import random
import sys
from pathlib import Path

import emulator
import numpy as np
import pytest
from plans import normal, plan, virtual

import numfuse as nf
from numfuse.backends.codegen.c_ops import prelude
from numfuse.backends.cuda import device, launcher, library
from numfuse.backends.cuda.dialect import HEADERS
from numfuse.backends.plan import Grid
from numfuse.kernels.ir.library import FUNCTIONS
from numfuse.kernels.ir.ops import OPS

from ..vectors import Loop, signatures
from .test_agreement import compile_for_devices
from .test_kernels import KINDS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CuPy and NVRTC are for Linux")
ARCHITECTURES = ["sm_80", "sm_90"]


@pytest.fixture(autouse=True)
def cupy():
    with emulator.as_cupy(importlib.import_module("cupy")) as module:
        yield module


@pytest.fixture
def build():
    return importlib.import_module("emulator.nvrtc").build


def kernels_of(function, *args):
    return [kernel for kernel in plan(function, *args, backend="cuda").kernels if isinstance(kernel.launch, Grid)]


def as_cupy_compiles_it(cupy, kernel):
    """An ElementwiseKernel's source comes from CuPy's own template."""
    if not kernel.launch.is_elementwise:
        assert type(device.raw_kernel(kernel.source, kernel.code.name, launcher.compiler_options())) is cupy.RawKernel
        return kernel.source
    count, internals = len(kernel.parameters), cupy._core._kernel
    made = device.elementwise_kernel(kernel.source, kernel.code.name, count, launcher.compiler_options())
    scalar = internals._ArgInfo(3, cupy._core._scalar.CScalar, np.dtype("i8"), 0, True, True)
    indexer = internals._ArgInfo(2, cupy._core._carray.Indexer, None, 1, True, True)
    arguments = (*[scalar] * count, indexer), internals._TypeMap(()), made.params, made.operation, made.name
    code = internals._get_elementwise_kernel_code(*arguments, made.preamble, **made.kwargs)
    return "".join(f"#include <{header}>\n" for header in cupy._core.core._cupy_header_list) + code


@pytest.fixture(scope="module")
def benchmark_kernels():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
        arrays, namespaces = map(importlib.import_module, ("suites.arrays", "harness.namespaces"))

    class Untouched:
        """Stands in for a random generator: planning needs no values."""

        def __getattr__(self, name):
            return lambda *args, dtype=float: np.zeros(args[-1], dtype)

    found = {}
    for work in arrays.WORKLOADS.values():
        args = work.make(Untouched(), namespaces.SIZES["large"])
        found |= {kernel.source: work.name for kernel in kernels_of(namespaces.with_numpy(work.function), *args)}
    return found


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_benchmark_kernels_spill_no_registers(architecture, benchmark_kernels, build):
    builds = [(name, build(source, architecture)) for source, name in benchmark_kernels.items()]
    assert len({name for name, _ in builds}) >= 23
    assert [name for name, built in builds if built.spilled_bytes != 0] == []
    assert max(built.shared_bytes for _, built in builds) <= emulator.kernels.STATIC_SHARED_BYTES
    ptx = {name: built.ptx for name, built in builds}
    assert "ld.global.nc.v2.f64" in ptx["arithmetic"] and "st.global.v4.f32" in ptx["gelu"]
    assert "fma" not in ptx["arithmetic"]


def test_each_kind_of_kernel_compiles(cupy, build):
    programs = [(function, args) for _, function, args in KINDS.values()]
    programs.append((lambda z, h: np.tan(z[::2] * 1j) + h, [normal(9), np.float16(2)]))
    kernels = {kernel.source: kernel for function, args in programs for kernel in kernels_of(function, *args)}
    assert any(kernel.launch.is_elementwise for kernel in kernels.values())
    for kernel, architecture in itertools.product(kernels.values(), ARCHITECTURES):
        built = build(as_cupy_compiles_it(cupy, kernel), architecture)
        assert built.registers and built.shared_bytes <= emulator.kernels.STATIC_SHARED_BYTES
        assert not built.spilled_bytes


def each_by_the_total(*rows):
    total = sum(rows)
    return sum(row * total for row in rows[::-1])


WIDE = {
    "strided operands": (lambda *rows: sum(row * 2 for row in rows), virtual(30, 40, 80)[:, :30, :70]),
    "many axes": (lambda *rows: sum(rows), virtual(*[3] * 9)[(slice(2),) * 9]),
    "operands that stay alive": (each_by_the_total, virtual(100_000, dtype="c16")),
    "results": (lambda *rows: [row * 2 for row in rows], virtual(100_000)),
    "folds": (lambda *rows: [row.argmax(1) for row in rows], virtual(5000, 300)),
    "scans": (lambda *rows: [row.cumsum(1) for row in rows], virtual(5000, 300)),
}


@pytest.mark.parametrize(("function", "like"), WIDE.values(), ids=WIDE)
def test_many_operands_are_shared_among_kernels_that_do_not_spill(function, like, build):
    arrays = [virtual(*(like if like.base is None else like.base).shape, dtype=like.dtype) for _ in range(60)]
    kernels = kernels_of(function, *(each[tuple(map(slice, like.shape))] for each in arrays))
    assert 1 < len(kernels) <= 12
    for kernel in {kernel.source: kernel for kernel in kernels}.values():
        compile_for_devices(kernel.code, len(kernel.parameters) * kernel.launch.is_elementwise)


def test_a_stencil_of_27_points_is_one_kernel():
    def total(u):
        return sum(u[i : i + 98, j : j + 98, k : k + 98] for i, j, k in itertools.product(range(3), repeat=3))

    assert len(kernels_of(total, virtual(100, 100, 100))) == 1


def test_every_row_compiles(build):
    """All are parsed, and a sample becomes machine code."""
    loops = [Loop(op, *signature, 1) for op in OPS for signature in signatures(op)]
    sample = random.Random(0).sample(loops, 60)
    functions = [f"{'__global__' if loop in sample else '__device__'} {loop.function}" for loop in loops]
    blocks = prelude(set().union(*(loop.uses for loop in loops)), HEADERS)
    assert build("\n".join(['#include "cuda/complex.h"', *blocks, *functions]), "sm_90").ptx.count(".entry") == 60


def test_the_emulator_takes_arguments_as_cupy_does(cupy):
    for name in ("RawKernel", "ElementwiseKernel", "ndarray", "asnumpy", "asarray"):
        real = getattr(cupy, name)
        described = str(inspect.signature(real)) if inspect.isfunction(real) else real.__doc__.split("\n\n")[0]
        names = [word.split("=")[0].split()[-1] for word in described.split("(", 1)[1].split(",") if word.strip("\\* ")]
        names = [word for word in names if word != "self"]
        parameters = inspect.signature(getattr(emulator.cupy, name)).parameters.values()
        positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        assert positional == names[: len(positional)], name


def test_cupy_has_the_parameters_that_library_calls_use(cupy):
    class Binding:
        def __init__(self, module):
            self.module = module

        def __getattr__(self, name):
            return lambda *a, **k: inspect.signature(getattr(self.module, name)).bind(*a, **k) and np.eye(2)

    for name, call in library._LINALG.items():
        assert call(Binding(cupy.linalg), *[np.eye(2)] * FUNCTIONS[name].arity) is not None
    assert all(call(Binding(cupy.fft), np.ones(2), 2) is not None for call in library._FOURIER.values())
    assert {*library._LINALG, *library._FOURIER} == {
        k for k, row in FUNCTIONS.items() if row.module in ("linalg", "fft")
    }
    with device.checking_linalg(True):
        assert sys.modules["cupyx"].geterr()["linalg"] == "raise"


def test_the_emulator_lacks_what_cupy_lacks(cupy):
    assert not [name for name in emulator.arrays.LACKING if pydoc.locate(f"cupy.{name}")]
    removed = {"itemset", "newbyteorder", "tostring"}  # older releases of NumPy still list these
    public = {name for name in dir(np.ndarray) if not name.startswith("_")} - removed
    assert {name for name in public if not hasattr(cupy.ndarray, name)} == emulator.arrays.LACKING_ATTRIBUTES


def test_code_for_the_real_cupy_fuses(cupy):
    def program(z):
        xp = cupy.get_array_module(z)
        assert isinstance(z, cupy.ndarray) and xp is cupy
        cupy.add.at(z, cupy.arange(3), 1)
        e = xp.exp(z - cupy.max(z, axis=1, keepdims=True))
        return cupy.matmul(e, cupy.ones((1000, 2), "f4")) / cupy.linalg.norm(e, axis=1)[:, None]

    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(1 << 20, 1 << 30, None, 0), 0)
    with nf.config(backend="auto"):
        explanation = nf.explain(nf.jit(program), cupy.ndarray((4096, 1000), "f4", memory))
    assert explanation.kernels and not explanation.fallbacks
    assert all(kernel.launch for kernel in explanation.kernels)


def test_real_cupy_with_no_device_gives_the_clear_error():
    if emulator.has_gpu():
        pytest.skip("there is a device")
    with pytest.raises(RuntimeError, match="found no device"):
        device.require()
