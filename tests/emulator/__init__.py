"""A stand-in for CuPy and a GPU: the calls that numfuse makes, with kernels run on the host by a fiber shim."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

import numfuse as nf
from numfuse.backends.cuda import device, launcher
from numfuse.dsl.tracing import forget_tapes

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


def has_gpu():
    try:
        device.require()
    except RuntimeError:
        return False
    return True


def forget_kernels():
    """Makes the next call plan and load afresh."""
    forget_tapes()
    nf.backends.runner._runners.clear()
    launcher.load.cache_clear()


@contextmanager
def as_cupy(module):
    """`import cupy` gives `module` in this block, or fails if that is None."""
    real = sys.modules.pop("cupy", None)
    sys.modules["cupy"] = module
    forget_kernels()
    try:
        yield module
    finally:
        forget_kernels()
        del sys.modules["cupy"]
        if real:
            sys.modules["cupy"] = real
