"""Symbols stand for values while a region is evaluated. An exit says that a step has to be left to CPython."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeAlias

from ...kernels.ir.lengths import Length
from ..tape.recorder import Ref

Lower: TypeAlias = Callable[[Any], Ref]  # gives the register in which the tape will have built a value


class Exit(Exception):
    """The region must end, and CPython do this step. Nothing has run, so raising it is always safe.

    With `step`, it is that earlier step of the evaluation which CPython must do.
    """

    is_forbidden = False  # under `strict`

    def __init__(self, what: str = "", step: int | None = None) -> None:
        self.what, self.step = what, step


class NotCompiled(Exit):
    """An exit that leaves array work to NumPy or another library: a fallback, which `strict` forbids."""

    is_forbidden = True


class LibraryStep(NotCompiled):
    """An exit from a GPU's region for a call that a library makes best, as a plan does on the processor."""

    is_forbidden = False


class NeedsValue(Exit):
    """An exit because Python needs a value that a kernel computes."""


class Overlap(Exit):
    """An exit because two arrays share memory in this call. They need not in the next."""


class Symbol:
    """Whatever a subclass does not model is an exit, so that no builtin can take a symbol for the real value."""

    __slots__ = ()

    def _opened(self, dtype: Any = None) -> Any:
        """What NumPy's functions are to be given for it. A list of numbers may become an array, of `dtype`."""
        return self

    def _value(self) -> Any:
        """The real value, for Python to look at."""
        raise Exit("a value that Python needs")

    def _length(self) -> Any:
        """What is to stand for it as an index, a bound of a slice or a length: a `Length`, or else its real value."""
        opened = self._opened()
        return self._value() if opened is self else as_lengths(opened)

    def _real(self) -> Any:
        opened = self._opened()
        return self._value() if opened is self else real(opened)

    def _lower(self, lower: Lower) -> Ref | None:
        """Has the tape build the real value. None if it cannot, so that CPython must."""
        return None

    def _exit(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Exit(f"a use of a {type(self).__name__.lower()}")

    __array__ = __bool__ = __format__ = __str__ = __len__ = __iter__ = __hash__ = __eq__ = __ne__ = _exit


def leaves(value: Any) -> Iterator[Any]:
    """Everything in nested tuples, lists and dicts."""
    kind: Any = type(value)
    if kind is dict or issubclass(kind, tuple | list):
        for item in value.values() if kind is dict else value:
            if type(item) in (tuple, list, dict) or issubclass(type(item), tuple):
                yield from leaves(item)
            else:
                yield item
    else:
        yield value


def holds_symbol(value: Any) -> bool:
    return any(issubclass(type(leaf), Symbol) for leaf in leaves(value))


def real(value: Any) -> Any:
    """`value` with each symbol in it replaced by what it stands for. Numbers become guards, and arrays exits."""
    kind: Any = type(value)
    if issubclass(kind, Symbol):
        return value._real()
    if kind is list or issubclass(kind, tuple):
        items = [real(item) for item in value]
        return items if kind is list else tuple.__new__(kind, items)
    if kind is dict:
        return {real(key): real(item) for key, item in value.items()}
    if kind is slice:
        return slice(real(value.start), real(value.stop), real(value.step))
    return value.__index__() if kind is Length else value


def as_lengths(value: Any) -> Any:
    """Like `real`, for an index or a shape, in which a `Length` may stand for an integer."""
    kind: Any = type(value)
    if issubclass(kind, Symbol):
        return value._length()
    if kind is list or issubclass(kind, tuple):
        return (list if kind is list else tuple)([as_lengths(item) for item in value])
    if kind is slice:
        return slice(as_lengths(value.start), as_lengths(value.stop), real(value.step))
    return value


def as_length(value: Any) -> int:
    """`operator.index`, except that it may give a `Length`."""
    length = value._length() if issubclass(type(value), Symbol) else value
    return length if type(length) is Length else operator.index(length)


def plain(value: Any, dtype: Any = None) -> Any:
    """`value` in the terms that composites know: traced arrays and numbers, in plain tuples and lists."""
    kind: Any = type(value)
    if issubclass(kind, Symbol):
        opened = value._opened(dtype)
        return value if opened is value else plain(opened, dtype)
    if kind is list or issubclass(kind, tuple):
        return (list if kind is list else tuple)([plain(item, dtype) for item in value])
    return as_lengths(value) if kind is slice else value
