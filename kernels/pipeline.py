"""The whole road from a graph to loop nests in launch order."""

from __future__ import annotations

from typing import NamedTuple

from .fuse.fusion import fuse
from .fuse.placement import Buffers, Launch, Placed, place_groups
from .ir.graph import Call, Graph, LibraryCall, Matmul, walk
from .ir.lengths import memoized
from .ir.options import Options
from .ir.target import Target
from .passes.blas import hand_to_blas
from .passes.chains import reorder_chains
from .passes.gathers import gather_first
from .passes.products import lower_products
from .passes.scatters import privatise_bins
from .passes.seams import cut_along_seams
from .passes.simplify import settle_writes, simplify
from .passes.small_matrices import unroll_small_matrices
from .passes.sorts import lower_sorts
from .passes.subgraphs import inline, prune
from .passes.updates import store_once
from .schedule.choice import in_stages
from .schedule.crossings import with_crossings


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
    wanted = len(graph.results)
    if options.reorder_matmul and kinds & {Matmul, Call}:
        graph, reordered = reorder_chains(graph)
        notes += reordered
    if options.unroll_linalg and kinds & {LibraryCall, Call}:
        graph, unrolled = unroll_small_matrices(graph, has_verdict=len(graph.results) > wanted)
        notes += unrolled
    return Optimised(simplify(graph, target), notes)


def nests_of(optimised: Graph, options: Options, target: Target) -> Placed:
    graph = lower_sorts(optimised, target)
    graph = cut_along_seams(store_once(gather_first(graph))) if options.fuse else graph
    graph = privatise_bins(graph, target)
    graph = settle_writes(lower_products(hand_to_blas(graph, target), target))
    groups, layouts = fuse(graph, options.fuse, target.widest_kernel)
    buffers = Buffers(graph.slots)
    steps, results = place_groups(graph, groups, layouts, buffers, lambda body: _nests_of_body(body, options, target))
    staged: list[Launch] = []
    for step in steps if target.is_gpu else with_crossings(steps, buffers.new):
        parts = in_stages(step.nest, target, buffers.new)
        staged += [Launch(nest, reason or step.reason, step.nodes) for nest, reason in parts]
    return Placed(graph, staged, results, buffers)


@memoized(64)
def _nests_of_body(body: Graph, options: Options, target: Target) -> Placed:
    return nests_of(simplify(body, target), options, target)
