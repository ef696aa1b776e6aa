"""Shared libraries, through cffi's own C layer: `cffi.FFI` would first spend 30 ms importing a C parser."""

from __future__ import annotations

import ctypes
from typing import Any

import _cffi_backend

ffi: Any = _cffi_backend.FFI()


def open_library(path: str) -> Any:
    """It is never unloaded, which would crash the threads that wait in it. cffi leaves alone what ctypes has opened."""
    return _cffi_backend.load_library(ffi.cast("void *", ctypes.CDLL(path)._handle))


def address_of(library: Any, function: str) -> int:
    """Raises AttributeError if the library has no such function."""
    return int(ffi.cast("uintptr_t", library.load_function(ffi.typeof("void(*)(void)"), function)))
