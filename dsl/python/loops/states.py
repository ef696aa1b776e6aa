"""The state of an evaluation, which is saved where a path ends and put back where one goes on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, TypeAlias

from ...array.arrays import Traced
from ...array.scalars import Number
from ..objects import Bound, Cell, Function, Instance, Outside, Partial, is_constant
from .forms import Either
from .integers import Varying
from .memory import Single
from .writing import Refusal

Contents: TypeAlias = dict[Hashable, Any]
State: TypeAlias = dict[int, tuple[Any, Contents]]  # each list, dict and cell that may change, by its id


def contents_of(holder: Any) -> Contents:
    return (
        {None: holder.contents} if type(holder) is Cell else dict(enumerate(holder) if type(holder) is list else holder)
    )


def put_back(holder: Any, contents: Contents) -> None:
    if type(holder) is Cell:
        holder.contents = contents[None]
    elif type(holder) is list:
        holder[:] = contents.values()
    else:
        dict.clear(holder)
        dict.update(holder, contents)


def saved(roots: Iterable[Any]) -> State:
    """The roots, and all that the evaluation has made and can reach from them."""
    state: State = {}
    pending = list(roots)[::-1]
    while pending:
        value = pending.pop()
        kind = type(value)
        if issubclass(kind, dict) or kind is list or kind is Cell:
            if id(value) not in state:
                state[id(value)] = value, (contents := contents_of(value))
                pending += _unless_outside(contents.values())
        elif kind not in _PLAIN:
            pending += _unless_outside(_inside(value))
    return state


_PLAIN = {Number, Traced, Outside, Either, int, float, bool, str, type(None)}


def _unless_outside(values: Iterable[Any]) -> Iterator[Any]:
    return (value for value in values if type(value) is not Cell or value.ref is None)


def _inside(value: Any) -> Iterable[Any]:
    kind = type(value)
    if issubclass(kind, tuple):
        return value  # type: ignore[no-any-return]
    if kind is Instance and value.ref is None:
        return value._fields, value.slots
    if kind is Function and value.ref is None:
        return value.parts.values()  # type: ignore[no-any-return]
    if kind is Bound or kind is Partial:
        return (value.owner,) if kind is Bound else (value.function, value.args, value.kwargs)
    if hasattr(kind, "__next__"):
        raise Refusal("an iterator that is under way where paths part")
    return ()


def restore(state: State) -> None:
    for holder, contents in state.values():
        put_back(holder, contents)


def is_identical(one: Any, other: Any) -> bool:
    """Whether two symbols surely stand for the same value, so that either will do."""
    kind = type(one)
    if one is other or kind is not type(other):
        return one is other or _is_opening_of(one, other) or _is_opening_of(other, one)
    if kind is Outside:
        return one.ref is other.ref
    if kind is Number:
        a, b = one._ref, other._ref
        return a is b or (type(a) is type(b) is Varying and a.node is b.node and type(a.value) is type(b.value))
    if kind is Traced:
        a, b = one._storage, other._storage
        return bool(one._scalar and other._scalar and type(a) is type(b) is Single and a.node is b.node)
    if issubclass(kind, tuple):
        return len(one) == len(other) and all(map(is_identical, one, other))
    return is_constant(one) and repr(one) == repr(other)


def _is_opening_of(outside: Any, value: Any) -> bool:
    return type(outside) is Outside and outside._found is not outside and is_identical(outside._found, value)
