"""RawKernel and ElementwiseKernel. A source is compiled as it stands, and a launch is held to a device's limits."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from threading import Lock
from types import SimpleNamespace

import numpy as np
import pytest

from .arrays import ALLOCATIONS, ndarray

HERE = Path(__file__).parent
CHECKS = "-fsanitize=alignment,signed-integer-overflow,shift,integer-divide-by-zero,bounds"
LINKING = ("-nostdlib", "-lgcc")  # the rest is in the process already, and linking it would double the time
STATIC_SHARED_BYTES = 4096  # at most; the tests with NVRTC check that
LAUNCHES = []
Launch = cache(SimpleNamespace)  # equal ones are shared, or a test of memory would measure this list

_lock = Lock()  # there is one set of fibers


class Dimensions(ctypes.Structure):
    _fields_ = (("x", ctypes.c_uint), ("y", ctypes.c_uint))


def _build(source, *flags, mode=os.RTLD_LOCAL):
    if not shutil.which("g++"):
        pytest.skip("the emulator needs g++")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernel.so"
        command = ["g++", "-shared", "-fPIC", "-pipe", "-xc++", "-", *flags, "-o", library]
        result = subprocess.run(command, input=source, text=True, capture_output=True)
        assert result.returncode == 0, result.stderr[:4000]
        return ctypes.CDLL(library, mode)


@cache
def _runtime():
    runtime = _build('#include "fibers.cpp"', f"-I{HERE}", "-O2", "-U_FORTIFY_SOURCE", mode=os.RTLD_GLOBAL)
    runtime.run_grid.restype = ctypes.c_char_p
    return runtime


@cache
def compile_kernel(source, options):
    _runtime()
    assert "--fmad=false" in options
    flags = [option for option in options if option.startswith(("-I", "-D", "--std"))]
    flags += [f"-I{HERE}/include", "-include", "shim.h", "-ffp-contract=off", "-fno-strict-aliasing"]
    return _build(source, *flags, CHECKS, "-fsanitize-undefined-trap-on-error", "-fno-exceptions", *LINKING)


def _argument(value):
    """Its bytes, by CuPy's rules: a Python number would become 64 bits wide, so none is allowed."""
    if isinstance(value, ndarray):
        return np.array(value.data.ptr, np.uint64)
    assert isinstance(value, np.generic | np.ndarray) and value.size == 1
    return np.array(value)


def _pointers(arguments):
    assert sum(argument.nbytes for argument in arguments) <= 4096
    return (ctypes.c_void_p * len(arguments))(*(argument.ctypes.data for argument in arguments))


def _check_memory():
    assert all(allocation.is_intact() for allocation in list(ALLOCATIONS)), "a write outside an allocation"


class RawKernel:
    def __init__(self, code, name, options=()):
        self.source = f"""{code}
            extern "C" void entry(void **arguments) {{ call_kernel({name}, arguments); }}
            extern "C" long size_of(int position) {{ return argument_size({name}, position); }}
        """
        self.options, self.backwards = options, False

    def __call__(self, grid, block, args, *, shared_mem=0):
        library, arguments = compile_kernel(self.source, self.options), list(map(_argument, args))
        assert [argument.nbytes for argument in arguments] == [library.size_of(k) for k in range(3)]
        (blocks,) = grid
        assert 0 < blocks < 2**31 and 0 < block[0] * block[1] <= 256 and shared_mem + STATIC_SHARED_BYTES <= 48 << 10
        LAUNCHES.append(Launch(kind="raw", blocks=blocks, block=block, shared_bytes=shared_mem))
        self.backwards = not self.backwards
        with _lock:
            launch = (blocks, Dimensions(*block), shared_mem, self.backwards)
            fault = _runtime().run_grid(library.entry, _pointers(arguments), *launch)
        assert fault is None, fault
        _check_memory()


class ElementwiseKernel:
    def __init__(self, in_params, out_params, operation, name="kernel", *, preamble="", no_return=False, options=()):
        assert no_return and not out_params
        types, names = zip(*map(str.split, in_params.split(",")), strict=True)
        assert set(types) == {"int64"}
        declarations = "".join(f"const long long {word} = *(long long *)_words[{k}];" for k, word in enumerate(names))
        self.source = f"""{preamble}
            extern "C" void entry(void **_words, long _size) {{
                {declarations}
                for (long i = _size - 1; i >= 0; i--) {{ {operation}; }}
            }}
        """
        self.options, self.count = options, len(names)

    def __call__(self, *args, size):
        assert len(args) == self.count and all(type(arg) is np.int64 for arg in args)
        LAUNCHES.append(Launch(kind="elementwise"))
        arguments = list(map(_argument, args))
        compile_kernel(self.source, self.options).entry(_pointers(arguments), ctypes.c_long(size))
        _check_memory()
