"""Decides, graph by graph, whether planning and compiling will repay their cost."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from ...backends.interpreter import interpret
from ...backends.runner import compiled
from ...kernels.graph import Graph, Input, Matmul, Node, Update, View, walk
from ...kernels.options import Options

Runner: TypeAlias = Callable[..., tuple[Any, ...]]

# Work is counted in elements, of which NumPy does about one a nanosecond.
WORTH_FUSING = 2_000  # elements an operation: above this, tracing at each call is cheaper than NumPy's own passes
WORTH_PLANNING = 50_000  # elements an operation: above this, even a plan that runs once pays
PATIENCE = 3  # chunks of small steps in a row that match no earlier one
PLANNING_BUDGET = 30_000  # nodes planned in one call for chunks that ran once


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
        self.operations = 0
        self.work = 0
        self._seen: dict[Graph, tuple[int, int]] = {}
        self._postponed: list[Postponed] = []
        self._tiny_misses = 0
        self._missed_nodes = 0

    def account(self, graph: Graph, chunk: bool) -> tuple[int, bool]:
        """The graph's work for each operation, and whether it is a chunk that matches no earlier one."""
        is_new = graph not in self._seen
        if is_new:
            self._seen[graph] = _size(graph)
        operations, work = self._seen[graph]
        self.operations += operations
        self.work += work
        if chunk and not is_new:
            self._tiny_misses = 0
        elif chunk and work < WORTH_PLANNING * operations:
            self._missed_nodes += operations
            self._tiny_misses += work < WORTH_FUSING * operations
        return work // operations, chunk and is_new

    def note_idle_chunk(self) -> None:
        """A chunk of arithmetic on Python numbers alone."""
        self._tiny_misses += 1

    def runner(self, graph: Graph, recording: bool, chunk: bool, last: bool) -> Runner:
        work, is_new_chunk = self.account(graph, chunk)
        if self.options.strict or work >= WORTH_PLANNING:
            return compiled(graph, self.options)
        if is_new_chunk:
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

    def is_losing(self) -> bool:
        """Whether NumPy would finish this call sooner."""
        return not self.options.strict and (self._tiny_misses > PATIENCE or self._missed_nodes > PLANNING_BUDGET)

    def repays_tracing(self) -> bool:
        return self.work >= WORTH_FUSING * 10 * (self.operations + 5)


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
