"""How far to write loops out, once their roles are known."""

from __future__ import annotations

from typing import NamedTuple

from .nest import Kind, Loops, Nest, op_cost, widest_item
from .outline import LONGEST_BAKED
from .patterns import Pattern, pattern_of
from .schedule import Role, Space, loops_with
from .target import Target
from .tree import Pass, passes, terms_of

LIGHT, HEAVY = 24, 300  # instructions in a loop's body
LONG = 1 << 14
MOST_UNROLLED = 600


class Shape(NamedTuple):
    """A schedule in full."""

    roles: tuple[Role, ...]
    lanes: int
    copies: tuple[int, ...]  # the vectors that a lane loop takes a trip; 0 for one vector, with no separate tail
    short: Loops  # serial loops that are worth writing out if their lengths are baked in


def shape_of(space: Space, roles: tuple[Role, ...], target: Target) -> Shape:
    nest, lanes = space.nest, target.lanes(widest_item(space.nest))
    lane_loops = loops_with(Role.LANE, roles)
    fillers = [k for k, term in enumerate(nest.terms) if term.kind in (Kind.STAGE, Kind.PRODUCT)]
    pinned = frozenset[int]().union(*(space.free[k].union(nest.terms[k].loops) for k in fillers))
    short = {loop for loop, n in enumerate(nest.extents) if n <= LONGEST_BAKED and not roles[loop]} - pinned
    for _, each in reversed(list(passes(space.tree))):
        is_innermost = all(inner.loop in short for _, inner in passes(each.body))
        if not is_innermost or nest.extents[each.loop] * _weight(space, each, frozenset(short)) > MOST_UNROLLED:
            short.discard(each.loop)
    copies = [1] * len(roles)
    for loop in lane_loops:
        own = [each for _, each in passes(space.tree) if each.loop == loop]
        weight = max(_weight(space, each, frozenset(short)) for each in own)
        # Independent vectors, interleaved, hide the latency of long chains; only a long loop repays compiling four.
        is_long = nest.extents[loop] >= LONG and not any(isinstance(item, Pass) for each in own for item in each.body)
        wanted = 0 if weight > HEAVY else 4 if weight <= LIGHT or is_long else 2
        # Idle accumulators would cost a short fold its time, and tiles fill the registers as it is.
        is_short = any(each.feeds for each in own) and nest.extents[loop] < 2 * wanted * lanes
        copies[loop] = min(wanted, 1) if is_short or any(_moves_lanes(nest, each) for each in own) else wanted
    return Shape(roles, lanes, tuple(copies), frozenset(short) - nest.unrolled)


def _weight(space: Space, each: Pass, short: Loops) -> int:
    """The instructions in the body of a pass."""
    nest, total = space.nest, 0
    for item in (*each.body, *each.feeds):
        if isinstance(item, Pass):
            total += _weight(space, item, short) * (nest.extents[item.loop] if item.loop in short else 1)
        elif (term := nest.terms[item]).kind is not Kind.CONSTANT:
            copies = nest.size(nest.unrolled & space.free[item].union(term.loops))
            total += copies * (min(op_cost(term.op, term.dtype), 40) if term.op else 1)
    return total


def _moves_lanes(nest: Nest, each: Pass) -> bool:
    bodies = [each.body, *(inner.body for _, inner in passes(each.body))]
    terms = [nest.terms[k] for body in bodies for k in terms_of(body)]
    accesses = [term for term in terms if term.kind in (Kind.LOAD, Kind.STORE)]
    return any(pattern_of(term, each.loop, ())[0] is Pattern.SCATTERED for term in accesses)
