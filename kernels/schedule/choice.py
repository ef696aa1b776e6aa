"""Picks what runs: one stage or several, and the roles of each stage's loops. Both follow from outlines alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from ..ir.library import is_library_call
from ..ir.nest import Nest, with_written_order
from ..ir.target import Target
from .costs import WAKE_CYCLES, Costs
from .gpu import tiling as gpu_tiling
from .gpu.coalescing import ordered_for_tiles
from .gpu.costs import LAUNCH_CYCLES, TeamCosts, team_sizes
from .gpu.eviction import evict, victim
from .gpu.rewrites import with_atomic_scatters, with_running_maxima
from .outline import outline_of
from .packing import packed
from .roles import Schedule, Space, space_of
from .search import search
from .splitting import chunk_length, loop_to_split, runs_through, split
from .tiling import with_product_tiles, with_scratch
from .unrolling import Unrolling, team_unrolling, unrolling_of


class Choice(NamedTuple):
    schedule: Schedule
    unrolling: Unrolling
    work: float  # the cycles on one core, or on a whole GPU


@lru_cache(maxsize=4096)
def best_schedule(outline: Nest, target: Target) -> Choice:
    space = space_of(outline, target.is_gpu)
    if target.is_gpu:
        return min((_best_for_team(space, lanes) for lanes in team_sizes(space)), key=attrgetter("work"))
    costs = Costs(space, target)
    schedule = search(space, costs.cycles).schedule
    return Choice(schedule, unrolling_of(space, schedule.roles, target), costs.work(schedule.roles))


def _best_for_team(space: Space, lanes: int) -> Choice:
    if lanes == 1:
        space = space._replace(may_lane=frozenset())
    schedule = search(space, TeamCosts(space, lanes).cycles).schedule
    return Choice(schedule, team_unrolling(space, schedule.roles, lanes), schedule.cycles)


def in_stages(nest: Nest, target: Target, new_buffer: Callable[[int], int]) -> list[tuple[Nest, str]]:
    """The nests that do the work, in order, with why each but the last ends where it does."""
    if is_library_call(nest):
        return [(nest, "")]
    nest = with_running_maxima(with_atomic_scatters(nest)) if target.is_gpu else with_written_order(nest)
    done, pending = [], [(nest, "")]
    while pending:
        nest, reason = pending.pop()
        if target.is_gpu and (leaving := victim(nest)):
            parts, why = evict(nest, leaving[0], new_buffer), leaving[1]
        else:
            nest = gpu_tiling.with_product_tiles(nest) if target.is_gpu else with_product_tiles(nest, target)
            if (loop := _loop_to_cut(nest, target)) is None:
                *copies, nest = [ordered_for_tiles(nest)] if target.is_gpu else _packed(nest, target, new_buffer)
                done += [*((copy, "it transposes what is read many times over") for copy in copies), (nest, reason)]
                continue
            parts = _in_chunks(nest, loop, target, new_buffer)
            why = "it makes partial results, so that tasks can share a long loop"
        pending += [(parts[-1], reason), *((part, why) for part in reversed(parts[:-1]))]
    return done


def _packed(nest: Nest, target: Target, new_buffer: Callable[[int], int]) -> list[Nest]:
    outline = outline_of(with_scratch(nest, target)[0])
    return packed(nest, outline, best_schedule(outline, target).schedule.roles, new_buffer)


def _loop_to_cut(nest: Nest, target: Target) -> int | None:
    loop = _cut_fold(nest)
    if loop is None and (loop := loop_to_split(nest, can_stop=not target.is_gpu)) is not None:
        return loop if _pays_to_split(outline_of(nest), loop, target) else None
    return loop


def _in_chunks(nest: Nest, loop: int, target: Target, new_buffer: Callable[[int], int]) -> list[Nest]:
    length = nest.tiles[loop] or (gpu_tiling.chunk_length if target.is_gpu else chunk_length)(nest, loop)
    return split(nest, loop, length, new_buffer, can_stop=not target.is_gpu)


def _cut_fold(nest: Nest) -> int | None:
    """A loop that is already in tiles although a fold runs through it. That leaves no choice."""
    cut = (loop for loop, tile in enumerate(nest.tiles) if tile)
    return next((loop for loop in cut if any(runs_through(term, loop) for term in nest.terms)), None)


@lru_cache(maxsize=4096)
def _pays_to_split(outline: Nest, loop: int, target: Target) -> bool:
    whole = best_schedule(outline, target).schedule.cycles
    if whole < (2 * LAUNCH_CYCLES if target.is_gpu else WAKE_CYCLES):
        return False
    parts = _in_chunks(outline, loop, target, lambda _: 0)
    nests = [nest for part in parts for nest, _ in in_stages(part, target, lambda _: 0)]
    return sum(best_schedule(outline_of(nest), target).schedule.cycles for nest in nests) < whole
