"""What each of SymPy's scalar functions is in NumPy or SciPy. A rule takes the values of the function's operands."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from importlib.util import find_spec
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import sympy

from ...kernels.ir.ops import OPS
from ..spec import names, special
from ..spec.expr import Expr, record
from . import steps

Rule: TypeAlias = Callable[..., Any]


def _folded(function: Callable[..., Any], *operands: Any) -> Any:
    return reduce(partial(record, function), operands)


def _of_inverse(function: np.ufunc) -> Rule:
    return lambda x: record(function, 1 / x)


def _inverse_of(function: np.ufunc) -> Rule:
    return lambda x: 1 / record(function, x)


def _scipy(name: str, *operands: Any, **options: Any) -> Expr:
    return record(steps.in_scipy, name, *operands, **options)


def _sinc(x: Expr) -> Any:
    return record(np.where, x == 0, 1, record(np.sin, 1.0 * x) / x)  # the sine of an int8 would be a float16


def _beta_between(a: Any, b: Any, low: Any, high: Any) -> Any:
    return _scipy("betainc", a, b, high) - _scipy("betainc", a, b, low)


def power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Expr):
        return record(operator.pow, base, exponent)
    if type(exponent) is int and exponent == 1:
        return base
    if exponent in (0.5, -0.5):
        root = record(np.sqrt, base)
        return root if exponent == 0.5 else 1 / root
    is_inverse = isinstance(exponent, int) and exponent < 0  # which NumPy refuses for integers
    return record(operator.pow, base, float(exponent) if is_inverse else exponent)


_SCIPY_NAMES = {
    "loggamma": "gammaln", "Ei": "expi", "binomial": "binom", "RisingFactorial": "poch", "LambertW": "lambertw",
    "besselj": "jv", "bessely": "yv", "besseli": "iv", "besselk": "kv", "jn": "spherical_jn", "yn": "spherical_yn",
    "jacobi": "eval_jacobi", "gegenbauer": "eval_gegenbauer", "chebyshevt": "eval_chebyt", "chebyshevu": "eval_chebyu",
    "legendre": "eval_legendre", "hermite": "eval_hermite", "hermite_prob": "eval_hermitenorm",
    "laguerre": "eval_laguerre", "assoc_laguerre": "eval_genlaguerre",
}  # fmt: skip
_SCIPY_OUTPUTS = {
    "airy": ("airyai", "airyaiprime", "airybi", "airybiprime"),
    "fresnel": ("fresnels", "fresnelc"),
    "sici": ("Si", "Ci"),
    "shichi": ("Shi", "Chi"),
}

# By the name of SymPy's class. The op table's twins come first, in reverse, so that the first row with a twin has it.
_RULES: dict[str, Rule] = {
    **{
        getattr(sympy, row.sympy).__name__: partial(_folded if row.arity == 2 else record, row.ufunc)
        for row in reversed(OPS.values())
        if row.sympy and row.ufunc
    },
    **{name: partial(_scipy, twin) for name, twin in _SCIPY_NAMES.items()},
    **{
        name: partial(_scipy, twin, output=output)
        for twin, outputs in _SCIPY_OUTPUTS.items()
        for output, name in enumerate(outputs)
    },
    "Pow": power,
    "Sqrt": partial(record, np.sqrt),
    "Cbrt": partial(record, np.cbrt),
    "fma": lambda a, b, c: a * b + c,
    "minimum": partial(_folded, np.minimum),
    "maximum": partial(_folded, np.maximum),
    "erf": partial(record, special.erf),
    "erfc": partial(record, special.erfc),
    "re": partial(record, np.real),
    "im": partial(record, np.imag),
    "arg": partial(record, np.angle),
    "log": lambda x, base=None: record(np.log, x) if base is None else record(np.log, x) / record(np.log, base),
    "sec": _inverse_of(np.cos),
    "csc": _inverse_of(np.sin),
    "cot": _inverse_of(np.tan),
    "sech": _inverse_of(np.cosh),
    "csch": _inverse_of(np.sinh),
    "coth": _inverse_of(np.tanh),
    "asec": _of_inverse(np.arccos),
    "acsc": _of_inverse(np.arcsin),
    "acot": _of_inverse(np.arctan),
    "asech": _of_inverse(np.arccosh),
    "acsch": _of_inverse(np.arcsinh),
    "acoth": _of_inverse(np.arctanh),
    "sinc": _sinc,
    "frac": lambda x: x % 1,
    "Heaviside": lambda x, at_zero: record(np.heaviside, 1.0 * x, at_zero),
    "factorial": lambda x: _scipy("gamma", x + 1.0),
    "FallingFactorial": lambda x, k: _scipy("poch", x + 1.0 - k, k),
    "assoc_legendre": lambda degree, order, x: _scipy("lpmv", order, degree, x),
    "lowergamma": lambda a, x: _scipy("gamma", a) * _scipy("gammainc", a, x),
    "uppergamma": lambda a, x: _scipy("gamma", a) * _scipy("gammaincc", a, x),
    "betainc": lambda a, b, low, high: _beta_between(a, b, low, high) * _scipy("beta", a, b),
    "betainc_regularized": _beta_between,
    "KroneckerDelta": lambda i, j, bounds=None: record(np.where, i == j, 1, 0),
    "ITE": partial(record, np.where),
    "Implies": lambda p, q: record(np.logical_or, record(np.logical_not, p), q),
    "Equivalent": lambda *truths: _folded(np.logical_and, *truths) | ~_folded(np.logical_or, *truths),
    "Piecewise": lambda *pairs: record(steps.piecewise, *chain.from_iterable(pairs)),
    "ExprCondPair": lambda *pair: pair,
    "Tuple": lambda *items: items,
    "UnevaluatedExpr": lambda x: x,
}

# These have no twin, so SymPy is asked to write them with another function, as its own lambdify does.
REWRITTEN_WITH = {
    "catalan": "gamma", "factorial2": "gamma", "subfactorial": "uppergamma", "fibonacci": "sqrt", "lucas": "sqrt",
    "erf2": "erf", "bernoulli": "zeta", "harmonic": "zeta", "dirichlet_eta": "zeta", "riemann_xi": "zeta",
    "SingularityFunction": "Piecewise", "li": "Ei", "Li": "li",
}  # fmt: skip


def rule_for(name: str, count: int) -> Rule | None:
    """For a function of `count` operands. As in SymPy's lambdify, SciPy's or NumPy's of the same name will serve."""
    if name in _RULES:
        return _RULES[name]
    function: Any = vars(np).get(name)
    rule = None
    if isinstance(function, np.ufunc) or name in names.__all__:
        rule = partial(record, function)
    elif name != "euler" and find_spec("scipy"):  # SciPy's euler(n) is a table of the first n
        from scipy import special as scipy_special

        function = getattr(scipy_special, name) if name in scipy_special.__all__ else None
        rule = partial(_scipy, name) if function else None
    if isinstance(function, np.ufunc) and count != function.nin:  # an operand too many would be taken for `out`
        raise TypeError(f"{name} takes {function.nin} operand(s), but got {count}")
    return rule
