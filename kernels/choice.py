"""Picks what runs: one stage or several, and the roles of each stage's loops. Both follow from outlines alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from .costs import WAKE_CYCLES, Costs
from .nest import Nest
from .outline import outline_of
from .schedule import Schedule, space_of
from .search import search
from .shaping import Shape, shape_of
from .stages import loop_to_split, runs_through, split
from .target import Target
from .tiling import with_product_tiles


class Choice(NamedTuple):
    schedule: Schedule
    shape: Shape
    work: float  # the cycles on one core


@lru_cache(maxsize=4096)
def best_schedule(outline: Nest, target: Target) -> Choice:
    space = space_of(outline)
    costs = Costs(space, target)
    schedule = search(space, costs.cycles).schedule
    return Choice(schedule, shape_of(space, schedule.roles, target), costs.work(schedule.roles))


def in_stages(nest: Nest, target: Target, new_buffer: Callable[[int], int]) -> list[Nest]:
    done, pending = [], [nest]
    while pending:
        nest = with_product_tiles(pending.pop(), target)
        loop = _cut_fold(nest)
        if loop is None and (loop := loop_to_split(nest)) is not None:
            loop = loop if _pays_to_split(outline_of(nest), loop, target) else None
        if loop is None:
            done.append(nest)
        else:
            pending += reversed(split(nest, loop, new_buffer))
    return done


def _cut_fold(nest: Nest) -> int | None:
    """A loop that is already in tiles although a fold runs through it. That leaves no choice."""
    cut = (loop for loop, tile in enumerate(nest.tiles) if tile)
    return next((loop for loop in cut if any(runs_through(term, loop) for term in nest.terms)), None)


@lru_cache(maxsize=4096)
def _pays_to_split(outline: Nest, loop: int, target: Target) -> bool:
    whole = best_schedule(outline, target).schedule.cycles
    if whole < WAKE_CYCLES:
        return False
    pieces = [each for piece in split(outline, loop, lambda _: 0) for each in in_stages(piece, target, lambda _: 0)]
    return sum(best_schedule(outline_of(piece), target).schedule.cycles for piece in pieces) < whole
