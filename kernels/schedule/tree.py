"""Arranges a nest's terms in passes: which loops run, in what order, and what each of them computes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ..ir.nest import WRITES, Loops, Nest, TermKind, free_loops, needed, op_cost
from ..ir.sorts import SORTS

WORTH_KEEPING = 6  # instructions that a term must save to earn a row of scratch
LONGEST_KEPT = 1 << 15


class Pass(NamedTuple):
    """One run through a loop."""

    loop: int
    body: Body
    feeds: tuple[int, ...]  # the folds that take a step at the end of the body
    recalls: tuple[int, ...]  # terms that an earlier pass left in scratch
    keeps: tuple[int, ...] = ()  # terms to leave in scratch for a later pass


Body: TypeAlias = tuple["int | Pass", ...]


def loop_tree(nest: Nest, unrolled: Loops, may_keep: bool = True) -> Body:
    """Loops in `unrolled` get no pass: a term that varies with them is written out once for each position."""
    return _Arranger(nest, unrolled, LONGEST_KEPT * may_keep).body(frozenset(), nest.stores, frozenset())


def passes(body: Body, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Pass]]:
    """Every pass, with the loops from the root down to its own."""
    for item in body:
        if isinstance(item, Pass):
            yield (*path, item.loop), item
            yield from passes(item.body, (*path, item.loop))


def terms_of(body: Body) -> list[int]:
    return [item for item in body if not isinstance(item, Pass)]


class _Arranger:
    def __init__(self, nest: Nest, unrolled: Loops, longest_kept: int) -> None:
        self.nest, self.terms, self.longest_kept = nest, nest.terms, longest_kept
        self.free = [free - unrolled for free in free_loops(nest.terms)]
        # A sink consumes a value at every position of some loops. These are all the loops that it must be inside.
        self.reach = [
            free.union(term.loops) - unrolled if term.kind in (TermKind.FOLD, TermKind.STAGE) else free
            for term, free in zip(nest.terms, self.free, strict=True)
        ]

    def inputs(self, sinks: Sequence[int]) -> list[int]:
        return [arg for sink in sinks for arg in self.terms[sink].args]

    def body(self, bound: Loops, sinks: Sequence[int], known: frozenset[int]) -> Body:
        """What runs inside the loops `bound`, for `sinks` that are under way and with `known` computed already."""
        wanted = needed(self.terms, self.inputs(sinks), known.__contains__)
        here = [k for k in wanted if self.free[k] <= bound]
        round_of: dict[int, int] = {}  # how many passes, one after another, must end before a term can be computed
        for k in wanted:
            takes_a_pass = self.free[k] <= bound and not self.reach[k] <= bound
            round_of[k] = max([round_of.get(arg, 0) for arg in self.terms[k].args], default=0) + takes_a_pass
        starts = {k: round_of[k] - 1 for k in here if not self.reach[k] <= bound}
        deeper = [sink for sink in sinks if not self.reach[sink] <= bound]
        # What is under way goes last, so that a store in place follows every read of the old value.
        last = max([*starts.values(), *(round_of.get(arg, 0) for arg in self.inputs(deeper))], default=0)
        starts |= dict.fromkeys(deeper, last)

        items: list[int | Pass] = []
        for now in range(last + 2):
            ready = [k for k in here if round_of[k] == now]
            items += ready
            known = known.union(ready)
            by_loop: dict[int, list[int]] = {}
            for sink, start in starts.items():
                if start == now:
                    by_loop.setdefault(min(self.reach[sink] - bound), []).append(sink)
            for loop, served in by_loop.items():
                items.append(self.one_pass(loop, bound | {loop}, served, known, items))
        items += [sink for sink in sinks if sink not in deeper and self.terms[sink].kind is not TermKind.FOLD]
        return tuple(items)

    def one_pass(
        self, loop: int, bound: Loops, sinks: list[int], known: frozenset[int], before: list[int | Pass]
    ) -> Pass:
        makers = {
            term: place
            for place, item in enumerate(before)
            if isinstance(item, Pass) and item.loop == loop and self.nest.extents[loop] <= self.longest_kept
            for term in self.worth_keeping(item)
        }
        again = needed(self.terms, self.inputs(sinks), lambda k: k in known or k in makers)
        recalls = sorted(makers.keys() & self.inputs([*sinks, *again]))
        for term in recalls:
            maker = before[makers[term]]
            assert isinstance(maker, Pass)
            before[makers[term]] = maker._replace(keeps=tuple(sorted({*maker.keeps, term})))
        feeds = tuple(sink for sink in sinks if self.terms[sink].kind is TermKind.FOLD)
        return Pass(loop, self.body(bound, sinks, known.union(recalls)), feeds, tuple(recalls))

    def worth_keeping(self, earlier: Pass) -> list[int]:
        cost: dict[int, int] = {}
        for k in terms_of(earlier.body):
            term = self.terms[k]
            own = op_cost(term.op, term.dtype) if term.kind is TermKind.APPLY else 0
            own += WORTH_KEEPING * (term.kind in (TermKind.FOLD, TermKind.SCAN, TermKind.CARRIED, TermKind.GATHER))
            own += WORTH_KEEPING * (term.kind is TermKind.RANK)
            is_several = bool(term.step) or term.op in SORTS
            is_value = not is_several and term.kind not in (TermKind.STAGE, TermKind.PRODUCT, *WRITES)
            cost[k] = min(own + sum(cost.get(arg, 0) for arg in term.args), WORTH_KEEPING) * is_value
        return [k for k, saved in cost.items() if saved >= WORTH_KEEPING]
