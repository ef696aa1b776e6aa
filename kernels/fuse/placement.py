"""Gives every stored node its memory, and makes writes in place wherever nothing still needs the old values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

from ..ir.affine import Index, through
from ..ir.graph import (
    Axes,
    Call,
    DType,
    Empty,
    Graph,
    Input,
    LibraryCall,
    Node,
    Overwrite,
    Panels,
    Pick,
    Reshape,
    Scatter,
    Section,
    Shape,
    Update,
    Zeros,
)
from ..ir.lengths import example, maximum, rounded_up, steps_in
from ..ir.library import nest_of_call
from ..ir.nest import Nest, Term
from ..ir.regions import are_disjoint, around, as_box, dense_strides, whole
from ..passes.subgraphs import with_inputs
from .group import Group
from .nesting import Place, nest_of_copy, nest_of_group, whole_place
from .traits import memory_of

MOST_VERSIONS_BACK = 32


class Launch(NamedTuple):
    nest: Nest
    reason: str
    nodes: frozenset[Node] = frozenset()  # of the graph, that it computes

    @property
    def cleared(self) -> int | None:
        """The buffer, if all that the launch does is to fill a new one with `Zeros`."""
        return self.nest.terms[-1].accesses[0].buffer if any(isinstance(x, Zeros) for x in self.nodes) else None


class Buffers:
    """Numbers the temporaries, after the graph's slots."""

    def __init__(self, slots: int) -> None:
        self.first = slots
        self.sizes: list[int] = []  # in bytes

    def new(self, nbytes: int) -> int:
        self.sizes.append(nbytes)
        return self.first + len(self.sizes) - 1

    def dense(self, dtype: DType, shape: Shape, order: Sequence[int]) -> Place:
        return Place(self.new(prod(shape) * dtype.itemsize), 0, dense_strides(shape, order))


class Placed(NamedTuple):
    graph: Graph
    steps: list[Launch]
    results: list[int]  # the temporary that is to be each result
    buffers: Buffers


def place_groups(
    graph: Graph,
    groups: Sequence[Group],
    layouts: Mapping[Node, Axes],
    buffers: Buffers,
    plan: Callable[[Graph], Placed],
) -> tuple[list[Launch], list[int]]:
    """The nests in launch order, and the buffer that is to be each result. `plan` does the same for a call's body."""
    placer = _Placer(graph, groups, layouts, buffers)
    for now, group in enumerate(groups):
        if isinstance(call := group.roots[0].node, Call):
            placer.splice(call, plan)
        elif isinstance(call, LibraryCall):
            placer.call_library(call, group.reason)
        else:
            placer.run(group, now)
    return placer.steps, placer.finish()


class _Placer:
    def __init__(self, graph: Graph, groups: Sequence[Group], layouts: Mapping[Node, Axes], buffers: Buffers) -> None:
        self.graph, self.layouts, self.buffers = graph, layouts, buffers
        self.steps: list[Launch] = []
        self.places: dict[Node, Place] = {}
        self.last_use: dict[Node | int, int] = {}
        self.heirs: dict[Node | int, list[Overwrite]] = {}  # the updates that start from it, in launch order
        self.occupant: dict[int, Node | int] = {}  # what a buffer that has been updated holds now
        for now, group in enumerate(groups):
            updates = [root.node for root in group.roots if isinstance(root.node, Overwrite)]
            for node in (*group.reads, *(update.operands[0] for update in updates)):
                self.last_use[memory_of(node)] = now
                if isinstance(node, Input):
                    self.places[node] = _place_of(node)
            for update in updates:
                self.heirs.setdefault(memory_of(update.operands[0]), []).append(update)
        self.last_use.update(dict.fromkeys(graph.roots, len(groups)))
        self.destinations: dict[Node, Input] = {}  # the argument that each version of a written array belongs to
        for node, target in graph.writes:
            while isinstance(node, Overwrite):
                self.destinations[node], node = target, node.operands[0]

    def run(self, group: Group, now: int) -> None:
        targets: dict[Node, Place] = {}
        afterwards: list[tuple[Update, Place]] = []
        roots = dict(reversed(group.roots))
        for node in roots:
            if isinstance(node, Scatter):
                self.places[node] = targets[node] = self.place_of_scatter(node, group, now)
                self.occupant[targets[node].buffer] = node
            elif not isinstance(node, Update):
                self.places[node], targets[node] = self.allocate(node)
            elif node not in targets:
                run = [node]
                while (heirs := self.heirs.get(run[-1])) and heirs[0] in roots and isinstance(heirs[0], Update):
                    run.append(heirs[0])
                place, detour = self.place_of_updates(run, group, roots, now)
                for update in run:
                    self.places[update], targets[update] = place, place.part(update.region)
                    if detour:
                        targets[update] = self.buffers.dense(update.dtype, group.shape, group.order)
                        afterwards.append((update, targets[update]))
                self.occupant[place.buffer] = run[-1]
        nodes = frozenset(node for node, _ in group.computed)
        self.steps.append(Launch(nest_of_group(group, self.places, targets), group.reason, nodes))
        for update, source in afterwards:
            reason = "the new values overlap the old ones that they are made from"
            self.copy(update.dtype, update.region.shape, source, self.places[update].part(update.region), reason)

    def splice(self, call: Call, plan: Callable[[Graph], Placed]) -> None:
        """Runs the nests of a call's body, which are made once, on this call's memory."""
        arguments = [whole_place(operand, self.places) for operand in call.operands]
        inputs = with_inputs(call.body, lambda x: Input(x.slot, x.dtype, x.shape, arguments[x.slot].strides))
        body = plan(call.body.with_roots(inputs))
        homes = arguments + [Place(self.buffers.new(size), 0, ()) for size in body.buffers.sizes]

        def moved(term: Term) -> Term:
            accesses = tuple(
                a._replace(buffer=homes[a.buffer].buffer, offset=homes[a.buffer].offset + a.offset)
                if a.buffer >= 0
                else a
                for a in term.accesses
            )
            return term._replace(accesses=accesses)

        for nest, reason, _ in body.steps:
            self.steps.append(Launch(nest._replace(terms=tuple(map(moved, nest.terms))), reason, frozenset([call])))
        for number, ((node, order), buffer) in enumerate(zip(call.body.results, body.results, strict=True)):
            self.places[Pick(call, number)] = homes[buffer]._replace(strides=dense_strides(node.shape, order))

    def call_library(self, call: LibraryCall, reason: str) -> None:
        outputs = [Pick(call, number) for number in range(len(call.outputs))]
        for pick in outputs:
            order = self.layouts.get(pick, range(len(pick.shape)))
            self.places[pick] = self.buffers.dense(pick.dtype, pick.shape, order)
        self.copy(outputs[-1].dtype, (), None, self.places[outputs[-1]], "it clears the flag that a failure sets")
        places = [whole_place(node, self.places)[:3] for node in (*call.operands, *outputs)]
        used = frozenset([call, *filter(self.last_use.__contains__, outputs)])
        self.steps.append(Launch(nest_of_call(call, places), reason, used))

    def allocate(self, node: Node) -> tuple[Place, Place]:
        """The node's place, and the same memory as the kernel that fills it indexes it."""
        if isinstance(node, Reshape):
            place, shape = self.buffers.dense(node.dtype, node.shape, range(len(node.shape))), node.operands[0].shape
            return place, place._replace(strides=dense_strides(shape, range(len(shape))))
        if isinstance(node, Panels):
            *batch, depth, columns = node.shape
            padded = (*batch, rounded_up(columns, node.width), depth)
            place = self.buffers.dense(node.dtype, padded, range(len(padded)))
            place = place._replace(strides=(*place.strides[:-2], node.width, depth), panel_width=node.width)
        else:
            place = self.buffers.dense(node.dtype, node.shape, self.layouts[node])
        return place, place

    def place_of_updates(
        self, run: Sequence[Update], group: Group, roots: Mapping[Node, Index], now: int
    ) -> tuple[Place, bool]:
        """The memory for a run of updates in one kernel, and whether their values must wait in a detour."""
        first, base = run[0], run[0].operands[0]
        if isinstance(base, Empty):
            return self.cleared(base, self.allocate(first)[0]), False
        old = self.places[base]
        if self.inherits(first, now):
            clash = any(_clashes(group, base, update.region, roots[update]) for update in run)
            if not clash or not _is_large(first) or self.must_stay(run[-1], old):
                return old, clash
        # Copying what is not written costs less than a detour, and a time loop then flips between two buffers.
        new, stale = self.vacated(first, now) or (self.allocate(first)[0], [whole(base.shape)])
        for rest in min(around(first.region, base.shape), stale, key=lambda parts: sum(prod(p.shape) for p in parts)):
            self.copy(base.dtype, rest.shape, old.part(rest), new.part(rest), "the array's old values are still needed")
        return new, False

    def must_stay(self, update: Update, place: Place) -> bool:
        """Whether `place` is the argument that the update is meant for, and no later update would flip back to it."""
        if update not in self.destinations or place != _place_of(self.destinations[update]):
            return False
        later: Overwrite = update
        while heirs := self.heirs.get(later):
            if _is_large(later := heirs[-1]):
                return False
        return True

    def place_of_scatter(self, node: Scatter, group: Group, now: int) -> Place:
        base = node.operands[0]
        if isinstance(base, Empty):
            return self.cleared(base, self.allocate(node)[0])
        if self.inherits(node, now) and memory_of(base) not in map(memory_of, group.reads):
            return self.places[base]
        new = self.allocate(node)[0]
        self.copy(base.dtype, base.shape, self.places[base], new, "the array's old values are still needed")
        return new

    def inherits(self, update: Overwrite, now: int) -> bool:
        """Whether the memory of the update's base is free for it."""
        base, memory = update.operands[0], memory_of(update.operands[0])
        return self.may_overwrite(base, update) and self.last_use[memory] == now and self.heirs[memory][-1] is update

    def may_overwrite(self, version: Node, update: Overwrite) -> bool:
        """Temporaries are ours to write, and so is the argument that the update is meant for."""
        place, destination = self.places[version], self.destinations.get(update)
        return place.buffer >= self.buffers.first or (destination is not None and place == _place_of(destination))

    def vacated(self, update: Update, now: int) -> tuple[Place, list[Section]] | None:
        """The memory of a recent version of the array that nothing needs any more, and what has changed since."""
        changed: dict[Section, None] = {}
        version = update.operands[0]
        for _ in range(MOST_VERSIONS_BACK):
            if not isinstance(version, Update) or isinstance(version.operands[0], Empty):
                break
            changed[version.region], version = None, version.operands[0]
            place, memory = self.places[version], memory_of(version)
            is_left = self.occupant.get(place.buffer, memory) == memory and self.last_use[memory] < now
            if is_left and self.may_overwrite(version, update):
                return place, [region for region in changed if region != update.region]
        return None

    def finish(self) -> list[int]:
        results: list[int] = []
        for node, order in self.graph.results:
            place = self.places.get(node)
            strides = dense_strides(node.shape, order)
            if (
                place is None
                or place.buffer < self.buffers.first
                or place.buffer in results
                or place.strides != strides
            ):
                source, place = place, self.cleared(node, self.buffers.dense(node.dtype, node.shape, order))
                if source is not None:
                    self.copy(node.dtype, node.shape, source, place, "each result has memory of its own")
            results.append(place.buffer)
        for node, target in self.graph.writes:
            if self.places[node] != _place_of(target):
                self.copy(node.dtype, node.shape, self.places[node], _place_of(target), "it writes to an argument")
        return results

    def cleared(self, node: Node, place: Place) -> Place:
        """New memory for the node, filled if the node is `Zeros`."""
        if isinstance(node, Zeros):
            nest = nest_of_copy(node.dtype, node.shape, None, place)
            self.steps.append(Launch(nest, "it fills an array with zeros", frozenset([node])))
        return place

    def copy(self, dtype: DType, shape: Shape, source: Place | None, target: Place, reason: str) -> None:
        self.steps.append(Launch(nest_of_copy(dtype, shape, source, target), reason))


def _place_of(node: Input) -> Place:
    return Place(node.slot, node.offset, node.strides)


def _is_large(update: Overwrite) -> bool:
    """Whether it fills a box that is most of its array."""
    if not isinstance(update, Update):
        return False
    return 2 * prod(update.region.shape) > update.size and as_box(update.region) is not None


def _clashes(group: Group, base: Node, region: Section, index: Index) -> bool:
    """Whether the group may read an element of `base` after writing it. The very element being written is safe."""
    written = through(region, index)
    return any(
        node is not base or read is None or (read != written and not are_disjoint(_swept(read, group), region))
        for node, reads in group.reads.items()
        if memory_of(node) == memory_of(base)
        for read in reads
    )


def _swept(index: Index, group: Group) -> Section:
    loops = range(len(group.extents))
    steps = tuple(tuple(dict(position.steps).get(loop, 0) for loop in loops) for position in index)
    return whole(tuple(group.extents))._replace(starts=tuple(position.start for position in index), steps=steps)


def share_workspace(nests: Sequence[Nest], sizes: Mapping[int, int]) -> tuple[dict[int, int], int]:
    """A byte offset for each temporary in `sizes`, reusing the room of those that are dead, and the total."""
    touched = [{a.buffer for term in nest.terms for a in term.accesses if a.buffer in sizes} for nest in nests]
    last = {buffer: now for now, buffers in enumerate(touched) for buffer in buffers}
    rooms = {buffer: steps_in(sizes[buffer], 64) for buffer in last}  # in cache lines, so that offsets divide exactly
    starts: dict[int, int] = {}  # for the examples of the lengths
    neighbours: dict[int, list[int]] = {}  # those that are alive at the same time
    live: list[int] = []
    for now, buffers in enumerate(touched):
        for buffer in sorted(buffers - starts.keys()):
            start, neighbours[buffer] = 0, sorted(live, key=starts.__getitem__)
            for other in neighbours[buffer]:
                if start + example(rooms[buffer]) <= starts[other]:
                    break
                start = starts[other] + example(rooms[other])
            for other in live:
                neighbours[other].append(buffer)
            starts[buffer] = start
            live.append(buffer)
        live = [buffer for buffer in live if last[buffer] > now]
    # Other lengths keep this order from the bottom up, each temporary just above the neighbours that are below it.
    ends: dict[int, int] = {}
    below: dict[int, set[int]] = {}

    def highest(buffers: set[int]) -> int:
        tops, covered = [], set[int]()
        for buffer in sorted(buffers, key=lambda k: (-starts[k], k)):
            if buffer not in covered:
                tops.append(ends[buffer])
                covered |= below[buffer]
        # Among hundreds of temporaries, `greatest` would search for proofs for minutes.
        return reduce(maximum, dict.fromkeys(tops or [0]))

    for buffer in sorted(starts, key=starts.__getitem__):
        below[buffer] = {other for other in neighbours[buffer] if other in ends}
        ends[buffer] = rooms[buffer] + highest(below[buffer])
    return {buffer: 64 * (end - rooms[buffer]) for buffer, end in ends.items()}, 64 * highest(set(ends))
