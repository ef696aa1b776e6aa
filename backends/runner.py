"""From a graph to a callable that runs its compiled plan."""

from __future__ import annotations

import sys
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..kernels.ir.graph import Graph
from ..kernels.ir.options import Options
from .cpu import loader, toolchain
from .cpu.launcher import PortableLauncher
from .cpu.machine import cores
from .plan import Plan
from .planning import make_plan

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


def compiled(graph: Graph, options: Options, on_device: bool = False) -> Runner:
    """With `on_device`, inputs may be CuPy arrays too, and the results are."""
    # Other threads may evict at any moment; each single step on the dictionary is atomic.
    key = (graph, options, on_device)
    if (runner := _runners.get(key)) is None:
        if on_device or options.backend == "cuda":
            runner = _device_runner(graph, options, on_device)
        else:
            runner = runner_of(make_plan(graph, options._replace(backend="c")), options)
        runner = _runners[key] = _checked(runner, options, on_device) if runner.plan.is_checked else runner
    with suppress(KeyError):
        _runners.move_to_end(key)
    if len(_runners) > MAX_PLANS:
        _runners.popitem(last=False)
    return runner


def _device_runner(graph: Graph, options: Options, keeps_results: bool) -> Runner:
    from .cuda import device, launcher

    device.require()
    return launcher.DeviceLauncher(make_plan(graph, options._replace(backend="cuda")), keeps_results)


def _checked(reordered: Runner, options: Options, on_device: bool) -> Runner:
    """Runs the written order instead, for values on which reordered products would overflow or underflow."""

    def run(*inputs: Any) -> tuple[np.ndarray[Any, Any], ...]:
        results = reordered(*inputs)
        if results[-1]:
            return results[:-1]
        return compiled(reordered.plan.graph, options._replace(reorder_matmul=False), on_device)(*inputs)

    run.plan = reordered.plan  # type: ignore[attr-defined]
    return run  # type: ignore[return-value]


def clear(cache_dir: str | None) -> None:
    _runners.clear()
    loader.clear(cache_dir)
    if launcher := sys.modules.get(f"{__package__}.cuda.launcher"):
        launcher.load.cache_clear()


def runner_of(plan: Plan, options: Options) -> Runner:
    if compiler := toolchain.compiler():
        try:
            run, functions = loader.load([kernel.code for kernel in plan.kernels], compiler, options.cache_dir)
        except (toolchain.CompileError, OSError):
            if toolchain.works(compiler):
                raise
        else:
            return _launcher(plan, run, functions, min(cores(), options.threads or cores()))
    from .interpreter import interpret

    interpreted: Any = partial(interpret, plan.optimised)
    interpreted.plan = plan
    return interpreted  # type: ignore[no-any-return]


def _launcher(plan: Plan, run: int, functions: list[int], most_threads: int) -> Runner:
    """Lays the plan out as the program that csrc/runtime.h describes."""
    launches: list[int] = []
    scratch_bytes = 0
    for kernel, function in zip(plan.kernels, functions, strict=True):
        threads = max(1, min(most_threads, kernel.tasks)) if kernel.threaded else 1
        gap = _SCRATCH_GAP if threads > 1 and kernel.scratch_bytes else 0
        scratch = _in_cache_lines(kernel.scratch_bytes) + gap
        scratch_bytes = max(scratch_bytes, threads * scratch - gap)
        launches += [function, kernel.tasks, threads, scratch, len(kernel.parameters), *kernel.parameters]
    workspace_bytes = _in_cache_lines(plan.workspace_bytes)
    program = np.array([len(launches) + 2, workspace_bytes, *launches], np.int64).tobytes()
    work = plan.flops + sum(root.nbytes for root in plan.graph.roots)
    brief = work < _BRIEF_WORK and not any(kernel.threaded for kernel in plan.kernels)
    runner: Runner = Launcher(
        plan, run, program, plan.graph.slots, plan.results, workspace_bytes + scratch_bytes, brief
    )
    return runner


def _in_cache_lines(size: int) -> int:
    return -(-size // 64) * 64
