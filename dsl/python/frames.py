"""A frame of the evaluator: one call under way, with symbols in its variables and on its stack."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..array.symbols import Lower, Symbol
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .bytecode.listing import UNBOUND, Listing
from .bytecode.reader import listing_of
from .calls import bind
from .containers import OutsideDict
from .objects import Cell, Function, Machine, Outside
from .protocols import is_same


class Mark(NamedTuple):
    """How far an evaluation had come."""

    step: int
    instructions: int
    operations: int
    work: int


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
        self.loops: dict[int, tuple[Mark, int]] = {}  # by head: where each loop began, and its steps since

    def value_of(self, slot: int) -> Any:
        """What a variable holds, or MISSING if it is unbound."""
        value = self.variables[slot]
        if type(value) is Doubtful:
            value = UNBOUND if is_same(value.value.machine, value.value, UNBOUND) else value.value
        return MISSING if value is UNBOUND else value

    def take(self, count: int) -> list[Any]:
        """Pops so many values, and gives them in the order of their pushing."""
        values = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return values


def frame_for(machine: Machine, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Frame:
    """The frame at the start of a call."""
    listing = listing_of(function.code)
    variables = bind(function, args, kwargs)
    closure = function.part("__closure__") if function.code.co_freevars else ()
    variables += [*[UNBOUND] * (len(listing.variables) - len(variables) - len(closure)), *closure]
    for slot in listing.cells:
        variables[slot] = new_cell(machine, variables[slot])
    return Frame(listing, function.part("__globals__"), variables)


def new_cell(machine: Machine, value: Any) -> Cell:
    return Cell(machine, MISSING if value is UNBOUND else value)
