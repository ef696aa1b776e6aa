"""Which of the user's instructions each kernel of a plan comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...backends.plan import Plan
from ...backends.planning import host_target
from ...kernels.ir.graph import Graph, LibraryCall, Node, Reshape, Result, View, walk
from ...kernels.ir.lengths import example
from ...kernels.ir.rewriting import rewrite, rewrites, with_lengths
from ...kernels.ir.target import GPU
from ...kernels.pipeline import nests_of, optimise
from ...kernels.transforms.marks import unmarked
from ..array.trail import Spot
from ..python.journal import Record


def working_spots(record: Record) -> set[Spot]:
    """Those that compute an array, or reduce one."""
    return {
        spot
        for node, spot in record.trail.origins.items()
        if spot and _computes(node) and any(each.shape for each in (node, *node.operands))
    }


def spots_of_kernels(record: Record, plans: Sequence[Plan]) -> list[set[Spot]]:
    """For each kernel in turn. Where nothing can be followed, all is taken to be in each."""
    origins = _origins(record)
    found = [spots for plan in plans for spots in _followed(plan, record, origins)]
    kernels = [kernel for plan in plans for kernel in plan.kernels]
    for k in reversed(range(len(kernels) - 1)):
        if not any(node.operands for node in kernels[k].nodes):  # it only fills memory for the next
            found[k] = found[k + 1]
    return found if any(found) else [working_spots(record) for _ in found]


def _computes(node: Node) -> bool:
    return bool(node.operands) and not isinstance(node, View | Reshape)


def _origins(record: Record) -> dict[Node, Spot]:
    """By the nodes as the planner is given them."""
    made = {node: spot for node, spot in record.trail.origins.items() if spot and node.operands}
    nodes = rewrite(unmarked(list(made)), lambda node: node, record.staged)
    both = Graph(0, tuple(Result(node, ()) for node in (*nodes, *made)))  # what is staged has a graph of its own
    return dict(reversed([*zip(with_lengths(both, example).roots, [*made.values()] * 2, strict=True)]))


def _followed(plan: Plan, record: Record, origins: dict[Node, Spot]) -> list[set[Spot]]:
    """Runs the passes again, and has each new node inherit from the one that it replaces."""
    if not plan.graph.roots:  # a loop has no graph
        return [set() for _ in plan.kernels]
    log: list[dict[Node, Node]] = []
    target, token = GPU if record.options.backend == "cuda" else host_target(), rewrites.set(log)
    try:
        nests_of(optimise(plan.graph, record.options, target).graph, record.options, target)
    finally:
        rewrites.reset(token)
    spots: defaultdict[Node, set[Spot]] = defaultdict(set, {node: {spot} for node, spot in origins.items()})
    for replaced in log:
        for old, new in replaced.items():
            if new is not old and new.operands:
                spots[new] |= spots[old]
    for node in reversed(walk(plan.fused.roots)):  # what a pass has added serves the node above it
        for operand in node.operands:
            spots[operand] = spots[operand] or spots[node]
    return [
        set().union(*(spots[node] for node in kernel.nodes if _computes(node)))
        or set().union(*(spots[node] for node in kernel.nodes if node.operands))
        for kernel in plan.kernels
    ]


def calls_a_library(nodes: frozenset[Node]) -> bool:
    return any(isinstance(node, LibraryCall) for node in nodes)
