"""A clone: one function's code, shared out between regions and CPython as its calls go along."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import count
from types import CellType, FunctionType
from typing import Any, NamedTuple
from weakref import ref as weak

from ..tape.steps import JUMP
from .bytecode.flow import consumptions_of, loops_of, states_of
from .bytecode.listing import Handler, Listing
from .lulls import Lull, Turnstile


class Stretch(NamedTuple):
    """What CPython is asked to run: from `point`, through `points` and whatever is plain."""

    point: int
    points: frozenset[int]
    handler: Handler | None  # for a signal that is pending as it starts
    raises: bool = False


class Idle(NamedTuple):
    """A region that has gained nothing, but may with other values."""

    turnstile: Turnstile
    stop: int  # the first point that is beyond it, or that a jump leads to


class Clone:
    def __init__(self, listing: Listing, namespace: dict[str, Any], new_entry: Callable[[Clone, int], Any]) -> None:
        self.listing, self.globals, self.new_entry = listing, namespace, new_entry
        self.states = states_of(listing)
        self.plain: set[int] = set()  # the points that no region gains by: CPython runs through them
        self.entered: set[int] = set()  # the points at which a region that does gain starts
        # The heads of the loops that may run natively. Outside a lull, CPython never goes round one without asking.
        self.native = {head for head in loops_of(listing) if listing.instructions[head].falls_through}
        self.native |= consumptions_of(listing)
        self.idle: dict[int, Idle] = {}  # by their starts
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
        self._rewrite(points)

    def note_idle(self, points: list[int], lull: Lull) -> None:
        """In a lull, CPython mostly runs these points without asking the entry at the first."""
        start, known = points[0], self.idle.get(points[0])
        straight = set(points) - {each.target for each in self.listing.instructions}
        stop = next(point for point in count(start + 1) if point not in straight)
        if known is None or stop < known.stop:
            self.idle[start] = Idle(known.turnstile if known else Turnstile(lull), stop)
            self._rewrite([start])

    def behind_turnstiles(self, first: int) -> set[int]:
        """The points that CPython, from `first` on, can come to only past the start of an idle region."""
        spans = (range(start, stop) for start, (_, stop) in list(self.idle.items()))
        return {point for span in spans if first not in span for point in span[1:]}

    def _rewrite(self, points: list[int]) -> None:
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
        from .bytecode.writer import EntryPoint, HandOver, resumption  # a function that is one region never needs it

        clone, (point, points, handler, raises) = self.clone, self.stretch
        kept = points - ({point} & clone.idle.keys()) | clone.behind_turnstiles(point)

        def stop_at(point: int) -> HandOver | None:
            if point not in clone.native and (point in kept or (point in clone.plain and point not in clone.entered)):
                return None
            self.stops.add(point)
            entry = weak(clone.entry(point))  # the collector cannot see what a code object holds
            return HandOver((JUMP, entry), clone.idle[point].turnstile if point in clone.idle else None)

        code = resumption(clone.listing, clone.states, EntryPoint(point, handler, raises, point in points), stop_at)
        return FunctionType(code, clone.globals, closure=tuple(CellType() for _ in code.co_freevars))

    def _throw(self, error: BaseException, *values: Any) -> list[Any]:
        return self.clone.throw(self.stretch, error, *values)
