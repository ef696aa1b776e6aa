"""From SymPy's expressions to symbolic arrays, operation for operation. Nothing is simplified on the way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.tensor.array.expressions import ArraySymbol

from ...kernels.ir.graph import walk
from ..spec.expr import Expr, arg, record
from ..spec.recording import arguments_of, program_of
from . import array_rules, binders, matrix_steps, steps
from .array_rules import per_matrix
from .scalar_rules import REWRITTEN_WITH, power, rule_for

ARRAY_SYMBOLS = (sympy.MatrixSymbol, sympy.IndexedBase, ArraySymbol, sympy.DeferredVector)

_NAMED = (sympy.Symbol, sympy.Idx, *ARRAY_SYMBOLS)
_MATRICES = (sympy.MatrixExpr, sympy.MatrixBase)
_BINDERS = (sympy.Sum, sympy.Product, sympy.Integral)
_WITH_OWN_WALK = (*_NAMED, *_MATRICES, *_BINDERS, *array_rules.SCALARS, *array_rules.ARRAYS)
_REDUCTIONS = {"amin": np.amin, "amax": np.amax}


class Translator:
    """Knows what some SymPy expressions stand for, and works out others. A constant becomes a weak Python number.

    `implementations` are the user's own functions, by name. With `widens=False`, sums and products are recorded as
    plain operators, which can be differentiated and exported, but in which integer arrays keep their own widths.
    """

    def __init__(
        self, known: Mapping[Any, Any], implementations: Mapping[str, Any] | None = None, widens: bool = True
    ) -> None:
        self._known, self._implementations, self._widens = dict(known), implementations or {}, widens
        self._by_name = {_name(symbol): value for symbol, value in known.items() if isinstance(symbol, _NAMED)}
        self._values = {node: value for node, value in known.items() if not isinstance(node, ARRAY_SYMBOLS)}
        self._negated: dict[Any, Any] = {}  # for a term with a minus sign: its value without the sign
        self._depth = 0  # how many binders stand around what is being translated
        self._matrices: set[Any] = set()  # the nodes whose values are matrices
        self._arrays: set[Any] = set()  # the nodes whose values are other arrays with axes of their own
        self._whole: set[Any] = set()  # the names of the arguments that are not used element by element
        for symbol, value in known.items():
            if isinstance(symbol, ARRAY_SYMBOLS):
                self._learn_sizes(symbol, value)

    def __call__(self, expression: Any) -> Any:
        if expression not in self._values:
            for node in walk([expression], self._operands):
                if node not in self._values:
                    self._values[node] = self._translated(node)
        return self._values[expression]

    def is_pointwise(self, symbol: Any) -> bool:
        """Whether an argument stands for a number, so that an array given for it means one result for each element."""
        is_used_whole = isinstance(symbol, _NAMED) and _name(symbol) in self._whole
        return not (is_used_whole or isinstance(symbol, ARRAY_SYMBOLS))

    def has_own_axes(self, expression: Any) -> bool:
        """Whether an expression that has been translated is a matrix or an array, and not a number."""
        return expression in self._matrices or expression in self._arrays

    def result(self, expression: Any) -> Any:
        """The value as it leaves the function."""
        value = self(expression)
        if expression not in self._matrices:
            return value
        names = [_name(x) for x in walk([expression], lambda node: node.args) if isinstance(x, sympy.MatrixSymbol)]
        return record(matrix_steps.as_result, value, *(self._by_name[name] for name in names if name in self._by_name))

    def _learn_sizes(self, symbol: Any, value: Expr) -> None:
        """A size that is no argument is read from an array that has it."""
        shape = getattr(symbol, "shape", None) or ()
        array = _as_matrix(symbol, value) if isinstance(symbol, sympy.MatrixSymbol) else value
        for axis, size in enumerate(shape, -2 if isinstance(symbol, sympy.MatrixSymbol) else 0):
            if isinstance(size, sympy.Symbol):
                self._by_name.setdefault(_name(size), record(np.shape, array)[axis])

    def _operands(self, node: Any) -> Any:
        is_leaf = node in self._values or isinstance(node, _WITH_OWN_WALK) or type(node).__name__ in _REDUCTIONS
        return () if is_leaf or self._is_constant(node) else node.args

    def _is_constant(self, node: Any) -> bool:
        """A number that no rule need look into, such as `pi` or a root of a polynomial."""
        if node.is_Add or node.is_Mul or node.is_Pow or not isinstance(node, sympy.Expr):
            return False
        has_parts = any(isinstance(x, sympy.Expr) and not x.is_Number for x in node.args)
        return (not has_parts or not node.is_Function) and node.is_number and not self._implementation(node)

    def _implementation(self, node: Any) -> Any:
        return getattr(node, "_imp_", None) or self._implementations.get(type(node).__name__)

    def _translated(self, node: Any) -> Any:
        if isinstance(node, _MATRICES):
            self._matrices.add(node)
        elif isinstance(node, (*ARRAY_SYMBOLS, *array_rules.ARRAYS)):
            self._arrays.add(node)
        if isinstance(node, _NAMED):
            return self._argument(node)
        if isinstance(node, _BINDERS):
            return self._binder(node)
        if isinstance(node, array_rules.SCALARS):
            return array_rules.scalar(node, self)
        if isinstance(node, array_rules.ARRAYS):
            return array_rules.array(node, self)
        if isinstance(node, _MATRICES):
            return self._matrix(node)
        if node in (sympy.true, sympy.false):
            return bool(node)
        if type(node).__name__ in _REDUCTIONS:
            return self._reduction(node)
        return _number(node) if self._is_constant(node) else self._function(node)

    def _argument(self, node: Any) -> Any:
        """SymPy, too, goes by name and not by assumptions."""
        if _name(node) not in self._by_name:
            if isinstance(node, sympy.Idx) and node.label.is_Integer:
                return int(node.label)
            raise ValueError(f"the expression uses {node}, which is not among the args")
        value = self._by_name[_name(node)]
        if isinstance(node, ARRAY_SYMBOLS):
            self._whole.add(_name(node))
        return _as_matrix(node, value) if isinstance(node, sympy.MatrixSymbol) else value

    def _function(self, node: Any) -> Any:
        name, operands = type(node).__name__, [self._values[operand] for operand in node.args]
        for kind in (self._matrices, self._arrays):
            if kind.intersection(node.args):
                kind.add(node)
        if node in self._matrices:
            pairs = zip(node.args, operands, strict=True)
            operands = [x if part in self._matrices or type(x) is tuple else per_matrix(x) for part, x in pairs]
        if implementation := self._implementation(node):
            return self._implemented(node, implementation, operands)
        if all(isinstance(operand, int | float | complex) for operand in operands) and node.is_number:
            return _number(node)
        if node.is_Add:
            return self._sum(node.args)
        if node.is_Mul:
            return self._product(node)
        if name in REWRITTEN_WITH:
            rewritten = node.rewrite(getattr(sympy, REWRITTEN_WITH[name]), deep=False)
            if rewritten != node:
                return self(rewritten)
        if rule := rule_for(name, len(operands)):
            return rule(*operands)
        raise NotImplementedError(f"nf.lambdify does not know {name}")

    def _implemented(self, node: Any, implementation: Any, operands: list[Any]) -> Any:
        if isinstance(implementation, sympy.Lambda):
            return self(implementation(*node.args))
        self._whole.update(_name(operand) for operand in node.args if isinstance(operand, _NAMED))
        return record(steps.routed, implementation, *operands)

    def _reduction(self, node: Any) -> Any:
        self._arrays.add(node)
        self._whole.update(map(_name, node.array.free_symbols))
        axis = self(node.axis) if isinstance(node.axis, sympy.Expr | sympy.Tuple) else None
        return record(_REDUCTIONS[type(node).__name__], self(node.array), axis)

    def _combined(self, step: Callable[..., Any], operands: list[Any], **options: int) -> Any:
        return (record if self._widens else operator.call)(step, *operands, **options)

    def _sum(self, terms: tuple[Any, ...]) -> Any:
        negative = dict.fromkeys(x for x in terms if x in self._negated or (x.is_Number and x.is_negative))
        added = [self._values[x] for x in terms if x not in negative]
        subtracted = [self._negated[x] if x in self._negated else -self._values[x] for x in terms if x in negative]
        return self._combined(steps.total, added + subtracted, added=len(added))

    def _product(self, node: Any) -> Any:
        above, below, is_negative = [], [], False
        for factor in node.args:
            value = self._values[factor]
            if factor.is_Number and factor.is_negative:
                value, is_negative = -value, not is_negative
            if factor.is_Rational and abs(factor.p) == 1:
                below += [_number(sympy.Integer(factor.q))] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Number and factor.exp.is_negative and factor.base in self._values:
                below.append(power(self._values[factor.base], _number(-factor.exp)))
            else:
                above.append(value)
        first, *others = above or [1]

        def starting_with(start: Any) -> Any:
            rest = others + below
            return self._combined(steps.quotient, [start, *rest], above=1 + len(others)) if rest else start

        magnitude = starting_with(first)
        if not is_negative:
            return magnitude
        self._negated[node] = magnitude
        # A negative coefficient keeps its sign, so that an unsigned array refuses it and does not wrap.
        return -magnitude if isinstance(first, Expr) else starting_with(-first)

    def _within(self, known: Mapping[Any, Any]) -> Translator:
        """For the body of something that binds symbols."""
        inner = Translator({**self._known, **known}, self._implementations)
        inner._whole, inner._depth = self._whole, self._depth + 1
        return inner

    def _binder(self, node: Any) -> Any:
        *inner_limits, (variable, *limits) = node.limits
        is_integral, name = isinstance(node, sympy.Integral), type(node).__name__
        if len(limits) != 2:
            raise NotImplementedError(f"nf.lambdify cannot compute an indefinite {name}")
        if not is_integral and any(limit.is_infinite for limit in limits):
            if node.is_number:
                return _number(node)
            raise NotImplementedError(f"nf.lambdify cannot compute an infinite {name}")
        term = type(node)(node.function, *inner_limits) if inner_limits else node.function
        bound = arg(f"bound\N{MIDDLE DOT}{self._depth}")
        inner = self._within({variable: bound})
        value = inner(term)
        for ours, theirs in ((self._matrices, inner._matrices), (self._arrays, inner._arrays)):
            if term in theirs:
                ours.add(node)
        others = [argument for argument in arguments_of(value) if argument is not bound]
        body = program_of(value, [bound, *others])
        step = binders.Integral(body) if is_integral else binders.Series(body, isinstance(node, sympy.Product))
        return record(step, *map(self, limits), *others)

    def _matrix(self, node: Any) -> Any:
        if isinstance(node, ElementwiseApplyFunction):
            return self._entrywise(node.function, [self(node.expr)], node)
        if isinstance(node, sympy.FunctionMatrix) and not node.lamda.has(*array_rules.SCALARS, *_BINDERS):
            grids = [record(matrix_steps.grid, self(size), axis == 0) for axis, size in enumerate(node.shape)]
            return self._entrywise(node.lamda, grids, node)
        if (value := array_rules.matrix(node, self)) is not None:
            return value
        if all(size.is_Integer for size in map(sympy.sympify, node.shape)):
            explicit = node.as_explicit()
            if not explicit.has(node):
                return self(explicit)
        raise NotImplementedError(f"nf.lambdify does not know {type(node).__name__}")

    def _entrywise(self, function: Any, matrices: list[Any], node: Any) -> Any:
        scalars = {x: per_matrix(value) for x, value in self._known.items() if not isinstance(x, ARRAY_SYMBOLS)}
        inner = self._within(scalars | dict(zip(function.variables, matrices, strict=True)))
        return record(matrix_steps.filled, inner(function.expr), *map(self, node.shape))


def _name(symbol: Any) -> Any:
    """A `Dummy` is like no other symbol, whatever its name."""
    label = getattr(symbol, "label", symbol)
    return label if isinstance(label, sympy.Dummy) else str(getattr(label, "name", label))


def _as_matrix(symbol: Any, value: Any) -> Expr:
    return record(matrix_steps.as_matrix, value, symbol.rows == 1, symbol.cols == 1)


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
