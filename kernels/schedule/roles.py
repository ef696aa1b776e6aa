"""A schedule gives each loop of a nest a role. This module says which schedules are legal."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Flag
from typing import NamedTuple

from ..ir.nest import Loops, Nest, Term, TermKind, colliding, free_loops, keeps_order, scatters_lanes
from .splitting import runs_through
from .tree import Body, loop_tree, passes, terms_of

OPEN_LOOPS = 5
NARROW_ROW = 128  # tasks that shared a scatter's shorter rows would fight over their cache lines


class Role(Flag):
    SERIAL = 0
    BLOCK = 1  # shared out among tasks
    LANE = 2  # shared out among the lanes of a task
    BOTH = 3


class Schedule(NamedTuple):
    roles: tuple[Role, ...]
    cycles: float  # the estimated time


class Space(NamedTuple):
    """The schedules of one nest: what legality and cost both need to know of it."""

    nest: Nest
    tree: Body
    free: list[Loops]
    paths: list[tuple[int, ...]]
    may_block: Loops
    may_lane: Loops
    must_block: Loops


def space_of(nest: Nest, is_team: bool = False) -> Space:
    """With `is_team`, the lanes are a GPU's threads."""
    tree = loop_tree(nest, nest.unrolled)
    paths = [path for path, _ in passes(tree)]
    no_lanes = set(nest.unrolled)
    for path, each in passes(tree):
        here = [nest.terms[k] for k in (*terms_of(each.body), *each.feeds)]
        if any(term.kind is TermKind.PRODUCT for term in here):
            no_lanes.update(path)  # a product uses the lanes itself
        ordered = [term for term in here if each.loop in term.loops and keeps_order(term, nest.extents[each.loop])]
        if any(is_team or not _can_go_lane_by_lane(term) for term in ordered if term.kind is not TermKind.SCATTER):
            no_lanes.add(each.loop)
    free = free_loops(nest.terms)
    for term in (term for term in nest.terms if term.kind is TermKind.SCATTER and not term.is_atomic):
        if is_team or not scatters_lanes(term):
            no_lanes.update(term.loops, *(free[arg] for arg in term.args[1:]))
        no_lanes.update(term.loops[:-1] * term.in_order)
    for term in (term for term in nest.terms if term.kind is TermKind.RANK):  # each rank is a vector of its own
        no_lanes.update(loop for loop, stride in enumerate(term.accesses[0].strides) if stride)
    every = frozenset(range(len(nest.extents)))
    # In a very deep nest only the inner loops and the longest have a choice, which keeps the search small.
    settled = every.difference(*(path[-OPEN_LOOPS:] for path in paths if not any(path == p[:-1] for p in paths)))
    settled -= {max(every, key=nest.extents.__getitem__, default=0)}
    may_block = blockable(nest)
    must_block = (settled & may_block).union(loop for loop, tile in enumerate(nest.tiles) if tile)
    return Space(nest, tree, free, paths, may_block, every - no_lanes - settled, must_block)


def _can_go_lane_by_lane(term: Term) -> bool:
    """A scan can take a vector's lanes one after another, so that the work around it still runs on whole vectors.

    Beside a step that is a math function, that would gain nothing.
    """
    return term.op == "last" or (term.kind is TermKind.SCAN and term.op in ("add", "multiply", "steps"))


def blockable(nest: Nest) -> Loops:
    """The loops that tasks can share out with no task needing, or repeating, the work of another."""
    loops = set(range(len(nest.extents))) - nest.unrolled
    for term, free in zip(nest.terms, free_loops(nest.terms), strict=True):
        if term.kind in (TermKind.STORE, TermKind.FOLD, TermKind.SCAN) and not nest.unrolled.issuperset(
            term.loops or [-1]
        ):
            loops &= {loop for loop in free if not runs_through(term, loop)}
        elif term.kind is TermKind.SCATTER:
            strides = term.accesses[0].strides
            narrow = {loop for loop in free if term.loops and strides[loop] == 1 and nest.extents[loop] < NARROW_ROW}
            loops &= free if term.is_atomic else free - colliding(term) - narrow
        elif term.kind in (TermKind.STAGE, TermKind.PRODUCT):
            loops &= free.union(term.loops[: 1 if term.kind is TermKind.STAGE else 2])
    return frozenset(loops)


def is_legal(space: Space, roles: Sequence[Role | None]) -> bool:
    """Whether the roles given so far break no rule. None is a loop that is still open."""
    for loop, role in enumerate(roles):
        if role is None:
            continue
        must_block = loop in space.must_block
        if (Role.BLOCK in role) != must_block and (must_block or loop not in space.may_block):
            return False
        if Role.LANE in role and loop not in space.may_lane:
            return False
    lanes = loops_with(Role.LANE, roles)
    return all(len(lanes.intersection(path)) <= 1 for path in space.paths)


def loops_with(wanted: Role, roles: Sequence[Role | None]) -> Loops:
    return frozenset(loop for loop, role in enumerate(roles) if role is not None and wanted in role)
