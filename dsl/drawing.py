"""Graphs as text: a tree for each result, and one for each value that is shared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from ..kernels.graph import Constant, Graph, Input, Map, Node, Region, walk

MOST_LINES = 400
DEEPEST = 10  # levels of one tree; a longer chain goes on in a tree of its own


def draw(graph: Graph) -> str:
    nodes = walk(graph.roots)
    lines = list(islice(_lines(graph, nodes), MOST_LINES + 1))
    if len(lines) > MOST_LINES:
        lines[-1] = f"... ({len(nodes):,} nodes in all)"
    return "\n".join(lines)


def _lines(graph: Graph, nodes: list[Node]) -> Iterator[str]:
    names = _names(graph, nodes)
    for node, name in names.items():
        yield from _tree(name, node, names)
    titles = [f"result {number}" for number in range(len(graph.results))]
    titles += [f"input {write.target.slot}[...]" for write in graph.writes]
    for title, root in zip(titles, graph.roots, strict=True):
        yield from [f"{title} = {names[root]}"] if root in names else _tree(title, root, names)


def _names(graph: Graph, nodes: list[Node]) -> dict[Node, str]:
    """The nodes that get a tree of their own, operands first."""
    uses = Counter([*graph.roots, *(operand for node in nodes for operand in node.operands)])
    names: dict[Node, str] = {}
    heights: dict[Node, int] = {}
    for node in nodes:
        heights[node] = 1 + max((heights[operand] for operand in node.operands if operand not in names), default=0)
        if node.operands and (uses[node] > 1 or heights[node] >= DEEPEST):
            names[node] = f"t{len(names)}"
    return names


def _tree(title: str, root: Node, names: Mapping[Node, str]) -> Iterator[str]:
    yield f"{title} = {label(root)}"
    yield from _branches(root, "", names)


def _branches(node: Node, margin: str, names: Mapping[Node, str]) -> Iterator[str]:
    for position, operand in enumerate(node.operands, 1):
        is_last = position == len(node.operands)
        yield f"{margin}{'└─' if is_last else '├─'} {names.get(operand) or label(operand)}"
        if operand not in names:
            yield from _branches(operand, margin + ("   " if is_last else "│  "), names)


def label(node: Node) -> str:
    """What the node does, and the type of its value."""
    kind = f"{node.dtype}[{', '.join(map(str, node.shape))}]" if node.shape else str(node.dtype)
    if isinstance(node, Constant):
        return f"{node.value!s}: {kind}"
    if isinstance(node, Input):
        return f"input {node.slot}: {kind}"
    words = [] if isinstance(node, Map) else [type(node).__name__.lower()]
    for field in node.__slots__:
        value = getattr(node, field)
        if isinstance(value, Region):
            words.append(_indices(value))
        elif isinstance(value, str):
            words.append(value)
        elif isinstance(value, int) or (type(value) is tuple and all(isinstance(item, int) for item in value)):
            words.append(f"{field}={value}")
    return f"{' '.join(words)}: {kind}"


def _indices(region: Region) -> str:
    """The base's index for position (i, j, ...) of the region."""
    letters = "ijklmn" if len(region.shape) <= 6 else [f"i{axis}" for axis in range(len(region.shape))]
    indices = []
    for start, steps in zip(region.starts, region.steps, strict=True):
        terms = [{1: "", -1: "-"}.get(step, f"{step}*") + letters[k] for k, step in enumerate(steps) if step]
        indices.append(" + ".join([str(start), *terms] if start or not terms else terms).replace("+ -", "- "))
    return f"[{', '.join(indices)}]"
