"""Rebuilds a graph with some of its nodes or lengths replaced."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any

from .graph import Call, Graph, LengthValue, Map, Node, Result, Write, length_value, walk
from .lengths import Length, substituted

# While this holds a list, each rewrite adds its new nodes, by the old. `nf.explain` follows the user's lines with it.
rewrites: ContextVar[list[dict[Node, Node]] | None] = ContextVar("numfuse.rewrites", default=None)


def rewrite(roots: list[Node], rule: Callable[[Node], Node], given: Mapping[Node, Node] | None = None) -> list[Node]:
    """Rebuilds the graph from the leaves up. `rule` sees each node once, with its operands already rewritten.

    The nodes in `given` become what it says, and nothing beneath them is visited.
    """
    return rewrite_from(roots, lambda _, node: rule(node), given)


def rewrite_from(
    roots: list[Node], rule: Callable[[Node, Node], Node], given: Mapping[Node, Node] | None = None
) -> list[Node]:
    """`rewrite`, for a pass that has analysed the old graph: `rule` is first told which old node it is looking at."""
    new = dict(given or {})
    for old in walk(roots, lambda node: () if node in new else node.operands):
        if old not in new:
            new[old] = rule(old, old.with_operands(tuple(new[operand] for operand in old.operands)))
    return rewritten(roots, new)


def rewritten(roots: list[Node], new: dict[Node, Node]) -> list[Node]:
    """The last step of a rewrite, which `nf.explain` listens to."""
    if (log := rewrites.get()) is not None:
        log.append(new)
    return [new[root] for root in roots]


def rewrite_elementwise(roots: Iterable[Node], given: Mapping[Node, Node]) -> list[Node]:
    """The same `Map`s on other leaves, which may have other shapes."""

    def reshaped(node: Node) -> Node:
        return Map(node.op, node.dtype, *node.operands) if isinstance(node, Map) else node

    return rewrite(list(roots), reshaped, given)


def with_lengths(graph: Graph, replace: Callable[[Length], int]) -> Graph:
    """The graph with each `Length` replaced."""
    new: dict[Node, Any] = {}
    for old in walk([*graph.roots, *(write.target for write in graph.writes)]):
        if isinstance(old, LengthValue):
            new[old] = length_value(replace(old.length))
            continue
        own = [getattr(old, name) for name in old.__slots__]
        fields = [with_lengths(old.body, replace)] if isinstance(old, Call) else substituted(tuple(own), replace)
        operands = tuple(new[operand] for operand in old.operands)
        new[old] = old._make(old.dtype, substituted(old.shape, replace), operands, *fields)
    results = tuple(Result(new[node], order) for node, order in graph.results)
    return Graph(graph.slots, results, tuple(Write(new[node], new[target]) for node, target in graph.writes))
