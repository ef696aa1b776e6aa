"""The GPU's cost model: the cycles that a schedule takes on a fixed nominal device, for one size of team.

A team is the threads that are one task's lanes: one thread, part of a warp, a warp, or a whole block. Time has two
parts: what the busiest pipe needs, and the teams' own waiting, which only many teams at once can hide. With some
loops still open it gives a lower bound, by granting each pass the best choice that remains.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, log2, prod
from typing import NamedTuple

from ...ir.nest import LONGEST_BAKED, SCRATCH, WRITES, Term, TermKind, term_cost
from ...ir.target import BLOCK_THREADS, WARP, scratch_room
from ..costs import memory_bytes
from ..patterns import Pattern, pattern_of
from ..roles import Role, Space, loops_with
from ..tree import Pass, passes, terms_of
from .coalescing import is_coalesced, is_map

# Not the real device's: a schedule fixes the order of sums, and that must not vary between cards.
MULTIPROCESSORS = 128
THREADS = MULTIPROCESSORS * 2048  # that are resident at once
SHARED_BYTES = MULTIPROCESSORS * 160 * 1024
INSTRUCTIONS_PER_CYCLE = MULTIPROCESSORS * 4 * WARP
BYTES_PER_CYCLE = 1500

LAUNCH_CYCLES = 5000
LOADS_IN_FLIGHT = 4  # for each operand, in one thread
TRIP_CYCLES = 500 / LOADS_IN_FLIGHT  # of waiting for memory
SHUFFLE_CYCLES = 30
BARRIER_CYCLES = 40
SECTOR_BYTES = 32
LONG_ROW = 1024  # a fold or scan this long may be worth a whole block


class Price(NamedTuple):
    instructions: float  # that one lane issues, over all the tasks
    waiting: float  # the cycles of all the tasks, run one after another


def team_sizes(space: Space) -> list[int]:
    """The sizes that are worth a search."""
    nest = space.nest
    if not space.may_lane or (is_map(nest) and not is_coalesced(nest)):
        return [1]
    if any(term.kind in (TermKind.STAGE, TermKind.PRODUCT) for term in nest.terms):
        return [WARP]
    lengths = {loop: nest.tiles[loop] or nest.extents[loop] for loop in space.may_lane}
    has_long_row = any(lengths.get(loop, 0) >= LONG_ROW for term in nest.terms for loop in term.loops)
    parts = {1 << (length - 1).bit_length() for length in lengths.values() if length <= WARP // 2}
    return [WARP, *sorted(parts), *[BLOCK_THREADS] * has_long_row]


class TeamCosts:
    def __init__(self, space: Space, lanes: int) -> None:
        self.space, self.nest, self.lanes = space, space.nest, lanes
        self.options = [
            {lane: self.price(path, each, lane) for lane in (None, *space.may_lane.intersection(path))}
            for path, each in passes(space.tree)
        ]
        self.memory = memory_bytes(self.nest) / BYTES_PER_CYCLE
        kept = sum(
            self.length(each.loop) * self.nest.terms[k].dtype.itemsize
            for _, each in passes(space.tree)
            for k in each.keeps
        )
        # A row that has no room in shared memory is computed again, and takes none.
        self.resident = min(THREADS // lanes, SHARED_BYTES // kept if 0 < kept <= scratch_room(lanes) else THREADS)

    def cycles(self, roles: Sequence[Role | None]) -> float:
        lanes = loops_with(Role.LANE, roles)
        instructions = waiting = 0.0
        for options in self.options:
            chosen = [price for lane, price in options.items() if lane in lanes]
            prices = chosen or [price for lane, price in options.items() if lane is None or roles[lane] is None]
            instructions += min(price.instructions for price in prices)
            waiting += min(price.waiting for price in prices)
        tasks = prod(self.most_tasks(loop, role) for loop, role in enumerate(roles))
        issuing = instructions * self.lanes / INSTRUCTIONS_PER_CYCLE
        busy = max(self.memory, issuing) + min(self.memory, issuing) / 4  # the two never quite overlap
        odd = sum(role is not None and not self.is_usual(loop, role) for loop, role in enumerate(roles))
        # A short wait is lost in the launch, so small arrays get the code that large ones need anyway.
        return LAUNCH_CYCLES / 2 + busy + max(waiting / min(tasks, self.resident), LAUNCH_CYCLES / 2) + odd / 64

    def length(self, loop: int) -> int:
        return self.nest.tiles[loop] or self.nest.extents[loop]

    def most_tasks(self, loop: int, role: Role | None) -> int:
        extent, tile = self.nest.extents[loop], self.nest.tiles[loop]
        if tile:
            return ceil(extent / tile)
        if role is None:
            return extent if loop in self.space.may_block else 1
        return {Role.BLOCK: extent, Role.BOTH: ceil(extent / self.lanes)}.get(role, 1)

    def is_usual(self, loop: int, role: Role) -> bool:
        """Among equals, every loop is shared out that can be, except the short ones that can be written out."""
        is_short = self.lanes > 1 and Role.LANE not in role and self.nest.extents[loop] <= LONGEST_BAKED
        return (Role.BLOCK in role) == (self.nest.tiles[loop] > 0 or (loop in self.space.may_block and not is_short))

    def trips(self, loop: int, lane: int | None) -> tuple[int, int]:
        """The tiles of a loop, and the trips that each takes."""
        length = self.length(loop)
        return ceil(self.nest.extents[loop] / length), ceil(length / self.lanes) if loop == lane else length

    def price(self, path: tuple[int, ...], each: Pass, lane: int | None) -> Price:
        nest = self.nest
        chunks, trips = self.trips(each.loop, lane)
        runs = chunks * prod(prod(self.trips(loop, lane)) for loop in path[:-1])
        inner = [*nest.unrolled, *([each.loop] if each.loop != lane else [])]
        step, loads = 2.0 + len(each.keeps) + len(each.recalls), False
        exchanges = 0.0  # of a value with all the other lanes, in one run
        for k in (*terms_of(each.body), *each.feeds):
            term = nest.terms[k]
            copies = nest.size(nest.unrolled & self.space.free[k].union(term.loops))
            if term.kind in (TermKind.LOAD, TermKind.GATHER, *WRITES):
                step += copies * self.sectors(term, lane, inner)
                # What an earlier trip has read is in the cache.
                is_new = term.accesses[0].buffer != SCRATCH and self.space.free[k].issuperset(path)
                loads |= is_new and term.kind not in WRITES
            elif term.op and (term.kind is TermKind.APPLY or term.loops[0] in (each.loop, *nest.unrolled)):
                step += copies * term_cost(term)
                if lane in term.loops:
                    exchanges += copies * (ceil(trips / LOADS_IN_FLIGHT) if term.kind is TermKind.SCAN else 1)
        shuffles = exchanges * log2(self.lanes)
        barriers = exchanges * 2 * log2(self.lanes) * (self.lanes > WARP)
        instructions = trips * step + 4 * shuffles + 2 * barriers
        is_shared = each.loop in self.space.may_block and not nest.tiles[each.loop]  # then a task may take one trip
        stalls = loads * (trips if is_shared else ceil(trips / LOADS_IN_FLIGHT) * LOADS_IN_FLIGHT) * TRIP_CYCLES
        stalls += shuffles * SHUFFLE_CYCLES + barriers * BARRIER_CYCLES
        return Price(runs * instructions, runs * (2 * instructions + stalls))

    def sectors(self, term: Term, lane: int | None, inner: list[int]) -> float:
        """How many a warp touches in one access. Each takes the cache about as long as an instruction takes."""
        pattern, _ = pattern_of(term, lane, inner if self.lanes == WARP and term.accesses[0].buffer != SCRATCH else ())
        teams, dense = max(WARP / self.lanes, 1), WARP * term.dtype.itemsize / SECTOR_BYTES
        offsets = {TermKind.GATHER: term.args[:1], TermKind.SCATTER: term.args[1:2]}.get(term.kind, ())
        if pattern is Pattern.SCATTERED or any(lane in self.space.free[offset] for offset in offsets):
            return 2 * WARP
        if pattern is Pattern.TILED:
            return 3 * dense + 8
        return teams if lane is None else max(teams, dense * abs(term.accesses[0].strides[lane]))
