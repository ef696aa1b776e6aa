"""A tape: one compiled region as a register program. Its first registers are the region's arguments.

It runs in three phases, so that it takes effect wholly or not at all:

guards    read and check, and change nothing. If one fails, the tape does not apply.
trials    run the kernels, and check their values. If a check fails nothing has changed, and `otherwise` is called.
effects   assign, and build the result. They cannot fail.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Tally: TypeAlias = np.ndarray[Any, Any]

# A result that is a list which starts with this is no value, but a jump: `[JUMP, where to, *its arguments]`.
JUMP = object()

# What `class_member` gives for a name that is not there.
MISSING: Any = object()

# In the shape or the strides of a LAYOUT step: any number will do.
ANY = -sys.maxsize - 1

# The errors that tell of other values than a tape was made for. Any other, such as a timeout, is passed on.
MISMATCHES = (LookupError, AttributeError, ArithmeticError, ValueError, TypeError, Warning)


class StepKind(IntEnum):
    CALL = 0  # target = payload(*operands)
    TUPLE = 1  # target = tuple(operands)
    LIST = 2  # target = list(operands)
    SAME = 3  # the two operands are one object
    EQUAL = 4  # the operand has the payload's type and value
    TYPE = 5  # the operand's exact type is the payload
    LAYOUT = 6  # the operand is an ndarray whose `layout` is the payload
    APART = 7  # the first operand's memory overlaps that of no other


class Step(NamedTuple):
    """A negative operand is a constant, counted from the end of the tape's constants."""

    kind: StepKind
    payload: Any
    operands: tuple[int, ...]
    target: int = 0


class Tape(NamedTuple):
    positional: int
    keywords: tuple[str, ...]
    registers: int
    constants: tuple[Any, ...]
    guards: tuple[Step, ...]
    trials: tuple[Step, ...]
    effects: tuple[Step, ...]
    result: int | None  # with None, the guards only say when to call `otherwise`
    otherwise: Callable[..., Any]  # takes the same arguments, and leaves the work to CPython
    tally: Tally | None = None


def new_tally() -> Tally:
    """Counts the calls that a tape has applied to, and then those of them whose trials failed."""
    return np.zeros(2, np.int64)


def layout(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides, array.flags.aligned, array.flags.writeable


def has_layout(array: np.ndarray[Any, Any], wanted: tuple[Any, ...]) -> bool:
    return layout_fits(layout(array), wanted)


def layout_fits(found: tuple[Any, ...], wanted: tuple[Any, ...]) -> bool:
    dtype, shape, strides, *flags = found
    if found == wanted or (dtype, len(shape), *flags) != (wanted[0], len(wanted[1]), *wanted[3:]):
        return found == wanted
    return all(allowed in (number, ANY) for number, allowed in zip(shape + strides, wanted[1] + wanted[2], strict=True))
