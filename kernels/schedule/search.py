"""A* search for the cheapest legal schedule. A state is a partial assignment of roles; a step assigns the next loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple, TypeAlias

from .roles import Role, Schedule, Space, is_legal

ROLES = (Role.SERIAL, Role.BLOCK, Role.LANE, Role.BOTH)

Estimate: TypeAlias = Callable[[Sequence[Role | None]], float]


class Found(NamedTuple):
    schedule: Schedule
    expanded: int  # the states that were looked into


def search(space: Space, estimate: Estimate) -> Found:
    """`estimate` is exact for a full assignment, and never above the cost of any completion of a partial one."""
    loops = len(space.nest.extents)
    arrival = count()  # among equals the deepest state goes first, and then the oldest
    frontier: list[tuple[float, int, int, tuple[Role, ...]]] = [(estimate([None] * loops), loops, next(arrival), ())]
    for expanded in count():
        bound, still_open, _, roles = heappop(frontier)
        if not still_open:
            return Found(Schedule(roles, bound), expanded)
        for role in ROLES:
            # The innermost loop comes first: its role says the most about the cost.
            partial = [*[None] * (still_open - 1), role, *roles]
            if is_legal(space, partial):
                heappush(frontier, (estimate(partial), still_open - 1, next(arrival), (role, *roles)))
    raise AssertionError("the serial schedule is always legal")
