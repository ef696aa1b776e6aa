"""Reads the column of the op table that holds each row's partial derivatives.

The column has one formula for each operand, in Python's syntax. `a`, `b` and `c` are the operands, `y` is the result,
and a function is a row. `f if test else 0` says that the operand is chosen only where `test` holds: elsewhere not even
a NaN passes. Between real and complex values, the derivative is the real part of the slope times the change.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .ops import OPS

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.FloorDiv: "floor_divide",
    ast.Pow: "power", ast.USub: "negative", ast.BitAnd: "logical_and", ast.BitOr: "logical_or",
    ast.Invert: "logical_not", ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal",
    ast.Gt: "greater", ast.GtE: "greater_equal",
}  # fmt: skip


class Slope(NamedTuple):
    factor: Any  # a Python number, or one of the caller's values
    chosen: Any = True  # where the operand counts


def is_number(value: Any) -> bool:
    return type(value) in (bool, int, float, complex)


def slope(row: str, position: int, operands: Sequence[Any], result: Any, apply: Callable[..., Any]) -> Slope | None:
    """With respect to one operand; None if it is zero. `apply(row, *values)` does a row on the caller's values."""
    names = {**dict(zip("abc", operands, strict=False)), "y": result, "pi": math.pi}

    def value(term: ast.expr) -> Any:
        match term:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return names[name]
            case ast.UnaryOp(op, operand):
                return applied(_OPERATORS[type(op)], value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return applied(_OPERATORS[type(op)], value(left), value(right))
        assert isinstance(term, ast.Call) and isinstance(term.func, ast.Name)
        return applied(term.func.id, *map(value, term.args))

    def applied(name: str, *values: Any) -> Any:
        if name == "where" and is_number(values[0]):
            return values[1] if values[0] else values[2]
        if (ufunc := OPS[name].ufunc) and all(map(is_number, values)):
            with np.errstate(all="ignore"):
                return ufunc(*(float(x) if type(x) is int else x for x in values)).item()
        return apply(name, *values)

    formula, chosen = _formulas(row)[position], True
    if isinstance(formula, ast.IfExp):
        is_reversed = ast.unparse(formula.body) == "0"
        chosen = applied("logical_not", value(formula.test)) if is_reversed else value(formula.test)
        formula = formula.orelse if is_reversed else formula.body
    factor = value(formula)
    if (is_number(chosen) and not chosen) or (is_number(factor) and factor == 0):
        return None
    return Slope(factor, True if is_number(chosen) else chosen)


@cache
def _formulas(row: str) -> list[ast.expr]:
    parsed = ast.parse(f"[{OPS[row].slopes}]", mode="eval").body
    assert isinstance(parsed, ast.List) and len(parsed.elts) == OPS[row].arity, row
    return parsed.elts
