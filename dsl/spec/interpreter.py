"""The one interpreter of a spec's record. What a step means is up to its caller: an array, a text, a formula."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...kernels.ir.ops import OPS
from .program import SpecProgram, body_of, last_uses, unpack

Apply: TypeAlias = Callable[..., Any]  # called as `apply(function, *operands, **options)`

_ROW_OF_OPERATOR = {getattr(operator, f"__{row.operator}__"): row.name for row in OPS.values() if row.operator}


def interpret(program: SpecProgram, arguments: Iterable[Any], apply: Apply) -> Any:
    """The program's outputs, with `apply` giving the value of each step. A value is let go after its last use."""
    values = list(arguments)
    for step, dying in zip(program.steps, last_uses(program), strict=True):
        values.append(apply(step.function, *unpack(step.args, values), **unpack(step.kwargs, values)))
        for number in dying:
            values[number] = None
    return unpack(program.outputs, values)


def flattened(apply: Apply) -> Apply:
    """Shows `apply` only array operations: a call of a spec is opened, and a method call is one step, a `Member`."""

    def flat(function: Any, /, *operands: Any, **options: Any) -> Any:
        if body := body_of(function):
            return interpret(body, operands, flat)
        if function is operator.getitem and type(operands[0]) in (tuple, dict):
            return operands[0][operands[1]]
        if function is getattr:
            member = partial(apply, Member(operands[1]), operands[0])
            return member if _is_method(operands[1]) else member()
        if function is operator.call:
            return operands[0](*operands[1:], **options)
        return apply(function, *operands, **options)

    return flat


class Member(NamedTuple):
    """Reads an attribute of its first operand, or calls a method."""

    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        member = getattr(owner, self.name)
        return member(*args, **kwargs) if _is_method(self.name) else member


def _is_method(name: str) -> bool:
    return callable(getattr(np.ndarray, name))


def name_of(function: Any) -> str:
    """What NumPy calls a step, however it was written."""
    if isinstance(function, Member):
        return function.name
    if function in _ROW_OF_OPERATOR:
        return _ROW_OF_OPERATOR[function]
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    return f"{owner.__name__}.{name}" if isinstance(owner, np.ufunc) else name
