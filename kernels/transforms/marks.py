"""Nodes that tell the transforms something of a value, or that only they know. None is left in a graph that is run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..ir.graph import BOOL, Constant, Map, Node, cast
from ..ir.regions import beneath
from ..ir.repeats import Outcome, Repeat
from ..ir.rewriting import rewrite
from .algebra import apply, times

# The op of a `Map` that is no row: a product which is 0 wherever its first factor is, even if the second is not finite.
ZERO_WINS = "zero_wins"


class NoDerivative(Exception):
    """A derivative would have to pass through `node`, which has none."""

    def __init__(self, node: Node, what: str) -> None:
        self.node, self.what = node, what


class Mark(Node):
    """It has the value of its first operand."""

    __slots__ = ()


class Tag(Mark):
    """Tells one use of a value from every other, so that a derivative can be taken with respect to it alone."""

    __slots__ = ("key",)
    key: Any

    def __new__(cls, value: Node, key: Any) -> Self:
        return cls._make(value.dtype, value.shape, (value,), key)


class StopGradient(Mark):
    """It counts as a constant."""

    __slots__ = ()

    def __new__(cls, value: Node) -> Self:
        return cls._make(value.dtype, value.shape, (value,))


class Opaque(Mark):
    """Code that cannot be differentiated has made it from the other operands. `reason` says which code."""

    __slots__ = ("reason",)
    reason: Any

    def __new__(cls, value: Node, sources: Sequence[Node], reason: Any) -> Self:
        return cls._make(value.dtype, value.shape, (value, *sources), reason)


class Rule(NamedTuple):
    """`backward(residuals, cotangents)` gives a cotangent, or None, for each input."""

    outputs: int
    inputs: int
    backward: Callable[[Sequence[Node], Sequence[Node]], list[Node | None]]


class Custom(Node):
    """A call with a backward pass of the user's. Its operands are the outputs, the inputs and the residuals.

    It is no array itself: each output is read through an `Outcome`.
    """

    __slots__ = ("rule",)
    rule: Rule

    def __new__(cls, rule: Rule, *operands: Node) -> Self:
        return cls._make(BOOL, (), operands, rule)

    @property
    def outcomes(self) -> list[Node]:
        return [Outcome(self, k, output) for k, output in enumerate(self.operands[: self.rule.outputs])]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.operands[self.rule.outputs :][: self.rule.inputs]

    @property
    def residuals(self) -> tuple[Node, ...]:
        return self.operands[self.rule.outputs + self.rule.inputs :]


def zero_wins(left: Node, right: Any) -> Node:
    if not isinstance(right, Node) or (isinstance(fixed := beneath(right), Constant) and np.isfinite(fixed.value)):
        return times(left, right)
    dtype = np.promote_types(left.dtype, right.dtype)
    return Map(ZERO_WINS, dtype, cast(left, dtype), cast(right, dtype))


def unmarked(roots: Sequence[Node]) -> list[Node]:
    def rule(node: Node) -> Node:
        if isinstance(node, Outcome) and isinstance(call := node.operands[0], Custom):
            return call.operands[node.number]
        if isinstance(node, Map) and node.op == ZERO_WINS:
            left, right = node.operands
            return apply("where", apply("equal", left, 0), 0, apply("multiply", left, right))
        if isinstance(node, Repeat):
            step = node.step.with_roots(unmarked(node.step.roots))
            return Repeat._make(BOOL, (), node.operands, step, *(getattr(node, name) for name in node.__slots__[1:]))
        return node.operands[0] if isinstance(node, Mark) else node

    return rewrite(list(roots), rule)
