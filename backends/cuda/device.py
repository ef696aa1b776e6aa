"""CuPy's memory and kernels. Every call uses the current device and stream, and only `download` waits."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np

from ...kernels.ir.graph import DType, Shape

DeviceArray: TypeAlias = Any  # cupy.ndarray
Memory: TypeAlias = Any  # cupy.cuda.MemoryPointer; adding a number of bytes gives another

LIBRARY = "cupy"
_INSTALL = "Install it with `pip install 'cupy-cuda13x[ctk]'`, or for CUDA 12 with `pip install 'cupy-cuda12x[ctk]'`"


def is_device_array(value: Any) -> bool:
    """It does not import CuPy: whoever has such an array has done that."""
    return type(value) is getattr(sys.modules.get(LIBRARY), "ndarray", None)


def require() -> None:
    """Raises unless kernels can run."""
    try:
        cupy = import_module(LIBRARY)
    except ImportError as error:
        raise RuntimeError(f"the cuda backend needs CuPy. {_INSTALL}.") from error
    try:
        cupy.cuda.runtime.getDevice()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        message = f"the cuda backend found no device ({error}). It needs an NVIDIA GPU, with its driver installed."
        raise RuntimeError(message) from None


def library() -> Any:
    """CuPy, if it has been imported."""
    return sys.modules.get(LIBRARY)


def _cupy() -> Any:
    return sys.modules[LIBRARY]


def current() -> int:
    return int(_cupy().cuda.runtime.getDevice())


def queue() -> tuple[int, ...]:
    """Work is sure to run in order only while this stays the same. A default stream may be each thread's own."""
    return current(), _cupy().cuda.get_current_stream().ptr, get_ident()


def allocate(size: int) -> Memory:
    """From CuPy's pool, which lends freed memory again only to work that is queued later on the same stream."""
    return _cupy().cuda.alloc(size)


def array_at(memory: Memory, dtype: DType, shape: Shape, strides: tuple[int, ...]) -> DeviceArray:
    return _cupy().ndarray(shape, dtype, memory, strides)


def empty(shape: Sequence[int], dtype: DType) -> DeviceArray:
    return _cupy().empty(shape, dtype)


def upload(array: np.ndarray[Any, Any]) -> DeviceArray:
    return _cupy().asarray(array)


def download(array: DeviceArray) -> np.ndarray[Any, Any]:
    """In C order."""
    return _cupy().asnumpy(array)  # type: ignore[no-any-return]


def matmul(left: DeviceArray, right: DeviceArray, out: DeviceArray) -> None:
    _cupy().matmul(left, right, out=out)


def checking_linalg(is_checked: bool) -> AbstractContextManager[Any]:
    """Only if it is asked to does CuPy wait for a factorisation, and raise where that has failed."""
    return import_module(LIBRARY + "x").errstate(linalg="raise" if is_checked else "ignore")  # type: ignore[no-any-return]


def raw_kernel(source: str, name: str, options: tuple[str, ...]) -> Callable[..., None]:
    """`launch(grid, block, arguments, shared_mem=...)`. A NumPy array of one record is passed as a struct."""
    return _cupy().RawKernel(source, name, options)  # type: ignore[no-any-return]


def elementwise_kernel(source: str, function: str, count: int, options: tuple[str, ...]) -> Callable[..., None]:
    """`launch(*words, size=...)`, which calls `function(words, i)` for each `i` below `size`."""
    words = [f"word{k}" for k in range(count)]
    parameters = ", ".join(f"int64 {word}" for word in words)
    operation = function + "({{" + ", ".join(words) + "}}, i)"
    return _cupy().ElementwiseKernel(  # type: ignore[no-any-return]
        parameters, "", operation, f"each_{function}", preamble=source, no_return=True, options=options
    )
