"""A frame of the evaluator: one call under way, with symbols in its variables and on its stack."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..array.symbols import Lower, Symbol
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .bytecode.flow import Held, states_of
from .bytecode.listing import NULL, UNBOUND, Listing
from .bytecode.reader import listing_of
from .calls import bind
from .containers import OutsideDict
from .objects import Cell, Evaluation, Function, Outside
from .protocols import is_same
from .spots import spots_of


class Progress(NamedTuple):
    """How far an evaluation had come."""

    step: int
    instructions: int
    operations: int
    work: int
    counted: int
    staged: int  # the values that kernels among the guards have stored


class Doubtful(Symbol):
    """A variable that a region is entered with, and that may be unbound."""

    __slots__ = ("value",)

    def __init__(self, value: Outside) -> None:
        self.value = value

    def _lower(self, lower: Lower) -> Ref:
        return self.value.ref


class Frame:
    def __init__(self, listing: Listing, namespace: OutsideDict, variables: list[Any], point: int = 0) -> None:
        self.listing, self.globals, self.variables, self.point = listing, namespace, variables, point
        self.stack: list[Any] = []
        self.spots, self.is_library = spots_of(listing.code)
        self.loops: dict[int, tuple[Progress, int]] = {}  # by head: where each loop began, and its steps since
        self.counts: dict[int, bool] = {}  # by head: whether the loop goes over numbers, or the rows of an array

    def value_of(self, slot: int) -> Any:
        """What a variable holds, or MISSING if it is unbound."""
        value = self.variables[slot]
        if type(value) is Doubtful:
            value = UNBOUND if is_same(value.value.machine, value.value, UNBOUND) else value.value
        return MISSING if value is UNBOUND else value

    def callee_position(self) -> int | None:
        """On the stack, if the frame is at a call."""
        action, how = self.listing.instructions[self.point][:2]
        if action not in ("call", "call_unpacked"):
            return None
        first: int = len(self.stack) - 2 - (how[0] if action == "call" else 1 + how)
        return first + (self.stack[first] is NULL)

    def take(self, count: int) -> list[Any]:
        """Pops so many values, and gives them in the order of their pushing."""
        values = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return values


def frame_for(machine: Evaluation, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Frame:
    """The frame at the start of a call."""
    listing = listing_of(function.code)
    variables = bind(function, args, kwargs)
    closure = function.part("__closure__") if function.code.co_freevars else ()
    variables += [*[UNBOUND] * (len(listing.variables) - len(variables) - len(closure)), *closure]
    for slot in listing.cells:
        variables[slot] = new_cell(machine, variables[slot])
    return Frame(listing, function.part("__globals__"), variables)


def frame_at(machine: Evaluation, listing: Listing, namespace: dict[str, Any], point: int) -> Frame:
    """The frame in the middle of a call. The tape's arguments are its variables, and then its stack."""
    state = states_of(listing)[point]
    values = (Outside(machine, ref) for ref in machine.tape.arguments)
    variables: list[Any] = [UNBOUND] * len(listing.variables)
    for slot in state.slots:
        variables[slot] = next(values) if slot in state.bound else Doubtful(next(values))
    frame = Frame(listing, machine.lift(machine.tape.constant(namespace)), variables, point)
    for held in state.stack:
        frame.stack.append(
            NULL if held is Held.NULL else Doubtful(next(values)) if held is Held.SAVED else next(values)
        )
    return frame


def new_cell(machine: Evaluation, value: Any) -> Cell:
    return Cell(machine, MISSING if value is UNBOUND else value)
