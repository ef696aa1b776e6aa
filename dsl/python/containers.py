"""Symbols for the caller's lists and dicts. Items are read as they are wanted, and assignments wait for the end."""

from __future__ import annotations

import marshal
import operator
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np

from ..array.arrays import is_array, outside_array
from ..array.scalars import calculate, is_quantity, number
from ..array.symbols import Exit, Lower, Symbol
from ..tape.recorder import Ref
from ..tape.steps import MISSING
from .objects import Evaluation, Outside, key_of, read

MOST_ITEMS = 1024  # that a builtin may be given, or that a container may have, within a region
MOST_ARRAYS = 128  # in a list that a function of NumPy's is given; it is quicker to copy more than to guard them
MOST_PARTS = 4  # arrays; a longer list is left to NumPy as soon as its length has changed
LONGEST_OPENED = 32  # numbers; a longer list is converted by NumPy in one step, and not read item by item


class _Container(Symbol):
    def __init__(self, machine: Evaluation, ref: Ref) -> None:
        self.machine, self.ref, self.kind = machine, ref, type(ref.value)
        self.assigned: dict[Any, Any] = {}

    def _assign(self, key: Any, value: Any) -> None:
        self.assigned[key] = value
        _, _, first, *_ = self.machine.stores.get((self.ref, key), (None, None, key))  # 1.0 does not replace the key 1
        self.machine.stores[self.ref, key] = operator.setitem, self.ref, first, value

    def _lower(self, lower: Lower) -> Ref:
        return self.ref

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self.assigned) or self.machine.trace.pin(self.machine.tape.read(bool, self.ref))


class OutsideDict(_Container, MutableMapping[Any, Any]):
    def get(self, key: Any, default: Any = None, /) -> Any:
        key = key_of(key)
        if key in self.assigned:
            return self.assigned[key]
        if key not in self.ref.value:
            self.machine.tape.check_identity(read(self.machine, operator.contains, self.ref, key).ref)
            return default
        # A `defaultdict` would add the key, if it were missing at a later call.
        if hasattr(self.kind, "__missing__"):
            self.machine.tape.check_identity(read(self.machine, operator.contains, self.ref, key).ref)
        return read(self.machine, operator.getitem, self.ref, key)

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key, MISSING)) is MISSING:
            raise Exit("a key that is made on demand") if hasattr(self.kind, "__missing__") else KeyError(key_of(key))
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key, MISSING) is not MISSING

    def __setitem__(self, key: Any, value: Any) -> None:
        self._assign(key_of(key), value)

    def __delitem__(self, key: Any) -> None:
        raise Exit("taking an item out of a dict")

    def _keys(self) -> list[Any]:
        tape = self.machine.tape
        if len(self.ref.value) > MOST_ITEMS:
            raise Exit("a long dict")
        keys = tape.read(tuple, self.ref)
        try:  # equal keys such as 2 and 2.0 have other bytes
            is_text = all(type(key) is str for key in keys.value)
            self.machine.trace.pin(keys if is_text else tape.read(marshal.dumps, keys, tape.constant(2)))
        except ValueError:
            raise Exit("a key that is an object") from None
        return list(dict.fromkeys((*keys.value, *self.assigned)))

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return self._while_unchanged(self._keys(), len(self.assigned))

    def _while_unchanged(self, keys: list[Any], assigned: int) -> Iterator[Any]:
        for key in (*keys, MISSING):
            if len(self.assigned) != assigned and len(self._keys()) != len(keys):
                raise RuntimeError("dictionary changed size during iteration")
            assigned = len(self.assigned)
            if key is not MISSING:
                yield key

    def __len__(self) -> int:  # type: ignore[override]
        return len(self._keys())


class OutsideList(_Container, Sequence[Any]):
    """Or a long tuple. Appending needs no guard on its length, so that a list which grows at each call stays warm."""

    def __init__(self, machine: Evaluation, ref: Ref) -> None:
        super().__init__(machine, ref)
        self.appended: list[Any] = []
        self.is_read = False

    def _length_before(self) -> int:
        self.is_read = True
        return int(self.machine.trace.pin(self.machine.tape.read(len, self.ref)))

    def length(self) -> Any:
        """As a number, which is not guarded until Python needs it."""
        before = number(self.machine.tape.read(len, self.ref))
        return calculate(operator.add, before, len(self.appended)) if self.appended else before

    def __len__(self) -> int:  # type: ignore[override]
        return self._length_before() + len(self.appended)

    def __bool__(self) -> bool:  # type: ignore[override]
        self.is_read = True
        return bool(self.appended) or super().__bool__()

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return self.kind(self[k] for k in few(range(len(self))[index]))
        index = operator.index(index)
        if -len(self.appended) <= index < 0:
            return self.appended[index]
        if index < 0 and not self.assigned:
            return self._item(index + len(self.appended))
        if index < 0 or self.appended:
            index = range(len(self))[index]
            if index >= self._length_before():
                return self.appended[index - self._length_before()]
        return self.assigned[index] if index in self.assigned else self._item(index)

    def _item(self, index: int) -> Outside:
        self.is_read |= index < 0
        item = read(self.machine, operator.getitem, self.ref, index)
        self.machine.trace.data.add(item.ref.origin)
        return item

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if len(self.ref.value) > MOST_ITEMS:
            raise Exit("a long list")
        position = 0
        while position < len(self):
            yield self[position]
            position += 1

    def __reversed__(self) -> Iterator[Any]:
        return (self[position] for position in few(reversed(range(len(self)))))

    def __setitem__(self, index: Any, value: Any) -> None:
        if type(index) is slice or self.kind is tuple or self.appended:
            raise Exit("an assignment that rearranges a list")
        self._assign(range(len(self))[operator.index(index)], value)

    def append(self, value: Any, /) -> None:
        if self.machine.trace.loop:
            return self.machine.trace.loop.append(self, value)
        self.machine.stores[self.ref, "append", len(self.appended)] = list.append, self.ref, value
        self.appended.append(value)

    def pop(self, index: int = -1, /) -> Any:
        if not self.appended or index != -1:
            raise Exit("taking an item out of a list")
        del self.machine.stores[self.ref, "append", len(self.appended) - 1]
        return self.appended.pop()

    def _opened(self, dtype: Any = None) -> Any:
        items, self.is_read = self.ref.value, True
        first = items[0][0] if items and type(items[0]) in (list, tuple) and items[0] else next(iter(items), None)
        if len(items) > MOST_ARRAYS and not is_quantity(first):
            raise Exit("a long list of arrays")
        if len(items) > MOST_PARTS and not is_quantity(first):
            # Such a list has mostly been filled by a loop. Each length would need a kernel of its own, only to copy.
            self.machine.trace.data.add(self.machine.tape.read(len, self.ref).origin)
        if len(items) <= LONGEST_OPENED or not is_quantity(first):
            return self.kind(self)
        # Its rows may be lists that have been assigned to.
        if any(owner is self.ref or first is not items[0] for _, owner, *_ in self.machine.stores.values()):
            raise Exit("a long list that has been changed")
        tape = self.machine.tape
        array = tape.make(np.array, self.ref, tape.constant(dtype))
        if not is_array(array.value):
            raise Exit("a long list of more than numbers")
        return outside_array(array)

    def _value(self) -> Any:
        raise Exit("a long list")


def few(items: Iterable[Any]) -> Iterator[Any]:
    """A builtin's loop has no instructions to count, so its items are counted."""
    for count, item in enumerate(items):
        if count == MOST_ITEMS:
            raise Exit("a long sequence")
        yield item
