"""`nf.derivative`: the chain rule, a step at a time. SymPy differentiates each step alone, and never sees the whole."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy

from ..spec.expr import Expr, record
from ..spec.interpreter import flattened, interpret, name_of
from ..spec.notation.sympy_export import sympified, twin
from ..spec.program import Argument
from ..spec.recording import ExprNode, arguments_of, operands_of, program_of
from ..spec.special import expit
from .translate import Translator

# These are constant between their jumps.
_FLAT = """
    floor ceil trunc rint round around fix sign signbit heaviside floor_divide isnan isinf isfinite ones_like zeros_like
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor logical_not
    shape size ndim dtype
""".split()  # noqa: SIM905

_LOG_2 = math.log(2)


def _sinc_slope(x: Expr) -> Any:
    """Near zero the quotient cancels, so its series stands in."""
    angle = np.pi * x
    square = angle * angle
    series = angle * (-1 / 3 + square * (1 / 30 + square * (-1 / 840 + square * (1 / 45360 - square / 3991680))))
    return np.where(square < 0.04, np.pi * series, (record(np.cos, angle) - record(np.sinc, x)) / x)


# SymPy's forms of these partial derivatives give NaN at some points where there is a slope.
_PARTIALS: dict[str, Callable[..., list[Any]]] = {
    "cbrt": lambda x: [1 / (3 * record(np.cbrt, x) ** 2)],
    "sinc": lambda x: [_sinc_slope(x)],
    "expit": lambda x: [record(expit, x) * record(expit, -x)],
    "logaddexp": lambda a, b: [record(expit, a - b), record(expit, b - a)],
    "logaddexp2": lambda a, b: [record(expit, (a - b) * _LOG_2), record(expit, (b - a) * _LOG_2)],
}


def slope_of(expr: Expr, arg: Expr) -> Expr:
    if not isinstance(arg, Expr) or not isinstance(arg._origin, Argument):
        raise TypeError(f"nf.derivative differentiates with respect to what nf.arg returns, not {arg!r}")
    if not isinstance(expr, Expr):
        raise TypeError(f"nf.derivative takes an expression, not {type(expr).__name__}")
    slopes: dict[ExprNode, Any] = {arg: 1}  # of what depends on `arg`

    def apply(function: Any, /, *operands: Any, **options: Any) -> Expr:
        value = record(function, *operands, **options)
        if any(operand in slopes for operand in operands_of(value)) and name_of(function) not in _FLAT:
            slopes[value] = _slope(name_of(function), operands, options, slopes)
        return value

    arguments = arguments_of(expr)
    value = interpret(program_of(expr, arguments), arguments, flattened(apply))
    # The factor of 1 keeps the expression's shape, dtype and arguments. The expression itself is not computed for it.
    result: Expr = slopes.get(value, 0) * record(np.ones_like, value)
    return result


def _slope(name: str, operands: tuple[Any, ...], options: dict[str, Any], slopes: dict[ExprNode, Any]) -> Any:
    given = [slopes.get(operand) if isinstance(operand, Expr) else None for operand in operands]
    if name == "where" and len(operands) == 3:  # choosing, not multiplying, keeps out the other branch's NaN
        return record(np.where, operands[0], *(0 if slope is None else slope for slope in given[1:]))
    if name in _PARTIALS:
        partials = _PARTIALS[name](*operands)
    else:
        partials = _partials(name, operands, options, [slope is not None for slope in given])
    terms = [_times(partial, slope) for partial, slope in zip(partials, given, strict=True) if slope is not None]
    return sum(terms[1:], terms[0])


def _times(a: Any, b: Any) -> Any:
    return b if type(a) is int and a == 1 else a if type(b) is int and b == 1 else a * b


def _partials(name: str, operands: tuple[Any, ...], options: dict[str, Any], wanted: list[bool]) -> list[Any]:
    arrays = {_symbol(k): x for k, x in enumerate(operands) if isinstance(x, Expr | np.ndarray)}
    symbols = tuple(_symbol(k) if _symbol(k) in arrays else sympified(x) for k, x in enumerate(operands))
    value = twin(name, symbols, sympified(options))
    if value is None or not any(wanted):
        raise ValueError(
            f"nf.derivative cannot differentiate {name}: it knows only elementwise steps that have a slope in SymPy"
        )
    known = {symbol: x if isinstance(x, Expr) else record(np.copy, x) for symbol, x in arrays.items()}
    translated = Translator(known, widens=False)
    pairs = zip(symbols, wanted, strict=True)
    return [translated(_partial(value, symbol)) if is_wanted else None for symbol, is_wanted in pairs]


def _symbol(position: int) -> Any:
    return sympy.Symbol(f"u{position}", real=True)


@lru_cache(maxsize=1024)
def _partial(value: Any, symbol: Any) -> Any:
    slope = sympy.diff(value.rewrite(sympy.floor) if value.has(sympy.Mod) else value, symbol)
    jumps = (sympy.Subs, sympy.Derivative, sympy.DiracDelta)
    slope = slope.xreplace(dict.fromkeys(slope.atoms(*jumps), sympy.S.Zero))
    return sympy.powsimp(slope)  # `v * u**v / u` is NaN at zero
