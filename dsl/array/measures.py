"""Which of a call's lengths and integers are symbols, and the guards that go with them.

A site starts with numbers. One that has had several values in the calls that missed its tapes becomes a symbol.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from functools import reduce
from typing import Any

from ...backends.cuda.device import is_device_array
from ...kernels.ir.graph import Shape, walk
from ...kernels.ir.lengths import Assumption, Length, example, greatest, least, proves, symbol, symbols_of
from ..tape.recorder import Recorder, Ref
from ..tape.steps import ANY, StepKind, layout
from .devices import device_layout, has_device_layout
from .windows import Window, axis_order, layout_of, pinned

FEWEST_VALUES = 3  # with fewer, as with a short last batch, each gets a tape of its own
MOST_PINS = 4  # traces that assume a symbol's very value, after which it is a number again
SHORTEST = 2  # lengths 0 and 1 broadcast and vanish, so they are never symbols
LARGEST = 1 << 40  # no symbol is larger, which proves that most arithmetic on them does not overflow

_ARITHMETIC: dict[Any, Callable[..., int]] = {
    **dict.fromkeys((operator.add, operator.iadd), operator.add),
    **dict.fromkeys((operator.sub, operator.isub), operator.sub),
    **dict.fromkeys((operator.mul, operator.imul), operator.mul),
    **dict.fromkeys((operator.floordiv, operator.ifloordiv), operator.floordiv),
    **dict.fromkeys((operator.mod, operator.imod), operator.mod),
    **dict.fromkeys((int, operator.index, operator.pos), lambda n: n),
    operator.neg: operator.neg,
    operator.abs: abs,
    min: lambda *lengths: reduce(least, lengths),
    max: lambda *lengths: reduce(greatest, lengths),
}


class Variety:
    """The values that a site has seen for each length and integer."""

    def __init__(self) -> None:
        self._values: defaultdict[Hashable, set[int]] = defaultdict(set)
        self._pins: defaultdict[Hashable, set[int]] = defaultdict(set)

    def varies(self, key: Hashable, value: int, is_expected: bool = False) -> bool:
        if len(seen := self._values[key]) < FEWEST_VALUES:
            seen.add(value)
        return (is_expected or len(seen) >= FEWEST_VALUES) and len(self._pins.get(key, ())) < MOST_PINS

    def note_pin(self, key: Hashable, value: int) -> None:
        self._pins[key].add(value)


class Measures:
    """The symbols of one trace. `volatile` has the origins of the values that change too often to be guarded."""

    def __init__(self, tape: Recorder, variety: Variety, volatile: Container[int]) -> None:
        self.tape, self.variety, self.volatile = tape, variety, volatile
        self._keys: defaultdict[int, list[Hashable]] = defaultdict(list)  # what each symbol stands for
        self._axes: dict[int, int] = {}  # the symbol that the axes of each length share
        self._forms: dict[Ref, int] = {}
        self._refs: dict[Length, Ref] = {}

    def assume(self, assumption: Assumption) -> None:
        self.tape.assume(assumption)
        difference, relation = assumption
        if relation == "equal":
            held = difference - difference.terms.get((), 0)
            for key in (*self._keys.get(held, ()), *self._keys.get(-held, ())):
                self.variety.note_pin(key, example(held))

    @property
    def has_symbols(self) -> bool:
        return bool(self._keys)

    def owns(self, length: int) -> bool:
        """Whether it is known when the guards run."""
        return type(length) is not Length or all(type(atom.source) is Ref for atom in symbols_of([length]))

    def holds(self, length: int) -> bool:
        """`length >= 0`, which is assumed if a guard can check it, and must otherwise be proved."""
        return length >= 0 if self.owns(length) else proves(length)

    def ref_of(self, length: Length) -> Ref:
        """The register that holds the length as a Python integer."""
        if length not in self._refs:
            self._refs[length] = self.tape.value_of(length)
            self._forms[self._refs[length]] = length
        return self._refs[length]

    def is_measured(self, ref: Ref) -> bool:
        """Whether the value is worked out from a symbol."""
        sources = walk([ref], lambda each: each.recipe[1:]) if self.has_symbols else ()
        return any(type(self._forms.get(each)) is Length for each in sources)

    def known_length(self, ref: Ref) -> Length | None:
        """The Python integer in a register, if it is worked out from lengths and constants alone."""
        if not self._refs or type(ref.value) is not int:
            return None
        if not all(each in self._forms or each.is_constant or _operands(each) for each in self._parts(ref)):
            return None
        length = self.length_of(ref, operator.attrgetter("value"))
        return length if type(length) is Length and -LARGEST < length < LARGEST else None

    def _parts(self, ref: Ref) -> list[Ref]:
        """The steps of integer arithmetic that lead to a register, operands first."""
        return walk([ref], lambda each: () if each in self._forms else _operands(each))

    def length_of(self, ref: Ref, pin: Callable[[Ref], int]) -> int:
        """The integer in a register as a length. The parts of it that do not vary are given to `pin`."""
        for each in self._parts(ref):
            if each in self._forms:
                continue
            if operands := _operands(each):
                self._forms[each] = _ARITHMETIC[each.recipe[0]](*map(self._forms.__getitem__, operands))
            elif self._is_free(each):
                self._forms[each] = self._symbol(each, each.origin)
            else:
                self._forms[each] = int(pin(each))
        return self._forms[ref]

    def loaded(self, ref: Ref) -> int:
        """A count that comes from data. Unless it is 0 or 1, it is a symbol from the first call on."""
        if ref not in self._forms:
            is_short = ref.value < SHORTEST
            self._forms[ref] = self.tape.check_value(ref) if is_short else self._symbol(ref, ref.origin, SHORTEST)
        return self._forms[ref]

    def _is_free(self, ref: Ref) -> bool:
        is_known = ref.is_constant or self.tape.has_value_check(ref) or abs(int(ref.value)) >= LARGEST
        is_expected = ref.origin in self.volatile or self.is_measured(ref)
        return not is_known and self.variety.varies(ref.origin, int(ref.value), is_expected)

    def _symbol(self, ref: Ref, key: Hashable, low: int = -LARGEST) -> Length:
        length = self.tape.symbol(ref, low, LARGEST)
        self._keys[length].append(key)
        return length

    def window_of(self, ref: Ref, may_vary: bool) -> Window:
        """The layout of the caller's array, which is guarded."""
        numbers = window = layout_of(ref.value)
        on_device = is_device_array(ref.value)
        dtype, shape, strides, *flags = (device_layout if on_device else layout)(ref.value)
        if may_vary and not ref.is_constant:
            window = window._replace(shape=tuple(self._axis(ref, axis) for axis in range(len(shape))))
            window = window._replace(strides=self._strides(ref, window))
            shape, strides = _where_open(window.shape, shape), _where_open(window.strides, strides)
        wanted = dtype, shape, strides, *flags
        if on_device:
            self.tape.check_identity(self.tape.read(has_device_layout, ref, self.tape.constant(wanted)))
        else:
            self.tape.check(StepKind.LAYOUT, wanted, ref)
        return window if _long_axes(window, shape) == _long_axes(numbers, shape) else pinned(window)

    def _axis(self, array: Ref, axis: int) -> int:
        """Axes that are equally long share a symbol."""
        length, key = array.value.shape[axis], (array.origin, array.value.ndim, axis)
        if not self.variety.varies(key, length) or not SHORTEST <= length < LARGEST:
            return length  # type: ignore[no-any-return]
        if length in self._axes:
            self._equate(self._read(array, "shape", axis), self._axes[length])
            self._keys[self._axes[length]].append(key)
        else:
            self._axes[length] = self._symbol(self._read(array, "shape", axis), key, SHORTEST)
        return self._axes[length]

    def _strides(self, array: Ref, window: Window) -> Shape:
        """A stride that leaves no gap is a product of lengths. Any other is a symbol if it varies."""
        strides, lengths, size = list(window.strides), array.value.shape, array.value.itemsize
        gapless: dict[int, int] = {}  # the stride that would follow each axis so far, by its example
        inner = 0
        for axis in sorted(range(len(strides)), key=lambda k: (abs(window.strides[k]), lengths[k] > 1)):
            step, sign = abs(strides[axis]), -1 if strides[axis] < 0 else 1
            key = (array.origin, len(strides), axis, "stride")
            form = gapless.get(step, step)
            if (
                step not in gapless
                and max(example(inner), 1) < step < LARGEST // size
                and self.variety.varies(key, step)
            ):
                form = self._symbol(self._read(array, "strides", axis), key) * sign // size
                self.tape.assume(Assumption(form - inner - 1, "greater_equal"))
            if type(form) is Length:
                self._equate(self._read(array, "strides", axis), sign * form * size)
            strides[axis], gapless[step * lengths[axis]], inner = sign * form, form * window.shape[axis], form
        return tuple(strides)

    def _read(self, array: Ref, name: str, axis: int) -> Ref:
        tape = self.tape
        tape.check_type(array)
        return tape.read(operator.getitem, tape.read(getattr, array, tape.constant(name)), tape.constant(axis))

    def _equate(self, ref: Ref, length: int) -> None:
        self.tape.assume(Assumption(symbol(ref, ref.value) - length, "equal"))


def _operands(ref: Ref) -> tuple[Ref, ...]:
    """Those of Python's arithmetic on its own integers, which never wrap, if that is what fills the register."""
    function, *operands = ref.recipe or (None,)
    if function in (min, max) and len(operands) == 1 and operands[0].recipe[:1] == (pack,):
        operands = operands[0].recipe[1:]
    is_exact = all(type(each.value) is int and abs(each.value) < LARGEST for each in (ref, *operands))
    return tuple(operands) if is_exact and any(function is each for each in _ARITHMETIC) else ()


def pack(*items: Any) -> tuple[Any, ...]:
    return items


def _where_open(lengths: Shape, numbers: Shape) -> Shape:
    return tuple(ANY if type(length) is Length else number for length, number in zip(lengths, numbers, strict=True))


def _long_axes(window: Window, shape: Shape) -> list[int]:
    """In memory order. Lengths can hide that order, as where a stride that is a number follows one that is none."""
    return [axis for axis in axis_order(window) if shape[axis] != 1]
