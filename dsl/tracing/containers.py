"""The mirror of a list, a dict or a long tuple that came from outside."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import lifting, lowering, mirrors, places, proxies, routing
from .tape import Ref
from .trace import Trace, begin_operation

LONGEST_OPENED = 32  # numbers; a longer list is converted by NumPy in one step, and not read item by item

_READERS = ("copy", "index", "count")
_VIEWS = ("keys", "values", "items")
_READING_OPERATORS = (
    "__add__", "__radd__", "__mul__", "__rmul__", "__or__", "__ror__", "__eq__", "__ne__", "__lt__", "__le__", "__gt__",
    "__ge__", "__repr__", "__str__", "__format__", "__copy__", "__contains__", "__hash__",
)  # fmt: skip


class Container(mirrors.Mirror):
    def __init__(self, trace: Trace, ref: Ref) -> None:
        super().__init__(trace, ref)
        self._is_dict = isinstance(ref.value, dict)
        self._assigned: dict[Any, None] = {}  # keys
        self._appended = False
        self._shadow: Any = None  # the copy that a dict's views look at

    def forget(self) -> None:
        super().forget()
        self._assigned, self._appended = {}, False

    def _catch_up(self) -> dict[Any, Any]:
        """A list that grows has a new length at each call, so reading it again cannot be guarded."""
        self.refresh()
        if self._appended:
            self.foreign(len, name="append, and then a read")
        return self.known

    def length(self) -> int:
        self._catch_up()
        return super().length()

    def _keys(self) -> list[Any]:
        self._catch_up()
        if not self._is_dict:
            return list(range(self.length()))
        keys = self.read(tuple)
        self.trace.tape.check_value(keys)
        if not self.trace.eager and not all(isinstance(leaf, lifting.CONSTANT) for leaf in routing.leaves(keys.value)):
            return list(self.escape("a dict whose keys are objects"))
        return list(dict.fromkeys((*keys.value, *self._assigned)))

    def _has(self, key: Any) -> bool:
        return key in self._catch_up() or bool(self.lifted(operator.contains, key))

    def _position(self, index: Any) -> int:
        position = operator.index(index)
        return position + self.length() if -self.length() <= position < 0 else position

    def _item(self, key: Any) -> Any:
        begin_operation()  # so that a loop over a long list is noticed
        known = self._catch_up()
        if not self._is_dict and (type(key) is not int or key < 0):
            key = self._position(key)
        if key in known:
            return known[key]
        item = self.lifted(operator.getitem, key)
        if not self.trace.eager:
            known[key] = item
        return item

    def _set_item(self, key: Any, value: Any) -> None:
        self._catch_up()
        if not self._is_dict:
            key = self._position(key)
            if not 0 <= key < self.length():
                raise IndexError("list assignment index out of range")
        self.trace.assigns_items = True
        self.assign(("item", key), operator.setitem, key, value)
        if not self.trace.eager:
            self.known[key], self._assigned[key] = value, None
        if self._shadow is not None:
            self._shadow[key] = value

    def _append(self, value: Any) -> None:
        self.refresh()
        self.trace.assigns_items = True
        self.assign(object(), list.append, value)
        self._appended = not self.trace.eager

    def _iterate(self) -> Iterator[Any]:
        position = 0
        while position < self.length():
            yield self._item(position)
            position += 1

    def _copy(self) -> Any:
        """A container of the traced code's own, with the same contents."""
        keys = self._keys()
        items = map(self._item, keys)
        return type(self.value)(zip(keys, items, strict=True) if self._is_dict else items)

    def _live_copy(self) -> Any:
        """A copy that follows later assignments."""
        copy = self._copy()
        if self._shadow is not None and list(copy) == list(self._shadow):
            self._shadow.update(copy)
        else:
            self._shadow = copy
        return self._shadow

    def opened(self) -> Any:
        if self._is_dict:
            return self.proxy
        self._catch_up()
        if self.length() > LONGEST_OPENED and not self.trace.assigns_items and self.ref is not None:
            first = self.value[0]
            if type(first[0] if type(first) in (list, tuple) and first else first) in (
                bool,
                int,
                float,
                complex,
                np.float64,
            ):
                return lifting.lift(self.trace, self.trace.tape.make(np.array, self.ref))
        return self._copy()

    def real(self) -> Any:
        return lowering.real(self._copy()) if self.is_live() else self.value

    def attribute(self, name: str) -> Any:
        getattr(self.value, name)
        if name in _READERS or name in _VIEWS:
            return getattr(self._live_copy() if name in _VIEWS else self._copy(), name)
        if name == "get":
            return lambda key, default=None: (
                self.proxy[key] if self.special("__contains__", operator.contains, (key,)) else default
            )
        if name == "append":
            return self._append
        if name == "update":
            return self._update
        return self.foreign_method(name) if callable(getattr(self.value, name)) else getattr(self.value, name)

    def _update(self, /, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self.proxy[key] = value

    def special(self, name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        if name in ("__len__", "__bool__"):
            self._catch_up()
            return function(self._keys() if self._assigned else range(self.length()))
        if name == "__iter__":
            return iter(self._keys()) if self._is_dict else self._iterate()
        if name == "__reversed__":
            return reversed(self._keys()) if self._is_dict else map(self._item, reversed(self._keys()))
        if name in ("__getitem__", "__setitem__") or (name == "__contains__" and self._is_dict):
            if not any(map(proxies.is_proxy, routing.leaves(args[:1]))):
                return self._subscript(name, lowering.real(args[0]), *args[1:])
        elif name == "__radd__" and type(args[0]) is list and places.is_in_place():
            return NotImplemented  # so that the list is extended, and not replaced
        elif name in _READING_OPERATORS:
            others = [proxies.mirror_of(x) if proxies.is_proxy(x) else x for x in args]
            return function(
                self._copy(), *(o._copy() if type(o) is Container else x for o, x in zip(others, args, strict=True))
            )
        return self.foreign(function, *args)

    def _subscript(self, name: str, key: Any, *value: Any) -> Any:
        is_slice = type(key) is slice and not self._is_dict
        if name == "__contains__":
            return self._has(key)
        if name == "__getitem__":
            return type(self.value)(map(self._item, self._keys()[key])) if is_slice else self._item(key)
        if is_slice or type(self.value) is tuple:
            return self.foreign(operator.setitem, key, *value)
        return self._set_item(key, *value)
