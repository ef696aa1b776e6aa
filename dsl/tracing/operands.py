"""What traced arrays, selections and numbers have in common: NumPy's protocols, operators and methods."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..operators import install_operators
from .tape import Ref
from .trace import Symbol, Trace, active

# Methods that mean the NumPy function of the same name, except for the arguments in `_function_for`.
_LIKE_FUNCTIONS = frozenset({
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "cumprod", "cumsum",
    "diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted", "squeeze",
    "std", "sum", "swapaxes", "take", "trace", "var",
})  # fmt: skip
_FUNCTIONS_ONLY = frozenset({"correction", "b", "v"})  # keywords
_MEMORY_PROTOCOLS = ("__array_interface__", "__array_struct__", "__dlpack__", "__dlpack_device__")
_OTHER_PROTOCOLS = ("__array_finalize__", "__array_priority__", "__array_wrap__", "__setstate__")
_ATTRIBUTES: dict[str, Callable[..., Any]] = {
    "T": np.transpose,
    "mT": np.matrix_transpose,
    "real": np.real,
    "imag": np.imag,
}


class Operand(Symbol):
    """What takes part in NumPy's dispatch."""

    __slots__ = ()
    _trace: Trace

    def _lower(self) -> Ref:
        """The register of the real value. The storages that it needs must have been flushed."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return routing.route(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return routing.route(function, args, kwargs)

    def _namespace(self, *, api_version: str | None = None) -> Any:
        """`__array_namespace__`: NumPy, as the traced code sees it."""
        module = np.empty(0).__array_namespace__(api_version=api_version)  # type: ignore[arg-type]
        trace = active.get()
        return module if trace is None else lifting.lift(trace, trace.tape.constant(module))

    def _value(self, need: str) -> Any:
        """The real value, for Python to look at and not to keep."""
        raise NotImplementedError

    def __bool__(self) -> bool:
        return bool(self._value("a branch on a value"))

    def __float__(self) -> float:
        return float(self._value("float"))

    def __int__(self) -> int:
        return int(self._value("int"))

    def __complex__(self) -> complex:
        return complex(self._value("complex"))

    def __index__(self) -> int:
        return operator.index(self._value("a value used as an index"))

    def __hash__(self) -> int:
        return hash(self._value("hash"))

    def __repr__(self) -> str:
        return repr(self._value("repr"))

    def __str__(self) -> str:
        return str(self._value("str"))

    def __format__(self, specification: str) -> str:
        return format(self._value("format"), specification)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._value("pickle").__reduce_ex__(protocol)


class ArrayFace(Operand):
    """The operators and methods of an ndarray."""

    __slots__ = ()

    if TYPE_CHECKING:
        _operator: Any = None  # each is set below, from the op table
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _operator
        __floordiv__ = __mod__ = __pow__ = __rpow__ = __matmul__ = __and__ = __or__ = __xor__ = _operator
        __neg__ = __abs__ = __invert__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _operator

    def __getattr__(self, name: str) -> Any:
        if name in _ATTRIBUTES:
            return routing.route(_ATTRIBUTES[name], (self,), {})
        on_device = self._trace.engine.on_device
        if name in _MEMORY_PROTOCOLS and not on_device and isinstance(self, np.ndarray):
            return getattr(self.__array__(), name)
        if name == "device" and not on_device:
            return "cpu"
        is_private = name.startswith("_") and name not in _OTHER_PROTOCOLS
        if is_private or not ((name == "get" and on_device) or hasattr(self.__class__, name)):
            raise AttributeError(f"'numpy.{self.__class__.__name__}' object has no attribute {name!r}")
        if callable(getattr(np.ndarray, name, None)):
            return lambda *args, **kwargs: routing.route(_function_for(name, args, kwargs), (self, *args), kwargs, name)
        return fallbacks.call_foreign(getattr, (self, name), {}, f"ndarray.{name}")

    __array_namespace__ = Operand._namespace

    def __dir__(self) -> list[str]:
        return dir(self.__class__)

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        # Code that the trace cannot see now holds the real memory, and may read or write it at any time.
        self._trace.force("a conversion to a real array")
        self._trace.go_eager("a conversion to a real array")
        return np.array(self._lower().value, dtype, copy=copy)

    def __contains__(self, item: Any) -> bool:
        return bool((self == item).any())

    def __round__(self, digits: int | None = None) -> Any:
        if not hasattr(self.__class__, "__round__"):
            raise TypeError(f"type numpy.{self.__class__.__name__} doesn't define __round__ method")
        return round(self._value("round")) if digits is None else np.round(self, digits)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")


def _function_for(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's function if it takes these arguments as the method does, and otherwise the method itself."""
    differs = (
        not _FUNCTIONS_ONLY.isdisjoint(kwargs)
        or (method in ("all", "any") and (len(args) > 1 or "dtype" in kwargs))  # the methods take a dtype second
        or (method == "swapaxes" and kwargs)
    )
    return getattr(np if method in _LIKE_FUNCTIONS and not differs else np.ndarray, method)


install_operators(
    ArrayFace,
    lambda each, *operands: elementwise.operate(each.ufunc, each.function, *operands),
    lambda each, target, other: elementwise.update(each.ufunc, each.in_place, target, other),
)

# Last, because these modules hold the subclasses.
from . import elementwise, fallbacks, lifting, routing  # noqa: E402
