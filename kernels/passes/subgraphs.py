"""Subgraphs: making a call node, dropping what no caller uses, and inlining."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeGuard

from ..ir.graph import Call, Constant, Graph, Input, Matmul, Node, Pick, Result, walk
from ..ir.regions import dense_strides
from ..ir.rewriting import rewrite

LARGE_BODY = 100  # nodes
MANY_CALLS = 3


def call_of(results: Sequence[Result], arguments: Sequence[Node]) -> list[Node]:
    """The results again, as a call of the work that lies between them and `arguments`."""
    edge, outer = set(arguments), Graph(0, tuple(results))
    inner = walk(outer.roots, lambda node: () if node in edge else node.operands)
    operands = [node for node in inner if (node in edge and not isinstance(node, Constant)) or isinstance(node, Input)]
    parameters = {node: _parameter(slot, node) for slot, node in enumerate(operands)}
    body = outer.with_roots(rewrite(outer.roots, lambda node: node, given=parameters))
    call = Call(body._replace(slots=len(operands)), *operands)
    return [Pick(call, number) for number in range(len(results))]


def _parameter(slot: int, like: Node) -> Input:
    return Input(slot, like.dtype, like.shape, dense_strides(like.shape, range(len(like.shape))))


def with_inputs(body: Graph, replacement: Callable[[Input], Node]) -> list[Node]:
    """The body's results, with each of its inputs replaced."""
    return rewrite(body.roots, lambda node: replacement(node) if isinstance(node, Input) else node)


def bodies_of(graph: Graph) -> list[Graph]:
    """The graph and every body beneath it, each after all of those that it calls."""
    order: dict[Graph, None] = {}
    pending = [graph]
    while pending:
        called = [call.body for call in _calls(pending[-1].roots) if call.body not in order]
        if called:
            pending += dict.fromkeys(called)
        else:
            order[pending.pop()] = None
    return list(order)


def _calls(roots: Sequence[Node]) -> list[Call]:
    return [node for node in walk(roots) if isinstance(node, Call)]


def prune(graph: Graph) -> tuple[Graph, list[str]]:
    """Removes the outputs that no caller of a body uses, with the work and the inputs that only they needed."""
    notes: list[str] = []
    # Dropping an input can leave an output of an earlier call unused, so this goes on until nothing more falls.
    while (smaller := _pruned_once(graph, notes)) != graph:
        graph = smaller
    return graph, notes


def _pruned_once(graph: Graph, notes: list[str]) -> Graph:
    *bodies, _ = bodies_of(graph)
    used: dict[Graph, set[int]] = {}
    for caller in [graph, *reversed(bodies)]:
        roots = graph.roots if caller is graph else [caller.roots[number] for number in used.get(caller, ())]
        for node in walk(roots):
            if _is_from_body(node):
                used.setdefault(_call_under(node).body, set()).add(node.number)
    pruned: dict[Graph, tuple[Graph, list[int], list[int]]] = {}  # with the old numbers of its outputs and its inputs

    def renumber(node: Node) -> Node:
        if not _is_from_body(node):
            return node
        call = _call_under(node)
        body, outputs, slots = pruned[call.body]
        return Pick(Call(body, *(call.operands[slot] for slot in slots)), outputs.index(node.number))

    for body in filter(used.__contains__, bodies):
        outputs = sorted(used[body])
        small = Graph(body.slots, tuple(body.results[number] for number in outputs))
        small = small.with_roots(rewrite(small.roots, renumber))
        slots = sorted({node.slot for node in walk(small.roots) if isinstance(node, Input)})
        small = small.with_roots(with_inputs(small, lambda x: _parameter(slots.index(x.slot), x)))  # noqa: B023
        pruned[body] = small._replace(slots=len(slots)), outputs, slots
        if (len(outputs), len(slots)) != (len(body.results), body.slots):
            notes.append(_what_went(body, outputs, slots))
    return graph.with_roots(rewrite(graph.roots, renumber)) if pruned else graph


def _what_went(body: Graph, outputs: Sequence[int], slots: Sequence[int]) -> str:
    gone = {"outputs": set(range(len(body.results))) - set(outputs), "inputs": set(range(body.slots)) - set(slots)}
    lists = [f"{kind} {sorted(numbers)}" for kind, numbers in gone.items() if numbers]
    return f"a subgraph of {len(body.results)} outputs and {body.slots} inputs lost its unused {' and '.join(lists)}"


def _is_from_body(node: Node) -> TypeGuard[Pick]:
    return isinstance(node, Pick) and isinstance(node.operands[0], Call)


def _call_under(pick: Pick) -> Call:
    (call,) = pick.operands
    assert isinstance(call, Call)
    return call


def inline(graph: Graph, keep_large: bool = True) -> Graph:
    """Writes calls out so that they fuse with their callers. A large body with many calls stays a call."""
    bodies = bodies_of(graph)
    calls = Counter(call.body for body in bodies for call in _calls(body.roots))
    flat: dict[Graph, Graph] = {}
    kept: set[Graph] = set()
    for body in bodies:
        flat[body] = body.with_roots(_inlined(body, flat, kept)) if calls else body
        if keep_large and calls[body] >= MANY_CALLS:
            nodes = walk(flat[body].roots)
            # A product may be a link in its caller's chain, and an empty array has no memory to pass.
            if len(nodes) >= LARGE_BODY and not any(isinstance(node, Matmul) or not node.size for node in nodes):
                kept.add(body)
    return flat[graph]


def _inlined(graph: Graph, flat: Mapping[Graph, Graph], kept: set[Graph]) -> list[Node]:
    results: dict[Call, list[Node]] = {}

    def rule(node: Node) -> Node:
        if not _is_from_body(node):
            return node
        call = _call_under(node)
        if call.body in kept:
            return Pick(Call(flat[call.body], *call.operands), node.number)
        if call not in results:
            results[call] = with_inputs(flat[call.body], lambda parameter: call.operands[parameter.slot])
        return results[call][node.number]

    return rewrite(graph.roots, rule)
