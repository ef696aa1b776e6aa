"""`nf.derivative`: the chain rule on an expression, a step at a time, by the slopes of the op table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.ir.ops import OPS
from ...kernels.ir.slopes import is_number, slope
from .expr import Expr, record
from .interpreter import flattened, interpret, name_of
from .program import Argument
from .recording import ExprNode, arguments_of, operands_of, program_of
from .special import erf, erfc, expit

# These are no rows with slopes, and are constant between their jumps.
_FLAT = """
    angle round around fix signbit isnan isinf isfinite ones_like zeros_like shape size ndim dtype
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor logical_not
""".split()  # noqa: SIM905
_SYNONYMS = {"abs": "absolute", "conj": "conjugate"}
_FUNCTIONS: dict[str, Any] = {"where": np.where, "erf": erf, "erfc": erfc, "expit": expit}


def derivative(expr: Expr, arg: Expr) -> Expr:
    """The derivative of an elementwise expression with respect to one of its real arguments, as an expression."""
    if not isinstance(arg, Expr) or not isinstance(arg._origin, Argument):
        raise TypeError(f"nf.derivative differentiates with respect to what nf.arg returns, not {arg!r}")
    if not isinstance(expr, Expr):
        raise TypeError(f"nf.derivative takes an expression, not {type(expr).__name__}")
    slopes: dict[ExprNode, Any] = {arg: 1}  # of what depends on `arg`

    def apply(function: Any, /, *operands: Any, **options: Any) -> Expr:
        value, name = record(function, *operands, **options), name_of(function)
        if any(operand in slopes for operand in operands_of(value)) and name not in _FLAT:
            name = _SYNONYMS.get(name, name)
            if name == "clip":
                slopes[value] = slopes.get(_clip(apply, *operands, **options), 0)
            else:
                slopes[value] = _chained(name, operands, options, value, slopes)
        return value

    arguments = arguments_of(expr)
    value = interpret(program_of(expr, arguments), arguments, flattened(apply))
    # The factor of 1 keeps the expression's shape, dtype and arguments. The expression itself is not computed for it.
    result: Expr = slopes.get(value, 0) * record(np.ones_like, value)
    return result


def _chained(name: str, operands: Any, options: dict[str, Any], value: Expr, slopes: dict[ExprNode, Any]) -> Any:
    given = [slopes.get(operand) if isinstance(operand, Expr) else None for operand in operands]
    if name == "sinc":
        return _times(_sinc_slope(operands[0]), given[0])
    if name in ("real", "imag", "conjugate"):
        part = getattr(np, name)
        return record(part, given[0]) if isinstance(given[0], Expr) else np.asarray(part(given[0])).item()
    if name == "astype" and not options and np.dtype(operands[-1]).kind in "fc":
        return given[0]
    if name not in OPS or not OPS[name].slopes or options or len(operands) != OPS[name].arity:
        raise ValueError(f"nf.derivative cannot differentiate {name}: it takes elementwise steps, and nf.grad any")
    terms = []
    for position, change in enumerate(given):
        if change is not None and (found := slope(name, position, operands, value, _recorded)):
            term = _times(found.factor, change)
            terms.append(term if found.chosen is True else record(np.where, found.chosen, term, 0))
    total = sum(terms[1:], terms[0]) if terms else 0
    return record(np.real, total) if name == "absolute" else total


def _recorded(row: str, *operands: Any) -> Any:
    function = _FUNCTIONS.get(row) or OPS[row].ufunc
    if function is None:  # one of SciPy's, which the expression has been written with
        from scipy import special

        function = getattr(special, row)
    return record(function, *operands) if any(isinstance(x, Expr) for x in operands) else function(*operands)


def _times(a: Any, b: Any) -> Any:
    return b if is_number(a) and a == 1 else a if is_number(b) and b == 1 else a * b


def _sinc_slope(x: Expr) -> Any:
    """Near zero the quotient cancels, so its series stands in."""
    angle = np.pi * x
    square = angle * angle
    series = angle * (-1 / 3 + square * (1 / 30 + square * (-1 / 840 + square * (1 / 45360 - square / 3991680))))
    return np.where(square < 0.04, np.pi * series, (record(np.cos, angle) - record(np.sinc, x)) / x)


def _clip(apply: Callable[..., Expr], x: Any, low: Any = None, high: Any = None, **named: Any) -> Any:
    """Said again as choices, since either bound may be missing."""
    low, high = named.get("min", named.get("a_min", low)), named.get("max", named.get("a_max", high))
    x = x if low is None else apply(np.where, x < low, low, x)
    return x if high is None else apply(np.where, x > high, high, x)
