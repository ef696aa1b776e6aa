"""What a call that CPython makes may read. The transformed function's assignments and writes have yet to land."""

from __future__ import annotations

import gc
import sys
from collections.abc import Collection, Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = frozenset({"numpy", "scipy", "pandas", *sys.stdlib_module_names})  # they read none of the user's globals


def may_read(roots: Iterable[Any], owners: Collection[Any], arrays: Collection[Any]) -> bool:
    """Whether code given the real values `roots` can reach one of `owners`, or the memory of one of `arrays`."""
    changed = {id(each) for owner in owners for each in (owner, getattr(owner, "__dict__", owner))}
    seen: dict[int, Any] = {}
    pending = list(roots) if owners or arrays else []
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value
        if id(value) in changed or (type(value) is FunctionType and id(value.__globals__) in changed):
            return True
        if isinstance(value, np.ndarray) and any(np.may_share_memory(value, array) for array in arrays):
            return True
        pending += _next_to(value)
    return False


def _next_to(value: Any) -> Iterable[Any]:
    if type(value) is FunctionType:
        names = () if _is_library(value.__globals__.get("__name__")) else _names(value.__code__)
        held = value.__closure__, value.__defaults__, value.__kwdefaults__, value.__dict__
        return *held, *map(value.__globals__.get, names)
    if isinstance(value, ModuleType | type):
        return () if _is_library(value.__module__ if isinstance(value, type) else value.__name__) else _members(value)
    return gc.get_referents(value)


def _members(value: Any) -> list[Any]:
    return [*vars(value).values(), *getattr(value, "__bases__", ())]


def _is_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if type(constant) is CodeType else ()
