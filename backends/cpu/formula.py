"""Runs the programs of kernels/ir/formulas.py. csrc/formula.h does the same natively, where it could be built."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ...kernels.ir.formulas import Opcode, program_of
from ...kernels.ir.lengths import Assumption, Atom, Integer

_FUNCTIONS: dict[int, Callable[[int, int], int]] = {
    Opcode.ADD: operator.add,
    Opcode.MULTIPLY: operator.mul,
    Opcode.FLOOR_DIVIDE: operator.floordiv,
    Opcode.REMAINDER: operator.mod,
    Opcode.MINIMUM: min,
    Opcode.MAXIMUM: max,
    Opcode.EQUAL: operator.eq,
    Opcode.NOT_EQUAL: operator.ne,
    Opcode.GREATER_EQUAL: operator.ge,
}


class PortableFormula:
    """Takes the value of each symbol. Gives the outputs, or None if a check fails or a number has no int64 value."""

    def __init__(self, symbols: int, instructions: bytes, outputs: bytes) -> None:
        self.symbols, self._outputs = symbols, np.frombuffer(outputs, np.int64).tolist()
        self._instructions = np.frombuffer(instructions, np.int64).reshape(-1, 3).tolist()

    def __call__(self, *values: Any) -> tuple[int, ...] | None:
        if len(values) != self.symbols:
            raise TypeError(f"the formula takes {self.symbols} integers, not {len(values)}")
        registers, outputs = list(map(operator.index, values)), list(self._outputs)
        for opcode, a, b in self._instructions:
            if opcode == Opcode.STORE:
                outputs[a] = registers[b]
            if opcode in (Opcode.FLOOR_DIVIDE, Opcode.REMAINDER) and registers[b] <= 0:
                return None
            registers.append(_FUNCTIONS[opcode](registers[a], registers[b]) if opcode in _FUNCTIONS else a)
            if opcode in (Opcode.EQUAL, Opcode.NOT_EQUAL, Opcode.GREATER_EQUAL) and not registers[-1]:
                return None
        return tuple(outputs) if all(-(2**63) <= value < 2**63 for value in registers) else None


Formula = PortableFormula
if not TYPE_CHECKING:
    with suppress(ImportError):  # the extension is optional
        from ._launcher import Formula


def formula(symbols: Sequence[Atom], outputs: Iterable[Integer] = (), checks: Iterable[Assumption] = ()) -> Formula:
    count, *words = program_of(symbols, outputs, checks)
    return Formula(count, *(np.array(each, np.int64).tobytes() for each in words))
