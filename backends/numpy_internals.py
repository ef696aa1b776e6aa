"""All that numfuse uses of NumPy's private modules and C structures: the loops behind `kernels/ir/library.py`."""

from __future__ import annotations

import ctypes
import importlib
import re
from ctypes import POINTER, c_char_p, c_int, c_ubyte, c_void_p
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..kernels.ir.graph import DType, LibraryCall
from ..kernels.ir.library import FUNCTIONS, LibraryFunction

_MODULES = {"linalg": "numpy.linalg._umath_linalg", "fft": "numpy.fft._pocketfft_umath", "blas": "numpy"}
_GET_ARRAY_FUNCTIONS = 365  # the position of `_PyDataType_GetArrFuncs` in the table of NumPy's C API
_COMPARE = 4  # among the other functions of a dtype
_STABLE = 2  # NPY_STABLESORT; the default kind is 0


class _Ufunc(ctypes.Structure):
    """What follows the object's header in `PyUFuncObject`, of numpy/ufuncobject.h."""

    _fields_ = (
        *((name, c_int) for name in ("nin", "nout", "nargs", "identity")),
        ("functions", POINTER(c_void_p)),
        ("data", POINTER(c_void_p)),
        ("ntypes", c_int),
        ("reserved", c_int),
        ("name", c_char_p),
        ("types", POINTER(c_ubyte)),
    )


class _ArrayFunctions(ctypes.Structure):
    """The start of `PyArray_ArrFuncs`, of numpy/ndarraytypes.h."""

    _fields_ = (("casts", c_void_p * 21), ("others", c_void_p * 12), ("sort", c_void_p * 3), ("argsort", c_void_p * 3))


class InnerLoop(NamedTuple):
    """A C function that needs no GIL, and the last argument that it takes; for a sort, how elements compare."""

    address: int
    data: int = 0


def gufunc_of(name: str) -> np.ufunc | None:
    """None if this version of NumPy has none that fits the function's row."""
    function = FUNCTIONS[name]
    try:
        gufunc = getattr(importlib.import_module(_MODULES[function.module]), name)
    except (ImportError, AttributeError):
        return None
    is_alike = isinstance(gufunc, np.ufunc) and _pattern(gufunc.signature or "") == _pattern(function.signature)
    return gufunc if is_alike else None


def _pattern(signature: str) -> str:
    """A signature with its axes numbered in the order that they appear, which is how a loop is given their lengths."""
    names = list(dict.fromkeys(re.findall(r"\w+", signature)))
    return re.sub(r"\w+", lambda name: str(names.index(name[0])), signature.replace(" ", "").replace("?", ""))


@cache
def inner_loop(name: str, dtypes: tuple[DType, ...]) -> InnerLoop | None:
    """For these operands and results. None if NumPy has none."""
    if FUNCTIONS[name].module == "sort":
        return _sorting_loop(name, dtypes[0])
    return None if (gufunc := gufunc_of(name)) is None else loop_of(gufunc, dtypes)


def loop_of(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> InnerLoop | None:
    fields = _Ufunc.from_address(id(ufunc) + object.__basicsize__)
    if (fields.nin, fields.nargs, fields.ntypes) != (ufunc.nin, len(dtypes), ufunc.ntypes):
        return None
    for k in range(fields.ntypes):
        if fields.types[k * fields.nargs : (k + 1) * fields.nargs] == [dtype.num for dtype in dtypes]:
            address = fields.functions[k] if fields.functions else None
            return InnerLoop(address, (fields.data[k] if fields.data else None) or 0) if address else None
    return None


def _sorting_loop(name: str, dtype: DType) -> InnerLoop | None:
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    contents = ctypes.PYFUNCTYPE(POINTER(c_void_p), ctypes.py_object, c_char_p)
    table = contents(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    functions = ctypes.PYFUNCTYPE(POINTER(_ArrayFunctions), ctypes.py_object)(table[_GET_ARRAY_FUNCTIONS])(dtype)
    address = getattr(functions.contents, name.removeprefix("stable_"))[_STABLE * name.startswith("stable_")]
    return InnerLoop(address, functions.contents.others[_COMPARE]) if address else None


def dtypes_of(call: LibraryCall) -> tuple[DType, ...]:
    return (*(operand.dtype for operand in call.operands), *(dtype for dtype, _ in call.outputs[:-1]))


@cache
def is_reentrant(function: LibraryFunction) -> bool:
    """Whether threads may call it at once. The LAPACK that NumPy falls back on, if built with none, keeps state."""
    return function.module != "linalg" or bool(np.show_config("dicts")["Build Dependencies"]["lapack"].get("found"))


@cache
def blas_name() -> str | None:
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]
    return blas["name"].lower() if blas.get("found") else None


def outputs_of(call: LibraryCall, *operands: np.ndarray[Any, Any]) -> list[np.ndarray[Any, Any]]:
    """The meaning of the node: the same function, called from Python."""
    function = FUNCTIONS[call.function]
    if function.module == "sort":
        sort = getattr(np, function.name.removeprefix("stable_"))
        return [sort(operands[0], call.axis, stable=function.name.startswith("stable_")), np.array(False)]
    gufunc: Any = gufunc_of(function.name)
    *results, has_failed = (np.zeros(shape, dtype) for dtype, shape in call.outputs)
    axes = [tuple(range(call.axis, call.axis + len(core))) for core in function.cores]
    with np.errstate(invalid="call" if function.can_fail else "ignore", call=lambda *_: has_failed.fill(True)):
        gufunc(*operands, *results, axes=axes, signature=dtypes_of(call))
    return [*results, has_failed]
