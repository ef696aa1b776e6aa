"""Clones: the user's own bytecode, run with globals and closure cells that lift whatever it reads."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable
from functools import lru_cache
from operator import getitem, setitem
from types import CellType, CodeType, FunctionType
from typing import Any

from . import lifting, lowering, mirrors, places, proxies, scalars
from .tape import Ref
from .trace import Trace, active

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_library(trace: Trace, function: FunctionType | type) -> bool:
    """Installed code is called as it is, unless it is in the same package as the function being traced."""
    module = function.__module__ if isinstance(function, type) else function.__globals__.get("__name__")
    if isinstance(function, type):
        filename = getattr(sys.modules.get(module or ""), "__file__", None) or ""
        is_installed = module in sys.builtin_module_names or _is_installed(filename)
    else:
        is_installed = _is_installed(function.__code__.co_filename)
    return is_installed and str(module).partition(".")[0] != trace.package


@lru_cache(maxsize=1024)
def _is_installed(filename: str) -> bool:
    parts = filename.split(os.sep)
    return filename.startswith((_STANDARD_LIBRARY, "<frozen")) or "site-packages" in parts or "dist-packages" in parts


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class Scope:
    """Names that clones assign in a copy, and that are stored in the real place later."""

    trace: Trace

    def assigned(self) -> dict[str, Any]:
        raise NotImplementedError

    def store(self, name: str, value: Any, lowered: Ref) -> None:
        raise NotImplementedError

    def store_values(self) -> None:
        """Stores arrays and numbers. A container may yet change, so it waits."""
        for name, value in self.assigned().items():
            if mirrors.is_value(value):
                self.store(name, value, lowering.Lowering(self.trace)(value))


class Namespace(dict[str, Any], Scope):
    """A module's globals and the builtins, lifted as they are read.

    Clones have this as their *builtins*, and `scope` as their globals: so `scope` holds just what they assigned.
    """

    def __init__(self, trace: Trace, ref: Ref, real_builtins: dict[str, Any]) -> None:
        self.trace, self.ref, self.real_builtins = trace, ref, real_builtins
        self.scope: dict[str, Any] = {"__builtins__": self}
        self.forget()

    def forget(self) -> None:
        self.clear()
        self.update(__import__=self._import, __build_class__=builtins.__build_class__)
        self.scope.clear()
        self.scope.update(__builtins__=self, __name__=self.ref.value.get("__name__"))

    def assigned(self) -> dict[str, Any]:
        return {name: value for name, value in self.scope.items() if not _is_special(name)}

    def current(self) -> dict[str, Any]:
        """The names that clones have read or assigned."""
        return {name: value for name, value in (self | self.scope).items() if not _is_special(name)}

    def store(self, name: str, value: Any, lowered: Ref) -> None:
        self.trace.tape.do(setitem, self.ref, self.trace.tape.constant(name), lowered)
        self[name] = self.scope.pop(name)

    def __missing__(self, name: str) -> Any:
        if active.get() is not self.trace:
            return self.ref.value[name] if name in self.ref.value else self.real_builtins[name]
        tape, key = self.trace.tape, self.trace.tape.constant(name)
        if name in self.ref.value:
            ref = tape.read(getitem, self.ref, key)
        else:
            tape.check_identity(tape.read(dict.__contains__, self.ref, key))
            ref = tape.read(getitem, tape.constant(self.real_builtins), key)
        value = lifting.lift(self.trace, ref)
        if isinstance(ref.value, type):
            return as_seen_by(sys._getframe(1).f_code, value)
        if not self.trace.eager or proxies.is_proxy(value):
            self[name] = value
        return value

    def value_of(self, name: str) -> Any:
        return self.scope[name] if name in self.scope else self[name]

    def _import(self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
        if active.get() is not self.trace:
            return __import__(name, self.ref.value, None, names, level)
        constant = self.trace.tape.constant
        operands = constant(name), self.ref, constant(None), constant(names), constant(level)
        return lifting.lift(self.trace, self.trace.tape.read(__import__, *operands))


class Cell(Scope):
    """A closure cell, and the copy that clones use."""

    def __init__(self, trace: Trace, ref: Ref) -> None:
        self.trace, self.ref, self.copy = trace, ref, CellType()
        self.lifted: Any = mirrors.MISSING

    def load(self) -> None:
        try:
            contents = self.trace.tape.read(getattr, self.ref, self.trace.tape.constant("cell_contents"))
        except ValueError:  # not assigned yet
            return
        self.lifted = self.copy.cell_contents = lifting.lift(self.trace, contents)

    def assigned(self) -> dict[str, Any]:
        contents = self.lifted if self.copy == CellType() else self.copy.cell_contents
        return {} if contents is self.lifted else {"cell_contents": contents}

    def store(self, name: str, value: Any, lowered: Ref) -> None:
        self.trace.tape.do(setattr, self.ref, self.trace.tape.constant(name), lowered)
        self.lifted = value


def clone_of(mirror: mirrors.Mirror) -> Callable[..., Any]:
    trace, function, tape = mirror.trace, mirror.value, mirror.trace.tape
    assert mirror.ref is not None
    code = function.__code__
    tape.check_identity(mirror.read(getattr, "__code__"))

    def fixed(name: str) -> Ref:
        """These attributes of a function cannot be assigned."""
        is_constant = mirror.ref is not None and mirror.ref.register < 0
        return tape.constant(getattr(function, name)) if is_constant else mirror.read(getattr, name)

    namespace = _shared(
        trace.namespaces, fixed("__globals__"), lambda ref: Namespace(trace, ref, function.__builtins__), trace
    )
    cells = []
    for position, cell in enumerate(function.__closure__ or ()):
        closure = fixed("__closure__")
        ref = tape.constant(cell) if closure.register < 0 else tape.read(getitem, closure, tape.constant(position))
        is_new = id(cell) not in trace.cells
        cells.append(_shared(trace.cells, ref, lambda ref: Cell(trace, ref), trace))
        if is_new:
            cells[-1].load()
    trace.compares_identity |= places.compares_identity(code)
    if places.is_wary(code):
        trace.is_wary = True
        trace.run_checks()
    copy = FunctionType(code, namespace.scope, function.__name__, None, tuple(cell.copy for cell in cells))
    copy.__qualname__ = function.__qualname__
    if function.__defaults__:
        copy.__defaults__ = mirror.lifted(getattr, "__defaults__")
    if function.__kwdefaults__:
        copy.__kwdefaults__ = dict(mirror.lifted(getattr, "__kwdefaults__"))
    if not (places.compares_identity(code) or places.uses(code, "MATCH_CLASS")):
        return copy
    copy.__defaults__ = tuple(as_seen_by(code, value) for value in copy.__defaults__ or ())
    copy.__kwdefaults__ = {name: as_seen_by(code, value) for name, value in (copy.__kwdefaults__ or {}).items()}
    for cell in cells:
        if not cell.assigned() and cell.lifted is not mirrors.MISSING:
            cell.lifted = cell.copy.cell_contents = as_seen_by(code, cell.lifted)
    return lambda *args, **kwargs: copy(
        *(as_seen_by(code, value) for value in args),
        **{name: as_seen_by(code, value) for name, value in kwargs.items()},
    )


def _shared(table: dict[int, Any], ref: Ref, make: Callable[[Ref], Any], trace: Trace) -> Any:
    """Functions that share globals or a cell share its copy too."""
    if id(ref.value) not in table:
        table[id(ref.value)] = make(ref)
    trace.tape.check_same(ref, table[id(ref.value)].ref)
    return table[id(ref.value)]


def as_seen_by(code: CodeType, value: Any) -> Any:
    """A proxy catches `np.float32(x)`, but `is` and `match` work only on the real class."""
    kind = proxies.peek(value)
    if not proxies.is_proxy(value) or not isinstance(kind, type) or kind is super:
        return value
    if scalars.is_scalar_class(kind):
        return kind if places.compares_identity(code) or places.uses(code, "MATCH_CLASS") else value
    if places.uses(code, "MATCH_CLASS"):
        return proxies.mirror_of(value).escape("a match on a class")
    return value


def class_for(trace: Trace, kind: type, code: CodeType) -> Any:
    """What `type(x)` gives to `code`."""
    return kind if is_made_inside(trace, kind) else as_seen_by(code, lifting.lift(trace, trace.tape.constant(kind)))


def is_made_inside(trace: Trace, value: FunctionType | type) -> bool:
    members = vars(value).values() if isinstance(value, type) else (value,)
    scopes = (member.__globals__.get("__builtins__") for member in members if type(member) is FunctionType)
    return any(type(scope) is Namespace and scope.trace is trace for scope in scopes)


def on_real_surroundings(trace: Trace, function: FunctionType, handover: lowering.Handover) -> FunctionType:
    """A function that a clone defined, as the original would have defined it."""
    originals = {id(cell.copy): cell.ref.value for cell in trace.cells.values()}
    closure = tuple(originals.get(id(cell), cell) for cell in function.__closure__ or ())
    namespace: Namespace = function.__globals__["__builtins__"]
    copy = FunctionType(function.__code__, namespace.ref.value, function.__name__, None, closure)
    handover.done[id(function)] = function, trace.tape.constant(copy)  # it may call itself
    for cell in function.__closure__ or ():
        if id(cell) not in originals:
            handover(cell)
    for name in ("__defaults__", "__kwdefaults__", "__dict__", "__qualname__", "__doc__"):
        setattr(copy, name, handover(getattr(function, name)).value)
    return copy


def store_changes(trace: Trace, handover: lowering.Handover) -> None:
    """Lands the clones' assignments to global and nonlocal names."""
    for scope in trace.assigned_scopes():
        for name, value in scope.assigned().items():
            scope.store(name, value, handover(value))


def refresh(trace: Trace) -> None:
    """After a foreign call, any global, cell or attribute may have a new value."""
    trace.generation += 1
    if not trace.is_rehearsal:
        for namespace in trace.namespaces.values():
            namespace.forget()
        for cell in list(trace.cells.values()):
            cell.load()
