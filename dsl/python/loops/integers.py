"""Numbers that change from step to step, and the integers among them as lengths."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....kernels.ir.graph import BOOL, INDEX, Constant, DType, LengthValue, Map, Node, cast, length_value, walk
from ....kernels.ir.lengths import Integer, Length, example, symbol
from ....kernels.ir.ops import OPS
from ....kernels.ir.ranges import value_range
from ....kernels.loops.bounds import interval
from ....kernels.loops.routine import Variable
from ...array.arrays import Traced
from ...array.primitives import node_of
from ...array.scalars import Number, is_number
from ...array.symbols import Exit
from ...tape.recorder import Ref
from .writing import LoopTrace, compared

DOUBLE: DType = np.dtype(np.float64)
TYPICAL = 8  # the example of an integer that nothing is known of
MOST_CHOICES = 32  # values that a path may be split by

_ON_LENGTHS = ("add", "subtract", "multiply")


class Varying(Ref):
    """Takes a register's place for a Python number that only the routine has. Its `value` shows only its type.

    `node` may have any dtype that holds the number exactly.
    """

    __slots__ = ("node",)

    def __init__(self, kind: type, node: Node) -> None:
        self.value, self.origin, self.node = kind(1), 0, node

    @property
    def register(self) -> int:  # type: ignore[override]
        raise Exit("a number that changes from step to step")

    @property
    def is_constant(self) -> bool:
        return False


def python_number(kind: type, node: Node) -> Any:
    return kind(node.value.item()) if type(node) is Constant else Number(Varying(kind, node))


def python_integer(n: Integer) -> Any:
    return Number(Varying(int, LengthValue(n))) if type(n) is Length else n


def is_varying(value: Any) -> bool:
    return type(value) is Traced or (type(value) is Number and type(value._ref) is Varying)


def is_single(value: Any) -> bool:
    """Whether this is a number, of Python's or of NumPy's, and no array."""
    return is_number(value) or (type(value) is Traced and value._scalar)


def fits(n: Integer, bits: int = 63) -> bool:
    low, high = interval(n)
    return -(1 << bits) <= low and high < 1 << bits


class Integers:
    def __init__(self, trace: LoopTrace) -> None:
        self.trace = trace
        self.lengths: dict[Any, Integer] = {}  # of variables and parameters
        self.positions: dict[tuple[Integer, Integer], Length] = {}  # by index and length
        self.examples: dict[Node, Any] = {}  # of the elements that are loaded

    def exact(self, number: Any) -> Node:
        """A node that holds any number, of Python's or of NumPy's, exactly."""
        if type(number) is Traced:
            return node_of(number)
        if type(number) is not Number:
            return Constant(number, np.dtype(type(number)))
        if type(ref := number._ref) is Varying:
            return ref.node
        return length_value(self.length(number)) if type(ref.value) is int else self.trace.parameter(ref)

    def length(self, integer: Any, may_fix: bool = False) -> Integer:
        """With `may_fix`, a small integer of the caller's may be written into the code."""
        if type(integer) is Length:
            return integer
        if not isinstance(integer, int | np.integer) and not (type(integer) is Traced and not integer.shape):
            raise TypeError("an integer is required")
        if type(integer) is Traced and integer.dtype.kind not in "iu":
            raise TypeError("an integer is required")
        ref: Any = getattr(integer, "_ref", None)
        if ref is None and type(integer) is not Traced:
            return int(integer)
        if is_varying(integer) or type(ref.value) is bool:
            return self.of_node(self.exact(integer))
        if (ref, may_fix) not in self.lengths:
            whole = ref if type(ref.value) is int else self.trace.tape.read(int, ref)
            origin = hash((ref.origin, "length")) if may_fix else None
            self.lengths[ref, may_fix] = self.trace.length_given(self.trace.parameter(whole), whole.value, origin)
        return self.lengths[ref, may_fix]

    def of_node(self, node: Node) -> Integer:
        if isinstance(node, LengthValue | Constant):
            return node.length if type(node) is LengthValue else int(node.value)  # type: ignore[union-attr]
        if node in self.lengths:
            return self.lengths[node]
        if type(node) is Map and node.dtype == INDEX and node.op in _ON_LENGTHS and _is_affine(node):
            left, right = map(self.of_node, node.operands)
            result = left + right if node.op == "add" else left - right if node.op == "subtract" else left * right
            if fits(result):
                return result
        if node.dtype == np.uint64:
            self.trace.bail(Map("greater", BOOL, node, Constant(2**63 - 1, node.dtype)))
        low, high = (
            (0, 1) if node.dtype == BOOL else value_range(node) if node.dtype.kind in "iu" else (-(2**53), 2**53)
        )
        length = self.opaque(cast(node, INDEX), [low], [min(high, 2**63 - 1) if type(high) is int else high])
        return self.lengths.setdefault(node, length) if type(node) is Variable and node.dtype == INDEX else length

    def opaque(self, node: Node, lows: list[Integer], highs: list[Integer]) -> Length:
        """A new symbol for the value of an int64 node."""
        lows, highs = [*lows, *(interval(n)[0] for n in lows)], [*highs, *(interval(n)[1] for n in highs)]
        typical = min([int(self.example_of(node)), *map(example, highs)])
        typical = max([typical, *map(example, lows)])
        return symbol(self.trace.held(node), typical, dict.fromkeys(lows), dict.fromkeys(highs))

    def example_of(self, node: Node) -> Any:
        """Two lengths are taken to be equal only if their examples are, so those had better be true to the data."""
        values: dict[Node, Any] = {}
        for each in walk([node]):
            operands = [values[operand] for operand in each.operands]
            if isinstance(each, Constant | LengthValue):
                value = each.value if type(each) is Constant else each.length.example  # type: ignore[union-attr]
            elif type(each) is Map and (function := np.where if each.op == "where" else OPS[each.op].ufunc):
                value = function(*operands)
            else:
                value = np.real(operands[0]) if type(each) is Map else self.examples.get(each, TYPICAL)
            values[each] = np.asarray(value).astype(each.dtype)
        return values[node]

    def position(self, index: Integer, length: Integer) -> Integer:
        """An index as Python means it, checked to be in range."""
        trace = self.trace
        if trace.holds(index):
            trace.require(length - 1 - index)
            return index
        if trace.holds(-1 - index):
            trace.require(index + length)
            return index + length
        position = self.positions.get((index, length))
        if position is not None and any(position is fact for fact in trace.facts):  # this path has checked it
            return position
        given, size = length_value(index), length_value(length)
        wrapped = Map("where", INDEX, _is_beyond(given, size), Map("add", INDEX, given, size), given)
        position = self.positions[index, length] = self.opaque(wrapped, [0], [length - 1])
        if not (trace.holds(index + length) and trace.holds(length - 1 - index)):
            trace.bail(_is_beyond(length_value(position), size))
        trace.facts += (position,)
        return position

    def choice(self, n: Integer, values: range | None = None) -> int:
        """Splits the path by the value of an integer that has few."""
        low, high = interval(n) if values is None else (values[0], values[-1])
        if high - low >= MOST_CHOICES:
            raise Exit("an integer that Python needs")
        return next((k for k in range(low, high) if self.trace.decide(compared("equal", n, k))), high)


def _is_beyond(index: Node, length: Node) -> Node:
    """One comparison finds both an index that is negative and one that is too large."""
    return Map("greater_equal", BOOL, cast(index, np.dtype(np.uint64)), cast(length, np.dtype(np.uint64)))


def _is_affine(node: Node) -> bool:
    """Whether each operand already is a length, or is cheap to take for one."""
    return all(
        isinstance(x, LengthValue | Constant | Variable) or (type(x) is Map and x.op in _ON_LENGTHS)
        for x in node.operands
    )
