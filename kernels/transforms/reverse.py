"""Reverse mode: from the results down, the transpose of each node's tangent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..ir.graph import LibraryCall, Map, Node, Pick, walk
from ..ir.lengths import is_surely
from ..ir.repeats import (
    Carry,
    Outcome,
    Repeat,
    Steps,
    closed,
    feeding,
    outcomes_of,
    placeholder_like,
    replaced,
)
from . import library  # noqa: F401 (it registers its rules)
from .algebra import spread, unspread, with_axes, zeros_like
from .checkpoints import in_segments, residuals_of, segment_length, with_stacks
from .cotangents import Cotangent, Holes, finite_where_unused, is_used, total, transposed
from .marks import Custom
from .offsets import idle_offsets
from .tangents import Activity, operands_of, tangent, varying_operands


class Derivatives(NamedTuple):
    values: list[Node]
    merged: dict[Node, Node]  # for the outcomes of each loop: the same values, from a loop that `values` need anyway


def pull_back(seeds: Iterable[tuple[Node, Node]], sources: Sequence[Node]) -> Derivatives:
    """The cotangent of each source, given those of some nodes."""
    sweep = _Sweep([(node, Cotangent(unspread(value), _holes_of(value))) for node, value in seeds], sources)
    return Derivatives([sweep.value_of(source) for source in sources], sweep.merged)


def _holes_of(seed: Node) -> Holes:
    """One that is not simply a number may pick some results, as a row of a Jacobian does."""
    return Holes.UNREAD if seed.shape else Holes.NONE


class _Sweep:
    def __init__(self, seeds: Sequence[tuple[Node, Cotangent]], sources: Iterable[Node]) -> None:
        self.activity = Activity([node for node, _ in seeds], sources)
        self.terms: defaultdict[Node, list[Cotangent]] = defaultdict(list)
        self.merged: dict[Node, Node] = {}
        for node, cotangent in seeds:
            self.terms[node].append(cotangent)
        idle = idle_offsets(self.activity.order, self.terms.keys())
        for node in reversed(self.activity.order):
            if node in idle:
                self.terms.pop(node, None)
            if isinstance(node, Repeat):
                self.through_loop(node)
            elif isinstance(node, Custom):
                self.through_call(node)
            elif node in self.activity.expansions:
                self.terms[self.activity.expansions[node]] += self.terms[node]
            elif self.terms[node] and not isinstance(node, Outcome):
                self.through_node(node)

    def total_of(self, node: Node) -> Cotangent:
        return total(node, self.terms[node]) if self.terms[node] else Cotangent(zeros_like(node), Holes.UNREAD)

    def value_of(self, node: Node) -> Node:
        return spread(self.total_of(node).value, node.shape)

    def through_node(self, node: Node) -> None:
        changes = [placeholder_like(x) if x in self.activity.active else None for x in operands_of(node)]
        if (change := tangent(node, changes)) is None:
            return
        given = self.total_of(node)
        if isinstance(node, Map) and node.op == "where":
            given = given._replace(holes=Holes.MASKED)
        operands = {each: operand for each, operand in zip(changes, operands_of(node), strict=True) if each}
        root, primal = spread(change, node.shape), {node, *operands_of(node)}
        order = walk([root], lambda each: () if each in primal else operands_of(each))
        linear = set(operands)
        for each in order:
            linear.update([each] * (not linear.isdisjoint(operands_of(each))))
        terms: defaultdict[Node, list[Cotangent]] = defaultdict(list, {root: [given]})
        for each in reversed(order):
            if each in operands:
                self.terms[operands[each]] += (_of_used_matrices(node, given, each, x) for x in terms[each])
            elif terms[each]:
                cotangent = total(each, terms[each])
                for position, operand in enumerate(operands_of(each)):
                    terms[operand] += transposed(each, position, cotangent) if operand in linear else ()

    def through_call(self, call: Custom) -> None:
        if any(self.terms[outcome] for outcome in call.outcomes):
            found = call.rule.backward(call.residuals, list(map(self.value_of, call.outcomes)))
            for operand, value in zip(call.inputs, found, strict=True):
                self.terms[operand] += [Cotangent(value, Holes.UNREAD)] if value else []

    def through_loop(self, loop: Repeat) -> None:
        steps, active = self.activity.loops[loop]
        outcomes = dict(zip(steps.carries, outcomes_of(loop), strict=True))
        ends = {carry: self.total_of(outcomes[carry]) for carry in active if self.terms[outcomes[carry]]}
        given = [inner for inner, outer in steps.given.items() if outer in self.activity.active]
        if ends:
            last, found = _reversed_loop(steps, active, given, ends)
            self.merged.update(zip(outcomes.values(), last, strict=True) if last else ())
            for operand, cotangent in found:
                self.terms[operand].append(cotangent)


def _of_used_matrices(node: Node, given: Cotangent, operand: Node, term: Cotangent) -> Cotangent:
    """A factorisation that no result uses may have failed. Its NaNs would then pass even a cotangent of zeros."""
    call = node.operands[0]
    if not (given.holes and isinstance(node, Pick) and isinstance(call, LibraryCall)) or "fft" in call.function:
        return term
    stack = operand.shape[:-2]
    rank = len(stack) if all(is_surely(x.shape[:-2], stack) for x in call.operands) else 0
    used = is_used(spread(given.value, node.shape), range(rank, len(node.shape)))
    value = finite_where_unused(total(operand, [term]).value, with_axes(used, [rank, rank + 1]))
    return Cotangent(value, given.holes)


def _reversed_loop(
    steps: Steps, active: list[Carry], given: list[Node], ends: Mapping[Carry, Cotangent]
) -> tuple[list[Node], list[tuple[Node, Cotangent]]]:
    """The last value of each carry, and the cotangents of the operands, from those that some carries have at the end.

    The backward loop carries the cotangent of each carry, and a running total for each given value.
    """
    carries = [carry for carry in feeding(steps, [each.current for each in ends], varying_operands) if carry in active]
    sources = [*(carry.current for carry in carries), *given]
    currents = list(map(placeholder_like, sources))
    starts = [ends.get(carry) or Cotangent(zeros_like(carry.start), Holes.UNREAD) for carry in carries]
    starts += [Cotangent(zeros_like(inner), Holes.UNREAD) for inner in given]
    seeded, holes = [*(carry.next for carry in carries), *given], [start.holes for start in starts]
    while True:
        sweep = _Sweep(list(zip(seeded, map(Cotangent, currents, holes), strict=True)), sources)
        totals = list(map(sweep.total_of, sources))
        if holes == (holes := [max(old, new.holes) for old, new in zip(holes, totals, strict=True)]):
            break
    nexts = replaced([spread(each.value, x.shape) for each, x in zip(totals, sources, strict=True)], sweep.merged)
    nexts, residuals = residuals_of(steps, nexts, currents)
    operands = [*(carry.start for carry in carries), *(steps.given[inner] for inner in given)]
    if length := segment_length(steps, residuals):
        values = {**steps.given, **{carry.current: carry.start for carry in steps.carries}}
        inputs = {inner: placeholder_like(inner) for inner in values}
        last = in_segments(steps, length, inputs)
        outer = _Sweep([(last[steps.carries.index(x)], end) for x, end in ends.items()], [inputs[x] for x in sources])
        found = [*last, *(outer.value_of(inputs[source]) for source in sources)]
        found = replaced(found, outer.merged | {inputs[inner]: value for inner, value in values.items()})
        return found[: len(last)], list(zip(operands, map(Cotangent, found[len(last) :], holes), strict=True))
    last, count, saved = with_stacks(steps.with_roots(replaced(steps.roots, sweep.merged)), residuals)
    backward = tuple(
        Carry(current, spread(start.value, current.shape), change)
        for current, start, change in zip(currents, starts, replaced(nexts, saved), strict=True)
    )
    found = closed(steps._replace(trips=count, carries=backward, goes_on=None, is_reversed=not steps.is_reversed))
    return last, list(zip(operands, map(Cotangent, found, holes), strict=True))
