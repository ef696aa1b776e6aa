"""A trace that only looks: it collects plans for `nf.explain`, and works on copies of whatever it would change."""

from __future__ import annotations

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ...backends.cuda.memory import to_host
from ...backends.interpreter import interpret
from ...backends.plan import Plan
from ...kernels.ir.graph import Graph
from .. import config
from . import calls
from .devices import positional_names
from .engine import Engine, Runner
from .jit import Jit, jit
from .places import Fallback
from .storage import Storage
from .tape import Ref, Tape
from .trace import Trace
from .windows import Array, Window


class Rehearsal(NamedTuple):
    plans: tuple[Plan, ...]  # in running order
    fallbacks: tuple[Fallback, ...]
    retrace_reason: Fallback | None  # what makes the function trace at each call, if anything does
    names: tuple[dict[int, str], ...]  # for each plan, those of the arguments in its slots


class _Finished(BaseException):
    """Only the last plan is left."""


class _Planner(Engine):
    def __init__(self) -> None:
        options = config.current()
        super().__init__(options._replace(backend="cuda" if options.backend == "cuda" else "c", strict=False))
        self.graphs: list[Graph] = []

    def runner(self, graph: Graph, recording: bool, chunk: bool, last: bool) -> Runner:
        self.account(graph, chunk)
        self.graphs.append(graph)
        if last:
            raise _Finished
        return partial(interpret, graph)


class _Rehearsed(Trace):
    is_rehearsal = True

    def __init__(self, tape: Tape, engine: Engine, chunked: bool) -> None:
        super().__init__(tape, engine, chunked)
        self._copies: dict[int, Any] = {}
        self._originals: list[Any] = []  # alive, so that their ids stay theirs
        self.slots_of_graphs: list[list[Ref | None]] = []

    def _run(self, pending: list[Storage], chunk: bool, last: bool) -> None:
        assert isinstance(self.engine, _Planner)
        try:
            super()._run(pending, chunk, last)
        finally:
            if len(self.slots_of_graphs) < len(self.engine.graphs):
                self.slots_of_graphs.append(list(self._slots))

    def prepare_write(self, storage: Storage, window: Window) -> bool:
        allowed = super().prepare_write(storage, window)
        if storage.ref is not None:
            self.expose(storage.ref)
        return allowed

    def enter_device(self, ref: Ref) -> None:
        """A rehearsal launches nothing, so it goes on with a copy on the host."""
        self.engine.options = self.options._replace(backend="cuda")
        self._originals.append(ref.value)
        ref.value = to_host(ref.value)

    def expose(self, ref: Ref) -> Ref:
        value = ref.value
        known = self._copies.get(id(value))
        if known is None or (type(value) is np.ndarray and known.strides != value.strides):  # deepcopy closes gaps
            self._originals.append(value)
            twin = _same_layout(value) if type(value) is np.ndarray and not value.dtype.hasobject else self._copy(value)
            self._copies[id(value)] = self._copies[id(twin)] = twin
        ref.value = self._copies[id(value)]
        return ref

    def _copy(self, value: Any) -> Any:
        if isinstance(value, ModuleType | Jit):
            return value
        try:
            return copy.deepcopy(value, self._copies)
        except Exception:  # it holds a lock, a file or a module, or has odd ideas about attributes
            return _shallow(value)


def _shallow(value: Any) -> Any:
    try:
        return copy.copy(value)
    except Exception:
        return value


def _same_layout(array: Array) -> Array:
    if not array.flags.writeable or not array.size:
        return array
    low, high = byte_bounds(array)
    offset = array.__array_interface__["data"][0] - low
    twin = np.ndarray(array.shape, array.dtype, np.empty(high - low, np.uint8), offset, array.strides)
    twin[...] = array
    return twin


def rehearse(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Rehearsal:
    """What a call would do. It changes no argument, compiles nothing, and does not run its last plan."""
    from ...backends.planning import make_plan

    if isinstance(function, MethodType):
        return rehearse(function.__func__, (function.__self__, *args), kwargs)
    compiled, planner = jit(function), _Planner()
    trace = _Rehearsed(Tape((*args, *kwargs.values())), planner, chunked=compiled._clone)
    named = dict(zip(trace.tape.arguments, [*positional_names(compiled, len(args)), *kwargs], strict=True))
    with suppress(_Finished):
        calls.run(trace, compiled._function, tuple(kwargs), compiled._clone)
    plans = {graph: make_plan(graph, planner.options) for graph in dict.fromkeys(planner.graphs)}
    reason = next((fallback for fallback in trace.fallbacks if fallback.forces), None)
    names = [{slot: named[ref] for slot, ref in enumerate(refs) if ref in named} for refs in trace.slots_of_graphs]
    return Rehearsal(tuple(plans[graph] for graph in planner.graphs), tuple(trace.fallbacks), reason, tuple(names))
