"""Makes a loop whose steps are independent into work on arrays that have an axis for its counter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import takewhile
from math import prod
from operator import eq

from ..ir.graph import (
    INDEX,
    Constant,
    Empty,
    Gather,
    Iota,
    LengthValue,
    Map,
    Node,
    Reduce,
    Scan,
    Scatter,
    Section,
    Update,
    View,
    domain_of,
    length_value,
    walk,
)
from ..ir.lengths import (
    Assumption,
    Atom,
    assume,
    assuming,
    example,
    greatest,
    is_surely,
    least,
    split,
    symbols_of,
    terms_of,
)
from ..ir.nest import FEWEST_REGROUPED
from ..ir.ops import OPS, can_fold, has_exact_identity, identity
from ..ir.regions import spans, view
from ..ir.repeats import Carry, Outcome, Placeholder, Repeat, Steps, closed, dependents, lengths_of, opened
from ..ir.rewriting import rewrite, rewrite_from
from ..ir.scatters import can_be_atomic
from .algebra import apply, indices_of, is_inexact, part, sliced, spread, sum_of, summed, times
from .batching import NoBatching, batched, for_each

LARGEST_STEP = 1 << 16  # elements; a larger step repays its own launches, and a batch of them could take much memory


def side_by_side(roots: Sequence[Node], counters: frozenset[Atom] = frozenset()) -> list[Node]:
    """The same values, with only the loops that must stay loops. Those keep their counters.

    `counters` are those of the loops that the roots are inside.
    """
    return _with_loops(roots, partial(_flattened, counters))


def _with_loops(roots: Sequence[Node], outcomes_of: Callable[[Repeat], Sequence[Node]]) -> list[Node]:
    found = cache(outcomes_of)

    def rule(node: Node) -> Node:
        is_of_loop = isinstance(node, Outcome) and isinstance(node.operands[0], Repeat)
        return found(node.operands[0])[node.number] if is_of_loop else node  # type: ignore[attr-defined]

    return rewrite(list(roots), rule)


def _flattened(outer: frozenset[Atom], loop: Repeat) -> Sequence[Node]:
    steps, counters, report = opened(loop, loop.counter), outer | {loop.counter}, assume.get(None)

    def unless_of_a_step(assumption: Assumption) -> None:
        if not counters.isdisjoint(symbols_of([assumption.difference])):
            raise NoBatching("something that may not hold in every step")
        if report:
            report(assumption)

    work = [node for node in walk(steps.roots) if node.operands]
    is_small = all(example(prod(domain_of(node))) <= LARGEST_STEP for node in work if not isinstance(node, Outcome))
    roots = side_by_side(rewrite(steps.roots, lambda node: node, steps.given), counters)
    steps = steps.with_roots(roots)._replace(given={})
    if is_small and steps.goes_on is None:
        with suppress(NoBatching), assuming(unless_of_a_step):
            return _AllSteps(steps).outcomes()
    return closed(steps)


class _AllSteps:
    """Each carry must be an array of which every step has a part to itself, a total, bins, or a value.

    No step may read a value or bins. It may read a total of integers so far, since a scan gives exactly that.
    """

    def __init__(self, steps: Steps) -> None:
        self.steps, self.counter, self.turn = steps, steps.counter, Placeholder(INDEX, ())
        if not isinstance(steps.trips, Constant | LengthValue):
            raise NoBatching("a count of steps that is computed")
        self.count: int = int(steps.trips.value) if isinstance(steps.trips, Constant) else steps.trips.length
        self.batches: dict[Node, Node] = {self.turn: Iota(self.count)}
        self.versions: set[Node] = set()  # of the arrays that the steps share out

    def outcomes(self) -> list[Node]:
        if self.count < 1:
            raise NoBatching("a loop with no step")
        carries = self.steps.carries
        arrays = [carry for carry in carries if self.is_shared_out(carry)]
        totals = {carry: total for carry in carries if carry not in arrays and (total := _total(carry))}
        if any(region and self.counts(region.starts + region.shape) for _, _, region in totals.values()):
            raise NoBatching("writes that overlap")
        if any(is_inexact(carry.next) for carry in totals) and self.count < FEWEST_REGROUPED:
            raise NoBatching("a total of so few floats that it keeps the written order")
        bins = {carry: scatters for carry in carries if (scatters := _binned(carry))}
        roots = [totals[carry][1] if carry in totals else bins.get(carry, carry.next) for carry in carries]
        reached = set(walk(roots))
        read = [carry for carry in carries if carry not in arrays and carry.current in reached]
        if not all(carry in totals and carry.next.dtype.kind in "iu" and not totals[carry][2] for carry in read):
            raise NoBatching("a step that needs the one before")
        if any(root in self.versions for carry, root in zip(carries, roots, strict=True) if carry not in arrays):
            raise NoBatching("a value that is a whole array of the steps'")
        starts = {carry.current: carry.start for carry in arrays}
        while read:
            unknown = {carry.current for carry in read}
            ready = next((carry for carry in read if unknown.isdisjoint(walk([totals[carry][1]]))), None)
            if ready is None:
                raise NoBatching("a step that needs the one before")
            op, term, _ = totals[ready]
            self.batches[ready.current] = self.so_far(op, ready.start, *rewrite_from([term], self.for_all, starts))
            read.remove(ready)
        roots = rewrite_from(roots, self.for_all, starts)

        def outcome(carry: Carry, root: Node) -> Node:
            if carry in arrays:
                return root
            if carry in bins:
                return reduce(self.scattered, _chain(root), carry.start)
            batch = self.batch_of(root)
            if carry not in totals:
                return view(batch, sliced(batch.shape, 0, 0 if self.steps.is_reversed else self.count - 1))
            op, _, region = totals[carry]
            before = view(carry.start, region) if region else carry.start
            total = Map(op, root.dtype, before, summed(batch, [0]) if op == "add" else Reduce(op, batch, (0,)))
            return Update(carry.start, region, total) if region else total

        return list(map(outcome, carries, roots))

    def batch_of(self, node: Node) -> Node:
        return for_each(node, batched([node], self.batches, self.count)[0], self.count)

    def scattered(self, base: Node, one: Scatter) -> Node:
        """The base after the scatter of every step."""
        return Scatter(one.op, base, *(self.batch_of(spread(x, one.domain)) for x in one.operands[1:]))

    def so_far(self, op: str, start: Node, term: Node) -> Node:
        """The batch of a total before each step."""
        if op != "add" or self.steps.is_reversed:
            raise NoBatching("a step that needs the one before")
        terms = self.batch_of(term)
        return apply("add", start, apply("subtract", Scan("add", terms, 0), terms))

    def is_shared_out(self, carry: Carry) -> bool:
        """Whether along some axis, all that a step touches of the array lies within one move of the counter."""
        versions = walk([carry.next], lambda node: node.operands[:1] if isinstance(node, Update) else ())
        if versions[0] is not carry.current:
            return False
        regions = []
        for node in walk(self.steps.roots):
            is_part = (isinstance(node, View) or node in versions) and set(versions).isdisjoint(node.operands[1:])
            if not set(versions).isdisjoint(node.operands):
                if not is_part or self.moves(node.region) is None:  # type: ignore[attr-defined]
                    return False
                regions.append(node.region)  # type: ignore[attr-defined]
        for sides in zip(*map(spans, regions), strict=True):
            slopes, starts = zip(*(split(side.start, self.counter) for side in sides), strict=True)
            width = reduce(greatest, (split(side.stop, self.counter)[1] for side in sides)) - reduce(least, starts)
            if all(is_surely(slope, slopes[0]) for slope in slopes) and slopes[0] and width <= abs(slopes[0]):
                self.versions.update(versions)
                return True
        return False

    def moves(self, region: Section) -> Section | None:
        """The region of all the steps, if each lies the same distance from the last."""
        slopes, starts = zip(*(split(start, self.counter) for start in region.starts), strict=True)
        if self.counts((*region.shape, *slopes, *starts, *(step for row in region.steps for step in row))):
            return None
        steps = tuple((slope, *row) for slope, row in zip(slopes, region.steps, strict=True))
        return Section((self.count, *region.shape), starts, steps)

    def counts(self, lengths: Sequence[int]) -> bool:
        return self.counter in symbols_of(lengths)

    def for_all(self, old: Node, node: Node) -> Node:
        """An array that is shared out takes the writes of all the steps. Any other node stays one step's."""
        if isinstance(node, Update) and old in self.versions:
            base, region = node.operands[0], self.moves(node.region)
            is_replaced = isinstance(base, Update) and is_surely(base.region, region)
            value = self.batch_of(spread(node.operands[1], node.region.shape))
            return Update(base.operands[0] if is_replaced else base, region, value)  # type: ignore[arg-type]
        if isinstance(node, View) and self.counts(node.region.starts) and (region := self.moves(node.region)):
            base = node.operands[0]
            if old.operands[0] in self.versions or self.batches.keys().isdisjoint(walk([base])):
                self.batches[one := Placeholder(node.dtype, node.shape)] = part(base, region)
                return one
        return self.by_value(node)

    def by_value(self, node: Node) -> Node:
        """The node, with the counter as a value and not as a length."""
        if isinstance(node, Outcome) and self.counts(lengths_of(node.operands[0])):
            return _with_loops([node], self.inner_loop)[0]
        if isinstance(node, Repeat) or not self.counts(lengths_of(node)):
            return node
        if isinstance(node, LengthValue):
            return self.value_of(node.length)
        if not isinstance(node, View) or self.counts(node.shape):
            raise NoBatching("a shape that changes from step to step")
        indices = rewrite(indices_of(node.region), self.by_value)
        return spread(Gather(node.operands[0], *indices), node.shape)

    def inner_loop(self, loop: Repeat) -> Sequence[Node]:
        steps = opened(loop)
        return closed(steps.with_roots(rewrite(steps.roots, self.by_value)))

    def value_of(self, length: int) -> Node:
        def of_atom(atom: Atom) -> Node:
            if atom is self.counter or not self.counts([atom.length]):
                return self.turn if atom is self.counter else length_value(atom.length)
            return apply(atom.op or "", *map(self.value_of, atom.operands))

        terms = terms_of(length).items()
        return sum_of([length_value(0), *(reduce(times, map(of_atom, atoms), length_value(k)) for atoms, k in terms)])


def _total(carry: Carry) -> tuple[str, Node, Section | None] | None:
    """If each step only folds a term into the carry, or into one region of it: the row, that term and that region."""
    so_far, after, region = carry.current, carry.next, None
    if isinstance(after, Update) and after.operands[0] is so_far:
        region = after.region
        so_far, after = view(so_far, region), after.operands[1]
    found = _folded(so_far, after, carry.current)
    return found and (*found, region)


def _folded(so_far: Node, after: Node, source: Node) -> tuple[str, Node] | None:
    """The row and the term for which `after` is `row(so_far, term)`. Both read `source`, and the term must not."""
    waiting = dependents([after], {source})
    rows = {"add" if node.op == "subtract" else node.op for node in waiting if isinstance(node, Map)} - {"where"}
    if len(rows) != 1 or not (can_fold(op := rows.pop(), after.dtype) and has_exact_identity(op, after.dtype)):
        return None
    term = _term(op, so_far, waiting, after)
    return None if term is None else (op, spread(term, so_far.shape))


def _term(op: str, so_far: Node, waiting: set[Node], node: Node) -> Node | None:
    """The `x` for which the node is `op(so_far, x)`."""
    if node is so_far:
        return Constant(identity(op, node.dtype), node.dtype)
    if not isinstance(node, Map) or node not in waiting or node.dtype != so_far.dtype:
        return None
    inner = partial(_term, op, so_far, waiting)
    if node.op == "where":
        condition, one, other = node.operands[0], inner(node.operands[1]), inner(node.operands[2])
        return Map("where", node.dtype, condition, one, other) if one and other and condition not in waiting else None
    first, second = node.operands if node.operands[0] in waiting or node.op == "subtract" else node.operands[::-1]
    if second in waiting or (earlier := inner(first)) is None:
        return None
    return Map(node.op, node.dtype, earlier, second)


def _binned(carry: Carry) -> Node | None:
    """If each step only folds terms into elements that it computes, as `h[b] += 1` does: the scatters that do that.

    They are made on an empty array, so that they do not read the carry unless their terms or indices do.
    """

    @cache
    def scatters_of(node: Node) -> tuple[tuple[str, Node, tuple[Node, ...]], ...] | None:
        if node is carry.current:
            return ()
        if isinstance(node, Scatter) and not node.chunk and (earlier := scatters_of(node.operands[0])) is not None:
            base, value, *indices = node.operands
            is_assigned = node.op == "copy" and not node.domain
            found = _folded(element := Gather(base, *indices), value, element) if is_assigned else (node.op, value)
            return found and (*earlier, (*found, tuple(indices)))
        if not (isinstance(node, Map) and node.op == "where" and not (condition := node.operands[0]).shape):
            return None
        ours, theirs = map(scatters_of, node.operands[1:])
        if ours is None or theirs is None:
            return None
        shared = len(list(takewhile(bool, map(eq, ours, theirs))))
        arms = (ours[shared:], condition), (theirs[shared:], apply("logical_not", condition))
        own = ((op, x, (apply("where", holds, at[0], -1), *at[1:])) for arm, holds in arms for op, x, at in arm)
        return (*ours[:shared], *own)  # an index of -1 is skipped

    dtype, found = carry.next.dtype, scatters_of(carry.next) or ()
    rows = {op for op, _, _ in found}
    if len(rows) != 1 or not all(op in OPS and can_fold(op, dtype) and can_be_atomic(op, dtype) for op in rows):
        return None
    made: Node = Empty(dtype, carry.next.shape)
    for op, term, indices in found:
        made = Scatter(op, made, term, *indices)
    return made


def _chain(last: Node) -> list[Scatter]:
    return [*_chain(last.operands[0]), last] if isinstance(last, Scatter) else []
