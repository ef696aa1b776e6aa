"""From a frame at a loop's head to the routine for that loop, and to the tape that runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from ....backends.cpu.routines import Interface, Item, Way
from ....backends.runner import compiled_routine
from ....kernels.ir.lengths import assuming
from ....kernels.loops.routine import Aliases, Block, Checkpoint, Loop, Memory, Routine, Store, statements
from ...array.symbols import Exit
from ...array.trace import Trace, active
from ...tape.dispatcher import registers_if_it_applies
from ...tape.recorder import Ref
from ...tape.steps import JUMP, MISSING, StepKind, Tape
from ..bytecode.flow import live_at, loops_of
from ..bytecode.listing import UNBOUND
from ..clone import Clone
from ..frames import Frame
from ..lowering import Lowering
from .builtins import LoopEvaluator
from .exits import Handing, way_out
from .sequences import under_way
from .walker import refusal_for
from .writing import LoopTrace, Refusal, Restart

MOST_RESTARTS = 60
ITEMS_PER_EXIT = 1000  # of a list: converting so many costs as much as leaving and entering again


@contextmanager
def loop_evaluator(outer: Trace) -> Iterator[LoopEvaluator]:
    trace = LoopTrace(outer)
    token = active.set(trace)
    try:
        with assuming(trace.assume):
            yield LoopEvaluator(trace)
    finally:
        active.reset(token)


def evaluate(walker: LoopEvaluator, entered: Frame) -> None:
    """Raises `Refusal` if CPython had better run the loop."""
    for _ in range(MOST_RESTARTS):
        frame = Frame(entered.listing, entered.globals, list(entered.variables), entered.point)
        frame.stack += entered.stack
        try:
            with suppress(Restart):
                walker.begin()
                for slot in live_at(frame.listing, frame.point):
                    frame.variables[slot] = UNBOUND if (value := frame.value_of(slot)) is MISSING else value
                is_while = (
                    frame.point in loops_of(frame.listing)
                    and frame.listing.instructions[frame.point].action != "advance"
                )
                walker.compile(frame, None if is_while else under_way(walker, frame.stack[-1].ref))
                return walker.lists.check_unread(walker.body.converted)
        except Exception as error:
            raise refusal_for(error) from None
    raise Refusal("it assigns too many attributes")


class Compilation:
    """A loop that has been evaluated. Making this adds the last guards."""

    def __init__(self, walker: LoopEvaluator, clone_of: Callable[[Frame], Clone]) -> None:
        self.walker, self.tape, trace = walker, walker.tape, walker.trace
        body = _flattened(trace.out, lambda each: each)
        heads = (each.body[0] for each in statements(body) if type(each) is Loop and each.body)
        used = trace.bailed_to | {each.number for each in heads if type(each) is Checkpoint}
        numbers = [each.number for each in statements(body) if type(each) is Checkpoint and each.number in used]
        try:
            self.ways = {number: way_out(walker, walker.paths.snapshots[number], clone_of) for number in numbers}
        except Exit:
            raise Refusal("a variable holds something that only CPython can make") from None
        body = _flattened(body, self.with_values)
        for ref in trace.needed_values:
            trace.pin(ref)
            trace.data.add(ref.origin)
        written = {field.store[1] for field in walker.stores.fields.values()} | walker.lists.grown.keys()
        Lowering(walker).guard_distinct(written)

        blocks = [array._storage for array in walker.body.arrays.given.values()]
        parameters = tuple(variable for each in trace.given.values() for variable in each.variables)
        axes = {block.memory: block.layout.strides for block in blocks if not (block.is_mixed or block.is_awkward)}  # type: ignore[attr-defined]
        assumptions = tuple(dict.fromkeys((*trace.about_inputs, *trace.assumptions)))
        routine = Routine(parameters, assumptions, body, axes)
        self.routine = routine._replace(overlapping=self.overlapping(routine, blocks))

    def with_values(self, statement: Any) -> Any:
        if type(statement) is not Checkpoint:
            return statement
        way = self.ways.get(statement.number)
        return [] if way is None else statement._replace(values=tuple(way[0].words))

    def overlapping(self, routine: Routine, blocks: list[Any]) -> frozenset[Memory]:
        """The arrays that overlap in this call. Later calls must keep the others apart."""
        aliases, found = Aliases(routine), set[Memory]()
        stores = (each.target.memory for each in statements(routine.body) if type(each) is Store)
        written = set[Memory]().union(*map(aliases.blocks, set(stores)))
        for block in (each for each in blocks if each.memory in written):
            others = [each for each in blocks if each is not block and not each.ref.is_constant]
            meeting = [each for each in others if np.may_share_memory(each.ref.value, block.ref.value)]
            found.update(each.memory for each in (*meeting, *[block] * bool(meeting)))
            if apart := [each.ref for each in others if each not in meeting]:
                self.tape.check(StepKind.APART, None, block.ref, *apart)
        return frozenset(found)

    def launch(self, otherwise: Callable[..., Any], raising: Any) -> tuple[Tape, Any]:
        """The tape, and what calls the routine. `raising` is the place that raises an error at the loop's head."""
        walker, tape, trace = self.walker, self.tape, self.walker.trace
        locks = [ref.register for ref in walker.draws.locks.values()]
        lowered = [*self.ways.values(), *(each[1:] for each in walker.items)]
        wanted = set().union(*(lower.wanted(result) for lower, result in lowered))
        passed = [*locks, *sorted(wanted | {ref.register for ref, *_ in walker.items})]
        cost = 1 + sum(len(ref.value) for ref in walker.body.converted) // ITEMS_PER_EXIT
        ways: list[Way | None] = [None] * len(walker.paths.snapshots)
        for number, (lower, jump) in self.ways.items():
            ways[number] = Way(
                lower.dispatcher(jump, passed), tuple(lower.forms), cost * walker.paths.snapshots[number].is_rare
            )
        items = tuple(
            _item(passed.index(ref.register, len(locks)), lower, made, passed) for ref, lower, made in walker.items
        )
        forms, inputs = tuple(each.form for each in trace.given.values()), [each.ref for each in trace.given.values()]
        publishes = bool(items or walker.stores.fields)
        interface = Interface(forms, len(self.routine.parameters), tuple(ways), items, JUMP, len(locks), publishes)
        if (caller := compiled_routine(self.routine, interface, trace.options)) is None:
            raise Refusal("it could not be compiled", is_final=True)

        applies = tape.read(caller.applies, *inputs)
        assert applies.value, "a routine does not apply to the call that it was made for"
        tape.check_identity(applies)
        tape.effects = []
        guards = tape.tape(tape.effect(StepKind.TUPLE, *inputs), otherwise)
        callbacks = tape.constant(raising), tape.constant(partial(_is_current, guards))
        frame = tape.effect(StepKind.TUPLE, *tape.arguments)
        trace.trail.add(self.routine, run := caller.run)
        return tape.tape(tape.effect(run, *callbacks, frame, *inputs, *map(Ref, passed)), otherwise), caller


def _item(list_at: int, lower: Handing, result: Ref, passed: list[int]) -> Item:
    is_plain = lower.handed == [result] and not lower.steps
    return Item(list_at, tuple(lower.forms), None if is_plain else lower.dispatcher(result, passed))


def _is_current(tape: Tape, args: tuple[Any, ...], *inputs: Any) -> bool:
    """Whether the routine would be given the same now as at its start."""
    registers = registers_if_it_applies(tape, args, {})
    pairs = () if registers is None else zip(inputs, (registers[k] for k in tape.effects[0].operands), strict=True)
    return registers is not None and all(a is b or np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


def _flattened(block: Iterable[Any], change: Callable[[Any], Any]) -> Block:
    found: list[Any] = []
    for each in map(change, block):
        if type(each) is list:
            found += _flattened(each, change)
        else:
            found.append(each._replace(body=_flattened(each.body, change)) if type(each) is Loop else each)
    return tuple(found)
