"""What symbols ask of a compiled loop: the answers to `LoopBody`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....kernels.ir.graph import DType, Node
from ....kernels.ir.lengths import Integer, Length
from ...array.arrays import Traced
from ...array.scalars import Number, calculate
from ...array.selecting import BasicKey, InRange
from ...array.storage import Storage
from ...array.symbols import Exit, NeedsValue, leaves
from ...array.windows import Window
from ...tape.recorder import Ref
from .integers import is_varying, python_integer
from .memory import Arrays
from .numbers import Arithmetic
from .writing import LoopTrace


class Body:
    def __init__(self, trace: LoopTrace, append: Callable[[Any, Any], None]) -> None:
        self.trace, self.append = trace, append
        self.arithmetic = Arithmetic(trace)
        self.arrays = Arrays(trace, self.arithmetic)
        self.converted: set[Ref] = set()  # the lists that are read as arrays

    def storage(self, layout: Window, dtype: DType, node: Node) -> Storage:
        return self.arrays.storage(layout, dtype, node)

    def array(self, source: Ref) -> Traced:
        return self.arrays.array(source)

    def node(self, number: Any, dtype: DType) -> Node:
        return self.arithmetic.node(number, dtype)

    def length(self, integer: Any) -> Any:
        if type(integer) is Traced and integer.shape:
            return integer._value()
        if not isinstance(integer, int | np.integer | np.ndarray) or isinstance(integer, bool):
            return self.value(integer)
        return self.arithmetic.length(integer, may_fix=True)

    def number(self, length: Length) -> Any:
        return python_integer(length)

    def calculate(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        found = list(leaves((args, kwargs)))
        if not any(is_varying(leaf) or type(leaf) is Length for leaf in found):
            return NotImplemented
        args = tuple(python_integer(x) if type(x) is Length else x for x in args)
        return self.arithmetic.calculate(function, args, kwargs)

    def may_guard(self, ref: Ref) -> bool:
        """A value that has been seen to change is read at run time instead."""
        if ref.origin not in self.trace.volatile:
            self.trace.needed_values.append(ref)
        return ref.origin not in self.trace.volatile

    def value(self, number: Any) -> Any:
        if not is_varying(number) and self.may_guard(number._ref):
            return number._ref.value
        kind = number.dtype.type if type(number) is Traced else number.__class__
        if (known := self.trace.known(self.arithmetic.exact(number))) is not None:
            return kind(known)
        if issubclass(kind, bool | np.bool_):
            return kind(self.trace.decide(self.arithmetic.truth(number)))
        if issubclass(kind, int | np.integer):
            return kind(self.arithmetic.choice(self.arithmetic.length(number)))
        raise NeedsValue("a number that Python needs")

    def truth(self, operand: Any) -> bool:
        if not is_varying(operand):
            flag = operand if operand.__class__ is bool else calculate(bool, operand)
            return bool(self.value(flag) if type(flag) is Number else flag)
        return self.trace.decide(self.arithmetic.truth(operand))

    def key(self, array: Traced, key: Any) -> BasicKey | None:
        parts = list(key) if type(key) is tuple else [key]
        if not all(map(_is_basic, parts)):
            return None
        given = sum(part is not None and part is not ... for part in parts)
        if given > array.ndim:
            raise IndexError("too many indices for array")
        lengths, found = iter(array.shape), list[Any]()
        for part in parts:
            for _ in range((array.ndim - given) * (part is ...)):
                next(lengths)
            if type(part) is slice:
                found.append(self.bounds(part, next(lengths)))
            else:
                found.append(part if part is None or part is ... else self.position(part, next(lengths)))
        return tuple(found)

    def position(self, index: Any, length: Integer) -> Any:
        index = self.arithmetic.length(index)
        return InRange(self.arithmetic.position(index, length)) if Length in (type(index), type(length)) else index

    def bounds(self, part: slice, length: Integer) -> tuple[Any, ...]:
        """A bound that is known to lie within the axis needs no clamping."""
        start, stop = (None if end is None else self.arithmetic.length(end) for end in (part.start, part.stop))
        for end in (start, stop):
            if type(end) is Length and self.trace.varies(end) and self.trace.holds(end):
                self.trace.holds(length - end)
        if type(start) is Length and self.trace.varies(gap := (length if stop is None else stop) - start):
            self.trace.holds(gap)
        return start, stop, None if part.step is None else operator.index(part.step)


def _is_basic(part: Any) -> bool:
    if isinstance(part, bool | np.bool_):
        raise Exit("a truth value as an index")
    return part is None or part is ... or type(part) in (slice, Length) or isinstance(part, int | np.integer)
