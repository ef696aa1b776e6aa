"""From a spec's record to SymPy's expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from ....kernels.ir.ops import OPS
from ..interpreter import flattened, interpret, name_of
from ..program import SpecProgram

_CONSTANTS = {np.pi: sympy.pi, np.e: sympy.E}


def _is_truth(value: Any) -> bool:
    """A bare symbol is both a number and a truth value to SymPy. Here it is a number."""
    return isinstance(value, Boolean) and not isinstance(value, sympy.Expr)


def as_number(value: Any) -> Any:
    """Where NumPy does arithmetic on a truth value, SymPy needs 0 or 1."""
    return sympy.Piecewise((1, value), (0, True)) if _is_truth(value) else value


def _as_truth(value: Any) -> Any:
    return value if isinstance(value, Boolean) else sympy.Ne(value, 0)


def _clip(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else sympy.Max(x, low)
    return x if high is None else sympy.Min(x, high)


def _trunc(x: Any) -> Any:
    return sympy.sign(x) * sympy.floor(abs(x))


# By the name of a row or a function: the ones on numbers, and then the ones on truth values.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{row.name: getattr(sympy, row.sympy) for row in OPS.values() if row.sympy and "logical" not in row.name},
    "subtract": operator.sub,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": operator.pos,
    "copy": operator.pos,
    "conj": sympy.conjugate,
    "floor_divide": lambda a, b: sympy.floor(a / b),
    "fmod": lambda a, b: a - b * _trunc(a / b),
    "trunc": _trunc,
    "reciprocal": lambda x: 1 / x,
    "square": lambda x: x**2,
    "cbrt": lambda x: sympy.sign(x) * abs(x) ** sympy.Rational(1, 3),
    "hypot": lambda a, b: sympy.sqrt(a**2 + b**2),
    "copysign": lambda a, b: abs(a) * sympy.sign(b),
    "ldexp": lambda a, b: a * 2**b,
    "exp2": lambda x: 2**x,
    "expm1": lambda x: sympy.exp(x) - 1,
    "log2": lambda x: sympy.log(x) / sympy.log(2),
    "log10": lambda x: sympy.log(x) / sympy.log(10),
    "log1p": lambda x: sympy.log(1 + x),
    "logaddexp": lambda a, b: sympy.log(sympy.exp(a) + sympy.exp(b)),
    "logaddexp2": lambda a, b: sympy.log(2**a + 2**b) / sympy.log(2),
    "expit": lambda x: 1 / (1 + sympy.exp(-x)),
    "sinc": lambda x: sympy.sinc(sympy.pi * x),
    "angle": sympy.arg,
    "fmax": sympy.Max,
    "fmin": sympy.Min,
    "clip": _clip,
    "ones_like": lambda x: sympy.S.One,
    "zeros_like": lambda x: sympy.S.Zero,
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * sympy.pi / 180),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * 180 / sympy.pi),
}
_LOGIC = {row.name: getattr(sympy, row.sympy) for row in OPS.values() if row.sympy and "logical" in row.name}
_ON_BOOLS = {
    "add": sympy.Or,
    "bitwise_and": sympy.And,
    "bitwise_or": sympy.Or,
    "bitwise_xor": sympy.Xor,
    "invert": sympy.Not,
}


def to_sympy(program: SpecProgram, evaluate: bool) -> Any:
    symbols = [sympy.Symbol(argument.name) for argument in program.arguments]
    with sympy.evaluate(evaluate):
        return sympified(interpret(program, symbols, flattened(_exported)))


def _exported(function: Any, /, *operands: Any, **options: Any) -> Any:
    step = name_of(function), sympified(operands), sympified(options)
    value = twin(*step)
    return _undefined(*step) if value is None else value


def sympified(value: Any) -> Any:
    """Numbers become SymPy's, at any depth. Everything else stays."""
    if isinstance(value, dict):
        return {key: sympified(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return tuple(map(sympified, value))
    if isinstance(value, np.number | np.bool_ | np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, float) and value in _CONSTANTS:
        return _CONSTANTS[value]
    return sympy.sympify(value, strict=True) if isinstance(value, int | float | complex) else value


def twin(name: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A step in SymPy's terms, or None if SymPy has no such function."""
    if name == "astype" and isinstance(operands[-1], str | type | np.dtype) and np.dtype(operands[-1]).kind in "fc":
        return as_number(operands[0])
    if name == "clip" and options.keys() <= {"min", "max"}:
        operands, options = (*operands, *(options.get(end) for end in ("min", "max")[len(operands) - 1 :])), {}
    if options or not all(isinstance(operand, sympy.Basic | None) for operand in operands):
        return None
    if name == "where" and len(operands) == 3:
        return sympy.Piecewise((as_number(operands[1]), _as_truth(operands[0])), (as_number(operands[2]), True))
    if name in _LOGIC:
        return _LOGIC[name](*map(_as_truth, operands))
    if name in _ON_BOOLS and all(map(_is_truth, operands)):
        return _ON_BOOLS[name](*operands)
    return _ARITHMETIC[name](*map(as_number, operands)) if name in _ARITHMETIC else None


def _undefined(name: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """An undefined function with the step's name. Its settings become symbols, such as `axis=1`."""

    def argument(value: Any) -> Any:
        if isinstance(value, tuple):
            return sympy.Tuple(*map(argument, value))
        if isinstance(value, slice):
            bounds = [value.start, value.stop] + [value.step] * (value.step is not None)
            return sympy.Symbol(":".join("" if bound is None else str(bound) for bound in bounds))
        if isinstance(value, np.ndarray):
            return sympy.Symbol(f"array{value.shape}")
        return value if isinstance(value, sympy.Basic) else sympy.Symbol(str(getattr(value, "__name__", value)))

    settings = [sympy.Symbol(f"{key}={argument(value)}") for key, value in options.items()]
    return sympy.Function(name)(*map(argument, operands), *settings)
