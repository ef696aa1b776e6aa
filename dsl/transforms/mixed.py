"""Numbers whose type depends on the path taken, such as `x[i] if x[i] > 0 else 0`.

A kernel holds one in the common type. It may be used only where that gives Python's result on every path.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import DType
from ..array.primitives import fails_if
from ..array.scalars import PYTHON_NUMBERS, Number
from ..array.symbols import Exit, Lower, Symbol, real
from ..array.trace import current_trace
from ..operators import COMPARISONS
from ..tape.recorder import Ref
from .numbers import Form, array_of, form_of

TWO_TYPES = "a number whose type depends on the path, where that would show"

_ALIKE_ON_DOUBLES = ("add", "sub", "mul", "truediv", "neg", "pos", "abs", *COMPARISONS)


class Plain(NamedTuple):
    """A Python number that a variable holds on some paths."""

    kind: type
    value: Any = None  # a constant, or the register that the tape reads it into; None if a kernel computes it

    def constant(self) -> Any:
        if self.value is None:
            raise Exit(TWO_TYPES)
        return current_trace().pin(self.value) if type(self.value) is Ref else self.value

    def fits(self, dtype: DType) -> bool:
        """Whether the dtype holds it exactly."""
        own = np.dtype(self.kind)
        if own == dtype or (self.kind is not int and np.can_cast(own, dtype)):
            return True
        return self.value is not None and np.array(constant := self.constant()).astype(dtype).item() == constant


class Mixed(Symbol):
    """`number`, which has the common type; but on some paths Python has one of `others` instead."""

    __slots__ = ("number", "others")

    def __init__(self, number: Any, others: frozenset[Plain]) -> None:
        self.number, self.others = number, others

    @property
    def dtype(self) -> DType:
        return form_of(self.number).dtype

    def exactly(self) -> Any:
        """For a use in which only its value counts."""
        if not all(other.fits(self.dtype) for other in self.others):
            raise Exit(TWO_TYPES)
        return self.number

    def stored_as(self, dtype: DType) -> Any:
        if not np.can_cast(self.dtype, dtype, "same_kind"):  # whether that raises depends on the type
            raise Exit(TWO_TYPES)
        return self.number if dtype == self.dtype else self.exactly()

    def _lower(self, lower: Lower) -> Ref:
        """A total that is no longer what it began as has the common type."""
        for other in self.others:
            fails_if(array_of(self.exactly()) == other.constant())
        return lower(self.number)


def mixed(number: Any, others: Iterable[Plain]) -> Any:
    return Mixed(number, found) if (found := frozenset(others)) else number


def number_of(value: Any) -> Any:
    return value.number if type(value) is Mixed else value


def others_of(value: Any, common: Form) -> frozenset[Plain]:
    """What Python may have instead, when a value is held in the common form."""
    found = set(value.others if type(value) is Mixed else ())
    own = form_of(number := number_of(value))
    if own.kind == "weak" and (own.kind, own.dtype) != (common.kind, common.dtype):
        known = number._ref if type(number) is Number else number if type(number) in PYTHON_NUMBERS else None
        found.add(Plain(number.__class__, known))
    elif own.dtype != common.dtype:
        raise Exit(TWO_TYPES)
    if common.dtype.kind in "iu" and not all(other.fits(common.dtype) for other in found):
        raise Exit(TWO_TYPES)
    return frozenset(found)


def others_after(function: Any, stem: str | None, operands: Sequence[Any]) -> Iterable[Plain]:
    """What Python may have in place of an operator's or a ufunc's result, if that is made of the common types."""
    numbers = list(map(number_of, operands))
    choices = [[x.number, *x.others] if type(x) is Mixed else [x] for x in operands]
    is_weak, dtype = _promoted(numbers)
    for case in islice(product(*choices), 1, None):
        others = [(x, each.dtype) for x, each in zip(case, operands, strict=True) if type(x) is Plain]
        if _promoted(case) == (is_weak, dtype):  # then the operation itself converts them
            if not all((held == dtype and not is_weak) or x.fits(held) for x, held in others):
                raise Exit(TWO_TYPES)
        elif stem in _ALIKE_ON_DOUBLES and all(x.kind is float and held == dtype == np.float64 for x, held in others):
            fails_if(stem == "truediv" and array_of(numbers[1]) == 0)
            yield Plain(bool if stem in COMPARISONS else float)
        else:
            yield from _on_constants(function, case, numbers)


def _promoted(operands: Sequence[Any]) -> tuple[bool, DType]:
    """Whether all are Python's numbers, and the dtype that they meet in."""
    kinds = [x.kind if type(x) is Plain else x.__class__ for x in operands]
    types = [kind() if kind in PYTHON_NUMBERS else x.dtype for kind, x in zip(kinds, operands, strict=True)]
    return all(kind in PYTHON_NUMBERS for kind in kinds), np.result_type(*types)


def _on_constants(function: Any, case: Sequence[Any], numbers: Sequence[Any]) -> Iterable[Plain]:
    """Makes the call as Python would and as the kernel will, to see that they agree."""
    constants = [x.constant() if type(x) is Plain else real(x) for x in case]
    pythons = function(*constants)
    ours = function(*(number.__class__(x) for number, x in zip(numbers, constants, strict=True)))
    is_held = np.can_cast(type(pythons), type(ours), "same_kind") and np.array(ours).item() == pythons
    if not is_held or np.signbit(np.real(ours)) != np.signbit(np.real(pythons)):
        raise Exit(TWO_TYPES)
    if type(pythons) is not type(ours):
        if type(pythons) not in PYTHON_NUMBERS:
            raise Exit(TWO_TYPES)
        yield Plain(type(pythons), pythons)
