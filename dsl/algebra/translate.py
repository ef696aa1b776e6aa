"""From SymPy's expressions to symbolic arrays, operation for operation. Nothing is simplified on the way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
import sympy
from sympy.codegen import cfunctions, numpy_nodes
from sympy.matrices.expressions.matexpr import MatrixElement

from ...kernels.ir.graph import walk
from ...kernels.ir.ops import OPS
from ..spec import special
from ..spec.expr import Expr, record


def _folded(function: Callable[..., Any], *operands: Any) -> Any:
    return reduce(partial(record, function), operands)


def _of_inverse(function: np.ufunc) -> Callable[[Expr], Expr]:
    return lambda x: record(function, 1 / x)


def _inverse_of(function: np.ufunc) -> Callable[[Expr], Expr]:
    return lambda x: 1 / record(function, x)


def _scipy(name: str, *operands: Any) -> Expr:
    return record(getattr(import_module("scipy.special"), name), *operands)


def _piecewise(*pieces: tuple[Any, Any]) -> Any:
    result: Any = np.nan
    for value, condition in reversed(pieces):
        result = value if condition is True else record(np.where, condition, value, result)
    return result


_SCIPY_NAMES = {
    "gamma": "gamma", "loggamma": "gammaln", "beta": "beta", "erfi": "erfi", "erfinv": "erfinv", "erfcinv": "erfcinv",
    "besselj": "jv", "bessely": "yv", "besseli": "iv", "besselk": "kv", "Ei": "expi", "binomial": "binom",
}  # fmt: skip

# The op table's twins come first, in reverse, so that the first row with a twin has it.
_RULES: dict[Any, Callable[..., Any]] = {
    **{
        getattr(sympy, row.sympy): partial(_folded if row.arity == 2 else record, row.ufunc)
        for row in reversed(OPS.values())
        if row.sympy and row.ufunc
    },
    **{getattr(sympy, name): partial(_scipy, twin) for name, twin in _SCIPY_NAMES.items()},
    **{getattr(cfunctions, name): partial(record, getattr(np, name)) for name in ("expm1", "log1p", "exp2", "hypot")},
    **{
        getattr(cfunctions, name): partial(record, getattr(np, name.lower()))
        for name in ("log2", "log10", "Sqrt", "Cbrt")
    },
    numpy_nodes.logaddexp: partial(record, np.logaddexp),
    sympy.erf: partial(record, special.erf),
    sympy.erfc: partial(record, special.erfc),
    sympy.re: partial(record, np.real),
    sympy.im: partial(record, np.imag),
    sympy.arg: partial(record, np.angle),
    sympy.log: lambda x, base=None: record(np.log, x) if base is None else record(np.log, x) / record(np.log, base),
    sympy.sec: _inverse_of(np.cos),
    sympy.csc: _inverse_of(np.sin),
    sympy.cot: _inverse_of(np.tan),
    sympy.sech: _inverse_of(np.cosh),
    sympy.csch: _inverse_of(np.sinh),
    sympy.coth: _inverse_of(np.tanh),
    sympy.asec: _of_inverse(np.arccos),
    sympy.acsc: _of_inverse(np.arcsin),
    sympy.acot: _of_inverse(np.arctan),
    sympy.asech: _of_inverse(np.arccosh),
    sympy.acsch: _of_inverse(np.arcsinh),
    sympy.acoth: _of_inverse(np.arctanh),
    sympy.sinc: lambda x: record(np.where, x == 0, 1, record(np.sin, x) / x),
    sympy.factorial: lambda x: _scipy("gamma", x + 1.0),
    sympy.frac: lambda x: x % 1,
    sympy.KroneckerDelta: lambda i, j: record(np.where, i == j, 1, 0),
    sympy.ITE: partial(record, np.where),
    sympy.Implies: lambda p, q: record(np.logical_or, record(np.logical_not, p), q),
    sympy.Piecewise: _piecewise,
    sympy.functions.elementary.piecewise.ExprCondPair: lambda value, condition: (value, condition),
    sympy.UnevaluatedExpr: lambda x: x,
    sympy.Indexed: lambda base, *index: record(operator.getitem, base, index),
    MatrixElement: lambda base, *index: record(operator.getitem, base, index),
}


class Translator:
    """Knows what some SymPy expressions stand for, and works out others. A constant becomes a weak Python number."""

    def __init__(self, known: Mapping[Any, Any]) -> None:
        self._values = dict(known)
        self._by_name = {symbol.name: value for symbol, value in known.items() if type(symbol) is sympy.Symbol}
        self._negated: dict[Any, Any] = {}  # for a term with a minus sign: its value without the sign

    def __call__(self, expression: Any) -> Any:
        for node in walk([expression], self._operands):
            if node not in self._values:
                self._values[node] = self._translated(node)
        return self._values[expression]

    def _operands(self, node: Any) -> Any:
        if node in self._values:
            return ()
        if type(node) in _RULES:
            return node.args
        if node.is_Atom or (isinstance(node, sympy.Function) and node.is_number):
            return ()
        raise NotImplementedError(f"nf.lambdify does not know {getattr(node, 'name', type(node).__name__)}")

    def _translated(self, node: Any) -> Any:
        if isinstance(node, sympy.Symbol | sympy.IndexedBase):
            # SymPy, too, goes by name and not by assumptions.
            if node.name not in self._by_name or isinstance(node, sympy.Dummy):
                raise ValueError(f"the expression uses {node}, which is not among the args")
            return self._by_name[node.name]
        if node in (sympy.true, sympy.false):
            return bool(node)
        operands = [self._values.get(operand, 0) for operand in node.args]
        if isinstance(node, sympy.Expr) and all(isinstance(operand, int | float | complex) for operand in operands):
            return _number(node)
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul:
            return self._product(node)
        if node.is_Pow:
            return _power(*operands)
        return _RULES[type(node)](*operands)

    def _sum(self, terms: tuple[Any, ...]) -> Any:
        """Subtracts where the formula does, since an unsigned array cannot add -1."""
        negative = [term for term in terms if term in self._negated or (term.is_Number and term.is_negative)]
        subtracted = [self._negated[term] if term in self._negated else -self._values[term] for term in negative]
        added = [self._values[term] for term in terms if term not in set(negative)] or [-subtracted.pop(0)]
        return reduce(operator.sub, subtracted, reduce(operator.add, added))

    def _product(self, node: Any) -> Any:
        """Divides where the formula does: `x / 3` is not `x * (1 / 3)`."""
        above, below, is_negative = [], [], False
        for factor in node.args:
            value = self._values[factor]
            if factor.is_Number and factor.is_negative:
                value, is_negative = -value, not is_negative
            if factor.is_Rational and abs(factor.p) == 1:
                below += [_number(sympy.Integer(factor.q))] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Number and factor.exp.is_negative and factor.base in self._values:
                below.append(_power(self._values[factor.base], _number(-factor.exp)))
            else:
                above.append(value)
        magnitude = reduce(operator.truediv, below, reduce(operator.mul, above or [1]))
        if is_negative:
            self._negated[node] = magnitude
        return -magnitude if is_negative else magnitude


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Expr):
        return record(operator.pow, base, exponent)
    if type(exponent) is int and exponent == 1:
        return base
    if exponent in (0.5, -0.5):
        root = record(np.sqrt, base)
        return root if exponent == 0.5 else 1 / root
    is_inverse = isinstance(exponent, int) and exponent < 0  # which NumPy refuses for integers
    return record(operator.pow, base, float(exponent) if is_inverse else exponent)


def _number(constant: Any) -> int | float | complex:
    if constant.is_Integer and abs(constant) < 2**63:
        return int(constant)
    if constant is sympy.zoo:
        return np.nan
    try:
        value = complex(constant.evalf(30))
    except TypeError:
        raise NotImplementedError(f"nf.lambdify cannot find the value of {constant}") from None
    return value if value.imag and constant is not sympy.nan else value.real
