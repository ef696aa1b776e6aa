"""Sums, products and integrals: the steps that bind a variable.

Each holds its body as a program. The body's first argument is the bound variable, and the step's operands after the
two limits are its other arguments.
"""

from __future__ import annotations

import math
import operator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..array import Traced
from ..array.scalars import PYTHON_NUMBERS
from ..operators import OPERATORS
from ..spec import special
from ..spec.interpreter import interpret
from ..spec.program import SpecProgram
from . import steps

FEW_TERMS = 8  # a series that is no longer is written out
MOST_WRITTEN_OUT = 100  # terms; a longer series that cannot be one array operation runs as a Python loop
MOST_STORED = 2**23  # elements in an array of all the terms, where no kernel would fuse it away

_ARITHMETIC = {steps.total, steps.quotient, *(each.function for each in OPERATORS.values() if not each.ufunc.signature)}
_ELEMENTWISE = {steps.piecewise, np.where, np.real, np.imag, np.angle, special.erf, special.erfc, *_ARITHMETIC}


@dataclass(frozen=True)
class Integral:
    body: SpecProgram

    def __call__(self, *operands: Any) -> Any:
        return steps.routed(self._by_quadrature, *operands)

    def _by_quadrature(self, low: Any, high: Any, *others: Any) -> Any:
        from scipy.integrate import quad

        if np.ndim(low) or np.ndim(high):
            raise ValueError("the limits of an Integral must be numbers, not arrays")
        return quad(lambda point: interpret(self.body, [point, *others], operator.call), low, high)[0]


@dataclass(frozen=True)
class Series:
    """A sum or a product over a range of integers that includes both limits."""

    body: SpecProgram
    is_product: bool

    def __call__(self, low: Any, high: Any, *others: Any) -> Any:
        indices = range(operator.index(low), operator.index(high) + 1)
        if len(indices) > FEW_TERMS:
            with suppress(_NotElementwise):
                return self._at_once(indices, others)
        is_nested = any(isinstance(step.function, Series) for step in self.body.steps)
        if len(indices) <= (FEW_TERMS if is_nested else MOST_WRITTEN_OUT):
            return self._term_by_term(indices, *others)
        return steps.routed(self._term_by_term, indices, *others)

    def _term_by_term(self, indices: range, *others: Any) -> Any:
        terms = (interpret(self.body, [index, *others], operator.call) for index in indices)
        return reduce(operator.mul, terms, 1) if self.is_product else reduce(operator.add, terms, 0)

    def _at_once(self, indices: range, others: tuple[Any, ...]) -> Any:
        index = _Terms(np.arange(indices.start, indices.stop).astype(object), is_weak=True)
        terms = interpret(self.body, [index, *others], _for_all_terms)
        if not isinstance(terms, _Terms):
            raise _NotElementwise
        result = (np.prod if self.is_product else np.sum)(terms.values, axis=0)
        return result.item() if terms.is_weak and isinstance(result, np.generic) else result


class _NotElementwise(Exception):
    """A series must be computed term by term."""


@dataclass(frozen=True)
class _Terms:
    """A value that depends on the index, for all indices along a new first axis.

    A weak one stands for Python numbers. Weak integers are kept as Python's own, since `k**4` soon outgrows int64.
    """

    values: Any
    is_weak: bool = False


def _for_all_terms(function: Any, /, *operands: Any, **options: Any) -> Any:
    if not any(isinstance(x, _Terms) for x in operands):
        return function(*operands, **options)
    if function is steps.element:
        return _gathered(*operands)
    if not _is_elementwise(function, operands):
        raise _NotElementwise
    is_weak = function in _ARITHMETIC and all(map(_is_weak, operands))
    if is_weak and all(_is_exact(x) for x in operands):
        values = function(*(x.values if isinstance(x, _Terms) else operator.index(x) for x in operands), **options)
        return _Terms(values if all(type(value) is int for value in values) else np.array(values.tolist()), is_weak)
    arrays = _aligned(operands, takes_their_dtype=function in _ARITHMETIC or function is steps.piecewise)
    is_fused = function is not steps.in_scipy and any(isinstance(x, Traced) for x in arrays)
    shape = np.broadcast_shapes(*[np.shape(x) for x in arrays])
    if not is_fused and math.prod(shape) > max(MOST_STORED, shape[0]):
        raise _NotElementwise
    return _Terms(function(*arrays, **options), is_weak)


def _is_elementwise(function: Any, operands: tuple[Any, ...]) -> bool:
    if function is steps.in_scipy:
        return steps.is_elementwise_in_scipy(operands[0]) and all(map(_is_plain, operands[1:]))
    is_ufunc = isinstance(function, np.ufunc) and not function.signature
    return (is_ufunc or function in _ELEMENTWISE) and all(map(_is_plain, operands))


def _is_plain(x: Any) -> bool:
    """Labelled and masked arrays have rules of their own for a new axis."""
    return isinstance(x, _Terms | np.generic) or x.__class__ in (np.ndarray, *PYTHON_NUMBERS)


def _is_weak(x: Any) -> bool:
    return x.is_weak if isinstance(x, _Terms) else x.__class__ in PYTHON_NUMBERS


def _is_exact(x: Any) -> bool:
    return x.values.dtype == object if isinstance(x, _Terms) else x.__class__ is int


def _numeric(terms: _Terms) -> Any:
    if not _is_exact(terms):
        return terms.values
    try:
        return terms.values.astype(np.int64)
    except OverflowError:
        return terms.values.astype(np.float64)


def _aligned(operands: tuple[Any, ...], takes_their_dtype: bool) -> list[Any]:
    """The operands as arrays that broadcast, with the index first. Weak ones may take the others' float dtype."""
    rank = max(x.values.ndim - 1 if isinstance(x, _Terms) else np.ndim(x) for x in operands)
    strong = [x.values if isinstance(x, _Terms) else x for x in operands if takes_their_dtype and not _is_weak(x)]
    dtype = np.result_type(*[x.dtype for x in strong], bool)

    def aligned(terms: _Terms) -> Any:
        values = _numeric(terms)
        if terms.is_weak and dtype.kind in "fc":
            values = values.astype(np.result_type(dtype, 1j if values.dtype.kind == "c" else 1.0))
        return values[(slice(None), *[None] * (rank + 1 - values.ndim))]

    return [aligned(x) if isinstance(x, _Terms) else x for x in operands]


def _gathered(array: Any, *index: Any) -> _Terms:
    is_scalar = [x.values.ndim == 1 if isinstance(x, _Terms) else not np.ndim(x) for x in index]
    if array.__class__ is not np.ndarray or not all(is_scalar):
        raise _NotElementwise
    return _Terms(array[tuple(_numeric(x) if isinstance(x, _Terms) else x for x in index)])
