"""The symbol for another library's array: each operation on it is offered to `_fuse`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import getitem
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..array import NotCompiled, elementwise
from ..array.operands import Foreign, Method
from ..array.routing import binds, route
from ..array.scalars import Number, call_named, is_number
from ..array.symbols import Lower, Overlap, as_length
from ..operators import OPERATORS
from ..python.objects import Evaluation
from ..spec import special
from ..tape.recorder import Ref

# Python's operators, as functions, with the ufunc that each stands for on arrays.
UFUNC_OF = {each.function: each.ufunc for each in OPERATORS.values()}
IN_PLACE = {each.in_place: each for each in OPERATORS.values() if each.in_place}


class Unsuited(NotCompiled, Overlap):
    """An exit because of this call's labels, dtypes or chunks. As with an overlap, the next call's may do."""


@dataclass(frozen=True, slots=True)
class Named:
    """The method `name` of its first argument, whatever class that has."""

    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, self.name)(*args, **kwargs)


class MethodCall(NamedTuple):
    """A call of a method that takes only numbers and settings. Its owner is the first of `args`."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def on_twin(self, twin: Any) -> Any:
        """With the numbers of the call at hand, which are not guarded."""
        values = (*self.args[1:], *self.kwargs.values())
        if not all(is_number(value) or isinstance(value, str | type | np.dtype | None) for value in values):
            raise NotCompiled
        examples = [value._ref.value if type(value) is Number else value for value in values]
        return tried(partial(call_named, self.function, tuple(self.kwargs)), [twin, *examples])

    def instead(self, function: Callable[..., Any], *owner: Any) -> Any:
        """Gives the same arguments to our own `function`, which declares those that it models."""
        if not binds(function, len(owner) + len(self.args) - 1, tuple(self.kwargs)):
            raise NotCompiled
        return function(*owner, *self.args[1:], **self.kwargs)


def whole_number(value: Any) -> int:
    """It may be a `Length`, so that a new window or period needs no new plan."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        raise NotCompiled
    return as_length(value)


def tried(function: Callable[..., Any], twins: Iterable[Any]) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(*twins)
    except Exception as error:  # the library will do the call, and speak of the real arguments if it fails
        raise NotCompiled from error


def is_elementwise(function: Any, operands: int) -> bool:
    """Whether it is a compiled operator or ufunc which, given so many operands, makes one new array."""
    ufunc = UFUNC_OF.get(function, function)
    if isinstance(ufunc, np.ufunc):
        return ufunc.nin == operands and len(elementwise.rows_of(ufunc)) == 1
    return function in (special.erf, special.erfc, special.expit)


class Wrapper(Foreign):
    """The result of a fused operation has no `_ref`. Its `_model` is a twin, where any other's is the real object.

    Every name here starts with an underscore, since the user's code would see any other.
    """

    def __init__(self, machine: Evaluation, ref: Ref | None, twin: Any = None) -> None:
        self._machine, self._ref, self._model = machine, ref, twin if ref is None else ref.value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def _fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of a call that has this array among its arguments."""
        raise NotCompiled

    def _build(self, lower: Lower) -> Ref:
        """Has the tape make the result of a fused operation."""
        raise NotImplementedError

    def _lower(self, lower: Lower) -> Ref:
        return self._ref or self._build(lower)

    def _answer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function in (np.shape, np.ndim, np.size) and len(args) == 1 and args[0] is self and not kwargs:
            return getattr(self, function.__name__)
        if function in IN_PLACE and not hasattr(args[0].__class__, f"__i{IN_PLACE[function].stem}__"):
            function = IN_PLACE[function].function
        return self._fuse(function, args, kwargs)

    def _call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return route(Named(name), (self, *args), kwargs)
        except NotCompiled as refusal:
            refusal.what = f"{self.__class__.__name__}.{name}"
            raise

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if type(getattr(self.__class__, name, None)) is FunctionType:
            return Method(self, name)
        try:
            return self._attribute(name)
        except NotCompiled as refusal:
            refusal.what = f"{self.__class__.__name__}.{name}"
            raise

    def _attribute(self, name: str) -> Any:
        """One that is no method."""
        raise NotCompiled

    def __getitem__(self, key: Any) -> Any:
        return route(getitem, (self, key), {})
