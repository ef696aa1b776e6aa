"""A stand-in for CuPy and a GPU: the calls that numfuse makes, with kernels run on the host by a fiber shim."""

import sys
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

from numfuse.backends import runner
from numfuse.backends.cuda import device, launcher
from numfuse.dsl.python import forget_tapes

from . import arrays, kernels


def _matmul(left, right, out):
    kernels.LAUNCHES.append(SimpleNamespace(kind="cublas"))
    np.matmul(left, right, out=out)


cupy = SimpleNamespace(
    ndarray=arrays.ndarray,
    asarray=arrays.asarray,
    asnumpy=arrays.asnumpy,
    matmul=_matmul,
    RawKernel=kernels.RawKernel,
    ElementwiseKernel=kernels.ElementwiseKernel,
    cuda=SimpleNamespace(
        alloc=arrays.alloc, runtime=SimpleNamespace(getDevice=lambda: 0, CUDARuntimeError=type("Error", (OSError,), {}))
    ),
)


@cache
def has_gpu():
    try:
        with as_cupy(import_module("cupy") if find_spec("cupy") else None):
            device.require()
    except RuntimeError:
        return False
    return True


def forget_kernels():
    """Makes the next call plan and load afresh."""
    forget_tapes()
    runner._runners.clear()
    launcher.load.cache_clear()


@contextmanager
def as_cupy(module):
    """In this block numfuse takes `module` for CuPy, or finds none if that is None. Other libraries see no change."""
    name, before = f"stand_in_{id(module)}", device.LIBRARY
    sys.modules[name], device.LIBRARY = module, name
    forget_kernels()
    try:
        yield module
    finally:
        device.LIBRARY = before
        forget_kernels()
