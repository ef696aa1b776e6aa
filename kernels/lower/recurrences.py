"""Lowers recurrences: scans whose state is several values, and whose step is any elementwise work."""

from __future__ import annotations

from ..ir.graph import Constant, DType, Map, Node, Slot, walk
from ..ir.nest import TermKind
from ..ir.statements import Apply
from .builder import At
from .folds import Folder, State


class Stepper(Folder):
    """One copy of a SCAN term that has a step."""

    def parts(self) -> tuple[tuple[int, ...], tuple[DType, ...], State]:
        args, step = self.term.args, self.term.step
        start = tuple(self.builder.value(arg, self.at) for arg in args[: len(step)])
        return args[len(step) :], tuple(value.dtype for value in step), start

    def define(self, at: At, state: State) -> None:
        for position, term in enumerate(self.builder.nest.terms):
            if term.kind is TermKind.CARRIED and term.args == (self.position,):
                self.builder.define(position, at, state[term.number])

    def combine(self, old: State, new: State) -> State:
        slots = old + new
        names: dict[Node, str] = {}
        for node in walk(self.term.step):
            if isinstance(node, Slot):
                names[node] = self.builder.let(node.dtype, slots[node.number])  # a copy, which assigning leaves alone
            elif isinstance(node, Constant):
                names[node] = self.builder.literal("c", node.value, node.dtype)
            elif isinstance(node, Map):
                dtypes, args = zip(*((operand.dtype, names[operand]) for operand in node.operands), strict=True)
                names[node] = self.builder.let(node.dtype, Apply(node.op, dtypes, node.dtype, args))
        return tuple(names[value] for value in self.term.step)
