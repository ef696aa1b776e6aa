"""Recurrences, for composites: a step that is written on traced values, and taken all along an axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ...backends.cpu import toolchain
from ...kernels.ir.graph import Carried, Map, Node, Recurrence, Slot, cast, walk
from ...kernels.ir.rewriting import rewrite_elementwise
from ..array import NotCompiled
from ..array.primitives import as_traced, memory_order, node_of, wrap
from ..array.trace import current_trace

State: TypeAlias = Sequence[Any]


def recurrence(step: Callable[..., State], starts: State, like: Any, axis: int) -> list[Any]:
    """Each carried value after each step along `axis`, as an array with the shape and memory order of `like`.

    `step` takes the values so far and gives the next, by elementwise work on them and on any arrays that broadcast
    to that shape. So `recurrence(lambda total: [total + x], [0.0], x, 0)` is a running sum. Each start sets its
    value's dtype; one that is an array has length 1 on `axis`. If only `[-1]` is read on that axis, nothing is stored.
    """
    firsts = [node_of(as_traced(start)) for start in starts]
    so_far = [Slot(number, first.dtype) for number, first in enumerate(firsts)]
    nexts = step(*map(wrap, so_far))
    values = [cast(node_of(as_traced(value)), slot.dtype) for value, slot in zip(nexts, so_far, strict=True)]
    body, inputs = _separated(values, so_far)
    return _carried(Recurrence(body, axis % like.ndim, like.shape, *firsts, *inputs), like)


def running(join: Callable[[State, State], State], nothing: State, parts: State, like: Any, axis: int) -> list[Any]:
    """All the `parts` so far along `axis`, joined. Each is of the dtype of `like`, and broadcasts to its shape.

    `join` must be associative, use nothing but its arguments and constants, and give the second if the first is
    `nothing`. Kernels regroup its steps, so even a lone axis runs in lanes.
    """
    slots = [wrap(Slot(number, like.dtype)) for number in range(2 * len(parts))]
    step = tuple(map(node_of, join(slots[: len(parts)], slots[len(parts) :])))
    operands = (node_of(as_traced(value, like.dtype)) for value in (*nothing, *parts))
    return _carried(Recurrence(step, axis, like.shape, *operands, regroups=True), like)


def linear(factor: Any, term: Any, axis: int) -> tuple[Any, Any]:
    """`y = factor * y + term` along `axis` of `term`, from 0: its value before each step, and after."""

    def join(first: State, second: State) -> State:
        """A run of steps is one step. Beside it goes the same run without its last step."""
        (a, b, _, _), (c, d, c_before, d_before) = first, second
        return c * a, c * b + d, c_before * a, c_before * b + d_before

    _, after, _, before = running(join, (1, 0, 1, 0), (factor, term, 1, 0), term, axis)
    return before, after


def _carried(node: Recurrence, like: Any) -> list[Any]:
    trace = current_trace()
    if trace.loop or not (trace.on_device or toolchain.compiler()):  # NumPy would take the steps one by one
        raise NotCompiled
    return [wrap(Carried(node, number), memory_order(like)) for number in range(len(node.step))]


def _separated(values: list[Node], so_far: Sequence[Node]) -> tuple[tuple[Node, ...], list[Node]]:
    """The step on slots alone, and its inputs: all the work that need not wait for the values so far."""
    waits = set(so_far)
    for node in walk(values):
        if not waits.isdisjoint(node.operands):
            assert isinstance(node, Map), "a step is elementwise"
            waits.add(node)
    used = walk(values, lambda node: node.operands if node in waits else ())
    inputs = [node for node in used if node not in waits]
    slots: dict[Node, Node] = {node: Slot(number, node.dtype) for number, node in enumerate(inputs, len(so_far))}
    return tuple(rewrite_elementwise(values, slots)), inputs
