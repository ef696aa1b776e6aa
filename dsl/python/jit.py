"""`nf.jit`: a function whose regions are compiled."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, Unpack, overload

from .. import config
from ..array.devices import check_sides
from ..array.symbols import Exit
from ..tape.recorder import Recorder
from .bytecode.reader import IS_KNOWN_VERSION
from .calls import as_subgraph
from .entries import Family, Start
from .evaluator import Evaluator
from .following import is_compilable, package_of
from .journal import Reason, Why
from .objects import Evaluation, Outside
from .sites import Site


class Jit(Start):
    """`function`, compiled. `changes` are options that hold in it, whatever `nf.config` says."""

    _takes_any_shape = _is_called = True

    def __init__(self, function: Callable[..., Any], changes: dict[str, Any] | None = None) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not {type(function).__name__}")
        if type(function) is FunctionType:
            vars(self).update(vars(function))
        functools.update_wrapper(self, function, updated=())
        super().__init__(Family(package_of(function), changes or {}), package_of(function), function)

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_readable():
            tape = Recorder((*args, *kwargs.values()), tuple(kwargs)).tape(None, self._original)
            return self._keep(self._journal.counted(tape, self._journal.note(True, Reason(Why.UNREADABLE))))
        if (backend := self._options().backend) != "numpy":
            check_sides(self, args, kwargs, backend)
        return super()._miss(*args, **kwargs)

    def _is_readable(self) -> bool:
        return is_compilable(self._original) if type(self._original) is FunctionType else IS_KNOWN_VERSION

    def _left_to_python(self) -> Why | None:
        return super()._left_to_python() if self._is_readable() else Why.UNREADABLE

    def _afresh(self) -> Site:
        return Jit(self._original, self._family.changes)

    def _call(self, evaluator: Evaluator, args: tuple[Outside, ...]) -> tuple[Outside, tuple[Outside, ...]]:
        function, caller = (Outside(evaluator, evaluator.tape.constant(each)) for each in (self._original, _call))
        is_plain = type(self._original) is FunctionType and function._opened() is not self._original
        return (function, args) if is_plain else (caller, (function, *args))

    def _inline(self, machine: Evaluation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call from inside a region joins that region."""
        if machine.trace.options._replace(**self._family.changes) != machine.trace.options:
            raise Exit("a jit function with options of its own")
        function = Outside(machine, machine.tape.constant(self._original))
        try:
            return as_subgraph(lambda: machine.call(function, args, kwargs), (args, kwargs))
        except Exit as refusal:  # CPython will call it, and it will compile what it can
            raise Exit(refusal.what, refusal.step) from None

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name if it has one, as a function is; otherwise as the function that it wraps."""
        name = getattr(self, "__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # cloudpickle ships the functions of `__main__` by value, because other processes may not have them.
        is_shipped = self.__module__ == "__main__" and sys._getframe(1).f_globals["__name__"].endswith("cloudpickle")
        return name if found is self and not is_shipped else (Jit, (self._original, self._family.changes))

    def __repr__(self) -> str:
        return f"nf.jit({self._original!r})"


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Gives a callable that has no code of its own, such as a `partial`, some to evaluate."""
    return function(*args, **kwargs)


@overload
def jit(function: Callable[..., Any], /, **changes: Unpack[config.Changes]) -> Jit: ...
@overload
def jit(**changes: Unpack[config.Changes]) -> Callable[[Callable[..., Any]], Jit]: ...


def jit(function: Any = None, **changes: Any) -> Any:
    """Compiles a NumPy function into fused kernels. It gives the same answers, and does the same to its arguments.

    Write `@nf.jit`, or `@nf.jit(strict=True)` with any options of `nf.config`.
    """
    changes = config.checked(changes)
    if function is None:
        return functools.partial(jit, **changes)
    if isinstance(function, Jit):
        return Jit(function._original, function._family.changes | changes) if changes else function
    return function if isinstance(function, Site) and not changes else Jit(function, changes)
