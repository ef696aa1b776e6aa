"""The ways out of a routine. Each is a small tape, which makes frames of the values that the routine hands over."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np

from ....backends.cpu.routines import Kind, WordForm
from ....kernels.ir.graph import Node, cast, length_value
from ...array.arrays import Traced
from ...array.primitives import node_of
from ...array.scalars import Number
from ...array.symbols import Exit
from ...tape.dispatcher import Dispatcher
from ...tape.recorder import Recorder, Ref
from ...tape.steps import JUMP, Step, StepKind, Tape
from ..bytecode.flow import live_at
from ..bytecode.listing import NULL, UNBOUND
from ..clone import Clone
from ..frames import Frame
from ..lowering import Lowering
from .effects import Stores
from .forms import Either, fields_of
from .integers import Varying
from .memory import MemoryBlock
from .paths import SavedState
from .states import restore
from .walker import BodyWalker

_SKIP = slice  # takes two or three arguments, does nothing to them, and runs no bytecode


class SingleTape(Dispatcher):
    """One tape, with no guard."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._add(tape, 1)

    def _throw(self, error: BaseException, *values: Any) -> Any:
        raise error


class Handing(Lowering):
    """Builds values from what the routine hands over, and from registers of the loop's own tape."""

    def __init__(self, walker: BodyWalker) -> None:
        super().__init__(walker)
        self.walker = walker
        self.steps = self.tape.effects = []
        self.forms: list[WordForm] = []
        self.words: list[Node] = []
        self.handed: list[Ref] = []

    def take(self, form: WordForm, *words: Node) -> Ref:
        self.forms.append(form)
        self.words += words
        self.handed.append(self.tape.register())
        return self.handed[-1]

    def _build(self, value: Any) -> Ref | None:
        kind, tape = type(value), self.tape
        if kind is Number and type(value._ref) is Varying:
            dtype = np.dtype(value.__class__)
            return self.take(WordForm(Kind.PYTHON_NUMBER, dtype), cast(value._ref.node, dtype))
        if kind is Either:
            options = tape.effect(StepKind.TUPLE, *(self(value.options.get(k)) for k in range(max(value.options) + 1)))
            return tape.effect(
                operator.getitem, options, self.take(WordForm(Kind.NUMPY_SCALAR, value.tag.dtype), value.tag)
            )
        if kind is not Traced:
            return super()._build(value)
        block, window = value._storage, value._window
        if type(block) is not MemoryBlock:
            if value.shape:
                return None
            scalar = self.take(WordForm(Kind.NUMPY_SCALAR, value.dtype), node_of(value))
            return scalar if value._scalar else tape.effect(np.asarray, scalar)
        if block.swapped:
            return None
        form = WordForm(Kind.ARRAY, block.dtype, value.ndim, window.writeable)
        array = self.take(form, block.memory, *map(length_value, fields_of(value)))
        return tape.effect(getattr, array, self(window.part)) if window.part else array

    def wanted(self, result: Ref) -> set[int]:
        """The registers of the loop's own tape that the steps read."""
        used = {result.register, *(operand for step in self.steps for operand in step.operands)}
        made = {step.target for step in self.steps} | {ref.register for ref in self.handed}
        return {register for register in used - made if register >= 0}

    def dispatcher(self, result: Ref, passed: Sequence[int]) -> SingleTape:
        numbers = [*passed, *(ref.register for ref in self.handed), *(step.target for step in self.steps)]
        new = {old: k for k, old in enumerate(numbers)}
        steps = [Step(s.kind, s.payload, tuple(new.get(x, x) for x in s.operands), new[s.target]) for s in self.steps]
        count, last = len(passed) + len(self.handed), new.get(result.register, result.register)
        return SingleTape(
            Tape(count, (), len(numbers), self.tape.constants(steps, last), (), (), tuple(steps), last, _never)
        )


def _never(*args: Any) -> Any:
    raise AssertionError("a tape with no guard has failed")


def way_out(walker: BodyWalker, snapshot: SavedState, clone_of: Callable[[Frame], Clone]) -> tuple[Handing, Ref]:
    """The jump to the outermost frame. A frame that is in a call calls, in its place, the jump to the next frame."""
    restore(snapshot.state)
    lower, tape = Handing(walker), walker.tape
    error, jump = tape.register(), None
    lower(snapshot.iterator)
    for frame, point, stack in reversed(snapshot.frames):
        clone, values = clone_of(frame), [value for value in stack if value is not NULL]
        stretch = clone.stretch(point, point)
        place, variables = tape.constant(clone.resumption(stretch)), _variables(lower, frame, point, clone)
        if jump is None:  # the error, if a signal handler has raised one, is raised here
            places = place.value, clone.resumption(stretch._replace(points=frozenset(), raises=True))
            place = tape.effect(
                operator.getitem, tape.constant(places), tape.effect(operator.is_not, error, lower(None))
            )
            refs = [*map(lower, values), error]
        else:
            count, names = frame.listing.instructions[point].argument
            count = sum(value is not NULL for value in stack[-count - 2 :]) - 1
            onward = tape.effect(MethodType, tape.constant(_jumper(count, names)), jump)
            refs = [*map(lower, values[: len(values) - count - 1]), onward, *[lower(None)] * count]
        jump = tape.effect(StepKind.LIST, tape.constant(JUMP), place, *variables, *refs)
    assert jump is not None
    _land(lower, walker.stores)  # type: ignore[arg-type]
    lower.handed.append(error)
    return lower, jump


def _variables(lower: Handing, frame: Frame, point: int, clone: Clone) -> list[Ref]:
    """An array that nothing will read is not worth making."""
    live, refs = live_at(frame.listing, point), list[Ref]()
    for slot in clone.states[point].slots:
        value = frame.variables[slot]
        is_costly = type(value) is Traced and not value._scalar and id(value) not in lower.evaluator.sources
        try:
            refs.append(lower(UNBOUND if is_costly and slot not in live else value))
        except Exit:
            if slot in live:
                raise
            refs.append(lower(UNBOUND))
    return refs


def _jumper(count: int, names: tuple[str, ...]) -> SingleTape:
    """Takes a jump, and then any arguments of the call that it stands in for."""
    tape = Recorder([None] * (1 + count), names)
    return SingleTape(tape.tape(tape.arguments[0], _never))


def _land(lower: Handing, stores: Stores) -> None:
    tape, landing = lower.tape, list[tuple[Any, ...]]()
    for key, (holder, place, _, (function, owner, *arguments)) in stores.fields.items():
        if (is_assigned := stores.is_assigned[key]) is not False:
            value = holder.contents if place is None and not isinstance(holder, dict) else holder[place]
            chosen = tape.effect(operator.getitem, tape.constant((_SKIP, function)), lower(is_assigned))
            landing.append((operator.call, chosen, owner, *map(lower, (*arguments, value))))
    for step in landing:
        tape.effect(*step)
