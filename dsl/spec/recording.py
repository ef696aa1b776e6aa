"""From symbolic expressions to the flat, densely numbered record of a spec."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from ...kernels.ir.graph import walk
from ...kernels.ir.ops import OPS
from .program import MAX_STEPS, Argument, Literal, Operation, SpecProgram, ValueRef, leaves, pack, with_leaves

_OPERATORS = {getattr(operator, f"__{row.operator}__") for row in OPS.values() if row.operator}


class ExprNode:
    """What is recorded of a symbolic array: the argument that it is, or the step that made it."""

    __slots__ = ("_origin",)

    def __init__(self, origin: Argument | Operation) -> None:
        """An argument holds its temporary id as its index. A step holds nodes where a spec's has a `ValueRef`."""
        self._origin = origin


def tree_of(value: Any) -> Any:
    return pack(value, lambda leaf: leaf if isinstance(leaf, ExprNode) else Literal(leaf))


def _nodes_in(tree: Any) -> list[ExprNode]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, ExprNode)]


def operands_of(node: ExprNode) -> list[ExprNode]:
    origin = node._origin
    return [] if isinstance(origin, Argument) else _nodes_in(origin.args) + _nodes_in(origin.kwargs)


def arguments_of(value: Any) -> list[Any]:
    """The symbolic arguments that `value` is made from."""
    return [node for node in walk(_nodes_in(tree_of(value)), operands_of) if isinstance(node._origin, Argument)]


def program_of(outputs: Any, signature: Sequence[ExprNode] | None = None) -> SpecProgram:
    """The record of `outputs`. Its arguments are `signature`, or else the ones that it uses, in creation order."""
    tree = tree_of(outputs)
    nodes = _ordered(_nodes_in(tree))
    used = {node: node._origin for node in nodes if isinstance(node._origin, Argument)}
    arguments = _declared(signature, used) if signature is not None else dict(sorted(used.items(), key=_creation))
    if repeated := [name for name, uses in Counter(a.name for a in arguments.values()).items() if uses > 1]:
        raise ValueError(f"duplicate arg name: {repeated[0]}")

    refs = {key: ValueRef(index) for index, key in enumerate(arguments)}

    def numbered(leaf: Any) -> Any:
        return refs[leaf] if isinstance(leaf, ExprNode) else leaf

    steps: list[Operation] = []
    earlier: dict[Operation, ValueRef] = {}
    visible = _visible(_nodes_in(tree))
    for node in nodes:
        if isinstance(origin := node._origin, Operation):
            step = Operation(origin.function, with_leaves(origin.args, numbered), with_leaves(origin.kwargs, numbered))
            new = ValueRef(len(arguments) + len(steps))
            refs[node] = new if node in visible else earlier.setdefault(step, new)
            if refs[node] is new:
                steps.append(step)
    dense = tuple(argument._replace(index=index) for index, argument in enumerate(arguments.values()))
    return SpecProgram(dense, tuple(steps), with_leaves(tree, numbered))


def _creation(item: tuple[ExprNode, Argument]) -> int:
    return item[1].index


def _ordered(roots: list[ExprNode]) -> list[ExprNode]:
    visits = count(1)

    def operands(node: ExprNode) -> list[ExprNode]:
        if next(visits) > MAX_STEPS:
            raise ValueError(f"a spec may hold {MAX_STEPS:,} operations at most: split it, or use nf.jit")
        return operands_of(node)

    return walk(roots, operands)


def _visible(outputs: list[ExprNode]) -> set[ExprNode]:
    """The values whose memory a caller may see. Equal ones must stay apart, or two results would be one array."""

    def may_be_views_of(node: ExprNode) -> list[ExprNode]:
        function = getattr(node._origin, "function", None)
        return [] if isinstance(function, np.ufunc) or function in _OPERATORS else operands_of(node)

    return set(walk(outputs, may_be_views_of))


def _declared(signature: Sequence[ExprNode], used: dict[ExprNode, Argument]) -> dict[ExprNode, Argument]:
    arguments: dict[ExprNode, Argument] = {}
    for expression in signature:
        if not isinstance(expression, ExprNode) or not isinstance(expression._origin, Argument):
            raise TypeError(f"args= takes only what nf.arg returns, not {expression!r}")
        if expression in arguments:
            raise ValueError(f"duplicate arg name: {expression._origin.name}")
        arguments[expression] = expression._origin
    if absent := sorted(argument.name for key, argument in used.items() if key not in arguments):
        raise ValueError(f"the expression uses args that args= does not list: {', '.join(absent)}")
    return arguments
