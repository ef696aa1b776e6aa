"""The mirror of another library's array: each operation on it is first offered to `fuse`."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from ..operators import OPERATORS
from ..spec import special
from ..tracing import NotCompiled, elementwise, fallbacks, mirrors, proxies, routing
from ..tracing.trace import begin_operation

# Python's operators, as functions, with the ufunc that each stands for on arrays.
UFUNC_OF = {each.function: each.ufunc for each in OPERATORS.values()}


@dataclass(frozen=True, slots=True)
class Method:
    """The method `name` of its first argument, whatever class that has."""

    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, self.name)(*args, **kwargs)


def is_elementwise(function: Any, operands: int) -> bool:
    """Whether it is a compiled operator or ufunc which, given so many operands, makes one new array."""
    ufunc = UFUNC_OF.get(function, function)
    if isinstance(ufunc, np.ufunc):
        return ufunc.nin == operands and len(elementwise.rows_of(ufunc)) == 1
    return function in (special.erf, special.erfc, special.expit)


class Wrapper(mirrors.Mirror):
    """The result of a fused operation has no `ref` until it leaves the trace. Until then its `value` is a twin."""

    def fuse(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of a call that has this array among its arguments. Raises `NotCompiled` before changing any."""
        raise NotCompiled

    def offer(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if begin_operation() is not self.trace or not isinstance(proxies.peek(function), Hashable):
            raise NotCompiled
        function = proxies.mirror_of(function).pin() if proxies.is_proxy(function) else function
        self.trace.depth += 1
        try:
            return self.fuse(function, routing.plain(args), {k: routing.plain(value) for k, value in kwargs.items()})
        finally:
            self.trace.depth -= 1

    def _call(self, function: Callable[..., Any], name: str, /, *args: Any, **kwargs: Any) -> Any:
        return fallbacks.call_foreign(function, args, kwargs, f"{type(self.value).__name__}.{name}")

    def attribute(self, name: str) -> Any:
        if type(getattr(type(self.value), name, None)) is not FunctionType:
            return self._call(getattr, name, self.proxy, name)
        proxy = self.proxy
        return lambda *args, **kwargs: self._call(Method(name), name, proxy, *args, **kwargs)

    def set_attribute(self, name: str, value: Any) -> None:
        self.foreign(setattr, name, value)

    def special(self, name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        if name.startswith("__r") and name[3:-2] in OPERATORS:
            return self._call(OPERATORS[name[3:-2]].function, name, *args, self.proxy)
        if name.startswith("__i") and name[3:-2] in OPERATORS and not hasattr(type(self.value), name):
            return NotImplemented
        return self._call(function, name, self.proxy, *args)


def wrapper_of(value: Any) -> Any:
    """The mirror behind `value` if it is a wrapper, and otherwise None."""
    mirror = proxies.mirror_of(value) if proxies.is_proxy(value) else None
    return mirror if isinstance(mirror, Wrapper) else None
