"""The processor's cost model: the cycles that a schedule takes, on a fixed nominal number of cores.

With some loops still open it gives a lower bound, by granting each pass the best choice that remains.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, log2, prod

from ..ir.nest import LONGEST_BAKED, NOWHERE, SCRATCH, WRITES, Nest, Term, TermKind, keeps_order, term_cost, widest_item
from ..ir.target import Target
from .patterns import SHUFFLED_STRIDES, Pattern, pattern_of
from .roles import Role, Space, loops_with
from .tree import Pass, passes, terms_of

CORES = 4  # not the real number: a schedule fixes the order of sums, and that must not vary between runs
CYCLES_PER_INSTRUCTION = 0.4
STEP_LATENCY = 3.0  # the cycles for which one step of a fold or scan holds up the next
BYTES_PER_CYCLE = 32
LOOPED_TILE = 2.5  # its cost, over that of a tile that stays in registers
LAUNCH_CYCLES = 60
WAKE_CYCLES = 10_000
PREFETCHED_STREAMS = 64  # a walk down more rows than this finds none of them in cache when it comes back
CACHE_BYTES = 1 << 19


class Costs:
    def __init__(self, space: Space, target: Target) -> None:
        self.space, self.nest = space, space.nest
        self.lanes = target.lanes(widest_item(space.nest))
        # For each pass, its cycles with each loop of its path in the lanes, or with none.
        self.options = [
            {lane: self.pass_cycles(path, each, lane) for lane in (None, *space.may_lane.intersection(path))}
            for path, each in passes(space.tree)
        ]
        self.fixed = memory_bytes(self.nest) / BYTES_PER_CYCLE + product_cycles(space, target)

    def cycles(self, roles: Sequence[Role | None]) -> float:
        lanes = loops_with(Role.LANE, roles)
        work = self.work(roles)
        blocks = [loop for loop, role in enumerate(roles) if self.may_be_block(loop, role)]
        tasks = prod(self.most_tasks(loop, loop in lanes) for loop in blocks)
        # Unused freedom costs a trifle, so that small arrays get the code that large ones need anyway.
        unused = sum(
            role is not None and (Role.BLOCK in role) != self.suits_blocks(loop, role)
            for loop, role in enumerate(roles)
        )
        return LAUNCH_CYCLES + min(work, work / min(tasks, CORES) + WAKE_CYCLES) + unused / 64

    def work(self, roles: Sequence[Role | None]) -> float:
        lanes = loops_with(Role.LANE, roles)
        total = self.fixed
        for options in self.options:
            chosen = [cycles for lane, cycles in options.items() if lane in lanes]
            total += min(chosen or [cycles for lane, cycles in options.items() if lane is None or roles[lane] is None])
        return total

    def may_be_block(self, loop: int, role: Role | None) -> bool:
        return Role.BLOCK in role if role is not None else loop in self.space.may_block or self.nest.tiles[loop] > 0

    def suits_blocks(self, loop: int, role: Role) -> bool:
        return self.may_be_block(loop, None) and (Role.LANE in role or self.nest.extents[loop] > 16)

    def most_tasks(self, loop: int, in_lanes: bool) -> int:
        return ceil(self.nest.extents[loop] / (self.nest.tiles[loop] or (self.lanes if in_lanes else 1)))

    def pass_cycles(self, path: tuple[int, ...], each: Pass, lane: int | None) -> float:
        nest = self.nest
        trips = prod(ceil(nest.extents[loop] / self.lanes) if loop == lane else nest.extents[loop] for loop in path)
        inner = [*nest.unrolled, *([each.loop] if each.loop != lane else [])]
        step, chain, finish = 0.5 + len(each.keeps) + len(each.recalls) / 2, 0.0, 3.0
        for k in (*terms_of(each.body), *each.feeds):
            term = nest.terms[k]
            copies = nest.size(nest.unrolled & self.space.free[k].union(term.loops))
            if term.kind in (TermKind.LOAD, TermKind.GATHER, *WRITES) or (
                term.kind is TermKind.STAGE and each.loop in term.loops
            ):
                step += copies * self.access_cycles(term, lane, inner) * self.cache_penalty(term, path)
            elif term.op and (term.kind is TermKind.APPLY or term.loops[0] in (each.loop, *nest.unrolled)):
                one = copies * term_cost(term) * CYCLES_PER_INSTRUCTION
                if lane in term.loops and keeps_order(term, nest.extents[lane]):  # a scan that goes lane by lane
                    step += self.lanes * (one + 2 * copies * CYCLES_PER_INSTRUCTION)
                    chain = max(chain, self.lanes * STEP_LATENCY)
                    continue
                shuffles = log2(self.lanes) * (one + copies) if lane in term.loops else 0
                step += one + shuffles * (term.kind is TermKind.SCAN)
                finish += 2 * shuffles * (term.kind is TermKind.FOLD)
                chain = max(chain, STEP_LATENCY * (each.loop in term.loops and lane is None))
        runs = trips / ceil(nest.extents[each.loop] / (self.lanes if each.loop == lane else 1))
        chunks = self.most_tasks(each.loop, False) if nest.tiles[each.loop] else 1
        return trips * max(step, chain) + runs * chunks * finish

    def access_cycles(self, term: Term, lane: int | None, inner: list[int]) -> float:
        pattern, across = pattern_of(term, lane, inner)
        if term.kind is TermKind.GATHER and lane in self.space.free[term.args[0]]:
            return self.lanes * 1.5
        if term.kind is TermKind.SCATTER:
            is_by_lane = lane in term.loops or any(lane in self.space.free[arg] for arg in term.args[1:])
            if is_by_lane or pattern is not Pattern.DENSE:
                return 3 if term.op == "pack" or lane is None else self.lanes * 1.5
            return 2
        if across is not None:
            extent = self.nest.extents[across]
            # Unless its loop is written out, a tile goes through memory. Only beside mere sums does that show.
            folds = {(each.kind, each.op) for each in self.nest.terms if across in each.loops}
            is_exposed = extent > LONGEST_BAKED and folds == {(TermKind.FOLD, "add")}
            step = (1 + 0.75 * log2(self.lanes)) * (LOOPED_TILE if is_exposed else 1)
            return step * ceil(extent / self.lanes) * self.lanes / extent
        if pattern is Pattern.SHUFFLED and lane is not None:
            return 1.2 * abs(term.accesses[0].strides[lane])
        scattered = self.lanes * 0.9 if pattern is Pattern.SCATTERED else 0.6
        return scattered * (1 if term.kind in (TermKind.LOAD, TermKind.GATHER) else 1.5)

    def cache_penalty(self, term: Term, path: tuple[int, ...]) -> float:
        """Cache lines go before they are used up on a walk far down columns, or along a long row that is read again."""
        place, loop = term.accesses[0], path[-1]
        rows = self.nest.tiles[loop] or self.nest.extents[loop]
        downwards = abs(place.strides[loop]) > max(SHUFFLED_STRIDES) and any(
            place.strides[other] == 1 for other in path
        )
        size = self.nest.size(other for other in path if place.strides[other] and other != loop) * rows
        is_far = rows > PREFETCHED_STREAMS and size * term.dtype.itemsize > CACHE_BYTES
        repeats = self.nest.size(other for other in path if not place.strides[other])
        is_reread = place.strides[loop] == 1 and 1 < repeats <= 64 and 2 * rows * term.dtype.itemsize >= CACHE_BYTES
        return 8 if ((downwards and is_far) or is_reread) and loop not in self.space.may_block else 1


def memory_bytes(nest: Nest) -> int:
    moved = 0
    for term in nest.terms:
        for place in term.accesses:
            if place.buffer not in (SCRATCH, NOWHERE):
                moved += term.dtype.itemsize * nest.size(loop for loop, stride in enumerate(place.strides) if stride)
    return moved


def product_cycles(space: Space, target: Target) -> float:
    return sum(
        space.nest.size(free.union(term.loops)) / target.lanes(term.dtype.itemsize) / 2
        for term, free in zip(space.nest.terms, space.free, strict=True)
        if term.kind is TermKind.PRODUCT
    )
