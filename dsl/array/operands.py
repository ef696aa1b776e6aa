"""What traced arrays, selections and numbers have in common: Python's conversions, and ndarray's methods."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..operators import install_operators
from ..tape.recorder import Ref
from .routing import Routed, route
from .symbols import Exit, Lower, Symbol
from .trace import current_trace

# Methods that mean the NumPy function of the same name, except for the arguments in `_function_for`.
_LIKE_FUNCTIONS = frozenset({
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "cumprod", "cumsum",
    "diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted", "squeeze",
    "std", "sum", "swapaxes", "take", "trace", "var",
})  # fmt: skip
_FUNCTIONS_ONLY = frozenset({"correction", "b", "v"})  # keywords
_ATTRIBUTES: dict[str, Callable[..., Any]] = {
    "T": np.transpose,
    "mT": np.matrix_transpose,
    "real": np.real,
    "imag": np.imag,
}


class Operand(Routed):
    """An array or a number. Its `__class__` is the real value's, so that `isinstance` answers as for that."""

    __slots__ = ()

    if TYPE_CHECKING:
        _operator: Any = None  # each is set below, from the op table
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _operator
        __floordiv__ = __mod__ = __pow__ = __rpow__ = __matmul__ = __and__ = __or__ = __xor__ = _operator
        __neg__ = __abs__ = __invert__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _operator

    def _call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self._value())

    def __float__(self) -> float:
        return float(self._value())

    def __int__(self) -> int:
        return int(self._value())

    def __complex__(self) -> complex:
        return complex(self._value())

    def __index__(self) -> int:
        return operator.index(self._value())

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._value())


class Method(Symbol):
    """A method of an operand, not yet called."""

    __slots__ = ("name", "owner")

    def __init__(self, owner: Operand, name: str) -> None:
        self.owner, self.name = owner, name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.owner._call_method(self.name, args, kwargs)

    def _lower(self, lower: Lower) -> Ref:
        return current_trace().tape.effect(getattr, lower(self.owner), lower(self.name))


class ArrayFace(Operand):
    """The attributes and methods of an ndarray, or of a NumPy scalar."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.endswith("__"):
            raise AttributeError(name)
        on_device = current_trace().on_device
        if not hasattr(self.__class__, name) and not (on_device and name == "get"):
            raise AttributeError(f"'numpy.{self.__class__.__name__}' object has no attribute {name!r}")
        if name in _ATTRIBUTES:
            return route(_ATTRIBUTES[name], (self,), {})
        if name == "device" and not on_device:
            return "cpu"
        if callable(getattr(np.ndarray, name, None)):
            return Method(self, name)
        raise Exit(f"ndarray.{name}")

    def _call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name == "__array_namespace__":
            return np.empty(0).__array_namespace__(*args, **kwargs)
        return route(_function_for(name, args, kwargs), (self, *args), kwargs)

    def __getitem__(self, key: Any) -> Any:
        return route(operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        route(operator.setitem, (self, key, value), {})


class Foreign(Operand):
    """An object of a library that has arrays of its own. It answers every call that it is an operand of."""

    __slots__ = ()
    _priority = 2
    _harmless: frozenset[str] = frozenset()  # the methods that a dry run may call on a replica

    def _replica(self, real: Callable[[Any], Any]) -> Any:
        """For a dry run: a real object that it may work on. `real` gives the values of a traced array."""
        raise Exit("an object that a dry run must not touch")


def _function_for(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's function if it takes these arguments as the method does, and otherwise the method itself."""
    differs = (
        not _FUNCTIONS_ONLY.isdisjoint(kwargs)
        or (method in ("all", "any") and (len(args) > 1 or "dtype" in kwargs))  # the methods take a dtype second
        or (method == "swapaxes" and kwargs)
    )
    return getattr(np if method in _LIKE_FUNCTIONS and not differs else np.ndarray, method)


install_operators(
    Operand,
    lambda each, *operands: route(each.function, operands, {}),
    lambda each, *operands: route(each.in_place, operands, {}),
)
