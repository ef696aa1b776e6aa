"""Out of a region: the steps that build real values from symbols, and land the assignments that have waited."""

from __future__ import annotations

from collections import defaultdict
from operator import is_, setitem
from typing import Any

import numpy as np

from ...kernels.ir.lengths import Length
from ..array.symbols import Exit, Symbol
from ..tape.recorder import Ref
from ..tape.steps import StepKind
from .evaluator import Evaluator


class Lowering:
    """Gives the register that will hold a value. What is met twice is built once.

    An iterator or a closure cannot be built. The exit then goes back to the step that made it, for CPython to do.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.tape = evaluator, evaluator.tape
        self.done: dict[int, tuple[Any, Ref]] = dict(evaluator.sources)

    def __call__(self, value: Any) -> Ref:
        if id(value) not in self.done:
            if (ref := self._build(value)) is None:
                _, step = self.evaluator.births.get(id(value), (value, None))
                raise Exit("a value that only CPython can make", step)
            self.note(value, ref)
        return self.done[id(value)][1]

    def note(self, value: Any, ref: Ref) -> Ref:
        self.done[id(value)] = value, ref
        return ref

    def _build(self, value: Any) -> Ref | None:
        kind, tape = type(value), self.tape
        if issubclass(kind, Symbol):
            return value._lower(self)  # type: ignore[no-any-return]
        if kind is Length:
            return self.evaluator.trace.measures.ref_of(value)
        if issubclass(kind, tuple) or kind is slice:
            parts = (value.start, value.stop, value.step) if kind is slice else value
            refs = list(map(self, parts))
            if all(ref.is_constant and ref.value is part for ref, part in zip(refs, parts, strict=True)):
                return tape.constant(value)
            packed = tape.effect(slice if kind is slice else StepKind.TUPLE, *refs)
            return packed if kind in (tuple, slice) else tape.effect(tuple.__new__, tape.constant(kind), packed)
        if kind is list:
            made = self.note(value, tape.effect(StepKind.LIST))  # it may hold itself
            tape.effect(list.extend, made, tape.effect(StepKind.TUPLE, *map(self, value)))
            return made
        if kind is dict:
            made = self.note(value, tape.effect(dict))
            for key, item in value.items():
                tape.effect(setitem, made, self(key), self(item))
            return made
        if kind is np.ndarray:
            return tape.effect(np.ndarray.copy, tape.constant(value), tape.constant("K"))
        is_view = kind.__name__.startswith("dict_") or kind.__module__ == "collections.abc"
        # A range is left to CPython so that the length of a loop that it runs is no guard.
        if hasattr(kind, "__next__") or is_view or (kind is range and id(value) in self.evaluator.births):
            return None
        return tape.constant(value)

    def land_stores(self) -> None:
        """Every value is built before the first is assigned."""
        stores = [(function, owner, *map(self, values)) for function, owner, *values in self.evaluator.stores.values()]
        for store in stores:
            self.tape.effect(*store)
        self.guard_distinct({owner for _, owner, *_ in stores})

    def guard_distinct(self, written: set[Ref]) -> None:
        """An object that is assigned to must not, at a later call, be another that the region has looked into."""
        tape, by_type = self.tape, defaultdict(list)
        for _, ref in self.evaluator.lifted.values():
            by_type[type(ref.value)].append(ref)
        for owner in written:
            others = [
                ref
                for ref in by_type[type(owner.value)]
                if not (ref is owner or ref.is_constant is owner.is_constant is True)
            ]
            if len(others) > 3:
                tape.check_identity(tape.read(_are_distinct, *by_type[type(owner.value)]))
            else:
                for other in others:
                    tape.check_identity(tape.read(is_, owner, other))


def _are_distinct(*objects: Any) -> bool:
    return len(set(map(id, objects))) == len(objects)
