"""Shared libraries, through cffi's own C layer: `cffi.FFI` would first spend 30 ms importing a C parser."""

from __future__ import annotations

import ctypes
from typing import Any

import _cffi_backend

# Each takes five of the 65,530 mappings that Linux allows a process, which could allocate no more once they are gone.
MOST_LIBRARIES = 10_000

ffi: Any = _cffi_backend.FFI()
_handles: set[int] = set()


def open_library(path: str) -> Any:
    """It is never unloaded, which would crash the threads that wait in it. cffi leaves alone what ctypes has opened."""
    _handles.add(handle := ctypes.CDLL(path)._handle)
    return _cffi_backend.load_library(ffi.cast("void *", handle))


def require_room() -> None:
    if len(_handles) >= MOST_LIBRARIES:
        raise RuntimeError(f"this process has loaded its limit of {MOST_LIBRARIES:,} libraries of kernels")


def address_of(library: Any, function: str) -> int:
    """Raises AttributeError if the library has no such function."""
    return int(ffi.cast("uintptr_t", library.load_function(ffi.typeof("void(*)(void)"), function)))
