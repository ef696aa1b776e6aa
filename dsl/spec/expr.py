"""Symbolic arrays: each NumPy call on an `Expr` is recorded in a new `Expr`, and nothing is computed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from numbers import Integral
from typing import TYPE_CHECKING, Any, NoReturn
from unicodedata import normalize

import numpy as np

from ..operators import install_operators
from .program import Argument, DeclaredShape, Operation, Pack
from .recording import ExprNode, program_of, tree_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_ATTRIBUTES = ("T", "mT", "real", "imag", "shape", "ndim", "size", "dtype")
_METHODS = (
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "astype", "choose", "clip", "compress", "conj",
    "conjugate", "copy", "cumprod", "cumsum", "diagonal", "dot", "flatten", "item", "max", "mean", "min", "nonzero",
    "prod", "ravel", "repeat", "reshape", "round", "searchsorted", "squeeze", "std", "sum", "swapaxes", "take",
    "trace", "transpose", "var", "view",
)  # fmt: skip
_WRITERS = (np.copyto, np.put, np.put_along_axis, np.putmask, np.place, np.fill_diagonal)

_ids = count()  # taking the next one is atomic


class Expr(ExprNode):
    """A symbolic array. Use it with Python's operators, NumPy's functions and ndarray's methods."""

    __slots__ = ()

    if TYPE_CHECKING:  # the operators are set below, from the op table

        def _unary(self) -> Expr: ...
        def _binary(self, other: Any, /) -> Any: ...

        __neg__ = __pos__ = __abs__ = __invert__ = _unary
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = _binary
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = __rmatmul__ = _binary
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _binary
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _binary
        __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _binary

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "at":
            _refuse_write(f"{ufunc.__name__}.at")
        if method != "__call__":
            return record(getattr(ufunc, method), *inputs, **kwargs)
        result = record(ufunc, *inputs, **kwargs)
        return result if ufunc.nout == 1 else tuple(result[k] for k in range(ufunc.nout))

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Expr:
        if function in _WRITERS:
            _refuse_write(f"np.{function.__name__}")
        return record(function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _ATTRIBUTES:
            return record(getattr, self, name)
        if name in _METHODS:
            # The array's own method, not NumPy's function, so that masked and labelled arrays keep their meaning.
            return partial(record, operator.call, record(getattr, self, name))
        raise AttributeError(f"a symbolic array has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        return [*_ATTRIBUTES, *_METHODS]

    def __getitem__(self, key: Any) -> Expr:
        return record(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        _refuse_write("item assignment")

    def __divmod__(self, other: Any) -> tuple[Expr, Expr]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Expr, Expr]:
        return other // self, other % self

    def __round__(self, digits: int = 0) -> Expr:
        return record(np.round, self, digits)

    def __iter__(self) -> Iterator[Expr]:
        length = self._origin.shape[0] if isinstance(self._origin, Argument) and self._origin.shape else None
        if not isinstance(length, int):
            raise TypeError("cannot iterate over a symbolic array of unknown length: index it, or declare its shape")
        return (self[k] for k in range(length))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a symbolic array has no truth value: write np.where for `if`, and & | ~ for `and`, `or`, `not`; "
            "or put @nf.jit on a function"
        )

    def _refuse_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "a symbolic array has no value yet: use NumPy's functions on it (np.sin, not math.sin; x.astype(t), "
            "not t(x); np.stack, not np.array; np.take(table, x), not table[x]), then make a spec with nf.kernel"
        )

    __array__ = __float__ = __int__ = __complex__ = __index__ = _refuse_value

    def __repr__(self) -> str:
        from .notation.text import spell

        try:
            return spell(program_of(self))
        except ValueError as refusal:
            return f"<an expression that can be no spec: {refusal}>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from .notation.markdown import bundle

        try:
            return bundle(program_of(self))
        except ValueError:  # it can be no spec, and its repr says why
            return {}


# Python's own operators, not ufuncs, so that arithmetic on Python scalars stays weak.
install_operators(Expr, lambda each, *operands: record(each.function, *operands))


def record(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Expr:
    """The symbolic result of a call."""
    if kwargs.pop("out", None) is not None:
        _refuse_write("out=")
    return Expr(Operation(function, tree_of(args), tree_of(dict(sorted(kwargs.items()))) if kwargs else _NO_KEYWORDS))


_NO_KEYWORDS = Pack(dict, ())


def _refuse_write(how: str) -> NoReturn:
    raise TypeError(f"an expression cannot write to an array ({how}): pass out= to the spec's call, or use nf.jit")


def arg(name: str, dtype: DTypeLike | None = None, shape: Iterable[int | str | None] | int | None = None) -> Expr:
    """A new symbolic argument.

    A declared `dtype` and `shape` are checked at each call. In `shape`, None is any length, and a name such as "n"
    is any length that is the same wherever that name stands.
    """
    if not isinstance(name, str):
        raise TypeError(f"an arg's name must be a string, not {name!r}")
    if not name.isidentifier():
        raise ValueError(f"an arg's name must be an identifier, not {name!r}")
    name = as_python_reads(name)
    if name == "out":
        raise ValueError("'out' cannot name an arg: a spec's call takes out= for the array to write its result to")
    declared = None if dtype is None else np.dtype(dtype)
    return Expr(Argument(next(_ids), name, declared, None if shape is None else _declared_shape(name, shape)))


def as_python_reads(name: str) -> str:
    """Python's parser folds look-alike letters in keywords: the micro sign arrives as the Greek mu."""
    return normalize("NFKC", name)


def args(*names: str) -> tuple[Expr, ...]:
    """A new symbolic argument for each name."""
    return tuple(map(arg, names))


def _declared_shape(name: str, shape: Any) -> DeclaredShape:
    lengths = tuple(shape) if np.iterable(shape) and not isinstance(shape, str) else (shape,)
    for length in lengths:
        if not (length is None or isinstance(length, str) or (isinstance(length, Integral) and int(length) >= 0)):
            raise ValueError(f"the shape of arg {name} may hold lengths, names and None, not {length!r}")
    return tuple(int(length) if isinstance(length, Integral) else length for length in lengths)
