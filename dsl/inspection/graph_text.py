"""Graphs as text: a tree for each result, and one for each value that is shared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TypeAlias

from ...kernels.ir.graph import Constant, Graph, Input, Map, Node, Section, walk

MOST_LINES = 400
DEEPEST = 10  # levels of one tree; a longer chain goes on in a tree of its own

Names: TypeAlias = Mapping[int, str]  # of the arguments, by slot


def draw(graph: Graph, names: Names, checks: int = 0) -> str:
    nodes = walk(graph.roots)
    lines = list(islice(_lines(graph, nodes, names, checks), MOST_LINES + 1))
    if len(lines) > MOST_LINES:
        lines[-1] = f"... ({len(nodes):,} nodes in all)"
    return "\n".join(lines)


def _lines(graph: Graph, nodes: list[Node], names: Names, checks: int) -> Iterator[str]:
    shared = _shared(graph, nodes)
    for node, title in shared.items():
        yield f"{title} = {label(node, names)}"
        yield from _branches(node, "", shared, names)
    for title, root in zip(root_titles(graph, names, checks), graph.roots, strict=True):
        yield f"{title} = {shared.get(root) or label(root, names)}"
        if root not in shared:
            yield from _branches(root, "", shared, names)


def root_titles(graph: Graph, names: Names, checks: int) -> list[str]:
    titles = [f"result {number}" for number in range(len(graph.results) - checks)]
    titles += ["digits lost"] * (checks - 1) + ["trusted?"] * bool(checks)
    return titles + [f"{action(write.target, names)}[...]" for write in graph.writes]


def _shared(graph: Graph, nodes: list[Node]) -> dict[Node, str]:
    """The nodes that get a tree of their own, operands first, with their titles."""
    uses = Counter([*graph.roots, *(operand for node in nodes for operand in node.operands)])
    shared: dict[Node, str] = {}
    heights: dict[Node, int] = {}
    for node in nodes:
        heights[node] = 1 + max((heights[operand] for operand in node.operands if operand not in shared), default=0)
        if node.operands and (uses[node] > 1 or heights[node] >= DEEPEST):
            shared[node] = f"t{len(shared)}"
    return shared


def _branches(node: Node, margin: str, shared: Mapping[Node, str], names: Names) -> Iterator[str]:
    for position, operand in enumerate(node.operands, 1):
        is_last = position == len(node.operands)
        yield f"{margin}{'└─' if is_last else '├─'} {shared.get(operand) or label(operand, names)}"
        if operand not in shared:
            yield from _branches(operand, margin + ("   " if is_last else "│  "), shared, names)


def label(node: Node, names: Names) -> str:
    return f"{action(node, names)}: {type_of(node)}"


def type_of(node: Node) -> str:
    return f"{node.dtype}[{', '.join(map(str, node.shape))}]" if node.shape else str(node.dtype)


def action(node: Node, names: Names) -> str:
    """What the node does."""
    if isinstance(node, Constant):
        return str(node.value)
    if isinstance(node, Input):
        return names.get(node.slot, f"input {node.slot}")
    words = [] if isinstance(node, Map) else [type(node).__name__.lower()]
    for field in node.__slots__:
        value = getattr(node, field)
        if isinstance(value, Section):
            words.append(_indices(value))
        elif isinstance(value, str):
            words.append(value)
        elif isinstance(value, int) or (type(value) is tuple and all(isinstance(item, int) for item in value)):
            words.append(f"{field}={value}")
    return " ".join(words)


def _indices(region: Section) -> str:
    """The base's index for position (i, j, ...) of the region."""
    letters = "ijklmn" if len(region.shape) <= 6 else [f"i{axis}" for axis in range(len(region.shape))]
    indices = []
    for start, steps in zip(region.starts, region.steps, strict=True):
        terms = [{1: "", -1: "-"}.get(step, f"{step}*") + letters[k] for k, step in enumerate(steps) if step]
        indices.append(" + ".join([str(start), *terms] if start or not terms else terms).replace("+ -", "- "))
    return f"[{', '.join(indices)}]"
