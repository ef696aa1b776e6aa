"""A function's code as a list of instructions that is alike on every version of Python.

An instruction's number is a *point*. Each has an `action` for the evaluator, and the opcodes that CPython runs for it.
"""

from __future__ import annotations

from dis import Positions
from enum import Enum
from types import CodeType
from typing import Any, NamedTuple


class Absent(Enum):
    NULL = "the empty stack slot beside a callee"
    UNBOUND = "a variable with no value"


NULL, UNBOUND = Absent


class Value(NamedTuple):
    """An opcode's argument that has yet to be given a place among the constants."""

    value: Any


class Bytecode(NamedTuple):
    name: str
    argument: int | Value = 0


class Handler(NamedTuple):
    """Where an error goes, and how much of the stack it keeps."""

    target: int
    depth: int
    pushes_position: bool


class Instruction(NamedTuple):
    action: str
    argument: Any
    opcodes: tuple[Bytecode, ...]
    positions: Positions
    target: int | None = None  # of its jump
    handler: Handler | None = None

    @property
    def falls_through(self) -> bool:
        return self.action not in ("jump", "give", "throw")


class Listing(NamedTuple):
    code: CodeType
    instructions: tuple[Instruction, ...]
    variables: tuple[str, ...]  # by slot: the locals, then the other cells, then the free variables
    cells: tuple[int, ...]  # the slots that are made cells when a call starts
    heads: frozenset[int]  # the points that loops jump back to

    def line(self, point: int) -> int:
        """A jump that has no line of its own, as at the end of a loop's body, has that of its target."""
        own = self.instructions[point]
        line = own.positions.lineno or (own.target is not None and self.instructions[own.target].positions.lineno)
        return line or self.code.co_firstlineno

    def catchers(self, point: int) -> list[Handler]:
        """The `try` and `with` blocks around a point, the innermost first."""
        found = []
        handler = self.instructions[point].handler
        while handler is not None:
            first = self.instructions[handler.target]
            if first.action == "catch":  # any other handler only tidies up, and passes the error on
                found.append(handler)
            handler = first.handler if first.handler != handler else None
        return found
