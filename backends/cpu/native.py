"""Shared libraries, through cffi's own C layer: `cffi.FFI` would first spend 30 ms importing a C parser."""

from __future__ import annotations

import ctypes
import os
from typing import Any

import _cffi_backend

ffi: Any = _cffi_backend.FFI()


def open_library(path: str) -> Any:
    # Unloading a library that has run an OpenMP region crashes its waiting threads.
    return _cffi_backend.load_library(path, os.RTLD_NOW | os.RTLD_NODELETE)


def is_loaded(name: str) -> bool:
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)  # cffi crashes on a refusal that comes with no message
    except OSError:
        return False
    return True


def address_of(library: Any, function: str) -> int:
    """Raises AttributeError if the library has no such function."""
    return int(ffi.cast("uintptr_t", library.load_function(ffi.typeof("void(*)(void)"), function)))
