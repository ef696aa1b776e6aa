"""A function of numfuse's own, such as a spec's replay, compiled. It takes symbols as they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..array.devices import check_sides
from ..array.routing import Routed
from ..array.symbols import Exit, NotCompiled, Overlap, Symbol, leaves, plain
from ..array.trace import Trace, active
from ..config import current
from ..python.calls import as_subgraph
from ..python.containers import OutsideDict, OutsideList
from ..python.evaluator import Evaluator
from ..python.journal import Reason, Stop, reason_for
from ..python.launching import graphs_of, launch
from ..python.lowering import Lowering
from ..python.objects import Evaluation, Outside, opened
from ..python.sites import Fallback, Site, callers_place, is_from_signal, tracing
from ..tape.steps import Tape


class Compiled(Site):
    """`function` depends on its arguments alone. On real arrays it compiles what it can by itself."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._original = function

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if active.get() is not None:  # one spec calls another
            return as_subgraph(lambda: self._original(*args, **kwargs), (args, kwargs))
        options, why = current(), self._left_to_python()
        if options.backend != "numpy":
            check_sides(self, args, kwargs, options.backend)
        self._history.misses += 1
        while True:
            with tracing(args, kwargs, options, self._history) as trace:
                evaluator = Evaluator(trace)
                if why:
                    return self._keep(self._recorded(evaluator.tape.tape(None, self._original), trace, Reason(why)))
                try:
                    tape = self._tape(evaluator)
                except Exit as refusal:
                    if options.strict and refusal.is_forbidden:
                        raise Fallback(refusal.what, *callers_place()).refusal() from None
                    tape = self._uncompiled(trace, refusal)
                    return tape if isinstance(refusal, Overlap) else self._keep(tape)
                if tape is not None:
                    return self._keep(tape) if evaluator.trace.is_reusable and tape.result is not None else tape

    def _tape(self, evaluator: Evaluator) -> Tape | None:
        """None if it guards a value that has turned out to change too often."""
        trace = evaluator.trace
        try:
            result = Lowering(evaluator)(self._evaluate_all(evaluator))
        except Exception as error:
            if isinstance(error, Exit) or is_from_signal(error):
                raise
            return self._uncompiled(trace, error)  # NumPy will raise the real error
        if self._history.learn(trace):
            return None
        wanted = [storage for storage in trace.storages if storage.result is not None]
        launch(trace, wanted, graphs_of(trace, wanted))
        return self._recorded(trace.tape.tape(result, self._original), trace)

    def _uncompiled(self, trace: Trace, error: Exception) -> Tape:
        trace.trail.works.clear()
        return self._recorded(trace.tape.tape(None, self._original), trace, stops=[Stop(None, reason_for(error, None))])

    def _afresh(self) -> Site:
        return Compiled(self._original)

    def _evaluate_all(self, evaluator: Evaluator) -> Any:
        return self._on(evaluator, *evaluator.arguments())

    def _on(self, machine: Evaluation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args = tuple(_operand(machine, value) for value in args)
        kwargs = {name: _operand(machine, value) for name, value in kwargs.items()}
        if any(isinstance(leaf, Symbol) and not isinstance(leaf, Routed) for leaf in leaves((args, kwargs))):
            raise NotCompiled("a spec on another library's array")
        return self._original(*args, **kwargs)

    def _inline(self, machine: Evaluation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call from inside a region joins that region."""
        return as_subgraph(lambda: self._on(machine, args, kwargs), (args, kwargs))


def _operand(machine: Evaluation, value: Any) -> Any:
    """A spec takes a list as NumPy does, and looks into a tuple or a dict."""
    value = opened(value)
    if type(value) is OutsideList and value.kind is list and not machine.stores and not _holds_array(value.ref.value):
        return opened(Outside(machine, machine.tape.make(np.asarray, value.ref)))
    if type(value) in (dict, OutsideDict):
        return {key: _operand(machine, item) for key, item in value.items()}
    return tuple(_operand(machine, item) for item in value) if issubclass(type(value), tuple) else plain(value)


def _holds_array(values: list[Any]) -> bool:
    """Such an array may have writes that have not landed."""
    return isinstance(next(leaves(values), None), np.ndarray)
