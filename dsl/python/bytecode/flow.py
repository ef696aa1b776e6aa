"""What a frame holds at each point of its code, found without running it."""

from __future__ import annotations

import dis
from enum import Enum
from functools import lru_cache
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import NamedTuple

from ....kernels.ir.graph import walk
from .listing import Instruction, Listing
from .reader import listing_of


class Held(Enum):
    """What a slot of the stack holds."""

    VALUE = "an object"
    NULL = "nothing"
    SAVED = "a variable that a comprehension hides, and will put back; it may be unbound"
    ERROR = "an error that is being handled"


class FlowState(NamedTuple):
    stack: tuple[Held, ...]
    bound: frozenset[int]  # the variables that surely have a value
    possible: frozenset[int]  # those that may

    @property
    def slots(self) -> list[int]:
        """The variables that are handed over at this point. The stack's objects follow them."""
        return sorted(self.possible)


def states_of(listing: Listing) -> dict[int, FlowState]:
    """The state before each instruction that can be reached."""
    return _states_of(listing.code)


@lru_cache(maxsize=256)
def _states_of(code: CodeType) -> dict[int, FlowState]:
    listing = listing_of(code)
    parameters = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)).bit_count()
    free = range(len(listing.variables) - len(code.co_freevars), len(listing.variables))
    given = frozenset([*range(parameters), *listing.cells, *free])
    states, pending = {0: FlowState((), given, given)}, [0]
    while pending:
        point = pending.pop()
        for following, state in _successors(listing.instructions[point], point, states[point]):
            if (known := states.get(following)) is not None:
                state = FlowState(known.stack, known.bound & state.bound, known.possible | state.possible)
            if state != known:
                states[following] = state
                pending.append(following)
    return states


def can_hand_over(listing: Listing, states: dict[int, FlowState], point: int) -> bool:
    """Whether a frame may be left, or entered, at this point. It may not be while it handles an error."""
    return Held.ERROR not in states[point].stack and listing.instructions[point].action != "end_loop"


def loops_of(listing: Listing) -> dict[int, int]:
    """The last point of each loop, by its head. Handlers are left out, wherever they jump back to."""
    return _loops(listing.code)


def consumptions_of(listing: Listing) -> set[int]:
    """The points at which a generator expression is made, only to be the one argument of the next call."""
    has_one = any(getattr(each, "co_name", "") == "<genexpr>" for each in listing.code.co_consts)
    shapes = [(each.action, each.argument if each.action == "call" else None) for each in listing.instructions]
    wanted = [("iterate", None), ("call", (0, ())), ("call", (1, ()))]
    return {point for point in range(1, len(shapes) * has_one) if shapes[point - 1 : point + 2] == wanted}


def live_at(listing: Listing, point: int) -> frozenset[int]:
    """The variables whose present values may yet be read."""
    return _live(listing.code)[point]


def callees_from(listing: Listing, point: int) -> frozenset[str | None]:
    """What may yet be called: "name" for a global, ".name" for an attribute, and None for any other callee."""
    return _callees(listing.code, point)


@lru_cache(maxsize=256)
def _callees(code: CodeType, start: int) -> frozenset[str | None]:
    instructions, states = listing_of(code).instructions, _states_of(code)

    def name(call: int) -> str | None:
        action, how = instructions[call][:2]
        depth = len(states[call].stack) - (how[0] if action == "call" else 1 + how)  # without the arguments
        earlier = (k for k in reversed(range(call)) if k + 1 in states and len(states[k + 1].stack) <= depth)
        loader = next(k for k in earlier if instructions[k].action not in ("push_null", "swap"))
        prefix = {"load_global": "", "load_attribute": "."}.get(instructions[loader].action)
        return None if prefix is None or loader + 1 in joins else prefix + instructions[loader].argument

    joins = {each.target for each in instructions}  # as in `(f if c else g)(x)`
    points = walk([start], lambda k: [following for following, _ in _successors(instructions[k], k, states[k])])
    return frozenset(name(k) for k in points if instructions[k].action in ("call", "call_unpacked"))


def _next_points(instruction: Instruction, point: int) -> list[int]:
    return [point + 1] * instruction.falls_through + ([] if instruction.target is None else [instruction.target])


@lru_cache(maxsize=256)
def _loops(code: CodeType) -> dict[int, int]:
    instructions, ends = listing_of(code).instructions, dict[int, int]()
    for point in sorted(walk([0], lambda point: _next_points(instructions[point], point))):
        if (head := instructions[point].target) is not None and head <= point:
            ends[head] = max(
                point, (instructions[head].target or 0) - 1 if instructions[head].action == "advance" else 0
            )
    for head in sorted(ends, reverse=True):  # `continue` in a `while` may make a loop that ends inside another
        ends[head] = max(end for inner, end in ends.items() if head <= inner <= ends[head])
    return ends


@lru_cache(maxsize=256)
def _live(code: CodeType) -> list[frozenset[int]]:
    listing = listing_of(code)
    instructions, slots = listing.instructions, range(len(listing.variables))
    if not _READS_ITS_FRAME.isdisjoint(listing.code.co_names):
        return [frozenset(slots)] * len(instructions)
    shared = frozenset([*listing.cells, *slots[len(slots) - len(listing.code.co_freevars) :]])
    live, has_changed = [shared] * len(instructions), True
    while has_changed:
        has_changed = False
        for point, each in reversed(list(enumerate(instructions))):
            found = shared.union(*(live[k] for k in _next_points(each, point) if k < len(live)))
            if each.action == "store":
                found = found - ({each.argument} - shared)
            found |= {each.argument} if each.action in _READS else set()
            found |= live[each.handler.target] if each.handler else set()
            has_changed |= found != live[point]
            live[point] = found
    return live


_READS = ("load", "delete", "save", "make_cell")
_READS_ITS_FRAME = frozenset(
    {"locals", "vars", "dir", "eval", "evaluate", "query", "bmat", "_getframe", "currentframe"}
)


def depth_after(instruction: Instruction, depth: int) -> int:
    """Of the stack, if the instruction does not jump."""
    return len(_after(instruction, FlowState((Held.VALUE,) * depth, frozenset(), frozenset()), jumps=False).stack)


def _successors(instruction: Instruction, point: int, state: FlowState) -> list[tuple[int, FlowState]]:
    found = []
    if handler := instruction.handler:
        stack = (*state.stack[: handler.depth], *[Held.ERROR] * (1 + handler.pushes_position))
        found.append((handler.target, state._replace(stack=stack)))
    if instruction.target is not None:
        found.append((instruction.target, _after(instruction, state, jumps=True)))
    if instruction.falls_through:
        found.append((point + 1, _after(instruction, state, jumps=False)))
    return found


def _after(instruction: Instruction, state: FlowState, jumps: bool) -> FlowState:
    action, number, stack, (_, bound, possible) = instruction.action, instruction.argument, list(state.stack), state
    if action in ("store", "make_cell"):
        is_restored = action == "store" and stack[-1] is Held.SAVED
        bound, possible = bound - {number} if is_restored else bound | {number}, possible | {number}
    elif action in ("delete", "save"):
        bound, possible = bound - {number}, possible - {number}

    if action == "swap":
        stack[-1], stack[-number] = stack[-number], stack[-1]
    elif action == "copy":
        stack.append(stack[-number])
    elif action in _PUSHED:
        stack.append(_PUSHED[action])
    else:
        depth = len(stack) + sum(_effect(*opcode, jumps) for opcode in instruction.opcodes)
        stack = [*stack, *[Held.VALUE] * depth][:depth]
        if action in ("call", "call_unpacked"):
            stack[-1] = Held.VALUE
    return FlowState(tuple(stack), bound, possible)


_PUSHED = {"push_null": Held.NULL, "save": Held.SAVED, "catch": Held.ERROR}


def _effect(name: str, argument: object, jumps: bool) -> int:
    number = argument if isinstance(argument, int) else 0
    return dis.stack_effect(dis.opmap[name], number if dis.opmap[name] >= dis.HAVE_ARGUMENT else None, jump=jumps)
