"""Sorts and partitions. kernels/passes/sorts.py chooses how each is made."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...backends.numpy_internals import inner_loop
from ...kernels.ir.graph import INDEX, DType
from ...kernels.ir.sorts import LONGEST_ON_GPU, LONGEST_SHORT, Sort
from ..array import NotCompiled, Traced, implements
from ..array.primitives import as_traced, fails_if, is_writeable, memory_order, node_of, wrap
from ..array.sorted_storage import SortedStorage
from ..array.trace import current_trace
from ..array.windows import dense
from .common import an_array, any_length, flat, integer, kernel_dtype, setting, span
from .library import leave_to_device_library

LONGEST_PROBED = 64

_IS_STABLE = {(None, None): False, ("quicksort", None): False, (None, False): False}
_IS_STABLE |= {("stable", None): True, ("mergesort", None): True, (None, True): True}


def in_order(op: str, a: Traced, axis: int, is_stable: bool = False) -> Sort:
    """The node for NumPy's function `op`. Raises `NotCompiled` where no plan could make it."""
    trace, node = current_trace(), node_of(a)
    if trace.loop or 0 in a.shape:
        raise NotCompiled
    if trace.is_for_gpu:
        has_one_answer = is_stable if op == "argsort" else not (is_stable and node.dtype.kind == "f")
        if node.dtype.kind == "c" or not has_one_answer or a.shape[axis] > LONGEST_ON_GPU:
            leave_to_device_library()
    elif not all(
        inner_loop(name, (node.dtype, node.dtype if op == "sort" else INDEX)) for name in (op, f"stable_{op}")
    ):
        raise NotCompiled
    return Sort(op, node, axis, is_stable)


def _rows(a: Any, axis: Any) -> tuple[Traced, int]:
    a, axis = (flat(a), 0) if axis is None else (as_traced(a), integer(axis))
    if not a.ndim:
        raise NotCompiled
    return a, normalize_axis_index(axis, a.ndim)


def _is_stable(kind: Any, order: Any, stable: Any) -> bool:
    if order is not None or type(kind) not in (str, type(None)) or (kind, stable := setting(stable)) not in _IS_STABLE:
        raise NotCompiled
    return _IS_STABLE[kind, stable]


def _new_array(sort: Sort, a: Traced, stands_for: str = "") -> Traced:
    """Values are a copy of `a`, and positions are in C order."""
    layout = dense(a.shape, memory_order(a.copy("K")) if sort.op == "sort" else None)
    storage = SortedStorage(layout, sort, stands_for)
    storage.swapped = sort.op == "sort" and not a.dtype.isnative
    return Traced(storage, layout)


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Traced:
    a, axis = _rows(a, axis)
    return _new_array(in_order("sort", a, axis, _is_stable(kind, order, stable)), a)


@implements(np.argsort)
def argsort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Traced:
    (a, axis), is_stable = _rows(a, axis), _is_stable(kind, order, stable)
    is_stable |= current_trace().on_device  # CuPy has no other kind
    if not is_stable and a.dtype.kind == "f" and a.shape[axis] <= LONGEST_SHORT:
        # With no ties there is one answer. NumPy's order for ties depends on the processor, so those are left to it.
        values, is_stable = wrap(in_order("sort", a, axis)), True
        before, after = span(values, axis, None, -1), span(values, axis, 1, None)
        fails_if(not current_trace().differentiates and np.any((before == after) | np.isnan(before)))
    return _new_array(in_order("argsort", a, axis, is_stable), a)


def _partitioned_rows(a: Any, kth: Any, axis: Any, kind: Any, order: Any) -> tuple[Traced, int]:
    a, axis = _rows(a, axis)
    if kind != "introselect" or order is not None or isinstance(kth, bool):
        raise NotCompiled
    if not -a.shape[axis] <= any_length(kth) < a.shape[axis]:
        raise NotCompiled
    return a, axis


@cache
def _partition_sorts(dtype: DType, length: int) -> bool:
    """Whether NumPy partitions rows of this length by sorting them, as it does where it has vector code."""
    rows = np.random.default_rng(0).integers(0, 100, (32, length)).astype(dtype)
    return all(np.array_equal(np.partition(rows, kth), np.sort(rows)) for kth in (0, length // 2, -1))


def _is_plain_sort(a: Traced, axis: int) -> bool:
    """Whether a sort gives NumPy's partition. It has other code for rows with NaN, so those are left to it."""
    if current_trace().on_device:  # CuPy does not keep to NumPy's order
        return True
    is_sort = a.shape[axis] <= LONGEST_PROBED and _partition_sorts(kernel_dtype(a.dtype), int(a.shape[axis]))
    fails_if(is_sort and a.dtype.kind in "fc" and not current_trace().differentiates and np.any(np.isnan(a)))
    return is_sort


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Traced:
    a, axis = _partitioned_rows(a, kth, axis, kind, order)
    return _new_array(in_order("sort", a, axis), a, "" if _is_plain_sort(a, axis) else "numpy.partition")


@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> Traced:
    a, axis = _partitioned_rows(a, kth, axis, kind, order)
    return _new_array(in_order("argsort", a, axis, is_stable=True), a, "numpy.argpartition")


def _in_place(array: Any, axis: Any) -> tuple[Traced, int]:
    """On long rows of the caller's, NumPy needs no second array."""
    a, axis = _rows(an_array(array), integer(axis))
    if not is_writeable(array) or (a._storage.ref is not None and a.shape[axis] > LONGEST_PROBED):
        leave_to_device_library()
        raise NotCompiled
    return a, axis


@implements(np.ndarray.sort)
def _sort_method(self: Any, /, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> None:
    a, axis = _in_place(self, axis)
    a[...] = wrap(in_order("sort", a, axis, _is_stable(kind, order, stable)))


@implements(np.ndarray.partition)
def _partition_method(self: Any, kth: Any, /, axis: Any = -1, kind: Any = "introselect", order: Any = None) -> None:
    a, axis = _in_place(self, axis)
    if not _is_plain_sort(*_partitioned_rows(a, kth, axis, kind, order)):
        raise NotCompiled
    a[...] = wrap(in_order("sort", a, axis))
