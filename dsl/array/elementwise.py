"""Ufuncs and operators on traced arrays."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...kernels.ir import regions
from ...kernels.ir.graph import BOOL, Constant, DType, Map, Node, Shape, broadcast_shapes, cast, fits
from ...kernels.ir.lengths import Length, is_surely
from ...kernels.ir.ops import BY_UFUNC, PAIRS, SPECIAL
from ..operators import OPERATORS, Operator
from . import primitives, releases, scalars
from .arrays import Traced
from .assignment import assign, spelled
from .routing import compile_call, implements
from .storage import new_storage
from .symbols import Exit, NotCompiled, Symbol
from .windows import result_layout

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_SIMPLER = (2, -1, 0.5)  # exponents
_WEAK = (int, float, complex)


def rows_of(ufunc: np.ufunc) -> tuple[str, ...]:
    """The row of the op table for each output, or none if the ufunc is not compiled."""
    if ufunc in BY_UFUNC:
        return (BY_UFUNC[ufunc].name,)
    if ufunc.__name__ in SPECIAL and getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc:
        return (ufunc.__name__,)
    return PAIRS.get(ufunc, ())


def _operate(each: Operator, *operands: Any) -> Any:
    """A Python operator, which is its ufunc except on strings, and for a sequence times a scalar."""
    has_scalar = any(scalars.is_number(x) or isinstance(x, np.generic) for x in operands)
    if any(isinstance(x, str | None) or (has_scalar and type(x) in (list, tuple, range)) for x in operands):
        raise Exit("an operator that is Python's own")
    ufunc, operands = _simpler_power(*operands) if each.ufunc is np.power else (each.ufunc, operands)
    return compile_call(ufunc, operands, {})


def _update(each: Operator, target: Any, other: Any) -> Any:
    """An augmented assignment. On a scalar it only rebinds the name."""
    if type(target) is list:
        raise Exit("a list that is extended by an array")
    if type(target) is not Traced or target._scalar:
        return _operate(each, target, other)
    if each.ufunc is np.matmul:
        raise NotCompiled
    ufunc, operands = _simpler_power(target, other) if each.ufunc is np.power else (each.ufunc, (target, other))
    return compile_call(ufunc, operands, {"out": (target,)})


for _each in OPERATORS.values():
    implements(_each.function)(partial(_operate, _each))
    if _each.in_place:
        implements(_each.in_place)(partial(_update, _each))


def _simpler_power(base: Any, exponent: Any) -> tuple[np.ufunc, Any]:
    """The exponents for which ndarray's `**` calls another ufunc."""
    if type(base) is Traced and not base._scalar:
        exponent = _weakened(base.dtype, exponent) if releases.power_weakens_exponents() else exponent
        if (
            base.dtype.kind in "bc"
            and type(exponent) is scalars.Number
            and scalars.calculate(_SIMPLER.__contains__, exponent)
        ):
            exponent = exponent._value()  # on these dtypes the other ufunc's answer is not that of `power`
        if type(exponent) is int and exponent == 2:
            return np.square, (base,)
        if base.dtype.kind in "fc" and type(exponent) is int and exponent == -1:
            return np.reciprocal, (base,)
        if base.dtype.kind in "fc" and type(exponent) is float and exponent == 0.5:
            return np.sqrt, (base,)
    return np.power, (base, exponent)


def _weakened(base: DType, exponent: Any) -> Any:
    """The Python number that an older NumPy's `**` takes this exponent for, if it has one of a few values."""
    if not isinstance(exponent, np.integer | np.floating | np.ndarray) or exponent.shape:
        return exponent
    if exponent.dtype.kind not in ("iu" if base.kind in "iu" else "iuf"):
        return exponent
    if np.result_type(base, exponent.dtype) == base:
        return exponent
    values = (*_SIMPLER, 0, 1) if base.kind in "fc" else (2,)
    if type(exponent) is Traced:  # type: ignore[comparison-overlap]
        primitives.fails_if(np.any([exponent == value for value in values]))
        return exponent
    return next((value for value in values if exponent == value), exponent)


@implements(np.ufunc)
def _call(ufunc: np.ufunc, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_deprecated = ufunc in (np.maximum, np.minimum) and len(args) > 2  # `out` by position, of which NumPy warns
    if not rows_of(ufunc) or is_deprecated:
        raise NotCompiled
    options = dict(kwargs)
    out = options.pop("out", None) if len(args) <= ufunc.nin else args[ufunc.nin :]
    outs = out if type(out) is tuple else (out,)
    outs += (None,) * (ufunc.nout - len(outs))
    where, dtype, casting = options.pop("where", True), options.pop("dtype", None), options.pop("casting", "same_kind")
    is_array = [out is None or (type(out) is Traced and not out._scalar) for out in outs]
    if options or len(args) < ufunc.nin or len(outs) > ufunc.nout or not all(is_array):
        raise NotCompiled
    operands = [x if scalars.is_number(x) or type(x) is Length else primitives.as_traced(x) for x in args[: ufunc.nin]]
    mask = None if where is True else primitives.as_traced(where)
    if mask is not None and (mask.dtype != BOOL or any(out is None for out in outs)):
        raise NotCompiled
    if casting == "no" and not all(x.dtype.isnative for x in (*operands, *outs) if type(x) is Traced):
        raise NotCompiled
    stored = tuple([None if out is None else out.dtype for out in outs])
    results = apply(ufunc, operands, dtype if dtype is None else np.dtype(dtype), casting, stored)
    if mask is not None:
        mask = primitives.snapshot(mask)
    for out, result in zip(outs, results, strict=True):
        if out is not None:
            _check_output(out, result.shape if mask is None else joint_shape([result.shape, mask.shape]))
    for out, result in zip(outs, results, strict=True):
        if out is not None:
            assign(out, result, mask)
    returned = tuple([result if out is None else out for out, result in zip(outs, results, strict=True)])
    return returned if ufunc.nout > 1 else returned[0]


def _check_output(out: Traced, shape: Shape) -> None:
    if not out._window.writeable:
        raise ValueError("output array is read-only")
    if len(shape) > out.ndim or not all(map(fits, reversed(shape), reversed(out.shape))):
        both = joint_shape([shape, out.shape])
        raise ValueError(
            f"non-broadcastable output operand with shape {spelled(out.shape)} "
            f"doesn't match the broadcast shape {spelled(both)}"
        )


def apply(
    ufunc: np.ufunc,
    operands: Sequence[Any],
    dtype: DType | None = None,
    casting: str = "same_kind",
    stored: tuple[DType | None, ...] = (),
) -> list[Traced]:
    """New arrays for the outputs of `ufunc` on traced arrays and numbers."""
    rows, taken, given = _loop(ufunc, tuple([_type_of(x) for x in operands]), dtype, casting, stored)
    windows = tuple([x._window for x in operands if type(x) is Traced])
    shape = windows[0].shape if windows else ()
    for window in windows:
        if not is_surely(window.shape, shape):
            shape = joint_shape([window.shape for window in windows])
            break
    if ufunc is np.power:
        operands = _power_operands(operands[0], operands[1], taken[1], shape)
    try:
        nodes = [node_for(x, loop_dtype) for x, loop_dtype in zip(operands, taken, strict=True)]
    except OverflowError:
        if ufunc not in _COMPARISONS:
            raise
        return [_beyond_range(ufunc, operands)]
    layout = result_layout(shape, windows)
    return [
        Traced(new_storage(layout, releases.as_installed(Map(row, result, *nodes))), layout, not shape)
        for row, result in zip(rows, given, strict=True)
    ]


def _type_of(operand: Any) -> Any:
    """A dtype, or the name of a weak Python type: `float` itself would be equal to float64 as a key."""
    kind = type(operand)
    if kind is Traced:
        return primitives.native(operand.dtype) if operand._window.part else operand._storage.dtype
    if kind is scalars.Number:
        kind = operand.__class__
    elif kind is Length:
        kind = int
    return _WEAK.index(kind) if kind in _WEAK else np.dtype(kind)


@lru_cache(maxsize=4096)
def _loop(
    ufunc: np.ufunc, types: tuple[Any, ...], dtype: DType | None, casting: Any, stored: tuple[DType | None, ...]
) -> tuple[tuple[str, ...], tuple[DType, ...], tuple[DType, ...]]:
    """The rows, and the dtypes that NumPy's loop takes and gives."""
    operands = tuple(_WEAK[kind] if type(kind) is int else kind for kind in types)
    signature = (None,) * ufunc.nin + (dtype,) * ufunc.nout
    loop = ufunc.resolve_dtypes(operands + (stored or (None,) * ufunc.nout), signature=signature, casting=casting)
    dtypes = tuple(map(primitives.compiled_dtype, loop))
    rows = rows_of(ufunc)
    if rows[0] in SPECIAL and dtypes[0].kind != "f":
        raise NotCompiled
    if any(map(primitives.drops_imaginary, map(np.dtype, operands), dtypes)):
        raise NotCompiled  # NumPy warns
    return rows, dtypes[: ufunc.nin], dtypes[ufunc.nin :]


def node_for(operand: Any, dtype: DType) -> Node:
    kind = type(operand)
    if kind is Traced:
        node: Node = operand._storage.read(operand._window)
        return node if node.dtype == dtype else cast(node, dtype)
    if kind is scalars.Number:
        return operand._node(dtype)  # type: ignore[no-any-return]
    if kind is Length:
        return scalars.length_node(operand, dtype)
    if kind in scalars.PYTHON_NUMBERS or operand.dtype == dtype:
        return Constant(operand, dtype)
    return cast(Constant(operand, primitives.compiled_dtype(operand.dtype)), dtype)


def joint_shape(shapes: list[Shape]) -> Shape:
    try:
        return broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(map(spelled, shapes))
        raise ValueError(f"operands could not be broadcast together with shapes {listed} ") from None


def _beyond_range(comparison: np.ufunc, operands: Sequence[Any]) -> Traced:
    """A Python integer outside the array's dtype compares alike with every element."""
    traced = [x for x in operands if type(x) is Traced]
    answer = comparison(*(x.dtype.type(0) if type(x) is Traced else primitives.concrete(x) for x in operands))
    return primitives.wrap(
        regions.broadcast(Constant(answer, BOOL), traced[0].shape if traced else ()), like=traced, scalar=True
    )


def _power_operands(base: Any, exponent: Any, dtype: DType, shape: Shape) -> tuple[Any, Any]:
    """Bakes in the exponents that have a cheaper form, and refuses negative powers of integers."""
    if type(exponent) is scalars.Number:
        if scalars.calculate(_is_cheap_exponent, exponent):
            exponent = exponent._value()
        elif dtype.kind == "i":
            _refuse_negative(scalars.calculate(min, exponent, 0) < 0)
            return base, exponent
    if type(exponent) is Length:
        exponent = primitives.concrete(exponent)
    if not isinstance(exponent, Symbol):
        _refuse_negative(dtype.kind == "i" and exponent < 0 and 0 not in shape)
        return base, primitives.wrap(Constant(exponent, dtype))
    if dtype.kind == "i" and 0 not in shape:
        exponent = primitives.as_traced(exponent, dtype)
        primitives.fails_if(np.any(exponent < 0))
        exponent = np.maximum(exponent, 0)  # the check runs after the power
    return base, exponent


def _is_cheap_exponent(exponent: Any) -> bool:
    return (
        not isinstance(exponent, complex | np.complexfloating)
        and abs(float(exponent)) <= 16
        and float(exponent) % 0.5 == 0
    )


def _refuse_negative(found: Any) -> None:
    if found:
        raise ValueError("Integers to negative integer powers are not allowed.")
