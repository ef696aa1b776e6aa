"""Runs a graph that holds loops. Small arrays make one routine; a loop on large ones launches its step's kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...backends.cpu import routines
from ...backends.cpu.launcher import address_of
from ...backends.runner import compiled_routine
from ...kernels.ir.graph import Constant, Empty, Graph, Input, LengthValue, Node, Overwrite, Result, Write, walk
from ...kernels.ir.lengths import Atom, evaluated, example, symbols_of
from ...kernels.ir.options import Options
from ...kernels.ir.regions import dense_strides
from ...kernels.ir.repeats import Outcome, Repeat, captured, dense_input, function_of, opened, outcomes_of, pruned
from ...kernels.ir.rewriting import rewrite
from ...kernels.loops.from_graph import routine_of, suits_a_routine
from ...kernels.loops.routine import Routine
from ...kernels.passes.lengths import lengths_in
from ...kernels.passes.subgraphs import inline

HUGE_PAGES = 4 << 20  # bytes; NumPy asks for them from here on, so a loop had better keep its steps in such an array

Values: TypeAlias = dict[Atom, int]
Run: TypeAlias = Callable[[Sequence[Any], Values], Sequence[Any]]  # takes the slots, and gives the results


class Maker(NamedTuple):
    """Makes what runs each part of a graph."""

    kernels: Callable[[Graph, Sequence[Atom]], Callable[..., Any]]  # it takes the slots, and then the symbols' values
    routine: Callable[[Routine], Any] | None  # it is None, or gives None, if routines cannot be run
    empty: Callable[..., Any] = np.empty  # takes a shape and a dtype


def in_stages(graph: Graph, symbols: Sequence[Atom], maker: Maker) -> Callable[..., Any]:
    """It takes the graph's inputs, and then a value for each symbol."""
    graph = inline(graph, keep_large=False)
    run, slots = _prepared(graph.with_roots(pruned(graph.roots)), maker), graph.slots
    return lambda *inputs: run(inputs[:slots], dict(zip(symbols, map(int, inputs[slots:]), strict=True)))


def routine_caller(routine: Routine, options: Options) -> Any:
    """An address is passed as an integer, so that any layout will do."""
    if options.backend == "numpy" or not routines.is_available():
        return None
    forms = (routines.form_of_number(int),) * len(routine.parameters)
    interface = routines.Interface(forms, len(forms), (routines.Way(None, (), 0),), (), None, 0, False)
    return compiled_routine(routine, interface, options)


def _prepared(graph: Graph, maker: Maker) -> Run:
    loops = [node for node in walk(graph.roots) if isinstance(node, Repeat)]
    if loops:
        return _as_routine(graph, maker) or _staged(graph, maker)
    symbols = symbols_of(lengths_in(graph))
    runner = maker.kernels(graph, symbols)
    return lambda inputs, values: runner(*inputs, *map(values.__getitem__, symbols))


def _as_routine(graph: Graph, maker: Maker) -> Run | None:
    symbols, wanted = symbols_of(lengths_in(graph)), len(graph.results)
    stacks = [x for x in walk(graph.roots) if isinstance(x, Outcome) and example(x.nbytes) >= HUGE_PAGES]
    more = (Result(x, tuple(range(len(x.shape)))) for x in stacks if x not in graph.roots)
    graph = graph._replace(results=(*graph.results, *more))
    if not (maker.routine and suits_a_routine(graph)) or (caller := maker.routine(routine_of(graph, symbols))) is None:
        return None
    layouts = [
        (x.dtype, x.shape, tuple(n * x.dtype.itemsize for n in dense_strides(x.shape, order)))
        for x, order in graph.results
    ]

    def run(inputs: Sequence[Any], values: Values) -> Sequence[Any]:
        results = [
            np.ndarray(_numbers(shape, values), dtype, strides=_numbers(strides, values))
            for dtype, shape, strides in layouts
        ]
        arrays = [*map(np.asarray, inputs), *results]
        *_, error = caller.run(None, _is_current, (), *map(address_of, arrays), *map(values.__getitem__, symbols))
        if error is not None:
            raise error
        return results[:wanted]

    return run


def _is_current(*_: Any) -> bool:
    """The routine reads nothing of Python's that another thread could replace."""
    return True


def _numbers(lengths: Sequence[int], values: Values) -> Sequence[int]:
    return [evaluated(n, values) for n in lengths] if values else lengths


def _staged(graph: Graph, maker: Maker) -> Run:
    """One stage after another, each of which adds its results to the slots."""
    stages: list[Run] = []
    stored: dict[Node, Node] = {}
    slots = graph.slots

    def add(nodes: Sequence[Node], stage: Run) -> None:
        nonlocal slots
        stages.append(stage)
        stored.update((node, dense_input(slot, node)) for slot, node in enumerate(nodes, slots))
        slots += len(nodes)

    def so_far(nodes: Sequence[Node]) -> Graph:
        roots = rewrite(list(nodes), lambda node: node, stored)
        return Graph(slots, tuple(Result(root, tuple(range(len(root.shape)))) for root in roots))

    for loop in (node for node in walk(graph.roots) if isinstance(node, Repeat)):
        operands = captured(outcomes_of(loop), {loop, *outcomes_of(loop)})
        if missing := [x for x in operands if x not in stored and not isinstance(x, Input)]:
            add(missing, _prepared(so_far(missing), maker))
        alone = so_far(outcomes_of(loop))
        add(outcomes_of(loop), _as_routine(alone, maker) or _stepwise(alone, maker))
    last = _prepared(graph._replace(slots=slots).with_roots(rewrite(graph.roots, lambda node: node, stored)), maker)

    def run(inputs: Sequence[Any], values: Values) -> Sequence[Any]:
        arrays = list(inputs)
        for stage in stages:
            arrays += stage(arrays, values)
        return last(arrays, values)

    return run


def _stepwise(graph: Graph, maker: Maker) -> Run:
    """For a graph that is one loop on its inputs. A carry that is only written to stays in its memory."""
    (loop,) = graph.roots[0].operands
    assert isinstance(loop, Repeat)
    steps = opened(loop)
    step = function_of([*(carry.current for carry in steps.carries), *steps.given], steps.roots)
    inputs = [dense_input(slot, node) for slot, node in enumerate(loop.operands[1:])]
    nexts, test = step.results[: loop.carried], step.results[loop.carried :]
    in_place = [k for k, (node, _) in enumerate(nexts) if node.shape and _origin(node) is inputs[k]]
    moved = {k: x.slot for k, (x, _) in enumerate(nexts) if isinstance(x, Input) and not {k, x.slot} & set(in_place)}
    made = [k for k in range(loop.carried) if k not in in_place and k not in moved]
    writes = tuple(Write(nexts[k].node, inputs[k]) for k in in_place)
    goes_on = _prepared(Graph(step.slots, test), maker) if test and writes else None
    body = _prepared(Graph(step.slots, (*(nexts[k] for k in made), *test * (not writes)), writes), maker)

    def is_ready(slot: int, operand: Node) -> bool:
        is_input = isinstance(operand, Input) and operand is dense_input(operand.slot, operand)
        return (is_input and slot not in in_place) or type(operand) is Empty

    # A count that is known here is not read back from a kernel, since on a GPU that would mean a wait.
    trips = steps.trips
    known = (
        trips.length if isinstance(trips, LengthValue) else int(trips.value) if isinstance(trips, Constant) else None
    )
    computed = [*[trips] * (known is None), *(x for slot, x in enumerate(loop.operands[1:]) if not is_ready(slot, x))]
    first = _prepared(graph._replace(results=tuple(Result(x, tuple(range(len(x.shape)))) for x in computed)), maker)
    starts = [operand if is_ready(slot, operand) else None for slot, operand in enumerate(loop.operands[1:])]

    def run(given: Sequence[Any], values: Values) -> Sequence[Any]:
        found, values = iter(first(given, values)), dict(values)
        count = int(next(found)) if known is None else evaluated(known, values)
        state = [
            next(found)
            if x is None
            else given[x.slot]
            if isinstance(x, Input)
            else maker.empty(_numbers(x.shape, values), x.dtype)
            for x in starts
        ]
        for values[steps.counter] in reversed(range(count)) if loop.is_reversed else range(count):
            if goes_on and not goes_on(state, values)[0]:
                break
            results = body(state, values)
            if test and not (goes_on or results[-1]):
                break
            for k, array in [*zip(made, results, strict=False), *((k, state[slot]) for k, slot in moved.items())]:
                state[k] = array
        return state[: loop.carried]

    return run


def _origin(node: Node) -> Node:
    """The array that this is a later version of."""
    while isinstance(node, Overwrite | Outcome):
        node = node.operands[0].operands[1 + node.number] if isinstance(node, Outcome) else node.operands[0]
    return node
