"""A routine as it is being written: its statements and parameters, what it assumes, and what it checks."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ....backends.cpu.routines import WordForm, form_of_number
from ....kernels.ir.graph import BOOL, Constant, DType, Map, Node, length_value
from ....kernels.ir.lengths import Assumption, Atom, Integer, Length, atoms_of, example, proves, split, symbol, terms_of
from ....kernels.loops.bounds import interval, lower_bounds
from ....kernels.loops.routine import Bail, Compute, SetVariable, Variable, variables_in
from ...array.trace import SCALAR, Check, Trace
from ...array.trail import Spot
from ...array.windows import Window
from ...tape.recorder import Ref

SMALL = 16  # a length up to this is written into the code, unless it has been seen to change
MOST_BITS = 56  # of a count of elements
_LIMITS = (2**31, 2**60, 2**63)  # of an integer's size; a product of two below the first cannot overflow


class Refusal(BaseException):
    """The loop cannot be compiled as a whole. Like the next three, it must pass through every handler for errors."""

    def __init__(self, reason: str, is_final: bool = False) -> None:
        self.reason, self.is_final = reason, is_final
        self.spot: Spot | None = None  # where it arose


class Undecided(BaseException):
    """The instruction must be evaluated twice, once for each outcome of `condition`."""

    def __init__(self, condition: Node) -> None:
        self.condition = condition


class Restart(BaseException):
    """Something has been learnt that what was evaluated before should have known."""


class DeadEnd(BaseException):
    """No path comes back from a call."""


class Resumable(NamedTuple):
    """The latest checkpoint, while no effect has come after it."""

    number: int
    storages: int  # that there were; a write to a younger one is no effect


class LoopInput(NamedTuple):
    ref: Ref
    form: WordForm
    variables: tuple[Variable, ...]


class LoopTrace(Trace):
    def __init__(self, trace: Trace) -> None:
        super().__init__(trace.tape, trace.options, trace.runner_of, trace.volatile)
        self.given: dict[Hashable, LoopInput] = {}
        self.invariant: set[Variable] = set()
        self.takes_large_arrays = False
        self.about_inputs: list[Assumption] = []  # which every evaluation relies on
        self.begin()

    def begin(self) -> None:
        """Forgets the last evaluation, but not the inputs that it read."""
        self.out: list[Any] = []  # statements, and lists of them that are yet to be filled
        self.assumptions: dict[Assumption, None] = {}
        self.needed_values: list[Ref] = []  # the numbers that are to be guarded
        self.checkpoint: Resumable | None = None
        self.bailed_to: set[int] = set()
        self.facts: tuple[Integer, ...] = ()  # what is not negative on this path
        self.effects = 0
        self.decisions: list[bool] = []  # for the instruction at hand, in the order in which it asks

    # Statements

    def computed(self, node: Node) -> Node:
        """Notes that a number is worked out here."""
        if node.operands:
            self.out.append(Compute(node))
        return node

    def held(self, node: Node) -> Variable:
        if type(node) is Variable:
            return node
        self.out.append(SetVariable(variable := Variable(node.dtype), node))
        return variable

    def effect(self, statement: Any, age: int = -1) -> None:
        """`age` is the place among the storages of the one that is written."""
        self.out.append(statement)
        if self.checkpoint is None or age < self.checkpoint.storages:
            self.checkpoint = None
            self.effects += 1

    def bail(self, condition: Node | None = None) -> None:
        if type(condition) is Constant and not condition.value:
            return
        if self.checkpoint is None:
            raise Refusal("a step that may fail comes after an effect, inside a builtin or an operator")
        self.bailed_to.add(self.checkpoint.number)
        self.out.append(Bail(self.checkpoint.number, condition))

    def decide(self, condition: Node) -> bool:
        """The condition's value on the path that is being evaluated."""
        if type(condition) is Constant:
            return bool(condition.value)
        if not self.decisions:
            raise Undecided(condition)
        return self.decisions.pop(0)

    def check(self, check: Check) -> None:
        self.bail(check.found)  # CPython will raise, or warn

    def known(self, node: Node) -> np.ndarray[Any, Any] | None:
        return np.asarray(node.value) if type(node) is Constant else None

    # Assumptions

    def varies(self, n: Integer | Atom) -> bool:
        return not variables_in(Length({(n,): 1}) if type(n) is Atom else n) <= self.invariant  # type: ignore[arg-type]

    def holds(self, n: Integer) -> bool:
        """Whether `n >= 0` with no check here. That may take an assumption, if this call's inputs bear it out."""
        if proves(n) or any(proves(n - fact) for fact in self.facts):
            return True
        for bound in lower_bounds(n, self.varies):
            if example(bound) >= 0:
                if type(bound) is Length and not proves(bound):
                    self.assumptions[Assumption(bound, "greater_equal")] = None
                self._learn(n)
                return True
        return False

    def _learn(self, n: Integer) -> None:
        """Makes `n >= 0` a bound of its newest symbol, so that later proofs can use it."""
        atom = max(atoms_of(n), key=lambda each: each.age, default=None)
        if atom and atom.op is None and self.varies(atom):
            slope, rest = split(n, atom)
            if type(slope) is int and abs(slope) == 1:
                atom.narrow([-rest] * (slope > 0), [rest] * (slope < 0))

    def require(self, n: Integer) -> None:
        """`n >= 0`, or the routine bails out."""
        if not self.holds(n):
            constant = terms_of(n).get((), 0)  # adding it might overflow
            self.bail(compared("less", n - constant, -constant))
            self.facts += (n,)

    def require_small_product(self, lengths: Sequence[Integer]) -> None:
        """So that counting the elements of this shape, or their bytes, cannot overflow."""
        if interval(prod(lengths))[1] > 2**MOST_BITS:
            for n in lengths:
                self.require(2 ** (MOST_BITS // len(lengths)) - n)

    def assume(self, assumption: Assumption) -> None:
        """What a composite has taken for granted."""
        n, relation = assumption
        if not self.varies(n):
            self.assumptions[assumption] = None
        elif relation == "greater_equal":
            self.require(n)
        elif relation == "equal" and not (self.holds(n) and self.holds(-n)):
            self.bail(compared("not_equal", n, 0))
            self.facts += n, -n
        elif relation == "not_equal" and not (self.holds(n - 1) or self.holds(-n - 1)):
            self.bail(compared("equal", n, 0))

    # Inputs

    def take(self, ref: Ref, form: WordForm, *variables: Variable) -> tuple[Variable, ...]:
        """The parameters that hold a register's value: these, unless it has been taken before."""
        self.invariant.update(variables)
        return self.given.setdefault((ref, form.kind), LoopInput(ref, form, variables)).variables

    def input(self, ref: Ref, dtype: DType, layout: Window = SCALAR) -> Any:
        assert self.loop is not None
        array = self.loop.array(ref)  # it is one of a composite's tables
        return array._storage.read(array._window)

    def parameter(self, ref: Ref) -> Variable:
        form = form_of_number(type(ref.value))
        if type(ref.value) is int and not -(2**63) <= ref.value < 2**63:
            raise OverflowError("an integer of more than 64 bits")
        return self.take(ref, form, Variable(form.dtype))[0]

    def fixed(self, variable: Variable, value: int) -> int:
        """A parameter that is assumed to keep its value."""
        self.about_inputs.append(Assumption(symbol(variable, value) - value, "equal"))
        return value

    def length_given(self, variable: Variable, value: int, origin: int | None = None) -> Integer:
        """A parameter as a length, with bounds that are assumed. With an `origin`, a small one is assumed itself."""
        if origin is not None and abs(value) <= SMALL and origin not in self.volatile:
            self.pins[origin] = value
            self.data.add(origin)
            return self.fixed(variable, value)
        self.invariant.add(variable)
        length = symbol(variable, value)
        (atom,) = atoms_of(length)
        atom.age = -atom.age - 1  # older than every counter, so that it may bound them
        limit = next(each for each in _LIMITS if -each <= value < each)
        low, high = (0, limit - 1) if value >= 0 else (-limit, -1)
        self.about_inputs += (Assumption(n, "greater_equal") for n in (length - low, high - length) if limit < 2**63)
        atom.lows, atom.highs = ((low,), (high,)) if limit < 2**63 else ((), ())
        return length


def compared(op: str, left: Integer, right: Integer) -> Node:
    if type(left) is type(right) is int:
        return Constant(getattr(np, op)(left, right), BOOL)
    return Map(op, BOOL, length_value(left), length_value(right))
