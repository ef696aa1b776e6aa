"""What a loop does to the caller's objects. It waits in variables, and lands at an exit."""

from __future__ import annotations

from collections.abc import Hashable
from operator import eq, getitem, setitem
from types import CellType
from typing import Any, NamedTuple

from ...array.symbols import Exit
from ...tape.recorder import Ref
from ...tape.steps import MISSING
from ..bytecode.listing import UNBOUND
from ..containers import OutsideList
from ..objects import Evaluation, read
from .states import contents_of, put_back
from .writing import Refusal, Restart

_EMPTY_CELL = CellType()


class Field(NamedTuple):
    """An attribute, an item or a shared variable that the loop assigns."""

    holder: Any  # the dict or the cell in which its symbol keeps the value
    place: Hashable
    first: Any
    store: tuple[Any, ...]  # the function, the owner's register, and the arguments before the value


class Stores(dict[Hashable, tuple[Any, ...]]):
    """Takes the place of the evaluator's. A field is a variable from the start, so a new one starts things again."""

    def __init__(self, machine: Evaluation) -> None:
        self.machine = machine
        self.fields: dict[Hashable, Field] = {}
        self.is_assigned: dict[Hashable, Any] = {}  # only then may it land: another thread may have assigned it

    def __setitem__(self, key: Hashable, store: tuple[Any, ...]) -> None:
        if key in self.fields:
            self.is_assigned[key] = True
            return
        super().__setitem__(key, store)
        function, owner, *arguments, _ = store
        symbol, _ = self.machine.lifted[id(owner.value)]
        try:
            if function is setitem:
                if hasattr(owner.value, "__missing__"):  # reading a key would add it
                    raise Refusal("it assigns to a dict that makes its keys on demand")
                field = symbol.assigned, arguments[0], read(self.machine, getitem, owner, arguments[0])
            elif function is setattr:
                is_empty = self.machine.tape.check_identity(read(self.machine, eq, owner, _EMPTY_CELL).ref)
                field = symbol, None, MISSING if is_empty else read(self.machine, getattr, owner, "cell_contents")
            else:
                field = symbol.slots, function.__self__, read(self.machine, function.__self__.__get__, owner)
        except (LookupError, AttributeError, ValueError):
            raise Refusal("it assigns an attribute or an item that is not there yet") from None
        self.fields[key] = Field(*field, store[:-1])
        raise Restart

    def begin(self) -> None:
        for key, (holder, place, first, _) in self.fields.items():
            put_back(holder, contents_of(holder) | {place: first})
            self.is_assigned[key] = False

    def roots(self) -> list[Any]:
        return [self.is_assigned, *(field.holder for field in self.fields.values())]


class Lists:
    """The caller's lists that the loop appends to. It may also ask for their lengths and last items."""

    def __init__(self, machine: Evaluation) -> None:
        self.machine = machine
        self.grown: dict[Ref, OutsideList] = {}
        self.tails: dict[Ref, list[Any]] = {}  # the length and the last item, if they are asked for
        self.asked: set[Ref] = set()

    def begin(self) -> None:
        for each in self.grown.values():
            each.is_read = False
        for ref in self.asked & self.grown.keys():
            length = read(self.machine, len, ref)
            has_items = self.machine.tape.check_identity(read(self.machine, bool, ref).ref)
            self.tails[ref] = [length, read(self.machine, getitem, ref, -1) if has_items else UNBOUND]

    def note(self, target: OutsideList, is_question: bool) -> list[Any] | None:
        if is_question:
            self.asked.add(target.ref)
        elif target.kind is not list or target.assigned:
            raise Exit("a list that is both assigned to and appended to")
        else:
            self.grown[target.ref] = target
        if target.ref in self.asked and target.ref in self.grown and target.ref not in self.tails:
            raise Restart
        return self.tails.get(target.ref)

    def check_unread(self, converted: set[Ref]) -> None:
        """Any other look at a growing list would see it as it was at the start."""
        if not self.grown.keys().isdisjoint(converted) or any(each.is_read for each in self.grown.values()):
            raise Refusal("it reads a list that it appends to")
