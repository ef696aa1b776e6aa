"""The calls that mean something else in a transformed function than in a region."""

from __future__ import annotations

import math
import operator
from contextlib import suppress
from functools import cache
from inspect import CO_GENERATOR, GEN_CREATED, getgeneratorstate
from types import ModuleType
from typing import Any

import numpy as np

from ..array import routing
from ..array.arrays import Traced
from ..array.operands import Method
from ..array.primitives import node_of
from ..array.symbols import Exit
from ..array.weak import weak
from ..python.containers import few
from ..python.jit import Jit
from ..python.objects import Bound, Function, Instance, Outside, Partial, key_of, opened, read
from .counting import COUNTING, CountedItems, stacked
from .equivalents import equivalent_of
from .errors import Retry
from .numbers import is_computed, on_computed
from .output import Text, call_with, only_writes, output_of
from .states import reachable
from .walker import Walker

_CACHED = type(cache(id))
_CONSUMERS = frozenset(map(id, (sum, list, tuple, sorted, min, max, math.fsum, math.prod)))
_FOLDS: dict[int, Any] = {
    id(sum): np.sum,
    id(math.fsum): np.sum,
    id(math.prod): np.prod,
    id(min): np.min,
    id(max): np.max,
}


class CallWalker(Walker):
    def call(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        callee = opened(callee)
        if only_writes(self, callee):
            self.outputs.append(output_of(Text(call_with, callee, args, kwargs)).where(self.holds()))
            return None
        if type(callee) is Bound:
            return self.call(callee.function, (callee.owner, *args), kwargs)
        if type(callee) is Partial:
            return self.call(callee.function, (*callee.args, *args), callee.kwargs | kwargs)
        if type(callee) is Jit:
            return self.call(Outside(self, self.tape.constant(callee._original)), args, kwargs)
        if type(callee) is Method and callee.name == "item" and not args and getattr(callee.owner, "size", 0) == 1:
            return weak(np.reshape(callee.owner, ())) if type(callee.owner) is Traced else callee()
        if type(callee) is Method and callee.name == "tolist" and type(callee.owner) is Traced and not args:
            return _listed(callee.owner)
        if type(callee) is Instance and callee.kind is _CACHED and callee.ref and not kwargs:
            with suppress(Exit):  # its author has said that it is pure, so a guard may call it
                return read(
                    self,
                    operator.call,
                    callee.ref,
                    *(x if type(x) is ModuleType else key_of(x) for x in map(opened, args)),
                )
        if callee is len and any(args[0] is each for each in self.growing):
            raise Retry(self.cause("the length of a list that grows"), self.rolling[-1:])
        if args and (id(callee) in _CONSUMERS or ((callee is any or callee is all) and self.is_over_array(args[0]))):
            args = (self.used_up(args[0]), *args[1:])
        if id(callee) in _FOLDS and len(args) == 1 and not kwargs:
            array = value if type(value := opened(args[0])) is Traced else stacked(value)
            if array is not None and array.ndim and (array.ndim == 1 or callee is sum):
                return _FOLDS[id(callee)](array, axis=0)
            if (callee is min or callee is max) and type(value) in (list, tuple) and len(value) > 1:
                args = tuple(value)
        if (
            (callee is any or callee is all)
            and len(args) == 1
            and (found := self.quantified(callee, args[0])) is not None
        ):
            return found
        if (found := self.by_equivalent(callee, args, kwargs)) is not NotImplemented:
            return found
        if routing.knows(callee):
            args = tuple(x if (array := stacked(x)) is None else array for x in args)
        result = COUNTING[id(callee)](*args, **kwargs) if id(callee) in COUNTING else NotImplemented
        if result is NotImplemented and not kwargs:
            result = on_computed(callee, args)
        return super().call(callee, args, kwargs) if result is NotImplemented else result

    def by_equivalent(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """NotImplemented, unless the call has an equivalent and is given something that is differentiated."""
        if not (self.tags and (equivalent := equivalent_of(callee))):
            return NotImplemented
        if not self.is_differentiated(node_of(x) for x in reachable([args, kwargs]) if type(x) is Traced):
            return NotImplemented
        if type(callee) is Function and callee.ref:
            self.tape.check_identity(callee.ref)
        return equivalent(self, *args, **kwargs)

    def quantified(self, builtin: Any, values: Any) -> Any:
        """`any` or `all` of computed truth values. None for other items."""
        array = found if type(found := opened(values)) is Traced and found.ndim == 1 else stacked(found)
        if array is None and type(found) in (list, tuple) and found and all(is_computed(opened(x)) for x in found):
            array = routing.route(np.array, (found,), {})
        return None if array is None or array.ndim != 1 else weak(getattr(np, builtin.__name__)(array))

    def inline(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = super().inline(function, args, kwargs)
        if function.code.co_flags & CO_GENERATOR:
            self.generators[id(result)] = result, result.gi_frame.f_locals["frame"]
        return result

    def is_over_array(self, values: Any) -> bool:
        """Whether it is a generator expression over an array. Going on after the first hit then does no harm."""
        _, frame = self.generators.get(id(values), (None, None))
        return (
            frame is not None
            and frame.listing.code.co_name == "<genexpr>"
            and type(frame.variables[0]) is CountedItems
            and frame.variables[0].is_array
        )

    def used_up(self, values: Any) -> Any:
        """The items of a generator, which is run as a loop that appends to a list. Anything else is left as it is."""
        generator, frame = self.generators.get(id(values), (None, None))
        if generator is None or frame is None or getgeneratorstate(generator) != GEN_CREATED:
            return values
        generator.close()
        self.collected[frame] = []
        self.walk(frame)
        return self.collected.pop(frame)


def _listed(array: Traced) -> Any:
    return [_listed(row) for row in few(array)] if array.ndim else weak(array)
