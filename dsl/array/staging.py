"""Runs graphs from a tape. One that gives a length, as a mask's count is, runs early: among the guards.

It changes nothing, as a guard must not, and its value is then known while the region is evaluated. So the region goes
on, with that length as a symbol.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import getitem

from ...kernels.fuse.traits import find_traits
from ...kernels.ir.graph import BOOL, Graph, Input, Map, Node, Reshape, Result, View, walk
from ...kernels.ir.lengths import example
from ...kernels.ir.nest import dwarfs, op_cost
from ...kernels.ir.repeats import Placeholder, lengths_of
from ...kernels.ir.rewriting import rewrite
from ...kernels.transforms.marks import unmarked
from ..tape.recorder import Ref
from .symbols import Exit, NotCompiled
from .trace import Trace, current_trace
from .windows import dense

CHEAP = 100  # instructions an element: a later kernel may compute this much again


def with_staged(trace: Trace, roots: list[Node]) -> list[Node]:
    """The same values, which read from memory whatever has been staged."""
    return rewrite(roots, lambda node: node, trace.staged) if trace.staged else roots


def can_stage() -> bool:
    """A loop has no guards inside it."""
    return not current_trace().loop


def is_concrete(node: Node) -> bool:
    """Whether it has one value in a call: the same in all the steps of a loop, and for all the elements of a map."""
    trace = current_trace()
    nodes = walk([node]) if trace.is_whole else []
    return not any(isinstance(x, Placeholder) or not all(map(trace.measures.owns, lengths_of(x))) for x in nodes)


def in_memory(node: Node) -> Ref | None:
    """The array that holds the node's value while the guards run, if there is one already."""
    trace = current_trace()
    node = trace.staged.get(node, node)
    ref = trace.slots[node.slot] if isinstance(node, Input) else None
    return ref if ref is not None and ref.value is not None and trace.inputs.get(ref) is node else None


def staged(node: Node) -> Ref:
    """The array that holds the node's value while the guards run."""
    trace = current_trace()
    if not (can_stage() and is_concrete(node)):
        raise NotCompiled
    node = unmarked([node])[0] if trace.is_whole else node
    if ref := in_memory(node):
        return ref
    if trace.would_copy(node):
        raise Exit("a length that depends on what has just been written")
    nodes = [node, *_worth_keeping(trace, node)]
    roots = with_staged(trace, nodes)
    used = {each.slot: trace.slots[each.slot] for each in walk(roots) if isinstance(each, Input)}
    if any(ref.value is None for ref in used.values()):  # a copy that the trials make
        raise NotCompiled
    tape, slots = trace.tape, range(len(trace.slots))
    runner, lengths = trace.runner_of(
        trace, Graph(len(slots), tuple(Result(x, tuple(range(len(x.shape)))) for x in roots))
    )
    tape.check_assumptions()  # the kernels rely on them
    arrays = tape.make(runner, *(used.get(slot, tape.constant(None)) for slot in slots), *lengths)
    for number, each in enumerate(nodes):
        array = tape.read(getitem, arrays, tape.constant(number))
        trace.staged[each] = trace.input(array, each.dtype, dense(each.shape))
    return trace.slots[trace.staged[node].slot]


def staged_length(node: Node) -> int:
    """The value of an integer scalar that is not negative, as a symbol."""
    trace = current_trace()
    return trace.measures.loaded(trace.tape.read(int, staged(node)))


def _worth_keeping(trace: Trace, root: Node) -> list[Node]:
    """The costly values beneath a staged node. The rest of the region may want them, and must not make them again."""

    def beneath(is_passed: Callable[[Node], bool]) -> list[Node]:
        return walk([root], lambda node: node.operands if node is root or is_passed(node) else ())

    def is_pointwise(node: Node) -> bool:
        return isinstance(node, Map | View | Reshape) and node not in trace.staged

    maps = [node for node in beneath(is_pointwise) if isinstance(node, Map) and is_pointwise(node)]
    is_cheap = sum(op_cost(node.op, node.dtype) for node in maps) <= CHEAP

    def is_passed(node: Node) -> bool:
        return is_pointwise(node) and (is_cheap or node.dtype == BOOL or not isinstance(node, Map))

    ends = [x for x in beneath(is_passed) if x.operands and x is not root and not (is_passed(x) or x in trace.staged)]
    traits = find_traits(walk(ends))
    return [node for node in ends if not dwarfs(example(node.size), example(traits[node].source_size))]
