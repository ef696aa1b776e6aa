"""Writes a tape. Guards are run as they are written, since they change nothing. Trials and effects are not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from operator import getitem
from typing import Any

import numpy as np

from ...backends.cpu.formula import formula
from ...kernels.ir.lengths import Assumption, Length, symbol, symbols_of
from .steps import Step, StepKind, Tape


class Ref:
    """A register. One that a guard fills has the `value` that it holds in the call at hand.

    Its `origin` tells how that value is reached, and is the same on any tape that reaches it in that way. Its
    `recipe` is the function that gives it, and that function's operands.
    """

    __slots__ = ("origin", "recipe", "register", "value")

    def __init__(self, register: int, value: Any = None, origin: int = 0, recipe: tuple[Any, ...] = ()) -> None:
        self.register, self.value, self.origin, self.recipe = register, value, origin, recipe

    @property
    def is_constant(self) -> bool:
        return self.register < 0


class Recorder:
    def __init__(self, arguments: Sequence[Any], keywords: tuple[str, ...] = ()) -> None:
        """The last of `arguments` are those that `keywords` name."""
        self.guards: list[Step] = []
        self.trials: list[Step] = []
        self.effects: list[Step] = []
        self.keywords = keywords
        self._numbers = count()
        self._constants: dict[Any, Ref] = {}
        self._reads: dict[tuple[Any, ...], Ref] = {}
        self._checked: set[tuple[Any, ...]] = set()
        self._assumptions: dict[Assumption, bool] = {}
        self.arguments = [Ref(next(self._numbers), value, k) for k, value in enumerate(arguments)]
        self.filled = list(self.arguments)  # the registers that have a value already

    def release(self) -> None:
        """Lets go of the call's values at once. Symbols refer to each other, and would keep them until a collection."""
        for ref in self.filled:
            ref.value, ref.recipe = None, ()

    def constant(self, value: Any) -> Ref:
        # Equal names and numbers share a register, so that equal reads are seen to be equal.
        key = (type(value), value) if type(value) in (str, int) else id(value)
        if key not in self._constants:
            self._constants[key] = Ref(-1 - len(self._constants), value, hash(key))
        return self._constants[key]

    def register(self) -> Ref:
        """One that a step is yet to fill."""
        return Ref(next(self._numbers))

    # Guards

    def read(self, function: Callable[..., Any], *operands: Ref) -> Ref:
        """A call that changes nothing. Reading the same thing twice is one step."""
        key = (function, *operands)
        if key not in self._reads:
            self._reads[key] = self.make(function, *operands)
        return self._reads[key]

    def make(self, function: Callable[..., Any], *operands: Ref) -> Ref:
        """A call that changes nothing, and whose value is to be an object of its own."""
        value = function(*[operand.value for operand in operands])
        origin = hash((getattr(function, "__name__", ""), *[operand.origin for operand in operands]))
        self.filled.append(Ref(next(self._numbers), value, origin, (function, *operands)))
        return self.add(self.guards, function, *operands, target=self.filled[-1])

    def check(self, kind: StepKind, payload: Any, *operands: Ref) -> None:
        registers = tuple([operand.register for operand in operands])
        if max(registers) >= 0 and (kind, registers) not in self._checked:
            self._checked.add((kind, registers))
            self.guards.append(Step(kind, payload, registers))

    def check_type(self, ref: Ref) -> None:
        self.check(StepKind.TYPE, type(ref.value), ref)

    def check_same(self, ref: Ref, other: Ref) -> None:
        if ref is not other:
            self.check(StepKind.SAME, None, ref, other)

    def check_identity(self, ref: Ref) -> Any:
        """Later calls must have this very object, which is returned."""
        self.check_same(ref, self.constant(ref.value))
        return ref.value

    def check_value(self, ref: Ref) -> Any:
        """Later calls must have an equal value of the same type. The present one is returned."""
        checked = ref
        if isinstance(ref.value, float | complex | np.inexact):
            self.check_type(ref)
            checked = self.read(_bits, ref)  # -0.0 is not 0.0, and NaN is NaN
        self.check(StepKind.EQUAL, checked.value, checked)
        return ref.value

    def has_value_check(self, ref: Ref) -> bool:
        return (StepKind.EQUAL, (ref.register,)) in self._checked

    # Lengths

    def symbol(self, ref: Ref, low: int, high: int) -> Length:
        """The integer in a register, which at later calls may be any from `low` to `high`."""
        length = symbol(ref, int(ref.value), [low], [high])
        for margin in (length - low, high - length):
            self.assume(Assumption(margin, "greater_equal"))
        return length

    def assume(self, assumption: Assumption) -> None:
        """Assumptions are checked together, by the last guard unless one before it relies on them."""
        self._assumptions.setdefault(assumption, False)

    def check_assumptions(self) -> None:
        if unchecked := [assumption for assumption, is_checked in self._assumptions.items() if not is_checked]:
            self.values_of((), unchecked)
            self._assumptions.update(dict.fromkeys(unchecked, True))

    def values_of(self, lengths: Sequence[int], checks: Sequence[Assumption] = ()) -> Ref:
        """The tuple of their values at each call."""
        symbols = symbols_of([*lengths, *(check.difference for check in checks)])
        values = self.make(formula(symbols, lengths, checks), *(atom.source for atom in symbols))
        self.check(StepKind.TYPE, tuple, values)
        return values

    def value_of(self, length: Length) -> Ref:
        (atom, *others) = symbols_of([length])
        if not others and length.terms == {(atom,): 1} and type(atom.source.value) is int:
            return atom.source  # type: ignore[no-any-return]
        return self.read(getitem, self.values_of([length]), self.constant(0))

    # Steps that wait for the call

    def add(self, phase: list[Step], function: Any, *operands: Ref, target: Ref | None = None) -> Ref:
        """`function` may also be `StepKind.TUPLE` or `StepKind.LIST`."""
        target = target or self.register()
        kind = function if type(function) is StepKind else StepKind.CALL
        phase.append(Step(kind, function, tuple([operand.register for operand in operands]), target.register))
        return target

    def insist(self, ref: Ref) -> None:
        """The trials go on only if the register holds True."""
        self.trials.append(Step(StepKind.EQUAL, True, (ref.register,)))

    def effect(self, function: Any, *operands: Ref) -> Ref:
        return self.add(self.effects, function, *operands)

    def tape(self, result: Ref | None, otherwise: Callable[..., Any]) -> Tape:
        self.check_assumptions()
        phases = [self.guards, *((self.trials, self.effects) if result else ((), ()))]
        guards, trials, effects = map(tuple, _without_idle_reads(phases, result))
        positional, registers = len(self.arguments) - len(self.keywords), next(self._numbers)
        last = result.register if result else None
        constants = self.constants((*guards, *trials, *effects), last)
        return Tape(positional, self.keywords, registers, constants, guards, trials, effects, last, otherwise)

    def constants(self, steps: Sequence[Step], result: int | None) -> tuple[Any, ...]:
        """For a tape of these steps, which keeps alive only those that it uses."""
        used = {result, *(operand for step in steps for operand in step.operands)}
        return tuple(ref.value if ref.register in used else None for ref in reversed(self._constants.values()))


def _without_idle_reads(phases: Sequence[Sequence[Step]], result: Ref | None) -> Sequence[Sequence[Step]]:
    """A read that nothing uses must stay if its failing would be the user's error. With no result it cannot be."""
    if result is not None:
        return phases
    kept: list[Step] = []
    needed: set[int] = set()
    for step in reversed(phases[0]):
        if step.kind > StepKind.LIST or step.target in needed:
            kept.append(step)
            needed.update(step.operands)
    return kept[::-1], (), ()


def _bits(number: Any) -> bytes:
    return np.asarray(number).tobytes()
