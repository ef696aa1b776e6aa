"""All that a path through a function may have changed, so that two paths can be taken in turn, and joined."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...kernels.ir.graph import Node, cast
from ...kernels.ir.lengths import is_surely
from ...kernels.transforms.algebra import zeros_like
from ..array.arrays import Traced
from ..array.operands import ArrayFace, Method
from ..array.primitives import node_of
from ..array.scalars import Number
from ..array.storage import Storage
from ..array.trace import Trace
from ..array.weak import Weak
from ..python.bytecode.flow import live_at
from ..python.bytecode.listing import UNBOUND
from ..python.frames import Frame
from ..python.objects import Bound, Cell, Function, Instance, Outside, Partial, is_constant, opened
from .counting import Row
from .mixed import Plain, mixed, number_of, others_of
from .numbers import Form, array_of, form_of, is_numeric
from .output import Text

Path: TypeAlias = Hashable  # the way to a value from something that holds it


class Mismatch(Exception):
    """Two states differ in more than their numbers."""


class State(NamedTuple):
    holders: dict[int, tuple[Any, dict[Any, Any]]]  # by id: a frame, a list, a dict or a cell, and what it holds
    nodes: dict[Storage, Node | None]


def contents_of(holder: Any) -> dict[Any, Any] | None:
    """None for what cannot change."""
    kind = type(holder)
    if kind is Frame:
        live = live_at(holder.listing, holder.point)
        variables = {slot: value if slot in live else UNBOUND for slot, value in enumerate(holder.variables)}
        return variables | {-1 - depth: value for depth, value in enumerate(holder.stack)}
    if kind is Cell and holder.ref is None:
        return {0: holder.contents}
    return dict(holder) if kind is dict else dict(enumerate(holder)) if kind is list else None


def _fill(holder: Any, contents: dict[Any, Any]) -> None:
    values = list(contents.values())
    if type(holder) is Frame:
        holder.variables[:], holder.stack[:] = values[: len(holder.variables)], values[len(holder.variables) :]
    elif type(holder) is Cell:
        (holder.contents,) = values
    elif type(holder) is list:
        holder[:] = values
    else:
        holder.clear()
        holder.update(contents)


def parts_of(value: Any) -> Iterable[Any]:
    """The values that can be reached from this one in one step."""
    kind = type(value)
    if (contents := contents_of(value)) is not None:
        return contents.values()
    if issubclass(kind, tuple):
        return value  # type: ignore[no-any-return]
    if kind is Instance:
        return (value._fields, value.slots) if value.ref is None else ()
    if kind is Function:
        return value.parts.values() if value.ref is None else ()
    if kind is Row:
        return value.stack.arrays  # type: ignore[no-any-return]
    if kind is Weak:
        return (value.scalar,)
    if kind in (Bound, Method, Partial) or (issubclass(kind, ArrayFace) and kind is not Traced):
        return [getattr(value, name) for name in kind.__slots__]
    return value.operands if kind is Text else ()


def reachable(roots: Iterable[Any]) -> list[Any]:
    found: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        if id(value := pending.pop()) not in found:
            found[id(value)] = value
            pending += parts_of(value)
    return list(found.values())


def capture(trace: Trace, roots: Iterable[Any]) -> State:
    holders = {id(each): (each, held) for each in reachable(roots) if (held := contents_of(each)) is not None}
    return State(holders, {storage: storage.node for storage in trace.storages})


def restore(trace: Trace, state: State) -> None:
    for holder, contents in state.holders.values():
        _fill(holder, contents)
    for storage, node in (dict.fromkeys(trace.outside) | state.nodes).items():
        put(storage, node)


def put(storage: Storage, node: Node | None) -> None:
    if storage.node is not node:
        storage.node, storage.latest, storage.version = node, None, storage.version + 1


def holds_iterator(frame: Frame) -> bool:
    """Whether a variable leads to an iterator, whose position no state holds."""
    variables = [value for slot, value in (contents_of(frame) or {}).items() if slot >= 0]
    return any(hasattr(type(value), "__next__") for value in reachable(variables))


class Difference(NamedTuple):
    """A variable, an item or a storage that has one value in one state and another in the other."""

    form: Form | None  # None for a storage
    nodes: tuple[Node, Node]
    sources: tuple[Storage | None, Storage | None]  # of each value, if it is an array
    others: tuple[frozenset[Plain], ...] = ()  # for each value: what Python may have in place of the common form


def differences(
    trace: Trace, one: State, other: State, keeps_types: bool, is_loop: bool = False
) -> dict[Path, Difference]:
    """It leaves `other` restored. In a loop, what `one` has yet to bind is taken to be as in `other`."""
    pairs: dict[Path, tuple[Any, Any]] = {}
    joined(one, other, lambda path, x, y: pairs.setdefault(path, (x, y)), is_loop)
    written = [
        storage
        for storage, node in (dict.fromkeys(trace.outside) | one.nodes).items()
        if other.nodes.get(storage, None if storage.ref else node) is not node
    ]
    sides = []
    for side, state in enumerate((one, other)):
        restore(trace, state)
        values = {path: number_of(pair[side]) for path, pair in pairs.items() if pair[side] is not UNBOUND}
        sides.append({path: (form_of(x), array_of(x), node_of(array_of(x))) for path, x in values.items()})
        sides[-1] |= {storage: (None, None, storage.whole()) for storage in written}  # type: ignore[misc]
    found = {}
    for path, (form, array, node) in sides[1].items():
        first, start, old = sides[0].get(path, (form, None, None))
        form = form and _common(first, form)
        nodes = tuple(cast(each or zeros_like(node), form.dtype if form else node.dtype) for each in (old, node))
        sources = tuple(x._storage if x is not None and form.kind == "array" else None for x in (start, array))
        others = tuple(others_of(x, form) for x in pairs[path] if x is not UNBOUND) if form and keeps_types else ()
        found[path] = Difference(form, nodes, sources, others)  # type: ignore[arg-type]
    return found


def _common(one: Form, other: Form) -> Form:
    """A Python number gives way to a NumPy scalar, as it does in the first step of a total."""
    if not is_surely(one.shape, other.shape) and one.shape != other.shape:
        raise Mismatch("an array has two shapes")
    if "weak" not in (one.kind, other.kind) and (one.dtype != other.dtype or (one.kind != other.kind and one.shape)):
        raise Mismatch("an array has two dtypes")
    if one.kind == other.kind == "weak":
        return one._replace(dtype=np.result_type(one.dtype, other.dtype))
    strong, rest = (other, one) if one.kind == "weak" else (one, other)
    return strong._replace(dtype=np.result_type(strong.dtype, rest.dtype.type().item()))


def joined(one: State, other: State, leaf: Callable[[Path, Any, Any], Any], is_loop: bool = False) -> State:
    """The state that has what `leaf` gives wherever the two have different arrays or numbers."""
    holders = other.holders | one.holders

    def contents(path: Path, ours: Mapping[Any, Any], theirs: Mapping[Any, Any]) -> dict[Any, Any]:
        if list(ours) != list(theirs):
            raise Mismatch("a container has two lengths")
        return {key: value((path, key), item, theirs[key]) for key, item in ours.items()}

    def value(path: Path, x: Any, y: Any) -> Any:
        if x is y or (type(x) in (Outside, Number) and _register(x) is _register(y)):
            return x
        x, y = opened(x), opened(y)
        kind = type(x)
        if x is y or (is_constant(x) and kind is type(y) and repr(x) == repr(y)):
            return x
        if (is_numeric(number_of(x)) or (is_loop and x is UNBOUND)) and is_numeric(number_of(y)):
            return leaf(path, x, y)
        if issubclass(kind, tuple) and kind is type(y):
            return tuple.__new__(kind, contents(path, dict(enumerate(x)), dict(enumerate(y))).values())
        if kind is Instance is type(y) and x.kind is y.kind and x.ref is y.ref is None:
            made = Instance(x.machine, x.kind)
            made._fields, made.slots = value((path, 0), x._fields, y._fields), value((path, 1), x.slots, y.slots)
            return made
        is_shared = id(x) in other.holders or id(y) in one.holders
        if kind in (list, dict) and kind is type(y) and (is_loop or not is_shared):
            copy = kind()
            holders[id(copy)] = copy, contents(path, one.holders[id(x)][1], other.holders[id(y)][1])
            return copy
        raise Mismatch("a variable holds two kinds of thing")

    for key in one.holders.keys() & other.holders.keys():
        holders[key] = one.holders[key][0], contents(key, one.holders[key][1], other.holders[key][1])
    return State(holders, other.nodes | one.nodes)


def _register(value: Any) -> Any:
    return value.ref if type(value) is Outside else value._ref if type(value) is Number else None


def install(
    trace: Trace,
    one: State,
    other: State,
    found: Mapping[Path, Difference],
    nodes: Mapping[Path, Node],
    is_loop: bool = False,
) -> dict[Path, Any]:
    """Restores what the two states share, with `nodes` for their differences. It gives the arrays that this makes."""
    made = {path: mixed(x.form.holding(nodes[path]), chain(*x.others)) for path, x in found.items() if x.form}
    state = joined(one, other, lambda path, x, y: made[path], is_loop)
    restore(trace, state._replace(nodes=state.nodes | {path: nodes[path] for path in found.keys() - made.keys()}))  # type: ignore[arg-type]
    return made
