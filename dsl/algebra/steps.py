"""A spec's record as a flat run of named steps: nested specs are opened, and a method call is one step."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...kernels.ir.ops import OPS
from ..spec.kernel_spec import KernelSpec
from ..spec.program import Program, unpack

Apply: TypeAlias = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

_ROW_OF_OPERATOR = {getattr(operator, f"__{row.operator}__"): row.name for row in OPS.values() if row.operator}


class Member(NamedTuple):
    """Reads an attribute of its first operand, or calls a method."""

    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        member = getattr(owner, self.name)
        return member(*args, **kwargs) if _is_method(self.name) else member


def _is_method(name: str) -> bool:
    return callable(getattr(np.ndarray, name))


def run(program: Program, arguments: list[Any], apply: Apply) -> Any:
    """The program's outputs, with `apply(function, operands, options)` giving the value of each step."""
    values = list(arguments)
    for step in program.steps:
        function, operands, options = step.function, unpack(step.args, values), unpack(step.kwargs, values)
        if isinstance(function, KernelSpec):
            value = run(function.program, list(operands), apply)
        elif function is operator.getitem and type(operands[0]) in (tuple, dict):
            value = operands[0][operands[1]]
        elif function is getattr:
            value = operands if _is_method(operands[1]) else apply(Member(operands[1]), operands[:1], {})
        elif function is operator.call:
            (owner, name), *rest = operands
            value = apply(Member(name), (owner, *rest), options)
        else:
            value = apply(function, operands, options)
        values.append(value)
    return unpack(program.outputs, values)


def name_of(function: Any) -> str:
    """What NumPy calls a step, however it was written."""
    if isinstance(function, Member):
        return function.name
    if function in _ROW_OF_OPERATOR:
        return _ROW_OF_OPERATOR[function]
    name = getattr(function, "__name__", type(function).__name__)
    owner = getattr(function, "__self__", None)
    return f"{owner.__name__}.{name}" if isinstance(owner, np.ufunc) else name
