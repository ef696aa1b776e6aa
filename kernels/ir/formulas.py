"""Formulas: lengths and assumptions as a register program, which a launcher or a tape runs at each call.

The first registers hold the symbols. Each instruction is an opcode and two operands, and fills the next register.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

from .lengths import Assumption, Atom, Integer, Length, atoms_within

_INT64 = range(-(2**63), 2**63)  # a program that needs any other number fails


class Opcode(IntEnum):
    """Operands are registers, except for the number of a CONSTANT and the position of a STORE."""

    CONSTANT = 0
    ADD = 1
    MULTIPLY = 2
    FLOOR_DIVIDE = 3
    REMAINDER = 4
    MINIMUM = 5
    MAXIMUM = 6
    EQUAL = 7  # this and the next two end the program unless their operands stand in that relation
    NOT_EQUAL = 8
    GREATER_EQUAL = 9
    STORE = 10  # puts the second operand among the outputs


class Program(NamedTuple):
    symbols: int
    instructions: tuple[int, ...]  # three words each
    outputs: tuple[int, ...]  # with 0 for those that are stored


def program_of(symbols: Sequence[Atom], outputs: Iterable[Integer] = (), checks: Iterable[Assumption] = ()) -> Program:
    atoms = {atom: register for register, atom in enumerate(symbols)}
    lengths: dict[Length, int] = {}
    instructions: dict[tuple[int, int, int], int] = {}

    def emit(opcode: Opcode, a: int, b: int = 0) -> int:
        return instructions.setdefault((opcode, a, b), len(symbols) + len(instructions))

    def of_atom(atom: Atom) -> int:
        if atom not in atoms:
            assert atom.op is not None
            atoms[atom] = emit(Opcode[atom.op.upper()], *map(of_length, atom.operands))
        return atoms[atom]

    def of_length(n: Integer) -> int:
        if type(n) is not Length:
            return emit(Opcode.CONSTANT, n) if n in _INT64 else emit(Opcode.EQUAL, of_length(0), of_length(1))
        if n not in lengths:
            factors = [
                [*map(of_atom, monomial), *[of_length(k)] * (k != 1 or not monomial)] for monomial, k in n.terms.items()
            ]
            lengths[n] = fold(Opcode.ADD, [fold(Opcode.MULTIPLY, each) for each in factors])
        return lengths[n]

    def fold(opcode: Opcode, registers: list[int]) -> int:
        return reduce(lambda a, b: emit(opcode, a, b), registers)

    words, checks = list(outputs), list(checks)
    # From the inside out, since atoms may be nested too deeply for recursion.
    for atom in atoms_within([*(n for n in words if type(n) is Length), *(check.difference for check in checks)]):
        of_atom(atom)
    for difference, relation in checks:
        # The constant term stands apart, so that the checks on one length share its register.
        constant = difference.terms.get((), 0)
        bound = max(-constant, _INT64.start) if relation == "greater_equal" else -constant
        if relation != "not_equal" or bound in _INT64:
            emit(Opcode[relation.upper()], of_length(difference - constant), of_length(bound))
    for position, output in enumerate(words):
        if type(output) is Length:
            words[position] = 0
            emit(Opcode.STORE, position, of_length(output))
    return Program(len(symbols), tuple(word for instruction in instructions for word in instruction), tuple(words))
