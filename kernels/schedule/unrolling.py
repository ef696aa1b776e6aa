"""How far to write loops out, once their roles are known."""

from __future__ import annotations

from typing import NamedTuple

from ..ir.nest import LONGEST_BAKED, Loops, Nest, Term, TermKind, keeps_order, term_cost, widest_item
from ..ir.sorts import SORTS
from ..ir.target import GPU, Target
from .costs import memory_bytes
from .patterns import Pattern, pattern_of
from .roles import Role, Space, loops_with
from .tree import Pass, passes, terms_of

LIGHT, HEAVY = 24, 300  # instructions in a loop's body
WEIGHT_OF_A_RANK = 16  # of a sort, whose network comes after its pass
LONG = 1 << 14
MOST_UNROLLED = 600
LARGE_BYTES = 32 << 20  # less may stay in the shared cache, from which prefetching only slows the loads


class Unrolling(NamedTuple):
    """A schedule in full."""

    roles: tuple[Role, ...]
    lanes: int
    copies: tuple[int, ...]  # the vectors that a lane loop takes a trip; 0 for one vector, with no separate tail
    short: Loops  # serial loops that are worth writing out if their lengths are baked in
    is_large: bool = False  # its arrays do not fit the caches
    packs: tuple[int, ...] = ()  # on a GPU, how many of a lane's copies are neighbours, and move as one access
    is_team: bool = False  # the lanes are threads, which need not keep in step
    is_frugal: bool = False  # it keeps no rows and transposes no tiles, since scratch has no room for them


def unrolling_of(space: Space, roles: tuple[Role, ...], target: Target) -> Unrolling:
    nest, lanes, short = space.nest, target.lanes(widest_item(space.nest)), _short_loops(space, roles)
    copies = [1] * len(roles)
    for loop in loops_with(Role.LANE, roles):
        own = [each for _, each in passes(space.tree) if each.loop == loop]
        weight = max(_weight(space, each, short) for each in own)
        # Independent vectors, interleaved, hide the latency of long chains; only a long loop repays compiling four.
        is_long = nest.extents[loop] >= LONG and not any(isinstance(item, Pass) for each in own for item in each.body)
        wanted = 0 if weight > HEAVY else 4 if weight <= LIGHT or is_long else 2
        # Idle accumulators would cost a short fold its time, and tiles fill the registers as it is.
        is_short = any(each.feeds for each in own) and nest.extents[loop] < 2 * wanted * lanes
        # More vectors would only lengthen the chain of a scan that goes lane by lane.
        is_chained = any(loop in term.loops and keeps_order(term, nest.extents[loop]) for term in nest.terms)
        moves_lanes = any(_moves_lanes(nest, each) for each in own)
        # A loop that is shorter than a vector is all tail. A light one keeps its body, to share code with longer ones.
        is_all_tail = nest.extents[loop] < lanes and (weight > LIGHT or moves_lanes)
        copies[loop] = 0 if is_all_tail else min(wanted, 1) if is_short or is_chained or moves_lanes else wanted
    return Unrolling(roles, lanes, tuple(copies), short - nest.unrolled, memory_bytes(nest) > LARGE_BYTES)


def team_unrolling(space: Space, roles: tuple[Role, ...], lanes: int) -> Unrolling:
    """On a GPU, copies keep several loads in flight, and make each as wide as the memory allows."""
    nest, short = space.nest, _short_loops(space, roles)
    copies, packs = [1] * len(roles), [1] * len(roles)
    for loop in loops_with(Role.LANE, roles):
        own = [each for _, each in passes(space.tree) if each.loop == loop]
        weight = max(_weight(space, each, short) for each in own)
        moved = [term for each in own for term in _transfers(nest, each) if term.accesses[0].strides[loop]]
        pack = GPU.lanes(max((term.dtype.itemsize for term in moved), default=GPU.vector_bytes))
        wanted = max(pack, 4) if weight <= LIGHT else 4 if weight <= HEAVY // 3 else 2 if weight <= HEAVY else 0
        while wanted * lanes > (nest.tiles[loop] or nest.extents[loop]):
            wanted //= 2
        copies[loop] = 0 if wanted < 2 or any(_moves_lanes(nest, each) for each in own) else wanted
        if copies[loop] and all(term.accesses[0].strides[loop] == 1 for term in moved):
            packs[loop] = min(pack, wanted)
    return Unrolling(roles, lanes, tuple(copies), short - nest.unrolled, packs=tuple(packs), is_team=True)


def _short_loops(space: Space, roles: tuple[Role, ...]) -> Loops:
    nest = space.nest
    if widest_item(nest) < 4 and any(term.op in SORTS for term in nest.terms):
        return frozenset()  # narrow rows are transposed an element at a time, which is slow to compile
    fillers = [k for k, term in enumerate(nest.terms) if term.kind in (TermKind.STAGE, TermKind.PRODUCT)]
    pinned = frozenset[int]().union(*(space.free[k].union(nest.terms[k].loops) for k in fillers))
    short = {loop for loop, n in enumerate(nest.extents) if n <= LONGEST_BAKED and not roles[loop]} - pinned
    for _, each in reversed(list(passes(space.tree))):
        is_innermost = all(inner.loop in short for _, inner in passes(each.body))
        if not is_innermost or nest.extents[each.loop] * _weight(space, each, frozenset(short)) > MOST_UNROLLED:
            short.discard(each.loop)
    return frozenset(short)


def _weight(space: Space, each: Pass, short: Loops) -> int:
    """The instructions in the body of a pass."""
    nest, total = space.nest, 0
    for item in (*each.body, *each.feeds):
        if isinstance(item, Pass):
            total += _weight(space, item, short) * (nest.extents[item.loop] if item.loop in short else 1)
            total += sum(WEIGHT_OF_A_RANK * nest.terms[k].number for k in item.feeds if nest.terms[k].op in SORTS)
        elif (term := nest.terms[item]).kind is not TermKind.CONSTANT:
            copies = nest.size(nest.unrolled & space.free[item].union(term.loops))
            is_scatter = term.kind is TermKind.SCATTER  # it is written out for each lane
            total += copies * (LIGHT if is_scatter else min(term_cost(term), 40) if term.op else 1)
    return total


def _transfers(nest: Nest, each: Pass) -> list[Term]:
    bodies = [each.body, *(inner.body for _, inner in passes(each.body))]
    terms = [nest.terms[k] for body in bodies for k in terms_of(body)]
    return [term for term in terms if term.kind in (TermKind.LOAD, TermKind.STORE)]


def _moves_lanes(nest: Nest, each: Pass) -> bool:
    return any(pattern_of(term, each.loop, ())[0] is Pattern.SCATTERED for term in _transfers(nest, each))
