"""Gives threads to the outermost loops with independent steps, and lanes to the loop of each nest that gains most.

No choice looks at an example length, unless it cannot change a result. So a sum has one order, whatever came before.
"""

from __future__ import annotations

from math import ceil

from ..ir.graph import Map
from ..ir.lengths import Integer, Length, example, split, symbols_of
from ..ir.ops import OPS
from ..ir.target import Target
from .bounds import upper_bounds
from .dependence import Analysis, Dependence
from .lanes import Lanes, lanes_of
from .routine import (
    Bail,
    Block,
    Checkpoint,
    ForeignCall,
    Label,
    Loop,
    Read,
    Routine,
    SetVariable,
    Statement,
    Store,
    statements,
    variable_of,
    with_loops,
)

NOMINAL_TRIPS = 100  # of a loop whose length is not known
NOMINAL_REPEATS = 16  # of a `while`
FEWEST_STEPS = 5  # in a loop of known length, for lanes or threads
WORTH_THREADS = 160_000  # operations on elements
SHORT_LOOP = 2_000  # cycles; a loop that is known to take fewer needs neither threads nor a look for signals
CALL_COST, FOLD_COST, LOOP_COST, STRIDED_COST = 20, 12, 4, 4


def assign_roles(routine: Routine, target: Target) -> Routine:
    analysis = Analysis(routine)

    def analysed(loop: Loop) -> Loop:
        loop = loop._replace(body=with_loops(loop.body, analysed))
        try:
            return loop if loop.reason else loop._replace(reductions=analysis.reductions(loop))
        except Dependence as dependence:
            return loop._replace(reason=str(dependence))

    def threaded(loop: Loop) -> Loop:
        if _wants_threads(loop):
            return loop._replace(role="threads")
        return loop._replace(body=with_loops(loop.body, threaded))

    body = with_loops(with_loops(routine.body, analysed), threaded)
    return routine._replace(body=with_loops(body, lambda loop: _with_lanes(loop, target, can_undo=False)[0]))


def _wants_threads(loop: Loop) -> bool:
    if loop.reason:
        return False
    if loop.line is None:
        return not loop.reductions and _example_cost(loop) >= WORTH_THREADS
    if type(loop.trips) is Length:
        return True
    inner = (each for each in statements(loop.body) if type(each) is Loop and each.line is not None)
    has_better = loop.trips < 2 * FEWEST_STEPS and any(map(_wants_threads, inner))
    return loop.trips > 1 and cost_of((loop,)) >= SHORT_LOOP and not has_better


def _example_cost(loop: Loop) -> float:
    return example(loop.trips) * (step_cost(loop) + sum(_example_cost(s) for s in loop.body if type(s) is Loop))


def step_cost(loop: Loop) -> float:
    """Without its inner loops. In an array statement, elements that are no neighbours each take a cache line."""
    assigned = {each.target for each in loop.body if type(each) is SetVariable}

    def is_far(element: Read | None) -> bool:
        if element is None or loop.counter is None or loop.line is not None:
            return False
        is_indexed = any(variable_of(atom) in assigned for atom in symbols_of([element.offset]))
        return is_indexed or abs(example(split(element.offset, loop.counter)[0])) > 1

    return sum(STRIDED_COST if is_far(_accessed(each)) else own_cost(each) for each in loop.body)


def _accessed(statement: Statement) -> Read | None:
    element = (
        statement.target if type(statement) is Store else statement.value if type(statement) is SetVariable else None
    )
    return element if type(element) is Read else None


def _with_lanes(loop: Loop, target: Target, can_undo: bool) -> tuple[Loop, float]:
    """The cheapest form of the loop, and its cost. Only the tasks of a threaded loop can be undone after a bail."""
    can_undo |= loop.role == "threads"
    parts = [_with_lanes(s, target, can_undo) if type(s) is Loop else (s, own_cost(s)) for s in loop.body]
    serial = loop._replace(body=tuple(each for each, _ in parts))
    trips = nominal_trips(loop)
    cost = LOOP_COST + trips * sum(cost for _, cost in parts)
    if loop.reason or trips < FEWEST_STEPS or (may_fail(loop) and not can_undo):
        return serial, cost
    if (lanes := lanes_of(loop, target)) is None:
        return serial, cost
    vectors = ceil(trips / lanes.width) if type(loop.trips) is int else trips / lanes.width
    shared = LOOP_COST + FOLD_COST * len(loop.reductions) + vectors * _vector_cost(loop.body, lanes)
    if shared >= cost + trips * 2 * len(loop.reductions):  # a serial total waits for each addition
        return serial, cost
    return loop._replace(role="both" if loop.role == "threads" else "lanes"), shared


def _vector_cost(block: Block, lanes: Lanes) -> float:
    total = 0.0
    for each in block:
        if type(each) is Loop:
            total += LOOP_COST + nominal_trips(each) * _vector_cost(each.body, lanes) * (1 if each.counter else 1.5)
        elif (element := _accessed(each)) and lanes.access(element).pattern in ("strided", "scattered"):
            total += lanes.width * 1.25
        else:
            total += own_cost(each)
    return total


def own_cost(statement: Statement) -> float:
    """In cycles, roughly, and without a loop's body."""
    if type(statement) is SetVariable and type(statement.value) is Map:
        return OPS[statement.value.op].cost
    if type(statement) is SetVariable and type(statement.value) is not Read:
        return CALL_COST if type(statement.value) is ForeignCall else 0.25
    return 0 if isinstance(statement, Label | Checkpoint | Loop) else 1


def cost_of(block: Block) -> float:
    return sum(nominal_trips(s) * cost_of(s.body) if type(s) is Loop else own_cost(s) for s in block)


def nominal_trips(loop: Loop) -> int:
    if loop.counter is None:
        return NOMINAL_REPEATS
    if loop.in_order:
        return 1  # it goes over the blocks of a long sum
    known: list[Integer] = [n for n in upper_bounds(loop.trips, lambda atom: True) if type(n) is int]
    return max(0, loop.trips if type(loop.trips) is int else min([NOMINAL_TRIPS, *known]))


def may_fail(loop: Loop) -> bool:
    """Whether a step may bail out, or never end."""
    return any(type(s) is Bail or (type(s) is Loop and s.counter is None) for s in statements(loop.body))
