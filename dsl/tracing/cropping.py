"""Crops a graph's inputs to the parts that it touches, so that a step whose offsets move stays the same graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from operator import sub

from ...kernels.ir import regions
from ...kernels.ir.graph import Graph, Input, Node, Region, Update, View, Write, walk


def crop(graph: Graph, arrays: Collection[Input]) -> tuple[Graph, dict[int, tuple[slice, ...]]]:
    """The graph on parts of some of `arrays`, and the index of each part by slot."""
    nodes = walk(graph.roots)
    origins = _origins(nodes, arrays)
    boxes = {array: _bounds(array, touched) for array, touched in _touched(graph, nodes, origins).items()}
    boxes = {array: box for array, box in boxes.items() if box.shape != array.shape}
    if not boxes:
        return graph, {}
    parts = {array: Input(array.slot, array.dtype, box.shape, array.strides) for array, box in boxes.items()}
    new: dict[Node, Node] = {}
    for node in nodes:
        operands = tuple([new[operand] for operand in node.operands])
        if isinstance(node, Input):
            new[node] = parts.get(node, node)
        elif isinstance(node, View | Update) and (origin := origins.get(node.operands[0])) in boxes:
            region = node.region._replace(starts=tuple(map(sub, node.region.starts, boxes[origin].starts)))
            base, *value = operands
            new[node] = Update(base, region, *value) if value else regions.view(base, region)
        else:
            new[node] = node.with_operands(operands)
    writes = tuple(Write(node, parts.get(target, target)) for node, target in graph.writes)
    indices = {array.slot: _index(box) for array, box in boxes.items()}
    return graph._replace(writes=writes).with_roots([new[root] for root in graph.roots]), indices


def _origins(nodes: list[Node], arrays: Collection[Input]) -> dict[Node, Input]:
    """The array that a node is, or is an updated version of."""
    origins: dict[Node, Input] = {array: array for array in arrays}
    for node in nodes:
        if isinstance(node, Update) and node.operands[0] in origins:
            origins[node] = origins[node.operands[0]]
    return origins


def _touched(graph: Graph, nodes: list[Node], origins: dict[Node, Input]) -> dict[Input, list[Region]]:
    """The regions that are read or written, of each array that is never used whole."""
    touched = defaultdict(list)
    whole: list[Node] = [node for node, _ in graph.results]
    for node, target in graph.writes:
        if origins.get(node) is not target:
            whole += node, target
    for node in nodes:
        if isinstance(node, View | Update) and node.operands[0] in origins and 0 not in node.region.shape:
            touched[origins[node.operands[0]]].append(node.region)
            whole += node.operands[1:]
        else:
            whole += node.operands
    slots = {origins[node].slot for node in whole if node in origins}
    slots |= {node.slot for node in nodes if isinstance(node, Input) and node not in origins}
    return {array: found for array, found in touched.items() if array.slot not in slots}


def _bounds(array: Input, touched: list[Region]) -> Region:
    """A box around the regions. It keeps each axis whole of which they span more than half."""
    ranges = []
    for length, *spans in zip(array.shape, *map(regions.spans, set(touched)), strict=True):
        reach = range(min(span.start for span in spans), max(span.stop for span in spans))
        ranges.append(reach if 2 * len(reach) <= length else range(length))
    return regions.box(ranges)


def _index(box: Region) -> tuple[slice, ...]:
    return tuple(slice(start, start + length) for start, length in zip(box.starts, box.shape, strict=True))
