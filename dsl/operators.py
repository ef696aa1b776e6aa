"""Python's operators, and the one function that gives them to a class."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.ir.ops import OPS

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Operator(NamedTuple):
    stem: str  # "add" for __add__, __radd__ and __iadd__
    ufunc: np.ufunc  # what it does on arrays
    function: Callable[..., Any]  # such as operator.add
    in_place: Callable[..., Any] | None  # such as operator.iadd


def _operator(stem: str, ufunc: np.ufunc) -> Operator:
    return Operator(stem, ufunc, getattr(operator, f"__{stem}__", divmod), getattr(operator, f"__i{stem}__", None))


_UFUNCS = {row.operator: row.ufunc for row in OPS.values() if row.operator and row.ufunc}
_UFUNCS |= {"matmul": np.matmul, "divmod": np.divmod}
OPERATORS = {stem: _operator(stem, ufunc) for stem, ufunc in _UFUNCS.items()}


def install_operators(kind: type, operate: Callable[..., Any], update: Callable[..., Any] | None = None) -> None:
    """Each operator that `kind` lacks becomes `operate(operator, *operands)`, with the operands in written order.

    Augmented assignments go to `update`, if there is one.
    """
    for each in OPERATORS.values():
        methods = {f"__{each.stem}__": _method(operate, each)}
        if each.ufunc.nin == 2 and each.stem not in COMPARISONS:
            methods[f"__r{each.stem}__"] = _method(operate, each, is_reflected=True)
        if update and each.in_place:
            methods[f"__i{each.stem}__"] = _method(update, each)
        for name in methods.keys() - vars(kind).keys():
            setattr(kind, name, methods[name])


def _method(operate: Callable[..., Any], each: Operator, is_reflected: bool = False) -> Callable[..., Any]:
    if is_reflected:
        return lambda self, other: operate(each, other, self)
    return lambda *operands: operate(each, *operands)
