"""Nested tuples, lists, dicts, named tuples and dataclasses, and the arrays and numbers at their leaves."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..python.attributes import attribute, class_of, set_ordinary_attribute
from ..python.containers import OutsideDict, OutsideList
from ..python.objects import Evaluation, Instance, opened
from .errors import Misuse
from .numbers import is_numeric


class Tree(NamedTuple):
    """A structure without its leaves. A leaf has no `kind`."""

    kind: type | None
    keys: tuple[Any, ...] = ()
    branches: tuple[Tree, ...] = ()

    def __str__(self) -> str:
        if self.kind in (None, type(None)):
            return "*" if self.kind is None else "None"
        is_keyed = not issubclass(self.kind, tuple | list)
        parts = (
            f"{key}={branch}" if is_keyed else str(branch) for key, branch in zip(self.keys, self.branches, strict=True)
        )
        return f"{self.kind.__name__}({', '.join(parts)})"

    @property
    def size(self) -> int:
        return 1 if self.kind is None else sum(branch.size for branch in self.branches)

    def filled(self, machine: Evaluation, leaves: Iterable[Any]) -> Any:
        return self._filled(machine, iter(leaves))

    def _filled(self, machine: Evaluation, leaves: Iterator[Any]) -> Any:
        if self.kind is None or self.kind is type(None):
            return next(leaves) if self.kind is None else None
        items = [branch._filled(machine, leaves) for branch in self.branches]
        if issubclass(self.kind, tuple | list):
            return items if self.kind is list else tuple.__new__(self.kind, items)  # type: ignore[type-var]
        if issubclass(self.kind, dict):
            return dict(zip(self.keys, items, strict=True))
        made = Instance(machine, self.kind)
        for name, item in zip(self.keys, items, strict=True):
            set_ordinary_attribute(machine, made, name, item)
        return made


def branches_of(machine: Evaluation, value: Any) -> dict[Any, Any] | None:
    """Of an opened value; None if it is a leaf."""
    kind = type(value)
    if value is None or kind in (dict, OutsideDict):
        return {} if value is None else dict(value)
    if kind in (list, OutsideList) or issubclass(kind, tuple):
        return dict(enumerate(value))
    if kind is Instance and dataclasses.is_dataclass(value.kind):
        return {field.name: attribute(machine, value, field.name) for field in dataclasses.fields(value.kind)}
    return None


def flattened(machine: Evaluation, value: Any) -> tuple[Tree, list[Any]]:
    """The structure, and its leaves, opened."""
    if (branches := branches_of(machine, value := opened(value))) is None:
        return Tree(None), [value]
    parts = [flattened(machine, branch) for branch in branches.values()]
    kind = dict if issubclass(class_of(value), dict) else class_of(value)
    return Tree(kind, tuple(branches), tuple(tree for tree, _ in parts)), [x for _, leaves in parts for x in leaves]


def numeric(machine: Evaluation, value: Any, what: str) -> tuple[Tree, list[Any]]:
    """`flattened`, for what must hold nothing but arrays and numbers."""
    tree, leaves = flattened(machine, value)
    for leaf in leaves:
        if not is_numeric(leaf):
            raise Misuse(
                TypeError(f"{what} must hold only NumPy arrays and numbers, but has a {class_of(leaf).__name__}")
            )
    return tree, leaves


def along(machine: Evaluation, tree: Tree, value: Any, what: str, is_leaf: Callable[[Any], bool]) -> list[Any]:
    """One item of `value` for each leaf of `tree`. An item that `is_leaf` serves its whole branch."""
    if is_leaf(value := opened(value)):
        return [value] * tree.size
    branches = branches_of(machine, value)
    if tree.kind is None or branches is None or branches.keys() != set(tree.keys):
        raise Misuse(TypeError(f"{what} must have the structure {tree}, but has {flattened(machine, value)[0]}"))
    pairs = zip(tree.keys, tree.branches, strict=True)
    return [leaf for key, branch in pairs for leaf in along(machine, branch, branches[key], what, is_leaf)]
