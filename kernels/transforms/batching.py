"""Batching: the graph for many elements at once. Whatever differs between them gets a new first axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, singledispatch
from typing import TypeAlias

from ..ir.graph import (
    BOOL,
    Carried,
    Constant,
    Empty,
    Gather,
    LibraryCall,
    Map,
    Matmul,
    Node,
    Pick,
    Recurrence,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Section,
    Update,
    View,
    length_value,
    walk,
)
from ..ir.lengths import is_surely
from ..ir.regions import arrangement, flipped, view
from ..ir.repeats import Carry, Outcome, Placeholder, Repeat, Steps, closed, dependents, opened, outcomes_of
from ..ir.sorts import Sort
from .algebra import apply, chosen, positions, sliced, spread
from .marks import Custom, Opaque, Rule, StopGradient, Tag

Batches: TypeAlias = Sequence[Node | None]  # for each operand; None where it is the same for all elements


class NoBatching(Exception):
    """The node cannot be done for many elements at once."""


def batched(roots: Sequence[Node], given: Mapping[Node, Node], size: int) -> list[Node | None]:
    """The batch of each root, from those of some nodes."""
    found = dict(given)
    for node in walk(roots, lambda node: () if node in given else node.operands):
        if node in found or isinstance(node, Outcome) or not any(batches := [found.get(x) for x in node.operands]):
            continue
        if isinstance(node, Repeat):
            found.update(_of_loop(node, found, size))
        elif isinstance(node, Custom):
            found.update(zip(node.outcomes, _of_call(node, batches, size), strict=True))
        else:
            found[node] = batch(node, batches, size)
    return [found.get(root) for root in roots]


def for_each(node: Node, its_batch: Node | None, size: int) -> Node:
    """The node's batch, or else its one value repeated."""
    if its_batch:
        return its_batch
    return type(node)(node.dtype, (size, *node.shape)) if isinstance(node, Empty) else spread(node, (size, *node.shape))


def _aligned(node: Node, its_batch: Node | None, rank: int) -> Node:
    """For broadcasting with other batches, whose elements have `rank` axes."""
    if its_batch is None or not (extra := rank - len(node.shape)):
        return its_batch or node
    shape = (its_batch.shape[0], *[1] * extra, *node.shape)
    return view(its_batch, arrangement(shape, [0, *range(1 + extra, len(shape))]))


def _all_aligned(nodes: Sequence[Node], batches: Batches, rank: int) -> list[Node]:
    return [_aligned(node, each, rank) for node, each in zip(nodes, batches, strict=True)]


def _widened(region: Section, size: int) -> Section:
    steps = ((1, *[0] * len(region.shape)), *((0, *row) for row in region.steps))
    return Section((size, *region.shape), (0, *region.starts), steps)


@singledispatch
def batch(node: Node, batches: Batches, size: int) -> Node:
    raise NoBatching(f"a step of the kind {type(node).__name__}")


@batch.register
def _(node: Map, batches: Batches, size: int) -> Node:
    return Map(node.op, node.dtype, *_all_aligned(node.operands, batches, len(node.shape)))


@batch.register
def _(node: View, batches: Sequence[Node], size: int) -> Node:
    return view(batches[0], _widened(node.region, size))


@batch.register
def _(node: Reshape, batches: Sequence[Node], size: int) -> Node:
    return Reshape(batches[0], (size, *node.shape))


@batch.register
def _(node: Reduce, batches: Sequence[Node], size: int) -> Node:
    return Reduce(node.op, batches[0], tuple(axis + 1 for axis in node.axes), node.dtype)


@batch.register
def _(node: Scan, batches: Sequence[Node], size: int) -> Node:
    return Scan(node.op, batches[0], node.axis + 1)


@batch.register
def _(node: Recurrence, batches: Batches, size: int) -> Node:
    operands = _all_aligned(node.operands, batches, len(node.shape))
    return Recurrence(node.step, node.axis + 1, (size, *node.shape), *operands, regroups=node.regroups)


@batch.register
def _(node: Carried, batches: Sequence[Recurrence], size: int) -> Node:
    return Carried(batches[0], node.number)


@batch.register
def _(node: Sort, batches: Sequence[Node], size: int) -> Node:
    return Sort(node.op, batches[0], node.axis + 1, node.is_stable)


@batch.register
def _(node: Update, batches: Batches, size: int) -> Node:
    base, value = node.operands
    value = _aligned(value, batches[1], len(node.region.shape))
    return Update(for_each(base, batches[0], size), _widened(node.region, size), value)


@batch.register
def _(node: Gather, batches: Batches, size: int) -> Node:
    indices = _all_aligned(node.operands[1:], batches[1:], len(node.shape))
    if batches[0] is None:
        return Gather(node.operands[0], *indices)
    return Gather(batches[0], positions((size, *node.shape), 0), *indices)


@batch.register
def _(node: Scatter, batches: Batches, size: int) -> Node:
    value, *indices = _all_aligned(node.operands[1:], batches[1:], len(node.domain))
    base, op = for_each(node.operands[0], batches[0], size), "copy" if node.op == "pack" else node.op
    return Scatter(op, base, value, positions((size, *node.domain), 0), *indices)


@batch.register
def _(node: Matmul, batches: Batches, size: int) -> Node:
    (left, right), (of_left, of_right) = node.operands, batches
    if len(node.shape) == 2 and of_left is None and of_right and is_surely(right.shape[1], 1):
        product = Matmul(view(of_right, sliced(of_right.shape, 2, 0)), flipped(left))  # many vectors are one matrix
        return view(product, arrangement((size, *node.shape), [0, 1]))
    if len(node.shape) == 2 and of_right is None and of_left and is_surely(left.shape[0], 1):
        product = Matmul(view(of_left, sliced(of_left.shape, 1, 0)), right)
        return view(product, arrangement((size, *node.shape), [0, 2]))
    return Matmul(*_all_aligned(node.operands, batches, len(node.shape)))


@batch.register
def _(node: LibraryCall, batches: Batches, size: int) -> Node:
    outputs = (*((dtype, (size, *shape)) for dtype, shape in node.outputs[:-1]), node.outputs[-1])
    return LibraryCall(
        node.function, node.axis + 1, outputs, *map(partial(for_each, size=size), node.operands, batches)
    )


@batch.register
def _(node: Pick, batches: Sequence[LibraryCall], size: int) -> Node:
    """If the call fails for one element, it does for all."""
    return spread(Pick(batches[0], node.number), (size, *node.shape))


@batch.register
def _(node: Tag, batches: Sequence[Node], size: int) -> Node:
    return Tag(batches[0], node.key)


@batch.register
def _(node: StopGradient, batches: Sequence[Node], size: int) -> Node:
    return StopGradient(batches[0])


@batch.register
def _(node: Opaque, batches: Batches, size: int) -> Node:
    sources = [each or operand for operand, each in zip(node.operands[1:], batches[1:], strict=True)]
    return Opaque(for_each(node.operands[0], batches[0], size), sources, node.reason)


def _of_call(call: Custom, batches: Batches, size: int) -> list[Node]:
    """Everything is given the new axis, and the backward pass is batched when it is asked for."""

    def backward(residuals: Sequence[Node], cotangents: Sequence[Node]) -> list[Node | None]:
        elements = [Placeholder(each.dtype, each.shape[1:]) for each in (*residuals, *cotangents)]
        found = call.rule.backward(elements[: len(residuals)], elements[len(residuals) :])
        given = dict[Node, Node](zip(elements, (*residuals, *cotangents), strict=True))
        return [each and for_each(each, batched([each], given, size)[0], size) for each in found]

    operands = map(partial(for_each, size=size), call.operands, batches)
    return Custom(Rule(call.rule.outputs, call.rule.inputs, backward), *operands).outcomes


def _of_loop(loop: Repeat, outside: Mapping[Node, Node], size: int) -> dict[Node, Node]:
    steps = opened(loop)
    varying = _varying(steps, outside)
    if steps.trips in outside or steps.goes_on in varying:
        steps = _masked(steps, outside.get(steps.trips))
        varying = _varying(steps, outside)
    inner = {x: Placeholder(x.dtype, (size, *x.shape)) for x in (*steps.given, *(c.current for c in steps.carries))}
    inner = {x: wide for x, wide in inner.items() if x in varying}
    nexts = batched(steps.roots, inner, size)
    carries = tuple(
        Carry(
            inner[carry.current],
            for_each(carry.start, outside.get(carry.start), size),
            for_each(carry.next, each, size),
        )
        if carry.current in inner
        else carry
        for carry, each in zip(steps.carries, nexts, strict=False)
    )
    given = {inner.get(each, each): outside.get(value, value) for each, value in steps.given.items()}
    goes_on = Reduce("logical_or", nexts[-1], (0,)) if steps.goes_on and nexts[-1] else steps.goes_on
    last = closed(steps._replace(carries=carries, given=given, goes_on=goes_on))
    found = zip(outcomes_of(loop), last, steps.carries, strict=False)
    return {old: new for old, new, carry in found if carry.current in inner}


def _varying(steps: Steps, outside: Mapping[Node, Node]) -> set[Node]:
    sources = {inner for inner, value in steps.given.items() if value in outside}
    sources |= {carry.current for carry in steps.carries if carry.start in outside}
    while True:
        found = dependents(steps.roots, sources)
        if not (more := {carry.current for carry in steps.carries if carry.next in found} - sources):
            return found
        sources |= more


def _masked(steps: Steps, counts: Node | None) -> Steps:
    """A loop that may go on after its own end, and then changes nothing. It runs for the greatest of `counts`."""
    more: tuple[Carry, ...] = ()
    is_due: Node = Constant(True, BOOL)
    if counts:
        own = Placeholder(steps.trips.dtype, ())
        is_due = apply("less", length_value(steps.counter.length), own)
        longest = Reduce("maximum", counts, (0,))
        steps = steps._replace(trips=longest, given={**steps.given, own: steps.trips})
    if steps.goes_on:
        is_running = Placeholder(BOOL, ())
        is_due = apply("logical_and", is_due, apply("logical_and", is_running, steps.goes_on))
        steps, more = steps._replace(goes_on=is_due), (Carry(is_running, Constant(True, BOOL), is_due),)
    carries = (carry._replace(next=chosen(is_due, carry.next, carry.current)) for carry in steps.carries)
    return steps._replace(carries=(*carries, *more))
