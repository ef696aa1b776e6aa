"""Local rewrites: each gives the same bits for less work, or removes a case that fusion would have to know."""

from __future__ import annotations

from math import prod

import numpy as np

from ..ir.graph import (
    Carried,
    Constant,
    Empty,
    Graph,
    Input,
    Map,
    Node,
    Overwrite,
    Recurrence,
    Reduce,
    Reshape,
    Result,
    Scan,
    Scatter,
    Section,
    Slot,
    Update,
    View,
    Zeros,
    cast,
    domain_of,
)
from ..ir.lengths import is_surely
from ..ir.nest import FEWEST_REGROUPED, is_arg
from ..ir.ops import identity
from ..ir.regions import around, arrangement, beneath, broadcast, order_of, transpose, view, whole
from ..ir.rewriting import rewrite, rewrite_elementwise, rewrite_from
from ..ir.target import Target
from .powers import reduce_power
from .reshapes import reshape
from .widening import is_too_narrow, widened

LARGE_FILL = 1 << 15
LARGE_ZEROS = 4 << 20  # bytes; for less, filling recycled memory is quicker than asking the system for clean pages


def simplify(graph: Graph, target: Target) -> Graph:
    return graph.with_roots(rewrite(graph.roots, lambda node: _simplified(node, target)))


def _simplified(node: Node, target: Target) -> Node:
    if 0 in node.shape:
        return Empty(node.dtype, node.shape)
    match node:
        case Map(op="power", operands=(base, Constant() as exponent)):
            return reduce_power(base, exponent, target.has_fma) or node
        case Map(op="divide", operands=(x, Constant() as by)) if node.dtype.kind == "f" and by.value in (2, 4, 8):
            return Map("multiply", node.dtype, x, Constant(1 / by.value, node.dtype))
        case Map() if is_too_narrow(node):
            return widened(node)
        case View():
            part = view(node.operands[0], node.region)
            return _last_state(part) or part
        case Carried(operands=(Recurrence() as recurrence,)) if node.shape[recurrence.axis] == 1:
            slots: dict[Node, Node] = {Slot(k, x.dtype): x for k, x in enumerate(recurrence.operands)}
            return broadcast(rewrite_elementwise(recurrence.step, slots)[node.number], node.shape)
        case Reshape():
            return reshape(node.operands[0], node.shape)
        case Reduce():
            return _simplified_fold(node)
        case Scan() if node.shape[node.axis] == 1:
            return node.operands[0]
        case Update() | Scatter() if 0 in domain_of(node):
            return node.operands[0]
    return node


def _last_state(node: Node) -> Node | None:
    """A view of nothing but a recurrence's last step, as a fold, so that the other steps need not be stored."""
    match node:
        case View(operands=(Carried(operands=(Recurrence(axis=axis),)) as carried,), region=(shape, starts, steps)):
            if not any(steps[axis]) and is_surely(starts[axis], carried.shape[axis] - 1):
                rest = Section(shape, starts[:axis] + starts[axis + 1 :], steps[:axis] + steps[axis + 1 :])
                return view(Reduce("last", carried, (axis,)), rest)
    return None


def _simplified_fold(node: Reduce) -> Node:
    (operand,) = node.operands
    if 0 in operand.shape:
        return broadcast(Constant(0 if node.op == "add" else identity(node.op, node.dtype), node.dtype), node.shape)
    lengths = [operand.shape[axis] for axis in node.axes if operand.shape[axis] != 1]
    kept = [axis for axis in range(len(operand.shape)) if axis not in node.axes]
    if not lengths:
        if is_arg(node.op):
            return broadcast(Constant(0, node.dtype), node.shape)
        axes = [kept.index(axis) if axis in kept else None for axis in range(len(operand.shape))]
        start = Constant(0 if node.op == "add" else identity(node.op, node.dtype), node.dtype)
        return Map(node.op, node.dtype, start, view(operand, arrangement(node.shape, axes)))
    if is_arg(node.op) and operand.dtype.itemsize <= 4 and prod(lengths) < 2**31:  # a narrow position doubles the lanes
        return cast(Reduce(node.op, operand, node.axes, np.dtype(np.int32)), node.dtype)
    in_order = node.dtype.kind in "fc" and (
        node.op == "multiply" or (node.op == "add" and prod(lengths) < FEWEST_REGROUPED)
    )
    if in_order and len(lengths) > 1:  # a fold of folds would regroup the terms
        axes_in_memory = order_of(operand.strides) if isinstance(operand, Input) else range(len(operand.shape))
        last = transpose(operand, (*kept, *(axis for axis in axes_in_memory if axis in node.axes)))
        return Reduce(node.op, reshape(last, (*node.shape, prod(lengths))), (len(kept),))
    return node


def settle_writes(graph: Graph) -> Graph:
    """Makes each written array a chain of updates that starts at its own memory, and each other chain start empty."""
    writes = [write for write in graph.writes if write.node is not write.target and write.target.size]
    origins: dict[Node, Input] = {}
    for node, target in writes:
        while isinstance(node, Overwrite) and isinstance(node.operands[0], Overwrite):
            node = node.operands[0]
        if isinstance(node, Overwrite) and node.operands[0] is not target:
            origins.setdefault(node, target)
    graph = graph._replace(writes=tuple(writes))
    untouched = set(map(_start_of_sparse_zeros, graph.results))

    def rule(old: Node, node: Node) -> Node:
        if not isinstance(node, Overwrite):
            return node
        base, *others = node.operands
        if old in origins:
            base = _overwritten(origins[old], base)
        elif old in untouched:
            base = Zeros(node.dtype, node.shape)
        elif isinstance(node, Update):
            base = _fill_around(base, node)
        return node.with_operands((base, *others))

    graph = graph.with_roots(rewrite_from(graph.roots, rule))
    results = [Zeros(x.dtype, x.shape) if x in untouched and is_zeros(x) else x for x, _ in graph.results]
    copied = [Map("copy", node.dtype, node) if isinstance(node, Input) else node for node in results]
    return graph.with_roots([*copied, *(_overwritten(target, node) for node, target in graph.writes)])


def is_zeros(node: Node) -> bool:
    return isinstance(fill := beneath(node), Constant) and not any(fill.bits)


def _start_of_sparse_zeros(result: Result) -> Node | None:
    """If the result is a large array of zeros that is barely written: its first update, or with none, itself."""
    node, order = result
    if node.nbytes < LARGE_ZEROS or list(order) not in (sorted(order), sorted(order, reverse=True)):
        return None
    first, written = node, 0
    while isinstance(node, Overwrite):
        written += prod(domain_of(node))
        first, node = node, node.operands[0]
    return first if is_zeros(node) and 8 * written <= node.size else None


def _overwritten(target: Input, value: Node) -> Node:
    origin = value
    while isinstance(origin, Overwrite):
        origin = origin.operands[0]
    return value if origin is target else Update(target, whole(target.shape), value)


def _fill_around(base: Node, update: Update) -> Node:
    """Of a constant array that is mostly overwritten at once, only the rest needs the constant."""
    fill = beneath(base)
    if not isinstance(fill, Constant) or base.size < LARGE_FILL or 2 * prod(update.region.shape) < base.size:
        return base
    base = Empty(base.dtype, base.shape)
    for rest in around(update.region, base.shape):
        base = Update(base, rest, fill)
    return base
