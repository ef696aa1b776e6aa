"""A spec's steps as a Python function. `nf.jit` then compiles what lies between the steps that it cannot compile.

The function's text is made of numbered names alone. Each step has a line of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from traceback import walk_tb
from typing import Any

import numpy as np

from ..array.scalars import PYTHON_NUMBERS, as_numbers
from ..python import jit
from .program import Literal, SpecProgram, ValueRef, ValueTree, last_uses, leaves

_FILENAME = "<spec>"


def attribute_of(owner: Any, name: str) -> Any:
    """A Python number has no `.shape` or `.astype` of its own, so it borrows a NumPy scalar's."""
    if owner.__class__ in PYTHON_NUMBERS and not hasattr(float, name):
        owner = np.positive(owner) if owner.__class__ is not bool else np.logical_or(owner, owner)
    return as_numbers(getattr(owner, name))


def in_regions(program: SpecProgram) -> Callable[..., tuple[Any, ...]]:
    """A function of the program's arguments that gives the leaves of its outputs."""
    return _in_regions(_ByIdentity(program))


class _ByIdentity:
    """Hashing a long program takes as long as running it."""

    def __init__(self, program: SpecProgram) -> None:
        self.program = program

    def __hash__(self) -> int:
        return id(self.program)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.program is self.program


@lru_cache(maxsize=256)
def _in_regions(key: _ByIdentity) -> Callable[..., tuple[Any, ...]]:
    program = key.program
    scope: dict[str, Any] = {"__name__": __name__}
    names = [f"v{number}" for number in range(len(program.arguments))]

    def constant(value: Any) -> str:
        scope[name := f"c{len(scope)}"] = value
        return name

    def text(tree: ValueTree) -> str:
        if isinstance(tree, ValueRef):
            return names[tree.number]
        if isinstance(tree, Literal):
            return constant(tree.value)
        items = [text(item) for item in tree.items]
        if tree.kind is dict:
            return "{" + "".join(f"{constant(k)}: {item}, " for k, item in zip(tree.keys, items, strict=True)) + "}"
        listed = "".join(f"{item}, " for item in items)
        return {tuple: f"({listed})", list: f"[{listed}]", slice: f"slice({listed})"}[tree.kind]

    lines, spare = [f"def steps({', '.join(names)}):"], list[str]()
    for (function, args, kwargs), dying in zip(program.steps, last_uses(program), strict=True):
        call = f"{constant(attribute_of if function is getattr else function)}(*{text(args)}, **{text(kwargs)})"
        names.append(spare.pop() if spare else f"v{len(names)}")  # names are reused, so that a frame stays small
        spare += (dead := [names[number] for number in dying])
        lines.append(f"    {names[-1]} = {call}" + "".join(f"; del {name}" for name in dead))
    lines.append(f"    return ({''.join(f'{text(tree)}, ' for tree in leaves(program.outputs))})")
    exec(compile("\n".join(lines), _FILENAME, "exec"), scope)
    return jit(scope["steps"])


def step_of(error: BaseException, program: SpecProgram) -> int | None:
    """The number of the value whose step raised `error`."""
    lines = (line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == _FILENAME)
    return next((len(program.arguments) + line - 2 for line in lines), None)
