"""Spares an array that is updated step after step, as a stencil's is, from being stored twice in each step."""

from __future__ import annotations

from math import prod

from ..ir.graph import Graph, Input, Map, Node, Overwrite, Update, View, walk
from ..ir.lengths import example, is_surely
from ..ir.regions import as_box, view
from ..ir.rewriting import rewrite, rewritten

SMALLEST = 1 << 13  # elements; less stays in the first cache, however often it is stored


def store_once(graph: Graph) -> Graph:
    if not any(map(_is_large_update, walk(graph.roots))):
        return graph
    return _reading_back(graph.with_roots(rewrite(graph.roots, _without_copy)))


def _is_large_update(node: Node) -> bool:
    """Whether it overwrites most of a large array. The bits are the same either way, so the example decides."""
    return isinstance(node, Update) and 2 * example(prod(node.region.shape)) > example(node.size) >= SMALLEST


def _without_copy(node: Node) -> Node:
    """An update keeps its base for whatever still needs it, and copies only what it does not overwrite."""
    match node:
        case Update(operands=(Map(op="copy", operands=(Input() | Update() as source,)), value)):
            if _is_large_update(node) and is_surely(source.shape, node.shape) and as_box(node.region):
                return Update(source, node.region, value)
    return node


def _reading_back(graph: Graph) -> Graph:
    """Later steps take a value from the array that it went into, if they read other parts of that array anyway."""
    order = walk(graph.roots)
    viewed = dict.fromkeys(node.operands[0] for node in order if isinstance(node, View))
    homes = {x.operands[1]: x for x in viewed if isinstance(x, Update) and _is_large_update(x) and _is_filled(x)}
    if not homes:
        return graph
    due = _writes_until_due(graph, order)
    new: dict[Node, Node] = {}

    def operand(user: Node, value: Node) -> Node:
        home = homes.get(value)
        is_later = home is not None and isinstance(user, Map) and due[user] >= due[home]
        return view(new[home], home.region) if home and is_later else new[value]

    for node in sorted(order, key=lambda node: (due[node], not isinstance(node, Overwrite))):
        new[node] = node.with_operands(tuple(operand(node, value) for value in node.operands))
    return graph.with_roots(rewritten(graph.roots, new))


def _is_filled(update: Update) -> bool:
    """Whether its value is computed, and is not broadcast."""
    return isinstance(value := update.operands[1], Map) and is_surely(value.shape, update.region.shape)


def _writes_until_due(graph: Graph, order: list[Node]) -> dict[Node, int]:
    """The longest chain of writes that leads to each node. Elementwise work waits until something needs it."""
    due: dict[Node, int] = {}
    for node in order:
        due[node] = max((due[x] for x in node.operands), default=0) + isinstance(node, Overwrite)
    wanted = {root: due[root] for root in graph.roots}
    for node in reversed(order):
        if isinstance(node, Map):
            due[node] = wanted[node]
        latest = due[node] - isinstance(node, Overwrite)
        for x in node.operands:
            wanted[x] = min(wanted.get(x, latest), latest)
    return due
