"""Numbers that the tape reads or works out before any kernel runs, so that a new value needs no new tape."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...kernels.ir.graph import Constant, DType, LengthValue, Node, cast
from ...kernels.ir.lengths import Length, is_symbolic
from ..operators import OPERATORS
from ..tape.recorder import Ref
from .measures import pack
from .operands import ArrayFace, Method, Operand
from .routing import Routed, compile_call, implements, is_compiled, route
from .symbols import Exit, Lower, leaves, real
from .trace import current_trace

PYTHON_NUMBERS = (bool, int, float, complex)
_DOUBLE = np.dtype(np.float64)
_OPERATORS = {function for each in OPERATORS.values() for function in (each.function, each.in_place)}
_PYTHONS_OWN = ("builtins", "_operator", "math", "cmath")  # modules

_NO_FLOAT_ERRORS = Context()  # running in a copy of it is several times quicker than `np.errstate`
_NO_FLOAT_ERRORS.run(np.seterr, all="ignore")

# On plain numbers these give a plain number, which Python code then goes on to use.
_ON_NUMBERS = (
    np.sum, np.prod, np.max, np.min, np.amax, np.amin, np.mean, np.any, np.all, np.argmax, np.argmin, np.clip,
    np.round, np.around, np.isclose, np.allclose, np.array_equal, np.dot, np.linalg.norm, np.sinc, np.real, np.imag,
)  # fmt: skip


class Number(Operand):
    """A Python number or a NumPy scalar. Where Python needs its value, a guard on that value joins the tape."""

    __slots__ = ("_ref",)
    _priority = -1

    def __init__(self, ref: Ref) -> None:
        self._ref = ref

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._ref.value)

    def _lower(self, lower: Lower) -> Ref:
        return self._ref

    def _value(self) -> Any:
        trace = current_trace()
        return trace.loop.value(self) if trace.loop else trace.pin(self._ref)

    def _opened(self, dtype: Any = None) -> Any:
        """A bool is far more often a setting, such as `keepdims`, than data."""
        return self._value() if type(self._ref.value) is bool else self

    def _length(self) -> Any:
        trace, is_integer = current_trace(), type(self._ref.value) is int or isinstance(self._ref.value, np.integer)
        if trace.loop:
            return trace.loop.length(self)
        return trace.measures.length_of(self._ref, trace.pin) if is_integer else self._value()

    def _node(self, dtype: DType) -> Node:
        """This number as an operand of `dtype`. A Python integer that does not fit raises, as in NumPy."""
        trace, ref, value = current_trace(), self._ref, self._ref.value
        if trace.loop:
            return trace.loop.node(self, dtype)
        if trace.tape.has_value_check(ref) and type(value) is int:
            return Constant(value, dtype)
        if (length := trace.measures.known_length(ref)) is not None:
            return length_node(length, dtype)
        if isinstance(value, np.generic):
            return cast(trace.input(ref, value.dtype), dtype)
        if type(value) is float and dtype.kind in "fc":
            return cast(trace.input(ref, _DOUBLE), dtype)
        if dtype.kind == "f":
            return cast(trace.input(trace.tape.read(float, ref), _DOUBLE), dtype)
        convert: Any = dtype.type
        return trace.input(trace.tape.read(_quiet(convert) if dtype.kind == "c" else convert, ref), dtype)

    def __bool__(self) -> bool:  # type: ignore[override]
        if loop := current_trace().loop:
            return loop.truth(self)
        return bool(real(self if isinstance(self._ref.value, bool | np.bool_) else calculate(bool, self)))

    def __index__(self) -> int:
        if not isinstance(self._ref.value, int | np.integer):
            raise TypeError(f"'{self.__class__.__name__}' object cannot be interpreted as an integer")
        return super().__index__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._value(), dtype)

    def __getitem__(self, key: Any) -> Any:
        self._ref.value[real(key)]
        return route(np.asarray, (self,), {})[key]

    __iter__ = __len__ = None  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._ref.value, name)
        if name in ("__array_interface__", "__array_struct__"):  # NumPy then asks `__array__`
            raise AttributeError(name)
        if callable(attribute):
            return Method(self, name)
        if name in ("dtype", "shape", "ndim", "size", "itemsize", "nbytes"):
            return attribute
        return calculate(getattr, self, name)

    def _call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return calculate(getattr(self.__class__, name), self, *args, **kwargs)


def length_node(length: Length, dtype: DType) -> Node:
    """A length as an operand of `dtype`. Like any Python integer, it raises if it does not fit."""
    node: Node = LengthValue(length)
    if dtype.kind in "iu" and dtype != node.dtype:
        limits = np.iinfo(dtype)
        if not (limits.min <= length and (dtype.itemsize == 8 or length <= limits.max)):
            raise OverflowError(f"Python integer {length.example} out of bounds for {dtype}")
    return cast(cast(node, np.dtype(np.float64)) if dtype.kind in "fc" else node, dtype)


def is_quantity(value: Any) -> bool:
    """Whether a real value can be a `Number`."""
    kind = type(value)
    return kind in PYTHON_NUMBERS or (
        issubclass(kind, np.generic) and kind is value.dtype.type and is_compiled(value.dtype)
    )


def is_number(value: Any) -> bool:
    return type(value) is Number or is_quantity(value)


def number(ref: Ref) -> Any:
    """What stands for the number in a register."""
    tape = current_trace().tape
    tape.check_type(ref)
    return ref.value if ref.is_constant else Number(ref)


def as_numbers(value: Any) -> Any:
    """`value`, or a tuple, with a number for each `Length`, which the user's code must not meet."""
    if type(value) is tuple and is_symbolic(value):
        return tuple(map(as_numbers, value))
    if type(value) is Length and (loop := current_trace().loop):
        return loop.number(value)
    if type(value) is Length and (measures := current_trace().measures).owns(value):
        return Number(measures.ref_of(value))
    return value


def calculate(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a pure function of numbers. It is a step of the tape if any of them can change between calls."""
    trace = current_trace()
    if trace.loop and (result := trace.loop.calculate(function, args, kwargs)) is not NotImplemented:
        return result
    tape, args = trace.tape, tuple(real(x) if isinstance(x, ArrayFace) else x for x in args)
    if _may_drop_imaginary_part(function, args):  # NumPy warns of that once, and a guard may run any number of times
        raise Exit("a conversion of a complex number")
    if all(tape.has_value_check(leaf._ref) for leaf in leaves((args, kwargs)) if type(leaf) is Number):
        result = function(*real(args), **real(kwargs))
    else:
        call = partial(call_named, function, tuple(kwargs)) if kwargs else function
        operands = list(map(_register, (*args, *kwargs.values())))
        is_pythons = getattr(function, "__module__", None) in _PYTHONS_OWN
        if not is_pythons or any(isinstance(leaf, np.generic) for leaf in leaves([ref.value for ref in operands])):
            call = _quiet(function, tuple(kwargs))
        result = _lifted(tape.read(call, *operands))
    if not all(map(is_number, leaves(result))):
        raise Exit("a calculation that gives no number")
    return result


def _may_drop_imaginary_part(function: Any, args: tuple[Any, ...]) -> bool:
    if not any(isinstance(each, np.complexfloating) for each in args):
        return False
    if isinstance(function, type):
        return not issubclass(function, complex | np.complexfloating | bool | np.bool_)
    return getattr(function, "__module__", None) == "math" or getattr(function, "__name__", None) == "astype"


@lru_cache(maxsize=1024)
def _quiet(function: Callable[..., Any], names: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Guards are run for tapes that then do not apply, and before CPython does the same work. So they must not warn."""
    call = partial(call_named, function, names) if names else function

    def quiet(*values: Any) -> Any:
        return _NO_FLOAT_ERRORS.copy().run(call, *values)

    quiet.__name__ = getattr(function, "__name__", "")
    return quiet


def _register(value: Any) -> Ref:
    tape = current_trace().tape
    if type(value) is Number:
        return value._ref
    if type(value) in (tuple, list):
        return tape.read(pack, *map(_register, value))
    return tape.constant(real(value))


def _lifted(ref: Ref) -> Any:
    if type(ref.value) is not tuple:
        return number(ref) if is_quantity(ref.value) else None
    tape = current_trace().tape
    return tuple(_lifted(tape.read(tuple.__getitem__, ref, tape.constant(k))) for k in range(len(ref.value)))


def call_named(function: Callable[..., Any], names: tuple[str, ...], /, *values: Any) -> Any:
    """Calls `function` with the last of `values` as the keyword arguments `names`."""
    split = len(values) - len(names)
    return function(*values[:split], **dict(zip(names, values[split:], strict=True)))


@implements(Routed)
def _with_no_traced_array(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    has_array = any(type(leaf) is np.ndarray for leaf in leaves((args, kwargs)))
    if not has_array and _gives_number(function, args, kwargs):
        return calculate(function, *args, **kwargs)
    return compile_call(function, args, kwargs)


def _gives_number(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if function in _OPERATORS:
        return all(map(is_number, args))
    if isinstance(function, np.ufunc) or (isinstance(function, type) and issubclass(function, np.number | np.bool_)):
        return not any(type(x) in (list, tuple, range) for x in args) and getattr(function, "signature", None) is None
    if function not in _ON_NUMBERS or not list(leaves(args)):  # the mean of nothing warns, at every call
        return False
    return bool(np.isscalar(function(*map(_example, args), **{name: _example(x) for name, x in kwargs.items()})))


def _example(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_example, value))
    return value._ref.value if type(value) is Number else value
