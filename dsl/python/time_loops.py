"""The region that takes several steps of a stencil's loop, so that its kernels can run as a wave.

The steps are evaluated until there are enough, or one fails, as at the loop's end or at a `print`. They are then
evaluated again, up to a power of two, so that a few plans serve every number of steps.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import islice
from operator import getitem, length_hint
from typing import Any

from ...kernels.ir.graph import Constant, Empty, Input, Iota, LengthValue, Map, Node, Update, View, walk
from ...kernels.ir.lengths import example
from ...kernels.ir.options import Options
from ..array.storage import Storage
from ..array.symbols import Exit, Lower, Symbol
from ..array.trace import Trace
from ..tape.dispatcher import registers_if_it_applies
from ..tape.recorder import Ref
from ..tape.steps import Tape
from .bytecode.flow import loops_of
from .clone import Clone
from .dead_arrays import drop_dead_arrays
from .evaluator import Evaluator
from .frames import Frame, frame_at
from .journal import Journal, Record
from .launching import graphs_of, launch
from .lowering import Lowering
from .objects import Evaluation, Outside, read
from .regions import jump
from .sites import History, is_from_signal, tracing

MOST_STEPS = 16
MOST_OPERATIONS = 400  # in all the steps of a region: planning takes time
MOST_WORK = 1 << 30  # elements: Ctrl-C waits for the end of a region
MOST_EVALUATED = 600  # steps at one loop's head: a branch on the counter may ask for many regions
SMALLEST_GRID = 1 << 15  # elements; on less, a compiled loop does better
FEWEST_STEPS = 4
MOST_FAILURES = 3  # before a loop's first region

_ELEMENTWISE = (Constant, Empty, Input, Iota, LengthValue, Map, Update, View)
_RANGE_ITERATOR = type(iter(range(0)))


class _Enough(Exception):
    pass


class TimeLoop:
    """What a loop's head remembers of its regions."""

    def __init__(self, clone: Clone, head: int, journal: Journal) -> None:
        self.clone, self.head, self.journal = clone, head, journal
        self.evaluated = self.failures = 0
        self.is_stencil = False

    def tape(
        self, args: tuple[Any, ...], options: Options, history: History, one_step: Callable[..., Any]
    ) -> Tape | None:
        """None if the loop is no stencil. `one_step` leaves the head to CPython."""
        if not self._is_worth_trying(args):
            return None
        with tracing(args, {}, options, history) as trace:
            scout = _Stepper(trace, self.clone, self.head, None)
            scout.take_steps(history)
            self.evaluated += scout.steps + 1
            if not (scout.steps or (self.is_stencil and scout.is_held_up)):
                self.failures += 1
                return None
            self.is_stencil = True
            if scout.steps == scout.wanted:
                return self._tape_of(scout, one_step)
            trace.tape.trials, trace.tape.effects = [], []
            guards = trace.tape.tape(None, one_step)
        if not scout.steps:
            return guards
        with tracing(args, {}, options, history) as trace:
            # This region would otherwise apply where a longer one does, and hide it.
            tape = trace.tape
            tape.check_same(tape.add(tape.guards, partial(_applies, guards), *tape.arguments), tape.constant(True))
            stepper = _Stepper(trace, self.clone, self.head, _power_of_two(scout.steps))
            stepper.take_steps(history)
            return self._tape_of(stepper, one_step) if stepper.steps == stepper.wanted else None

    def note(self, args: tuple[Any, ...], options: Options) -> bool:
        """For a dry run: records the first region, and says whether there is one."""
        with tracing(args, {}, options, history := History()) as trace:
            stepper = _Stepper(trace, self.clone, self.head, None)
            if self._is_worth_trying(args):
                stepper.take_steps(history)
            if stepper.steps != stepper.wanted or not stepper.jump_to_head():
                return False
            for graph in graphs_of(trace, stepper.results()):
                trace.trail.add(graph, None)
            return bool(self._record(trace))

    def _tape_of(self, stepper: _Stepper, one_step: Callable[..., Any]) -> Tape | None:
        if (result := stepper.jump_to_head()) is None:
            return None
        trace, wanted = stepper.trace, stepper.results()
        launch(trace, wanted, graphs_of(trace, wanted))
        return self.journal.counted(trace.tape.tape(result, one_step), self._record(trace))

    def _record(self, trace: Trace) -> Record:
        names = [self.clone.listing.variables[slot] for slot in self.clone.states[self.head].slots]
        return self.journal.record(trace, False, None, (), names)

    def _is_worth_trying(self, args: tuple[Any, ...]) -> bool:
        listing = self.clone.listing
        if self.head not in loops_of(listing) or self.evaluated > MOST_EVALUATED:
            return False
        is_for = listing.instructions[self.head].action == "advance"
        if is_for and type(args[-1]) is not _RANGE_ITERATOR:
            return False
        is_short = is_for and length_hint(args[-1]) < FEWEST_STEPS
        return self.is_stencil or not (is_short or self.failures >= MOST_FAILURES)


def _applies(tape: Tape, *args: Any) -> bool:
    return registers_if_it_applies(tape, args, {}) is not None


def _power_of_two(most: int) -> int:
    return 1 << max(most, 1).bit_length() - 1


class _Stepper(Evaluator):
    """Walks from a loop's head, which the tape's arguments are the frame at, through whole steps."""

    def __init__(self, trace: Trace, clone: Clone, head: int, wanted: int | None) -> None:
        """If `wanted` is None, the first step decides how many steps to take."""
        super().__init__(trace)
        self.clone, self.head, self.wanted = clone, head, wanted
        self.frame = frame_at(self, clone.listing, clone.globals, head)
        self.steps = 0
        self.is_held_up = False  # the guards so far lead to something that CPython must do
        self.seen: set[Node] = set()

    def take_steps(self, history: History) -> None:
        frame = self.frame
        if self.trace.is_for_gpu:
            return
        if frame.listing.instructions[self.head].action == "advance":
            frame.stack[-1] = _Counter(self, frame.stack[-1].ref, history.volatile)
        try:
            self.walk(frame)
        except _Enough:
            pass
        except Exception as error:
            if is_from_signal(error):
                raise
            self.is_held_up = isinstance(error, Exit) and self.trace.is_reusable

    def perform(self, frame: Frame, instruction: Any) -> Any:
        if frame is self.frame and not self.head <= frame.point <= loops_of(frame.listing)[self.head]:
            raise Exit("the end of the loop")
        return super().perform(frame, instruction)

    def at_head(self, frame: Frame, comes_back: bool, is_outermost: bool) -> None:
        if not is_outermost or frame.point != self.head:
            return super().at_head(frame, comes_back, is_outermost)
        trace = self.trace
        values = [storage.node for storage in trace.storages if storage.node is not None]
        nodes = [x for x in walk(values, lambda x: () if x in self.seen else x.operands) if x not in self.seen]
        self.seen.update(nodes)
        if not (trace.is_reusable and any(map(_is_shifted_grid, nodes))):
            raise _Enough
        # With no sum in them, the steps have the same bits however many are taken together.
        if trace.checks or trace.staged or trace.drawn or not all(isinstance(node, _ELEMENTWISE) for node in nodes):
            raise Exit("a step that is more than a stencil")
        self.steps += 1
        if self.wanted is None:
            operations = sum(isinstance(node, Map | Update) for node in nodes)
            fitting = min(MOST_OPERATIONS // (operations + 1), MOST_WORK // example(trace.work + 1), MOST_STEPS)
            self.wanted = _power_of_two(max(fitting, 2))
        if self.steps == self.wanted:
            raise _Enough

    def jump_to_head(self) -> Ref | None:
        lower = Lowering(self)
        drop_dead_arrays(self.frame)
        try:
            result = jump(lower, self.clone, self.frame, self.clone.entry(self.head))
            lower.land_stores()
        except Exit:
            return None
        return result

    def results(self) -> list[Storage]:
        return [storage for storage in self.trace.storages if storage.result is not None]


def _is_shifted_grid(node: Node) -> bool:
    """Whether it is most of a large array, but not all."""
    whole = example(node.operands[0].size) if isinstance(node, View) else 0
    return whole >= SMALLEST_GRID and whole / 2 <= example(node.size) < whole


class _Counter(Symbol):
    """The caller's iterator over a range. Its numbers are read ahead, and it is moved on with the region's effects."""

    __slots__ = ("coming", "machine", "ref", "taken", "volatile")

    def __init__(self, machine: Evaluation, ref: Ref, volatile: set[int]) -> None:
        machine.tape.check_type(ref)
        self.volatile = volatile
        self.machine, self.ref, self.coming, self.taken = machine, ref, machine.tape.read(_coming, ref), 0

    def __next__(self) -> Outside:
        tape = self.machine.tape
        if not tape.check_identity(read(self.machine, _has_more, self.coming, self.taken).ref):
            raise Exit("the end of the loop")
        tape.effect(next, self.ref)
        number = read(self.machine, getitem, self.coming, self.taken)
        self.volatile.add(number.ref.origin)  # as an index, it is a symbol from the first
        self.taken += 1
        return number

    def _lower(self, lower: Lower) -> Ref:
        return self.ref


def _coming(iterator: Any) -> tuple[int, ...]:
    return tuple(islice(copy(iterator), MOST_STEPS))


def _has_more(numbers: tuple[int, ...], taken: int) -> bool:
    return len(numbers) > taken
