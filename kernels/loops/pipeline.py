"""The road from a routine as it was written to one that can be printed."""

from __future__ import annotations

from ..ir.target import Target
from .forwarding import forward_stores
from .hoisting import hoist_loads
from .latency import shorten_chains
from .roles import assign_roles
from .routine import Routine, reads_of, statements, target_of, values_of
from .scalarise import scalarise
from .selections import select
from .tidy import tidy


def optimised(routine: Routine, target: Target) -> Routine:
    """Tidying comes first too, since an array that only an unused checkpoint wants need not be stored."""
    routine = tidy(select(tidy(scalarise(tidy(routine), target))))
    routine = forward_stores(hoist_loads(routine))
    everything = list(statements(routine.body, checkpoints=True))
    read = reads_of(node for each in everything for node in values_of(each))
    assert read <= {*routine.parameters, *map(target_of, everything)}, "a variable is read, and never assigned"
    return shorten_chains(assign_roles(routine, target))
