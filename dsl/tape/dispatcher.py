"""Runs tapes, and follows their jumps. csrc/dispatch.c does the same natively, and is used where it could be built."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import ReferenceType

import numpy as np

from .steps import JUMP, MISMATCHES, MISSING, Step, StepKind, Tape, has_layout


class PortableDispatcher:
    """A callable that runs the first of its tapes that applies. If none does, `_miss` makes one.

    A jump leads to another dispatcher, to a weak reference to one, or to an object whose `function` takes the jump's
    list. An error on the way there, such as a Ctrl-C, is given to its `_throw`, which jumps into the user's handler.
    """

    def __init__(self) -> None:
        self._tapes: tuple[Tape, ...] = ()

    def _add(self, tape: Tape, limit: int) -> None:
        self._tapes = (tape, *self._tapes[: limit - 1])

    def _clear(self) -> None:
        self._tapes = ()

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        """A tape to run for this call, or else the call's result."""
        raise NotImplementedError

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        result = self._dispatch(args, kwargs)
        while _is_jump(result):
            place: Any = result[1]() if type(result[1]) is ReferenceType else result[1]
            if isinstance(place, PortableDispatcher):
                try:
                    result = place._dispatch(tuple(result[2:]), {})
                except BaseException as error:
                    result = place._throw(error, *result[2:])  # type: ignore[attr-defined]
            else:
                result = place.function(result)
        return result

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tapes = self._tapes
        for rank, tape in enumerate(tapes):
            if (registers := registers_if_it_applies(tape, args, kwargs)) is not None:
                if rank and tapes is self._tapes:
                    self._tapes = (tape, *tapes[:rank], *tapes[rank + 1 :])
                return _finish(tape, registers, args, kwargs)
        made = self._miss(*args, **kwargs)
        return _finish(made, registers_if_it_applies(made, args, kwargs), args, kwargs) if type(made) is Tape else made


def _is_jump(result: Any) -> bool:
    return type(result) is list and len(result) > 1 and result[0] is JUMP


def registers_if_it_applies(tape: Tape, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any] | None:
    if tape.positional != len(args) or tape.keywords != tuple(kwargs):
        return None
    registers = [*args, *kwargs.values(), *[None] * (tape.registers - len(args) - len(kwargs)), *tape.constants]
    try:
        return registers if all(_run(step, registers) for step in tape.guards) else None
    except MISMATCHES:
        return None


def _finish(tape: Tape, registers: list[Any] | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if tape.tally is not None:
        tape.tally[0] += 1
    if registers is None or tape.result is None or not all(_run(step, registers) for step in tape.trials):
        if tape.tally is not None and registers is not None and tape.result is not None:
            tape.tally[1] += 1
        return tape.otherwise(*args, **kwargs)
    for step in tape.effects:
        _run(step, registers)
    return registers[tape.result]


def _run(step: Step, registers: list[Any]) -> bool:
    kind, payload, operands, target = step
    values = [registers[operand] for operand in operands]
    match kind:
        case StepKind.CALL:
            registers[target] = payload(*values)
        case StepKind.TUPLE | StepKind.LIST:
            registers[target] = values if kind is StepKind.LIST else tuple(values)
        case StepKind.SAME:
            return values[0] is values[1]
        case StepKind.EQUAL:
            return type(values[0]) is type(payload) and bool(values[0] == payload)
        case StepKind.TYPE:
            return type(values[0]) is payload
        case StepKind.LAYOUT:
            return type(values[0]) is np.ndarray and has_layout(values[0], payload)
        case StepKind.APART:
            return not any(np.may_share_memory(values[0], other) for other in values[1:])
    return True


def portable_class_member(kind: type, name: str) -> Any:
    """What the first class in the method resolution order that has `name` holds under it, or MISSING."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


Dispatcher = PortableDispatcher
class_member = portable_class_member
if not TYPE_CHECKING:
    with suppress(ImportError):  # the extension is optional
        from ._dispatch import Dispatcher, class_member  # noqa: F401
