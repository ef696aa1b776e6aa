"""A clone: one function's code, shared out between regions and CPython as its calls go along."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from types import CellType, FunctionType
from typing import Any, NamedTuple
from weakref import ref as weak

from ..tape.steps import JUMP
from .bytecode.flow import consumptions_of, loops_of, states_of
from .bytecode.listing import Handler, Listing


class Stretch(NamedTuple):
    """What CPython is asked to run: from `point`, through `points` and whatever is plain."""

    point: int
    points: frozenset[int]
    handler: Handler | None  # for a signal that is pending as it starts
    raises: bool = False


class Clone:
    def __init__(self, listing: Listing, namespace: dict[str, Any], new_entry: Callable[[Clone, int], Any]) -> None:
        self.listing, self.globals, self.new_entry = listing, namespace, new_entry
        self.states = states_of(listing)
        self.plain: set[int] = set()  # the points that no region gains by: CPython runs through them
        self.entered: set[int] = set()  # the points at which a region that does gain starts
        # The heads of the loops that may run natively. CPython never goes round one without asking its entry.
        self.native = {head for head in loops_of(listing) if listing.instructions[head].falls_through}
        self.native |= consumptions_of(listing)
        self._entries: dict[int, Any] = {}
        self._resumptions: dict[Stretch, Resumption] = {}

    def entry(self, point: int) -> Any:
        """The site of the regions that start at a point."""
        if point not in self._entries:
            self._entries.setdefault(point, self.new_entry(self, point))
        return self._entries[point]

    def resumption(self, stretch: Stretch) -> Resumption:
        if stretch not in self._resumptions:
            self._resumptions.setdefault(stretch, Resumption(self, stretch))
        return self._resumptions[stretch]

    def body(self, head: int) -> list[int]:
        return list(range(head, loops_of(self.listing).get(head, head + 1) + 1))

    def stretch(self, point: int, *points: int) -> Stretch:
        return Stretch(point, frozenset(points), self.listing.instructions[point].handler)

    def throw(self, stretch: Stretch, error: BaseException, *values: Any) -> list[Any]:
        """The jump that raises `error` at the start of a stretch, so that the user's handlers see it."""
        if stretch.handler is None:
            raise error
        return [JUMP, self.resumption(stretch._replace(points=frozenset(), raises=True)), *values, error]

    def leave_to_python(self, points: list[int]) -> None:
        """Resumptions that stopped there run on from now on, so a loop with nothing to gain runs at CPython's speed."""
        self.entered.discard(points[0])
        self.plain.update(points)
        for resumption in list(self._resumptions.values()):
            if not resumption.stops.isdisjoint(points):
                vars(resumption).pop("function", None)


class Resumption:
    """Where a jump leads when CPython is to go on."""

    def __init__(self, clone: Clone, stretch: Stretch) -> None:
        self.clone, self.stretch = clone, stretch
        self.stops: set[int] = set()

    @cached_property
    def function(self) -> FunctionType:
        from .bytecode.writer import EntryPoint, resumption  # a function that is one region never needs it

        clone, (point, points, handler, raises) = self.clone, self.stretch

        def stop_at(point: int) -> tuple[Any, Any] | None:
            if point not in clone.native and (point in points or (point in clone.plain and point not in clone.entered)):
                return None
            self.stops.add(point)
            return JUMP, weak(clone.entry(point))  # the collector cannot see what a code object holds

        code = resumption(clone.listing, clone.states, EntryPoint(point, handler, raises, point in points), stop_at)
        return FunctionType(code, clone.globals, closure=tuple(CellType() for _ in code.co_freevars))

    def _throw(self, error: BaseException, *values: Any) -> list[Any]:
        return self.clone.throw(self.stretch, error, *values)
