"""Decides, graph by graph, whether planning and compiling will repay their cost."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from ...backends.interpreter import interpret
from ...backends.runner import compiled, is_cached
from ...kernels.graph import Graph, Input, Matmul, Node, Update, View, walk
from ...kernels.options import Options

Runner: TypeAlias = Callable[..., tuple[Any, ...]]

# Work is counted in elements. Fusing saves about a fifth of a nanosecond on each.
WORTH_FUSING = 2_000  # elements an operation; below this, a piece between two forces is left to the interpreter
WORTH_TRACING = 40_000  # elements an operation, to repay tracing it at each call
WORTH_FLUSHING = 300_000  # elements a flush, likewise
WORTH_PLANNING = 100_000  # elements an operation, to repay a plan that runs once in each call
PLANNING_BUDGET = 30_000  # operations planned in one call for graphs that ran once
TINY_WEIGHT = 10  # what an operation below WORTH_FUSING takes from that budget
TRACING_BUDGET = 1_500_000  # small operations traced in one call
FEW_FLUSHES = 16  # more than this means a loop


class Postponed:
    """A chunk that is interpreted now, and compiled if the call turns out to be worth replaying."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.run: Runner = partial(interpret, graph)

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        return self.run(*inputs)


class Engine:
    """Runs the graphs of one traced call."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.operations = self.work = self.flushes = 0
        self._sizes: dict[Graph, tuple[int, int]] = {}
        self._postponed: list[Postponed] = []
        self._spent = 0  # of the planning budget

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
            self._spent += (operations + 5) * (TINY_WEIGHT if work < WORTH_FUSING * operations else 1)
        elif not is_new:
            self._spent = max(self._spent - operations, 0)
        return work // operations, is_miss

    def note_idle_chunk(self) -> None:
        """A chunk of arithmetic on Python numbers alone."""
        self._spent += PLANNING_BUDGET // 4

    def runner(self, graph: Graph, recording: bool, chunk: bool, last: bool) -> Runner:
        work, is_miss = self.account(graph, chunk)
        if self.options.strict or is_cached(graph, self.options):
            return compiled(graph, self.options)
        if is_miss:
            step = Postponed(graph)
            if recording:
                self._postponed.append(step)
            return step
        if recording or chunk or work >= WORTH_FUSING:
            return compiled(graph, self.options)
        return partial(interpret, graph)

    def compile_postponed(self) -> None:
        for step in self._postponed:
            step.run = compiled(step.graph, self.options)

    def is_losing(self, recording: bool) -> bool:
        """Whether to leave the rest of this call, and later calls, to NumPy."""
        is_long = self.operations > TRACING_BUDGET if recording else self.flushes > 4 * FEW_FLUSHES
        return not self.options.strict and (self._spent > PLANNING_BUDGET or (is_long and not self.repays_tracing()))

    def repays_tracing(self) -> bool:
        return self.work >= WORTH_TRACING * self.operations + WORTH_FLUSHING * self.flushes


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
