"""What a loop keeps of each step for its backward pass, and how a long loop is cut so that it keeps less."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import isqrt

from ..ir.graph import (
    BOOL,
    INDEX,
    Constant,
    Empty,
    LibraryCall,
    Map,
    Node,
    Recurrence,
    Update,
    View,
    length_value,
    walk,
)
from ..ir.lengths import example, steps_in, symbols_of
from ..ir.ops import OPS
from ..ir.regions import view
from ..ir.repeats import (
    Carry,
    Placeholder,
    Repeat,
    Steps,
    closed,
    dependents,
    feeding,
    new_counter,
    placeholder_like,
    pruned,
    replaced,
    with_symbols,
)
from .algebra import apply, sliced
from .marks import Custom

MOST_STORED = 384 << 20  # bytes of a loop's steps; one that would keep more keeps checkpoints, and runs twice
MOST_RESERVED = 2048  # steps that room is made for, in a loop that may stop long before its bound
COSTLY = 20  # instructions, as for an exponential
SHRINKS = 4  # a value that is this many times smaller than its operand is sooner kept than computed again


def residuals_of(steps: Steps, backward: Sequence[Node], cotangents: Collection[Node]) -> tuple[list[Node], list[Node]]:
    """The backward step, and the values of the forward step that it is to be given.

    They are those that it reads, inner loops' stacks among them, or else less, from which it computes those again.
    """
    slim = pruned(backward)
    choices = [
        (list(backward), _frontier(steps, backward, cotangents, False)),
        (slim, _frontier(steps, slim, cotangents, True)),
    ]
    return min(choices, key=lambda choice: _bytes(choice[1]))


def _frontier(steps: Steps, roots: Sequence[Node], cotangents: Collection[Node], is_frugal: bool) -> list[Node]:
    currents = {carry.current for carry in steps.carries}
    changing = dependents(roots, currents) - dependents(roots, set(cotangents))
    after_loops = dependents(roots, {node for node in changing if isinstance(node, Repeat)})

    def is_kept(node: Node) -> bool:
        if node not in changing or isinstance(node, LibraryCall | Recurrence | Custom | Repeat):  # these are no arrays
            return False
        is_repeated = isinstance(node, View) and example(node.size) > example(node.operands[0].size)
        if is_repeated or steps.counter in symbols_of(node.shape):
            return False
        shrinks = any(x in changing and example(x.size) >= SHRINKS * example(node.size) for x in node.operands)
        return node in currents or not is_frugal or (shrinks and node not in after_loops)

    return [node for node in walk(roots, lambda node: () if is_kept(node) else node.operands) if is_kept(node)]


def _bytes(nodes: Iterable[Node]) -> int:
    return sum(example(node.nbytes) for node in nodes)


def with_stacks(steps: Steps, residuals: Sequence[Node]) -> tuple[list[Node], Node, dict[Node, Node]]:
    """The loop, made to keep `residuals`: its carries' last values, its count of steps, and how to read each back."""
    if not residuals and steps.goes_on is None:
        return [], steps.trips, {}
    *last, taken = closed(steps._replace(carries=(*steps.carries, *(stack(steps, x) for x in residuals), tally())))
    rows = (view(each, sliced(each.shape, 0, steps.counter.length)) for each in last[len(steps.carries) :])
    saved = dict(zip(residuals, rows, strict=True))
    trips = steps.trips if steps.goes_on is None else taken
    totals = _separable_totals(steps, saved)
    found = dict(
        zip(totals, closed(steps._replace(trips=trips, carries=tuple(totals.values()), goes_on=None)), strict=True)
    )
    return [found.get(carry, node) for carry, node in zip(steps.carries, last, strict=False)], trips, saved


def _separable_totals(steps: Steps, saved: Mapping[Node, Node]) -> dict[Carry, Carry]:
    """The sums of costly numbers that the stacks suffice for. In a loop of their own they get lanes."""
    currents, found = {carry.current for carry in steps.carries}, {}
    for carry in steps.carries:
        if isinstance(carry.next, Map) and carry.next.op == "add" and carry.next.operands[0] is carry.current:
            (term,) = replaced(carry.next.operands[1:], saved)
            below = walk([term], lambda node: node.operands if isinstance(node, Map) else ())
            is_costly = any(isinstance(x, Map) and x.op in OPS and OPS[x.op].cost >= COSTLY for x in below)
            if is_costly and not term.shape and currents.isdisjoint(walk([term])):
                found[carry] = carry._replace(next=carry.next.with_operands((carry.current, term)))
    return found


def stack(steps: Steps, node: Node) -> Carry:
    """It has a row for each step, which holds the node's value there."""
    rows = Placeholder(node.dtype, (steps.bound, *node.shape))
    return Carry(rows, Empty(node.dtype, rows.shape), Update(rows, sliced(rows.shape, 0, steps.counter.length), node))


def tally() -> Carry:
    """It counts the steps that are taken."""
    taken = Placeholder(INDEX, ())
    return Carry(taken, Constant(0, INDEX), apply("add", taken, 1))


def segment_length(steps: Steps, residuals: Sequence[Node]) -> int | None:
    """How many steps are to lie between two checkpoints; None if every step can be kept."""
    kept = sum(node.nbytes for node in residuals)
    is_open_ended = steps.goes_on is not None and steps.bound > MOST_RESERVED
    if not residuals or not (is_open_ended or steps.bound * kept > MOST_STORED):
        return None
    bound, state = int(steps.bound), _bytes(carry.current for carry in feeding(steps, residuals, lambda x: x.operands))
    length = max(isqrt(bound * state // max(example(kept), 1)), 2)
    if is_open_ended:
        return min(max(length, steps_in(bound, MOST_RESERVED)), MOST_RESERVED)
    return length if 4 * length <= bound else None


def in_segments(steps: Steps, length: int, inputs: Mapping[Node, Node]) -> list[Node]:
    """The same loop as two, one inside the other. `inputs` has the value of each placeholder before the loop."""
    bound = steps_in(steps.bound, length)
    outer, inner = new_counter(bound), new_counter(length)
    step = steps.with_roots(with_symbols(steps.roots, {steps.counter: outer.length * length + inner.length}))
    currents = [placeholder_like(carry.current) for carry in steps.carries]
    count = apply("minimum", apply("subtract", steps.trips, length_value(outer.length * length)), length)
    carries = [carry._replace(start=current) for carry, current in zip(step.carries, currents, strict=True)]
    given = {each: inputs[each] for each in steps.given}
    *nexts, taken = closed(
        step._replace(counter=inner, bound=length, trips=count, carries=(*carries, tally()), given=given)
    )
    carries = list(map(Carry, currents, (inputs[carry.current] for carry in steps.carries), nexts))
    goes_on = steps.goes_on and Placeholder(BOOL, ())
    carries += [Carry(goes_on, Constant(True, BOOL), apply("equal", taken, length))] if goes_on else []
    count = apply("floor_divide", apply("add", steps.trips, length - 1), length)
    return closed(Steps(outer, bound, count, tuple(carries), {}, goes_on, steps.is_reversed))[: len(currents)]
