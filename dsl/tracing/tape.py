"""The tape: what a traced call did, kept as a little register program that later calls replay.

Registers start as the call's arguments. Reads and checks come first and change nothing, so a call that fails one
can try the next program. The effects follow: plans, library calls, assignments and the building of the result.
csrc/dispatch.c runs the same programs natively.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from itertools import count
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np


class Kind(IntEnum):
    CALL = 0  # target = payload(*operands)
    SAME = 1  # the two operands are one object
    EQUAL = 2  # the operand has the payload's type and value
    TYPE = 3  # the operand's exact type is the payload
    LAYOUT = 4  # the operand is an ndarray whose `layout` is the payload
    APART = 5  # the first operand's memory overlaps that of no other
    DROP = 6  # the operands are no longer needed


class Step(NamedTuple):
    """A negative operand is a constant, counted from the end of the program's constants."""

    kind: Kind
    payload: Any
    operands: tuple[int, ...]
    target: int = 0


class Program(NamedTuple):
    positional: int
    keywords: tuple[str, ...]
    registers: int
    constants: tuple[Any, ...]
    reads: tuple[Step, ...]
    effects: tuple[Step, ...]
    result: int


class Ref:
    """A register, with its value in the call being traced. A `late` one comes from an effect: no guard can see it."""

    __slots__ = ("late", "register", "value")

    def __init__(self, register: int, value: Any, late: bool) -> None:
        self.register, self.value, self.late = register, value, late


class Tape:
    """Runs steps and records them. It keeps register numbers only, so a value lives no longer than its `Ref`."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.recording = True
        self.reads: list[Step] = []
        self.effects: list[Step] = []
        self._numbers = count()
        self._constants: dict[int, Ref] = {}
        self._known: dict[tuple[Any, ...], Ref] = {}
        self._checked: set[tuple[Any, ...]] = set()
        self._last_guard: Step | None = None
        self.count = len(arguments)
        self.context_steps = 0  # the first reads, which guard the options
        self.arguments = [Ref(next(self._numbers), value, False) for value in arguments]

    def stop(self) -> None:
        """From here on steps only run, and every read is made afresh."""
        self.recording = False
        self.effects.clear()
        self._known.clear()

    def constant(self, value: Any) -> Ref:
        if not self.recording:
            return Ref(-1, value, False)
        # Equal names and numbers share a register, so that equal reads are seen to be equal.
        key = id(value) if type(value) not in (str, int) else (type(value), value)
        if key not in self._constants:
            self._constants[key] = Ref(-1 - len(self._constants), value, False)  # type: ignore[index]
        return self._constants[key]  # type: ignore[index]

    def read(self, function: Callable[..., Any], *operands: Ref) -> Ref:
        """A step that changes nothing. Reading the same thing twice is one step."""
        key = (function, *operands)
        ref = self._known.get(key)
        if ref is None:
            ref = self.make(function, *operands)
            if self.recording and not ref.late:
                self._known[key] = ref
        return ref

    def make(self, function: Callable[..., Any], *operands: Ref) -> Ref:
        """A step that changes nothing, and whose value may be a new object."""
        if not self.recording or any(operand.late for operand in operands):
            return self.do(function, *operands)
        try:
            return self._call(self.reads, function, operands)
        except Exception as error:
            # The user's code may catch this, and then the rest of the tape holds only if the step fails again.
            raised = self._call(self.reads, _error_of, (self.constant(function), *operands))
            self.check_same(raised, self.constant(type(error)))
            raise

    def do(self, function: Callable[..., Any], *operands: Ref) -> Ref:
        try:
            return self._call(self.effects, function, operands)
        except BaseException:
            self.stop()
            raise

    def _call(self, steps: list[Step], function: Callable[..., Any], operands: tuple[Ref, ...]) -> Ref:
        value = function(*[operand.value for operand in operands])
        ref = Ref(next(self._numbers), value, steps is self.effects)
        if self.recording:
            steps.append(Step(Kind.CALL, function, tuple([operand.register for operand in operands]), ref.register))
        return ref

    def check(self, kind: Kind, payload: Any, *operands: Ref) -> None:
        registers = tuple([operand.register for operand in operands])
        if self.recording and max(registers) >= 0 and (kind, registers) not in self._checked:
            self._checked.add((kind, registers))
            steps = self.effects if any(operand.late for operand in operands) else self.reads
            steps.append(Step(kind, payload, registers))

    def check_type(self, ref: Ref) -> None:
        self.check(Kind.TYPE, type(ref.value), ref)

    def check_same(self, ref: Ref, other: Ref) -> None:
        if ref is not other:
            self.check(Kind.SAME, None, ref, other)

    def check_identity(self, ref: Ref) -> None:
        self.check_same(ref, self.constant(ref.value))

    def check_value(self, ref: Ref) -> None:
        if self.recording and isinstance(ref.value, float | complex | np.inexact):
            self.check_type(ref)
            ref = self.read(_bits, ref)  # -0.0 is not 0.0, and NaN is NaN
        self.check(Kind.EQUAL, ref.value, ref)

    def expect(self, ref: Ref) -> None:
        """A guard on a late value. The effects so far join the reads, so they must change nothing."""
        self._last_guard = Step(Kind.EQUAL, ref.value, (ref.register,))
        self.effects.append(self._last_guard)

    def has_value_check(self, ref: Ref) -> bool:
        return (Kind.EQUAL, (ref.register,)) in self._checked

    def repeat(self, start: int, carried: list[tuple[Ref, Ref]], kept: list[Ref], times: int) -> list[Ref] | None:
        """Runs the effects from number `start` on, `times` more, as one step. None if a value that they need is gone.

        Each pair is a value that they began with, and the one that they made in its place. Gives the last of those.
        """
        steps = self.effects[start:]
        made = [step.target for step in steps if step.kind is Kind.CALL]
        taken, given = [old.register for old, _ in carried], [new.register for _, new in carried]
        fixed = sorted({operand for step in steps for operand in step.operands}.difference(made, taken))
        known = {
            ref.register: ref for ref in (*self.arguments, *self._constants.values(), *self._known.values(), *kept)
        }
        if not set(given) <= set(made) or not set(fixed) <= set(known):
            return None
        steps.append(Step(Kind.CALL, pack, tuple(given), next(self._numbers)))
        number = {register: k for k, register in enumerate([*fixed, *taken, *made, steps[-1].target])}
        steps = [
            Step(s.kind, s.payload, tuple(map(number.__getitem__, s.operands)), number.get(s.target, 0)) for s in steps
        ]
        lap, result = FastDispatcher(), len(number) - 1
        lap._add(Program(len(fixed) + len(taken), (), len(number), (), (), _with_drops(steps, result), result), 1)
        operands = [known[register] for register in fixed] + [new for _, new in carried]
        values = self.do(partial(_repeated, lap, times, len(fixed)), *operands)
        return [self.do(itemgetter(k), values) for k in range(len(carried))]

    def finish(self) -> None:
        self.arguments.clear()
        self._known.clear()

    def constants(self) -> tuple[Any, ...]:
        return tuple(ref.value for ref in reversed(self._constants.values()))

    def program(self, positional: int, keywords: tuple[str, ...], result: Ref) -> Program:
        effects = _with_drops(self.effects, result.register)
        guards = next((k + 1 for k, step in enumerate(effects) if step is self._last_guard), 0)
        reads, registers = (*self.reads, *effects[:guards]), next(self._numbers)
        return Program(positional, keywords, registers, self.constants(), reads, effects[guards:], result.register)


def pack(*items: Any) -> tuple[Any, ...]:
    return items


def _repeated(lap: Callable[..., Any], times: int, fixed: int, *values: Any) -> tuple[Any, ...]:
    same, carried = values[:fixed], values[fixed:]
    for _ in range(times):
        carried = lap(*same, *carried)
    return carried


def _with_drops(effects: list[Step], result: int) -> tuple[Step, ...]:
    """Lets go of each value that an effect made as soon as its last user has run."""
    unneeded = {step.target for step in effects if step.kind is Kind.CALL} - {result}
    backwards: list[Step] = []
    for step in reversed(effects):
        touched = (*step.operands, step.target) if step.kind is Kind.CALL else step.operands
        last_uses = unneeded.intersection(touched)
        unneeded -= last_uses
        if last_uses and backwards:
            backwards.append(Step(Kind.DROP, None, tuple(last_uses)))
        backwards.append(step)
    return tuple(reversed(backwards))


def _bits(number: Any) -> bytes:
    return np.asarray(number).tobytes()


def _error_of(function: Callable[..., Any], *operands: Any) -> type[Exception] | None:
    try:
        function(*operands)
    except Exception as error:
        return type(error)
    return None


def layout(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides, array.flags.aligned, array.flags.writeable


def _registers_if_it_applies(program: Program, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any] | None:
    if program.positional != len(args) or program.keywords != tuple(kwargs):
        return None
    registers = [*args, *kwargs.values(), *[None] * (program.registers - len(args) - len(kwargs)), *program.constants]
    try:
        return registers if all(_run(step, registers) for step in program.reads) else None
    except Exception:
        return None


def _run(step: Step, registers: list[Any]) -> bool:
    kind, payload, operands, target = step
    values = [registers[operand] for operand in operands]
    match kind:
        case Kind.CALL:
            registers[target] = payload(*values)
        case Kind.SAME:
            return values[0] is values[1]
        case Kind.EQUAL:
            return type(values[0]) is type(payload) and bool(values[0] == payload)
        case Kind.TYPE:
            return type(values[0]) is payload
        case Kind.LAYOUT:
            return type(values[0]) is np.ndarray and layout(values[0]) == payload
        case Kind.APART:
            return not any(np.may_share_memory(values[0], other) for other in values[1:])
        case Kind.DROP:
            for operand in operands:
                registers[operand] = None
    return True


class Dispatcher:
    """A callable that replays the first of its programs that applies, and otherwise calls its own `_miss`."""

    def __init__(self) -> None:
        self._programs: tuple[Program, ...] = ()

    def _add(self, program: Program, limit: int) -> None:
        self._programs = (program, *self._programs[: limit - 1])

    def _clear(self) -> None:
        self._programs = ()

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        programs = self._programs
        for rank, program in enumerate(programs):
            registers = _registers_if_it_applies(program, args, kwargs)
            if registers is None:
                continue
            if rank and programs is self._programs:
                self._programs = (program, *programs[:rank], *programs[rank + 1 :])
            for step in program.effects:
                if not _run(step, registers):
                    raise RuntimeError("a library call changed the type or the layout of its result between two calls")
            return registers[program.result]
        return self._miss(*args, **kwargs)


if TYPE_CHECKING:
    FastDispatcher = Dispatcher
else:
    try:
        from ._dispatch import Dispatcher as FastDispatcher
    except ImportError:  # the extension is optional
        FastDispatcher = Dispatcher
