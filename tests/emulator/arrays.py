"""Device memory and arrays. Like CuPy's, they mix with no NumPy array, and become one only when asked to."""

import ctypes
import operator
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace
from weakref import WeakSet

import numpy as np

MARGIN = 256  # around each allocation, and its alignment
POISON = 0xFF
ALLOCATIONS = WeakSet()
TRANSFERS = Counter()  # "uploads" and "waits"

# What CuPy 14 does not have, or does not take. test_nvrtc.py holds the first two against the real one.
LACKING = {
    "block", "geomspace", "histogram_bin_edges", "insert", "matvec", "nanpercentile", "nanquantile", "polyder",
    "polydiv", "polyint", "spacing", "unstack", "vecdot", "vecmat", "linalg.diagonal", "linalg.matrix_norm",
    "linalg.multi_dot", "linalg.outer", "linalg.svdvals", "linalg.trace", "linalg.vecdot", "linalg.vector_norm",
}  # fmt: skip
LACKING_ATTRIBUTES = {"ctypes", "getfield", "resize", "setfield", "setflags", "to_device"}
TAKE_NO_LISTS = {"convolve", "correlate", "digitize", "dot", "interp", "isin", "searchsorted", "where"}
UFUNC_METHODS = {
    "outer": dir(np),
    "reduce": ("add", "multiply", "maximum", "minimum"),
    "accumulate": ("add", "multiply"),
    "reduceat": ("add",),
    "at": ("add", "subtract", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"),
}


class Allocation:
    def __init__(self, size):
        self.bytes = np.full(size + 3 * MARGIN, POISON, np.uint8)
        self.start = MARGIN + -self.bytes.ctypes.data % MARGIN
        self.end = self.start + size
        ALLOCATIONS.add(self)

    def is_intact(self):
        return (self.bytes[: self.start] == POISON).all() and (self.bytes[self.end :] == POISON).all()


class MemoryPointer:
    def __init__(self, ptr, owner, device_id=0):
        self.ptr, self.owner, self.device_id = ptr, owner, device_id

    def __add__(self, offset):
        assert self.ptr or not offset
        return MemoryPointer(self.ptr + operator.index(offset), self.owner, self.device_id)


def alloc(size):
    allocation = Allocation(size)
    return MemoryPointer(allocation.bytes.ctypes.data + allocation.start if size else 0, allocation)


def asarray(a, dtype=None):
    if isinstance(a, ndarray):
        return a if dtype in (None, a.dtype) else a.astype(dtype)
    TRANSFERS["uploads"] += 1
    values = np.array(a, dtype)
    array = ndarray(values.shape, values.dtype, alloc(values.nbytes), values.strides)
    array._host[...] = values
    return array


def asnumpy(a):
    TRANSFERS["waits"] += 1
    return a._host.copy("C")


def _to_host(value, may_mix=False):
    if isinstance(value, tuple | list):
        return type(value)(_to_host(item, may_mix) for item in value)
    if isinstance(value, np.ndarray) and not may_mix:
        raise TypeError(f"Unsupported type {type(value)}")
    return value._host if isinstance(value, ndarray) else value


def _from_host(value):
    if isinstance(value, tuple | list):
        items = list(map(_from_host, value))
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    return at_host_memory(np.asarray(value))


def at_host_memory(array):
    return ndarray(array.shape, array.dtype, MemoryPointer(array.ctypes.data, array), array.strides)


def _refuse_lists(operands):
    for operand in operands:
        if isinstance(operand, list | tuple):
            raise TypeError(f"Unsupported type {type(operand)}")


def _wrapped(key, shape):
    """CuPy takes an array of indices modulo the axis's length."""
    taken = [
        part.ndim if np.asarray(part).dtype.kind == "b" else int(part is not None and part is not ...) for part in key
    ]
    axis, parts = 0, []
    for part, count in zip(key, taken, strict=True):
        is_index = isinstance(part, np.ndarray) and part.dtype.kind in "iu" and axis < len(shape) and shape[axis]
        parts.append(part.astype(int) % shape[axis] if is_index else part)
        axis += len(shape) - sum(taken) if part is ... else count
    return tuple(parts)


def call(function, *args, **kwargs):
    """One of NumPy's functions, as CuPy's of the same name."""
    if isinstance(function, np.ufunc) or function.__name__ in TAKE_NO_LISTS:
        _refuse_lists(args[:3])
    if function.__name__ == "cholesky" and kwargs:
        raise TypeError("cholesky() got an unexpected keyword argument")
    return _call(function, *args, **kwargs)


@contextmanager
def errstate(*, linalg):
    TRANSFERS["waits"] += linalg == "raise"
    yield


def _call(function, *args, **kwargs):
    result = function(*_to_host(args), **{name: _to_host(value) for name, value in kwargs.items()})
    outs = kwargs.get("out") if isinstance(kwargs.get("out"), tuple) else [kwargs.get("out")]
    return _result(result, outs)


def _result(result, outs):
    for out in outs:
        if out is not None and out._host is result:
            return out
    return _from_host(result)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype, memptr, strides):
        self.data, dtype = memptr, np.dtype(dtype)
        address = memptr.ptr or ctypes.addressof(ctypes.c_char())  # an empty array has no memory
        interface = {"version": 3, "typestr": dtype.str, "shape": shape, "strides": strides, "data": (address, False)}
        self._host = np.asarray(SimpleNamespace(__array_interface__=interface, owner=memptr.owner))

    def _attribute(self, name):
        value = getattr(self._host, name)
        return (lambda *args, **kwargs: _call(value, *args, **kwargs)) if callable(value) else _from_host(value)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        if ufunc.__name__ in LACKING or (method != "__call__" and ufunc.__name__ not in UFUNC_METHODS[method]):
            return NotImplemented
        return call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        name = ".".join([*function.__module__.split(".")[1:], function.__name__])
        return NotImplemented if name in LACKING else call(function, *args, **kwargs)

    def get(self):
        return asnumpy(self)

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key,)
        is_open = any(part is ... for part in key)  # otherwise NumPy would give a scalar, and CuPy gives a view
        return _from_host(self._host[_wrapped(_to_host(key if is_open else (*key, ...), may_mix=True), self.shape)])

    def __setitem__(self, key, value):
        key = key if isinstance(key, tuple) else (key,)
        self._host[_wrapped(_to_host(key, may_mix=True), self.shape)] = _to_host(value)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[k] for k in range(len(self)))

    def __bool__(self):
        return bool(asnumpy(self))

    def __float__(self):
        return float(asnumpy(self))

    def __int__(self):
        return int(asnumpy(self))

    def __format__(self, specification):
        return format(asnumpy(self), specification)

    def __repr__(self):
        return repr(asnumpy(self))


for _name in set(dir(np.ndarray)) - set(dir(ndarray)) - LACKING_ATTRIBUTES - {"data", "flags"}:
    if not _name.startswith("_"):
        setattr(ndarray, _name, property(operator.methodcaller("_attribute", _name)))
