"""The functions that make views and copies, and those that only ask about an array's type and shape."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ...kernels.ir import regions
from ...kernels.ir.graph import Axes, Map, Section, Shape, broadcast_shapes, fits
from ...kernels.ir.lengths import Length, example, is_surely, is_symbolic, least
from .arrays import Traced
from .assignment import spelled
from .primitives import as_traced, memory_order, native, node_of, rearrange, restride, snapshot, view_on, wrap
from .routing import implements
from .scalars import Number, calculate
from .selecting import new_shape, reshaped_window
from .storage import reshaped
from .symbols import NotCompiled, as_length, as_lengths, real
from .windows import Array, axis_order, cut_down, has_lengths, is_contiguous, result_layout, within

_VIEWS = (
    np.transpose, np.matrix_transpose, np.linalg.matrix_transpose, np.ndarray.transpose, np.swapaxes, np.moveaxis,
    np.rollaxis, np.expand_dims, np.fliplr, np.flipud,
)  # fmt: skip
_KEEP_SCALARS = (np.transpose, np.ndarray.transpose, np.squeeze)

_QUESTIONS = (
    np.ndim, np.result_type, np.can_cast, np.common_type, np.isscalar, np.iscomplexobj,
    np.isrealobj, np.iterable, np.issubdtype, np.isdtype, np.promote_types, np.dtype, np.finfo, np.iinfo,
)  # fmt: skip


def _view(function: Callable[..., Array], x: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = real((args, kwargs))
    view = rearrange(as_traced(x), lambda phantom: function(phantom, *args, **kwargs))
    return x if function in _KEEP_SCALARS and isinstance(x, np.generic) else view


def _part_of(x: Traced, region: Section, writeable: bool = False) -> Traced:
    window = within(x._storage.layout, x._window, region)
    return view_on(x, window._replace(writeable=writeable and window.writeable))


def as_shape(shape: Any) -> Shape:
    """One length or several, of any sign."""
    lengths = list(shape) if np.iterable(shape := as_lengths(shape)) else [shape]
    if bool in map(type, lengths):
        raise TypeError("a bool is no length")
    return tuple(map(as_length, lengths))


@implements(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    if not isinstance(real(k), int | np.integer):  # NumPy may warn of it, at each call
        raise NotCompiled
    return _view(np.rot90, m, k, axes)


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    x, axis = as_traced(a), real(axis)
    if is_symbolic(x.shape):
        asked = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
        shape = tuple(1 if k in asked and n == 1 else n for k, n in enumerate(x.shape))
        a = x if is_surely(shape, x.shape) else _part_of(x, regions.whole(shape), writeable=True)
    return _view(np.squeeze, a, axis)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Traced:
    x, shape = as_traced(array), as_shape(shape)
    if not (has_lengths(x._window) or is_symbolic(shape)):
        return restride(x, lambda phantom: np.broadcast_to(phantom, shape))
    if len(shape) < x.ndim or any(n < 0 for n in shape) or not all(map(fits, x.shape[::-1], shape[::-1])):
        raise ValueError(f"cannot broadcast an array of shape {spelled(x.shape)} to {spelled(shape)}")
    return _part_of(x, regions.spread(x.shape, shape))


@implements(np.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    x, offset, axes = as_traced(a), real(offset), real((axis1, axis2))
    if not has_lengths(x._window) or x.ndim < 2:
        return restride(x, lambda phantom: np.diagonal(phantom, offset, *axes))
    corner = _view(np.moveaxis, x, axes, (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    shape = (*corner.shape[:-2], least(*corner.shape[-2:]))
    return _part_of(corner, regions.arrangement(shape, [*range(len(shape)), len(shape) - 1]))


@implements(np.linalg.diagonal)
def matrix_diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return diagonal(x, offset, -2, -1)


@implements(sliding_window_view)
def sliding_windows(x: Any, window_shape: Any, axis: Any = None, *, subok: Any = False, writeable: Any = False) -> Any:
    x, widths, axis, writeable = as_traced(x), as_shape(window_shape), real(axis), real(writeable)
    if not (has_lengths(x._window) or is_symbolic(widths)):
        return restride(x, lambda phantom: sliding_window_view(phantom, widths, axis, writeable=writeable))
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    lengths = list(x.shape)
    for k, width in zip(axes, widths, strict=True):
        if not 0 <= width <= lengths[k]:
            raise ValueError("window shape cannot be negative, or larger than input array shape")
        lengths[k] -= width - 1
    steps = tuple(tuple(int(k == own) for k in (*range(x.ndim), *axes)) for own in range(x.ndim))
    return _part_of(x, Section((*lengths, *widths), (0,) * x.ndim, steps), writeable)


@implements(np.shape)
def shape_of(a: Any) -> Shape:
    return a.shape if type(a) is Traced else _ask_about_types(np.shape, a)


@implements(np.size)
def size_of(a: Any, axis: Any = None) -> Any:
    if type(a) is Traced and (axis is None or isinstance(axis, int)):
        return a.size if axis is None else a.shape[normalize_axis_index(axis, a.ndim)]
    return _ask(np.size, a, axis)


@implements(np.broadcast_shapes)
def joint_shape(*shapes: Any) -> Shape:
    given = tuple(map(as_shape, shapes))
    np.broadcast_shapes(*(tuple(map(example, shape)) for shape in given))  # it has the better errors
    return broadcast_shapes(*given)


def _ask(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if function is np.finfo and any(x is None for x in (*args, *kwargs.values())):  # NumPy warns, at every call
        raise NotCompiled
    return function(*map(_stand_in, args), **{name: _stand_in(value) for name, value in kwargs.items()})


def _stand_in(value: Any) -> Any:
    """Something of the same type and shape."""
    if type(value) is Traced:
        return value.dtype.type(0) if value._scalar else np.broadcast_to(np.zeros((), value.dtype), value.shape)
    if type(value) is Number and not isinstance(value, int):
        return value.__class__(0)
    return type(value)(map(_stand_in, value)) if type(value) in (list, tuple) else value


def _ask_about_types(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The value of an integer is no part of these answers."""
    return _ask(function, *map(_of_same_type, args), **kwargs)


def _of_same_type(value: Any) -> Any:
    if type(value) is Traced and not value._scalar:
        return np.broadcast_to(np.zeros((), value.dtype), cut_down(value.shape))
    return value.__class__(0) if type(value) is Number else 0 if type(value) is Length else value


for _function in _VIEWS:
    implements(_function)(partial(_view, _function))
for _question in _QUESTIONS:
    implements(_question)(partial(_ask_about_types, _question))


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Traced:
    x = as_traced(m)
    if not x.ndim and axis is not None:
        raise NotCompiled  # NumPy would read the element
    return _view(np.flip, x, axis) if x.ndim else snapshot(x, scalar=True)


def _at_least(function: Callable[..., Array], *arrays: Any) -> Any:
    views = tuple(_view(function, x) for x in arrays)
    return views[0] if len(views) == 1 else views


for _function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    implements(_function)(partial(_at_least, _function))


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any, subok: bool = False) -> tuple[Traced, ...]:
    traced = [as_traced(x) for x in arrays]
    shape = joint_shape(*(x.shape for x in traced))

    def spread(x: Traced) -> Traced:
        return Traced(x._storage, broadcast_to(x, shape)._window._replace(writeable=x._window.writeable))

    return tuple(x if x.shape == shape else spread(x) for x in traced)


def _order(x: Traced, order: Any) -> Axes:
    """The axes, outermost first, of a copy of `x` in NumPy's `order`."""
    if order not in ("C", "F", "A", "K"):
        raise NotCompiled
    if order == "K":
        return memory_order(x)
    is_fortran = order == "F" or (order == "A" and is_contiguous(x._window, "F") and not is_contiguous(x._window, "C"))
    return tuple(range(x.ndim))[:: -1 if is_fortran else 1]


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Traced:
    x, shape = as_traced(a), as_lengths(shape)
    if order not in ("C", "F"):
        raise NotCompiled
    has_length = has_lengths(x._window) or is_symbolic(tuple(shape) if type(shape) is list else shape)
    shape = new_shape(x.size, as_shape(shape)) if has_length else np.broadcast_to(False, x.shape).reshape(shape).shape
    if not copy:
        try:
            if has_length:
                view = _reshaped_view(x, shape) if order == "C" else _reshaped_view(x.T, shape[::-1]).T
            else:
                view = restride(x, lambda phantom: phantom.reshape(shape, order=order, copy=False))
            return snapshot(view, scalar=True) if not shape and type(a) is Traced and a._scalar else view
        except ValueError:
            if copy is not None:
                raise
    if order == "C":
        return wrap(reshaped(node_of(x), shape), dtype=x.dtype)
    backwards = tuple(reversed(range(len(shape))))
    return wrap(regions.transpose(reshaped(node_of(x.T), shape[::-1]), backwards), backwards, dtype=x.dtype)


def _reshaped_view(x: Traced, shape: Shape) -> Traced:
    window = reshaped_window(x._storage.layout, x._window, shape)
    if window is None:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return view_on(x, window)


@implements(np.ndarray.reshape)
def reshape_method(x: Traced, first: Any, /, *rest: Any, order: Any = "C", copy: bool | None = None) -> Traced:
    return reshape(x, (first, *rest) if rest else first, order, copy=copy)


@implements(np.ravel)
def ravel(a: Any, order: Any = "C") -> Traced:
    x = as_traced(a)
    axes = axis_order(result_layout(x.shape, (x._window,))) if order == "K" else _order(x, order)
    ordered = _view(np.transpose, x, axes)
    return reshape(ordered, x.size) if is_contiguous(ordered._window, "C") else flatten(ordered)


@implements(np.ndarray.flatten)
def flatten(x: Traced, /, order: Any = "C") -> Traced:
    return wrap(reshaped(regions.transpose(node_of(x), _order(x, order)), (x.size,)), dtype=x.dtype)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: bool = False) -> Traced:
    x = as_traced(a)
    return wrap(Map("copy", native(x.dtype), node_of(x)), _order(x, order), dtype=x.dtype)


@implements(np.ndarray.copy)
def copy_method(x: Traced, /, order: Any = "C") -> Traced:
    return x if x._scalar else copy(x, order)


@implements(np.ndarray.astype)
def astype_method(
    x: Traced, /, dtype: Any, order: Any = "K", casting: Any = "unsafe", subok: bool = True, copy: bool = True
) -> Traced:
    dtype, axes = np.dtype(dtype), _order(x, order)
    if casting != "unsafe" and (casting == "same_value" or not np.can_cast(x.dtype, dtype, casting)):
        raise NotCompiled
    if dtype != x.dtype:
        return wrap(node_of(as_traced(x, dtype)), axes, scalar=x._scalar, dtype=dtype)
    if x._scalar or (
        not copy and (order == "K" or any(is_contiguous(x._window, each) for each in order.replace("A", "CF")))
    ):
        return x
    return copy_method(x, order)


@implements(np.astype)
def astype(x: Traced, dtype: Any, /, *, copy: bool = True) -> Traced:
    if type(x) is not Traced:
        raise NotCompiled
    return astype_method(x, dtype, copy=copy)


def _convert(kind: type[np.generic], value: Any, /) -> Traced:
    """`np.float32(x)` and its kin."""
    x = as_traced(value, kind)
    return x if x.ndim else snapshot(x, scalar=True)


for _kind in {np.dtype(code).type for code in "?bhilqBHILQefdFD"}:
    implements(_kind)(partial(_convert, _kind))


@implements(np.ndarray.view)
def view(x: Traced, /, dtype: Any = np.ndarray) -> Any:
    if dtype is np.ndarray or (not isinstance(dtype, type) and np.dtype(dtype) == x.dtype):
        return x if x._scalar else _view(np.ndarray.view, x)
    raise NotCompiled


def _part(part: str, val: Any) -> Any:
    if type(val) is Number:
        return calculate(getattr, val, part)
    x = val if type(val) is Traced else as_traced(val)
    if x.dtype.kind == "c":
        return Traced(x._storage, x._window._replace(part=part), x._scalar)
    if part == "real":
        return x
    zero = node_of(as_traced(0, x.dtype))
    zeros = wrap(regions.broadcast(zero, x.shape), _order(x, "A"), scalar=x._scalar, dtype=x.dtype)
    return Traced(zeros._storage, zeros._window._replace(writeable=False), x._scalar)


implements(np.real)(partial(_part, "real"))
implements(np.imag)(partial(_part, "imag"))


@implements(np.ndarray.clip)
def clip_method(x: Traced, /, min: Any = None, max: Any = None, out: Any = None) -> Any:
    return np.clip(x, min, max, out)


@implements(np.ndarray.conj, np.ndarray.conjugate)
def conjugate_method(x: Traced, /) -> Any:
    return np.conjugate(x) if x.dtype.kind == "c" else x


@implements(np.ndarray.item)
def item(x: Traced, /) -> Any:
    return real(x).item()
