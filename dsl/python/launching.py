"""Turns what a region's arrays have come to into graphs, and puts their kernels and checks on the tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import count
from math import prod
from operator import getitem, not_
from typing import Any, NamedTuple

import numpy as np

from ...backends.cuda import device
from ...backends.plan import Plan
from ...backends.runner import compiled, interpreted
from ...kernels.ir.graph import (
    BOOL,
    Graph,
    Input,
    LibraryCall,
    Map,
    Matmul,
    Node,
    Overwrite,
    Result,
    View,
    Write,
    domain_of,
    walk,
)
from ...kernels.ir.lengths import Atom, greatest, symbols_of
from ...kernels.ir.library import sharing_calls
from ...kernels.ir.repeats import Repeat
from ...kernels.passes.lengths import lengths_in
from ...kernels.passes.subgraphs import bodies_of
from ...kernels.transforms.independent import side_by_side
from ..array.devices import is_apart
from ..array.staging import with_staged
from ..array.storage import Storage
from ..array.trace import Check, Trace
from ..array.windows import axis_order
from ..tape.recorder import Ref
from ..tape.steps import MISMATCHES, StepKind
from ..tape.variants import Variants
from .draws import move_generators

LIBRARY_WORK = 8  # a factorisation or a transform takes as long as this many passes over its operand, or longer


class Size(NamedTuple):
    """Of a graph, as NumPy would run it."""

    operations: int  # on arrays; arithmetic on single elements is not counted
    work: int  # the elements of all its operations


def graphs_of(trace: Trace, wanted: list[Storage]) -> list[Graph]:
    """The graphs that make `wanted`, write the caller's arrays, and give the values that are checked.

    There is one, with the checked values as its last results. But checks must pass before anything is written, so a
    region that has both gives its checks a graph of their own, which comes first. The results of its library calls then
    follow the checked values, and fill the other graph's last slots.
    """
    results = tuple(Result(storage.whole(), axis_order(storage.layout)) for storage in wanted)
    checked = tuple(Result(check.found, ()) for check in _checks_of(trace) if check.found)
    writes = tuple(
        Write(storage.node, target)
        for storage in trace.outside
        if storage.node is not None
        and storage.node is not (target := trace.input(storage.ref, storage.dtype, storage.layout))
    )
    slots = len(trace.slots)
    graphs = [Graph(slots, checked), Graph(slots, results, writes)] if writes else [Graph(slots, results + checked)]
    graphs = [graph.with_roots(with_staged(trace, graph.roots)) for graph in graphs]
    if trace.is_for_gpu:
        graphs = [graph.with_roots(side_by_side(graph.roots)) if has_repeats(graph) else graph for graph in graphs]
    return [graph for graph in (sharing_calls(*graphs) if writes else graphs) if graph.roots]


def is_hosts_work(trace: Trace) -> bool:
    """Whether a region on a device reads and makes only NumPy's arrays, as after `.get()`. The processor runs that."""
    if not trace.on_device or trace.options.backend == "cuda" or not trace.outside or trace.uploads:
        return False
    wanted = (storage for storage in trace.storages if storage.result is not None)
    return all(storage.is_on_host() for storage in (*trace.outside, *wanted))


def _checks_of(trace: Trace) -> list[Check]:
    """Each value that is read from a GPU means a wait, so there all the failures make one."""
    failures = [check.found for check in trace.checks if check.found and not check.warn]
    if len(failures) < 2 or not trace.is_for_gpu:
        return trace.checks
    others = (check for check in trace.checks if check.warn or not check.found)
    return [Check(reduce(partial(Map, "logical_or", BOOL), failures)), *others]


def runner_of(trace: Trace, graph: Graph) -> tuple[Callable[..., Any], list[Ref]]:
    """What runs the graph, and the lengths that it takes after the slots."""
    runner, lengths = _runner_of(trace, graph)
    trace.trail.add(graph, runner, trace.slots)
    return runner, lengths


def _runner_of(trace: Trace, graph: Graph) -> tuple[Callable[..., Any], list[Ref]]:
    symbols = symbols_of(lengths_in(graph)) if trace.measures.has_symbols else []

    # The stages of a loop keep their arrays on the GPU, wherever the caller's are.
    is_copied = trace.is_for_gpu and not trace.on_device and has_repeats(graph)
    on_device = trace.on_device or is_copied

    def kernels(part: Graph, its_symbols: Sequence[Atom]) -> Callable[..., Any]:
        if trace.options.backend == "numpy":  # a transformed function is still a graph
            return interpreted(Plan(part, part, (), (), 0, 0), its_symbols)
        if its_symbols:
            return Variants(its_symbols, part, trace.options, on_device)
        return compiled(part, trace.options, on_device)

    if not has_repeats(graph):
        return kernels(graph, symbols), [atom.source for atom in symbols]
    from ..tape import stages  # most programs have no loop in a graph

    routine = None if trace.is_for_gpu else partial(stages.routine_caller, options=trace.options)
    maker = stages.Maker(kernels, routine, device.empty if on_device else np.empty)
    run = stages.in_stages(graph, symbols, maker)
    if is_copied:
        from ...backends.cuda.launcher import run_on_device

        run = partial(run_on_device, run, graph)
    return run, [atom.source for atom in symbols]


def has_repeats(graph: Graph) -> bool:
    return any(isinstance(node, Repeat) for body in bodies_of(graph) for node in walk(body.roots))


def launch(trace: Trace, wanted: list[Storage], graphs: list[Graph]) -> None:
    """Compiles the graphs of `graphs_of`, and fills in the trials of the tape."""
    tape, pending = trace.tape, list(graphs)
    _guard_writes(trace)

    def run(graph: Graph, earlier: Ref | None = None) -> Ref:
        shared = range(len(trace.slots) - graph.slots, 0)
        inputs = [*trace.slots, *(tape.add(tape.trials, getitem, earlier, tape.constant(k)) for k in shared if earlier)]
        runner, lengths = runner_of(trace, graph)
        return tape.add(tape.trials, runner, *inputs, *lengths)

    pure = pending.pop(0) if pending and not pending[0].writes else None
    arrays = pure and run(pure)
    numbers = count(0 if pending else len(wanted))
    outcomes = [
        (
            check,
            [tape.add(tape.trials, getitem, arrays, tape.constant(next(numbers)))] if arrays and check.found else [],
        )
        for check in _checks_of(trace)
    ]
    for check, found in sorted(outcomes, key=lambda pair: bool(pair[0].warn)):  # or CPython might warn again
        tape.insist(tape.add(tape.trials, partial(_passes, check.warn) if check.warn else not_, *found))
    move_generators(trace)
    arrays = run(pending[0], arrays) if pending else arrays
    picks: list[Any] = []
    for number, storage in enumerate(wanted):
        assert arrays is not None
        tape.add(picks, getitem, arrays, tape.constant(number), target=storage.result)
    tape.effects[:0] = picks


def _passes(warn: Callable[[], None], found: Any = True) -> bool:
    try:
        if found:
            warn()
    except MISMATCHES:  # a filter has made the warning an error
        return False
    return True


def _guard_writes(trace: Trace) -> None:
    """Later calls may write in place only what still overlaps nothing."""
    tape = trace.tape
    for storage in trace.outside:
        if storage.version and (others := [other.ref for other in trace.outside if other is not storage]):
            if trace.on_device:
                tape.check_identity(tape.read(is_apart, storage.ref, *others))
            else:
                tape.check(StepKind.APART, None, storage.ref, *others)


def size_of(trace: Trace, graphs: list[Graph]) -> Size:
    """With the work that has been staged, as for the length of a selection."""
    parts = [*(graph.roots for graph in graphs), list(trace.staged)]
    nodes = [node for roots in parts for node in walk(roots) if node.operands and not isinstance(node, View)]
    return Size(sum(map(_is_on_arrays, nodes)), sum(map(_work, nodes)))


def _is_on_arrays(node: Node) -> bool:
    return bool(domain_of(node) if isinstance(node, Overwrite) else node.shape or node.operands[-1].shape)


def _work(node: Node) -> int:
    if isinstance(node, Overwrite):
        return prod(domain_of(node))
    if isinstance(node, Matmul):
        return node.size * node.operands[0].shape[-1] // 8 + sum(operand.size for operand in node.operands)
    if isinstance(node, LibraryCall):
        return LIBRARY_WORK * node.operands[0].size
    first = node.operands[0]
    return node.size if isinstance(first, Input) and len(node.operands) > 1 else greatest(node.size, first.size)
