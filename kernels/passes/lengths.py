"""Makes a graph with `Length`s look to the planner as the graph of their examples would."""

from __future__ import annotations

from ..ir.graph import Call, Graph, Matmul, Recurrence, Reduce, Scan, Scatter, domain_of, walk
from ..ir.lengths import Length, substituted
from ..ir.nest import LONGEST_EXACT
from ..ir.rewriting import with_lengths
from .subgraphs import bodies_of


def lengths_in(graph: Graph) -> list[Length]:
    found: dict[Length, None] = {}
    for body in bodies_of(graph):
        for node in walk([*body.roots, *(write.target for write in body.writes)]):
            if not isinstance(node, Call):
                substituted((node.shape, *(getattr(node, name) for name in node.__slots__)), found.setdefault)
    return list(found)


def with_plain_lengths(graph: Graph) -> Graph:
    """Short axes get their numbers, and axes of equal length get one form. Both are assumed to stay so.

    Planning looks nodes and loops up by form. If that hid an equality, the order of a sum could depend on which
    lengths are symbols, and so on what was called before.
    """
    nodes = [node for body in bodies_of(graph) for node in walk(body.roots)]
    shapes = dict.fromkeys(map(domain_of, nodes))
    axes = dict.fromkeys(length for shape in shapes for length in shape)
    kept = [length for length in axes if type(length) is not Length]
    folds = (node for node in nodes if isinstance(node, Reduce | Scan | Recurrence | Matmul | Scatter))
    has_float_folds = any(node.dtype.kind in "fc" for node in folds)
    plain: dict[int, int] = {}
    for length in sorted(axes.keys() - set(kept), key=list(axes).index):
        if length <= LONGEST_EXACT:
            plain[length] = int(length)
        elif has_float_folds and length in kept:
            plain[length] = kept[kept.index(length)]
        else:
            kept.append(length)
    return with_lengths(graph, lambda length: plain.get(length, length)) if plain else graph
