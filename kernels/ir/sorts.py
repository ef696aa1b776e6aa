"""The nodes that put an axis in order. A `Sort` stays whole until passes/sorts.py has seen which ranks are wanted."""

from __future__ import annotations

from typing import Self

from .graph import INDEX, Node

LONGEST_SHORT = 16  # an axis up to this is always sorted in registers
LONGEST_ON_GPU = 32  # a longer one goes to CuPy
MOST_SELECTED = 64

# The ops of `Ranked`, and roughly the instructions that each spends on an element. Few elements get into a selection.
SORTS = {"sort": 12, "smallest": 3, "largest": 3, "argsort": 24, "argsmallest": 6, "arglargest": 6}


class Sort(Node):
    """NumPy's "sort" or "argsort" along `axis`. NaN comes last. Unless `is_stable`, ties may change places."""

    __slots__ = ("op", "axis", "is_stable")  # noqa: RUF023
    op: str
    axis: int
    is_stable: bool

    def __new__(cls, op: str, operand: Node, axis: int, is_stable: bool) -> Self:
        return cls._make(operand.dtype if op == "sort" else INDEX, operand.shape, (operand,), op, axis, is_stable)


class Ranked(Node):
    """The `count` "smallest" or "largest" along `axis`, in ascending order, as a kernel makes them.

    "sort" keeps all, and takes its operands as if they were joined along the axis. An op that starts with "arg" takes
    keys that are not NaN, and a label for each. It gives the labels, ordered by key and then by label.
    """

    __slots__ = ("op", "axis")  # noqa: RUF023
    op: str
    axis: int

    def __new__(cls, op: str, axis: int, count: int, *operands: Node) -> Self:
        shape = operands[0].shape
        return cls._make(operands[-1].dtype, (*shape[:axis], count, *shape[axis + 1 :]), operands, op, axis)


def is_few(count: int, length: int) -> bool:
    """Whether keeping `count` elements of a row as it goes by is quicker than sorting the row."""
    return count < length and (count <= 8 or (count <= MOST_SELECTED and 2 * count * count <= length))
