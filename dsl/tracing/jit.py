"""`nf.jit`: a function that replays a tape if one applies, and is traced if none does."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from types import MethodType
from typing import Any
from weakref import WeakValueDictionary

from .. import config
from . import calls, fallbacks, lifting
from .devices import check_sides
from .engine import Engine
from .guesses import Guesses
from .nested import call_nested
from .tape import FastDispatcher, Tape
from .trace import Abandoned, Trace, active

PROGRAMS = 128  # kept for each function
FEW_VARIANTS = 2  # traces that differ only in values, after which offsets are expected to move
VARIANTS = 32  # such traces, after which small work is left to NumPy

_all: WeakValueDictionary[int, Jit] = WeakValueDictionary()


class Jit(FastDispatcher):
    """`function`, compiled. With `clone=False` it is trusted to depend on its arguments alone, as a spec does."""

    def __init__(self, function: Callable[..., Any], clone: bool = True) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not {type(function).__name__}")
        super().__init__()
        if clone:
            functools.update_wrapper(self, function, updated=())
        self._function, self._clone = function, clone
        self._variants: dict[int, int] = {}
        self._varies = False
        self._guesses = Guesses()
        _all[id(self)] = self

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        """A call that no program applies to."""
        if active.get() is not None:
            return self._inline(*args, **kwargs)
        tape, keywords = Tape((*args, *kwargs.values())), tuple(kwargs)
        is_plain = calls.guard_context(tape) or _runs_later(self._function)
        tape.context_steps = len(tape.reads)
        if not is_plain:
            check_sides(self, args, kwargs, config.current().backend)
            with suppress(Abandoned):
                return self._trace(tape, keywords)
        self._add(calls.plain_program(tape, self._function, keywords, by_value=True), PROGRAMS)
        return self._function(*args, **kwargs)

    def _trace(self, tape: Tape, keywords: tuple[str, ...]) -> Any:
        trace = Trace(tape, Engine(config.current(), self._varies), chunked=self._clone)
        trace.guesses = Guesses(self._guesses)
        result = calls.run(trace, self._function, keywords, self._clone)
        self._guesses = trace.guesses
        if trace.guesses.was_wrong:  # such programs would run their kernels in vain
            self._clear()
        is_small = not trace.options.strict and (trace.is_losing or not trace.engine.repays_tracing())
        variants = self._count_variant(tape) if tape.recording or is_small else 1
        self._varies |= variants > FEW_VARIANTS
        if is_small and variants > VARIANTS and self._clone:
            self._add(calls.plain_program(tape, self._function, keywords, by_value=False), PROGRAMS)
        elif tape.recording:
            self._add(tape.program(tape.count - len(keywords), keywords, result), PROGRAMS)
        elif is_small:
            self._add(calls.plain_program(tape, self._function, keywords, by_value=True), PROGRAMS)
        return result.value

    def _count_variant(self, tape: Tape) -> int:
        if len(self._variants) > PROGRAMS:
            self._variants.clear()
        signature = calls.signature(tape)
        self._variants[signature] = self._variants.get(signature, 0) + 1
        return self._variants[signature]

    def _inline(self, /, *args: Any, **kwargs: Any) -> Any:
        """A call from inside another trace joins that trace."""
        trace = active.get()
        if trace is None or trace.eager:
            return fallbacks.call_foreign(self, args, kwargs)
        function = lifting.lift(trace, trace.tape.constant(self._function)) if self._clone else self._function
        return call_nested(trace, function, args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None or not self._clone else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name if it has one, as a function is; otherwise as the function that it wraps."""
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # cloudpickle ships the functions of `__main__` by value, because other processes may not have them.
        is_shipped = self.__module__ == "__main__" and sys._getframe(1).f_globals["__name__"].endswith("cloudpickle")
        return name if found is self and not is_shipped else (Jit, (self._function, self._clone))

    def __repr__(self) -> str:
        return f"nf.jit({self._function!r})"


def _runs_later(function: Callable[..., Any]) -> bool:
    kinds = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    return any(is_kind(function) for is_kind in kinds)


def jit(function: Callable[..., Any]) -> Jit:
    """Compiles a NumPy function into fused kernels. It gives the same answers, and does the same to its arguments."""
    return function if isinstance(function, Jit) else Jit(function)


def forget_tapes() -> None:
    """Makes every function trace again, and lets go of its plans."""
    for function in list(_all.values()):
        function._clear()
        function._variants, function._varies, function._guesses = {}, False, Guesses()
