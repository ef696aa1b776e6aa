"""Gives each chain of matrix products its cheapest order, with a check that the new order lost few digits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ..ir.graph import BOOL, Constant, DType, Graph, Map, Matmul, Node, Reduce, Shape, View, cast, length_value, walk
from ..ir.lengths import example, is_symbolic
from ..ir.regions import flipped, with_new_axis
from ..ir.rewriting import rewrite_from
from .verdicts import with_verdict

MODERATE_LOSS, SEVERE_LOSS = 12, 32  # bits, to cancellation
MOST_MEAN_LOSS = 64.0
FEW_VECTORS = 2  # for so few, the exact bound on a product's terms, which zeros do not mislead, is cheap too


class Factor(NamedTuple):
    node: Node
    is_transposed: bool


class Chain(NamedTuple):
    factors: list[Factor]
    scalings: list[tuple[str, tuple[Node, ...]]]  # an op, and its operands after the matrix
    links: list[Node]  # the nodes that it is written with


class Checks(NamedTuple):
    conditions: list[Node]  # all must hold
    row_losses: list[Node]  # as results, each can share the kernel that makes its product


def reorder_chains(graph: Graph) -> tuple[Graph, list[str]]:
    """If a chain of floats changes, the graph gains results. The last says whether the rest may be trusted.

    When that is false the writes leave memory as it was, and the written order has to run.
    """
    order = walk(graph.roots)
    users = Counter([*graph.roots, *(operand for node in order for operand in node.operands)])
    chains: dict[Node, Chain] = {}
    inside: set[Node] = set()
    for node in reversed(order):
        if isinstance(node, Matmul) and node not in inside and node.dtype != np.float16:
            chains[node] = _chain_at(node, users)
            inside.update(chains[node].links)
    if all(len(chain.factors) < 3 for chain in chains.values()):
        return graph, []
    new: dict[Node, Node] = {}
    checks = Checks([], [])
    notes: list[str] = []

    def rule(old: Node, node: Node) -> Node:
        if old in chains and len(chains[old].factors) > 2:
            node = _reordered(chains[old], new, checks, notes) or node
        return new.setdefault(old, node)

    graph = graph.with_roots(rewrite_from(graph.roots, rule))
    return with_verdict(graph, checks.conditions, checks.row_losses) if checks.conditions else graph, notes


def _chain_at(top: Matmul, users: Mapping[Node, int]) -> Chain:
    chain = Chain([], [], [])
    pending = [Factor(top, False)]
    while pending:
        factor = pending.pop()
        node, is_transposed = factor
        wrappers, scalings = [], []
        while users[node] == 1 and not isinstance(node, Matmul):
            wrappers.append(node)
            if isinstance(node, View) and len(node.operands[0].shape) > 1 and flipped(node.operands[0]) is node:
                node, is_transposed = node.operands[0], not is_transposed
            elif isinstance(node, Map) and (operands := _as_scaling(node)):
                scalings.append((node.op, operands[1:]))
                node = operands[0]
            else:
                break
        if isinstance(node, Matmul) and (node is top or users[node] == 1):
            chain.links.extend([*wrappers, node])
            chain.scalings.extend(scalings)
            pending += [Factor(x, is_transposed) for x in node.operands[:: 1 if is_transposed else -1]]
        else:
            chain.factors.append(factor)
    return chain


def _as_scaling(node: Map) -> tuple[Node, ...] | None:
    """The matrix and then the scalar, if the node only scales a matrix."""
    operands = node.operands[::-1] if node.op == "multiply" and not node.operands[0].shape else node.operands
    return (
        operands if node.op in ("multiply", "divide", "negative") and not any(x.shape for x in operands[1:]) else None
    )


def _reordered(chain: Chain, new: Mapping[Node, Node], checks: Checks, notes: list[str]) -> Node | None:
    factors = [flipped(new[node]) if is_transposed else new[node] for node, is_transposed in chain.factors]
    written = sum(link.size * link.operands[0].shape[-1] for link in chain.links if isinstance(link, Matmul))
    cost, cuts = cheapest_order([factor.shape for factor in factors])
    if cost >= written or any(not factor.size for factor in factors):
        return None
    saving = f"from {example(written):,} multiplications to {example(cost):,.0f}"
    notes.append(f"a chain of {len(factors)} matrices was reordered, {saving}")
    spans, pending = [], [(0, len(factors) - 1)]
    while pending:
        first, last = pending.pop()
        if first < last:
            spans.append((first, cut := int(cuts[first, last]), last))
            pending += [(first, cut), (cut + 1, last)]
    made: dict[tuple[int, int], Node] = {(k, k): factor for k, factor in enumerate(factors)}
    for first, cut, last in reversed(spans):
        result = made[first, last] = Matmul(made[first, cut], made[cut + 1, last])
        if result.dtype.kind in "fc":
            losses = _losses(result, is_final=last - first == len(factors) - 1 and not chain.scalings)
            total = Reduce("add", losses, tuple(range(len(losses.shape))))
            checks.conditions.append(_is_less(total, _scaled(MOST_MEAN_LOSS, result.size, total.dtype)))
            checks.row_losses.append(losses)
    scaled: Node = result
    for op, scalars in chain.scalings:
        scaled = Map(op, result.dtype, scaled, *(new[scalar] for scalar in scalars))
        if result.dtype.kind in "fc":
            checks.conditions.extend(c for scalar in scalars for c in _is_moderate(new[scalar], len(chain.scalings)))
    return scaled


def cheapest_order(shapes: Sequence[Shape]) -> tuple[Any, np.ndarray[tuple[int, int], np.dtype[np.intp]]]:
    """The fewest multiplications, and for each run of factors the last one that goes in its left half."""
    count, rank, number = len(shapes), max(map(len, shapes)), object if is_symbolic(tuple(shapes)) else float
    sides = np.fromiter([shapes[0][-2], *(shape[-1] for shape in shapes)], number)
    leading = [length for shape in shapes for length in ((1,) * rank + shape)[-rank:-2]]
    batches = stacks = np.fromiter(leading, number).reshape(count, rank - 2)
    cost, cuts = np.zeros((count, count), number), np.zeros((count, count), np.intp)
    for length in range(1, count):
        first = np.arange(count - length)[:, None]
        cut, last = first + np.arange(length), first + length
        stacks = np.maximum(stacks[:-1], batches[length:])
        joining = stacks.prod(axis=1, keepdims=True) * sides[first] * sides[cut + 1] * sides[last + 1]
        choices = cost[first, cut] + cost[cut + 1, last] + joining
        cost[first, last] = choices.min(axis=1, keepdims=True)
        cuts[first, last] = first + choices.argmin(axis=1, keepdims=True)
    return cost[0, -1], cuts


def _losses(product: Matmul, is_final: bool) -> Node:
    """For each row, the sum of the factors by which its elements fall short of their terms, where those are large.

    A sum with random signs falls below 2**-n of its largest term about once in 2**n, and is then no better in the
    written order. So by chance the mean loss is about 1, and it is far more if many elements have lost some digits,
    or a few have lost most. The loss is infinite where a sum may have overflowed, or, unless the product is the
    chain's final value, where a term that matters may have been flushed to zero.
    """
    size, info, depth = _size(product), np.finfo(product.dtype), product.operands[0].shape[-1]
    real, largest = info.dtype, _extreme_terms("maximum", *map(_size, product.operands))
    loss: Node = Constant(0, real)
    for bits in (MODERATE_LOSS, min(SEVERE_LOSS, info.nmant - 3)):
        is_lost = _is_less(size, Map("multiply", real, largest, Constant(2.0**-bits, real)))
        loss = Map("where", real, is_lost, Constant(2.0**bits, real), loss)
    in_range = _is_less(largest, Map("divide", real, Constant(info.max, real), _scaled(4, depth, real)))
    if not is_final:
        smallest = _extreme_terms("minimum", *map(_nonzero_size, product.operands))
        is_normal = Map(
            "logical_or", BOOL, _is_less(info.tiny, smallest), _is_less(_scaled(info.tiny, depth, real), size)
        )
        in_range = Map("logical_and", BOOL, in_range, is_normal)
    return Reduce("add", Map("where", real, in_range, loss, Constant(inf, real)), (len(product.shape) - 1,))


def _extreme_terms(op: str, left: Node, right: Node) -> Node:
    """For each element of a product of sizes, a bound on the maximum or the minimum of the terms that it sums."""

    def over_depth(node: Node) -> Node:
        return Reduce(op, node, (len(node.shape) - 2,))

    rows, columns = with_new_axis(left, -1), with_new_axis(right, -3)  # with axes (..., rows, depth, columns)
    if min(left.shape[-2], right.shape[-1]) <= FEW_VECTORS:
        return over_depth(Map("multiply", left.dtype, rows, columns))
    return Map("multiply", left.dtype, over_depth(rows), over_depth(columns))


def _is_moderate(scalar: Node, count: int) -> list[Node]:
    """Scalings now come last, one after another. Together they must not move a value out of range and back."""
    size = _size(scalar)
    limit = 2.0 ** (np.finfo(scalar.dtype).maxexp // 8 / count) if count > 1 else inf
    return [_is_less(1 / limit, size), _is_less(size, limit)]


def _nonzero_size(node: Node) -> Node:
    size = _size(node)
    return Map("where", size.dtype, Map("equal", BOOL, size, Constant(0, size.dtype)), Constant(inf, size.dtype), size)


def _scaled(factor: float, length: int, dtype: DType) -> Node:
    return Map("multiply", dtype, Constant(factor, dtype), cast(length_value(length), dtype))


def _size(node: Node) -> Node:
    return Map("absolute", np.finfo(node.dtype).dtype, node)


def _is_less(small: Node | float, large: Node | float) -> Node:
    (dtype,) = {x.dtype for x in (small, large) if isinstance(x, Node)}
    return Map("less", BOOL, *(x if isinstance(x, Node) else Constant(x, dtype) for x in (small, large)))
