"""Labelled arrays: a traced array, with labels beside it.

Names and attributes are guarded by value, since the library's rules look at them. Indexes and coordinates pass from
argument to result at each call, and the tape guards only that those which meet agree.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from datetime import date
from functools import cache
from operator import getitem
from typing import Any

import numpy as np

from ..tracing import NotCompiled, lifting, lowering, mirrors, proxies, routing
from ..tracing.tape import Ref
from ..tracing.trace import Trace
from .wrappers import Wrapper, wrapper_of

# Neither library overrides these, so NumPy sees the bare values.
ON_VALUES = (np.asarray, np.array, np.where, np.shape, np.ndim, np.size)
_FACTS = ("dims", "dtype", "name", "ndim", "shape", "size")
_PLAIN_LABELS = (str, bytes, int, float, complex, type(None), type, date, np.generic, np.ndarray, np.dtype)


class Labelled(Wrapper):
    """A subclass says how an object is taken apart (`take_apart`) and put together (`build`).

    Its parts are an immutable value that has the traced array as `.data`.
    """

    has_columns = False

    def __init__(self, trace: Trace, ref: Ref | None, twin: Any = None, parts: Any = None) -> None:
        super().__init__(trace, ref, twin)
        self._parts = parts
        self._data: Any = None
        self._detach: Callable[[], Ref] | None = None  # for a column that shares its `ref`: makes one of its own

    def take_apart(self) -> Any:
        raise NotCompiled

    def build(self, parts: Any, data: Ref) -> Ref:
        raise NotImplementedError

    def parts(self) -> Any:
        if self.ref is None:
            return self._parts
        if self.trace.generation and self.trace.assignments:  # the code may hold `attrs`, and have changed it
            raise NotCompiled
        return self.take_apart()

    def lower(self, lower: lowering.Lowering) -> Ref:
        if self.ref is None:
            self.ref = self.build(self._parts, lower(self._parts.data))
            self._parts = None
        elif self._detach is not None:
            self.ref, self._detach = self._detach(), None
        self.trace.objects[id(self.ref.value)] = self.proxy
        return self.trace.expose(self.ref)

    # Reading the real object

    def data(self, values_of: Callable[[Any], Any]) -> Any:
        """The symbol for `values_of(object)`, which stays the same until foreign code runs."""
        self.refresh()
        if self._data is None:
            self._data = self.lifted(values_of)
        return self._data

    def forget(self) -> None:
        super().forget()
        self._data = None

    def guard_labels(self, labels_of: Callable[[Any], Any]) -> None:
        """Later calls must have equal labels. Pickles tell 1 from 1.0, and compare arrays and NaN."""
        if not all(isinstance(leaf, _PLAIN_LABELS) for leaf in routing.leaves(labels_of(self.value))):
            raise NotCompiled
        if self.trace.tape.recording:
            self.trace.tape.check_value(self.read(_pickled(labels_of)))

    def holds(self, test: Callable[..., bool], *operands: Ref) -> bool:
        outcome = self.trace.tape.read(test, *operands)
        self.trace.tape.check_identity(outcome)
        return bool(outcome.value)

    def attribute(self, name: str) -> Any:
        is_member = hasattr(type(self.value), name)
        if is_member and name in _FACTS and not self.trace.eager:
            return self.fact(name) if self.ref is None else self.lifted(getattr, name)
        if not is_member and not name.startswith("_") and self._can_select():
            return self._select(getattr, name)
        return super().attribute(name)

    def special(self, name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        if name == "__len__" and (self.ref is not None or self.fact("ndim")):
            return self.fact("shape")[0] if self.ref is None else self.length()
        if name == "__getitem__" and type(args[0]) is str and self._can_select():
            return self._select(getitem, args[0])
        return super().special(name, function, args)

    def fact(self, name: str) -> Any:
        """A plain attribute of a result that is not built yet."""
        return getattr(self._parts.data if name in ("shape", "size") else self.value, name)

    # Columns

    def _can_select(self) -> bool:
        return self.has_columns and self.ref is not None and not self.trace.eager

    def _select(self, function: Callable[[Any, str], Any], key: str) -> Any:
        """Each mention of a column is an object of its own, but while nothing can change they share their reads."""
        tape, shared = self.trace.tape, self.read(function, key)
        kind = mirrors.class_of(type(shared.value))
        if not tape.recording or not issubclass(kind, Labelled):
            return lifting.lift(self.trace, shared)
        tape.check_type(shared)
        column, owner, own = kind(self.trace, shared), self.ref, Ref(0, function(self.value, key), late=True)
        assert owner is not None
        column._detach = lambda: tape.do(function, owner, tape.constant(key)) if tape.recording else own
        return column.new_proxy()


@cache
def _pickled(labels_of: Callable[[Any], Any]) -> Callable[[Any], bytes]:
    return lambda value: pickle.dumps(labels_of(value))


def parts_of(operand: Any, kind: type[Labelled]) -> Any:
    """The parts of an operand of this library's, or None for a plain array, a number or a setting."""
    mirror = wrapper_of(operand)
    if isinstance(mirror, kind):
        return mirror.parts()
    if proxies.is_proxy(operand) or routing.is_opaque(operand):
        raise NotCompiled
    return None


def on_values(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], kind: type[Labelled]) -> Any:
    values = [operand if (parts := parts_of(operand, kind)) is None else parts.data for operand in args]
    if kwargs or any(map(proxies.is_proxy, values)):
        raise NotCompiled
    return routing.route(function, tuple(values), {})
