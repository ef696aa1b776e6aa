"""For passes whose graph is right for most values only. It gains a last result, which says whether it was this time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ..ir.graph import BOOL, Graph, Map, Node, Result


def with_verdict(graph: Graph, conditions: Sequence[Node], beside: Sequence[Node] = ()) -> Graph:
    """Unless all the `conditions` hold, the writes leave memory as it was. What is `beside` becomes results too."""
    is_sound = reduce(lambda a, b: Map("logical_and", BOOL, a, b), conditions)
    writes = tuple(w._replace(node=Map("where", w.node.dtype, is_sound, w.node, w.target)) for w in graph.writes)
    extra = [Result(node, tuple(range(len(node.shape)))) for node in (*beside, is_sound)]
    return Graph(graph.slots, (*graph.results, *extra), writes)
