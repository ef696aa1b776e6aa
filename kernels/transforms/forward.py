"""Forward mode: the tangent of each node, from the inputs up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..ir.graph import Map, Node
from ..ir.repeats import Carry, Outcome, Repeat, Steps, closed, outcomes_of, placeholder_like, replaced
from .algebra import spread, zeros_like
from .marks import Custom, zero_wins
from .reverse import Derivatives, pull_back
from .tangents import Activity, Changes, of_row, operands_of, tangent


def push_forward(roots: Sequence[Node], seeds: Mapping[Node, Node]) -> Derivatives:
    """The tangent of each root, given those of some nodes."""
    activity, tangents, merged = Activity(roots, seeds), dict(seeds), dict[Node, Node]()
    for node in activity.order:
        if isinstance(node, Repeat):
            joint = _joint_loop(*activity.loops[node], tangents)
            merged.update(zip(outcomes_of(node), joint.values, strict=True))
            tangents.update((outcomes_of(node)[k], change) for k, change in joint.tangents.items())
        elif isinstance(node, Custom):
            tangents.update(zip(node.outcomes, _by_backward_pass(node, tangents), strict=True))
        elif node in activity.expansions:
            tangents[node] = tangents.get(activity.expansions[node]) or zeros_like(node)
        elif not isinstance(node, Outcome):
            changes = [tangents.get(operand) for operand in operands_of(node)]
            if any(changes) and (found := _tangent(node, changes)):
                tangents[node] = spread(found, node.shape)
    return Derivatives([tangents.get(root) or zeros_like(root) for root in roots], merged)


def _tangent(node: Node, changes: Changes) -> Node | None:
    """An element that does not change adds nothing, even where the slope is infinite."""
    return of_row(node, changes, zero_wins) if isinstance(node, Map) else tangent(node, changes)


class _Joint(NamedTuple):
    values: list[Node]
    tangents: dict[int, Node]


def _joint_loop(steps: Steps, active: list[Carry], tangents: Mapping[Node, Node]) -> _Joint:
    """One loop that carries the values and their tangents."""
    given = {inner: tangents[outer] for inner, outer in steps.given.items() if outer in tangents}
    seeds = {node: placeholder_like(node) for node in (*given, *(carry.current for carry in active))}
    nexts, merged = push_forward([carry.next for carry in active], seeds)
    more = [
        Carry(seeds[current], tangents.get(start) or zeros_like(start), change)
        for (current, start, _), change in zip(active, nexts, strict=True)
    ]
    all_given = {**steps.given, **{seeds[inner]: outer for inner, outer in given.items()}}
    joint = steps._replace(carries=(*steps.carries, *more), given=all_given)
    last, count = closed(joint.with_roots(replaced(joint.roots, merged))), len(steps.carries)
    return _Joint(last[:count], dict(zip(map(steps.carries.index, active), last[count:], strict=True)))


def _by_backward_pass(call: Custom, tangents: Mapping[Node, Node]) -> list[Node]:
    """The user's backward pass is linear, and its transpose is the forward one."""
    cotangents = list(map(placeholder_like, call.outcomes))
    pairs = zip(call.rule.backward(call.residuals, cotangents), call.inputs, strict=True)
    found = pull_back([(back, tangents[x]) for back, x in pairs if back and x in tangents], cotangents)
    return replaced(found.values, {**found.merged, **{each: zeros_like(each) for each in cotangents}})
