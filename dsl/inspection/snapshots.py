"""Copies of a call's arguments, as many as are wanted, whose arrays are laid out and overlap as the originals do."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from io import BytesIO
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..python.sites import Site

Array: TypeAlias = np.ndarray[Any, Any]

SHARED = (type, FunctionType, ModuleType, Site)  # as in deepcopy
_ALIGNMENT = 64


class Snapshot:
    """Pickle finds the arrays wherever they are nested. They are set aside, and never serialised."""

    def __init__(self, value: Any) -> None:
        self._aside: dict[int, Any] = {}
        self._stream = BytesIO()
        _Pickler(self._stream, self._aside).dump(value)

    def copy(self) -> Any:
        arrays = [item for item in self._aside.values() if _is_plain_array(item)]
        return _Unpickler(BytesIO(self._stream.getvalue()), self._aside | dict(_twins(arrays))).load()


class _Pickler(pickle.Pickler):
    def __init__(self, stream: BytesIO, aside: dict[int, Any]) -> None:
        super().__init__(stream)
        self._aside = aside

    def persistent_id(self, item: Any) -> int | None:
        if not (isinstance(item, SHARED) or _is_plain_array(item)):
            return None
        self._aside[id(item)] = item
        return id(item)

    def reducer_override(self, item: Any) -> Any:
        """A memory map's own pickle would come back as a map of nothing."""
        return (np.asarray, (np.asarray(item),)) if isinstance(item, np.memmap) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: BytesIO, aside: dict[int, Any]) -> None:
        super().__init__(stream)
        self._aside = aside

    def persistent_load(self, key: int) -> Any:
        return self._aside[key]


def _is_plain_array(item: Any) -> bool:
    return type(item) is np.ndarray and item.size > 0 and not item.dtype.hasobject and item.dtype.kind != "T"


def _twins(arrays: list[Array]) -> Iterator[tuple[int, Array]]:
    """A copy of each array, by the original's id."""
    for low, high, members in _stretches(arrays):
        memory = np.empty(high - low + _ALIGNMENT, np.uint8)
        start = (low - memory.ctypes.data) % _ALIGNMENT
        for array in members:
            twin = np.ndarray(array.shape, array.dtype, memory, start + array.ctypes.data - low, array.strides)
            once = tuple(slice(None if stride else 1) for stride in array.strides)  # of a broadcast axis
            twin[(*once, ...)] = array[(*once, ...)]
            twin.flags.writeable = array.flags.writeable
            yield id(array), twin


def _stretches(arrays: list[Array]) -> list[tuple[int, int, list[Array]]]:
    """The stretches of memory that do not overlap each other, and the arrays in each."""
    stretches: list[tuple[int, int, list[Array]]] = []
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        members: list[Array] = []
        if stretches and low < stretches[-1][1]:
            low, earlier_high, members = stretches.pop()
            high = max(high, earlier_high)
        members.append(array)
        stretches.append((low, high, members))
    return stretches
