"""How long a plan's temporaries live, and what makes them die early.

Fusion delays work until a kernel can take it along. Over many like steps, that can keep every step's temporary alive
at once, where NumPy holds one step's. The cure has two halves: few temporaries for each kernel, and a better order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice
from math import prod
from typing import NamedTuple

from ..ir.graph import Call, Empty, Graph, LibraryCall, Node, Overwrite, Pick, View, walk
from ..ir.lengths import greatest, maximum
from .group import Group
from .traits import memory_of

NEGLIGIBLE_BYTES = 1 << 20
LOOKAHEAD = 8  # groups, and temporaries
MOST_HELD = 3  # large temporaries; NumPy holds about as many in the middle of a statement


class Usage(NamedTuple):
    """Which temporaries a plan's groups use. A temporary is named by the first node that is stored in it."""

    owners: Mapping[Node, Node]  # the temporary that each node is stored in; none for arguments and results
    touched: Mapping[Group, dict[Node, None]]  # ordered sets, so that a plan is the same in every process

    def peak(self, groups: Sequence[Group]) -> int:
        """The most bytes that are alive at once."""
        last = {temporary: group for group in groups for temporary in self.touched[group]}
        live: set[Node] = set()
        now, peaks = 0, {0: None}
        for group in groups:
            now += _total(self.touched[group].keys() - live)
            live.update(self.touched[group])
            peaks[now] = None
            now -= _total(temporary for temporary in self.touched[group] if last[temporary] is group)
        return reduce(maximum, peaks)

    @property
    def largest(self) -> int:
        return reduce(greatest, dict.fromkeys(map(_bytes, self.owners.values())), 0)


class Limits(NamedTuple):
    """What keeps each kernel to a few large temporaries."""

    stored: frozenset[Node]  # each by a kernel of its own
    needs: Mapping[Node, frozenset[Node]]  # the large temporaries that computing a node touches


def usage_of(graph: Graph, groups: Sequence[Group]) -> Usage:
    owners: dict[Node, Node] = {}
    for group in groups:
        for node, _ in reversed(group.roots):
            if not isinstance(node, Overwrite) or isinstance(node.operands[0], Empty):
                owners[node] = node
            elif (base := _maker(node.operands[0])) in owners:
                owners[node] = owners[base]
    results = {owners.get(root) for root in graph.roots}
    owners = {node: owner for node, owner in owners.items() if owner not in results}
    accessed = {group: (*map(_maker, group.reads), *(root.node for root in group.roots)) for group in groups}
    touched = {group: dict.fromkeys(owners[x] for x in nodes if x in owners) for group, nodes in accessed.items()}
    return Usage(owners, touched)


def is_wasteful(usage: Usage, groups: Sequence[Group]) -> bool:
    return usage.peak(groups) > greatest(NEGLIGIBLE_BYTES, (MOST_HELD + 1) * usage.largest)


def limits_for(graph: Graph, usage: Usage) -> Limits:
    """The large temporaries stay, and a node that would draw too many of them into one kernel is stored as well."""
    least = usage.largest // 16
    stored = {node for node, owner in usage.owners.items() if _bytes(owner) >= least}
    results = set(graph.roots)
    needs: dict[Node, frozenset[Node]] = {}
    passed_on: dict[Node, frozenset[Node]] = {}  # to the node's users
    for node in walk(graph.roots):
        below = frozenset[Node]().union(*(passed_on[operand] for operand in node.operands))
        if len(below) >= MOST_HELD and node.nbytes <= _total(below) // 2 and not isinstance(node, View):
            stored.add(node)
        own = frozenset([usage.owners.get(node, node)] * (node in stored and _bytes(node) >= least))
        needs[node] = below | own
        passed_on[node] = own if node in stored or node in results or isinstance(node, Overwrite) else below
    return Limits(frozenset(stored), needs)


def in_frugal_order(groups: Sequence[Group], usage: Usage) -> list[Group]:
    """Each group as late as it is needed, except that a few run early wherever they free as much as they take."""
    before, touched = _dependencies(groups), usage.touched
    users: defaultdict[Node, set[Group]] = defaultdict(set)  # that have yet to run
    depth: dict[Group, int] = {}
    for group in groups:
        depth[group] = 1 + max(map(depth.__getitem__, before[group]), default=0)
        for temporary in touched[group]:
            users[temporary].add(group)
    done: dict[Group, None] = {}
    live: dict[Node, None] = {}

    def run(group: Group) -> None:
        done[group] = None
        for temporary in touched[group]:
            live[temporary] = None
            users[temporary].remove(group)
            if not users[temporary]:
                del live[temporary]

    def freeing(temporary: Node) -> list[Group]:
        """The temporary's last users and what they wait for, if these are few and leave no more memory in use."""
        batch: set[Group] = set()
        more = users[temporary]
        while more:
            if len(batch) + len(more) > LOOKAHEAD:
                return []
            batch |= more
            more = {earlier for group in more for earlier in before[group] if earlier not in done} - batch
        involved = {other for group in batch for other in touched[group]}
        is_worth = _total(involved - live.keys()) <= _total(other for other in involved if users[other] <= batch)
        return sorted(batch, key=lambda group: group.position) * is_worth

    # The longest history first, so that nothing else waits in memory while it runs.
    awaited = {earlier for group in groups for earlier in before[group]}
    ends = [group for group in groups if group not in awaited]
    for needed in walk(ends, lambda group: sorted(before[group], key=lambda earlier: -depth[earlier])):
        batch = [] if needed in done else [needed]
        while batch:
            for group in batch:
                run(group)
            batch = next(filter(None, map(freeing, islice(reversed(live), LOOKAHEAD))), [])
    return list(done)


def _dependencies(groups: Sequence[Group]) -> dict[Group, list[Group]]:
    """A group follows those that make what it reads, and those that read what it overwrites."""
    makers = {root.node: group for group in groups for root in group.roots}
    readers: defaultdict[Node | int, list[Group]] = defaultdict(list)
    before: dict[Group, list[Group]] = {}
    for group in groups:
        bases = [root.node.operands[0] for root in group.roots if isinstance(root.node, Overwrite)]
        bases = [base for base in bases if not isinstance(base, Empty)]
        earlier = [makers[node] for node in map(_maker, (*group.reads, *bases)) if node in makers]
        earlier += [reader for base in bases for reader in readers[memory_of(base)]]
        before[group] = [other for other in dict.fromkeys(earlier) if other is not group]
        for node in (*group.reads, *bases):
            readers[memory_of(node)].append(group)
    return before


def _maker(node: Node) -> Node:
    """The root of the group that stores the node."""
    return node.operands[0] if isinstance(node, Pick) else node


def _bytes(node: Node) -> int:
    if isinstance(node, (Call, LibraryCall)):
        return sum(dtype.itemsize * prod(shape) for dtype, shape in node.outputs)
    return node.nbytes


def _total(temporaries: Iterable[Node]) -> int:
    return sum(map(_bytes, temporaries))
