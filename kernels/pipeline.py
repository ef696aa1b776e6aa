"""The whole road from a graph to loop nests in launch order."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from .calls import inline, prune
from .chains import reorder_chains
from .choice import in_stages
from .fusion import fuse
from .graph import Call, Graph, Matmul, walk
from .options import Options
from .pieces import cut_along_seams
from .placement import Buffers, Placed, Step, place_groups
from .products import lower_products
from .simplify import settle_writes, simplify
from .target import Target


class Optimised(NamedTuple):
    graph: Graph
    notes: list[str]


def optimise(graph: Graph, options: Options, target: Target) -> Optimised:
    """The passes whose outcome is still a graph that a user would recognise."""
    kinds = set(map(type, walk(graph.roots)))
    notes: list[str] = []
    if Call in kinds:
        graph, notes = prune(graph)
        graph = inline(graph)
    if options.reorder_matmul and kinds & {Matmul, Call}:
        graph, reordered = reorder_chains(graph)
        notes += reordered
    return Optimised(simplify(graph, target), notes)


def nests_of(optimised: Graph, options: Options, target: Target) -> Placed:
    graph = cut_along_seams(optimised) if options.fuse else optimised
    graph = settle_writes(lower_products(graph, target))
    groups, layouts = fuse(graph, options.fuse)
    buffers = Buffers(graph.slots)
    steps, results = place_groups(graph, groups, layouts, buffers, lambda body: _nests_of_body(body, options, target))
    staged: list[Step] = []
    for step in steps:
        pieces = in_stages(step.nest, target, buffers.new)
        staged += [Step(nest, reason or step.reason, step.nodes) for nest, reason in pieces]
    return Placed(graph, staged, results, buffers)


@lru_cache(maxsize=64)
def _nests_of_body(body: Graph, options: Options, target: Target) -> Placed:
    return nests_of(simplify(body, target), options, target)
