"""Compiles small C functions over the vector headers, for any instruction set, with no planner in between."""

import ctypes
import os
import shutil
from typing import NamedTuple

import numpy as np

from numfuse.backends.codegen.c_ops import element_name, prelude, spell, type_name
from numfuse.backends.cpu import machine, system, toolchain, zig
from numfuse.backends.cpu.native import open_library
from numfuse.backends.cpu.numpy_calls import lend_complex_functions
from numfuse.backends.cpu.toolchain import Compiler
from numfuse.kernels.ir.ops import DTYPES, IN_DOUBLE, OPS, PAIRS
from numfuse.kernels.ir.pcg64 import DRAWS

HOST = machine.host()
BOOL, I32, I64, U64 = map(np.dtype, ("?", "i4", "i8", "u8"))
FLOATS = [dtype for dtype in DTYPES if dtype.kind == "f"]


def runnable_compilers():
    """The host's level and those below it, under gcc and clang. With neither, or with CC set, under our choice."""
    levels = [HOST]
    if HOST.name in ("avx512", "avx2"):
        levels += [machine.AVX2._replace(libmvec=HOST.libmvec)] * (HOST.name == "avx512") + [machine.X86_64]
    names = set(system.compiler_names()) - {"cc"} if "CC" not in os.environ else ()
    usual = {name: Compiler((name,), HOST) for name in ("gcc", "clang") if name in names and shutil.which(name)}
    compilers = usual or {"chosen": toolchain.compiler()}
    return {f"{name}-{level.name}": cc._replace(machine=level) for name, cc in compilers.items() for level in levels}


COMPILERS = runnable_compilers()
DEFAULT = next(iter(COMPILERS.values()))
_CROSS = {
    "linux": Compiler((shutil.which("aarch64-linux-gnu-gcc"),), machine.AARCH64),
    "macos": Compiler((zig.program(),), machine.AARCH64, "aarch64-macos.11.0"),
}
FOR_AARCH64 = {name: cc for name, cc in _CROSS.items() if cc.command[0] and system.NAME != "windows"}


def building(compiler, source):
    is_for_linux = "linux" in (compiler.zig_target or system.NAME)
    flags = ("-Wall", "-Werror", "-Wno-unused") + ("-Wl,--no-undefined",) * is_for_linux
    return toolchain.building(compiler, [toolchain.Unit(source, flags)])


def build(compiler, source):
    with building(compiler, source) as (started,):
        return os.path.getsize(started.wait())


def load(compiler, source):
    with building(compiler, source) as (started,):
        lend_complex_functions(open_library(path := started.wait()))
        return ctypes.CDLL(path)


def call(function, *arguments):
    """Arrays go as pointers, and everything else as int64."""
    function(*(ctypes.c_int64(a.ctypes.data if isinstance(a, np.ndarray) else int(a)) for a in arguments))


def most_lanes(compiler, *dtypes):
    sizes = [4 if dtype == np.float16 else dtype.itemsize // (2 if dtype.kind == "c" else 1) for dtype in dtypes]
    return compiler.machine.vector_bytes // max(sizes)


class Loop(NamedTuple):
    """A row of the op table on given dtypes."""

    op: str
    operands: tuple
    result: np.dtype
    lanes: int

    @property
    def name(self):
        return "_".join([self.op, *map(element_name, self.operands), "to", type_name(self.result, self.lanes)])

    @property
    def uses(self):
        loads = {("load", (), dtype, self.lanes) for dtype in self.operands}
        return {tuple(self), ("store", (), self.result, self.lanes), *loads}

    @property
    def function(self):
        names = "abcde"[: len(self.operands)]
        vectors = [type_name(dtype, self.lanes) for dtype in self.operands]
        inputs = "".join(f", const {element_name(dtype)} *{n}s" for n, dtype in zip(names, self.operands, strict=True))
        loads = "".join(f"{v} {n} = load_{v}({n}s + i, {self.lanes}); " for n, v in zip(names, vectors, strict=True))
        result = type_name(self.result, self.lanes)
        return (
            f"void {self.name}(i64 size, {element_name(self.result)} *out{inputs}) {{\n"
            f"    for (i64 i = 0; i < size; i += {self.lanes}) {{\n"
            f"        {loads}{result} value = {spell(*self, names)};\n"
            f"        store_{result}(out + i, value, {self.lanes});\n    }}\n}}"
        )

    def run(self, library, *arrays):
        size = len(arrays[0])
        padded = size + -size % self.lanes
        out = np.empty(padded, self.result)
        inputs = [np.ascontiguousarray(a) if padded == size else np.resize(a, padded) for a in arrays]
        call(library[self.name], padded, out, *inputs)
        return out[:size]


def source_of(loops):
    return "\n".join([*prelude(set().union(*(loop.uses for loop in loops))), *(loop.function for loop in loops)])


def signatures(op):
    """Each (operand dtypes, result dtype) that the graph may hold for a row."""
    part = {np.dtype("c8"): np.dtype("f4"), np.dtype("c16"): np.dtype("f8")}
    row = OPS[op]
    pairs = [(ufunc, names.index(op)) for ufunc, names in PAIRS.items() if op in names]
    if row.ufunc or pairs:
        ufunc, output = (row.ufunc, 0) if row.ufunc else pairs[0]
        loops = [types.split("->") for types in ufunc.types]
        found = [(tuple(map(np.dtype, inputs)), np.dtype(outputs[output])) for inputs, outputs in loops]
        return [each for each in dict.fromkeys(found) if all(dtype in DTYPES for dtype in (*each[0], each[1]))]
    return {
        "cast": [((source,), target) for source in DTYPES for target in DTYPES if source != target],
        "copy": [((dtype,), dtype) for dtype in DTYPES],
        "where": [((BOOL, dtype, dtype), dtype) for dtype in DTYPES],
        "real": [((whole,), real) for whole, real in part.items()],
        "imag": [((whole,), real) for whole, real in part.items()],
        "complex": [((real, real), whole) for whole, real in part.items()],
        **dict.fromkeys(DRAWS, ()),  # for the processor alone; see test_draw_rows.py
    }.get(op, [((dtype,) * row.arity, dtype) for dtype in (FLOATS[-1:] if op in IN_DOUBLE else FLOATS)])


def ulps(got, true):
    """The error of `got` in units of its last place, normwise for complex numbers. `true` has a wider dtype."""
    with np.errstate(all="ignore"):
        limits = np.finfo(got.dtype)
        exponent = np.frexp(np.maximum(np.abs(true), limits.smallest_normal))[1]
        error = np.ldexp(np.abs(got - true), limits.nmant + 1 - exponent)
        rounded = true.astype(got.dtype)
        agrees = (got == rounded) | (np.isnan(got) & np.isnan(rounded))
        return np.where(np.isfinite(error), error, np.where(agrees, 0, np.inf)) * ~(agrees & ~np.isfinite(got))
