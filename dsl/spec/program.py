"""The record of a kernel spec: a flat, untyped list of NumPy calls that compares, hashes and pickles by structure.

Values are numbered: first the arguments, then the result of each step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...kernels.ir.graph import DType

MAX_STEPS = 250_000

# None is any length. A name is any length, but the same wherever it stands.
DeclaredShape: TypeAlias = tuple[int | str | None, ...]


class Argument(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    dtype: DType | None = None
    shape: DeclaredShape | None = None


class ValueRef(NamedTuple):
    number: int


class Literal:
    """A constant, keyed by type and bits: 1, 1.0 and True differ, and so do 0.0 and -0.0."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any) -> None:
        self._key: tuple[Any, ...]
        if isinstance(value, np.ndarray):
            value = value.copy("K")  # the spec must not change when the user's array does
            value.flags.writeable = False
            mask = getattr(value, "mask", np.False_).tobytes()
            self._key = (type(value), value.dtype, value.shape, value.tobytes(), mask)
        elif isinstance(value, float | complex | np.generic):
            self._key = (type(value), np.asarray(value).dtype, np.asarray(value).tobytes())
        else:
            self._key = (type(value), value)
            if type(value).__hash__ is None:
                raise TypeError(f"a spec cannot hold a {type(value).__name__} as a constant: pass it as an nf.arg")
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Literal, (self.value,)


class Pack(NamedTuple):
    """A tuple, list, slice or dict of value trees."""

    kind: type
    items: tuple[Any, ...]
    keys: tuple[Any, ...] = ()


ValueTree: TypeAlias = ValueRef | Literal | Pack


class Operation(NamedTuple):
    function: Callable[..., Any]
    args: Pack
    kwargs: Pack

    @property
    def reads(self) -> list[int]:
        return [*numbers_in(self.args), *numbers_in(self.kwargs)]


class SpecProgram(NamedTuple):
    arguments: tuple[Argument, ...]
    steps: tuple[Operation, ...]
    outputs: ValueTree


def body_of(function: Any) -> SpecProgram | None:
    """The record of a step's function, if that is a spec."""
    body = getattr(function, "program", None)
    return body if isinstance(body, SpecProgram) else None


def pack(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """`value` with each container made a `Pack`, and `leaf` applied to everything else."""
    if isinstance(value, Mapping):
        return Pack(dict, tuple(pack(item, leaf) for item in value.values()), tuple(value))
    if isinstance(value, slice):
        return Pack(slice, tuple(pack(item, leaf) for item in (value.start, value.stop, value.step)))
    if isinstance(value, tuple | list):
        return Pack(list if isinstance(value, list) else tuple, tuple([pack(item, leaf) for item in value]))
    return leaf(value)


def unpack(tree: ValueTree, values: Sequence[Any]) -> Any:
    """The Python value that `tree` stands for."""
    if isinstance(tree, ValueRef):
        return values[tree.number]
    if isinstance(tree, Literal):
        return tree.value
    items = [unpack(item, values) for item in tree.items]
    if tree.kind is dict:
        return dict(zip(tree.keys, items, strict=True))
    return slice(*items) if tree.kind is slice else tree.kind(items)


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, Pack):
        for item in tree.items:
            yield from leaves(item)
    else:
        yield tree


def with_leaves(tree: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(tree, Pack):
        return Pack(tree.kind, tuple([with_leaves(item, replace) for item in tree.items]), tree.keys)
    return replace(tree)


def numbers_in(tree: ValueTree) -> list[int]:
    return [leaf.number for leaf in leaves(tree) if isinstance(leaf, ValueRef)]


def needed_by(program: SpecProgram, numbers: Iterable[int]) -> set[int]:
    """`numbers`, and every value that they are made from."""
    needed = set(numbers)
    for number, step in reversed(list(enumerate(program.steps, len(program.arguments)))):
        if number in needed:
            needed.update(step.reads)
    return needed


def last_uses(program: SpecProgram) -> list[list[int]]:
    """For each step, the values that nothing needs after it."""
    last_reader = {number: position for position, step in enumerate(program.steps) for number in step.reads}
    for number in numbers_in(program.outputs):
        last_reader.pop(number, None)
    dying: list[list[int]] = [[] for _ in program.steps]
    for number, position in last_reader.items():
        dying[position].append(number)
    return dying
