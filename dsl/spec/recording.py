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
from .expr import Expr, expressions_in, operands_of, term_of
from .program import MAX_STEPS, Argument, Operation, Program, Ref, with_leaves

_OPERATORS = {getattr(operator, f"__{row.operator}__") for row in OPS.values() if row.operator}


def program_of(outputs: Any, signature: Sequence[Expr] | None = None) -> Program:
    """The record of `outputs`. Its arguments are `signature`, or else the ones that it uses, in creation order."""
    term = term_of(outputs)
    nodes = _ordered(expressions_in(term))
    used = {node: node._origin for node in nodes if isinstance(node._origin, Argument)}
    arguments = _declared(signature, used) if signature is not None else dict(sorted(used.items(), key=_creation))
    if repeated := [name for name, uses in Counter(a.name for a in arguments.values()).items() if uses > 1]:
        raise ValueError(f"duplicate arg name: {repeated[0]}")

    refs = {key: Ref(index) for index, key in enumerate(arguments)}

    def numbered(leaf: Any) -> Any:
        return refs[leaf] if isinstance(leaf, Expr) else leaf

    steps: list[Operation] = []
    earlier: dict[Operation, Ref] = {}
    visible = _visible(expressions_in(term))
    for node in nodes:
        if isinstance(origin := node._origin, Operation):
            step = Operation(origin.function, with_leaves(origin.args, numbered), with_leaves(origin.kwargs, numbered))
            new = Ref(len(arguments) + len(steps))
            refs[node] = new if node in visible else earlier.setdefault(step, new)
            if refs[node] is new:
                steps.append(step)
    dense = tuple(argument._replace(index=index) for index, argument in enumerate(arguments.values()))
    return Program(dense, tuple(steps), with_leaves(term, numbered))


def _creation(item: tuple[Expr, Argument]) -> int:
    return item[1].index


def _ordered(roots: list[Expr]) -> list[Expr]:
    visits = count(1)

    def operands(node: Expr) -> list[Expr]:
        if next(visits) > MAX_STEPS:
            raise ValueError(f"a spec may hold {MAX_STEPS:,} operations at most: split it, or use nf.jit")
        return operands_of(node)

    return walk(roots, operands)


def _visible(outputs: list[Expr]) -> set[Expr]:
    """The values whose memory a caller may see. Equal ones must stay apart, or two results would be one array."""

    def may_be_views_of(node: Expr) -> list[Expr]:
        function = getattr(node._origin, "function", None)
        return [] if isinstance(function, np.ufunc) or function in _OPERATORS else operands_of(node)

    return set(walk(outputs, may_be_views_of))


def _declared(signature: Sequence[Expr], used: dict[Expr, Argument]) -> dict[Expr, Argument]:
    arguments: dict[Expr, Argument] = {}
    for expression in signature:
        if not isinstance(expression, Expr) or not isinstance(expression._origin, Argument):
            raise TypeError(f"args= takes only what nf.arg returns, not {expression!r}")
        if expression in arguments:
            raise ValueError(f"duplicate arg name: {expression._origin.name}")
        arguments[expression] = expression._origin
    if absent := sorted(argument.name for key, argument in used.items() if key not in arguments):
        raise ValueError(f"the expression uses args that args= does not list: {', '.join(absent)}")
    return arguments
