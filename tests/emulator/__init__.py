"""A stand-in for CuPy and a GPU: the calls that numfuse makes, with kernels run on the host by a fiber shim."""

import sys
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace

import numpy as np

from numfuse.backends import runner
from numfuse.backends.cuda import device, launcher
from numfuse.dsl.python import forget_tapes

from . import arrays, kernels


def _matmul(left, right, out=None):
    kernels.LAUNCHES.append(kernels.Launch(kind="cublas"))
    return arrays.call(np.matmul, left, right, out=out)


class ufunc:
    def __init__(self, twin):
        self.twin = twin

    def __call__(self, *args, **kwargs):
        return arrays.call(self.twin, *args, **kwargs)

    def at(self, *args):
        return self.twin.at(*args)


def _like(twin):
    """What CuPy has under the name of one of NumPy's things."""
    if isinstance(twin, np.ufunc):
        return ufunc(twin)
    return twin if isinstance(twin, type) or not callable(twin) else lambda *a, **k: arrays.call(twin, *a, **k)


def _module(name, twin, prefix="", **own):
    module = ModuleType(name)
    vars(module).update(
        {k: _like(vars(twin)[k]) for k in {*twin.__all__} & {*vars(twin)} if prefix + k not in arrays.LACKING}
    )
    vars(module).update(own)
    return module


cupy = _module(
    "cupy",
    np,
    linalg=_module("cupy.linalg", np.linalg, "linalg."),
    fft=_module("cupy.fft", np.fft, "fft."),
    ndarray=arrays.ndarray,
    ufunc=ufunc,
    asarray=arrays.asarray,
    asnumpy=arrays.asnumpy,
    get_array_module=lambda *args: cupy if any(isinstance(each, arrays.ndarray) for each in args) else np,
    matmul=_matmul,
    RawKernel=kernels.RawKernel,
    ElementwiseKernel=kernels.ElementwiseKernel,
    cuda=SimpleNamespace(
        alloc=arrays.alloc,
        get_current_stream=lambda: SimpleNamespace(ptr=0),
        runtime=SimpleNamespace(getDevice=lambda: 0, CUDARuntimeError=type("Error", (OSError,), {})),
    ),
)
cupyx = SimpleNamespace(errstate=arrays.errstate)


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
    sys.modules[name + "x"] = cupyx if module is cupy else module and import_module("cupyx")
    forget_kernels()
    try:
        yield module
    finally:
        device.LIBRARY = before
        forget_kernels()
