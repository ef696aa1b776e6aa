"""Arrays on either side of the bus: the bytes that they span, and copies that keep their strides."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from . import device
from .device import DeviceArray, is_device_array

HostArray: TypeAlias = np.ndarray[Any, Any]

LARGEST_MIRRORED = 1 << 20  # bytes; comparing more than the cache holds is no quicker than sending it

_BYTE = np.dtype(np.uint8)


def span(array: HostArray | DeviceArray) -> tuple[int, int]:
    """Where its elements start and end, in bytes from its data pointer."""
    if not array.size:
        return 0, 0
    reaches = [stride * (length - 1) for stride, length in zip(array.strides, array.shape, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + array.itemsize


def may_overlap(a: Any, b: Any) -> bool:
    """`np.may_share_memory`, for arrays on either side. CuPy's own misses memory that it has imported twice."""
    sides = is_device_array(a) + is_device_array(b)
    if sides < 2:
        return not sides and np.may_share_memory(a, b)
    (a_start, a_end), (b_start, b_end) = ([x.data.ptr + end for end in span(x)] for x in (a, b))
    return bool(max(a_start, b_start) < min(a_end, b_end))


def to_device(array: HostArray) -> DeviceArray:
    """A copy with the same strides, since a plan relies on them."""
    copy = device.upload(_bytes_of(array))
    return device.array_at(copy.data + -span(array)[0], array.dtype, array.shape, array.strides)


def _bytes_of(array: HostArray) -> HostArray:
    start, end = span(array)
    address = array.__array_interface__["data"][0] + start
    interface = {"version": 3, "typestr": _BYTE.str, "shape": (end - start,), "data": (address, True)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


class Mirror:
    """The device's copy of a NumPy array that kernels only read. It is made again when the array's bytes differ."""

    def __init__(self) -> None:
        self._last: tuple[Any, DeviceArray] = None, None

    def __call__(self, array: HostArray) -> DeviceArray:
        memory = _bytes_of(array)
        if memory.size > LARGEST_MIRRORED:
            return to_device(array)
        contents = device.queue(), array.dtype, array.shape, array.strides, memory.tobytes()
        known, copy = self._last
        if known != contents:
            self._last = _, copy = contents, to_device(array)
        return copy


def to_host(array: DeviceArray) -> HostArray:
    """A copy with the same strides. It waits for the device."""
    start, end = span(array)
    copy = device.download(device.array_at(array.data + start, _BYTE, (end - start,), (1,)))
    return np.ndarray(array.shape, array.dtype, copy, -start, array.strides)


def downloaded(result: DeviceArray) -> HostArray:
    """A copy of a gapless array that owns its memory, as a result of NumPy's does."""
    array = np.ndarray(result.shape, result.dtype, strides=result.strides)
    array[...] = to_host(result)
    return array
