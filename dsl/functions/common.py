"""What the composites share.

NumPy itself says what a result must look like: a composite calls the real function on stand-ins of at most two
elements an axis. That raises NumPy's errors, and gives a model with the right dtype, memory order and scalar-ness.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

import numpy as np

from ...kernels.ir.graph import Axes, Constant, DType, Empty, Iota, Node, Shape, cast
from ...kernels.ir.lengths import Length, is_surely
from ...kernels.ir.regions import arrangement, broadcast, dense_strides, view
from ..array import NotCompiled, Traced
from ..array.primitives import (
    as_traced,
    compiled_dtype,
    concrete,
    drops_imaginary,
    is_traced,
    is_writeable,
    memory_order,
    native,
    node_of,
    wrap,
)
from ..array.symbols import as_length
from ..array.views import as_shape as signed_shape
from ..array.windows import cut_down, is_contiguous, is_surely_contiguous

UNSET: Any = np._NoValue
PYTHON_NUMBERS = (bool, int, float, complex)

Result = TypeVar("Result")


def takes_out(
    composite: Callable[..., Result], accepts: Callable[[Traced], bool] = is_writeable
) -> Callable[..., Result]:
    """Adds the keyword `out`, for an array of the result's own shape and dtype. NumPy does the other cases."""

    @wraps(composite)
    def with_out(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if out is None:
            return composite(*args, **kwargs)
        if "casting" in signature.parameters and kwargs.get("dtype") is not None:
            raise NotCompiled  # such functions refuse the two together, or cast from one to the other
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if type(out) is not Traced or not accepts(out):
            raise NotCompiled
        result: Any = composite(*args, **kwargs)
        if type(result) is not Traced or (result.shape, result.dtype) != (out.shape, out.dtype):
            raise NotCompiled
        out[...] = result
        return out

    signature = inspect.signature(composite)
    added = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted([*signature.parameters.values(), added], key=operator.attrgetter("kind"))
    with_out.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return with_out


def takes_out_as_dot_does(composite: Callable[..., Result]) -> Callable[..., Result]:
    """`np.dot` writes only to C order, and returns a scalar even if `out` holds it."""
    return takes_out(composite, lambda out: is_writeable(out) and out.ndim > 0 and is_contiguous(out._window, "C"))


def is_weak(value: Any) -> bool:
    """Whether `value` is a Python number, traced or not."""
    return value.__class__ in PYTHON_NUMBERS or type(value) is Length


def holds_traced(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(holds_traced, value))
    return is_traced(value)


def setting(value: Any) -> Any:
    """The guarded value of an argument that sets a result's shape. One that an array holds is left to NumPy."""
    if type(value) in (list, tuple):
        return type(value)(map(setting, value))
    if holds_traced(value := concrete(value)):
        raise NotCompiled
    return value


def integer(value: Any) -> int:
    """An axis, a count or an offset. NumPy takes other types in some functions and refuses them in others."""
    if not isinstance(value, int | np.integer | np.ndarray | Length):
        raise NotCompiled
    return operator.index(value)


def any_length(value: Any) -> int:
    """`integer`, for a composite that can take a `Length`."""
    return as_length(value) if isinstance(value, int | np.integer | Length) else integer(value)


def an_array(value: Any) -> Traced:
    """An argument that NumPy's function does not convert."""
    if not isinstance(value, np.ndarray | np.generic):
        raise NotCompiled
    return as_traced(value)


def real_enough(value: Any, dtype: Any) -> Traced:
    """`value` without an imaginary part that `dtype` drops, so that the warning is ours and not a stand-in's."""
    array = as_traced(value)
    return as_traced(array, dtype) if dtype is not None and drops_imaginary(array.dtype, np.dtype(dtype)) else array


def operand(value: Any) -> Any:
    """A traced array, except that a Python number stays weak."""
    return value if is_weak(value) else as_traced(value)


def long_stand_in(value: Any) -> Any:
    """A tiny array of zeros with `value`'s dtype and kind of layout. None and Python numbers stand for themselves.

    A `Length` is taken to be long, with no assumption. Where NumPy treats a short axis apart, use `stand_in`.
    """
    if value is None or type(value) in PYTHON_NUMBERS:
        return value
    if is_weak(value):
        return 0 if type(value) is Length else value.__class__(0)
    array = as_traced(value)
    return _cut_to(array, cut_down(array.shape), is_surely_contiguous)


def stand_in(value: Any) -> Any:
    """One that assumes which lengths are 0 and which are 1, and whether there are gaps."""
    if value is None or is_weak(value):
        return long_stand_in(value)
    array = as_traced(value)
    return _cut_to(array, tuple(2 if n >= 2 else operator.index(n) for n in array.shape), is_contiguous)


def _cut_to(array: Traced, shape: Shape, is_gapless: Callable[..., bool]) -> Any:
    repeated = tuple(is_surely(stride, 0) for stride in array._window.strides)
    gapless = is_gapless(array._window, "C") or is_gapless(array._window, "F")
    return _tiny(array.dtype, shape, memory_order(array), repeated, gapless)


@lru_cache(maxsize=1024)
def _tiny(dtype: DType, shape: Shape, order: Axes, repeated: tuple[bool, ...], gapless: bool) -> Any:
    step = dtype.itemsize * (1 if gapless else 2)
    strides = [0 if idle else step * stride for stride, idle in zip(dense_strides(shape, order), repeated, strict=True)]
    return np.ndarray(shape, dtype, bytes(step << shape.count(2)), strides=strides)


def modelled_on(model: Any, node: Node) -> Traced:
    """`node` as a new array that is typed and laid out as NumPy made `model`."""
    order = tuple(sorted(range(model.ndim), key=lambda axis: -model.strides[axis]))
    is_scalar = not isinstance(model, np.ndarray)
    return wrap(cast(node, kernel_dtype(model.dtype)), order, scalar=is_scalar, dtype=model.dtype)


def kernel_dtype(dtype: Any) -> DType:
    """The dtype of the nodes of an array of `dtype`, which may have either byte order."""
    return compiled_dtype(native(dtype))


def accumulator(dtype: DType) -> DType:
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def converted(value: Any, dtype: DType) -> Node:
    return node_of(as_traced(value, dtype))


def blank(model: Any, shape: Shape) -> Traced:
    """An array to assemble pieces in."""
    return modelled_on(model, Empty(kernel_dtype(model.dtype), shape))


def filled(value: Any, dtype: DType, shape: Shape) -> Node:
    return broadcast(Constant(value, kernel_dtype(dtype)), shape)


def positions(shape: Shape, axis: int) -> Any:
    """Each element's index along `axis`, with length 1 on the other axes."""
    return along(wrap(Iota(shape[axis])), axis, len(shape))


def along(vector: Any, axis: int, ndim: int) -> Any:
    """`vector`, lying on `axis` of `ndim` axes."""
    return vector[tuple(slice(None) if k == axis else None for k in range(ndim))]


def with_unit_axes(node: Node, axes: Axes) -> Node:
    """`node` with new axes of length 1, which stand at `axes` afterwards."""
    old = [axis for axis in range(len(node.shape) + len(axes)) if axis not in axes]
    lengths = dict(zip(old, node.shape, strict=True))
    return view(node, arrangement(tuple(lengths.get(axis, 1) for axis in range(len(old) + len(axes))), old))


def moved_last(value: Any, axis: Any) -> Any:
    array: Any = as_traced(value)
    return np.moveaxis(array, integer(axis), -1)


def at(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies `index` to `axis` alone."""
    return (*[slice(None)] * axis, index)


def span(array: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return array[at(axis, slice(start, stop))]


def resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def shape_of(value: Any) -> Shape:
    """`np.shape` would ask a list of traced values for their contents, which ends the trace."""
    if type(value) is Length:
        return ()
    return as_traced(value).shape if type(value) in (list, tuple) and holds_traced(value) else np.shape(value)


def optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else compiled_dtype(dtype)


def as_shape(shape: Any) -> Shape:
    lengths = signed_shape(shape)
    if any(length < 0 for length in lengths):
        raise ValueError("negative dimensions are not allowed")
    return lengths


def scalar_if_0d(x: Any) -> Any:
    return x if x.ndim else x[()]


def squared_magnitude(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def indexed_axis(axis: Any, ndim: int) -> int:
    """For the functions of NumPy that index a shape with `axis`, and so raise a plain IndexError."""
    if not -ndim <= operator.index(axis) < ndim:
        raise IndexError(f"axis {axis} is out of bounds for array of dimension {ndim}")
    return operator.index(axis) % ndim


def flat(value: Any) -> Any:
    """`np.ravel`, for a caller that only reads. It need not ask whether a vector has gaps."""
    array = as_traced(value)
    return array if array.ndim == 1 else np.ravel(array)
