"""The one place that decides what is stored and what is computed where it is used.

The walk goes from the results back to the inputs. When it reaches a node it has seen all the node's uses:
which groups want it, at which positions, inside which loops. The node is then either computed at each
use, or stored by one group and read by the others.
"""

from __future__ import annotations

from collections import defaultdict
from math import inf, prod
from typing import TypeAlias

from ..ir.affine import Index, along, broadcast_from, covers, loops_of, through
from ..ir.graph import (
    BOOL,
    INDEX,
    Axes,
    Call,
    Carried,
    Constant,
    Empty,
    Gather,
    Graph,
    Input,
    Iota,
    LibraryCall,
    Map,
    Matmul,
    Node,
    Overwrite,
    Panels,
    Pick,
    Recurrence,
    Reduce,
    Reshape,
    Scan,
    Scatter,
    Shape,
    Update,
    View,
    walk,
)
from ..ir.lengths import is_surely
from ..ir.nest import Loops, dwarfs, size_class
from ..ir.regions import are_disjoint, beneath, order_of, strides_through
from ..ir.scatters import collisions, is_ordered
from ..ir.sorts import Ranked
from .group import Group, Root, Use
from .lifetimes import Limits, in_frugal_order, is_wasteful, limits_for, usage_of
from .products import enter_product, read_whole_by, why_no_product, writes_product
from .sorts import enter_sort, shared_use, try_ranks_inside
from .traits import COSTLY_FOLD, LOAD_COST, Traits, find_traits

CHEAP = 7  # instructions: computing this much again beats a trip through memory
MOST_REPEATED = 40  # instructions for each element, over all the windows that hold it
MOST_USES = 16
MOST_TERMS = 400  # a larger kernel costs more to compile than it saves
MOST_ROOTS = 64
MOST_LOOPS = 12
LONG_FOLD = 128
WORTH_SAVING = 3  # smaller kernels must save one part in this many of the memory
FEWEST_STAGED = 256
FEWEST_SHARED = 4096  # folds, that repay a kernel with threads

Uses: TypeAlias = dict[Use, Loops]  # with the loops that run around each


def fuse(graph: Graph, enabled: bool, widest: float) -> tuple[list[Group], dict[Node, Axes]]:
    """The groups in launch order, and the memory order of each node that they store.

    `widest` limits each `Group.width`.
    """
    groups, layouts = _Fusion(graph, enabled, widest, Limits(frozenset(), {})).run()
    if is_wasteful(usage := usage_of(graph, groups), groups):
        smaller, their_layouts = _Fusion(graph, enabled, widest, limits_for(graph, usage)).run()
        smaller = in_frugal_order(smaller, their_usage := usage_of(graph, smaller))
        if WORTH_SAVING * their_usage.peak(smaller) <= (WORTH_SAVING - 1) * usage.peak(groups):
            return smaller, their_layouts
    return groups, layouts


def running_order(graph: Graph) -> list[Node]:
    """Operands first, and everything as early as the writes allow, so that old values are read before they go."""
    order = walk(sorted(graph.roots, key=lambda root: (_is_verdict(root), root.size)))
    writes_before: dict[Node, int] = {}
    for node in order:
        writes_before[node] = max((writes_before[x] for x in node.operands), default=0) + isinstance(node, Overwrite)
    return sorted(order, key=lambda node: (writes_before[node], not isinstance(node, Overwrite)))


def _is_verdict(node: Node) -> bool:
    """Whether the node is the lone flag of a check. Made last, it draws no work out of the other results' kernels."""
    return isinstance(node, Map) and node.dtype == BOOL and not node.shape


class _Fusion:
    def __init__(self, graph: Graph, enabled: bool, widest: float, limits: Limits) -> None:
        self.enabled, self.widest, self.limits = enabled, widest, limits
        self.order = running_order(graph)
        self.traits: dict[Node, Traits] = find_traits(self.order)
        self.layouts: dict[Node, Axes] = dict(graph.results)
        self.results = set(graph.roots)
        self.groups: list[Group] = []  # the last to run comes first
        self.home: dict[Node, Group] = {}
        self.uses: defaultdict[Node, Uses] = defaultdict(dict)
        self.readers: defaultdict[Node, list[Group]] = defaultdict(list)  # of the node as a whole array in memory
        self.updates: defaultdict[Node, list[Overwrite]] = defaultdict(list)

    def run(self) -> tuple[list[Group], dict[Node, Axes]]:
        for position in reversed(range(len(self.order))):
            self.place(self.order[position], position)
        return self.groups[::-1], self.layouts

    def place(self, node: Node, position: int) -> None:
        uses = self.uses.pop(node, {})
        if isinstance(node, (Input, Pick)):
            self.read_from_memory(node, uses)
        elif isinstance(node, (Call, LibraryCall)):
            callee = "a subgraph" if isinstance(node, Call) else "NumPy's own code"
            self.groups.append(group := Group((), (), position, f"it calls {callee}"))
            group.roots.append(Root(node, ()))
            for operand in node.operands:
                self.read_whole(operand, group)
        elif reason := self.why_stored(node, uses):
            self.store(node, uses, position, reason)
        else:
            self.compute_at_each(node, uses)

    def why_stored(self, node: Node, uses: Uses) -> str | None:
        """None if the node can be computed at each of its uses; their groups have then made room for it."""
        traits = self.traits[node]
        if isinstance(node, Recurrence) or (isinstance(node, Empty) and node not in self.readers):
            return None
        if isinstance(node, Overwrite):
            return "it writes into an array"
        if node in self.results:
            return "it makes a result"
        if isinstance(node, Panels) and node in self.readers:
            return "it packs the right operand of a product"
        if isinstance(node, Reshape):
            return "no strides can express the reshape that follows"
        if node in self.readers or node in self.updates:
            return "what follows needs the whole array in memory"
        if node in self.limits.stored:
            return "a larger kernel would keep too many temporaries alive"
        if self.is_clobbered(node, uses) and (not isinstance(node, View) or 2 * node.size <= node.operands[0].size):
            return "its input is overwritten before its value is used"
        if isinstance(node, (View, Constant, Iota)) or not traits.cost:
            return None
        if not self.enabled:
            return "fusion is switched off"
        if self.ends_steps_taken_anyway(node):
            return "another kernel takes the steps that lead to it"
        if self.is_narrow_search(node):
            return "the 64-bit positions that follow would halve its lanes"
        if any(len(use.group.computed) > MOST_TERMS for use in uses) and traits.cost > CHEAP:
            return "a larger kernel would be slow to compile"
        if self.is_too_wide(node, uses):
            return "a kernel with more operands would run out of registers"
        copies = len({shared_use(node, use) for use in uses})
        if copies > MOST_USES and not self.is_sliced_apart(node, uses):
            return "its value is used in many places"
        if any(_is_slid_over(node, traits, use) for use in uses):
            return "a sliding window reads each of its elements many times"
        if traits.cost <= CHEAP and not traits.folded:
            return None
        if copies > 1 and not (self.is_pairwise(node, uses) or self.is_sliced_apart(node, uses)):
            return "its value is used in several places"
        if len(uses) > 1 and _depends_on_order(node) and not self.is_blown_up(node):
            return "its uses must all see the same rounding"
        for use, around in uses.items():
            if reason := self.why_not_at(node, use, around):
                return reason
        return None

    def is_too_wide(self, node: Node, uses: Uses) -> bool:
        """Whether a group would have too many operands with the node's. Even a spill beats storing all pairs."""
        if self.widest == inf or not isinstance(node, Map) or self.is_pairwise(node, uses):
            return False
        after = {use.group: use.group.operands.copy() for use in uses}
        for group, at in uses:
            after[group].discard((node, at))
            after[group].update((x, broadcast_from(x.shape, at)) for x in node.operands)
        return any(
            len(operands) > len(group.operands) and group.width(operands, len(group.roots)) > self.widest
            for group, operands in after.items()
        )

    def has_room(self, group: Group) -> bool:
        """For another result, and as much again for its operands."""
        is_narrow = self.widest == inf or group.width(group.operands, len(group.roots) + 2) <= self.widest
        return is_narrow and len(group.roots) < MOST_ROOTS and len(group.computed) <= MOST_TERMS

    def is_narrow_search(self, node: Node) -> bool:
        is_search = isinstance(node, Reduce | Ranked) and node.op.startswith("arg")
        return is_search and node.dtype != INDEX and self.traits[node].folded >= LONG_FOLD

    def ends_steps_taken_anyway(self, node: Node) -> bool:
        """Whether the node is the last state of a recurrence that some group runs over in full."""
        match node:
            case Reduce(op="last", operands=(Carried(operands=(recurrence,)),)):
                return any(use.group.shape == recurrence.shape for use in self.uses.get(recurrence, ()))
        return False

    def is_starved(self, node: Node, use: Use) -> bool:
        """Whether a lone task would do many long folds, as in finding the largest few of `table @ query`."""
        lone = loops_of(use.at) & use.group.lone_loops() if isinstance(node, Reduce) else ()
        is_long = any(size_class(use.group.extents[loop]) >= FEWEST_SHARED for loop in lone)
        return is_long and self.traits[node].folded > COSTLY_FOLD

    def is_clobbered(self, node: Node, uses: Uses) -> bool:
        writer = self.home.get(self.traits[node].clobbered_by)  # type: ignore[arg-type]
        # What a scatter's own kernel reads, an earlier step of that kernel may have overwritten.
        return writer is not None and any(use.group.position > writer.position - writer.scatters for use in uses)

    def is_pairwise(self, node: Node, uses: Uses) -> bool:
        """Whether the node is far larger than its sources and is only ever reduced: then it must never be stored."""
        return self.is_blown_up(node) and all(use.group.scatters or prod(use.group.shape) < node.size for use in uses)

    def is_blown_up(self, node: Node) -> bool:
        return dwarfs(node.size, self.traits[node].source_size) and not isinstance(node, Matmul)

    def is_sliced_apart(self, node: Node, uses: Uses) -> bool:
        """Whether the uses together want no more elements than the node has, as `y[:, 0]` and `y[:, 1]` do."""
        wanted = sum(use.group.size(loops_of(use.at)) for use in uses)
        return wanted <= node.size and not isinstance(node, (Scan, Carried, Ranked, Matmul))

    def why_not_at(self, node: Node, use: Use, around: Loops) -> str | None:
        """Arranges the group's loops so that the node is computed once for each element, or else says why not."""
        group, free = use.group, loops_of(use.at)
        if group.size(free) > 2 * node.size:
            return "its elements are read many times over"
        if group.scattered and isinstance(node, Scan | Carried | Matmul):
            return "the scatter that follows has an order of its own"
        if isinstance(node, Matmul):
            return why_no_product(node, use, around)
        if self.is_starved(node, use):
            return "what follows would keep its work on one thread"
        if isinstance(node, Ranked) and not try_ranks_inside(node, use):
            return "the ranks of a sorted row are not read together"
        if not self.hoist(node, use, around - free):
            return "its value is broadcast along a loop that it cannot be hoisted out of"
        if isinstance(node, Reduce | Ranked) and len(group.extents) >= MOST_LOOPS:
            return "a kernel with more loops would be slow to schedule"
        if isinstance(scan := node.operands[0] if isinstance(node, Carried) else node, Scan | Recurrence):
            loop = use.at[scan.axis].loop
            others = loops_of(use.at[: scan.axis] + use.at[scan.axis + 1 :])
            if loop is None or loop in others or not group.try_order(others, frozenset([loop])):
                return "the scan is not read in the order that it runs"
        return None

    def hoist(self, node: Node, use: Use, repeats: Loops) -> bool:
        """Moves the node out of the loops that would only repeat it, where that leaves a good loop order."""
        group, free, folded = use.group, loops_of(use.at), self.traits[node].folded
        repeats -= group.unrolled
        if not repeats or group.try_unroll(repeats):
            return True
        if folded and repeats & group.product_rows:
            return False
        revisits = folded == group.size(repeats)  # like a row's maximum: the row is read again while it is in cache
        leads = bool(free) and max(free) < min(repeats)
        if not folded:
            return not free or (leads and group.size(repeats) >= 256 and group.try_order(free, repeats))
        if (revisits or leads) and group.try_order(free, repeats):
            return True
        if revisits and len(free) == 1 and node.size >= FEWEST_STAGED and group.can_cut_folds(free):
            group.staged.add((node, use.at))  # as in `x.T @ f(x @ w)`: both products take one block of rows
            return True
        return False

    def store(self, node: Node, uses: Uses, position: int, reason: str) -> None:
        self.layouts.setdefault(node, self.traits[node].order)
        if use := self.use_to_store_from(node, uses):
            group, index = use
            self.compute(node, use, uses.pop(use))
        else:
            group, index = self.group_for(node, uses, position, reason)
            self.compute_root(node, Use(group, index))
        group.roots.append(Root(node, index))
        group.sources |= self.traits[node].sources
        self.home[node] = group
        self.read_from_memory(node, uses)

    def use_to_store_from(self, node: Node, uses: Uses) -> Use | None:
        """The first group to want the node may compute it anyway, and store it on the side for the others."""
        if not (uses and self.enabled) or isinstance(node, (Overwrite, Reshape, Panels)):
            return None
        if self.is_clobbered(node, uses) or self.is_narrow_search(node) or node in self.limits.stored:
            return None
        if self.ends_steps_taken_anyway(node):
            return None
        use = min(uses, key=lambda use: use.group.position)
        group = use.group
        if node in self.results and _is_verdict(group.roots[0].node):
            return None
        rivals = [other.group for other in uses if other != use] + self.whole_readers(node)
        if not self.has_room(group) or any(rival.position <= group.position for rival in rivals):
            return None
        around = uses[use]
        hoisted_alone = around - loops_of(use.at) - group.unrolled and not self.traits[node].folded
        if hoisted_alone or not covers(use.at, node.shape, group.extents) or self.why_not_at(node, use, around):
            return None
        return use

    def whole_readers(self, node: Node) -> list[Group]:
        return self.readers.get(node, []) + [self.home[update] for update in self.updates.get(node, [])]

    def group_for(self, node: Node, uses: Uses, position: int, reason: str) -> Use:
        """A group that makes a pass over the same data anyway, or else a new one."""
        shape, order = self.domain(node)
        consumers = {use.group for use in uses}.union(self.readers.get(node, ()))
        writers = set(self.whole_readers(node)) - consumers
        for group in self.groups[: -MOST_USES - 1 : -1] if self.enabled else ():
            if group in consumers or (group in writers and (consumers or not self.continues(node, group))):
                break
            related = group in writers or node in self.results or group.sources & self.traits[node].sources
            if related and (use := self.try_join(node, group, shape, order)):
                return use
            if any(isinstance(root.node, (Overwrite, Call)) for root in group.roots):
                break
        group = Group(shape, order, position, reason)
        self.groups.append(group)
        self.why_not_at(node, Use(group, group.index), loops_of(group.index))  # an empty group refuses nothing
        return Use(group, group.index)

    def continues(self, node: Node, group: Group) -> bool:
        """Whether all that becomes of an update is that the group writes other elements of the same array."""
        if not isinstance(node, Overwrite) or node in self.results or len(self.updates[node]) != 1:
            return False
        if not isinstance(node, Update):  # private bins may be added to in any order
            return isinstance(node, Scatter) and node.chunk is not None
        later: Node = node
        while self.updates.get(later) and self.home[later := self.updates[later][0]] is group:
            if not (isinstance(later, Update) and are_disjoint(node.region, later.region)):
                return False
        return True

    def try_join(self, node: Node, group: Group, shape: Shape, order: Axes) -> Use | None:
        is_closed = isinstance(group.roots[0].node, (Panels, Call, LibraryCall)) or not self.has_room(group)
        if is_closed or isinstance(node, Panels) or writes_product(node):
            return None
        if self.limits.needs and not self.limits.needs[node] <= self.limits.needs[group.roots[0].node]:
            return None
        if isinstance(node, Scatter) or (group.scatters and not isinstance(node, Reduce)):
            return Use(group, group.index) if _scatters_alike(node, group) else None
        if shape == group.shape and _long_axes(order, shape) == _long_axes(group.order, shape):
            use = Use(group, group.index)
        elif isinstance(node, Reduce) and node.operands[0].shape == group.shape:
            use = Use(group, tuple(position for axis, position in enumerate(group.index) if axis not in node.axes))
        elif isinstance(node, Reduce) and not shape and _squeezed(node.operands[0].shape) == _squeezed(group.shape):
            use = Use(group, ())
        elif self.folds_same_rows(node, group):
            use = Use(group, tuple(along(None) if length == 1 else group.index[0] for length in shape))
        else:
            return None
        fits = isinstance(node, (Update, Reshape)) or not self.why_not_at(node, use, loops_of(group.index))
        return use if fits else None

    def folds_same_rows(self, node: Node, group: Group) -> bool:
        """Whether both reduce the same rows to a vector, although the node keeps an axis of 1, as a product does."""
        other = group.roots[0].node
        if not (isinstance(node, Reduce) and isinstance(other, Reduce) and len(group.shape) == len(other.shape) == 1):
            return False
        ours, theirs = (
            [axis for axis in zip(x.shape, self.traits[x].strides, strict=True) if axis[0] != 1] for x in (node, other)
        )
        return bool(ours) and ours == theirs and group.shape == other.shape

    def domain(self, node: Node) -> tuple[Shape, Axes]:
        """The shape that a kernel storing `node` runs over, and the memory order of its axes."""
        if isinstance(node, Update):
            return node.region.shape, order_of(strides_through(node.region, self.traits[node].strides))
        if isinstance(node, Scatter):
            spanning = (self.traits[x].order for x in node.operands[1:] if x.shape == node.domain)
            written = tuple(range(len(node.domain)))
            return node.domain, written if is_ordered(node) else next(spanning, written)
        if isinstance(node, Reshape):
            return node.operands[0].shape, tuple(range(len(node.operands[0].shape)))
        return node.shape, self.layouts[node]

    def compute_root(self, node: Node, use: Use) -> None:
        around = loops_of(use.group.index)
        if isinstance(node, Overwrite):
            self.updates[node.operands[0]].append(node)
            self.layouts.setdefault(node.operands[0], self.layouts[node])
        if isinstance(node, Scatter):
            loops = collisions(node, use.at)
            use.group.scattered |= set(loops)
            use.group.pinned |= set(loops)
            if is_ordered(node):
                use.group.try_order(*(frozenset([loop]) for loop in loops))
        if isinstance(node, (Overwrite, Reshape)):
            operands = node.operands[isinstance(node, Overwrite) :]
            self.want(node, use, around, [(x, broadcast_from(x.shape, use.at)) for x in operands])
        else:
            self.compute(node, use, around)

    def compute_at_each(self, node: Node, uses: Uses) -> None:
        for use, around in uses.items():
            if len(uses) > 1 and _depends_on_order(node):
                use.group.in_order.add(node)  # the written order is the one that all the uses can keep
            self.compute(node, use, around)

    def compute(self, node: Node, use: Use, around: Loops) -> None:
        """Puts the node in the group, and passes the use on to its operands."""
        group, index = use
        if (node, index) in group.staged or isinstance(node, Panels):
            around = loops_of(index)
        match node:
            case View():
                operands = [(node.operands[0], through(node.region, index))]
            case Reduce():
                operands, around = self.enter_fold(node, use, around)
            case Ranked():
                operands, around = enter_sort(node, use, around)
            case Matmul():
                operands, around = enter_product(node, use)
                for operand in read_whole_by(node, group, self.traits[node.operands[0]]):
                    self.read_whole(operand, group)
            case Gather():
                self.read_whole(node.operands[0], group)
                operands = [(x, broadcast_from(x.shape, index)) for x in node.operands[1:]]
            case _:
                operands = [(x, broadcast_from(x.shape, index)) for x in node.operands]
        if isinstance(node, Scan | Recurrence):
            own = loops_of((index[node.axis],))
            around = loops_of(index)
            group.folds.append((around - own, own))
            group.uncuttable |= own
        self.want(node, use, around, operands)

    def want(self, node: Node, use: Use, around: Loops, operands: list[tuple[Node, Index]]) -> None:
        use.group.computed[node, use.at] = operands
        if node.operands:
            use.group.operands.discard((node, use.at))
        use.group.operands.update(operands)
        for operand, index in operands:
            uses, key = self.uses[operand], Use(use.group, index)
            uses[key] = uses.get(key, around) | around

    def enter_fold(self, node: Reduce, use: Use, around: Loops) -> tuple[list[tuple[Node, Index]], Loops]:
        group, (operand,), free = use.group, node.operands, loops_of(use.at)
        axes = [axis for axis in self.traits[operand].order if axis in node.axes]
        lengths = tuple(operand.shape[axis] for axis in axes)
        is_uncuttable = node.op in ("multiply", "last") or node in group.in_order
        loops = group.fold_loops(free, lengths, around - group.scattered if is_uncuttable else around)
        if not group.try_order(free, loops_of(tuple(map(along, loops)))):
            loops = [group.new_loop(length) for length in lengths]
        own = loops_of(tuple(map(along, loops)))
        group.try_order(free, own)
        group.folds.append((free, own))
        if is_uncuttable:
            group.uncuttable |= own
        kept, folded = iter(use.at), dict(zip(axes, loops, strict=True))
        index = tuple(along(folded[axis]) if axis in folded else next(kept) for axis in range(len(operand.shape)))
        return [(operand, index)], free | own

    def read_whole(self, node: Node, group: Group) -> None:
        base = beneath(node)
        self.readers[base].append(group)
        group.operands.add((base, None))
        group.reads.setdefault(base, []).append(None)

    def read_from_memory(self, node: Node, uses: Uses) -> None:
        for group, index in uses:
            group.reads.setdefault(node, []).append(index)


def _is_slid_over(node: Node, traits: Traits, use: Use) -> bool:
    """Whether windows overlap so much that even cheap work, or closing the gaps between elements, is best done once."""
    if all(len(position.steps) < 2 for position in use.at):
        return False
    has_gaps = not any(is_surely(stride, 1) for stride in traits.strides)
    extra = traits.cost - LOAD_COST + CHEAP * has_gaps
    return extra > 0 and extra * use.group.size(loops_of(use.at)) > MOST_REPEATED * node.size


def _depends_on_order(node: Node) -> bool:
    return isinstance(node, (Reduce, Scan, Recurrence)) and node.dtype.kind in "fc"


def _scatters_alike(node: Node, group: Group) -> bool:
    """Whether a node is a scatter that can share the loops of a group's, with no loss of threads or of order."""
    first = group.roots[0].node
    if not (isinstance(node, Scatter) and isinstance(first, Scatter)):
        return False
    is_in_order = len(node.domain) < 2 or is_ordered(first) or not is_ordered(node)
    is_alike = (node.domain, node.chunk) == (first.domain, first.chunk)
    return is_in_order and is_alike and collisions(node, group.index) == collisions(first, group.index)


def _squeezed(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]


def _long_axes(order: Axes, shape: Shape) -> list[int]:
    return [axis for axis in order if shape[axis] != 1]
