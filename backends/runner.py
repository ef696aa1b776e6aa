"""From a graph to a callable that runs its compiled plan."""

from __future__ import annotations

import sys
import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from typing import Any, Protocol

import numpy as np

from ..kernels.ir.graph import Graph
from ..kernels.ir.lengths import Atom, evaluated, example, greatest, least, rounded_up
from ..kernels.ir.options import Options
from ..kernels.ir.rewriting import with_lengths
from ..kernels.loops.routine import Routine
from .cpu import loader, toolchain
from .cpu.formula import formula
from .cpu.launcher import PortableLauncher
from .cpu.machine import cores
from .cpu.routines import Interface, caller_of
from .plan import Plan

try:
    from .cpu._launcher import Launcher  # type: ignore[import-not-found, unused-ignore]
except ImportError:  # the extension is optional
    Launcher = PortableLauncher

MAX_PLANS = 512
# A core's prefetcher runs many rows past the end of its scratch, and would pull the next thread's out of its cache.
_SCRATCH_GAP = 1 << 18
_BRIEF_WORK = 100_000  # operations and bytes: below this, handing the GIL over could cost more than the call


class Runner(Protocol):
    """Takes one unchecked input for each slot, performs the writes, and returns a new array for each result.

    An input is an aligned array in native byte order, a NumPy scalar, a Python float, or None for an unused slot.
    """

    @property
    def plan(self) -> Plan: ...

    def __call__(self, *inputs: Any) -> tuple[np.ndarray[Any, Any], ...]: ...


_runners: OrderedDict[tuple[Graph, Options, bool], Runner] = OrderedDict()
_failures: set[type[Exception]] = set()  # that the user has been warned of


def compiled(graph: Graph, options: Options, on_device: bool = False) -> Runner:
    """With `on_device`, inputs may be CuPy arrays too, and the results are.

    If the graph cannot be planned or compiled, NumPy runs it, after a warning. Under `strict` the error is raised.
    """
    # Other threads may evict at any moment; each single step on the dictionary is atomic.
    key = (graph, options, on_device)
    if (runner := _runners.get(key)) is None:
        runner = _runners[key] = new_runner(graph, options, on_device)
    with suppress(KeyError):
        _runners.move_to_end(key)
    if len(_runners) > MAX_PLANS:
        _runners.popitem(last=False)
    return runner


def new_runner(
    graph: Graph,
    options: Options,
    on_device: bool,
    symbols: Sequence[Atom] = (),
    plan_again: Callable[[Graph, Options, bool], Callable[..., Any]] = compiled,
) -> Runner:
    """One that is not kept. After its inputs it takes a value for each of the graph's `symbols`.

    It is right for all values that satisfy what is assumed meanwhile.
    `plan_again` takes the place of `compiled`, if the graph must also be planned with other options.
    """
    from .plan_cache import cached_plan  # a program that only defines its functions never needs the planner
    from .planning import make_plan

    if is_cuda := on_device or options.backend == "cuda":
        from .cuda import device, launcher

        device.require()
    try:
        make = partial(make_plan, graph, options._replace(backend="cuda" if is_cuda else "c"))
        plan = make() if is_cuda else cached_plan(graph, options, symbols, make)
        runner = launcher.DeviceLauncher(plan, on_device, symbols) if is_cuda else runner_of(plan, options, symbols)
    except Exception as error:
        if options.strict or isinstance(error, (Warning, TimeoutError)):  # these come from the user's filter or alarm
            raise
        _warn_of_failure(error)
        runner = interpreted(Plan(graph, graph, (), (), 0, 0), symbols)
        return _with_plan(partial(launcher.run_on_host, runner, graph), runner.plan) if on_device else runner
    written = partial(plan_again, graph, options._replace(reorder_matmul=False, unroll_linalg=False), on_device)
    return _checked(runner, cache(written)) if plan.checks else runner


def compiled_routine(routine: Routine, interface: Interface, options: Options) -> Any:
    """What calls a loop; see `caller_of`. None, after a warning, if it cannot be compiled."""
    from .loop_plans import plan_routine  # most programs have no loop to compile

    try:
        return caller_of(plan_routine(routine).code, interface, options)
    except Exception as error:
        compiler = toolchain.compiler()
        if isinstance(error, toolchain.CompileError | OSError) and compiler and not toolchain.works(compiler):
            return compiled_routine(routine, interface, options) if toolchain.compiler() else None
        if options.strict or isinstance(error, (Warning, TimeoutError)):
            raise
        _warn_of_failure(error)
        return None


def _warn_of_failure(error: Exception) -> None:
    """Once for each kind of error, since one cause may fail many graphs."""
    if type(error) not in _failures:
        warnings.warn(
            "numfuse could not compile a step, so NumPy runs it. Unless the cause lies with this machine, as a full "
            "temporary folder does, please report it, with the traceback that `nf.config.strict = True` gives.\n"
            f"{type(error).__name__}: {error}",
            RuntimeWarning,
            stacklevel=1,
        )
        _failures.add(type(error))


def interpreted(plan: Plan, symbols: Sequence[Atom]) -> Runner:
    from .interpreter import interpret

    return _with_plan(lambda *inputs: interpret(_for_inputs(plan.optimised, symbols, inputs), *inputs), plan)


def _for_inputs(graph: Graph, symbols: Sequence[Atom], inputs: tuple[Any, ...]) -> Graph:
    """The graph with the lengths of one call."""
    values = dict(zip(symbols, map(int, inputs[graph.slots :]), strict=True))
    return with_lengths(graph, lambda length: evaluated(length, values)) if symbols else graph


def _with_plan(run: Any, plan: Plan) -> Runner:
    run.plan = plan
    return run  # type: ignore[no-any-return]


def _checked(reordered: Runner, written: Callable[[], Callable[..., Any]]) -> Runner:
    """Runs the graph as written instead, for values on which the plan's verdict is that it cannot be trusted."""
    wanted = len(reordered.plan.graph.results)

    def run(*inputs: Any) -> tuple[np.ndarray[Any, Any], ...]:
        results = reordered(*inputs)
        return results[:wanted] if results[-1] else written()(*inputs)

    return _with_plan(run, reordered.plan)


def clear(cache_dir: str | None) -> None:
    _runners.clear()
    _failures.clear()
    loader.clear(cache_dir)
    if launcher := sys.modules.get(f"{__package__}.cuda.launcher"):
        launcher.load.cache_clear()


def runner_of(plan: Plan, options: Options, symbols: Sequence[Atom] = ()) -> Runner:
    while compiler := toolchain.compiler():  # one that turns out not to work makes way for the next
        try:
            run, functions = loader.load([kernel.code for kernel in plan.kernels], compiler, options.cache_dir)
        except (toolchain.CompileError, OSError):
            if toolchain.works(compiler):
                raise
        else:
            return launcher_of(plan, run, functions, min(cores(), options.threads or cores()), symbols)
    return interpreted(plan, symbols)


def launcher_of(plan: Plan, run: int, functions: list[int], most_threads: int, symbols: Sequence[Atom]) -> Runner:
    """Lays the plan out as the program that csrc/runtime.h describes."""
    launches: list[int] = []
    scratch_bytes: dict[int, None] = {}
    written, writing_starts = plan.graph.written_slots, []
    waves = {wave.launches.start: wave for wave in plan.waves}
    for position, (kernel, function) in enumerate(zip(plan.kernels, functions, strict=True)):
        if wave := waves.get(position):
            launches += [0, len(wave.launches), most_threads, 0, len(wave.parameters), *wave.parameters]
        if kernel.stores_to & written:
            writing_starts.append(len(launches))
        threads = greatest(1, least(most_threads, kernel.tasks)) if kernel.threaded else 1
        gap = _SCRATCH_GAP if kernel.threaded and most_threads > 1 and example(kernel.scratch_bytes) else 0
        scratch = rounded_up(kernel.scratch_bytes, 64) + gap
        scratch_bytes[threads * scratch - gap] = None
        launches += [function, kernel.tasks, threads, scratch, len(kernel.parameters), *kernel.parameters]
    workspace_bytes = rounded_up(plan.workspace_bytes, 64)
    layouts = [number for result in plan.results for number in result.shape + result.strides]
    program = [len(launches) + 3, workspace_bytes, min(writing_starts, default=len(launches)), *launches]
    numbers = formula(symbols, [workspace_bytes + reduce(greatest, scratch_bytes, 0), *layouts, *program])
    work = plan.flops + sum(example(root.nbytes) for root in plan.graph.roots)
    brief = work < _BRIEF_WORK and not any(kernel.threaded for kernel in plan.kernels)
    runner: Runner = Launcher(plan, run, numbers, plan.graph.slots, plan.results, brief)
    return runner
