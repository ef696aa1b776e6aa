"""Decides, graph by graph, whether planning and compiling will repay their cost.

A graph that a tape will replay is never interpreted, so the first call gives the same bits as later ones.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ...backends.interpreter import interpret
from ...backends.runner import compiled
from ...kernels.ir.graph import Graph, Input, Matmul, Node, Result, Update, View, walk
from ...kernels.ir.options import Options

Runner: TypeAlias = Callable[..., tuple[Any, ...]]

# Work is counted in elements. Fusing saves about a fifth of a nanosecond on each.
WORTH_CROPPING = 4  # elements an operation; below this a loop works on single elements
WORTH_FUSING = 2_000  # elements an operation; below this an operation is tiny
WORTH_TRACING = 80_000  # elements an operation, to repay tracing it at each call
WORTH_FLUSHING = 600_000  # elements a flush, likewise
WORTH_PLANNING = 100_000  # elements an operation, to repay a plan that runs once in each call
PLANNING_BUDGET = 12_000  # operations planned in one call for graphs that ran once
TRACING_BUDGET = 1_500_000  # small operations traced in one call
FLUSH_WEIGHT = 50  # what a flush takes from the tracing budget
PLAN_WEIGHT = 20  # what a plan takes from the planning budget, beside its operations
TINY_WEIGHT = 4  # how much more a tiny graph takes from it
FEW_FLUSHES = 16  # more than this means a loop


class Postponed:
    """A chunk that matches no earlier one. It waits until the call is known to be worth compiling, or not to be."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.run: Runner = self._promise

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        return self.run(*inputs)

    def _promise(self, *inputs: Any) -> tuple[Any, ...]:
        self._owed = inputs, tuple(map(_allocate, self.graph.results))
        return self._owed[1]

    def deliver(self, run: Runner) -> None:
        inputs, promised = self._owed
        self.run = run
        del self._owed
        for array, result in zip(promised, run(*inputs), strict=True):
            array[...] = result


def _allocate(result: Result) -> Any:
    node, order = result
    return np.empty([node.shape[axis] for axis in order], node.dtype).transpose(np.argsort(order))


class Engine:
    """Runs the graphs of one traced call."""

    def __init__(self, options: Options, crops: bool = False) -> None:
        self.options = options
        self.on_device = False  # the call has met a CuPy array, so NumPy can do none of it
        self.operations = self.work = self.flushes = 0
        self._crops = crops  # earlier calls differed only in values, such as an offset
        self._sizes: dict[Graph, tuple[int, int]] = {}
        self._postponed: list[tuple[Postponed, int]] = []
        self._spent = 0  # of the planning budget

    def should_crop(self, graph: Graph, is_looping: bool) -> bool:
        if not (is_looping or self._crops) or graph in self._sizes:
            return False
        operations, work = _size(graph)
        return work >= WORTH_CROPPING * operations

    def account(self, graph: Graph, chunk: bool) -> tuple[int, bool]:
        """The graph's work for each operation, and whether it is a part of a loop that matches no earlier part."""
        is_new = graph not in self._sizes
        if is_new:
            self._sizes[graph] = _size(graph)
        operations, work = self._sizes[graph]
        self.operations += operations
        self.work += work
        is_miss = is_new and (chunk or self.flushes > FEW_FLUSHES) and work < WORTH_PLANNING * operations
        if is_miss:
            self._spent += (operations + PLAN_WEIGHT) * (TINY_WEIGHT if work < WORTH_FUSING * operations else 1)
        elif not is_new:
            self._spent = max(self._spent - operations, 0)
        return work // operations, is_miss

    def note_idle_chunk(self) -> None:
        """A chunk of arithmetic on Python numbers alone."""
        self._spent += PLANNING_BUDGET // 4

    def runner(self, graph: Graph, recording: bool, chunk: bool, last: bool) -> Runner:
        work, is_miss = self.account(graph, chunk)
        if self.on_device:
            self.catch_up(recording)
            return compiled(graph, self.options, on_device=True)
        if self.options.strict or self.options.backend == "cuda":
            return compiled(graph, self.options)
        if is_miss and chunk and recording:
            self._postponed.append((Postponed(graph), work))
            return self._postponed[-1][0]
        self.catch_up(recording)
        return self._chosen(graph, 0 if is_miss else work, recording)

    def is_behind(self) -> bool:
        return bool(self._postponed)

    def catch_up(self, recording: bool) -> None:
        """Runs the postponed chunks."""
        postponed, self._postponed = self._postponed, []
        while postponed:
            step, work = postponed.pop(0)
            step.deliver(self._chosen(step.graph, work if self._spent <= PLANNING_BUDGET else 0, recording))

    def _chosen(self, graph: Graph, work: int, recording: bool) -> Runner:
        return compiled(graph, self.options) if recording or work >= WORTH_TRACING else partial(interpret, graph)

    def is_losing(self, recording: bool) -> bool:
        """Whether to leave the rest of this call, and later calls, to NumPy."""
        if self.on_device:
            return False
        traced = self.operations + FLUSH_WEIGHT * self.flushes
        is_long = traced > TRACING_BUDGET if recording else self.flushes > 4 * FEW_FLUSHES
        return not self.options.strict and (self._spent > PLANNING_BUDGET or (is_long and not self.repays_tracing()))

    def repays_tracing(self) -> bool:
        return self.on_device or self.work >= WORTH_TRACING * self.operations + WORTH_FLUSHING * self.flushes


def _size(graph: Graph) -> tuple[int, int]:
    """How many operations NumPy would run, and over how many elements in all."""
    nodes = [node for node in walk(graph.roots) if node.operands and not isinstance(node, View)]
    return max(len(nodes), 1), sum(map(_work, nodes))


def _work(node: Node) -> int:
    if isinstance(node, Update):
        return node.operands[1].size
    if isinstance(node, Matmul):
        return node.size * node.operands[0].shape[-1] // 8 + sum(operand.size for operand in node.operands)
    first = node.operands[0]
    return node.size if isinstance(first, Input) and len(node.operands) > 1 else max(node.size, first.size)
